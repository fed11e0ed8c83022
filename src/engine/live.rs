//! The counts in memory: what batches and commits change in turn, and what they publish.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::{Mutex, MutexGuard};

use super::batch::Uncommitted;
use super::current::Current;
use super::matches::Matched;
use super::part::Part;
use crate::counters::{Counters, Snapshot};
use crate::model::{Severity, SourceId, Volume};
use crate::text::Problems;
use crate::text::message::severity_of;

/// What one source has delivered since the process started. None of it ever falls.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub volume: Volume,
    /// How many of its bytes were backlog or downtime.
    pub past_bytes: u64,
    pub problems: Problems,
    /// By severity, in the order of `Severity::ALL`.
    pub events: [u64; Severity::ALL.len()],
    /// The uses of each watched word, in their order. Backlog is left out.
    pub watched: Arc<Vec<u64>>,
    /// Backlog is left out here too.
    pub matched: Matched,
}

impl Activity {
    /// `watched` is in ascending order.
    pub(super) fn add(&mut self, part: &Part, watched: &[String]) {
        self.volume.merge(&part.volume);
        self.problems.merge(&part.problems);
        part.keys.iter().for_each(|(key, count)| self.events[severity_of(key) as usize] += count);
        part.matched
            .iter()
            .for_each(|(name, lines)| *self.matched.entry(name.clone()).or_default() += lines);
        for (pane, _) in part.words.iter().filter(|_| !part.is_backlog) {
            let mut lookup = pane.run.lookup();
            for (index, word) in watched.iter().enumerate() {
                // The run is in memory and was encoded a moment ago, so reading it cannot fail.
                if let Ok(Some((count, _))) = lookup.get(word) {
                    let total = &mut Arc::make_mut(&mut self.watched)[index];
                    *total = total.saturating_add(count);
                }
            }
        }
    }
}

/// All that questions read, as of one batch.
pub struct Published {
    pub counts: Snapshot,
    /// It names the sources and the watched words of `activity`.
    pub current: Arc<Current>,
    pub activity: Arc<BTreeMap<SourceId, Activity>>,
}

pub(super) struct State {
    pub counters: Counters,
    pub current: Arc<Current>,
    /// It is behind the same lock as the panes, so that a commit always finds the two in step.
    pub uncommitted: Uncommitted,
    pub activity: Arc<BTreeMap<SourceId, Activity>>,
    /// The seconds that daemons have run on this state.
    pub uptime: i64,
}

/// Only the threads that apply and commit batches take the lock. Questions never do.
pub(super) struct Live {
    state: Mutex<State>,
    published: ArcSwap<Published>,
}

impl Live {
    pub fn new(mut state: State) -> Self {
        Self { published: ArcSwap::new(state.publish()), state: Mutex::new(state) }
    }

    pub fn published(&self) -> Arc<Published> {
        self.published.load_full()
    }

    /// The state, for what changes no answer.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes the state, and makes the whole change visible at once.
    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        self.published.store(state.publish());
        MutexGuard::unlock_fair(state);
        outcome
    }
}

impl State {
    pub fn new(counters: Counters, current: Arc<Current>, uptime: i64) -> Self {
        let (uncommitted, activity) = Default::default();
        let mut state = Self { counters, current: current.clone(), uncommitted, activity, uptime };
        state.follow(current);
        state
    }

    /// Goes on under another plan. A word that stays watched keeps its count.
    pub fn follow(&mut self, current: Arc<Current>) {
        let before = std::mem::replace(&mut self.current, current.clone());
        if current.coverage.stopwords != before.coverage.stopwords {
            self.counters.set_lexicon(current.lexicon.clone());
        }
        let (activities, watched) = (Arc::make_mut(&mut self.activity), &current.lexicon.watched);
        current.profiles.keys().for_each(|&id| _ = activities.entry(id).or_default());
        let places =
            Vec::from_iter(watched.iter().map(|it| before.lexicon.watched.binary_search(it)));
        let zeros = Arc::new(vec![0; watched.len()]);
        for activity in activities.values_mut() {
            let count = |place: &Result<usize, _>| activity.watched.get(place.ok()?).copied();
            let counts = Vec::from_iter(places.iter().map(|place| count(place).unwrap_or(0)));
            activity.watched = if counts == *zeros { zeros.clone() } else { counts.into() };
        }
    }

    fn publish(&mut self) -> Arc<Published> {
        let (current, activity) = (self.current.clone(), self.activity.clone());
        Arc::new(Published { counts: self.counters.snapshot(), current, activity })
    }
}
