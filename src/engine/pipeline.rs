//! The three threads around the ledger: one cuts batches, one applies them, one commits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::MissedTickBehavior;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{IntervalStream, ReceiverStream};

use super::batch::Batch;
use super::ledger::Ledger;
use super::part::Part;
use super::pool::Pool;
use super::process::{clock, trim_heaps_past};
use super::timings::Timings;
use super::upkeep::Upkeep;
use crate::input::{CHUNK_BYTES, Delivery, Message};
use crate::model::Stamp;
use crate::store::StoreError;

/// It is a little under a second, so that one commit ends within a second of the last.
const COMMIT_INTERVAL: Duration = Duration::from_millis(800);
/// Much of a batch's cost is for each distinct word. So one may take this long if all its live text
/// is from readers that are behind.
const LONG_BATCH: Duration = Duration::from_millis(500);
/// The same for a batch of nothing but backlog, while more of that is waiting.
const BACKLOG_BATCH: Duration = Duration::from_millis(900);
/// How often the word cache looks at the inputs' memory while no batch comes.
const YIELD_INTERVAL: Duration = Duration::from_millis(250);

/// Whether the last commit worked, and if not, why.
pub type Health = Result<(), String>;

/// A batch whose parts the workers are still finishing.
pub struct Sealed {
    batch: Batch,
    parts: Receiver<Part>,
    clock: i64,
}

/// Why the committing thread is woken.
pub enum Wake {
    /// Someone waits for a commit.
    Hurry,
    /// The applying thread waits for room. Dropping the sender tells it that a commit was tried.
    Full { _tried: Sender<()> },
}

/// What the open batch holds, which decides whether a tick ends it.
#[derive(Default)]
struct Pace {
    began: Option<Instant>,
    /// Live text in a short read, which is the last that its stream has for now.
    has_latest: bool,
    has_live: bool,
}

impl Pace {
    fn note(&mut self, delivery: &Delivery) {
        let unfinished = delivery.held.iter().flat_map(|(_, chunk)| chunk);
        for chunk in delivery.chunks.iter().chain(unfinished) {
            self.began.get_or_insert_with(Instant::now);
            if chunk.stamp != Stamp::Backlog {
                self.has_live = true;
                self.has_latest |= chunk.frame.stream_bytes < CHUNK_BYTES as u64 / 2;
            }
        }
    }

    /// `is_behind` says that more deliveries are waiting.
    fn may_go_on(&self, is_behind: bool) -> bool {
        let can_wait = !self.has_live || is_behind && !self.has_latest;
        let longest = if is_behind && !self.has_live { BACKLOG_BATCH } else { LONG_BATCH };
        can_wait && self.began.is_some_and(|began| began.elapsed() < longest)
    }
}

/// Deals chunks to the workers, and ends a batch at each tick, or sooner if someone waits or the
/// workers' tables or its cursors are full. While the store fails it takes no text, which pauses
/// every reader.
pub async fn cut_batches(
    ledger: Arc<Ledger>,
    messages: mpsc::Receiver<Message>,
    mut health: watch::Receiver<Health>,
    mut stop: oneshot::Receiver<()>,
    sealed: Sender<Sealed>,
) {
    let mut interval = tokio::time::interval(ledger.plan.batch);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut ticks, mut messages) = (IntervalStream::new(interval), ReceiverStream::new(messages));
    let (mut pool, mut batch) = (Pool::start(&ledger), Batch::default());
    let (mut stopping, mut pace) = (false, Pace::default());
    loop {
        let reading = stopping || health.borrow_and_update().is_ok();
        let mut last = false;
        tokio::select! {
            biased;
            _ = &mut stop, if !stopping => {
                stopping = true;
                messages.close();
            }
            Ok(()) = health.changed() => continue,
            _ = ticks.next() => {
                if pace.may_go_on(!messages.as_ref().is_empty()) {
                    continue;
                }
            }
            message = messages.next(), if reading => match message {
                Some(Message::Deliver(delivery)) => {
                    pace.note(&delivery);
                    let chunks = batch.absorb(delivery, &ledger.past);
                    chunks.into_iter().for_each(|chunk| pool.count(chunk));
                    if !pool.is_full() && batch.uncommitted.bytes < ledger.plan.budget.uncommitted / 2 {
                        continue;
                    }
                }
                Some(Message::Commit(waiter)) => batch.uncommitted.waiters.push(waiter),
                None => last = true,
            },
        }
        let clock = clock();
        pace = Pace::default();
        let next = Sealed { batch: std::mem::take(&mut batch), parts: pool.flush(clock), clock };
        if sealed.send(next).is_err() || last {
            return;
        }
    }
}

