//! Joins two sets of counts by word, as Spark's `join` and its outer forms do.

use std::collections::BTreeMap;
use std::sync::Arc;

use indicatif::ProgressBar;
use smallvec::SmallVec;

use super::{Input, PairsError, read_pairs};
use crate::rank::Word;
use crate::text::TextRules;

/// Which words a join keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum How {
    /// Words that both sides have
    Inner,
    /// Every word of the left side
    Left,
    /// Every word of either side
    Full,
}

/// What one row says about its word.
#[derive(Debug)]
pub struct Value {
    pub label: Option<Box<str>>,
    pub count: u64,
}

/// The rows of both sides by word, each side's in the order in which they were read.
pub struct Join(BTreeMap<Word, [SmallVec<[Value; 1]>; 2]>);

impl Join {
    pub fn read(
        sides: [&[Input]; 2],
        rules: &Arc<TextRules>,
        progress: &ProgressBar,
    ) -> Result<Self, PairsError> {
        let mut join = Self(BTreeMap::new());
        for (side, inputs) in sides.into_iter().enumerate() {
            read_pairs(inputs, rules, progress, |pair, _| {
                let value = Value { label: pair.label.map(Into::into), count: pair.count };
                join.0.entry(pair.word.into()).or_default()[side].push(value);
                Ok::<_, PairsError>(())
            })?;
        }
        Ok(join)
    }

    /// Each left row of a word with each of its right rows, in the order of the words' bytes.
    pub fn rows(&self, how: How) -> impl Iterator<Item = (&str, Option<&Value>, Option<&Value>)> {
        self.0.iter().flat_map(move |(word, [left, right])| {
            or_missing(left, how == How::Full).flat_map(move |left| {
                or_missing(right, how != How::Inner).map(move |right| (word.as_str(), left, right))
            })
        })
    }
}

/// The values, or one `None` if there are none and this side `may_miss`.
fn or_missing(values: &[Value], may_miss: bool) -> impl Iterator<Item = Option<&Value>> {
    values.iter().map(Some).chain((may_miss && values.is_empty()).then_some(None))
}
