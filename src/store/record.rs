//! What a commit holds, and the stored form of its parts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::error::StoreError;
use crate::history::SUM_LEVEL;
use crate::model::{Coverage, CursorKey, KeySpace, Leaps, PaneMeta, SourceId, StreamId, Volume};
use crate::run::{Block, Pane, Run};

/// Cursors to write or, with `None`, to delete.
pub type Cursors = BTreeMap<CursorKey, Option<Vec<u8>>>;

/// What a cursor takes in a map or a list, beside its bytes.
pub const CURSOR_BYTES: usize = 80;

/// When a commit was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// A Unix second.
    pub time: i64,
    /// Seconds that daemons have run on this state. Idempotency keys age by it, so that a step of
    /// the system's clock does not expire them.
    pub uptime: i64,
    pub leaps: Leaps,
}

/// All that becomes durable together.
#[derive(Clone, Copy, Debug)]
pub struct Commit<'a> {
    pub moment: Moment,
    /// The panes of the last commit, or any others with the same sums.
    pub earlier: &'a [Pane],
    /// What has been counted since. The runs are in memory.
    pub added: &'a [Pane],
    pub cursors: &'a Cursors,
    pub keys: &'a [Vec<u8>],
    /// Whether the stamps of the earlier panes have moved since the last commit.
    pub restamped: bool,
    /// Whether it must be a checkpoint, which leaves no journal.
    pub checkpoint: bool,
}

/// What the last checkpoint says of itself.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Checkpoint {
    /// `None` until there has been a commit.
    pub moment: Option<Moment>,
    /// Drawn at random. It tells this checkpoint's journal from one that an earlier one left.
    pub epoch: u64,
}

/// A [`PaneMeta`] and the size of its run.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PaneRecord {
    space: KeySpace,
    source: SourceId,
    from: i64,
    to: i64,
    stream: Option<StreamId>,
    step: i64,
    shift: i64,
    pub run_bytes: u64,
    /// Lines, bytes, and the tokens of each kind. Later releases may add to the list, and what a
    /// list lacks is zero.
    amounts: Vec<u64>,
}

impl PaneRecord {
    pub fn of(pane: &Pane) -> Self {
        let PaneMeta { space, source, from, to, volume, stream, step, shift } = pane.meta;
        let amounts = volume.amounts().collect();
        Self { space, source, from, to, stream, step, shift, run_bytes: pane.run.bytes, amounts }
    }

    pub fn meta(&self) -> PaneMeta {
        let Self { space, source, from, to, stream, step, shift, .. } = *self;
        let volume = Volume::from_amounts(&self.amounts);
        PaneMeta { space, source, from, to, volume, stream, step, shift }
    }
}

/// A pane with its blocks, each as its last word and its data.
type WholePane<'a> = (PaneRecord, Vec<(&'a [u8], &'a [u8])>);

/// A pane whose run is in memory, as one record.
pub fn encode_pane(pane: &Pane) -> Vec<u8> {
    let blocks = pane.run.resident_blocks();
    let blocks = blocks.iter().map(|block| (&block.last_word[..], &block.data[..])).collect();
    encode::<WholePane<'_>>(&(PaneRecord::of(pane), blocks))
}

pub fn decode_pane(bytes: &[u8]) -> Result<Pane, StoreError> {
    let (record, blocks): WholePane<'_> = postcard::from_bytes(bytes)?;
    let zstd_level = (record.space == KeySpace::HISTORY).then_some(SUM_LEVEL);
    let block = |(last_word, data): (&[u8], &[u8])| Block {
        zstd_level,
        ..Block::read(last_word.into(), data.into())
    };
    let run = Run::of_blocks(blocks.into_iter().map(block).map(Arc::new).collect());
    Ok(Pane { meta: record.meta(), run })
}

pub(super) fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    postcard::to_stdvec(value).expect("records hold nothing that postcard refuses")
}

/// Decodes the same bytes as each kind of record, for the fuzzer. It never panics.
pub fn check_records(bytes: &[u8]) {
    let _ = decode_pane(bytes).map(|it| (it.run.get("word"), Pane::sum(&[it.clone(), it])));
    crate::history::check_forms(bytes);
    let _ = serde_json::from_slice::<(Checkpoint, Coverage)>(bytes);
}
