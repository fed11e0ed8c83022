//! Reads inputs once, to their end.

mod count;
mod input;
mod join;
mod pairs;

pub use count::count;
pub use input::{Input, InputError, Opened, inputs};
pub use join::{How, Join, Value};
pub use pairs::{PairsError, Position, read_pairs, sum_pairs};
