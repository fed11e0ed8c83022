//! Counts by pane of event time, as sorted records.
//!
//! A word's record has the key `word, END, pane`, so a merge gives all the panes of one word
//! together. An example line's has the key `END, tag, line`, which comes after every word. The tag
//! of a word's record is that of its first line in the pane. Tags rise in the order of the input.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::groups::Grouping;
use super::sort::{Sorter, from_ordered, ordered, text};
use super::texts::EARLIEST_PANE;
use super::{Memory, OfflineError};
use crate::query::Filter;
use crate::run::{BadBlock, Merge, Run, RunError};
use crate::tally::{Counts, Entry, Example, Router, Subtotal, Tally};
use crate::text::Record;
use crate::text::event::Events;
use crate::text::time::Stamper;
use crate::token::ByKind;

/// UTF-8 never has this byte.
const END: u8 = 0xff;
/// The low bits of a tag number the example lines of one frame.
const LINE_BITS: u32 = 18;
const NO_LINE: i64 = i64::MAX;
/// What each pane takes here and in the passes over the words.
const PANE_BYTES: usize = 96;

/// What a table that is held takes beside its slots.
const TABLE_BYTES: usize = 512;

/// The number of tokens in each pane, by its start.
pub(super) type Sizes = BTreeMap<i64, PaneSize>;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PaneSize {
    pub tokens: ByKind,
    /// Those of the kind that was asked for.
    pub listed: u64,
}

impl PaneSize {
    pub fn add(&mut self, other: &Self) {
        self.tokens.merge(&other.tokens);
        self.listed += other.listed;
    }
}

impl Sorter {
    pub fn push_in_pane(
        &mut self,
        word: &[u8],
        pane: i64,
        count: u64,
        tag: i64,
    ) -> Result<(), RunError> {
        self.push(&[word, &[END], &ordered(pane)], count, tag)
    }

    /// Adds the words of a filter's kind, without example lines.
    pub fn push_pane(
        &mut self,
        pane: i64,
        counts: &Counts,
        filter: &Filter,
    ) -> Result<(), RunError> {
        listed(counts, filter)
            .try_for_each(|it| self.push_in_pane(it.word, pane, it.count, NO_LINE))
    }
}

fn listed<'a>(counts: &'a Counts, filter: &Filter) -> impl Iterator<Item = Entry<'a>> {
    let (tokenizer, kind) = (filter.lexicon.tokenizer, filter.kind);
    counts.iter().filter(move |entry| kind.is_none_or(|kind| tokenizer.kind(entry.word) == kind))
}

/// Panes' counts as workers left them.
pub(super) type PaneTables = Vec<(i64, Counts)>;

/// One table for each pane, in order of time. A waiting pane goes where it has `settled`, if anywhere.
pub(super) fn merge_tables(tables: PaneTables, settled: &HashMap<i64, i64>) -> PaneTables {
    let mut panes = BTreeMap::<i64, Vec<Subtotal>>::new();
    for (pane, counts) in tables {
        let pane = if pane < EARLIEST_PANE { settled.get(&pane).copied() } else { Some(pane) };
        if let Some(pane) = pane {
            panes.entry(pane).or_default().push(counts.into());
        }
    }
    let merge = |(pane, mut all): (i64, Vec<Subtotal>)| Some((pane, all.pop()?.sum(all)));
    panes.into_par_iter().filter_map(merge).collect()
}

/// Turns one worker's counts into records.
pub(super) struct PaneWriter<'a> {
    sorter: Sorter,
    filter: &'a Filter,
    sizes: &'a Mutex<Sizes>,
    most_panes: usize,
    /// The tags that the present frame has left for its lines.
    tags: std::ops::Range<i64>,
    /// The pane whose tokens the worker's tally holds.
    open: Option<i64>,
    /// Tables that have not been turned into records, and how much more memory such may take.
    held: PaneTables,
    room: usize,
}

impl<'a> PaneWriter<'a> {
    /// If it `holds` tables, it writes records only once they outgrow a part of its `share`.
    pub fn new(
        memory: &Arc<Memory>,
        (share, holds): (usize, bool),
        filter: &'a Filter,
        sizes: &'a Mutex<Sizes>,
    ) -> Self {
        let sorter = Sorter::holding(memory, (share / 3).min(memory.sort_bytes() / 2));
        let most_panes = (memory.stage_bytes() / PANE_BYTES).max(1 << 12);
        let room = if holds { share / 4 } else { 0 };
        Self { sorter, filter, sizes, most_panes, tags: 0..0, open: None, held: Vec::new(), room }
    }

