//! Follows one text from frame to frame, so that each frame can be stamped by itself.

use std::sync::Arc;

use jiff::Timestamp;

use super::clock::{Sighting, has_year};
use super::finder::Finder;
use super::survey::{Clues, Survey};
use super::{Dating, Seed, TimeRules, proposal, remarks};
use crate::text::{Extractor, Frame, TextRules};
use crate::token::search::line_feeds;

/// How much of a frame's end is read for its last stamp, before more is.
const END_BYTES: [usize; 2] = [1 << 10, 16 << 10];
/// A survey takes this many lines from each end of a frame, and twice as many from between.
const SAMPLED_LINES: u64 = 48;
/// If no place has this many votes, the survey takes every line of a text's first frame, and
/// every line with a time of day in a later one.
const ENOUGH_VOTES: usize = 8;

/// Sees each frame of one text, in order. Of most it reads only the last lines.
#[derive(Clone)]
pub struct Dater {
    time: Arc<TimeRules>,
    text: Arc<TextRules>,
    next: Seed,
    first: Option<i64>,
    clues: Clues,
}

impl Dater {
    /// `written` is when the text was last written to, which dates stamps that have no year.
    pub fn new(time: Arc<TimeRules>, text: Arc<TextRules>, written: Timestamp) -> Self {
        Self::resume(time, text, Seed::new(written.as_second()))
    }

    /// Goes on where [`Self::suspend`] left off. The frames get the same seeds, but the first stamp
    /// and the remarks are forgotten.
    pub fn resume(time: Arc<TimeRules>, text: Arc<TextRules>, next: Seed) -> Self {
        let first = next.clock.last.filter(|_| next.has_begun);
        Self { time, text, next, first, clues: Clues::default() }
    }

    pub fn suspend(self) -> Seed {
        self.next
    }

    /// The text's first stamp. Lines that were given no time count at it.
    pub fn first(&self) -> Option<i64> {
        self.first
    }

    /// The seed of the text's next frame, which comes from a framer that keeps short lines whole.
    pub fn seed(&mut self, frame: &Frame, extractor: &mut Extractor) -> Seed {
        let lines = line_feeds(&frame.bytes);
        let sightings = self.last_sightings(frame, extractor).unwrap_or_else(|| {
            let has_place = !self.next.layout.places.is_empty();
            let known = has_place.then(|| self.sightings(frame, extractor));
            let (sightings, _) = known.filter(|&(_, are_all)| are_all).unwrap_or_else(|| {
                self.survey(frame, lines, extractor);
                self.sightings(frame, extractor)
            });
            self.next.clock.learn_order(&sightings);
            sightings
        });
        let zone = self.next.zone(&self.time);
        if self.first.is_none() {
            self.first = self.next.clock.start(&sightings, zone);
        }
        let seed = self.next.clone();
        // The stamper of this frame meets the same errors, and reports them.
        sightings.into_iter().for_each(|sighting| _ = self.next.clock.advance(sighting, zone));
        self.first = self.first.or(self.next.clock.last);
        self.next.has_begun = self.first.is_some();
        self.next.lines_before += lines;
        seed
    }

    /// The stamps at a frame's end, if they alone show where the clock stands after it.
    fn last_sightings(&self, frame: &Frame, extractor: &mut Extractor) -> Option<Vec<Sighting>> {
        self.first?;
        END_BYTES.into_iter().find_map(|bytes| {
            let from =
                memchr::memrchr(b'\n', &frame.bytes[..frame.bytes.len().checked_sub(bytes)?])?;
            let end = frame.with_bytes(frame.bytes[from + 1..].into());
            let (mut sightings, _) = self.sightings(&end, extractor);
            let last = sightings.iter().rposition(|sighting| sighting.is_in_place)?;
            let (mut clock, zone) = (self.next.clock, self.next.zone(&self.time));
            let sightings = sightings.split_off(last);
            let can_skip = clock.can_skip_to(sightings[0].written, zone);
            // Two stamps that are not taken may be the start of another format.
            let refused =
                sightings.iter().filter(|&&it| !matches!(clock.advance(it, zone), Ok(true)));
            (can_skip && refused.count() < 2).then_some(sightings)
        })
    }

    /// A frame's stamps, and whether each line has one in its place. Of stamps that go up within one
    /// day it keeps the first and the last, unless their number helps to tell the text's first year.
    fn sightings(&self, frame: &Frame, extractor: &mut Extractor) -> (Vec<Sighting>, bool) {
        let mut finder = Finder::new(&self.time, &self.text, &self.next.layout);
        let (mut sightings, mut are_all) = (Vec::new(), true);
        // The seconds since midnight of a stamp that is kept only if it ends such a run.
        let mut held = None;
        extractor.records(frame, &mut |mut record| {
            let seconds = finder.read_same_day(&record).map(|(seconds, _)| seconds);
            if held.is_some() && seconds >= held {
                return held = seconds;
            }
            sightings.extend(finder.at(held.take()));
            if let Some(sighting) = finder.at(seconds) {
                held = seconds.filter(|_| self.first.is_some() || has_year(sighting.written));
                return sightings.push(sighting);
            }
            // Whether a stamp that is out of place will be taken is not known yet, so the search
            // goes on.
            are_all &= finder.read(&mut record, None, |sighting, _| {
                sightings.push(sighting);
                sighting.is_in_place
            });
        });
        sightings.extend(finder.at(held));
        (sightings, are_all && !self.next.layout.is_mixed)
    }

    fn survey(&mut self, frame: &Frame, lines: u64, extractor: &mut Extractor) {
        let is_first = self.next.lines_before == 0;
        let mut sample = |stride: u64, every_time: bool| {
            let mut survey = Survey::new(&self.time, &self.text, self.next.clock);
            extractor.records(frame, &mut |mut record| {
                let is_at_end = record.line <= SAMPLED_LINES || record.line + SAMPLED_LINES > lines;
                if record.fresh
                    && (is_at_end
                        || is_drawn(record.line, stride)
                        || every_time && proposal::has_clock_time(record.text))
                {
                    survey.add(&mut record);
                }
            });
            survey
        };
        let stride = (lines / (2 * SAMPLED_LINES)).max(1);
        let mut survey = sample(stride, false);
        if stride > 1 && survey.most_votes() < ENOUGH_VOTES {
            survey = if is_first { sample(1, false) } else { sample(stride, true) };
        }
        let had_place = !self.next.layout.places.is_empty();
        let clues = survey.finish(&mut self.next.layout);
        let has_place = !self.next.layout.places.is_empty();
        if is_first || has_place && !had_place {
            self.clues = clues;
        }
    }

    /// Why the text has no stamp, and the way out, worded to follow `FILE: `.
    pub fn why_undated(&self) -> String {
        remarks::why_undated(&self.clues, &self.time, self.next.clock)
    }

    /// What the user should know of a text that has stamps, each worded to follow `FILE: `.
    /// `dating` is the sum over all its frames.
    pub fn remarks(&self, dating: &Dating) -> Vec<String> {
        remarks::on_dated_text(&self.clues, dating, self.next.clock)
    }
}

/// Whether a line is one of about every `stride`. The draw is irregular, since logs repeat in
/// cycles.
fn is_drawn(line: u64, stride: u64) -> bool {
    (line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32).is_multiple_of(stride)
}
