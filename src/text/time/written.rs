//! The ways in which logs write a date and a time.

use jiff::civil::Time;

pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
pub const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Abbreviations with one common meaning, and their hours east of UTC. CST, IST and BST have more.
#[rustfmt::skip]
const ZONES: [(&str, i32); 19] = [
    ("Z", 0), ("UTC", 0), ("GMT", 0), ("CET", 1), ("CEST", 2), ("EET", 2), ("EEST", 3), ("MSK", 3),
    ("JST", 9), ("KST", 9), ("AEST", 10), ("AEDT", 11), ("EDT", -4), ("EST", -5), ("CDT", -5),
    ("MDT", -6), ("MST", -7), ("PDT", -7), ("PST", -8),
];

/// A timestamp, which may leave its year, its zone or the order of its date open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Unix(i64),
    Civil { date: Day, time: Time, offset: Option<i32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Day {
    Known {
        year: Option<i16>,
        month: i8,
        day: i8,
    },
    /// `01/02/2026`, with this separator.
    EitherOrder {
        first: i8,
        second: i8,
        year: i16,
        separator: char,
    },
    /// `26/01/02`, with this separator.
    ShortYear(char),
}

/// Reads the timestamp that starts `text`, and says how long it is.
pub fn parse(text: &[u8]) -> Option<(Written, usize)> {
    let mut cursor = Cursor { text, at: 0 };
    let weekday = cursor.attempt(Cursor::weekday).is_some();
    let (mut date, time) = cursor.attempt(Cursor::compact).or_else(|| {
        let date = cursor.date()?;
        cursor.between_date_and_time()?;
        Some((date, cursor.time()?))
    })?;
    let offset = cursor.attempt(Cursor::zone);
    // As `date` and Apache's error log write it. Without a weekday the number is syslog's host.
    if let Day::Known { year: year @ None, .. } = &mut date
        && weekday
    {
        *year = cursor.attempt(Cursor::trailing_year);
    }
    Some((Written::Civil { date, time, offset }, cursor.at))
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

#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn date(&mut self) -> Option<Day> {
        if !self.peek()?.is_ascii_digit() {
            return self.attempt(Self::month_first).or_else(|| self.glog());
        }
        if let Some(year) = self.attempt(Self::year) {
            let separator = self.one_of(b"-/.")?;
            let month = self.attempt(Self::small).or_else(|| self.month())?;
            self.one_of(&[separator])?;
            return Some(Day::Known { year: Some(year), month, day: self.small()? });
        }
        let (first, separator) = (self.small()?, self.one_of(b"-/. ")?);
        if let Some(month) = self.attempt(Self::month) {
            self.one_of(&[separator])?;
            return Some(Day::Known { year: Some(self.year()?), month, day: first });
        }
        let second = self.small().filter(|_| separator != b' ')?;
        let separator = char::from(self.one_of(&[separator])?);
        match self.attempt(Self::year) {
            Some(year) => Some(Day::EitherOrder { first, second, year, separator }),
            None => self.small().map(|_| Day::ShortYear(separator)),
        }
    }

    /// `Jan  5` or `January 5, 2026`
    fn month_first(&mut self) -> Option<Day> {
        let month = self.month()?;
        self.spaces()?;
        let day = self.small()?;
        self.one_of(b",");
        Some(Day::Known { year: self.attempt(Self::trailing_year), month, day })
    }

    /// `I0105`: a level, the month and the day, as Kubernetes' own programs log.
    fn glog(&mut self) -> Option<Day> {
        self.one_of(b"IWEF")?;
        let number = self.number(4..=4)?;
        Some(Day::Known { year: None, month: (number / 100) as i8, day: (number % 100) as i8 })
    }

    /// `20260105T093000`
    fn compact(&mut self) -> Option<(Day, Time)> {
        let pairs = |n: i32| (n / 10_000, (n / 100 % 100) as i8, (n % 100) as i8);
        let (year, month, day) = pairs(self.number(8..=8)?);
        self.one_of(b"T")?;
        let (hour, minute, second) = pairs(self.number(6..=6)?);
        self.attempt(Self::fraction);
        let time = Time::new(hour as i8, minute, second, 0).ok()?;
        Some((Day::Known { year: Some(year as i16), month, day }, time))
    }

    fn between_date_and_time(&mut self) -> Option<()> {
        let gap = self.take_while(|byte| b" \t,;:-_Tt".contains(&byte));
        (1..=3).contains(&gap.len()).then_some(())
    }

    fn time(&mut self) -> Option<Time> {
        let after_colon =
            |cursor: &mut Self| cursor.one_of(b":").and_then(|_| cursor.number(2..=2));
        let (mut hour, minute) = (self.small()?, after_colon(self)?);
        let second = self.attempt(after_colon);
        if second.is_some() {
            self.attempt(Self::fraction);
        }
        if (1..=12).contains(&hour)
            && let Some(half_day) = self.attempt(Self::half_day)
        {
            hour = hour % 12 + half_day;
        }
        let second = second.map_or(0, |second| if second == 60 { 59 } else { second });
        Time::new(hour, minute as i8, second as i8, 0).ok()
    }

    fn fraction(&mut self) -> Option<()> {
        self.one_of(b".,")?;
        (!self.take_while(|byte| byte.is_ascii_digit()).is_empty()).then_some(())
    }

    fn half_day(&mut self) -> Option<i8> {
        // Newer Java and ICU put a narrow no-break space here.
        self.at += [" ", "\u{202f}"]
            .iter()
            .find(|s| self.rest().starts_with(s.as_bytes()))
            .map_or(0, |s| s.len());
        match self.word() {
            b"AM" | b"am" => Some(0),
            b"PM" | b"pm" => Some(12),
            _ => None,
        }
    }

    /// Seconds east of UTC.
    fn zone(&mut self) -> Option<i32> {
        let spaced = self.one_of(b" ").is_some();
        if let Some(offset) = self.attempt(|cursor| cursor.offset(spaced)) {
            self.attempt(|cursor| cursor.one_of(b" ").and_then(|_| cursor.zone_name()));
            return Some(offset);
        }
        if !spaced && self.one_of(b"Zz").is_some() {
            return Some(0);
        }
        let named = self.zone_name()?;
        Some(named + self.attempt(|cursor| cursor.offset(false)).unwrap_or(0))
    }

    /// After a space, only what no count or process id is likely to look like.
    fn offset(&mut self, spaced: bool) -> Option<i32> {
        let sign = if self.one_of(b"+-")? == b'+' { 1 } else { -1 };
        let (hours, minutes) = match self.attempt(|cursor| cursor.number(4..=4)) {
            Some(both) => (both / 100, Some(both % 100)),
            None => {
                let hours = self.number(1..=2)?;
                (
                    hours,
                    self.attempt(|cursor| cursor.one_of(b":").and_then(|_| cursor.number(2..=2))),
                )
            }
        };
        let likely = hours <= 14 && minutes.is_some_and(|minutes| minutes % 15 == 0);
        let minutes = minutes.unwrap_or(0);
        (hours < 24 && minutes < 60 && (likely || !spaced))
            .then_some(sign * (hours * 60 + minutes) * 60)
    }

    fn zone_name(&mut self) -> Option<i32> {
        let word = self.word();
        ZONES.iter().find(|(name, _)| name.as_bytes() == word).map(|(_, hours)| hours * 3600)
    }

    fn trailing_year(&mut self) -> Option<i16> {
        self.spaces()?;
        self.year()
    }

    fn weekday(&mut self) -> Option<()> {
        self.name(&WEEKDAYS)?;
        self.one_of(b",");
        self.spaces()
    }

    fn month(&mut self) -> Option<i8> {
        self.name(&MONTHS).map(|index| index as i8 + 1)
    }

    /// One of `names`, or its first three or more letters.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let word = Some(self.word()).filter(|word| word.len() >= 3)?;
        let starts = |name: &&str| {
            name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        names.iter().position(starts)
    }

    fn year(&mut self) -> Option<i16> {
        self.number(4..=4).map(|year| year as i16)
    }

    fn small(&mut self) -> Option<i8> {
        self.number(1..=2).map(|number| number as i8)
    }

    fn number(&mut self, digits: std::ops::RangeInclusive<usize>) -> Option<i32> {
        let found = self.take_while(|byte| byte.is_ascii_digit());
        digits
            .contains(&found.len())
            .then(|| found.iter().fold(0, |n, d| n * 10 + i32::from(d - b'0')))
    }

    fn word(&mut self) -> &'a [u8] {
        self.take_while(|byte| byte.is_ascii_alphabetic())
    }

    fn spaces(&mut self) -> Option<()> {
        (!self.take_while(|byte| byte == b' ').is_empty()).then_some(())
    }

    fn one_of(&mut self, allowed: &[u8]) -> Option<u8> {
        self.peek().filter(|byte| allowed.contains(byte)).inspect(|_| self.at += 1)
    }

    fn take_while(&mut self, pass: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|&&byte| pass(byte)).count();
        self.at += length;
        &rest[..length]
    }

    fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// Reads on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }
}
