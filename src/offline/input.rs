//! The inputs of a command that reads once: files, folders, globs and standard input,
//! on this machine or in HDFS.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use encoding_rs::Encoding;
use indicatif::ProgressBar;

use super::hdfs::{HdfsFile, HdfsPath};
use super::opened::{Opened, Stored, Text};
use super::{InputError, Memory};
use crate::input::paths::{Inode, PathSpec};
use crate::input::streams::stream_of;
use crate::model::Origin;

/// Something to read, not yet opened.
#[derive(Debug)]
pub struct Input {
    pub origin: Arc<Origin>,
    location: Location,
    /// Its size as stored, if that is known.
    pub bytes: Option<u64>,
    /// When it was last written to, if that is known.
    pub modified: Option<SystemTime>,
    /// Set for a local, regular file.
    inode: Option<Inode>,
    /// Named outright, and so never skipped.
    named: bool,
    pub(super) memory: Arc<Memory>,
}

#[derive(Debug)]
enum Location {
    Standard,
    Local(PathBuf),
    Hdfs(HdfsPath),
}

/// [`inputs_within`] the default limit on memory.
pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>, InputError> {
    inputs_within(paths, &Memory::new(None))
}

/// What PATH arguments stand for. None at all, or `-`, is standard input.
///
/// A file that different PATHs reach is read once. A PATH that is repeated is read again.
pub fn inputs_within(paths: &[PathBuf], memory: &Arc<Memory>) -> Result<Vec<Input>, InputError> {
    let standard = || Input {
        origin: Origin::new("standard input"),
        location: Location::Standard,
        inode: None,
        modified: None,
        bytes: None,
        named: true,
        memory: memory.clone(),
    };
    let mut inputs = Vec::from_iter(paths.is_empty().then(standard));
    let mut reached_by = HashMap::new();
    for path in paths {
        let is_own = |input: &Input| {
            input.inode.is_none_or(|inode| *reached_by.entry(inode).or_insert(path) == path)
        };
        match path.to_str() {
            Some("-") => inputs.push(standard()),
            _ => inputs.extend(matching(path, memory)?.into_iter().filter(is_own)),
        }
    }
    Ok(inputs)
}

fn matching(path: &Path, memory: &Arc<Memory>) -> Result<Vec<Input>, InputError> {
    if let Some(connected) = HdfsPath::connect(path) {
        return matching_in_hdfs(connected, path.display().to_string(), memory);
    }
    let spec = PathSpec::parse(path)?;
    let listing = spec.files(None);
    for (inner, cause) in listing.unreadable {
        let name = inner.display().to_string();
        if inner == path {
            return Err(InputError::Unreadable { name, cause });
        }
        tracing::warn!("{name}: skipped: {cause}");
    }
    if spec.is_glob() && listing.files.is_empty() {
        return Err(InputError::NoMatch(spec.to_string()));
    }
    let named = spec.is_single_file();
    let input = |path: PathBuf| {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file());
        Input {
            origin: Origin::new(path.display().to_string()),
            location: Location::Local(path),
            inode: metadata.as_ref().map(Inode::of),
            bytes: metadata.as_ref().map(|metadata| metadata.len()),
            modified: metadata.and_then(|metadata| metadata.modified().ok()),
            named,
            memory: memory.clone(),
        }
    };
    Ok(listing.files.into_iter().map(input).collect())
}

fn matching_in_hdfs(
    path: io::Result<HdfsPath>,
    name: String,
    memory: &Arc<Memory>,
) -> Result<Vec<Input>, InputError> {
    let unreadable = |cause| InputError::Unreadable { name: name.clone(), cause };
    let path = path.map_err(unreadable)?;
    let files = path.files().map_err(unreadable)?;
    if path.is_glob() && files.is_empty() {
        return Err(InputError::NoMatch(name));
    }
    let input = |file: HdfsFile| Input {
        origin: Origin::new(file.path.to_string()),
        named: file.path.to_string() == path.to_string(),
        location: Location::Hdfs(file.path),
        inode: None,
        bytes: Some(file.bytes),
        modified: Some(file.modified),
        memory: memory.clone(),
    };
    Ok(files.into_iter().map(input).collect())
}

impl Input {
    /// The texts inside, unpacked. `None`, after one log line, for a file in a folder that cannot
    /// be read or is not text.
    pub fn open(
        &self,
        encoding: &'static Encoding,
        progress: &ProgressBar,
    ) -> Result<Option<Opened>, InputError> {
        // In HDFS the cause may be a lost block or node, and a count without it would be wrong.
        let vital = self.named || matches!(self.location, Location::Hdfs(_));
        let stored = match self.open_stored() {
            Ok(stored) => stored,
            Err(cause) if vital => return Err(self.unreadable(cause)),
            Err(cause) => {
                tracing::warn!("{}: skipped: {cause}", self.origin.name);
                return Ok(None);
            }
        };
        Opened::new(self.whole(), self.named, stored, &self.memory, encoding, progress)
            .map_err(|cause| self.unreadable(cause))
    }

    /// [`Self::open`] for a reader that may skip no file for being unreadable.
    pub fn open_or_fail(
        &self,
        encoding: &'static Encoding,
        progress: &ProgressBar,
    ) -> io::Result<Option<Opened>> {
        Opened::new(self.whole(), true, self.open_stored()?, &self.memory, encoding, progress)
    }

    /// Whether it can be read a second time, as a pipe cannot.
    pub fn is_file(&self) -> bool {
        self.inode.is_some() || matches!(self.location, Location::Hdfs(_))
    }

    pub fn is_standard_input(&self) -> bool {
        matches!(self.location, Location::Standard)
    }

    pub fn unreadable(&self, cause: io::Error) -> InputError {
        let cause = match cause.kind() {
            io::ErrorKind::OutOfMemory => io::Error::other(format!(
                "{cause}, more than --memory leaves; raise that, or unpack it first"
            )),
            _ => cause,
        };
        InputError::Unreadable { name: self.origin.name.clone(), cause }
    }

    fn whole(&self) -> Text {
        let stream = match &self.location {
            Location::Standard => "stdin".into(),
            Location::Local(path) => stream_of(path),
            Location::Hdfs(_) => stream_of(self.origin.name.as_ref()),
        };
        Text { origin: self.origin.clone(), stream: stream.into(), modified: self.modified }
    }

    fn open_stored(&self) -> io::Result<Stored> {
        match &self.location {
            Location::Standard => Stored::stream(crate::input::stdin::open()?),
            Location::Local(path) if self.inode.is_some() => {
                Stored::file(File::open(path)?, self.bytes.unwrap_or(0))
            }
            Location::Local(path) => Stored::stream(File::open(path)?),
            Location::Hdfs(path) => Stored::stream(path.open()?),
        }
    }
}
