//! Sums runs word by word, holding at most one block of each.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use super::block::{BadBlock, Block, BlockReader, Seen};
use super::{Run, Store, StoreError};

/// What all cursors of a merge hold together. Among many runs, each has only a piece of its block.
const HELD_BYTES: usize = 2 << 20;
const LEAST_PIECE_BYTES: usize = 128;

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
        let piece_bytes = (HELD_BYTES / (first.len() + second.len()).max(1)).max(LEAST_PIECE_BYTES);
        for (set, runs) in [first, second].into_iter().enumerate() {
            for run in runs {
                let mut cursor = Cursor {
                    run: run.clone(),
                    set,
                    piece: None,
                    piece_bytes,
                    rest_from: None,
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
    /// A block, or some of its records under its last word.
    piece: Option<Arc<Block>>,
    piece_bytes: usize,
    /// Where the piece ends in its block, if that has more.
    rest_from: Option<usize>,
    reader: BlockReader,
    prefix: u64,
}

impl Cursor {
    fn advance(&mut self, store: &Store) -> Result<bool, StoreError> {
        while !self.reader.advance(self.piece.as_ref().map_or(&[], |piece| &piece.data))? {
            if !self.take_piece(store)? {
                return Ok(false);
            }
        }
        self.prefix = sort_prefix(&self.reader.word);
        Ok(true)
    }

    fn take_piece(&mut self, store: &Store) -> Result<bool, StoreError> {
        let (block, start) = match self.rest_from.take().zip(self.piece.as_deref()) {
            Some((start, piece)) => (self.run.block_from(store, &piece.last_word)?, start),
            None => {
                self.reader = BlockReader::default();
                (self.run.block_after(store, self.piece.as_deref())?, 0)
            }
        };
        let Some(block) = block else { return Ok(false) };
        self.reader.rewind();
        // A block that is in memory anyway costs nothing to hold.
        let whole = start == 0 && (block.data.len() <= self.piece_bytes || self.run.is_resident());
        self.piece = Some(if whole {
            block
        } else {
            let rest = block.data.get(start..).ok_or(BadBlock)?;
            let length = self.reader.whole_records(rest, self.piece_bytes)?;
            self.rest_from = (length < rest.len()).then_some(start + length);
            let (last_word, data) = (block.last_word.clone(), rest[..length].to_vec());
            Arc::new(Block { last_word, data, records: 0 })
        });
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
