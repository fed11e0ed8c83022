//! Splits a frame into its lines.

use super::message::Line;
use crate::text::{Frame, LineStart, without_line_end};

/// The lines of a decoded frame.
pub struct FrameLines<'a> {
    frame: &'a Frame,
    text: &'a str,
    /// Where the next line starts.
    pub at: usize,
    /// How many there are before `at`.
    pub line_feeds: u64,
    /// Where the last line that was asked about starts, in the text and in the frame's bytes.
    undecoded: Option<(usize, usize)>,
}

impl<'a> FrameLines<'a> {
    pub fn new(frame: &'a Frame, text: &'a str, errors: usize) -> Self {
        Self { frame, text, at: 0, line_feeds: 0, undecoded: (errors > 0).then_some((0, 0)) }
    }

    /// Goes on to a later line's start, past so many line feeds.
    pub fn skip_to(&mut self, (start, line_feeds): (usize, u64)) {
        (self.at, self.line_feeds) = (start, self.line_feeds + line_feeds);
    }

    /// The next line, given the place of the next line feed.
    #[inline(always)]
    pub fn next_up_to(&mut self, line_feed: Option<usize>) -> Option<Line<'a>> {
        let end = line_feed.map_or(self.text.len(), |at| at + 1);
        let start = std::mem::replace(&mut self.at, end);
        self.line_feeds += u64::from(line_feed.is_some());
        (start < end).then(|| Line {
            text: without_line_end(&self.text[start..end]),
            start: if start == 0 { self.frame.start } else { LineStart::Fresh },
            ended: line_feed.is_some() || self.frame.last,
            undecoded: self.undecoded.and_then(|last| self.undecoded(last, start)),
        })
    }

    /// The bytes of the line that starts at `start` in the text.
    #[cold]
    fn undecoded(&mut self, (text_at, bytes_at): (usize, usize), start: usize) -> Option<&'a [u8]> {
        let passed = memchr::memchr_iter(b'\n', &self.text.as_bytes()[text_at..start]).count();
        let bytes = &self.frame.bytes[bytes_at..];
        let skip = memchr::memchr_iter(b'\n', bytes).take(passed).last().map_or(0, |at| at + 1);
        self.undecoded = Some((start, bytes_at + skip));
        let line = bytes[skip..].split(|&byte| byte == b'\n').next()?;
        Some(line.strip_suffix(b"\r").unwrap_or(line))
    }
}

impl<'a> Iterator for FrameLines<'a> {
    type Item = Line<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Line<'a>> {
        let end = memchr::memchr(b'\n', &self.text.as_bytes()[self.at..]);
        self.next_up_to(end.map(|end| self.at + end))
    }
}
