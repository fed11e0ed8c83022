//! A timestamp as it is written, before what it leaves open is settled.

use std::ops::Range;

use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use super::names::SharedZone;

/// A timestamp, which may leave its year, its zone or the order of its date open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Unix(i64),
    Civil { date: Day, time: Time, zone: Zone },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Day {
    Known(CalendarDay),
    /// Numbers such as `01/02/2026`, `26/01/02` or `01-02`, whose order the text must show.
    Numbers {
        first: i8,
        second: i8,
        third: Option<i16>,
        separator: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CalendarDay {
    pub year: Option<i16>,
    pub month: i8,
    pub day: i8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Unnamed,
    /// Seconds east of UTC.
    Offset(i32),
    Shared(&'static SharedZone),
}

/// The order of the year, the month and the day in a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Ymd,
    Dmy,
    Mdy,
}

/// The family of a timestamp's spelling. All that one program writes is of one shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    Unix,
    YearFirst,
    Numbers,
    DayAndMonthName,
    MonthNameWithYear,
    MonthNameWithoutYear,
    Compact,
    /// That of `--time-format`.
    Named,
    /// A number that `--time-format %s` reads, though it is too small to be a likely time.
    SmallNumber,
}

/// A timestamp at the start of some text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parsed {
    pub written: Written,
    pub shape: Shape,
    pub length: usize,
    /// Where its time of day starts, if only a zone or a year can follow that.
    pub time_start: Option<usize>,
    /// A part of it that is still text: the second key in `date=… time=…`.
    pub key: Range<usize>,
    /// Plain numbers or words could look like it, so it counts only where a text often has it.
    pub is_weak: bool,
}

impl Parsed {
    pub fn unix(second: i64, length: usize, is_weak: bool) -> Self {
        let (written, shape) = (Written::Unix(second), Shape::Unix);
        Self { written, shape, length, time_start: None, key: 0..0, is_weak }
    }
}

impl Order {
    pub const ALL: [Self; 3] = [Self::Ymd, Self::Dmy, Self::Mdy];
}

impl CalendarDay {
    /// `None` if there is no such day.
    pub fn new(year: Option<i16>, month: i8, day: i8) -> Option<Self> {
        const LEAP_YEAR: i16 = 2000;
        Date::new(year.unwrap_or(LEAP_YEAR), month, day).ok().map(|_| Self { year, month, day })
    }
}

impl Day {
    /// The day that it is in `order`, if there is such a day.
    pub fn read(self, order: Order) -> Option<CalendarDay> {
        let (first, second, third) = match self {
            Self::Known(day) => return Some(day),
            Self::Numbers { first, second, third, .. } => (first, second, third),
        };
        match order {
            Order::Ymd => {
                CalendarDay::new(Some(full_year(first.into())), second, third?.try_into().ok()?)
            }
            Order::Dmy => CalendarDay::new(third.map(full_year), second, first),
            Order::Mdy => CalendarDay::new(third.map(full_year), first, second),
        }
    }

    pub fn has_year(self) -> bool {
        match self {
            Self::Known(day) => day.year.is_some(),
            Self::Numbers { third, .. } => third.is_some(),
        }
    }
}

/// Two digits mean what they do to strptime.
pub fn full_year(year: i16) -> i16 {
    match year {
        0..69 => 2000 + year,
        69..100 => 1900 + year,
        _ => year,
    }
}

/// Reads a number of seconds, milliseconds, microseconds or nanoseconds, going by its size.
pub fn parse_unix(text: &str) -> Option<i64> {
    let (whole, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let exact = whole.parse::<u64>().ok()?;
    let number = if rest.contains(['e', 'E']) { text.parse::<f64>().ok()? as u64 } else { exact };
    if !rest.is_empty() && text.parse::<f64>().is_err() {
        return None;
    }
    const YEAR_5138: u64 = 100_000_000_000;
    let mut seconds = [1, 1_000, 1_000_000, 1_000_000_000].into_iter().map(|unit| number / unit);
    seconds.find(|&second| second < YEAR_5138).map(|second| second as i64)
}
