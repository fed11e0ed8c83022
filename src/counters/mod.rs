//! All that queries see: panes of counts, a cache of their sums, and leaderboards.
//!
//! Nothing here reads a clock. One lock guards a [`Counters`], and a batch goes in under one hold
//! of it, so no answer shows half a batch.

mod board;
mod cache;
mod filter;
mod held;
mod merge;
mod timeline;

use std::sync::Arc;

pub use board::{BOARD_ROWS, Board};
pub use cache::Cache;
pub use filter::{Filter, Slice, View};
pub use held::{Held, Unfinished};
pub use timeline::Timeline;

use crate::rank::{Ranking, Row, Word};
use crate::store::{BACKLOG, Label, Run, Store, StoreError, Volume};
use crate::tally::Example;
use crate::token::Lexicon;

/// A window that the cache gave up is tried again after its length, or this long if that is less.
const LONGEST_RETRY_SECONDS: i64 = 600;

/// The counts of one source over one stretch of time.
#[derive(Clone, Debug)]
pub struct Pane {
    pub label: Label,
    pub run: Arc<Run>,
    /// Whether the store has the run.
    pub stored: bool,
}

/// How much memory and how many threads the counters may use.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub cache_bytes: usize,
    pub example_bytes: usize,
    pub threads: usize,
}

pub struct Counters {
    pub timeline: Timeline,
    /// The truth: any count is the sum over the panes of its slice.
    pub panes: Vec<Pane>,
    pub cache: Cache,
    pub held: Held,
    /// Rises whenever an answer may have changed.
    pub version: u64,
    /// How often all stamps have been moved to follow a clock that was set back.
    pub steps_back: u64,
    words: Filter,
    boards: Vec<Board>,
    challengers: Vec<Vec<Word>>,
    /// For each window that the cache gave up, when to try it again.
    retries: Vec<Option<i64>>,
    threads: usize,
    example_bytes: usize,
}

impl Counters {
    pub fn new(timeline: Timeline, lexicon: Arc<Lexicon>, allowance: Allowance) -> Self {
        let windows = timeline.windows().len();
        Self {
            timeline,
            panes: Vec::new(),
            cache: Cache::new(windows, allowance.cache_bytes),
            held: Held::default(),
            version: 0,
            steps_back: 0,
            words: Filter::words(lexicon),
            boards: vec![Board::default(); windows + 1],
            challengers: vec![Vec::new(); windows + 1],
            retries: vec![None; windows],
            threads: allowance.threads,
            example_bytes: allowance.example_bytes,
        }
    }

    /// What a view holds now.
    pub fn slice(&self, view: View) -> Slice {
        let start = view.0.checked_sub(1).map_or(i64::MIN, |window| self.timeline.start(window));
        Slice { times: start..i64::MAX, view: Some(view), source: None }
    }

    /// Adds a pane from no later than now. `examples` is empty, or in the run's order.
    pub fn add(
        &mut self,
        store: &Store,
        pane: Pane,
        examples: &[Option<Arc<Example>>],
    ) -> Result<(), StoreError> {
        let views: Vec<_> =
            self.cache.views().filter(|&view| self.slice(view).holds(&pane.label)).collect();
        self.add_to_cache(store, &pane, &views, examples)?;
        self.panes.push(pane);
        self.version += 1;
        Ok(())
    }

    /// Follows the clock, forward or back, and lets old panes out of the windows.
    pub fn advance(&mut self, store: &Store, clock: i64) {
        self.shift_back(self.timeline.step_back(clock));
        if clock <= self.timeline.now {
            return;
        }
        let before = self.timeline.clone();
        self.timeline.now = clock;
        for window in 0..self.retries.len() {
            let (view, left) =
                (View::of_window(window), before.start(window)..self.timeline.start(window));
            if self.labels().any(|label| left.contains(&label.from)) {
                self.version += 1;
            }
            let mut leaving = self.panes.iter().filter(|pane| left.contains(&pane.label.from));
            let subtract = |pane| {
                self.subtract_from_cache(store, pane, view).unwrap_or_else(|error| {
                    tracing::warn!("cannot read the state to move a window: {error}");
                    false
                })
            };
            if !self.cache.is_live(view) {
                self.retry(store, window);
            } else if !leaving.all(subtract) {
                self.cache.give_up(view);
            }
        }
    }

    /// Brings the boards up to date after changes, and keeps example lines within their allowance.
    pub fn settle(&mut self) {
        for view in self.cache.views() {
            let challengers = std::mem::take(&mut self.challengers[view.0]);
            if self.cache.is_live(view) {
                self.boards[view.0] =
                    self.boards[view.0].update(challengers, &self.cache, view, &self.words);
            }
        }
        self.thin_examples();
    }

