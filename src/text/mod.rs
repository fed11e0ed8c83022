//! From a stream's bytes to plain text: framing, decoding, log formats and line filters.

mod extract;
mod frame;
mod problem;
mod rules;

pub use extract::{Extracted, Extractor};
pub use frame::{Frame, Framer, FramerState};
pub use problem::{Problem, Problems};
pub use rules::{Format, TextRules};
