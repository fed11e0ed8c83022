//! Makes the [shapes](super::shape) of several lines at once, with no branch that hangs on their text.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::shape::VALUE;
use crate::token::search::{BLOCK, compress};

/// Whole blocks are loaded and stored, also across the end.
const PADDING: &str = match str::from_utf8(&[b' '; 2 * BLOCK]) {
    Ok(spaces) => spaces,
    Err(_) => unreachable!(),
};

/// The part of the shapes that comes from one block of the text.
#[derive(Clone, Copy, Default)]
struct Block {
    /// A bit for each byte that it is made of.
    kept: u64,
    place: usize,
}

#[derive(Default)]
pub struct Shaper {
    /// The lines, each with a line end after it, and then padding once they are scanned.
    text: String,
    /// Where each line starts in the text and in the shapes, and the length of the line end before
    /// it. Scanning adds the end of the last.
    starts: Vec<[u32; 3]>,
    blocks: Vec<Block>,
    /// For each block, a bit for each byte of a run, for each digit, and for each byte of a value.
    runs: Vec<u64>,
    digits: Vec<u64>,
    values: Vec<u64>,
    shapes: Vec<u8>,
    has_escape: bool,
}

impl Shaper {
    /// Shapes one line alone.
    #[inline]
    pub fn read(&mut self, line: &str) -> Shaped<'_> {
        self.clear();
        self.push(line);
        dispatch!(Level::new(), simd => self.scan(simd));
        self.line(0)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.text.clear();
        self.starts.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, line: &str) {
        self.starts.push([self.text.len() as u32, 0, 1]);
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// Pushes the lines that have these `spans` in `text`. Those with only a line end between them
    /// are copied together.
    #[inline(always)]
    pub fn push_all(&mut self, text: &str, mut spans: impl Iterator<Item = Range<usize>>) {
        let Some(mut run) = spans.next() else { return };
        self.starts.push([self.text.len() as u32, 0, 1]);
        for span in spans {
            let mut between = span.start - run.end;
            if between > "\r\n".len() {
                self.text.push_str(&text[run]);
                self.text.push('\n');
                (run, between) = (span.clone(), 1);
            }
            self.starts.push([
                (self.text.len() + span.start - run.start) as u32,
                0,
                between as u32,
            ]);
            run.end = span.end;
        }
        self.text.push_str(&text[run]);
        self.text.push('\n');
    }

    /// Shapes the lines that were pushed. It takes no more until it is cleared.
    #[inline(always)]
    pub fn scan<S: Simd>(&mut self, simd: S) {
        self.starts.push([self.text.len() as u32, 0, 1]);
        self.blocks.resize(self.text.len() / BLOCK + 1, Block::default());
        for bits in [&mut self.runs, &mut self.digits, &mut self.values] {
            bits.resize(self.blocks.len(), 0);
        }
        self.text.push_str(PADDING);
        self.shapes.resize(self.shapes.len().max(self.text.len()), 0);
        self.find_heads(simd);
        self.write_shapes(simd);
        for [in_text, in_shapes, _] in &mut self.starts {
            let Block { kept, place } = self.blocks[*in_text as usize / BLOCK];
            *in_shapes = place as u32 + (kept & !(u64::MAX << (*in_text % 64))).count_ones();
        }
    }

    /// Marks each value up to its last digit.
    #[inline(always)]
    fn find_heads<S: Simd>(&mut self, simd: S) {
        let Self { text, runs, digits, values, .. } = self;
        let (mut seen, texts) = (u8x64::splat(simd, 0), text.as_bytes().as_chunks::<BLOCK>().0);
        for ((runs, digits), bytes) in runs.iter_mut().zip(&mut *digits).zip(texts) {
            let classes = classes(u8x64::load_array_ref(simd, bytes));
            *runs = !(classes & !ESCAPE).simd_eq(0).to_bitmask();
            *digits = classes.simd_ge(DIGIT).to_bitmask();
            seen |= classes;
        }
        // In a loop of its own, this is done for several blocks at once.
        for ((heads, &runs), &digits) in values.iter_mut().zip(&*runs).zip(&*digits) {
            let (mut values, mut reach) = (digits, runs);
            for shift in [1, 2, 4, 8, 16, 32] {
                (values, reach) = (values | values >> shift & reach, reach & reach >> shift);
            }
            *heads = values;
        }
        let mut goes_on = 0;
        for (heads, runs) in values.iter_mut().zip(&*runs).rev() {
            *heads |= !u64::MAX.unbounded_shr(runs.leading_ones()) & goes_on;
            goes_on = (*heads & 1).wrapping_neg();
        }
        self.has_escape = !(seen & ESCAPE).simd_eq(0).all_true();
    }

    /// Marks the rest of each value, and copies the text with only the first digit of each.
    #[inline(always)]
    fn write_shapes<S: Simd>(&mut self, simd: S) {
        let (text, shapes) = (self.text.as_bytes(), &mut self.shapes[..]);
        let (mut place, mut in_value) = (0, false);
        let classes = self.runs.iter().zip(&self.digits);
        let blocks = self.blocks.iter_mut().zip(&mut self.values).zip(classes);
        for (index, ((block, values), (&runs, &digits))) in blocks.enumerate() {
            // Adding a digit to its run carries a bit from there to the run's end.
            let (sum, goes_on) = runs.carrying_add(digits, in_value);
            let tails = runs & !sum | digits;
            *values |= tails;
            block.kept = !*values | tails & !(tails << 1 | u64::from(in_value));
            (block.place, in_value) = (place, goes_on);
            place += compress(simd, &text[index * BLOCK..], block.kept, &mut shapes[place..]);
        }
        for bytes in &mut shapes.as_chunks_mut::<BLOCK>().0[..place.div_ceil(BLOCK)] {
            let block = u8x64::load_array_ref(simd, bytes);
            (block - b'0').simd_le(9).select(u8x64::splat(simd, VALUE), block).store_slice(bytes);
        }
    }

    #[inline(always)]
    pub fn line(&self, index: usize) -> Shaped<'_> {
        Shaped { shaper: self, index }
    }

    /// All lines, each with a line end after it, and at least a block of spaces.
    #[inline(always)]
    pub fn text(&self) -> &str {
        &self.text
    }

    /// For each block of the text, a bit for each byte of a value.
    #[inline(always)]
    pub fn values(&self) -> &[u64] {
        &self.values
    }

    /// Where a value ends that has the byte at `at`.
    #[inline(always)]
    fn end_of_value(&self, mut at: usize) -> usize {
        loop {
            let (bit, values) = (at % BLOCK, self.values[at / BLOCK]);
            let length = (values >> bit).trailing_ones() as usize;
            at += length;
            if bit + length < BLOCK {
                return at;
            }
        }
    }
}

