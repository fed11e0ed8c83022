//! Adds up words that come with their counts.

use std::sync::Arc;

use super::counts::{Counts, Subtotal};
use super::partitions::Partitions;
use super::table::Table;
use crate::token::Lexicon;

/// Such words seldom come twice, so no table is kept for frequent ones.
#[derive(Default)]
pub struct Sums(Partitions);

impl Sums {
    /// The word is no longer than a token. A sum that would overflow stays at the largest count.
    #[inline]
    pub fn add(&mut self, word: &str, count: u64) {
        self.0.add(word.as_bytes(), count);
        self.0.compact_if_due(|_, _| false);
    }

    /// The memory in use, in bytes.
    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// Hands over the sums, and starts again from nothing.
    pub fn take(&mut self, lexicon: Arc<Lexicon>) -> Subtotal {
        Counts::new(lexicon, Table::default(), Some(std::mem::take(&mut self.0))).into()
    }
}
