//! The batch loop: chunks are counted by workers, merged into the counters, and committed.
//!
//! A [`Ledger`] is the counters and the store, with time as an argument. An [`Engine`] is the
//! threads around it.

mod batch;
mod committer;
mod compaction;
mod coverage;
mod current;
mod feed;
mod ledger;
mod live;
mod matches;
mod messages;
mod part;
mod part_panes;
mod past;
mod pipeline;
mod pool;
mod process;
mod route;
mod running;
mod tick;
mod timings;
mod upkeep;
mod worker;

pub use batch::Batch;
pub use current::Current;
pub use feed::Committed;
pub use ledger::{Ledger, Resumed};
pub use live::{Activity, Published};
pub use messages::{MessageState, RecentEvents};
pub use part::Part;
pub use past::PastText;
pub use pipeline::Health;
pub use process::{clock, exit_on_panic, return_freed_memory, start_helpers};
pub use running::Engine;
pub use tick::WindowTick;
pub use timings::{Timings, duration_histogram};
pub use worker::Worker;
