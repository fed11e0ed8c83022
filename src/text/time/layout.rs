//! Where a text keeps its timestamps, and how a stamp's surroundings speak for it.

use std::ops::Range;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::same_day::Anchor;
use super::written::{Parsed, Shape};
use super::{TimeFormat, TimeRules, forms, keys};
use crate::text::{Format, TextRules};
use crate::token::search::first_near;

/// A stamp starts within this many bytes of its line's start.
pub const REACH: usize = 512;
const LEVELS: [&str; 16] = [
    "trace", "debug", "info", "notice", "warn", "warning", "error", "err", "severe", "fatal",
    "critical", "crit", "d", "i", "w", "e",
];

/// What is known of a text's stamps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The commonest comes first. There are more if the text changes its format on the way.
    pub places: Vec<Place>,
    /// The commonest place is the start of the line.
    pub opens_lines: bool,
    /// No place prevails, so a stamp is taken from any line's header.
    pub is_mixed: bool,
    /// Its lines all have a zone or a year of the kind that could be taken for text.
    pub is_eager: bool,
    /// Its header says that it is in the W3C's format, whose times are in UTC.
    pub is_in_utc: bool,
}

/// A place in a line that holds its time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    /// The header that Docker, CRI or syslog put around the line.
    Envelope,
    /// The field with this dotted path.
    Field(CompactString),
    /// The two fields `date` and `time`.
    DateAndTime,
    Column(Shape, Column),
    /// After a label such as `[` or `time=`.
    After(Shape, CompactString),
}

/// A position in a line, counted in the words that whitespace sets apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    index: usize,
    /// Letters or digits come before it in the same word, as in `<13>Mar`.
    is_inside_word: bool,
    is_indented: bool,
}

/// How much the text before a stamp suggests that it is the line's own time, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// In a line that continues another.
    Indented,
    Deep,
    /// After one name or number, such as `77:M`.
    SecondWord,
    Bracketed,
    /// After no more than levels, and names such as `[GIN]` or `web-1 |`.
    AfterTag,
    /// After a key such as `time=`.
    Labelled,
    Opening,
}

/// A timestamp in a line.
pub struct Found {
    pub start: usize,
    pub parsed: Parsed,
}

impl Found {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.parsed.length
    }
}

/// Reads stamps in the user's format, or else in the known forms.
#[derive(Clone, Copy)]
pub struct Parser<'a> {
    format: Option<&'a TimeFormat>,
    is_eager: bool,
    pub is_table: bool,
}

impl<'a> Parser<'a> {
    pub fn new(time: &'a TimeRules, text: &TextRules, is_eager: bool) -> Self {
        Self { format: time.format.as_ref(), is_eager, is_table: text.format == Format::Csv }
    }

    pub fn eager(self) -> Self {
        Self { is_eager: true, ..self }
    }

    /// The stamp that starts at `line[start..]`.
    pub fn at(self, line: &str, start: usize) -> Option<Found> {
        let text = &line.as_bytes()[start..];
        let parsed = match self.format {
            Some(format) => format.parse(text, self.is_eager)?,
            None => forms::parse(text, self.is_eager)?,
        };
        line.is_char_boundary(start + parsed.length).then_some(Found { start, parsed })
    }

    /// The stamps of a line, from left to right.
    pub fn all(self, line: &str) -> impl Iterator<Item = Found> {
        let mut end = 0;
        word_starts(line).filter_map(move |start| {
            (start >= end).then(|| self.at(line, start))?.inspect(|found| end = found.span().end)
        })
    }
}

impl Layout {
    /// Whether each column is one that a line could have.
    pub fn is_valid(&self) -> bool {
        self.places.iter().all(|it| !matches!(it, Place::Column(_, column) if column.index > REACH))
    }

    /// The stamp that `line` has in one of the places, and the index of that place.
    pub fn find(&self, line: &str, parser: Parser) -> Option<(Found, usize)> {
        self.places.iter().enumerate().find_map(|(index, place)| {
            let of_shape =
                |shape, start| parser.at(line, start).filter(|found| found.parsed.shape == shape);
            let found = match place {
                Place::Column(shape, column) => {
                    column.starts(line).find_map(|start| of_shape(*shape, start))
                }
                Place::After(shape, wanted) => word_starts(line)
                    .filter(|&start| label(&line[..start]) == wanted)
                    .find_map(|start| of_shape(*shape, start)),
                Place::Envelope | Place::Field(_) | Place::DateAndTime => None,
            };
            Some((found?, index))
        })
    }

    /// Where to compare lines to know that they have their stamps in the place with this index, and
    /// in none before it.
    pub fn anchor(&self, index: usize) -> Option<Anchor> {
        let word = |place: &Place| match place {
            Place::Column(_, column) => Some((column.index, column.is_indented)),
            _ => None,
        };
        let (place, mut earlier) = (&self.places[index], self.places[..index].iter());
        match place {
            Place::Column(_, column) => earlier
                .all(|other| other.shape().is_none() || word(other) == word(place))
                .then_some(match word(place) {
                    Some((0, false)) => Anchor::LineStart,
                    _ => Anchor::Column(*column),
                }),
            _ => earlier.all(|other| other.shape().is_none()).then_some(Anchor::LineStart),
        }
    }

