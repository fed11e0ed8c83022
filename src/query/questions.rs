//! The questions themselves.

use std::collections::BTreeMap;

use super::answer::{Amounts, Answer, SourceStats, Stats, WordReport};
use super::counts::{Counts, ExampleLine, Pages};
use super::error::QueryError;
use super::history::History;
use super::lines::lines;
use super::messages::{ANY_MESSAGE, ByMessage};
use super::notes::reach;
use super::request::{Kinds, Question, Request, Scope};
use super::scope::{self, cover};
use super::search::search;
use super::trending;
use crate::history::{Amount, Class};
use crate::model::window::rfc3339;
use crate::model::{BACKLOG, Ranking, Row, Seen, Slice, SourceId, Volume};

/// Answers a request. It may block, and may read every word.
pub fn answer(counts: &dyn Counts, request: &Request) -> Result<Answer, QueryError> {
    let (Request { question, scope }, words) = (request, counts);
    if !matches!(question, Question::Trending { .. } | Question::Coverage) {
        scope.refuse_moments()?;
    }
    let has_own_rules = matches!(
        question,
        Question::Trending { .. }
            | Question::Lines { .. }
            | Question::Search { .. }
            | Question::Coverage
    );
    let by_message = if has_own_rules { None } else { by_message(counts, scope)? };
    let counts = by_message.as_ref().map_or(words, |it| it as &dyn Counts);
    let slice = || scope::slice(counts, scope);
    let word = |asked: &str| match &by_message {
        Some(by_message) => Ok(by_message.name(asked)),
        None => scope::word(counts, scope, asked),
    };
    // Where a question about words falls back on lines, one about messages takes all of them.
    let word_or_all = |asked: &Option<String>| {
        asked.as_deref().or(by_message.as_ref().map(|_| ANY_MESSAGE)).map(word).transpose()
    };
    let listing = |glob, n| {
        let filter = scope::filter(counts, scope, glob)?;
        counts.top(&slice()?, &filter, n)
    };
    Ok(match question {
        Question::Count { word: asked } => {
            let word = word(asked)?;
            Answer::Count((word.as_str().into(), counts.count(&slice()?, &word)?))
        }
        Question::Top { n } => Answer::Rows(listing(None, *n)?),
        Question::Find { glob, n } => Answer::Rows(listing(Some(glob), *n)?),
        Question::Word { word: asked } => {
            let mut report = report(counts, scope, word(asked)?)?;
            if let Some(by_message) = &by_message {
                let severities = by_message.meant(asked).into_iter();
                report.severity = severities.map(|it| by_message.messages.severity(it)).max();
                report.kind = Kinds::Message.name().into();
            }
            Answer::Word(report.into())
        }
        Question::Search { text, n } => Answer::Search(search(counts, scope, text, *n)?.into()),
        Question::Lines { word, n } => Answer::Lines(lines(counts, scope, word, *n)?),
        Question::Trending { n } => trending::answer(counts, scope, *n)?,
        Question::Stats => {
            let (filter, slice) = (scope::filter(counts, scope, None)?, slice()?);
            let distinct_words = counts.distinct(&slice, &filter)?;
            let streams = counts.has_streams().then(|| amounts_by_stream(counts, &slice));
            let streams = streams.transpose()?.unwrap_or_default();
            let events =
                by_message.as_ref().map(|it| it.events(&slice)).transpose()?.unwrap_or_default();
            Answer::Stats(
                Stats { distinct_words, events, streams, ..stats(counts, &slice)? }.into(),
            )
        }
        Question::QuickStats => Answer::Stats(stats(counts, &slice()?)?.into()),
        Question::History { word: asked } => {
            Answer::History(history(counts, scope, word_or_all(asked)?, by_message.as_ref())?)
        }
        Question::Streams { .. } if !counts.has_streams() => Err(QueryError::NoHistory("streams"))?,
        Question::Streams { word: asked, n } => {
            let word = word_or_all(asked)?;
            Answer::Streams(streams(counts, &slice()?, word.as_deref(), *n)?)
        }
        Question::Coverage => {
            Answer::Coverage(reach(counts, &trending::without_moment(counts, scope)?)?.into())
        }
    })
}

