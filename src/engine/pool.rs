//! The counting threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_channel::{Receiver, Sender, bounded, select_biased, unbounded};

use super::ledger::Ledger;
use super::part::Part;
use super::process::{clock, spawn, trim_heaps_past};
use super::worker::Worker;
use crate::input::Chunk;

/// So many chunks may wait for each worker. They last while the readers wait for a core.
const QUEUED_CHUNKS: usize = 6;

/// A chunk, after the number of its batch.
type Job = (u64, Chunk);

/// The end of a batch. Every worker gets one, and sends its parts.
struct Flush {
    now: i64,
    parts: Sender<Part>,
}

/// Workers that share one queue. None of them ever waits for another. They end when the pool is
/// dropped.
pub struct Pool {
    jobs: Sender<Job>,
    flushes: Vec<Sender<Flush>>,
    /// The number of the open batch, from 1, and that of the last in which some tables were full.
    batch: u64,
    full: Arc<AtomicU64>,
    dirty: bool,
}

impl Pool {
    pub fn start(ledger: &Ledger) -> Self {
        let (jobs, queue) = bounded(QUEUED_CHUNKS * ledger.plan.workers);
        let full = Arc::new(AtomicU64::new(0));
        let slack_until = ledger.plan.budget.slack_until;
        let start_one = |_| {
            let (flush, flushes) = unbounded();
            let (worker, queue, full) = (ledger.worker(), queue.clone(), full.clone());
            let member = Member { worker, batch: 1, early: Vec::new(), full, slack_until };
            spawn("worker", move || member.work(&queue, &flushes));
            flush
        };
        let flushes = (0..ledger.plan.workers).map(start_one).collect();
        Self { jobs, flushes, batch: 1, full, dirty: false }
    }

    /// Waits while the queue is full.
    pub fn count(&mut self, chunk: Chunk) {
        self.dirty = true;
        send(&self.jobs, (self.batch, chunk));
    }

    /// Whether a worker's tables have reached their share of memory.
    pub fn is_full(&self) -> bool {
        self.full.load(Relaxed) == self.batch
    }

    /// The parts of every chunk so far, and of no later one, will come through this channel.
    pub fn flush(&mut self, now: i64) -> Receiver<Part> {
        let (parts, flushed) = unbounded();
        if std::mem::take(&mut self.dirty) {
            self.flushes.iter().for_each(|to| send(to, Flush { now, parts: parts.clone() }));
            self.batch += 1;
        }
        flushed
    }
}

fn send<T>(to: &Sender<T>, message: T) {
    to.send(message).expect("workers outlive the pool, as a panic in one ends the process");
}

/// One worker, with the batch that its tables are of.
struct Member {
    worker: Worker,
    batch: u64,
    /// Full tables become runs at once, which are far smaller: the queue may hold many more chunks.
    early: Vec<Part>,
    full: Arc<AtomicU64>,
    slack_until: usize,
}

impl Member {
    /// A batch's chunks are all queued before its end is sent, and later ones only after that.
    fn work(mut self, queue: &Receiver<Job>, flushes: &Receiver<Flush>) {
        loop {
            let (mut flush, mut job) = (None, queue.try_recv().ok());
            if job.is_none() {
                select_biased! {
                    recv(flushes) -> next => flush = next.ok(),
                    recv(queue) -> next => job = next.ok(),
                }
            }
            if flush.is_some() {
                job = queue.try_iter().find_map(|job| self.count_unless_later(job));
            } else if job.is_none() {
                // The pool is gone, but its last batch may have ended just before.
                return flushes.iter().for_each(|flush| self.flush(flush));
            }
            flush.into_iter().for_each(|flush| self.flush(flush));
            while let Some(later) = job.and_then(|job| self.count_unless_later(job)) {
                let Ok(flush) = flushes.recv() else { return };
                self.flush(flush);
                job = Some(later);
            }
        }
    }

    fn flush(&mut self, Flush { now, parts }: Flush) {
        let all = self.early.drain(..).chain(self.worker.flush(now));
        all.for_each(|part| drop(parts.send(part)));
        self.batch += 1;
    }

    /// Gives back a job that is of a later batch.
    fn count_unless_later(&mut self, job: Job) -> Option<Job> {
        if job.0 > self.batch {
            return Some(job);
        }
        self.worker.count(&job.1, clock());
        if self.worker.is_full() {
            self.full.fetch_max(self.batch, Relaxed);
            self.early.extend(self.worker.flush(clock()));
            trim_heaps_past(self.slack_until);
        }
        None
    }
}
