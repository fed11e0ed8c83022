//! What has been committed, for one follower that must never hold up a commit.

use crossbeam_channel::{Receiver, Sender};

use super::Ledger;
use crate::counters::Pane;

/// The counts as of the last commit. Held text is no part of them.
pub struct Committed {
    pub panes: Vec<Pane>,
    /// What was added since the last look. `None` if that was too much to keep, or if stamps have
    /// moved since.
    pub added: Option<Vec<Pane>>,
}

pub(super) struct Feed {
    added: Option<Vec<Pane>>,
    steps_back: u64,
    bell: Sender<()>,
}

impl Feed {
    /// Notes the panes that a commit has stored, as long as they fit in `room` bytes.
    pub fn add(&mut self, panes: Vec<Pane>, room: usize) {
        self.added.iter_mut().for_each(|added| added.extend_from_slice(&panes));
        let bytes = |pane: &Pane| pane.run.bytes + PANE_OVERHEAD_BYTES;
        self.added.take_if(|added| added.iter().map(bytes).sum::<u64>() > room as u64);
        let _ = self.bell.try_send(());
    }
}

/// What a pane takes beside its blocks' bytes, roughly.
const PANE_OVERHEAD_BYTES: u64 = 512;

impl Ledger {
    /// Starts keeping what commits add. The channel rings after a commit.
    pub fn follow(&self) -> Receiver<()> {
        let (bell, rung) = crossbeam_channel::bounded(1);
        self.archivist.lock().feed = Some(Feed { added: None, steps_back: 0, bell });
        rung
    }

    /// It waits for a commit that is under way.
    pub fn committed(&self) -> Committed {
        let mut archivist = self.archivist.lock();
        let counters = self.counters.read();
        let added = archivist.feed.as_mut().and_then(|feed| {
            let steps_back = std::mem::replace(&mut feed.steps_back, counters.steps_back);
            feed.added.replace(Vec::new()).filter(|_| steps_back == counters.steps_back)
        });
        let panes = counters.panes.iter().filter(|pane| pane.stored).cloned().collect();
        Committed { panes, added }
    }
}
