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

use crate::model::SourceId;

/// What a queue and a block take beside their text.
const QUEUE_BYTES: usize = 200;
const BLOCK_BYTES: usize = 128;
/// What follows an event's text in a block.
const TRAILER_BYTES: usize = 16;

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
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<T> {
    /// Its UTF-8, or where that is.
    pub text: T,
    pub time: i64,
    /// Its place among the events of its chunk.
    pub place: u32,
    /// It is the event before it once more, with the lines that came later.
    pub is_repeat: bool,
}

/// The events in a block's bytes, from the last to the first.
fn entries(mut bytes: &[u8]) -> impl Iterator<Item = Entry<&[u8]>> {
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

/// Where an event's text starts until its chunk ends.
#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    InFrame(u32),
    InCopies(u32),
}

/// A chunk's frame, and the texts that it does not hold as they stand.
#[derive(Clone, Copy)]
pub(super) struct Texts<'a> {
    pub frame: &'a [u8],
    pub copies: &'a [u8],
}

/// Gathers the events of one queue from one chunk. A worker uses it again for the next.
///
/// A flood leaves room for few of them, so no text is copied before that is known.
#[derive(Debug, Default)]
pub(super) struct BlockWriter {
    /// Where the text of each starts, with `IN_COPIES` or without, and the two halves of its trailer.
    entries: Vec<[u64; 3]>,
}

const IN_COPIES: u64 = 1 << 32;

impl BlockWriter {
    /// The entry has the start and the length of its text.
    #[inline(always)]
    pub fn push(&mut self, entry: Entry<(Start, u32)>) {
        let Entry { text: (start, length), time, place, is_repeat } = entry;
        let start = match start {
            Start::InFrame(at) => u64::from(at),
            Start::InCopies(at) => u64::from(at) | IN_COPIES,
        };
        let rest = u64::from(length) << 33 | u64::from(is_repeat) << 32 | u64::from(place);
        self.entries.push([start, time as u64, rest]);
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// The memory that it keeps.
    pub fn capacity(&self) -> usize {
        self.entries.capacity() * size_of::<[u64; 3]>()
    }

    /// Its events, or else the last that take half of a queue's `share`. `None` if it has none.
    fn block(&self, share: usize, texts: Texts, chunk: u64) -> Option<Block> {
        let order = (self.entries.last()?[1] as i64, chunk);
        let lengths = self.entries.iter().map(|&[.., rest]| (rest >> 33) as usize);
        let (count, size) = match lengths.clone().sum::<usize>() + lengths.len() * TRAILER_BYTES {
            size if size <= share => (lengths.len(), size),
            _ => last_within(lengths.rev(), share / 2),
        };
        let mut bytes = Vec::with_capacity(size);
        for &[start, time, rest] in &self.entries[self.entries.len() - count..] {
            let text = if start < IN_COPIES { texts.frame } else { texts.copies };
            bytes.extend_from_slice(&text[start as u32 as usize..][..(rest >> 33) as usize]);
            bytes.extend_from_slice(&(u128::from(rest) << 64 | u128::from(time)).to_le_bytes());
        }
        Some(Block { entries: bytes.into(), order, is_cut: count < self.entries.len() })
    }
}

/// The events of one queue from one chunk.
#[derive(Clone)]
struct Block {
    entries: Arc<Vec<u8>>,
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
}

impl Queue {
    /// `dropped` gets the blocks that go, so that no event is missing between those that stay.
    fn insert(&mut self, block: Block, dropped: &mut Vec<Block>) {
        let is_earlier = |known: &Block| known.order <= block.order;
        let place = match self.blocks.back().is_none_or(is_earlier) {
            true => self.blocks.len(),
            false => self.blocks.partition_point(is_earlier),
        };
        self.bytes += block.bytes();
        self.blocks.insert(place, block);
        if let Some(cut) = (place..self.blocks.len()).rfind(|&at| self.blocks[at].is_cut) {
            dropped.extend(self.blocks.drain(..cut).inspect(|it| self.bytes -= it.bytes()));
        }
    }

    /// Drops the earliest events past about `most` bytes, but never the latest. `dropped` gets
    /// the blocks that go.
    fn trim(&mut self, most: usize, dropped: &mut Vec<Block>) {
        while self.bytes > most && self.blocks.len() > 1 {
            dropped.extend(self.blocks.pop_front().inspect(|block| self.bytes -= block.bytes()));
        }
        if let Some(only) = self.blocks.front_mut().filter(|_| self.bytes > most) {
            let (_, size) = last_within(entries(&only.entries).map(|it| it.text.len()), most / 2);
            only.entries = only.entries[only.entries.len() - size..].to_vec().into();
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

    /// Keeps the events of a chunk. Each block comes with its key and its stream.
    pub(super) fn add<'a>(
        &self,
        (source, chunk): (SourceId, u64),
        texts: Texts,
        blocks: impl Iterator<Item = (&'a Name, &'a Name, &'a BlockWriter)>,
    ) {
        let share = self.queues.lock().share;
        let ready = blocks
            .filter_map(|(key, stream, it)| Some((key, stream, it.block(share, texts, chunk)?)));
        // Blocks are copied before the lock is taken, and freed after it is given back.
        let (ready, mut dropped) = (Vec::from_iter(ready), Vec::new());
        let mut queues = self.queues.lock();
        let Queues { all, bytes, share } = &mut *queues;
        for (key, stream, block) in ready {
            let queue = all.entry((key.hash, stream.hash, source)).or_insert_with(|| {
                *bytes += QUEUE_BYTES;
                let (key, stream) = (key.text.clone(), stream.text.clone());
                Queue { key, stream, blocks: VecDeque::new(), bytes: 0 }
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

    fn add(recent: &RecentEvents, key: &str, texts: &[(&str, bool)]) {
        let (mut block, mut frame, mut copies) = (BlockWriter::default(), Vec::new(), Vec::new());
        for (place, &(text, is_repeat)) in (0..).zip(texts) {
            let (start, bytes) = match is_repeat {
                true => (Start::InCopies(copies.len() as u32), &mut copies),
                false => (Start::InFrame(frame.len() as u32), &mut frame),
            };
            bytes.extend_from_slice(text.as_bytes());
            block.push(Entry { text: (start, text.len() as u32), time: 1, place, is_repeat });
        }
        let texts = Texts { frame: &frame, copies: &copies };
        let [key, stream] = [key, "s"].map(|name| Name::new(name.into()));
        recent.add(
            (SourceId(0), recent.next_chunk()),
            texts,
            [(&key, &stream, &block)].into_iter(),
        );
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
    fn an_event_that_grew_is_shown_once_and_whole() {
        let recent = RecentEvents::new(64 << 10);
        add(&recent, "key", &[("lost", false), ("lost", false)]);
        add(&recent, "key", &[("lost\n at a", true)]);
        add(&recent, "key", &[("lost\n at a\n at b", true), ("lost", false)]);
        assert_eq!(texts(&recent, "key"), ["lost", "lost\n at a\n at b", "lost"]);
    }
}
