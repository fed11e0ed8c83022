//! How one source's bytes are to be read.

use encoding_rs::{Encoding, ISO_2022_JP, UTF_8};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::token::Tokenizer;

/// The layout of a source's lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Judges each line: JSON, Docker, CRI or plain
    Auto,
    /// Every line is text as it stands
    Plain,
    /// One JSON object per line
    Json,
    /// Docker's json-file log driver
    Docker,
    /// The log files of containerd and CRI-O
    Cri,
    /// RFC 3164 or RFC 5424 messages, in either TCP framing
    Syslog,
    /// Existing counts, such as word,3 or ('word', 3); the word is taken as written
    Pairs,
}

/// The format, filters and encoding of one source.
#[derive(Clone, Debug)]
pub struct TextRules {
    pub tokenizer: Tokenizer,
    pub format: Format,
    /// Dotted paths of the JSON values to count; empty means all of them.
    pub fields: Vec<String>,
    /// A line counts if it matches any of these, or if there are none.
    pub include: Vec<Regex>,
    /// A line that matches any of these does not count.
    pub exclude: Vec<Regex>,
    /// Applies unless the stream starts with a byte-order mark.
    pub encoding: &'static Encoding,
}

impl TextRules {
    /// The defaults that go with a tokenizer.
    pub fn new(tokenizer: Tokenizer) -> Self {
        let format = match tokenizer {
            Tokenizer::Words => Format::Auto,
            Tokenizer::Whitespace => Format::Plain,
        };
        Self {
            tokenizer,
            format,
            fields: vec![],
            include: vec![],
            exclude: vec![],
            encoding: UTF_8,
        }
    }

    pub(super) fn has_filters(&self) -> bool {
        !(self.include.is_empty() && self.exclude.is_empty())
    }

    pub(super) fn admits(&self, line: &str) -> bool {
        let matches = |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(line));
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }

    /// Whether no line can be judged before its end.
    pub(super) fn reads_all_lines_whole(&self) -> bool {
        self.has_filters() || !matches!(self.format, Format::Auto | Format::Plain)
    }
}

/// Why an `--encoding` is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadEncoding {
    #[error("unknown encoding {0:?}; use a label such as utf-8, utf-16le, windows-1252 or gbk")]
    Unknown(String),
    #[error("{0} has shift states, so it cannot be read in pieces; convert the text with iconv")]
    Shifting(String),
}

/// The encoding that a WHATWG label names, if a framer can cut it.
pub fn encoding_for_label(label: &str) -> Result<&'static Encoding, BadEncoding> {
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        None => Err(BadEncoding::Unknown(label.into())),
        Some(encoding) if encoding == ISO_2022_JP => Err(BadEncoding::Shifting(label.into())),
        Some(encoding) => Ok(encoding),
    }
}
