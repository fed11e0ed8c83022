//! One request type and one executor, behind the socket, HTTP and the CLI.

mod answer;
mod history;
mod listing;
mod report;
mod request;
pub mod resolve;
mod trending;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub use answer::{
    Amounts, Answer, Covered, Lag, NodeStats, SourceStats, Stats, Tokens, WordReport,
};
pub use history::History;
pub use listing::{Export, closed_window};
pub use request::{
    DEFAULT_ROWS, Kinds, LONGEST_GLOB, MOST_ROWS, QueryError, Question, Request, Scope, parse_rows,
};
pub use resolve::window_of_length;
pub use trending::add_examples;

use crate::counters::View;
use crate::engine::Ledger;
use crate::source::SourceId;

/// How many answers are remembered while the counts stand still.
const REMEMBERED: usize = 16;
/// Longer listings are not remembered.
const REMEMBERED_ROWS: usize = 1000;

/// Answers requests from a ledger.
pub struct Executor {
    pub ledger: Arc<Ledger>,
    lag: Box<dyn Fn() -> BTreeMap<SourceId, Lag> + Send + Sync>,
    /// Answers that took a pass over all words, and the version of the counts that they are for.
    remembered: Mutex<Vec<(u64, Request, Answer)>>,
}

impl Executor {
    pub fn new(
        ledger: Arc<Ledger>,
        lag: impl Fn() -> BTreeMap<SourceId, Lag> + Send + Sync + 'static,
    ) -> Self {
        Self { ledger, lag: Box::new(lag), remembered: Mutex::default() }
    }

    pub fn lag(&self) -> BTreeMap<SourceId, Lag> {
        (self.lag)()
    }

    pub fn sources(&self) -> BTreeMap<String, SourceStats> {
        let stats = report::stats(&self.ledger, &Scope::default(), 0, &self.lag());
        stats.expect("the default scope is valid").sources
    }

    /// The answer, if it can be had at once: without the disk, a scan, or a wait for a batch.
    pub fn answer_at_once(&self, Request { question, scope, .. }: &Request) -> Option<Answer> {
        let ledger = &*self.ledger;
        match question {
            Question::Top { n } if scope.source.is_none() && scope.kind == Kinds::Word => {
                let index = |length| {
                    ledger.coverage.windows.iter().position(|known| known.0.length == length)
                };
                let view = scope
                    .window
                    .map_or(Some(View::TOTALS), |length| index(length).map(View::of_window))?;
                Some(Answer::Rows(ledger.published().boards[view.0].as_ref()?.top(*n)?.to_vec()))
            }
            // Among pairs, it may take the disk to tell how a word is stored.
            Question::Count { word } if !ledger.plan.reads_pairs() => {
                let word = resolve::word(ledger, scope, word).ok()?;
                let counters = ledger.counters.try_read()?;
                let slice = resolve::slice(ledger, &counters.timeline, scope).ok()?;
                listing::cached_count(&counters, &slice, &word).map(Answer::Count)
            }
            _ => None,
        }
    }

    /// May block, and may read every word.
    pub fn answer(&self, request: &Request) -> Result<Answer, QueryError> {
        if let Some(answer) = self.answer_at_once(request) {
            return Ok(answer);
        }
        let (ledger, scope) = (&*self.ledger, &request.scope);
        let listing = |glob, n| {
            listing::top(ledger, scope, &resolve::filter(ledger, scope, glob)?, n).map(Answer::Rows)
        };
        match &request.question {
            Question::Count { word } => {
                listing::count(ledger, scope, &resolve::word(ledger, scope, word)?)
                    .map(Answer::Count)
            }
            Question::Top { n } => self.remembering(request, || listing(None, *n)),
            Question::Find { glob, n } => self.remembering(request, || listing(Some(glob), *n)),
            Question::Trending { n } => trending::trending(ledger, request, *n).map(Answer::Trends),
            Question::Word { word } => Ok(Answer::Word(
                report::word(ledger, request, &resolve::word(ledger, scope, word)?)?.into(),
            )),
            Question::Stats => {
                let count = || {
                    listing::distinct(ledger, scope, &resolve::filter(ledger, scope, None)?)
                        .map(Answer::Count)
                };
                let Answer::Count(distinct) = self.remembering(request, count)? else {
                    unreachable!("it is a count")
                };
                Ok(Answer::Stats(report::stats(ledger, scope, distinct, &self.lag())?.into()))
            }
        }
    }

    fn remembering(
        &self,
        request: &Request,
        answer: impl FnOnce() -> Result<Answer, QueryError>,
    ) -> Result<Answer, QueryError> {
        // The version does not follow windows of other lengths than the configured ones.
        let windows = &self.ledger.coverage.windows;
        if request
            .scope
            .window
            .is_some_and(|length| windows.iter().all(|known| known.0.length != length))
        {
            return answer();
        }
        let version = self.ledger.published().version;
        if let Some((.., known)) =
            self.remembered.lock().iter().find(|known| (known.0, &known.1) == (version, request))
        {
            return Ok(known.clone());
        }
        let answer = answer()?;
        let mut remembered = self.remembered.lock();
        remembered.retain(|known| known.0 >= version);
        if remembered.len() < REMEMBERED
            && !matches!(&answer, Answer::Rows(rows) if rows.len() > REMEMBERED_ROWS)
        {
            remembered.push((version, request.clone(), answer.clone()));
        }
        Ok(answer)
    }
}
