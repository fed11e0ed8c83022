//! The tailer on real files, stepped by hand under virtual time.

mod archives;
mod discovery;
mod disk;
mod lookalikes;
mod model;
mod paths;
mod restoring;
mod rig;
mod rotation;
mod sinks;
mod stamps;
mod thread;
