//! The latest events, whole. They may hold secrets, so they live in memory only.
//!
//! Each message of each stream has a queue. When memory is short the longest queues give way, so a
//! rare error outlasts any flood of routine.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use foldhash::quality::RandomState;
use parking_lot::Mutex;

use crate::input::Chunk;
use crate::model::SourceId;

/// What a queue and a block take beside their text.
const QUEUE_BYTES: usize = 200;
const BLOCK_BYTES: usize = 128;
/// What follows an event's text in a block.
const TRAILER_BYTES: usize = 16;
/// The most memory for gathering events that a worker keeps from chunk to chunk.
const KEPT_BYTES: usize = 2 << 20;
/// With more than so many bytes of a log unread, a flood's events would be copied only to give way
/// to later ones. So a queue that has outgrown its share takes only the last few of a chunk.
const FAR_BEHIND_BYTES: u64 = 4 << 20;
const FAR_BEHIND_EVENTS: usize = 32;

/// An event, as questions see it.
#[derive(Clone, Copy, Debug)]
pub struct KeptEvent<'a> {
    pub key: &'a str,
    pub source: SourceId,
    pub stream: &'a Arc<str>,
    pub text: &'a str,
    /// A Unix second.
    pub time: i64,
    /// Of two events in one second, the later has the greater.
    pub order: (u64, u32),
}

/// An event in a block.
struct Entry<'a> {
    /// UTF-8.
    text: &'a [u8],
    time: i64,
    /// Its place among the events of its chunk.
    place: u32,
    /// It is the event before it once more, with the lines that came later.
    is_repeat: bool,
}

/// The events in a block's bytes, from the last to the first.
fn entries(mut bytes: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let (before, trailer) = bytes.split_last_chunk::<TRAILER_BYTES>()?;
        let trailer = u128::from_le_bytes(*trailer);
        let (time, place) = (trailer as i64, (trailer >> 64) as u32);
        let text;
        (bytes, text) =
            before.split_at_checked(before.len().wrapping_sub((trailer >> 97) as usize))?;
        Some(Entry { text, time, place, is_repeat: trailer >> 96 & 1 == 1 })
    })
}

/// How many events take about `most` bytes in a block, and how many bytes exactly. They come as the
/// lengths of their texts, from the last on, and that one always fits.
fn last_within(lengths: impl Iterator<Item = usize>, most: usize) -> (usize, usize) {
    let (mut count, mut size) = (0, 0);
    for length in lengths {
        (count, size) = (count + 1, size + length + TRAILER_BYTES);
        if size > most {
            break;
        }
    }
    (count, size)
}

/// The events of one chunk. A worker uses it again for the next.
///
/// A flood leaves room for few of them, so no text is copied before that is known.
#[derive(Debug, Default)]
pub(super) struct Gathered {
    events: Vec<Link>,
    /// The texts that the frame does not hold as they stand.
    copies: Vec<u8>,
    /// The places of the events that go into one block, from the last to the first.
    picked: Vec<u32>,
    block: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    time: i64,
    start: u32,
    length: u32,
    /// The place of the event before it in its chain.
    earlier: u32,
    is_in_frame: bool,
    is_repeat: bool,
}

/// The gathered events of one queue.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chain {
    last: u32,
    events: u32,
}

impl Gathered {
    /// The text comes with its start in the frame, if it stands there as it is.
    #[inline(always)]
    pub fn push(
        &mut self,
        chain: &mut Chain,
        (text, start): (&str, Option<u32>),
        time: i64,
        is_repeat: bool,
    ) {
        let is_in_frame = start.is_some();
        let start = start.unwrap_or_else(|| {
            self.copies.extend_from_slice(text.as_bytes());
            (self.copies.len() - text.len()) as u32
        });
        let (length, earlier) = (text.len() as u32, chain.last);
        *chain = Chain { last: self.events.len() as u32, events: chain.events + 1 };
        self.events.push(Link { time, start, length, earlier, is_in_frame, is_repeat });
    }

    pub fn clear(&mut self) {
        if self.events.capacity() * size_of::<Link>()
            + self.copies.capacity()
            + self.block.capacity()
            > KEPT_BYTES
        {
            *self = Self::default();
        }
        self.events.clear();
        self.copies.clear();
    }

