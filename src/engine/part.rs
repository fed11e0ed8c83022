//! What one worker counts for one source in one batch, and the panes that it becomes.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::matches::Matched;
use super::messages::KeyUses;
use crate::counters::{EventKeys, Examples};
use crate::history::{Amount, Class, GROUP, Grid, HistoryWriter, Key};
use crate::model::{
    BACKLOG, DAY, KeySpace, MINUTE, PaneMeta, Seen, SourceId, StreamId, TIMELESS, Timeline, Volume,
};
use crate::run::{Pane, RunWriter};
use crate::tally::{CellCounts, Tally, Use, sum_by_cell};
use crate::text::Problems;
use crate::token::{Kind, Lexicon};

/// The time of text that counts as of the moment when its batch becomes visible.
pub(super) const LIVE: i64 = i64::MAX;
/// What a cell takes while it is counted and sorted.
const CELL_BYTES: usize = 200;
/// What the key of a message takes then. Its text is shared with the worker.
const KEY_BYTES: usize = 128;

/// The same counts twice: as panes of words, and as panes of history.
#[derive(Debug)]
pub struct Part {
    pub source: SourceId,
    pub is_backlog: bool,
    pub volume: Volume,
    pub problems: Problems,
    pub matched: Matched,
    pub words: Vec<(Pane, Examples)>,
    pub history: Vec<Pane>,
    /// The keys of its messages, each with its count.
    pub keys: Vec<(Arc<str>, u64)>,
    /// The stream of its first line.
    stream: StreamId,
    /// [`Timeline::shifted`] when it was counted.
    shifted: i64,
}

impl Part {
    /// Gives the panes their place in a batch that becomes visible at the timeline's present.
    pub(super) fn settle(&mut self, timeline: &Timeline) {
        let words = self.words.iter_mut().map(|(pane, _)| pane);
        for Pane { meta, .. } in words.chain(&mut self.history) {
            if meta.from == LIVE {
                (meta.from, meta.to) = (timeline.now, timeline.now);
            } else {
                meta.shift_back((timeline.shifted - self.shifted).max(0));
            }
            if meta.space == KeySpace::WORDS {
                meta.from = meta.from.min(timeline.now.max(BACKLOG));
            }
        }
    }

    /// A key for each of its events.
    pub(super) fn event_keys(&self) -> EventKeys {
        let each = self.keys.iter().map(|(key, count)| vec![Box::from(&**key); *count as usize]);
        each.flatten().collect()
    }

    /// All its words as one pane that stands outside history.
    pub(super) fn into_unfinished(self) -> Option<Pane> {
        let panes: Vec<_> = self.words.into_iter().map(|(pane, _)| pane).collect();
        // The runs are in memory and were encoded a moment ago, so reading them cannot fail.
        let mut sum = Pane::sum(&panes).ok()??;
        sum.meta.stream = Some(self.stream);
        Some(sum)
    }
}

/// The text of one stream in one slot of time.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    stream: StreamId,
    slot: i64,
    step: i64,
    pub seen: Seen,
    pub volume: Volume,
}

impl Cell {
    fn group(&self) -> u32 {
        self.stream.0 / GROUP
    }

    /// Cells of one day share a pane of history.
    fn day(&self) -> i64 {
        match self.slot {
            LIVE => LIVE,
            _ if self.step == TIMELESS => i64::MIN,
            slot => slot.div_euclid(DAY),
        }
    }
}

/// What has been counted for one source since the last flush.
pub(super) struct PendingPart {
    pub words: Tally,
    pub messages: KeyUses,
    pub cells: Vec<Cell>,
    pub problems: Problems,
    pub matched: Matched,
    numbers: HashMap<(StreamId, i64), u32>,
}

impl PendingPart {
    pub fn new(lexicon: Arc<Lexicon>) -> Self {
        Self {
            words: Tally::by_cell(lexicon),
            messages: KeyUses::default(),
            cells: Vec::new(),
            problems: Problems::default(),
            matched: Matched::default(),
            numbers: HashMap::default(),
        }
    }

    /// The number of the cell for a stream's text of some second, which may be [`LIVE`].
    pub fn cell(&mut self, stream: StreamId, second: i64, timeline: &Timeline) -> u32 {
        let (slot, step) = match second {
            LIVE => (LIVE, MINUTE),
            ..=BACKLOG => (BACKLOG, TIMELESS),
            _ => (timeline.slot(second, timeline.step(second), 0), timeline.step(second)),
        };
        let seen = Seen::at(second.max(BACKLOG));
        let number = *self.numbers.entry((stream, slot)).or_insert_with(|| {
            self.cells.push(Cell { stream, slot, step, seen, volume: Volume::default() });
            self.cells.len() as u32 - 1
        });
        let cell = &mut self.cells[number as usize];
        cell.seen = cell.seen.union(seen);
        number
    }

