//! What an engine is asked to run with.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::counters::Allowance;
use crate::store::{Coverage, OpenError, WriteGuard};
use crate::text::{Format, TextRules};
use crate::token::Lexicon;
use crate::window::Window;

/// How one named source is read and counted.
#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub rules: Arc<TextRules>,
    pub lexicon: Arc<Lexicon>,
}

#[derive(Clone)]
pub struct Plan {
    pub state: PathBuf,
    /// What holds for every source.
    pub lexicon: Arc<Lexicon>,
    pub sources: Vec<Profile>,
    /// At least one.
    pub windows: Vec<Window>,
    pub batch: Duration,
    pub workers: usize,
    pub budget: Budget,
    pub examples: bool,
    pub guard: Option<WriteGuard>,
}

/// How `--memory` is shared out, in bytes. What is left covers the program itself, queues, sockets,
/// answers, and tables while they grow.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub cache: usize,
    pub examples: usize,
    /// The workers' tables together. A batch ends early when they are full.
    pub tallies: usize,
    /// Runs that wait for a commit. Reading pauses when they are full.
    pub uncommitted: usize,
    /// Copies of stored runs that are still in a window.
    pub resident_runs: usize,
    pub store_cache: usize,
    /// Unfinished lines of all connections together, and likewise all that is on its way to and
    /// from other clients.
    pub sockets: usize,
    /// Unfinished lines that answers show, of all files and likewise of all connections. As words
    /// they take up to twenty times as much.
    pub shown_text: usize,
}

impl Budget {
    /// Less than this does not hold the program and a useful cache.
    pub const LEAST_MEMORY: usize = 96 << 20;
    const FIXED: usize = 32 << 20;

    /// How many workers `memory` has room for. One chunk of nothing but new words takes some
    /// 10 MiB to count and sort, and all workers together get a fifth of the memory for that.
    pub fn most_workers(memory: usize) -> usize {
        (memory / (48 << 20)).max(1)
    }

    pub fn of(memory: usize) -> Self {
        let percent = |share: usize| memory.saturating_sub(Self::FIXED) / 100 * share;
        Self {
            cache: percent(38),
            examples: percent(5),
            tallies: percent(6),
            uncommitted: percent(3),
            resident_runs: percent(4),
            store_cache: percent(2),
            sockets: percent(7),
            shown_text: percent(3) / 4,
        }
    }
}

impl Plan {
    /// Refuses a state whose counts would mean something else under this plan.
    pub fn accepts(&self, stored: &Coverage) -> Result<(), OpenError> {
        match stored.tokenizer == self.lexicon.tokenizer {
            true => Ok(()),
            false => Err(OpenError::OtherTokenizer {
                folder: self.state.clone(),
                stored: stored.tokenizer.name(),
            }),
        }
    }

    pub fn reads_pairs(&self) -> bool {
        self.sources.iter().any(|source| source.rules.format == Format::Pairs)
    }

    pub(super) fn allowance(&self) -> Allowance {
        Allowance {
            cache_bytes: self.budget.cache,
            // The other half is for the batches on their way.
            example_bytes: self.budget.examples / 2,
            threads: self.workers,
        }
    }

    /// A plan that reads no source and caches nothing.
    pub(super) fn to_inspect(state: &std::path::Path, coverage: &Coverage) -> Self {
        let lexicon = Lexicon {
            tokenizer: coverage.tokenizer,
            ids: coverage.ids_since.is_some(),
            watched: coverage.watched.clone(),
            stopwords: coverage.stopwords.iter().cloned().collect(),
        };
        Self {
            state: state.into(),
            lexicon: Arc::new(lexicon),
            sources: Vec::new(),
            windows: coverage.windows.iter().map(|&(window, _)| window).collect(),
            batch: Duration::ZERO,
            workers: 1,
            budget: Budget::of(0),
            examples: false,
            guard: None,
        }
    }
}
