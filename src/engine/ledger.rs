//! The counters and the store together: the engine's core, with no thread and no clock of its own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arc_swap::ArcSwap;
use crossbeam_channel::Receiver;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use super::batch::Batch;
use super::committer::Committer;
use super::coverage;
use super::current::Current;
use super::feed::{Committed, Feed};
use super::live::{Live, Published, State};
use super::messages::{KnownKeys, MessageState, RecentEvents};
use super::part::Part;
use super::past::PastText;
use super::tick::WindowTick;
use super::worker::{Shared, Worker};
use crate::counters::{CacheLimits, Counters, EventKeys, Panes};
use crate::history::{Class, Reader, Streams};
use crate::input::Chunk;
use crate::input::tail::migrate_record;
use crate::model::{Coverage, InputId, KeySpace, SequenceId, Slice, SourceId, Timeline};
use crate::plan::Plan;
use crate::run::RunError;
use crate::store::{
    Access, Contents, Folder, JournalLimits, OpenError, Store, StoreError, decode_pane, encode_pane,
};

/// How many ticks a subscriber may fall behind. Each holds on to the runs of its moment.
const TICKS_KEPT: usize = 8;
/// A batch adds no more seconds than this to the uptime, unless batches are further apart. A
/// longer gap is a step of the clock, or a suspended machine.
const LONGEST_GAP_SECONDS: i64 = 60;

/// What a start found in the state.
#[derive(Debug)]
pub struct Resumed {
    cursors: BTreeMap<InputId, Vec<(u64, Vec<u8>)>>,
    /// A Unix second.
    pub last_commit: Option<i64>,
}

impl Resumed {
    /// Hands over the cursors that an input had committed, in ascending order of their numbers.
    pub fn take_cursors(&mut self, input: InputId) -> Vec<(u64, Vec<u8>)> {
        self.cursors.remove(&input).unwrap_or_default()
    }
}

/// Any thread may read what it has [published](Self::published). One thread applies batches, and
/// one commits.
pub struct Ledger {
    /// As at the start. A reload replaces its lexicon and sources in [`Self::current`].
    pub plan: Plan,
    pub past: PastText,
    live: Live,
    committer: Mutex<Committer>,
    ticks: broadcast::Sender<Arc<WindowTick>>,
    input_bytes: Arc<AtomicUsize>,
    shared: Shared,
    /// It counts unfinished lines.
    previewer: Mutex<Worker>,
    store: Store,
}

impl Ledger {
    /// Opens the state, or starts one. An old state stays as it is until the first commit.
    pub fn open(plan: Plan, now: i64) -> Result<(Self, Resumed), OpenError> {
        Self::open_in(Folder::create(&plan.state)?, plan, now)
    }

    pub fn open_in(folder: Folder, plan: Plan, now: i64) -> Result<(Self, Resumed), OpenError> {
        let access = Access { fresh: coverage::fresh(&plan, now), ..access(&plan) };
        let (store, mut contents) = Store::open(folder, access)?;
        plan.accepts(&contents.coverage)?;
        let coverage = coverage::updated(&contents.coverage, &plan, &contents.panes, now);
        if coverage != contents.coverage {
            store.set_coverage(coverage.clone());
        }
        let outdated = contents.cursors.remove(&InputId::UNFINISHED_LINES).unwrap_or_default();
        let events = contents.cursors.remove(&InputId::UNFINISHED_EVENTS).unwrap_or_default();
        let (ledger, resumed) = Self::load(plan, store, Contents { coverage, ..contents }, now)?;
        // The tailer shows again the unfinished lines that still apply.
        for (key, _) in outdated {
            ledger.live.lock().uncommitted.set_cursor((InputId::UNFINISHED_LINES, key), None);
        }
        for (key, _) in events {
            ledger.live.lock().uncommitted.set_cursor((InputId::UNFINISHED_EVENTS, key), None);
        }
        let tidied = ledger.committer.lock().tidy(&ledger.live, ledger.plan.budget.cache / 4);
        tidied.map_err(|error| ledger.store.folder().damaged(error))?;
        ledger.load_cache();
        Ok((ledger, resumed))
    }

    /// Opens a stopped daemon's state for questions, with the settings that it last ran with.
    pub fn inspect(state: &Path, now: i64) -> Result<Self, OpenError> {
        let (store, contents) = Store::open(Folder::existing(state)?, Access::default())?;
        Ok(Self::load(Plan::to_inspect(state, &contents.coverage), store, contents, now)?.0)
    }

