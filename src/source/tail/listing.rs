//! The first part of a scan: finds every file that matters, and forgets those that are gone.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::descriptors::latest_name;
use super::record::Identity;
use super::rotation::bases;
use super::tracked::{Role, State, Tracked, Version};
use super::{Millis, Tailer};
use crate::source::Stamp;
use crate::source::paths::{Found, Inode, is_temporary, or_current};
use crate::text::Problem;

/// How long the folders of a generation that is gone are still searched for its copy.
const SEARCHED_FOR: Millis = 60_000;
const MOST_LINKS: usize = 8;
/// File times come from a coarser clock than the one that is passed in.
pub(super) const FILE_CLOCK_LAG: Millis = 20;

/// What lies around the watched files.
pub(super) struct Surroundings {
    state_folder: PathBuf,
    /// Files that the daemon itself logs to.
    own_output: Vec<Inode>,
    /// Where a change could matter, as of the last scan.
    pub folders: HashSet<PathBuf>,
    /// What the last scan passed over, having said so.
    passed_over: HashSet<PathBuf>,
    /// Names that a glob would match, whose rotations the first scan found. Each has its PATH.
    absent_logs: HashMap<PathBuf, usize>,
    // These last for one scan.
    /// Where dangling symlinks point, each with its PATH.
    awaited_targets: Vec<(PathBuf, usize)>,
    resolved: HashMap<PathBuf, PathBuf>,
    private: HashMap<PathBuf, bool>,
}

