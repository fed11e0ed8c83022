//! What one worker counts for one source in one batch, and the panes that it becomes.

use std::sync::Arc;

use foldhash::HashMap;

use super::matches::Matched;
use super::messages::KeyUses;
use super::part_panes::{HistoryPanes, WordPanes};
use crate::counters::{EventKeys, Examples};
use crate::history::{Class, GROUP};
use crate::model::{
    BACKLOG, DAY, KeySpace, MINUTE, Seen, SourceId, StreamId, TIMELESS, Timeline, Volume,
};
use crate::run::Pane;
use crate::tally::{Buffer, Tally, Use, sum_by_cell};
use crate::text::Problems;
use crate::token::{Kind, Lexicon};

/// The time of text that counts as of the moment when its batch becomes visible.
pub(super) const LIVE: i64 = i64::MAX;
/// What a cell takes while it is counted and sorted.
const CELL_BYTES: usize = 200;
/// What the key of a message takes then. Its text is shared with the worker.
const KEY_BYTES: usize = 128;
/// A look-up among so many cells is still quick.
const FEW_CELLS: usize = 1024;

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
    pub stream: StreamId,
    pub slot: i64,
    pub step: i64,
    pub seen: Seen,
    pub volume: Volume,
}

impl Cell {
    pub fn group(&self) -> u32 {
        self.stream.0 / GROUP
    }

    fn order(&self) -> (i64, StreamId, i64) {
        (self.day(), self.stream, self.slot)
    }

    /// Cells of one day share a pane of history.
    pub fn day(&self) -> i64 {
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
    /// Several may be of one stream and slot.
    pub cells: Buffer<Cell>,
    pub problems: Problems,
    pub matched: Matched,
    numbers: HashMap<(StreamId, i64), u32>,
}

impl PendingPart {
    pub fn new(lexicon: Arc<Lexicon>) -> Self {
        Self {
            words: Tally::by_cell(lexicon),
            messages: KeyUses::default(),
            cells: Buffer::default(),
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
            _ => {
                let step = timeline.step(second);
                (timeline.slot(second, step, 0), step)
            }
        };
        let seen = Seen::at(second.max(BACKLOG));
        let number = *self.numbers.entry((stream, slot)).or_insert_with(|| {
            self.cells.extend(1, Cell { stream, slot, step, seen, volume: Volume::default() });
            self.cells.len() as u32 - 1
        });
        let cell = &mut self.cells[number as usize];
        cell.seen = cell.seen.union(seen);
        number
    }

    /// Has later text take new cells, if there are many. One log's text seldom comes back to a cell,
    /// and a look-up among many is slow.
    pub fn leave_cells(&mut self) {
        if self.numbers.len() > FEW_CELLS {
            self.numbers.clear();
        }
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
        let stream = self.cells.first().map_or(StreamId::OTHER, |cell| cell.stream);
        let (mut cells, ranks) = sorted(self.cells);
        cells.iter_mut().filter(|cell| cell.slot == LIVE).for_each(|it| it.seen = Seen::at(now));

        let mut words = WordPanes::new(&cells, timeline, with_examples);
        let (mut history, messages) = (HistoryPanes::new(&cells), ranked(self.messages, &ranks));
        let mut tokens = Kind::ALL.map(|_| vec![0u64; cells.len()]);
        let mut add = |kind: Kind, uses: &[Use]| {
            let sums = &mut tokens[kind as usize][..];
            for &(cell, count) in uses {
                sums[cell as usize] = sums[cell as usize].saturating_add(count);
            }
        };
        let unlisted_ids = self.words.take_cells(&ranks, |entry| {
            add(entry.kind, entry.uses);
            words.push(entry);
            history.push(Class::Token(entry.kind), entry.word, entry.uses);
        });
        add(Kind::Id, &unlisted_ids);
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
            history: history.finish(
                source,
                &cells,
                messages.iter().map(|(key, uses)| (&**key, &uses[..])),
            ),
            keys: messages
                .into_iter()
                .map(|(key, uses)| (key, uses.iter().map(|it| it.1).sum()))
                .collect(),
            words: words.finish(source, &cells),
            stream,
            shifted: timeline.shifted,
        }
    }
}

/// One cell for each stream and slot, in the order of their days, streams and slots. Also the rank
/// there of each of `cells`.
fn sorted(cells: Buffer<Cell>) -> (Buffer<Cell>, Vec<u32>) {
    let key = |at: &u32| cells[*at as usize].order();
    let mut order = Vec::from_iter(0..cells.len() as u32);
    order.sort_by_key(key);
    let (mut sorted, mut ranks) = (Buffer::<Cell>::default(), vec![0; cells.len()]);
    for at in order {
        let cell = cells[at as usize];
        match sorted.last_mut().filter(|last| last.order() == cell.order()) {
            Some(same) => {
                same.seen = same.seen.union(cell.seen);
                same.volume.merge(&cell.volume);
            }
            None => _ = sorted.extend(1, cell),
        }
        ranks[at as usize] = sorted.len() as u32 - 1;
    }
    (sorted, ranks)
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
