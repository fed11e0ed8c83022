//! Keys of up to 16 bytes, held in their slots and compared as integers.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::counter::Counter;
use super::memory::{Buffer, prefetch};
use super::note::Note;
use super::slots::{self, BATCH, Slot as _, home, probe, seeds, set_bits};
use crate::token::Span;

pub const SHORT: usize = 16;
/// In more slots than these, the cache line after a key's home is worth asking for.
const CACHED_BYTES: usize = 4 << 20;

type Seeds = [u32; 8];

/// A key padded with NULs. All NULs marks an empty slot.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Key([u8; SHORT]);

impl Key {
    /// Two loads that overlap cover any length, and the key stays in registers.
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        fn ends<const N: usize>(bytes: &[u8], number: fn([u8; N]) -> u128) -> Option<u128> {
            Some(
                number(*bytes.first_chunk()?)
                    | number(*bytes.last_chunk()?) << (8 * (bytes.len() - N)),
            )
        }
        let key = ends(bytes, |it| u64::from_le_bytes(it).into())
            .or_else(|| ends(bytes, |it| u32::from_le_bytes(it).into()))
            .or_else(|| ends(bytes, |it| u16::from_le_bytes(it).into()))
            .or_else(|| ends(bytes, |[byte]| byte.into()));
        Self(key.unwrap_or(0).to_le_bytes())
    }

    /// The first `length` of `bytes`, or the empty key if it is longer than they are.
    #[inline(always)]
    fn masked(bytes: [u8; SHORT], length: usize) -> Self {
        static MASKS: [[u8; SHORT]; SHORT + 2] = {
            let mut masks = [[0; SHORT]; SHORT + 2];
            let mut length = 1;
            while length <= SHORT {
                masks[length] = (u128::MAX >> (128 - 8 * length)).to_le_bytes();
                length += 1;
            }
            masks
        };
        let mask = MASKS[length.min(SHORT + 1)];
        Self(std::array::from_fn(|at| bytes[at] & mask[at]))
    }

    #[inline(always)]
    fn is(self, other: Self) -> bool {
        let difference = u128::from_le_bytes(self.0) ^ u128::from_le_bytes(other.0);
        difference as u64 | (difference >> 64) as u64 == 0
    }

    /// Each quarter is mixed by itself, in 32 bits, so that vectors hash many keys at once.
    #[inline(always)]
    fn hash(self, seeds: &Seeds) -> u32 {
        let mix = |at: usize| {
            let quarter = u32::from_le_bytes(self.0.as_chunks().0[at]);
            let mixed = (quarter ^ seeds[at]).wrapping_mul(0x9e37_79b1);
            (mixed ^ mixed >> 15).wrapping_mul(seeds[4 + at] | 1)
        };
        let sum = mix(0) ^ mix(1) ^ mix(2) ^ mix(3);
        (sum ^ sum >> 16).wrapping_mul(0x85eb_ca6b)
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        &self.0[..SHORT - u128::from_le_bytes(self.0).leading_zeros() as usize / 8]
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Slot {
    key: Key,
    count: u64,
    note: Note,
    hash: u32,
}

impl slots::Slot for Slot {
    const EMPTY: Self = Self { key: Key([0; SHORT]), count: 0, note: Note::NONE, hash: 0 };
    const MOST_QUARTERS: usize = 3;

    fn hash(&self) -> u32 {
        self.hash
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.key == Self::EMPTY.key
    }

    fn weight(&self) -> u64 {
        self.count
    }
}

/// Room for a batch's keys, and the slots at which their probing starts.
pub struct Probes {
    keys: [Key; BATCH],
    homes: [u32; BATCH],
    /// A bit for each span that is short.
    short: u64,
}

impl Default for Probes {
    fn default() -> Self {
        Self { keys: [Key::default(); BATCH], homes: [0; BATCH], short: 0 }
    }
}

pub struct ShortTable {
    slots: Buffer<Slot>,
    len: usize,
    respelled: bool,
    seeds: Seeds,
    level: Level,
}

impl Default for ShortTable {
    fn default() -> Self {
        Self {
            slots: Buffer::default(),
            len: 0,
            respelled: false,
            seeds: seeds().map(|it| it as u32),
            level: Level::new(),
        }
    }
}

impl ShortTable {
    /// Makes room for some spans, and asks for their slots. It fills `probes` for each batch of them.
    #[inline(always)]
    pub fn prepare(&mut self, text: &[u8], spans: &[Span], probes: &mut [Probes]) {
        slots::reserve(&mut self.slots, self.len + spans.len());
        for (spans, probes) in spans.chunks(BATCH).zip(probes) {
            probes.short = load_keys(text, spans, &mut probes.keys);
            dispatch!(self.level, _ => find_homes(&self.slots, &self.seeds, probes, spans.len()));
        }
    }

    /// Counts the short ones among a prepared batch of spans. Returns a bit for each of the others.
    #[inline(always)]
    pub fn count(
        &mut self,
        spans: &[Span],
        probes: &Probes,
        counter: &mut impl Counter,
        admit: &mut impl FnMut(Range<usize>) -> Option<Note>,
    ) -> u64 {
        let (short, at_home) = (probes.short, count_at_home(&mut self.slots, probes, counter));
        let others = set_bits(short & !at_home);
        if self.bytes() > CACHED_BYTES {
            others.clone().for_each(|at| prefetch(&self.slots, probes.homes[at] as usize + 2));
        }
        for at in others {
            let (key, home, [start, end]) = (probes.keys[at], probes.homes[at] as usize, spans[at]);
            let index = probe(&self.slots, home, |slot| slot.key == key);
            if !self.slots[index].is_empty() {
                let Slot { count, note, .. } = &mut self.slots[index];
                counter.again(count, *note);
                // The more frequent of two keys gets the slot that is tried first.
                if *count > self.slots[home].count.saturating_mul(2) {
                    self.slots.swap(home, index);
                }
            } else if let Some(note) = admit(start as usize..end as usize) {
                let (count, note) = counter.first(note);
                self.add_at(index, Slot { key, count, note, hash: key.hash(&self.seeds) });
            }
        }
        !short & u64::MAX >> (BATCH - spans.len())
    }

    pub fn add(&mut self, key: Key, count: u64, note: Note) {
        slots::reserve(&mut self.slots, self.len + 1);
        let hash = key.hash(&self.seeds);
        let index = probe(&self.slots, home(&self.slots, hash), |slot| slot.key == key);
        self.add_at(index, Slot { key, count, note, hash });
    }

    pub fn take_respelled(&mut self, sink: &mut impl FnMut(&[u8], u64, Note)) {
        if std::mem::take(&mut self.respelled) {
            for slot in self.slots.iter_mut() {
                if slot.note.take_respelled() {
                    sink(slot.key.bytes(), std::mem::take(&mut slot.count), slot.note);
                }
            }
        }
    }

    /// The keys whose count is at least `least`, which is above zero.
    pub fn iter(&self, least: impl Fn() -> u64) -> impl Iterator<Item = (&[u8], u64, Note)> {
        let reached = self.slots.iter().filter(move |slot| slot.count >= least());
        reached.map(|slot| (slot.key.bytes(), slot.count, slot.note))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    #[inline]
    fn add_at(&mut self, index: usize, new: Slot) {
        let slot = &mut self.slots[index];
        if slot.is_empty() {
            *slot = new;
            self.len += 1;
            self.respelled |= new.note == new.note.respelled();
        } else {
            slot.count = slot.count.saturating_add(new.count);
        }
    }
}

/// Returns a bit for each span that is short. The others get the empty key.
///
/// This and the next two are the hottest loops. Apart, each keeps its values in registers, and
/// none has a branch that depends on the text.
#[inline(never)]
fn load_keys(text: &[u8], spans: &[Span], keys: &mut [Key; BATCH]) -> u64 {
    let mut short = 0;
    for (&[start, end], key) in spans.iter().zip(keys).rev() {
        let (start, length) = (start as usize, (end - start) as usize);
        *key = match text.get(start..start + SHORT).and_then(|bytes| bytes.first_chunk()) {
            Some(&bytes) => Key::masked(bytes, length),
            None => last_key(&text[start..start + length]),
        };
        short = 2 * short + u64::from(length <= SHORT);
    }
    short
}

#[cold]
fn last_key(bytes: &[u8]) -> Key {
    Key::new(bytes)
}

/// The number of slots is a power of two.
#[inline(always)]
fn find_homes(slots: &[Slot], seeds: &Seeds, probes: &mut Probes, keys: usize) {
    const AT_ONCE: usize = 16;
    let (seeds, shift) = (*seeds, u32::BITS - slots.len().ilog2());
    let groups =
        probes.keys.as_chunks::<AT_ONCE>().0.iter().zip(probes.homes.as_chunks_mut::<AT_ONCE>().0);
    for (keys, homes) in groups.take(keys.div_ceil(AT_ONCE)) {
        keys.iter().zip(homes).for_each(|(key, home)| *home = key.hash(&seeds) >> shift);
    }
    probes.homes[..keys].iter().for_each(|&home| prefetch(slots, home as usize));
}

/// Counts those of the short keys that are in their home slots, and returns a bit for each.
#[inline(never)]
fn count_at_home(slots: &mut [Slot], probes: &Probes, counter: &mut impl Counter) -> u64 {
    let mut found = 0;
    for at in set_bits(probes.short) {
        let slot = &mut slots[probes.homes[at] as usize];
        let is_found = slot.key.is(probes.keys[at]);
        counter.again_if(is_found, &mut slot.count, slot.note);
        found |= u64::from(is_found) << at;
    }
    found
}
