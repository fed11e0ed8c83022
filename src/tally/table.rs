//! The counting table: short keys inline, long keys in an arena, both probed in batches.

use std::ops::Range;

use super::counter::Counter;
use super::long::{LONG_BATCH, LongTable};
use super::note::Note;
use super::short::{Key, Probes, SHORT, ShortTable};
use super::slots::{BATCH, set_bits};
use crate::token::Span;

/// The slots of so many batches are asked for before the first is needed.
const BATCHES_AT_ONCE: usize = 5;

/// Working room for [`Table::count`].
#[derive(Default)]
pub struct Scratch {
    probes: [Probes; BATCHES_AT_ONCE],
    long: Vec<Span>,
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
        Scratch { probes, long }: &mut Scratch,
        counter: &mut impl Counter,
        mut admit: impl FnMut(Range<usize>) -> Option<Note>,
    ) {
        for spans in spans.chunks(BATCHES_AT_ONCE * BATCH) {
            self.short.prepare(text, spans, probes);
            for (spans, probes) in spans.chunks(BATCH).zip(&*probes) {
                let passed_over = self.short.count(spans, probes, counter, &mut admit);
                long.extend(set_bits(passed_over).map(|at| spans[at]));
            }
        }
        long.chunks(LONG_BATCH).for_each(|spans| self.long.count(text, spans, counter, &mut admit));
        long.clear();
    }

    #[inline]
    pub fn add(&mut self, key: &[u8], count: u64, note: Note) {
        if key.len() <= SHORT {
            self.short.add(Key::new(key), count, note);
        } else {
            self.long.add(key, count, note);
        }
    }

    pub fn absorb(&mut self, mut other: Self) {
        if other.len() > self.len() {
            std::mem::swap(self, &mut other);
        }
        other.iter(|| 1).for_each(|(key, count, note)| self.add(key, count, note));
    }

    /// Gives `sink` the keys marked as spellings, and sets their counts to zero.
    pub fn take_respelled(&mut self, mut sink: impl FnMut(&[u8], u64, Note)) {
        self.short.take_respelled(&mut sink);
        self.long.take_respelled(&mut sink);
    }

    /// The keys whose count is at least `least`, which is above zero and may rise meanwhile.
    pub fn iter(&self, least: impl Fn() -> u64 + Copy) -> impl Iterator<Item = (&[u8], u64, Note)> {
        self.short.iter(least).chain(self.long.iter(least))
    }

    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    /// How many keys are short, and how many long.
    pub fn lengths(&self) -> [usize; 2] {
        [self.short.len(), self.long.len()]
    }

    pub fn bytes(&self) -> usize {
        self.short.bytes() + self.long.bytes()
    }
}
