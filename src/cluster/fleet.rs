//! The fleet's sums as [`Counts`]. Windows stand where the servers' clock puts them, so every node
//! gives the same answer.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::error::ClusterError;
use super::layout::{
    AMOUNT_NAMES, AMOUNTS, AMOUNTS_PARTITION, MESSAGES, PARTITIONS, Span, partition_of,
};
use super::node::Cluster;
use super::reader::{Reader, exact};
use super::roster::Member;
use crate::history::{Amount, Class, Record};
use crate::model::window::rfc3339;
use crate::model::{
    Coverage, MINUTE, PaneMeta, Row, Slice, SourceId, Timeline, Volume, Window, Word,
};
use crate::query::{
    Catalog, Counts, ExampleLine, Filter, Kept, Listing, NodeStats, Pages, QueryError, SourceStats,
    Use, Visit,
};
use crate::token::Kind;

/// A node that has not been heard from for this long is shown as silent.
const SILENCE_MS: i64 = 5000;

/// A fleet as one question sees it. Every method blocks.
pub struct Fleet {
    reader: Reader,
    catalog: Catalog,
    timeline: Timeline,
}

/// The table of one source over one span, before a kind is chosen.
struct Cell {
    source: SourceId,
    span: Span,
}

impl Fleet {
    pub fn new(cluster: &Arc<Cluster>) -> Result<Self, QueryError> {
        let (reader, plan) = (Reader::new(cluster)?, &cluster.ledger.plan);
        let current = cluster.ledger.current();
        let catalog = Catalog {
            coverage: coverage(&reader),
            lexicon: current.lexicon.clone(),
            profiles: current.sources.clone(),
            streams: Arc::default(),
            answer_bytes: plan.budget.answer,
        };
        let timeline = Timeline::new(plan.windows.clone(), reader.roster.now_ms / 1000);
        Ok(Self { reader, catalog, timeline })
    }

    fn members(&self) -> impl Iterator<Item = &Member> {
        self.reader.roster.members.values()
    }

    /// The spans from `start` to the present, from the finest window that has panes for them.
    fn spans(&self, start: i64, step: Option<i64>) -> Result<Vec<Span>, ClusterError> {
        if start == i64::MIN {
            return Ok(vec![Span::Total]);
        }
        let heard = |member: &&Member| member.seen_ms / 1000 >= start - SILENCE_MS / 1000;
        if let Some(member) = self.members().filter(heard).find(|it| it.skew_seconds != 0) {
            let (node, seconds) = (member.name.clone(), member.skew_seconds);
            return Err(ClusterError::Skewed { node, seconds });
        }
        let (windows, now) = (self.timeline.windows(), self.timeline.now);
        let fits = |window: &Window| {
            let is_aligned = |seconds: i64| seconds % window.slide == 0;
            window.start(now) <= start && is_aligned(start) && step.is_none_or(is_aligned)
        };
        let index = windows.iter().position(fits).unwrap_or(windows.len() - 1);
        Ok(Span::since(windows, index, start, now))
    }

    /// The cells from a slice's start to the present.
    fn cells(&self, slice: &Slice, step: Option<i64>) -> Result<Vec<Cell>, QueryError> {
        if slice.needs_history() {
            let lacking = if slice.is_span {
                "history of words, only their WINDOWs (--window)"
            } else {
                "streams"
            };
            return Err(QueryError::NoHistory(lacking));
        }
        let spans = self.spans(slice.times.start, step)?;
        let sources = self.catalog.coverage.numbered_sources().map(|(id, _)| id);
        let chosen = sources.filter(|&source| slice.has_source(source));
        Ok(chosen.flat_map(|source| spans.iter().map(move |&span| Cell { source, span })).collect())
    }

    fn names(&self, cells: &[Cell], kind: &str) -> Vec<String> {
        let source = |cell: &Cell| self.catalog.coverage.source_name(cell.source);
        cells.iter().map(|cell| cell.span.table(source(cell), kind).name).collect()
    }

    /// The tables of one kind, or of all, from a slice's start to the present.
    fn tables(&self, slice: &Slice, kind: Option<Kind>) -> Result<Vec<String>, QueryError> {
        let cells = self.cells(slice, None)?;
        Ok(kinds(kind).flat_map(|kind| self.names(&cells, kind.name())).collect())
    }

    /// A member that does not count this id, or that does not count all ids.
    fn passing_over(&self, id: Option<&str>) -> Option<&Member> {
        let watches = |member: &Member| member.watched_ids.iter().any(|it| Some(&**it) == id);
        self.members().find(|member| member.ids_since.is_none() && !watches(member))
    }
}

impl Counts for Fleet {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// The servers sum from a start to the present, so the second slice is a difference.
    fn scan(
        &self,
        (first, second): (&Slice, Option<&Slice>),
        filter: &Filter,
        visit: &mut Visit<'_>,
    ) -> Result<(), QueryError> {
        let window = self.tables(first, filter.kind)?;
        let both = second.map(|slice| self.tables(slice, filter.kind)).transpose()?;
        Ok(self.reader.scan([&window, &both.unwrap_or_default()], |sums| {
            let mut words: HashMap<Word, [u64; 2]> = HashMap::new();
            for (column, rows) in sums.iter().enumerate() {
                rows.each(|word, count| words.entry(word.into()).or_default()[column] = count)?;
            }
            for (word, [count, all]) in words.iter().filter(|(word, _)| filter.shows(word)) {
                visit(word, [exact(word, *count)?, exact(word, *all)?.saturating_sub(*count)]);
            }
            Ok(())
        })?)
    }

