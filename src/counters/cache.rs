//! Every word's counts in memory, for as long as they fit.
//!
//! Runs are the truth. When the cache outgrows its budget it forgets rare words, after which its
//! totals are lower bounds that are short by at most [`Cache::slack`]. If that is not enough it
//! gives up whole windows, longest first.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::DashMap;
use smallvec::SmallVec;

use super::View;
use crate::rank::Word;
use crate::source::SourceId;
use crate::tally::Example;

/// Few enough that a full shard is mapped by itself, and so goes back to the system when it is freed.
const SHARDS: usize = 32;

/// One word.
#[derive(Debug, Default)]
pub struct Entry {
    /// For each source that has said the word: its number, then a count for each view.
    rows: SmallVec<[u64; 5]>,
    pub example: Option<Arc<Example>>,
}

pub struct Cache {
    words: DashMap<Word, Entry, foldhash::fast::RandomState>,
    /// Whether each view is kept up to date. The totals always are.
    live: Vec<bool>,
    slack: u64,
    /// What long words, and words from many sources, take outside the table.
    heap_bytes: AtomicUsize,
    budget_bytes: usize,
}

impl Cache {
    pub fn new(windows: usize, budget_bytes: usize) -> Self {
        let words = DashMap::with_hasher_and_shard_amount(Default::default(), SHARDS);
        Self { words, live: vec![true; windows + 1], slack: 0, heap_bytes: 0.into(), budget_bytes }
    }

    pub fn views(&self) -> impl Iterator<Item = View> + use<> {
        (0..self.live.len()).map(View)
    }

    pub fn is_live(&self, view: View) -> bool {
        self.live[view.0]
    }

    /// Whether the view's counts are the whole truth.
    pub fn is_exact(&self, view: View) -> bool {
        if view == View::TOTALS { self.slack == 0 } else { self.is_live(view) }
    }

    /// The most that a word's total can exceed what is cached for it.
    pub fn slack(&self) -> u64 {
        self.slack
    }

    pub fn words(&self) -> usize {
        self.words.len()
    }

    pub fn count(&self, word: &str, view: View, source: Option<SourceId>) -> u64 {
        self.words.get(word).map_or(0, |entry| self.sum(&entry, view, source))
    }

    pub fn example(&self, word: &str) -> Option<Arc<Example>> {
        self.words.get(word)?.example.clone()
    }

    #[inline]
    pub fn sum(&self, entry: &Entry, view: View, source: Option<SourceId>) -> u64 {
        let rows = entry.rows.chunks_exact(self.live.len() + 1);
        rows.filter(|row| source.is_none_or(|source| row[0] == u64::from(source.0)))
            .fold(0, |sum, row| sum.saturating_add(row[view.0 + 1]))
    }

    /// Visits every word, a shard at a time.
    pub fn scan(&self, mut visit: impl FnMut(&str, &Entry)) {
        self.words.iter().for_each(|item| visit(item.key(), item.value()));
    }

    /// Adds to a word in some views, then shows `after` the result. Threads may do so at once.
    #[inline]
    pub fn add(
        &self,
        word: &str,
        source: SourceId,
        views: &[View],
        count: u64,
        after: impl FnOnce(&mut Entry),
    ) {
        let mut entry = self.words.get_mut(word).unwrap_or_else(|| {
            self.words.entry(word.into()).or_insert_with(|| {
                self.heap_bytes.fetch_add(word_heap_bytes(word), Relaxed);
                Entry::default()
            })
        });
        let row = self.row(&mut entry, source);
        views.iter().for_each(|view| row[view.0 + 1] = row[view.0 + 1].saturating_add(count));
        after(&mut entry);
    }

    /// Returns false if the count had overflowed, so that what is left of it is not known.
    pub fn subtract(&self, word: &str, source: SourceId, view: View, count: u64) -> bool {
        let Some(mut entry) = self.words.get_mut(word) else { return true };
        let cell = &mut self.row(&mut entry, source)[view.0 + 1];
        std::mem::replace(cell, cell.saturating_sub(count)) < u64::MAX
    }

    /// Stops keeping a window.
    pub fn give_up(&mut self, view: View) {
        self.live[view.0] = false;
    }

