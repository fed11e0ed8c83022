//! A line's shape: the line with a `0` for each run of letters, digits and joining signs that holds
//! a digit. `took 12ms on db-7.local` has the shape `took 0 on 0`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64};

use crate::token::search::{BLOCK, any_of, byte_set};

/// Only this much of a line decides its message.
pub const READ_BYTES: usize = 2048;
/// What stands for a value in a shape. No other digit is left in one.
pub const VALUE: u8 = b'0';
/// Whole blocks are stored, also across the end.
const ROOM: usize = READ_BYTES + BLOCK;

/// Something that a rule needs to know of a value, which the shape does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// The value, if it is an HTTP status.
    Status,
    /// The value, if it is zero.
    Zero,
    /// Its first letter.
    Initial,
    /// The value, if it ends in a letter, as a name does and a number or an id mostly does not.
    Name,
    /// The level before its first slash, as in Celery's `ERROR/Worker-1`.
    Level,
}

impl Question {
    /// The answer is empty if the value is no such thing.
    #[inline(always)]
    pub fn answer(self, value: &str) -> &str {
        match self {
            Self::Status if super::severity::status(value).is_some() => value,
            Self::Zero if value.trim_end_matches('.') == "0" => value,
            Self::Initial if value.starts_with(|c: char| c.is_ascii_alphabetic()) => &value[..1],
            Self::Name if value.contains('.') && value.ends_with(char::is_alphabetic) => value,
            Self::Level => {
                let word = value.split('/').next();
                word.filter(|word| super::severity::level(word).is_some()).unwrap_or_default()
            }
            _ => "",
        }
    }
}

/// What a block of a line holds, with a bit for each byte.
#[derive(Clone, Copy, Default)]
struct Marks {
    /// Letters, digits and joining signs.
    runs: u64,
    /// One byte of each value.
    values: u64,
}

/// Makes shapes, and keeps the last.
pub struct Shaper {
    level: Level,
    shape: Box<[u8; ROOM]>,
    length: usize,
    marks: [Marks; READ_BYTES / BLOCK],
}

impl Default for Shaper {
    fn default() -> Self {
        Self {
            level: Level::new(),
            shape: Box::new([0; ROOM]),
            length: 0,
            marks: [Marks::default(); _],
        }
    }
}

impl Shaper {
    /// Takes a line of at most [`READ_BYTES`], and says whether it has an escape character.
    #[inline]
    pub fn read(&mut self, line: &str) -> bool {
        dispatch!(self.level, simd => self.scan(simd, line.as_bytes()))
    }

    /// No branch depends on where the values are, since that cannot be predicted.
    #[inline(always)]
    fn scan<S: Simd>(&mut self, simd: S, line: &[u8]) -> bool {
        let (mut written, mut escapes, mut padded) = (0, 0, [0; BLOCK]);
        // Whether the last block ended in a value, or else in how much of a run that may become one.
        let (mut in_value, mut undecided) = (false, 0);
        for (at, marks) in (0..line.len()).step_by(BLOCK).zip(&mut self.marks) {
            // The last block ends with the line, and so begins with some bytes to be passed over.
            let end = line.len().min(at + BLOCK);
            let passed = at + BLOCK - end;
            let bytes = line[..end].last_chunk().unwrap_or_else(|| {
                padded[passed..].copy_from_slice(line);
                &padded
            });
            let block = u8x64::load_array_ref(simd, bytes);
            let letters = ((block | 0x20) - b'a').simd_le(b'z' - b'a');
            // The digits follow `-./` in ASCII.
            let signs =
                (block - b'-').simd_le(b'9' - b'-') | any_of(block, &const { byte_set(b"_@+~") });
            let runs = (letters | signs).to_bitmask() >> passed;
            let digits = (block - b'0').simd_le(9).to_bitmask() >> passed;
            escapes |= block.simd_eq(0x1b).to_bitmask();

            // Adding a digit to its run carries a bit to just past the run's end.
            let (sum, goes_on) = runs.carrying_add(digits, in_value);
            let values = spread_down((sum & !runs) >> 1 & runs | u64::from(goes_on) << 63, runs);
            let starts = values & !(values << 1 | u64::from(in_value));
            written -= undecided * (starts & 1) as usize;
            let kept = (!values | starts) << passed;
            let masked = mask8x64::from_bitmask(simd, starts << passed)
                .select(u8x64::splat(simd, VALUE), block);
            let shape = masked.compress(mask8x64::from_bitmask(simd, kept));
            shape.store_slice(&mut self.shape[written..][..BLOCK]);
            written += kept.count_ones() as usize;

            let open = runs & !values;
            undecided = open.leading_ones() as usize + undecided * usize::from(open == u64::MAX);
            (in_value, *marks) = (goes_on, Marks { runs, values: starts });
        }
        self.length = written;
        escapes != 0
    }

