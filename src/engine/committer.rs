//! Makes batches durable, and keeps the panes few.

use super::batch::Uncommitted;
use super::compaction::{Compaction, Fold, cells, is_past};
use super::feed::{Committed, Feed};
use super::live::{Live, State};
use crate::counters::Panes;
use crate::model::Timeline;
use crate::plan::Budget;
use crate::run::Pane;
use crate::store::{Commit, Moment, Store, StoreError};

/// Past days have settled once no commit has added to them for this long.
const SETTLING_SECONDS: i64 = 3;

/// What the committing thread keeps between commits.
pub(super) struct Committer {
    budget: Budget,
    compaction: Option<Compaction>,
    /// How far stamps had moved back by the last commit.
    shifted: i64,
    /// When a commit last added to the history of a day that is over.
    backlog_at: i64,
    pub feed: Option<Feed>,
}

/// The counted panes, as they were taken at one moment.
struct PanesAt {
    timeline: Timeline,
    panes: Panes,
    uptime: i64,
}

impl PanesAt {
    fn of(state: &State) -> Self {
        Self {
            timeline: state.counters.timeline().clone(),
            panes: state.counters.panes().without_unfinished(),
            uptime: state.uptime,
        }
    }
}

impl Committer {
    pub fn new(budget: Budget) -> Self {
        Self { budget, compaction: None, shifted: 0, backlog_at: 0, feed: None }
    }

    /// Stores all that has been applied, and says whether it wrote anything. The `last` commit
    /// happens even without news. After an error nothing is lost, and a later commit stores it all.
    pub fn commit(&mut self, live: &Live, store: &Store, last: bool) -> Result<bool, StoreError> {
        let (taken, mut news) = {
            let mut state = live.lock();
            (PanesAt::of(&state), std::mem::take(&mut state.uncommitted))
        };
        let checkpoint = last || !news.has_news() && store.wants_checkpoint();
        let writes = checkpoint || news.has_news();
        if writes && let Err(error) = self.write(live, store, taken, &news, checkpoint) {
            // A failed write may have lost the steps of the compaction so far.
            self.compaction = None;
            let later = &mut live.lock().uncommitted;
            news.append(std::mem::take(later));
            news.waiters.retain(|waiter| !waiter.is_closed());
            *later = news;
            return Err(error);
        }
        news.waiters.into_iter().for_each(|waiter| _ = waiter.send(()));
        Ok(writes)
    }

    /// Sums small committed runs in memory. The next checkpoint writes the sums.
    pub fn tidy(&mut self, live: &Live, room: usize) -> Result<bool, StoreError> {
        let (taken, panes) = self.idle_panes(live);
        let (timeline, settled) = (&taken.timeline, self.has_settled(&taken.timeline));
        let folds = Fold::small(&cells(panes.iter(), timeline), (timeline, settled), room as u64)?;
        Ok(install(live, folds))
    }

    /// Takes one step of merging large runs, and says whether there was one to take.
    pub fn compact(&mut self, live: &Live, store: &Store) -> Result<bool, StoreError> {
        let mut compaction = match self.compaction.take() {
            Some(compaction) => compaction,
            None => {
                let (taken, panes) = self.idle_panes(live);
                let timeline = &taken.timeline;
                let settled = self.has_settled(timeline);
                match Compaction::begin(&cells(panes.iter(), timeline), timeline, settled)? {
                    Some(compaction) => compaction,
                    None => return Ok(false),
                }
            }
        };
        match compaction.step(store)? {
            Some(fold) => _ = install(live, vec![fold]),
            None => self.compaction = Some(compaction),
        }
        Ok(true)
    }

    /// It waits for a large merge to end, as a failure here could lose that one's steps.
    pub fn shrink(&self, store: &Store) -> Result<(), StoreError> {
        if self.compaction.is_none() { store.shrink() } else { Ok(()) }
    }

    pub fn committed(&mut self, live: &Live) -> Committed {
        let (taken, panes) = committed_panes(live);
        Committed {
            panes,
            added: self.feed.as_mut().and_then(|feed| feed.take(taken.timeline.shifted)),
        }
    }

