//! Counts for a vocabulary that outgrows the caches.
//!
//! Keys are only appended, each to the partition of its hash. Equal keys are added up later, one
//! partition at a time: that fits the cache, and needs no lock on any number of cores.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use rayon::prelude::*;

use super::memory::{Buffer, prefetch};
use super::record::{HEADER, Record, Unit, change_count};
use crate::token::LONGEST_TOKEN;

const PARTITIONS: usize = 128;
const PAGE_UNITS: usize = 584;
const _: () = assert!(PAGE_UNITS >= HEADER + LONGEST_TOKEN / size_of::<Unit>());
/// Fewer pages than this are not worth compacting.
const LEAST_COMPACTED: usize = 3 * PARTITIONS;

/// All threads must put a key in the same partition. The seed is secret, and new for each process.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Some records of one partition. Their tags are their hashes.
#[derive(Clone, Copy, Default)]
struct Page {
    partition: u8,
    /// A page with no units is free.
    units: u16,
    records: u16,
    /// Once summed, no count on the page is higher.
    highest: u64,
}

/// A key may have many records until [`sum`] has run. Then at most one has a count.
pub struct Partitions {
    units: Buffer<Unit>,
    pages: Vec<Page>,
    /// The page that each partition is filling.
    open: [Option<u32>; PARTITIONS],
    free: Vec<u32>,
    /// How many pages in use call for compacting.
    due: usize,
    hasher: RandomState,
}

impl Default for Partitions {
    fn default() -> Self {
        let (units, pages, free) = Default::default();
        let (open, hasher) = ([None; PARTITIONS], HASHER.clone());
        Self { units, pages, open, free, due: LEAST_COMPACTED, hasher }
    }
}

impl Partitions {
    /// The key is no longer than a token.
    #[inline]
    pub fn add(&mut self, key: &[u8], count: u64) {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key);
        self.push(Record { key, count, tag: hasher.finish() as u32 });
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.units[..])
    }

    /// Keeps the memory in step with the vocabulary: whenever it has grown by a quarter, adds up
    /// the largest partitions for as long as that pays. A key leaves if `takes` takes its sum.
    #[inline]
    pub fn compact_if_due(&mut self, mut takes: impl FnMut(&[u8], u64) -> bool) {
        if self.pages.len() - self.free.len() >= self.due {
            self.compact(&mut takes);
            self.due = ((self.pages.len() - self.free.len()) * 5 / 4).max(LEAST_COMPACTED);
        }
    }

    /// Each page's highest count, and its records.
    pub fn pages(&self) -> impl Iterator<Item = (u64, &[Unit])> {
        let pages = self.pages.iter().zip(self.units.chunks(PAGE_UNITS));
        pages.map(|(page, units)| (page.highest, &units[..page.units.into()]))
    }

    #[inline(always)]
    fn push(&mut self, record: Record) {
        let partition = record.tag as usize % PARTITIONS;
        let has_room =
            |&it: &u32| usize::from(self.pages[it as usize].units) + record.units() <= PAGE_UNITS;
        let open = self.open[partition].filter(has_room);
        let number = open.unwrap_or_else(|| self.open_page(partition)) as usize;
        let page = &mut self.pages[number];
        let at = number * PAGE_UNITS + usize::from(page.units);
        (page.units, page.records) = (page.units + record.units() as u16, page.records + 1);
        record.write(&mut self.units[at..]);
        prefetch(&self.units, at + 16);
    }

    #[cold]
    fn open_page(&mut self, partition: usize) -> u32 {
        let number = self.free.pop().unwrap_or_else(|| {
            self.units.extend(PAGE_UNITS, Unit::default());
            self.pages.push(Page::default());
            u32::try_from(self.pages.len() - 1).expect("a thread's words fit in 16 TiB")
        });
        self.pages[number as usize].partition = partition as u8;
        self.open[partition] = Some(number);
        number
    }

    #[cold]
    fn compact(&mut self, takes: &mut dyn FnMut(&[u8], u64) -> bool) {
        let mut partitions = vec![Vec::new(); PARTITIONS];
        for (number, page) in self.pages.iter().enumerate().filter(|it| it.1.units > 0) {
            partitions[usize::from(page.partition)].push(number);
        }
        partitions.sort_by_key(|numbers| std::cmp::Reverse(numbers.len()));
        let (mut index, mut copy, mut freed, mut read) = (Vec::new(), Vec::new(), 0, 0);
        for numbers in partitions.iter().take_while(|numbers| !numbers.is_empty()) {
            let mut all = self.pages.iter_mut().zip(self.units.chunks_mut(PAGE_UNITS));
            let gaps =
                numbers.iter().scan(0, |next, &it| Some(it - std::mem::replace(next, it + 1)));
            sum_partition(&mut Vec::from_iter(gaps.filter_map(|gap| all.nth(gap))), &mut index);
            self.open[usize::from(self.pages[numbers[0]].partition)] = None;
            for &number in numbers {
                let units = std::mem::take(&mut self.pages[number]).units.into();
                self.units[number * PAGE_UNITS..][..units].clone_into(&mut copy);
                self.free.push(number as u32);
                for (_, record) in Record::all(&copy) {
                    match record.count == 0 || takes(record.key, record.count) {
                        true => freed += record.units(),
                        false => self.push(record),
                    }
                }
                read += units;
            }
            if 3 * freed < read {
                return;
            }
        }
    }
}

/// Adds up the records of each key, on all cores.
pub fn sum(all: &mut [Partitions]) {
    let mut partitions = Vec::from_iter((0..PARTITIONS).map(|_| Vec::new()));
    for Partitions { pages, units, .. } in all {
        for page in pages.iter_mut().zip(units.chunks_mut(PAGE_UNITS)) {
            partitions[usize::from(page.0.partition)].push(page);
        }
    }
    partitions.par_iter_mut().for_each_init(Vec::new, |index, pages| sum_partition(pages, index));
}

/// Where the first record of a key lies.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// Its lowest bit is set, so zero marks an empty slot.
    hash: u32,
    page: u32,
    at: u32,
}

/// Moves each key's counts to its first record.
fn sum_partition(pages: &mut [(&mut Page, &mut [Unit])], index: &mut Vec<Slot>) {
    let records: usize = pages.iter().map(|(page, _)| usize::from(page.records)).sum();
    index.clear();
    index.resize(2 * records + 1, Slot::default());
    for number in 0..pages.len() {
        let (mut next, end, mut highest) = (0, pages[number].0.units.into(), 0);
        while next < end {
            pages.get(number + 1).inspect(|ahead| prefetch(ahead.1, next));
            let (at, record) = (next, Record::read(pages[number].1, next));
            next += record.units();
            let (hash, count) = (record.tag | 1, record.count);
            let mut place = super::slots::home(index, hash);
            let is_same = |slot: Slot| {
                slot.hash == hash
                    && Record::read(pages[slot.page as usize].1, slot.at as usize).key == record.key
            };
            while index[place].hash != 0 && !is_same(index[place]) {
                place = if place + 1 == index.len() { 0 } else { place + 1 };
            }
            if index[place].hash == 0 {
                index[place] = Slot { hash, page: number as u32, at: at as u32 };
                highest = highest.max(count);
                continue;
            }
            change_count(pages[number].1, at, |count| *count = 0);
            let (page, units) = &mut pages[index[place].page as usize];
            change_count(units, index[place].at as usize, |sum| {
                *sum = sum.saturating_add(count);
                page.highest = page.highest.max(*sum);
            });
        }
        pages[number].0.highest = pages[number].0.highest.max(highest);
    }
}
