//! Settles what a timestamp leaves open, from the stamps before it in the same text.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::same_day::seconds_of;
use super::written::{CalendarDay, Day, Order, Written, Zone, parse_unix};
use super::{TimeError, forms};

pub const DAY: i64 = 86_400;
/// A longer step between two stamps is a jump, as when a machine boots with its clock unset.
const LONGEST_STEP: i64 = 2 * DAY;
/// A date without a year goes on from a stamp that is at most this far away.
const NEAR: i64 = 100 * DAY;
/// A text that has gone on for this long after a jump will not come back from it.
const LONGEST_DETOUR: i64 = 30 * DAY;
/// In the hour that comes twice, a longer step back than this means that the clocks were set back.
const DISORDER: i64 = 5 * 60;
/// Enough years to hold a 29 February.
const LEAP_CYCLE: i16 = 8;

/// A timestamp that a line has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub written: Written,
    /// It is where its text keeps stamps. Any other may be a date that the line only talks about.
    pub is_in_place: bool,
}

/// The date has several readings, or none, in the orders that its text may have.
#[derive(Debug)]
pub struct UnknownOrder;

/// What the stamps of one text have shown so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    /// When the text was last written to.
    pub written: i64,
    /// The latest stamp read.
    pub last: Option<i64>,
    /// The two ends of the last jump, until the text comes back from it.
    jump: Option<(i64, i64)>,
    /// Which of [`Order::ALL`] the text's dates may be in.
    orders: [bool; 3],
}

impl Clock {
    pub fn new(written: i64) -> Self {
        Self { written, last: None, jump: None, orders: [true; 3] }
    }

    /// The same before its first stamp, but for what it has learnt of the order of dates.
    pub fn stopped(self) -> Self {
        Self { last: None, jump: None, ..self }
    }

    /// Whether its times are small enough to be added up.
    pub fn is_valid(&self) -> bool {
        let jump = self.jump.into_iter().flat_map(|(from, to)| [from, to]);
        jump.chain(self.last).chain([self.written]).all(|second| second.unsigned_abs() < 1 << 60)
    }

    /// Moves to a stamp, and says whether it was taken. One that is out of place is taken only if
    /// it could be the next time in the text.
    pub fn advance(&mut self, sighting: Sighting, zone: &TimeZone) -> Result<bool, UnknownOrder> {
        let second = match self.second(sighting.written, zone) {
            Err(UnknownOrder) if !sighting.is_in_place => None,
            second => second?,
        };
        let could_be_next = |second: &i64| {
            self.last
                .is_none_or(|last| (last - DAY..=last.max(self.written) + DAY).contains(second))
        };
        let Some(second) = second.filter(|second| sighting.is_in_place || could_be_next(second))
        else {
            return Ok(false);
        };
        (self.jump, self.last) = (self.jump_after(second), Some(second));
        Ok(true)
    }

    fn jump_after(&self, second: i64) -> Option<(i64, i64)> {
        match (self.last, self.jump) {
            (_, Some((from, _))) if (second - from).abs() <= LONGEST_STEP => None,
            (Some(last), _) if (second - last).abs() > LONGEST_STEP => Some((last, second)),
            (_, jump) => jump.filter(|(_, to)| (second - to).abs() < LONGEST_DETOUR),
        }
    }

    /// The midnight before the stamp `written`, at which it stands. That is `None` unless any other
    /// time of that day would only move it on from there by so many seconds.
    pub fn midnight(&self, written: Written, zone: &TimeZone) -> Option<i64> {
        let Written::Civil { time, zone: own, .. } = written else { return None };
        let midnight = self.last? - i64::from(seconds_of(time));
        let offset = |second| Some(zone.to_offset(Timestamp::from_second(second).ok()?));
        let is_even = matches!(own, Zone::Offset(_))
            || offset(midnight - DAY / 4)? == offset(midnight + DAY + DAY / 4)?;
        let keeps_jump = [midnight, midnight + DAY].map(|it| self.jump_after(it)) == [self.jump; 2];
        // A jump that began on about this day of another year would draw a date into that year.
        let keeps_year = has_year(written)
            || self.jump.is_none_or(|(from, _)| (from - midnight).abs() < 360 * DAY);
        (is_even && keeps_jump && keeps_year).then_some(midnight)
    }

