//! Keys of up to 16 bytes, held in their slots and compared as integers. Linear probing.

use std::ops::Range;

use super::memory::{filled, prefetch};
use super::table::{BATCH, Note, folded_multiply, seeds, spread};
use crate::token::Span;

pub const SHORT: usize = 16;

/// A key padded with NULs. All NULs marks an empty slot.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Key([u8; SHORT]);

impl Key {
    #[cold]
    pub fn new(bytes: &[u8]) -> Self {
        let mut key = [0; SHORT];
        key[..bytes.len()].copy_from_slice(bytes);
        Self(key)
    }

    /// One load and one mask, except at the very end of `text`.
    #[inline(always)]
    fn load(text: &[u8], start: usize, length: usize) -> Self {
        const MASKS: [u128; SHORT + 1] = {
            let mut masks = [0; SHORT + 1];
            let mut length = 1;
            while length <= SHORT {
                masks[length] = u128::MAX >> (128 - 8 * length);
                length += 1;
            }
            masks
        };
        match text.get(start..start + SHORT).and_then(|bytes| bytes.first_chunk()) {
            Some(&bytes) => Self((u128::from_le_bytes(bytes) & MASKS[length]).to_le_bytes()),
            None => Self::new(&text[start..start + length]),
        }
    }

    #[inline(always)]
    fn hash(self, seeds: [u64; 2]) -> u64 {
        let key = u128::from_le_bytes(self.0);
        spread(folded_multiply(key as u64 ^ seeds[0], (key >> 64) as u64 ^ seeds[1]))
    }

    fn bytes(&self) -> &[u8] {
        &self.0[..SHORT - u128::from_le_bytes(self.0).leading_zeros() as usize / 8]
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Slot {
    key: Key,
    count: u64,
    note: Note,
}

const EMPTY: Slot = Slot { key: Key([0; SHORT]), count: 0, note: Note::NONE };

pub struct ShortTable {
    /// A power of two long, once anything is in it.
    slots: Vec<Slot>,
    len: usize,
    respelled: bool,
    seeds: [u64; 2],
}

impl Default for ShortTable {
    fn default() -> Self {
        Self { slots: Vec::new(), len: 0, respelled: false, seeds: seeds() }
    }
}

impl ShortTable {
    /// Counts the short spans. Copies the others to `long`, and says how many those are.
    #[inline]
    pub fn count(
        &mut self,
        text: &[u8],
        spans: &[Span],
        long: &mut [Span; BATCH],
        admit: &mut impl FnMut(Range<usize>) -> Option<Note>,
    ) -> usize {
        self.reserve(spans.len());
        let mut probes = [(Key::default(), 0, 0); BATCH];
        let (mut short_count, mut long_count) = (0, 0);
        let (seeds, shift) = (self.seeds, self.shift());
        for &span in spans {
            let (start, length) = (span[0] as usize, (span[1] - span[0]) as usize);
            let key = Key::load(text, start, length.min(SHORT));
            let home = (key.hash(seeds) >> shift) as usize;
            prefetch(&self.slots, home);
            // Both lists are written and one advances: a branch here would often be mispredicted.
            probes[short_count % BATCH] = (key, home as u32, span[0]);
            long[long_count % BATCH] = span;
            short_count += usize::from(length <= SHORT);
            long_count += usize::from(length > SHORT);
        }
        for &(key, home, start) in &probes[..short_count] {
            let slot = find(&mut self.slots, key, home as usize);
            if slot.key == key {
                slot.count += 1;
            } else if let Some(note) = admit(start as usize..start as usize + key.bytes().len()) {
                *slot = Slot { key, count: 1, note };
                self.len += 1;
                self.respelled |= note == note.respelled();
            }
        }
        long_count
    }

    pub fn add(&mut self, key: Key, count: u64, note: Note) {
        self.reserve(1);
        self.add_at(self.home(key), Slot { key, count, note });
    }

    pub fn absorb(&mut self, other: &Self) {
        self.add_all(&other.slots);
    }

    pub fn take_respelled(&mut self, sink: &mut impl FnMut(&[u8], u64, Note)) {
        if std::mem::take(&mut self.respelled) {
            for slot in &mut self.slots {
                if slot.note.take_respelled() {
                    sink(slot.key.bytes(), std::mem::take(&mut slot.count), slot.note);
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64, Note)> {
        self.slots.iter().map(|slot| (slot.key.bytes(), slot.count, slot.note))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    fn shift(&self) -> u32 {
        u64::BITS - self.slots.len().trailing_zeros()
    }

    fn home(&self, key: Key) -> usize {
        (key.hash(self.seeds) >> self.shift()) as usize
    }

    fn add_at(&mut self, home: usize, new: Slot) {
        let slot = find(&mut self.slots, new.key, home);
        if slot.key == new.key {
            slot.count += new.count;
        } else {
            *slot = new;
            self.len += 1;
        }
    }

    fn add_all(&mut self, slots: &[Slot]) {
        let mut batch = [EMPTY; BATCH];
        for slots in slots.chunks(BATCH) {
            let mut taken = 0;
            for slot in slots {
                batch[taken % BATCH] = *slot;
                taken += usize::from(slot.count > 0);
            }
            self.reserve(taken);
            batch[..taken].iter().for_each(|slot| prefetch(&self.slots, self.home(slot.key)));
            batch[..taken].iter().for_each(|slot| self.add_at(self.home(slot.key), *slot));
        }
    }

    /// Makes room for `more` keys. A table that fits the caches is kept emptier, for fewer
    /// collisions; a large one fuller, for less memory.
    #[inline]
    fn reserve(&mut self, more: usize) {
        let room =
            if self.slots.len() < 1 << 17 { self.slots.len() / 4 } else { self.slots.len() / 2 };
        if self.len + more > room {
            self.grow(more);
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let length = (self.slots.len() * 2).max((more * 4).next_power_of_two());
        let mut old = std::mem::replace(&mut self.slots, filled(length, EMPTY));
        old.retain(|slot| slot.key != EMPTY.key);
        // Frequent keys go in first, so that they sit in their home slots.
        for frequent in [true, false] {
            for slot in old.iter().filter(|slot| (slot.count > 8) == frequent) {
                let home = self.home(slot.key);
                *find(&mut self.slots, slot.key, home) = *slot;
            }
        }
    }
}

/// The slot that holds `key`, or the empty one where it belongs.
#[inline(always)]
fn find(slots: &mut [Slot], key: Key, mut index: usize) -> &mut Slot {
    while slots[index].key != key && slots[index].key != EMPTY.key {
        index = (index + 1) & (slots.len() - 1);
    }
    &mut slots[index]
}
