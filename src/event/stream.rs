//! Reads one stream from start to end, line by stamped line.

use std::io::{self, Read};
use std::sync::Arc;

use jiff::Timestamp;

use crate::source::{CHUNK_BYTES, Origin};
use crate::text::time::{Stamper, TimeError, TimeRules};
use crate::text::{Extractor, Framer, TextRules};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{name}: {source}")]
    Io { name: String, source: io::Error },
    #[error("{name}, line {line}: {source}")]
    Time { name: String, line: u64, source: TimeError },
}

/// A stream, and all that is needed to stamp its lines.
pub struct StampedStream<'a, R> {
    pub reader: R,
    pub origin: Arc<Origin>,
    /// When it was last written to.
    pub written: Timestamp,
    pub text: &'a Arc<TextRules>,
    pub time: &'a TimeRules,
}

impl<R: Read> StampedStream<'_, R> {
    /// Gives `sink` each line's time, if it or a line before it has one, and its other text.
    pub fn read(mut self, mut sink: impl FnMut(Option<i64>, &str)) -> Result<(), ReadError> {
        let mut framer = Framer::new(self.text.clone()).keeping_short_lines_whole();
        let mut extractor = Extractor::new(self.text.clone());
        let mut stamper = Stamper::new(self.time, self.written);
        let name = || self.origin.name.clone();
        let mut lines = 0;
        loop {
            framer.input().reserve(CHUNK_BYTES);
            let read = self.reader.by_ref().take(CHUNK_BYTES as u64).read_to_end(framer.input());
            let more = read.as_ref().is_ok_and(|&length| length > 0);
            if let Some(frame) = if more { framer.cut() } else { framer.finish() } {
                let extracted = extractor
                    .extract_stamped(&frame, &mut stamper, &mut sink)
                    .map_err(|(line, source)| ReadError::Time {
                        name: name(),
                        line: lines + line,
                        source,
                    })?;
                extracted.problems.iter().for_each(|(problem, _)| self.origin.report(problem));
                lines += extracted.lines;
            }
            if !more {
                return read.map(drop).map_err(|source| ReadError::Io { name: name(), source });
            }
        }
    }
}