    /// A chain's last events, up to `most`, or else the last that take half of a queue's `share`.
    /// `None` if it has none.
    fn block(
        &mut self,
        chain: Chain,
        (most, share): (usize, usize),
        (chunk, number): (&Chunk, u64),
    ) -> Option<Block> {
        let Self { events, copies, picked, block: bytes } = self;
        let places =
            std::iter::successors(Some(chain.last), |&at| Some(events.get(at as usize)?.earlier));
        let length = |at: u32| events[at as usize].length as usize;
        picked.clear();
        let places = places.take(most.min(chain.events as usize)).inspect(|&at| picked.push(at));
        let (count, _) = match last_within(places.map(length), share) {
            (_, size) if size > share => {
                last_within(picked.iter().map(|&at| length(at)), share / 2)
            }
            all => all,
        };
        let order = (events[*picked.first()? as usize].time, number);
        bytes.clear();
        for &place in picked[..count].iter().rev() {
            let Link { time, start, length, is_in_frame, is_repeat, .. } = events[place as usize];
            let text = if is_in_frame { &chunk.frame.bytes } else { &*copies };
            bytes.extend_from_slice(&text[start as usize..][..length as usize]);
            let rest = u64::from(length) << 33 | u64::from(is_repeat) << 32 | u64::from(place);
            bytes.extend_from_slice(
                &(u128::from(rest) << 64 | u128::from(time as u64)).to_le_bytes(),
            );
        }
        Some(Block { entries: bytes[..].into(), order, is_cut: count < chain.events as usize })
    }
}

/// The events of one queue from one chunk.
#[derive(Clone)]
struct Block {
    entries: Arc<[u8]>,
    /// The time of its last event, and the chunk's place among all.
    order: (i64, u64),
    /// Its first events were dropped, so no earlier block may stay.
    is_cut: bool,
}

impl Block {
    fn bytes(&self) -> usize {
        self.entries.len() + BLOCK_BYTES
    }
}

/// A key or the name of a stream, with a hash by which its queues are found.
#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: Arc<str>,
    hash: u64,
}

impl Name {
    pub fn new(text: Arc<str>) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self { hash: HASHER.hash_one(&text), text }
    }
}

/// The hashes of a key and of a stream's name, and a source.
type QueueId = (u64, u64, SourceId);

struct Queue {
    key: Arc<str>,
    stream: Arc<str>,
    /// From the earliest to the latest.
    blocks: VecDeque<Block>,
    bytes: usize,
    /// It has outgrown its share.
    is_flood: bool,
}

impl Queue {
    /// `dropped` gets the blocks that go, so that no event is missing between those that stay.
    fn insert(&mut self, block: Block, dropped: &mut Vec<Block>) {
        let earlier = self.blocks.iter().rposition(|known| known.order <= block.order);
        let place = earlier.map_or(0, |at| at + 1);
        self.bytes += block.bytes();
        self.is_flood |= block.is_cut;
        self.blocks.insert(place, block);
        if let Some(cut) = (place..self.blocks.len()).rfind(|&at| self.blocks[at].is_cut) {
            dropped.extend(self.blocks.drain(..cut).inspect(|it| self.bytes -= it.bytes()));
        }
    }

    /// Drops the earliest events past about `most` bytes, but never the latest. `dropped` gets
    /// the blocks that go.
    fn trim(&mut self, most: usize, dropped: &mut Vec<Block>) {
        self.is_flood |= self.bytes > most;
        while self.bytes > most && self.blocks.len() > 1 {
            dropped.extend(self.blocks.pop_front().inspect(|block| self.bytes -= block.bytes()));
        }
        if let Some(only) = self.blocks.front_mut().filter(|_| self.bytes > most) {
            let (_, size) = last_within(entries(&only.entries).map(|it| it.text.len()), most / 2);
            only.entries = only.entries[only.entries.len() - size..].into();
            (self.bytes, only.is_cut) = (only.bytes(), true);
        }
        if self.blocks.capacity() > 4 * self.blocks.len() {
            self.blocks.shrink_to_fit();
        }
    }
}

pub struct RecentEvents {
    most_bytes: usize,
    chunks: AtomicU64,
    queues: Mutex<Queues>,
}

#[derive(Default)]
struct Queues {
    all: HashMap<QueueId, Queue>,
    bytes: usize,
    /// The most bytes of one queue.
    share: usize,
}