/// Every word of a scope.
pub fn export(counts: &dyn Counts, scope: &Scope) -> Result<Pages, QueryError> {
    scope.refuse_moments()?;
    let by_message = by_message(counts, scope)?;
    let counts = by_message.as_ref().map_or(counts, |it| it as &dyn Counts);
    let filter = scope::filter(counts, scope, None)?;
    counts.pages(&scope::slice(counts, scope)?, filter)
}

/// The counts with messages in the place of words, if the scope asks for that.
fn by_message<'a>(
    counts: &'a dyn Counts,
    scope: &Scope,
) -> Result<Option<ByMessage<'a>>, QueryError> {
    let is_asked = scope.kind.with_severity(scope.severity)? == Kinds::Message;
    is_asked.then(|| ByMessage::new(counts, scope.severity)).transpose()
}

fn sources<'a>(
    counts: &'a dyn Counts,
    slice: &'a Slice,
) -> impl Iterator<Item = (SourceId, &'a str)> {
    counts.catalog().coverage.numbered_sources().filter(|&(id, _)| slice.has_source(id))
}

/// Each stream's uses of a word, or else its lines.
fn by_stream(
    counts: &dyn Counts,
    slice: &Slice,
    word: Option<&str>,
) -> Result<BTreeMap<String, u64>, QueryError> {
    let token = |word: &str| Class::Token(counts.catalog().lexicon.tokenizer.kind(word.as_bytes()));
    let subject = (word.map_or(Class::Amount, token), word.or(Some(Amount::LINES.name())));
    let mut sums = BTreeMap::<_, u64>::new();
    counts.series(slice, subject, &mut |record| {
        let sum = sums.entry(record.stream.clone()).or_default();
        *sum = sum.saturating_add(record.total());
    })?;
    Ok(sums.into_iter().map(|(name, sum)| (name.to_string(), sum)).collect())
}

fn streams(
    counts: &dyn Counts,
    slice: &Slice,
    word: Option<&str>,
    n: usize,
) -> Result<Vec<Row>, QueryError> {
    let mut ranking = Ranking::new(Some(n));
    by_stream(counts, slice, word)?.iter().for_each(|(name, &sum)| ranking.offer(name, sum));
    Ok(ranking.finish())
}

fn amounts_by_stream(
    counts: &dyn Counts,
    slice: &Slice,
) -> Result<BTreeMap<String, Amounts>, QueryError> {
    let mut volumes = BTreeMap::<_, Volume>::new();
    counts.series(slice, (Class::Amount, None), &mut |record| {
        let volume = Amount::named(record.text).map(|amount| amount.volume(record.total()));
        volumes.entry(record.stream.clone()).or_default().merge(&volume.unwrap_or_default());
    })?;
    Ok(volumes.into_iter().map(|(name, volume)| (name.to_string(), volume.into())).collect())
}

fn report(counts: &dyn Counts, scope: &Scope, word: String) -> Result<WordReport, QueryError> {
    let (coverage, timeline) = (&counts.catalog().coverage, counts.timeline());
    let totals =
        scope::slice(counts, &if scope.has_span() { scope.clone() } else { scope.totals() })?;
    let mut windows = serde_json::Map::new();
    for window in timeline.windows() {
        let times = window.start(timeline.now)..i64::MAX;
        let slice = Slice { times, is_span: false, ..totals.clone() };
        windows.insert(window.label(), counts.count(&slice, &word)?.into());
    }
    let uses = counts.uses(&totals, None, &word)?;
    let mut by_source = vec![0u64; coverage.sources.len()];
    for used in &uses {
        let sum = &mut by_source[usize::from(used.source.0)];
        *sum = sum.saturating_add(used.count);
    }
    let of_source = |(id, name): (SourceId, &str)| (name.into(), by_source[usize::from(id.0)]);
    let seen = uses.iter().filter_map(|used| used.seen).reduce(Seen::union);
    let time = |second: i64| if second == BACKLOG { "backlog".into() } else { rfc3339(second) };
    // Counts that do not know when a word was seen do not know where, either.
    let example = seen.and_then(|_| example(counts, &totals, &word));
    let (example, origin) = example.map(|it| (it.line, it.origin)).unzip();
    let streams = counts.has_streams().then(|| by_stream(counts, &totals, Some(&word)));
    Ok(WordReport {
        kind: coverage.tokenizer.kind(word.as_bytes()).name().into(),
        severity: None,
        total: by_source.iter().copied().fold(0, u64::saturating_add),
        windows,
        sources: sources(counts, &totals).map(of_source).collect(),
        streams: streams.transpose()?.unwrap_or_default(),
        first_seen: seen.map(|seen| time(seen.first)),
        last_seen: seen.map(|seen| time(seen.last)),
        counted_since: coverage.counted_since(&word).map(rfc3339),
        example,
        origin,
        word,
    })
}

