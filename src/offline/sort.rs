//! Sorts more records than memory holds, by writing sorted runs and merging them.

use std::ops::Range;
use std::sync::Arc;

use super::listing::BLOCK_ROWS;
use super::order::{self, AHEAD, Item};
use super::{Memory, OfflineError};
use crate::model::Seen;
use crate::run::{Merge, Run, RunError, leb128, sort_prefix};
use crate::tally::{Buffer, prefetch};

/// It keeps the places of keys within 32 bits.
const MOST_BYTES: usize = 2 << 30;

/// Sorts records by the bytes of their keys. Those with one key become one record, with the sum of
/// their counts and the least of their tags. A run keeps the tag as the time first seen.
pub(super) struct Sorter {
    memory: Arc<Memory>,
    most_bytes: usize,
    keys: Buffer<u8>,
    records: Buffer<Item<Record>>,
    runs: Vec<Arc<Run>>,
}

/// Where a key is. Its count and its tag follow it as LEB128 numbers, so that less is moved in sorting.
#[derive(Clone, Copy)]
struct Record {
    start: u32,
    end: u32,
}

impl Record {
    #[inline]
    fn key<'k>(&self, keys: &'k [u8]) -> &'k [u8] {
        &keys[self.start as usize..self.end as usize]
    }

    #[inline]
    fn count_and_tag(&self, keys: &[u8]) -> (u64, i64) {
        let mut at = self.end as usize;
        let mut next = || leb128::get(keys, &mut at).unwrap_or_default();
        (next(), next() as i64)
    }
}

impl Sorter {
    /// It may take the memory of a whole stage.
    pub fn new(memory: &Arc<Memory>) -> Self {
        Self::holding(memory, memory.stage_bytes())
    }

    /// It writes a run whenever it holds `most_bytes`.
    pub fn holding(memory: &Arc<Memory>, most_bytes: usize) -> Self {
        let (keys, records, runs) = Default::default();
        Self { memory: memory.clone(), most_bytes: most_bytes.min(MOST_BYTES), keys, records, runs }
    }

    /// Adds a record whose key is `parts`, one after another.
    #[inline(always)]
    pub fn push(&mut self, parts: &[&[u8]], count: u64, tag: i64) -> Result<(), RunError> {
        let start = self.keys.len();
        for part in parts {
            self.keys.extend_from_slice(part);
        }
        let record = Record { start: start as u32, end: self.keys.len() as u32 };
        let prefix =
            parts.first().and_then(|part| part.first_chunk()).map(|it| u64::from_be_bytes(*it));
        self.records
            .extend(1, (prefix.unwrap_or_else(|| sort_prefix(&self.keys[start..])), record));
        for number in [count, tag as u64] {
            leb128::bytes(number, |byte| _ = self.keys.extend(1, byte));
        }
        if self.bytes() >= self.most_bytes { self.write_run() } else { Ok(()) }
    }

    /// The memory of the records that are in no run yet.
    pub fn bytes(&self) -> usize {
        self.keys.len() + size_of_val(&self.records[..])
    }

    /// Takes over the records of a sorter that has written no run.
    pub fn append(&mut self, other: &mut Self) -> Result<(), RunError> {
        let offset = self.keys.len() as u32;
        self.keys.extend_from_slice(&other.keys);
        for &(prefix, it) in other.records.iter() {
            self.records
                .extend(1, (prefix, Record { start: it.start + offset, end: it.end + offset }));
        }
        other.clear();
        if self.bytes() >= self.most_bytes { self.write_run() } else { Ok(()) }
    }

    /// The runs that hold all the records.
    pub fn finish(mut self) -> Result<Vec<Arc<Run>>, RunError> {
        self.write_run()?;
        Ok(self.runs)
    }

    pub fn merge(self) -> Result<Merge, RunError> {
        Merge::new(&self.finish()?, &[])
    }

    /// Visits each key in order, with its count and its tag.
    pub fn drain<E: From<OfflineError>>(
        self,
        visit: impl FnMut(&[u8], u64, i64) -> Result<(), E>,
    ) -> Result<(), E> {
        self.sort().map_err(OfflineError::from)?.visit(0..usize::MAX, |_, _| false, visit)
    }

    pub fn sort(mut self) -> Result<Sorted, RunError> {
        if self.runs.is_empty() {
            self.sort_records();
        } else {
            self.write_run()?;
            (self.keys, self.records) = Default::default();
        }
        Ok(Sorted(self))
    }

