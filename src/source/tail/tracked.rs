//! What is known, in memory, of each file on disk and of each generation.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Millis;
use super::record::{Form, Generation, Identity};
use super::sample::Sample;
use crate::source::paths::Inode;
use crate::source::{Origin, Stamp};

/// Changes whenever a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Version {
    pub size: u64,
    /// Nanoseconds.
    pub modified: i64,
    /// Nanoseconds. Unlike `modified`, no program can set it.
    pub changed: i64,
}

/// Why a file is tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A PATH matches it.
    Matched,
    /// It has a rotated name beside a matched file. If not `surely`, its content must confirm that.
    Sibling { surely: bool },
    /// It was renamed to where nothing else would find it.
    Stray,
    /// It is deleted, or has a temporary name, and is on its way out.
    Leaving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// To be identified.
    New,
    /// Its identification waits for something that will come soon.
    Undecided,
    /// A copy of the generation with this key. Every scan asks again.
    Waiting(u64),
    /// Every scan tries again.
    Unreadable,
    /// Nothing to identify it by, until it changes.
    Empty,
    /// Not to be counted, unless it changes.
    Skipped,
    /// It holds the generation with this key.
    Carrying(u64),
}

/// A regular file, as a scan meets it.
pub(super) struct Sighting {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub linked: bool,
    pub role: Role,
    pub watch: usize,
}

/// A file on disk.
pub(super) struct Tracked {
    pub identity: Identity,
    pub version: Version,
    /// The name as the scan met it.
    pub found: PathBuf,
    /// That name with all symlinks resolved.
    pub path: PathBuf,
    /// That name with its folder resolved, if it is a symlink.
    pub link: Option<PathBuf>,
    pub role: Role,
    /// The index of the PATH through which it was found.
    pub watch: usize,
    /// A PATH has matched it at some time.
    pub was_matched: bool,
    pub state: State,
    /// The generation that it last waited as a copy of, whatever it has been renamed to since.
    pub copy_of: Option<u64>,
    /// The size that the first scan found, and the stamp of that much.
    pub found_at_start: Option<(u64, Stamp)>,
    /// The last scan that saw it.
    pub pass: u64,
    pub changed_at: Millis,
    /// Since when it has held text that is not identified.
    pub unknown_since: Millis,
    pub sample: Option<Box<Sample>>,
    pub queued: bool,
    /// It could not be opened where the last scan saw it.
    pub displaced: bool,
    /// An archive that stops in the middle.
    pub cut_short: bool,
    /// An archive that grows is not decompressed again before this time.
    pub rests_until: Millis,
    pub complained: bool,
}

/// A generation, with what is not worth storing.
pub(super) struct Stream {
    pub record: Generation,
    pub file: Option<Inode>,
    /// The index of its PATH, if that is still watched.
    pub watch: Option<usize>,
    /// Its PATH is no longer watched, and its file is still there: the record is left as it is.
    pub dormant: bool,
    /// It was first seen in this run, as backlog.
    pub new_backlog: bool,
    /// The scan, and the time, at which it lost its file or its name.
    pub missing_since: Option<(u64, Millis)>,
    /// A file that may continue it is not yet identified.
    pub awaited: bool,
    /// That file cannot be read, so there is no telling when it will be.
    pub locked_out: bool,
    /// A file waits as a copy of it.
    pub copied: bool,
    /// Other text has taken its place, and looks like an edit of it.
    pub overwritten: bool,
    pub active_at: Millis,
    pub origin: Option<Arc<Origin>>,
    pub held_bytes: usize,
    /// The engine has its unfinished text.
    pub shown: bool,
    pub show_at: Option<Millis>,
}

impl Version {
    pub fn of(metadata: &Metadata) -> Self {
        let nanos =
            |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        Self {
            size: metadata.len(),
            modified: nanos(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanos(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl Tracked {
    pub fn names(&self) -> impl Iterator<Item = &Path> {
        [Some(self.path.as_path()), self.link.as_deref()].into_iter().flatten()
    }

    pub fn is_candidate(&self) -> bool {
        matches!(self.state, State::New | State::Undecided | State::Waiting(_) | State::Unreadable)
    }

    /// Whether it is still where the last scan saw it.
    pub fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|metadata| Identity::of(&metadata) == self.identity)
    }
}

impl Stream {
    pub fn new(record: Generation, watch: Option<usize>, now: Millis) -> Self {
        Self {
            record,
            file: None,
            watch,
            dormant: false,
            new_backlog: false,
            missing_since: None,
            awaited: false,
            locked_out: false,
            copied: false,
            overwritten: false,
            active_at: now,
            origin: None,
            held_bytes: 0,
            shown: false,
            show_at: None,
        }
    }

    pub fn is_archive(&self) -> bool {
        self.record.place.form != Form::Plain
    }

    /// It has only just lost its file, so a successor is expected.
    pub fn is_missing(&self) -> bool {
        self.file.is_none() && self.record.gone_at.is_none()
    }

    pub fn all_names(&self) -> impl Iterator<Item = &Path> {
        self.record.place.names().chain(self.record.names.iter().map(|name| &**name))
    }

    /// Whether its file, as `version` describes it, may hold text that has not been read.
    pub fn is_behind(&self, version: Version) -> bool {
        let place = &self.record.place;
        match place.form {
            _ if self.record.muted => false,
            Form::Plain => version.size > self.record.read.end,
            Form::UnreadArchive => true,
            Form::CutArchive | Form::ReadArchive => {
                (version.size, version.modified) != (place.size, place.modified)
            }
        }
    }
}
