//! Drives the real binary over real sockets. Tests that need another program are ignored.

mod api;
mod cluster;
mod cluster_failures;
mod cluster_servers;
mod event_time;
mod follow;
mod formats;
mod harness;
mod page;
mod prometheus;
mod security;
mod service;
mod sockets;
