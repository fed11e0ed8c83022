//! Lets threads take frames from one input in turn.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Opened;
use crate::text::{Frame, Framer};

/// Unpacking one chunk takes less time than this.
const LONGEST_SPIN: Duration = Duration::from_millis(1);

/// What a reader keeps of its input.
pub(super) trait InputState {
    /// `None` unless an input is open.
    fn open(&mut self) -> Option<(&mut Opened, &mut Framer)>;
}

#[derive(Default)]
pub(super) struct Turns<R> {
    reading: Mutex<R>,
    /// Signalled when a chunk has come back, or the input is closed.
    changed: Condvar,
    has_spinner: AtomicBool,
}

impl<R: InputState> Turns<R> {
    /// One of the threads that wait stays awake. Unpacking is the slowest step for an archive, and
    /// would stand still while the next thread wakes.
    pub fn lock(&self) -> MutexGuard<'_, R> {
        if self.reading.is_locked() && !self.has_spinner.swap(true, Relaxed) {
            let start = Instant::now();
            while self.reading.is_locked() && start.elapsed() < LONGEST_SPIN {
                std::thread::yield_now();
            }
            self.has_spinner.store(false, Relaxed);
        }
        self.reading.lock()
    }

    /// The next frame of the input that is open. The lock is let go while a plain file is read.
    pub fn next_frame(&self, reading: &mut MutexGuard<R>) -> io::Result<Option<Frame>> {
        loop {
            let claim = reading.open().and_then(|(opened, _)| opened.claim());
            let chunk = claim.map(|claim| MutexGuard::unlocked(reading, || claim.read()));
            self.changed.wait_while(reading, |reading| {
                reading.open().is_some_and(|(opened, _)| !opened.is_turn_of(chunk.as_ref()))
            });
            self.wake();
            let Some((opened, framer)) = reading.open() else { return Ok(None) };
            let Some(chunk) = chunk else { return opened.next_frame(framer) };
            if let Some(frame) = opened.frame_of(chunk, framer)? {
                return Ok(Some(frame));
            }
        }
    }

    /// Whoever closes an input calls this, with the lock held.
    pub fn wake(&self) {
        self.changed.notify_all();
    }
}
