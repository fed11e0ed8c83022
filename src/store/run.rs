//! Runs: immutable, sorted lists of words and counts, in memory, in the store or in both.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::block::{Block, BlockReader, BlockWriter, Seen};
use super::{Store, StoreError};

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// An id that no run in this process, or in a store that it opened, has had.
pub fn new_run_id() -> u64 {
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

pub(super) fn reserve_ids_through(id: u64) {
    NEXT_ID.fetch_max(id.saturating_add(1), Ordering::Relaxed);
}

/// While anyone holds a run, the store keeps its blocks.
#[derive(Debug)]
pub struct Run {
    pub id: u64,
    /// The size of its blocks.
    pub bytes: u64,
    resident: Mutex<Option<Vec<Arc<Block>>>>,
}

impl Run {
    pub fn stored(id: u64, bytes: u64) -> Arc<Self> {
        Arc::new(Self { id, bytes, resident: Mutex::new(None) })
    }

    /// Its blocks, if they are in memory.
    pub fn resident_blocks(&self) -> Option<Vec<Arc<Block>>> {
        self.resident.lock().clone()
    }

    pub fn is_resident(&self) -> bool {
        self.resident.lock().is_some()
    }

    /// Keeps a copy of the stored blocks in memory.
    pub fn keep_resident(&self, blocks: Vec<Arc<Block>>) {
        *self.resident.lock() = Some(blocks);
    }

    /// Frees the memory of a run that has been stored.
    pub fn release(&self) {
        *self.resident.lock() = None;
    }

    pub fn get(&self, store: &Store, word: &str) -> Result<Option<(u64, Seen)>, StoreError> {
        let Some(block) = self.block_from(store, word.as_bytes())? else { return Ok(None) };
        let mut reader = BlockReader::default();
        while reader.advance(&block.data)? && reader.word.as_slice() < word.as_bytes() {}
        Ok((reader.word == word.as_bytes()).then_some((reader.count, reader.seen)))
    }

    /// The block after `previous`, or the first one.
    pub fn block_after(
        &self,
        store: &Store,
        previous: Option<&Block>,
    ) -> Result<Option<Arc<Block>>, StoreError> {
        self.block_from(
            store,
            &previous.map_or(vec![], |block| [&block.last_word[..], &[0]].concat()),
        )
    }

    /// The first block that ends at or after `word`.
    pub(super) fn block_from(
        &self,
        store: &Store,
        word: &[u8],
    ) -> Result<Option<Arc<Block>>, StoreError> {
        if let Some(blocks) = &*self.resident.lock() {
            return Ok(blocks
                .get(blocks.partition_point(|block| &block.last_word[..] < word))
                .cloned());
        }
        Ok(store.block_from(self.id, word)?.map(Arc::new))
    }
}

/// Builds a run from words in ascending order.
#[derive(Debug, Default)]
pub struct RunWriter {
    open: BlockWriter,
    closed: Vec<Arc<Block>>,
}

impl RunWriter {
    pub fn push(&mut self, word: &[u8], count: u64, seen: Seen) {
        self.open.push(word, count, seen);
        if self.open.is_full() {
            self.closed.extend(self.open.take().map(Arc::new));
        }
    }

    pub fn closed_blocks(&self) -> usize {
        self.closed.len()
    }

    /// Closes the open block, and hands over all blocks so far.
    pub fn take_blocks(&mut self) -> Vec<Arc<Block>> {
        self.closed.extend(self.open.take().map(Arc::new));
        std::mem::take(&mut self.closed)
    }

    /// A run that is in memory only.
    pub fn finish(mut self) -> Arc<Run> {
        let blocks = self.take_blocks();
        let bytes = blocks.iter().map(|block| block.data.len() as u64).sum();
        Arc::new(Run { id: new_run_id(), bytes, resident: Mutex::new(Some(blocks)) })
    }
}
