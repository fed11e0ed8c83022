//! Reads each line's own timestamp, as a Unix second.
//!
//! A [`Dater`] sees the frames of one text in order. It learns where that text keeps its stamps,
//! and gives each frame a [`Seed`]. With the seed, a [`Stamper`] dates the frame's lines on any
//! core.

mod clock;
mod cursor;
mod dater;
mod fields;
mod finder;
mod forms;
mod keys;
mod layout;
mod names;
mod past;
mod pattern;
mod proposal;
mod remarks;
mod same_day;
mod seed;
mod stamper;
mod survey;
#[cfg(test)]
mod tests;
mod written;

use jiff::tz::{TimeZone, TimeZoneDatabase};

pub use clock::read_typed;
pub use dater::Dater;
pub(crate) use names::{MONTHS, WEEKDAYS};
pub use past::{read_ago, read_end, read_past};
pub use pattern::TimeFormat;
pub use seed::Seed;
pub use stamper::{Dating, Stamper};

/// How timestamps are to be read.
#[derive(Clone, Debug)]
pub struct TimeRules {
    /// Replaces the forms that are known without one.
    pub format: Option<TimeFormat>,
    /// The dotted path of the only field that holds the time.
    pub field: Option<String>,
    /// For times that name no zone.
    pub zone: TimeZone,
    /// The user chose the zone, so it also holds where a file hints at another.
    pub zone_is_named: bool,
}

impl TimeRules {
    /// The known forms, wherever a text has them, in a zone that the user chose.
    pub fn in_zone(zone: TimeZone) -> Self {
        Self { format: None, field: None, zone, zone_is_named: true }
    }
}

/// A timestamp, or an option about timestamps, that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error(
        "the day and the month are ambiguous in {written:?}; name their order with {}",
        proposal::as_options(.formats)
    )]
    Ambiguous {
        written: String,
        /// The likeliest comes first.
        formats: Vec<String>,
    },
    #[error(
        "{0:?} is no usable time format: it needs a month and a day, or %s, in strptime's \
         notation, such as '%d/%m/%Y %H:%M:%S'"
    )]
    BadFormat(String),
    #[error(
        "unknown time zone {0:?}; use a name such as UTC or Europe/Berlin, or an offset such as +05:30"
    )]
    BadZone(String),
    #[error("TZ names the unknown time zone {0:?}; correct it, or give --timezone")]
    BadLocalZone(String),
    #[error(
        "{0:?} is not a time; write it like 2026-01-31T18:05:00, or 18:05 within one day's log"
    )]
    BadTime(String),
    #[error(
        "{0:?} is not a time; give a length ago such as 15m, a time of day such as 18:05, a date such as 2026-01-31, RFC 3339, or now"
    )]
    BadMoment(String),
}

/// Reads the value of `--timezone`.
pub fn parse_zone(text: &str) -> Result<TimeZone, TimeError> {
    let parser = jiff::fmt::temporal::DateTimeParser::new();
    let built_in = |_| parser.parse_time_zone_with(&TimeZoneDatabase::bundled(), text);
    let zone = parser.parse_time_zone(text).or_else(built_in);
    zone.map_err(|_| TimeError::BadZone(text.into()))
}

/// The zone that `TZ` names, or else the system's. A system that has none is in UTC.
pub fn local_zone() -> Result<TimeZone, TimeError> {
    TimeZone::try_system().or_else(|_| match std::env::var("TZ") {
        // The system's own database may be empty, and then hides the one that is built in.
        Ok(name) if !name.starts_with([':', '/']) => {
            parse_zone(&name).map_err(|_| TimeError::BadLocalZone(name))
        }
        _ => Ok(TimeZone::UTC),
    })
}