    /// Succeeds if a plan could resume from the state that it names. It changes nothing.
    pub fn check(plan: &Plan) -> Result<(), OpenError> {
        plan.accepts(&Store::open(Folder::existing(&plan.state)?, access(plan))?.1.coverage)
    }

    fn load(
        plan: Plan,
        store: Store,
        Contents { coverage, last_commit, panes, mut cursors }: Contents,
        now: i64,
    ) -> Result<(Self, Resumed), OpenError> {
        let then = last_commit.map_or(now, |moment| moment.time);
        let mut timeline =
            Timeline::new(plan.windows.clone(), then).keeping(plan.keep, plan.lateness);
        timeline.leaps = last_commit.unwrap_or_default().leaps;
        timeline.step_forward(then.max(now), LONGEST_GAP_SECONDS);
        let cache = CacheLimits {
            bytes: plan.budget.cache,
            // The other half is for the batches on their way.
            example_bytes: plan.budget.examples / 2,
            threads: plan.workers,
        };
        let panes = panes.into_iter().collect();
        let mut counters = Counters::new(timeline, panes, plan.lexicon.clone(), cache);
        for (key, bytes) in cursors.remove(&InputId::UNFINISHED_LINES).unwrap_or_default() {
            let pane = decode_pane(&bytes).map_err(|error| store.folder().damaged(error))?;
            counters.set_unfinished(SequenceId::File(key), Some(pane));
        }
        for (key, bytes) in cursors.remove(&InputId::UNFINISHED_EVENTS).unwrap_or_default() {
            let keys =
                postcard::from_bytes(&bytes).map_err(|error| store.folder().damaged(error))?;
            counters.set_unfinished_events(SequenceId::File(key), keys);
        }
        counters.advance(now, LONGEST_GAP_SECONDS);
        let streams = Streams::load(&cursors.remove(&InputId::STREAMS).unwrap_or_default());
        let streams = streams.map_err(|error| store.folder().damaged(error))?.into();
        let keys = stored_keys(counters.panes(), &streams);
        let keys = keys.map_err(|error| store.folder().damaged(error))?;
        let messages = Arc::new(MessageState {
            keys: KnownKeys::new(keys, plan.budget.message_keys),
            recent: plan.examples.then(|| RecentEvents::new(plan.budget.events)),
        });
        let timeline = ArcSwap::from_pointee(counters.timeline().clone()).into();

        let current = Arc::new(Current::new(&plan, coverage, None));
        let tally_bytes = Arc::new(AtomicUsize::new(plan.budget.tallies / plan.workers));
        let shared = Shared {
            current: ArcSwap::new(current.clone()).into(),
            streams,
            messages,
            timeline,
            tally_bytes,
            told_of_streams: Arc::default(),
        };
        let uptime = last_commit.map_or(0, |it| it.uptime);
        let ledger = Self {
            live: Live::new(State::new(counters, current, uptime)),
            committer: Mutex::new(Committer::new(plan.budget)),
            previewer: Mutex::new(Worker::previewer(shared.clone())),
            ticks: broadcast::Sender::new(TICKS_KEPT),
            input_bytes: Arc::default(),
            past: PastText::new(now),
            plan,
            shared,
            store,
        };
        Ok((ledger, Resumed { cursors, last_commit: last_commit.map(|moment| moment.time) }))
    }

    pub fn current(&self) -> Arc<Current> {
        self.shared.current.load_full()
    }

    /// The number of a source that the state knows, whether or not it is still read.
    pub fn source_id(&self, name: &str) -> Option<SourceId> {
        self.shared.current.load().coverage.source_id(name)
    }

    /// Counts by the lexicon and the sources of `plan` from the next batch on, at the latest. In
    /// all else it must be like the ledger's own. It waits for a commit that is under way.
    pub fn replan(&self, plan: &Plan, now: i64) {
        let before = self.current();
        let coverage = coverage::updated(&before.coverage, plan, &[], now);
        // First, so that no commit holds a source's counts without its name.
        if coverage != before.coverage {
            self.store.set_coverage(coverage.clone());
        }
        let current = Arc::new(Current::new(plan, coverage, Some(&before)));
        self.shared.current.store(current.clone());
        self.live.change(|state| state.follow(current));
    }

    /// What a start at `now` would find, had the last commit been then.
    pub fn resumed(&self, now: i64) -> Result<Resumed, StoreError> {
        Ok(Resumed { cursors: self.store.cursors(&access(&self.plan))?, last_commit: Some(now) })
    }

