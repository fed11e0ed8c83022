//! A bounded cache of open files. An open file can still be read after it is deleted.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::process::{Resource, getrlimit};

use super::Millis;
use super::record::Identity;
use crate::source::paths::Inode;

/// Descriptors beside the cache: archives being read, a folder being listed, notifications.
const RESERVED: usize = 10;
const MOST_OPEN: u64 = 4096;

pub(super) struct Descriptors {
    open: HashMap<Inode, Descriptor>,
    capacity: usize,
    uses: u64,
}

struct Descriptor {
    file: Arc<File>,
    used_at: Millis,
    /// Orders the uses within one millisecond.
    last_use: u64,
}

impl Descriptors {
    /// Stays within a quarter of what the process may open.
    pub fn new() -> Self {
        let quarter = getrlimit(Resource::Nofile).current.map_or(MOST_OPEN, |limit| limit / 4);
        let capacity = (quarter.min(MOST_OPEN) as usize).saturating_sub(RESERVED).max(2);
        Self { open: HashMap::new(), capacity, uses: 0 }
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn get(&self, inode: Inode) -> Option<&File> {
        self.open.get(&inode).map(|descriptor| &*descriptor.file)
    }

    /// Fails with `NotFound` if the file is closed and `path` no longer leads to it.
    pub fn open(
        &mut self,
        inode: Inode,
        identity: Identity,
        path: &Path,
        now: Millis,
    ) -> io::Result<Arc<File>> {
        self.uses += 1;
        let file = match self.open.get(&inode).map(|descriptor| descriptor.file.clone()) {
            Some(file) => file,
            None if self.make_room() => open_exactly(inode, identity, path)?,
            None => return open_exactly(inode, identity, path),
        };
        self.open
            .insert(inode, Descriptor { file: file.clone(), used_at: now, last_use: self.uses });
        Ok(file)
    }

    pub fn close(&mut self, inode: Inode) {
        self.open.remove(&inode);
    }

    pub fn close_unused_since(&mut self, time: Millis) {
        self.open.retain(|_, descriptor| descriptor.used_at > time || is_deleted(&descriptor.file));
    }

    /// Closes the least recently used eighth, but for deleted files, which could not be reopened.
    fn make_room(&mut self) -> bool {
        if self.open.len() >= self.capacity {
            let mut by_age: Vec<_> =
                self.open.iter().map(|(&inode, open)| (open.last_use, inode)).collect();
            by_age.sort_unstable();
            let closable = by_age.iter().filter(|(_, inode)| !is_deleted(&self.open[inode].file));
            for (_, inode) in closable.take(self.capacity.div_ceil(8)).collect::<Vec<_>>() {
                self.open.remove(inode);
            }
        }
        self.open.len() < self.capacity
    }
}

fn open_exactly(inode: Inode, identity: Identity, path: &Path) -> io::Result<Arc<File>> {
    // The name may lead to a FIFO or a terminal by now.
    let file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let metadata = file.metadata()?;
    let same = Inode::of(&metadata) == inode && Identity::of(&metadata) == identity;
    if same && metadata.is_file() {
        Ok(Arc::new(file))
    } else {
        Err(io::ErrorKind::NotFound.into())
    }
}

fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
}

/// The name that an open file has now, or had when it was deleted. Only Linux tells.
pub(super) fn latest_name(file: &File) -> Option<PathBuf> {
    let link = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    let name = link.as_os_str().as_bytes();
    Some(OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)).into())
}
