//! Reads inputs once, to their end.

mod count;
mod input;

pub use count::count;
pub use input::{Input, InputError, Opened, inputs};
