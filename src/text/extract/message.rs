//! Takes lines out of their container or syslog envelopes, rejoins split ones, and filters them.

use std::sync::Arc;

use crate::text::format::container::{self, Record, STREAMS, Splits};
use crate::text::format::value::Scalar;
use crate::text::format::{escapes, syslog};
use crate::text::spool::Spool;
use crate::text::{Format, LONGEST_WHOLE_LINE, LineStart, Problem, Problems, TextRules, whole};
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
    /// Its bytes, if some of its frame's do not decode. Another line may complete a character.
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
    /// It does not go on in a later frame.
    pub ended: bool,
    pub(super) reading: Reading,
    pub(super) envelope: Envelope<'a>,
    /// It is the line as it stands in the frame.
    pub(super) bare: bool,
}

impl<'a> Message<'a> {
    /// A line as it stands in its frame.
    #[inline]
    pub(super) fn bare(line: Line<'a>, reading: Reading) -> Self {
        let (Line { text, ended, .. }, fresh) = (line, line.start == LineStart::Fresh);
        let envelope = Envelope::None;
        Self { text, time: None, admitted: true, fresh, ended, reading, envelope, bare: true }
    }

    /// The message of a CRI line that has no sign of JSON or of an escape, if that is all there is
    /// to reading it.
    #[inline(always)]
    pub(super) fn plain_in_envelope(record: Record<'a>) -> Option<Self> {
        let Record { stream, partial: false, time, message } = record else {
            return None;
        };
        let text = message.written;
        let is_plain = match text.bytes().next()? {
            b'0'..=b'9' => !container::is_cri(text.as_bytes()),
            first => first > b' ',
        };
        is_plain.then_some(Self::in_container(text, (time, stream), Reading::Plain))
    }

    #[inline(always)]
    pub(super) fn in_container(
        text: &'a str,
        (time, stream): (&'a str, usize),
        reading: Reading,
    ) -> Self {
        let (time, envelope) = (Some(time), Envelope::Container { stream });
        Self {
            text,
            time,
            admitted: true,
            fresh: true,
            ended: true,
            reading,
            envelope,
            bare: false,
        }
    }
}

/// What a message may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// It is text as it stands.
    Verbatim,
    /// It is known to have no JSON and no escapes.
    Plain,
    /// It is whatever it looks like.
    Judged,
    /// It should be in the source's format.
    Expected,
}

/// What was around a message.
#[derive(Clone, Copy, Debug)]
pub enum Envelope<'a> {
    None,
    Container { stream: usize },
    Syslog { host: &'a str, program: &'a str, priority: Option<u8> },
}

impl Envelope<'_> {
    /// Shows `visit` the fields by which `--field` can name it, and the message in it.
    pub fn fields(self, message: &str, mut visit: impl FnMut(&[Scalar], Scalar)) {
        let fields: &[_] = match self {
            Self::None => &[],
            Self::Container { stream } => &[("log", message), ("stream", STREAMS[stream])],
            Self::Syslog { host, program, .. } => {
                &[("host", host), ("program", program), ("message", message)]
            }
        };
        for &(name, value) in fields {
            visit(&[Scalar::verbatim(name)], Scalar::verbatim(value));
        }
    }
}

/// A split message so far. It is kept as bytes, since a CRI runtime splits within characters too.
#[derive(Debug, Default)]
struct Parts {
    bytes: Vec<u8>,
    time: String,
    open: bool,
    /// The replacement characters of the parts, each decoded alone.
    replacements: usize,
    /// What came before `bytes`, in a message that is too long for memory.
    earlier: Option<Spool>,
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
    /// Messages that are too long to be filtered in memory, each with its envelope's time.
    pub long: Vec<(Spool, Option<String>)>,
}

impl Unwrapper {
    pub fn new(rules: Arc<TextRules>) -> Self {
        let (splits, parts, unescaped, uncoloured, problems, mended, long) = Default::default();
        Self { rules, splits, parts, unescaped, uncoloured, problems, mended, long }
    }

    /// Gives `sink` each message that `line` completes.
    #[inline]
    pub fn read(&mut self, line: Line, sink: &mut impl FnMut(Message)) {
        let whole = line.ended && line.start == LineStart::Fresh;
        match whole.then(|| container::parse(line.text, self.rules.format)).flatten() {
            Some(record) => self.read_record(&record, line, sink),
            None => {
                self.flush(sink);
                self.read_other(line, sink);
            }
        }
    }

