//! Runs a [`Tailer`] on a thread of its own, by the real clock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{oneshot, watch};

use super::clock::Millis;
use super::discover::Handover;
use super::notices::{Notices, Notifier};
use super::tailer::{TailStatus, Tailer};
use crate::input::{Closed, Inlet};

/// Periodic scans take about one part in this many of a core, within the two bounds below.
const IDLE_SHARE: u32 = 400;
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);
const LONGEST_PERIOD: Duration = Duration::from_secs(10);
/// However often a scan is asked for, the pause after one is this many times as long as it took.
const BUSY_SHARE: u32 = 4;
/// Lets many small writes, or the steps of one rotation, gather.
const BREATH: Duration = Duration::from_millis(1);
/// A busy tailer works out its status this often, unless that takes more than one part in so many.
const STATUS_PERIOD: Duration = Duration::from_millis(100);
const STATUS_SHARE: u32 = 30;

/// Talks to a running tailer.
#[derive(Clone)]
pub struct TailHandle {
    shared: Arc<Shared>,
    phase: watch::Receiver<Phase>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Running,
}

#[derive(Default)]
struct Shared {
    requests: Mutex<Requests>,
    wake: Condvar,
    status: Mutex<TailStatus>,
    handover: Mutex<Handover>,
}

#[derive(Default)]
struct Requests {
    notices: Notices,
    catch_ups: Vec<oneshot::Sender<()>>,
    stop: bool,
}

struct Runner {
    tailer: Tailer,
    inlet: Inlet,
    shared: Arc<Shared>,
    notifier: Notifier,
    /// Those who wait for the catch-up that is under way.
    waiting: Vec<oneshot::Sender<()>>,
    scanned_at: Instant,
    scan_time: Duration,
    scan_wanted: bool,
    status_due: Instant,
}

impl Tailer {
    /// Tails until [`TailHandle::stop`] is called or the inlet closes.
    pub fn spawn(self, inlet: Inlet) -> TailHandle {
        let shared = Arc::new(Shared { status: Mutex::new(self.status()), ..Shared::default() });
        let (phase, phases) = watch::channel(Phase::Starting);
        let handle = TailHandle { shared: shared.clone(), phase: phases };
        let run = move || {
            // A closed inlet means that the engine has stopped, and it says why.
            let run = AssertUnwindSafe(|| _ = Runner::new(self, inlet, shared.clone()).run(&phase));
            // Going on without this thread would answer as if the files had nothing new.
            catch_unwind(run).unwrap_or_else(|_| std::process::exit(1));
            *shared.requests.lock() = Requests { stop: true, ..Requests::default() };
        };
        std::thread::Builder::new()
            .name("tail".into())
            .spawn(run)
            .expect("a thread can be started");
        handle
    }
}

impl TailHandle {
    /// Resolves once the first scan's records, which say what is backlog, are in the inlet.
    pub async fn first_scan(&self) {
        _ = self.phase.clone().wait_for(|&phase| phase == Phase::Running).await;
    }

    /// Resolves once all that is in the watched files now is in the inlet.
    pub async fn catch_up(&self) -> Result<(), Closed> {
        let (done, finished) = oneshot::channel();
        self.shared.request(|requests| {
            if !requests.stop {
                requests.catch_ups.retain(|waiter| !waiter.is_closed());
                requests.catch_ups.push(done);
            }
        });
        finished.await.map_err(|_| Closed)
    }

    /// Reads what a restart could not, and resolves once the thread has let go of the inlet.
    pub async fn stop(&self) {
        self.shared.request(|requests| requests.stop = true);
        _ = self.phase.clone().wait_for(|_| false).await;
    }

    /// After [`Self::stop`], gives the files that it had open.
    pub fn hand_over(&self) -> Handover {
        std::mem::take(&mut self.shared.handover.lock())
    }

    pub fn status(&self) -> TailStatus {
        self.shared.status.lock().clone()
    }
}

impl Shared {
    fn request(&self, change: impl FnOnce(&mut Requests)) {
        change(&mut self.requests.lock());
        self.wake.notify_one();
    }
}

impl Runner {
    fn new(tailer: Tailer, inlet: Inlet, shared: Arc<Shared>) -> Self {
        let notified = shared.clone();
        let notifier = Notifier::new(move |event| {
            let notices = &mut notified.requests.lock().notices;
            let was_empty = notices.is_empty();
            notices.add(event);
            if was_empty {
                notified.wake.notify_one();
            }
        });
        let (scanned_at, status_due) = (Instant::now(), Instant::now());
        let (waiting, scan_time, scan_wanted) = (vec![], Duration::ZERO, false);
        Self {
            tailer,
            inlet,
            shared,
            notifier,
            waiting,
            scanned_at,
            scan_time,
            scan_wanted,
            status_due,
        }
    }