    fn sort_records(&mut self) {
        let keys = &self.keys[..];
        order::by_key(&mut self.records, &|record| record.key(keys));
    }

    /// Some sorted records, with each key once.
    fn summed(&self, places: Range<usize>) -> impl Iterator<Item = (&[u8], u64, i64)> {
        let (keys, mut rest) = (&self.keys[..], &self.records[places]);
        std::iter::from_fn(move || {
            if let Some((_, ahead)) = rest.get(AHEAD) {
                prefetch(keys, ahead.start as usize);
                prefetch(keys, ahead.end as usize);
            }
            let (_, first) = rest.split_off_first()?;
            let (key, (mut count, mut tag)) = (first.key(keys), first.count_and_tag(keys));
            while let Some((_, same)) = rest.first().filter(|next| next.1.key(keys) == key) {
                let same = same.count_and_tag(keys);
                (count, tag, rest) = (count + same.0, tag.min(same.1), &rest[1..]);
            }
            Some((key, count, tag))
        })
    }

    fn write_run(&mut self) -> Result<(), RunError> {
        if !self.records.is_empty() {
            let (memory, size) = (self.memory.clone(), (self.keys.len(), self.records.len()));
            self.sort_records();
            let records =
                self.summed(0..size.1).map(|(key, count, tag)| (key, count, Seen::at(tag)));
            let run = memory.write_run(size, records)?;
            self.runs.push(run);
            self.clear();
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.keys.truncate(0);
        self.records.truncate(0);
    }
}

/// The records of a [`Sorter`], in blocks that any thread can visit.
pub(super) struct Sorted(Sorter);

impl Sorted {
    /// Records that are in runs are all one block.
    pub fn blocks(&self) -> usize {
        self.0.records.len().div_ceil(BLOCK_ROWS).max(1)
    }

    /// Visits each key of some blocks in order, with its count and its tag. No block ends between
    /// two keys that `belong_together`, which equal keys must if there are several calls.
    pub fn visit<E: From<OfflineError>>(
        &self,
        blocks: Range<usize>,
        belong_together: impl Fn(&[u8], &[u8]) -> bool,
        mut visit: impl FnMut(&[u8], u64, i64) -> Result<(), E>,
    ) -> Result<(), E> {
        let Sorter { keys, records, runs, .. } = &self.0;
        if runs.is_empty() {
            let [start, end] = [blocks.start, blocks.end].map(|block| {
                let (before, after) =
                    records.split_at(block.saturating_mul(BLOCK_ROWS).min(records.len()));
                let Some((_, last)) = before.last() else { return 0 };
                let goes_on = |it: &Item<Record>| belong_together(last.key(keys), it.1.key(keys));
                before.len() + after.partition_point(goes_on)
            });
            return self
                .0
                .summed(start..end)
                .try_for_each(|(key, count, tag)| visit(key, count, tag));
        }
        let mut merge = Merge::new(runs, &[]).map_err(OfflineError::from)?;
        while let Some((key, count, seen)) = merge.next_total().map_err(OfflineError::from)? {
            visit(key, count, seen.first)?;
        }
        Ok(())
    }
}

/// A run of distinct words that are in memory already.
pub(super) fn run_of_words<'a>(
    memory: &Memory,
    words: impl Iterator<Item = (&'a [u8], u64)>,
) -> Result<Arc<Run>, RunError> {
    let mut words: Vec<_> = words.map(|(word, count)| (sort_prefix(word), (word, count))).collect();
    order::by_key(&mut words, &|(word, _)| *word);
    let size = (words.iter().map(|(_, (word, _))| word.len()).sum(), words.len());
    memory
        .write_run(size, words.into_iter().map(|(_, (word, count))| (word, count, Seen::default())))
}

/// Bytes that sort as the number does.
pub(super) fn ordered(number: i64) -> [u8; 8] {
    (number ^ i64::MIN).to_be_bytes()
}

pub(super) fn from_ordered(bytes: [u8; 8]) -> i64 {
    i64::from_be_bytes(bytes) ^ i64::MIN
}

/// A part of a key that was text when it was written.
pub(super) fn text(bytes: &[u8]) -> Result<&str, RunError> {
    Ok(str::from_utf8(bytes).map_err(|_| crate::run::BadBlock)?)
}
