//! The envelopes in which Docker and CRI runtimes log a container's output.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x16, u8x64};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::json;
use super::value::{Scalar, Spelling};
use crate::text::{Format, LONGEST_WHOLE_LINE};
use crate::token::search::BLOCK;

/// The names of a container's two streams, indexed by [`Record::stream`].
pub const STREAMS: [&str; 2] = ["stdout", "stderr"];

/// Whether some text names one of [`STREAMS`].
pub fn names_stream(text: &[u8], stream: usize) -> bool {
    let name = STREAMS[stream].as_bytes();
    memchr::memmem::find(skip_to_letters(text, name, [1, 2, 5]), name).is_some()
}

/// [`names_stream`] for both. Text that names neither is searched once.
pub fn names_streams(text: &[u8]) -> [bool; 2] {
    let rest = skip_to_letters(text, b"std", [0, 1, 2]);
    [0, 1].map(|stream| names_stream(rest, stream))
}

/// The rest of `text` from a little before it has three letters of a stream's `name` in their places.
#[inline(always)]
fn skip_to_letters<'a>(mut text: &'a [u8], name: &[u8], places: [usize; 3]) -> &'a [u8] {
    const STEP: usize = 4 * BLOCK;
    dispatch!(Level::new(), simd => {
        while let Some(bytes) = text.first_chunk::<{ STEP + "stdout".len() }>() {
            let mut found = mask8x64::splat(simd, false);
            for at in (0..STEP).step_by(BLOCK) {
                let has = |place: usize| u8x64::from_slice(simd, &bytes[at + place..][..BLOCK]).simd_eq(name[place]);
                found |= has(places[0]) & has(places[1]) & has(places[2]);
            }
            if found.any_true() {
                break;
            }
            text = &text[STEP..];
        }
    });
    text
}

/// One line of a container log.
#[derive(Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub stream: usize,
    /// The stream's next record goes on with the same message.
    pub partial: bool,
    pub time: &'a str,
    pub message: Scalar<'a>,
}

/// Reads a line, given without its line end, as an envelope that `format` allows.
#[inline(always)]
pub fn parse(line: &str, format: Format) -> Option<Record<'_>> {
    match (format, line.bytes().next()?) {
        _ if line.len() > LONGEST_WHOLE_LINE => None,
        (Format::Auto | Format::Docker, b'{') => docker_as_written(line).or_else(|| docker(line)),
        (Format::Auto | Format::Cri, b'0'..=b'9') => cri(line),
        _ => None,
    }
}

