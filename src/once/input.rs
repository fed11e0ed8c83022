//! The inputs of a command that reads once: files, folders, globs and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use indicatif::ProgressBar;

use crate::source::archive::Compression;
use crate::source::paths::{PathError, PathSpec};
use crate::source::{CHUNK_BYTES, HEAD_BYTES, Origin, looks_binary};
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
    /// `None` is standard input.
    pub path: Option<PathBuf>,
    /// Its size as stored, if that is known.
    pub bytes: Option<u64>,
    /// Named outright, and so never skipped.
    named: bool,
}

/// What PATH arguments stand for. None at all, or `-`, is standard input.
pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>, InputError> {
    let standard = || Input {
        origin: Origin::new("standard input", false),
        path: None,
        bytes: None,
        named: true,
    };
    let mut inputs = Vec::from_iter(paths.is_empty().then(standard));
    for path in paths {
        match path.to_str() {
            Some("-") => inputs.push(standard()),
            _ => inputs.extend(matching(path)?),
        }
    }
    Ok(inputs)
}

fn matching(path: &Path) -> Result<Vec<Input>, InputError> {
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
    let input = |path: PathBuf| Input {
        origin: Origin::new(path.display().to_string(), false),
        bytes: path
            .metadata()
            .ok()
            .filter(|metadata| metadata.is_file())
            .map(|metadata| metadata.len()),
        path: Some(path),
        named,
    };
    Ok(listing.files.into_iter().map(input).collect())
}

impl Input {
    /// The text inside, decompressed. `None`, after one log line, for a file in a folder that
    /// cannot be read or is not text.
    pub fn open(
        &self,
        encoding: &'static Encoding,
        progress: &ProgressBar,
    ) -> Result<Option<Opened>, InputError> {
        let (mut head, mut rest) = match self.open_stored(progress) {
            Ok(opened) => opened,
            Err(cause) if self.named => return Err(self.unreadable(cause)),
            Err(cause) => {
                tracing::warn!("{}: skipped: {cause}", self.origin.name);
                return Ok(None);
            }
        };
        if let Some(compression) = Compression::sniff(&head) {
            let text = compression.reader(io::Cursor::new(head).chain(rest));
            rest = text.map_err(|cause| self.unreadable(cause))?;
            head = read_head(&mut rest).map_err(|cause| self.unreadable(cause))?;
        }
        if looks_binary(&head, encoding) {
            if !self.named {
                self.origin.report(Problem::Binary);
                return Ok(None);
            }
            tracing::warn!(
                "{}: counted, but it does not look like text; if it is UTF-16, give --encoding utf-16le",
                self.origin.name
            );
        }
        Ok(Some(Opened(io::Cursor::new(head).chain(rest))))
    }

    pub fn unreadable(&self, cause: io::Error) -> InputError {
        InputError::Unreadable { name: self.origin.name.clone(), cause }
    }

    fn open_stored(&self, progress: &ProgressBar) -> io::Result<(Vec<u8>, Box<dyn Read + Send>)> {
        let file = match &self.path {
            Some(path) => File::open(path)?,
            None => io::stdin().as_fd().try_clone_to_owned()?.into(),
        };
        // The bar's wrapper has each buffer zeroed first, so it is used only if it shows.
        let mut stored: Box<dyn Read + Send> =
            if progress.is_hidden() { Box::new(file) } else { Box::new(progress.wrap_read(file)) };
        Ok((read_head(&mut stored)?, stored))
    }
}

fn read_head(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    reader.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// An input's text.
pub struct Opened(io::Chain<io::Cursor<Vec<u8>>, Box<dyn Read + Send>>);

impl Opened {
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
