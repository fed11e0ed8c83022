//! The ways in which logs write a date and a time.

use std::ops::RangeInclusive;

use jiff::civil::{Date, Time};

use super::cursor::{Cursor, value};
use super::names::{self, AREAS};
use super::written::{
    CalendarDay, Day, Order, Parsed, Shape, Written, Zone, full_year, parse_unix,
};
use crate::token::escape::ESC;

/// The years that four digits are taken for where they could be any number.
pub const LIKELY_YEARS: RangeInclusive<i16> = 1990..=2099;
/// From 2001 to 2100. A number of that size in plain text may be a Unix time.
pub const LIKELY_SECONDS: RangeInclusive<i64> = 1_000_000_000..=4_102_444_800;

/// Reads the timestamp that starts `text`.
///
/// `+09`, `WEST` or `2026` after a time could as well begin the message. They are read only if
/// `is_eager`, which is for a field, and for a text that has them on every line.
pub fn parse(text: &[u8], is_eager: bool) -> Option<Parsed> {
    let mut cursor = Cursor::new(text, 0);
    cursor.attempt(|cursor| civil(cursor, is_eager)).or_else(|| match text.first()? {
        b'1'..=b'4' => cursor.attempt(unix).or_else(|| time_first(&mut cursor, is_eager)),
        b'0'..=b'9' => time_first(&mut cursor, is_eager),
        b'@' => tai64n(&mut cursor),
        b'+' | b'-' | b'A'..=b'Z' => zone_first(&mut cursor),
        _ => None,
    })
}

/// Reads `text` as a date with no time, which stands for its midnight.
pub fn parse_date(text: &[u8]) -> Option<Written> {
    let mut cursor = Cursor::new(text, 0);
    let date = date(&mut cursor).filter(|date| date.day.has_year() && cursor.at == text.len())?;
    Some(Written::Civil { date: date.day, time: Time::midnight(), zone: Zone::Unnamed })
}

/// Reads what may follow a time's last digit: a half of the day, and a zone.
pub fn after_time(cursor: &mut Cursor, time: Time, is_eager: bool) -> (Time, Zone) {
    let may_go_on = may_go_on(cursor.rest(), false);
    let is_in_half = may_go_on && (1..=12).contains(&time.hour());
    let hours = is_in_half.then(|| cursor.attempt(half_day)).flatten();
    let zone = match cursor.attempt(|cursor| may_go_on.then(|| zone(cursor, is_eager))?) {
        Some(offset) => Zone::Offset(offset),
        None => {
            let mut ahead = *cursor;
            let shared = ahead.one_of(b" ").and_then(|_| {
                names::long_zone(ahead.rest()).or_else(|| names::shared_zone(ahead.word()))
            });
            shared.map_or(Zone::Unnamed, Zone::Shared)
        }
    };
    (in_half_day(time, hours), zone)
}

/// A quick test that `rest` passes if it holds more of the stamp before it.
#[inline(always)]
pub fn may_go_on(rest: &[u8], lacks_year: bool) -> bool {
    let word = match rest {
        [] => return false,
        [b' ', ..] => rest.trim_ascii_start(),
        [b'.' | b',' | b':', b'0'..=b'9' | ESC, ..] => return true,
        [first, ..] if first.is_ascii_alphanumeric() || !first.is_ascii() => return true,
        _ => rest,
    };
    let is_year = || word.first_chunk::<4>().is_some_and(|it| it.iter().all(u8::is_ascii_digit));
    let bare = if let [b'(' | b'[', inside @ ..] = word { inside } else { word };
    names::may_follow_time(bare) || lacks_year && is_year()
}

/// Whether what follows a time in its stamp means the same at any time of the day.
pub fn holds_all_day(tail: &[u8]) -> bool {
    !tail.contains(&b'/') && half_day(&mut Cursor::new(tail, 0)).is_none()
}

fn in_half_day(time: Time, hours_before: Option<i8>) -> Time {
    let moved = |hours| Time::new(time.hour() % 12 + hours, time.minute(), time.second(), 0).ok();
    hours_before.and_then(moved).unwrap_or(time)
}

struct DatePart {
    day: Day,
    shape: Shape,
    is_weak: bool,
}

fn known(year: Option<i16>, month: i8, day: i8, shape: Shape, is_weak: bool) -> Option<DatePart> {
    Some(DatePart { day: Day::Known(CalendarDay::new(year, month, day)?), shape, is_weak })
}