    fn pages(&self, slice: &Slice, filter: Filter) -> Result<Pages, QueryError> {
        let (reader, tables) = (self.reader.clone(), self.tables(slice, filter.kind)?);
        let mut partitions = 0..PARTITIONS;
        Ok(Box::new(move || {
            let mut page = Vec::new();
            while page.is_empty()
                && let Some(partition) = partitions.next()
            {
                for [rows, _] in reader.all(partition..partition + 1, [&tables, &[]])? {
                    rows.each(|word, count| {
                        page.extend(filter.shows(word).then(|| (word.into(), count)))
                    })?;
                }
            }
            all_exact(page)
        }))
    }

    fn uses(&self, slice: &Slice, step: Option<i64>, word: &str) -> Result<Vec<Use>, QueryError> {
        let kind = self.catalog.coverage.tokenizer.kind(word.as_bytes());
        if let Some(member) = self.passing_over(Some(word)).filter(|_| kind == Kind::Id) {
            Err(ClusterError::Uncounted(member.name.clone(), format!("{word:?}")))?;
        }
        let cells = self.cells(slice, step)?;
        let counts =
            self.reader.counts(partition_of(word), &self.names(&cells, kind.name()), word)?;
        exact(word, counts.iter().copied().fold(0, u64::saturating_add))?;
        let used = |(cell, count): (&Cell, u64)| Use {
            source: cell.source,
            from: cell.span.start(),
            count,
            seen: None,
        };
        Ok(cells.iter().zip(counts).map(used).collect())
    }

    fn volumes(
        &self,
        slice: &Slice,
        step: Option<i64>,
        visit: &mut dyn FnMut(&PaneMeta),
    ) -> Result<(), QueryError> {
        let cells = self.cells(slice, step)?;
        let (tables, mut amounts) = (self.names(&cells, AMOUNTS), Vec::new());
        for name in AMOUNT_NAMES {
            amounts.push(self.reader.counts(AMOUNTS_PARTITION, &tables, name)?);
        }
        for (index, cell) in cells.iter().enumerate() {
            let own: Vec<_> = amounts.iter().map(|it| it.get(index).map_or(0, |&n| n)).collect();
            visit(&PaneMeta::words(cell.source, cell.span.start(), Volume::from_amounts(&own)));
        }
        Ok(())
    }

