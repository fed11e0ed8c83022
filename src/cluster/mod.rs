//! One count for a fleet. Valkey or Redis keeps each node's committed counts and their sum.
//!
//! A [`Publisher`] keeps the servers' copy of this node equal to its store. A [`Cluster`] answers
//! from the sums, once it has seen that they hold every node. `docs/cluster.md` has the key layout.

mod answer;
mod error;
mod forget;
mod layout;
mod link;
mod pace;
mod presence;
mod publisher;
mod reader;
mod report;
mod roster;
mod target;
mod writer;

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

pub use answer::Export;
pub use error::ClusterError;
pub use forget::forget;
pub use publisher::Publisher;
pub use target::{DEFAULT_PREFIX, Server, Target, check_name};

use crate::engine::Ledger;
use link::Link;
use roster::Acquaintances;

/// How this node's publishing goes.
#[derive(Clone, Debug)]
pub struct Status {
    /// Why the last round failed, if it did.
    pub problem: Option<ClusterError>,
    /// All that was committed before this moment is on the servers.
    pub current_as_of: Instant,
    /// One for each word in each table that it was sent to.
    pub counts_sent: u64,
    pub partitions_resent: u64,
    pub failures: u64,
}

/// This node's view of its fleet.
pub struct Cluster {
    target: Target,
    ledger: Arc<Ledger>,
    /// For queries. The publisher has its own, so that neither waits behind the other.
    link: Link,
    acquaintances: Acquaintances,
    status: Mutex<Status>,
}

impl Cluster {
    /// It connects only when it is used.
    pub fn new(target: Target, ledger: Arc<Ledger>) -> Arc<Self> {
        let status = Mutex::new(Status {
            problem: Some(ClusterError::Joining),
            current_as_of: Instant::now(),
            counts_sent: 0,
            partitions_resent: 0,
            failures: 0,
        });
        let link = Link::new(&target);
        Arc::new(Self { target, ledger, link, acquaintances: Acquaintances::default(), status })
    }

    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }
}
