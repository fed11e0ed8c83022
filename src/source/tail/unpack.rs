//! Decompresses an archive piece by piece, and fingerprints what comes out.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::fingerprint::Fingerprint;
use crate::source::CHUNK_BYTES;
use crate::source::archive::Compression;

/// Why an archive gives no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Complete,
    /// It may still be being written.
    CutShort,
    Damaged,
}

pub(super) struct Unpacker {
    reader: Box<dyn Read + Send>,
    consumed: Arc<AtomicU64>,
    /// Of all that has come out.
    pub print: Fingerprint,
    window: Vec<u8>,
}

/// Reads a file from its start, whatever else is done with the descriptor meanwhile.
struct FromStart {
    file: Arc<File>,
    offset: Arc<AtomicU64>,
}

impl Unpacker {
    pub fn new(file: Arc<File>, compression: Compression) -> io::Result<Self> {
        let consumed = Arc::new(AtomicU64::new(0));
        let reader = compression.reader(FromStart { file, offset: consumed.clone() })?;
        Ok(Self { reader, consumed, print: Fingerprint::beginning(0, vec![]), window: vec![] })
    }

    /// How much of the compressed file has been taken.
    pub fn consumed(&self) -> u64 {
        self.consumed.load(Ordering::Relaxed)
    }

    /// Appends up to `limit` bytes, and at most a chunk. An error is the disk's, not the archive's.
    pub fn read(&mut self, into: &mut Vec<u8>, limit: u64) -> io::Result<Option<Ending>> {
        let (before, limit) = (into.len(), limit.min(CHUNK_BYTES as u64));
        into.reserve_exact(limit as usize);
        let result = self.reader.by_ref().take(limit).read_to_end(into);
        self.print.extend(&mut self.window, &into[before..]);
        match result {
            Ok(read) => Ok(((read as u64) < limit).then_some(Ending::Complete)),
            Err(error) if error.raw_os_error().is_some() => Err(error),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Ok(Some(Ending::CutShort))
            }
            Err(_) => Ok(Some(Ending::Damaged)),
        }
    }

    /// Goes up to a chunk nearer to `offset`, and keeps only the fingerprint.
    pub fn skip_towards(&mut self, offset: u64) -> io::Result<Option<Ending>> {
        self.read(&mut vec![], offset - self.print.end)
    }
}

impl Read for FromStart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read_at(buffer, self.offset.load(Ordering::Relaxed))?;
        self.offset.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
