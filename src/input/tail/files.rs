//! The files on disk that the tailer knows of.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use compact_str::CompactString;

use super::clock::{Clock, Millis};
use super::compact::{FilePath, Folders};
use super::descriptors::Descriptors;
pub use super::file_id::FileId;
use super::record::{Identity, Version};

/// What a file takes in memory beside its names.
const FILE_BYTES: usize = 216;

/// Why a file is tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A PATH matches it.
    Matched,
    /// It has a rotated name of a watched log, so its text is that log's.
    Rotated,
    /// It is in a series of names that a watched log's files have been given.
    InSeries,
    /// It lies beside a log that was lost, and counts only if it continues that.
    Neighbour,
    /// It was renamed to where nothing else would find it.
    Stray,
    /// It was renamed to a temporary name.
    Temporary,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// To be identified. It may have been a copy of the generation with this key.
    Unknown(Option<u64>),
    /// The generation with this key is read from it.
    Holds(u64),
    /// It repeats the generation with this key.
    Copies(u64),
    /// It has nothing to identify it by, until it changes.
    Empty,
    /// It is not counted, unless it changes.
    Skipped,
    /// It cannot be read yet, or there is no room for it. Every scan tries again.
    Deferred,
}

/// When the text of a file that the first scan found was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    /// Before its PATH was watched.
    Backlog,
    Downtime,
}

#[derive(Clone)]
pub struct Tracked {
    /// With all symlinks resolved.
    path: FilePath,
    /// The symlink that leads to it, with its folder resolved.
    pub link: Option<Box<PathBuf>>,
    /// The log that it is known to have been, if it had left that before it was identified.
    pub log: Option<Box<PathBuf>>,
    /// The stream that it is known to belong to, whatever its name.
    pub stream: Option<Box<CompactString>>,
    pub born: u64,
    pub version: Version,
    /// Part of the time at which its inode last changed. Unlike `version`, no program can set it.
    pub inode_time: u32,
    pub state: State,
    pub role: Role,
    /// The index of the PATH through which it was found.
    pub watch: u32,
    /// The last scan that saw it.
    pub pass: u32,
    pub changed_at: Millis,
    /// Since when it has been unidentified.
    pub unknown_since: Millis,
    /// For the first `start_size` bytes, until it is identified.
    pub age: Option<Age>,
    pub start_size: u64,
    /// The same for the members of an archive that are still to be found.
    pub archive_age: Option<Age>,
    /// A PATH has matched it at some time.
    pub was_matched: bool,
    /// Its generation began in this run, as backlog.
    pub is_backlog: bool,
    /// It may hold unread text.
    pub behind: bool,
    /// It waits for its turn to be read.
    pub queued: bool,
    /// It has been searched for text behind a run of NULs since it last changed.
    pub searched: bool,
    /// It is an archive that stops in the middle.
    pub cut_short: bool,
    /// It is named as if it had been a watched log. That is reported if it repeats no known text.
    pub is_suspect: bool,
    pub complained: bool,
}

#[derive(Default)]
pub struct Files {
    tracked: BTreeMap<FileId, Box<Tracked>>,
    pub descriptors: Descriptors,
    pub folders: Folders,
    name_bytes: usize,
}

impl State {
    pub fn generation(self) -> Option<u64> {
        match self {
            Self::Holds(key) | Self::Copies(key) => Some(key),
            _ => None,
        }
    }
}

impl Role {
    /// Whether the file has lost its name, so that another may take its place.
    pub fn is_leaving(self) -> bool {
        matches!(self, Self::Temporary | Self::Deleted)
    }
}

impl Tracked {
    /// A file that the present scan has found.
    pub fn new(
        (path, link): (FilePath, Option<PathBuf>),
        born: u64,
        version: Version,
        (role, watch): (Role, u32),
        age: Option<Age>,
        clock: &Clock,
    ) -> Self {
        Self {
            path,
            link: link.map(Box::new),
            log: None,
            stream: None,
            born,
            version,
            inode_time: 0,
            state: State::Unknown(None),
            role,
            watch,
            pass: clock.pass,
            changed_at: clock.now,
            unknown_since: clock.now,
            age,
            start_size: version.size,
            archive_age: age,
            was_matched: role == Role::Matched,
            is_backlog: false,
            behind: false,
            queued: false,
            searched: false,
            cut_short: false,
            is_suspect: false,
            complained: false,
        }
    }

    pub fn identity(&self, id: FileId) -> Identity {
        Identity { number: id.number, born: self.born, member: id.member }
    }

