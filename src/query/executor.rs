//! Answers requests from a ledger's latest snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use super::answer::{Answer, SourceStats};
use super::counts::{Catalog, Counts, Pages};
use super::error::QueryError;
use super::filter::Filter;
use super::live::{Effort, LiveCounts, Remembered};
use super::notes::reach;
use super::paced::Paced;
use super::panes::PaneCounts;
use super::questions::{answer, export, stats};
use super::request::{Kinds, Question, Request, Scope};
use super::scope;
use crate::engine::{Ledger, Published, WindowTick};
use crate::input::Inputs;
use crate::model::{Row, Slice};
use crate::text::Format;

/// A small batch is applied sooner than the panes could be read, so a question gives it this long.
const PATIENCE: Duration = Duration::from_millis(2);

pub struct Executor {
    pub ledger: Arc<Ledger>,
    inputs: Inputs,
    basis: ArcSwap<Basis>,
}

/// What answers rest on until a reload.
struct Basis {
    catalog: Catalog,
    remembered: Remembered,
    paced: Paced,
    reads_pairs: bool,
}

impl Basis {
    fn of(ledger: &Ledger) -> Arc<Self> {
        let current = ledger.current();
        let catalog = Catalog {
            coverage: current.coverage.clone(),
            lexicon: current.lexicon.clone(),
            profiles: current.sources.clone(),
            streams: ledger.streams().clone(),
            answer_bytes: ledger.plan.budget.answer,
        };
        let reads_pairs = current.sources.iter().any(|source| source.rules.format == Format::Pairs);
        Arc::new(Self {
            catalog,
            remembered: Remembered::default(),
            paced: Paced::default(),
            reads_pairs,
        })
    }
}

impl Executor {
    pub fn new(ledger: Arc<Ledger>, inputs: Inputs) -> Self {
        Self { basis: Basis::of(&ledger).into(), ledger, inputs }
    }

    /// Call it once the ledger has [another plan](Ledger::replan).
    pub fn refresh(&self) {
        self.basis.store(Basis::of(&self.ledger));
    }

    /// Runs `read` on the counts as of the last batch.
    pub fn with_counts<T>(&self, read: impl FnOnce(&dyn Counts) -> T) -> T {
        read(&self.counts(&self.basis.load_full(), &self.ledger.published(), Effort::Full))
    }

    /// It may block, and may read every word.
    pub fn answer(&self, request: &Request) -> Result<Answer, QueryError> {
        let asked = Instant::now();
        while self.ledger.published().counts.is_overtaken() && asked.elapsed() < PATIENCE {
            std::thread::sleep(PATIENCE / 4);
        }
        self.with_counts(|counts| answer(counts, own(&request.scope).map(|()| request)?))
    }

    /// The answer, if it can be had at once: without the disk, a scan, or a wait.
    pub fn answer_at_once(&self, Request { question, scope }: &Request) -> Option<Answer> {
        let (basis, published) = (self.basis.load(), self.ledger.published());
        let (counts, snapshot) = (self.counts(&basis, &published, Effort::Full), &published.counts);
        let slice = scope::slice(&counts, scope)
            .ok()
            .filter(|_| !scope.cluster && scope.refuse_moments().is_ok())?;
        match question {
            Question::Top { .. } | Question::Count { .. } if scope.is_of_messages() => None,
            Question::Top { n } if scope.kind == Kinds::Word => {
                Some(Answer::Rows(snapshot.leaders(&slice)?.top(*n)?.to_vec()))
            }
            // Among pairs, it may take the disk to tell how a word is stored.
            Question::Count { word } if !basis.reads_pairs => {
                let word = scope::word(&counts, scope, word).ok()?;
                Some(Answer::Count((word.as_str().into(), snapshot.cached_count(&slice, &word)?)))
            }
            Question::Coverage => Some(Answer::Coverage(reach(&counts, scope).ok()?.into())),
            _ => None,
        }
    }

    /// Answers `TOP` and `TRENDING` about all sources' words at a cost that does not grow with the
    /// vocabulary. A listing ends where its order stops being certain, and trends may be a second old.
    /// Messages do cost more as they grow, so a costly answer about them is given again for a while.
    pub fn glance(&self, published: &Published, request: &Request) -> Result<Answer, QueryError> {
        let basis = self.basis.load_full();
        let work = || answer(&self.counts(&basis, published, Effort::Glance), request);
        if request.scope.is_of_messages() { basis.paced.answer(request, work) } else { work() }
    }

    /// How each source is doing.
    pub fn sources(&self) -> BTreeMap<String, SourceStats> {
        self.with_counts(|counts| stats(counts, &Slice::TOTALS)).unwrap_or_default().sources
    }

    /// The same without the amounts of text, which take a pass over the panes.
    pub fn readers(&self) -> BTreeMap<String, SourceStats> {
        self.with_counts(|counts| counts.readers())
    }

    pub fn export(&self, scope: &Scope) -> Result<Pages, QueryError> {
        self.with_counts(|counts| own(scope).and_then(|()| export(counts, scope)))
    }

    /// The first `n` words of a window that has closed.
    pub fn closed_window(
        &self,
        tick: &WindowTick,
        times: std::ops::Range<i64>,
        n: usize,
    ) -> Result<Vec<Row>, QueryError> {
        let timeline = &self.ledger.published().counts.timeline.clone();
        let catalog = &self.basis.load_full().catalog;
        let counts = PaneCounts { catalog, timeline, panes: &tick.panes };
        let filter = Filter::words(catalog.lexicon.clone());
        counts.top(&Slice { times, ..Slice::TOTALS }, &filter, n)
    }

    fn counts<'a>(
        &'a self,
        basis: &'a Basis,
        published: &'a Published,
        effort: Effort,
    ) -> LiveCounts<'a> {
        let (Basis { catalog, remembered, .. }, inputs) = (basis, &self.inputs);
        LiveCounts {
            catalog,
            published,
            inputs,
            past: &self.ledger.past,
            messages: self.ledger.messages(),
            remembered,
            effort,
        }
    }
}

/// A ledger has only its own daemon's counts.
fn own(scope: &Scope) -> Result<(), QueryError> {
    if scope.cluster { Err(QueryError::NoCluster) } else { Ok(()) }
}
