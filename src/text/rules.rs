//! How one source's bytes are to be read.

use std::sync::Arc;

use encoding_rs::{Encoding, ISO_2022_JP, UTF_8};
use jiff::tz::TimeZone;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::format::value::{Scalar, leads_to};
use super::time::TimeRules;
use crate::token::{Splitter, Tokenizer};

/// The layout of a source's lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Each line is judged by itself.
    Auto,
    Plain,
    Json,
    Docker,
    Cri,
    Syslog,
    Logfmt,
    Access,
    Csv,
    Pairs,
}

impl Format {
    pub const ALL: [Self; 10] = [
        Self::Auto,
        Self::Plain,
        Self::Json,
        Self::Docker,
        Self::Cri,
        Self::Syslog,
        Self::Logfmt,
        Self::Access,
        Self::Csv,
        Self::Pairs,
    ];

    /// What to write after `--format` to choose it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Plain => "plain",
            Self::Json => "json",
            Self::Docker => "docker",
            Self::Cri => "cri",
            Self::Syslog => "syslog",
            Self::Logfmt => "logfmt",
            Self::Access => "access",
            Self::Csv => "csv",
            Self::Pairs => "pairs",
        }
    }

    pub(super) fn has_containers(self) -> bool {
        matches!(self, Self::Auto | Self::Docker | Self::Cri)
    }
}

/// The format, filters and encoding of one source.
#[derive(Clone, Debug)]
pub struct TextRules {
    pub tokenizer: Tokenizer,
    pub format: Format,
    /// Under [`Format::Syslog`], a line with no header is no fault, and is judged by itself.
    pub header_is_optional: bool,
    /// The names, or dotted paths, of the fields to count; empty means all of them.
    pub fields: Vec<String>,
    /// A line counts if it matches any of these, or if there are none.
    pub include: Vec<Regex>,
    /// A line that matches any of these does not count.
    pub exclude: Vec<Regex>,
    /// Applies unless the stream starts with a byte-order mark.
    pub encoding: &'static Encoding,
    /// How a daemon reads timestamps.
    pub time: Arc<TimeRules>,
    /// Whether a daemon counts live text at its own timestamps too.
    pub event_time: bool,
    /// Whether framers follow events, so that the messages of each frame can be counted.
    pub messages: bool,
    /// A daemon counts the lines that each of these finds, under its name.
    pub matches: Vec<(Arc<str>, Regex)>,
}

impl TextRules {
    /// The defaults that go with a tokenizer.
    pub fn new(tokenizer: Tokenizer) -> Self {
        let format = if tokenizer.has_kinds() { Format::Auto } else { Format::Plain };
        Self {
            tokenizer,
            format,
            header_is_optional: false,
            fields: vec![],
            include: vec![],
            exclude: vec![],
            encoding: UTF_8,
            time: Arc::new(TimeRules::in_zone(TimeZone::UTC)),
            event_time: false,
            messages: false,
            matches: vec![],
        }
    }

    pub fn has_filters(&self) -> bool {
        !(self.include.is_empty() && self.exclude.is_empty())
    }

    pub(super) fn admits(&self, line: &str) -> bool {
        let matches = |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(line));
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }

    /// Whether the value that `keys` lead to counts.
    #[inline]
    pub(super) fn picks(&self, keys: &[Scalar]) -> bool {
        self.fields.is_empty() || self.fields.iter().any(|field| leads_to(field, keys))
    }

    /// Whether each picked field is one token.
    #[inline]
    pub(super) fn takes_fields_whole(&self) -> bool {
        self.tokenizer.splitter() == Splitter::Whole && !self.fields.is_empty()
    }

    /// Whether no line counts just as it stands, so that each must be read whole.
    pub(super) fn judges_every_line(&self) -> bool {
        self.has_filters() || self.picks_apart_every_line()
    }

    pub(super) fn picks_apart_every_line(&self) -> bool {
        !self.fields.is_empty() || !matches!(self.format, Format::Auto | Format::Plain)
    }
}

/// Why an `--encoding` is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadEncoding {
    #[error("unknown encoding {0:?}; use a label such as utf-8, utf-16le, windows-1252 or gbk")]
    Unknown(String),
    #[error("{0} has shift states, so it cannot be read in pieces; convert the text with iconv")]
    Shifting(String),
    #[error("UTF-32 is known by its byte-order mark; without one, convert the text with iconv")]
    Utf32,
}

/// The encoding that a WHATWG label names, if a framer can cut it.
pub fn encoding_for_label(label: &str) -> Result<&'static Encoding, BadEncoding> {
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        None if label.to_ascii_lowercase().replace('-', "").starts_with("utf32") => {
            Err(BadEncoding::Utf32)
        }
        None => Err(BadEncoding::Unknown(label.into())),
        Some(encoding) if encoding == ISO_2022_JP => Err(BadEncoding::Shifting(label.into())),
        Some(encoding) => Ok(encoding),
    }
}
