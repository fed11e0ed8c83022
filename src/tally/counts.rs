//! What a tally has counted, by token as stored.

use std::cell::Cell;
use std::sync::Arc;

use rayon::prelude::*;

use super::example::{Example, Examples};
use super::partitions::{self, Partitions};
use super::record::{Record, Unit};
use super::table::Table;
use crate::model::rank::{Ranking, Row};
use crate::token::{ByKind, Kind, Lexicon};

/// Tables with more words than this between them are summed on all cores.
pub(super) const MOST_SUMMED_ALONE: usize = 1 << 17;

/// One word of a [`Counts`].
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// UTF-8.
    pub word: &'a [u8],
    pub count: u64,
    pub example: Option<&'a Arc<Example>>,
}

/// Finished counts.
pub struct Counts {
    pub(super) lexicon: Arc<Lexicon>,
    /// The words are in one of these two, and each has one count.
    pub(super) table: Table,
    pub(super) partitions: Vec<Partitions>,
    pub(super) examples: Examples,
    pub(super) unlisted_ids: u64,
    pub(super) long_tokens: u64,
}

/// One thread's share of some counts, in which a word may still have several.
pub struct Subtotal(pub(super) Counts);

impl From<Counts> for Subtotal {
    fn from(counts: Counts) -> Self {
        Self(counts)
    }
}

impl Subtotal {
    /// Adds `others` to this. A sum of several has no example lines.
    pub fn sum(self, others: impl IntoIterator<Item = Self>) -> Counts {
        let (Self(mut sum), mut tables) = (self, Vec::new());
        for Self(other) in others {
            tables.push(other.table);
            sum.partitions.extend(other.partitions);
            sum.examples = Examples::default();
            sum.unlisted_ids += other.unlisted_ids;
            sum.long_tokens += other.long_tokens;
        }
        sum.partitions.retain(|it| !it.is_empty());
        let words = sum.table.len() + tables.iter().map(Table::len).sum::<usize>();
        if sum.partitions.is_empty() && (tables.is_empty() || words <= MOST_SUMMED_ALONE) {
            tables.into_iter().for_each(|table| sum.table.absorb(table));
            return sum;
        }
        tables.push(std::mem::take(&mut sum.table));
        tables.retain(|table| table.len() > 0);
        sum.partitions.resize_with(sum.partitions.len().max(tables.len()), Partitions::default);
        sum.partitions.par_iter_mut().zip(tables).for_each(|(partitions, table)| {
            table.iter(|| 1).for_each(|(word, count, _)| partitions.add(word, count));
        });
        partitions::sum(&mut sum.partitions);
        sum
    }
}

impl Counts {
    pub(super) fn new(lexicon: Arc<Lexicon>, table: Table, partitions: Option<Partitions>) -> Self {
        let (partitions, examples) = (Vec::from_iter(partitions), Examples::default());
        Self { lexicon, table, partitions, examples, unlisted_ids: 0, long_tokens: 0 }
    }

    /// Each word once, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.in_table().chain(self.pages().flat_map(|(_, units)| self.on_page(units)))
    }

    /// Folds the words on all cores, and gives each core's result.
    pub fn fold<'a, T: Send>(
        &'a self,
        new: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, Entry<'a>) + Sync,
    ) -> Vec<T> {
        let fold = |entries: &mut dyn FnMut(&mut T)| {
            let mut folded = new();
            entries(&mut folded);
            folded
        };
        if self.partitions.is_empty() {
            return vec![fold(&mut |folded| self.in_table().for_each(|entry| add(folded, entry)))];
        }
        let pages = Vec::from_iter(self.pages().map(|(_, units)| units));
        let shares = pages.par_chunks(pages.len().div_ceil(rayon::current_num_threads()).max(1));
        let entries = |pages: &[&'a [Unit]], folded: &mut T| {
            pages.iter().for_each(|units| self.on_page(units).for_each(|entry| add(folded, entry)));
        };
        shares.map(|pages| fold(&mut |folded| entries(pages, folded))).collect()
    }

    /// The listing, cut to `limit` rows, of one kind or of all.
    pub fn top(&self, limit: Option<usize>, kind: Option<Kind>) -> Vec<Row> {
        let (mut ranking, least) = (Ranking::new(limit), Cell::new(1));
        let mut offer = |word: &[u8], count| {
            if !self.lexicon.stops(word) && kind.is_none_or(|kind| self.kind(word) == kind) {
                ranking.offer(&String::from_utf8_lossy(word), count);
                least.set(ranking.least_wanted());
            }
        };
        self.table.iter(|| least.get()).for_each(|(word, count, _)| offer(word, count));
        let mut pages = Vec::from_iter(self.pages());
        pages.sort_unstable_by_key(|&(highest, _)| std::cmp::Reverse(highest));
        for (_, units) in pages.into_iter().take_while(|&(highest, _)| highest >= least.get()) {
            let wanted = Record::all(units).filter(|(_, record)| record.count >= least.get());
            wanted.for_each(|(_, record)| offer(record.key, record.count));
        }
        ranking.finish()
    }

    /// How many tokens there were, ids without a count of their own included.
    pub fn tokens(&self) -> ByKind {
        let mut tokens = ByKind::default();
        let shares =
            self.fold(ByKind::default, |tokens, it| tokens[self.kind(it.word)] += it.count);
        shares.iter().for_each(|share| tokens.merge(share));
        tokens[Kind::Id] += self.unlisted_ids;
        tokens
    }

    /// The memory that its words take.
    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.partitions.iter().map(Partitions::bytes).sum::<usize>()
    }

    /// Tokens left out for their length.
    pub fn long_tokens(&self) -> u64 {
        self.long_tokens
    }

    fn in_table(&self) -> impl Iterator<Item = Entry<'_>> {
        let listed = self.table.iter(|| 1).filter(|(word, ..)| !self.lexicon.stops(word));
        listed.map(|(word, count, note)| Entry { word, count, example: self.examples.get(note) })
    }

    fn pages(&self) -> impl Iterator<Item = (u64, &[Unit])> {
        self.partitions.iter().flat_map(Partitions::pages)
    }

    fn on_page<'a>(&'a self, units: &'a [Unit]) -> impl Iterator<Item = Entry<'a>> {
        let records = Record::all(units).map(|(_, record)| record);
        let listed = records.filter(|it| it.count > 0 && !self.lexicon.stops(it.key));
        listed.map(|it| Entry { word: it.key, count: it.count, example: None })
    }

    fn kind(&self, word: &[u8]) -> Kind {
        self.lexicon.tokenizer.kind(word)
    }
}
