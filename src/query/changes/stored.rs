//! The messages of a daemon or a fleet.

use std::ops::Range;
use std::sync::Arc;

use super::{MessageCounts, Sample, VisitCells, fleet};
use crate::history::Class;
use crate::model::{BACKLOG, MINUTE, Slice, StreamGlob};
use crate::query::span::Kept;
use crate::query::{Counts, QueryError, event_of};
use crate::text::message::Messages;
use crate::trend::{Cell, Direction};

/// With more than this still to be read, what seems silent may only be waiting its turn.
const CURRENT_LAG_BYTES: u64 = 1 << 20;

/// Whether the counts hold about all that the inputs have.
pub fn is_current(counts: &dyn Counts) -> bool {
    let readers = counts.readers();
    let own = readers.values().map(|source| source.lag_bytes);
    let lag: u64 = own.chain(counts.nodes().into_values().map(|node| node.lag_bytes)).sum();
    lag <= CURRENT_LAG_BYTES && !readers.values().any(|source| source.is_catching_up)
}

/// The messages of a slice's sources and streams, at any time.
pub struct StoredMessages<'a> {
    counts: &'a dyn Counts,
    slice: &'a Slice,
    kept: Kept,
    is_current: bool,
    messages: Arc<Messages>,
    prose: Vec<Arc<str>>,
}

impl<'a> StoredMessages<'a> {
    pub fn new(counts: &'a dyn Counts, slice: &'a Slice) -> Result<Self, QueryError> {
        let prose = counts.no_logs().into_iter().map(|(_, stream)| stream).collect();
        let messages = match counts.messages() {
            Err(QueryError::UncountedMessages) => return Err(QueryError::NoMessages),
            messages => messages?,
        };
        Ok(Self {
            counts,
            slice,
            kept: counts.kept(slice),
            is_current: is_current(counts),
            messages,
            prose,
        })
    }

    /// Where a count that is stored under `time` may really be.
    fn cell(&self, time: i64, count: u64) -> Cell {
        if time <= BACKLOG {
            // That the message was seen is all that undated text can tell.
            return Cell { first: BACKLOG, last: BACKLOG, count: 0 };
        }
        let (step, window) = (self.step(time), &self.slice.times);
        let first = time - time.rem_euclid(step);
        let (start, end) = match time < window.start {
            true => (i64::MIN, window.start),
            false => (window.start, self.counts.timeline().now + 1),
        };
        Cell { first: first.max(start), last: (first + step).min(end).max(time + 1) - 1, count }
    }
}

impl MessageCounts for StoredMessages<'_> {
    fn step(&self, time: i64) -> i64 {
        let timeline = self.counts.timeline();
        if !self.counts.has_streams() && time < self.slice.times.start {
            return timeline.longest().slide;
        } else if self.slice.is_span || time < timeline.horizon() {
            return self.kept.step(time);
        }
        let holding = timeline
            .windows()
            .iter()
            .filter(|it| it.start(timeline.now) <= time || **it == timeline.longest());
        let finer = holding.map(|window| window.pane()).filter(|pane| MINUTE % pane == 0);
        finer.min().unwrap_or(self.kept.step(time))
    }

    fn first_time(&self) -> i64 {
        self.kept.first_text.max(self.kept.since)
    }

    fn most_bytes(&self) -> usize {
        self.counts.catalog().answer_bytes.saturating_mul(2)
    }

    fn visit(
        &self,
        times: Range<i64>,
        keys: Option<&[&str]>,
        visit: &mut VisitCells<'_>,
    ) -> Result<(), QueryError> {
        if !self.counts.has_streams() {
            let found = keys
                .is_none_or(|keys| !keys.is_empty())
                .then(|| fleet::read(self.counts, self.slice, self.kept.since, &times));
            for ((key, stream, time), count) in found.transpose()?.unwrap_or_default() {
                if keys.is_none_or(|keys| keys.contains(&&*key)) {
                    visit(&key, &stream, &[self.cell(time, count)]);
                }
            }
            return Ok(());
        }
        let (slice, mut cells) = (Slice { times, ..self.slice.clone() }, Vec::new());
        let keys = keys.map_or(vec![None], |keys| keys.iter().copied().map(Some).collect());
        keys.into_iter().try_for_each(|key| {
            self.counts.series(&slice, (Class::Message, key), &mut |record| {
                cells.clear();
                cells.extend(record.counts.iter().map(|&(time, count)| self.cell(time, count)));
                visit(record.text, record.stream, &cells);
            })
        })
    }

    fn messages(&self) -> &Messages {
        &self.messages
    }

    fn example(
        &self,
        keys: &[&str],
        stream: &str,
        times: Range<i64>,
    ) -> Result<Option<Sample>, QueryError> {
        let stream = StreamGlob::new(stream).ok().filter(|_| self.counts.has_streams());
        let slice = Slice { times, stream, ..self.slice.clone() };
        Ok(event_of(self.counts, keys, &slice)
            .map(|event| Sample { text: event.text, place: None }))
    }

    fn is_log(&self, stream: &str) -> bool {
        !self.prose.iter().any(|it| **it == *stream)
    }

    /// Events that come at random leave one gap's length free at each end.
    fn refine(&self, cell: &mut Cell) {
        let gap = (cell.last + 1 - cell.first) / (cell.count as i64).saturating_add(1);
        let [first, last] = [cell.first, cell.last].map(|time| gap.min(self.step(time) / 2));
        cell.first += first;
        cell.last = (cell.last - last).max(cell.first);
    }

    fn round(&self, second: i64, direction: Direction) -> i64 {
        let step = self.step(second);
        let floor = second - second.rem_euclid(step);
        if direction == Direction::Silent { floor + step - 1 } else { floor }
    }

    fn is_current(&self) -> bool {
        self.is_current
    }
}