    pub fn bytes(&self) -> usize {
        let uses = self.messages.values().map(|uses| KEY_BYTES + 2 * size_of_val(&uses[..]));
        self.words.bytes() + uses.sum::<usize>() + self.cells.len() * CELL_BYTES
    }

    /// Live words were seen at `now`.
    pub fn finish(
        self,
        (source, is_backlog): (SourceId, bool),
        (timeline, now): (&Timeline, i64),
        with_examples: bool,
    ) -> Part {
        let mut order: Vec<_> = (0..self.cells.len()).collect();
        order.sort_by_cached_key(|&at| {
            (self.cells[at].day(), self.cells[at].stream, self.cells[at].slot)
        });
        let mut ranks = vec![0; order.len()];
        (0..).zip(&order).for_each(|(rank, &at)| ranks[at] = rank);
        let mut cells: Vec<_> = order.into_iter().map(|at| self.cells[at]).collect();
        cells.iter_mut().filter(|cell| cell.slot == LIVE).for_each(|it| it.seen = Seen::at(now));

        let (words, messages) = (self.words.take_cells(&ranks), ranked(self.messages, &ranks));
        let mut tokens = Kind::ALL.map(|_| vec![0u64; cells.len()]);
        let mut add = |kind: Kind, uses: &[Use]| {
            let sums = &mut tokens[kind as usize][..];
            for &(cell, count) in uses {
                sums[cell as usize] = sums[cell as usize].saturating_add(count);
            }
        };
        add(Kind::Id, &words.unlisted_ids);
        words.iter().for_each(|entry| add(entry.kind, entry.uses));
        for (kind, sums) in Kind::ALL.map(|kind| (kind, &tokens[kind as usize])) {
            cells.iter_mut().zip(sums).for_each(|(cell, &sum)| cell.volume.tokens[kind] = sum);
        }
        let mut volume = Volume::default();
        cells.iter().for_each(|cell| volume.merge(&cell.volume));
        Part {
            source,
            is_backlog,
            volume,
            problems: self.problems,
            matched: self.matched,
            history: history_panes(source, &cells, &words, &messages),
            keys: messages
                .into_iter()
                .map(|(key, uses)| (key, uses.iter().map(|it| it.1).sum()))
                .collect(),
            words: word_panes(source, &cells, &words, timeline, with_examples),
            stream: self.cells.first().map_or(StreamId::OTHER, |cell| cell.stream),
            shifted: timeline.shifted,
        }
    }
}

/// Keys in order, each with its counts by the ranks of their cells.
type RankedKeys = Vec<(Arc<str>, Vec<(u32, u64)>)>;

fn ranked(keys: KeyUses, ranks: &[u32]) -> RankedKeys {
    let mut keys = Vec::from_iter(keys);
    keys.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    for (_, uses) in &mut keys {
        uses.iter_mut().for_each(|(cell, _)| *cell = ranks[*cell as usize]);
        sum_by_cell(uses);
    }
    keys
}

/// Sorts cells into groups by a key. It gives each cell's group, and what each group covers.
fn group<K: Ord>(
    source: SourceId,
    cells: &[Cell],
    key: impl Fn(&Cell) -> K,
) -> (Vec<usize>, Vec<PaneMeta>) {
    let (mut groups, mut metas) = (BTreeMap::new(), Vec::<PaneMeta>::new());
    let of_cells = cells.iter().map(|cell| {
        let own =
            PaneMeta { to: cell.seen.last, ..PaneMeta::words(source, cell.slot, cell.volume) };
        let group = *groups.entry(key(cell)).or_insert(metas.len());
        match metas.get_mut(group) {
            Some(meta) => *meta = meta.merge(own),
            None => metas.push(own),
        }
        group
    });
    (of_cells.collect(), metas)
}