    pub fn path(&self) -> PathBuf {
        self.path.to_path_buf()
    }

    pub fn is_at(&self, path: &Path) -> bool {
        self.path.is(path)
    }

    pub fn link(&self) -> Option<&Path> {
        self.link.as_deref().map(PathBuf::as_path)
    }

    /// Whether it counts even if it continues no known text.
    pub fn is_wanted(&self) -> bool {
        self.was_matched || matches!(self.role, Role::Rotated | Role::InSeries)
    }

    /// Has it identified afresh, unless a generation is read from it.
    pub fn reconsider(&mut self, now: Millis) {
        match self.state {
            State::Holds(_) | State::Unknown(_) => {}
            state => (self.state, self.unknown_since) = (State::Unknown(state.generation()), now),
        }
    }

    fn name_bytes(&self) -> usize {
        let others = self.link.iter().chain(&self.log).map(|name| name.as_os_str().len() + 48);
        self.path.name_bytes() + others.sum::<usize>()
    }
}

impl Files {
    pub fn get(&self, id: FileId) -> Option<&Tracked> {
        self.tracked.get(&id).map(|file| &**file)
    }

    /// Changes anything but a file's names.
    pub fn edit(&mut self, id: FileId, change: impl FnOnce(&mut Tracked)) {
        if let Some(file) = self.tracked.get_mut(&id) {
            change(file);
        }
    }

    pub fn rename(&mut self, id: FileId, path: &Path, link: Option<&Path>) {
        let path = self.folders.share(path);
        self.edit_names(id, |file| {
            (file.path, file.link) = (path, link.map(|link| Box::new(link.into())));
        });
    }

    pub fn set_log(&mut self, id: FileId, log: Option<&Path>) {
        self.edit_names(id, |file| file.log = log.map(|log| Box::new(log.into())));
    }

    fn edit_names(&mut self, id: FileId, change: impl FnOnce(&mut Tracked)) {
        if let Some(file) = self.tracked.get_mut(&id) {
            self.name_bytes -= file.name_bytes();
            change(file);
            self.name_bytes += file.name_bytes();
        }
    }

    pub fn insert(&mut self, id: FileId, file: Tracked) {
        self.name_bytes += file.name_bytes();
        let old = self.tracked.insert(id, Box::new(file));
        self.name_bytes -= old.map_or(0, |old| old.name_bytes());
    }

    pub fn remove(&mut self, id: FileId) {
        self.name_bytes -= self.tracked.remove(&id).map_or(0, |file| file.name_bytes());
        if id.member == 0 {
            self.descriptors.close(id);
        }
    }

    /// Starts to track the members of an archive up to `member`, as unidentified files.
    pub fn add_members(&mut self, id: FileId, member: u32) {
        let Some((&last, file)) = self.tracked.range(id..=id.with_member(member)).next_back()
        else {
            return;
        };
        let state = State::Unknown(None);
        let (age, behind, queued) = (file.archive_age, false, false);
        let next = Tracked { state, age, behind, queued, ..(**file).clone() };
        (last.member + 1..=member).for_each(|it| self.insert(id.with_member(it), next.clone()));
    }

    /// A file, and the members that it is known to have if it is an archive.
    pub fn members(&self, id: FileId) -> Vec<FileId> {
        self.tracked
            .range(id.with_member(0)..=id.with_member(u32::MAX))
            .map(|(&id, _)| id)
            .collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &Tracked)> {
        self.tracked.iter().map(|(&id, file)| (id, &**file))
    }

    pub fn select(&self, wanted: impl Fn(&Tracked) -> bool) -> Vec<FileId> {
        self.iter().filter(|(_, file)| wanted(file)).map(|(id, _)| id).collect()
    }

    /// The file that has this name now, whether or not it is tracked.
    pub fn look_up(path: &Path) -> Option<(FileId, Version)> {
        path.metadata().ok().map(|metadata| (FileId::of(&metadata), Version::of(&metadata)))
    }

    /// Fails with `NotFound` if the file is closed and its last name no longer leads to it.
    pub fn open(&mut self, id: FileId, now: Millis) -> io::Result<Arc<File>> {
        let file = self.tracked.get(&id).ok_or(io::ErrorKind::NotFound)?;
        self.descriptors.open(id.with_member(0), file.born, &file.path(), now)
    }

    pub fn memory_bytes(&self) -> usize {
        self.tracked.len() * FILE_BYTES + self.name_bytes + self.folders.memory_bytes()
    }
}
