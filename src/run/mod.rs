//! Runs: immutable, sorted lists of words and counts, and the merging that sums them.
//!
//! A word here is any bytes, in the order of bytes. Only the methods that give it as text need UTF-8.
//!
//! A run is a sequence of prefix-compressed blocks. They are in memory, or behind a
//! [`BlockSource`] such as the state or a [`SpillFile`], or in both.

mod block;
pub mod leb128;
mod merge;
mod pane;
mod sorted;
mod spill;
#[cfg(test)]
mod tests;

pub use block::{BadBlock, Block, BlockReader};
pub use merge::{Merge, Sum, Term, Total, sort_prefix};
pub use pane::Pane;
pub use sorted::{BlockSource, Lookup, Run, RunError, RunWriter, new_run_id, reserve_run_ids};
pub use spill::{SpillFile, SpillWriter};
