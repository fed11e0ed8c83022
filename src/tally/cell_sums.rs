//! Adds up one word's uses by their cells, and lists them in order without sorting.

use super::cells::Use;
use super::slots::set_bits;

const BITS: usize = u64::BITS as usize;

/// The sums of [`BITS`] cells, with a bit for each that is in use.
#[derive(Clone, Copy)]
struct Group {
    used: u64,
    sums: [u64; BITS],
}

pub(super) struct CellSums {
    groups: Vec<Group>,
    /// A bit for each group that is in use.
    used: Vec<u64>,
}

impl CellSums {
    pub fn new(cells: usize) -> Self {
        let groups = vec![Group { used: 0, sums: [0; BITS] }; cells.div_ceil(BITS)];
        Self { used: vec![0; groups.len().div_ceil(BITS)], groups }
    }

    #[inline(always)]
    pub fn add(&mut self, (cell, count): Use) {
        let (index, member) = (cell as usize / BITS, cell as usize % BITS);
        let Group { used, sums } = &mut self.groups[index];
        (*used, sums[member]) = (*used | 1 << member, sums[member].saturating_add(count));
        self.used[index / BITS] |= 1 << (index % BITS);
    }

    /// Appends the sums in the order of their cells, and starts again from nothing.
    #[inline]
    pub fn drain_into(&mut self, uses: &mut Vec<Use>) {
        for (first, used) in (0..).step_by(BITS).zip(&mut self.used) {
            for index in set_bits(std::mem::take(used)).map(|bit| first + bit) {
                let Group { used, sums } = &mut self.groups[index];
                for member in set_bits(std::mem::take(used)) {
                    let cell = (index * BITS + member) as u32;
                    uses.push((cell, std::mem::take(&mut sums[member % BITS])));
                }
            }
        }
    }
}
