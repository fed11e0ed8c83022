//! A layout of timestamps that the user names.

use std::str::FromStr;

use jiff::civil::Time;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

use super::TimeError;
use super::written::{Day, Written};

/// A strptime format that gives at least a month and a day, or a Unix time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeFormat(String);

impl FromStr for TimeFormat {
    type Err = TimeError;

    /// A format is usable if it reads what it writes.
    fn from_str(text: &str) -> Result<Self, TimeError> {
        const SAMPLE: jiff::Timestamp = jiff::Timestamp::constant(1_795_000_000, 123_000_000);
        let format = Self(text.into());
        let sample = strtime::format(text, &SAMPLE.to_zoned_datetime(TimeZone::UTC));
        let usable = sample.is_ok_and(|sample| format.parse(sample.as_bytes()).is_some());
        usable.then_some(format).ok_or_else(|| TimeError::BadFormat(text.into()))
    }
}

impl TimeFormat {
    /// Reads the timestamp that starts `text`, and says how long it is, with any fraction after it.
    pub(super) fn parse(&self, text: &[u8]) -> Option<(Written, usize)> {
        let (parts, length) = BrokenDownTime::parse_prefix(&self.0, text).ok()?;
        let digits = |at: usize| text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let length = match text[length..] {
            [b'0'..=b'9', ..] => return None,
            [b'.' | b',', b'0'..=b'9', ..] => length + 1 + digits(length + 1),
            _ => length,
        };
        Some((written(&parts)?, length))
    }
}

fn written(parts: &BrokenDownTime) -> Option<Written> {
    if let Some(timestamp) = parts.timestamp() {
        return Some(Written::Unix(timestamp.as_second()));
    }
    if parts.iana_time_zone().is_some() {
        return Some(Written::Unix(parts.to_zoned_datetime().ok()?.timestamp().as_second()));
    }
    let date = match parts.to_date() {
        Ok(date) => Day::Known { year: Some(date.year()), month: date.month(), day: date.day() },
        Err(_) => Day::Known { year: parts.year(), month: parts.month()?, day: parts.day()? },
    };
    let time = parts.to_time().ok()?;
    let time = Time::new(time.hour(), time.minute(), time.second(), 0).ok()?;
    Some(Written::Civil { date, time, offset: parts.offset().map(|offset| offset.seconds()) })
}
