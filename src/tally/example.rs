//! Example lines. They may hold secrets, so they live in memory only and are cut short.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::note::Note;
use crate::model::Origin;
use crate::printable::steers;

/// It marks each end at which a line was cut.
const CUT: &str = "…";
/// The most bytes of a line that are kept, which with both marks are 240.
const LENGTH: usize = 240 - 2 * CUT.len();
/// How much is kept before a word that lies too far into its line.
const LEAD: usize = 80;

/// Logs have thousands of measurements in every batch, so a tally keeps only so many lines for
/// tokens that start with a digit.
const MOST_FOR_NUMBERS: usize = 256;

/// Under a flood of new words, the cache would soon drop most of their lines for want of room.
const MOST_LINES: usize = 8192;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A line, or the part of it around a word, and where it came from.
#[derive(Debug)]
pub struct Example {
    excerpt: Box<str>,
    pub origin: Arc<Origin>,
}

impl Example {
    /// The text, with a space for each character that could steer a terminal or reorder a line.
    pub fn line(&self) -> String {
        let mut scratch = String::new();
        crate::token::without_unseen(&self.excerpt, &mut scratch).replace(steers, " ").trim().into()
    }

    /// The memory that all examples in the process take.
    pub fn live_bytes() -> usize {
        LIVE_BYTES.load(Ordering::Relaxed)
    }

    fn bytes(&self) -> usize {
        const TWO_ALLOCATIONS: usize = 64;
        self.excerpt.len() + TWO_ALLOCATIONS
    }
}

impl Drop for Example {
    fn drop(&mut self) {
        LIVE_BYTES.fetch_sub(self.bytes(), Ordering::Relaxed);
    }
}

/// The examples of one tally. Words that are new on the same line share one.
#[derive(Default)]
pub struct Examples {
    lines: Vec<Arc<Example>>,
    /// Where in the current text a word may start and be shown by the last example.
    covered: Range<usize>,
    bytes: usize,
    /// How many lines were kept for numbers.
    for_numbers: usize,
}

impl Examples {
    pub fn begin_text(&mut self) {
        self.covered = 0..0;
    }

    /// A note for the word at `text[at..]`. Without an origin, no line is kept.
    #[inline]
    pub fn note(&mut self, text: &str, at: usize, origin: Option<&Arc<Origin>>) -> Note {
        let Some(origin) = origin else { return Note::NONE };
        if !self.covered.contains(&at) {
            if self.lines.len() >= MOST_LINES {
                return Note::NONE;
            } else if text.as_bytes().get(at).is_some_and(u8::is_ascii_digit) {
                if self.for_numbers >= MOST_FOR_NUMBERS {
                    return Note::NONE;
                }
                self.for_numbers += 1;
            }
            self.keep(text, at, origin);
        }
        Note(self.lines.len() as u32)
    }

    pub fn get(&self, note: Note) -> Option<&Arc<Example>> {
        self.lines.get((note.0 as usize).checked_sub(1)?)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn keep(&mut self, text: &str, at: usize, origin: &Arc<Origin>) {
        const ROOM_FOR_A_WORD: usize = 24;
        let reach = at.saturating_sub(LENGTH - ROOM_FOR_A_WORD);
        let start = match memchr::memrchr(b'\n', &text.as_bytes()[reach..at]) {
            Some(newline) => reach + newline + 1,
            None if reach == 0 => 0,
            None => text.ceil_char_boundary(at - LEAD),
        };
        let limit = text.floor_char_boundary(start + LENGTH);
        let newline = memchr::memchr(b'\n', &text.as_bytes()[at..limit]);
        let end = newline.map_or(limit, |newline| at + newline);
        let whole = newline.is_some() || end == text.len();
        self.covered = start..if whole { end } else { end - ROOM_FOR_A_WORD };

        let mark = |is_whole| if is_whole { "" } else { CUT };
        let is_start = start == 0 || text.as_bytes()[start - 1] == b'\n';
        let excerpt = [mark(is_start), &text[start..end], mark(whole)].concat();
        let example = Example { excerpt: excerpt.into(), origin: origin.clone() };
        LIVE_BYTES.fetch_add(example.bytes(), Ordering::Relaxed);
        self.bytes += example.bytes();
        self.lines.push(Arc::new(example));
    }
}