/// The exact layout that Docker writes, which needs no general JSON walk.
#[inline]
fn docker_as_written(line: &str) -> Option<Record<'_>> {
    let (log, rest) = json::string(line.strip_prefix(r#"{"log":""#)?).ok()?;
    let (stream, rest) = stream(rest.strip_prefix(r#","stream":""#)?)?;
    let (time, rest) = json::string(rest.strip_prefix(r#"","time":""#)?).ok()?;
    (rest == "}").then(|| docker_record(log, stream, time, true))
}

fn docker(line: &str) -> Option<Record<'_>> {
    static STREAM_KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""stream""#));
    STREAM_KEY.find(line.as_bytes())?;
    let (mut log, mut stream, mut time, mut own_keys_only) = (None, None, None, true);
    let walked = json::walk(line, |keys, value| match (keys[0].written, keys.len()) {
        ("log", 1) if value.spelling != Spelling::Literal => log = Some(value),
        ("stream", 1) => stream = STREAMS.iter().position(|&name| name == value.written),
        ("time", 1) => time = Some(value),
        (key, _) => own_keys_only &= key == "attrs",
    });
    walked.ok()?;
    // A shipper that adds keys has rejoined the parts, and may have trimmed the line feed.
    Some(docker_record(log?, stream?, time?, own_keys_only))
}

#[inline]
fn docker_record<'a>(log: Scalar<'a>, stream: usize, time: Scalar<'a>, splits: bool) -> Record<'a> {
    let ended = log.strip_line_feed();
    let partial = splits && ended.is_none();
    Record { stream, partial, time: time.written, message: ended.unwrap_or(log) }
}

#[inline]
fn stream(text: &str) -> Option<(usize, &str)> {
    (0..STREAMS.len()).find_map(|stream| Some((stream, text.strip_prefix(STREAMS[stream])?)))
}

/// `TIME STREAM TAGS MESSAGE`, where the first tag is `F` (full) or `P` (partial).
#[inline(always)]
pub fn cri(line: &str) -> Option<Record<'_>> {
    let Head::Cri { time_length, stream } = head(line.as_bytes()) else { return None };
    let (time, rest) = (&line[..time_length], &line[time_length + " stdout ".len()..]);
    let (tags, message) = rest.split_at(rest.bytes().take_while(|&byte| byte != b' ').count());
    let partial = match tags.as_bytes() {
        [b'F'] | [b'F', b':', ..] => false,
        [b'P'] | [b'P', b':', ..] => true,
        _ => return None,
    };
    let message = Scalar::verbatim(message.strip_prefix(' ').unwrap_or(message));
    Some(Record { stream, partial, time, message })
}

/// [`cri`] for one line after another. Most have the envelope of the last, but for its digits.
pub struct CriReader {
    /// The last envelope with a `0` for each digit, and how far above that each byte may be.
    shape: [u8; ENVELOPE_ROOM],
    leeway: [u8; ENVELOPE_ROOM],
    /// The length of its time, and its stream.
    last: Option<(usize, usize)>,
}

const ENVELOPE_ROOM: usize = 48;
const AFTER_TIME: usize = " stdout F ".len();

impl Default for CriReader {
    fn default() -> Self {
        Self { shape: [0; _], leeway: [0; _], last: None }
    }
}

impl CriReader {
    #[inline(always)]
    pub fn read<'a>(&mut self, line: &'a str) -> Option<Record<'a>> {
        let fits = |bytes: &[u8; ENVELOPE_ROOM]| {
            let places = bytes.iter().zip(&self.shape).zip(&self.leeway);
            let excess =
                places.map(|((byte, least), more)| byte.wrapping_sub(*least).saturating_sub(*more));
            excess.fold(0, |any, excess| any | excess) == 0
        };
        match self.last.filter(|_| line.as_bytes().first_chunk().is_some_and(fits)) {
            Some((length, stream)) => {
                let message = Scalar::verbatim(line.get(length + AFTER_TIME..)?);
                Some(Record { stream, partial: false, time: line.get(..length)?, message })
            }
            None => self.read_anew(line),
        }
    }

    #[inline(never)]
    fn read_anew<'a>(&mut self, line: &'a str) -> Option<Record<'a>> {
        let record = cri(line)?;
        let length = record.time.len() + AFTER_TIME;
        if let Some(bytes) = line.as_bytes().first_chunk::<ENVELOPE_ROOM>()
            && bytes[..length].ends_with(b" F ")
        {
            self.shape = bytes.map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
            self.leeway = std::array::from_fn(|at| match at < length {
                true => 9 * u8::from(bytes[at].is_ascii_digit()),
                false => u8::MAX,
            });
            self.last = Some((record.time.len(), record.stream));
        }
        Some(record)
    }
}

/// What the beginning of a line says about its being a CRI line.
#[derive(Debug, PartialEq, Eq)]
pub enum Head {
    Cri { time_length: usize, stream: usize },
    TooShortToTell,
    Other,
}

const LONGEST_TIME: usize = "2026-01-01T00:00:00.000000000+00:00".len();

