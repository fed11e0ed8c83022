//! Builds a run of history.

use super::key::Key;
use super::series::{self, GROUP, Point};
use crate::run::RunWriter;

/// How blocks are compressed on disk. A batch's are soon merged, so speed matters more for those.
const BATCH_LEVEL: i32 = -5;
pub const SUM_LEVEL: i32 = 1;

/// It takes texts in the order of their classes, and then in their own.
#[derive(Debug)]
pub struct HistoryWriter {
    pub run: RunWriter,
    /// Without times, all counts are at the time of their pane.
    has_times: bool,
    series: Vec<u8>,
}

impl HistoryWriter {
    pub fn for_batch(has_times: bool) -> Self {
        Self { run: RunWriter::compressed(BATCH_LEVEL), has_times, series: Vec::new() }
    }

    pub(super) fn for_sum(has_times: bool) -> Self {
        Self { run: RunWriter::compressed(SUM_LEVEL), ..Self::for_batch(has_times) }
    }

    /// The points are of one day, in the order of their streams and times.
    #[inline]
    pub fn push(&mut self, key: &mut Key, points: &[Point]) {
        for group in points.chunk_by(|a, b| a.stream.0 / GROUP == b.stream.0 / GROUP) {
            self.push_group(key.of_group(group[0].stream.0 / GROUP), group);
        }
    }

    #[inline]
    pub(super) fn push_group(&mut self, key: &[u8], points: &[Point]) {
        let total = points.iter().fold(0u64, |sum, point| sum.saturating_add(point.count));
        self.series.clear();
        series::encode(points, self.has_times, &mut self.series);
        self.run.push_with_detail(key, total, &self.series);
    }
}
