//! Answers requests whose scope is the fleet. Windows stand where the servers' clock puts them,
//! so every node gives the same answer.

use std::collections::HashMap;
use std::sync::Arc;

use super::layout::{PARTITIONS, Span};
use super::reader::{Reader, exact};
use super::roster::Member;
use super::{Cluster, ClusterError};
use crate::counters::{Filter, Timeline};
use crate::query::{Answer, QueryError, Question, Request, Scope, add_examples, resolve};
use crate::rank::{Row, Word};
use crate::token::Kind;
use crate::trend::{LEAST_COUNT, Survey, Trend};
use crate::window::label;

/// The most words that are frequent enough to trend, and are kept until all have been surveyed.
const MOST_CANDIDATES: usize = 500_000;
/// A node that has not been heard from for this long is shown as silent.
pub const SILENCE_MS: i64 = 5000;

impl Cluster {
    /// It blocks.
    pub fn answer(self: &Arc<Self>, request: &Request) -> Result<Answer, QueryError> {
        let scope = &request.scope;
        let fleet = || Fleet::new(self, scope);
        Ok(match &request.question {
            Question::Count { word } => {
                let word = resolve::word(&self.ledger, scope, word)?;
                Answer::Count(fleet()?.count(&word)?)
            }
            Question::Top { n } => Answer::Rows(fleet()?.top(None, *n)?),
            Question::Find { glob, n } => Answer::Rows(fleet()?.top(Some(glob), *n)?),
            Question::Trending { n } => {
                let mut trends = fleet()?.trending(*n)?;
                add_examples(&self.ledger, request, &mut trends);
                Answer::Trends(trends)
            }
            Question::Stats => Answer::Stats(fleet()?.stats()?.into()),
            Question::Word { word } => {
                let word = resolve::word(&self.ledger, scope, word)?;
                Answer::Word(fleet()?.word(&word)?.into())
            }
        })
    }
}

/// A reader, and the scope that it is asked about.
pub struct Fleet {
    pub reader: Reader,
    pub scope: Scope,
    pub sources: Vec<String>,
    pub timeline: Timeline,
}

impl Fleet {
    pub fn new(cluster: &Arc<Cluster>, scope: &Scope) -> Result<Self, QueryError> {
        let reader = Reader::new(cluster)?;
        let known: Vec<_> = reader.sources().into_iter().cloned().collect();
        let sources = match &scope.source {
            Some(source) if known.contains(source) => vec![source.clone()],
            Some(source) => return Err(QueryError::UnknownSource(source.clone(), known)),
            None => known,
        };
        let windows = cluster.ledger.coverage.windows.iter().map(|known| known.0).collect();
        let timeline = Timeline::new(windows, reader.roster.now_ms / 1000);
        Ok(Self { reader, scope: scope.clone(), sources, timeline })
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.reader.roster.members.values()
    }

    /// Which configured window answers for a length, and from when.
    pub fn cover(&self, length: i64) -> Result<(usize, i64), QueryError> {
        let (window, index) = resolve::cover(&self.timeline, length)?;
        Ok((index, window.start(self.timeline.now)))
    }

    pub fn panes(&self, (index, start): (usize, i64)) -> Result<Vec<Span>, ClusterError> {
        let heard = |member: &&Member| member.seen_ms / 1000 >= start - SILENCE_MS / 1000;
        match self.members().filter(heard).find(|member| member.skew_seconds != 0) {
            Some(Member { name, skew_seconds, .. }) => {
                Err(ClusterError::Skewed { node: name.clone(), seconds: *skew_seconds })
            }
            None => Ok(Span::since(self.timeline.windows(), index, start, self.timeline.now)),
        }
    }

    pub fn spans(&self) -> Result<Vec<Span>, QueryError> {
        let Some(length) = self.scope.window else { return Ok(vec![Span::Total]) };
        Ok(self.panes(self.cover(length)?)?)
    }

    pub fn tables(&self, spans: &[Span], kind: Option<Kind>) -> Vec<String> {
        let kinds = Kind::ALL.into_iter().filter(|&each| kind.is_none_or(|kind| kind == each));
        let of_kind =
            |kind: Kind| self.sources.iter().flat_map(move |it| tables(spans, it, kind.name()));
        kinds.flat_map(of_kind).collect()
    }

    /// A member that does not count this id, or all ids.
    fn passing_over(&self, id: Option<&str>) -> Option<&Member> {
        let watches = |member: &Member| member.watched_ids.iter().any(|it| Some(&**it) == id);
        self.members().find(|member| member.ids_since.is_none() && !watches(member))
    }

