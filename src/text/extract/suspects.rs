//! Finds the lines that `auto` may not leave as they stand, and counts the others on the way.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64};

use crate::token::search::{BLOCK, any_of, byte_set, window};

/// JSON has a brace, and every escape starts with one of the others.
const SIGNS: [u8; BLOCK] = byte_set(b"{\\%#");

/// Where the first such line from the line start `from` begins, or else the text's end. Also
/// returns how many line feeds come before that.
pub fn next_line(text: &[u8], from: usize) -> (usize, u64) {
    next::<false>(text, from)
}

/// [`next_line`] among CRI lines, whose envelopes do not make them suspect, while a lone CR does.
pub fn next_in_envelopes(text: &[u8], from: usize) -> usize {
    next::<true>(text, from).0
}

fn next<const IN_ENVELOPES: bool>(text: &[u8], from: usize) -> (usize, u64) {
    let (found, line_feeds) =
        dispatch!(Level::new(), simd => search::<_, IN_ENVELOPES>(simd, text, from));
    let line_start =
        |at| memchr::memrchr(b'\n', &text[from..at]).map_or(from, |end| from + end + 1);
    (found.map_or(text.len(), line_start), line_feeds)
}

#[inline(always)]
fn search<S: Simd, const IN_ENVELOPES: bool>(
    simd: S,
    text: &[u8],
    from: usize,
) -> (Option<usize>, u64) {
    let (mut at, mut line_feeds, mut padded) = (from, 0, [0; BLOCK + 1]);
    while at < text.len() {
        let mut rest = &text[at..];
        while let Some(bytes) = rest.first_chunk::<{ BLOCK + 1 }>() {
            let (block, next) = window(simd, bytes, &mut padded);
            if signs::<_, IN_ENVELOPES>(block, next).any_true() {
                break;
            }
            line_feeds += u64::from(block.simd_eq(b'\n').to_bitmask().count_ones());
            rest = &rest[BLOCK..];
        }
        at = text.len() - rest.len();
        let (block, next): (u8x64<S>, _) = window(simd, &text[at..], &mut padded);
        let ends = block.simd_eq(b'\n').to_bitmask();
        let mut signs = signs::<_, IN_ENVELOPES>(block, next).to_bitmask();
        while signs != 0 {
            let bit = signs.trailing_zeros();
            if is_suspect(text, at + bit as usize) {
                let before = (ends & !(u64::MAX << bit)).count_ones();
                return (Some(at + bit as usize), line_feeds + u64::from(before));
            }
            signs &= signs - 1;
        }
        (at, line_feeds) = (at + BLOCK, line_feeds + u64::from(ends.count_ones()));
    }
    (None, line_feeds)
}

/// The pair `td` is rare in text, and a CRI line has it in the name of its stream.
#[inline(always)]
fn signs<S: Simd, const IN_ENVELOPES: bool>(block: u8x64<S>, next: u8x64<S>) -> mask8x64<S> {
    let own =
        if IN_ENVELOPES { block.simd_eq(b'\r') } else { block.simd_eq(b't') & next.simd_eq(b'd') };
    any_of(block, &SIGNS) | own
}

/// Whether a sign may matter, going by the bytes around it. A colour code may hide those.
#[inline]
fn is_suspect(text: &[u8], at: usize) -> bool {
    match text[at..] {
        [b'{', next, ..] if next.is_ascii_alphabetic() => false,
        [b'{', ..] | [_, 0x1b, ..] => true,
        [b't', ..] => text[..at].ends_with(b" s"),
        [b'\r', next, ..] => next != b'\n',
        [b'%', digit, ..] => digit.is_ascii_hexdigit(),
        [b'#', b'0'..=b'3', b'0'..=b'7', b'0'..=b'7', ..] => true,
        [b'\\', next, ..] => b"ntrabvfe\"'\\/xuU".contains(&next),
        _ => false,
    }
}