    fn has_settled(&self, timeline: &Timeline) -> bool {
        (timeline.now - self.backlog_at).abs() >= SETTLING_SECONDS
    }

    /// The committed panes that no large merge is at work on.
    fn idle_panes(&self, live: &Live) -> (PanesAt, Vec<Pane>) {
        let (taken, mut panes) = committed_panes(live);
        panes.retain(|pane| !self.compaction.as_ref().is_some_and(|it| it.has(pane)));
        (taken, panes)
    }

    fn write(
        &mut self,
        live: &Live,
        store: &Store,
        taken: PanesAt,
        news: &Uncommitted,
        checkpoint: bool,
    ) -> Result<(), StoreError> {
        let is_new = |pane: &&Pane| news.runs.contains(&pane.run.id);
        let earlier: Vec<_> = taken.panes.counted().filter(|pane| !is_new(pane)).cloned().collect();
        let new = cells(taken.panes.counted().filter(is_new), &taken.timeline);
        let folds = Fold::of_new(&new, &taken.timeline)?;
        let added: Vec<_> = folds.iter().map(|fold| fold.sum.clone()).collect();
        store.commit(&Commit {
            moment: Moment {
                time: taken.timeline.now,
                uptime: taken.uptime,
                leaps: taken.timeline.leaps,
            },
            earlier: &earlier,
            added: &added,
            cursors: &news.cursors,
            keys: &news.keys,
            restamped: taken.timeline.shifted != self.shifted,
            checkpoint,
        })?;
        self.shifted = taken.timeline.shifted;
        if added.iter().any(|pane| is_past(&pane.meta, &taken.timeline)) {
            self.backlog_at = taken.timeline.now;
        }
        if let Some(feed) = self.feed.as_mut().filter(|_| !added.is_empty()) {
            feed.add(&added, self.budget.uncommitted);
        }
        self.release_blocks(earlier.iter().chain(&added), &taken.timeline);
        install(live, folds);
        Ok(())
    }

    /// Keeps the newest runs in memory, so that windows move and are answered without the disk.
    fn release_blocks<'a>(&self, panes: impl Iterator<Item = &'a Pane>, timeline: &Timeline) {
        let mut resident: Vec<_> = panes.filter(|pane| pane.run.is_resident()).collect();
        resident.sort_by_key(|pane| {
            (pane.run.is_stored(), pane.meta.space, std::cmp::Reverse(pane.meta.from))
        });
        let mut room = self.budget.resident_runs;
        for pane in resident {
            let is_worth = pane.meta.from >= timeline.horizon() && pane.block_bytes() <= room;
            match is_worth || !pane.run.is_stored() {
                true => room = room.saturating_sub(pane.block_bytes()),
                false => pane.run.release(),
            }
        }
    }
}

fn committed_panes(live: &Live) -> (PanesAt, Vec<Pane>) {
    let (taken, new) = {
        let state = live.lock();
        (PanesAt::of(&state), state.uncommitted.runs.clone())
    };
    let panes = taken.panes.counted().filter(|pane| !new.contains(&pane.run.id)).cloned().collect();
    (taken, panes)
}

/// Puts sums in the place of their parts, and says whether there were any. No count changes.
fn install(live: &Live, mut folds: Vec<Fold>) -> bool {
    folds.retain(|fold| fold.parts.iter().all(|part| part.run.id != fold.sum.run.id));
    // A reader of an old snapshot may hold a part for long, and can read it from the store.
    folds.iter().flat_map(|fold| &fold.parts).for_each(|part| part.run.release());
    let any = !folds.is_empty();
    if any {
        live.change(|state| {
            for Fold { parts, mut sum, shifted } in folds {
                // The clock may have been set back since the parts were taken.
                sum.meta.shift_back(state.counters.timeline().shifted - shifted);
                state.counters.replace(&parts, sum);
            }
        });
    }
    any
}
