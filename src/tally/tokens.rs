//! Counts the tokens of plain text.

use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use fearless_simd::Level;

use super::cells::{CellEntry, Cells, Times, Use};
use super::counter::{Counter, Sum};
use super::counts::{Counts, MOST_SUMMED_ALONE, Subtotal};
use super::example::Examples;
use super::note::Note;
use super::once::EventTokens;
use super::partitions::Partitions;
use super::short::SHORT;
use super::table::{Scratch, Table};
use super::templates::Templates;
use super::values::{Values, shared_start};
use crate::model::Origin;
use crate::text::message::{ShapeId, Shaper};
use crate::token::{
    Kind, LONGEST_TOKEN, Lexicon, Ngrams, Span, Tokenizer, is_social_word, resolve, scan,
    scan_without_ids,
};

/// Past so many short spellings, or long ones, a new slot costs more than a few uses in the
/// partitions do. A word then gets one only after `FREQUENT` uses.
const FULL_TABLE: [usize; 2] = [1 << 19, 1 << 12];
const FREQUENT: u64 = 6;
/// Looking for ids during the scan pays if there is one in this many bytes.
const BYTES_FOR_AN_ID: usize = 512;

/// Counts the tokens of plain text.
///
/// ```
/// use std::sync::Arc;
/// use wordtide::{tally::Tally, token::Lexicon};
///
/// let mut tally = Tally::new(Arc::new(Lexicon::default()));
/// tally.add("To be, or not to be");
/// assert_eq!(tally.take().top(Some(2), None), [("be".into(), 2), ("to".into(), 2)]);
/// ```
pub struct Tally {
    pub(super) level: Level,
    lexicon: Arc<Lexicon>,
    spellings: Table,
    scratch: Box<Scratch>,
    ngrams: Ngrams,
    cold: ColdPath,
    visible: String,
    /// The sum of the counts given to [`Self::add_counted`].
    counted: u64,
    /// Only a tally that counts [by cell](Self::by_cell) has them.
    cells: Option<Box<Cells>>,
    templates: Templates,
    values: Values,
    /// Where the lines start that are counted by their shapes, and the text of the others.
    shaped_lines: Vec<usize>,
    whole_lines: String,
    /// The tokens of the present event, if each counts once in it.
    once: Option<Box<EventTokens>>,
    /// Whether the last text had many ids.
    pub(super) expects_ids: bool,
    pub(super) full_table: [usize; 2],
}

/// All that is off the hot path.
struct ColdPath {
    lexicon: Arc<Lexicon>,
    /// Tokens as stored that came from a span spelled otherwise.
    resolved: Table,
    /// Rare tokens, and whether short ones and long ones go there yet.
    partitions: Option<Box<Partitions>>,
    is_table_full: [bool; 2],
    examples: Examples,
    unlisted_ids: u64,
    long_tokens: u64,
}

impl Tally {
    pub fn new(lexicon: Arc<Lexicon>) -> Self {
        let (resolved, partitions, is_table_full, examples, unlisted_ids, long_tokens) =
            Default::default();
        let cold = ColdPath {
            lexicon: lexicon.clone(),
            resolved,
            partitions,
            is_table_full,
            examples,
            unlisted_ids,
            long_tokens,
        };
        Self {
            level: Level::new(),
            lexicon,
            spellings: Table::default(),
            scratch: Box::default(),
            ngrams: Ngrams::default(),
            cold,
            visible: String::new(),
            counted: 0,
            cells: None,
            templates: Templates::default(),
            values: Values::default(),
            shaped_lines: Vec::new(),
            whole_lines: String::new(),
            once: None,
            expects_ids: true,
            full_table: FULL_TABLE,
        }
    }

    /// A tally for any size of vocabulary. It is given no origins, as it keeps no example lines.
    pub fn partitioned(lexicon: Arc<Lexicon>) -> Self {
        let mut tally = Self::new(lexicon);
        tally.cold.partitions = Some(Box::default());
        tally
    }

