//! Counts by word and cell. A cell is whatever the caller keeps apart, such as one minute of one log.
//!
//! All cells share one table, so a spelling is worked out once for all of them. The table holds a
//! spelling's count in the last cell that used it, and a log takes the counts in earlier cells.

use std::ops::Range;
use std::sync::Arc;

use super::cell_sums::CellSums;
use super::counter::Counter;
use super::example::{Example, Examples};
use super::memory::Buffer;
use super::note::Note;
use super::table::Table;
use super::templates::Templates;
use crate::run::sort_prefix;
use crate::token::{Kind, Lexicon, resolve};

const CELL_BITS: u32 = 24;
/// The most cells that a tally keeps apart.
pub const MOST_CELLS: usize = 1 << CELL_BITS;
const ONE: u64 = 1 << CELL_BITS;

/// A cell and a count, from the table's number for them.
fn unpack(number: u64) -> (u32, u64) {
    ((number % ONE) as u32, number / ONE)
}

/// The log grows by this many entries at a time.
const LOG_STEP: usize = 1024;

/// A spelling, with a number that the table no longer holds.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Logged {
    spelling: u32,
    number: u64,
}

#[derive(Default)]
pub(super) struct Cells {
    current: u32,
    highest: u32,
    /// Whether the table may have numbers of another cell.
    has_moved: bool,
    /// The note of each spelling. In the table, a spelling's note is its index here.
    notes: Vec<Note>,
    /// Only the first `logged` entries are in use.
    log: Buffer<Logged>,
    logged: usize,
    /// Tokens as stored that did not go through the table, with their bytes in `text`.
    others: Vec<(Range<usize>, Use, Note)>,
    text: Vec<u8>,
    pub unlisted_ids: Vec<Use>,
}

/// A cell, and a count in it.
pub type Use = (u32, u64);

/// Puts uses in the order of their cells, and adds up those of one cell.
#[inline]
pub fn sum_by_cell(uses: &mut Vec<Use>) {
    if !uses.is_sorted_by(|a, b| a.0 < b.0) {
        uses.sort_by_key(|used| used.0);
        uses.dedup_by(|next, kept| {
            kept.1 = kept.1.saturating_add(if next.0 == kept.0 { next.1 } else { 0 });
            next.0 == kept.0
        });
    }
}

impl Counter for Cells {
    #[inline]
    fn first(&mut self, note: Note) -> (u64, Note) {
        self.notes.push(note);
        (ONE + u64::from(self.current), Note(self.notes.len() as u32 - 1))
    }

    /// Whether a spelling has been in the cell before cannot be predicted, so no branch asks.
    #[inline(always)]
    fn again_if(&mut self, is_used: bool, number: &mut u64, note: Note) {
        if self.logged >= self.log.len() {
            self.grow_log();
        }
        let moves = is_used & self.has_left(*number);
        self.log[self.logged] = Logged { spelling: note.0, number: *number };
        self.logged += usize::from(moves);
        let before = std::hint::select_unpredictable(moves, self.current.into(), *number);
        *number = before + ONE * u64::from(is_used);
    }
}

/// Counts while all numbers in the table are of the current cell, as those of a lone live log are.
pub(super) struct OneCell<'a>(&'a mut Cells);

impl Counter for OneCell<'_> {
    #[inline]
    fn first(&mut self, note: Note) -> (u64, Note) {
        self.0.first(note)
    }

    #[inline(always)]
    fn again_if(&mut self, is_used: bool, number: &mut u64, _: Note) {
        *number += ONE * u64::from(is_used);
    }
}

/// Counts each use so many times.
pub(super) struct Times<'a>(pub &'a mut Cells, pub u64);

impl Counter for Times<'_> {
    #[inline]
    fn first(&mut self, note: Note) -> (u64, Note) {
        let (number, note) = self.0.first(note);
        (number + ONE * (self.1 - 1), note)
    }

    #[inline(always)]
    fn again_if(&mut self, is_used: bool, number: &mut u64, note: Note) {
        self.0.again_if(is_used, number, note);
        *number += ONE * (self.1 - 1) * u64::from(is_used);
    }
}

/// A token with one of its uses, and the index of the spelling whose log has more.
struct Entry<'a> {
    prefix: u64,
    token: &'a [u8],
    cell: u32,
    count: u64,
    spelling: u32,
    note: Note,
}

/// It stands for the spelling of a token that did not go through the table.
const NO_SPELLING: u32 = u32::MAX;

impl<'a> Entry<'a> {
    fn new(token: &'a [u8], (cell, count): Use, spelling: u32, note: Note) -> Self {
        Self { prefix: sort_prefix(token), token, cell, count, spelling, note }
    }
}

impl Cells {
    pub fn current(&self) -> u32 {
        self.current
    }

    pub fn enter(&mut self, cell: u32) {
        (self.current, self.has_moved) = (cell, !self.notes.is_empty());
        self.highest = self.highest.max(cell);
    }

    /// No more cells than this have been used.
    pub fn most_used(&self) -> usize {
        self.highest as usize + 1
    }

    /// Whether a spelling's number is of an earlier cell.
    #[inline(always)]
    pub fn has_left(&self, number: u64) -> bool {
        unpack(number).0 != self.current
    }