    /// Keeps a window again, starting from nothing.
    pub fn restart(&mut self, view: View) {
        let stride = self.live.len() + 1;
        for mut entry in self.words.iter_mut() {
            entry.rows.chunks_exact_mut(stride).for_each(|row| row[view.0 + 1] = 0);
        }
        self.live[view.0] = true;
    }

    /// Drops the example lines for which `keep` does not hold.
    pub fn thin_examples(&mut self, mut keep: impl FnMut(&Self, &Entry) -> bool) {
        for mut entry in self.words.iter_mut() {
            if entry.example.is_some() && !keep(self, &entry) {
                entry.example = None;
            }
        }
    }

    /// Forgets words until `more` new ones would fit.
    pub fn make_room(&mut self, more: usize) {
        while self.bytes_with(more) > self.budget_bytes && !self.words.is_empty() {
            self.evict();
        }
    }

    fn bytes_with(&self, more: usize) -> usize {
        // A shard doubles when seven eighths full, and shards do not fill quite evenly.
        let buckets = ((self.words() + more) * 5 / 4).next_power_of_two();
        buckets * (size_of::<(Word, Entry)>() + 1) + self.heap_bytes.load(Relaxed)
    }

    /// Forgets at least a third of the words. The most frequent quarter stays, and so does every
    /// word of a window that is still kept.
    fn evict(&mut self) {
        let frequent = self.frequent_from();
        let goes = |cache: &Self, entry: &Entry| {
            let in_window = |view: View| cache.is_live(view) && cache.sum(entry, view, None) > 0;
            frequent.is_none_or(|frequent| cache.sum(entry, View::TOTALS, None) < frequent)
                && !cache.views().skip(1).any(in_window)
        };
        while let Some(longest) = self.views().skip(1).filter(|&view| self.is_live(view)).last()
            && self.words.iter().filter(|entry| goes(self, entry)).count() * 3 < self.words()
        {
            self.give_up(longest);
        }
        let (mut most, mut heap_bytes) = (1, 0);
        self.words.retain(|word, entry| {
            let stays = !goes(self, entry);
            match stays {
                true => heap_bytes += word_heap_bytes(word) + rows_heap_bytes(entry),
                false => most = self.sum(entry, View::TOTALS, None).max(most),
            }
            stays
        });
        self.words.shrink_to_fit();
        self.slack = self.slack.saturating_add(most);
        self.heap_bytes = heap_bytes.into();
    }

    /// The least power of two that at most a quarter of the totals reach.
    fn frequent_from(&self) -> Option<u64> {
        let mut by_magnitude = [0; 64];
        self.scan(|_, entry| {
            by_magnitude[self.sum(entry, View::TOTALS, None).max(1).ilog2() as usize] += 1
        });
        let quarter = self.words() / 4;
        let magnitude =
            (1..64).find(|&least| by_magnitude[least..].iter().sum::<usize>() <= quarter);
        magnitude.map(|magnitude| 1 << magnitude)
    }

    #[inline]
    fn row<'a>(&self, entry: &'a mut Entry, source: SourceId) -> &'a mut [u64] {
        let (stride, source) = (self.live.len() + 1, u64::from(source.0));
        let found = entry.rows.chunks_exact(stride).position(|row| row[0] == source);
        let start = found.map_or(entry.rows.len(), |row| row * stride);
        if found.is_none() {
            let before = rows_heap_bytes(entry);
            entry.rows.reserve_exact(stride);
            entry.rows.resize(start + stride, 0);
            entry.rows[start] = source;
            if entry.rows.spilled() {
                self.heap_bytes.fetch_add(rows_heap_bytes(entry) - before, Relaxed);
            }
        }
        &mut entry.rows[start..start + stride]
    }
}

const ALLOCATION_OVERHEAD: usize = 16;

fn word_heap_bytes(word: &str) -> usize {
    if word.len() > size_of::<Word>() { word.len() + ALLOCATION_OVERHEAD } else { 0 }
}

fn rows_heap_bytes(entry: &Entry) -> usize {
    if entry.rows.spilled() { size_of_val(&entry.rows[..]) + ALLOCATION_OVERHEAD } else { 0 }
}
