//! Takes lines out of their container or syslog envelopes, rejoins split ones, and filters them.

use std::sync::Arc;

use super::container::{self, Record, Splits};
use super::json::{Scalar, starts_like_an_object};
use super::{Format, LONGEST_WHOLE_LINE, LineStart, Problem, Problems, TextRules, syslog};
use crate::token::escape;

/// A container's message may be a container's line again, this many times.
const DEEPEST_NESTING: usize = 3;

/// A line of a frame, without its line end.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub text: &'a str,
    pub start: LineStart,
    /// It ends in this frame.
    pub ended: bool,
    /// No line feed ends it, and it holds a CR: it may be a whole file of lines that end so.
    pub lone_cr: bool,
    /// Its bytes, if they may hold half a UTF-8 character that another line completes.
    pub undecoded: Option<&'a [u8]>,
}

/// What a program wrote as one line, or a part of a long plain line.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub text: &'a str,
    /// The timestamp of its envelope.
    pub time: Option<&'a str>,
    /// It passes the filters.
    pub admitted: bool,
    /// It does not continue a line of an earlier frame.
    pub fresh: bool,
    pub(super) json: Json,
    /// It is the line as it stands in the frame.
    pub(super) bare: bool,
}

/// Whether a message is, or ends in, a JSON object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Json {
    No,
    Maybe,
    Should,
}

/// A split message so far. It is kept as bytes, since a CRI runtime splits within characters too.
#[derive(Debug, Default)]
struct Parts {
    bytes: Vec<u8>,
    time: String,
    open: bool,
    /// The replacement characters of the parts, each decoded alone.
    replacements: usize,
}

#[derive(Debug)]
pub struct Unwrapper {
    rules: Arc<TextRules>,
    splits: Splits,
    parts: [Parts; 2],
    unescaped: String,
    uncoloured: String,
    pub problems: Problems,
    /// Replacement characters that rejoining has turned back into text.
    pub mended: usize,
}

impl Unwrapper {
    pub fn new(rules: Arc<TextRules>) -> Self {
        let (splits, parts, unescaped, uncoloured, problems, mended) = Default::default();
        Self { rules, splits, parts, unescaped, uncoloured, problems, mended }
    }

    /// Gives `sink` each message that `line` completes.
    #[inline]
    pub fn read(&mut self, line: Line, sink: &mut impl FnMut(Message)) {
        let whole = line.ended && line.start == LineStart::Fresh;
        if whole && line.lone_cr && self.is_structured(line.text) {
            self.problems.add(Problem::LoneCr, 1);
        }
        match whole.then(|| container::parse(line.text, self.rules.format)).flatten() {
            Some(record) => self.read_record(&record, line, sink),
            None => {
                self.flush(sink);
                sink(self.read_other(line));
            }
        }
    }

    /// Gives up waiting for the rest of any split message.
    #[inline]
    pub fn flush(&mut self, sink: &mut impl FnMut(Message)) {
        self.splits = Splits::default();
        for stream in 0..self.parts.len() {
            if self.parts[stream].open {
                self.deliver_parts(stream, sink);
            }
        }
    }

    #[inline]
    fn read_record(&mut self, record: &Record, line: Line, sink: &mut impl FnMut(Message)) {
        let within_limit = self.splits.follow(record, line.text.len());
        if record.partial || self.parts[record.stream].open {
            self.add_part(record, line);
            if !record.partial {
                self.deliver_parts(record.stream, sink);
            }
        } else if let Some(text) = record.message.as_str() {
            self.deliver(text, record.time, DEEPEST_NESTING, sink);
        } else {
            let mut text = std::mem::take(&mut self.unescaped);
            self.deliver(unescaped(record.message, &mut text), record.time, DEEPEST_NESTING, sink);
            self.unescaped = text;
        }
        if !within_limit {
            self.problems.add(Problem::LongLine, 1);
            self.flush(sink);
        }
    }

