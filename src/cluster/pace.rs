//! Makes publishing give way to counting, since the server may share this machine's cores.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// While counting is busy, publishing rests this many times as long as it has worked.
const REST_PER_WORK: u32 = 7;
/// Counting is busy while it takes more than one in this many of its threads' time.
const BUSY_SHARE: u32 = 4;
/// How often a rest looks whether it is still needed.
const NAP: Duration = Duration::from_millis(50);
/// Well within the lease that a heartbeat renews.
const LONGEST_REST: Duration = Duration::from_secs(3);

/// It belongs to one thread, and measures all the others.
pub struct Pace {
    workers: u32,
    since: Instant,
    others: Duration,
}

impl Pace {
    pub fn new(workers: usize) -> Self {
        Self { workers: workers as u32, since: Instant::now(), others: others() }
    }

    /// Work starts now.
    pub fn resume(&mut self) {
        (self.since, self.others) = (Instant::now(), others());
    }

    pub fn rest(&mut self) {
        let until = Instant::now() + LONGEST_REST.min(self.since.elapsed() * REST_PER_WORK);
        while self.is_busy() && Instant::now() < until {
            self.resume();
            std::thread::sleep(NAP);
        }
        self.resume();
    }

    fn is_busy(&self) -> bool {
        others().saturating_sub(self.others) * BUSY_SHARE > self.since.elapsed() * self.workers
    }
}

/// The processor time of the process's other threads.
fn others() -> Duration {
    let time = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    time(ClockId::ProcessCPUTime).saturating_sub(time(ClockId::ThreadCPUTime))
}
