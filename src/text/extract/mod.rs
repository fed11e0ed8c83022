//! Turns a frame into the plain text that is counted.
//!
//! Each line is taken out of its envelope and filtered ([`message`]), then its fields are picked
//! ([`unpack`]) and its escapes decoded ([`decoder`]). Under `auto`, only the lines that
//! [`suspects`] finds go through these steps, and the others are handed on in place.

mod candidates;
mod decoder;
mod lines;
mod long;
mod long_filter;
mod message;
mod plain;
mod record;
mod survey;
mod suspects;
mod unpack;

use std::sync::Arc;

use super::format::container::{self, CriReader};
use super::pairs::{self, BadRow, PairRow};
use super::{Format, Frame, LONGEST_WHOLE_LINE, LineStart, Problem, Problems, TextRules, utf8};
use crate::token::search::{LineFeeds, line_feeds};
use candidates::Candidates;
use lines::FrameLines;
use message::{Line, Message, Reading, Unwrapper};
pub use plain::{PLAIN_LINES_AT_ONCE, PlainLine, PlainLines, Reader};
pub use record::Record;
pub use survey::{FieldSurvey, NoField};
use unpack::{Unpacker, Written};

/// Text that was too long for memory is read, and handed on, in pieces of this size.
const PIECE_BYTES: usize = 256 << 10;

/// After a search for plain lines that finds none, this many lines are read before the next.
const LINES_BETWEEN_SEARCHES: usize = 16;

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
    unwrapper: Unwrapper,
    unpacker: Unpacker,
    rewritten: String,
    /// With these, lines that no filter can match are not read one by one.
    candidates: Option<Candidates>,
}

impl Extractor {
    pub fn new(rules: Arc<TextRules>) -> Self {
        let (unwrapper, unpacker) = (Unwrapper::new(rules.clone()), Unpacker::new(rules.clone()));
        let is_worth_it = rules.has_filters() && !rules.picks_apart_every_line();
        let candidates = is_worth_it
            .then(|| Candidates::new(rules.include.iter().chain(&rules.exclude)))
            .flatten();
        Self { rules, unwrapper, unpacker, rewritten: String::new(), candidates }
    }

    pub fn rules(&self) -> &TextRules {
        &self.rules
    }

    /// Which fields the frames so far had.
    pub fn field_survey(&self) -> &FieldSurvey {
        &self.unpacker.survey
    }

    /// Hands the frame's countable text to `sink`, in a few large pieces, a line for each line.
    pub fn extract(&mut self, frame: &Frame, mut sink: impl FnMut(&str)) -> Extracted {
        let mut sink = |piece: &str| (!piece.is_empty()).then(|| sink(piece));
        // A byte that does not decode becomes three.
        if frame.withheld.is_some()
            || self.rules.has_filters() && frame.bytes.len() > LONGEST_WHOLE_LINE / 3
        {
            return self.extract_records(frame, &mut |piece| _ = sink(piece));
        }
        let (text, errors) = utf8::decode(&frame.bytes);
        if self.rules.format == Format::Plain && !self.rules.has_filters() {
            sink(&text);
            return self.summary(frame, &text, errors, line_feeds(text.as_bytes()));
        }
        self.unpacker.set_header(frame.header.as_ref());
        let mut lines = FrameLines::new(frame, &text, errors);
        let Self { rules, unwrapper, unpacker, rewritten, candidates } = self;
        let (skips, filters) = (!rules.judges_every_line(), rules.has_filters());
        let mut candidates = candidates.as_ref().map(|it| it.lines(text.as_bytes(), rules.format));
        rewritten.clear();
        // Lines from here on count as they stand, and have not been handed on.
        let mut standing = 0;
        loop {
            // A line after a rewritten one is always read: it ends any split, if it is plain.
            if skips && standing < lines.at {
                lines.skip_to(suspects::next_line(text.as_bytes(), lines.at));
            }
            if let Some(candidates) = candidates.as_mut().filter(|_| unwrapper.is_idle()) {
                let from = lines.at;
                lines.skip_to(candidates.next_line(from));
                if !rules.include.is_empty() {
                    rewritten.push_str(&text[standing..from]);
                    standing = lines.at;
                }
            }
            let start = lines.at;
            let Some(line) = lines.next() else { break };
            // Between lines that are left out, the pieces would be too small to count well.
            if standing < start && (filters || !rewritten.is_empty()) {
                rewritten.push_str(&text[standing..start]);
                standing = start;
            }
            let mut stands = false;
            unwrapper.read(line, &mut |message| stands = write(unpacker, &message, rewritten));
            if !stands {
                sink(&text[standing..start]);
                standing = lines.at;
            }
        }
        unwrapper.flush(&mut |message| _ = write(unpacker, &message, rewritten));
        sink(rewritten);
        sink(&text[standing..]);
        self.summary(frame, &text, errors, lines.line_feeds)
    }

