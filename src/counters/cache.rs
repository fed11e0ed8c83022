//! Every word's sums in memory, for as long as they fit.
//!
//! The panes are the truth, and the cache is exact or knows that it is not. After a start it is
//! loaded in steps, in the order of the words. When it is full it forgets rare words, and keeps
//! [`Bounds`] on what they had. A forgotten word that returns is looked up in the panes.

use std::sync::Arc;

use rayon::prelude::*;

use super::bounds::Bounds;
use super::changes::{Effects, MOST_DOUBTED, TableWriter, Target};
use super::entry::{FEW, Status};
use super::evict::Choice;
use super::forgotten::Forgotten;
use super::leaderboard::{Leaderboard, Leaders, MOST_CHALLENGERS, OnceLeaders};
use super::panes::Panes;
use super::rising::{Candidates, Rising};
use super::table::Table;
use super::view::View;
use crate::model::rank::heap_bytes;
use crate::model::{KeySpace, Ranking, Timeline, Word};
use crate::run::{Block, BlockReader, Merge, Pane, RunError};
use crate::tally::Example;
use crate::token::Lexicon;

/// A record takes at least this many bytes of a block.
const LEAST_RECORD_BYTES: usize = 6;
/// How many blocks go in between two looks at the budget, at most, for each thread.
const ROUND_BLOCKS: usize = 12;
/// Fewer bytes of blocks than this are not worth another thread.
const SHARE_BYTES: usize = 32 << 10;
/// One step of loading reads this many rounds' worth of counts, and more where there are many panes.
const LOAD_ROUNDS: usize = 32;
const LOAD_TERMS_PER_PANE: usize = 32;
/// How many words are loaded between two looks at the budget, at most.
const ROUND_WORDS: usize = 1024;
/// A batch earns this many look-ups of one word in one pane, and that many can be saved up.
const LOOKUPS: (usize, usize) = (500, 20_000);

/// How much memory and how many threads the cache may use.
#[derive(Clone, Copy, Debug)]
pub struct CacheLimits {
    pub bytes: usize,
    pub example_bytes: usize,
    pub threads: usize,
}

/// Some example lines, in the order of a run's words. There may be none.
pub type Examples = Vec<Option<Arc<Example>>>;

/// A block that is to be added, with where its counts go and with its words' example lines.
type Piece<'a> = (Arc<Block>, &'a Target, &'a mut [Option<Arc<Example>>]);

pub struct Cache {
    pub table: Arc<Table>,
    pub limits: CacheLimits,
    pub bounds: Vec<Bounds>,
    pub candidates: Candidates,
    pub lexicon: Arc<Lexicon>,
    /// The first word that is not loaded yet. Changes to it and to later words are passed over.
    unloaded: Option<String>,
    forgotten: Forgotten,
    boards: Vec<Leaderboard>,
    once: OnceLeaders,
    challengers: Vec<Vec<Word>>,
    doubted: (Ranking, i64),
    /// The look-ups that may be made now. One word's may overdraw it.
    lookups: isize,
    /// What words and entries take outside the table.
    heap_bytes: usize,
}

