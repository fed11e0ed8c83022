//! The state folder: its lock and its files.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::OpenError;

const DATABASE: &str = "counts.redb";
/// A database gets its real name only once it is complete, so an empty file is always damage.
const UNFINISHED: &str = "counts.redb.new";

/// A state folder that no other process can use while this lives.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    handle: File,
}

impl Folder {
    /// Locks the folder, which is made if need be.
    pub fn create(path: &Path) -> Result<Self, OpenError> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .map_err(|error| unusable(path, error))?;
        Self::lock(path)
    }

    /// Locks a folder that already holds a state.
    pub fn existing(path: &Path) -> Result<Self, OpenError> {
        match path.join(DATABASE).try_exists() {
            Ok(true) => Self::lock(path),
            Ok(false) => Err(OpenError::Absent(path.into())),
            Err(error) => Err(unusable(path, error)),
        }
    }

    fn lock(path: &Path) -> Result<Self, OpenError> {
        let handle = File::open(path).map_err(|error| unusable(path, error))?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), handle }),
            Err(TryLockError::WouldBlock) => Err(OpenError::InUse(path.into())),
            Err(TryLockError::Error(error)) => Err(unusable(path, error)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Deletes the state, and nothing else that the folder holds.
    pub fn clear(self) -> Result<(), OpenError> {
        fs::remove_file(self.path.join(DATABASE)).map_err(|error| self.unusable(error))
    }

    pub(super) fn database(&self, writable: bool) -> io::Result<File> {
        OpenOptions::new().read(true).write(writable).open(self.path.join(DATABASE))
    }

    pub(super) fn begin_database(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(true).mode(0o600);
        options.open(self.path.join(UNFINISHED))
    }

    pub(super) fn finish_database(&self) -> io::Result<()> {
        fs::rename(self.path.join(UNFINISHED), self.path.join(DATABASE))?;
        self.handle.sync_all()
    }

    pub fn unusable(&self, cause: impl ToString) -> OpenError {
        unusable(&self.path, cause)
    }

    pub fn damaged(&self, cause: impl ToString) -> OpenError {
        OpenError::Damaged { folder: self.path.clone(), cause: cause.to_string() }
    }
}

/// A child process between its fork and its exec shares the descriptor, so closing is not enough.
impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.handle.unlock();
    }
}

fn unusable(path: &Path, cause: impl ToString) -> OpenError {
    OpenError::Unusable { folder: path.into(), cause: cause.to_string() }
}