    /// Learns the order of dates from all of `sightings`, before any of them is read.
    pub fn learn_order(&mut self, sightings: &[Sighting]) {
        let latest_year = civil(self.written).year() + 1;
        let mut before = [None; 3];
        for sighting in sightings.iter().filter(|sighting| sighting.is_in_place) {
            let Written::Civil { date: date @ Day::Numbers { .. }, time, .. } = sighting.written
            else {
                continue;
            };
            let days = Order::ALL.map(|order| date.read(order));
            self.narrow(days.map(|day| day.is_some()));
            self.narrow(days.map(|day| day.is_some_and(|day| day.year <= Some(latest_year))));
            // At midnight the day goes up by one, and not the month or the year.
            let now = days.map(|day| in_utc(day?, day?.year.unwrap_or(latest_year), time));
            let goes_on = |order: usize| {
                let step = now[order].zip(before[order]).map(|(now, before)| now - before);
                step.is_some_and(|step: i64| (0..=DAY / 2).contains(&step))
            };
            self.narrow([0, 1, 2].map(goes_on));
            before = now;
        }
    }

    /// Stands at the first of a text's `sightings`, and gives it. If it has no year, it gets the
    /// one in which the sightings end at most a year before the text was last written to.
    pub fn start(&mut self, sightings: &[Sighting], zone: &TimeZone) -> Option<i64> {
        let mut in_place = sightings.iter().copied().filter(|sighting| sighting.is_in_place);
        let (first, second) =
            in_place.find_map(|it| Some((it, self.second(it.written, zone).ok()??)))?;
        let mut trial = Self { last: Some(second), ..*self };
        self.last = Some(second);
        if has_year(first.written) {
            return self.last;
        }
        // The trial may be in the wrong year, which 29 February would throw off.
        let rest = in_place.filter(|it| !has_year(it.written) && !is_leap_day(it.written));
        let rest = rest.filter_map(|it| trial.advance(it, zone).ok()?.then_some(trial.last?));
        let mut seconds: Vec<_> = [second].into_iter().chain(rest).collect();
        // A few lines of one day, after a jump, may be from a clock that was not set.
        let landing = seconds.windows(2).rposition(|pair| (pair[1] - pair[0]).abs() > LONGEST_STEP);
        if let Some(landing) = landing.map(|before| before + 1)
            && trial.jump.is_some()
            && 2 * landing > seconds.len()
            && seconds[landing..].iter().all(|second| (second - seconds[landing]).abs() < DAY)
        {
            seconds.truncate(landing);
        }
        let end = *seconds.last()?;
        let moved = |second: i64, years: i16| {
            Some(utc(civil(second).checked_add(jiff::Span::new().years(years)).ok()?))
        };
        let is_past = |years: &i16| moved(end, *years).is_some_and(|end| end <= self.written + DAY);
        let years = (-LEAP_CYCLE * 4..=1).rev().find(is_past).unwrap_or(0);
        let near = Self { last: moved(seconds[0], years), ..*self };
        self.last = near.second(first.written, zone).ok().flatten().or(self.last);
        self.last
    }

    /// Whether `written` is read alike whichever stamps lie between it and the latest one.
    pub fn can_skip_to(&self, written: Written, zone: &TimeZone) -> bool {
        let Written::Civil { date, zone: own, .. } = written else { return true };
        let Ok(Some(second)) = self.second(written, zone) else { return false };
        let is_near = self.last.is_some_and(|last| (second - last).abs() <= LONGEST_STEP);
        let comes_twice = || {
            let local = zone.to_datetime(Timestamp::from_second(second).unwrap_or_default());
            matches!(zone.to_ambiguous_timestamp(local).offset(), AmbiguousOffset::Fold { .. })
        };
        (matches!(date, Day::Known(_)) || self.orders().count() == 1)
            && (date.has_year() || is_near)
            && (matches!(own, Zone::Offset(_)) || !comes_twice())
    }

    /// Whether the step from `before` ended a detour to a time that is months away.
    pub fn has_returned_from_afar(&self, before: &Self) -> bool {
        let is_back = |from: i64| self.last.is_some_and(|last| (last - from).abs() <= LONGEST_STEP);
        before.jump.is_some_and(|(from, to)| (to - from).abs() > LONGEST_DETOUR && is_back(from))
    }

    /// The orders that the text's dates may be in.
    pub fn orders(&self) -> impl Iterator<Item = Order> + use<> {
        Order::ALL.into_iter().zip(self.orders).filter_map(|(order, may)| may.then_some(order))
    }

    /// The Unix second of `written`, in any order of its date, for comparing it with another.
    pub fn roughly(self, written: Written) -> Option<i64> {
        let only = |order| Self { orders: Order::ALL.map(|other| other == order), ..self };
        let second = |order| only(order).second(written, &TimeZone::UTC).ok().flatten();
        self.orders().filter_map(second).min_by_key(|second| (second - self.written).abs())
    }

    /// Rules out the orders that are not `allowed`, unless that would leave none.
    fn narrow(&mut self, allowed: [bool; 3]) {
        let left = [0, 1, 2].map(|order| self.orders[order] && allowed[order]);
        if left.contains(&true) {
            self.orders = left;
        }
    }

