//! Follows files through rotation, truncation, compression and restarts. See `docs/tailing.md`.
//!
//! A position belongs to a *generation*: one text, with all the files that hold it. A scan lists
//! the files (`discover`), works out what the unknown ones are (`identify`), and lets go of what is
//! finished (`retire`). Steps then read in turns (`read`). Each of these parts has its own state,
//! and they share a `Context`. [`Tailer`] reads no clock; `thread` gives it the time and wakes it.

mod bytes;
mod catalog;
mod catch_up;
mod clock;
mod compact;
mod context;
mod dating;
mod descriptors;
mod discover;
mod file_id;
mod files;
mod fingerprint;
mod generations;
mod identify;
mod migrate;
pub(super) mod names;
mod naming;
mod notices;
mod outbox;
mod read;
mod record;
mod retire;
mod tailer;
mod thread;
mod unfinished;
mod unpack;
mod watches;

pub use clock::Millis;
pub use discover::Handover;
pub use migrate::migrate_record;
pub use record::{BadRecord, check_record};
pub use tailer::{TailError, TailLimits, TailStatus, Tailer};
pub use thread::TailHandle;
pub use watches::{RelativePath, Watched};
