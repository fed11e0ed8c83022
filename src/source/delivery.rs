//! What sources hand to the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::text::{Frame, Problem};

/// How much a reader takes from a stream in one turn.
pub const CHUNK_BYTES: usize = 256 << 10;

/// A named source. The number is kept in the state, so it means the same after a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceId(pub u16);

/// One sequence of bytes: a generation of a file, or a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StreamId {
    File(u64),
    Connection(u64),
}

/// When text counts as having arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stamp {
    /// As it reaches the engine.
    Now,
    /// At this Unix second.
    At(i64),
    /// Before its source was watched: it goes to the totals only.
    Backlog,
}

/// The file or peer that text came from.
#[derive(Debug)]
pub struct Origin {
    pub name: String,
    /// Not every user of this machine may read it, so neither may every client.
    pub private: bool,
    reported: AtomicU32,
}

impl Origin {
    pub fn new(name: impl Into<String>, private: bool) -> Arc<Self> {
        Arc::new(Self { name: name.into(), private, reported: AtomicU32::new(0) })
    }

    /// Logs a problem, unless it has been logged for this origin before.
    pub fn report(&self, problem: Problem) {
        let bit = 1 << problem as u32;
        if self.reported.fetch_or(bit, Ordering::Relaxed) & bit == 0 {
            tracing::warn!("{}: {}", self.name, problem.advice());
        }
    }
}

/// A frame, with all that is needed to count it.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub source: SourceId,
    pub origin: Arc<Origin>,
    pub stamp: Stamp,
    pub frame: Frame,
}

/// One step of a source. All of it lands in one batch, and so in one commit.
#[derive(Debug, Default)]
pub struct Delivery {
    pub chunks: Vec<Chunk>,
    /// Replaces (or, with `None`, withdraws) the unfinished text that answers add for a stream.
    /// A stream withdraws it in the delivery that counts that text for good.
    pub held: Vec<(StreamId, Option<Chunk>)>,
    /// Writes (or, with `None`, deletes) the tailer's records, which the store keeps unread.
    pub records: Vec<(u64, Option<Vec<u8>>)>,
    /// Idempotency keys to remember.
    pub keys: Vec<Vec<u8>>,
    /// Problems for the metrics. The source has logged them.
    pub problems: Vec<(SourceId, Problem)>,
}

/// What the engine receives, in order.
#[derive(Debug)]
pub enum Message {
    Deliver(Delivery),
    /// Answered once all that came before it is visible and on disk.
    Commit(oneshot::Sender<()>),
}

/// The engine has stopped.
#[derive(Debug, thiserror::Error)]
#[error("the daemon is stopping")]
pub struct Closed;

/// The way into the engine. Sending waits while the engine is behind.
#[derive(Clone, Debug)]
pub struct Inlet(mpsc::Sender<Message>);

impl Inlet {
    pub fn channel(capacity: usize) -> (Self, mpsc::Receiver<Message>) {
        let (sender, receiver) = mpsc::channel(capacity);
        (Self(sender), receiver)
    }

    pub async fn deliver(&self, delivery: Delivery) -> Result<(), Closed> {
        self.0.send(Message::Deliver(delivery)).await.map_err(|_| Closed)
    }

    /// [`Self::deliver`] for a plain thread.
    pub fn deliver_blocking(&self, delivery: Delivery) -> Result<(), Closed> {
        self.0.blocking_send(Message::Deliver(delivery)).map_err(|_| Closed)
    }

    /// Waits for room first, so that a reader holds no text while the engine is behind.
    pub async fn reserve(&self) -> Result<Reservation<'_>, Closed> {
        self.0.reserve().await.map(Reservation).map_err(|_| Closed)
    }

    /// Waits until all that was delivered before is visible and on disk.
    pub async fn commit(&self) -> Result<(), Closed> {
        let (done, committed) = oneshot::channel();
        self.0.send(Message::Commit(done)).await.map_err(|_| Closed)?;
        committed.await.map_err(|_| Closed)
    }
}

/// Room for one delivery.
#[derive(Debug)]
pub struct Reservation<'a>(mpsc::Permit<'a, Message>);

impl Reservation<'_> {
    pub fn deliver(self, delivery: Delivery) {
        self.0.send(Message::Deliver(delivery));
    }
}
