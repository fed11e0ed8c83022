//! The counters and the store together: the engine's core, with no thread and no clock of its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tokio::sync::broadcast;

use super::archive::Archivist;
use super::worker::Profiles;
use super::{Batch, Part, Passage, Plan, Receipts, Worker, coverage};
use crate::counters::{Board, Counters, Pane, Timeline, Unfinished};
use crate::source::{Chunk, SourceId, Stamp, StreamId};
use crate::store::{
    Access, BACKLOG, Changes, Contents, Coverage, Folder, HeldWords, Label, Merge, OpenError, Run,
    Store, StoreError, Volume,
};
use crate::text::Problems;

/// How many steps of time a subscriber may fall behind. Each holds on to the runs of its moment.
const PASSAGES_KEPT: usize = 8;

/// What a start found in the state.
#[derive(Debug)]
pub struct Resumed {
    /// The tailer's records.
    pub positions: Vec<(u64, Vec<u8>)>,
    pub last_commit: Option<i64>,
}

/// What one source has delivered since the process started. None of it ever falls.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub volume: Volume,
    pub problems: Problems,
    /// In the order of the watched words. Backlog is left out.
    pub watched: Vec<u64>,
}

/// The state as of one batch, for answers that must not wait for the next.
#[derive(Clone, Debug, Default)]
pub struct Published {
    pub version: u64,
    /// For each view that the cache has exactly.
    pub boards: Vec<Option<Board>>,
    pub activity: BTreeMap<SourceId, Activity>,
}

/// Any thread may query it. One thread applies batches, and one commits.
pub struct Ledger {
    pub plan: Plan,
    pub coverage: Coverage,
    pub store: Store,
    /// The gate: a batch goes in under one write lock.
    pub counters: RwLock<Counters>,
    /// Changed only with the gate held, so that it always matches the panes.
    pub(super) receipts: Mutex<Receipts>,
    pub(super) archivist: Mutex<Archivist>,
    published: RwLock<Arc<Published>>,
    passages: broadcast::Sender<Arc<Passage>>,
    profiles: Profiles,
    /// Counts held text.
    previewer: Mutex<Worker>,
}

impl Ledger {
    /// Opens the state, or starts one. After a refusal the state is as it was.
    pub fn open(plan: Plan, now: i64) -> Result<(Self, Resumed), OpenError> {
        let fresh = Some(coverage::fresh(&plan, now));
        let access =
            Access { cache_bytes: plan.budget.store_cache, fresh, guard: plan.guard.clone() };
        let (store, contents) = Store::open(Folder::create(&plan.state)?, access)?;
        plan.accepts(&contents.coverage)?;
        let coverage = coverage::updated(&contents.coverage, &plan, &contents.manifest.runs, now);
        let changed = coverage != contents.coverage;
        // The tailer shows again those that still apply.
        let outdated = contents.held.iter().map(|&(key, _)| (key, None)).collect();
        let contents = Contents { coverage, held: vec![], ..contents };
        let (ledger, resumed) = Self::load(plan, store, contents, now)?;
        ledger.receipts.lock().held = outdated;
        if changed {
            let changes = Changes { coverage: Some(&ledger.coverage), ..Changes::default() };
            ledger.store.write(&changes).map_err(|error| ledger.store.folder().unusable(error))?;
        }
        Ok((ledger, resumed))
    }

    /// Opens a stopped daemon's state for queries, with the settings that it last ran with.
    pub fn inspect(state: &std::path::Path, now: i64) -> Result<Self, OpenError> {
        let (store, contents) = Store::open(Folder::existing(state)?, Access::default())?;
        Ok(Self::load(Plan::to_inspect(state, &contents.coverage), store, contents, now)?.0)
    }

    fn load(
        plan: Plan,
        store: Store,
        contents: Contents,
        now: i64,
    ) -> Result<(Self, Resumed), OpenError> {
        let Contents { coverage, manifest, positions, held, orphans } = contents;
        let mut timeline = Timeline::new(plan.windows.clone(), manifest.time.unwrap_or(now));
        timeline.now = timeline.now.max(now);
        let mut counters = Counters::new(timeline, plan.lexicon.clone(), plan.allowance());
        for listed in &manifest.runs {
            let pane = Pane {
                label: listed.label,
                run: Run::stored(listed.run, listed.bytes),
                stored: true,
            };
            counters.add(&store, pane, &[]).map_err(|error| store.folder().damaged(error))?;
        }
        for (key, HeldWords { label, words }) in held {
            let words = words.into_iter().map(|(word, count)| (word.into(), count)).collect();
            counters.held.replace(StreamId::File(key), Some(Unfinished { label, words }));
        }
        counters.advance(&store, now);
        counters.settle();

        let id = |name: &str| coverage.sources.iter().position(|known| known == name);
        let profiles = plan
            .sources
            .iter()
            .filter_map(|source| Some((SourceId(id(&source.name)? as u16), source.clone())));
        let profiles = Arc::new(profiles.collect::<HashMap<_, _>>());
        let idle = Activity { watched: vec![0; plan.lexicon.watched.len()], ..Activity::default() };
        let activity = profiles.keys().map(|&id| (id, idle.clone())).collect();
        let ledger = Self {
            published: RwLock::new(Arc::new(publish(&counters, activity))),
            archivist: Mutex::new(Archivist::new(orphans)),
            previewer: Mutex::new(Worker::new(profiles.clone(), 0)),
            counters: RwLock::new(counters),
            receipts: Mutex::default(),
            passages: broadcast::Sender::new(PASSAGES_KEPT),
            plan,
            coverage,
            store,
            profiles,
        };
        ledger.keep_recent_runs_resident().map_err(|error| ledger.store.folder().damaged(error))?;
        Ok((ledger, Resumed { positions, last_commit: manifest.time }))
    }

