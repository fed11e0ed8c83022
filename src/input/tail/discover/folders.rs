//! The folders in which a change could matter, and the names that matter in each.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::input::paths::{PathSpec, is_temporary, or_current};
use crate::input::tail::names::{file_name, is_in_processing, is_time_label, rotated_from};
use crate::input::tail::watches::Watches;

/// By their paths without symlinks.
#[derive(Default)]
pub struct Folders {
    interests: HashMap<PathBuf, Interest>,
    /// The last folder that was resolved, as it was given and as it is.
    resolved: Option<(PathBuf, PathBuf)>,
    /// The first spelling of each.
    pub spellings: HashMap<PathBuf, PathBuf>,
}

#[derive(Default)]
pub struct Interest {
    /// The first PATH that matches all that is in the folder.
    whole: Option<u32>,
    /// Any name may lead to a match.
    on_the_way: bool,
    /// The PATHs whose last part is matched here.
    globs: Vec<u32>,
    /// The names of logs, each with its PATH.
    logs: HashMap<Vec<u8>, u32>,
}

impl Folders {
    /// `path` with the symlinks in its folders resolved.
    pub fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        let folder = or_current(path.parent()?);
        if self.resolved.as_ref().is_none_or(|(given, _)| given.as_os_str() != folder) {
            self.resolved = Some((folder.into(), self.canonicalize(folder)?));
        }
        Some(self.resolved.as_ref()?.1.join(path.file_name()?))
    }

    fn canonicalize(&mut self, folder: &Path) -> Option<PathBuf> {
        let resolved = folder.canonicalize().ok()?;
        let spelling = if folder == "." { Path::new("") } else { folder };
        self.spellings.entry(resolved.clone()).or_insert_with(|| spelling.into());
        Some(resolved)
    }

    /// Notes where a PATH that is no folder appears or is replaced, or the way to one that is missing.
    pub fn add_root(&mut self, spec: &PathSpec, watch: u32) {
        let root = spec.root();
        let last =
            root.ancestors().find(|path| path.parent().is_some_and(|it| or_current(it).is_dir()));
        if let Some(path) = last.filter(|_| !root.is_dir()).and_then(|last| self.resolve(last)) {
            self.add_log(&path, watch);
        }
    }

    pub fn add_walked(&mut self, folder: &Path, spec: &PathSpec, parts_left: usize, watch: u32) {
        let Some(folder) = self.canonicalize(folder) else { return };
        let interest = self.interests.entry(folder).or_default();
        match parts_left {
            0 => _ = interest.whole.get_or_insert(watch),
            1 if !spec.ends_in_any_folders() => interest.globs.push(watch),
            _ => interest.on_the_way = true,
        }
    }

    /// Notes a name whose rotated names count. `log` has no symlink in its folders.
    pub fn add_log(&mut self, log: &Path, watch: u32) {
        let Some(folder) = log.parent() else { return };
        if !self.interests.contains_key(folder) {
            self.interests.insert(folder.into(), Interest::default());
        }
        if let Some(interest) = self.interests.get_mut(folder).filter(|it| it.whole.is_none()) {
            interest.logs.entry(file_name(log).into()).or_insert(watch);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, &Interest)> {
        self.interests.iter().map(|(folder, interest)| (folder.as_path(), interest))
    }

    pub fn is_whole(&self, folder: &Path) -> bool {
        self.interests.get(folder).is_some_and(|interest| interest.whole.is_some())
    }

    /// The PATH that a file of this name would be followed through.
    pub fn watch_of(&self, path: &Path, watches: &Watches) -> Option<u32> {
        let (it, name) = (self.interests.get(path.parent()?)?, file_name(path));
        it.whole.or_else(|| it.watch_of(name, watches)).or_else(|| it.rotation_of(name, watches))
    }

    /// Whether a file of this name could be a watched log or a rotation of one, or lead to one.
    pub fn matters(&self, path: &Path, watches: &Watches) -> bool {
        let interest = path.parent().and_then(|it| self.interests.get(it));
        self.interests.contains_key(path)
            || interest.is_none_or(|it| it.on_the_way || self.watch_of(path, watches).is_some())
    }
}

impl Interest {
    /// Whether files that no PATH matches may be rotations of logs here.
    pub fn has_logs(&self) -> bool {
        !(self.whole.is_some() || self.logs.is_empty() && self.globs.is_empty())
    }

    /// The PATH of the log that has this rotated name. That log need not exist any more.
    pub fn rotation_of(&self, name: &[u8], watches: &Watches) -> Option<u32> {
        // Most rotated names begin as their log's does, which rules most strangers out at once.
        let is_stranger = self.globs.is_empty()
            && self.logs.len() <= 8
            && !is_time_label(name)
            && !is_in_processing(name)
            && !self.logs.keys().any(|log| log.first() == name.first());
        let logs = if is_stranger || is_temporary(OsStr::from_bytes(name)) {
            vec![]
        } else {
            rotated_from(name)
        };
        logs.iter().find_map(|log| self.watch_of(log, watches))
    }

    fn watch_of(&self, name: &[u8], watches: &Watches) -> Option<u32> {
        let matches = |watch: &u32| {
            watches.list[*watch as usize].spec.ends_in_match_of(OsStr::from_bytes(name))
        };
        self.logs.get(name).copied().or_else(|| self.globs.iter().copied().find(matches))
    }
}
