//! Counts the events of one chunk after another, for one worker.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::MessageState;
use super::keys::{Candidate, Verdict};
use super::recent::{Chain, Gathered, Name};
use crate::input::Chunk;
use crate::model::{Origin, Severity, StreamId};
use crate::tally::Tally;
use crate::text::event::{Event, EventQueue, Events, Lines, Visitor};
use crate::text::message::{KeyId, pattern_of, rest_of};
use crate::text::{Extractor, Frame, PlainLine, PlainLines, Record};

/// A worker forgets which keys are stored once it has met this many.
const MOST_SLOTS: usize = 4096;
const ID_BITS: u32 = MOST_SLOTS.ilog2() + 1;
/// Of a large chunk of text that has been no log, only this many lines are read, to see if it is one.
const SAMPLED_LINES: usize = 12;
/// A first look at those lines reads this many of the plain words that end each.
const SKIMMED_WORDS: usize = 5;
const LARGE_BYTES: usize = 32 << 10;

/// Each key's cells and its counts there. A cell may come more than once.
pub type KeyUses = HashMap<Arc<str>, Vec<(u32, u64)>>;

/// Where and when a line counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spot {
    pub cell: u32,
    /// The index of its stream's name, as [`MessageCounter::stream`] gave it.
    pub stream: u32,
    pub second: i64,
    /// Whether its words are still to be counted, if it is queued.
    pub is_uncounted: bool,
    /// Where its text starts in the frame, if it stands there as it is.
    pub start: Option<u32>,
}

/// Where the words of queued lines are counted, and the origin that their examples name.
pub type Words<'a> = (&'a mut Tally, Option<&'a Arc<Origin>>);

struct Adder<'a>(&'a mut Table, Words<'a>);

impl Visitor<Spot> for Adder<'_> {
    #[inline(always)]
    fn event(&mut self, event: Event<'_, Spot>) {
        self.0.add(event, None);
    }

    #[inline(always)]
    fn lone_line(&mut self, event: Event<'_, Spot>) {
        self.0.add(event, event.tag.start);
    }

    #[inline]
    fn lines(&mut self, Lines { waiting, shaper, ids }: Lines<Spot>) {
        let ((tally, origin), mut first) = (&mut self.1, 0);
        let place = |spot: Spot| (spot.cell, spot.is_uncounted);
        for same in waiting.chunk_by(|a, b| place(a.tag) == place(b.tag)) {
            if same[0].tag.is_uncounted {
                tally.enter(same[0].tag.cell);
                tally.add_shaped(shaper, first, &ids[first..first + same.len()], *origin);
            }
            first += same.len();
        }
    }
}

/// A key that the worker has met, with what the present chunk has of it.
struct Slot {
    key: Name,
    is_stored: bool,
    is_logged: bool,
    uses: Vec<(u32, u64)>,
    /// The streams that have the key, each with its events, even if no texts are kept.
    chains: SmallVec<[(u32, Chain); 1]>,
}

#[derive(Default)]
struct Table {
    indexes: HashMap<Arc<str>, u32>,
    /// A cache of those for the keys that came with an id. It is empty until one has.
    by_id: Vec<Option<(KeyId, u32)>>,
    slots: Vec<Slot>,
    /// The slots that the present chunk has used, in the order of their first events.
    used: Vec<u32>,
    gathered: Gathered,
    events: u32,
    keeps_texts: bool,
}

impl Table {
    /// `start` is that of the event's text in the frame.
    #[inline(always)]
    fn add(&mut self, event: Event<'_, Spot>, start: Option<u32>) {
        let cached = |id: KeyId| self.by_id.get(id.place(ID_BITS))?.filter(|it| it.0 == id);
        let known = event.key_id.and_then(cached).map(|(_, index)| index);
        let index = known.unwrap_or_else(|| self.find(event.key, event.key_id));
        let (slot, Spot { cell, stream, second, .. }) =
            (&mut self.slots[index as usize], event.tag);
        if slot.chains.is_empty() {
            self.used.push(index);
        }
        slot.is_logged |= event.is_logged;
        match slot.uses.last_mut() {
            _ if event.is_repeat => {}
            Some((last, count)) if *last == cell => *count += 1,
            _ => slot.uses.push((cell, 1)),
        }
        let chain = slot.chains.iter().rposition(|(own, _)| *own == stream).unwrap_or_else(|| {
            slot.chains.push((stream, Chain::default()));
            slot.chains.len() - 1
        });
        if self.keeps_texts {
            let chain = &mut slot.chains[chain].1;
            self.gathered.push(chain, (event.text, start), second, event.is_repeat);
        }
        self.events += 1;
    }

