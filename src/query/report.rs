//! The answers that are maps: one word, and the daemon's statistics.

use std::collections::BTreeMap;

use super::{Lag, QueryError, Request, Scope, SourceStats, Stats, WordReport, resolve};
use crate::counters::{Slice, View};
use crate::engine::Ledger;
use crate::source::SourceId;
use crate::store::{BACKLOG, Seen};
use crate::tally::Example;
use crate::trend::HIDDEN_LINE;
use crate::window::rfc3339;

/// An example's line, or why this client may not see it.
pub fn shown_example(example: &Example, trusted: bool) -> Result<String, &'static str> {
    if example.origin.private && !trusted { Err(HIDDEN_LINE) } else { Ok(example.line()) }
}

/// Reads the runs and not the cache, since only they know when a word was seen.
pub fn word(ledger: &Ledger, request: &Request, word: &str) -> Result<WordReport, QueryError> {
    let counters = ledger.counters.read();
    let (panes, timeline, example) =
        (counters.panes.clone(), counters.timeline.clone(), counters.cache.example(word));
    let mut uses: Vec<_> = counters
        .held
        .uses(word)
        .map(|(&label, count)| (label, count, Seen::at(label.from)))
        .collect();
    let slices: Vec<_> =
        (0..timeline.windows().len()).map(|index| counters.slice(View::of_window(index))).collect();
    drop(counters);
    for pane in panes {
        uses.extend(
            pane.run.get(&ledger.store, word)?.map(|(count, seen)| (pane.label, count, seen)),
        );
    }
    let chosen =
        resolve::slice(ledger, &timeline, &Scope { window: None, ..request.scope.clone() })?;
    // A line does not say which source it came from, so it must be the only one possible.
    let example = example.filter(|_| uses.iter().all(|(label, ..)| chosen.holds(label)));
    uses.retain(|(label, ..)| chosen.holds(label));

    let sum = |slice: &Slice| {
        uses.iter()
            .filter(|(label, ..)| slice.holds(label))
            .fold(0u64, |sum, used| sum.saturating_add(used.1))
    };
    let of_source = |id| sum(&Slice { source: Some(id), ..Slice::EVERYTHING });
    let seen = uses.iter().map(|used| used.2).reduce(Seen::union);
    let time = |second: i64| if second == BACKLOG { "backlog".into() } else { rfc3339(second) };
    let kind = ledger.plan.lexicon.tokenizer.kind(word.as_bytes());
    let shown = example.as_ref().map(|example| shown_example(example, request.trusted));
    Ok(WordReport {
        word: word.into(),
        kind: kind.name().into(),
        total: sum(&Slice::EVERYTHING),
        windows: timeline
            .windows()
            .iter()
            .zip(&slices)
            .map(|(window, slice)| (window.label(), sum(slice).into()))
            .collect(),
        sources: ledger
            .sources()
            .filter(|&(id, ..)| chosen.source.is_none_or(|source| source == id))
            .map(|(id, name, _)| (name.into(), of_source(id)))
            .collect(),
        first_seen: seen.map(|seen| time(seen.first)),
        last_seen: seen.map(|seen| time(seen.last)),
        counted_since: ledger.coverage.counted_since(word).map(rfc3339),
        origin: example
            .filter(|_| matches!(shown, Some(Ok(_))))
            .map(|example| example.origin.name.clone()),
        example_hidden: shown.clone().and_then(Result::err).map(Into::into),
        example: shown.and_then(Result::ok),
    })
}

pub fn stats(
    ledger: &Ledger,
    scope: &Scope,
    distinct_words: u64,
    lag: &BTreeMap<SourceId, Lag>,
) -> Result<Stats, QueryError> {
    let counters = ledger.counters.read();
    let (slice, published) =
        (resolve::slice(ledger, &counters.timeline, scope)?, ledger.published());
    let source_stats = |id: SourceId, active: bool| {
        let lag = lag.get(&id).copied().unwrap_or_default();
        let problems =
            published.activity.get(&id).into_iter().flat_map(|activity| activity.problems.iter());
        SourceStats {
            amounts: counters.volume(&Slice { source: Some(id), ..slice.clone() }).into(),
            lag_bytes: lag.bytes,
            files: lag.files,
            active,
            problems: problems.map(|(problem, times)| (problem.label().into(), times)).collect(),
        }
    };
    let chosen =
        ledger.sources().filter(|&(id, ..)| slice.source.is_none_or(|source| source == id));
    let sources: BTreeMap<_, _> =
        chosen.map(|(id, name, active)| (name.to_owned(), source_stats(id, active))).collect();
    Ok(Stats {
        amounts: counters.volume(&slice).into(),
        distinct_words,
        lag_bytes: sources.values().map(|source| source.lag_bytes).sum(),
        covered: (&ledger.coverage).into(),
        sources,
        nodes: BTreeMap::new(),
    })
}
