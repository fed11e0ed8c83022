//! Takes a span apart by the rules of its tokenizer.

use compact_str::CompactString;

use super::social;
use super::tokenizer::{Splitter, Tokenizer};
use super::words::words;

/// Gives `sink` each single token, as stored, of a span that [`super::scan`] found.
pub fn resolve(tokenizer: Tokenizer, span: &str, sink: &mut dyn FnMut(&str)) {
    match tokenizer.splitter() {
        Splitter::Whitespace => span.split_whitespace().for_each(sink),
        Splitter::Words if span.is_ascii() => sink(&CompactString::new(span).to_ascii_lowercase()),
        Splitter::Words => words(span, sink),
        Splitter::Whole if span.trim().is_empty() => {}
        Splitter::Whole => sink(span),
        Splitter::Social if social::is_word(span.as_bytes()) => sink(&span.to_ascii_lowercase()),
        Splitter::Social => social::resolve(span, sink),
    }
}
