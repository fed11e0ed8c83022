//! What inputs hand to the engine.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use crate::model::{InputId, Origin, SequenceId, Severity, SourceId, Stamp};
use crate::text::time::Seed;
use crate::text::{Frame, Problem};

/// How much a reader takes from a stream in one turn.
pub const CHUNK_BYTES: usize = 256 << 10;

/// A frame, with all that is needed to count it.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub source: SourceId,
    pub origin: Arc<Origin>,
    pub stamp: Stamp,
    pub frame: Frame,
    pub labels: Labels,
}

/// What an input knows of the lines in a chunk.
#[derive(Clone, Debug)]
pub struct Labels {
    /// The lasting name of their log.
    pub stream: Arc<str>,
    /// Whether a line with a syslog header belongs to the stream `host/program` instead.
    pub by_sender: bool,
    /// It is used for all text under `--event-time`, and otherwise for text that is not live.
    pub time: OwnTime,
    /// It overrides what the lines say of themselves.
    pub severity: Option<Severity>,
    /// How many bytes of their file are known to come after them.
    pub unread: u64,
}

impl Labels {
    /// Lines of which only the stream is known.
    pub fn of(stream: impl Into<Arc<str>>) -> Self {
        Self {
            stream: stream.into(),
            by_sender: false,
            time: OwnTime::Unknown,
            severity: None,
            unread: 0,
        }
    }
}

/// When some lines were written, by their own account.
#[derive(Clone, Debug)]
pub enum OwnTime {
    Unknown,
    /// All of them at this Unix second.
    At(i64),
    /// Each at its timestamp, which is read with this seed.
    Written(Box<Seed>),
}

/// One step of an input. All of it lands in one batch, and so in one commit.
#[derive(Debug, Default)]
pub struct Delivery {
    /// Whose cursors `records` are. The [`Inlet`] fills it in.
    pub input: InputId,
    pub chunks: Vec<Chunk>,
    /// Replaces (or, with `None`, withdraws) the unfinished text that answers add for a stream.
    /// A stream withdraws it in the delivery that counts that text for good.
    pub held: Vec<(SequenceId, Option<Chunk>)>,
    /// Writes (or, with `None`, deletes) the input's cursors, which the store keeps unread.
    pub records: Vec<(u64, Option<Vec<u8>>)>,
    /// Idempotency keys to remember.
    pub keys: Vec<Vec<u8>>,
    /// Problems for the metrics. The input has logged them.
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
pub struct Inlet {
    queue: mpsc::Sender<Message>,
    input: InputId,
}

impl Inlet {
    pub fn channel(capacity: usize) -> (Self, mpsc::Receiver<Message>) {
        let (queue, receiver) = mpsc::channel(capacity);
        (Self { queue, input: InputId::default() }, receiver)
    }

    /// The way in for one input, whose cursors are kept apart from all others'.
    pub fn of(&self, input: InputId) -> Self {
        Self { queue: self.queue.clone(), input }
    }

    pub async fn deliver(&self, delivery: Delivery) -> Result<(), Closed> {
        self.reserve().await.map(|room| room.deliver(delivery))
    }

    /// [`Self::deliver`] for a plain thread.
    pub fn deliver_blocking(&self, delivery: Delivery) -> Result<(), Closed> {
        let delivery = Delivery { input: self.input, ..delivery };
        self.queue.blocking_send(Message::Deliver(delivery)).map_err(|_| Closed)
    }

    /// [`Self::commit`] for a plain thread.
    pub fn commit_blocking(&self) -> Result<(), Closed> {
        let (done, committed) = oneshot::channel();
        self.queue.blocking_send(Message::Commit(done)).map_err(|_| Closed)?;
        committed.blocking_recv().map_err(|_| Closed)
    }

    /// Waits for room first, so that a reader holds no text while the engine is behind.
    pub async fn reserve(&self) -> Result<Reservation<'_>, Closed> {
        let permit = self.queue.reserve().await.map_err(|_| Closed)?;
        Ok(Reservation { permit, input: self.input })
    }

    /// Waits until all that was delivered before is visible and on disk.
    pub async fn commit(&self) -> Result<(), Closed> {
        let (done, committed) = oneshot::channel();
        self.queue.send(Message::Commit(done)).await.map_err(|_| Closed)?;
        committed.await.map_err(|_| Closed)
    }
}

/// Room for one delivery.
#[derive(Debug)]
pub struct Reservation<'a> {
    permit: mpsc::Permit<'a, Message>,
    input: InputId,
}

impl Reservation<'_> {
    pub fn deliver(self, delivery: Delivery) {
        self.permit.send(Message::Deliver(Delivery { input: self.input, ..delivery }));
    }
}
