//! One run: how it is written, where its blocks are, and how words are looked up in it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use parking_lot::Mutex;

use super::block::{BadBlock, Block, BlockSearch, BlockWriter, FULL_BYTES};
use crate::model::Seen;

/// What a page of the store takes beside a block, as a rule.
const PAGE_OVERHEAD: usize = 256;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// An id that no run in this process, or in a state that it opened, has had.
pub fn new_run_id() -> u64 {
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

/// Keeps [`new_run_id`] from giving out `highest` or any id below it.
pub fn reserve_run_ids(highest: u64) {
    NEXT_ID.fetch_max(highest.saturating_add(1), Ordering::Relaxed);
}

/// Why a run cannot be read or spilled.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Block(#[from] BadBlock),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Keeps the blocks of runs outside memory.
pub trait BlockSource: Send + Sync {
    /// The first block of a run whose last word is `word` or a later one.
    fn block_from(&self, run: u64, word: &[u8]) -> Result<Option<Block>, RunError>;
}

/// While anyone holds a run, its source keeps its blocks.
pub struct Run {
    pub id: u64,
    /// The size of its blocks.
    pub bytes: u64,
    resident: Mutex<Option<Box<[Arc<Block>]>>>,
    source: OnceLock<Arc<dyn BlockSource>>,
}

impl Run {
    /// A run that is in memory only. The blocks are in ascending order.
    pub fn of_blocks(blocks: Vec<Arc<Block>>) -> Arc<Self> {
        let bytes = blocks.iter().map(|block| block.data.len() as u64).sum();
        let resident = Mutex::new(Some(blocks.into()));
        Arc::new(Self { id: new_run_id(), bytes, resident, source: OnceLock::new() })
    }

    /// A run that is in `source` only.
    pub fn stored(id: u64, bytes: u64, source: Arc<dyn BlockSource>) -> Arc<Self> {
        Arc::new(Self { id, bytes, resident: Mutex::new(None), source: source.into() })
    }

    /// Notes that `source` now has the blocks too.
    pub fn set_source(&self, source: Arc<dyn BlockSource>) {
        self.source.get_or_init(|| source);
    }

    pub fn is_stored(&self) -> bool {
        self.source.get().is_some()
    }

    pub fn is_resident(&self) -> bool {
        self.resident.lock().is_some()
    }

    /// Its blocks if they are in memory, and otherwise none.
    pub fn resident_blocks(&self) -> Vec<Arc<Block>> {
        self.resident.lock().as_deref().unwrap_or_default().to_vec()
    }

    /// Frees the memory of its blocks, if a source has them.
    pub fn release(&self) {
        self.resident.lock().take_if(|_| self.is_stored());
    }

    pub fn get(&self, word: &str) -> Result<Option<(u64, Seen)>, RunError> {
        self.lookup().get(word)
    }

    pub fn lookup(&self) -> Lookup<'_> {
        Lookup { run: self, block: None, search: BlockSearch::default(), ended: false }
    }

    /// The block after `previous`, or the first one.
    pub fn block_after(&self, previous: Option<&Block>) -> Result<Option<Arc<Block>>, RunError> {
        self.block_from(&previous.map_or(vec![], |block| [&block.last_word[..], &[0]].concat()))
    }

    /// The first block that ends at or after `word`.
    pub(super) fn block_from(&self, word: &[u8]) -> Result<Option<Arc<Block>>, RunError> {
        if let Some(blocks) = &*self.resident.lock() {
            let before = blocks.partition_point(|block| &block.last_word[..] < word);
            return Ok(blocks.get(before).cloned());
        }
        let Some(source) = self.source.get() else { return Ok(None) };
        Ok(source.block_from(self.id, word)?.map(Arc::new))
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run {} of {} bytes", self.id, self.bytes)
    }
}

/// Looks up words in ascending order, and reads each block at most once for all of them.
pub struct Lookup<'a> {
    run: &'a Run,
    block: Option<Arc<Block>>,
    search: BlockSearch,
    ended: bool,
}

impl Lookup<'_> {
    pub fn get(&mut self, word: &str) -> Result<Option<(u64, Seen)>, RunError> {
        let word = word.as_bytes();
        if !self.ended && self.block.as_ref().is_none_or(|block| &block.last_word[..] < word) {
            (self.block, self.search) = (self.run.block_from(word)?, BlockSearch::default());
            self.ended = self.block.is_none();
        }
        let Some(block) = &self.block else { return Ok(None) };
        Ok(self.search.find(&block.data, word)?)
    }
}

/// Builds a run from words in ascending order.
#[derive(Debug, Default)]
pub struct RunWriter {
    open: BlockWriter,
    closed: Vec<Arc<Block>>,
    zstd_level: Option<i32>,
    /// If blocks are to fill their pages: the size at which the open one is next tried.
    trial_bytes: Option<usize>,
}

impl RunWriter {
    /// A writer whose blocks are compressed on disk.
    pub fn compressed(zstd_level: i32) -> Self {
        Self { zstd_level: Some(zstd_level), ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, word: &[u8], count: u64, seen: Seen) {
        self.open.push(word, count, seen);
        if self.open.is_full() {
            self.close();
        }
    }

    /// Adds a record with some bytes of the caller's in the place of its times.
    #[inline]
    pub fn push_with_detail(&mut self, word: &[u8], count: u64, detail: &[u8]) {
        self.open.push_with_detail(word, count, detail);
        if self.open.is_full() && self.fills_page() {
            self.close();
        }
    }

    /// Has each block grow until, compressed, it nearly fills a page of the store, whose sizes are
    /// powers of two. That is worth its time for runs that stay.
    pub fn fill_pages(&mut self) {
        self.trial_bytes = Some(0);
    }

    fn fills_page(&mut self) -> bool {
        let (Some(trial_bytes), Some(level), data) =
            (&mut self.trial_bytes, self.zstd_level, self.open.data())
        else {
            return true;
        };
        if data.len() < *trial_bytes {
            return false;
        }
        let packed = zstd::bulk::compress(data, level).map_or(data.len(), |it| it.len());
        let stored = packed + PAGE_OVERHEAD;
        let page = stored.next_power_of_two().max(FULL_BYTES.next_power_of_two() / 2);
        let is_filled = stored > page / 8 * 7 || data.len() > 8 * FULL_BYTES;
        *trial_bytes = if is_filled { 0 } else { data.len() * (page / 16 * 15) / stored };
        is_filled
    }

    fn close(&mut self) {
        let (block, zstd_level) = (self.open.take(), self.zstd_level);
        self.closed.extend(block.map(|block| Arc::new(Block { zstd_level, ..block })));
    }

    pub fn closed_blocks(&self) -> usize {
        self.closed.len()
    }

    /// Closes the open block, and hands over all blocks so far.
    pub fn take_blocks(&mut self) -> Vec<Arc<Block>> {
        self.close();
        std::mem::take(&mut self.closed)
    }

    /// A run that is in memory only.
    pub fn finish(mut self) -> Arc<Run> {
        Run::of_blocks(self.take_blocks())
    }
}
