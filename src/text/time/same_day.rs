//! A short cut for stamps. Most lines have the date, the form and the place of the stamp before, so
//! only their time of day needs reading.

use std::ops::Range;

use jiff::civil::Time;

use super::forms;
use super::layout::{Column, Found, REACH};
use super::written::{CalendarDay, Day, Written};

/// The most bytes of a stamp before its time of day, and after it.
const LONGEST_HEAD: usize = 64;
const LONGEST_TAIL: usize = 16;

/// Where a record has its stamp.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    Envelope,
    LineStart,
    Column(Column),
}

/// A stamp that was read in full, as a pattern for others.
#[derive(Clone, Copy)]
pub struct SameDay {
    pub anchor: Anchor,
    written: Written,
    /// The text from the anchor to the time of day, and where the stamp starts in it.
    head: [u8; LONGEST_HEAD],
    head_length: usize,
    start: usize,
    digits: Digits,
    /// The rest of the stamp, such as its zone, and the byte after the stamp.
    tail: [u8; LONGEST_TAIL],
    tail_length: usize,
    next: Option<u8>,
    /// A year after the stamp may be part of it.
    lacks_year: bool,
}

/// How a time of day is written.
#[derive(Clone, Copy)]
struct Digits {
    /// What stands after its hours and its minutes, and before its fraction.
    separator: Option<u8>,
    point: Option<u8>,
}

impl SameDay {
    /// The pattern of a stamp that was `found` in `line`, unless other times would be read otherwise.
    pub fn of(line: &str, found: &Found, anchor: Anchor) -> Option<Self> {
        let (Written::Civil { date, time, .. }, bytes) = (found.parsed.written, line.as_bytes())
        else {
            return None;
        };
        let (from, end) = (anchor.place(line)?, found.span().end);
        let time_start = found.start + found.parsed.time_start?;
        let digits = Digits::of(&bytes[time_start..end])?;
        let (seconds, length) = digits.read(&bytes[time_start..])?;
        let (head, tail) = (bytes.get(from..time_start)?, bytes.get(time_start + length..end)?);
        let is_usual = seconds == seconds_of(time) && forms::holds_all_day(tail);
        let mut pattern = is_usual.then_some(Self {
            anchor,
            written: found.parsed.written,
            head: [0; LONGEST_HEAD],
            head_length: head.len(),
            start: found.start.checked_sub(from)?,
            digits,
            tail: [0; LONGEST_TAIL],
            tail_length: tail.len(),
            next: bytes.get(end).copied(),
            lacks_year: matches!(date, Day::Known(CalendarDay { year: None, .. })),
        })?;
        pattern.head.get_mut(..head.len())?.copy_from_slice(head);
        pattern.tail.get_mut(..tail.len())?.copy_from_slice(tail);
        Some(pattern)
    }

    /// If `line` has such a stamp: its seconds since midnight, and where it is.
    #[inline(always)]
    pub fn read(&self, line: &str) -> Option<(i32, Range<usize>)> {
        let from = self.anchor.place(line)?;
        let text = &line.as_bytes()[from..];
        let time = text.get(self.head_length..).filter(|_| self.has_head(text))?;
        let (seconds, length) = self.digits.read(time)?;
        let (tail, rest) = time[length..].split_at_checked(self.tail_length)?;
        let is_alike = tail.iter().zip(&self.tail).all(|(a, b)| a == b)
            && rest.first() == self.next.as_ref()
            && !forms::may_go_on(rest, self.lacks_year)
            && from + self.start < REACH;
        is_alike.then(|| (seconds, from + self.start..line.len() - rest.len()))
    }

