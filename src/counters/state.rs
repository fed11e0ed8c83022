//! The writer's side of the counts.

use std::sync::Arc;

use super::cache::{Cache, CacheLimits, Examples, target, targets};
use super::changes::Target;
use super::entry::FEW;
use super::leaderboard::Leaders;
use super::panes::{EventKeys, Panes};
use super::rising::Rising;
use super::snapshot::{Snapshot, Summary};
use super::view::View;
use crate::model::{KeySpace, SequenceId, Timeline};
use crate::run::{Pane, RunError};
use crate::token::Lexicon;

/// Up to this many candidates are scored for each batch. More are scored once a second.
const FEW_CANDIDATES: usize = 4096;
/// After a failure to read the panes, the cache is loaded again this many seconds later.
const RELOAD_SECONDS: i64 = 10;

/// Panes, and the cache of their sums. Changes become visible with the next [`Self::snapshot`].
pub struct Counters {
    timeline: Timeline,
    panes: Panes,
    cache: Cache,
    version: u64,
    /// The second from which the cache may be loaded.
    load_from: i64,
    unfinished_bytes: usize,
    /// Each of these has the version that it is of.
    leaders: (Arc<[Leaders]>, Option<u64>),
    rising: (Arc<Rising>, Option<u64>),
    scored_at: i64,
}