    /// A tally that keeps cells apart, and starts in cell 0. It is emptied by [`Self::take_cells`].
    pub fn by_cell(lexicon: Arc<Lexicon>) -> Self {
        Self { cells: Some(Box::default()), ..Self::new(lexicon) }
    }

    /// If `once`, a token counts once in each event. Empty lines separate events.
    pub fn once_for_each_event(self, once: bool) -> Self {
        Self { once: once.then(Box::default), ..self }
    }

    /// Has what follows count in a cell, which is below [`super::MOST_CELLS`].
    #[inline]
    pub fn enter(&mut self, cell: u32) {
        let Some(cells) = self.cells.as_mut().filter(|cells| cells.current() != cell) else {
            return;
        };
        self.cold.close(cells);
        cells.enter(cell);
    }

    /// Counts `text`, which starts and ends between tokens.
    pub fn add(&mut self, text: &str) {
        self.add_from(text, None);
    }

    /// With an origin, also keeps for each word the first line that holds it.
    pub fn add_from(&mut self, text: &str, origin: Option<&Arc<Origin>>) {
        match self.cells.take() {
            Some(mut cells) => {
                match cells.only_one() {
                    Some(mut one) => self.count(text, origin, &mut one),
                    None => self.count(text, origin, &mut *cells),
                }
                self.cells = Some(cells);
            }
            None => self.count(text, origin, &mut Sum),
        }
        if let Some(partitions) = &mut self.cold.partitions {
            partitions.compact_if_due(|token, count| {
                (count >= FREQUENT).then(|| self.spellings.add(token, count, Note::NONE)).is_some()
            });
            self.cold.is_table_full =
                [0, 1].map(|at| self.spellings.lengths()[at] >= self.full_table[at]);
        }
    }

    #[inline]
    fn count(&mut self, text: &str, origin: Option<&Arc<Origin>>, counter: &mut impl Counter) {
        let Self { spellings, scratch, cold, once, lexicon, .. } = self;
        let tokenizer = lexicon.tokenizer;
        let text = tokenizer.visible(text, &mut self.visible);
        cold.examples.begin_text();
        once.iter_mut().for_each(|once| once.begin_text());
        if tokenizer.ngram() > 1 {
            return self.ngrams.read(self.level, tokenizer, text, |ngrams| {
                let admit = |span| cold.admit_ngram(ngrams, span, text, origin);
                let spans =
                    once.as_mut().map_or(&ngrams.spans[..], |it| it.first_ngrams(text, ngrams));
                spellings.count(ngrams.text.as_bytes(), spans, scratch, counter, admit);
            });
        }
        let (drops_ids, ids_before) = (self.expects_ids && once.is_none(), cold.unlisted_ids);
        cold.unlisted_ids += scan_spans(self.level, lexicon, drops_ids, text.as_bytes(), |spans| {
            let spans = once.as_mut().map_or(spans, |once| {
                once.first_uses((tokenizer, text), spans, |token, at| {
                    let note = cold.examples.note(text, at, origin);
                    cold.add(token, 1, note);
                })
            });
            let admit = |span: Range<usize>| cold.admit(text, span, origin);
            spellings.count(text.as_bytes(), spans, scratch, counter, admit);
        });
        self.expects_ids =
            (cold.unlisted_ids - ids_before) as usize >= text.len() / BYTES_FOR_AN_ID;
    }

    /// Whether [`Self::add_shaped`] is any quicker than [`Self::add_from`].
    pub fn gains_by_shapes(&self) -> bool {
        self.lexicon.tokenizer == Tokenizer::Words && self.cells.is_some() && self.once.is_none()
    }

