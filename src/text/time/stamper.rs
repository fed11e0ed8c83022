//! Dates the lines of one frame.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::clock::{Clock, DAY, Sighting, UnknownOrder, has_year};
use super::finder::{self, Finder};
use super::layout::is_indented;
use super::names::SharedZone;
use super::written::{Order, Written, Zone};
use super::{Seed, TimeError, TimeRules, proposal};
use crate::text::{Record, TextRules};

/// A time of day that starts this near to a line's start is likely to be part of its stamp.
const HEADER_BYTES: usize = 40;

/// How the lines of some frames of one text got their times. Blank lines play no part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dating {
    pub(super) stamped: u64,
    /// Lines before the text's first stamp.
    pub(super) early: u64,
    /// Lines that took the stamp before them, though they are not indented.
    pub(super) inherited: u64,
    /// Those among them that seem to start with a time, and the first with its line's number.
    pub(super) unread: u64,
    pub(super) first_unread: Option<(u64, String)>,
    /// Records that hold several events, each with a time.
    pub(super) with_several_times: u64,
    /// How often the stamps went far away and came back, and the line at which they first did.
    pub(super) detours: u64,
    pub(super) first_return: Option<u64>,
    /// Stamps that have no year, and that came out later than the text was last written to.
    pub(super) too_late: u64,
    /// An abbreviation on its stamps that is not that of the zone in which they were read.
    pub(super) other_zone: Option<&'static SharedZone>,
    /// The first line that could not be dated, and why.
    pub failure: Option<(u64, TimeError)>,
}

impl Dating {
    /// Adds the frames of `other`. The sum is the same in any order.
    pub fn merge(&mut self, other: Self) {
        self.stamped += other.stamped;
        self.early += other.early;
        self.inherited += other.inherited;
        self.unread += other.unread;
        self.with_several_times += other.with_several_times;
        self.detours += other.detours;
        self.first_return = self.first_return.into_iter().chain(other.first_return).min();
        self.too_late += other.too_late;
        self.other_zone =
            self.other_zone.into_iter().chain(other.other_zone).min_by_key(|zone| zone.name);
        self.first_unread = self.first_unread.take().into_iter().chain(other.first_unread).min();
        self.failure =
            self.failure.take().into_iter().chain(other.failure).min_by_key(|(line, _)| *line);
    }

    pub fn has_early_lines(&self) -> bool {
        self.early > 0
    }

    pub fn has_text(&self) -> bool {
        self.stamped + self.early + self.inherited > 0
    }
}

/// Dates the records of the frame that a seed was made for, in order.
pub struct Stamper<'a> {
    pub(super) finder: Finder<'a>,
    progress: Progress<'a>,
    /// What becomes of a stamp on the day of the last one, if that is known.
    day: Option<Verdict>,
}

#[derive(Clone, Copy)]
enum Verdict {
    /// It is so many seconds after this Unix second.
    Midnight(i64),
    Refused,
}

struct Progress<'a> {
    rules: &'a TimeRules,
    zone: &'a TimeZone,
    seed: &'a Seed,
    clock: Clock,
    /// The last stamp that was read in full and taken in this frame, and its Unix second.
    last_taken: Option<(Written, Option<i64>)>,
    dating: Dating,
}

impl<'a> Stamper<'a> {
    pub fn new(rules: &'a TimeRules, text: &'a TextRules, seed: &'a Seed) -> Self {
        let (zone, clock, dating) = (seed.zone(rules), seed.clock, Dating::default());
        let progress = Progress { rules, zone, seed, clock, last_taken: None, dating };
        Self { finder: Finder::new(rules, text, &seed.layout), progress, day: None }
    }

    /// Appends what counts of a record to `out`, less its stamp, and gives its time.
    /// It may be `None` before the text's first stamp, which is then the time to use.
    ///
    /// A record that is filtered out appends nothing, but still dates the lines after it.
    pub fn stamp(&mut self, record: &mut Record, out: &mut String) -> Option<i64> {
        self.read(record, record.admitted.then_some(out))
    }

    /// A record's time alone, as [`Self::stamp`] gives it.
    #[inline(always)]
    pub fn date(&mut self, record: &mut Record) -> Option<i64> {
        self.read(record, None)
    }

    /// [`Self::date`] for a plain line, if its stamp is on the day of the last. If not, the line
    /// is still to be dated.
    #[inline(always)]
    pub fn date_on_same_day(&mut self, line: &str, envelope_time: Option<&str>) -> Option<i64> {
        let Some(Verdict::Midnight(midnight)) = self.day else { return None };
        let (seconds, _) = self.finder.read_same_day_of(line, envelope_time)?;
        self.progress.take_same_day(midnight + i64::from(seconds), true);
        self.last()
    }