    /// `None` for a time that cannot be represented.
    fn second(&self, written: Written, zone: &TimeZone) -> Result<Option<i64>, UnknownOrder> {
        let (date, time, own) = match written {
            Written::Unix(second) => return Ok(Some(second)),
            Written::Civil { date, time, zone } => (date, time, zone),
        };
        let day = self.day(date)?;
        let year = day.year.or_else(|| self.year(day, time));
        let local = year.and_then(|year| Date::new(year, day.month, day.day).ok());
        Ok(local.map(|date| date.to_datetime(time)).and_then(|local| match own {
            Zone::Offset(offset) => Some(utc(local) - i64::from(offset)),
            Zone::Unnamed | Zone::Shared(_) => self.in_zone(local, zone),
        }))
    }

    fn day(&self, date: Day) -> Result<CalendarDay, UnknownOrder> {
        let mut readings = self.orders().filter_map(|order| date.read(order));
        match date {
            Day::Known(day) => Ok(day),
            // Android's `03-01` is an ISO date less its year, unless the text shows otherwise.
            Day::Numbers { third: None, separator: b'-', .. } => {
                readings.last().ok_or(UnknownOrder)
            }
            Day::Numbers { .. } => readings
                .next()
                .filter(|&day| readings.all(|other| other == day))
                .ok_or(UnknownOrder),
        }
    }

    /// The year that puts a date near the stamp before it, or near where the last jump began.
    /// Failing that it is the next year that has the date, unless the text had ended by then.
    fn year(&self, day: CalendarDay, time: Time) -> Option<i16> {
        let in_years = |years: std::ops::RangeInclusive<i16>| {
            years.filter_map(move |year| Some((year, in_utc(day, year, time)?)))
        };
        let around = |anchor: i64| {
            let year = civil(anchor).year();
            in_years(year - 1..=year + 1).map(move |(year, second)| ((second - anchor).abs(), year))
        };
        let anchors = self.last.into_iter().chain(self.jump.map(|(from, _)| from));
        if let Some((..=NEAR, year)) = anchors.flat_map(around).min() {
            return Some(year);
        }
        let end = self.written + DAY;
        let latest = self.last.map_or(end, |last| end.min(last + 366 * DAY).max(last));
        let year = civil(latest).year();
        Some(in_years(year - LEAP_CYCLE..=year).rfind(|&(_, second)| second <= latest)?.0)
    }

    fn in_zone(&self, time: DateTime, zone: &TimeZone) -> Option<i64> {
        let readings = zone.to_ambiguous_timestamp(time);
        let first = readings.compatible().ok()?;
        let last = self.last.filter(|_| readings.is_ambiguous());
        let last = last.and_then(|last| Timestamp::from_second(last).ok());
        let passed = last.filter(|&last| first < last).is_some_and(|last| {
            last.as_second() - first.as_second() > DISORDER
                || zone.to_offset(last) != zone.to_offset(first)
        });
        Some(if passed { readings.later().ok()? } else { first }.as_second())
    }
}

/// Reads a time that a user typed. One without a date is on the day of the Unix second `day`.
pub fn read_typed(text: &str, zone: &TimeZone, day: i64) -> Result<i64, TimeError> {
    let date = zone.to_datetime(Timestamp::from_second(day).unwrap_or_default()).date();
    let readings = [text.into(), format!("{text} 00:00"), format!("{date} {text}")];
    let whole = |text: &String| {
        forms::parse(text.as_bytes(), true).filter(|parsed| parsed.length == text.len())
    };
    let written = readings.iter().find_map(whole).map(|parsed| parsed.written);
    let written = written.or_else(|| parse_unix(text).map(Written::Unix));
    let second = written.and_then(|written| Clock::new(day).second(written, zone).ok().flatten());
    second.ok_or_else(|| TimeError::BadTime(text.into()))
}

pub fn has_year(written: Written) -> bool {
    !matches!(written, Written::Civil { date, .. } if !date.has_year())
}

fn is_leap_day(written: Written) -> bool {
    matches!(
        written,
        Written::Civil { date: Day::Known(CalendarDay { month: 2, day: 29, .. }), .. }
    )
}

fn in_utc(day: CalendarDay, year: i16, time: Time) -> Option<i64> {
    Some(utc(Date::new(year, day.month, day.day).ok()?.to_datetime(time)))
}

fn utc(time: DateTime) -> i64 {
    // The first and the last day of the calendar have no timestamp.
    let slowly = |_| time.duration_since(jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0)).as_secs();
    Offset::UTC.to_timestamp(time).map_or_else(slowly, Timestamp::as_second)
}

fn civil(second: i64) -> DateTime {
    Offset::UTC.to_datetime(Timestamp::from_second(second).unwrap_or_default())
}
