//! Turns a frame into the plain text that is counted.

use std::sync::Arc;

use super::{Frame, Problem, Problems, TextRules};

/// What a frame held, apart from its text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extracted {
    /// Lines that ended in the frame, filtered ones included.
    pub lines: u64,
    pub problems: Problems,
}

/// Decodes frames of one source. It keeps buffers, but nothing of one frame affects the next.
#[derive(Debug)]
pub struct Extractor {
    rules: Arc<TextRules>,
}

impl Extractor {
    pub fn new(rules: Arc<TextRules>) -> Self {
        Self { rules }
    }

    pub fn rules(&self) -> &TextRules {
        &self.rules
    }

    /// Hands the frame's countable text to `sink`, in a few large pieces, a line for each line.
    pub fn extract(&mut self, frame: &Frame, mut sink: impl FnMut(&str)) -> Extracted {
        let (text, undecodable) = frame.encoding.decode_without_bom_handling(&frame.bytes);
        let mut problems = frame.problems;
        problems.add(Problem::Undecodable, undecodable.into());
        sink(&text);
        Extracted { lines: memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64, problems }
    }
}
