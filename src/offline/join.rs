//! Joins two sets of counts by word, as Spark's `join` and its outer forms do.

use std::ops::Range;
use std::sync::Arc;

use indicatif::ProgressBar;
use parking_lot::Mutex;

use super::pairs::read_pairs_into;
use super::sort::{Sorted, Sorter, text};
use super::{Input, Memory, OfflineError};
use crate::run::{BadBlock, Merge, Run, RunError};
use crate::text::TextRules;
use crate::token::search::first_near;

/// After the word and a NUL, a key has its side, so that a word's right rows come before its left.
const RIGHT: u8 = 0;
const LEFT: u8 = 1;
/// A worker hands its rows over when they take this much.
const BATCH_BYTES: usize = 256 << 10;
/// What a row that is held takes beside its label.
const ROW_BYTES: usize = 48;

/// Which words a join keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    /// Words that both sides have.
    Inner,
    /// Every word of the left side.
    Left,
    /// Every word of either side.
    Full,
}

/// What one row says about its word.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    pub label: Option<&'a str>,
    pub count: u64,
}

/// The rows of both sides, in blocks that any thread can visit.
pub struct Joined {
    rows: Sorted,
    how: How,
    memory: Arc<Memory>,
}

/// Reads and sorts both sides.
pub fn join(
    [left, right]: [&[Input]; 2],
    rules: &Arc<TextRules>,
    how: How,
    (workers, memory): (usize, &Arc<Memory>),
    progress: &ProgressBar,
) -> Result<Joined, OfflineError> {
    let sorter = Mutex::new(Sorter::new(memory));
    let batch = |_| Sorter::holding(memory, usize::MAX);
    let batches = (0..memory.workers(workers)).map(batch).collect();
    let read =
        [(LEFT, left), (RIGHT, right)].into_iter().try_fold(batches, |batches, (side, inputs)| {
            read_pairs_into(batches, (inputs, rules, progress), |batch, pair, position| {
                let mut middle = [0, side, 0, 0, 0, 0, 0, 0, 0, 0, pair.label.is_some().into()];
                middle[2..10].copy_from_slice(&position.order.to_be_bytes());
                let label = pair.label.unwrap_or_default();
                batch.push(&[pair.word.as_bytes(), &middle, label.as_bytes()], pair.count, 0)?;
                if batch.bytes() >= BATCH_BYTES {
                    sorter.lock().append(batch)?;
                }
                Ok(())
            })
        });
    progress.finish_and_clear();
    let (mut batches, mut sorter) = (read?, sorter.into_inner());
    batches.iter_mut().try_for_each(|batch| sorter.append(batch))?;
    Ok(Joined { rows: sorter.sort()?, how, memory: memory.clone() })
}

impl Joined {
    pub fn blocks(&self) -> usize {
        self.rows.blocks()
    }

    /// Visits each left row of a word with each of its right rows, in the order of the words' bytes
    /// and then in that in which the rows were read.
    pub fn visit<E: From<OfflineError>>(
        &self,
        blocks: Range<usize>,
        mut visit: impl FnMut(&str, Option<Value>, Option<Value>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (how, memory) = (self.how, &self.memory);
        let (mut word, mut rights, mut has_left) = (String::new(), RightRows::new(memory), false);
        let mut take = |row: Option<Row>| {
            if row.as_ref().is_none_or(|row| row.word != word.as_bytes()) {
                if how == How::Full && !has_left {
                    rights.each(|right| visit(&word, None, Some(right)))?;
                }
                rights.clear();
                has_left = false;
                let next = text(row.as_ref().map_or(&[], |row| row.word));
                next.map_err(OfflineError::from)?.clone_into(&mut word);
            }
            match row {
                None => Ok(()),
                Some(row) if row.side == RIGHT => {
                    Ok(rights.push(&row).map_err(OfflineError::from)?)
                }
                Some(row) if rights.is_empty() && how != How::Inner => {
                    visit(&word, Some(row.value), None)
                }
                Some(row) => {
                    has_left = true;
                    rights.each(|right| visit(&word, Some(row.value), Some(right)))
                }
            }
        };
        let have_one_word = |a: &[u8], b: &[u8]| split_key(a).0 == split_key(b).0;
        self.rows
            .visit(blocks, have_one_word, |key, count, _| take(Some(Row::decode(key, count)?)))?;
        take(None)
    }
}

/// A key's word, and its rest.
#[inline]
fn split_key(key: &[u8]) -> (&[u8], &[u8]) {
    key.split_at(first_near(key, [0; 2]).unwrap_or(key.len()))
}

struct Row<'a> {
    word: &'a [u8],
    /// The key after the word.
    rest: &'a [u8],
    side: u8,
    value: Value<'a>,
}

impl<'a> Row<'a> {
    #[inline]
    fn decode(key: &'a [u8], count: u64) -> Result<Self, OfflineError> {
        let (word, rest) = split_key(key);
        let Some((&[_, side, .., has_label], label)) = rest.split_first_chunk::<11>() else {
            return Err(RunError::from(BadBlock).into());
        };
        let label = (has_label == 1).then(|| text(label)).transpose()?;
        Ok(Self { word, rest, side, value: Value { label, count } })
    }
}

/// The right rows of one word, which are gone through once for each of its left rows.
struct RightRows<'a> {
    memory: &'a Memory,
    /// The first rows, if there are too many to hold.
    runs: Vec<Arc<Run>>,
    /// The others' keys without their word, and where each is, with its count.
    keys: Vec<u8>,
    held: Vec<(Range<usize>, u64)>,
}

impl<'a> RightRows<'a> {
    fn new(memory: &'a Memory) -> Self {
        Self { memory, runs: Vec::new(), keys: Vec::new(), held: Vec::new() }
    }

    fn push(&mut self, row: &Row) -> Result<(), RunError> {
        self.held.push((self.keys.len()..self.keys.len() + row.rest.len(), row.value.count));
        self.keys.extend_from_slice(row.rest);
        if 2 * self.keys.len() + self.held.len() * ROW_BYTES > self.memory.stage_bytes() {
            let size = (self.keys.len(), self.held.len());
            let records = self
                .held
                .drain(..)
                .map(|(key, count)| (&self.keys[key], count, Default::default()));
            self.runs.push(self.memory.write_run(size, records)?);
            self.keys.clear();
        }
        Ok(())
    }

    fn each<E: From<OfflineError>>(
        &self,
        mut visit: impl FnMut(Value) -> Result<(), E>,
    ) -> Result<(), E> {
        if !self.runs.is_empty() {
            let mut merge = Merge::new(&self.runs, &[]).map_err(OfflineError::from)?;
            while let Some((key, count, _)) = merge.next_total().map_err(OfflineError::from)? {
                visit(Row::decode(key, count)?.value)?;
            }
        }
        self.held
            .iter()
            .try_for_each(|(key, count)| visit(Row::decode(&self.keys[key.clone()], *count)?.value))
    }

    fn is_empty(&self) -> bool {
        self.held.is_empty() && self.runs.is_empty()
    }

    fn clear(&mut self) {
        self.runs.clear();
        self.held.clear();
        self.keys.clear();
    }
}