    pub fn worker(&self) -> Worker {
        let example_bytes = if self.plan.examples { self.plan.budget.examples } else { 0 };
        Worker::new(self.shared.clone(), example_bytes)
    }

    pub fn streams(&self) -> &Arc<Streams> {
        &self.shared.streams
    }

    pub fn messages(&self) -> &MessageState {
        &self.shared.messages
    }

    /// The counts as of the last batch. It never waits.
    pub fn published(&self) -> Arc<Published> {
        self.live.published()
    }

    /// Each step of time from now on. Nothing waits for a receiver that falls behind.
    pub fn ticks(&self) -> broadcast::Receiver<Arc<WindowTick>> {
        self.ticks.subscribe()
    }

    /// Where the inputs say how much memory they take. The word cache yields that much.
    pub fn input_bytes(&self) -> &Arc<AtomicUsize> {
        &self.input_bytes
    }

    pub fn cached_words(&self) -> usize {
        self.live.lock().counters.cached_words()
    }

    /// The memory that waits for a commit.
    pub fn uncommitted_bytes(&self) -> usize {
        self.live.lock().uncommitted.bytes
    }

    /// Whether an idempotency key has been committed.
    pub fn has_key(&self, key: &[u8]) -> Result<bool, StoreError> {
        self.store.has_key(key)
    }

    /// Moves the windows to `clock` and makes a batch visible, all at once.
    pub fn apply(&self, batch: Batch, clock: i64) {
        let Batch { parts, held, problems, past_bytes, mut uncommitted } = batch;
        let previews = held
            .into_iter()
            .map(|(stream, it)| (stream, it.and_then(|it| self.preview(&it, clock))));
        let previews: Vec<_> = previews.collect();
        for (stream, record) in self.shared.streams.take_changes() {
            uncommitted.set_cursor((InputId::STREAMS, stream), record);
        }
        self.live.change(|state| {
            let (passed, timeline) = self.advance(state, clock);
            self.yield_memory(&mut state.counters);
            let mut panes = Vec::new();
            for mut part in parts {
                part.settle(&timeline);
                let activity = Arc::make_mut(&mut state.activity).entry(part.source).or_default();
                activity.add(&part, &state.current.lexicon.watched);
                let history = part.history.into_iter().map(|pane| (pane, Vec::new()));
                panes.extend(part.words.into_iter().chain(history));
            }
            panes.iter().for_each(|(pane, _)| uncommitted.add_pane(pane));
            state.counters.add(panes);
            for (source, bytes) in past_bytes {
                Arc::make_mut(&mut state.activity).entry(source).or_default().past_bytes += bytes;
            }
            for (source, problem) in problems {
                Arc::make_mut(&mut state.activity)
                    .entry(source)
                    .or_default()
                    .problems
                    .add(problem, 1);
            }
            for (stream, preview) in previews {
                let keys: EventKeys = preview.as_ref().map(Part::event_keys).unwrap_or_default();
                let pane = preview.and_then(|mut part| {
                    part.settle(&timeline);
                    part.into_unfinished()
                });
                if let SequenceId::File(key) = stream {
                    let record = pane.as_ref().map(encode_pane);
                    uncommitted.set_cursor((InputId::UNFINISHED_LINES, key), record);
                    if self.plan.messages {
                        let record = postcard::to_stdvec(&keys).ok().filter(|_| !keys.is_empty());
                        uncommitted.set_cursor((InputId::UNFINISHED_EVENTS, key), record);
                    }
                }
                state.counters.set_unfinished_events(stream, keys);
                state.counters.set_unfinished(stream, pane);
            }
            state.uncommitted.append(uncommitted);
            state.counters.settle();
            if !passed.is_empty() && self.ticks.receiver_count() > 0 {
                let time = passed.start - self.plan.lateness..passed.end - self.plan.lateness;
                let panes = state.counters.panes().without_unfinished();
                let _ = self.ticks.send(Arc::new(WindowTick { time, panes }));
            }
        });
    }

    /// Loads some more words into the cache after a start, and says whether there were any to load.
    pub fn load_cache(&self) -> bool {
        !self.published().counts.is_loaded() && self.live.change(|state| state.counters.load_more())
    }

    /// Has the word cache yield at once if the inputs have taken more memory.
    pub fn limit_cache(&self) {
        self.live.change(|state| self.yield_memory(&mut state.counters));
    }

