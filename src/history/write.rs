//! Builds a run of history.

use super::key::Key;
use super::series::{self, GROUP, Point};
use crate::run::RunWriter;

/// It takes texts in the order of their classes, and then in their own.
#[derive(Debug)]
pub struct HistoryWriter {
    pub run: RunWriter,
    /// Without times, all counts are at the time of their pane.
    has_times: bool,
    series: Vec<u8>,
}

impl HistoryWriter {
    pub fn new(has_times: bool) -> Self {
        Self { run: RunWriter::compressible(), has_times, series: Vec::new() }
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
