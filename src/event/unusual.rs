//! What trended in a window of a timeline, against all that came before it.

use std::ops::Range;

use foldhash::HashMap;

use super::Timeline;
use super::timeline::{Seen, Sweep};
use crate::trend::{Survey, Trend};
use crate::window::{label, rfc3339};

/// A window is as unusual as the scores of this many of its words together.
const WORDS_COMPARED: usize = 10;

/// The words that rose in one window, highest score first.
#[derive(Debug, PartialEq)]
pub struct WindowTrends {
    pub bounds: Range<i64>,
    pub trends: Vec<Trend>,
}

/// Why there is nothing to compare.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoTrends {
    #[error("there is no word to compare")]
    Empty,
    #[error(
        "no baseline: the text starts at {}, and none precedes the {} window; \
         try a shorter --window or a later --at",
        rfc3339(*.first), label(*.length)
    )]
    NoBaseline { first: i64, length: i64 },
    #[error(
        "no text in the window from {}: the text runs from {} to {}; check --at and --timezone",
        rfc3339(*.start), rfc3339(.span.start), rfc3339(.span.end)
    )]
    NoText { start: i64, span: Range<i64> },
}

/// All that precedes a window.
struct Baseline {
    counts: Vec<u64>,
    survey: Survey,
}

impl Baseline {
    fn add(&mut self, seen: &Seen) {
        let count = &mut self.counts[seen.word];
        self.survey.remove_baseline(*count);
        *count += seen.count;
        self.survey.add(0, *count);
    }
}

impl Timeline {
    /// The trends of the oldest window that holds `at`, or else of the most unusual window. That
    /// is `None` if nothing trends in any.
    pub fn trending(
        &self,
        at: Option<i64>,
        limit: usize,
    ) -> Result<Option<WindowTrends>, NoTrends> {
        let span = self.span().ok_or(NoTrends::Empty)?;
        let no_baseline = NoTrends::NoBaseline { first: span.start, length: self.window.length };
        let start = match at {
            Some(at) => self.window.start(at),
            None => match self.most_unusual() {
                None => return Err(no_baseline),
                Some((0.0, _)) => return Ok(None),
                Some((_, start)) => start,
            },
        };
        let (mut sweep, mut baseline) = (Sweep::new(self), self.empty_baseline());
        let bounds = sweep.go_to(start, |seen| baseline.add(seen));
        if sweep.counts.is_empty() {
            return Err(NoTrends::NoText { start, span });
        }
        let mut trends = self.score(&sweep, &baseline, limit).ok_or(no_baseline)?;
        self.add_examples(&mut trends, bounds.clone());
        Ok(Some(WindowTrends { bounds, trends }))
    }

    /// The weight and the start of the heaviest window that has a baseline; the first, in a tie.
    fn most_unusual(&self) -> Option<(f64, i64)> {
        let (mut sweep, mut baseline) = (Sweep::new(self), self.empty_baseline());
        let mut best: Option<(f64, i64)> = None;
        while let Some(bounds) = sweep.advance(|seen| baseline.add(seen)) {
            let Some(trends) = self.score(&sweep, &baseline, WORDS_COMPARED) else { continue };
            let weight = trends.iter().map(|trend| trend.score).sum();
            if best.is_none_or(|(heaviest, _)| weight > heaviest) {
                best = Some((weight, bounds.start));
            }
        }
        best
    }

    fn empty_baseline(&self) -> Baseline {
        Baseline { counts: vec![0; self.words.len()], survey: Survey::default() }
    }

    /// Costs as much as the window has words, however many the baseline has.
    fn score(&self, sweep: &Sweep, baseline: &Baseline, limit: usize) -> Option<Vec<Trend>> {
        let mut survey = baseline.survey.clone();
        for (&word, &count) in &sweep.counts {
            survey.remove_baseline(baseline.counts[word]);
            survey.add(count, baseline.counts[word]);
        }
        let mut scorer = survey.scorer(limit)?;
        for (&word, &count) in &sweep.counts {
            scorer.offer(&self.words[word], count, baseline.counts[word]);
        }
        Some(scorer.finish())
    }

    fn add_examples(&self, trends: &mut [Trend], bounds: Range<i64>) {
        let seen = self.panes.range(bounds).rev().flat_map(|(_, pane)| pane);
        let earliest: HashMap<_, _> =
            seen.map(|seen| (self.words[seen.word].as_str(), seen)).collect();
        for trend in trends {
            let example = earliest.get(trend.word.as_str()).and_then(|seen| seen.example.as_ref());
            trend.example = example.map(|example| example.line());
        }
    }
}
