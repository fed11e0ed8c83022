//! What an event says, once its header is dropped and its values are masked.
//!
//! Each event has a *key*: its severity and its pattern. A key is a pure function of the event, so
//! keys are counted like words, and their counts add up over workers, restarts and machines. Only
//! when a question is asked does [`Messages`] join the keys that differ in a name.
//!
//! A line first becomes its [`shape`], which is quick. All other rules ([`line`], [`header`],
//! [`mask`], [`role`]) read the shape alone, so [`Namer`] applies them once for each shape.

mod fields;
mod general;
mod header;
mod line;
mod mask;
mod namer;
mod role;
mod severity;
mod shape;
mod shaper;
#[cfg(test)]
mod tests;

pub use general::{MOST_JOINED, Messages};
pub use namer::{KeyId, ShapeId};
pub(super) use namer::{Named, Namer};
pub(super) use role::{Form, Role};
pub(super) use shape::READ_BYTES;
pub use shape::VALUE;
pub use shaper::{Shaped, Shaper};

use crate::model::Severity;

/// What stands for a value in a pattern.
pub const MASK: &str = "<*>";
const REST: &str = "(other messages)";
/// The pattern of a line that has nothing after its header.
pub const NO_TEXT: &str = "(no text)";
/// No key is longer, in bytes.
pub const LONGEST_KEY: usize = 256;

/// Starts a key.
pub(super) fn push_severity(severity: Severity, key: &mut String) {
    key.push(char::from(b'0' + severity as u8));
}

pub fn key_of(severity: Severity, pattern: &str) -> String {
    let mut key = String::with_capacity(pattern.len() + 1);
    push_severity(severity, &mut key);
    key + pattern
}

/// The key under which a daemon sums the events of a severity that are past its limit on keys.
pub fn rest_of(severity: Severity) -> String {
    key_of(severity, REST)
}

pub fn is_rest(key: &str) -> bool {
    pattern_of(key) == REST
}

pub fn severity_of(key: &str) -> Severity {
    let index = key.bytes().next().map(|first| usize::from(first.wrapping_sub(b'0')));
    index.and_then(|index| Severity::ALL.get(index).copied()).unwrap_or_default()
}

pub fn pattern_of(key: &str) -> &str {
    key.get(1..).unwrap_or_default()
}

/// Whether a text is a log. It is not if it has many events, and nearly each has a key of its own,
/// as in prose and chat.
pub fn is_log(events: u64, distinct_keys: u64) -> bool {
    events < 200 || distinct_keys < events - events / 5
}
