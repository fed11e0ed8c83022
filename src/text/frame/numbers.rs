//! Numbers a frame's lines as `grep -n` numbers those of the stream. The two differ where a lone CR
//! has ended a line, and where a JSON document or a table's row of several lines has become one.

use std::collections::VecDeque;

use super::{Frame, Framer, FramerState, Limits};
use crate::text::Problems;
use crate::token::search::line_feeds;

/// The numbers that the lines of a frame have in their stream.
#[derive(Clone, Debug, Default)]
pub struct LineNumbers {
    /// A line of the frame, from 1, and its number. The lines after it count on from there.
    steps: Vec<(u64, u64)>,
}

impl LineNumbers {
    #[inline]
    pub fn of(&self, line: u64) -> u64 {
        let after = self.steps.partition_point(|&(first, _)| first <= line);
        after.checked_sub(1).map_or(line, |at| self.steps[at].1 + (line - self.steps[at].0))
    }
}

/// Follows a framer's lines. It counts them from 0, from the start of the stream.
#[derive(Clone, Debug)]
pub struct Numbering {
    /// As in [`LineNumbers`], from the first line that no frame has ended.
    steps: VecDeque<(u64, u64)>,
    /// The lines that frames have ended, and those that are ready to be cut.
    taken: u64,
    ready: u64,
    /// The lines that wait in a spool for the next frame.
    withheld: u64,
    /// The line feeds that the stream has had.
    line_feeds: u64,
    /// The next line has begun with more than the brackets of an array, which are no line.
    has_text: bool,
    /// How many of the held bytes have been seen.
    pub seen: usize,
}

impl Default for Numbering {
    fn default() -> Self {
        Self {
            steps: [(0, 1)].into(),
            taken: 0,
            ready: 0,
            withheld: 0,
            line_feeds: 0,
            has_text: false,
            seen: 0,
        }
    }
}

impl Numbering {
    fn next_number(&self) -> u64 {
        self.steps.back().map_or(1, |&(line, number)| number + (self.ready - line))
    }

    fn step_to(&mut self, number: u64) {
        if self.next_number() != number {
            self.steps.push_back((self.ready, number));
        }
    }

    /// Whether every line feed so far has ended a line that is ready.
    fn is_level(&self) -> bool {
        self.next_number() == self.line_feeds + 1
    }

    /// So many lines, which `bytes` have ended, have become ready as they are.
    fn pass(&mut self, bytes: &[u8], lines: u64) {
        let unended = bytes.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        self.has_text = self.has_text && lines == 0 || has_text(unended);
        self.ready += lines;
        self.line_feeds += lines;
    }

    /// One more line of the stream, or a part of one, has made `lines` ready. With `waits`, some of
    /// it is not ready yet.
    fn feed(&mut self, piece: &[u8], lines: u64, waits: bool) {
        let own = self.line_feeds + 1;
        for _ in 0..lines {
            self.step_to(self.next_number().min(own));
            self.ready += 1;
        }
        self.line_feeds += u64::from(piece.ends_with(b"\n"));
        if lines > 0 {
            let unread = self.line_feeds + 1;
            self.step_to(if waits { self.next_number().clamp(own, unread) } else { unread });
        }
        self.has_text = match lines {
            0 => self.has_text || has_text(piece),
            _ => waits,
        };
        if !self.has_text {
            self.step_to(self.line_feeds + 1);
        }
    }

    pub fn withhold(&mut self, bytes: &[u8]) {
        self.withheld += line_feeds(bytes);
    }

    pub fn take(&mut self, frame: &Frame) -> LineNumbers {
        let withheld = frame.withheld.as_ref().map_or(0, |_| std::mem::take(&mut self.withheld));
        let lines = withheld + line_feeds(&frame.bytes);
        while self.steps.get(1).is_some_and(|&(line, _)| line <= self.taken) {
            self.steps.pop_front();
        }
        let first = self.taken;
        self.taken += lines;
        let steps = self.steps.iter().take_while(|&&(line, _)| line <= self.taken);
        let step = |&(line, number): &(u64, u64)| {
            (line.saturating_sub(first) + 1, number + first.saturating_sub(line))
        };
        LineNumbers { steps: steps.map(step).collect() }
    }
}

impl Framer {
    /// [`Self::rewrite`] that also follows the lines' numbers, if they are wanted.
    pub(super) fn prepare(&mut self, last: bool, limits: Limits, problems: &mut Problems) {
        let Some(mut numbering) = self.numbering.take() else {
            return self.rewrite(last, limits, problems);
        };
        let held = std::mem::take(&mut self.state.held);
        let (old, new) = held.split_at(numbering.seen.min(held.len()));
        let (before, new) = (FramerState { held: old.into(), ..self.state.clone() }, new.to_vec());
        let noticed = *problems;
        self.state.held = held;
        let ready_since = |state: &FramerState, ready: usize| {
            line_feeds(state.held.get(ready..state.progress.ready).unwrap_or_default())
        };
        self.rewrite(last, limits, problems);
        let lines = ready_since(&self.state, before.progress.ready);
        let is_as_read = self.state.held.ends_with(&new) && lines == line_feeds(&new);
        if is_as_read && numbering.is_level()
            || !self.state.mark.decoding(self.rules.encoding).is_ascii_compatible()
        {
            numbering.pass(&new, lines);
        } else {
            // Done line by line, it shows which lines each has become.
            (self.state, *problems) = (before, noticed);
            let pieces = new.split_inclusive(|&byte| byte == b'\n');
            for piece in pieces.chain(last.then_some(&[][..])) {
                let ready = self.state.progress.ready;
                self.state.held.extend_from_slice(piece);
                self.rewrite(piece.is_empty(), limits, problems);
                let waits = has_text(&self.state.held[self.state.progress.ready..]);
                numbering.feed(piece, ready_since(&self.state, ready), waits);
            }
        }
        self.numbering = Some(numbering);
    }
}

fn has_text(bytes: &[u8]) -> bool {
    bytes.iter().any(|byte| !byte.is_ascii_whitespace() && !b"[],".contains(byte))
}
