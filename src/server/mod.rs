//! The query socket and HTTP. Both only translate to and from the executor's requests.

mod api;
mod command;
mod events;
mod guard;
pub mod http;
mod ingest;
mod limits;
mod listen;
mod metrics;
mod page;
pub mod parse;
mod reply;
mod room;
mod service;
mod session;
mod subscribe;
mod transaction;

pub use command::Command;
pub use limits::Limits;
pub use listen::{BindError, QueryListener, bind_tcp};
pub use reply::flatten;
pub use service::Service;