    /// Compares eight bytes at a time, since a call of `memcmp` would take longer.
    #[inline(always)]
    fn has_head(&self, text: &[u8]) -> bool {
        let (own, theirs) = (self.head.as_chunks::<8>().0, text.as_chunks::<8>().0);
        let (whole, bits) = (self.head_length / 8, self.head_length % 8 * 8);
        let difference = |at: usize| {
            Some(u64::from_le_bytes(*own.get(at)?) ^ u64::from_le_bytes(*theirs.get(at)?))
        };
        (0..whole).all(|at| difference(at) == Some(0))
            && (bits == 0 || difference(whole).is_some_and(|it| it << (64 - bits) == 0))
    }

    /// The stamp with another time of day.
    pub fn at(&self, seconds: i32) -> Written {
        let Written::Civil { date, zone, .. } = self.written else { return self.written };
        let [hour, minute, second] = [seconds / 3600, seconds / 60 % 60, seconds % 60];
        let time = Time::new(hour as i8, minute as i8, second as i8, 0).unwrap_or_default();
        Written::Civil { date, time, zone }
    }
}

impl Anchor {
    #[inline(always)]
    fn place(self, line: &str) -> Option<usize> {
        match self {
            Self::Envelope | Self::LineStart => Some(0),
            Self::Column(column) => column.word_start(line),
        }
    }
}

impl Digits {
    fn of(time: &[u8]) -> Option<Self> {
        let separator = Some(*time.get(2)?).filter(|byte| !byte.is_ascii_digit());
        let point = match *time.get(if separator.is_some() { 8 } else { 6 }..)? {
            [point @ (b'.' | b',' | b':'), b'0'..=b'9', ..] => Some(point),
            _ => None,
        };
        Some(Self { separator, point })
    }

    /// The seconds since midnight that `text` starts with, and their length.
    #[inline(always)]
    fn read(self, text: &[u8]) -> Option<(i32, usize)> {
        // The pairs of digits are where `12:00:00` has them.
        let (bytes, length) = match (self.separator, text) {
            (None, &[a, b, c, d, e, f, ..]) => ([a, b, 0, c, d, 0, e, f], 6),
            _ => (*text.first_chunk()?, 8),
        };
        let separator = self.separator.unwrap_or(0);
        let zero = u64::from_le_bytes([b'0', b'0', separator, b'0', b'0', separator, b'0', b'0']);
        let digits = u64::from_le_bytes(bytes) ^ zero;
        let [hour, _, _, minute, _, _, second, _] =
            digits.wrapping_mul(10).wrapping_add(digits >> 8).to_le_bytes().map(i32::from);
        let is_time = above(digits, [2, 9, 0, 5, 9, 0, 5, 9]) == 0 && hour < 24;
        let fraction = match (self.point, &text[length..]) {
            (None, _) => 0,
            (Some(own), [point, rest @ ..]) if own == *point => {
                let least = if own == b':' { 3 } else { 1 };
                1 + Some(leading_digits(rest)).filter(|&count| count >= least)?
            }
            _ => return None,
        };
        is_time.then_some(((hour * 60 + minute) * 60 + second, length + fraction))
    }
}

pub fn seconds_of(time: Time) -> i32 {
    (i32::from(time.hour()) * 60 + i32::from(time.minute())) * 60 + i32::from(time.second())
}

/// The highest bit of the first of eight bytes that is above its `most`, and maybe of later ones.
#[inline(always)]
fn above(bytes: u64, most: [u8; 8]) -> u64 {
    let room = u64::from_le_bytes(most.map(|most| 0x7f - most));
    (bytes.wrapping_add(room) | bytes) & u64::from_le_bytes([0x80; 8])
}

/// How many digits `text` starts with, up to nine. The first eight are tried at once.
#[inline(always)]
fn leading_digits(text: &[u8]) -> usize {
    let Some((&eight, rest)) = text.split_first_chunk() else {
        return text.iter().take_while(|it| it.is_ascii_digit()).count();
    };
    match above(u64::from_le_bytes(eight) ^ u64::from_le_bytes([b'0'; 8]), [9; 8]) {
        0 => 8 + usize::from(rest.first().is_some_and(u8::is_ascii_digit)),
        others => others.trailing_zeros() as usize / 8,
    }
}
