//! Finds token edges, 64 bytes at a time, with whatever vector instructions the processor has.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64, u32x8};

use super::ids::{IdClasses, OpenSpan, without_spans};
use super::search::set_bits_by_byte;
use super::social::Chunks;
use super::span::Span;
use super::tokenizer::{Splitter, Tokenizer};
use super::watched::Watched;

const BLOCK: usize = 64;
/// Spans are handed over once there are this many edges: enough to overlap their cache misses, and
/// few enough to stay in the first-level cache.
const EDGES_AT_ONCE: usize = 512;

/// What spans are made of. An enum cannot be a const parameter.
const WORDS: u8 = 0;
const SOLID: u8 = 1;
const LINES: u8 = 2;
const WORDS_BUT_IDS: u8 = 3;

/// Gives `sink` the spans of `text` in order, some hundreds at a time.
///
/// Every byte outside ASCII counts as a letter here. `text` is shorter than 4 GiB.
#[inline]
pub fn scan(level: Level, tokenizer: Tokenizer, text: &[u8], mut sink: impl FnMut(&[Span])) {
    let mut scanner = Scanner::new(text);
    let mut chunks = (tokenizer.splitter() == Splitter::Social).then(|| Chunks::new(text));
    while scanner.at <= text.len() {
        match tokenizer.splitter() {
            Splitter::Words | Splitter::Social => {
                dispatch!(level, simd => scanner.fill::<_, WORDS>(simd))
            }
            Splitter::Whole => dispatch!(level, simd => scanner.fill::<_, LINES>(simd)),
            Splitter::Whitespace => {
                dispatch!(level, simd => scanner.fill::<_, SOLID>(simd));
            }
        }
        scanner.drain(|spans| {
            let length = chunks.as_mut().map_or(spans.len(), |chunks| chunks.widen(spans));
            sink(&spans[..length]);
        });
    }
}

/// [`scan`] for [`Tokenizer::Words`], which leaves out most of the ids that are not `watched`, and
/// returns how many.
#[inline]
pub fn scan_without_ids(
    level: Level,
    text: &[u8],
    watched: &Watched,
    mut sink: impl FnMut(&[Span]),
) -> u64 {
    let mut scanner =
        Scanner { watched: watched.has_ids().then_some(watched), ..Scanner::new(text) };
    while scanner.at <= text.len() {
        dispatch!(level, simd => scanner.fill::<_, WORDS_BUT_IDS>(simd));
        scanner.drain(|spans| sink(spans));
    }
    scanner.ids
}

/// One bit for each byte of a block.
#[derive(Clone, Copy, Default)]
struct Classes {
    letters: u64,
    digits: u64,
    /// Bytes that are part of a span.
    inside: u64,
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    previous: Classes,
    /// Starts and ends, in turn.
    edges: [u32; EDGES_AT_ONCE + BLOCK + 8],
    found: usize,
    open: OpenSpan,
    watched: Option<&'a Watched>,
    /// How many spans were left out.
    ids: u64,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a [u8]) -> Self {
        assert!(u32::try_from(text.len() + BLOCK).is_ok(), "frames are far smaller than 4 GiB");
        let (edges, (previous, open)) = ([0; EDGES_AT_ONCE + BLOCK + 8], Default::default());
        Self { text, at: 0, previous, edges, found: 0, open, watched: None, ids: 0 }
    }

    /// Hands over the spans that have ended.
    #[inline(always)]
    fn drain(&mut self, sink: impl FnOnce(&mut [Span])) {
        let (spans, open) = self.edges[..self.found].as_chunks_mut();
        sink(spans);
        (self.found, self.edges[0]) = open.first().map_or((0, 0), |&start| (1, start));
    }

    /// Scans until `edges` is full. The last block is padded with NULs, which end the last span.
    #[inline(always)]
    fn fill<S: Simd, const SPANS: u8>(&mut self, simd: S) {
        let (mut at, mut found, mut previous) = (self.at, self.found, self.previous);
        let (mut open, mut ids) = (self.open, self.ids);
        while found < EDGES_AT_ONCE && at <= self.text.len() {
            let rest = &self.text[at..];
            let block = match rest.first_chunk() {
                Some(block) => u8x64::load_array_ref(simd, block),
                None => u8x64::load_array(simd, padded(rest)),
            };
            let classes = match SPANS {
                WORDS | WORDS_BUT_IDS => words(block, previous, self.text, at),
                SOLID => solid(block),
                _ => lines(block),
            };
            let Classes { inside, digits, .. } = classes;
            let mut edges = inside ^ (inside << 1 | previous.inside >> 63);
            if SPANS == WORDS_BUT_IDS {
                let (starts, not_ascii) = (edges & inside, block.simd_ge(0x80).to_bitmask());
                let hex_letters = between(block | 0x20, b'a', b'f').to_bitmask();
                let mut ends =
                    open.ends_of_ids(IdClasses { inside, starts, digits, hex_letters, not_ascii });
                if let Some(watched) = self.watched {
                    ends = self.unwatched(watched, (at, found), starts, ends);
                }
                let (starts, began_earlier) = without_spans(starts, ends);
                edges = starts | edges & !inside & !ends;
                found -= usize::from(began_earlier);
                ids += u64::from(ends.count_ones());
            }
            let room = self.edges[found..].first_chunk_mut().expect("a block's edges fit");
            found += write_positions(simd, edges, at as u32, room);
            (at, previous) = (at + BLOCK, classes);
        }
        (self.at, self.found, self.previous) = (at, found, previous);
        (self.open, self.ids) = (open, ids);
    }

    /// The `ends` of those spans of the block at `at` that are not watched.
    #[inline(always)]
    fn unwatched(
        &self,
        watched: &Watched,
        (at, found): (usize, usize),
        starts: u64,
        ends: u64,
    ) -> u64 {
        let (mut left, mut unwatched) = (ends, ends);
        let earlier = self.edges[found.saturating_sub(1)] as usize;
        while left != 0 {
            let end = left.trailing_zeros();
            let start = (starts & !(u64::MAX << end)).checked_ilog2();
            let start = start.map_or(earlier, |start| at + start as usize);
            if watched.has_in_any_case(&self.text[start..at + end as usize]) {
                unwatched ^= 1 << end;
            }
            left &= left - 1;
        }
        unwatched
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    block[..rest.len()].copy_from_slice(rest);
    block
}

