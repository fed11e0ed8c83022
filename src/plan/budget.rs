//! How `--memory` is shared out.

use crate::model::{Timeline, Window};
use crate::run::Pane;

/// Shares of `--memory`, in bytes. What is left covers the program itself, queues, and tables while
/// they grow.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// For the inputs, the panes and the word cache together. The cache yields to the other two.
    pub shared: usize,
    /// The most of that for the word cache.
    pub cache: usize,
    /// The most of that for what the inputs know of files, and for unpacking archives.
    pub inputs: usize,
    /// The most of that for panes. A configuration that could need more is refused.
    pub panes: usize,
    pub examples: usize,
    /// The most of the shared part for the latest events, which `lines` shows.
    pub events: usize,
    /// How many distinct keys of messages are stored. They take some of the shared part too.
    pub message_keys: usize,
    /// For the workers' tables together. A batch ends early when they are full.
    pub tallies: usize,
    /// So much of what the word cache leaves of the shared part is never lent to those tables.
    pub unlent: usize,
    /// For the runs and cursors that wait for a commit. Reading pauses when it is full.
    pub uncommitted: usize,
    /// For runs that only the journal has, and for copies of stored runs that are in a window.
    pub resident_runs: usize,
    pub store_cache: usize,
    /// For the unfinished lines of all connections together. As much again is for all that is on
    /// its way to and from other clients.
    pub sockets: usize,
    /// For the unfinished lines of all files that answers show, and as much again for those of all
    /// connections. As panes they take several times as much, which the word cache yields.
    pub shown_text: usize,
    /// For the rows of one answer. It holds 100,000 words of up to 24 bytes at any `--memory`.
    pub answer: usize,
    /// While the process holds more than this beside its code, it keeps no freed memory for reuse.
    pub slack_until: usize,
}

impl Budget {
    /// Less than this does not hold the program and a useful cache.
    pub const LEAST_MEMORY: usize = 96 << 20;
    const FIXED: usize = 32 << 20;
    const PANES_PERCENT: usize = 30;

    /// How many workers `memory` has room for. One chunk of nothing but new words takes some
    /// 15 MiB to count and sort, and all workers together get a third of what is shared out for that.
    pub fn most_workers(memory: usize) -> usize {
        (memory.saturating_sub(Self::FIXED) / (48 << 20)).max(1)
    }

    pub fn of(memory: usize) -> Self {
        let percent = |share: usize| memory.saturating_sub(Self::FIXED) / 100 * share;
        Self {
            shared: percent(62),
            cache: percent(44).saturating_sub(11 << 20),
            inputs: percent(58),
            panes: percent(Self::PANES_PERCENT),
            examples: percent(5),
            events: percent(3),
            message_keys: (memory >> 20) * 100,
            tallies: percent(6),
            unlent: 16 << 20,
            uncommitted: percent(3),
            resident_runs: percent(5),
            store_cache: percent(2),
            sockets: percent(7),
            shown_text: percent(3) / 4,
            answer: percent(5),
            slack_until: percent(75),
        }
    }

    /// The budget with room for what each worker after the first takes beside its tables.
    pub fn with_workers(self, workers: usize) -> Self {
        let taken = workers.saturating_sub(1) * (12 << 20);
        Self { cache: self.cache.saturating_sub(taken), unlent: self.unlent + taken, ..self }
    }

    /// The budget with room set aside for the panes of so many busy sources. The error is the
    /// `--memory` that they need.
    pub fn with_panes(self, sources: usize, windows: &[Window]) -> Result<Self, usize> {
        let needed = sources * Timeline::new(windows.into(), 0).cells() * Pane::BYTES;
        if needed > self.panes {
            return Err(Self::FIXED + needed.div_ceil(Self::PANES_PERCENT) * 100);
        }
        let spare = (self.shared - self.inputs) / 2;
        Ok(Self { inputs: self.inputs - needed.saturating_sub(spare), ..self })
    }
}
