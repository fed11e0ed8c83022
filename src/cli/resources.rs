//! `--workers` and `--memory`, for the commands that read once.

use std::sync::Arc;

use bytesize::ByteSize;
use clap::Args;

use crate::config::{self, ConfigError};
use crate::offline::Memory;

#[derive(Args, Clone, Copy, Debug)]
pub struct WorkersOption {
    /// Threads for reading files, counting and sorting [default: all cores]
    #[arg(long, env = "WORDTIDE_WORKERS", value_name = "N")]
    workers: Option<usize>,
}

impl WorkersOption {
    /// Gives as many as `memory` has room for. Summing, sorting and output then use as many threads.
    pub fn start(self, memory: &Memory) -> Result<usize, ConfigError> {
        let workers = memory.workers(config::workers(self.workers)?);
        if workers != config::workers(None)? {
            // If the threads cannot be had now, sorting tries again for its own.
            let _ = rayon::ThreadPoolBuilder::new().num_threads(workers).build_global();
        }
        Ok(workers)
    }
}

#[derive(Args, Clone, Copy, Debug)]
pub struct MemoryOption {
    /// The most memory to take; the rest goes to a temporary file [default: half of the machine's or the cgroup's]
    #[arg(long, env = "WORDTIDE_MEMORY", value_name = "SIZE", value_parser = parse)]
    memory: Option<usize>,
}

impl MemoryOption {
    pub fn share_out(self) -> Arc<Memory> {
        Memory::new(self.memory)
    }
}

fn parse(text: &str) -> Result<usize, String> {
    let size: ByteSize = text.parse().map_err(|_| "it is not a size, such as 512MiB or 2GB")?;
    match usize::try_from(size.as_u64()).unwrap_or(usize::MAX) {
        ..Memory::LEAST => {
            Err(format!("it is too little: give {}MiB or more", Memory::LEAST >> 20))
        }
        bytes => Ok(bytes),
    }
}