#[inline(always)]
pub fn head(bytes: &[u8]) -> Head {
    const FIXED: usize = "0000-00-00T00:00:00".len();
    let mut padded = [0; LONGEST_TIME];
    let start: &[u8; LONGEST_TIME] = bytes.first_chunk().unwrap_or_else(|| {
        padded[..bytes.len()].copy_from_slice(bytes);
        &padded
    });
    // A bit for each byte that fits its place. The time may go on for sixteen more.
    let (fitting, allowed) = dispatch!(Level::baseline(), simd => {
        let block = |at: usize| u8x16::from_slice(simd, &start[at..at + 16]);
        let fits = |at: usize, shape: &[u8; 16]| {
            let shape = u8x16::load_array_ref(simd, shape);
            let leeway = shape.simd_eq(b'0').select(u8x16::splat(simd, 9), u8x16::splat(simd, 0));
            (block(at) - shape).simd_le(leeway).to_bitmask()
        };
        let (more, is) = (block(FIXED), |sign: u8| block(FIXED).simd_eq(sign));
        // The colon follows the digits in ASCII.
        let allowed = (more - b'0').simd_le(10) | is(b'.') | is(b'+') | is(b'-') | is(b'Z');
        (fits(0, b"0000-00-00T00:00") | fits(3, b"0-00-00T00:00:00") << 3, allowed.to_bitmask())
    });
    let fixed = FIXED.min(bytes.len());
    if (fitting.trailing_ones() as usize) < fixed {
        return Head::Other;
    }
    let (time, rest) = bytes.split_at(fixed + allowed.trailing_ones() as usize);
    for (stream, label) in [b" stdout ", b" stderr "].into_iter().enumerate() {
        if rest.starts_with(label) {
            return Head::Cri { time_length: time.len(), stream };
        }
        if rest.len() < label.len() && label.starts_with(rest) {
            return Head::TooShortToTell;
        }
    }
    Head::Other
}

pub fn is_cri(line: &[u8]) -> bool {
    matches!(head(line), Head::Cri { .. })
}

/// Which streams are in the middle of a split message. The framer and the extractor both follow
/// this, and so agree on where rejoining ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splits {
    open: [bool; 2],
    /// The bytes of all lines since no stream was open.
    span: usize,
}

impl Splits {
    pub fn is_idle(&self) -> bool {
        self.open == [false; 2]
    }

    /// Takes in a record whose line has `length` bytes. Past the limit it closes all streams,
    /// and returns false.
    ///
    /// Filters must see a message whole, so with `filtered` its own parts may have any length.
    pub fn follow(&mut self, record: &Record, length: usize, filtered: bool) -> bool {
        let is_part =
            std::mem::replace(&mut self.open[record.stream], record.partial) || record.partial;
        let length = if filtered && is_part { 0 } else { length };
        self.span = if self.is_idle() { 0 } else { self.span.saturating_add(length) };
        let within = self.span <= LONGEST_WHOLE_LINE;
        if !within {
            *self = Self::default();
        }
        within
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_is_told_from_every_prefix_and_any_wrong_byte() {
        for time in ["2026-01-31T18:05:09Z", "2026-01-31T18:05:09.123456789+05:30"] {
            let line = format!("{time} stderr F text").into_bytes();
            let (whole, time_length) = (time.len() + " stderr ".len(), time.len());
            for length in 0..=line.len() {
                let known = Head::Cri { time_length, stream: 1 };
                let expected = if length < whole { Head::TooShortToTell } else { known };
                assert_eq!(head(&line[..length]), expected, "{length}");
            }
            for (at, wrong) in (0..whole).flat_map(|at| b"/;x\0".map(|wrong| (at, wrong))) {
                assert_eq!(head(&[&line[..at], &[wrong], &line[at + 1..]].concat()), Head::Other);
            }
        }
    }

    #[test]
    fn a_reader_agrees_with_reading_each_line_anew_whatever_byte_differs_from_the_last() {
        for time in ["2026-01-31T18:05:09Z", "2026-01-31T18:05:09.123456789+05:30"] {
            let line = format!("{time} stdout F a message of more than a few words");
            for (at, other) in
                (0..line.len()).flat_map(|at| "07/: PFé".chars().map(move |it| (at, it)))
            {
                let changed = format!("{}{other}{}", &line[..at], &line[at + 1..]);
                let mut reader = CriReader::default();
                for line in [&line, &changed, &changed, &line, &line[..at]] {
                    assert_eq!(reader.read(line), cri(line), "{line}");
                }
            }
        }
    }

    #[test]
    fn a_streams_name_is_found_at_any_place_and_a_likeness_is_not() {
        for (name, expected) in
            [("stdout", [true, false]), ("stderr", [false, true]), ("outdare", [false; 2])]
        {
            for (before, after) in (0..540).flat_map(|before| [0, 1, 270].map(|it| (before, it))) {
                let text = format!("{}{name}{}", " ".repeat(before), " ".repeat(after));
                assert_eq!(names_streams(text.as_bytes()), expected, "{text:?}");
            }
        }
    }
}
