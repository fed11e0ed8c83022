//! Drives the real binary over real sockets. Tests that need another program are ignored.

mod api;
mod event_time;
mod follow;
mod formats;
mod harness;
mod page;
mod prometheus;
mod security;
mod service;
mod sockets;
