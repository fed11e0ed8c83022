//! Merges panes that no question will keep apart again, so that they stay few.
//!
//! Only runs of about one size are merged, which rewrites each word a logarithmic number of times.
//! Small ones are summed in memory, and large ones a step at a time into the store. A day of
//! history is also rewritten when its age calls for a coarser step.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use crate::history::HistorySum;
use crate::model::{DAY, KeySpace, PaneMeta, TIMELESS, Timeline};
use crate::run::{Block, Merge, Pane, Run, RunError, RunWriter, new_run_id};
use crate::store::{Store, StoreError};

/// Runs of up to this size are merged whatever their sizes are.
const TINY_BYTES: u64 = 4 << 10;
/// The most bytes that are summed in memory.
const SMALL_BYTES: u64 = 256 << 10;
/// How many large runs of about one size are worth merging.
const FAN_IN: usize = 4;
/// The same for the days that a backlog is adding to, whatever the size of their runs.
const BACKLOG_FAN_IN: usize = 48;
/// A day that is over is merged unless its largest run is this many times all the others.
const SETTLED_RATIO: u64 = 8;
/// Fewer bytes of runs than this are not worth another thread.
const SHARE_BYTES: u64 = 64 << 10;
/// The blocks that one step of a large merge writes. A commit may have to wait for a step.
const STEP_BLOCKS: usize = 48;

/// Some panes, and one that is their sum.
pub struct Fold {
    pub parts: Vec<Pane>,
    pub sum: Pane,
    /// [`Timeline::shifted`] when the parts were taken.
    pub shifted: i64,
}

/// The sets of panes that may be merged, each with its smallest run first.
pub fn cells<'a>(panes: impl Iterator<Item = &'a Pane>, timeline: &Timeline) -> Vec<Vec<&'a Pane>> {
    let mut cells: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for pane in panes {
        let PaneMeta { space, source, stream, from, step, shift, .. } = pane.meta;
        let time = match space {
            KeySpace::HISTORY => (step != TIMELESS).then_some((from.div_euclid(DAY), shift)),
            // Counts of format 1 have no history but their own panes.
            _ if stream.is_some() && pane.meta.is_brief() && timeline.step(from) != TIMELESS => {
                Some((timeline.slot(from, timeline.step(from), 0), 1))
            }
            _ => timeline.cell(from).map(|cell| (cell, 0)),
        };
        cells.entry((space, source, stream, time)).or_default().push(pane);
    }
    cells.values_mut().for_each(|cell| cell.sort_by_key(|pane| pane.run.bytes));
    cells.into_values().collect()
}

/// Whether a cell is history that is stored more finely than its age calls for.
fn has_aged(cell: &[&Pane], timeline: &Timeline) -> bool {
    let is_fine = |it: &PaneMeta| it.space == KeySpace::HISTORY && it.step < timeline.step(it.from);
    cell.iter().any(|pane| is_fine(&pane.meta))
}

/// Whether a pane is history of a day that is over.
pub fn is_past(meta: &PaneMeta, timeline: &Timeline) -> bool {
    meta.space == KeySpace::HISTORY && meta.from.div_euclid(DAY) < timeline.now.div_euclid(DAY)
}

fn bytes(panes: &[&Pane]) -> u64 {
    panes.iter().map(|pane| pane.run.bytes).sum()
}

