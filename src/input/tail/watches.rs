//! The PATHs that are watched, and since when.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use xxhash_rust::xxh3::xxh3_64;

use super::clock::{Clock, LINGER, Millis};
use super::files::{Age, Tracked};
use super::record::WatchRecord;
use super::retire::KEPT_WHEN_GONE;
use crate::input::paths::PathSpec;
use crate::input::{SourceId, Stamp};
use crate::text::TextRules;

/// File times come from a coarser clock than the one that is passed in.
const FILE_CLOCK_LAG: Millis = 20;

/// After this many scans, what a log was rotated to in the downtime has been found.
const SETTLING_SCANS: u32 = 4;

/// A source that consists of files.
#[derive(Clone, Debug)]
pub struct Watched {
    pub id: SourceId,
    pub name: String,
    pub paths: Vec<PathSpec>,
    pub rules: Arc<TextRules>,
}

/// A relative PATH cannot be made absolute.
#[derive(Debug, thiserror::Error)]
#[error("{path}: the current folder is not known ({cause}); give an absolute path")]
pub struct RelativePath {
    path: String,
    cause: io::Error,
}

/// One PATH of a source.
pub struct Watch {
    pub spec: PathSpec,
    pub source: SourceId,
    pub key: u64,
    since: Millis,
    /// The last run did not watch it.
    is_new: bool,
}

pub struct Watches {
    pub list: Vec<Watch>,
    earlier: Vec<WatchRecord>,
    /// The stamp of what was written while the daemon was down.
    downtime: Stamp,
    last_commit: Option<i64>,
    /// The time of this run's first scan.
    pub started: Millis,
    /// How the PATHs spell the folders that the last scan came to, by their paths without symlinks.
    pub spellings: HashMap<PathBuf, PathBuf>,
}

impl Watches {
    /// `last_commit` is in Unix seconds.
    pub fn new(
        sources: &[Watched],
        earlier: Vec<WatchRecord>,
        last_commit: Option<i64>,
    ) -> Result<Self, RelativePath> {
        let watch = |(source, spec): (SourceId, &PathSpec)| {
            let relative = |cause| RelativePath { path: spec.to_string(), cause };
            let absolute = std::path::absolute(spec.as_path()).map_err(relative)?;
            let key = xxh3_64(absolute.components().collect::<PathBuf>().as_os_str().as_bytes());
            let since = earlier.iter().find(|watch| watch.key == key).map(|watch| watch.since);
            let (spec, is_new) = (spec.clone(), since.is_none());
            Ok(Watch { spec, source, key, since: since.unwrap_or(0), is_new })
        };
        let specs = sources.iter().flat_map(|it| it.paths.iter().map(|spec| (it.id, spec)));
        let list = specs.map(watch).collect::<Result<_, _>>()?;
        Ok(Self {
            list,
            earlier,
            downtime: last_commit.map_or(Stamp::Backlog, Stamp::At),
            last_commit,
            started: 0,
            spellings: HashMap::new(),
        })
    }

    /// Notes the time of the first scan. Returns what to store, if that has changed.
    pub fn start(&mut self, wall: Millis) -> Option<Vec<WatchRecord>> {
        self.started = wall;
        self.list.iter_mut().filter(|watch| watch.is_new).for_each(|watch| watch.since = wall);
        let record = |watch: &Watch| WatchRecord { key: watch.key, since: watch.since };
        Some(self.list.iter().map(record).collect()).filter(|records| *records != self.earlier)
    }

    /// The PATH through which a file was found.
    pub fn of(&self, file: &Tracked) -> &Watch {
        &self.list[file.watch as usize]
    }

    pub fn index_of(&self, key: u64) -> Option<u32> {
        self.list.iter().position(|watch| watch.key == key).map(|index| index as u32)
    }

    /// The stamp of a file's first text. A generation that the last run watched has no new backlog.
    pub fn stamp(&self, age: Age, generation_watch: Option<u64>) -> Stamp {
        let was_watched = self.earlier.iter().any(|watch| Some(watch.key) == generation_watch);
        if was_watched || age == Age::Downtime { self.downtime } else { Stamp::Backlog }
    }

    /// Whether a file's time, in nanoseconds, is from before this run.
    pub fn is_before_start(&self, time: i64) -> bool {
        time / 1_000_000 < self.started - FILE_CLOCK_LAG
    }

    /// The time, in nanoseconds, after which all text that was counted through a file's PATH still
    /// has its generation.
    pub fn remembered_since(&self, file: &Tracked, clock: &Clock) -> i64 {
        let looked = self.last_looked(clock);
        let since = self.of(file).since.saturating_sub(FILE_CLOCK_LAG);
        since.max(looked.saturating_sub(KEPT_WHEN_GONE)).saturating_mul(1_000_000)
    }

    /// The time up to which all rotations have been dealt with. Those of the downtime take a while.
    pub fn last_looked(&self, clock: &Clock) -> Millis {
        let last_commit =
            self.last_commit.filter(|_| clock.now < LINGER || clock.pass < SETTLING_SCANS);
        last_commit
            .map_or(clock.wall.saturating_sub(LINGER), |seconds| seconds.saturating_mul(1000))
    }

    /// What messages call a file: its name as the PATH spells it, where the PATH leads to it.
    pub fn label(&self, file: &Tracked) -> impl fmt::Display {
        self.spell(file.link().unwrap_or(&file.path())).display().to_string()
    }

    /// A path that has no symlink in its folders, as a PATH spells it.
    pub fn spell(&self, path: &Path) -> PathBuf {
        let folder = path.parent().and_then(|folder| self.spellings.get(folder));
        folder.zip(path.file_name()).map_or_else(|| path.into(), |(folder, name)| folder.join(name))
    }
}

impl Watch {
    /// Whether a file's time, in nanoseconds, is from before this PATH was first watched.
    pub fn is_younger_than(&self, time: i64) -> bool {
        time / 1_000_000 < self.since.saturating_sub(FILE_CLOCK_LAG)
    }

    /// A file that is older than its watch, and yet has no record, is backlog that the last run
    /// did not get to. `changed` is the time at which its inode last changed.
    pub fn age_at_start(&self, changed: i64) -> Age {
        if self.is_new || self.is_younger_than(changed) { Age::Backlog } else { Age::Downtime }
    }
}
