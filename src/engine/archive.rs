//! Commits, and the merging of runs that keeps them few.
//!
//! A commit writes the runs that are new, summed by source and cell, together with the read
//! positions and the manifest. Small stored runs are summed along with them. Large ones are summed
//! a step at a time between commits, so a commit costs what changed.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::feed::Feed;
use super::{Ledger, Receipts};
use crate::counters::{Pane, Timeline};
use crate::store::{
    Changes, Label, Listed, Manifest, Merge, Run, RunWriter, StoreError, new_run_id,
};

/// The most stored bytes that are summed again as part of a commit.
const SMALL_BYTES: u64 = 256 << 10;
/// How many runs of about one size are worth merging.
const FAN_IN: usize = 4;
/// The blocks that one step of a large merge writes.
const STEP_BLOCKS: usize = 128;

/// What the committing thread keeps between commits.
pub(super) struct Archivist {
    /// Runs that no pane has. Their blocks go once no query reads them either.
    dead: Vec<Arc<Run>>,
    compaction: Option<Compaction>,
    pub feed: Option<Feed>,
}

/// A large merge under way. Its run is in no manifest until it is complete.
struct Compaction {
    parts: Vec<Arc<Run>>,
    merge: Merge,
    id: u64,
    bytes: u64,
}

/// Some panes' runs, and a run in memory that is their sum.
struct Fold {
    parts: Vec<Arc<Run>>,
    label: Label,
    sum: Arc<Run>,
}

impl Archivist {
    pub fn new(orphans: Vec<u64>) -> Self {
        let dead = orphans.into_iter().map(|id| Run::stored(id, 0)).collect();
        Self { dead, compaction: None, feed: None }
    }

    /// A failed write may have lost the steps so far, or may have left blocks behind.
    fn abandon_compaction(&mut self) {
        self.dead.extend(self.compaction.take().map(|compaction| Run::stored(compaction.id, 0)));
    }

    fn is_compacting(&self, pane: &Pane) -> bool {
        self.compaction
            .iter()
            .flat_map(|compaction| &compaction.parts)
            .any(|run| run.id == pane.run.id)
    }
}

impl Ledger {
    /// The size of the runs that wait for a commit.
    pub fn uncommitted_bytes(&self) -> u64 {
        self.counters
            .read()
            .panes
            .iter()
            .filter(|pane| !pane.stored)
            .map(|pane| pane.run.bytes)
            .sum()
    }

    /// Stores all that has been applied, if there is any news, and says whether there was.
    /// After an error nothing is lost, and a later commit stores it all.
    pub fn commit(&self) -> Result<bool, StoreError> {
        self.commit_if(false)
    }

    /// A commit that also happens without news, to mark when the daemon stopped.
    pub fn commit_last(&self) -> Result<(), StoreError> {
        self.commit_if(true).map(drop)
    }

    fn commit_if(&self, always: bool) -> Result<bool, StoreError> {
        let archivist = &mut *self.archivist.lock();
        let (panes, timeline, mut receipts) = {
            let counters = self.counters.read();
            (
                counters.panes.clone(),
                counters.timeline.clone(),
                std::mem::take(&mut *self.receipts.lock()),
            )
        };
        let added: Vec<_> = panes.iter().filter(|pane| !pane.stored).cloned().collect();
        let news = always || receipts.has_news() || !added.is_empty();
        if news && let Err(error) = self.write(archivist, panes, &timeline, &receipts) {
            archivist.abandon_compaction();
            let mut later = self.receipts.lock();
            receipts.append(std::mem::take(&mut later));
            receipts.waiters.retain(|waiter| !waiter.is_closed());
            *later = receipts;
            return Err(error);
        }
        if let Some(feed) = archivist.feed.as_mut().filter(|_| !added.is_empty()) {
            feed.add(added, self.plan.budget.uncommitted);
        }
        for waiter in receipts.waiters {
            let _ = waiter.send(());
        }
        Ok(news)
    }

