//! The durable state: runs of counts and read positions, in one redb file.

mod block;
mod disk;
mod error;
mod folder;
mod manifest;
mod merge;
mod run;
mod tables;

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use redb::{Builder, Database, ReadTransaction, ReadableDatabase};

pub use block::{BadBlock, Block, BlockReader, Seen};
pub use disk::WriteGuard;
use disk::{Disk, Shadow};
pub use error::{OpenError, StoreError};
pub use folder::Folder;
pub use manifest::{BACKLOG, Coverage, HeldWords, Label, Listed, Manifest, Volume};
pub use merge::{Merge, Sum, sort_prefix};
pub use run::{Run, RunWriter, new_run_id};
pub use tables::Changes;

/// The version of all that is stored, the tailer's records included.
pub const FORMAT: u32 = 1;

/// What a store held when it was opened.
#[derive(Debug)]
pub struct Contents {
    pub coverage: Coverage,
    pub manifest: Manifest,
    pub positions: Vec<(u64, Vec<u8>)>,
    /// By the key of their position.
    pub held: Vec<(u64, HeldWords)>,
    /// Runs that have blocks but are not in the manifest.
    pub orphans: Vec<u64>,
}

/// How a store is opened.
#[derive(Clone, Default)]
pub struct Access {
    pub cache_bytes: usize,
    /// What to start from if the folder is empty. Without it, the store is for reading only.
    pub fresh: Option<Coverage>,
    pub guard: Option<WriteGuard>,
}

/// Any number of readers, and one writer.
///
/// It reads through a [`Shadow`] until the first write, and again after a write fails. So opening
/// changes nothing, and reading goes on while the disk takes no writes.
pub struct Store {
    open: RwLock<Option<Open>>,
    writing: Mutex<()>,
    file: Arc<File>,
    access: Access,
    folder: Folder,
}

struct Open {
    database: Database,
    writable: bool,
}

impl Store {
    /// Verifies the whole file, and refuses one that is damaged or newer.
    pub fn open(folder: Folder, access: Access) -> Result<(Self, Contents), OpenError> {
        let file = match (folder.database(access.fresh.is_some()), &access.fresh) {
            (Err(error), Some(fresh)) if error.kind() == io::ErrorKind::NotFound => {
                create(&folder, fresh).map_err(|error| folder.unusable(error))?
            }
            (file, _) => Arc::new(file.map_err(|error| folder.unusable(error))?),
        };
        let store = Self { open: RwLock::new(None), writing: Mutex::new(()), file, access, folder };
        // redb checks checksums last, and may panic at what it meets before then.
        let contents = catch_unwind(AssertUnwindSafe(|| store.verify()))
            .unwrap_or_else(|_| Err(store.folder.damaged("its structure is broken")))?;
        Ok((store, contents))
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Makes all the changes or none. After an error it is not known which.
    pub fn write(&self, changes: &Changes<'_>) -> Result<(), StoreError> {
        if self.file.metadata()?.nlink() == 0 {
            return Err(StoreError::Deleted);
        }
        let _writer = self.writing.lock();
        let written = self
            .make_writable()
            .and_then(|()| self.with(|database| tables::write(database, changes)));
        if written.is_err() {
            // Should this fail too, reads fail until the next write opens the file again.
            let _ = self.reopen(false, false);
        }
        written
    }

    pub fn has_key(&self, key: &[u8]) -> Result<bool, StoreError> {
        self.read(|read| tables::has_key(read, key))
    }

    fn block_from(&self, run: u64, word: &[u8]) -> Result<Option<Block>, StoreError> {
        self.read(|read| tables::block_from(read, run, word))
    }

    fn read<T>(
        &self,
        read: impl Fn(&ReadTransaction) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let attempt = || self.with(|database| read(&database.begin_read()?));
        // redb refuses all reads from the moment that a write fails until it is opened again.
        attempt().or_else(|_| {
            let _writer = self.writing.lock();
            attempt()
        })
    }

    fn with<T>(
        &self,
        action: impl FnOnce(&Database) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        action(&self.open.read().as_ref().ok_or(redb::StorageError::DatabaseClosed)?.database)
    }

    fn make_writable(&self) -> Result<(), StoreError> {
        let writable = self.open.read().as_ref().is_some_and(|open| open.writable);
        if writable { Ok(()) } else { self.reopen(true, false) }
    }

    fn reopen(&self, writable: bool, verify: bool) -> Result<(), StoreError> {
        let mut open = self.open.write();
        *open = None;
        let mut builder = Builder::new();
        builder.set_cache_size(self.access.cache_bytes).set_check_integrity_on_open(verify);
        let file = self.file.clone();
        let database = match writable {
            true => builder.create_with_backend(Disk { file, guard: self.access.guard.clone() })?,
            false => builder.create_with_backend(Shadow::new(file)?)?,
        };
        *open = Some(Open { database, writable });
        Ok(())
    }

    fn verify(&self) -> Result<Contents, OpenError> {
        let damaged = |error: StoreError| self.folder.damaged(error);
        self.reopen(false, true).map_err(damaged)?;
        let found = self.with(|database| tables::meta(database, "format")).map_err(damaged)?;
        if found > FORMAT {
            return Err(OpenError::Newer { folder: self.folder.path().into(), found });
        }
        self.with(contents).map_err(damaged)
    }
}

fn contents(database: &Database) -> Result<Contents, StoreError> {
    let manifest: Manifest = tables::meta(database, "manifest")?;
    let mut orphans = tables::run_ids(database)?;
    if manifest
        .runs
        .iter()
        .any(|listed| listed.bytes > 0 && orphans.binary_search(&listed.run).is_err())
    {
        return Err(StoreError::Missing("run of counts"));
    }
    let mut listed: Vec<_> = manifest.runs.iter().map(|listed| listed.run).collect();
    listed.sort_unstable();
    run::reserve_ids_through(orphans.last().max(listed.last()).copied().unwrap_or(0));
    orphans.retain(|id| listed.binary_search(id).is_err());
    let (coverage, positions) = (tables::meta(database, "coverage")?, tables::positions(database)?);
    let held = tables::held(database)?;
    Ok(Contents { coverage, manifest, positions, held, orphans })
}

fn create(folder: &Folder, coverage: &Coverage) -> Result<Arc<File>, StoreError> {
    let file = Arc::new(folder.begin_database()?);
    let database = Builder::new().create_with_backend(Disk { file: file.clone(), guard: None })?;
    let manifest = Manifest::default();
    let changes =
        Changes { coverage: Some(coverage), manifest: Some(&manifest), ..Changes::default() };
    tables::write(&database, &changes)?;
    database.close()?;
    folder.finish_database()?;
    Ok(file)
}

#[cfg(test)]
mod tests;