    /// [`Self::add_from`] for the lines of a shaper from the `first` on, which have these `ids`.
    /// All ids that a tally is given come from one namer.
    pub fn add_shaped(
        &mut self,
        shaper: &Shaper,
        first: usize,
        ids: &[Option<ShapeId>],
        origin: Option<&Arc<Origin>>,
    ) {
        let (gains, mut whole) = (self.gains_by_shapes(), std::mem::take(&mut self.whole_lines));
        let Self { spellings, scratch, cold, lexicon, templates, values, cells, level, .. } = self;
        let (mut cells, starts) = (cells.as_deref_mut().filter(|_| gains), &mut self.shaped_lines);
        let (text, last) = (shaper.text(), shaper.line(first + ids.len().saturating_sub(1)));
        values.mark(shaper, shaper.line(first).span().start..last.span().end);
        starts.clear();
        for (index, &id) in (first..).zip(ids) {
            let (line, known) = (shaper.line(index), id.zip(cells.as_mut()));
            if known.is_some_and(|(id, cells)| templates.count(line, id, cells)) {
                starts.push(line.span().start);
            } else {
                values.leave_out(line.span());
                whole.extend([line.text(), "\n"]);
            }
        }
        if let (Some(cells), Some(&start)) = (cells, starts.first()) {
            let shared = shared_start(text.as_bytes(), starts);
            values.leave_out_starts(starts, shared);
            cold.examples.begin_text();
            let table = (&mut *spellings, &mut **scratch);
            count_values((*level, lexicon, shaper, values), table, cells, cold, origin);
            if shared > 0 {
                // Short ASCII goes either into the table or to the unlisted ids.
                let (times, ids) = (starts.len() as u64, cold.unlisted_ids);
                values.mark(shaper, start..start + shared);
                let (table, counter) = ((spellings, &mut **scratch), &mut Times(cells, times));
                count_values((*level, lexicon, shaper, values), table, counter, cold, origin);
                cold.unlisted_ids += (cold.unlisted_ids - ids) * (times - 1);
            }
        }
        if !whole.is_empty() {
            self.add_from(&whole, origin);
            whole.clear();
        }
        self.whole_lines = whole;
    }

    /// Adds to a word as it is written, which is not empty and holds no NUL. Returns false, and
    /// adds nothing, if the tally's sum would no longer fit a signed 64-bit integer.
    pub fn add_counted(&mut self, word: &str, count: u64) -> bool {
        let sum = self.counted.saturating_add(count);
        let fits = i64::try_from(sum).is_ok();
        if fits && count > 0 {
            self.counted = sum;
            self.cold.add(word, if word.len() > LONGEST_TOKEN { 1 } else { count }, Note::NONE);
        }
        fits
    }

    /// Tokens left out so far for their length.
    pub fn long_tokens(&self) -> u64 {
        self.cold.long_tokens
    }

    /// The memory in use, in bytes.
    pub fn bytes(&self) -> usize {
        let cells = self.cells.as_deref().map_or(0, |it| it.bytes() + self.templates.bytes(it));
        let partitions = self.cold.partitions.as_deref().map_or(0, Partitions::bytes);
        self.spellings.bytes()
            + self.cold.resolved.bytes()
            + self.cold.examples.bytes()
            + self.values.bytes()
            + self.whole_lines.capacity()
            + cells
            + partitions
    }

    /// Shows `visit` each word of a tally that counts by cell, in ascending order. `ranks` gives each
    /// cell its number there, which cells may share.
    ///
    /// It returns the uses of ids that have no count of their own. Those may name a rank twice.
    pub fn take_cells(mut self, ranks: &[u32], visit: impl FnMut(CellEntry)) -> Vec<Use> {
        let mut cells = self.cells.unwrap_or_default();
        self.cold.close(&mut cells);
        let counted = (&self.spellings, &self.templates, &self.cold.examples);
        cells.finish(counted, &self.cold.lexicon, ranks, visit)
    }

    /// Hands over what has been counted, and starts again from nothing.
    pub fn take(&mut self) -> Counts {
        self.take_subtotal().sum([])
    }

