//! A short cut for the commonest stamp, RFC 3339 in UTC. Most lines are in the hour of the line
//! before, so only their minutes and seconds need reading.

/// The length of `2026-01-31T18:`.
const PREFIX: usize = 14;

/// The hour of the last stamp that was read in full.
#[derive(Clone, Copy)]
pub struct Hour {
    prefix: [u8; PREFIX],
    /// A Unix second.
    start: i64,
}

impl Hour {
    /// The hour of a stamp that was read as `second`, if the stamp has the right form.
    pub fn of(spelling: &str, second: i64) -> Option<Self> {
        let (&prefix, rest) = spelling.as_bytes().split_first_chunk()?;
        let (seconds, length) = minutes_and_seconds(rest)?;
        let has_form = matches!(prefix, [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':']);
        (has_form && length == rest.len()).then_some(Self { prefix, start: second - seconds })
    }

    /// The second and the length of the stamp that `text` starts with, if that is in this hour.
    #[inline(always)]
    pub fn read(&self, text: &str) -> Option<(i64, usize)> {
        let (prefix, rest) = text.as_bytes().split_first_chunk()?;
        let (seconds, length) = (*prefix == self.prefix).then(|| minutes_and_seconds(rest))??;
        Some((self.start + seconds, PREFIX + length))
    }
}

/// Reads `05:09Z` or `05:09.123Z`, as seconds and a length.
#[inline(always)]
fn minutes_and_seconds(text: &[u8]) -> Option<(i64, usize)> {
    let [a @ b'0'..=b'5', b @ b'0'..=b'9', b':', c @ b'0'..=b'5', d @ b'0'..=b'9', rest @ ..] =
        text
    else {
        return None;
    };
    let fraction = match rest {
        [b'.', digits @ ..] => 1 + leading_digits(digits),
        _ => 0,
    };
    let [a, b, c, d] = [a, b, c, d].map(|digit| i64::from(digit - b'0'));
    let seconds = (a * 10 + b) * 60 + c * 10 + d;
    (fraction != 1 && rest.get(fraction) == Some(&b'Z')).then_some((seconds, 6 + fraction))
}

/// How many digits `text` starts with, up to nine. The first eight are tried at once.
#[inline(always)]
fn leading_digits(text: &[u8]) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let Some((&eight, rest)) = text.split_first_chunk() else {
        return text.iter().take_while(|it| it.is_ascii_digit()).count();
    };
    let values = u64::from_le_bytes(eight) ^ (ONES * u64::from(b'0'));
    match (values.wrapping_add(ONES * (0x80 - 10)) | values) & ONES << 7 {
        0 => 8 + usize::from(rest.first().is_some_and(u8::is_ascii_digit)),
        others => others.trailing_zeros() as usize / 8,
    }
}