    fn write(
        &self,
        archivist: &mut Archivist,
        panes: Vec<Pane>,
        timeline: &Timeline,
        receipts: &Receipts,
    ) -> Result<(), StoreError> {
        let listed = |run: &Run, label| Listed { run: run.id, bytes: run.bytes, label };
        let (busy, free): (Vec<_>, Vec<_>) =
            panes.into_iter().partition(|pane| archivist.is_compacting(pane));
        let mut runs: Vec<_> = busy.iter().map(|pane| listed(&pane.run, pane.label)).collect();
        let mut folds = Vec::new();
        for cell in cells(free, timeline) {
            let (mut stored, mut folded): (Vec<_>, Vec<_>) =
                cell.into_iter().partition(|pane| pane.stored);
            let small = stored.iter().scan(0, |bytes, pane| {
                *bytes += pane.run.bytes;
                (*bytes <= SMALL_BYTES).then_some(())
            });
            let small = small.count();
            if small > 1 {
                folded.extend(stored.drain(..small));
            }
            runs.extend(stored.iter().map(|pane| listed(&pane.run, pane.label)));
            folds.extend(self.fold(folded)?);
        }
        runs.extend(folds.iter().map(|fold| listed(&fold.sum, fold.label)));

        let dead_runs: Vec<_> = archivist
            .dead
            .iter()
            .filter(|run| Arc::strong_count(run) == 1)
            .map(|run| run.id)
            .collect();
        let written = self.store.write(&Changes {
            manifest: Some(&Manifest { time: Some(timeline.now), runs }),
            blocks: folds
                .iter()
                .map(|fold| (fold.sum.id, fold.sum.resident_blocks().unwrap_or_default()))
                .collect(),
            dead_runs: dead_runs.clone(),
            positions: Some(&receipts.positions),
            held: Some(&receipts.held),
            keys: &receipts.keys,
            ..Changes::default()
        });
        if written.is_err() {
            // The write may have happened all the same. Usually it has not, and leaves nothing.
            let tried = folds.iter().map(|fold| Run::stored(fold.sum.id, 0));
            let is_absent = |run: &Run| matches!(run.block_after(&self.store, None), Ok(None));
            archivist.dead.extend(tried.filter(|run| !is_absent(run)));
            return written;
        }
        let deleted = HashSet::<_>::from_iter(dead_runs);
        archivist.dead.retain(|run| !deleted.contains(&run.id));
        self.install(archivist, folds.into_iter().map(|fold| (fold.parts, fold.sum)));
        Ok(())
    }

    fn fold(&self, panes: Vec<Pane>) -> Result<Option<Fold>, StoreError> {
        let Some(label) = panes.iter().map(|pane| pane.label).reduce(Label::merge) else {
            return Ok(None);
        };
        let parts: Vec<_> = panes.into_iter().map(|pane| pane.run).collect();
        let mut writer = RunWriter::default();
        Merge::new(&self.store, &parts, &[])?.for_each(&self.store, |sum| {
            writer.push(sum.word.as_bytes(), sum.counts[0], sum.seen)
        })?;
        Ok(Some(Fold { parts, label, sum: writer.finish() }))
    }

    /// Puts stored sums in the place of their parts. No count changes.
    fn install(
        &self,
        archivist: &mut Archivist,
        sums: impl Iterator<Item = (Vec<Arc<Run>>, Arc<Run>)>,
    ) {
        let mut counters = self.counters.write();
        for (parts, sum) in sums {
            let ids: Vec<_> = parts.iter().map(|run| run.id).collect();
            let stored =
                counters.panes.iter().filter(|pane| pane.stored && ids.contains(&pane.run.id));
            archivist.dead.extend(stored.map(|pane| pane.run.clone()));
            counters.replace(&ids, sum);
        }
        archivist.dead.iter().for_each(|run| run.release());
        let (_, others) = self.by_residence(&counters.panes, &counters.timeline);
        others.iter().for_each(|run| run.release());
    }

