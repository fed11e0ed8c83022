//! Which counts a question is about.

use std::ops::Range;
use std::sync::Arc;

use regex::Regex;

use crate::source::SourceId;
use crate::store::Label;
use crate::token::{Kind, Lexicon};

/// A column of the cache: the totals, or one configured window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View(pub usize);

impl View {
    pub const TOTALS: Self = Self(0);

    pub fn of_window(index: usize) -> Self {
        Self(index + 1)
    }
}

/// A span of time and some sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    pub times: Range<i64>,
    /// The column that holds the same span, if there is one.
    pub view: Option<View>,
    pub source: Option<SourceId>,
}

impl Slice {
    pub const EVERYTHING: Self =
        Self { times: i64::MIN..i64::MAX, view: Some(View::TOTALS), source: None };

    pub fn holds(&self, label: &Label) -> bool {
        self.times.contains(&label.from) && self.source.is_none_or(|source| source == label.source)
    }
}

/// The words that a listing shows.
#[derive(Clone, Debug)]
pub struct Filter {
    pub lexicon: Arc<Lexicon>,
    /// `None` is every kind.
    pub kind: Option<Kind>,
    pub glob: Option<Regex>,
}

impl Filter {
    /// What a listing shows by default.
    pub fn words(lexicon: Arc<Lexicon>) -> Self {
        Self { lexicon, kind: Some(Kind::Word), glob: None }
    }

    /// Words that were counted under earlier settings, and no longer are, are not shown.
    pub fn shows(&self, word: &str) -> bool {
        self.kind.is_none_or(|kind| self.lexicon.tokenizer.kind(word.as_bytes()) == kind)
            && self.glob.as_ref().is_none_or(|glob| glob.is_match(word))
            && self.lexicon.counts(word.as_bytes())
    }
}