    #[cold]
    fn find(&mut self, key: &str, id: Option<KeyId>) -> u32 {
        let index = self.indexes.get(key).copied().unwrap_or_else(|| self.insert(key));
        if let Some(id) = id {
            self.by_id.resize(1 << ID_BITS, None);
            self.by_id[id.place(ID_BITS)] = Some((id, index));
        }
        index
    }

    fn insert(&mut self, key: &str) -> u32 {
        let (key, index) = (Arc::<str>::from(key), self.slots.len() as u32);
        self.indexes.insert(key.clone(), index);
        self.slots.push(Slot {
            key: Name::new(key),
            is_stored: false,
            is_logged: false,
            uses: vec![],
            chains: SmallVec::new(),
        });
        index
    }

    /// Gets ready for the next chunk.
    fn clear(&mut self) {
        for index in self.used.drain(..) {
            self.slots[index as usize].chains.clear();
        }
        self.gathered.clear();
        self.events = 0;
        if self.slots.len() > MOST_SLOTS {
            *self = Self { keeps_texts: self.keeps_texts, ..Self::default() };
        }
    }
}

pub struct MessageCounter {
    state: Arc<MessageState>,
    /// Unfinished lines change, so their keys are neither stored nor kept with examples.
    is_preview: bool,
    events: Events<Spot>,
    queue: EventQueue<Spot>,
    table: Table,
    streams: Vec<Name>,
    stream_indexes: HashMap<StreamId, u32>,
    chunk: u64,
    /// Text that is no log shares one queue, which then gives way as a flood does.
    no_log: Name,
}

impl MessageCounter {
    pub fn new(state: Arc<MessageState>, is_preview: bool) -> Self {
        let keeps_texts = state.recent.is_some() && !is_preview;
        let (events, table) = (Events::new(keeps_texts), Table { keeps_texts, ..Table::default() });
        Self {
            state,
            is_preview,
            events,
            queue: EventQueue::default(),
            table,
            streams: Vec::new(),
            stream_indexes: HashMap::default(),
            chunk: 0,
            no_log: Name::new(rest_of(Severity::None).into()),
        }
    }

    /// Starts on a chunk, and says whether its records are worth reading.
    pub fn begin(&mut self, chunk: &Chunk, extractor: &mut Extractor) -> bool {
        self.chunk = self.state.recent.as_ref().map_or(0, |recent| recent.next_chunk());
        self.streams.clear();
        self.stream_indexes.clear();
        let is_read = chunk.frame.bytes.len() < LARGE_BYTES
            || self.state.keys.is_log(chunk.source, &chunk.labels.stream)
            || self.seems_a_log(&chunk.frame, extractor, skimmed)
                && self.seems_a_log(&chunk.frame, extractor, |line| line);
        self.events.begin(&chunk.frame, chunk.labels.severity);
        is_read
    }

    /// Whether some lines from all over a frame have a logger's header or repeat each other.
    /// `part` gives what is read of each.
    fn seems_a_log(
        &mut self,
        frame: &Frame,
        extractor: &mut Extractor,
        part: fn(&[u8]) -> &[u8],
    ) -> bool {
        let (bytes, mut sample, mut end) = (&frame.bytes, Vec::new(), 0);
        for index in 1..=SAMPLED_LINES {
            let before = &bytes[..bytes.len() * index / SAMPLED_LINES];
            let mut ends = memchr::memrchr_iter(b'\n', before);
            if let (Some(last), Some(first)) = (ends.next(), ends.next())
                && std::mem::replace(&mut end, last) < last
            {
                sample.extend_from_slice(part(&bytes[first + 1..last]));
                sample.push(b'\n');
            }
        }
        let (sample, mut keys, mut signs) = (frame.with_bytes(sample), Vec::<Box<str>>::new(), 0);
        let mut visit = |event: Event<Spot>| {
            let is_repeated = keys.iter().any(|key| **key == *pattern_of(event.key));
            signs += if event.is_logged { SAMPLED_LINES } else { is_repeated.into() };
            keys.push(pattern_of(event.key).into());
        };
        self.events.begin(&sample, None);
        extractor.records(&sample, &mut |mut record| {
            self.events.read(&mut record, Spot::default(), &mut visit);
        });
        self.events.end(&mut visit);
        signs >= SAMPLED_LINES / 4
    }

    /// The index of a stream of the present chunk.
    pub fn stream(&mut self, id: StreamId, name: &str) -> u32 {
        *self.stream_indexes.entry(id).or_insert_with(|| {
            self.streams.push(Name::new(name.into()));
            self.streams.len() as u32 - 1
        })
    }