/// A date, then a time, then perhaps a zone and a year.
fn civil(cursor: &mut Cursor, is_eager: bool) -> Option<Parsed> {
    let has_weekday = !cursor.peek()?.is_ascii_digit() && cursor.attempt(weekday).is_some();
    let DateAndTime { mut date, time, time_start, key } =
        cursor.attempt(date_and_time).or_else(|| run_together(cursor))?;
    let (time, mut zone) = after_time(cursor, time, is_eager);
    if zone == Zone::Unnamed && !key.is_empty() {
        zone = zone_by_key(cursor.rest()).map_or(zone, Zone::Offset);
    }
    // `date` and Apache's error log end in the year. Without a weekday it may be syslog's host.
    if let Day::Known(CalendarDay { year: None, month, day }) = date.day
        && (has_weekday || is_eager)
        && let Some(year) = cursor.attempt(|cursor| trailing_year(cursor, has_weekday))
    {
        date.day = Day::Known(CalendarDay::new(Some(year), month, day)?);
        date.shape = if has_weekday { Shape::MonthNameWithYear } else { date.shape };
    }
    let written = Written::Civil { date: date.day, time, zone };
    let written = cursor.attempt(|cursor| in_named_zone(cursor, written)).unwrap_or(written);
    let is_weak = date.is_weak && !matches!(zone, Zone::Offset(_));
    Some(Parsed { written, shape: date.shape, length: cursor.at, time_start, key, is_weak })
}

/// See [`Parsed`].
struct DateAndTime {
    date: DatePart,
    time: Time,
    time_start: Option<usize>,
    key: std::ops::Range<usize>,
}

fn date_and_time(cursor: &mut Cursor) -> Option<DateAndTime> {
    let before = cursor.at;
    let mut date = date(cursor)?;
    let (start, length) = (cursor.at, cursor.at - before);
    let gap = cursor.take_while(|byte| {
        matches!(byte, b' ' | b'\t' | b','..=b'-' | b':' | b';' | b'_' | b'T' | b't' | b'|' | b'@')
    });
    let mut key = 0..0;
    if let Some(hours) = cursor.attempt(|cursor| {
        cursor.peek().filter(|byte| !byte.is_ascii_digit()).and_then(|_| half_day(cursor))
    }) {
        cursor.spaces();
        let time = in_half_day(time(cursor, false)?, Some(hours));
        return Some(DateAndTime { date, time, time_start: None, key });
    } else if !cursor.peek()?.is_ascii_digit() {
        cursor.at = start;
        cursor.one_of(b"\"");
        if cursor.literal(" time=").is_some() {
            key = cursor.at - "time=".len()..cursor.at;
            cursor.one_of(b"\"");
        } else {
            cursor
                .literal(" at ")
                .or_else(|| cursor.literal("] ["))
                .or_else(|| cursor.literal("]["))?;
        }
    } else if !(1..=3).contains(&gap.len()) {
        return None;
    }
    let time_start = key.is_empty().then_some(cursor.at);
    let time = match date.shape {
        Shape::Compact => {
            date.is_weak = length < "20260301".len();
            cursor.attempt(compact_time).or_else(|| unpadded_time(cursor))?
        }
        // Two numbers and a time without seconds are too little to go by.
        _ => time(cursor, date.is_weak && date.shape == Shape::Numbers)?,
    };
    Some(DateAndTime { date, time, time_start, key })
}

/// `20260301100000`, or Chromium's `0301/100000`.
fn run_together(cursor: &mut Cursor) -> Option<DateAndTime> {
    let (start, digits) = (cursor.at, cursor.digits());
    let (date, time, offset) = match digits.len() {
        12 => {
            let time = clock_time(value(&digits[8..10]), value(&digits[10..]), 0)?;
            (compact_date(&digits[..8])?, time, None)
        }
        14 | 17 => {
            cursor.attempt(fraction);
            (compact_date(&digits[..8])?, time_of(&digits[8..14])?, Some(8))
        }
        4 => {
            let date = compact_date(digits).filter(|_| cursor.one_of(b"/").is_some())?;
            let is_weak = cursor.rest().get(6) != Some(&b'.');
            (DatePart { is_weak, ..date }, compact_time(cursor)?, Some(5))
        }
        _ => return None,
    };
    Some(DateAndTime { date, time, time_start: offset.map(|it| start + it), key: 0..0 })
}