    /// It shows only what every node counts.
    pub fn filter(&self, glob: Option<&str>) -> Result<Filter, QueryError> {
        let mut filter = resolve::filter(&self.reader.cluster.ledger, &self.scope, glob)?;
        if let Some(member) = self.passing_over(None) {
            if filter.kind == Some(Kind::Id) {
                Err(ClusterError::Uncounted(member.name.clone(), "ids".into()))?;
            }
            let lexicon = Arc::make_mut(&mut filter.lexicon);
            lexicon.watched.retain(|word| lexicon.tokenizer.kind(word.as_bytes()) != Kind::Id);
            let shared =
                member.watched_ids.iter().filter(|id| self.passing_over(Some(id)).is_none());
            lexicon.watched.extend(shared.cloned());
            lexicon.ids = false;
        }
        Ok(filter)
    }

    /// It fails for a word that some node does not count.
    pub fn kind_of(&self, word: &str) -> Result<Kind, QueryError> {
        let kind = self.reader.cluster.ledger.coverage.tokenizer.kind(word.as_bytes());
        if let Some(member) = self.passing_over(Some(word)).filter(|_| kind == Kind::Id) {
            Err(ClusterError::Uncounted(member.name.clone(), format!("{word:?}")))?;
        }
        Ok(kind)
    }

    fn count(&self, word: &str) -> Result<u64, QueryError> {
        Ok(self.reader.count(&self.tables(&self.spans()?, Some(self.kind_of(word)?)), word)?)
    }

    fn top(&self, glob: Option<&str>, n: usize) -> Result<Vec<Row>, QueryError> {
        let filter = self.filter(glob)?;
        Ok(all_exact(self.reader.top(&self.tables(&self.spans()?, filter.kind), &filter, n)?)?)
    }

    /// The baseline is what the longest window's panes hold beside the window itself.
    fn trending(&self, n: usize) -> Result<Vec<Trend>, QueryError> {
        let (filter, timeline) = (self.filter(None)?, &self.timeline);
        let length = self.scope.window.unwrap_or(timeline.windows()[0].length);
        let (window, longest) = (self.cover(length)?, timeline.windows().len() - 1);
        let since = Some(timeline.start(longest)).filter(|&start| start < window.1);
        let both = (longest, since.unwrap_or(timeline.horizon()));
        let [window, both] =
            [self.panes(window)?, self.panes(both)?].map(|it| self.tables(&it, filter.kind));

        let (mut survey, mut candidates) = (Survey::default(), Vec::new());
        self.reader.scan([&window, &both], |sums| {
            let mut words: HashMap<Word, [u64; 2]> = HashMap::new();
            for (column, rows) in sums.iter().enumerate() {
                rows.each(|word, count| words.entry(word.into()).or_default()[column] = count)?;
            }
            for (word, [count, all]) in words.into_iter().filter(|(word, _)| filter.shows(word)) {
                let baseline = exact(&word, all)?.saturating_sub(count);
                survey.add(count, baseline);
                candidates.extend((count >= LEAST_COUNT).then_some((word, count, baseline)));
            }
            if candidates.len() > MOST_CANDIDATES { Err(ClusterError::TooLarge) } else { Ok(()) }
        })?;
        let mut scorer = survey.scorer(n).ok_or_else(|| QueryError::NoBaseline(label(length)))?;
        candidates.iter().for_each(|(word, count, baseline)| scorer.offer(word, *count, *baseline));
        Ok(scorer.finish())
    }
}

pub fn tables(spans: &[Span], source: &str, kind: &str) -> Vec<String> {
    spans.iter().map(|span| span.table(source, kind).name).collect()
}

fn all_exact(rows: Vec<Row>) -> Result<Vec<Row>, ClusterError> {
    rows.iter().try_for_each(|(word, count)| exact(word, *count).map(drop))?;
    Ok(rows)
}

/// Every word of a scope, a partition at a time.
pub struct Export {
    fleet: Fleet,
    filter: Filter,
    partitions: std::ops::Range<usize>,
}

impl Export {
    pub fn begin(cluster: &Arc<Cluster>, scope: &Scope) -> Result<Self, QueryError> {
        let fleet = Fleet::new(cluster, scope)?;
        Ok(Self { filter: fleet.filter(None)?, fleet, partitions: 0..PARTITIONS })
    }

    /// An empty page is the end.
    pub fn page(&mut self) -> Result<Vec<Row>, QueryError> {
        let Self { fleet, filter, partitions } = self;
        let (tables, mut page) = (fleet.tables(&fleet.spans()?, filter.kind), Vec::new());
        while page.is_empty()
            && let Some(partition) = partitions.next()
        {
            for [rows, _] in fleet.reader.all(partition..partition + 1, [&tables, &[]])? {
                rows.each(|word, count| {
                    page.extend(filter.shows(word).then(|| (word.into(), count)))
                })?;
            }
        }
        Ok(all_exact(page)?)
    }
}
