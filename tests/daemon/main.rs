//! Drives the real binary over real sockets. Tests that need another program are ignored.

mod api;
mod cluster;
mod cluster_failures;
mod cluster_servers;
mod commands;
mod config;
mod event_time;
mod follow;
mod formats;
mod harness;
mod hdfs;
mod ingest;
mod join;
mod notebook;
mod page;
mod pairs;
mod prometheus;
mod protocol;
mod save;
mod security;
mod service;
mod sockets;
mod spark;
mod state;
mod words;
