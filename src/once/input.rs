//! The inputs of a command that reads once: files, folders, globs and standard input,
//! on this machine or in HDFS.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use encoding_rs::Encoding;
use indicatif::ProgressBar;

use crate::hdfs::{HdfsFile, HdfsPath};
use crate::source::archive::Compression;
use crate::source::paths::{Inode, PathError, PathSpec};
use crate::source::{CHUNK_BYTES, HEAD_BYTES, Origin, looks_binary, read_head};
use crate::text::{Frame, Framer, Problem};

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("cannot read {name}: {cause}")]
    Unreadable { name: String, cause: io::Error },
    #[error("no file matches {0}")]
    NoMatch(String),
}

/// Something to read, not yet opened.
#[derive(Debug)]
pub struct Input {
    pub origin: Arc<Origin>,
    place: Place,
    /// Its size as stored, if that is known.
    pub bytes: Option<u64>,
    /// When it was last written to, if that is known.
    pub modified: Option<SystemTime>,
    /// Set for a local, regular file.
    inode: Option<Inode>,
    /// Named outright, and so never skipped.
    named: bool,
}

#[derive(Debug)]
enum Place {
    Standard,
    Local(PathBuf),
    Hdfs(HdfsPath),
}

/// What PATH arguments stand for. None at all, or `-`, is standard input.
///
/// A file that different PATHs reach is read once. A PATH that is repeated is read again.
pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>, InputError> {
    let standard = || Input {
        origin: Origin::new("standard input", false),
        place: Place::Standard,
        inode: None,
        modified: None,
        bytes: None,
        named: true,
    };
    let mut inputs = Vec::from_iter(paths.is_empty().then(standard));
    let mut reached_by = HashMap::new();
    for path in paths {
        let is_own = |input: &Input| {
            input.inode.is_none_or(|inode| *reached_by.entry(inode).or_insert(path) == path)
        };
        match path.to_str() {
            Some("-") => inputs.push(standard()),
            _ => inputs.extend(matching(path)?.into_iter().filter(is_own)),
        }
    }
    Ok(inputs)
}

fn matching(path: &Path) -> Result<Vec<Input>, InputError> {
    if let Some(connected) = HdfsPath::connect(path) {
        return matching_in_hdfs(connected, path.display().to_string());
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
            origin: Origin::new(path.display().to_string(), false),
            place: Place::Local(path),
            inode: metadata.as_ref().map(Inode::of),
            bytes: metadata.as_ref().map(|metadata| metadata.len()),
            modified: metadata.and_then(|metadata| metadata.modified().ok()),
            named,
        }
    };
    Ok(listing.files.into_iter().map(input).collect())
}

fn matching_in_hdfs(path: io::Result<HdfsPath>, name: String) -> Result<Vec<Input>, InputError> {
    let unreadable = |cause| InputError::Unreadable { name: name.clone(), cause };
    let path = path.map_err(unreadable)?;
    let files = path.files().map_err(unreadable)?;
    if path.is_glob() && files.is_empty() {
        return Err(InputError::NoMatch(name));
    }
    let input = |file: HdfsFile| Input {
        origin: Origin::new(file.path.to_string(), false),
        named: file.path.to_string() == path.to_string(),
        place: Place::Hdfs(file.path),
        inode: None,
        bytes: Some(file.bytes),
        modified: Some(file.modified),
    };
    Ok(files.into_iter().map(input).collect())
}

impl Input {
    /// The text inside, decompressed. `None`, after one log line, for a file in a folder that
    /// cannot be read or is not text.
    pub fn open(
        &self,
        encoding: &'static Encoding,
        progress: &ProgressBar,
    ) -> Result<Option<Opened>, InputError> {
        // In HDFS the cause may be a lost block or node, and a count without it would be wrong.
        let vital = self.named || matches!(self.place, Place::Hdfs(_));
        let stored = match self.open_stored(progress) {
            Ok(stored) => stored,
            Err(cause) if vital => return Err(self.unreadable(cause)),
            Err(cause) => {
                tracing::warn!("{}: skipped: {cause}", self.origin.name);
                return Ok(None);
            }
        };
        let opened = stored.decompressed().map_err(|cause| self.unreadable(cause))?;
        if looks_binary(&self.first_bytes(&opened), encoding) {
            if !self.named {
                self.origin.report(Problem::Binary);
                return Ok(None);
            }
            tracing::warn!(
                "{}: counted, but it does not look like text; if it is UTF-16, give --encoding utf-16le",
                self.origin.name
            );
        }
        Ok(Some(opened))
    }

    /// [`Self::open`] for a reader that may skip nothing.
    pub fn open_or_fail(&self, progress: &ProgressBar) -> io::Result<Opened> {
        self.open_stored(progress)?.decompressed()
    }

    pub fn is_standard_input(&self) -> bool {
        matches!(self.place, Place::Standard)
    }

    pub fn unreadable(&self, cause: io::Error) -> InputError {
        InputError::Unreadable { name: self.origin.name.clone(), cause }
    }

    /// What shows whether it is text: in a file that starts with a hole, the bytes after that.
    fn first_bytes(&self, opened: &Opened) -> Vec<u8> {
        let after_hole = match &self.place {
            Place::Local(path)
                if self.bytes.is_some() && opened.head().iter().all(|&byte| byte == 0) =>
            {
                File::open(path).and_then(|file| read_head(&file)).ok()
            }
            _ => None,
        };
        after_hole.map_or_else(|| opened.head().into(), |(_, head)| head)
    }

    fn open_stored(&self, progress: &ProgressBar) -> io::Result<Opened> {
        let file: Box<dyn Read + Send> = match &self.place {
            Place::Standard => Box::new(File::from(io::stdin().as_fd().try_clone_to_owned()?)),
            Place::Local(path) => Box::new(File::open(path)?),
            Place::Hdfs(path) => Box::new(path.open()?),
        };
        // The bar's wrapper has each buffer zeroed first, so it is used only if it shows.
        let stored: Box<dyn Read + Send> =
            if progress.is_hidden() { file } else { Box::new(progress.wrap_read(file)) };
        Opened::new(stored)
    }
}

/// An input's text.
pub struct Opened(io::Chain<io::Cursor<Vec<u8>>, Box<dyn Read + Send>>);

impl Opened {
    fn new(mut reader: Box<dyn Read + Send>) -> io::Result<Self> {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        reader.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        Ok(Self(io::Cursor::new(head).chain(reader)))
    }

    fn head(&self) -> &[u8] {
        self.0.get_ref().0.get_ref()
    }

    fn decompressed(self) -> io::Result<Self> {
        match Compression::sniff(self.head()) {
            Some(compression) => Self::new(compression.reader(self.0)?),
            None => Ok(self),
        }
    }

    pub fn into_reader(self) -> impl Read + Send {
        self.0
    }

    /// The next frame, or `None` at the end.
    pub fn next_frame(&mut self, framer: &mut Framer) -> io::Result<Option<Frame>> {
        loop {
            framer.input().reserve_exact(CHUNK_BYTES);
            if self.0.by_ref().take(CHUNK_BYTES as u64).read_to_end(framer.input())? == 0 {
                return Ok(framer.finish());
            } else if let Some(frame) = framer.cut() {
                return Ok(Some(frame));
            }
        }
    }
}
