//! Finds and picks out bytes with vector instructions.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x16, u8x64};

pub const BLOCK: usize = 64;

/// Something to search for, which a byte and the byte after it decide.
pub trait Pattern {
    /// A cheap test that each matching byte passes.
    fn may_match<S: Simd>(block: u8x64<S>) -> mask8x64<S>;

    /// One bit for each byte of `block` that matches. `next` holds the byte after each.
    fn matches<S: Simd>(block: u8x64<S>, next: u8x64<S>) -> u64;
}

/// Where `P` first matches, from `from` on. The last byte is taken to be followed by a NUL.
pub fn find<P: Pattern>(bytes: &[u8], from: usize) -> Option<usize> {
    let found = dispatch!(Level::new(), simd => search::<P, _>(simd, &bytes[from..], |_| true));
    found.map(|at| from + at)
}

/// Shows `visit` each place at which `P` matches.
#[inline]
pub fn for_each<P: Pattern>(bytes: &[u8], mut visit: impl FnMut(usize)) {
    let goes_on = |at| {
        visit(at);
        false
    };
    dispatch!(Level::new(), simd => search::<P, _>(simd, bytes, goes_on));
}

/// The first match that `stops` the search.
#[inline(always)]
fn search<P: Pattern, S: Simd>(
    simd: S,
    bytes: &[u8],
    mut stops: impl FnMut(usize) -> bool,
) -> Option<usize> {
    let (mut rest, mut padded) = (bytes, [0; BLOCK + 1]);
    while !rest.is_empty() {
        while let Some((pair, after)) = rest.split_first_chunk::<{ 2 * BLOCK }>() {
            let first = u8x64::from_slice(simd, &pair[..BLOCK]);
            let second = u8x64::from_slice(simd, &pair[BLOCK..]);
            if (P::may_match(first) | P::may_match(second)).any_true() {
                break;
            }
            rest = after;
        }
        // Where one block may match, the next ones are likely to as well.
        for _ in 0..4 {
            let (block, next) = window(simd, rest, &mut padded);
            let mut matches = P::matches(block, next);
            while matches != 0 {
                let at = bytes.len() - rest.len() + matches.trailing_zeros() as usize;
                if stops(at) {
                    return Some(at);
                }
                matches &= matches - 1;
            }
            rest = rest.get(BLOCK..).filter(|rest| !rest.is_empty())?;
        }
    }
    None
}

/// The first block of `bytes`, and the same one byte on. `padded` is all NULs, and fills them up.
#[inline(always)]
pub fn window<S: Simd>(
    simd: S,
    bytes: &[u8],
    padded: &mut [u8; BLOCK + 1],
) -> (u8x64<S>, u8x64<S>) {
    let window = match bytes.first_chunk() {
        Some(window) => window,
        None => {
            padded[..bytes.len()].copy_from_slice(bytes);
            &*padded
        }
    };
    (u8x64::from_slice(simd, &window[..BLOCK]), u8x64::from_slice(simd, &window[1..]))
}

/// How many line feeds `bytes` hold. It is some times faster than counting with `memchr`.
pub fn line_feeds(bytes: &[u8]) -> u64 {
    let (blocks, rest) = bytes.as_chunks();
    let in_blocks = dispatch!(Level::new(), simd => {
        let mut count = 0;
        for block in blocks {
            count += u64::from(u8x64::load_array_ref(simd, block).simd_eq(b'\n').to_bitmask().count_ones());
        }
        count
    });
    in_blocks + memchr::memchr_iter(b'\n', rest).count() as u64
}

/// The places of a text's line feeds. It finds many at a time, with no branch that hangs on the
/// length of a usual line.
pub struct LineFeeds<'a> {
    text: &'a [u8],
    searched: usize,
    /// Those in `next..found` are still to be given.
    places: [usize; FEEDS_AT_ONCE + BLOCK],
    next: usize,
    found: usize,
}

const FEEDS_AT_ONCE: usize = 64;

impl<'a> LineFeeds<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, searched: 0, places: [0; _], next: 0, found: 0 }
    }

    #[inline(never)]
    fn search(&mut self) {
        let (text, places, mut at, mut found) = (self.text, &mut self.places, self.searched, 0);
        dispatch!(Level::new(), simd => while found < FEEDS_AT_ONCE && at < text.len() {
            let mut feeds = match text[at..].first_chunk() {
                Some(block) => u8x64::load_array_ref(simd, block).simd_eq(b'\n').to_bitmask(),
                None => memchr::memchr_iter(b'\n', &text[at..]).map(|bit| 1 << bit).sum(),
            };
            let count = feeds.count_ones() as usize;
            for two in places[found..].as_chunks_mut::<2>().0 {
                for place in two {
                    *place = at + feeds.trailing_zeros() as usize;
                    feeds &= feeds.wrapping_sub(1);
                }
                if feeds == 0 {
                    break;
                }
            }
            (at, found) = (at + BLOCK, found + count);
        });
        (self.searched, self.next, self.found) = (at, 0, found);
    }
}

impl Iterator for LineFeeds<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.next == self.found {
            self.search();
        }
        let place = *self.places[..self.found].get(self.next)?;
        self.next += 1;
        Some(place)
    }
}

