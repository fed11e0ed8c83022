//! Where deliveries go: a plain list that tests can look into, or the real counters and store.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use wordtide::engine::{Batch, Ledger, Worker};
use wordtide::input::{Chunk, Delivery, Inputs, SequenceId};
use wordtide::model::InputId;
use wordtide::plan::{Budget, Plan, Profile};
use wordtide::query::{Executor, Scope};
use wordtide::text::{Problem, TextRules};
use wordtide::token::{Lexicon, Tokenizer};

pub type Counts = BTreeMap<String, u64>;
pub type Records = Vec<(u64, Vec<u8>)>;

pub trait Sink {
    /// Loses all that was not committed. Returns the records and the time of the last commit.
    fn reopen(&mut self, state: &Path, now: i64) -> (Records, Option<i64>);
    fn accept(&mut self, delivery: Delivery, now: i64);
    /// Returns whether it worked.
    fn commit(&mut self, now: i64) -> bool;
    /// Held text included.
    fn counts(&self) -> Counts;
    /// Makes the disk fail after so many more writes, or, with `None`, work again.
    fn fail_after(&mut self, writes: Option<i64>);
}

pub fn count_words(text: &str) -> Counts {
    let mut counts = Counts::new();
    for word in text.split([' ', '\n', '\0']).filter(|word| !word.is_empty()) {
        *counts.entry(word.into()).or_default() += 1;
    }
    counts
}

pub fn count_chunks<'a>(chunks: impl IntoIterator<Item = &'a Chunk>) -> Counts {
    let decode = |chunk: &Chunk| String::from_utf8_lossy(&chunk.frame.bytes).into_owned();
    count_words(&chunks.into_iter().map(decode).collect::<Vec<_>>().join(" "))
}

#[derive(Default)]
pub struct Journal {
    pub chunks: Vec<Chunk>,
    pub held: HashMap<SequenceId, Chunk>,
    pub problems: Vec<Problem>,
    pub records: BTreeMap<u64, Vec<u8>>,
    pub deliveries: usize,
    committed: (usize, BTreeMap<u64, Vec<u8>>, Option<i64>),
    failing: bool,
}

impl Journal {
    pub fn all_chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.chunks.iter().chain(self.held.values())
    }
}

impl Sink for Journal {
    fn reopen(&mut self, _: &Path, _: i64) -> (Records, Option<i64>) {
        let (chunks, records, time) = self.committed.clone();
        self.chunks.truncate(chunks);
        self.held.clear();
        self.records = records.clone();
        (records.into_iter().collect(), time)
    }

    fn accept(&mut self, delivery: Delivery, _: i64) {
        self.deliveries += 1;
        self.chunks.extend(delivery.chunks);
        self.problems.extend(delivery.problems.into_iter().map(|(_, problem)| problem));
        for (stream, chunk) in delivery.held {
            self.held.remove(&stream);
            self.held.extend(chunk.map(|chunk| (stream, chunk)));
        }
        for (key, record) in delivery.records {
            self.records.remove(&key);
            self.records.extend(record.map(|record| (key, record)));
        }
    }

    fn commit(&mut self, now: i64) -> bool {
        if !self.failing {
            self.committed = (self.chunks.len(), self.records.clone(), Some(now));
        }
        !self.failing
    }

    fn counts(&self) -> Counts {
        count_chunks(self.all_chunks())
    }

    fn fail_after(&mut self, writes: Option<i64>) {
        self.failing = writes.is_some();
    }
}

pub struct RealLedger {
    open: Option<(Arc<Ledger>, Worker)>,
    writes_left: Arc<AtomicI64>,
}

impl Default for RealLedger {
    fn default() -> Self {
        Self { open: None, writes_left: Arc::new(AtomicI64::new(i64::MAX)) }
    }
}

impl RealLedger {
    fn plan(&self, state: &Path) -> Plan {
        let lexicon = Arc::new(Lexicon::new(Tokenizer::Whitespace));
        let rules = Arc::new(TextRules::new(Tokenizer::Whitespace));
        let writes_left = self.writes_left.clone();
        let guard = move || match writes_left.fetch_sub(1, Ordering::Relaxed) {
            1.. => Ok(()),
            _ => Err(std::io::ErrorKind::StorageFull.into()),
        };
        Plan {
            keep: 30 * 86_400,
            lateness: 0,
            state: state.into(),
            sources: vec![Profile { name: "files".into(), rules, lexicon: lexicon.clone() }],
            lexicon,
            windows: vec!["1m/1s".parse().unwrap()],
            batch: Duration::ZERO,
            workers: 1,
            budget: Budget::of(Budget::LEAST_MEMORY),
            messages: false,
            examples: false,
            guard: Some(Arc::new(guard)),
        }
    }
}

impl Sink for RealLedger {
    fn reopen(&mut self, state: &Path, now: i64) -> (Records, Option<i64>) {
        // A killed process writes nothing more, not even what a destructor would.
        self.fail_after(Some(0));
        self.open = None;
        self.fail_after(None);
        let (ledger, mut resumed) = Ledger::open(self.plan(state), now).unwrap();
        let worker = ledger.worker();
        self.open = Some((ledger.into(), worker));
        (resumed.take_cursors(InputId::FILES), resumed.last_commit)
    }

    fn accept(&mut self, delivery: Delivery, now: i64) {
        let (ledger, worker) = self.open.as_mut().unwrap();
        let mut batch = Batch::default();
        batch.absorb(delivery, &ledger.past).iter().for_each(|chunk| worker.count(chunk, now));
        batch.parts = worker.flush(now);
        ledger.apply(batch, now);
    }

    fn commit(&mut self, _: i64) -> bool {
        self.open.as_ref().unwrap().0.commit().is_ok()
    }

    fn counts(&self) -> Counts {
        let executor = Executor::new(self.open.as_ref().unwrap().0.clone(), Inputs::default());
        let mut next_page = executor.export(&Scope::default()).unwrap();
        let pages = std::iter::from_fn(|| Some(next_page().unwrap()).filter(|it| !it.is_empty()));
        pages.flatten().map(|(word, count)| (word.into(), count)).collect()
    }

    fn fail_after(&mut self, writes: Option<i64>) {
        self.writes_left.store(writes.unwrap_or(i64::MAX), Ordering::Relaxed);
    }
}
