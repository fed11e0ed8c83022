//! The counts of finished files, and the questions that they share with a daemon.

use std::ops::Range;
use std::sync::Arc;

use super::listing::{UnsortedWords, list_tables};
use super::panes::{InPane, PaneRuns, PaneTables, Sizes};
use super::sort::{Sorter, text};
use super::{Memory, OfflineError, SortedListing};
use crate::model::{BACKLOG, PaneMeta, Row, Slice, SourceId, Timeline, Volume, Window};
use crate::plan::Profile;
use crate::query::{Catalog, Counts, Filter, Listing, Pages, QueryError, Use, Visit};
use crate::run::{Merge, Run, RunError};
use crate::tally;
use crate::text::TextRules;
use crate::token::ByKind;

/// Totals have no window, but a catalog needs one.
const ANY_WINDOW: Window = Window { length: 60, slide: 60 };
const PAGE_ROWS: usize = 1024;

/// What a [`Job`](super::Job) or a sum of pairs has counted, as the one source `files`.
/// It may hold only the kind of word that was asked for.
pub struct FileCounts {
    pub(super) words: Words,
    /// The panes that hold a word. Totals have none.
    pub(super) sizes: Sizes,
    pub(super) filter: Filter,
    pub(super) memory: Arc<Memory>,
    /// If streams were counted apart: their names in order. Each one's place is its pane.
    pub(super) streams: Vec<Arc<str>>,
    tokens: ByKind,
    catalog: Catalog,
    timeline: Timeline,
}

pub(super) enum Words {
    /// Totals that fit in memory.
    Tables(tally::Counts),
    /// Sums of pairs that fit in memory.
    Sums(tally::Counts),
    /// Totals that did not.
    Runs(Vec<Arc<Run>>),
    /// Panes that fit in memory, and that are each a window of their own.
    PaneTables(PaneTables),
    Panes(PaneRuns),
}

impl FileCounts {
    /// `tokens` are those that tables, which count their own, do not hold.
    pub(super) fn new(
        words: Words,
        tokens: ByKind,
        sizes: Sizes,
        window: Option<Window>,
        rules: &Arc<TextRules>,
        filter: &Filter,
        memory: &Arc<Memory>,
    ) -> Self {
        let windows = vec![window.unwrap_or(ANY_WINDOW)];
        let profile =
            Profile { name: "files".into(), rules: rules.clone(), lexicon: filter.lexicon.clone() };
        // A ranking holds up to twice its rows.
        let catalog = Catalog {
            answer_bytes: memory.stage_bytes() / 2,
            ..Catalog::of_files(profile, &windows)
        };
        let timeline = Timeline::new(windows, sizes.keys().next_back().copied().unwrap_or(BACKLOG));
        Self {
            words,
            sizes,
            filter: filter.clone(),
            memory: memory.clone(),
            streams: Vec::new(),
            tokens,
            catalog,
            timeline,
        }
    }

    /// How many tokens of each kind were read.
    pub fn tokens(&self) -> ByKind {
        match &self.words {
            Words::Tables(tables) => tables.tokens(),
            _ => self.tokens,
        }
    }

    /// From the start of the first pane with a word to the end of the last.
    pub fn span(&self) -> Option<Range<i64>> {
        Some(*self.sizes.keys().next()?..self.sizes.keys().next_back()? + self.window().pane())
    }