    /// A quicker way to count, if there has been only one cell.
    pub fn only_one(&mut self) -> Option<OneCell<'_>> {
        (!self.has_moved).then_some(OneCell(self))
    }

    #[cold]
    fn grow_log(&mut self) {
        self.log.extend(LOG_STEP, Logged::default());
    }

    /// Takes in tokens as stored, as uses in the current cell.
    pub fn absorb(&mut self, tokens: &Table) {
        for (token, count, note) in tokens.iter(|| 1) {
            let start = self.text.len();
            self.text.extend_from_slice(token);
            self.others.push((start..self.text.len(), (self.current, count), note));
        }
    }

    pub fn bytes(&self) -> usize {
        // In `finish`, each spelling becomes an entry and two records.
        const SPELLING_BYTES: usize = 112;
        self.notes.len() * SPELLING_BYTES
            + 2 * size_of_val(&self.log[..])
            + 2 * size_of_val(&self.others[..])
            + self.text.len()
    }

    /// See [`Tally::take_cells`](super::Tally::take_cells).
    pub fn finish(
        mut self,
        (table, templates, examples): (&Table, &Templates, &Examples),
        lexicon: &Lexicon,
        ranks: &[u32],
        mut visit: impl FnMut(CellEntry),
    ) -> Vec<Use> {
        let mut respelled = Vec::new();
        let mut entries = Vec::with_capacity(table.len() + self.others.len());
        for (spelling, number, Note(index)) in table.iter(|| 1) {
            let (used, mut note) = (unpack(number), self.notes[index as usize]);
            if note.take_respelled() {
                resolve(lexicon.tokenizer, &String::from_utf8_lossy(spelling), &mut |token| {
                    self.text.extend_from_slice(token.as_bytes());
                    let place = self.text.len() - token.len()..self.text.len();
                    respelled.push((place, used, index, note));
                });
            } else {
                entries.push(Entry::new(spelling, used, index, note));
            }
        }
        entries.extend(templates.words().map(|(word, number, Note(index))| {
            Entry::new(word, unpack(number), index, Note::NONE)
        }));
        let others =
            self.others.drain(..).map(|(place, used, note)| (place, used, NO_SPELLING, note));
        entries.extend(others.chain(respelled).map(|(place, used, spelling, note)| {
            Entry::new(&self.text[place], used, spelling, note)
        }));
        entries.sort_unstable_by(|a, b| a.prefix.cmp(&b.prefix).then_with(|| a.token.cmp(b.token)));

        let (mut log, spellings) = (std::mem::take(&mut self.log), self.notes.len());
        log.truncate(self.logged);
        let (ends, logged) = by_spelling(&log, spellings);
        drop(log);
        let ranked = |(cell, count): Use| (ranks[cell as usize], count);
        let (mut sums, mut uses) = (CellSums::new(ranks.len()), Vec::new());
        for same in entries.chunk_by(|a, b| a.prefix == b.prefix && a.token == b.token) {
            let mut notes = same.iter().map(|entry| entry.note);
            let (token, note) = (same[0].token, notes.find(|&it| it != Note::NONE));
            if lexicon.stops(token) {
                continue;
            }
            uses.clear();
            if let ([only], true) = (same, ends.is_empty()) {
                uses.push(ranked((only.cell, only.count)));
            } else {
                for entry in same {
                    let place = ends.get(entry.spelling as usize..).and_then(<[_]>::first_chunk);
                    let earlier = place.map_or(&[][..], |&[from, to]| &logged[from as _..to as _]);
                    earlier.iter().for_each(|&number| sums.add(ranked(unpack(number))));
                    sums.add(ranked((entry.cell, entry.count)));
                }
                sums.drain_into(&mut uses);
            }
            let (kind, example) =
                (lexicon.tokenizer.kind(token), note.and_then(|it| examples.get(it)));
            visit(CellEntry { word: token, kind, uses: &uses, example });
        }
        self.unlisted_ids.iter().copied().map(ranked).collect()
    }
}

/// Where each spelling's numbers start, and a log's numbers in the order of their spellings. An empty
/// log has neither.
fn by_spelling(log: &[Logged], spellings: usize) -> (Vec<u32>, Buffer<u64>) {
    if log.is_empty() {
        return Default::default();
    }
    let (mut bounds, mut sorted) = (vec![0; spellings + 2], Buffer::default());
    log.iter().for_each(|entry| bounds[entry.spelling as usize + 2] += 1);
    (2..bounds.len()).for_each(|index| bounds[index] += bounds[index - 1]);
    let room = sorted.extend(log.len(), 0);
    for entry in log {
        let next = &mut bounds[entry.spelling as usize + 1];
        room[*next as usize] = entry.number;
        *next += 1;
    }
    (bounds, sorted)
}

/// One word, with its counts by cell.
#[derive(Clone, Copy, Debug)]
pub struct CellEntry<'a> {
    /// UTF-8.
    pub word: &'a [u8],
    pub kind: Kind,
    /// In ascending order of their cells' ranks, by which they name them.
    pub uses: &'a [Use],
    pub example: Option<&'a Arc<Example>>,
}
