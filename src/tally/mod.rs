//! One thread's private counts: no lock, atomic or allocation per token.
//!
//! Spans are counted as they are spelled. Case, normal form and kind are worked out once for each
//! distinct spelling, not once for each use.

mod cell_sums;
mod cells;
mod counter;
mod counts;
mod example;
mod frame;
mod long;
mod memory;
mod note;
mod once;
mod partitions;
mod record;
mod short;
mod slots;
mod sums;
mod table;
mod templates;
mod tokens;
mod values;

pub use cells::{CellEntry, MOST_CELLS, Use, sum_by_cell};
pub use counts::{Counts, Entry, Subtotal};
pub use example::Example;
pub use frame::{Router, Target, count_frame};
pub use memory::{Buffer, prefetch};
pub use sums::Sums;
pub use tokens::Tally;

#[cfg(test)]
mod tests;
