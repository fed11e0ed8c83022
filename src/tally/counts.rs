//! What a tally has counted, by token as stored.

use std::sync::Arc;

use super::example::{Example, Examples};
use super::table::Table;
use crate::rank::{Ranking, Row};
use crate::token::{ByKind, Kind, Lexicon};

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
    pub(super) table: Table,
    pub(super) examples: Examples,
    pub(super) unlisted_ids: u64,
    pub(super) long_tokens: u64,
}

impl Counts {
    /// Adds two counts. The sum has no example lines.
    pub fn merge(self, other: Self) -> Self {
        let (mut large, small) =
            if self.table.len() < other.table.len() { (other, self) } else { (self, other) };
        large.table.absorb(&small.table);
        large.examples = Examples::default();
        large.unlisted_ids += small.unlisted_ids;
        large.long_tokens += small.long_tokens;
        large
    }

    /// Each word once, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        let counted = self.table.iter().filter(|(word, ..)| !self.lexicon.stops(word));
        counted.map(|(word, count, note)| Entry { word, count, example: self.examples.get(note) })
    }

    /// The listing, cut to `limit` rows, of one kind or of all.
    pub fn top(&self, limit: Option<usize>, kind: Option<Kind>) -> Vec<Row> {
        let mut ranking = Ranking::new(limit);
        for Entry { word, count, .. } in self.iter() {
            if ranking.wants(count) && kind.is_none_or(|kind| self.kind(word) == kind) {
                ranking.offer(&String::from_utf8_lossy(word), count);
            }
        }
        ranking.finish()
    }

    /// How many tokens there were, ids without a count of their own included.
    pub fn tokens(&self) -> ByKind {
        let mut tokens = ByKind::default();
        tokens[Kind::Id] = self.unlisted_ids;
        self.iter().for_each(|entry| tokens[self.kind(entry.word)] += entry.count);
        tokens
    }

    /// Tokens left out for their length.
    pub fn long_tokens(&self) -> u64 {
        self.long_tokens
    }

    fn kind(&self, word: &[u8]) -> Kind {
        self.lexicon.tokenizer.kind(word)
    }
}