fn date(cursor: &mut Cursor) -> Option<DatePart> {
    let mut ahead = *cursor;
    let digits = ahead.digits();
    match digits.len() {
        0 => cursor.attempt(month_first).or_else(|| glog(cursor)),
        1 | 2 => cursor
            .attempt(numbers)
            .or_else(|| cursor.attempt(day_first))
            .or_else(|| month_first(cursor)),
        4 => year_first(cursor),
        6 | 8 => compact_date(cursor.digits()),
        _ => None,
    }
}

/// `2026-03-01`, `2026/Mar/01`, `2026 Mar  1`, `2026. 3. 1.` or `2026年3月1日`
fn year_first(cursor: &mut Cursor) -> Option<DatePart> {
    let year = year(cursor)?;
    if cursor.literal("年").is_some() {
        let month = cursor.small()?;
        cursor.literal("月")?;
        let day = cursor.small()?;
        cursor.literal("日")?;
        return known(Some(year), month, day, Shape::YearFirst, false);
    }
    if cursor.literal(". ").is_some() {
        let month = cursor.small()?;
        let day = cursor.literal(". ").and_then(|()| cursor.small())?;
        return cursor
            .literal(".")
            .and_then(|()| known(Some(year), month, day, Shape::YearFirst, false));
    }
    let separator = cursor.one_of(b"-/. ")?;
    if separator == b' ' {
        let month = names::english_month(cursor.word()).filter(|_| LIKELY_YEARS.contains(&year))?;
        cursor.spaces()?;
        return known(Some(year), month, cursor.small()?, Shape::YearFirst, false);
    }
    let month = cursor.attempt(Cursor::small).or_else(|| Some(month(month_word(cursor))?.0))?;
    cursor.one_of(&[separator])?;
    known(Some(year), month, cursor.small()?, Shape::YearFirst, false)
}

/// `01/03/2026`, `26/03/01`, or Android's `03-01`
fn numbers(cursor: &mut Cursor) -> Option<DatePart> {
    let start = cursor.at;
    let (first, separator, second) = (cursor.small()?, cursor.one_of(b"-/.")?, cursor.small()?);
    let is_padded = cursor.at - start == "00/00".len();
    let third = cursor.attempt(|cursor| {
        cursor.one_of(&[separator])?;
        cursor.attempt(year).or_else(|| cursor.small().map(i16::from))
    });
    let day = Day::Numbers { first, second, third, separator };
    let exists = Order::ALL.into_iter().any(|order| day.read(order).is_some());
    (exists && (is_padded || third.is_some())).then_some(DatePart {
        day,
        shape: Shape::Numbers,
        is_weak: third.is_none(),
    })
}

/// `01/Mar/2026`, `01-MAR-26`, `1. März 2026`, or Redis's `01 Mar`
fn day_first(cursor: &mut Cursor) -> Option<DatePart> {
    let day = day_of_month(cursor)?;
    let separator = cursor.literal(". ").map(|()| b' ').or_else(|| cursor.one_of(b"-/. "))?;
    let (month, is_weak) = month(month_word(cursor))?;
    if separator != b'.' {
        cursor.one_of(b".");
    }
    let year = cursor.attempt(|cursor| {
        cursor.one_of(&[separator])?;
        let short = |cursor: &mut Cursor| cursor.number(2..=2).filter(|_| separator != b' ');
        cursor.attempt(year).or_else(|| short(cursor).map(|year| full_year(year as i16)))
    });
    known(year, month, day, Shape::DayAndMonthName, is_weak && year.is_none())
}

/// `Mar  1`, `March 1st, 2026`, or MikroTik's `mar/01/2026`
fn month_first(cursor: &mut Cursor) -> Option<DatePart> {
    let word = month_word(cursor);
    cursor.one_of(b".");
    let separator = cursor.one_of(b"-/").or_else(|| cursor.spaces().map(|()| b' '))?;
    let day = day_of_month(cursor)?;
    let (month, is_weak) = month(word)?;
    let year = cursor.attempt(|cursor| {
        cursor.one_of(b",");
        cursor.one_of(&[separator])?;
        cursor.spaces();
        year(cursor)
    });
    let shape = if year.is_some() { Shape::MonthNameWithYear } else { Shape::MonthNameWithoutYear };
    known(year, month, day, shape, is_weak && year.is_none())
}