    /// The number of a source that the state knows, whether or not it is still read.
    pub fn source_id(&self, name: &str) -> Option<SourceId> {
        self.coverage
            .sources
            .iter()
            .position(|known| known == name)
            .map(|index| SourceId(index as u16))
    }

    /// Every source that the state knows, and whether it is still read.
    pub fn sources(&self) -> impl Iterator<Item = (SourceId, &str, bool)> {
        let numbered = (0..).map(SourceId).zip(&self.coverage.sources);
        numbered.map(|(id, name)| (id, name.as_str(), self.profiles.contains_key(&id)))
    }

    pub fn worker(&self) -> Worker {
        Worker::new(
            self.profiles.clone(),
            if self.plan.examples { self.plan.budget.examples } else { 0 },
        )
    }

    pub fn published(&self) -> Arc<Published> {
        self.published.read().clone()
    }

    /// Each step of time from now on. Nothing waits for a receiver that falls behind.
    pub fn passages(&self) -> broadcast::Receiver<Arc<Passage>> {
        self.passages.subscribe()
    }

    /// Moves the windows to `clock` and makes a batch visible, all at once.
    pub fn apply(&self, batch: Batch, clock: i64) {
        // A batch's runs are in memory and were encoded a moment ago, so reading them cannot fail.
        self.try_apply(batch, clock).expect("a batch's own runs are readable");
    }

    fn try_apply(&self, mut batch: Batch, clock: i64) -> Result<(), StoreError> {
        let before = self.published();
        let mut activity = before.activity.clone();
        batch
            .parts
            .iter()
            .try_for_each(|part| self.record(part, activity.entry(part.source).or_default()))?;
        batch.problems.iter().for_each(|&(source, problem)| {
            activity.entry(source).or_default().problems.add(problem, 1)
        });
        let previews = batch.held.into_iter().map(|(stream, chunk)| {
            Ok((stream, chunk.map(|chunk| self.preview(&chunk)).transpose()?))
        });
        let previews = previews.collect::<Result<Vec<_>, StoreError>>()?;

        let mut counters = self.counters.write();
        let then = counters.timeline.now;
        counters.advance(&self.store, clock);
        let now = counters.timeline.now;
        if now > then && self.passages.receiver_count() > 0 {
            let _ = self
                .passages
                .send(Arc::new(Passage { time: then..now, panes: counters.panes.clone() }));
        }
        for part in batch.parts {
            let pane = Pane { label: label(&part, now), run: part.run, stored: false };
            counters.add(&self.store, pane, &part.examples)?;
        }
        for (stream, preview) in previews {
            let text = preview.map(|(part, words)| Unfinished { label: label(&part, now), words });
            if let StreamId::File(key) = stream {
                batch.receipts.held.insert(key, text.as_ref().map(encode).transpose()?);
            }
            counters.held.replace(stream, text);
            counters.version += 1;
        }
        self.receipts.lock().append(batch.receipts);
        if counters.version != before.version || !batch.problems.is_empty() {
            counters.settle();
            *self.published.write() = Arc::new(publish(&counters, activity));
        }
        Ok(())
    }

    fn record(&self, part: &Part, activity: &mut Activity) -> Result<(), StoreError> {
        activity.volume.merge(&part.volume);
        activity.problems.merge(&part.problems);
        if part.stamp != Stamp::Backlog {
            for (total, word) in activity.watched.iter_mut().zip(&self.plan.lexicon.watched) {
                let count = part.run.get(&self.store, word)?.map_or(0, |(count, _)| count);
                *total = total.saturating_add(count);
            }
        }
        Ok(())
    }

    /// What held text would count as. Its problems are reported if and when it does count.
    fn preview(&self, chunk: &Chunk) -> Result<(Part, Vec<crate::rank::Row>), StoreError> {
        let mut worker = self.previewer.lock();
        worker.count_quietly(chunk);
        let part = worker.flush(BACKLOG).swap_remove(0);
        let mut words = Vec::new();
        let merge = Merge::new(&self.store, std::slice::from_ref(&part.run), &[])?;
        merge.for_each(&self.store, |sum| words.push((sum.word.into(), sum.counts[0])))?;
        Ok((part, words))
    }
}

fn encode(text: &Unfinished) -> Result<Vec<u8>, StoreError> {
    let words = text.words.iter().map(|(word, count)| (word.to_string(), *count)).collect();
    Ok(postcard::to_stdvec(&HeldWords { label: text.label, words })?)
}

fn label(part: &Part, now: i64) -> Label {
    let second = match part.stamp {
        Stamp::Now => now,
        Stamp::At(second) => second.clamp(BACKLOG, now.max(BACKLOG)),
        Stamp::Backlog => BACKLOG,
    };
    Label { source: part.source, from: second, to: second, volume: part.volume }
}

fn publish(counters: &Counters, activity: BTreeMap<SourceId, Activity>) -> Published {
    let boards = counters.cache.views().map(|view| counters.leaders(view)).collect();
    Published { version: counters.version, boards, activity }
}