    /// Whether no split message waits for its rest.
    pub fn is_idle(&self) -> bool {
        self.splits.is_idle()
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
        let within_limit = self.splits.follow(record, line.text.len(), self.rules.has_filters());
        let from = (record.time, record.stream);
        if record.partial || self.parts[record.stream].open {
            self.add_part(record, line);
            if !record.partial {
                self.deliver_parts(record.stream, sink);
            }
        } else if let Some(text) = record.message.as_str() {
            self.deliver(text, from, DEEPEST_NESTING, sink);
        } else {
            let mut text = std::mem::take(&mut self.unescaped);
            self.deliver(unescaped(record.message, &mut text), from, DEEPEST_NESTING, sink);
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
        if parts.bytes.len() > LONGEST_WHOLE_LINE && self.rules.has_filters() {
            parts.earlier.get_or_insert_default().push_or_spill(&parts.bytes);
            parts.bytes.clear();
        }
    }

    fn deliver_parts(&mut self, stream: usize, sink: &mut impl FnMut(Message)) {
        let mut parts = std::mem::take(&mut self.parts[stream]);
        if let Some(mut message) = parts.earlier.take() {
            message.push(&parts.bytes);
            // What still does not decode is reported when the message is read again.
            self.mended += parts.replacements;
            return self.long.push((message, Some(parts.time)));
        }
        let text = String::from_utf8_lossy(&parts.bytes);
        self.mended += parts.replacements.saturating_sub(replacements(&text));
        self.deliver(&text, (&parts.time, stream), DEEPEST_NESTING, sink);
        self.parts[stream] = Parts { open: false, replacements: 0, ..parts };
    }

    /// Gives `sink` a container's message, which came at a time and from a stream.
    #[inline]
    fn deliver(
        &mut self,
        text: &str,
        from: (&str, usize),
        nesting: usize,
        sink: &mut impl FnMut(Message),
    ) {
        let text = text.strip_suffix('\r').unwrap_or(text);
        if let Some(inner) = container::parse(text, Format::Auto).filter(|_| nesting > 0) {
            let mut text = String::new();
            return self.deliver(unescaped(inner.message, &mut text), from, nesting - 1, sink);
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\r', text.as_bytes()).chain([text.len()]) {
            let text = &text[std::mem::replace(&mut start, end + 1)..end];
            let mut decoded = String::new();
            if memchr::memchr(b'#', text.as_bytes()).is_some() && syslog::has_header(text) {
                escapes::push_octal_decoded(text, &mut decoded);
            }
            let text = if decoded.is_empty() { text } else { &decoded };
            let admitted = self.admits(text);
            sink(Message { admitted, ..Message::in_container(text, from, Reading::Judged) });
        }
    }

    #[inline]
    fn read_other(&mut self, line: Line, sink: &mut impl FnMut(Message)) {
        let plain @ Message { text, fresh, .. } = Message::bare(line, Reading::Verbatim);
        if !line.ended || line.start == LineStart::Overlong {
            return sink(Message { admitted: self.admits(text), ..plain });
        }
        let bytes = line.undecoded.unwrap_or(text.as_bytes());
        if let Some(part) = whole::overlong_part(&self.rules, bytes, line.start) {
            if self.rules.has_filters() {
                let mut message = Spool::default();
                message.push(text.as_bytes());
                self.long.push((message, None));
            } else {
                self.problems.add(Problem::LongLine, whole::is_a_loss(&self.rules, part).into());
            }
            return sink(Message { admitted: !self.rules.has_filters(), ..plain });
        }

        let is_syslog = || match self.rules.format {
            Format::Syslog => syslog::parse(text).is_some(),
            _ => fresh && syslog::has_header(text),
        };
        let may_be_syslog = matches!(self.rules.format, Format::Syslog | Format::Auto);
        if may_be_syslog && memchr::memchr(b'#', text.as_bytes()).is_some() && is_syslog() {
            let mut decoded = std::mem::take(&mut self.unescaped);
            decoded.clear();
            escapes::push_octal_decoded(text, &mut decoded);
            sink(self.judge(Message { text: &decoded, bare: false, ..plain }));
            self.unescaped = decoded;
        } else {
            sink(self.judge(plain));
        }
    }

    /// Filters a whole line that is no container's, and takes it out of any syslog header.
    #[inline(always)]
    fn judge<'a>(&mut self, plain: Message<'a>) -> Message<'a> {
        let plain = Message { admitted: self.admits(plain.text), ..plain };
        let reading = match self.rules.format {
            Format::Plain | Format::Pairs => Reading::Verbatim,
            Format::Auto => Reading::Judged,
            _ if plain.text.trim_ascii().is_empty() => Reading::Verbatim,
            Format::Json | Format::Logfmt | Format::Access | Format::Csv => Reading::Expected,
            Format::Docker | Format::Cri => self.misfit(),
            Format::Syslog if self.rules.header_is_optional && !syslog::has_header(plain.text) => {
                Reading::Judged
            }
            Format::Syslog => match syslog::parse(plain.text) {
                Some(syslog::Entry { host, program, priority, message: text, time }) => {
                    let (envelope, reading) =
                        (Envelope::Syslog { host, program, priority }, Reading::Judged);
                    return Message { text, time, envelope, reading, bare: false, ..plain };
                }
                None => self.misfit(),
            },
        };
        Message { reading, ..plain }
    }

    /// Reports a line that is not in the source's format, and says how it is read all the same.
    fn misfit(&mut self) -> Reading {
        self.problems.add(Problem::BadFormat, 1);
        if self.rules.fields.is_empty() { Reading::Verbatim } else { Reading::Judged }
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
