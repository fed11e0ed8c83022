//! Sums panes of history, as coarsely as their age allows.

use std::ops::Range;

use super::key;
use super::series::{self, Grid, Placed, Point};
use super::write::HistoryWriter;
use crate::model::{BACKLOG, HOUR, MINUTE, PaneMeta, TIMELESS, Timeline};
use crate::run::{Merge, Pane, RunError, RunWriter};

/// The sum of some panes of one source and one day, or of panes that have no times.
pub struct HistorySum {
    pub meta: PaneMeta,
    slots: Slots,
    merge: Merge,
    /// The slot of each part's counts that have no time of their own.
    times: Vec<i64>,
    writer: HistoryWriter,
    /// The parts that have the present key, each with where its series is in `details`.
    terms: Vec<(usize, Range<usize>)>,
    details: Vec<u8>,
    points: Vec<Point>,
    placed: Vec<Placed>,
}

impl HistorySum {
    /// `meta` is that of all the parts together. The keys before `from` are left out.
    pub fn new(
        parts: &[Pane],
        mut meta: PaneMeta,
        timeline: &Timeline,
        from: &[u8],
    ) -> Result<Self, RunError> {
        meta.step = meta.step.max(timeline.step(meta.from));
        meta.from = match meta.step {
            TIMELESS => BACKLOG,
            step => timeline.slot(meta.from, step, meta.shift),
        };
        let has_cells = timeline.cell(meta.to - meta.shift).is_some();
        let timeline = has_cells.then(|| timeline.clone());
        let mut slots = Slots { meta, timeline, known: [(0, 0); _] };
        Ok(Self {
            meta,
            merge: Merge::each(Pane::runs(parts), from)?,
            times: parts.iter().map(|pane| slots.of(pane.meta.from)).collect(),
            slots,
            writer: HistoryWriter::for_sum(),
            terms: Vec::new(),
            details: Vec::new(),
            points: Vec::new(),
            placed: Vec::new(),
        })
    }

    /// Where the sum goes.
    pub fn output(&mut self) -> &mut RunWriter {
        &mut self.writer.run
    }

    /// The key of the next record.
    pub fn peek_key(&self) -> Option<&[u8]> {
        self.merge.peek_key()
    }

    /// Writes the next record, or says that there is none.
    pub fn advance(&mut self) -> Result<bool, RunError> {
        let Self { meta, slots, merge, times, writer, terms, details, points, placed } = self;
        let mut count = 0;
        terms.clear();
        details.clear();
        let key = merge.next_key(|term| {
            details.extend_from_slice(term.detail);
            terms.push((term.set, details.len() - term.detail.len()..details.len()));
            count = term.count;
        })?;
        let Some(key) = key else { return Ok(false) };
        let is_coarse = |series: &[u8]| match series::unit(series) {
            Some(unit) => unit >= meta.step,
            None => meta.step == TIMELESS,
        };
        if terms.len() == 1 && is_coarse(details) {
            writer.run.push_with_detail(key, count, details);
            return Ok(true);
        }
        let (_, group) = key::read(key)?;
        points.clear();
        for (part, place) in terms.iter() {
            let (series, first) = (&details[place.clone()], points.len());
            series::decode(series, (group, times[*part]), |point| points.push(point))?;
            if series::unit(series).is_some_and(|unit| unit < meta.step) {
                points[first..].iter_mut().for_each(|point| point.time = slots.of(point.time));
            }
        }
        points.sort_by_key(|point| (point.stream, point.time));
        Point::add_up(points);
        let grid = match meta.step {
            TIMELESS => Grid::TIMELESS,
            _ => Grid::of(points.iter().map(|point| point.time)),
        };
        placed.clear();
        placed.extend(points.iter().map(|it| (grid.position(it.stream, it.time), it.count)));
        writer.push(key, grid, placed);
        Ok(true)
    }
}

/// The times that a sum keeps apart.
struct Slots {
    meta: PaneMeta,
    /// It is there if windows still keep some of the sum's times apart.
    timeline: Option<Timeline>,
    /// Some times, by their low bits, each with its slot. Working one out takes many divisions.
    known: [(i64, i64); 64],
}

impl Slots {
    #[inline]
    fn of(&mut self, time: i64) -> i64 {
        // Times are never negative, and a division by a constant is quick.
        let past_edge = match self.meta.step {
            TIMELESS => return BACKLOG,
            HOUR => time % HOUR,
            _ => time % MINUTE,
        };
        match &self.timeline {
            Some(timeline) if past_edge > 0 => {
                let known = &mut self.known[time as usize % self.known.len()];
                if known.0 != time {
                    *known = (time, timeline.slot(time, self.meta.step, self.meta.shift));
                }
                known.1
            }
            _ => time - past_edge,
        }
    }
}