    /// A stamp in none of the places that may still be the line's own, as when another program
    /// writes to the same file, or a thread's name has a space in it.
    pub fn find_elsewhere(&self, line: &str, parser: Parser) -> Option<Found> {
        if is_indented(line) {
            return None;
        }
        let is_usual = |shape| self.places.iter().any(|place| place.shape() == Some(shape));
        let is_credible = |found: &Found| {
            !found.parsed.is_weak && found.parsed.shape != Shape::SmallNumber
                || is_usual(found.parsed.shape)
                || Standing::of(&line[..found.start]) == Standing::Labelled
        };
        parser.all(line).find(is_credible).filter(|found| {
            let is_usual = is_usual(found.parsed.shape);
            match Standing::of(&line[..found.start]) {
                Standing::Opening | Standing::Labelled | Standing::AfterTag => true,
                Standing::Bracketed if !is_usual => true,
                _ => is_usual && !self.opens_lines && found.parsed.shape != Shape::Unix,
            }
        })
    }
}

impl Place {
    /// The shape of the stamps that text has in this place.
    pub fn shape(&self) -> Option<Shape> {
        match self {
            Self::Column(shape, _) | Self::After(shape, _) => Some(*shape),
            Self::Envelope | Self::Field(_) | Self::DateAndTime => None,
        }
    }
}

impl Column {
    /// The column of what follows `before`.
    pub fn after(before: &str) -> Self {
        let (words, own) = before.rsplit_once([' ', '\t']).unwrap_or(("", before));
        Self {
            index: words.split([' ', '\t']).filter(|word| !word.is_empty()).count(),
            is_inside_word: own.contains(char::is_alphanumeric),
            is_indented: is_indented(before),
        }
    }

    /// Where the word in this column starts, if `line` is indented as it should be.
    #[inline]
    pub fn word_start(self, line: &str) -> Option<usize> {
        let mut rest = line.as_bytes();
        for skipped in 0..=self.index {
            if skipped > 0 {
                rest = &rest[first_near(rest, [b' ', b'\t'])?..];
            }
            rest = &rest[rest.iter().take_while(|byte| is_space(byte)).count()..];
        }
        (is_indented(line) == self.is_indented).then_some(line.len() - rest.len())
    }

    /// Where in `line` a stamp could start and be in this column.
    fn starts(self, line: &str) -> impl Iterator<Item = usize> {
        let (bytes, start) = (line.as_bytes(), self.word_start(line).unwrap_or(line.len()));
        (start..line.len().min(REACH))
            .take_while(move |&at| !is_space(&bytes[at]))
            .filter(move |&at| starts_word(line, at))
            .filter(move |&at| {
                line[start..at].contains(char::is_alphanumeric) == self.is_inside_word
            })
    }
}

impl Standing {
    /// The standing of a stamp that follows `before`.
    pub fn of(before: &str) -> Self {
        if is_indented(before) {
            return Self::Indented;
        }
        let words =
            || before.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
        let is_tag = |word: &str| {
            let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
            LEVELS.iter().any(|level| level.eq_ignore_ascii_case(bare))
                || word.starts_with(['[', '<']) && word.ends_with([']', '>'])
        };
        let is_prose =
            |word: &str| word.chars().all(|c| c.is_alphabetic() || matches!(c, ':' | '-'));
        match words().take(2).count() {
            0 => Self::Opening,
            _ if is_time_label(label(before)) => Self::Labelled,
            1 if before.trim_end_matches([' ', '[']).ends_with('|') => Self::AfterTag,
            _ if words().all(is_tag) => Self::AfterTag,
            _ if before.ends_with('[') => Self::Bracketed,
            1 if !words().all(is_prose) => Self::SecondWord,
            _ => Self::Deep,
        }
    }
}

/// What ends `before`, less spaces and quotes: a key and its sign, a word, or one mark.
pub fn label(before: &str) -> &str {
    let before = before.trim_end_matches([' ', '"', '\'']);
    let is_key = |c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '@');
    let rest = match before.strip_suffix(['=', ':', '(']) {
        Some(keyed) => keyed.trim_end_matches('"').trim_end_matches(is_key),
        None if before.ends_with(is_key) => before.trim_end_matches(is_key),
        None => before.strip_suffix(|c: char| !c.is_alphanumeric()).unwrap_or(before),
    };
    &before[rest.len()..]
}

/// `Date:` is left out, since logs quote the headers of HTTP and mail.
fn is_time_label(label: &str) -> bool {
    let key = label.strip_suffix(['=', ':']).map(|key| key.trim_end_matches('"'));
    label == "audit(" || key.is_some_and(keys::is_time_key) && !label.eq_ignore_ascii_case("date:")
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

#[inline]
pub fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// The part of a line that is not a JSON object.
#[inline]
pub fn before_object(line: &str) -> &str {
    let brace = line.trim_ascii_end().ends_with('}').then(|| memchr::memchr(b'{', line.as_bytes()));
    &line[..brace.flatten().unwrap_or(line.len())]
}

pub fn word_starts(line: &str) -> impl Iterator<Item = usize> {
    (0..line.len().min(REACH)).filter(|&at| starts_word(line, at))
}

/// A date that is glued to a word, as in a rotated file's name, is not the line's.
/// A dot that follows a space is Cisco's mark of a clock that is not in sync.
fn starts_word(line: &str, at: usize) -> bool {
    let bytes = line.as_bytes();
    let is_glued = match bytes[..at] {
        [] | [b'.'] | [.., b' ' | b'>', b'.'] => false,
        [.., last] => last.is_ascii_alphanumeric() || matches!(last, b'.' | b'_' | b'-' | b'/'),
    };
    !is_glued && !bytes[at].is_ascii_whitespace() && line.is_char_boundary(at)
}
