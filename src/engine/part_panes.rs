//! Writes a part's counts by cell as panes, one word after another.

use std::collections::BTreeMap;

use super::part::{Cell, LIVE};
use crate::counters::Examples;
use crate::history::{Amount, Class, Grid, HistoryWriter, Key, Placed};
use crate::model::{BACKLOG, KeySpace, PaneMeta, Seen, SourceId, TIMELESS, Timeline, Volume};
use crate::run::{Pane, Run, RunWriter};
use crate::tally::{CellEntry, Use, sum_by_cell};
use crate::token::Kind;

/// Sorts cells into groups by a key. It gives each cell's group, and how many groups there are.
fn group<K: Ord>(cells: &[Cell], key: impl Fn(&Cell) -> K) -> (Vec<u32>, usize) {
    let mut groups = BTreeMap::new();
    let of_cells = cells.iter().map(|cell| {
        let new = groups.len() as u32;
        *groups.entry(key(cell)).or_insert(new)
    });
    (of_cells.collect(), groups.len())
}

/// What each group of cells covers.
fn metas(source: SourceId, cells: &[Cell], groups: impl Iterator<Item = u32>) -> Vec<PaneMeta> {
    let mut metas = Vec::<PaneMeta>::new();
    for (cell, group) in cells.iter().zip(groups) {
        let own =
            PaneMeta { to: cell.seen.last, ..PaneMeta::words(source, cell.slot, cell.volume) };
        match metas.get_mut(group as usize) {
            Some(meta) => *meta = meta.merge(own),
            None => metas.push(own),
        }
    }
    metas
}

/// A pane for each stretch of time that windows keep apart.
pub(super) struct WordPanes {
    /// For each cell, its pane and its times.
    places: Vec<(u32, Seen)>,
    runs: Vec<(RunWriter, Examples)>,
    with_examples: bool,
    /// The present word's sums by pane, and the panes that have one.
    sums: Vec<Option<(u64, Seen)>>,
    touched: Vec<usize>,
}

impl WordPanes {
    pub fn new(cells: &[Cell], timeline: &Timeline, with_examples: bool) -> Self {
        let window_cell =
            |cell: &Cell| if cell.slot == LIVE { Some(LIVE) } else { timeline.cell(cell.slot) };
        let (groups, panes) = group(cells, window_cell);
        Self {
            places: groups.into_iter().zip(cells).map(|(group, it)| (group, it.seen)).collect(),
            runs: (0..panes).map(|_| Default::default()).collect(),
            with_examples,
            sums: vec![None; panes],
            touched: Vec::new(),
        }
    }

    /// Words come in ascending order.
    #[inline]
    pub fn push(&mut self, CellEntry { word, mut uses, example, .. }: CellEntry) {
        let Self { places, runs, sums, touched, .. } = self;
        while let Some(&(first, _)) = uses.first() {
            let ((group, mut seen), mut count) = (places[first as usize], 0u64);
            while let [(cell, more), rest @ ..] = uses
                && let (own, own_seen) = places[*cell as usize]
                && own == group
            {
                (count, seen, uses) = (count.saturating_add(*more), seen.union(own_seen), rest);
            }
            match &mut sums[group as usize] {
                Some(sum) => *sum = (sum.0.saturating_add(count), sum.1.union(seen)),
                none => {
                    *none = Some((count, seen));
                    touched.push(group as usize);
                }
            }
        }
        for group in touched.drain(..) {
            let ((count, seen), (run, examples)) =
                (sums[group].take().unwrap_or_default(), &mut runs[group]);
            run.push(word, count, seen);
            examples.extend(self.with_examples.then(|| example.cloned()));
        }
    }

    /// The cells now have their volumes.
    pub fn finish(self, source: SourceId, cells: &[Cell]) -> Vec<(Pane, Examples)> {
        let metas = metas(source, cells, self.places.iter().map(|place| place.0));
        let pane = |(meta, (run, examples)): (_, (RunWriter, _))| {
            (Pane { meta, run: run.finish() }, examples)
        };
        metas.into_iter().zip(self.runs).map(pane).collect()
    }
}

