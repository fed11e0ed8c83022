//! The unit of truth: counts and the cursors that go with them. A batch becomes visible whole, and
//! is stored whole.

use std::collections::HashMap;

use foldhash::HashSet;
use tokio::sync::oneshot;

use super::part::Part;
use super::past::{PastBytes, PastText};
use crate::input::{Chunk, Delivery};
use crate::model::{CursorKey, SequenceId, SourceId};
use crate::run::Pane;
use crate::store::{CURSOR_BYTES, Cursors};
use crate::text::Problem;

/// What waits for a commit, and who waits for that.
#[derive(Debug, Default)]
pub struct Uncommitted {
    /// The ids of the new panes' runs.
    pub runs: HashSet<u64>,
    pub cursors: Cursors,
    pub keys: Vec<Vec<u8>>,
    pub waiters: Vec<oneshot::Sender<()>>,
    /// The memory that the runs, cursors and keys take.
    pub bytes: usize,
}

impl Uncommitted {
    pub fn add_pane(&mut self, pane: &Pane) {
        self.runs.insert(pane.run.id);
        self.bytes += pane.block_bytes();
    }

    pub fn set_cursor(&mut self, key: CursorKey, cursor: Option<Vec<u8>>) {
        self.bytes += cursor_bytes(&cursor);
        self.bytes -= self.cursors.insert(key, cursor).as_ref().map_or(0, cursor_bytes);
    }

    pub fn append(&mut self, later: Self) {
        self.bytes += later.bytes - later.cursors.values().map(cursor_bytes).sum::<usize>();
        later.cursors.into_iter().for_each(|(key, cursor)| self.set_cursor(key, cursor));
        self.runs.extend(later.runs);
        self.keys.extend(later.keys);
        self.waiters.extend(later.waiters);
    }

    pub fn has_news(&self) -> bool {
        self.bytes > 0
    }
}

fn cursor_bytes(cursor: &Option<Vec<u8>>) -> usize {
    CURSOR_BYTES + cursor.as_ref().map_or(0, Vec::capacity)
}

#[derive(Debug, Default)]
pub struct Batch {
    pub parts: Vec<Part>,
    pub held: HashMap<SequenceId, Option<Chunk>>,
    pub problems: Vec<(SourceId, Problem)>,
    pub past_bytes: PastBytes,
    pub uncommitted: Uncommitted,
}

impl Batch {
    /// Takes in a delivery, all but its chunks: the caller has those counted into `parts`.
    #[must_use]
    pub fn absorb(&mut self, delivery: Delivery, past: &PastText) -> Vec<Chunk> {
        delivery.chunks.iter().for_each(|chunk| past.take(chunk, &mut self.past_bytes));
        self.held.extend(delivery.held);
        self.problems.extend(delivery.problems);
        for (key, cursor) in delivery.records {
            self.uncommitted.set_cursor((delivery.input, key), cursor);
        }
        for key in delivery.keys {
            self.uncommitted.bytes += CURSOR_BYTES + key.len();
            self.uncommitted.keys.push(key);
        }
        delivery.chunks
    }
}