/// A line that holds a word. Example lines know their source, but not their stream or their time.
pub(super) fn example(counts: &dyn Counts, slice: &Slice, word: &str) -> Option<ExampleLine> {
    counts.example(word, slice.source).filter(|_| !slice.needs_history())
}

/// All statistics but `distinct_words` and `streams`.
pub(super) fn stats(counts: &dyn Counts, slice: &Slice) -> Result<Stats, QueryError> {
    let (mut all, mut by_source) = (Volume::default(), BTreeMap::<_, Volume>::new());
    counts.volumes(slice, None, &mut |pane| {
        all.merge(&pane.volume);
        by_source.entry(pane.source).or_default().merge(&pane.volume);
    })?;
    let mut readers = counts.readers();
    let of_source = |(id, name): (SourceId, &str)| {
        let amounts = by_source.get(&id).copied().unwrap_or_default().into();
        (name.to_owned(), SourceStats { amounts, ..readers.remove(name).unwrap_or_default() })
    };
    let sources: BTreeMap<_, _> = sources(counts, slice).map(of_source).collect();
    Ok(Stats {
        amounts: all.into(),
        distinct_words: 0,
        events: BTreeMap::new(),
        lag_bytes: sources.values().map(|source| source.lag_bytes).sum(),
        covered: (&counts.catalog().coverage).into(),
        sources,
        streams: BTreeMap::new(),
        nodes: counts.nodes(),
    })
}

fn history(
    counts: &dyn Counts,
    scope: &Scope,
    word: Option<String>,
    by_message: Option<&ByMessage<'_>>,
) -> Result<History, QueryError> {
    let (coverage, timeline) = (&counts.catalog().coverage, counts.timeline());
    let window = scope.window.or((!scope.has_span()).then_some(timeline.longest().length));
    let mut slice = scope::slice(counts, &Scope { window, ..scope.clone() })?;
    if window.is_none() && scope.since.is_none() {
        // The weeks before the first text would only make the steps coarse.
        let kept = counts.kept(&slice);
        let first = kept.floor(kept.first_text.min(slice.times.end - 1));
        slice.times.start = slice.times.start.max(first);
    }
    let times = slice.times.start..slice.times.end.min(timeline.now + 1);
    let step = match window.filter(|_| !slice.is_span) {
        Some(length) => History::step_of_window(cover(timeline, length)?),
        None => History::step_of_span(&times, counts.kept(&slice).step(times.start)),
    };
    let names: &[_] = if word.is_some() { &["count"] } else { &["lines", "bytes"] };
    let chosen = sources(counts, &slice).map(|(_, name)| name);
    let mut history = History::zeros(times, step, chosen, names);
    if let Some(by_message) = by_message.filter(|_| word.as_deref() == Some(ANY_MESSAGE)) {
        by_message.each_record(&slice, &mut |severity, record| {
            let source = coverage.source_name(record.source);
            history.add_events(source, severity, slice.times.start, record.counts);
        })?;
        return Ok(history);
    }
    let step = Some(history.step_seconds);
    let mut add = |source, from: i64, name, amount| {
        history.add(coverage.source_name(source), name, from - slice.times.start, amount)
    };
    match word {
        Some(word) => (counts.uses(&slice, step, &word)?.into_iter())
            .for_each(|used| add(used.source, used.from, "count", used.count)),
        None => counts.volumes(&slice, step, &mut |pane| {
            add(pane.source, pane.from, "lines", pane.volume.lines);
            add(pane.source, pane.from, "bytes", pane.volume.bytes);
        })?,
    }
    Ok(history)
}