/// `I0301`, `I260301` or `I20260301`: a level and a date, as glog and its kin write them.
fn glog(cursor: &mut Cursor) -> Option<DatePart> {
    cursor.one_of(b"IWEF")?;
    Some(DatePart { shape: Shape::YearFirst, is_weak: false, ..compact_date(cursor.digits())? })
}

/// `20260301`, `260301` or `0301`
fn compact_date(digits: &[u8]) -> Option<DatePart> {
    let (year, month_and_day) = digits.split_at(digits.len().checked_sub(4)?);
    let year = match year.len() {
        0 => None,
        2 => Some(full_year(value(year) as i16)),
        4 => Some(Some(value(year) as i16).filter(|year| (1900..2200).contains(year))?),
        _ => return None,
    };
    let (month, day) = (value(&month_and_day[..2]), value(&month_and_day[2..]));
    known(year, month as i8, day as i8, Shape::Compact, true)
}

/// Letters of any script, or a number and the letters after it, as in `3月`.
fn month_word<'a>(cursor: &mut Cursor<'a>) -> &'a [u8] {
    let (rest, start) = (cursor.rest(), cursor.at);
    cursor.digits();
    cursor.take_while(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    &rest[..cursor.at - start]
}

/// The month, and whether its name is of another language, where it may be an English word.
fn month(word: &[u8]) -> Option<(i8, bool)> {
    if let Some(number) = ["月", "월"].iter().find_map(|sign| word.strip_suffix(sign.as_bytes()))
    {
        return Some((Cursor::new(number, 0).small()?, false));
    }
    let other = || Some((names::other_month(word)?, true));
    names::english_month(word).map(|month| (month, false)).or_else(other)
}

fn day_of_month(cursor: &mut Cursor) -> Option<i8> {
    let day = cursor.small()?;
    cursor.attempt(|cursor| matches!(cursor.word(), b"st" | b"nd" | b"rd" | b"th").then_some(()));
    Some(day)
}

fn year(cursor: &mut Cursor) -> Option<i16> {
    cursor.number(4..=4).map(|year| year as i16)
}

/// After a weekday, the year may also follow a zone that is not known.
fn trailing_year(cursor: &mut Cursor, has_weekday: bool) -> Option<i16> {
    cursor.spaces()?;
    if has_weekday {
        cursor.attempt(|cursor| {
            names::shared_zone(cursor.word())?;
            cursor.spaces()
        });
    }
    year(cursor).filter(|year| has_weekday || LIKELY_YEARS.contains(year))
}

fn weekday(cursor: &mut Cursor) -> Option<()> {
    let word = cursor.word();
    cursor.one_of(b",");
    cursor.spaces().filter(|()| names::is_weekday(word))
}

/// `10:00`, `10:00:00`, or `10.00.00` as Db2 and Oracle write it.
fn time(cursor: &mut Cursor, needs_seconds: bool) -> Option<Time> {
    let (hour, separator, minute) = (cursor.small()?, cursor.one_of(b":.")?, cursor.number(2..=2)?);
    let second = cursor.attempt(|cursor| {
        cursor.one_of(&[separator])?;
        cursor.number(2..=2)
    });
    if second.is_some() {
        cursor.attempt(fraction);
    }
    let second = second.or((separator == b':' && !needs_seconds).then_some(0))?;
    clock_time(hour.into(), minute, second)
}

/// `9:5:3`, perhaps with milliseconds after one more colon.
fn unpadded_time(cursor: &mut Cursor) -> Option<Time> {
    let hour = cursor.number(1..=2)?;
    let mut after_colon =
        |digits| cursor.attempt(|cursor| cursor.one_of(b":").and_then(|_| cursor.number(digits)));
    let time = clock_time(hour, after_colon(1..=2)?, after_colon(1..=2)?);
    after_colon(1..=9);
    cursor.attempt(fraction);
    time
}

fn compact_time(cursor: &mut Cursor) -> Option<Time> {
    time_of(cursor.digits()).inspect(|_| _ = cursor.attempt(fraction))
}

fn time_of(digits: &[u8]) -> Option<Time> {
    let digits: &[u8; 6] = digits.try_into().ok()?;
    clock_time(value(&digits[..2]), value(&digits[2..4]), value(&digits[4..]))
}

/// A leap second counts as the second before it.
fn clock_time(hour: i32, minute: i32, second: i32) -> Option<Time> {
    Time::new(hour as i8, minute as i8, if second == 60 { 59 } else { second as i8 }, 0).ok()
}

