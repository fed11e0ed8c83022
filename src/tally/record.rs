//! Keys with their counts, packed one after another.

use super::memory::prefetch;

/// A record is a header, then its key padded to whole units.
pub type Unit = [u8; 8];
/// A count, then a tag and the key's length.
pub const HEADER: usize = 2;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: &'a [u8],
    pub count: u64,
    /// Whatever the owner keeps beside the count.
    pub tag: u32,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn read(units: &'a [Unit], at: usize) -> Self {
        let (&[count, details], rest) = units[at..].split_first_chunk().expect("a header");
        let details = u64::from_ne_bytes(details);
        let key = &rest.as_flattened()[..details as u32 as usize];
        Self { key, count: u64::from_ne_bytes(count), tag: (details >> 32) as u32 }
    }

    /// Each record of `units`, with its place.
    #[inline(always)]
    pub fn all(units: &'a [Unit]) -> impl Iterator<Item = (usize, Self)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let at = next;
            let record = (at < units.len()).then(|| Self::read(units, at))?;
            // Each step depends on the last, so it looks well ahead.
            prefetch(units, at + 128);
            next += record.units();
            Some((at, record))
        })
    }

    #[inline(always)]
    pub fn units(&self) -> usize {
        HEADER + self.key.len().div_ceil(size_of::<Unit>())
    }

    #[inline(always)]
    pub fn header(&self) -> [Unit; HEADER] {
        [self.count, u64::from(self.tag) << 32 | self.key.len() as u64].map(u64::to_ne_bytes)
    }

    #[inline(always)]
    pub fn write(&self, room: &mut [Unit]) {
        room[..HEADER].copy_from_slice(&self.header());
        room[HEADER..].as_flattened_mut()[..self.key.len()].copy_from_slice(self.key);
    }
}

/// Changes the count of the record at `at`.
#[inline(always)]
pub fn change_count(units: &mut [Unit], at: usize, change: impl FnOnce(&mut u64)) {
    let mut count = u64::from_ne_bytes(units[at]);
    change(&mut count);
    units[at] = count.to_ne_bytes();
}