/// The cells of one day and one group of streams, which share their records.
#[derive(Clone, Copy)]
struct Shared {
    day: usize,
    group: u32,
    grid: Grid,
    is_timeless: bool,
    /// The first cell after them.
    end: u32,
}

/// A pane for each day.
pub(super) struct HistoryPanes {
    /// For each cell, the index of what it shares, and its position there.
    places: Vec<(u32, u32)>,
    shared: Vec<Shared>,
    /// Each day's run is written in parts: one for amounts and messages, and one for each kind.
    writers: Vec<[HistoryWriter; 1 + Kind::ALL.len()]>,
    key: Key,
    placed: Vec<Placed>,
}

impl HistoryPanes {
    /// The cells are in the order of their days, streams and slots.
    pub fn new(cells: &[Cell]) -> Self {
        let (mut places, mut shared, mut writers) =
            (Vec::with_capacity(cells.len()), vec![], vec![]);
        for (day, of_day) in cells.chunk_by(|a, b| a.day() == b.day()).enumerate() {
            writers.push(std::array::from_fn(|_| HistoryWriter::for_batch()));
            for same in of_day.chunk_by(|a, b| a.group() == b.group()) {
                let is_timeless = same[0].step == TIMELESS;
                let grid = match same[0].slot == LIVE || is_timeless {
                    true => Grid::TIMELESS,
                    false => Grid::of(same.iter().map(|cell| cell.slot)),
                };
                let place = |it: &Cell| (shared.len() as u32, grid.position(it.stream, it.slot));
                places.extend(same.iter().map(place));
                let (group, end) = (same[0].group(), places.len() as u32);
                shared.push(Shared { day, group, grid, is_timeless, end });
            }
        }
        Self { places, shared, writers, key: Key::default(), placed: Vec::new() }
    }

    /// The texts of each kind of token come in ascending order.
    #[inline]
    pub fn push(&mut self, class: Class, text: &[u8], mut uses: &[Use]) {
        let Self { places, shared, writers, key, placed } = self;
        let part = if let Class::Token(kind) = class { 1 + kind as usize } else { 0 };
        key.set(class, text);
        while let Some(&(first, _)) = uses.first() {
            let Shared { day, group, grid, is_timeless, end } =
                shared[places[first as usize].0 as usize];
            let own;
            (own, uses) = uses.split_at(uses.partition_point(|it| it.0 < end));
            placed.clear();
            placed.extend(own.iter().map(|&(cell, count)| (places[cell as usize].1, count)));
            // Where there are no times, a stream's cells have one position.
            if is_timeless {
                sum_by_cell(placed);
            }
            writers[day][part].push(key.of_group(group), grid, placed);
        }
    }

    /// The cells now have their volumes. The keys of `messages` are in ascending order.
    pub fn finish<'a>(
        mut self,
        source: SourceId,
        cells: &[Cell],
        messages: impl Iterator<Item = (&'a str, &'a [Use])>,
    ) -> Vec<Pane> {
        let mut uses = Vec::with_capacity(cells.len());
        for amount in Amount::all() {
            let of_cell = |(rank, cell): (u32, &Cell)| (rank, amount.of(&cell.volume));
            uses.extend((0..).zip(cells).map(of_cell).filter(|it| it.1 > 0));
            self.push(Class::Amount, amount.name().as_bytes(), &uses);
            uses.clear();
        }
        messages.for_each(|(key, uses)| self.push(Class::Message, key.as_bytes(), uses));
        let days = self.places.iter().map(|place| self.shared[place.0 as usize].day as u32);
        let steps = cells.chunk_by(|a, b| a.day() == b.day()).map(|of_day| of_day[0].step);
        let pane = |((meta, step), parts): ((PaneMeta, i64), [HistoryWriter; _])| {
            let from = if step == TIMELESS { BACKLOG } else { meta.from };
            let (space, volume) = (KeySpace::HISTORY, Volume::default());
            let blocks = parts.into_iter().flat_map(|mut part| part.run.take_blocks());
            let meta = PaneMeta { space, from, step, volume, ..meta };
            Pane { meta, run: Run::of_blocks(blocks.collect()) }
        };
        let panes = metas(source, cells, days).into_iter().zip(steps).zip(self.writers).map(pane);
        panes.filter(|pane| pane.run.bytes > 0).collect()
    }
}
