//! Finds the timestamp of a record: in its envelope, in its text, or in a field.

use std::ops::Range;

use super::clock::Sighting;
use super::fields::{Halves, Value};
use super::keys::{COMMON_KEYS, TimeKey};
use super::layout::{Found, Layout, Parser, Place, before_object};
use super::same_day::{Anchor, SameDay};
use super::{TimeRules, forms};
use crate::text::{Format, Record, Scalar, TextRules, is_path};
use crate::token::escape;

/// Reads records by one layout. What is found in a record does not hang on those before it.
pub struct Finder<'a> {
    time: &'a TimeRules,
    text: &'a TextRules,
    layout: &'a Layout,
    uncoloured: String,
    /// The last stamp that [`Self::read`] showed, if others can be read by it.
    pub same_day: Option<SameDay>,
    /// How many records had their time field again, with another time.
    pub with_several_times: u64,
}

impl<'a> Finder<'a> {
    pub fn new(time: &'a TimeRules, text: &'a TextRules, layout: &'a Layout) -> Self {
        Self {
            time,
            text,
            layout,
            uncoloured: String::new(),
            same_day: None,
            with_several_times: 0,
        }
    }

    /// If [`Self::read`] would show the last stamp again but for its time of day: the seconds since
    /// midnight, and where the record's text has the stamp.
    #[inline(always)]
    pub fn read_same_day(&self, record: &Record) -> Option<(i32, Range<usize>)> {
        self.read_same_day_of(Some(record.text).filter(|_| record.fresh)?, record.envelope_time)
    }

    /// [`Self::read_same_day`] for a line from its start, and the time of its envelope.
    #[inline(always)]
    pub fn read_same_day_of(
        &self,
        line: &str,
        envelope_time: Option<&str>,
    ) -> Option<(i32, Range<usize>)> {
        let same_day = self.same_day.as_ref()?;
        if envelope_time.is_some() != (same_day.anchor == Anchor::Envelope) {
            return None;
        }
        let (seconds, span) = same_day.read(envelope_time.unwrap_or(line))?;
        match envelope_time {
            Some(_) => Some((seconds, 0..0)),
            None => (searched_text(line, self.time, self.text).len() > span.end
                || span.end == line.len())
            .then_some((seconds, span)),
        }
    }

    /// The last stamp at a time of day that [`Self::read_same_day`] gave.
    pub fn at(&self, seconds: Option<i32>) -> Option<Sighting> {
        Some(Sighting { written: self.same_day.as_ref()?.at(seconds?), is_in_place: true })
    }

    /// Shows `take` the record's stamp and its spelling, and says whether `take` took it.
    /// What counts of the record is appended to `out`, less a stamp that was taken.
    pub fn read(
        &mut self,
        record: &mut Record,
        mut out: Option<&mut String>,
        mut take: impl FnMut(Sighting, &str) -> bool,
    ) -> bool {
        let Self { time, layout, .. } = *self;
        let parsed =
            record.envelope_time.and_then(|it| Some((forms::parse(it.as_bytes(), true)?, it)));
        let envelope = parsed.as_ref().map(|(parsed, spelling)| {
            (Sighting { written: parsed.written, is_in_place: true }, *spelling)
        });
        let has_no_place = layout.places.is_empty() && time.field.is_none();
        if !record.fresh
            || has_no_place
            || envelope.is_some() && time.format.is_none() && time.field.is_none()
        {
            out.map(|out| record.write(out, |_, _| false));
            if let Some((parsed, spelling)) = parsed {
                self.same_day =
                    SameDay::of(spelling, &Found { start: 0, parsed }, Anchor::Envelope)
                        .filter(|_| record.fresh);
            }
            return envelope.is_some_and(|(sighting, spelling)| take(sighting, spelling));
        }

        let parser = Parser::new(time, self.text, layout.is_eager);
        let line = escape::strip(record.text, &mut self.uncoloured);
        let is_coloured = line.len() != record.text.len();
        let line = searched_text(line, time, self.text);
        let (in_place, place) = layout.find(line, parser).unzip();
        let is_bare = !is_coloured && record.envelope_time.is_none();
        let same_day = in_place.as_ref().zip(place).filter(|_| is_bare);
        let same_day =
            same_day.and_then(|(found, at)| SameDay::of(line, found, layout.anchor(at)?));
        let mut take = |sighting, spelling: &str| {
            self.same_day = same_day;
            take(sighting, spelling)
        };
        let mut fields = FieldSearch::new(time, layout, parser);
        let mut offer =
            |keys: &[Scalar], value: Scalar| in_place.is_none() && fields.offer(keys, value);
        let start = out.as_deref().map_or(0, String::len);
        let was_shown = out.as_deref_mut().map(|out| record.write(out, &mut offer));
        let has_fields = || time.field.is_some() || has_object(record.text, self.text);
        if in_place.is_none() && was_shown != Some(true) && has_fields() {
            record.fields(|keys, value| _ = fields.offer(keys, value));
        }

        self.with_several_times += u64::from(fields.has_several);
        let field = fields.finish();
        let is_in_place = in_place.is_some() || layout.is_mixed;
        let has_own_field = field.as_ref().is_some_and(|(_, is_in_place)| *is_in_place);
        let found =
            in_place.or_else(|| (!has_own_field).then(|| layout.find_elsewhere(line, parser))?);
        let mut cut = |spelling: &str, at: usize, key: Range<usize>| {
            let Some(out) = out.as_deref_mut() else { return };
            if is_coloured && self.text.tokenizer.has_kinds() {
                let written = out.split_off(start);
                out.push_str(escape::strip(&written, &mut String::new()));
            }
            remove(out, start, spelling, at, key);
        };
        if let Some(found) = found {
            let spelling = &line[found.span()];
            if take(Sighting { written: found.parsed.written, is_in_place }, spelling) {
                cut(spelling, found.start, found.parsed.key);
                return true;
            }
        }
        if let Some((value, is_in_place)) = field
            && take(Sighting { written: value.written, is_in_place }, &value.spelling)
        {
            if !value.is_whole || was_shown == Some(false) {
                cut(&value.spelling, 0, 0..0);
            }
            return true;
        }
        envelope.is_some_and(|(sighting, spelling)| take(sighting, spelling))
    }
}

