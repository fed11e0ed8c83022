//! Changes the counts of single words, and notes what follows from that.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::entry::{Entry, FEW, Status};
use super::forgotten::Forgotten;
use super::leaderboard::{LEADERS, Leaderboard, MOST_CHALLENGERS};
use super::rising::Sizes;
use super::table::Table;
use super::view::View;
use crate::model::rank::heap_bytes;
use crate::model::{Ranking, SourceId, Word};
use crate::tally::Example;
use crate::token::{Kind, Lexicon};
use crate::trend::LEAST_COUNT;

/// The most doubtful words that one batch looks up.
pub const MOST_DOUBTED: usize = 256;

/// Where a pane's counts go.
#[derive(Clone, Debug)]
pub struct Target {
    pub source: SourceId,
    pub second: i64,
    pub views: Vec<View>,
    /// Whether the pane is an unfinished line, which will be taken out again.
    pub unfinished: bool,
}

/// What some changes to the table mean for all that is kept beside it.
pub struct Effects {
    /// For each view, the words that may now be on its leaderboard.
    pub challengers: Vec<Vec<Word>>,
    /// The leaders among the words that came for the first time, by their second.
    pub once: BTreeMap<i64, Ranking>,
    /// Words that have become frequent enough to trend.
    pub candidates: Vec<Word>,
    /// The doubtful words that were touched, by how often each has come since it was forgotten.
    pub doubted: Ranking,
    /// The latest second in which one of those came.
    pub doubted_until: i64,
    pub sizes: Sizes,
    pub heap_bytes: usize,
}

/// One thread's way to change the table. Several may be at work at once.
pub struct TableWriter<'a> {
    table: &'a Table,
    lexicon: &'a Lexicon,
    forgotten: &'a Forgotten,
    boards: &'a [Leaderboard],
    pub effects: Effects,
}

impl<'a> TableWriter<'a> {
    pub fn new(
        table: &'a Table,
        lexicon: &'a Lexicon,
        forgotten: &'a Forgotten,
        boards: &'a [Leaderboard],
    ) -> Self {
        let effects = Effects {
            challengers: vec![Vec::new(); boards.len()],
            once: BTreeMap::new(),
            candidates: Vec::new(),
            doubted: Ranking::new(Some(MOST_DOUBTED)),
            doubted_until: i64::MIN,
            sizes: Sizes::default(),
            heap_bytes: 0,
        };
        Self { table, lexicon, forgotten, boards, effects }
    }

    /// Adds a word of a new pane.
    #[inline]
    pub fn add(&mut self, word: &str, count: u64, to: &Target, example: Option<Arc<Example>>) {
        let (table, mut is_new) = (self.table, false);
        let mut entry = table.words.get_mut(word).unwrap_or_else(|| {
            table.words.entry(word.into()).or_insert_with(|| {
                is_new = true;
                let status = match self.forgotten.may_hold(word) {
                    true => Status::Doubtful,
                    false => first_status(count, to),
                };
                self.new_entry(word, to.source, status)
            })
        });
        if !is_new && entry.status == Status::Once {
            entry.status = Status::Repeated;
        }
        self.add_tokens(entry.shown, &to.views, count.into());
        let before = entry.sum(self.both(), None);
        let line = self.add_counts(&mut entry, count, to);
        if example.is_some() {
            *line = example;
        }
        if entry.is_exact() {
            self.note_rise(word, &mut entry, before, to);
        } else {
            self.effects.doubted.offer(word, entry.sum(View::TOTALS, None));
            self.effects.doubted_until = self.effects.doubted_until.max(to.second);
        }
    }

    /// Takes a word of a pane out of some views. Returns false if its count had overflowed, so
    /// that what is left of it is not known.
    #[inline]
    pub fn subtract(&mut self, word: &str, count: u64, from: &Target) -> bool {
        let entry = self.table.words.get_mut(word);
        let shown = entry.as_ref().map_or_else(|| self.shows(word), |entry| entry.shown);
        self.add_tokens(shown, &from.views, -i128::from(count));
        let Some(mut entry) = entry.filter(|entry| entry.is_exact()) else { return true };
        let before = entry.sum(self.both(), None);
        entry.changed = self.table.generation() as u16;
        let (counts, _) = entry.of_source(from.source);
        let known = from.views.iter().all(|view| counts[view.0] < u64::MAX);
        from.views.iter().for_each(|view| counts[view.0] = counts[view.0].saturating_sub(count));
        if shown {
            self.effects.sizes.move_peer(before, entry.sum(self.both(), None));
        }
        known
    }

