//! A line's shape: the line with a `0` for each run of letters, digits and joining signs that holds
//! a digit. `took 12ms on db-7.local` has the shape `took 0 on 0`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use crate::token::search::{BLOCK, copy_in_blocks};

/// Only this much of a line decides its message.
pub const READ_BYTES: usize = 2048;
/// What stands for a value in a shape. No other digit is left in one.
pub const VALUE: u8 = b'0';
/// Whole blocks are loaded and stored, also across the end.
const ROOM: usize = READ_BYTES + BLOCK;
const MOST_VALUES: usize = READ_BYTES / 2;
const PADDING: &str = match str::from_utf8(&[b' '; BLOCK]) {
    Ok(spaces) => spaces,
    Err(_) => unreachable!(),
};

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

/// Makes shapes, and keeps the last with its line.
pub struct Shaper {
    padded: String,
    shape: Box<[u8; ROOM]>,
    length: usize,
    /// Only the first `found` are in use.
    values: Box<[[u16; 2]; MOST_VALUES]>,
    found: usize,
}

impl Default for Shaper {
    fn default() -> Self {
        let (padded, shape) = (PADDING.into(), Box::new([0; ROOM]));
        Self { padded, shape, length: 0, values: Box::new([[0; 2]; MOST_VALUES]), found: 0 }
    }
}

impl Shaper {
    /// Takes a line of at most [`READ_BYTES`], and says whether it has an escape character.
    #[inline]
    pub fn read(&mut self, line: &str) -> bool {
        self.set(line);
        dispatch!(Level::new(), simd => self.scan(simd))
    }

    /// The first half of [`Self::read`].
    #[inline(always)]
    pub fn set(&mut self, line: &str) {
        self.padded.clear();
        self.padded.push_str(line);
        self.padded.push_str(PADDING);
    }

    /// The second half.
    #[inline(always)]
    pub fn scan<S: Simd>(&mut self, simd: S) -> bool {
        let (text, shape) = (self.padded.as_bytes(), &mut *self.shape);
        let (values, mut found) = (&mut *self.values, 0);
        let (mut written, mut copied, mut classes_seen) = (0, 0, u8x64::splat(simd, 0));
        // Where the run that the last block ended in starts, and whether it has had a digit.
        let (mut run_start, mut in_value) = (0, false);
        for (index, bytes) in text.as_chunks::<BLOCK>().0.iter().enumerate() {
            let (at, block) = (index * BLOCK, u8x64::load_array_ref(simd, bytes));
            let classes = classes(block);
            let runs = !(classes & !ESCAPE).simd_eq(0).to_bitmask();
            let digits = classes.simd_ge(DIGIT).to_bitmask();
            classes_seen |= classes;
            let start_after =
                |gaps: u64| gaps.checked_ilog2().map_or(run_start, |gap| at + gap as usize + 1);

            // Adding a digit to its run carries a bit to just past the run's end.
            let sum;
            (sum, in_value) = runs.carrying_add(digits, in_value);
            let mut ends = sum & !runs;
            while ends != 0 {
                let start = start_after(!runs & (ends - 1) & !ends);
                let end = at + ends.trailing_zeros() as usize;
                written = copy_in_blocks(text, copied..start, shape, written);
                shape[written] = VALUE;
                (values[found % MOST_VALUES], found) = ([start as u16, end as u16], found + 1);
                (written, copied, ends) = (written + 1, end, ends & (ends - 1));
            }
            run_start = start_after(!runs);
        }
        self.length = copy_in_blocks(text, copied..text.len() - BLOCK, shape, written);
        self.found = found;
        !(classes_seen & ESCAPE).simd_eq(0).all_true()
    }

    #[inline(always)]
    pub fn line(&self) -> &str {
        &self.padded[..self.padded.len() - BLOCK]
    }

    /// The line, and a block of spaces.
    #[inline(always)]
    pub fn padded(&self) -> &str {
        &self.padded
    }

    /// Where each value starts and ends in the line.
    #[inline(always)]
    pub fn values(&self) -> &[[u16; 2]] {
        &self.values[..self.found]
    }

    /// It is UTF-8, since only ASCII is taken out of the line.
    #[inline(always)]
    pub fn shape(&self) -> &[u8] {
        &self.shape[..self.length]
    }

    /// The text of a value, by its place among all.
    #[inline(always)]
    pub fn value(&self, index: usize) -> &str {
        self.values().get(index).map_or("", |&[start, end]| &self.padded[start.into()..end.into()])
    }
}

const ESCAPE: u8 = 1;
const DIGIT: u8 = 0x80;

/// Bits for what each byte is. Any but [`ESCAPE`] puts it in a run.
#[inline(always)]
fn classes<S: Simd>(block: u8x64<S>) -> u8x64<S> {
    // The members of a class share their high four bits, so two lookups of four bits tell it.
    const CLASSES: [&[u8]; 8] = [
        b"\x1b",
        b"+-./",
        b"@ABCDEFGHIJKLMNO",
        b"PQRSTUVWXYZ_",
        b"abcdefghijklmno",
        b"pqrstuvwxyz~",
        b"",
        b"0123456789",
    ];
    const fn table(shift: u8) -> [u8; BLOCK] {
        let (mut table, mut class) = ([0; BLOCK], 0);
        while class < CLASSES.len() {
            let mut at = 0;
            while at < CLASSES[class].len() * 4 {
                table[at % 4 * 16 + (CLASSES[class][at / 4] >> shift & 15) as usize] |= 1 << class;
                at += 1;
            }
            class += 1;
        }
        table
    }
    let low = u8x64::load_array_ref(block.simd, &const { table(0) });
    let high = u8x64::load_array_ref(block.simd, &const { table(4) });
    low.swizzle_dyn_within_blocks(block & 15) & high.swizzle_dyn_within_blocks(block >> 4)
}

/// A shape, for rules that may ask about its values. It notes what they ask.
pub struct Shape<'a> {
    pub text: &'a str,
    shaper: &'a Shaper,
    pub asked: Vec<(Question, usize)>,
}

impl<'a> Shape<'a> {
    pub fn new(shaper: &'a Shaper) -> Self {
        let text = str::from_utf8(shaper.shape()).unwrap_or_default();
        Self { text, shaper, asked: vec![] }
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
        question.answer(self.shaper.value(index))
    }

    pub fn status(&mut self, part: &str) -> Option<u16> {
        self.ask(Question::Status, part).parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_letters_digits_and_joining_signs_are_part_of_a_value() {
        let mut shaper = Shaper::default();
        for other in (0..=0x7ff).filter_map(char::from_u32) {
            let joins = other.is_ascii_alphanumeric() || "-./_@+~".contains(other);
            assert_eq!(shaper.read(&format!("1{other}")), other == '\x1b');
            assert_eq!(shaper.shape() == b"0", joins, "{other:?}");
            shaper.read(&other.to_string());
            assert_eq!(shaper.shape() == b"0", other.is_ascii_digit(), "{other:?}");
        }
    }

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
            assert_eq!(Shape::new(&shaper).text, value.replace_all(line, "0"), "{line}");
            for (index, found) in value.find_iter(line).enumerate() {
                assert_eq!(shaper.value(index), found.as_str());
            }
        }
    }
}
