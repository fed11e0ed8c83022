//! A daemon's counts: from the cache where that is exact, and from the panes where it is not.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::answer::SourceStats;
use super::counts::{Catalog, Counts, ExampleLine, Pages, Use};
use super::error::QueryError;
use super::filter::Filter;
use super::listing::{self, Visit};
use super::panes::PaneCounts;
use super::span::Kept;
use super::trending;
use crate::counters::{Snapshot, View};
use crate::engine::{MessageState, PastText, Published, RecentEvents};
use crate::history::{Class, Record};
use crate::input::Inputs;
use crate::model::{PaneMeta, Row, Slice, SourceId, Timeline};
use crate::text::message::Messages;
use crate::token::Kind;
use crate::trend::Trend;

/// How many answers are remembered while the counts stand still.
const REMEMBERED: usize = 16;
/// Longer listings are not remembered.
const REMEMBERED_ROWS: usize = 1000;
/// A glance reads runs of at most this many bytes together.
const GLANCE_BYTES: u64 = 256 << 10;

/// How much an answer may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Whatever it takes.
    Full,
    /// The same at any vocabulary. A listing then ends where its order stops being certain, and
    /// trends may be a second old.
    Glance,
}

/// The results of passes over all words, for as long as the counts stay the same.
#[derive(Default)]
pub struct Remembered {
    listings: Memo<Vec<Row>>,
    sizes: Memo<u64>,
}

type Memo<T> = Mutex<Vec<(Pass, T)>>;

#[derive(Clone, PartialEq, Eq)]
struct Pass {
    version: u64,
    view: View,
    source: Option<SourceId>,
    kind: Option<Kind>,
    glob: Option<String>,
    rows: usize,
}

pub struct LiveCounts<'a> {
    pub catalog: &'a Catalog,
    pub published: &'a Published,
    pub inputs: &'a Inputs,
    pub past: &'a PastText,
    pub messages: &'a MessageState,
    pub remembered: &'a Remembered,
    pub effort: Effort,
}

impl LiveCounts<'_> {
    fn snapshot(&self) -> &Snapshot {
        &self.published.counts
    }

    fn panes(&self) -> PaneCounts<'_> {
        let Snapshot { timeline, panes, .. } = self.snapshot();
        PaneCounts { catalog: self.catalog, timeline, panes }
    }

    /// The view of a slice, if the cache has every word of it.
    fn whole_view(&self, slice: &Slice) -> Option<View> {
        let view = View::of(self.timeline(), slice)?;
        (self.snapshot().most_unknown(view)? == 0).then_some(view)
    }

    /// A listing from the cache, unless a word that it lacks could be among the rows.
    fn cached_top(
        &self,
        slice: &Slice,
        filter: &Filter,
        n: usize,
    ) -> Option<Result<Vec<Row>, QueryError>> {
        let view = View::of(self.timeline(), slice)?;
        let unknown = self.snapshot().most_unknown(view)?;
        let pass = |visit: &mut Visit<'_>| self.snapshot().scan([view; 2], slice.source, visit);
        let rows = listing::top(pass, filter, n, self.catalog.answer_bytes).ok()?.finish();
        let beats_unknown = |rows: &Vec<Row>| {
            unknown == 0 || rows.len() == n && rows.last().is_none_or(|last| last.1 > unknown)
        };
        (rows.is_err() || rows.as_ref().is_ok_and(beats_unknown)).then_some(rows)
    }

    fn cached_trends(
        &self,
        [window, baseline]: [&Slice; 2],
        filter: &Filter,
        n: usize,
    ) -> Option<Option<Vec<Trend>>> {
        let both = Slice { times: baseline.times.start..i64::MAX, ..window.clone() };
        let views = [self.whole_view(window)?, self.whole_view(&both)?];
        let pass = |visit: &mut Visit<'_>| {
            let split = |word: &str, [count, all]: [u64; 2]| {
                visit(word, [count, all.saturating_sub(count)])
            };
            self.snapshot().scan(views, window.source, split)
        };
        trending::score(pass, filter, n).ok()
    }

    fn remembering<T: Clone>(
        &self,
        memo: &Memo<T>,
        (slice, filter, rows): (&Slice, &Filter, usize),
        work: impl FnOnce() -> Result<T, QueryError>,
    ) -> Result<T, QueryError> {
        // The version follows only the views, and not windows of other lengths.
        let view = View::of(self.timeline(), slice).filter(|_| rows <= REMEMBERED_ROWS);
        let Some(view) = view else { return work() };
        let (version, glob) =
            (self.snapshot().version, filter.glob.as_ref().map(ToString::to_string));
        let pass = Pass { version, view, source: slice.source, kind: filter.kind, glob, rows };
        if let Some((_, known)) = memo.lock().iter().find(|known| known.0 == pass) {
            return Ok(known.clone());
        }
        let (answer, mut memo) = (work()?, memo.lock());
        memo.retain(|known| known.0.version >= version);
        if memo.len() < REMEMBERED {
            memo.push((pass, answer.clone()));
        }
        Ok(answer)
    }
}