    #[inline(always)]
    fn read(&mut self, record: &mut Record, out: Option<&mut String>) -> Option<i64> {
        let (Some(day), Some((seconds, span))) = (self.day, self.finder.read_same_day(record))
        else {
            return self.read_in_full(record, out);
        };
        if let Some(out) = out {
            let start = out.len();
            record.write(out, |_, _| false);
            if !span.is_empty() && matches!(day, Verdict::Midnight(_)) {
                finder::remove(out, start, &record.text[span.clone()], span.start, 0..0);
            }
        }
        let progress = &mut self.progress;
        if let Verdict::Midnight(midnight) = day {
            progress.take_same_day(midnight + i64::from(seconds), record.admitted);
        } else if record.admitted {
            progress.note(false, record.text, progress.seed.lines_before + record.line);
        }
        progress.clock.last
    }

    #[inline(never)]
    fn read_in_full(&mut self, record: &mut Record, out: Option<&mut String>) -> Option<i64> {
        let Self { finder, progress, day } = self;
        let (line, mut shown) = (progress.seed.lines_before + record.line, None);
        let is_stamped = finder.read(record, out, |sighting, spelling| {
            shown = Some(sighting.written);
            progress.take(sighting, spelling, line)
        });
        if let Some(written) = shown {
            *day = finder.same_day.as_ref().and_then(|_| match is_stamped {
                true => progress.midnight(written).map(Verdict::Midnight),
                false => Some(Verdict::Refused),
            });
        }
        if record.fresh && record.admitted {
            progress.note(is_stamped, record.text, line);
        }
        progress.clock.last
    }

    /// The time of the last line so far, also of an earlier frame.
    pub fn last(&self) -> Option<i64> {
        self.progress.clock.last
    }

    pub fn finish(self) -> Dating {
        Dating { with_several_times: self.finder.with_several_times, ..self.progress.dating }
    }
}

impl Progress<'_> {
    #[inline(always)]
    fn take_same_day(&mut self, second: i64, is_admitted: bool) {
        self.clock.last = Some(second);
        self.dating.stamped += u64::from(is_admitted);
    }

    fn take(&mut self, sighting: Sighting, spelling: &str, line: u64) -> bool {
        if self.last_taken != Some((sighting.written, self.clock.last)) {
            let before = self.clock;
            match self.clock.advance(sighting, self.zone) {
                Ok(true) => self.check_zone(sighting.written),
                Ok(false) => return false,
                Err(UnknownOrder) => {
                    self.dating.failure.get_or_insert_with(|| {
                        (line, ambiguous(spelling, sighting.written, self.clock))
                    });
                    return false;
                }
            }
            if self.clock.has_returned_from_afar(&before) {
                self.dating.detours += 1;
                self.dating.first_return.get_or_insert(line);
            }
            self.last_taken = Some((sighting.written, self.clock.last));
        }
        self.dating.too_late += u64::from(self.is_too_late(sighting.written, self.clock.last));
        true
    }

    fn is_too_late(&self, written: Written, second: Option<i64>) -> bool {
        second > Some(self.clock.written + 2 * DAY) && !has_year(written)
    }

    /// See [`Clock::midnight`]. A day whose stamps call for a remark has none.
    fn midnight(&self, written: Written) -> Option<i64> {
        let midnight = self.clock.midnight(written, self.zone)?;
        (!self.is_too_late(written, Some(midnight + DAY))).then_some(midnight)
    }

    fn check_zone(&mut self, written: Written) {
        if let Written::Civil { zone: Zone::Shared(shared), .. } = written
            && !self.rules.zone_is_named
            && let Some(time) = self.clock.last.and_then(|last| Timestamp::from_second(last).ok())
            && self.zone.to_offset_info(time).abbreviation() != shared.name
            && self.zone.iana_name().is_none_or(|own| !shared.meanings.contains(&own))
        {
            self.dating.other_zone.get_or_insert(shared);
        }
    }

    fn note(&mut self, is_stamped: bool, text: &str, line: u64) {
        let dating = &mut self.dating;
        if is_stamped {
            dating.stamped += 1;
        } else if text.trim_start().is_empty() {
        } else if !self.seed.has_begun && self.last_taken.is_none() {
            dating.early += 1;
        } else if !is_indented(text) {
            dating.inherited += 1;
            if proposal::has_clock_time(&text[..text.floor_char_boundary(HEADER_BYTES)]) {
                dating.unread += 1;
                dating.first_unread.get_or_insert_with(|| {
                    (line, text[..text.floor_char_boundary(2 * HEADER_BYTES)].into())
                });
            }
        }
    }
}

/// Proposes the orders that the text may have or, if this date has none of them, any that it has.
fn ambiguous(spelling: &str, written: Written, clock: Clock) -> TimeError {
    let mut formats =
        proposal::for_stamp(spelling, written, clock, &Vec::from_iter(clock.orders()));
    if formats.is_empty() {
        formats = proposal::for_stamp(spelling, written, clock, &Order::ALL);
    }
    TimeError::Ambiguous { written: spelling.into(), formats }
}
