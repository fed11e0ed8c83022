//! Lines that need no unpacking, which a reader may take many at a time.

use std::ops::Range;

use super::Record;
use super::message::{Envelope, Line, Message, Reading};
use super::unpack::Unpacker;
use crate::text::LineStart;

pub const PLAIN_LINES_AT_ONCE: usize = 64;

/// Takes the lines of a frame, in order.
pub trait Reader {
    fn record(&mut self, record: Record<'_>);

    /// Takes some of the first `lines` in the place of their records, and says how many.
    #[inline(always)]
    fn plain_lines(&mut self, _lines: PlainLines) -> usize {
        0
    }
}

impl<F: FnMut(Record<'_>) + ?Sized> Reader for F {
    #[inline(always)]
    fn record(&mut self, record: Record<'_>) {
        self(record);
    }
}

/// A whole line under `auto` with no filters or fields. It has no sign of JSON or of an escape.
#[derive(Clone, Copy, Default)]
pub struct PlainLine {
    /// Where it starts in the frame's text, and where its message is there.
    line_start: u32,
    start: u32,
    end: u32,
    /// The length of the time in its CRI envelope, and its stream there.
    envelope: Option<(u8, u8)>,
}

impl PlainLine {
    /// `message` is in the line that has the `span`.
    #[inline(always)]
    pub(super) fn new(span: Range<usize>, message: &Message) -> Self {
        let envelope = match (message.time, message.envelope) {
            (Some(time), Envelope::Container { stream }) => Some((time.len() as u8, stream as u8)),
            _ => None,
        };
        let [line_start, start, end] =
            [span.start, span.end - message.text.len(), span.end].map(|at| at as u32);
        Self { line_start, start, end, envelope }
    }

    #[inline(always)]
    pub fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub fn container_stream(self) -> Option<usize> {
        self.envelope.map(|(_, stream)| stream.into())
    }
}

/// Plain lines in a row.
#[derive(Clone, Copy)]
pub struct PlainLines<'a> {
    /// All of the frame's text.
    pub text: &'a str,
    pub lines: &'a [PlainLine],
    /// That of the first line in the frame.
    pub number: u64,
}

impl<'a> PlainLines<'a> {
    #[inline(always)]
    pub fn envelope_time(&self, line: PlainLine) -> Option<&'a str> {
        let (start, length) = (line.line_start as usize, usize::from(line.envelope?.0));
        Some(&self.text[start..start + length])
    }

    /// Shows `reader` all lines, and those that it does not take in a row as records.
    #[inline(always)]
    pub(super) fn show(mut self, reader: &mut (impl Reader + ?Sized), unpacker: &mut Unpacker) {
        while !self.lines.is_empty() {
            let taken = reader.plain_lines(self);
            let Some((&line, rest)) = self.lines[taken..].split_first() else { return };
            let (text, number) = (&self.text[line.span()], self.number + taken as u64);
            let message = match self.envelope_time(line).zip(line.container_stream()) {
                Some(envelope) => Message::in_container(text, envelope, Reading::Plain),
                None => {
                    let line = Line { text, start: LineStart::Fresh, ended: true, undecoded: None };
                    Message::bare(line, Reading::Plain)
                }
            };
            reader.record(Record::new(number, &message, unpacker));
            (self.lines, self.number) = (rest, number + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::text::{Extractor, Frame, TextRules};
    use crate::token::Tokenizer;

    #[test]
    fn plain_lines_give_the_records_that_reading_each_in_full_does() {
        const TIMES: [&str; 3] = [
            "2026-01-01T00:00:00Z",
            "2026-01-01T10:00:00.123456789Z",
            "2026-01-01T00:00:00.5+02:00",
        ];
        const TAGS: [&str; 7] = ["F ", "F ", "F ", "F:x ", "F:ééééééé ", "P ", "F"];
        const TEXTS: [&str; 7] =
            ["a", "", "é 7", " in", "7 took a long while to come", "{a", "%41"];
        let rules = TextRules::new(Tokenizer::Words);
        // Under a filter, no line is taken for a plain one.
        let exclude = vec![regex::Regex::new("never").unwrap()];
        let mut extractors =
            [TextRules { exclude, ..rules.clone() }, rules].map(|it| Extractor::new(it.into()));
        for seed in 0..200 {
            let (mut rng, mut text) = (fastrand::Rng::with_seed(seed), String::new());
            let (mut envelope, kinds) = (String::new(), rng.usize(1..=TEXTS.len()));
            for _ in 0..200 {
                if rng.u8(..20) == 0 {
                    let (time, tags) = (rng.choice(TIMES).unwrap(), rng.choice(TAGS).unwrap());
                    let stream = rng.choice(["stdout", "stderr", ""]).filter(|it| !it.is_empty());
                    envelope = stream.map_or(String::new(), |it| format!("{time} {it} {tags}"));
                }
                text.extend([&envelope, TEXTS[rng.usize(..kinds)], ["\n", "\r\n"][rng.usize(..2)]]);
            }
            let frame = Frame::whole(text + ["", "last"][rng.usize(..2)]);
            let [in_full, plain] = extractors.each_mut().map(|extractor| {
                let mut found = Vec::new();
                extractor.records(&frame, &mut |it| {
                    let envelope = (it.envelope_time, it.container_stream());
                    found.push(format!("{} {:?} {envelope:?}", it.line, it.text));
                });
                found
            });
            assert_eq!(plain, in_full, "seed {seed}");
        }
    }
}
