//! Notifications from the operating system. They only hasten what a periodic scan would find.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use notify::event::{ModifyKind, RemoveKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::record::Identity;

/// Beyond this many written files, a scan is as quick as a look at each.
const MOST_WRITTEN: usize = 4096;

/// What has happened since the tailer last looked.
#[derive(Default)]
pub(super) struct Notices {
    pub written: HashSet<PathBuf>,
    pub rescan: bool,
    /// Watched folders that were removed, whose watches have ended.
    pub removed: Vec<PathBuf>,
}

/// Watches folders one by one: a recursive watch would also report the state folder.
pub(super) struct Folders {
    watcher: Option<RecommendedWatcher>,
    watched: HashMap<PathBuf, Identity>,
    resolved: HashMap<PathBuf, (Identity, PathBuf)>,
    warned: bool,
}

impl Notices {
    /// Returns whether this is news.
    pub fn add(&mut self, event: notify::Result<Event>) -> bool {
        match event {
            Ok(Event { kind: EventKind::Modify(ModifyKind::Data(_)), paths, .. })
                if self.written.len() < MOST_WRITTEN =>
            {
                let before = self.written.len();
                self.written.extend(paths);
                return self.written.len() > before;
            }
            Ok(Event {
                kind: EventKind::Remove(RemoveKind::Folder | RemoveKind::Other),
                paths,
                ..
            }) if self.removed.len() < MOST_WRITTEN => {
                self.removed.extend(paths);
            }
            _ => {}
        }
        !std::mem::replace(&mut self.rescan, true)
    }
}

impl Folders {
    pub fn new(handler: impl notify::EventHandler) -> Self {
        // The default mask reports opens, so every read would cause another.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut folders = Self {
            watcher: None,
            watched: HashMap::new(),
            resolved: HashMap::new(),
            warned: false,
        };
        match RecommendedWatcher::new(handler, config) {
            Ok(watcher) => folders.watcher = Some(watcher),
            Err(error) => folders.warn(&error),
        }
        folders
    }

    /// Whether some folder has had to go without notifications.
    pub fn is_incomplete(&self) -> bool {
        self.warned
    }

    pub fn forget(&mut self, removed: &[PathBuf]) {
        removed.iter().for_each(|folder| _ = self.watched.remove(folder));
    }

    /// Watches exactly `folders`. Returns whether any is new: a change in it may have gone unseen.
    pub fn watch(&mut self, folders: &HashSet<PathBuf>) -> bool {
        let wanted = self.resolve(folders);
        let Some(watcher) = &mut self.watcher else { return false };
        self.watched.retain(|folder, identity| {
            let kept = wanted.get(folder) == Some(identity);
            if !kept {
                // It fails for a folder that is gone, whose watch has ended by itself.
                _ = watcher.unwatch(folder);
            }
            kept
        });
        let (mut added, mut refusal) = (false, None);
        for (folder, identity) in wanted {
            if let Entry::Vacant(entry) = self.watched.entry(folder) {
                match watcher.watch(entry.key(), RecursiveMode::NonRecursive) {
                    Ok(()) => added = true,
                    Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                        refusal = Some(error)
                    }
                    // The scan reports a folder that cannot be read.
                    Err(_) => continue,
                }
                entry.insert(identity);
            }
        }
        refusal.inspect(|error| self.warn(error));
        added
    }

    /// Events name files by the watched path, so that must be the one without symlinks.
    fn resolve(&mut self, folders: &HashSet<PathBuf>) -> HashMap<PathBuf, Identity> {
        let mut earlier = std::mem::take(&mut self.resolved);
        for folder in folders {
            let Ok(identity) = folder.metadata().map(|metadata| Identity::of(&metadata)) else {
                continue;
            };
            let known = earlier.remove(folder).filter(|(known, _)| *known == identity);
            let resolved = known.or_else(|| Some((identity, folder.canonicalize().ok()?)));
            self.resolved.extend(resolved.map(|resolved| (folder.clone(), resolved)));
        }
        self.resolved.values().map(|(identity, path)| (path.clone(), *identity)).collect()
    }

    fn warn(&mut self, error: &notify::Error) {
        if !std::mem::replace(&mut self.warned, true) {
            tracing::warn!(
                "no change notifications ({error}), so text is noticed later; \
                 on Linux, raise fs.inotify.max_user_watches and max_user_instances"
            );
        }
    }
}