pub fn fraction(cursor: &mut Cursor) -> Option<()> {
    let least = if cursor.one_of(b".,:")? == b':' { 3 } else { 1 };
    (cursor.digits().len() >= least).then_some(())
}

/// The hours before this half of the day.
fn half_day(cursor: &mut Cursor) -> Option<i8> {
    // Newer Java and ICU put a narrow no-break space here.
    cursor.literal(" ").or_else(|| cursor.literal("\u{202f}")).or_else(|| cursor.literal("\u{a0}"));
    let first = cursor.peek()?;
    let is_next =
        |(name, _): &&(&str, i8)| name.as_bytes()[0] == first && cursor.literal(name).is_some();
    let &(_, hours) = names::HALF_DAYS.iter().find(is_next)?;
    cursor.word().is_empty().then_some(hours)
}

/// Seconds east of UTC.
fn zone(cursor: &mut Cursor, is_eager: bool) -> Option<i32> {
    let is_spaced = cursor.one_of(b" ").is_some();
    if is_spaced && let Some(open) = cursor.one_of(b"([") {
        let zone = cursor.attempt(|cursor| offset(cursor, true, is_eager));
        let zone = zone.or_else(|| named_zone(cursor, false))?;
        return cursor.one_of(if open == b'(' { b")" } else { b"]" }).map(|_| zone);
    }
    if let Some(offset) = cursor.attempt(|cursor| offset(cursor, is_spaced, is_eager)) {
        // Go follows an offset with the zone's name, which may be an offset again.
        cursor.attempt(|cursor| {
            cursor.one_of(b" ")?;
            let again = cursor.attempt(|cursor| self::offset(cursor, true, true));
            let word = cursor.word();
            let is_named = names::zone(word, false).is_some() || names::shared_zone(word).is_some();
            (is_named || again == Some(offset) && word.is_empty()).then_some(())
        });
        return Some(offset);
    }
    if !is_spaced && cursor.one_of(b"Zz").is_some() {
        return Some(0);
    }
    named_zone(cursor, is_eager)
}

/// `UTC`, `CET` or `GMT+0100`
fn named_zone(cursor: &mut Cursor, is_eager: bool) -> Option<i32> {
    let word = Some(cursor.word()).filter(|word| word.len() <= 4)?;
    let named = names::zone(word, is_eager)?;
    let shift = cursor.attempt(|cursor| {
        let is_spaced = named == 0 && cursor.one_of(b" ").is_some();
        offset(cursor, is_spaced, false)
    });
    Some(named + shift.unwrap_or(0))
}

/// After a space, only what no count or process id is likely to look like.
fn offset(cursor: &mut Cursor, is_spaced: bool, is_eager: bool) -> Option<i32> {
    let sign = if cursor.one_of(b"+-")? == b'+' { 1 } else { -1 };
    let digits = cursor.digits();
    let (hours, minutes) = match digits.len() {
        4 => (value(&digits[..2]), Some(value(&digits[2..]))),
        // Db2 counts in minutes.
        3 if !is_spaced && value(digits) % 15 == 0 => {
            (value(digits) / 60, Some(value(digits) % 60))
        }
        1 | 2 => (
            value(digits),
            cursor.attempt(|cursor| cursor.one_of(b":").and_then(|_| cursor.number(2..=2))),
        ),
        _ => return None,
    };
    let ends_word = cursor.peek().is_none_or(|byte| b" \t:,]\"".contains(&byte));
    let is_likely = match minutes {
        Some(minutes) => hours <= 14 && minutes % 15 == 0,
        None => is_eager && digits.len() == 2 && ends_word && (-11..=14).contains(&(sign * hours)),
    };
    let minutes = minutes.unwrap_or(0);
    (hours < 24 && minutes < 60 && (is_likely || !is_spaced))
        .then_some(sign * (hours * 60 + minutes) * 60)
}

/// FortiGate gives the zone of its `date=` and `time=` later in the line.
fn zone_by_key(rest: &[u8]) -> Option<i32> {
    let mut cursor = Cursor::new(rest, memchr::memmem::find(rest, b" tz=")? + " tz=".len());
    cursor.one_of(b"\"");
    zone(&mut cursor, true)
}