    fn add_part(&mut self, record: &Record, line: Line) {
        let parts = &mut self.parts[record.stream];
        if !std::mem::replace(&mut parts.open, true) {
            parts.bytes.clear();
            record.time.clone_into(&mut parts.time);
        }
        let text = unescaped(record.message, &mut self.unescaped);
        parts.replacements += replacements(text);
        let header = line.text.len() - record.message.written.len();
        let undecoded = line.undecoded.filter(|_| !line.text.starts_with('{'));
        let bytes = undecoded.and_then(|bytes| bytes.get(header..)).unwrap_or(text.as_bytes());
        parts.bytes.extend_from_slice(bytes);
    }

    fn deliver_parts(&mut self, stream: usize, sink: &mut impl FnMut(Message)) {
        let parts = std::mem::take(&mut self.parts[stream]);
        let text = String::from_utf8_lossy(&parts.bytes);
        self.mended += parts.replacements.saturating_sub(replacements(&text));
        self.deliver(&text, &parts.time, DEEPEST_NESTING, sink);
        self.parts[stream] = Parts { open: false, replacements: 0, ..parts };
    }

    #[inline]
    fn deliver(&mut self, text: &str, time: &str, nesting: usize, sink: &mut impl FnMut(Message)) {
        let text = text.strip_suffix('\r').unwrap_or(text);
        if let Some(inner) = container::parse(text, Format::Auto).filter(|_| nesting > 0) {
            return self.deliver(
                unescaped(inner.message, &mut String::new()),
                time,
                nesting - 1,
                sink,
            );
        }
        let (time, admitted) = (Some(time), self.admits(text));
        sink(Message { text, time, admitted, fresh: true, json: Json::Maybe, bare: false });
    }

    fn read_other<'a>(&mut self, line: Line<'a>) -> Message<'a> {
        let (text, fresh) = (line.text, line.start == LineStart::Fresh);
        let plain = Message { text, time: None, admitted: true, fresh, json: Json::No, bare: true };
        if !line.ended || line.start == LineStart::Overlong {
            return plain;
        }
        if text.len() > LONGEST_WHOLE_LINE && self.must_be_whole(line).len() > LONGEST_WHOLE_LINE {
            self.problems.add(Problem::LongLine, 1);
            return plain;
        }
        let plain = Message { admitted: self.admits(text), ..plain };
        let message =
            match self.rules.format {
                Format::Plain | Format::Pairs => Some(plain),
                Format::Auto => Some(Message { json: Json::Maybe, ..plain }),
                _ if text.trim_ascii().is_empty() => Some(plain),
                Format::Json => Some(Message { json: Json::Should, ..plain }),
                Format::Docker | Format::Cri => None,
                Format::Syslog => syslog::parse(text).map(|syslog::Entry { time, message }| {
                    Message { text: message, time, json: Json::Maybe, bare: false, ..plain }
                }),
            };
        self.problems.add(Problem::BadFormat, message.is_none().into());
        message.unwrap_or(plain)
    }

    /// Whether the counts of a line that starts like this depend on where it ends.
    fn is_structured(&self, line: &str) -> bool {
        let log = || starts_like_an_object(line) || container::starts_like_cri(line);
        self.rules.reads_all_lines_whole() || self.rules.format == Format::Auto && log()
    }

    /// The part of a line that a framer holds until the line ends.
    fn must_be_whole<'a>(&self, line: Line<'a>) -> &'a str {
        match self.rules.format {
            _ if self.rules.reads_all_lines_whole() => line.text,
            Format::Auto
                if line.start == LineStart::Fresh && container::starts_like_cri(line.text) =>
            {
                line.text
            }
            Format::Auto => line.text.find('{').map_or("", |brace| &line.text[brace..]),
            _ => "",
        }
    }

    #[inline]
    fn admits(&mut self, text: &str) -> bool {
        !self.rules.has_filters() || self.rules.admits(escape::strip(text, &mut self.uncoloured))
    }
}

fn unescaped<'a>(scalar: Scalar, buffer: &'a mut String) -> &'a str {
    buffer.clear();
    scalar.push_to(buffer);
    buffer
}

fn replacements(text: &str) -> usize {
    memchr::memmem::find_iter(text.as_bytes(), "\u{fffd}").count()
}