    /// The stored runs that are worth a copy in memory, and the others. With the copies, windows
    /// move and are answered without the disk.
    fn by_residence(&self, panes: &[Pane], timeline: &Timeline) -> (Vec<Arc<Run>>, Vec<Arc<Run>>) {
        let mut stored: Vec<_> = panes.iter().filter(|pane| pane.stored).collect();
        stored.sort_by_key(|pane| std::cmp::Reverse(pane.label.from));
        let (mut room, mut sides) = (self.plan.budget.resident_runs as u64, (vec![], vec![]));
        for pane in stored {
            if pane.label.from >= timeline.horizon() && pane.run.bytes <= room {
                room -= pane.run.bytes;
                sides.0.push(pane.run.clone());
            } else {
                sides.1.push(pane.run.clone());
            }
        }
        sides
    }

    pub(super) fn keep_recent_runs_resident(&self) -> Result<(), StoreError> {
        let counters = self.counters.read();
        for run in self.by_residence(&counters.panes, &counters.timeline).0 {
            let mut blocks: Vec<Arc<_>> = Vec::new();
            while let Some(block) =
                run.block_after(&self.store, blocks.last().map(|block| &**block))?
            {
                blocks.push(block);
            }
            run.keep_resident(blocks);
        }
        Ok(())
    }

    /// Takes one step of merging large runs, and says whether there was one to take.
    pub fn compact(&self) -> Result<bool, StoreError> {
        let archivist = &mut *self.archivist.lock();
        if archivist.compaction.is_none() {
            archivist.compaction = self.next_compaction()?;
        }
        let Some(compaction) = &mut archivist.compaction else { return Ok(false) };
        let finished = self.step(compaction).inspect_err(|_| archivist.abandon_compaction())?;
        if let Some(done) = archivist.compaction.take_if(|_| finished) {
            self.install(archivist, [(done.parts, Run::stored(done.id, done.bytes))].into_iter());
        }
        Ok(true)
    }

    fn next_compaction(&self) -> Result<Option<Compaction>, StoreError> {
        let cells = {
            let counters = self.counters.read();
            cells(
                counters.panes.iter().filter(|pane| pane.stored).cloned().collect(),
                &counters.timeline,
            )
        };
        let Some(tier) = cells.iter().find_map(|cell| full_tier(cell)) else { return Ok(None) };
        let parts: Vec<_> = tier.iter().map(|pane| pane.run.clone()).collect();
        Ok(Some(Compaction {
            merge: Merge::new(&self.store, &parts, &[])?,
            parts,
            id: new_run_id(),
            bytes: 0,
        }))
    }

    fn step(&self, compaction: &mut Compaction) -> Result<bool, StoreError> {
        let mut writer = RunWriter::default();
        while writer.closed_blocks() < STEP_BLOCKS
            && let Some(sum) = compaction.merge.next(&self.store)?
        {
            writer.push(sum.word.as_bytes(), sum.counts[0], sum.seen);
        }
        let finished = writer.closed_blocks() < STEP_BLOCKS;
        let blocks = writer.take_blocks();
        compaction.bytes += blocks.iter().map(|block| block.data.len() as u64).sum::<u64>();
        let blocks = vec![(compaction.id, blocks)];
        self.store.write(&Changes { blocks, provisional: !finished, ..Changes::default() })?;
        Ok(finished)
    }
}

/// The sets of panes that may be merged, each with its smallest run first.
fn cells(mut panes: Vec<Pane>, timeline: &Timeline) -> Vec<Vec<Pane>> {
    panes.sort_by_key(|pane| pane.run.bytes);
    let mut cells: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for pane in panes {
        cells.entry((pane.label.source, timeline.cell(pane.label.from))).or_default().push(pane);
    }
    cells.into_values().collect()
}

/// Runs of about one size, too large for a commit. Merging only those rewrites each word a
/// logarithmic number of times.
fn full_tier(cell: &[Pane]) -> Option<&[Pane]> {
    let bytes = |panes: &[Pane]| panes.iter().map(|pane| pane.run.bytes).sum::<u64>();
    (0..cell.len()).find_map(|first| {
        let alike = cell[first..]
            .partition_point(|pane| pane.run.bytes <= cell[first].run.bytes * FAN_IN as u64);
        Some(&cell[first..first + alike])
            .filter(|tier| tier.len() >= FAN_IN && bytes(tier) > SMALL_BYTES)
    })
}