    /// [`Self::extract`] by way of records, which is slower but copes with messages of any length.
    fn extract_records(&mut self, frame: &Frame, sink: &mut dyn FnMut(&str)) -> Extracted {
        let mut text = String::new();
        let extracted = self.records(frame, &mut |mut record| {
            if record.admitted {
                record.write(&mut text, |_, _| false);
                text.push('\n');
            }
            // A piece of a long line is a little under `PIECE_BYTES`, and is handed on by itself.
            if text.len() >= PIECE_BYTES / 2 {
                sink(&text);
                text.clear();
            }
        });
        sink(&text);
        extracted
    }

    /// Shows `visit` each line of the frame in order, those that the filters leave out too.
    pub fn records(&mut self, frame: &Frame, visit: &mut dyn FnMut(Record<'_>)) -> Extracted {
        self.show(frame, visit)
    }

    /// [`Self::records`] for a reader that may take plain lines many at a time.
    pub fn show(&mut self, frame: &Frame, reader: &mut (impl Reader + ?Sized)) -> Extracted {
        self.unpacker.set_header(frame.header.as_ref());
        let (text, mut errors) = utf8::decode(&frame.bytes);
        let mut number = 0;
        if let Some(withheld) = &frame.withheld {
            let read =
                self.read_withheld(frame, withheld, &mut number, &mut |it| reader.record(it));
            self.unpacker.problems.add(Problem::Unfilterable, read.is_err().into());
            errors += read.unwrap_or(0);
        }
        let (withheld_lines, mut lines) = (number, FrameLines::new(frame, &text, errors));
        let skips = self.rules.format == Format::Auto && !self.rules.judges_every_line();
        // Up to these places, lines have no signs at all, or none but those of their envelopes.
        let (mut plain_end, mut enveloped_end, mut unsearched) = (0, 0, 0);
        let (mut envelopes, mut ends) = (CriReader::default(), LineFeeds::new(text.as_bytes()));
        let mut plain = [PlainLine::default(); PLAIN_LINES_AT_ONCE];
        loop {
            let (mut count, is_idle) = (0, self.unwrapper.is_idle());
            let other = loop {
                let start = lines.at;
                let Some(line) = lines.next_up_to(ends.next()) else { break None };
                let message = match lines.at {
                    _ if !line.ended || line.text.len() > LONGEST_WHOLE_LINE => None,
                    end if end <= plain_end => Some(Message::bare(line, Reading::Plain)),
                    end if end <= enveloped_end && is_idle => {
                        envelopes.read(line.text).and_then(Message::plain_in_envelope)
                    }
                    _ => None,
                };
                let Some(message) = message else { break Some(line) };
                plain[count] = PlainLine::new(start..start + line.text.len(), &message);
                count += 1;
                if count == PLAIN_LINES_AT_ONCE {
                    break None;
                }
            };
            PlainLines { text: &text, lines: &plain[..count], number: number + 1 }
                .show(reader, &mut self.unpacker);
            number += count as u64;
            let line = match other {
                Some(line) => line,
                None if count > 0 => continue,
                None => break,
            };
            number += 1;
            self.read(frame, Some(line), number, &mut |it| reader.record(it));
            if unsearched > 0 {
                unsearched -= 1;
            } else if skips && self.unwrapper.is_idle() {
                plain_end = suspects::next_line(text.as_bytes(), lines.at).0;
                if enveloped_end <= lines.at && container::is_cri(line.text.as_bytes()) {
                    enveloped_end = suspects::next_in_envelopes(text.as_bytes(), lines.at);
                }
                let has_found = plain_end.max(enveloped_end) > lines.at;
                unsearched = if has_found { 0 } else { LINES_BETWEEN_SEARCHES };
            }
        }
        if text.is_empty() && frame.last && frame.start != LineStart::Fresh {
            let end = Line { text: "", start: frame.start, ended: true, undecoded: None };
            self.read(frame, Some(end), number + 1, &mut |it| reader.record(it));
        }
        self.read(frame, None, number, &mut |it| reader.record(it));
        self.summary(frame, &text, errors, withheld_lines + lines.line_feeds)
    }

    /// Reads a line, or with `None` gives up on any split message.
    #[inline]
    fn read(
        &mut self,
        frame: &Frame,
        line: Option<Line>,
        number: u64,
        visit: &mut dyn FnMut(Record<'_>),
    ) {
        let Self { unwrapper, unpacker, .. } = self;
        let mut sink = |message: Message| visit(Record::new(number, &message, unpacker));
        match line {
            Some(line) => unwrapper.read(line, &mut sink),
            None => unwrapper.flush(&mut sink),
        }
        if !self.unwrapper.long.is_empty() {
            for (message, time) in std::mem::take(&mut self.unwrapper.long) {
                let read = self.read_long(frame, &message, time.as_deref(), number, visit);
                self.unpacker.problems.add(Problem::Unfilterable, read.is_err().into());
            }
        }
    }

    /// Hands `sink` each row of [`Format::Pairs`] with what it says.
    pub fn extract_pairs(
        &mut self,
        frame: &Frame,
        mut sink: impl FnMut(&str, Result<PairRow, BadRow>),
    ) -> Extracted {
        if let Some(withheld) = &frame.withheld {
            let admitted = withheld.reader().and_then(|row| long_filter::admits(&self.rules, row));
            sink(
                "",
                if admitted.unwrap_or(true) { Err(BadRow::TooLong) } else { Ok(PairRow::Nothing) },
            );
        }
        let (text, errors) = utf8::decode(&frame.bytes);
        let mut lines = FrameLines::new(frame, &text, errors);
        for Line { text: row, start, ended, undecoded } in lines.by_ref() {
            // A U+FFFD that was written as such is no fault of its row.
            let damaged = undecoded.is_some_and(|bytes| str::from_utf8(bytes).is_err());
            let whole = ended && start == LineStart::Fresh && row.len() <= LONGEST_WHOLE_LINE;
            let admitted = self.rules.admits(row);
            // The usual row has a call of its own, which is compiled for it alone.
            if let Some(pair) = pairs::plain(row).filter(|_| admitted && whole && !damaged) {
                sink(row, Ok(PairRow::Pair(pair)));
                continue;
            }
            let read = match row {
                _ if !admitted => Ok(PairRow::Nothing),
                _ if !whole => Err(BadRow::TooLong),
                _ if damaged => Err(BadRow::Undecodable),
                _ => pairs::any_form(row),
            };
            sink(row, read);
        }
        self.summary(frame, &text, errors, lines.line_feeds + u64::from(frame.withheld.is_some()))
    }

    fn summary(&mut self, frame: &Frame, text: &str, errors: usize, line_feeds: u64) -> Extracted {
        let mut problems = frame.problems;
        problems.merge(&std::mem::take(&mut self.unwrapper.problems));
        problems.merge(&std::mem::take(&mut self.unpacker.problems));
        let mended = std::mem::take(&mut self.unwrapper.mended);
        problems.add(Problem::Undecodable, errors.saturating_sub(mended) as u64);
        let open =
            if text.is_empty() { frame.start != LineStart::Fresh } else { !text.ends_with('\n') };
        Extracted { lines: line_feeds + u64::from(frame.last && open), problems }
    }
}

/// Appends a message's text to `out`, or returns true if its line counts as it stands.
#[inline]
fn write(unpacker: &mut Unpacker, message: &Message, out: &mut String) -> bool {
    if !message.admitted {
        return false;
    }
    if unpacker.write(message, out, |_, _| false) == Written::Unchanged {
        if message.bare {
            return true;
        }
        out.push_str(message.text);
    }
    out.push('\n');
    false
}
