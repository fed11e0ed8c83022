//! The counting table: short keys inline, long keys in an arena, both probed in batches.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use super::long::LongTable;
use super::short::{Key, SHORT, ShortTable};
use crate::token::Span;

/// How many keys are hashed and prefetched before the first is probed.
pub const BATCH: usize = 128;

/// What is kept beside a count: which example line, and whether the key is only a spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note(pub u32);

impl Note {
    pub const NONE: Self = Self(0);
    const RESPELLED: u32 = 1 << 31;

    pub fn respelled(self) -> Self {
        Self(self.0 | Self::RESPELLED)
    }

    /// Clears the mark of a spelling, and says whether it was set.
    pub fn take_respelled(&mut self) -> bool {
        let marked = self.0 & Self::RESPELLED != 0;
        self.0 &= !Self::RESPELLED;
        marked
    }
}

/// Secret and new for each table, so that no text can choose its collisions.
pub fn seeds<const N: usize>() -> [u64; N] {
    let random = RandomState::new();
    std::array::from_fn(|index| random.hash_one(index))
}

#[inline(always)]
pub fn folded_multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Moves the randomness of every bit into the high bits, which pick the slot.
#[inline(always)]
pub fn spread(hash: u64) -> u64 {
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Counts by key. Keys are not empty, and do not end in NUL.
#[derive(Default)]
pub struct Table {
    short: ShortTable,
    long: LongTable,
}

impl Table {
    /// Adds one for each span. `admit` says whether, and with what note, a new key goes in.
    #[inline]
    pub fn count(
        &mut self,
        text: &[u8],
        spans: &[Span],
        mut admit: impl FnMut(Range<usize>) -> Option<Note>,
    ) {
        let mut long = [[0; 2]; BATCH];
        for spans in spans.chunks(BATCH) {
            let passed_over = self.short.count(text, spans, &mut long, &mut admit);
            if passed_over > 0 {
                self.long.count(text, &long[..passed_over], &mut admit);
            }
        }
    }

    pub fn add(&mut self, key: &[u8], count: u64, note: Note) {
        if key.len() <= SHORT {
            self.short.add(Key::new(key), count, note);
        } else {
            self.long.add(key, count, note);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.short.absorb(&other.short);
        self.long.absorb(&other.long);
    }

    /// Gives `sink` the keys marked as spellings, and sets their counts to zero.
    pub fn take_respelled(&mut self, mut sink: impl FnMut(&[u8], u64, Note)) {
        self.short.take_respelled(&mut sink);
        self.long.take_respelled(&mut sink);
    }

    /// Every key whose count is not zero, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64, Note)> {
        self.short.iter().chain(self.long.iter()).filter(|&(_, count, _)| count > 0)
    }

    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    pub fn bytes(&self) -> usize {
        self.short.bytes() + self.long.bytes()
    }
}