    /// Says whether the record is queued.
    #[inline(always)]
    pub fn read(&mut self, record: &mut Record, spot: Spot, (tally, origin): Words) -> bool {
        self.queue.push(
            &mut self.events,
            record,
            spot,
            &mut Adder(&mut self.table, (tally, origin)),
        )
    }

    /// Queues the first `lines` for as long as `spot` places each, and says how many. Then call
    /// [`Self::read_queued`].
    #[inline(always)]
    pub fn queue_plain(
        &mut self,
        lines: PlainLines,
        spot: impl FnMut(PlainLine, &str) -> Option<Spot>,
    ) -> usize {
        self.queue.push_plain(&self.events, lines, spot)
    }

    /// Reads the queued lines, if they are enough.
    pub fn read_queued(&mut self, (tally, origin): Words) {
        self.queue.flush_if_full(&mut self.events, &mut Adder(&mut self.table, (tally, origin)));
    }

    /// Adds the chunk's counts to `counts`, and gives how many events were past the limit on keys.
    /// `last` is where an event counts that none of the chunk's lines belongs to.
    pub fn finish(
        &mut self,
        chunk: &Chunk,
        last: Spot,
        (tally, origin): Words,
        counts: &mut KeyUses,
    ) -> u64 {
        self.queue.flush(&mut self.events, &mut Adder(&mut self.table, (tally, origin)));
        self.events.tag_open_events(last);
        self.events.end(&mut |event| self.table.add(event, None));
        let Table { slots, used, gathered, events, .. } = &mut self.table;
        let mut verdicts = Vec::new();
        if !self.is_preview && !used.is_empty() {
            let unknown =
                used.iter().map(|&index| &slots[index as usize]).filter(|it| !it.is_stored);
            let candidates =
                unknown.map(|it| Candidate { key: &it.key.text, is_logged: it.is_logged });
            let stream = (chunk.source, chunk.labels.stream.clone());
            verdicts = self.state.keys.judge(stream, (*events).into(), &Vec::from_iter(candidates));
        }
        let (mut verdicts, mut rest) = (verdicts.into_iter(), 0);
        // For each used slot, the key that its events are kept under, if that is not its own.
        let mut other_keys = Vec::with_capacity(used.len());
        for &index in &*used {
            let slot = &mut slots[index as usize];
            let verdict = if slot.is_stored { None } else { verdicts.next() };
            slot.is_stored |= matches!(verdict, Some(Verdict::Stored));
            let other_key = match verdict {
                None | Some(Verdict::Stored) => None,
                Some(Verdict::Joined(key)) => Some(Name::new(key)),
                Some(Verdict::Rest(key)) => {
                    rest += slot.uses.iter().map(|(_, count)| count).sum::<u64>();
                    Some(Name::new(key))
                }
                Some(Verdict::NoLog) => {
                    slot.uses.clear();
                    Some(self.no_log.clone())
                }
            };
            if !slot.uses.is_empty() {
                let key = &other_key.as_ref().unwrap_or(&slot.key).text;
                counts.entry(key.clone()).or_default().append(&mut slot.uses);
            }
            other_keys.push(other_key);
        }
        if let Some(recent) = self.state.recent.as_ref().filter(|_| !used.is_empty()) {
            let streams = &self.streams;
            let kept = used.iter().zip(&other_keys).flat_map(|(&index, other_key)| {
                let slot = &slots[index as usize];
                let key = other_key.as_ref().unwrap_or(&slot.key);
                slot.chains
                    .iter()
                    .map(move |&(stream, chain)| (key, &streams[stream as usize], chain))
            });
            recent.add((chunk, self.chunk), gathered, kept);
        }
        self.table.clear();
        rest
    }
}

/// A line without most of the plain words that end it. Reading those takes the most time, and they
/// hold no header.
fn skimmed(line: &[u8]) -> &[u8] {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | 128.. | b' ' | b',' | b'.' | b';' | b':' | b'\'' | b'?' | b'!');
    // The fold has no branch, so that a piece is tested all at once.
    let pieces = line.as_rchunks::<16>().1.iter().rev();
    let plain =
        pieces.take_while(|it| it.iter().fold(true, |all, &byte| all & is_plain(byte))).count();
    let start = line[..line.len() - 16 * plain]
        .iter()
        .rposition(|&byte| !is_plain(byte))
        .map_or(0, |at| at + 1);
    let end = memchr::memchr_iter(b' ', &line[start..]).nth(SKIMMED_WORDS);
    end.map_or(line, |end| &line[..start + end])
}