/// The part of a line in which a stamp may stand as text.
#[inline]
pub fn searched_text<'a>(line: &'a str, time: &TimeRules, text: &TextRules) -> &'a str {
    if time.field.is_some() || text.format == Format::Csv {
        ""
    } else if text.format == Format::Plain {
        line
    } else {
        before_object(line)
    }
}

/// Whether a line may have fields that are not searched as its text.
pub fn has_object(line: &str, text: &TextRules) -> bool {
    text.format == Format::Csv || memchr::memchr(b'{', line.as_bytes()).is_some()
}

/// Picks the time among the fields of one record.
struct FieldSearch<'a> {
    time: &'a TimeRules,
    layout: &'a Layout,
    parser: Parser<'a>,
    halves: Halves,
    in_place: Option<Value>,
    has_several: bool,
    /// The best under a common key that is not the text's own, with that key.
    elsewhere: Option<(TimeKey, Value)>,
}

impl<'a> FieldSearch<'a> {
    fn new(time: &'a TimeRules, layout: &'a Layout, parser: Parser<'a>) -> Self {
        Self {
            time,
            layout,
            parser,
            halves: Halves::default(),
            in_place: None,
            has_several: false,
            elsewhere: None,
        }
    }

    /// Says whether the value is a time, and so is not to be counted.
    fn offer(&mut self, keys: &[Scalar], value: Scalar) -> bool {
        let is_sure = || TimeKey::of(keys).is_some_and(TimeKey::is_sure);
        let found = if let Some(path) = &self.time.field {
            if !is_path(path, keys) {
                return false;
            }
            Value::read_date(value)
                .filter(|_| self.time.format.is_none())
                .or_else(|| Value::read(value, self.parser, is_sure()))
        } else if self
            .layout
            .places
            .iter()
            .any(|place| matches!(place, Place::Field(path) if is_path(path, keys)))
        {
            Value::read(value, self.parser, is_sure())
        } else if self.layout.places.contains(&Place::DateAndTime) && self.halves.offer(keys, value)
        {
            return true;
        } else {
            return self.offer_elsewhere(keys, value);
        };
        let is_whole = found.as_ref().is_some_and(|value| value.is_whole);
        self.has_several |=
            self.in_place.as_ref().zip(found.as_ref()).is_some_and(|(a, b)| a.written != b.written);
        self.in_place = self.in_place.take().or(found);
        is_whole
    }

    fn offer_elsewhere(&mut self, keys: &[Scalar], value: Scalar) -> bool {
        let key = TimeKey::of(keys).filter(|key| key.rank < COMMON_KEYS && !key.is_nested);
        let Some((key, value)) =
            key.and_then(|key| Some((key, Value::read(value, self.parser, key.is_sure())?)))
        else {
            return false;
        };
        let is_whole = value.is_whole;
        if self.elsewhere.as_ref().is_none_or(|(best, _)| key.rank < best.rank) {
            self.elsewhere = Some((key, value));
        }
        is_whole
    }

    /// The record's time, and whether it is in place.
    fn finish(self) -> Option<(Value, bool)> {
        let in_place = self.in_place.or_else(|| self.halves.joined(self.parser));
        let elsewhere =
            self.elsewhere.map(|(key, value)| (value, key.is_sure() || self.layout.is_mixed));
        in_place.map(|value| (value, true)).or(elsewhere)
    }
}

/// Takes `stamp` out of `out[start..]`, with any brackets or quotes around it, but leaves its
/// `key`. It is likely to stand `offset` bytes in.
pub fn remove(out: &mut String, start: usize, stamp: &str, offset: usize, key: Range<usize>) {
    let line = &out[start..];
    let is_there = line.get(offset..).is_some_and(|rest| rest.starts_with(stamp));
    let Some(at) = is_there.then_some(offset).or_else(|| line.find(stamp)) else { return };
    let (before, after) = (&line[..at], &line[at + stamp.len()..]);
    let inside = |(open, close)| before.strip_suffix(open).zip(after.strip_prefix(close));
    let pairs = [('[', ']'), ('(', ')'), ('"', '"')];
    let (before, after) = pairs.into_iter().find_map(inside).unwrap_or((before, after));
    // The bracket that closes a zone before the date is part of the stamp.
    let before = before.strip_suffix('[').filter(|_| stamp.contains("] ")).unwrap_or(before);
    let span = start + before.trim_ascii_end().len()..out.len() - after.trim_ascii_start().len();
    if !key.is_empty() {
        out.replace_range(span, &format!(" {} ", &stamp[key]));
    } else if span.start > start {
        out.replace_range(span, " ");
    } else {
        out.drain(span);
    }
}
