//! Tells most ids from the bit masks of the scan, so that they are never hashed or looked up.
//!
//! It finds only tokens that [`Kind::of_ascii`](super::Kind::of_ascii) calls ids, and leaves the
//! few that the masks do not show to that.

/// One bit for each byte of a block.
#[derive(Clone, Copy)]
pub struct IdClasses {
    /// Bytes that are part of a span, and those that start one.
    pub inside: u64,
    pub starts: u64,
    pub digits: u64,
    pub hex_letters: u64,
    pub not_ascii: u64,
}

/// What the span that is open at the end of a block has had in it.
#[derive(Clone, Copy, Default)]
pub struct OpenSpan {
    unusual: bool,
    sign_of_id: bool,
    digit: bool,
    not_digit: bool,
    not_hex: bool,
}

impl OpenSpan {
    /// A bit just after each id that ends in the next block.
    #[inline(always)]
    pub fn ends_of_ids(&mut self, classes: IdClasses) -> u64 {
        let IdClasses { inside, starts, digits, hex_letters, not_ascii } = classes;
        // Adding bits to a run of ones carries out of its end.
        let ends_after = |bits: u64, carry: &mut bool| {
            let sum;
            (sum, *carry) = inside.carrying_add(bits & inside, *carry);
            sum & !inside
        };
        let four = |bits: u64| {
            let two = bits & bits << 1;
            two & two << 2
        };
        // A span that fills a block may be too long to be a token.
        let unusual = ends_after(not_ascii | u64::from(inside == u64::MAX), &mut self.unusual);
        let sign_of_id = ends_after(starts & digits | four(digits), &mut self.sign_of_id);
        let digit = ends_after(digits, &mut self.digit);
        let not_digit = ends_after(!digits, &mut self.not_digit);
        let not_hex = ends_after(!(digits | hex_letters), &mut self.not_hex);
        let (four_long, five_long) = (four(inside) << 1, (four(inside) & inside << 4) << 1);
        (sign_of_id | digit & four_long & !not_hex) & (not_digit | five_long) & !unusual
    }
}

/// `starts` without those of the spans that have these `ends`, and whether one of those spans
/// started in an earlier block.
#[inline(always)]
pub fn without_spans(starts: u64, ends: u64) -> (u64, bool) {
    // Mirrored, each end borrows from the next start above it.
    let mirrored = starts.reverse_bits();
    let (rest, is_earlier) = mirrored.overflowing_sub(ends.reverse_bits());
    ((mirrored & rest).reverse_bits(), is_earlier)
}