impl Counters {
    pub fn new(
        timeline: Timeline,
        panes: Panes,
        lexicon: Arc<Lexicon>,
        cache: CacheLimits,
    ) -> Self {
        Self {
            cache: Cache::new(&timeline, lexicon, cache),
            timeline,
            panes,
            version: 0,
            load_from: i64::MIN,
            unfinished_bytes: 0,
            leaders: Default::default(),
            rising: Default::default(),
            scored_at: i64::MIN,
        }
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    pub fn panes(&self) -> &Panes {
        &self.panes
    }

    pub fn cached_words(&self) -> usize {
        self.cache.table.words.len()
    }

    /// The memory that the panes take, apart from the blocks of counted ones.
    pub fn pane_bytes(&self) -> usize {
        self.panes.len() * Pane::BYTES + self.unfinished_bytes
    }

    /// The memory that the word cache takes. `None` while it is still to be loaded.
    pub fn cache_bytes(&self) -> Option<usize> {
        self.cache.is_loaded().then(|| self.cache.bytes_with(0))
    }

    /// The cache is loaded again, as other words may lead now.
    pub fn set_lexicon(&mut self, lexicon: Arc<Lexicon>) {
        self.cache.lexicon = lexicon;
        self.changed(Ok(false));
    }

    /// Sets the cache's memory, which may make it forget words.
    pub fn limit_cache(&mut self, bytes: usize) {
        self.cache.limits.bytes = bytes;
        self.version += u64::from(self.cache.make_room(&self.timeline, 0));
    }

    /// Loads some more words into the cache, and says whether there were any to load.
    pub fn load_more(&mut self) -> bool {
        let due = !self.cache.is_loaded() && self.timeline.now >= self.load_from;
        if due {
            let loaded = self.cache.load_more(&self.timeline, &self.panes);
            self.changed(loaded.map(|()| true));
        }
        due
    }

    /// Adds panes that are in memory, and from no later than now.
    pub fn add(&mut self, panes: Vec<(Pane, Examples)>) {
        let (panes, examples): (Vec<_>, Vec<_>) = panes.into_iter().unzip();
        let words = panes.iter().zip(examples).filter(|(it, _)| it.meta.space == KeySpace::WORDS);
        self.add_to_cache(words, false);
        panes.into_iter().for_each(|pane| self.panes.push(pane));
    }

    /// Replaces or withdraws what a stream's unfinished line would count as.
    pub fn set_unfinished(&mut self, stream: SequenceId, pane: Option<Pane>) {
        if let Some(old) = self.panes.set_unfinished(stream, pane.clone()) {
            self.unfinished_bytes -= old.block_bytes();
            self.subtract(&old, &target(&self.timeline, &old, true));
        }
        if let Some(new) = pane {
            self.unfinished_bytes += new.block_bytes();
            self.add_to_cache([(&new, Vec::new())].into_iter(), true);
        }
    }

    /// Says which events are in a stream's unfinished line.
    pub fn set_unfinished_events(&mut self, stream: SequenceId, keys: EventKeys) {
        self.panes.set_unfinished_events(stream, keys);
    }

    /// Puts a pane in the place of some that it is the sum of. No count changes.
    pub fn replace(&mut self, parts: &[Pane], sum: Pane) {
        self.panes.replace(parts, sum);
    }

    /// Follows the clock, forward or back, and lets old panes out of the windows. A move of over
    /// `longest_gap` seconds is a leap.
    pub fn advance(&mut self, clock: i64, longest_gap: i64) {
        let shift = self.timeline.step_back(clock);
        if shift > 0 {
            self.load_from = i64::MIN;
            self.panes.shift_back(shift);
            self.cache.follow(&self.timeline, shift);
        }
        if clock <= self.timeline.now {
            return;
        }
        let (before, panes) = (self.timeline.clone(), self.panes.clone());
        self.timeline.step_forward(clock, longest_gap);
        if clock - before.now > longest_gap {
            self.timeline.last_leap = Some(before.now..clock);
        }
        let left = View::all(&before).map(|view| view.start(&before)..view.start(&self.timeline));
        let left: Vec<_> = left.collect();
        let leaves = |pane: &Pane| left.iter().any(|times| times.contains(&pane.meta.from));
        for (pane, mut from) in targets(&before, &panes, leaves) {
            from.views.retain(|view| left[view.0].contains(&pane.meta.from));
            self.subtract(pane, &from);
        }
        let unknown = |cache: &Cache| cache.bounds.iter().map(|it| it.most()).collect::<Vec<_>>();
        let unknown_before = unknown(&self.cache);
        self.cache.follow(&self.timeline, 0);
        self.version += u64::from(unknown(&self.cache) != unknown_before);
    }

    /// Ends a batch: looks up doubtful words, and keeps example lines within their allowance.
    pub fn settle(&mut self) {
        if let Err(error) = self.cache.resolve(&self.timeline, &self.panes) {
            self.changed(Err(error));
        }
        self.cache.thin_examples();
    }

    pub fn snapshot(&mut self) -> Snapshot {
        Snapshot {
            summary: self.cache.is_loaded().then(|| self.summarize().into()),
            timeline: self.timeline.clone(),
            panes: self.panes.clone(),
            version: self.version,
            table: self.cache.table.clone(),
            generation: self.cache.table.generation(),
        }
    }

    fn summarize(&mut self) -> Summary {
        let version = Some(self.version);
        if self.leaders.1 != version {
            self.leaders = (self.cache.rank(&self.timeline).into(), version);
        }
        let is_cheap = self.cache.candidates.len() <= FEW_CANDIDATES;
        if self.rising.1 != version && (is_cheap || self.scored_at != self.timeline.now) {
            (self.rising, self.scored_at) =
                ((self.cache.score().into(), version), self.timeline.now);
        }
        let unknown: Vec<_> = self.cache.bounds.iter().map(|bounds| bounds.most()).collect();
        Summary {
            leaders: self.leaders.0.clone(),
            rising: self.rising.0.clone(),
            rising_is_exact: self.rising.1 == version && unknown.last() < Some(&FEW),
            unknown,
        }
    }

    fn add_to_cache<'a>(
        &mut self,
        panes: impl Iterator<Item = (&'a Pane, Examples)>,
        unfinished: bool,
    ) {
        let aimed = |(pane, examples)| (pane, target(&self.timeline, pane, unfinished), examples);
        let panes = Vec::from_iter(panes.map(aimed));
        if !panes.is_empty() {
            let added = self.cache.add(&self.timeline, panes);
            self.changed(added.map(|()| true));
        }
    }

    fn subtract(&mut self, pane: &Pane, from: &Target) {
        let subtracted = self.cache.subtract(&self.timeline, (pane, from));
        self.changed(subtracted);
    }

    /// Notes a change to the cache, given whether the cache is still exact after it.
    fn changed(&mut self, exact: Result<bool, RunError>) {
        self.version += 1;
        if let Err(error) = &exact {
            tracing::warn!("cannot read the state to keep the word cache up to date: {error}");
            self.load_from = self.timeline.now + RELOAD_SECONDS;
        }
        if !exact.unwrap_or(false) {
            self.cache.unload(&self.timeline);
        }
    }
}
