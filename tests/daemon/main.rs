//! Drives the real binary over real sockets. Tests that need another program are ignored.

mod harness;
mod sockets;
