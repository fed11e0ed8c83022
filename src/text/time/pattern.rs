//! A layout of timestamps that the user names.

use std::str::FromStr;

use jiff::civil::Time;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

use super::cursor::Cursor;
use super::written::{CalendarDay, Day, Parsed, Shape, Written, Zone, parse_unix};
use super::{TimeError, forms};

/// A strptime format that gives at least a month and a day, or a Unix time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeFormat {
    text: String,
    colons_before_time: Option<usize>,
}

impl FromStr for TimeFormat {
    type Err = TimeError;

    /// A format is usable if it reads what it writes.
    fn from_str(text: &str) -> Result<Self, TimeError> {
        const SAMPLE: jiff::Timestamp = jiff::Timestamp::constant(1_795_000_000, 123_000_000);
        let format = Self { text: text.into(), colons_before_time: colons_before_time(text) };
        let sample = strtime::format(text, &SAMPLE.to_zoned_datetime(TimeZone::UTC));
        let usable = sample.is_ok_and(|sample| format.parse(sample.as_bytes(), false).is_some());
        usable.then_some(format).ok_or_else(|| TimeError::BadFormat(text.into()))
    }
}

impl TimeFormat {
    /// Reads the timestamp that starts `text`, with any fraction, AM or PM, and zone after it.
    pub(super) fn parse(&self, text: &[u8], is_eager: bool) -> Option<Parsed> {
        if self.text == "%s" {
            return unix(text);
        }
        let (parts, length) = BrokenDownTime::parse_prefix(&self.text, text).ok()?;
        let mut cursor = Cursor::new(text, length);
        if cursor.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let mut written = written(&parts)?;
        cursor.attempt(forms::fraction);
        let end = cursor.at;
        if let Written::Civil { time, zone: zone @ Zone::Unnamed, .. } = &mut written {
            (*time, *zone) = forms::after_time(&mut cursor, *time, is_eager);
        }
        let mut colons = memchr::memchr_iter(b':', &text[..length]);
        let colon = self.colons_before_time.and_then(|before| colons.nth(before));
        let colon = colon.filter(|_| forms::holds_all_day(&text[end..cursor.at]));
        let (time_start, length) = (colon.and_then(|at| at.checked_sub(2)), cursor.at);
        Some(Parsed { written, shape: Shape::Named, length, time_start, key: 0..0, is_weak: false })
    }
}

/// How many colons a format has before its time of day, if no other part of it bears on that.
fn colons_before_time(format: &str) -> Option<usize> {
    const FRACTIONS: [&str; 8] = [".%f", ",%f", "%.f", ".%3f", ",%3f", "%.3f", ".%6f", "%.6f"];
    const DATE_FIELDS: [char; 11] = ['Y', 'y', 'm', 'b', 'B', 'd', 'e', 'a', 'A', 'F', 'D'];
    let (before, after) = format.split_once("%H:%M:%S").or_else(|| format.split_once("%T"))?;
    let after = FRACTIONS.iter().find_map(|it| after.strip_prefix(it)).unwrap_or(after);
    let after = after.replace("%z", "+").replace("%:z", "+");
    let is_date = |part: &str| {
        let mut fields = part.split('%').skip(1);
        fields.all(|field| field.trim_start_matches(['-', '_']).starts_with(DATE_FIELDS))
    };
    let is_plain = is_date(before) && is_date(&after) && !after.starts_with(['.', ',', ':', '%']);
    is_plain.then(|| before.matches(':').count())
}

/// Any number will do, in the unit that its size suggests. One before 1973 is the less likely.
fn unix(text: &[u8]) -> Option<Parsed> {
    let mut cursor = Cursor::new(text, 0);
    let digits = cursor.digits();
    let second = parse_unix(str::from_utf8(digits).ok()?)?;
    cursor.attempt(forms::fraction);
    let shape = if digits.len() < 9 { Shape::SmallNumber } else { Shape::Unix };
    Some(Parsed { shape, ..Parsed::unix(second, cursor.at, false) })
}

fn written(parts: &BrokenDownTime) -> Option<Written> {
    if let Some(timestamp) = parts.timestamp() {
        return Some(Written::Unix(timestamp.as_second()));
    }
    if parts.iana_time_zone().is_some() {
        return Some(Written::Unix(parts.to_zoned_datetime().ok()?.timestamp().as_second()));
    }
    let day = match parts.to_date() {
        Ok(date) => CalendarDay::new(Some(date.year()), date.month(), date.day()),
        Err(_) => CalendarDay::new(parts.year(), parts.month()?, parts.day()?),
    };
    let time = parts.to_time().ok()?;
    let time = Time::new(time.hour(), time.minute(), time.second(), 0).ok()?;
    let zone = parts.offset().map_or(Zone::Unnamed, |offset| Zone::Offset(offset.seconds()));
    Some(Written::Civil { date: Day::Known(day?), time, zone })
}
