//! Follows the whole lines that a framer holds, to find where no split container line is open.

use super::Format;
use super::container::{self, STREAMS, Splits};
use super::raw::Raw;

/// Offsets into a framer's held bytes, so that each byte is searched once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lines {
    searched: usize,
    ended: usize,
    settled: usize,
    splits: Splits,
}

impl Lines {
    /// The end of the last whole line.
    pub fn ended(&self) -> usize {
        self.ended
    }

    /// The end of the last whole line after which no split is open.
    pub fn settled(&self) -> usize {
        self.settled
    }

    /// Takes in the bytes that are new in `held`, and says whether a line ended in them.
    /// `fresh` says whether `held` begins with a line.
    pub fn advance(&mut self, held: &[u8], fresh: bool, raw: Raw, format: Format) -> bool {
        let from = std::mem::replace(&mut self.searched, held.len() - held.len() % raw.unit());
        let Some(end) = raw.last_line_end(&held[from..]).map(|end| from + end) else {
            return false;
        };
        if self.ended == 0 && !fresh {
            self.ended = from + raw.first_line_end(&held[from..]).unwrap_or_default();
            self.settled = self.ended;
        }
        let containers = matches!(format, Format::Auto | Format::Docker | Format::Cri);
        if !containers || self.splits.is_idle() && ends_idle(&held[self.ended..end], raw, format) {
            (self.ended, self.settled) = (end, end);
        }
        while let Some(length) = raw.first_line_end(&held[self.ended..end]) {
            let line = raw.decode(&held[self.ended..][..length]);
            let line = without_line_end(&line);
            match container::parse(line, format) {
                Some(record) => _ = self.splits.follow(&record, line.len()),
                None => self.splits = Splits::default(),
            }
            self.ended += length;
            if self.splits.is_idle() {
                self.settled = self.ended;
            }
        }
        true
    }

    /// The first `length` held bytes have left, and with them any split that they held.
    pub fn forget(&mut self, length: usize) {
        if length > self.settled {
            self.splits = Splits::default();
        }
        for offset in [&mut self.searched, &mut self.ended, &mut self.settled] {
            *offset = offset.saturating_sub(length);
        }
    }
}

/// Whether the last few of `lines` show that no split is open, which spares reading them all.
fn ends_idle(mut lines: &[u8], raw: Raw, format: Format) -> bool {
    let mut closed = [false; 2];
    while !lines.is_empty() && closed != [true; 2] {
        let start = raw.last_line_end(&lines[..lines.len() - raw.unit()]).unwrap_or(0);
        let line = raw.decode(&lines[start..]);
        let Some(record) = container::parse(without_line_end(&line), format) else { break };
        lines = &lines[..start];
        if !closed[record.stream] {
            if record.partial {
                return false;
            }
            let other = 1 - record.stream;
            closed[record.stream] = true;
            closed[other] = closed[other] || !raw.may_hold(lines, STREAMS[other]);
        }
    }
    true
}

#[inline]
pub fn without_line_end(line: &str) -> &str {
    let line = line.strip_suffix('\n').unwrap_or(line);
    line.strip_suffix('\r').unwrap_or(line)
}