impl RecentEvents {
    pub fn new(most_bytes: usize) -> Self {
        let queues = Queues { share: most_bytes / 2, ..Queues::default() };
        Self { most_bytes, chunks: AtomicU64::new(0), queues: queues.into() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.queues.lock().bytes
    }

    /// The place of the chunk that a worker starts on.
    pub(super) fn next_chunk(&self) -> u64 {
        self.chunks.fetch_add(1, Relaxed)
    }

    /// Keeps the events of a chunk, which has this `number`. Each chain comes with its key and its
    /// stream.
    pub(super) fn add<'a>(
        &self,
        (chunk, number): (&Chunk, u64),
        gathered: &mut Gathered,
        chains: impl Iterator<Item = (&'a Name, &'a Name, Chain)>,
    ) {
        let share = self.queues.lock().share;
        let id = |key: &Name, stream: &Name| (key.hash, stream.hash, chunk.source);
        let ready = chains.filter_map(|(key, stream, chain)| {
            let is_cut = chunk.labels.unread > FAR_BEHIND_BYTES
                && chain.events as usize > FAR_BEHIND_EVENTS
                && self.queues.lock().all.get(&id(key, stream)).is_some_and(|queue| queue.is_flood);
            let most = if is_cut { FAR_BEHIND_EVENTS } else { usize::MAX };
            Some((key, stream, gathered.block(chain, (most, share), (chunk, number))?))
        });
        // Blocks are copied before the lock is taken, and freed after it is given back.
        let (ready, mut dropped) = (Vec::from_iter(ready), Vec::new());
        let mut queues = self.queues.lock();
        let Queues { all, bytes, share } = &mut *queues;
        for (key, stream, block) in ready {
            let queue = all.entry(id(key, stream)).or_insert_with(|| {
                *bytes += QUEUE_BYTES;
                let (key, stream) = (key.text.clone(), stream.text.clone());
                Queue { key, stream, blocks: VecDeque::new(), bytes: 0, is_flood: false }
            });
            *bytes -= queue.bytes;
            queue.insert(block, &mut dropped);
            queue.trim(*share, &mut dropped);
            *bytes += queue.bytes;
        }
        if *bytes > self.most_bytes {
            queues.shrink_to(self.most_bytes / 4 * 3);
        }
    }