/// A regular file, as a scan meets it.
struct Sighting {
    path: PathBuf,
    metadata: Metadata,
    linked: bool,
    role: Role,
    watch: usize,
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
            absent_logs: HashMap::new(),
            awaited_targets: vec![],
            resolved: HashMap::new(),
            private: HashMap::new(),
        }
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
    fn resolve_folder(&mut self, path: &Path) -> Option<PathBuf> {
        let folder = or_current(path.parent()?);
        if !self.resolved.contains_key(folder) {
            self.resolved.insert(folder.into(), folder.canonicalize().ok()?);
        }
        Some(self.resolved[folder].join(path.file_name()?))
    }

    /// The real path of a sighting, and its symlink.
    fn resolve(&mut self, sighting: &Sighting) -> Option<(PathBuf, Option<PathBuf>)> {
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

impl Tailer {
    /// Brings `files` up to date. Returns those that carry a generation and have changed or moved.
    pub(super) fn list(&mut self) -> Vec<Inode> {
        self.surroundings.resolved.clear();
        self.surroundings.private.clear();
        self.surroundings.folders.clear();
        self.surroundings.awaited_targets.clear();
        let mut changed = vec![];
        for find in [Self::find_matched, Self::find_siblings, Self::find_strays] {
            for sighting in find(self) {
                changed.extend(self.note(sighting));
            }
        }
        let unseen = self.files.iter().filter(|(_, file)| file.pass != self.pass);
        for inode in unseen.map(|(&inode, _)| inode).collect::<Vec<_>>() {
            self.drop_file(inode);
        }
        if std::mem::take(&mut self.renamed) {
            self.named.clear();
            for (&inode, file) in self.files.iter().filter(|(_, file)| file.role != Role::Leaving) {
                self.named.extend(file.names().map(|name| (name.into(), inode)));
            }
        }
        changed
    }

    fn find_matched(&mut self) -> Vec<Sighting> {
        let (mut sightings, mut passed_over, mut globbed) = (vec![], vec![], vec![]);
        let Surroundings { state_folder, own_output, folders, awaited_targets, .. } =
            &mut self.surroundings;
        for (watch, entry) in self.watches.iter().enumerate() {
            folders.extend(entry.spec.nearest_folder_above());
            entry.spec.walk(Some(state_folder), &mut |found| match found {
                Found::File { path, metadata, .. } if !metadata.is_file() => {
                    passed_over.push((path, entry.source, Some(Problem::Binary)));
                }
                Found::File { path, metadata, .. }
                    if own_output.contains(&Inode::of(&metadata)) =>
                {
                    passed_over.push((path, entry.source, None));
                }
                Found::File { path, metadata, linked } => {
                    sightings.push(Sighting { path, metadata, linked, role: Role::Matched, watch });
                }
                Found::Folder { path, last } => {
                    globbed.extend((last && self.pass == 1).then(|| (path.clone(), watch)));
                    folders.insert(path);
                }
                Found::Dangling(link) => {
                    awaited_targets.extend(missing_target(link).map(|target| (target, watch)))
                }
                Found::Unreadable(_, error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Found::Unreadable(path, _) => {
                    passed_over.push((path, entry.source, Some(Problem::Unreadable)));
                }
            });
        }
        globbed.into_iter().for_each(|(folder, watch)| self.infer_absent_logs(&folder, watch));
        let earlier = std::mem::take(&mut self.surroundings.passed_over);
        for (path, source, problem) in passed_over {
            if self.surroundings.passed_over.insert(path.clone()) && !earlier.contains(&path) {
                match problem {
                    Some(problem) => self.report(source, &path, problem),
                    None => tracing::info!("{}: skipped: wordtide's own output", path.display()),
                }
            }
        }
        sightings
    }

    /// A log may have been written and rotated away while the daemon was down.
    fn infer_absent_logs(&mut self, folder: &Path, watch: usize) {
        let (spec, Ok(folder)) = (&self.watches[watch].spec, folder.canonicalize()) else { return };
        let is_matched =
            |path: &Path| path.file_name().is_some_and(|name| spec.ends_in_match_of(name));
        for (path, _) in
            self.strangers_in(&folder).into_iter().filter(|(path, _)| !is_matched(path))
        {
            let logs =
                bases(&path).into_iter().filter(|base| base.surely && is_matched(&base.path));
            self.surroundings.absent_logs.extend(logs.map(|base| (base.path, watch)));
        }
    }

    /// Looks beside every known name, for rotated names and for known files under new names.
    fn find_siblings(&mut self) -> Vec<Sighting> {
        let outright = self.watches.iter().enumerate().filter(|(_, watch)| !watch.spec.is_glob());
        let mut outright: Vec<_> = outright
            .filter(|(_, watch)| !watch.spec.as_path().is_dir())
            .filter_map(|(index, watch)| {
                Some((self.surroundings.resolve_folder(watch.spec.as_path())?, index))
            })
            .collect();
        outright.append(&mut self.surroundings.awaited_targets);
        let logs = || {
            outright.iter().map(|(path, watch)| (path.as_path(), *watch)).chain(self.log_names())
        };
        let folders: HashSet<_> = logs().filter_map(|(path, _)| path.parent()).collect();
        let strangers: Vec<_> =
            folders.iter().flat_map(|folder| self.strangers_in(folder)).collect();
        let mut sightings = vec![];
        if !strangers.is_empty() {
            let mut watch_of = HashMap::new();
            logs().for_each(|(path, watch)| _ = watch_of.entry(path).or_insert(watch));
            let sought = self.sought();
            for (path, number) in strangers {
                let known = bases(&path).into_iter();
                let known =
                    known.filter_map(|base| Some((base.surely, *watch_of.get(&*base.path)?)));
                let sibling = known.max().map(|(surely, watch)| (Role::Sibling { surely }, watch));
                let stray = || sought.get(&number).map(|&watch| (stray_role(&path), watch));
                if let Some((role, watch)) = sibling.or_else(stray) {
                    sightings.extend(self.sight(path, role, watch));
                }
            }
        }
        let folders: Vec<_> = folders.into_iter().map(Path::to_path_buf).collect();
        self.surroundings.folders.extend(folders);
        sightings
    }

    /// The names from which rotated names are made, each with its PATH.
    fn log_names(&self) -> impl Iterator<Item = (&Path, usize)> {
        let matched = self.files.values().filter(|file| file.role == Role::Matched);
        let matched = matched.flat_map(|file| file.names().map(|name| (name, file.watch)));
        let recent =
            |gone_at: Millis| self.pass == 1 || self.wall.saturating_sub(gone_at) < SEARCHED_FOR;
        let streams = self.streams.values();
        let streams =
            streams.filter(move |stream| stream.copied || stream.record.gone_at.is_none_or(recent));
        let earlier = streams.filter_map(|stream| Some((&stream.record.names, stream.watch?)));
        matched
            .chain(
                self.surroundings.absent_logs.iter().map(|(name, &watch)| (name.as_path(), watch)),
            )
            .chain(
                earlier.flat_map(|(names, watch)| names.iter().map(move |name| (&**name, watch))),
            )
    }

    /// The regular files in `folder` that no PATH matches, with their inode numbers.
    fn strangers_in(&self, folder: &Path) -> Vec<(PathBuf, u64)> {
        let (Ok(metadata), Ok(entries)) = (folder.metadata(), fs::read_dir(folder)) else {
            return vec![];
        };
        let is_matched = |number| {
            let file = self.files.get(&Inode { device: metadata.dev(), number });
            file.is_some_and(|file| file.pass == self.pass)
        };
        entries
            .map_while(Result::ok)
            .filter(|entry| {
                !is_matched(entry.ino()) && entry.file_type().is_ok_and(|kind| kind.is_file())
            })
            .map(|entry| (entry.path(), entry.ino()))
            .collect()
    }

    /// The inode numbers of files that are followed under any name, each with its PATH.
    fn sought(&self) -> HashMap<u64, usize> {
        let unseen = self.files.values().filter(|file| file.pass != self.pass && is_followed(file));
        let missing = self.streams.values().filter(|stream| stream.is_missing());
        let missing = missing
            .filter_map(|stream| Some((stream.record.place.identity?.number, stream.watch?)));
        unseen.map(|file| (file.identity.number, file.watch)).chain(missing).collect()
    }

    /// Finds what has left the watched folders, through its descriptor or by its last name.
    fn find_strays(&mut self) -> Vec<Sighting> {
        let mut sightings = vec![];
        let unseen =
            self.files.iter().filter(|(_, file)| file.pass != self.pass && is_followed(file));
        for (&inode, file) in unseen {
            let open = self.descriptors.get(inode);
            let Some((open, metadata)) = open.and_then(|open| Some((open, open.metadata().ok()?)))
            else {
                let sighting = self.sight(file.path.clone(), stray_role(&file.path), file.watch);
                sightings
                    .extend(sighting.filter(|seen| Identity::of(&seen.metadata) == file.identity));
                continue;
            };
            let path = latest_name(open).unwrap_or_else(|| file.path.clone());
            let role = if metadata.nlink() == 0 { Role::Leaving } else { stray_role(&path) };
            sightings.push(Sighting { path, metadata, linked: false, role, watch: file.watch });
        }
        for stream in self.streams.values().filter(|stream| stream.is_missing()) {
            let place = &stream.record.place;
            let sighting =
                stream.watch.and_then(|watch| self.sight(place.path.0.clone(), Role::Stray, watch));
            sightings.extend(
                sighting.filter(|seen| Some(Identity::of(&seen.metadata)) == place.identity),
            );
        }
        sightings
    }

    fn sight(&self, path: PathBuf, role: Role, watch: usize) -> Option<Sighting> {
        let metadata = path.symlink_metadata().ok().filter(Metadata::is_file)?;
        let foreign = !self.surroundings.own_output.contains(&Inode::of(&metadata));
        foreign.then_some(Sighting { path, metadata, linked: false, role, watch })
    }

    /// Returns the file if it carries a generation and has changed or moved.
    fn note(&mut self, sighting: Sighting) -> Option<Inode> {
        let (inode, version) = (Inode::of(&sighting.metadata), Version::of(&sighting.metadata));
        let identity = Identity::of(&sighting.metadata);
        if self.files.get(&inode).is_some_and(|file| file.identity != identity) {
            self.drop_file(inode);
        }
        let stamp = self.stamp_at_start(sighting.watch, version);
        let Some(file) = self.files.get_mut(&inode) else {
            self.track(sighting, stamp);
            return None;
        };
        if file.pass == self.pass {
            // A later PATH matches it too, and may have done so before.
            if sighting.role == Role::Matched && stamp == Some(self.downtime) {
                file.found_at_start = Some((file.version.size, self.downtime));
            }
            return None;
        }
        let written = file.version != version;
        let mut moved = file.role != sighting.role;
        if moved
            || file.found.as_os_str() != sighting.path
            || written && sighting.linked
            || file.displaced
        {
            let (path, link) = self.surroundings.resolve(&sighting)?;
            // Only while it is on its way out does it matter what led to it.
            let link = link.or_else(|| {
                file.link.clone().filter(|_| sighting.role == Role::Leaving && path == file.path)
            });
            moved |= (&path, &link) != (&file.path, &file.link);
            (file.path, file.link, file.found) = (path, link, sighting.path);
        }
        (file.pass, file.role, file.watch, file.displaced) =
            (self.pass, sighting.role, sighting.watch, false);
        file.was_matched |= sighting.role == Role::Matched;
        if !written && !moved {
            return None;
        }
        self.renamed |= moved;
        (file.version, file.changed_at, file.cut_short) = (version, self.clock, false);
        match file.state {
            State::Carrying(_) => return Some(inode),
            _ => file.state = State::New,
        }
        None
    }

    fn track(&mut self, sighting: Sighting, stamp: Option<Stamp>) {
        let Some((path, link)) = self.surroundings.resolve(&sighting) else { return };
        let version = Version::of(&sighting.metadata);
        let file = Tracked {
            identity: Identity::of(&sighting.metadata),
            version,
            found: sighting.path,
            path,
            link,
            role: sighting.role,
            watch: sighting.watch,
            was_matched: sighting.role == Role::Matched,
            state: State::New,
            found_at_start: stamp.filter(|_| version.size > 0).map(|stamp| (version.size, stamp)),
            pass: self.pass,
            changed_at: self.clock,
            sample: None,
            queued: false,
            displaced: false,
            cut_short: false,
            rests_until: 0,
            complained: false,
        };
        self.files.insert(Inode::of(&sighting.metadata), file);
        self.renamed = true;
    }

    /// The stamp of what the first scan finds. A file that is older than its watch, and yet has
    /// no record, was backlog that the last run did not get to.
    fn stamp_at_start(&self, watch: usize, version: Version) -> Option<Stamp> {
        let watch = &self.watches[watch];
        let older = version.changed / 1_000_000 < watch.since.saturating_sub(FILE_CLOCK_LAG);
        (self.pass == 1).then_some(if watch.is_new || older {
            Stamp::Backlog
        } else {
            self.downtime
        })
    }
}

/// Whether a file holds, or may come to hold, text that no other file does.
fn is_followed(file: &Tracked) -> bool {
    match file.state {
        State::Carrying(_) => true,
        State::New | State::Empty | State::Undecided => file.was_matched,
        State::Waiting(_) | State::Unreadable | State::Skipped => false,
    }
}

/// The name at the end of a chain of symlinks, with its folder resolved.
fn missing_target(link: PathBuf) -> Option<PathBuf> {
    let next = |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?));
    let target = std::iter::successors(Some(link), next).take(MOST_LINKS).last()?;
    Some(or_current(target.parent()?).canonicalize().ok()?.join(target.file_name()?))
}

fn stray_role(path: &Path) -> Role {
    if path.file_name().is_some_and(is_temporary) { Role::Leaving } else { Role::Stray }
}