    /// Stores all that has been applied, if there is any news, and says whether it wrote anything.
    /// After an error nothing is lost, and a later commit stores it all.
    pub fn commit(&self) -> Result<bool, StoreError> {
        self.committer.lock().commit(&self.live, &self.store, false)
    }

    /// A commit that also happens without news, to mark when the daemon stopped. It leaves the
    /// whole state in one file.
    pub fn commit_last(&self) -> Result<(), StoreError> {
        self.committer.lock().commit(&self.live, &self.store, true).map(drop)
    }

    /// Sums small panes that no window keeps apart any more, and says whether there were any.
    pub fn tidy(&self) -> Result<bool, StoreError> {
        self.committer.lock().tidy(&self.live, self.plan.budget.uncommitted / 2)
    }

    /// Takes one step of merging large runs, and says whether there was one to take.
    pub fn compact(&self) -> Result<bool, StoreError> {
        self.committer.lock().compact(&self.live, &self.store)
    }

    /// Makes the state's file smaller if much of what it held is gone.
    pub fn shrink(&self) -> Result<(), StoreError> {
        self.committer.lock().shrink(&self.store)
    }

    /// Starts keeping what commits add. The channel rings after a commit.
    pub fn follow(&self) -> Receiver<()> {
        let (feed, rung) = Feed::new();
        self.committer.lock().feed = Some(feed);
        rung
    }

    /// It waits for a commit that is under way.
    pub fn committed(&self) -> Committed {
        self.committer.lock().committed(&self.live)
    }

    /// Returns the time that has passed, and the new timeline.
    fn advance(&self, state: &mut State, clock: i64) -> (Range<i64>, Arc<Timeline>) {
        let longest_gap = LONGEST_GAP_SECONDS + self.plan.batch.as_secs() as i64;
        let then = state.counters.timeline().now;
        state.counters.advance(clock, longest_gap);
        let timeline = Arc::new(state.counters.timeline().clone());
        state.uptime += (timeline.now - then).clamp(0, longest_gap);
        self.shared.timeline.store(timeline.clone());
        (then..timeline.now, timeline)
    }

    /// Gives the word cache what the inputs, the panes and the messages leave, and lends the workers
    /// what is left after that.
    fn yield_memory(&self, counters: &mut Counters) {
        let (budget, taken) = (self.plan.budget, self.input_bytes.load(Relaxed));
        let left =
            budget.shared.saturating_sub(taken + counters.pane_bytes() + self.messages().bytes());
        counters.limit_cache(left.clamp(budget.cache / 16, budget.cache));
        // No batch adds as much as two thirds of its share to the cache, so a small one lends the rest.
        let kept = counters.cache_bytes().map_or(budget.cache, |it| it + budget.cache / 3 * 2);
        // Tables take twice their size while they are sorted.
        let lent = left.saturating_sub(kept.min(budget.cache) + budget.unlent) / 2;
        self.shared.tally_bytes.store((budget.tallies + lent) / self.plan.workers, Relaxed);
    }

    /// What unfinished text would count as. Its problems are reported if and when it does count.
    fn preview(&self, chunk: &Chunk, clock: i64) -> Option<Part> {
        let mut worker = self.previewer.lock();
        worker.count_quietly(chunk, clock);
        worker.flush(clock).pop()
    }
}

/// The keys of all messages in history.
fn stored_keys(
    panes: &Panes,
    streams: &Arc<Streams>,
) -> Result<foldhash::HashSet<Arc<str>>, RunError> {
    let (all, mut keys) = (Slice::TOTALS, foldhash::HashSet::default());
    let panes = panes.in_space(KeySpace::HISTORY, &all);
    let mut reader = Reader::new(panes, (&all, None), (Class::Message, None), streams)?;
    while let Some((key, _)) = reader.next_sum()? {
        keys.insert(key.into());
    }
    Ok(keys)
}

fn access(plan: &Plan) -> Access {
    let budget = plan.budget;
    Access {
        cache_bytes: budget.store_cache,
        // A start reads the journal and the cursors while the word cache is still empty.
        journal: JournalLimits { unstored: budget.resident_runs, replay: budget.shared / 3 },
        cursor_bytes: Some(budget.shared / 4 * 5),
        fresh: Coverage::default(),
        migrate: Some(|key, bytes| migrate_record(key, bytes).map_err(|error| error.to_string())),
        guard: plan.guard.clone(),
    }
}
