//! The daemon's counts: panes, a cache of their sums, and the snapshots that questions read.
//!
//! One writer at a time changes the [`Counters`] and takes a [`Snapshot`] of them. Nothing here
//! reads a clock.

mod bounds;
mod cache;
mod changes;
mod entry;
mod evict;
mod forgotten;
mod leaderboard;
mod panes;
mod rising;
mod snapshot;
mod state;
mod table;
mod view;

pub use cache::{CacheLimits, Examples};
pub use leaderboard::{LEADERS, Leaders};
pub use panes::{EventKeys, Panes};
pub use rising::Rising;
pub use snapshot::{Overtaken, Snapshot};
pub use state::Counters;
pub use view::View;
