//! Puts any number of rows in the order of listings.

use std::ops::Range;
use std::sync::Arc;

use super::order::{self, AHEAD, Item};
use super::save::part_of;
use super::sort::{Sorter, from_ordered, ordered, text};
use super::{Memory, OfflineError};
use crate::query::Filter;
use crate::run::BadBlock;
use crate::tally::{Buffer, Counts, prefetch};

/// Rows that come in any order, and leave by their group, then by count, highest first, and then
/// by the word's bytes.
pub struct SortedListing {
    sorter: Sorter,
    has_groups: bool,
}

impl SortedListing {
    pub fn new(memory: &Arc<Memory>) -> Self {
        Self { sorter: Sorter::new(memory), has_groups: false }
    }

    pub(super) fn in_groups(memory: &Arc<Memory>) -> Self {
        Self { has_groups: true, ..Self::new(memory) }
    }

    /// Each word is given at most once. Zero counts are not listed.
    pub fn push(&mut self, word: &str, count: u64) -> Result<(), OfflineError> {
        self.push_to(0, word, count)
    }

    pub(super) fn push_to(
        &mut self,
        group: i64,
        word: &str,
        count: u64,
    ) -> Result<(), OfflineError> {
        let group = &ordered(group)[..if self.has_groups { 8 } else { 0 }];
        if count > 0 {
            self.sorter.push(&[group, &(!count).to_be_bytes(), word.as_bytes()], 1, 0)?;
        }
        Ok(())
    }

    /// Visits the rows in order.
    pub fn drain<E: From<OfflineError>>(
        self,
        mut visit: impl FnMut(&str, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        self.drain_groups(None, |_, word, count| visit(word, count))
    }

    /// Visits the first `limit` rows of each group.
    pub(super) fn drain_groups<E: From<OfflineError>>(
        self,
        limit: Option<usize>,
        mut visit: impl FnMut(i64, &str, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut present, mut rows) = (0, 0);
        self.sorter.drain(|key, _, _| {
            let (group, count, word) = row(key, self.has_groups)?;
            rows = if std::mem::replace(&mut present, group) == group { rows + 1 } else { 1 };
            if limit.is_none_or(|limit| rows <= limit) { visit(group, word, count) } else { Ok(()) }
        })
    }
}

/// A listing that is longer than this is sorted whole, and then cut.
const LONGEST_RANKING: usize = 1 << 16;
/// How many rows a thread writes out at a time.
pub(super) const BLOCK_ROWS: usize = 1 << 12;

/// Words that are in memory, in no order yet. Each comes with the complement of its count.
#[derive(Default)]
pub struct UnsortedWords<'a>(Vec<Buffer<Item<&'a [u8]>>>);

/// A listing in memory, in blocks that any thread can visit.
pub struct SortedWords<'a>(Buffer<Item<&'a [u8]>>);

impl<'a> UnsortedWords<'a> {
    /// The words of a filter's kind, shared out among so many parts.
    pub(super) fn in_parts(counts: &'a Counts, filter: &Filter, parts: usize) -> Vec<Self> {
        let new = || Vec::from_iter((0..parts).map(|_| Buffer::default()));
        let shares = counts.fold(new, |rows, it| {
            if filter.kind.is_none_or(|kind| filter.lexicon.tokenizer.kind(it.word) == kind) {
                rows[part_of(it.word, parts)].extend(1, (!it.count, it.word));
            }
        });
        let mut all = Vec::from_iter((0..parts).map(|_| Self::default()));
        for share in shares {
            all.iter_mut().zip(share).for_each(|(part, rows)| part.0.push(rows));
        }
        all
    }

    pub fn sorted(mut self, limit: Option<usize>) -> SortedWords<'a> {
        let mut rows = self.0.pop().unwrap_or_default();
        self.0.into_iter().for_each(|more| rows.extend_from_slice(&more));
        order::by_number_and_key(&mut rows, &|word| *word);
        rows.truncate(limit.unwrap_or(usize::MAX));
        SortedWords(rows)
    }
}

impl SortedWords<'_> {
    pub fn blocks(&self) -> usize {
        self.0.len().div_ceil(BLOCK_ROWS)
    }

    /// Visits the rows of some blocks.
    #[inline]
    pub fn visit<E: From<OfflineError>>(
        &self,
        blocks: Range<usize>,
        mut visit: impl FnMut(&str, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        let rows = &self.0[blocks.start * BLOCK_ROWS..self.0.len().min(blocks.end * BLOCK_ROWS)];
        rows.iter().enumerate().try_for_each(|(at, &(number, word))| {
            if let Some((_, ahead)) = rows.get(at + AHEAD) {
                prefetch(ahead, 0);
                prefetch(ahead, ahead.len());
            }
            visit(text(word).map_err(OfflineError::from)?, !number)
        })
    }
}

/// Visits the listing of counts that are in memory, of one kind or of all, cut to `limit` rows.
pub(super) fn list_tables<E: From<OfflineError>>(
    counts: &Counts,
    filter: &Filter,
    limit: Option<usize>,
    mut visit: impl FnMut(&str, u64) -> Result<(), E>,
) -> Result<(), E> {
    if limit.is_some_and(|limit| limit <= LONGEST_RANKING) {
        return counts.top(limit, filter.kind).iter().try_for_each(|row| visit(&row.0, row.1));
    }
    let words = UnsortedWords::in_parts(counts, filter, 1).remove(0).sorted(limit);
    words.visit(0..words.blocks(), visit)
}

fn row(key: &[u8], has_group: bool) -> Result<(i64, u64, &str), OfflineError> {
    let (group, rest) = match key.split_first_chunk().filter(|_| has_group) {
        Some((&group, rest)) => (from_ordered(group), rest),
        None => (0, key),
    };
    let (&count, word) = rest.split_first_chunk().ok_or(OfflineError::Spill(BadBlock.into()))?;
    Ok((group, !u64::from_be_bytes(count), text(word)?))
}