/// Applies batches until the cutting thread ends. Between them it loads the word cache.
pub fn apply_batches(
    ledger: &Ledger,
    sealed: &Receiver<Sealed>,
    wake: &Sender<Wake>,
    timings: &Timings,
) {
    loop {
        let wait = if ledger.load_cache() { Duration::ZERO } else { YIELD_INTERVAL };
        match sealed.recv_timeout(wait) {
            Ok(next) => apply(ledger, next, wake, timings),
            Err(RecvTimeoutError::Timeout) => ledger.limit_cache(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn apply(ledger: &Ledger, sealed: Sealed, wake: &Sender<Wake>, timings: &Timings) {
    let (Sealed { mut batch, parts, clock }, started) = (sealed, Instant::now());
    batch.parts.extend(parts);
    let (counted, awaited) = (!batch.parts.is_empty(), !batch.uncommitted.waiters.is_empty());
    let news = counted || batch.uncommitted.has_news();
    ledger.apply(batch, clock);
    if counted {
        timings.batch.observe(started.elapsed().as_secs_f64());
    }
    let uncommitted = if news { ledger.uncommitted_bytes() } else { 0 };
    if uncommitted > ledger.plan.budget.uncommitted / 2 {
        trim_heaps_past(ledger.plan.budget.slack_until);
    }
    if uncommitted > ledger.plan.budget.uncommitted {
        let (tried, done) = crossbeam_channel::bounded(0);
        let _ = wake.send(Wake::Full { _tried: tried });
        let _ = done.recv();
    } else if awaited || uncommitted > ledger.plan.budget.uncommitted / 2 {
        let _ = wake.send(Wake::Hurry);
    }
}

/// Commits until the applying thread ends, and then once more.
pub fn commit_batches(
    ledger: &Ledger,
    wake: &Receiver<Wake>,
    health: &watch::Sender<Health>,
    timings: &Timings,
) -> Result<(), StoreError> {
    let (mut due, mut upkeep) = (Instant::now() + COMMIT_INTERVAL, Upkeep::new());
    loop {
        let woken = match wake.recv_deadline(if upkeep.is_merging { Instant::now() } else { due }) {
            Err(RecvTimeoutError::Disconnected) => return ledger.commit_last(),
            woken => woken.into_iter().chain(wake.try_iter()).collect::<Vec<_>>(),
        };
        let started = Instant::now();
        if !woken.is_empty() || started >= due {
            due = started + COMMIT_INTERVAL;
            let bytes = ledger.uncommitted_bytes();
            let committed = ledger.commit();
            match committed {
                Ok(true) => timings.commit.observe(started.elapsed().as_secs_f64()),
                Ok(false) => {}
                Err(_) => timings.failed_commits.inc(),
            }
            if bytes > ledger.plan.budget.uncommitted / 2 {
                trim_heaps_past(ledger.plan.budget.slack_until);
            }
            upkeep.note_commit(committed.as_ref().ok().map(|_| bytes));
            report(health, committed.map(drop));
        }
        drop(woken);
        if health.borrow().is_ok()
            && let Err(error) = upkeep.step(ledger)
        {
            tracing::warn!("merging stored counts is put off: {error}");
        }
    }
}

fn report(health: &watch::Sender<Health>, committed: Result<(), StoreError>) {
    let now = committed.map_err(|error| {
        format!(
            "cannot write the state ({error}); reading is paused until the disk has room and works"
        )
    });
    match (health.borrow().is_ok(), &now) {
        (true, Ok(())) => return,
        (true, Err(cause)) => tracing::error!("{cause}"),
        (false, Ok(())) => tracing::info!("the state can be written again; reading resumes"),
        (false, Err(_)) => {}
    }
    health.send_modify(|health| *health = now);
}