/// A line of a shaper that has scanned it.
#[derive(Clone, Copy)]
pub struct Shaped<'a> {
    shaper: &'a Shaper,
    index: usize,
}

impl<'a> Shaped<'a> {
    #[inline(always)]
    fn part(self, which: usize) -> Range<usize> {
        let starts = &self.shaper.starts[self.index..self.index + 2];
        starts[0][which] as usize..(starts[1][which] - starts[1][2]) as usize
    }

    /// Where it is in [`Shaper::text`].
    #[inline(always)]
    pub fn span(self) -> Range<usize> {
        self.part(0)
    }

    #[inline(always)]
    pub fn text(self) -> &'a str {
        &self.shaper.text[self.span()]
    }

    /// It is UTF-8, since only ASCII is taken out of the line.
    #[inline(always)]
    pub fn shape(self) -> &'a [u8] {
        &self.shaper.shapes[self.part(1)]
    }

    #[inline(always)]
    pub fn has_escape(self) -> bool {
        self.shaper.has_escape && self.text().contains('\x1b')
    }

    /// The text of a value, by its place among those of the line.
    #[inline(always)]
    pub fn value(self, mut index: usize) -> &'a str {
        let (Shaper { values, text, .. }, line) = (self.shaper, self.span());
        let (mut wanted, mut before) = (u64::MAX << (line.start % BLOCK), 0);
        for (at, values) in values.iter().enumerate().skip(line.start / BLOCK) {
            let mut starts = values & !(values << 1 | before) & wanted;
            if let Some(later) = index.checked_sub(starts.count_ones() as usize) {
                (index, wanted, before) = (later, u64::MAX, values >> 63);
                continue;
            }
            (0..index).for_each(|_| starts &= starts - 1);
            let start = at * BLOCK + starts.trailing_zeros() as usize;
            return text.get(start..self.shaper.end_of_value(start).min(line.end)).unwrap_or("");
        }
        ""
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

#[cfg(test)]
mod tests {
    use super::super::READ_BYTES;
    use super::*;

    #[test]
    fn only_letters_digits_and_joining_signs_are_part_of_a_value() {
        let mut shaper = Shaper::default();
        for other in (0..=0x7ff).filter_map(char::from_u32) {
            let joins = other.is_ascii_alphanumeric() || "-./_@+~".contains(other);
            let line = shaper.read(&format!("1{other}"));
            assert_eq!((line.has_escape(), line.shape() == b"0"), (other == '\x1b', joins));
            assert_eq!(shaper.read(&other.to_string()).shape() == b"0", other.is_ascii_digit());
        }
    }

    #[test]
    fn shapes_equal_those_of_a_regular_expression() {
        let value = regex::Regex::new(r"[-./_@+~A-Za-z]*[0-9][-./_@+~A-Za-z0-9]*").unwrap();
        let mut shaper = Shaper::default();
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut lines = vec![String::new(); rng.usize(1..6)];
            shaper.clear();
            for line in &mut lines {
                let length = if rng.u8(..20) == 0 { READ_BYTES } else { rng.usize(..300) };
                while line.len() < length {
                    let pieces = ["7", "a", "Z", " ", ":", "-", "_", "é", "/", "1 ", "\n"];
                    let times = if rng.u8(..30) == 0 { rng.usize(..150) } else { 1 };
                    *line += &rng.choice(pieces).unwrap().repeat(times);
                }
                shaper.push(line);
            }
            let level = if rng.bool() { Level::new() } else { Level::baseline() };
            dispatch!(level, simd => shaper.scan(simd));
            for (index, line) in lines.iter().enumerate() {
                let shaped = shaper.line(index);
                assert_eq!(shaped.text(), line);
                assert_eq!(shaped.shape(), value.replace_all(line, "0").as_bytes(), "{line}");
                let values = value.find_iter(line).map(|found| found.as_str()).chain([""]);
                values.enumerate().for_each(|(at, value)| assert_eq!(shaped.value(at), value));
            }
        }
    }
}