    /// The servers have no streams, so each source stands for its own. Messages and amounts have a
    /// history as far back as the longest window's baseline.
    fn series(
        &self,
        slice: &Slice,
        (class, text): (Class, Option<&str>),
        visit: &mut dyn FnMut(Record<'_>),
    ) -> Result<(), QueryError> {
        let has_minutes = MINUTE % self.timeline.longest().slide == 0;
        let start = if slice.is_span {
            slice.times.start.max(self.timeline.horizon())
        } else {
            slice.times.start
        };
        let panes = Slice {
            times: start..i64::MAX,
            is_span: slice.is_span && !has_minutes,
            ..slice.clone()
        };
        let coverage = &self.catalog.coverage;
        let names: Vec<Arc<str>> =
            coverage.sources.iter().map(|name| name.as_str().into()).collect();
        let mut visit = |source: SourceId, time: i64, own: &str, count| {
            if count > 0 && time < slice.times.end && text.is_none_or(|text| text == own) {
                let stream = &names[usize::from(source.0)];
                visit(Record { text: own, source, stream, counts: &[(time, count)] });
            }
        };
        match class {
            Class::Token(_) => Err(QueryError::NoHistory("streams")),
            Class::Amount => self.volumes(&panes, None, &mut |pane| {
                for (amount, count) in Amount::all().zip(pane.volume.amounts()) {
                    visit(pane.source, pane.from, amount.name(), count);
                }
            }),
            Class::Message => {
                if let Some(member) = self.members().find(|member| !member.messages) {
                    Err(ClusterError::NoMessages(member.name.clone()))?;
                }
                let cells = self.cells(&panes, None)?;
                Ok(self.reader.each(&self.names(&cells, MESSAGES), |table, key, count| {
                    cells
                        .get(table)
                        .into_iter()
                        .for_each(|it| visit(it.source, it.span.start(), key, count));
                })?)
            }
        }
    }

    fn has_streams(&self) -> bool {
        false
    }

    fn kept(&self, _: &Slice) -> Kept {
        let kept = Kept::of(&self.timeline, self.catalog.coverage.created);
        let first_text = self.members().map(|it| it.first_text.unwrap_or(it.created)).min();
        let first_text = first_text.unwrap_or(kept.first_text);
        Kept { since: kept.ceil(self.timeline.horizon()), first_text, ..kept }
    }

    /// A listing shows only what every node counts.
    fn narrow(&self, mut filter: Filter) -> Result<Filter, QueryError> {
        if let Some(member) = self.passing_over(None) {
            if filter.kind == Some(Kind::Id) {
                Err(ClusterError::Uncounted(member.name.clone(), "ids".into()))?;
            }
            let lexicon = Arc::make_mut(&mut filter.lexicon);
            let words = lexicon
                .watched
                .iter()
                .filter(|word| lexicon.tokenizer.kind(word.as_bytes()) != Kind::Id);
            let shared =
                member.watched_ids.iter().filter(|id| self.passing_over(Some(id)).is_none());
            lexicon.watched = words.chain(shared).cloned().collect();
            lexicon.ids = false;
        }
        Ok(filter)
    }

    /// The servers keep no lines, so it is one of this node's.
    fn example(&self, word: &str, source: Option<SourceId>) -> Option<ExampleLine> {
        let ledger = &self.reader.cluster.ledger;
        let own = match source {
            Some(id) => Some(ledger.source_id(self.catalog.coverage.source_name(id))?),
            None => None,
        };
        ledger.published().counts.example(word, own).as_deref().map(ExampleLine::from)
    }

    fn readers(&self) -> BTreeMap<String, SourceStats> {
        let mut sources = BTreeMap::<_, SourceStats>::new();
        for (name, own) in self.members().flat_map(|member| &member.sources) {
            let source = sources.entry(name.clone()).or_default();
            source.lag_bytes += own.lag_bytes;
            source.files += own.files;
            source.active |= own.active;
            for (reason, times) in &own.problems {
                *source.problems.entry(reason.clone()).or_default() += times;
            }
        }
        sources
    }

    fn nodes(&self) -> BTreeMap<String, NodeStats> {
        let now_ms = self.reader.roster.now_ms;
        self.members().map(|member| (member.name.clone(), node_stats(member, now_ms))).collect()
    }

    fn top(&self, slice: &Slice, filter: &Filter, n: usize) -> Result<Vec<Row>, QueryError> {
        let tables = self.tables(slice, filter.kind)?;
        if let Some(rows) = self.reader.top(&tables, filter, n)? {
            return all_exact(rows);
        }
        let mut listing = Listing::new(filter, n, self.catalog.answer_bytes);
        self.reader.scan([&tables, &[]], |[rows, _]| {
            rows.each(|word, count| listing.offer(word, count))
        })?;
        all_exact(listing.finish()?)
    }

    fn distinct(&self, slice: &Slice, filter: &Filter) -> Result<u64, QueryError> {
        let mut words = 0;
        for kind in kinds(filter.kind) {
            if kind == Kind::Id && !filter.lexicon.ids {
                let is_id = |word: &&String| filter.lexicon.tokenizer.kind(word.as_bytes()) == kind;
                for id in filter.lexicon.watched.iter().filter(is_id) {
                    words += u64::from(self.count(slice, id)? > 0);
                }
            } else {
                words += self.reader.distinct(&self.tables(slice, Some(kind))?)?;
            }
        }
        Ok(words)
    }
}

fn kinds(chosen: Option<Kind>) -> impl Iterator<Item = Kind> {
    Kind::ALL.into_iter().filter(move |&kind| chosen.is_none_or(|chosen| chosen == kind))
}

fn all_exact(rows: Vec<Row>) -> Result<Vec<Row>, QueryError> {
    rows.iter().try_for_each(|(word, count)| exact(word, *count).map(drop))?;
    Ok(rows)
}

/// What all members together have counted.
fn coverage(reader: &Reader) -> Coverage {
    let (own, members) = (&reader.cluster.ledger.current().coverage, &reader.roster.members);
    let created = members.values().map(|member| member.created).min().unwrap_or(own.created);
    // What a node has counted from its start has no gap, however late that node joined.
    let for_fleet =
        |since: i64, start: i64| if since > start { since.max(created) } else { created };
    let ids_since: Option<Vec<_>> =
        members.values().map(|it| Some(for_fleet(it.ids_since?, it.created))).collect();
    Coverage {
        tokenizer: own.tokenizer,
        created,
        sources: reader.sources().into_iter().cloned().collect(),
        windows: own
            .windows
            .iter()
            .map(|&(window, since)| (window, for_fleet(since, own.created)))
            .collect(),
        ids_since: ids_since.and_then(|times| times.into_iter().max()),
        ..Coverage::default()
    }
}

fn node_stats(member: &Member, now_ms: i64) -> NodeStats {
    let silence_ms = (now_ms - member.seen_ms).max(0);
    let (state, lag_ms) = match member.stopped {
        true => ("stopped", 0),
        false if silence_ms > SILENCE_MS => ("silent", member.lag_ms + silence_ms),
        false => ("running", member.lag_ms + silence_ms),
    };
    NodeStats {
        state: state.into(),
        last_seen: rfc3339(member.seen_ms / 1000),
        lag_seconds: lag_ms as f64 / 1000.0,
        lag_bytes: member.sources.values().map(|source| source.lag_bytes).sum(),
        clock_skew_seconds: member.skew_seconds,
    }
}
