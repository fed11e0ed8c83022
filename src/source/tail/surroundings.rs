//! What a scan needs to know of the folders around the watched files.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::tracked::{Role, Sighting};
use crate::source::paths::{Inode, or_current};

const MOST_LINKS: usize = 8;

/// What lies around the watched files.
pub(super) struct Surroundings {
    pub state_folder: PathBuf,
    /// Files that the daemon itself logs to.
    pub own_output: Vec<Inode>,
    /// Where a change could matter, as of the last scan.
    pub folders: HashSet<PathBuf>,
    /// What the last scan passed over, having said so.
    pub passed_over: HashSet<PathBuf>,
    // These last for one scan.
    /// The folders in which a glob's last part applies, resolved, each with those PATHs.
    pub globbed: HashMap<PathBuf, Vec<usize>>,
    /// Where dangling symlinks point, each with its PATH.
    pub awaited_targets: Vec<(PathBuf, usize)>,
    resolved: HashMap<PathBuf, PathBuf>,
    private: HashMap<PathBuf, bool>,
}

impl Surroundings {
    pub fn new(state_folder: &Path) -> Self {
        let inode = |output: BorrowedFd<'_>| {
            let metadata = fs::File::from(output.try_clone_to_owned().ok()?).metadata().ok()?;
            metadata.is_file().then(|| Inode::of(&metadata))
        };
        let outputs = [inode(std::io::stdout().as_fd()), inode(std::io::stderr().as_fd())];
        Self {
            state_folder: state_folder.canonicalize().unwrap_or_else(|_| state_folder.into()),
            own_output: outputs.into_iter().flatten().collect(),
            folders: HashSet::new(),
            passed_over: HashSet::new(),
            globbed: HashMap::new(),
            awaited_targets: vec![],
            resolved: HashMap::new(),
            private: HashMap::new(),
        }
    }

    pub fn begin_scan(&mut self) {
        self.resolved.clear();
        self.private.clear();
        self.folders.clear();
        self.globbed.clear();
        self.awaited_targets.clear();
    }

    /// Whether some user of this machine is kept out of `folder`, or of one above it.
    pub fn is_private(&mut self, folder: &Path) -> bool {
        if let Some(&private) = self.private.get(folder) {
            return private;
        }
        let private = !folder.metadata().is_ok_and(|metadata| metadata.mode() & 0o005 == 0o005)
            || folder.parent().is_some_and(|above| self.is_private(above));
        self.private.insert(folder.into(), private);
        private
    }

    /// `path` with the symlinks in its folders resolved.
    pub fn resolve_folder(&mut self, path: &Path) -> Option<PathBuf> {
        let folder = or_current(path.parent()?);
        if !self.resolved.contains_key(folder) {
            self.resolved.insert(folder.into(), folder.canonicalize().ok()?);
        }
        Some(self.resolved[folder].join(path.file_name()?))
    }

    /// The real path of a sighting, and its symlink.
    pub fn resolve(&mut self, sighting: &Sighting) -> Option<(PathBuf, Option<PathBuf>)> {
        let (path, link) = match sighting.role {
            Role::Matched if sighting.linked => {
                (sighting.path.canonicalize().ok()?, self.resolve_folder(&sighting.path))
            }
            Role::Matched => (self.resolve_folder(&sighting.path)?, None),
            _ => (sighting.path.clone(), None),
        };
        (!path.starts_with(&self.state_folder)).then_some((path, link))
    }
}

/// The name at the end of a chain of symlinks, with its folder resolved.
pub(super) fn missing_target(link: PathBuf) -> Option<PathBuf> {
    let next = |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?));
    let target = std::iter::successors(Some(link), next).take(MOST_LINKS).last()?;
    Some(or_current(target.parent()?).canonicalize().ok()?.join(target.file_name()?))
}
