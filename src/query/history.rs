//! Counts over time: of one word, or of all text.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Executor, QueryError, Scope, Stats, report, resolve};
use crate::counters::{Slice, Timeline};
use crate::engine::Ledger;
use crate::store::Label;
use crate::window::rfc3339;

const MOST_STEPS: i64 = 120;

/// Series over one window, by source. The last step is still filling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct History {
    /// When the first step begins.
    pub start: String,
    pub step_seconds: i64,
    pub steps: usize,
    /// Each source's series: `count` for a word, or else `lines` and `bytes`.
    pub sources: BTreeMap<String, BTreeMap<&'static str, Vec<u64>>>,
}

struct Chart<'a> {
    ledger: &'a Ledger,
    slice: Slice,
    history: History,
}

impl Executor {
    /// Without a window, it spans the longest. It may block.
    pub fn history(&self, scope: &Scope, word: Option<&str>) -> Result<History, QueryError> {
        let ledger = &*self.ledger;
        let word = word.map(|word| resolve::word(ledger, scope, word)).transpose()?;
        let counters = ledger.counters.read();
        let names: &[_] = if word.is_some() { &["count"] } else { &["lines", "bytes"] };
        let mut chart = Chart::new(ledger, &counters.timeline, scope, names)?;
        let Some(word) = word else {
            let labels = counters.panes.iter().map(|pane| &pane.label);
            for label in labels.chain(counters.held.labels()) {
                chart.add("lines", label, label.volume.lines);
                chart.add("bytes", label, label.volume.bytes);
            }
            return Ok(chart.history);
        };
        counters.held.uses(&word).for_each(|(label, count)| chart.add("count", label, count));
        let panes = counters.panes.iter().filter(|pane| chart.slice.holds(&pane.label));
        let panes: Vec<_> = panes.cloned().collect();
        drop(counters);
        for pane in panes {
            let count = pane.run.get(&ledger.store, &word)?.map_or(0, |found| found.0);
            chart.add("count", &pane.label, count);
        }
        Ok(chart.history)
    }

    /// The statistics that need no pass over the words: all but `distinct_words`.
    pub fn quick_stats(&self, scope: &Scope) -> Result<Stats, QueryError> {
        report::stats(&self.ledger, scope, 0, &self.lag())
    }
}

impl<'a> Chart<'a> {
    fn new(
        ledger: &'a Ledger,
        timeline: &Timeline,
        scope: &Scope,
        names: &[&'static str],
    ) -> Result<Self, QueryError> {
        let length = scope.window.unwrap_or(timeline.longest().length);
        let slice =
            resolve::slice(ledger, timeline, &Scope { window: Some(length), ..scope.clone() })?;
        let chosen = ledger.sources().filter(|(id, ..)| slice.source.is_none_or(|one| one == *id));
        let history = History::zeros(timeline, length, chosen.map(|source| source.1), names)?;
        Ok(Self { ledger, slice, history })
    }

    fn add(&mut self, name: &str, label: &Label, amount: u64) {
        if self.slice.holds(label) {
            let source = &self.ledger.coverage.sources[usize::from(label.source.0)];
            self.history.add(source, name, label.from - self.slice.times.start, amount);
        }
    }
}

impl History {
    /// A step is a whole number of the window's slides, since no pane straddles a slide.
    pub fn zeros<'a>(
        timeline: &Timeline,
        length: i64,
        sources: impl Iterator<Item = &'a str>,
        names: &[&'static str],
    ) -> Result<Self, QueryError> {
        let window = resolve::cover(timeline, length)?.0;
        let start = window.start(timeline.now);
        let step_seconds = ((window.length - 1) / (window.slide * MOST_STEPS) + 1) * window.slide;
        let steps = ((timeline.now - start) / step_seconds + 1) as usize;
        let zeros: BTreeMap<_, _> = names.iter().map(|&name| (name, vec![0; steps])).collect();
        let sources = sources.map(|name| (name.into(), zeros.clone())).collect();
        Ok(Self { start: rfc3339(start), step_seconds, steps, sources })
    }

    pub fn add(&mut self, source: &str, name: &str, seconds_after_start: i64, amount: u64) {
        if let Some(series) = self.sources.get_mut(source).and_then(|it| it.get_mut(name)) {
            let step = (seconds_after_start / self.step_seconds) as usize;
            let sum = &mut series[step.min(self.steps - 1)];
            *sum = sum.saturating_add(amount);
        }
    }
}