    /// Enters a word that the cache has never met, with its count in every pane that has it.
    pub fn load(&mut self, word: &str, uses: &[(&Target, u64)]) {
        let status = match uses {
            [] => return,
            [(only, count)] => first_status(*count, only),
            _ => Status::Repeated,
        };
        let mut entry = self.new_entry(word, uses[0].0.source, status);
        uses.iter().for_each(|&(to, count)| self.add_tokens(entry.shown, &to.views, count.into()));
        self.set_counts(word, &mut entry, uses);
        self.table.words.insert(word.into(), entry);
    }

    /// Makes a doubtful word exact, given its count in every pane that has it.
    pub fn resolve(&mut self, word: &str, uses: &[(&Target, u64)]) {
        if let Some(mut entry) = self.table.words.get_mut(word) {
            entry.status = Status::Repeated;
            entry.changed = self.table.generation() as u16;
            entry.clear_counts();
            self.set_counts(word, &mut entry, uses);
        }
    }

    fn set_counts(&mut self, word: &str, entry: &mut Entry, uses: &[(&Target, u64)]) {
        for &(to, count) in uses {
            self.add_counts(entry, count, to);
        }
        // A pane is in every view that an earlier one is in.
        if let Some((latest, _)) = uses.iter().max_by_key(|(to, _)| to.second) {
            self.note_rise(word, entry, 0, latest);
        }
    }

    fn new_entry(&mut self, word: &str, source: SourceId, status: Status) -> Entry {
        let entry = Entry::new(source, self.boards.len(), status, self.shows(word));
        self.effects.heap_bytes += heap_bytes(word) + entry.heap_bytes();
        entry
    }

    /// Returns the place of the source's example line.
    #[inline]
    fn add_counts<'e>(
        &mut self,
        entry: &'e mut Entry,
        count: u64,
        to: &Target,
    ) -> &'e mut Option<Arc<Example>> {
        entry.changed = self.table.generation() as u16;
        let before = entry.heap_bytes();
        entry.of_source(to.source);
        self.effects.heap_bytes += entry.heap_bytes() - before;
        let (counts, example) = entry.of_source(to.source);
        to.views.iter().for_each(|view| counts[view.0] = counts[view.0].saturating_add(count));
        example
    }

    #[inline]
    fn add_tokens(&mut self, shown: bool, views: &[View], count: i128) {
        let spans = [View::SHORTEST, self.both()];
        for (sum, view) in self.effects.sizes.tokens.iter_mut().zip(spans) {
            *sum += if shown && views.contains(&view) { count } else { 0 };
        }
    }

    /// `before` is what the word had in the shortest window and its baseline together.
    #[inline]
    fn note_rise(&mut self, word: &str, entry: &mut Entry, before: u64, to: &Target) {
        let (both, effects) = (self.both(), &mut self.effects);
        if !entry.shown {
            return;
        } else if entry.status == Status::Once {
            let leaders = effects.once.entry(to.second).or_insert(Ranking::new(Some(LEADERS)));
            return leaders.offer(word, entry.sum(View::TOTALS, None));
        }
        effects.sizes.move_peer(before, entry.sum(both, None));
        if !entry.candidate && entry.sum(View::SHORTEST, None) >= LEAST_COUNT {
            entry.candidate = true;
            effects.candidates.push(word.into());
        }
        for &view in &to.views {
            let challengers = &mut effects.challengers[view.0];
            if challengers.len() < MOST_CHALLENGERS
                && self.boards[view.0].reaches(word, entry.sum(view, None))
            {
                challengers.push(word.into());
            }
        }
    }

    /// The view that holds the shortest window and its baseline.
    fn both(&self) -> View {
        View(self.boards.len() - 1)
    }

    fn shows(&self, word: &str) -> bool {
        let word = word.as_bytes();
        self.lexicon.tokenizer.kind(word) == Kind::Word && !self.lexicon.stops(word)
    }
}

/// The status of a word whose only use so far is this one.
fn first_status(count: u64, pane: &Target) -> Status {
    if count < FEW && !pane.unfinished { Status::Once } else { Status::Repeated }
}