/// Where the first of the bytes `a` and `b` is. It is for short distances, over which a call of
/// `memchr` would take longer than the search.
#[inline(always)]
pub fn first_near(bytes: &[u8], [a, b]: [u8; 2]) -> Option<usize> {
    const NEAR: usize = 16;
    let Some(last) = bytes.len().checked_sub(NEAR) else {
        return bytes.iter().position(|&byte| byte == a || byte == b);
    };
    for step in 0..8 {
        let at = last.min(step * NEAR);
        let found = dispatch!(Level::baseline(), simd => {
            let block = u8x16::from_slice(simd, &bytes[at..at + NEAR]);
            (block.simd_eq(a) | block.simd_eq(b)).to_bitmask()
        });
        if found != 0 || at == last {
            return (found != 0).then(|| at + found.trailing_zeros() as usize);
        }
    }
    memchr::memchr2(a, b, &bytes[8 * NEAR..]).map(|at| 8 * NEAR + at)
}

/// Copies those bytes of the first block of `from` that are `kept`, and gives how many they are.
/// Both slices are 16 bytes longer than a block, at least.
#[inline(always)]
pub fn compress<S: Simd>(simd: S, from: &[u8], kept: u64, to: &mut [u8]) -> usize {
    static SET_BITS: [[u8; 16]; 256] = set_bits_by_byte();
    let (from, to, mut length) = (&from[..BLOCK + 16], &mut to[..BLOCK + 16], 0);
    // AVX-512 has one instruction for it.
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx512().is_some() {
        let block = u8x64::from_slice(simd, &from[..BLOCK]);
        block.compress(mask8x64::from_bitmask(simd, kept)).store_slice(&mut to[..BLOCK]);
        return kept.count_ones() as usize;
    }
    for (index, bits) in kept.to_le_bytes().into_iter().enumerate() {
        let places = u8x16::load_array_ref(simd, &SET_BITS[usize::from(bits)]);
        let bytes = u8x16::from_slice(simd, &from[8 * index..8 * index + 16]);
        to[length..length + 8]
            .copy_from_slice(&bytes.swizzle_dyn_within_blocks(places).as_slice()[..8]);
        length += bits.count_ones() as usize;
    }
    length
}

/// For each byte, the places of its set bits, and then zeros.
pub const fn set_bits_by_byte<const N: usize>() -> [[u8; N]; 256] {
    let (mut table, mut at) = ([[0; N]; 256], 0);
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
        }
        at += 1;
    }
    table
}

/// A table for [`any_of`]. The members must differ in their last four bits.
pub const fn byte_set(members: &[u8]) -> [u8; BLOCK] {
    let (mut table, mut at) = ([0; BLOCK], 0);
    while at < BLOCK {
        // No byte that is looked up here equals this.
        table[at] = (at as u8 + 1) % 16;
        let mut member = 0;
        while member < members.len() {
            if members[member] as usize % 16 == at % 16 {
                table[at] = members[member];
            }
            member += 1;
        }
        at += 1;
    }
    table
}

/// Which bytes are in a [`byte_set`], for the price of comparing them with two.
#[inline(always)]
pub fn any_of<S: Simd>(block: u8x64<S>, set: &[u8; BLOCK]) -> mask8x64<S> {
    u8x64::load_array_ref(block.simd, set).swizzle_dyn_within_blocks(block & 0x0f).simd_eq(block)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An `a` that no `b` follows.
    struct LoneA;

    impl Pattern for LoneA {
        fn may_match<S: Simd>(block: u8x64<S>) -> mask8x64<S> {
            any_of(block, &const { byte_set(b"a") })
        }

        fn matches<S: Simd>(block: u8x64<S>, next: u8x64<S>) -> u64 {
            (Self::may_match(block) & !next.simd_eq(b'b')).to_bitmask()
        }
    }

    #[test]
    fn the_first_of_two_bytes_is_found_at_any_distance() {
        for (length, at) in (0..160).flat_map(|length| (0..=length).map(move |at| (length, at))) {
            let bytes =
                Vec::from_iter((0..length).map(|it| if it < at { b'x' } else { b"ab"[it % 2] }));
            assert_eq!(first_near(&bytes, *b"ab"), (at < length).then_some(at));
        }
    }

    #[test]
    fn line_feeds_are_found_in_order_however_dense_they_are() {
        for length in (0..40 * BLOCK).step_by(13) {
            let mut rng = fastrand::Rng::with_seed(length as u64);
            let rarity = rng.choice([1, 2, 30, 300]).unwrap();
            let text = Vec::from_iter((0..length).map(|_| b"\nx"[rng.usize(..rarity).min(1)]));
            assert!(LineFeeds::new(&text).eq(memchr::memchr_iter(b'\n', &text)), "{length}");
        }
    }

    #[test]
    fn every_match_is_found_once_at_every_length() {
        for length in 0..7 * BLOCK {
            let mut rng = fastrand::Rng::with_seed(length as u64);
            let rarity = rng.usize(2..200);
            let byte = |_| *b"ab".get(rng.usize(..rarity)).unwrap_or(&(b'a' | 0x80));
            let (bytes, mut found) = ((0..length).map(byte).collect::<Vec<_>>(), Vec::new());
            for_each::<LoneA>(&bytes, |at| found.push(at));
            let is_lone = |&at: &usize| bytes[at] == b'a' && bytes.get(at + 1) != Some(&b'b');
            assert_eq!(found, Vec::from_iter((0..length).filter(is_lone)), "length {length}");
            assert_eq!(find::<LoneA>(&bytes, 0), found.first().copied());
        }
    }
}
