//! What rose in a window, against what is retained from before it.

use super::listing::exact_view;
use super::report::shown_example;
use super::{QueryError, Request, Scope, resolve};
use crate::counters::{Counters, Filter, Slice, View};
use crate::engine::Ledger;
use crate::store::{Merge, StoreError};
use crate::trend::{Survey, Trend};
use crate::window::label;

/// Gives a visitor each word with its counts in the window and in the baseline.
type Pass<'a> = dyn Fn(&mut dyn FnMut(&str, u64, u64)) -> Result<(), StoreError> + 'a;

pub fn trending(ledger: &Ledger, request: &Request, n: usize) -> Result<Vec<Trend>, QueryError> {
    let filter = resolve::filter(ledger, &request.scope, None)?;
    let counters = ledger.counters.read();
    let timeline = &counters.timeline;
    let length = request.scope.window.unwrap_or(timeline.windows()[0].length);
    let window =
        resolve::slice(ledger, timeline, &Scope { window: Some(length), ..request.scope.clone() })?;
    let longest = Slice { source: window.source, ..counters.slice(View(timeline.windows().len())) };
    // The longest window is compared with as long a time before it.
    let inside = window.view != longest.view && longest.times.start < window.times.start;
    let since = if inside { longest.times.start } else { timeline.horizon() };
    let baseline = Slice { times: since..window.times.start, view: None, source: window.source };

    let views =
        exact_view(&counters, &window).zip(exact_view(&counters, &longest)).filter(|_| inside);
    let scored = if let Some(views) = views {
        let scored = score(&filter, n, &|visit| {
            cached_pass(&counters, views, [&window, &baseline], visit);
            Ok(())
        });
        drop(counters);
        scored
    } else {
        let (store, runs) = (&ledger.store, [counters.runs(&window), counters.runs(&baseline)]);
        drop(counters);
        score(&filter, n, &|visit| {
            Merge::new(store, &runs[0], &runs[1])?
                .for_each(store, |sum| visit(sum.word, sum.counts[0], sum.counts[1]))
        })
    };
    let mut trends = scored?.ok_or_else(|| QueryError::NoBaseline(label(length)))?;
    add_examples(ledger, request, &mut trends);
    Ok(trends)
}

pub fn add_examples(ledger: &Ledger, request: &Request, trends: &mut [Trend]) {
    let counters = ledger.counters.read();
    for trend in trends {
        let example = counters.cache.example(&trend.word);
        trend.example = example
            .map(|example| shown_example(&example, request.trusted).unwrap_or_else(Into::into));
    }
}

fn score(filter: &Filter, n: usize, pass: &Pass<'_>) -> Result<Option<Vec<Trend>>, StoreError> {
    let mut survey = Survey::default();
    pass(&mut |word, count, baseline| {
        if filter.shows(word) {
            survey.add(count, baseline);
        }
    })?;
    let Some(mut scorer) = survey.scorer(n) else { return Ok(None) };
    pass(&mut |word, count, baseline| {
        if count > 0 && filter.shows(word) {
            scorer.offer(word, count, baseline);
        }
    })?;
    Ok(Some(scorer.finish()))
}

/// The baseline is the longest window less this one.
fn cached_pass(
    counters: &Counters,
    views: (View, View),
    slices: [&Slice; 2],
    visit: &mut dyn FnMut(&str, u64, u64),
) {
    let (cache, source) = (&counters.cache, slices[0].source);
    let both = Slice { times: slices[1].times.start..i64::MAX, view: None, source };
    let mut with_held = |word: &str, count: u64, all: u64| {
        let [held, held_before] = slices.map(|slice| counters.held.count(word, slice));
        let before = all.saturating_sub(count).saturating_add(held_before);
        visit(word, count.saturating_add(held), before);
    };
    cache.scan(|word, entry| {
        let all = cache.sum(entry, views.1, source);
        if all > 0 {
            with_held(word, cache.sum(entry, views.0, source), all);
        }
    });
    let only_held =
        counters.held.rows(&both).filter(|(word, _)| cache.count(word, views.1, source) == 0);
    only_held.for_each(|(word, _)| with_held(word, 0, 0));
}