impl Cache {
    /// A cache that has loaded nothing yet.
    pub fn new(timeline: &Timeline, lexicon: Arc<Lexicon>, limits: CacheLimits) -> Self {
        let views = View::all(timeline).len();
        Self {
            table: Arc::default(),
            limits,
            bounds: vec![Bounds::default(); views],
            candidates: Candidates::default(),
            lexicon,
            unloaded: Some(String::new()),
            forgotten: Forgotten::default(),
            boards: vec![Leaderboard::default(); views],
            once: OnceLeaders::default(),
            challengers: vec![Vec::new(); views],
            doubted: (Ranking::new(Some(MOST_DOUBTED)), i64::MIN),
            lookups: 0,
            heap_bytes: 0,
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.unloaded.is_none()
    }

    /// Starts again from nothing. Old snapshots keep the table, so it is emptied for them too.
    pub fn unload(&mut self, timeline: &Timeline) {
        self.table.begin_change();
        self.table.words.clear();
        self.table.words.shrink_to_fit();
        *self = Self::new(timeline, self.lexicon.clone(), self.limits);
    }

    /// Loads the next words from all panes.
    pub fn load_more(&mut self, timeline: &Timeline, panes: &Panes) -> Result<(), RunError> {
        let Some(from) = &self.unloaded else { return Ok(()) };
        let (runs, targets): (Vec<_>, Vec<_>) =
            targets(timeline, panes, |_| true).map(|(pane, to)| (pane.run.clone(), to)).unzip();
        let mut merge = Merge::each(runs, from)?;
        let (mut terms, mut uses) = (0, Vec::new());
        let round = (self.limits.bytes >> 12).clamp(1, ROUND_WORDS);
        let most_terms = LOAD_ROUNDS * round + LOAD_TERMS_PER_PANE * targets.len();
        self.table.begin_change();
        while self.unloaded.is_some() && terms < most_terms {
            self.make_room(timeline, round);
            let (mut writer, mut next) = (self.writer(), None);
            for loaded in 1..=round {
                uses.clear();
                let word = merge.next_terms(|term| uses.push((&targets[term.set], term.count)))?;
                let Some(word) = word else { break };
                writer.load(word, &uses);
                terms += uses.len();
                next = (loaded == round).then(|| format!("{word}\0"));
            }
            let effects = writer.effects;
            self.absorb(timeline, effects);
            self.unloaded = next;
        }
        Ok(())
    }

    /// Adds panes that are in memory, on several threads if they are large.
    pub fn add(
        &mut self,
        timeline: &Timeline,
        mut panes: Vec<(&Pane, Target, Examples)>,
    ) -> Result<(), RunError> {
        self.table.begin_change();
        let mut pieces = Vec::<Piece>::new();
        for (pane, to, examples) in &mut panes {
            let mut examples = &mut examples[..];
            for block in pane.run.resident_blocks() {
                let own;
                (own, examples) = examples.split_at_mut(block.records.min(examples.len()));
                pieces.push((block, to, own));
            }
        }
        // A round must be small beside the cache, since room is made for all of it at once.
        let round = (self.limits.bytes >> 20).clamp(1, ROUND_BLOCKS * self.limits.threads);
        for round in pieces.chunks_mut(round) {
            let bytes = round.iter().map(|piece| piece.0.data.len()).sum::<usize>();
            self.make_room(timeline, bytes / LEAST_RECORD_BYTES);
            let share = round.len().div_ceil((bytes / SHARE_BYTES).clamp(1, self.limits.threads));
            let added: Vec<_> = round.par_chunks_mut(share).map(|it| self.add_pieces(it)).collect();
            for effects in added {
                self.absorb(timeline, effects?);
            }
        }
        Ok(())
    }

    /// Takes a pane out of some views. After an error or a `false`, the cache must be unloaded.
    pub fn subtract(
        &mut self,
        timeline: &Timeline,
        (pane, from): (&Pane, &Target),
    ) -> Result<bool, RunError> {
        self.table.begin_change();
        let (mut writer, mut previous, mut known) = (self.writer(), None, true);
        while let Some(block) = pane.run.block_after(previous.as_deref())? {
            self.each_loaded(&block, |word, count| known &= writer.subtract(word, count, from))?;
            previous = Some(block);
        }
        let effects = writer.effects;
        self.absorb(timeline, effects);
        Ok(known)
    }

    /// Follows the present after all stamps have moved back by `shift`, or time has passed.
    pub fn follow(&mut self, timeline: &Timeline, shift: i64) {
        self.once.follow(timeline, shift);
        for (bounds, view) in self.bounds.iter_mut().zip(View::all(timeline)) {
            bounds.follow(view.start(timeline), shift);
        }
    }

    /// Looks up the doubtful words that came most, as far as that is cheap, and bounds the rest.
    pub fn resolve(&mut self, timeline: &Timeline, panes: &Panes) -> Result<(), RunError> {
        let none = (Ranking::new(Some(MOST_DOUBTED)), i64::MIN);
        let (doubted, until) = std::mem::replace(&mut self.doubted, none);
        let (doubted, cost) = (doubted.finish(), panes.len().max(1));
        self.lookups = (self.lookups + LOOKUPS.0 as isize).min(LOOKUPS.1 as isize);
        let affordable = (self.lookups.max(0) as usize).div_ceil(cost).min(MOST_DOUBTED - 1);
        let (chosen, left) = doubted.split_at(affordable.min(doubted.len()));
        if let Some((_, most)) = left.first() {
            for bounds in &mut self.bounds {
                bounds.unranked.raise(bounds.forgotten.most().saturating_add(*most), until);
            }
            self.follow(timeline, 0);
        }
        let mut words: Vec<_> = chosen.iter().map(|row| row.0.as_str()).collect();
        words.sort_unstable();
        words.dedup();
        self.lookups -= (words.len() * cost) as isize;
        if words.is_empty() { Ok(()) } else { self.look_up(timeline, panes, &words) }
    }

    /// Brings the leaderboards up to date, and gives each view's leaders.
    pub fn rank(&mut self, timeline: &Timeline) -> Vec<Leaders> {
        let leaders = View::all(timeline).map(|view| {
            let board = &mut self.boards[view.0];
            board.update(std::mem::take(&mut self.challengers[view.0]), &self.table, view);
            let unranked = self.bounds[view.0].unranked.most();
            Leaders::new(board, &self.once, view.start(timeline), unranked)
        });
        leaders.collect()
    }

    pub fn score(&mut self) -> Rising {
        self.candidates.score(&self.table, View(self.boards.len() - 1))
    }

    /// The memory that it would take with `more` words. The first eviction makes the filter while
    /// the table is full, so that has its room from the start.
    pub fn bytes_with(&self, more: usize) -> usize {
        self.table.bytes_with(more)
            + self.forgotten.bytes().max(self.limits.bytes / 8)
            + self.heap_bytes
            + self.once.bytes()
            + self.candidates.bytes()
    }

    /// Forgets words until `more` new ones would fit, and says whether it did.
    pub fn make_room(&mut self, timeline: &Timeline, more: usize) -> bool {
        let (budget, mut forgot) = (self.limits.bytes, false);
        self.forgotten.shrink_to(budget / 2);
        if self.once.bytes() > (budget / 8).max(1 << 20) {
            self.once = OnceLeaders::default();
            self.bounds.iter_mut().for_each(|it| it.unranked.raise(FEW - 1, timeline.now));
            forgot = true;
        }
        while self.bytes_with(more) > budget && !self.table.words.is_empty() {
            self.evict(timeline);
            forgot = true;
        }
        forgot
    }

    /// Words lose their lines in turn: those in no window, those in only the longest, and so on to
    /// those that are rare in the shortest, and then all.
    pub fn thin_examples(&self) {
        if Example::live_bytes() <= self.limits.example_bytes {
            return;
        }
        let steps = (1..self.boards.len()).rev().map(|view| (View(view), 1));
        for (view, least) in steps.chain([(View::SHORTEST, 5), (View::SHORTEST, u64::MAX)]) {
            if Example::live_bytes() > self.limits.example_bytes / 2 {
                let entries = self.table.words.iter_mut();
                let rare = entries.filter(|entry| entry.sum(view, None) < least);
                rare.for_each(|mut entry| entry.drop_examples());
            }
        }
    }

    fn evict(&mut self, timeline: &Timeline) {
        self.table.begin_change();
        self.forgotten.allocate(self.limits.bytes / 10 * 3);
        let views = self.boards.len();
        let choice = Choice::new(&self.table, views);
        // For each view, the most that any forgotten word had, and the most that a repeated one had.
        let mut most = vec![[0; 2]; views];
        self.table.words.retain(|word, entry| {
            if !choice.forgets(entry) {
                return true;
            }
            self.heap_bytes -= heap_bytes(word) + entry.heap_bytes();
            self.forgotten.add(word);
            for (view, most) in most.iter_mut().enumerate().filter(|_| entry.is_exact()) {
                let count = entry.sum(View(view), None);
                let repeated = if entry.is_ranked() { count } else { 0 };
                *most = [most[0].max(count), most[1].max(repeated)];
            }
            if entry.is_ranked() {
                self.candidates.sizes.move_peer(entry.sum(View(views - 1), None), 0);
            }
            false
        });
        self.table.words.shrink_to_fit();
        self.candidates.drop_forgotten(&self.table);
        // Doubtful words that came in this batch have no bound yet, and may just have been forgotten.
        let (doubted, until) = (self.doubted.0.trim(), self.doubted.1);
        let recent = doubted.iter().map(|row| row.1).max();
        for (bounds, [any, repeated]) in self.bounds.iter_mut().zip(most) {
            if let Some(recent) = recent {
                bounds.unranked.raise(bounds.forgotten.most().saturating_add(recent), until);
            }
            bounds.unranked.raise(repeated, timeline.now);
            bounds.forgotten.raise(any, timeline.now);
            bounds.forgotten.include(&bounds.unranked);
        }
        self.follow(timeline, 0);
    }

    fn look_up(
        &mut self,
        timeline: &Timeline,
        panes: &Panes,
        words: &[&str],
    ) -> Result<(), RunError> {
        let targets: Vec<_> = targets(timeline, panes, |_| true).collect();
        let is_doubtful = |word: &&str| {
            self.table.words.get(*word).is_some_and(|entry| entry.status == Status::Doubtful)
        };
        let mut found: Vec<_> =
            words.iter().copied().filter(is_doubtful).map(|word| (word, Vec::new())).collect();
        for (pane, to) in &targets {
            let mut lookup = pane.run.lookup();
            for (word, uses) in &mut found {
                uses.extend(lookup.get(word)?.map(|(count, _)| (to, count)));
            }
        }
        self.table.begin_change();
        let mut writer = self.writer();
        found.iter().for_each(|(word, uses)| writer.resolve(word, uses));
        let effects = writer.effects;
        self.absorb(timeline, effects);
        Ok(())
    }

    fn add_pieces(&self, pieces: &mut [Piece]) -> Result<Effects, RunError> {
        let mut writer = self.writer();
        for (block, to, examples) in pieces {
            let mut examples = examples.iter_mut();
            self.each_loaded(block, |word, count| {
                writer.add(word, count, to, examples.next().and_then(Option::take))
            })?;
        }
        Ok(writer.effects)
    }

    /// Visits the words of a block, as far as the cache has been loaded.
    #[inline]
    fn each_loaded(&self, block: &Block, mut visit: impl FnMut(&str, u64)) -> Result<(), RunError> {
        let mut reader = BlockReader::default();
        while reader.advance(&block.data)?
            && self.unloaded.as_ref().is_none_or(|first| reader.word.as_slice() < first.as_bytes())
        {
            visit(reader.text()?, reader.count);
        }
        Ok(())
    }

    fn writer(&self) -> TableWriter<'_> {
        TableWriter::new(&self.table, &self.lexicon, &self.forgotten, &self.boards)
    }

