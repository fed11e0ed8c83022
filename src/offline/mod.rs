//! The commands that read their inputs once, to the end, and stay within a limit on memory.
//!
//! A [`Job`] counts [`Input`]s on all cores into [`FileCounts`], which answers questions through
//! the trait that a daemon has too. What outgrows [`Memory`] is kept as sorted runs in a temporary
//! file.

mod counts;
mod error;
mod events;
mod groups;
mod hdfs;
mod input;
mod job;
mod join;
mod listing;
mod memory;
mod messages;
mod opened;
mod order;
mod pairs;
mod panes;
mod reduce;
mod save;
mod shared_file;
mod sort;
#[cfg(test)]
mod tests;
mod texts;
mod threads;
mod trending;
mod turns;
mod windows;

pub use counts::FileCounts;
pub use error::{InputError, OfflineError, PairsError};
pub use events::{Collection, FileEvents};
pub use hdfs::HdfsPath;
pub use input::{Input, inputs, inputs_within};
pub use job::{EventSink, EventSinks, EventTime, Job, StreamChoice, Subject};
pub use join::{How, Joined, Value, join};
pub use listing::{SortedListing, SortedWords, UnsortedWords};
pub use memory::Memory;
pub use messages::LineMessages;
pub use opened::{Opened, Text};
pub use pairs::{Position, read_pairs};
pub use reduce::sum_pairs;
pub use save::{MOST_PARTITIONS, Part, PartRows, SaveError, SaveTarget};
pub use threads::on_threads;
pub use trending::{NoTrends, WindowTrends};