    /// The head of a view's listing with held text added, if the cache has it exactly.
    pub fn leaders(&self, view: View) -> Option<Board> {
        let board = self.cache.is_exact(view).then_some(&self.boards[view.0])?;
        let known = board.rows.iter().map(|(word, count)| (word.as_str(), *count));
        let limit = board.cut.then_some(board.rows.len());
        Some(Board {
            rows: self.with_held(known, &self.slice(view), view, &self.words, limit),
            cut: board.cut,
        })
    }

    /// The first `n` rows of a listing by the cache's counts, with held text added.
    pub fn top(&self, slice: &Slice, view: View, filter: &Filter, n: usize) -> Vec<Row> {
        let mut ranking = Ranking::new(Some(n));
        self.cache.scan(|word, entry| {
            let count = self.cache.sum(entry, view, slice.source);
            if ranking.wants(count) && filter.shows(word) {
                ranking.offer(word, count);
            }
        });
        let rows = ranking.finish();
        self.with_held(
            rows.iter().map(|(word, count)| (word.as_str(), *count)),
            slice,
            view,
            filter,
            Some(n),
        )
    }

    /// The runs whose sum is a slice's counts, held text included.
    pub fn runs(&self, slice: &Slice) -> Vec<Arc<Run>> {
        let panes = self.panes.iter().filter(|pane| slice.holds(&pane.label));
        panes.map(|pane| pane.run.clone()).chain([self.held.run(slice)]).collect()
    }

    /// How much text a slice has, held text included.
    pub fn volume(&self, slice: &Slice) -> Volume {
        let mut volume = Volume::default();
        self.labels()
            .filter(|label| slice.holds(label))
            .for_each(|label| volume.merge(&label.volume));
        volume
    }

    /// Puts a run that the store now has in the place of the panes that it is the sum of.
    pub fn replace(&mut self, parts: &[u64], sum: Arc<Run>) {
        let removed = self.panes.extract_if(.., |pane| parts.contains(&pane.run.id));
        let label = removed.map(|pane| pane.label).reduce(Label::merge);
        self.panes.extend(label.map(|label| Pane { label, run: sum, stored: true }));
    }

    fn labels(&self) -> impl Iterator<Item = &Label> {
        self.panes.iter().map(|pane| &pane.label).chain(self.held.labels())
    }

    /// Held text only adds, so a listing's head is among the old head and the held words.
    fn with_held<'a>(
        &self,
        head: impl Iterator<Item = (&'a str, u64)>,
        slice: &Slice,
        view: View,
        filter: &Filter,
        limit: Option<usize>,
    ) -> Vec<Row> {
        let mut ranking = Ranking::new(limit);
        head.filter(|(word, _)| self.held.count(word, slice) == 0)
            .for_each(|(word, count)| ranking.offer(word, count));
        for (word, held) in self.held.rows(slice).filter(|(word, _)| filter.shows(word)) {
            ranking.offer(word, self.cache.count(word, view, slice.source).saturating_add(held));
        }
        ranking.finish()
    }

    fn shift_back(&mut self, seconds: i64) {
        if seconds > 0 {
            self.timeline.now -= seconds;
            self.steps_back += 1;
            self.retries.fill(None);
            for label in
                self.panes.iter_mut().map(|pane| &mut pane.label).chain(self.held.labels_mut())
            {
                (label.from, label.to) =
                    ((label.from - seconds).max(BACKLOG), (label.to - seconds).max(BACKLOG));
            }
        }
    }

    /// Reads a window that was given up back into the cache, once the flood may have left it.
    fn retry(&mut self, store: &Store, window: usize) {
        let wait = self.timeline.windows()[window].length.min(LONGEST_RETRY_SECONDS);
        if self.timeline.now < *self.retries[window].get_or_insert(self.timeline.now + wait) {
            return;
        }
        self.retries[window] = None;
        let view = View::of_window(window);
        let slice = self.slice(view);
        self.cache.restart(view);
        self.boards[view.0] = Board::default();
        self.version += 1;
        let panes: Vec<_> =
            self.panes.iter().filter(|pane| slice.holds(&pane.label)).cloned().collect();
        if panes.iter().try_for_each(|pane| self.add_to_cache(store, pane, &[view], &[])).is_err() {
            self.cache.give_up(view);
        }
    }

    /// Words lose their lines in turn: those in no window, those in only the longest, and so on to
    /// those that are rare in the shortest, and then all.
    fn thin_examples(&mut self) {
        if Example::live_bytes() <= self.example_bytes {
            return;
        }
        let shortest = View::of_window(0);
        let steps = (0..self.retries.len()).rev().map(|window| (View::of_window(window), 1));
        for (view, least) in steps.chain([(shortest, 5), (shortest, u64::MAX)]) {
            if Example::live_bytes() > self.example_bytes / 2 {
                self.cache.thin_examples(|cache, entry| {
                    cache.sum(entry, if cache.is_live(view) { view } else { View::TOTALS }, None)
                        >= least
                });
            }
        }
    }
}