/// The most of a cell's first runs whose last is at most `ratio` times the others, within a size.
fn alike<'a>(cell: &'a [&'a Pane], ratio: u64, most_bytes: u64) -> &'a [&'a Pane] {
    let (mut bytes, mut parts) = (0, &cell[..0]);
    for (index, pane) in cell.iter().enumerate() {
        let is_alike = pane.run.bytes <= TINY_BYTES.max(ratio * bytes);
        bytes += pane.run.bytes;
        if is_alike && bytes <= most_bytes {
            parts = &cell[..=index];
        }
    }
    parts
}

/// A sum that is being written.
enum Sum {
    Words(PaneMeta, Merge, Box<RunWriter>),
    History(Box<HistorySum>),
}

impl Sum {
    /// The keys before `from` are left out.
    fn of(parts: &[Pane], timeline: &Timeline, from: &[u8]) -> Result<Option<Self>, RunError> {
        let metas = parts.iter().map(|pane| pane.meta);
        let Some(meta) = metas.reduce(PaneMeta::merge) else { return Ok(None) };
        Ok(Some(match meta.space {
            KeySpace::HISTORY => {
                Self::History(HistorySum::new(parts, meta, timeline, from)?.into())
            }
            _ => Self::Words(meta, Merge::all(&Pane::runs(parts), from)?, Box::default()),
        }))
    }

    fn meta(&self) -> PaneMeta {
        match self {
            Self::Words(meta, ..) => *meta,
            Self::History(sum) => sum.meta,
        }
    }

    fn output(&mut self) -> &mut RunWriter {
        match self {
            Self::Words(.., writer) => writer,
            Self::History(sum) => sum.output(),
        }
    }

    fn peek_key(&self) -> Option<&[u8]> {
        match self {
            Self::Words(_, merge, _) => merge.peek_key(),
            Self::History(sum) => sum.peek_key(),
        }
    }

    /// Writes for as long as it `goes_on`, and says whether the sum is complete.
    fn fill(&mut self, goes_on: impl Fn(&mut Self) -> bool) -> Result<bool, RunError> {
        while goes_on(self) {
            let has_more = match self {
                Self::Words(_, merge, writer) => merge
                    .next_total()?
                    .map(|(word, count, seen)| writer.push(word, count, seen))
                    .is_some(),
                Self::History(sum) => sum.advance()?,
            };
            if !has_more {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Fold {
    /// What a commit stores for the cells of its new panes. As a rule that is each cell's sum, but
    /// a backlog's few large runs stay as they are, since they will soon be merged with others.
    pub fn of_new(cells: &[Vec<&Pane>], timeline: &Timeline) -> Result<Vec<Self>, RunError> {
        let sets = cells.iter().flat_map(|cell| {
            let stay = is_past(&cell[0].meta, timeline)
                && cell.len() < BACKLOG_FAN_IN
                && bytes(cell) > TINY_BYTES * cell.len() as u64;
            cell.chunks(if stay { 1 } else { cell.len() })
        });
        Self::of_each(&Vec::from_iter(sets), timeline)
    }

    /// The sum of each set of panes, in memory, on several threads if they are large.
    fn of_each(sets: &[&[&Pane]], timeline: &Timeline) -> Result<Vec<Self>, RunError> {
        let shares = sets.iter().map(|parts| bytes(parts)).sum::<u64>() / SHARE_BYTES;
        let sets = sets.par_iter().with_min_len(if shares < 2 { usize::MAX } else { 1 });
        sets.filter_map(|parts| Self::of(parts, timeline).transpose()).collect()
    }

    /// The sum of one pane which needs no rewriting is that pane.
    fn of(parts: &[&Pane], timeline: &Timeline) -> Result<Option<Self>, RunError> {
        let (owned, shifted) = (Vec::from_iter(parts.iter().copied().cloned()), timeline.shifted);
        if let [only] = parts
            && !has_aged(parts, timeline)
        {
            return Ok(Some(Self { parts: owned, sum: (*only).clone(), shifted }));
        }
        let starts = share_starts(parts);
        let sum_share = |index: usize| {
            let Some(mut sum) = Sum::of(&owned, timeline, &starts[index])? else { return Ok(None) };
            let end = starts.get(index + 1).map(Vec::as_slice);
            sum.fill(|sum| end.is_none_or(|end| sum.peek_key() < Some(end)))?;
            Ok(Some((sum.meta(), sum.output().take_blocks())))
        };
        let shares: Result<Option<Vec<_>>, RunError> =
            (0..starts.len()).into_par_iter().map(sum_share).collect();
        Ok(shares?.map(|shares| {
            let meta = shares[0].0;
            let run = Run::of_blocks(shares.into_iter().flat_map(|share| share.1).collect());
            Self { parts: owned, sum: Pane { meta, run }, shifted }
        }))
    }

    /// Sums the small runs of each cell, until `room` bytes of them are summed. Until past days have
    /// `settled`, a backlog keeps adding to them, so more of their runs are left to gather.
    pub fn small(
        cells: &[Vec<&Pane>],
        (timeline, settled): (&Timeline, bool),
        mut room: u64,
    ) -> Result<Vec<Self>, RunError> {
        let mut sets = Vec::new();
        for cell in cells {
            let is_due = bytes(cell) <= SMALL_BYTES && has_aged(cell, timeline);
            let parts = if is_due { cell } else { alike(cell, 2, SMALL_BYTES) };
            let least =
                if !settled && is_past(&cell[0].meta, timeline) { BACKLOG_FAN_IN } else { 2 };
            if (is_due || parts.len() >= least) && room > 0 {
                room = room.saturating_sub(bytes(parts));
                sets.push(parts);
            }
        }
        Self::of_each(&sets, timeline)
    }
}

/// Keys that cut the sum of some panes into shares for several threads. The first is empty.
fn share_starts(parts: &[&Pane]) -> Vec<Vec<u8>> {
    let shares = ((bytes(parts) / SHARE_BYTES) as usize).clamp(1, rayon::current_num_threads());
    let blocks = parts.last().map(|largest| largest.run.resident_blocks()).unwrap_or_default();
    let shares = shares.min(blocks.len());
    let before = |share: usize| -> &Block { &blocks[blocks.len() * share / shares - 1] };
    [Vec::new()].into_iter().chain((1..shares).map(|it| before(it).last_word.clone())).collect()
}

/// A large merge under way. No pane has its run until that is complete.
pub struct Compaction {
    parts: Vec<Pane>,
    sum: Sum,
    shifted: i64,
    id: u64,
    /// What has been written so far. Holding it keeps its blocks in the store.
    written: Option<Arc<Run>>,
}

impl Compaction {
    /// Begins to merge the first set of large runs that is worth it, if there is one. Past days
    /// are merged more eagerly once they have `settled`, which is when no backlog adds to them.
    pub fn begin(
        cells: &[Vec<&Pane>],
        timeline: &Timeline,
        settled: bool,
    ) -> Result<Option<Self>, RunError> {
        let chosen = cells.iter().find_map(|cell| {
            let parts = if has_aged(cell, timeline) {
                cell
            } else if settled && is_past(&cell[0].meta, timeline) {
                Some(alike(cell, SETTLED_RATIO, u64::MAX)).filter(|parts| parts.len() > 1)?
            } else {
                full_tier(
                    cell,
                    if is_past(&cell[0].meta, timeline) { BACKLOG_FAN_IN } else { FAN_IN },
                )?
            };
            (bytes(parts) > SMALL_BYTES).then_some(parts)
        });
        let parts: Vec<_> = chosen.unwrap_or_default().iter().copied().cloned().collect();
        let (mut sum, shifted) = (Sum::of(&parts, timeline, b"")?, timeline.shifted);
        let stays = |sum: &&mut Sum| settled || !is_past(&sum.meta(), timeline);
        sum.iter_mut().filter(stays).for_each(|sum| sum.output().fill_pages());
        Ok(sum.map(|sum| Self { parts, sum, shifted, id: new_run_id(), written: None }))
    }

    pub fn has(&self, pane: &Pane) -> bool {
        self.parts.iter().any(|part| part.run.id == pane.run.id)
    }

    /// Writes some more blocks, and returns the sum once it is complete.
    pub fn step(&mut self, store: &Store) -> Result<Option<Fold>, StoreError> {
        let finished = self.sum.fill(|sum| sum.output().closed_blocks() < STEP_BLOCKS)?;
        let so_far = (self.id, self.written.as_ref().map_or(0, |run| run.bytes));
        let blocks = self.sum.output().take_blocks();
        let run = self.written.insert(store.extend_run(so_far, blocks, finished)?);
        let (sum, shifted) = (Pane { meta: self.sum.meta(), run: run.clone() }, self.shifted);
        Ok(finished.then(|| Fold { parts: std::mem::take(&mut self.parts), sum, shifted }))
    }
}

fn full_tier<'a>(cell: &'a [&'a Pane], fan_in: usize) -> Option<&'a [&'a Pane]> {
    (0..cell.len()).find_map(|first| {
        let alike = cell[first..]
            .partition_point(|pane| pane.run.bytes <= cell[first].run.bytes * FAN_IN as u64);
        Some(&cell[first..first + alike])
            .filter(|tier| tier.len() >= fan_in && bytes(tier) > SMALL_BYTES)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Seen, SourceId, Volume, Window};

    #[test]
    fn a_sum_in_shares_has_each_word_once() {
        let pane = |stride: usize| {
            let mut writer = RunWriter::default();
            for number in (0..90_000).step_by(stride) {
                writer.push(format!("{number:05}").as_bytes(), 1, Seen::at(1));
            }
            Pane { meta: PaneMeta::words(SourceId(0), 1, Volume::default()), run: writer.finish() }
        };
        let (panes, pool) = ([3, 2, 1].map(pane), rayon::ThreadPoolBuilder::new().num_threads(5));
        let (parts, timeline) =
            (panes.each_ref(), Timeline::new(vec![Window { length: 60, slide: 1 }], 1));
        let fold = pool.build().unwrap().install(|| {
            assert_eq!(share_starts(&parts).len(), 5);
            Fold::of(&parts, &timeline).unwrap().unwrap()
        });
        let mut sum = Merge::all(&[fold.sum.run], b"").unwrap();
        for number in 0..90_000 {
            let (word, count, _) = sum.next_total().unwrap().unwrap();
            let expected = 1 + u64::from(number % 2 == 0) + u64::from(number % 3 == 0);
            assert_eq!((word, count), (format!("{number:05}").as_bytes(), expected));
        }
        assert!(sum.next_total().unwrap().is_none());
    }
}
