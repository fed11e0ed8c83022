//! Follows the whole lines that a framer holds, to find where no split container line is open.

use crate::text::format::container::{self, Splits};
use crate::text::{Format, TextRules, without_line_end};

/// Offsets into a framer's held bytes, so that each byte is searched once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lines {
    searched: usize,
    ended: usize,
    settled: usize,
    /// Where the line or the split that was open at the start of the held bytes ends, or zero.
    first_settled: usize,
    splits: Splits,
}

impl Lines {
    /// For held bytes before which `splits` were open.
    pub fn within(splits: Splits) -> Self {
        Self { splits, ..Self::default() }
    }

    /// The end of the last whole line.
    pub fn ended(&self) -> usize {
        self.ended
    }

    /// The end of the last whole line after which no split is open.
    pub fn settled(&self) -> usize {
        self.settled
    }

    pub fn first_settled(&self) -> usize {
        self.first_settled
    }

    pub fn splits(&self) -> Splits {
        self.splits
    }

    /// Takes in the bytes that are new in `held`, and says whether a line ended in them.
    /// `fresh` says whether `held` begins with a line.
    pub fn advance(&mut self, held: &[u8], fresh: bool, rules: &TextRules) -> bool {
        let from = std::mem::replace(&mut self.searched, held.len());
        let Some(end) = memchr::memrchr(b'\n', &held[from..]).map(|at| from + at + 1) else {
            return false;
        };
        if self.ended == 0 && !fresh {
            self.ended = from + first_line_length(&held[from..]).unwrap_or_default();
            self.splits = Splits::default();
            self.settle();
        }
        let (format, lines) = (rules.format, &held[self.ended..end]);
        if !format.has_containers() || self.splits.is_idle() && ends_idle(lines, format) {
            (self.ended, self.settled) = (end, end);
        }
        while let Some(length) = first_line_length(&held[self.ended..end]) {
            let line = String::from_utf8_lossy(&held[self.ended..][..length]);
            let line = without_line_end(&line);
            match container::parse(line, format) {
                Some(record) => _ = self.splits.follow(&record, line.len(), rules.has_filters()),
                None => self.splits = Splits::default(),
            }
            self.ended += length;
            if self.splits.is_idle() {
                self.settle();
            }
        }
        true
    }

    fn settle(&mut self) {
        if self.settled == 0 {
            self.first_settled = self.ended;
        }
        self.settled = self.ended;
    }

    /// The first `length` held bytes have left, and with them any split that they held.
    pub fn forget(&mut self, length: usize) {
        if length > self.settled {
            self.splits = Splits::default();
        }
        let Self { searched, ended, settled, first_settled, .. } = self;
        for offset in [searched, ended, settled, first_settled] {
            *offset = offset.saturating_sub(length);
        }
    }
}

fn first_line_length(bytes: &[u8]) -> Option<usize> {
    memchr::memchr(b'\n', bytes).map(|at| at + 1)
}

/// Whether the last few of `lines` show that no split is open, which spares reading them all.
fn ends_idle(mut lines: &[u8], format: Format) -> bool {
    let mut closed = [false; 2];
    while !lines.is_empty() && closed != [true; 2] {
        let start = memchr::memrchr(b'\n', &lines[..lines.len() - 1]).map_or(0, |at| at + 1);
        let line = String::from_utf8_lossy(&lines[start..]);
        let Some(record) = container::parse(without_line_end(&line), format) else { break };
        lines = &lines[..start];
        if !closed[record.stream] {
            if record.partial {
                return false;
            }
            let other = 1 - record.stream;
            closed[record.stream] = true;
            closed[other] = closed[other] || !container::names_stream(lines, other);
        }
    }
    true
}
