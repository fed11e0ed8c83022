//! Keys over 16 bytes: records in an arena, found through slots that keep part of their hash.

use std::ops::Range;

use super::memory::{filled, prefer_huge_pages, prefetch};
use super::table::{BATCH, Note, folded_multiply, seeds, spread};
use crate::token::Span;

/// The arena's unit. A record is a header, then its key padded to whole cells.
type Cell = [u8; 8];
/// A count, then a note and the key's length.
const HEADER_CELLS: usize = 2;

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u32,
    /// The cell at which the key starts. It follows a header, so zero marks an empty slot.
    key_at: u32,
}

pub struct LongTable {
    /// A power of two long and at most half full, once anything is in it.
    slots: Vec<Slot>,
    arena: Vec<Cell>,
    len: usize,
    respelled: bool,
    seeds: [u64; 3],
}

impl Default for LongTable {
    fn default() -> Self {
        Self { slots: Vec::new(), arena: Vec::new(), len: 0, respelled: false, seeds: seeds() }
    }
}

impl LongTable {
    pub fn count(
        &mut self,
        text: &[u8],
        spans: &[Span],
        admit: &mut impl FnMut(Range<usize>) -> Option<Note>,
    ) {
        let range = |index: usize| spans[index][0] as usize..spans[index][1] as usize;
        self.add_batch(spans.len(), |index| (&text[range(index)], 1), |index| admit(range(index)));
    }

    pub fn add(&mut self, key: &[u8], count: u64, note: Note) {
        self.reserve(1);
        self.add_hashed(self.hash(key), key, count, || Some(note));
    }

    pub fn absorb(&mut self, other: &Self) {
        let mut records = other.iter();
        let mut batch = Vec::with_capacity(BATCH);
        loop {
            batch.clear();
            batch.extend(records.by_ref().take(BATCH));
            if batch.is_empty() {
                return;
            }
            self.add_batch(batch.len(), |at| (batch[at].0, batch[at].1), |at| Some(batch[at].2));
        }
    }

    pub fn take_respelled(&mut self, sink: &mut impl FnMut(&[u8], u64, Note)) {
        let mut key_at = HEADER_CELLS;
        while self.respelled && key_at < self.arena.len() {
            let (key, count, mut note) = self.record(key_at);
            let length = key.len();
            if note.take_respelled() {
                sink(key, count, note);
                self.arena[key_at - HEADER_CELLS..key_at].copy_from_slice(&header(0, note, length));
            }
            key_at += length.div_ceil(8) + HEADER_CELLS;
        }
        self.respelled = false;
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64, Note)> {
        let mut key_at = HEADER_CELLS;
        std::iter::from_fn(move || {
            let record = (key_at < self.arena.len()).then(|| self.record(key_at))?;
            key_at += record.0.len().div_ceil(8) + HEADER_CELLS;
            Some(record)
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.arena[..])
    }

    /// Three passes, so that the misses on slots overlap, and then the misses on records.
    #[inline(always)]
    fn add_batch<'a>(
        &mut self,
        size: usize,
        item: impl Fn(usize) -> (&'a [u8], u64),
        mut admit: impl FnMut(usize) -> Option<Note>,
    ) {
        self.reserve(size);
        let mut hashes = [0; BATCH];
        let hashes = &mut hashes[..size];
        for (index, hash) in hashes.iter_mut().enumerate() {
            *hash = self.hash(item(index).0);
            prefetch(&self.slots, self.home(*hash));
        }
        for &hash in &*hashes {
            let slot = self.slots[self.home(hash)];
            let key_at = if slot.hash == hash { slot.key_at as usize } else { HEADER_CELLS };
            prefetch(&self.arena, key_at.wrapping_sub(HEADER_CELLS));
            prefetch(&self.arena, key_at + 3);
        }
        for (index, &hash) in hashes.iter().enumerate() {
            let (key, count) = item(index);
            self.add_hashed(hash, key, count, || admit(index));
        }
    }

    #[inline(always)]
    fn add_hashed(
        &mut self,
        hash: u32,
        key: &[u8],
        count: u64,
        admit: impl FnOnce() -> Option<Note>,
    ) {
        let mut index = self.home(hash);
        while self.slots[index].key_at != 0 {
            let key_at = self.slots[index].key_at as usize;
            if self.slots[index].hash == hash && self.record(key_at).0 == key {
                let cell = &mut self.arena[key_at - HEADER_CELLS];
                *cell = (u64::from_ne_bytes(*cell) + count).to_ne_bytes();
                return;
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
        if let Some(note) = admit() {
            self.slots[index] = Slot { hash, key_at: self.push(key, count, note) };
        }
    }

    #[inline(always)]
    fn push(&mut self, key: &[u8], count: u64, note: Note) -> u32 {
        let key_at = self.arena.len() + HEADER_CELLS;
        let end = key_at + key.len().div_ceil(8);
        if end > self.arena.capacity() {
            self.arena.reserve(end - self.arena.len());
            prefer_huge_pages(&self.arena);
        }
        self.arena.extend_from_slice(&header(count, note, key.len()));
        let (whole, rest) = key.as_chunks();
        self.arena.extend_from_slice(whole);
        if let Some(&last) = key.last_chunk().filter(|_| !rest.is_empty()) {
            self.arena.push((u64::from_le_bytes(last) >> (64 - 8 * rest.len())).to_le_bytes());
        }
        self.len += 1;
        self.respelled |= note == note.respelled();
        u32::try_from(key_at).expect("a thread's distinct long words fit in 32 GiB")
    }

    #[inline(always)]
    fn record(&self, key_at: usize) -> (&[u8], u64, Note) {
        let details = u64::from_ne_bytes(self.arena[key_at - 1]);
        let key = &self.arena[key_at..].as_flattened()[..details as u32 as usize];
        (key, u64::from_ne_bytes(self.arena[key_at - HEADER_CELLS]), Note((details >> 32) as u32))
    }

    /// Hashes 16 bytes at a time. The last piece overlaps the one before it.
    #[inline(always)]
    fn hash(&self, key: &[u8]) -> u32 {
        let mix = |state: u64, piece: &[u8; 16]| {
            let piece = u128::from_le_bytes(*piece);
            folded_multiply(piece as u64 ^ self.seeds[0], (piece >> 64) as u64 ^ state)
        };
        let start = folded_multiply(self.seeds[1] ^ key.len() as u64, self.seeds[2]);
        let state = key[..key.len() - 1].as_chunks().0.iter().fold(start, mix);
        (spread(key.last_chunk().map_or(state, |last| mix(state, last))) >> 32) as u32
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn reserve(&mut self, more: usize) {
        if (self.len + more) * 2 > self.slots.len() {
            self.grow(more);
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let length = ((self.len + more) * 2).next_power_of_two();
        let old = std::mem::replace(&mut self.slots, filled(length, Slot::default()));
        for slot in old.into_iter().filter(|slot| slot.key_at != 0) {
            let mut index = self.home(slot.hash);
            while self.slots[index].key_at != 0 {
                index = (index + 1) & (length - 1);
            }
            self.slots[index] = slot;
        }
    }
}

#[inline(always)]
fn header(count: u64, note: Note, length: usize) -> [Cell; HEADER_CELLS] {
    [count.to_ne_bytes(), (u64::from(note.0) << 32 | length as u64).to_ne_bytes()]
}
