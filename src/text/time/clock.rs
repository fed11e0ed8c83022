//! Settles what a timestamp leaves open, from the stamps before it in the same stream.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};

use super::TimeError;
use super::written::{self, Day, Written};

/// A date without a year may lie this far before the stamp before it. Otherwise it lies after it.
const LONGEST_STEP_BACK: i64 = 90 * 86_400;
/// In the hour that comes twice, a longer step back than this means that the clocks were set back.
const DISORDER: i64 = 5 * 60;
/// Enough years to hold a 29 February.
const LEAP_CYCLE: i16 = 8;

/// One stream's sense of time.
#[derive(Clone, Debug)]
pub struct Clock {
    zone: TimeZone,
    written_on: Date,
    last: Option<i64>,
    day_first: Option<bool>,
}

impl Clock {
    /// `written` is when the stream was last written to, which dates a first stamp without a year.
    pub fn new(zone: TimeZone, written: Timestamp) -> Self {
        Self { written_on: zone.to_datetime(written).date(), zone, last: None, day_first: None }
    }

    /// The latest stamp read.
    pub fn last(&self) -> Option<i64> {
        self.last
    }

    /// Reads a time that a user typed. One without a date is on the day of the stream's writing.
    pub fn read_typed(&mut self, text: &str) -> Result<i64, TimeError> {
        let readings =
            [text.into(), format!("{text} 00:00"), format!("{} {text}", self.written_on)];
        let whole =
            |text: &String| written::parse(text.as_bytes()).filter(|&(_, n)| n == text.len());
        let written = readings.iter().find_map(whole).map(|(written, _)| written);
        let written = written.or_else(|| written::parse_unix(text).map(Written::Unix));
        let second = written.and_then(|written| self.settle(written, text).ok().flatten());
        second.ok_or_else(|| TimeError::BadTime(text.into()))
    }

    /// The Unix second of `written`, which is spelled `text`, or `None` if there is no such day.
    pub(super) fn settle(
        &mut self,
        written: Written,
        text: &str,
    ) -> Result<Option<i64>, TimeError> {
        let second = match written {
            Written::Unix(second) => Some(second),
            Written::Civil { date, time, offset } => {
                let (year, month, day) =
                    self.order(date).map_err(|dates| ambiguous(dates, text))?;
                self.in_some_year(year, month, day, time, offset)
            }
        };
        self.last = second.or(self.last);
        Ok(second)
    }

    /// The year, the month and the day, or else the formats that the date may be in.
    fn order(&mut self, date: Day) -> Result<(Option<i16>, i8, i8), Vec<String>> {
        let formats = |orders: &[&str], separator: char| {
            orders.iter().map(|order| order.replace('/', &separator.to_string())).collect()
        };
        match date {
            Day::Known { year, month, day } => Ok((year, month, day)),
            Day::ShortYear(by) => Err(formats(&["%y/%m/%d", "%d/%m/%y", "%m/%d/%y"], by)),
            Day::EitherOrder { first, second, year, .. } if first == second => {
                Ok((Some(year), first, second))
            }
            Day::EitherOrder { first, second, year, separator } => {
                let shown = (first.max(second) > 12).then_some(first > 12);
                let agreed = shown.zip(self.day_first).is_none_or(|(now, before)| now == before);
                self.day_first = self.day_first.or(shown);
                match self.day_first.filter(|_| agreed) {
                    Some(true) => Ok((Some(year), second, first)),
                    Some(false) => Ok((Some(year), first, second)),
                    None => Err(formats(&["%d/%m/%Y", "%m/%d/%Y"], separator)),
                }
            }
        }
    }

    fn in_some_year(
        &self,
        year: Option<i16>,
        month: i8,
        day: i8,
        time: Time,
        offset: Option<i32>,
    ) -> Option<i64> {
        let date = |year| Date::new(year, month, day).ok();
        let second = |date: Date| self.second(date.to_datetime(time), offset);
        match (year, self.last) {
            (Some(year), _) => second(date(year)?),
            (None, None) => {
                let years = (self.written_on.year() - LEAP_CYCLE..=self.written_on.year()).rev();
                second(years.filter_map(date).find(|&date| date <= self.written_on)?)
            }
            (None, Some(last)) => {
                let earliest = Timestamp::from_second(last - LONGEST_STEP_BACK).ok()?;
                let earliest = Offset::UTC.to_datetime(earliest).date();
                let years = earliest.year()..=earliest.year() + LEAP_CYCLE;
                second(years.filter_map(date).find(|&date| date >= earliest)?)
            }
        }
    }

    fn second(&self, time: DateTime, offset: Option<i32>) -> Option<i64> {
        if let Some(offset) = offset {
            return Some(Offset::from_seconds(offset).ok()?.to_timestamp(time).ok()?.as_second());
        }
        let readings = self.zone.to_ambiguous_timestamp(time);
        let first = readings.compatible().ok()?;
        let last = self.last.and_then(|last| Timestamp::from_second(last).ok());
        let passed = last.filter(|&last| first < last).is_some_and(|last| {
            last.as_second() - first.as_second() > DISORDER
                || self.zone.to_offset(last) != self.zone.to_offset(first)
        });
        Some(if passed { readings.later().ok()? } else { first }.as_second())
    }
}

/// Proposes each of the `dates` with the time as `written` has it.
fn ambiguous(dates: Vec<String>, written: &str) -> TimeError {
    let twelve_hours = ["AM", "PM", "am", "pm"].iter().any(|half| written.contains(half));
    let seconds = if written.matches(':').count() > 1 { ":%S" } else { "" };
    let time = if twelve_hours { format!("%I:%M{seconds} %p") } else { format!("%H:%M{seconds}") };
    let comma = if written.contains(", ") { "," } else { "" };
    let formats = dates.iter().map(|date| format!("'{date}{comma} {time}'")).collect();
    TimeError::Ambiguous { written: written.into(), formats }
}