/// A pane for each stretch of time that windows keep apart.
fn word_panes(
    source: SourceId,
    cells: &[Cell],
    words: &CellCounts,
    timeline: &Timeline,
    with_examples: bool,
) -> Vec<(Pane, Examples)> {
    let window_cell =
        |cell: &Cell| if cell.slot == LIVE { Some(LIVE) } else { timeline.cell(cell.slot) };
    let (groups, metas) = group(source, cells, window_cell);
    let mut runs: Vec<(RunWriter, Examples)> = metas.iter().map(|_| Default::default()).collect();
    let (mut sums, mut touched) = (vec![None::<(u64, Seen)>; metas.len()], Vec::new());
    let places = Vec::from_iter(groups.into_iter().zip(cells).map(|(group, it)| (group, it.seen)));
    for entry in words.iter() {
        let mut uses = entry.uses;
        while let Some(&(first, _)) = uses.first() {
            let ((group, mut seen), mut count) = (places[first as usize], 0u64);
            while let [(cell, more), rest @ ..] = uses
                && let (own, own_seen) = places[*cell as usize]
                && own == group
            {
                (count, seen, uses) = (count.saturating_add(*more), seen.union(own_seen), rest);
            }
            match &mut sums[group] {
                Some(sum) => *sum = (sum.0.saturating_add(count), sum.1.union(seen)),
                none => {
                    *none = Some((count, seen));
                    touched.push(group);
                }
            }
        }
        for group in touched.drain(..) {
            let ((count, seen), (run, examples)) =
                (sums[group].take().unwrap_or_default(), &mut runs[group]);
            run.push(entry.word, count, seen);
            examples.extend(with_examples.then(|| entry.example.cloned()));
        }
    }
    let pane =
        |(meta, (run, examples)): (_, (RunWriter, _))| (Pane { meta, run: run.finish() }, examples);
    metas.into_iter().zip(runs).map(pane).collect()
}

/// A pane for each day. The cells are in the order of their days, streams and slots.
fn history_panes(
    source: SourceId,
    cells: &[Cell],
    words: &CellCounts,
    messages: &RankedKeys,
) -> Vec<Pane> {
    let (days, mut metas) = group(source, cells, Cell::day);
    for (cell, &day) in cells.iter().zip(&days) {
        let (meta, space, volume) = (metas[day], KeySpace::HISTORY, Volume::default());
        let from = if cell.step == TIMELESS { BACKLOG } else { meta.from };
        metas[day] = PaneMeta { space, from, step: cell.step, volume, ..meta };
    }
    let mut writers = Vec::from_iter(metas.iter().map(|_| HistoryWriter::for_batch()));
    // The cells of one day and one group of streams share their records.
    let (mut records, mut places) = (Vec::new(), Vec::with_capacity(cells.len()));
    for same in cells.chunk_by(|a, b| (a.day(), a.group()) == (b.day(), b.group())) {
        let (day, end) = (days[places.len()], (places.len() + same.len()) as u32);
        let grid = match same[0].slot == LIVE || same[0].step == TIMELESS {
            true => Grid::TIMELESS,
            false => Grid::of(same.iter().map(|cell| cell.slot)),
        };
        places.extend(
            same.iter().map(|it| (records.len() as u32, grid.position(it.stream, it.slot))),
        );
        records.push((day, same[0].group(), grid, end));
    }
    let (mut key, mut placed) = (Key::default(), Vec::new());
    let mut write = |class, text: &[u8], mut uses: &[Use]| {
        key.set(class, text);
        while let Some(&(first, _)) = uses.first() {
            let (day, group, grid, end) = records[places[first as usize].0 as usize];
            let own;
            (own, uses) = uses.split_at(uses.iter().take_while(|it| it.0 < end).count());
            placed.clear();
            placed.extend(own.iter().map(|&(cell, count)| (places[cell as usize].1, count)));
            // Where there are no times, a stream's cells have one position.
            if metas[day].step == TIMELESS {
                sum_by_cell(&mut placed);
            }
            writers[day].push(key.of_group(group), grid, &placed);
        }
    };
    for amount in Amount::all() {
        let of_cell =
            |(rank, cell): (u32, &Cell)| Some((rank, cell.volume.amounts().nth(amount.0)?));
        let uses: Vec<_> = (0..).zip(cells).filter_map(of_cell).filter(|it| it.1 > 0).collect();
        write(Class::Amount, amount.name().as_bytes(), &uses);
    }
    messages.iter().for_each(|(key, uses)| write(Class::Message, key.as_bytes(), uses));
    for kind in Kind::ALL {
        let of_kind = words.iter().filter(|entry| entry.kind == kind);
        of_kind.for_each(|entry| write(Class::Token(kind), entry.word, entry.uses));
    }
    let panes =
        metas.into_iter().zip(writers).map(|(meta, it)| Pane { meta, run: it.run.finish() });
    panes.filter(|pane| pane.run.bytes > 0).collect()
}
