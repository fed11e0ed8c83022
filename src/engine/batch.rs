//! The unit of truth: counts and the read positions that go with them. A batch becomes visible
//! whole, and is stored whole.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::source::{Chunk, Delivery, SourceId, Stamp, StreamId};
use crate::store::{Run, Volume};
use crate::tally::Example;
use crate::text::{Problem, Problems};

/// What one worker counted for one source and stamp.
#[derive(Debug)]
pub struct Part {
    pub source: SourceId,
    pub stamp: Stamp,
    pub volume: Volume,
    pub problems: Problems,
    pub run: Arc<Run>,
    /// Empty, or in the run's order.
    pub examples: Vec<Option<Arc<Example>>>,
}

/// What must reach the store with the counts, and who waits for that.
#[derive(Debug, Default)]
pub struct Receipts {
    pub positions: BTreeMap<u64, Option<Vec<u8>>>,
    /// The encoded words of files' unfinished lines.
    pub held: BTreeMap<u64, Option<Vec<u8>>>,
    pub keys: Vec<Vec<u8>>,
    pub waiters: Vec<oneshot::Sender<()>>,
}

impl Receipts {
    pub fn append(&mut self, later: Self) {
        self.positions.extend(later.positions);
        self.held.extend(later.held);
        self.keys.extend(later.keys);
        self.waiters.extend(later.waiters);
    }

    pub fn has_news(&self) -> bool {
        !self.positions.is_empty() || !self.held.is_empty() || !self.keys.is_empty()
    }
}

#[derive(Debug, Default)]
pub struct Batch {
    pub parts: Vec<Part>,
    pub held: HashMap<StreamId, Option<Chunk>>,
    pub problems: Vec<(SourceId, Problem)>,
    pub receipts: Receipts,
}

impl Batch {
    /// Takes in a delivery, all but its chunks: the caller has those counted into `parts`.
    #[must_use]
    pub fn absorb(&mut self, delivery: Delivery) -> Vec<Chunk> {
        self.held.extend(delivery.held);
        self.problems.extend(delivery.problems);
        self.receipts.positions.extend(delivery.records);
        self.receipts.keys.extend(delivery.keys);
        delivery.chunks
    }
}