/// Writes eight positions for each byte of `bits`, and keeps as many as it has bits set, so that no
/// branch depends on the text.
#[inline(always)]
fn write_positions<S: Simd>(simd: S, bits: u64, base: u32, out: &mut [u32; BLOCK + 8]) -> usize {
    // Only AVX-512 compresses in one instruction.
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx512().is_some() {
        let places = u8x64::from_fn(simd, |at| at as u8);
        let (low, high) = places.compress(mask8x64::from_bitmask(simd, bits)).widen();
        let ((first, second), (third, fourth)) = (low.widen(), high.widen());
        for (positions, room) in
            [first, second, third, fourth].into_iter().zip(out.as_chunks_mut::<16>().0)
        {
            (positions + base).store_slice(room);
        }
        return bits.count_ones() as usize;
    }
    static SET_BITS: [[u32; 8]; 256] = {
        let (narrow, mut table, mut at) = (set_bits_by_byte::<8>(), [[0; 8]; 256], 0);
        while at < 256 * 8 {
            table[at / 8][at % 8] = narrow[at / 8][at % 8] as u32;
            at += 1;
        }
        table
    };
    let (mut count, mut base) = (0, u32x8::splat(simd, base));
    for byte in bits.to_le_bytes() {
        let positions = u32x8::load_array_ref(simd, &SET_BITS[usize::from(byte)]) + base;
        positions.store_slice(&mut out[count..count + 8]);
        (count, base) = (count + byte.count_ones() as usize, base + 8);
    }
    count
}

#[inline(always)]
fn between<S: Simd>(block: u8x64<S>, low: u8, high: u8) -> mask8x64<S> {
    (block - low).simd_le(high - low)
}

/// All but the ASCII characters at which Python's `str.split` splits, and NUL.
#[inline(always)]
fn solid<S: Simd>(block: u8x64<S>) -> Classes {
    let space = between(block, b'\t', b'\r') | between(block, 0x1c, b' ') | block.simd_eq(0);
    Classes { inside: !space.to_bitmask(), ..Classes::default() }
}

/// All but line ends, and the NUL that stands between the fields of a line.
#[inline(always)]
fn lines<S: Simd>(block: u8x64<S>) -> Classes {
    let ends = block.simd_eq(b'\n') | block.simd_eq(b'\r') | block.simd_eq(0);
    Classes { inside: !ends.to_bitmask(), ..Classes::default() }
}

#[inline(always)]
fn words<S: Simd>(block: u8x64<S>, previous: Classes, text: &[u8], at: usize) -> Classes {
    let letters = (between(block | 0x20, b'a', b'z') | block.simd_ge(0x80)).to_bitmask();
    let digits = between(block, b'0', b'9').to_bitmask();
    let next = text.get(at + BLOCK).copied().unwrap_or(0);
    let after_letter = letters << 1 | previous.letters >> 63;
    let after_digit = digits << 1 | previous.digits >> 63;
    let before_letter = letters >> 1 | u64::from(next.is_ascii_alphabetic() | (next >= 0x80)) << 63;
    let before_digit = digits >> 1 | u64::from(next.is_ascii_digit()) << 63;

    let mut inside = letters | digits;
    inside |= block.simd_eq(b'_').to_bitmask()
        & (after_letter | after_digit)
        & (before_letter | before_digit);
    inside |= block.simd_eq(b'\'').to_bitmask() & after_letter & before_letter;
    inside |= block.simd_eq(b'.').to_bitmask() & after_digit & before_digit;
    let mut commas = block.simd_eq(b',').to_bitmask() & after_digit & before_digit;
    while commas != 0 {
        let bit = commas.trailing_zeros();
        inside |= u64::from(matches!(text[..at + bit as usize], [.., b':', b'0'..=b'9', _])) << bit;
        commas &= commas - 1;
    }
    Classes { letters, digits, inside }
}