    /// Gives the lines of a frame their tags. It is frame number `frame` of input `input` of
    /// `inputs`.
    pub fn begin_frame(&mut self, (input, inputs): (usize, usize), frame: u64) {
        let frame_bits = 62 - LINE_BITS - inputs.next_power_of_two().ilog2();
        let first = ((input as i64) << frame_bits | frame as i64) << LINE_BITS;
        self.tags = first..if frame >> frame_bits == 0 { first + (1 << LINE_BITS) } else { first };
    }

    /// Makes `tally` ready for the text of `pane`.
    pub fn open(&mut self, pane: i64, tally: &mut Tally) -> Result<(), OfflineError> {
        if self.open != Some(pane) {
            self.close(tally)?;
        }
        self.open = Some(pane);
        Ok(())
    }

    /// Empties `tally` into the records of its pane.
    pub fn close(&mut self, tally: &mut Tally) -> Result<(), OfflineError> {
        let Some(pane) = self.open.take() else { return Ok(()) };
        let counts = tally.take();
        let tokens = counts.tokens();
        let size =
            PaneSize { tokens, listed: listed(&counts, self.filter).map(|it| it.count).sum() };
        self.room = self.room.saturating_sub(counts.bytes() + TABLE_BYTES);
        self.held.push((pane, counts));
        if self.room == 0 {
            std::mem::take(&mut self.held)
                .iter()
                .try_for_each(|(pane, it)| self.write(*pane, it))?;
        }
        let mut sizes = self.sizes.lock();
        sizes.entry(pane).or_default().add(&size);
        if pane >= EARLIEST_PANE && sizes.len() > self.most_panes {
            Err(OfflineError::TooManyPanes(self.most_panes))
        } else {
            Ok(())
        }
    }

    /// Adds the count of something that is no token.
    pub fn push(&mut self, key: &str, pane: i64, count: u64) -> Result<(), RunError> {
        self.sorter.push_in_pane(key.as_bytes(), pane, count, NO_LINE)
    }

    pub fn finish(self) -> Result<(Vec<Arc<Run>>, PaneTables), RunError> {
        Ok((self.sorter.finish()?, self.held))
    }

    fn write(&mut self, pane: i64, counts: &Counts) -> Result<(), RunError> {
        let mut tags = HashMap::<*const Example, i64>::default();
        for entry in listed(counts, self.filter) {
            let mut tag = entry.example.and_then(|line| tags.get(&Arc::as_ptr(line))).copied();
            if let Some(line) = entry.example.filter(|_| tag.is_none())
                && let Some(new) = self.tags.next()
            {
                self.sorter.push(&[&[END], &ordered(new), line.line().as_bytes()], 1, 0)?;
                tag = Some(*tags.entry(Arc::as_ptr(line)).or_insert(new));
            }
            self.sorter.push_in_pane(entry.word, pane, entry.count, tag.unwrap_or(NO_LINE))?;
        }
        Ok(())
    }
}

/// Sorts the lines of one frame into panes by their own times.
pub(super) struct PaneRouter<'a, 's, 'w> {
    pub stamper: Option<Stamper<'s>>,
    /// With this, an empty line goes before each event, and nowhere else.
    pub events: Option<&'a mut Events<u64>>,
    pub tally: &'a mut Tally,
    /// Without one, all lines go to the tally, and only their stamps are left out.
    pub panes: Option<Routes<'a, 'w>>,
    pub texts: &'a mut PaneTexts,
    pub outcome: Result<(), OfflineError>,
}

pub(super) struct Routes<'a, 'w> {
    pub writer: &'a mut PaneWriter<'w>,
    pub grouping: &'a Grouping,
}

/// The text of some panes. That of the last line's pane is kept apart, as the next line is likely
/// to join it.
#[derive(Default)]
pub(super) struct PaneTexts {
    pane: i64,
    present: String,
    others: BTreeMap<i64, String>,
}

