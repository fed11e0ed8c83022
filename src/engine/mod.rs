//! The batch loop: chunks are counted by workers, merged into the counters, and committed.

mod archive;
mod batch;
mod coverage;
mod feed;
mod ledger;
mod passage;
mod pipeline;
mod plan;
mod pool;
mod worker;

use std::sync::Arc;
use std::thread::JoinHandle;

use prometheus::{Histogram, HistogramOpts, IntCounter};
use tokio::sync::{oneshot, watch};

pub use batch::{Batch, Part, Receipts};
pub use feed::Committed;
pub use ledger::{Activity, Ledger, Published, Resumed};
pub use passage::Passage;
pub use plan::{Budget, Plan, Profile};
pub use worker::Worker;

use crate::source::Inlet;
use crate::store::StoreError;

/// How many deliveries may wait for the engine. Each is about a chunk.
const QUEUED_DELIVERIES: usize = 8;

/// Whether the last commit worked, and if not, why.
pub type Health = Result<(), String>;

/// The system's time, in Unix seconds.
pub fn clock() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// The engine's own metrics.
#[derive(Clone)]
pub struct Timings {
    pub batch: Histogram,
    pub commit: Histogram,
    pub failed_commits: IntCounter,
}

/// A histogram of seconds, from 50 microseconds to 13 seconds.
pub fn duration_histogram(name: &str, help: &str) -> Histogram {
    let buckets = (0..10).map(|step| 50e-6 * 4f64.powi(step)).collect();
    Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets))
        .expect("the name is valid")
}

/// The running threads around a ledger.
pub struct Engine {
    pub inlet: Inlet,
    pub health: watch::Receiver<Health>,
    pub timings: Timings,
    stop: oneshot::Sender<()>,
    committer: JoinHandle<Result<(), StoreError>>,
}

impl Engine {
    /// Call it inside a tokio runtime, whose timers it uses.
    pub fn start(ledger: &Arc<Ledger>) -> Self {
        let (inlet, messages) = Inlet::channel(QUEUED_DELIVERIES);
        let (report, health) = watch::channel(Ok(()));
        let (stop, stopped) = oneshot::channel();
        let (seal, sealed) = crossbeam_channel::bounded(0);
        let (wake, woken) = crossbeam_channel::unbounded();
        let timings = Timings {
            batch: duration_histogram(
                "wordtide_batch_duration_seconds",
                "From the end of a batch until it is visible.",
            ),
            commit: duration_histogram(
                "wordtide_checkpoint_duration_seconds",
                "How long a commit to disk takes.",
            ),
            failed_commits: IntCounter::new(
                "wordtide_checkpoint_failures_total",
                "Commits that failed.",
            )
            .expect("the name is valid"),
        };
        // On a thread of its own, the cutting task may block on the workers' queue.
        let cutting =
            pipeline::cut_batches(ledger.clone(), messages, health.clone(), stopped, seal);
        let runtime = tokio::runtime::Handle::current();
        spawn("batcher", move || runtime.block_on(cutting));
        let (shared, own) = (ledger.clone(), timings.clone());
        spawn("merger", move || pipeline::apply_batches(&shared, &sealed, &wake, &own));
        let (shared, own) = (ledger.clone(), timings.clone());
        let committer =
            spawn("committer", move || pipeline::commit_batches(&shared, &woken, &report, &own));
        Self { inlet, health, timings, stop, committer }
    }

    /// Counts and commits all that has been delivered. It blocks.
    pub fn stop(self) -> Result<(), StoreError> {
        let _ = self.stop.send(());
        self.committer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// From now on a panic on any thread ends the process. Counting on without that thread would leave
/// a hole, while a restart reads again from the last commit.
pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
}

fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    std::thread::Builder::new()
        .name(name.into())
        .spawn(body)
        .expect("the system can start a thread")
}
