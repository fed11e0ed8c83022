//! Exact word counts over live logs and sockets. `docs/architecture.md` walks through the modules.

pub mod counters;
pub mod engine;
pub mod event;
pub mod query;
pub mod rank;
pub mod source;
pub mod store;
pub mod tally;
pub mod text;
pub mod token;
pub mod trend;
pub mod window;