/// PHP follows a time with ` Europe/Berlin`, and Java follows an offset with `[Europe/Berlin]`.
fn in_named_zone(cursor: &mut Cursor, written: Written) -> Option<Written> {
    let is_bracketed = cursor.one_of(b" [")? == b'[';
    let rest = Some(cursor.rest()).filter(|rest| names::may_follow_time(rest))?;
    AREAS.iter().find(|area| rest.starts_with(area.as_bytes()))?;
    let name = cursor.take_while(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(&byte));
    if is_bracketed {
        cursor.one_of(b"]")?;
    }
    match written {
        Written::Civil { zone: Zone::Offset(_), .. } => is_bracketed.then_some(written),
        Written::Civil { date: date @ Day::Known(day), time, .. } => {
            let zone = super::parse_zone(str::from_utf8(name).ok()?).ok()?;
            let local = Date::new(day.year?, day.month, day.day).ok()?.to_datetime(time);
            let offset = zone.to_offset(zone.to_ambiguous_timestamp(local).compatible().ok()?);
            Some(Written::Civil { date, time, zone: Zone::Offset(offset.seconds()) })
        }
        _ => None,
    }
}

/// `+0800 2026-03-01 10:00:00`, or Monit's `CET Mar  1 10:00:00`
fn zone_first(cursor: &mut Cursor) -> Option<Parsed> {
    let offset = cursor.attempt(|cursor| offset(cursor, true, true));
    let zone = offset
        .or_else(|| cursor.attempt(|cursor| named_zone(cursor, false).filter(|_| cursor.at > 1)));
    let zone =
        zone.map(Zone::Offset).or_else(|| names::shared_zone(cursor.word()).map(Zone::Shared))?;
    cursor.one_of(b"])");
    cursor.spaces()?;
    let parsed = civil(cursor, false)?;
    let Written::Civil { date, time, zone: Zone::Unnamed } = parsed.written else { return None };
    Some(Parsed { written: Written::Civil { date, time, zone }, ..parsed })
}

/// `10:00:00 2026-03-01`, or `10:00:00.123 UTC Sun Mar 1 2026` as Cisco's `show clock` writes it.
fn time_first(cursor: &mut Cursor, is_eager: bool) -> Option<Parsed> {
    let time = time(cursor, true)?;
    let (time, zone) = after_time(cursor, time, is_eager);
    cursor.one_of(b",");
    cursor.spaces()?;
    cursor.attempt(weekday);
    // A date that has a time of its own belongs to that one.
    let is_taken = date_and_time(&mut Cursor::new(cursor.rest(), 0)).is_some();
    let start = cursor.at;
    let date = date(cursor).filter(|date| date.day.has_year() && !date.is_weak)?;
    // A few small numbers after a time are more likely an address or a version.
    let is_plain_date = cursor.at - start >= "01/02/26".len() && cursor.peek() != Some(b'.');
    if date.shape == Shape::Numbers && !(is_plain_date && zone == Zone::Unnamed) {
        return None;
    }
    let written = Written::Civil { date: date.day, time, zone };
    (!is_taken).then_some(Parsed {
        written,
        shape: date.shape,
        length: cursor.at,
        time_start: None,
        key: 0..0,
        is_weak: false,
    })
}

/// Seconds, perhaps with a fraction, or else milliseconds, microseconds or nanoseconds.
fn unix(cursor: &mut Cursor) -> Option<Parsed> {
    let digits =
        Some(cursor.digits()).filter(|digits| matches!(digits.len(), 10 | 13 | 16 | 19))?;
    let second = parse_unix(str::from_utf8(digits).ok()?)?;
    cursor.attempt(|cursor| cursor.one_of(b".").filter(|_| !cursor.digits().is_empty()));
    let goes_on =
        cursor.peek().is_some_and(|byte| byte.is_ascii_alphabetic() || b"-_/@".contains(&byte));
    (LIKELY_SECONDS.contains(&second) && !goes_on).then(|| Parsed::unix(second, cursor.at, true))
}

/// The label that runit, s6 and daemontools put before a line.
fn tai64n(cursor: &mut Cursor) -> Option<Parsed> {
    const LABEL_OF_1970: i64 = (1 << 62) + 10;
    cursor.one_of(b"@")?;
    let label =
        Some(cursor.take_while(|byte| byte.is_ascii_hexdigit())).filter(|hex| hex.len() == 24)?;
    let second = i64::from_str_radix(str::from_utf8(&label[..16]).ok()?, 16).ok()? - LABEL_OF_1970;
    (0..=*LIKELY_SECONDS.end()).contains(&second).then(|| Parsed::unix(second, cursor.at, false))
}
