//! The two records that say what the store's runs mean. Both are postcard.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::source::SourceId;
use crate::token::{ByKind, Kind, Tokenizer};
use crate::window::Window;

/// The time of text that was there before its source was watched. No window reaches back to it.
pub const BACKLOG: i64 = 0;

/// How much text there was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    pub lines: u64,
    pub bytes: u64,
    pub tokens: ByKind,
}

impl Volume {
    pub fn merge(&mut self, other: &Self) {
        self.lines = self.lines.saturating_add(other.lines);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.tokens.merge(&other.tokens);
    }
}

/// Whose text a run holds, and from when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub source: SourceId,
    /// The earliest stamp, in Unix seconds. It alone decides which windows hold the run.
    pub from: i64,
    /// The latest stamp.
    pub to: i64,
    pub volume: Volume,
}

impl Label {
    pub fn merge(mut self, other: Self) -> Self {
        (self.from, self.to) = (self.from.min(other.from), self.to.max(other.to));
        self.volume.merge(&other.volume);
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub run: u64,
    pub bytes: u64,
    pub label: Label,
}

/// The runs that make up the counts. Every commit writes it whole, so a commit that was reported
/// as failed, but did reach the disk, is harmless.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// When it was committed, unless nothing has been yet.
    pub time: Option<i64>,
    pub runs: Vec<Listed>,
}

/// What has been counted, and since when. It is written at start-up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub tokenizer: Tokenizer,
    pub created: i64,
    /// Every source there has been. A [`SourceId`] is an index into this.
    pub sources: Vec<String>,
    /// Each window, and the time from which it is complete.
    pub windows: Vec<(Window, i64)>,
    /// Since when all ids are counted, if they are.
    pub ids_since: Option<i64>,
    /// Watched ids and former stopwords, and since when each is counted.
    pub words_since: BTreeMap<String, i64>,
    pub watched: Vec<String>,
    pub stopwords: BTreeSet<Vec<u8>>,
    /// Drawn when the state is made. It tells a fleet one node's counts from another's.
    pub identity: u64,
}

impl Coverage {
    /// Since when a word has been counted, if not from the start.
    pub fn counted_since(&self, word: &str) -> Option<i64> {
        let as_id = self.ids_since.filter(|_| self.tokenizer.kind(word.as_bytes()) == Kind::Id);
        self.words_since.get(word).copied().or(as_id).filter(|&since| since > self.created)
    }
}

/// What a file's unfinished last line would count as. A daemon works that out afresh from the
/// read position; this is for readers of a stopped one's state, who lack its text options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldWords {
    pub label: Label,
    pub words: Vec<(String, u64)>,
}
