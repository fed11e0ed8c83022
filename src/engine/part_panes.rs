//! Writes a part's counts by cell as panes, one word after another.

use std::collections::BTreeMap;

use super::part::{Cell, LIVE};
use crate::counters::Examples;
use crate::history::{Amount, Class, Grid, HistoryWriter, Key, Placed};
use crate::model::{BACKLOG, KeySpace, PaneMeta, Seen, SourceId, TIMELESS, Timeline, Volume};
use crate::run::{Pane, Run, RunWriter};
use crate::tally::{CellEntry, Use, sum_by_cell};
use crate::token::Kind;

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
        let mut panes = BTreeMap::new();
        let places = Vec::from_iter(cells.iter().map(|cell| {
            let stretch = if cell.slot == LIVE { Some(LIVE) } else { timeline.cell(cell.slot) };
            let new = panes.len() as u32;
            (*panes.entry(stretch).or_insert(new), cell.seen)
        }));
        Self {
            places,
            runs: panes.values().map(|_| Default::default()).collect(),
            with_examples,
            sums: vec![None; panes.len()],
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
    /// The first cell after them.
    end: u32,
}

struct Day {
    step: i64,
    /// Its run is written in parts: one for amounts and messages, and one for each kind.
    parts: [HistoryWriter; 1 + Kind::ALL.len()],
}

/// A pane for each day.
pub(super) struct HistoryPanes {
    /// For each cell, the index of what it shares, and its position there.
    places: Vec<(u32, u32)>,
    shared: Vec<Shared>,
    days: Vec<Day>,
    key: Key,
    placed: Vec<Placed>,
}

impl HistoryPanes {
    /// The cells are in the order of their days, streams and slots.
    pub fn new(cells: &[Cell]) -> Self {
        let (mut places, mut shared, mut days) = (Vec::with_capacity(cells.len()), vec![], vec![]);
        for (day, of_day) in cells.chunk_by(|a, b| a.day() == b.day()).enumerate() {
            let step = of_day[0].step;
            days.push(Day { step, parts: std::array::from_fn(|_| HistoryWriter::for_batch()) });
            for same in of_day.chunk_by(|a, b| a.group() == b.group()) {
                let grid = match same[0].slot == LIVE || step == TIMELESS {
                    true => Grid::TIMELESS,
                    false => Grid::of(same.iter().map(|cell| cell.slot)),
                };
                let place = |it: &Cell| (shared.len() as u32, grid.position(it.stream, it.slot));
                places.extend(same.iter().map(place));
                let (group, end) = (same[0].group(), places.len() as u32);
                shared.push(Shared { day, group, grid, end });
            }
        }
        Self { places, shared, days, key: Key::default(), placed: Vec::new() }
    }

    /// The texts of each kind of token come in ascending order.
    #[inline]
    pub fn push(&mut self, class: Class, text: &[u8], mut uses: &[Use]) {
        let Self { places, shared, days, key, placed } = self;
        let part = if let Class::Token(kind) = class { 1 + kind as usize } else { 0 };
        key.set(class, text);
        while let Some(&(first, _)) = uses.first() {
            let Shared { day, group, grid, end } = shared[places[first as usize].0 as usize];
            let own;
            (own, uses) = uses.split_at(uses.partition_point(|it| it.0 < end));
            placed.clear();
            placed.extend(own.iter().map(|&(cell, count)| (places[cell as usize].1, count)));
            // Where there are no times, a stream's cells have one position.
            if days[day].step == TIMELESS {
                sum_by_cell(placed);
            }
            days[day].parts[part].push(key.of_group(group), grid, placed);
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
        let pane = |(meta, Day { step, parts }): (PaneMeta, Day)| {
            let from = if step == TIMELESS { BACKLOG } else { meta.from };
            let (space, volume) = (KeySpace::HISTORY, Volume::default());
            let blocks = parts.into_iter().flat_map(|mut part| part.run.take_blocks());
            let meta = PaneMeta { space, from, step, volume, ..meta };
            Pane { meta, run: Run::of_blocks(blocks.collect()) }
        };
        let panes = metas(source, cells, days).into_iter().zip(self.days).map(pane);
        panes.filter(|pane| pane.run.bytes > 0).collect()
    }
}