    fn run(mut self, phase: &watch::Sender<Phase>) -> Result<(), Closed> {
        self.scan(Tailer::scan);
        self.step()?;
        while self.tailer.is_scanning() {
            self.step()?;
        }
        phase.send_replace(Phase::Running);
        while self.take_requests() {
            if self.tailer.is_scanning() {
                // Another scan now would start the identification of a crowd of files afresh.
            } else if !self.waiting.is_empty() && !self.tailer.is_catching_up() {
                self.scan(Tailer::start_catch_up);
            } else if self.next_scan() <= Instant::now() {
                self.scan(Tailer::scan);
            }
            let was_catching_up = self.tailer.is_catching_up();
            self.step()?;
            if was_catching_up && !self.tailer.is_catching_up() {
                self.waiting.drain(..).for_each(|waiter| _ = waiter.send(()));
            }
            if !self.tailer.is_busy() {
                self.rest();
            }
        }
        self.tailer.scan(now());
        while let Some(delivery) = self.tailer.drain() {
            self.inlet.deliver_blocking(delivery)?;
        }
        *self.shared.handover.lock() = self.tailer.hand_over();
        Ok(())
    }

    /// Returns false once it is time to stop.
    fn take_requests(&mut self) -> bool {
        let mut requests = self.shared.requests.lock();
        if !self.tailer.is_catching_up() {
            self.waiting.append(&mut requests.catch_ups);
        }
        let (notices, stop) = (std::mem::take(&mut requests.notices), requests.stop);
        drop(requests);
        self.scan_wanted |= notices.rescan;
        for folder in notices.removed {
            self.notifier.forget(&folder);
            self.tailer.notice_removed_folder(folder);
        }
        notices.changed.iter().for_each(|path| self.tailer.notice_change(path));
        notices.written.iter().for_each(|path| self.tailer.notice_write(path));
        !stop
    }

    fn scan(&mut self, scan: fn(&mut Tailer, Millis)) {
        let started = thread_time();
        scan(&mut self.tailer, now());
        self.scan_wanted = self.notifier.watch(self.tailer.folders());
        (self.scan_time, self.scanned_at) = (thread_time().saturating_sub(started), Instant::now());
        self.publish_status();
    }

    fn step(&mut self) -> Result<(), Closed> {
        let delivery = self.tailer.step(now());
        if !self.tailer.is_busy() || self.status_due <= Instant::now() {
            self.publish_status();
        }
        delivery.map_or(Ok(()), |delivery| self.inlet.deliver_blocking(delivery))
    }

    fn publish_status(&mut self) {
        let started = thread_time();
        *self.shared.status.lock() = self.tailer.status();
        let pause = thread_time().saturating_sub(started) * STATUS_SHARE;
        self.status_due = Instant::now() + pause.max(STATUS_PERIOD);
    }

    fn next_scan(&self) -> Instant {
        let longest = if self.notifier.is_incomplete() { SHORTEST_PERIOD } else { LONGEST_PERIOD };
        let periodic =
            self.scanned_at + (self.scan_time * IDLE_SHARE).clamp(SHORTEST_PERIOD, longest);
        let asked = self.tailer.scan_due().map(instant).into_iter();
        let wanted =
            asked.chain(self.scan_wanted.then_some(self.scanned_at)).fold(periodic, Instant::min);
        let pause = self.scan_time * if self.tailer.is_catching_up() { 1 } else { BUSY_SHARE };
        wanted.max(self.scanned_at + pause)
    }

    fn rest(&self) {
        let deadline =
            self.tailer.step_due().map(instant).into_iter().fold(self.next_scan(), Instant::min);
        let mut requests = self.shared.requests.lock();
        let (may_catch_up, is_asked) = (!self.tailer.is_catching_up(), !self.waiting.is_empty());
        let is_urgent = |requests: &Requests| {
            requests.stop || may_catch_up && (is_asked || !requests.catch_ups.is_empty())
        };
        let breath = deadline.min(Instant::now() + BREATH);
        self.shared.wake.wait_while_until(&mut requests, |requests| !is_urgent(requests), breath);
        let is_calm = |requests: &mut Requests| !is_urgent(requests) && requests.notices.is_empty();
        self.shared.wake.wait_while_until(&mut requests, is_calm, deadline);
    }
}

fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// A time that has passed becomes an instant that has, too.
fn instant(time: Millis) -> Instant {
    match u64::try_from(time - now()) {
        Ok(wait @ 1..) => Instant::now() + Duration::from_millis(wait),
        _ => Instant::now().checked_sub(BREATH).unwrap_or_else(Instant::now),
    }
}

/// Processor time, so that a scan which was kept waiting does not put off the next one.
fn thread_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(time).unwrap_or_default()
}
