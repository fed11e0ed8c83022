//! Reads each line's own timestamp, as a Unix second.

mod clock;
mod pattern;
mod place;
#[cfg(test)]
mod tests;
mod written;

use jiff::tz::TimeZone;

pub use clock::Clock;
pub use pattern::TimeFormat;
pub use place::Stamper;
pub(crate) use written::{MONTHS, WEEKDAYS};

/// How timestamps are to be read.
#[derive(Clone, Debug)]
pub struct TimeRules {
    /// Replaces the forms that are known without one.
    pub format: Option<TimeFormat>,
    /// For times that name no zone.
    pub zone: TimeZone,
}

/// A timestamp, or an option about timestamps, that cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error(
        "the day and the month are ambiguous in {written:?}; name their order with \
         --time-format {}", .formats.join(" or ")
    )]
    Ambiguous { written: String, formats: Vec<String> },
    #[error(
        "{0:?} is no usable time format: it needs a month and a day, or %s, in strptime's \
         notation, such as '%d/%m/%Y %H:%M:%S'"
    )]
    BadFormat(String),
    #[error(
        "unknown time zone {0:?}; use a name such as UTC or Europe/Berlin, or an offset such as +05:30"
    )]
    BadZone(String),
    #[error(
        "{0:?} is not a time; write it like 2026-01-31T18:05:00, or 18:05 within one day's log"
    )]
    BadTime(String),
}

/// Reads the value of `--timezone`.
pub fn parse_zone(text: &str) -> Result<TimeZone, TimeError> {
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
    zone.map_err(|_| TimeError::BadZone(text.into()))
}