    /// It is UTF-8, since only ASCII is taken out of the line.
    #[inline]
    pub fn shape(&self) -> &[u8] {
        &self.shape[..self.length]
    }

    /// The text of a value, by its place among all. `line` is the one that was read last.
    #[inline(always)]
    pub fn value<'a>(&self, line: &'a str, mut index: usize) -> &'a str {
        for (block, &Marks { mut values, .. }) in
            self.marks[..line.len().div_ceil(BLOCK)].iter().enumerate()
        {
            if let Some(later) = index.checked_sub(values.count_ones() as usize) {
                index = later;
                continue;
            }
            (0..index).for_each(|_| values &= values - 1);
            // The mark is somewhere in the value, whose run may reach into the blocks on either side.
            let (bit, runs) =
                (values.trailing_zeros() as usize, |block: usize| self.marks[block].runs);
            let (mut start, mut end) = (block * BLOCK + bit, block * BLOCK + bit);
            while start > 0 && runs((start - 1) / BLOCK) >> ((start - 1) % BLOCK) & 1 == 1 {
                start -= 1;
            }
            while end < line.len()
                && let more @ 1.. = (runs(end / BLOCK) >> (end % BLOCK)).trailing_ones()
            {
                end += more as usize;
                if end % BLOCK != 0 {
                    break;
                }
            }
            return &line[start..end];
        }
        ""
    }
}

/// Spreads each of `bits` to the lower bits of its run.
#[inline(always)]
fn spread_down(mut bits: u64, mut runs: u64) -> u64 {
    for step in [1, 2, 4, 8, 16, 32] {
        bits |= bits >> step & runs;
        runs &= runs >> step;
    }
    bits
}

/// A shape, for rules that may ask about its values. It notes what they ask.
pub struct Shape<'a> {
    pub text: &'a str,
    shaper: &'a Shaper,
    line: &'a str,
    pub asked: Vec<(Question, usize)>,
}

impl<'a> Shape<'a> {
    /// `line` is the one that `shaper` read last.
    pub fn new(shaper: &'a Shaper, line: &'a str) -> Self {
        let text = str::from_utf8(shaper.shape()).unwrap_or_default();
        Self { text, shaper, line, asked: vec![] }
    }

    /// Asks about the value that starts `part`, which is a slice of the shape.
    pub fn ask(&mut self, question: Question, part: &str) -> &'a str {
        if part.as_bytes().first() != Some(&VALUE) {
            return "";
        }
        let before = &self.text.as_bytes()[..part.as_ptr().addr() - self.text.as_ptr().addr()];
        let index = memchr::memchr_iter(VALUE, before).count();
        if !self.asked.contains(&(question, index)) {
            self.asked.push((question, index));
        }
        question.answer(self.shaper.value(self.line, index))
    }

    pub fn status(&mut self, part: &str) -> Option<u16> {
        self.ask(Question::Status, part).parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_equal_those_of_a_regular_expression() {
        let value = regex::Regex::new(r"[-./_@+~A-Za-z]*[0-9][-./_@+~A-Za-z0-9]*").unwrap();
        let mut shaper = Shaper::default();
        for seed in 0..600 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut line = String::new();
            let length = if seed % 20 == 0 { READ_BYTES } else { rng.usize(..300) };
            while line.len() < length {
                let piece =
                    rng.choice(["7", "a", "Z", " ", ":", "-", "_", "é", "/", "1 "]).unwrap();
                line += &piece.repeat(if rng.u8(..30) == 0 { rng.usize(..150) } else { 1 });
            }
            let line = &line[..line.floor_char_boundary(length)];
            shaper.read(line);
            assert_eq!(Shape::new(&shaper, line).text, value.replace_all(line, "0"), "{line}");
            for (index, found) in value.find_iter(line).enumerate() {
                assert_eq!(shaper.value(line, index), found.as_str());
            }
        }
    }
}
