//! What both tables share: seeded hashing, and linear probing in slots that double in place.

use std::hash::{BuildHasher, RandomState};

use super::memory::Buffer;

/// How many keys are hashed and prefetched before the first is probed: one for each bit of a mask.
pub const BATCH: usize = 64;

#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = std::num::NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(lowest as usize)
    })
}

/// Secret and new for each table, so that no text can choose its collisions.
pub fn seeds<const N: usize>() -> [u64; N] {
    let random = RandomState::new();
    std::array::from_fn(|index| random.hash_one(index))
}

#[inline(always)]
pub fn folded_multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Gathers the randomness of every bit into 32.
#[inline(always)]
pub fn finish(hash: u64) -> u32 {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

pub trait Slot: Copy {
    const EMPTY: Self;
    /// How full the largest tables get.
    const MOST_QUARTERS: usize;

    fn hash(&self) -> u32;
    fn is_empty(&self) -> bool;
    /// Of two that collide, the heavier stays nearer its home.
    fn weight(&self) -> u64;
}

/// Where probing starts: the hash's high bits.
#[inline(always)]
pub fn home<S>(slots: &[S], hash: u32) -> usize {
    ((u64::from(hash) * slots.len() as u64) >> 32) as usize
}

/// The first slot from `index` on that `matches` or is empty.
#[inline(always)]
pub fn probe<S: Slot>(slots: &[S], mut index: usize, matches: impl Fn(&S) -> bool) -> usize {
    while !matches(&slots[index]) && !slots[index].is_empty() {
        index = (index + 1) & (slots.len() - 1);
    }
    index
}

/// Makes room for `keys` in all. Slots that fit the caches are kept emptier, for fewer collisions;
/// many are kept fuller, for less memory.
#[inline(always)]
pub fn reserve<S: Slot>(slots: &mut Buffer<S>, keys: usize) {
    let quarters = |slots: &[S]| match size_of_val(slots) >> 20 {
        0..2 => 1,
        2..8 => 2,
        _ => S::MOST_QUARTERS,
    };
    while keys > slots.len() / 4 * quarters(slots) {
        double(slots);
    }
}

/// A key's new home is about twice its old one. So, going down, keys move to slots that have
/// already been dealt with; the few that would not are put back last.
#[cold]
fn double<S: Slot>(slots: &mut Buffer<S>) {
    let old = slots.len();
    slots.extend(old.max(64), S::EMPTY);
    let (slots, mut last) = (&mut slots[..], Vec::new());
    for index in (0..old).rev() {
        if !slots[index].is_empty() {
            let slot = std::mem::replace(&mut slots[index], S::EMPTY);
            let home = home(slots, slot.hash());
            last.extend(if home >= index { place(&mut slots[home..], slot) } else { Some(slot) });
        }
    }
    for slot in last {
        slots[probe(slots, home(slots, slot.hash()), |_| false)] = slot;
    }
}

/// Returns the slot that is left over if there is no room before the end.
#[inline(always)]
fn place<S: Slot>(from_home: &mut [S], mut slot: S) -> Option<S> {
    for taken in from_home {
        if taken.is_empty() {
            *taken = slot;
            return None;
        } else if taken.weight() < slot.weight() {
            std::mem::swap(taken, &mut slot);
        }
    }
    Some(slot)
}
