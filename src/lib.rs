//! Exact word counts over live logs and sockets. `docs/architecture.md` walks through the modules.

pub mod source;
pub mod text;
pub mod token;