impl Counts for LiveCounts<'_> {
    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn timeline(&self) -> &Timeline {
        &self.snapshot().timeline
    }

    fn scan(
        &self,
        slices: (&Slice, Option<&Slice>),
        filter: &Filter,
        visit: &mut Visit<'_>,
    ) -> Result<(), QueryError> {
        self.panes().scan(slices, filter, visit)
    }

    fn pages(&self, slice: &Slice, filter: Filter) -> Result<Pages, QueryError> {
        self.panes().pages(slice, filter)
    }

    fn uses(&self, slice: &Slice, step: Option<i64>, word: &str) -> Result<Vec<Use>, QueryError> {
        self.panes().uses(slice, step, word)
    }

    fn volumes(
        &self,
        slice: &Slice,
        step: Option<i64>,
        visit: &mut dyn FnMut(&PaneMeta),
    ) -> Result<(), QueryError> {
        self.panes().volumes(slice, step, visit)
    }

    fn series(
        &self,
        slice: &Slice,
        subject: (Class, Option<&str>),
        visit: &mut dyn FnMut(Record<'_>),
    ) -> Result<(), QueryError> {
        self.panes().series(slice, subject, visit)
    }

    fn messages(&self) -> Result<Arc<Messages>, QueryError> {
        self.catalog.coverage.messages_since.ok_or(QueryError::UncountedMessages)?;
        Ok(self.messages.keys.messages(self.snapshot().panes.unfinished_events().map(|it| it.0)))
    }

    fn recent(&self) -> Result<&RecentEvents, QueryError> {
        self.messages.recent.as_ref().ok_or(QueryError::NoExamples)
    }

    fn no_logs(&self) -> Vec<(SourceId, Arc<str>)> {
        self.messages.keys.no_logs()
    }

    fn kept(&self, slice: &Slice) -> Kept {
        self.panes().kept(slice)
    }

    fn example(&self, word: &str, source: Option<SourceId>) -> Option<ExampleLine> {
        self.snapshot().example(word, source).as_deref().map(ExampleLine::from)
    }

    fn readers(&self) -> BTreeMap<String, SourceStats> {
        let lag = self.inputs.status().lag;
        let readers = self.catalog.coverage.numbered_sources().map(|(id, name)| {
            let (lag, activity) = (lag.get(&id).copied(), self.published.activity.get(&id));
            let problems = activity.into_iter().flat_map(|activity| activity.problems.iter());
            let past_bytes = self.past.missing_from(self.published, id);
            let stats = SourceStats {
                lag_bytes: lag.map_or(0, |lag| lag.bytes) + past_bytes,
                is_catching_up: past_bytes > 0,
                files: lag.map_or(0, |lag| lag.files),
                active: self.catalog.profiles.iter().any(|profile| profile.name == name),
                problems: problems
                    .map(|(problem, times)| (problem.label().into(), times))
                    .collect(),
                ..SourceStats::default()
            };
            (name.to_owned(), stats)
        });
        readers.collect()
    }

    fn count(&self, slice: &Slice, word: &str) -> Result<u64, QueryError> {
        self.snapshot()
            .cached_count(slice, word)
            .map_or_else(|| self.panes().count(slice, word), Ok)
    }

    fn top(&self, slice: &Slice, filter: &Filter, n: usize) -> Result<Vec<Row>, QueryError> {
        let leaders = self.snapshot().leaders(slice).filter(|_| filter.is_default());
        if let Some(rows) = leaders.and_then(|leaders| leaders.top(n)) {
            return Ok(rows.to_vec());
        } else if self.effort == Effort::Glance
            && !slice.needs_history()
            && self.panes().bytes(slice) > GLANCE_BYTES
        {
            return Ok(leaders.map(|leaders| leaders.rows.clone()).unwrap_or_default());
        }
        self.remembering(&self.remembered.listings, (slice, filter, n), || {
            let cached = (self.effort == Effort::Full).then(|| self.cached_top(slice, filter, n));
            cached.flatten().unwrap_or_else(|| self.panes().top(slice, filter, n))
        })
    }

    fn distinct(&self, slice: &Slice, filter: &Filter) -> Result<u64, QueryError> {
        self.remembering(&self.remembered.sizes, (slice, filter, 0), || {
            let cached = self.whole_view(slice).and_then(|view| {
                let pass =
                    |visit: &mut Visit<'_>| self.snapshot().scan([view; 2], slice.source, visit);
                listing::distinct(pass, filter).ok()
            });
            cached.map_or_else(|| self.panes().distinct(slice, filter), Ok)
        })
    }

    fn trends(
        &self,
        slices: [&Slice; 2],
        filter: &Filter,
        n: usize,
    ) -> Result<Option<Vec<Trend>>, QueryError> {
        let is_glance = self.effort == Effort::Glance;
        match self.snapshot().rising(slices).filter(|_| filter.is_default()) {
            Some((rising, exact)) if is_glance || exact && rising.has(n) => {
                Ok(rising.trends.as_ref().map(|trends| trends.iter().take(n).cloned().collect()))
            }
            None if is_glance && !self.snapshot().is_loaded() => Ok(Some(Vec::new())),
            _ => match self.cached_trends(slices, filter, n) {
                Some(trends) => Ok(trends),
                None => self.panes().trends(slices, filter, n),
            },
        }
    }
}