    /// [`Self::take`] for counts that are to be added to others.
    pub fn take_subtotal(&mut self) -> Subtotal {
        let mut table = std::mem::take(&mut self.spellings);
        self.counted = 0;
        let cold = &mut self.cold;
        let is_large = table.len() > MOST_SUMMED_ALONE / 2;
        table.take_respelled(|spelling, count, note| {
            let spelling = String::from_utf8_lossy(spelling);
            resolve(self.lexicon.tokenizer, &spelling, &mut |token| {
                let is_listed = cold.is_listed(token);
                match cold.partitions.as_mut().filter(|_| is_large && is_listed) {
                    Some(partitions) => partitions.add(token.as_bytes(), count),
                    None => cold.add(token, count, note),
                }
            });
        });
        table.absorb(std::mem::take(&mut cold.resolved));
        cold.is_table_full = [false; 2];
        Subtotal(Counts {
            examples: std::mem::take(&mut cold.examples),
            unlisted_ids: std::mem::take(&mut cold.unlisted_ids),
            long_tokens: std::mem::take(&mut cold.long_tokens),
            ..Counts::new(
                cold.lexicon.clone(),
                table,
                cold.partitions.as_deref_mut().map(std::mem::take),
            )
        })
    }
}

/// Counts the tokens of what is marked in a shaper's text.
#[inline(always)]
fn count_values(
    (level, lexicon, shaper, values): (Level, &Lexicon, &Shaper, &mut Values),
    (table, scratch): (&mut Table, &mut Scratch),
    counter: &mut impl Counter,
    cold: &mut ColdPath,
    origin: Option<&Arc<Origin>>,
) {
    let length = values.gather(level, shaper);
    cold.unlisted_ids += scan_spans(level, lexicon, true, &values.padded()[..length], |spans| {
        let admit = |span: Range<usize>| match cold.drops_id(&values.padded()[span.clone()]) {
            true => None,
            false => cold.admit(shaper.text(), values.source(span), origin),
        };
        table.count(values.padded(), spans, scratch, counter, admit);
    });
}

/// Gives `sink` a text's spans. If it `drops_ids`, it may leave out ids that get no count, and gives
/// how many.
#[inline(always)]
fn scan_spans(
    level: Level,
    lexicon: &Lexicon,
    drops_ids: bool,
    text: &[u8],
    sink: impl FnMut(&[Span]),
) -> u64 {
    if drops_ids && lexicon.tokenizer == Tokenizer::Words && !lexicon.ids {
        return scan_without_ids(level, text, &lexicon.watched, sink);
    }
    scan(level, lexicon.tokenizer, text, sink);
    0
}

impl ColdPath {
    /// Hands over what it has counted in the current cell.
    fn close(&mut self, cells: &mut Cells) {
        if self.resolved.len() > 0 {
            cells.absorb(&std::mem::take(&mut self.resolved));
        }
        if self.unlisted_ids > 0 {
            cells.unlisted_ids.push((cells.current(), std::mem::take(&mut self.unlisted_ids)));
        }
    }

    /// Decides on a spelling that the table has not seen. `None` means that it is dealt with, and
    /// stays out of the table, which so grows with the vocabulary and not with the input.
    #[inline]
    fn admit(
        &mut self,
        text: &str,
        span: Range<usize>,
        origin: Option<&Arc<Origin>>,
    ) -> Option<Note> {
        let bytes = &text.as_bytes()[span.clone()];
        let words = matches!(self.lexicon.tokenizer, Tokenizer::Words)
            || matches!(self.lexicon.tokenizer, Tokenizer::Social) && is_social_word(bytes);
        // Only under these tokenizers is each span of ASCII exactly one token.
        let simple = words || matches!(self.lexicon.tokenizer, Tokenizer::Whitespace);
        if !simple || !bytes.is_ascii() || bytes.len() > LONGEST_TOKEN {
            return self.admit_unusual(text, span, origin);
        }
        if words && self.drops_id(bytes) {
            return None;
        }
        let is_respelled = words && bytes.iter().any(u8::is_ascii_uppercase);
        if !is_respelled && self.sets_aside(bytes) {
            return None;
        }
        let note = self.examples.note(text, span.start, origin);
        Some(if is_respelled { note.respelled() } else { note })
    }

