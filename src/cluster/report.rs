//! The fleet's answers that are maps: its statistics, one word, and counts over time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::answer::{Fleet, SILENCE_MS, tables};
use super::layout::{AMOUNT_NAMES, AMOUNTS, AMOUNTS_PARTITION, Span, partition_of};
use super::reader::exact;
use super::roster::Member;
use super::{Cluster, ClusterError};
use crate::query::{
    Amounts, Covered, History, NodeStats, QueryError, Scope, SourceStats, Stats, Tokens,
    WordReport, resolve,
};
use crate::token::Kind;
use crate::window::rfc3339;

impl Cluster {
    /// All statistics but `distinct_words`. It blocks.
    pub fn quick_stats(self: &Arc<Self>, scope: &Scope) -> Result<Stats, QueryError> {
        Fleet::new(self, scope)?.quick_stats()
    }

    /// Without a window, it spans the longest. It blocks.
    pub fn history(
        self: &Arc<Self>,
        scope: &Scope,
        word: Option<&str>,
    ) -> Result<History, QueryError> {
        let word = word.map(|word| resolve::word(&self.ledger, scope, word)).transpose()?;
        Fleet::new(self, scope)?.history(word.as_deref())
    }
}

impl Fleet {
    /// The fleet keeps neither lines nor the times at which a word was seen.
    pub fn word(&self, word: &str) -> Result<WordReport, QueryError> {
        let (kind, mut windows) = (self.kind_of(word)?, serde_json::Map::new());
        for window in self.timeline.windows() {
            let tables = self.tables(&self.panes(self.cover(window.length)?)?, Some(kind));
            windows.insert(window.label(), self.reader.count(&tables, word)?.into());
        }
        let tables = self.tables(&[Span::Total], Some(kind));
        let totals = self.reader.counts(partition_of(word), &tables, word)?;
        Ok(WordReport {
            word: word.into(),
            kind: kind.name().into(),
            total: totals.iter().copied().fold(0, u64::saturating_add),
            windows,
            sources: self.sources.iter().cloned().zip(totals).collect(),
            ..WordReport::default()
        })
    }

    fn history(&self, word: Option<&str>) -> Result<History, QueryError> {
        let length = self.scope.window.unwrap_or(self.timeline.longest().length);
        let (index, start) = self.cover(length)?;
        let (panes, slide) = (self.panes((index, start))?, self.timeline.windows()[index].slide);
        let series = match word {
            Some(word) => vec![("count", partition_of(word), self.kind_of(word)?.name(), word)],
            None => ["lines", "bytes"].map(|name| (name, AMOUNTS_PARTITION, AMOUNTS, name)).into(),
        };
        let names: Vec<_> = series.iter().map(|series| series.0).collect();
        let sources = self.sources.iter().map(String::as_str);
        let mut history = History::zeros(&self.timeline, length, sources, &names)?;
        for (name, partition, kind, word) in series {
            let all: Vec<_> = self.sources.iter().flat_map(|it| tables(&panes, it, kind)).collect();
            let counts = self.reader.counts(partition, &all, word)?;
            for (source, counts) in self.sources.iter().zip(counts.chunks(panes.len())) {
                for (pane, &count) in (0..).zip(counts) {
                    history.add(source, name, pane * slide, count);
                }
            }
        }
        Ok(history)
    }

    pub fn stats(&self) -> Result<Stats, QueryError> {
        Ok(Stats { distinct_words: self.distinct(&self.spans()?)?, ..self.quick_stats()? })
    }

    fn quick_stats(&self) -> Result<Stats, QueryError> {
        let spans = self.spans()?;
        let mut sources = BTreeMap::new();
        for name in &self.sources {
            let amounts = self.amounts(&tables(&spans, name, AMOUNTS))?;
            let mut source = SourceStats { amounts, ..SourceStats::default() };
            for own in self.members().filter_map(|member| member.sources.get(name)) {
                source.lag_bytes += own.lag_bytes;
                source.files += own.files;
                source.active |= own.active;
                for (reason, times) in &own.problems {
                    *source.problems.entry(reason.clone()).or_default() += times;
                }
            }
            sources.insert(name.clone(), source);
        }
        let all: Vec<_> = self.sources.iter().flat_map(|it| tables(&spans, it, AMOUNTS)).collect();
        let nodes = self.members().map(|member| (member.name.clone(), self.node(member)));
        Ok(Stats {
            amounts: self.amounts(&all)?,
            distinct_words: 0,
            lag_bytes: sources.values().map(|source| source.lag_bytes).sum(),
            sources,
            covered: self.covered(),
            nodes: nodes.collect(),
        })
    }

    fn amounts(&self, tables: &[String]) -> Result<Amounts, ClusterError> {
        let mut found = [0; AMOUNT_NAMES.len()];
        for [rows, _] in self.reader.all(AMOUNTS_PARTITION..AMOUNTS_PARTITION + 1, [tables, &[]])? {
            rows.each(|name, amount| {
                let at = AMOUNT_NAMES.iter().position(|&known| known == name);
                at.into_iter().for_each(|at| found[at] = amount);
            })?;
        }
        AMOUNT_NAMES.iter().zip(found).try_for_each(|(name, it)| exact(name, it).map(drop))?;
        let [lines, bytes, word, number, id] = found;
        Ok(Amounts { lines, bytes, tokens: Tokens { word, number, id } })
    }

    fn distinct(&self, spans: &[Span]) -> Result<u64, QueryError> {
        let (filter, mut words) = (self.filter(None)?, 0);
        for kind in Kind::ALL.into_iter().filter(|&it| filter.kind.is_none_or(|kind| kind == it)) {
            let tables = self.tables(spans, Some(kind));
            if kind == Kind::Id && !filter.lexicon.ids {
                for word in &filter.lexicon.watched {
                    words += u64::from(self.reader.count(&tables, word)? > 0);
                }
            } else {
                words += self.reader.distinct(&tables)?;
            }
        }
        Ok(words)
    }

    fn covered(&self) -> Covered {
        let mut coverage = self.reader.cluster.ledger.coverage.clone();
        coverage.created = self.members().map(|it| it.created).min().unwrap_or(coverage.created);
        coverage.windows.iter_mut().for_each(|window| window.1 = window.1.max(coverage.created));
        let ids_since = self.members().map(|member| member.ids_since).collect::<Option<Vec<_>>>();
        coverage.ids_since = ids_since.and_then(|times| times.into_iter().max());
        (&coverage).into()
    }

    fn node(&self, member: &Member) -> NodeStats {
        let silence_ms = (self.reader.roster.now_ms - member.seen_ms).max(0);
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
}
