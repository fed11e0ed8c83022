//! Keeps track of backlog and downtime that the engine has taken, but that no answer shows yet.
//!
//! A reader is done with text long before its batch ends. Until then the text is still lag.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::live::Published;
use crate::input::Chunk;
use crate::model::{SourceId, Stamp};

/// Bytes of backlog and downtime, by source.
pub(super) type PastBytes = BTreeMap<SourceId, u64>;

pub struct PastText {
    /// When the daemon started. Text that is stamped later was written while it ran.
    started: i64,
    /// All that has been taken since then.
    taken: Mutex<PastBytes>,
}

impl PastText {
    pub(super) fn new(started: i64) -> Self {
        Self { started, taken: Mutex::default() }
    }

    /// Notes a chunk that goes into a batch, and adds it to that batch's own sums.
    pub(super) fn take(&self, chunk: &Chunk, of_batch: &mut PastBytes) {
        let is_past = match chunk.stamp {
            Stamp::Now => false,
            Stamp::At(second) => second <= self.started,
            Stamp::Backlog => true,
        };
        if is_past {
            *self.taken.lock().entry(chunk.source).or_default() += chunk.frame.stream_bytes;
            *of_batch.entry(chunk.source).or_default() += chunk.frame.stream_bytes;
        }
    }

    /// How many of a source's bytes have been taken, and are not in `published`.
    pub fn missing_from(&self, published: &Published, source: SourceId) -> u64 {
        let shown = published.activity.get(&source).map_or(0, |it| it.past_bytes);
        self.taken.lock().get(&source).map_or(0, |taken| taken.saturating_sub(shown))
    }
}