    /// The words of the totals, in as many parts as a saved result has, if they are in memory.
    pub fn in_parts(&self, parts: usize) -> Option<Vec<UnsortedWords<'_>>> {
        let (Words::Tables(tables) | Words::Sums(tables)) = &self.words else { return None };
        Some(UnsortedWords::in_parts(tables, &self.filter, parts))
    }

    /// Visits the listing of the totals, cut to `limit` rows.
    pub fn list<E: From<OfflineError>>(
        &self,
        limit: Option<usize>,
        mut visit: impl FnMut(&str, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Words::Tables(tables) | Words::Sums(tables) = &self.words {
            return list_tables(tables, &self.filter, limit, visit);
        } else if limit.is_some() {
            match self.top(&Slice::TOTALS, &self.filter, limit.unwrap_or(usize::MAX)) {
                Ok(rows) => return rows.iter().try_for_each(|(word, count)| visit(word, *count)),
                Err(QueryError::TooLarge) => {}
                Err(error) => return Err(OfflineError::from(error).into()),
            }
        }
        let mut listing = SortedListing::new(&self.memory);
        self.each_word(|word, series| match self.filter.shows(word) {
            true => listing.push(word, sum(series, &Slice::TOTALS)),
            false => Ok(()),
        })?;
        listing.drain_groups(limit, |_, word, count| visit(word, count))
    }

    pub(super) fn window(&self) -> Window {
        self.timeline.longest()
    }

    /// Visits each word once, with its counts in order of time. Totals count as backlog.
    pub(super) fn each_word<E: From<RunError>>(
        &self,
        mut visit: impl FnMut(&str, &[InPane]) -> Result<(), E>,
    ) -> Result<(), E> {
        let total = |count| [InPane::new(BACKLOG, count)];
        match &self.words {
            Words::Tables(tables) | Words::Sums(tables) => {
                tables.iter().try_for_each(|entry| visit(text(entry.word)?, &total(entry.count)))
            }
            Words::PaneTables(panes) => {
                let mut sorter = Sorter::new(&self.memory);
                panes
                    .iter()
                    .try_for_each(|(pane, counts)| sorter.push_pane(*pane, counts, &self.filter))?;
                PaneRuns { runs: sorter.finish()?, settled: Default::default() }.each_word(visit)
            }
            Words::Runs(runs) => {
                let mut merge = Merge::new(runs, &[])?;
                while let Some(sum) = merge.next_sum()? {
                    visit(sum.word, &total(sum.counts[0]))?;
                }
                Ok(())
            }
            Words::Panes(panes) => panes.each_word(visit),
        }
    }
}

impl Counts for FileCounts {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    fn scan(
        &self,
        (first, second): (&Slice, Option<&Slice>),
        _: &Filter,
        visit: &mut Visit<'_>,
    ) -> Result<(), QueryError> {
        self.each_word(|word, series| {
            let counts = [sum(series, first), second.map_or(0, |second| sum(series, second))];
            if counts != [0, 0] {
                visit(word, counts);
            }
            Ok(())
        })
    }

    fn pages(&self, slice: &Slice, filter: Filter) -> Result<Pages, QueryError> {
        let mut sorter = Sorter::new(&self.memory);
        self.each_word(|word, series| match sum(series, slice) {
            count @ 1.. if filter.shows(word) => sorter.push(&[word.as_bytes()], count, 0),
            _ => Ok(()),
        })?;
        let mut merge = sorter.merge()?;
        let mut next = move || {
            merge.next_sum().map(|sum| sum.map(|sum| (sum.word.into(), sum.counts[0]))).transpose()
        };
        Ok(Box::new(move || {
            Ok(std::iter::from_fn(&mut next).take(PAGE_ROWS).collect::<Result<_, _>>()?)
        }))
    }

    fn uses(&self, slice: &Slice, _: Option<i64>, wanted: &str) -> Result<Vec<Use>, QueryError> {
        let mut uses = Vec::new();
        self.each_word(|word, series| {
            let held = series
                .iter()
                .take_while(|_| word == wanted)
                .filter(|it| slice.times.contains(&it.pane));
            uses.extend(held.map(|it| Use {
                source: SourceId(0),
                from: it.pane,
                count: it.count,
                seen: None,
            }));
            Ok::<_, RunError>(())
        })?;
        Ok(uses)
    }

    fn volumes(
        &self,
        slice: &Slice,
        _: Option<i64>,
        visit: &mut dyn FnMut(&PaneMeta),
    ) -> Result<(), QueryError> {
        let totals = (!matches!(self.words, Words::Panes(_) | Words::PaneTables(_)))
            .then(|| (BACKLOG, self.tokens()));
        for (pane, tokens) in
            self.sizes.iter().map(|(&pane, size)| (pane, size.tokens)).chain(totals)
        {
            let meta = PaneMeta::words(SourceId(0), pane, Volume { tokens, ..Volume::default() });
            if slice.holds(&meta) {
                visit(&meta);
            }
        }
        Ok(())
    }

    /// Tables skip the words whose counts are too low without looking at them.
    fn top(&self, slice: &Slice, filter: &Filter, n: usize) -> Result<Vec<Row>, QueryError> {
        if let Words::Tables(tables) = &self.words
            && slice.times.contains(&BACKLOG)
            && filter.glob.is_none()
        {
            return Ok(tables.top(Some(n), filter.kind));
        }
        let mut listing = Listing::new(filter, n, self.catalog.answer_bytes);
        self.scan((slice, None), filter, &mut |word, [count, _]| listing.offer(word, count))?;
        listing.finish()
    }
}

fn sum(series: &[InPane], slice: &Slice) -> u64 {
    series.iter().filter(|it| slice.times.contains(&it.pane)).map(|it| it.count).sum()
}
