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
const BLOCK_BYTES: usize = 96;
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
pub(super) struct Entry<'a> {
    /// UTF-8.
    pub text: &'a [u8],
    pub time: i64,
    /// Its place among the events of its chunk.
    pub place: u32,
    /// It is the event before it once more, with the lines that came later.
    pub is_repeat: bool,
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

/// The last events of a block that take about `most` bytes, and at least the very last.
fn last_entries(bytes: &[u8], most: usize) -> &[u8] {
    if bytes.len() <= most {
        return bytes;
    }
    let mut sums = entries(bytes).scan(0, |sum, entry| {
        *sum += entry.text.len() + TRAILER_BYTES;
        Some(*sum)
    });
    &bytes[bytes.len() - sums.find(|&sum| sum > most).unwrap_or(bytes.len())..]
}

/// Gathers the events of one queue from one chunk. A worker uses it again for the next.
#[derive(Debug, Default)]
pub(super) struct BlockWriter {
    bytes: Vec<u8>,
    last_time: i64,
}

impl BlockWriter {
    #[inline(always)]
    pub fn push(&mut self, Entry { text, time, place, is_repeat }: Entry) {
        let rest = (text.len() as u64) << 33 | u64::from(is_repeat) << 32 | u64::from(place);
        self.bytes.extend_from_slice(text);
        self.bytes.extend_from_slice([time.to_le_bytes(), rest.to_le_bytes()].as_flattened());
        self.last_time = time;
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    /// The memory that it keeps.
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }
}

/// The events of one queue from one chunk, in one allocation.
#[derive(Clone)]
struct Block {
    entries: Arc<[u8]>,
    /// The time of its last event, and the chunk's place among all.
    order: (i64, u64),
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
    /// Drops the earliest events past about `most` bytes, but never the latest. `dropped` gets
    /// the blocks that go.
    fn trim(&mut self, most: usize, dropped: &mut Vec<Block>) {
        while self.bytes > most && self.blocks.len() > 1 {
            dropped.extend(self.blocks.pop_front().inspect(|block| self.bytes -= block.bytes()));
        }
        if let Some(only) = self.blocks.front_mut().filter(|_| self.bytes > most) {
            only.entries = last_entries(&only.entries, most / 2).into();
            self.bytes = only.bytes();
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
        blocks: impl Iterator<Item = (&'a Name, &'a Name, &'a BlockWriter)>,
    ) {
        let share = self.queues.lock().share;
        let ready = blocks.filter(|(.., it)| !it.bytes.is_empty()).map(|(key, stream, written)| {
            let most = if written.bytes.len() > share { share / 2 } else { share };
            let entries = last_entries(&written.bytes, most).into();
            (key, stream, Block { entries, order: (written.last_time, chunk) })
        });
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
            queue.bytes += block.bytes();
            let is_earlier = |known: &Block| known.order <= block.order;
            let place = match queue.blocks.back().is_none_or(is_earlier) {
                true => queue.blocks.len(),
                false => queue.blocks.partition_point(is_earlier),
            };
            queue.blocks.insert(place, block);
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
        let mut block = BlockWriter::default();
        for (place, &(text, is_repeat)) in (0..).zip(texts) {
            block.push(Entry { text: text.as_bytes(), time: 1, place, is_repeat });
        }
        let [key, stream] = [key, "s"].map(|name| Name::new(name.into()));
        recent.add((SourceId(0), recent.next_chunk()), [(&key, &stream, &block)].into_iter());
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
    fn an_event_that_grew_is_shown_once_and_whole() {
        let recent = RecentEvents::new(64 << 10);
        add(&recent, "key", &[("lost", false), ("lost", false)]);
        add(&recent, "key", &[("lost\n at a", true)]);
        add(&recent, "key", &[("lost\n at a\n at b", true), ("lost", false)]);
        assert_eq!(texts(&recent, "key"), ["lost", "lost\n at a\n at b", "lost"]);
    }
}
