//! Builds a run of history.

use super::series::{Grid, Placed};
use crate::run::RunWriter;

/// How blocks are compressed on disk. A batch's are soon merged, so speed matters more for those.
const BATCH_LEVEL: i32 = -40;
pub const SUM_LEVEL: i32 = 1;

/// It takes texts in the order of their classes, and then in their own.
#[derive(Debug)]
pub struct HistoryWriter {
    pub run: RunWriter,
    series: Vec<u8>,
}

impl HistoryWriter {
    pub fn for_batch() -> Self {
        Self { run: RunWriter::compressed(BATCH_LEVEL), series: Vec::new() }
    }

    pub(super) fn for_sum() -> Self {
        Self { run: RunWriter::compressed(SUM_LEVEL), series: Vec::new() }
    }

    /// Adds the record of one group of streams.
    #[inline]
    pub fn push(&mut self, key: &[u8], grid: Grid, counts: &[Placed]) {
        let total = counts.iter().fold(0u64, |sum, placed| sum.saturating_add(placed.1));
        self.series.clear();
        grid.encode(counts, &mut self.series);
        self.run.push_with_detail(key, total, &self.series);
    }
}
