//! Sums runs word by word, holding one block of each.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use super::block::{BadBlock, Block, BlockReader, Seen};
use super::{Run, Store, StoreError};

/// One word of a [`Merge`].
#[derive(Debug)]
pub struct Sum<'a> {
    pub word: &'a str,
    /// The sum over the first set of runs, and over the second.
    pub counts: [u64; 2],
    pub seen: Seen,
}

/// The words of one or two sets of runs, in ascending order.
pub struct Merge {
    cursors: BinaryHeap<Box<Cursor>>,
    word: Vec<u8>,
}

impl Merge {
    pub fn new(store: &Store, first: &[Arc<Run>], second: &[Arc<Run>]) -> Result<Self, StoreError> {
        let mut cursors = BinaryHeap::new();
        for (set, runs) in [first, second].into_iter().enumerate() {
            for run in runs {
                let mut cursor = Cursor {
                    run: run.clone(),
                    set,
                    block: None,
                    reader: BlockReader::default(),
                    prefix: 0,
                };
                if cursor.advance(store)? {
                    cursors.push(Box::new(cursor));
                }
            }
        }
        Ok(Self { cursors, word: Vec::new() })
    }

    pub fn next(&mut self, store: &Store) -> Result<Option<Sum<'_>>, StoreError> {
        let Some(least) = self.cursors.peek() else { return Ok(None) };
        self.word.clone_from(&least.reader.word);
        let (mut counts, mut seen) = ([0u64; 2], least.reader.seen);
        while let Some(mut cursor) =
            self.cursors.peek_mut().filter(|cursor| cursor.reader.word == self.word)
        {
            counts[cursor.set] = counts[cursor.set].saturating_add(cursor.reader.count);
            seen = seen.union(cursor.reader.seen);
            if !cursor.advance(store)? {
                PeekMut::pop(cursor);
            }
        }
        let word = std::str::from_utf8(&self.word).map_err(|_| BadBlock)?;
        Ok(Some(Sum { word, counts, seen }))
    }

    pub fn for_each(
        mut self,
        store: &Store,
        mut visit: impl FnMut(Sum<'_>),
    ) -> Result<(), StoreError> {
        while let Some(sum) = self.next(store)? {
            visit(sum);
        }
        Ok(())
    }
}

/// The first eight bytes of a word as a number. It settles most comparisons of words.
#[inline]
pub fn sort_prefix(word: &[u8]) -> u64 {
    match word.first_chunk() {
        Some(&bytes) => u64::from_be_bytes(bytes),
        None => {
            word.iter().zip((0..8).rev()).map(|(&byte, place)| u64::from(byte) << (8 * place)).sum()
        }
    }
}

struct Cursor {
    run: Arc<Run>,
    set: usize,
    block: Option<Arc<Block>>,
    reader: BlockReader,
    prefix: u64,
}

impl Cursor {
    fn advance(&mut self, store: &Store) -> Result<bool, StoreError> {
        while !self.reader.advance(self.block.as_ref().map_or(&[], |block| &block.data))? {
            self.block = self.run.block_after(store, self.block.as_deref())?;
            self.reader = BlockReader::default();
            if self.block.is_none() {
                return Ok(false);
            }
        }
        self.prefix = sort_prefix(&self.reader.word);
        Ok(true)
    }
}

/// Reversed, so that the heap yields the least word.
impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.prefix, &other.reader.word).cmp(&(self.prefix, &self.reader.word))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}
