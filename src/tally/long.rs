//! Keys over 16 bytes: records in an arena, found through slots that keep their hash.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::counter::Counter;
use super::memory::{Buffer, prefetch};
use super::note::Note;
use super::record::{Record, Unit, change_count};
use super::slots::{self, Slot as _, finish, folded_multiply, home, probe, seeds};
use crate::token::Span;

/// The most spans that are counted at once.
pub const LONG_BATCH: usize = 256;

#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    /// The place of the record, or `u32::MAX` in an empty slot.
    at: u32,
}

impl slots::Slot for Slot {
    const EMPTY: Self = Self { hash: 0, at: u32::MAX };
    const MOST_QUARTERS: usize = 2;

    fn hash(&self) -> u32 {
        self.hash
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.at == u32::MAX
    }

    /// Frequent keys tend to come early.
    fn weight(&self) -> u64 {
        u64::from(!self.at)
    }
}

pub struct LongTable {
    slots: Buffer<Slot>,
    arena: Buffer<Unit>,
    len: usize,
    respelled: bool,
    seeds: [u64; 3],
}

impl Default for LongTable {
    fn default() -> Self {
        Self {
            slots: Buffer::default(),
            arena: Buffer::default(),
            len: 0,
            respelled: false,
            seeds: seeds(),
        }
    }
}

impl LongTable {
    #[inline(never)]
    pub fn count(
        &mut self,
        text: &[u8],
        spans: &[Span],
        counter: &mut impl Counter,
        admit: &mut impl FnMut(Range<usize>) -> Option<Note>,
    ) {
        let range = |&[start, end]: &Span| start as usize..end as usize;
        slots::reserve(&mut self.slots, self.len + spans.len());
        // The keys' misses on slots overlap, and then those on records do.
        let (mut hashes, mut likely) = ([0; LONG_BATCH], [Slot::EMPTY; LONG_BATCH]);
        for (hash, span) in hashes.iter_mut().zip(spans) {
            *hash = self.hash(&text[range(span)]);
            prefetch(&self.slots, home(&self.slots, *hash));
        }
        for (&hash, slot) in hashes[..spans.len()].iter().zip(&mut likely) {
            let first = home(&self.slots, hash);
            let [first, second] =
                [first, (first + 1) & (self.slots.len() - 1)].map(|at| self.slots[at]);
            *slot = select_unpredictable(first.hash == hash, first, second);
            let at = select_unpredictable(slot.hash == hash, slot.at as usize, 0);
            prefetch(&self.arena, at);
            prefetch(&self.arena, at + 5);
        }
        for ((span, &hash), &likely) in spans.iter().zip(&hashes).zip(&likely) {
            let key = &text[range(span)];
            let found =
                if self.holds(likely, hash, key) { Ok(likely.at) } else { self.find(hash, key) };
            match found {
                Ok(at) => {
                    let note = Note(Record::read(&self.arena, at as usize).tag);
                    change_count(&mut self.arena, at as usize, |it| counter.again(it, note));
                }
                Err(index) => {
                    if let Some((count, note)) = admit(range(span)).map(|it| counter.first(it)) {
                        self.insert(index, hash, Record { key, count, tag: note.0 });
                    }
                }
            }
        }
    }

    pub fn add(&mut self, key: &[u8], count: u64, note: Note) {
        slots::reserve(&mut self.slots, self.len + 1);
        let hash = self.hash(key);
        match self.find(hash, key) {
            Ok(at) => {
                change_count(&mut self.arena, at as usize, |it| *it = it.saturating_add(count))
            }
            Err(index) => self.insert(index, hash, Record { key, count, tag: note.0 }),
        }
    }

    pub fn take_respelled(&mut self, sink: &mut impl FnMut(&[u8], u64, Note)) {
        let mut at = 0;
        while self.respelled && at < self.arena.len() {
            let record = Record::read(&self.arena, at);
            let (mut note, units) = (Note(record.tag), record.units());
            if note.take_respelled() {
                sink(record.key, record.count, note);
                let emptied = Record { count: 0, tag: note.0, ..record }.header();
                self.arena[at..][..emptied.len()].copy_from_slice(&emptied);
            }
            at += units;
        }
        self.respelled = false;
    }

    /// The keys whose count is at least `least`, which is above zero.
    pub fn iter(&self, least: impl Fn() -> u64) -> impl Iterator<Item = (&[u8], u64, Note)> {
        let reached = Record::all(&self.arena).filter(move |(_, record)| record.count >= least());
        reached.map(|(_, record)| (record.key, record.count, Note(record.tag)))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.arena[..])
    }

    /// The place of a key's record, or else the empty slot where it belongs.
    #[inline(always)]
    fn find(&self, hash: u32, key: &[u8]) -> Result<u32, usize> {
        let index = probe(
            &self.slots,
            home(&self.slots, hash),
            #[inline(always)]
            |slot| self.holds(*slot, hash, key),
        );
        if self.slots[index].is_empty() { Err(index) } else { Ok(self.slots[index].at) }
    }

    #[inline(always)]
    fn holds(&self, slot: Slot, hash: u32, key: &[u8]) -> bool {
        slot.hash == hash
            && !slot.is_empty()
            && equal(Record::read(&self.arena, slot.at as usize).key, key)
    }

    #[inline(always)]
    fn insert(&mut self, index: usize, hash: u32, record: Record) {
        let at =
            u32::try_from(self.arena.len() + 1).expect("a table's long words fit in 32 GiB") - 1;
        record.write(self.arena.extend(record.units(), Unit::default()));
        self.slots[index] = Slot { hash, at };
        self.len += 1;
        self.respelled |= Note(record.tag) == Note(record.tag).respelled();
    }

    #[inline(always)]
    fn hash(&self, key: &[u8]) -> u32 {
        let mix = |state: u64, piece: u128| {
            folded_multiply(piece as u64 ^ self.seeds[0], (piece >> 64) as u64 ^ state)
        };
        let start = folded_multiply(self.seeds[1] ^ key.len() as u64, self.seeds[2]);
        let (ends, middle) = pieces(key);
        finish(middle.fold(ends.into_iter().fold(start, mix), mix))
    }
}

/// A key as 16-byte pieces, which may overlap: three that cover up to 48 bytes with no branch on
/// the length, and any more that it needs.
#[inline(always)]
fn pieces(key: &[u8]) -> ([u128; 3], impl ExactSizeIterator<Item = u128>) {
    let piece = |at: usize| key[at..].first_chunk().map_or(0, |&bytes| u128::from_le_bytes(bytes));
    let last = key.len() - 16;
    (
        [piece(0), piece(last.min(16)), piece(last)],
        (2..last.div_ceil(16)).map(move |index| piece(16 * index)),
    )
}

#[inline(always)]
fn equal(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && {
        let ((a, a_middle), (b, b_middle)) = (pieces(a), pieces(b));
        (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) == 0
            && (a_middle.len() == 0 || a_middle.eq(b_middle))
    }
}
