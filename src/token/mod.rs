//! What a token is.

use serde::{Deserialize, Serialize};

/// The longest token that is counted, in bytes as stored.
pub const LONGEST_TOKEN: usize = 4096;

/// How text is split into tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Tokenizer {
    /// Runs of letters and digits, in lower case
    #[default]
    Words,
    /// Python's line.split(): case and punctuation are kept
    Whitespace,
}
