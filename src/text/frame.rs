//! Cuts a stream into frames that can be counted in any order, on any thread.

use std::sync::Arc;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::{Problems, TextRules};

/// A self-contained piece of a stream, still in the stream's encoding.
#[derive(Clone, Debug)]
pub struct Frame {
    pub bytes: Vec<u8>,
    pub encoding: &'static Encoding,
    /// How many of the stream's bytes this frame accounts for.
    pub stream_bytes: u64,
    /// What the framer noticed while cutting.
    pub problems: Problems,
}

/// All that a framer remembers between reads. It is stored with a file's position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FramerState {
    held: Vec<u8>,
}

/// One stream's sequential cutter. The counts of its frames do not depend on how the bytes came.
#[derive(Clone, Debug)]
pub struct Framer {
    rules: Arc<TextRules>,
    state: FramerState,
}

impl Framer {
    pub fn new(rules: Arc<TextRules>) -> Self {
        Self::resume(rules, FramerState::default())
    }

    pub fn resume(rules: Arc<TextRules>, state: FramerState) -> Self {
        Self { rules, state }
    }

    pub fn state(&self) -> &FramerState {
        &self.state
    }

    /// Where the stream's next bytes go. Only append to it, then call [`Self::cut`].
    pub fn input(&mut self) -> &mut Vec<u8> {
        &mut self.state.held
    }

    /// How many bytes wait for more of the stream.
    pub fn held_bytes(&self) -> usize {
        self.state.held.len()
    }

    /// Takes all that no later byte can change, and holds the rest.
    pub fn cut(&mut self) -> Option<Frame> {
        let rest = self.state.held.split_off(memchr::memrchr(b'\n', &self.state.held)? + 1);
        let bytes = std::mem::replace(&mut self.state.held, rest);
        Some(self.frame(bytes))
    }

    /// Ends the stream, and takes what was held.
    pub fn finish(&mut self) -> Option<Frame> {
        let bytes = std::mem::take(&mut self.state.held);
        (!bytes.is_empty()).then(|| self.frame(bytes))
    }

    /// What [`Self::finish`] would give, without ending the stream.
    pub fn peek(&self) -> Option<Frame> {
        self.clone().finish()
    }

    fn frame(&self, bytes: Vec<u8>) -> Frame {
        let stream_bytes = bytes.len() as u64;
        Frame { bytes, encoding: self.rules.encoding, stream_bytes, problems: Problems::default() }
    }
}