impl Router for PaneRouter<'_, '_, '_> {
    fn route(&mut self, mut record: Record<'_>) {
        let PaneTexts { pane, present, others } = &mut *self.texts;
        let start = present.len();
        let second = match &mut self.stamper {
            Some(stamper) => stamper.stamp(&mut record, present),
            None => {
                if record.admitted {
                    record.write(present, |_, _| false);
                }
                None
            }
        };
        if let Some(events) = &mut self.events {
            let line = record.line;
            let first = events.read(&mut record, line, &mut |_| {});
            if present.len() == start {
                return;
            } else if record.fresh && first.is_none_or(|first| first == line) {
                present.insert(start, '\n');
            }
        }
        present.push('\n');
        let Some(Routes { grouping, .. }) = self.panes else { return };
        let Some(own) = grouping.of(second) else { return present.truncate(start) };
        if own != *pane {
            others.entry(*pane).or_default().push_str(&present[..start]);
            present.drain(..start);
            *pane = own;
        }
    }

    fn drain(&mut self, count: &mut dyn FnMut(&mut Tally, &str)) {
        let PaneTexts { pane, present, others } = &mut *self.texts;
        let earlier = others.remove(pane).unwrap_or_default();
        let pieces = others
            .iter()
            .map(|(pane, text)| (*pane, text))
            .chain([(*pane, &earlier), (*pane, present)]);
        for (pane, text) in pieces.filter(|(_, text)| !text.is_empty()) {
            if let Some(routes) = self.panes.as_mut().filter(|_| self.outcome.is_ok()) {
                self.outcome = routes.writer.open(pane, self.tally);
            }
            count(self.tally, text);
        }
        others.clear();
        present.clear();
    }
}

/// A word's count in one pane.
#[derive(Clone, Copy, Debug)]
pub(super) struct InPane {
    pub pane: i64,
    pub count: u64,
    tag: i64,
}

impl InPane {
    pub fn new(pane: i64, count: u64) -> Self {
        Self { pane, count, tag: NO_LINE }
    }
}

/// The records of all workers.
pub(super) struct PaneRuns {
    pub runs: Vec<Arc<Run>>,
    /// The pane that each waiting pane stands for. One that is not here is in no window.
    pub settled: HashMap<i64, i64>,
}

impl PaneRuns {
    /// Visits each word with its panes, in order of time. A pane may come twice.
    pub fn each_word<E: From<RunError>>(
        &self,
        mut visit: impl FnMut(&str, &[InPane]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.each_record(&mut visit, |_, _| false)
    }

    /// The first line of each of `words` in the first of `panes` that has it.
    pub fn examples(
        &self,
        words: &[&str],
        panes: &std::ops::Range<i64>,
    ) -> Result<Vec<Option<String>>, RunError> {
        let places: HashMap<_, _> = words.iter().copied().zip(0..).collect();
        let (wanted, mut lines) =
            (Mutex::new(BTreeMap::<i64, Vec<usize>>::new()), vec![None; words.len()]);
        let mut choose = |word: &str, series: &[InPane]| {
            let first = series.iter().find(|it| panes.contains(&it.pane) && it.tag != NO_LINE);
            if let Some((first, &place)) = first.zip(places.get(word)) {
                wanted.lock().entry(first.tag).or_default().push(place);
            }
            Ok::<_, RunError>(())
        };
        self.each_record(&mut choose, |tag, line| {
            let mut wanted = wanted.lock();
            wanted
                .remove(&tag)
                .into_iter()
                .flatten()
                .for_each(|place| lines[place] = Some(line.into()));
            !wanted.is_empty()
        })?;
        Ok(lines)
    }

    /// Visits the words, and then the example lines for as long as `visit_line` returns true.
    fn each_record<E: From<RunError>>(
        &self,
        visit: &mut impl FnMut(&str, &[InPane]) -> Result<(), E>,
        mut visit_line: impl FnMut(i64, &str) -> bool,
    ) -> Result<(), E> {
        let mut merge = Merge::new(&self.runs, &[])?;
        let (mut word, mut series) = (Vec::new(), Vec::<InPane>::new());
        loop {
            let record = merge.next_total()?;
            let parts =
                record.and_then(|(key, ..)| key.split_last_chunk().filter(|_| key[0] != END));
            if parts.is_none_or(|(own, _)| own != word) {
                if !series.is_sorted_by_key(|it| (it.pane, it.tag)) {
                    series.sort_unstable_by_key(|it| (it.pane, it.tag));
                }
                if let Some((_, word)) = word.split_last().filter(|_| !series.is_empty()) {
                    visit(text(word)?, &series)?;
                }
                series.clear();
                parts.map_or(&[][..], |(own, _)| own).clone_into(&mut word);
            }
            match (record, parts) {
                (Some((_, count, seen)), Some((_, &pane))) => {
                    let pane = match from_ordered(pane) {
                        waiting @ ..EARLIEST_PANE => self.settled.get(&waiting).copied(),
                        pane => Some(pane),
                    };
                    series.extend(pane.map(|pane| InPane { pane, count, tag: seen.first }));
                }
                (Some((key, ..)), None) => {
                    let (&tag, line) =
                        key[1..].split_first_chunk().ok_or(RunError::Block(BadBlock))?;
                    if !visit_line(from_ordered(tag), text(line)?) {
                        return Ok(());
                    }
                }
                (None, _) => return Ok(()),
            }
        }
    }
}
