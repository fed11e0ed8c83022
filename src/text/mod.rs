//! From a stream's bytes to plain text.
//!
//! A [`Framer`] follows one stream in order and cuts it into [`Frame`]s. An [`Extractor`] turns any
//! frame, on any thread, into the text that counts. Both go by a source's [`TextRules`].
//!
//! A new format gets a parser in `format` and a case in `extract`. It needs a step in `frame` only
//! if one of its lines cannot be read without those before it.

pub mod event;
mod extract;
mod format;
mod frame;
pub mod message;
pub mod pairs;
mod problem;
mod rules;
mod spool;
#[cfg(test)]
mod tests;
pub mod time;
mod utf8;
mod whole;

pub use extract::{
    Extracted, Extractor, FieldSurvey, NoField, PlainLine, PlainLines, Reader, Record,
};
pub use format::value::{Scalar, is_path};
pub use frame::{EventCursor, Frame, Framer, FramerState, FramerStateV1};
pub use problem::{Problem, Problems};
pub use rules::{BadEncoding, Format, TextRules, encoding_for_label};
pub use whole::LineStart;

/// The most bytes, once decoded, of a line that must be read whole or of a split container line.
pub const LONGEST_WHOLE_LINE: usize = 1 << 20;

#[inline]
fn without_line_end(line: &str) -> &str {
    let line = line.strip_suffix('\n').unwrap_or(line);
    line.strip_suffix('\r').unwrap_or(line)
}