    fn absorb(&mut self, timeline: &Timeline, effects: Effects) {
        for (all, more) in self.challengers.iter_mut().zip(effects.challengers) {
            all.extend(more.into_iter().take(MOST_CHALLENGERS.saturating_sub(all.len())));
        }
        for (second, leaders) in effects.once {
            self.once.add(timeline, second, leaders.finish());
        }
        for (word, count) in effects.doubted.finish() {
            self.doubted.0.offer(&word, count);
        }
        self.doubted.1 = self.doubted.1.max(effects.doubted_until);
        self.candidates.extend(effects.candidates);
        self.candidates.sizes.add(&effects.sizes);
        self.heap_bytes += effects.heap_bytes;
    }
}

/// Where a pane's counts go now.
pub fn target(timeline: &Timeline, pane: &Pane, unfinished: bool) -> Target {
    let (source, second) = (pane.meta.source, pane.meta.from);
    Target { source, second, views: View::holding(timeline, second), unfinished }
}

/// Some panes of words, each with where its counts go now.
pub fn targets<'a>(
    timeline: &'a Timeline,
    panes: &'a Panes,
    chosen: impl Fn(&Pane) -> bool,
) -> impl Iterator<Item = (&'a Pane, Target)> {
    let counted = panes.counted().filter(|pane| pane.meta.space == KeySpace::WORDS);
    let all = counted.map(|pane| (pane, false)).chain(panes.unfinished().map(|pane| (pane, true)));
    let all = all.filter(move |(pane, _)| chosen(pane));
    all.map(|(pane, unfinished)| (pane, target(timeline, pane, unfinished)))
}
