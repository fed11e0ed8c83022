//! Every count by stream and time.
//!
//! Beside the panes of words, which windows and totals read, each source has a few panes of history
//! for each UTC day. A record there is one word, message or amount, with its counts over that day in
//! a group of streams. As a day ages its counts are summed by the hour, and then lose their times.

mod key;
mod read;
mod series;
mod streams;
mod sum;
mod write;

pub use key::{Amount, Class, Key};
pub use read::{Reader, Record, Selection, up_to_messages};
pub use series::{GROUP, Grid, Placed, Point};
pub use streams::{MOST_STREAMS, Streams};
pub use sum::HistorySum;
pub use write::{HistoryWriter, SUM_LEVEL};

/// Decodes the same bytes as each of history's stored forms, for the fuzzer. It never panics.
pub fn check_forms(bytes: &[u8]) {
    let group = key::read(bytes).map_or(0, |(_, group)| group);
    let _ = series::decode(bytes, (group, 0), drop);
    let _ = Streams::load(&[(group.into(), bytes.into())]);
}