    /// Counts an ASCII span of [`Tokenizer::Words`] if it is an id that gets no count of its own.
    #[inline(always)]
    fn drops_id(&mut self, span: &[u8]) -> bool {
        let is_id = span.len() <= LONGEST_TOKEN && Kind::of_ascii(span) == Kind::Id;
        let is_dropped = is_id && !self.lexicon.keeps_id(span);
        self.unlisted_ids += u64::from(is_dropped);
        is_dropped
    }

    /// Counts a token that is stored as it is spelled in the partitions, if the table is full.
    #[inline(always)]
    fn sets_aside(&mut self, token: &[u8]) -> bool {
        let is_full = self.is_table_full[usize::from(token.len() > SHORT)];
        let partitions = self.partitions.as_mut().filter(|_| is_full);
        partitions.map(|partitions| partitions.add(token, 1)).is_some()
    }

    #[cold]
    fn admit_unusual(
        &mut self,
        text: &str,
        span: Range<usize>,
        origin: Option<&Arc<Origin>>,
    ) -> Option<Note> {
        let spelling = &text[span.clone()];
        // The first token is set aside: if no other follows, the table can count the spelling for it.
        let mut only: Option<(CompactString, Note)> = None;
        let mut reached = 0;
        resolve(self.lexicon.tokenizer, spelling, &mut |token| {
            // Stored tokens are about as long as their spellings, which is near enough for a line.
            let near = text.floor_char_boundary(span.start + reached.min(spelling.len() - 1));
            let note = self.examples.note(text, near, origin);
            if reached == 0 {
                only = Some((token.into(), note));
            } else {
                if let Some((first, note)) = only.take() {
                    self.add(&first, 1, note);
                }
                self.add(token, 1, note);
            }
            reached += token.len();
        });
        let (token, note) = only?;
        if spelling.len() > LONGEST_TOKEN || !self.is_listed(&token) {
            self.add(&token, 1, note);
            return None;
        }
        Some(if token == spelling { note } else { note.respelled() })
    }

    /// [`Self::admit`] for an n-gram of `text`, which is already spelled as it is stored.
    fn admit_ngram(
        &mut self,
        ngrams: &Ngrams,
        span: Range<usize>,
        text: &str,
        origin: Option<&Arc<Origin>>,
    ) -> Option<Note> {
        let ngram = &ngrams.text[span.clone()];
        if !self.is_listed(ngram) {
            self.add(ngram, 1, Note::NONE);
            return None;
        } else if self.sets_aside(ngram.as_bytes()) {
            return None;
        }
        let Some(origin) = origin else { return Some(Note::NONE) };
        let index = ngrams.spans.partition_point(|&[start, _]| (start as usize) < span.start);
        Some(self.examples.note(text, ngrams.sources[index] as usize, Some(origin)))
    }

    fn is_listed(&self, token: &str) -> bool {
        let is_id = || self.lexicon.tokenizer.kind(token.as_bytes()) == Kind::Id;
        token.len() <= LONGEST_TOKEN && (!is_id() || self.lexicon.keeps_id(token.as_bytes()))
    }

    /// Counts a token as stored.
    fn add(&mut self, token: &str, count: u64, note: Note) {
        if self.is_listed(token) {
            self.resolved.add(token.as_bytes(), count, note);
        } else if token.len() > LONGEST_TOKEN {
            self.long_tokens += count;
        } else {
            self.unlisted_ids += count;
        }
    }
}
