//! The database file as redb sees it.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

/// Asked before each change to the file, which fails if this does. Tests break the disk with it.
pub type WriteGuard = Arc<dyn Fn() -> io::Result<()> + Send + Sync>;

/// The file itself. The state folder's lock stands in for redb's own.
pub(super) struct Disk {
    pub file: Arc<File>,
    pub guard: Option<WriteGuard>,
}

impl Disk {
    fn change(&self, change: impl FnOnce(&File) -> io::Result<()>) -> Result<(), BackendError> {
        self.guard.as_ref().map_or(Ok(()), |guard| guard())?;
        Ok(change(&self.file)?)
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(f)
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.file.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.file.read_exact_at(out, offset)?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.change(|file| file.set_len(len))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.change(File::sync_data)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.change(|file| file.write_all_at(data, offset))
    }
}

const PAGE: u64 = 4096;

/// The file with all changes kept in memory.
///
/// redb writes when it opens a file, and more if it recovers from a crash. This lets it read a
/// file that must stay untouched, or one on a disk that takes no writes.
#[derive(Debug)]
pub(super) struct Shadow {
    file: Arc<File>,
    changes: Mutex<Changes>,
}

#[derive(Debug)]
struct Changes {
    len: u64,
    /// How much of the file shows through. It falls when the shadow is cut short.
    file_len: u64,
    pages: BTreeMap<u64, Vec<u8>>,
}

impl Shadow {
    pub fn new(file: Arc<File>) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self {
            file,
            changes: Mutex::new(Changes { len, file_len: len, pages: BTreeMap::new() }),
        })
    }

    fn read_file(&self, file_len: u64, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let (inside, beyond) =
            out.split_at_mut(file_len.saturating_sub(offset).min(out.len() as u64) as usize);
        beyond.fill(0);
        self.file.read_exact_at(inside, offset)
    }
}

/// Where a page and `length` bytes at `offset` overlap: in the page, and in those bytes.
fn overlap(page: u64, offset: u64, length: usize) -> [std::ops::Range<usize>; 2] {
    let (start, end) = (offset.max(page * PAGE), (offset + length as u64).min((page + 1) * PAGE));
    [page * PAGE, offset].map(|base| (start - base) as usize..(end - base) as usize)
}

fn pages(offset: u64, length: usize) -> std::ops::Range<u64> {
    offset / PAGE..(offset + length as u64).div_ceil(PAGE)
}

impl StorageBackend for Shadow {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.changes.lock().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let changes = self.changes.lock();
        if offset.saturating_add(out.len() as u64) > changes.len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        self.read_file(changes.file_len, offset, out)?;
        for (&page, bytes) in changes.pages.range(pages(offset, out.len())) {
            let [in_page, in_out] = overlap(page, offset, out.len());
            out[in_out].copy_from_slice(&bytes[in_page]);
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut changes = self.changes.lock();
        (changes.len, changes.file_len) = (len, changes.file_len.min(len));
        changes.pages.retain(|&page, _| page * PAGE < len);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let changes = &mut *self.changes.lock();
        for page in pages(offset, data.len()) {
            let bytes = changes.pages.entry(page).or_default();
            if bytes.is_empty() {
                bytes.resize(PAGE as usize, 0);
                self.read_file(changes.file_len, page * PAGE, bytes)?;
            }
            let [in_page, in_data] = overlap(page, offset, data.len());
            bytes[in_page].copy_from_slice(&data[in_data]);
        }
        Ok(())
    }
}
