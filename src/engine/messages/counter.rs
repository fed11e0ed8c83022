//! Counts the events of one chunk after another, for one worker.

use std::sync::Arc;

use foldhash::HashMap;

use super::MessageState;
use super::keys::{Candidate, Verdict};
use super::recent::{BlockWriter, Entry, Name, Start, Texts};
use crate::input::Chunk;
use crate::model::{Origin, Severity, StreamId};
use crate::tally::Tally;
use crate::text::event::{Event, EventQueue, Events, Lines, Visitor};
use crate::text::message::{KeyId, pattern_of, rest_of};
use crate::text::{Extractor, Frame, Record};

/// A worker forgets which keys are stored once it has met this many.
const MOST_SLOTS: usize = 4096;
const ID_BITS: u32 = MOST_SLOTS.ilog2() + 1;
/// Of a large chunk of text that has been no log, only this many lines are read, to see if it is one.
const SAMPLED_LINES: usize = 12;
/// A first look at those lines reads this many of the plain words that end each.
const SKIMMED_WORDS: usize = 5;
const LARGE_BYTES: usize = 32 << 10;
/// The most memory for gathering events that a worker keeps from chunk to chunk.
const KEPT_BYTES: usize = 2 << 20;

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
    /// The streams that have the key, each with the index of a block, even if no texts are kept.
    blocks: Vec<(u32, u32)>,
}

#[derive(Default)]
struct Table {
    indexes: HashMap<Arc<str>, u32>,
    /// A cache of those for the keys that came with an id. It is empty until one has.
    by_id: Vec<Option<(KeyId, u32)>>,
    slots: Vec<Slot>,
    /// The slots that the present chunk has used, in the order of their first events.
    used: Vec<u32>,
    /// The present chunk has used the first `blocks_used` of these.
    blocks: Vec<BlockWriter>,
    blocks_used: usize,
    /// The texts of its events that are not in its frame.
    copies: Vec<u8>,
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
        if slot.blocks.is_empty() {
            self.used.push(index);
        }
        slot.is_logged |= event.is_logged;
        match slot.uses.last_mut() {
            _ if event.is_repeat => {}
            Some((last, count)) if *last == cell => *count += 1,
            _ => slot.uses.push((cell, 1)),
        }
        let known = slot.blocks.iter().rfind(|(own, _)| *own == stream);
        let block = known.map(|&(_, block)| block as usize).unwrap_or_else(|| {
            slot.blocks.push((stream, self.blocks_used as u32));
            self.blocks_used += 1;
            self.blocks.resize_with(self.blocks.len().max(self.blocks_used), Default::default);
            self.blocks_used - 1
        });
        if self.keeps_texts {
            let start = start.map(Start::InFrame).unwrap_or_else(|| {
                self.copies.extend_from_slice(event.text.as_bytes());
                Start::InCopies((self.copies.len() - event.text.len()) as u32)
            });
            let (text, is_repeat) = ((start, event.text.len() as u32), event.is_repeat);
            self.blocks[block].push(Entry { text, time: second, place: self.events, is_repeat });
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
            blocks: vec![],
        });
        index
    }

    /// Gets ready for the next chunk.
    fn clear(&mut self) {
        for index in self.used.drain(..) {
            self.slots[index as usize].blocks.clear();
        }
        let used = &mut self.blocks[..std::mem::take(&mut self.blocks_used)];
        used.iter_mut().for_each(BlockWriter::clear);
        let bytes = |block: &BlockWriter| size_of::<BlockWriter>() + block.capacity();
        if self.blocks.iter().map(bytes).sum::<usize>() + self.copies.capacity() > KEPT_BYTES {
            (self.blocks, self.copies) = Default::default();
        }
        self.copies.clear();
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
        let Table { slots, used, blocks, copies, events, .. } = &mut self.table;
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
            let (streams, blocks) = (&self.streams, &*blocks);
            let kept = used.iter().zip(&other_keys).flat_map(|(&index, other_key)| {
                let slot = &slots[index as usize];
                let key = other_key.as_ref().unwrap_or(&slot.key);
                let own = slot.blocks.iter();
                own.map(move |&(stream, at)| (key, &streams[stream as usize], &blocks[at as usize]))
            });
            recent.add(
                (chunk.source, self.chunk),
                Texts { frame: &chunk.frame.bytes, copies },
                kept,
            );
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
