//! Makes blocks of output on all cores, and writes them in order.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};

use crate::offline::on_threads;

/// A block that outgrows this waits for its turn, so that no more of it is held.
const MOST_HELD: usize = 1 << 20;

struct SharedOutput<W> {
    out: W,
    /// The block that may be written. After a failure there is none.
    present: Option<usize>,
}

/// Where one thread writes its present block.
pub struct BlockWriter<'a, W> {
    turns: &'a (Mutex<SharedOutput<W>>, Condvar),
    block: usize,
    held: Vec<u8>,
}

/// Has `write` make each of the `blocks`. The error is that of the first one that failed.
pub fn write_in_order<W: Write + Send, E: From<io::Error> + Send>(
    out: W,
    blocks: Range<usize>,
    write: impl Fn(usize, &mut BlockWriter<W>) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let turns = (Mutex::new(SharedOutput { out, present: Some(blocks.start) }), Condvar::new());
    let next = AtomicUsize::new(blocks.start);
    let work = || {
        let mut writer = BlockWriter { turns: &turns, block: 0, held: Vec::new() };
        loop {
            writer.block = next.fetch_add(1, Relaxed);
            if writer.block >= blocks.end {
                return None;
            }
            let outcome = write(writer.block, &mut writer).and_then(|()| Ok(writer.flush()?));
            writer.end_turn(outcome.is_ok());
            if let Err(error) = outcome {
                return Some((writer.block, error));
            }
        }
    };
    // A thread that waits for its turn must not be one of those that sort.
    let threads = 0..rayon::current_num_threads().min(blocks.len());
    let failure = on_threads(threads, |_| work()).into_iter().flatten().min_by_key(|it| it.0);
    failure.map_or(Ok(()), |(_, error)| Err(error))
}

impl<W> BlockWriter<'_, W> {
    fn wait(&self) -> parking_lot::MutexGuard<'_, SharedOutput<W>> {
        let mut turns = self.turns.0.lock();
        self.turns.1.wait_while(&mut turns, |it| it.present.is_some_and(|it| it != self.block));
        turns
    }

    fn end_turn(&self, has_succeeded: bool) {
        let mut turns = self.wait();
        turns.present = turns.present.filter(|_| has_succeeded).map(|block| block + 1);
        self.turns.1.notify_all();
    }
}

impl<W: Write> Write for BlockWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.held.extend_from_slice(bytes);
        if self.held.len() > MOST_HELD { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut turns = self.wait();
        turns.present.ok_or(io::ErrorKind::Other)?;
        turns.out.write_all(&self.held)?;
        drop(turns);
        self.held.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_of_any_size_are_written_in_order_up_to_the_first_failure() {
        let bytes = |block: usize| vec![block as u8; [0, 7, MOST_HELD][block % 3]];
        for failing in [9, 20] {
            let mut out = Vec::new();
            let outcome = write_in_order(&mut out, 2..20, |block, out| match block < failing {
                true => (0..2).try_for_each(|_| out.write_all(&bytes(block))),
                false => Err(io::Error::other(block.to_string())),
            });
            assert_eq!(outcome.err().map(|it| it.to_string()), (failing == 9).then(|| "9".into()));
            assert!(out == (2..failing).map(|it| bytes(it).repeat(2)).collect::<Vec<_>>().concat());
        }
    }
}