    /// Visits the events of the keys, sources and streams that are `wanted`, in no order.
    pub fn visit(
        &self,
        mut wanted: impl FnMut(&str, SourceId, &str) -> bool,
        visit: &mut dyn FnMut(KeptEvent<'_>),
    ) {
        // Workers wait only for the list to be copied.
        let names = |(&id, it): (&QueueId, &Queue)| (id, it.key.clone(), it.stream.clone());
        let queues = Vec::from_iter(self.queues.lock().all.iter().map(names));
        for (id @ (.., source), key, stream) in &queues {
            if !wanted(key, *source, stream) {
                continue;
            }
            let blocks = self.queues.lock().all.get(id).map(|queue| queue.blocks.clone());
            let mut last = None::<KeptEvent>;
            for block in blocks.iter().flatten() {
                for entry in Vec::from_iter(entries(&block.entries)).into_iter().rev() {
                    let text = str::from_utf8(entry.text).unwrap_or_default();
                    let order = (block.order.1, entry.place);
                    match &mut last {
                        Some(last) if entry.is_repeat && text.starts_with(last.text) => {
                            last.text = text
                        }
                        _ => {
                            let event = KeptEvent {
                                key,
                                source: *source,
                                stream,
                                text,
                                time: entry.time,
                                order,
                            };
                            last.replace(event).into_iter().for_each(&mut *visit);
                        }
                    }
                }
            }
            last.into_iter().for_each(&mut *visit);
        }
    }
}

impl Queues {
    /// Lowers the share of each queue. If their latest events alone are too much, the queues that
    /// have been silent for longest go.
    fn shrink_to(&mut self, most: usize) {
        let taken = |share: usize| -> usize {
            self.all.values().map(|queue| queue.bytes.min(share) + QUEUE_BYTES).sum()
        };
        while self.share > BLOCK_BYTES && taken(self.share) > most {
            self.share = self.share / 4 * 3;
        }
        self.all.values_mut().for_each(|queue| queue.trim(self.share, &mut Vec::new()));
        let size =
            |queue: &Queue| (queue.blocks.back().map(|it| it.order), queue.bytes + QUEUE_BYTES);
        let mut sizes = Vec::from_iter(self.all.values().map(size));
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let mut sum = 0;
        let first_past = sizes.into_iter().find(|(_, bytes)| {
            sum += bytes;
            sum > most
        });
        if let Some(first_past) = first_past {
            self.all.retain(|_, queue| size(queue) > first_past);
        }
        self.bytes = self.all.values().map(|queue| size(queue).1).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Labels;
    use crate::model::{Origin, Stamp};
    use crate::text::Frame;

    fn add(recent: &RecentEvents, key: &str, texts: &[(&str, bool)]) {
        add_before(recent, key, texts, 0);
    }

    fn add_before(recent: &RecentEvents, key: &str, texts: &[(&str, bool)], unread: u64) {
        let (mut gathered, mut chain, mut frame) = (Gathered::default(), Chain::default(), vec![]);
        for &(text, is_repeat) in texts {
            gathered.push(&mut Chain::default(), ("of another queue", None), 1, false);
            let start = (!is_repeat).then_some(frame.len() as u32);
            frame.extend_from_slice(text.as_bytes());
            gathered.push(&mut chain, (text, start), 1, is_repeat);
        }
        let chunk = Chunk {
            source: SourceId(0),
            origin: Origin::new("s".to_owned()),
            stamp: Stamp::Now,
            frame: Frame::whole(frame),
            labels: Labels { unread, ..Labels::of("s") },
        };
        let [key, stream] = [key, "s"].map(|name| Name::new(name.into()));
        let chains = [(&key, &stream, chain)].into_iter();
        recent.add((&chunk, recent.next_chunk()), &mut gathered, chains);
    }

    fn texts(recent: &RecentEvents, wanted: &str) -> Vec<String> {
        let mut texts = Vec::new();
        recent.visit(|key, _, _| key == wanted, &mut |event| texts.push(event.text.to_owned()));
        texts
    }

    #[test]
    fn a_rare_event_outlasts_a_flood_and_memory_stays_bounded() {
        let recent = RecentEvents::new(64 << 10);
        add(&recent, "rare", &[("once", false)]);
        for round in 0..400 {
            let text = format!("routine {round}");
            add(&recent, &format!("flood {}", round % 7), &[(text.as_str(), false); 200]);
            assert!(recent.bytes() <= 64 << 10);
        }
        assert_eq!(texts(&recent, "rare"), ["once"]);
        assert_eq!(texts(&recent, "flood 0").last().unwrap(), "routine 399");
        (0..2000).for_each(|key| add(&recent, &key.to_string(), &[("unique", false)]));
        assert!(recent.bytes() <= 64 << 10 && texts(&recent, "1999") == ["unique"]);
    }

    #[test]
    fn a_burst_that_is_too_long_leaves_no_hole_after_the_events_before_it() {
        let recent = RecentEvents::new(64 << 10);
        let all = Vec::from_iter((0..5000).map(|number| number.to_string()));
        for part in [&all[..10], &all[10..]] {
            add(&recent, "key", &Vec::from_iter(part.iter().map(|text| (text.as_str(), false))));
        }
        let kept = texts(&recent, "key");
        assert!(kept.len() > 100 && all.ends_with(&kept), "{kept:?}");
    }

    #[test]
    fn far_from_the_end_of_a_log_only_a_flood_is_cut_down_to_its_last_events() {
        let recent = RecentEvents::new(64 << 10);
        let all = Vec::from_iter((0..3000).map(|number| number.to_string()));
        let events = Vec::from_iter(all.iter().map(|text| (text.as_str(), false)));
        events[..600].chunks(300).for_each(|burst| add_before(&recent, "key", burst, 5 << 20));
        assert_eq!(texts(&recent, "key"), all[..600]);
        events[600..2700].chunks(300).for_each(|more| add_before(&recent, "key", more, 5 << 20));
        assert_eq!(texts(&recent, "key"), all[2668..2700]);
        add_before(&recent, "key", &events[2700..], 4 << 20);
        assert_eq!(texts(&recent, "key"), all[2668..]);
    }

    #[test]
    fn an_event_that_grew_is_shown_once_and_whole() {
        let recent = RecentEvents::new(64 << 10);
        add(&recent, "key", &[("lost", false), ("lost", false)]);
        add(&recent, "key", &[("lost\n at a", true)]);
        add(&recent, "key", &[("lost\n at a\n at b", true), ("lost", false)]);
        assert_eq!(texts(&recent, "key"), ["lost", "lost\n at a\n at b", "lost"]);
    }
}
