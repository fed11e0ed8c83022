//! The three threads around the ledger: one cuts batches, one applies them, one commits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::MissedTickBehavior;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{IntervalStream, ReceiverStream};

use super::pool::Pool;
use super::{Batch, Health, Ledger, Part, Timings, clock};
use crate::source::Message;
use crate::store::StoreError;

/// A little under a second, so that one commit ends within a second of the last.
const COMMIT_INTERVAL: Duration = Duration::from_millis(800);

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

/// Deals chunks to the workers, and ends a batch at each tick, or sooner if someone waits or the
/// workers' tables are full. While the store fails it takes no text, which pauses every reader.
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
    let mut stopping = false;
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
            _ = ticks.next() => {}
            message = messages.next(), if reading => match message {
                Some(Message::Deliver(delivery)) => {
                    batch.absorb(delivery).into_iter().for_each(|chunk| pool.count(chunk));
                    if !pool.is_full() {
                        continue;
                    }
                }
                Some(Message::Commit(waiter)) => batch.receipts.waiters.push(waiter),
                None => last = true,
            },
        }
        let clock = clock();
        let next = Sealed { batch: std::mem::take(&mut batch), parts: pool.flush(clock), clock };
        if sealed.send(next).is_err() || last {
            return;
        }
    }
}

pub fn apply_batches(
    ledger: &Ledger,
    sealed: &Receiver<Sealed>,
    wake: &Sender<Wake>,
    timings: &Timings,
) {
    for Sealed { mut batch, parts, clock } in sealed {
        let started = Instant::now();
        batch.parts.extend(parts);
        let (news, awaited) = (!batch.parts.is_empty(), !batch.receipts.waiters.is_empty());
        ledger.apply(batch, clock);
        if news {
            timings.batch.observe(started.elapsed().as_secs_f64());
        }
        let uncommitted = if news { ledger.uncommitted_bytes() as usize } else { 0 };
        if uncommitted > ledger.plan.budget.uncommitted {
            let (tried, done) = crossbeam_channel::bounded(0);
            let _ = wake.send(Wake::Full { _tried: tried });
            let _ = done.recv();
        } else if awaited || uncommitted > ledger.plan.budget.uncommitted / 2 {
            let _ = wake.send(Wake::Hurry);
        }
    }
}

/// Commits until the applying thread ends, and then once more.
pub fn commit_batches(
    ledger: &Ledger,
    wake: &Receiver<Wake>,
    health: &watch::Sender<Health>,
    timings: &Timings,
) -> Result<(), StoreError> {
    let (mut due, mut compacting) = (Instant::now() + COMMIT_INTERVAL, false);
    loop {
        let woken = match wake.recv_deadline(if compacting { Instant::now() } else { due }) {
            Err(RecvTimeoutError::Disconnected) => return ledger.commit_last(),
            woken => woken.into_iter().chain(wake.try_iter()).collect::<Vec<_>>(),
        };
        let started = Instant::now();
        if !woken.is_empty() || started >= due {
            due = started + COMMIT_INTERVAL;
            let committed = ledger.commit();
            match committed {
                Ok(true) => timings.commit.observe(started.elapsed().as_secs_f64()),
                Ok(false) => {}
                Err(_) => timings.failed_commits.inc(),
            }
            compacting = committed.as_ref().is_ok_and(|&news| news || compacting);
            report(health, committed.map(drop));
        }
        drop(woken);
        if compacting {
            let stepped = ledger
                .compact()
                .inspect_err(|error| tracing::warn!("merging stored counts is put off: {error}"));
            compacting = stepped.unwrap_or(false);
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
