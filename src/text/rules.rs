//! How one source's bytes are to be read.

use encoding_rs::{Encoding, UTF_8};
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
}
