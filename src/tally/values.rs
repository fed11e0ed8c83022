//! Gathers the values of some shaped lines, which are all that is scanned of them.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::text::message::Shaper;
use crate::token::search::{BLOCK, compress};

/// Lines are compared for this many bytes.
const LONGEST_START: usize = 32;
/// Counting the start of fewer lines apart takes longer than it saves.
const LEAST_LINES: usize = 8;

/// Some of a shaper's text, as a shorter text that has the same tokens there.
#[derive(Default)]
pub(super) struct Values {
    /// A bit for each byte that is wanted, from the block at `start` on.
    start: usize,
    bits: Vec<u64>,
    /// The gathered text, and where each block's part of it starts.
    bytes: Vec<u8>,
    places: Vec<usize>,
}

impl Values {
    /// Marks the values in a `span` of a shaper's text. Each comes with the bytes beside it, which
    /// keep it apart from the next, or join it to that as in `12:00:00,123` and `1a'b2`.
    #[inline(always)]
    pub fn mark(&mut self, shaper: &Shaper, span: Range<usize>) {
        let blocks = span.start / BLOCK..span.end / BLOCK + 1;
        self.start = blocks.start * BLOCK;
        self.bits.clear();
        let values = &shaper.values()[blocks.clone()];
        self.bits.extend(values.iter().map(|values| values | values << 1 | values >> 1));
        self.bits.iter_mut().zip(&values[1..]).for_each(|(bits, next)| *bits |= next << 63);
        self.bits[1..].iter_mut().zip(values).for_each(|(bits, before)| *bits |= before >> 63);
        self.leave_out(self.start..span.start);
        self.leave_out(span.end..blocks.end * BLOCK);
    }

    #[inline(always)]
    pub fn leave_out(&mut self, span: Range<usize>) {
        let (mut at, end) = (span.start - self.start, span.end - self.start);
        while at < end {
            let length = (end - at).min(BLOCK - at % BLOCK);
            self.bits[at / BLOCK] &= !(u64::MAX >> (BLOCK - length) << (at % BLOCK));
            at += length;
        }
    }

    /// Leaves out the first `length` bytes from each of `starts`. It is less than a block.
    #[inline(always)]
    pub fn leave_out_starts(&mut self, starts: &[usize], length: usize) {
        for at in starts.iter().map(|start| start - self.start) {
            let wanted = !(((1u128 << length) - 1) << (at % BLOCK));
            self.bits[at / BLOCK] &= wanted as u64;
            if let Some(next) = self.bits.get_mut(at / BLOCK + 1) {
                *next &= (wanted >> BLOCK) as u64;
            }
        }
    }

    /// Copies what is marked, and gives the length of the copy.
    pub fn gather(&mut self, level: Level, shaper: &Shaper) -> usize {
        let Self { start, bits, bytes, places } = self;
        bytes.resize(bytes.len().max((bits.len() + 1) * BLOCK), 0);
        places.resize(bits.len(), 0);
        let (text, bytes) = (&shaper.text().as_bytes()[*start..], &mut bytes[..]);
        dispatch!(level, simd => {
            let mut length = 0;
            for (index, (&bits, place)) in bits.iter().zip(places).enumerate() {
                *place = length;
                length += compress(simd, &text[index * BLOCK..], bits, &mut bytes[length..]);
            }
            length
        })
    }

    /// The memory that the gathered text takes.
    pub fn bytes(&self) -> usize {
        self.bytes.capacity()
    }

    /// The gathered text, and some bytes more.
    pub fn padded(&self) -> &[u8] {
        &self.bytes
    }

    /// Where the shaper's text has a token of the gathered one.
    pub fn source(&self, token: Range<usize>) -> Range<usize> {
        let block = self.places.partition_point(|&place| place <= token.start) - 1;
        let later = (self.places[block]..token.start).fold(self.bits[block], |it, _| it & (it - 1));
        let start = self.start + block * BLOCK + later.trailing_zeros() as usize;
        start..start + token.len()
    }
}

/// How many bytes start each of some lines alike, such as their date, before a space or a colon.
/// `starts` are those of the lines in `text`, which is padded.
#[inline(always)]
pub(super) fn shared_start(text: &[u8], starts: &[usize]) -> usize {
    if starts.len() < LEAST_LINES {
        return 0;
    }
    let head = |start: usize| text[start..start + LONGEST_START].as_chunks::<8>().0;
    let (first, mut differences) = (head(starts[0]), [0; LONGEST_START / 8]);
    for &start in starts {
        for (at, (own, other)) in first.iter().zip(head(start)).enumerate() {
            differences[at] |= u64::from_le_bytes(*own) ^ u64::from_le_bytes(*other);
        }
    }
    let differences = differences.into_iter().flat_map(u64::to_le_bytes);
    let same = first.as_flattened().iter().zip(differences).enumerate();
    let same = same.take_while(|&(_, (&byte, difference))| difference == 0 && byte != b'\n');
    same.filter(|(_, (byte, _))| matches!(byte, b' ' | b':')).last().map_or(0, |(at, _)| at)
}
