//! The first part of a scan: finds every file that matters, and forgets those that are gone.

mod folders;
mod handover;
mod series;
mod suspects;
mod unmatched;

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use self::folders::Folders;
pub use self::handover::Handover;
use super::catalog::Catalog;
use super::clock::LINGER;
use super::context::Context;
use super::files::{Age, FileId, Role, State, Tracked};
use super::record::{Identity, Version};
use crate::input::paths::{Found, or_current};
use crate::text::Problem;

const MOST_LINKS: usize = 8;

pub struct Discovery {
    state_folder: PathBuf,
    /// Files that the daemon itself logs to.
    own_output: Vec<FileId>,
    /// Where a change could matter, as of the last scan.
    pub folders: Folders,
    /// What the tailer before this one had open, until the first scan.
    pub handover: Handover,
    /// What the last scan passed over, having said so.
    passed_over: HashSet<PathBuf>,
    /// The last scan met a file that there was no room for, and said so.
    crowded: bool,
    /// What the present scan has come to.
    scan: Scan,
}

#[derive(Default)]
struct Scan {
    /// The files that hold a generation, and have changed or moved.
    changed: Vec<FileId>,
    /// The files that are new to the catalog.
    new: Vec<FileId>,
    /// The logs that have begun anew, and the symlinks that lead to a new file. Others may have
    /// come and gone unseen before that.
    begun: Vec<(PathBuf, u32)>,
    /// The first file that there was no room for, and its PATH.
    refused: Option<(PathBuf, u32)>,
    most_bytes: usize,
}

/// A regular file, as a scan meets it.
struct Sighting<'a> {
    /// With its folder resolved.
    path: PathBuf,
    metadata: &'a Metadata,
    linked: bool,
    role: Role,
    watch: u32,
}

impl Discovery {
    pub fn new(state_folder: &Path) -> Self {
        let id = |output: BorrowedFd<'_>| {
            let metadata = fs::File::from(output.try_clone_to_owned().ok()?).metadata().ok()?;
            metadata.is_file().then(|| FileId::of(&metadata))
        };
        let outputs = [id(std::io::stdout().as_fd()), id(std::io::stderr().as_fd())];
        Self {
            state_folder: state_folder.canonicalize().unwrap_or_else(|_| state_folder.into()),
            own_output: outputs.into_iter().flatten().collect(),
            folders: Folders::default(),
            handover: Handover::default(),
            passed_over: HashSet::new(),
            crowded: false,
            scan: Scan::default(),
        }
    }

    /// Brings the catalog up to date with the disk.
    pub fn scan(&mut self, context: &mut Context) {
        self.folders = Folders::default();
        self.scan = Scan { most_bytes: context.most_bytes, ..Scan::default() };
        self.find_matched(context);
        let catalog = &mut context.catalog;
        catalog.watches.spellings = std::mem::take(&mut self.folders.spellings);
        self.resume_new(catalog);
        if catalog.clock.pass == 1 {
            lose_unfound(catalog);
        }
        self.find_unmatched(catalog);
        self.take_over(catalog);
        let pass = catalog.clock.pass;
        catalog
            .files
            .select(|file| file.pass != pass)
            .into_iter()
            .for_each(|id| catalog.drop_file(id));
        catalog.files.folders.forget_unused();
        self.resume_new(catalog);
        catalog.notice_filled_gaps();
        for id in std::mem::take(&mut self.scan.changed) {
            if let Err(error) = context.catalog.check(id) {
                context.fail(id, &error);
            }
        }
        let catalog = &context.catalog;
        let unadopted = || {
            let mut refused = catalog
                .files
                .iter()
                .filter(|(_, it)| it.state == State::Deferred && !it.complained);
            refused.next().map(|(_, file)| (file.path(), file.watch))
        };
        let refused = self
            .scan
            .refused
            .take()
            .or_else(|| catalog.is_over(context.most_bytes).then(unadopted)?);
        if let Some((path, watch)) = refused.as_ref().filter(|_| !self.crowded) {
            let source = catalog.watches.list[*watch as usize].source;
            context.outbox.report(source, path.display(), Problem::TooManyFiles);
        }
        self.crowded = refused.is_some();
    }

    pub fn is_crowded(&self) -> bool {
        self.crowded
    }

    fn resume_new(&mut self, catalog: &mut Catalog) {
        let new = std::mem::take(&mut self.scan.new);
        if !catalog.generations.is_empty() {
            new.into_iter().for_each(|id| catalog.resume(id));
        }
    }

    fn find_matched(&mut self, context: &mut Context) {
        let (catalog, state_folder) = (&mut context.catalog, self.state_folder.clone());
        let mut passed_over = vec![];
        for watch in 0..catalog.watches.list.len() as u32 {
            let entry = &catalog.watches.list[watch as usize];
            let (spec, source) = (entry.spec.clone(), entry.source);
            self.folders.add_root(&spec, watch);
            spec.walk(Some(&state_folder), &mut |found| match found {
                Found::File { path, metadata, .. } if !metadata.is_file() => {
                    passed_over.push((path, source, Some(Problem::Binary)));
                }
                Found::File { path, metadata, .. }
                    if self.own_output.contains(&FileId::of(&metadata)) =>
                {
                    passed_over.push((path, source, None));
                }
                Found::File { path, metadata, linked } => {
                    if let Some(path) = self.folders.resolve(&path) {
                        let (metadata, role) = (&metadata, Role::Matched);
                        self.note(catalog, Sighting { path, metadata, linked, role, watch });
                    }
                }
                Found::Folder { path, parts_left } => {
                    self.folders.add_walked(&path, &spec, parts_left, watch)
                }
                Found::Dangling(link) => missing_target(link)
                    .into_iter()
                    .for_each(|log| self.folders.add_log(&log, watch)),
                Found::Unreadable(_, error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Found::Unreadable(path, _) => {
                    passed_over.push((path, source, Some(Problem::Unreadable)))
                }
            });
        }
        let earlier = std::mem::take(&mut self.passed_over);
        for (path, source, problem) in passed_over {
            if self.passed_over.insert(path.clone()) && !earlier.contains(&path) {
                match problem {
                    Some(problem) => context.outbox.report(source, path.display(), problem),
                    None => tracing::info!("{}: skipped: wordtide's own output", path.display()),
                }
            }
        }
    }

    /// Where a whole folder is watched, so are its rotated files.
    fn note_begun(&mut self, log: &Path, role: Role, watch: u32) {
        if role == Role::Matched && log.parent().is_some_and(|it| !self.folders.is_whole(it)) {
            self.scan.begun.push((log.into(), watch));
        }
    }

    fn note(&mut self, catalog: &mut Catalog, sighting: Sighting) {
        let Sighting { metadata, role, watch, .. } = sighting;
        let (id, version, pass) = (FileId::of(metadata), Version::of(metadata), catalog.clock.pass);
        let born = Identity::of(metadata).born;
        if catalog.files.get(id).is_some_and(|file| file.born != born) {
            catalog.files.members(id).into_iter().for_each(|member| catalog.drop_file(member));
        }
        let changed =
            metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec());
        let at_start =
            pass == 1 || role != Role::Matched && catalog.watches.is_before_start(version.modified);
        let age = at_start.then(|| catalog.watches.list[watch as usize].age_at_start(changed));
        let known = catalog.files.get(id);
        if known.is_some_and(|file| file.pass == pass) {
            // A later PATH matches it too, and may have done so before.
            if role == Role::Matched && pass == 1 {
                catalog
                    .files
                    .edit(id, |file| file.age = file.age.max(age).filter(|_| file.age.is_some()));
            }
            return;
        }
        // A symlink is resolved again only when its file has changed.
        let is_same = |file: &&Tracked| {
            file.link() == Some(&sighting.path) && file.version == version && file.path().exists()
        };
        let (path, link) = match known.filter(|_| sighting.linked).filter(is_same) {
            Some(file) => (file.path(), Some(sighting.path)),
            None if !sighting.linked => (sighting.path, None),
            None => match sighting.path.canonicalize() {
                Ok(target) => (target, Some(sighting.path)),
                Err(_) => return,
            },
        };
        if link.is_some() {
            self.folders.add_log(&path, watch);
        }
        let now = catalog.clock.now;
        let Some(file) = known else {
            if path.starts_with(&self.state_folder) {
                return;
            }
            // A file's generation takes at least what the file does.
            let needed = catalog.files.memory_bytes() * 2;
            if needed.max(catalog.files.memory_bytes() + catalog.generations.memory_bytes())
                > self.scan.most_bytes + self.scan.most_bytes / 8
            {
                self.scan.refused.get_or_insert((path, watch));
                return;
            }
            // Nothing is unseen that was there before its PATH was first watched.
            if age != Some(Age::Backlog) {
                self.note_begun(&path, role, watch);
            }
            self.scan.begun.extend(link.clone().map(|link| (link, watch)));
            let (path, age) =
                (catalog.files.folders.share(&path), age.filter(|_| version.size > 0));
            catalog.files.insert(
                id,
                Tracked::new((path, link), born, version, (role, watch), age, &catalog.clock),
            );
            catalog.files.edit(id, |file| file.inode_time = changed as u32);
            return self.scan.new.push(id);
        };
        let moved = file.role != role || !file.is_at(&path) || file.link() != link.as_deref();
        let written = file.version != version;
        if written && file.state == State::Empty {
            self.note_begun(&path, role, watch);
        }
        // It leaves the watched names before it has a generation to remember its log.
        let left =
            (file.role == Role::Matched && file.state.generation().is_none() && !file.is_at(&path))
                .then(|| file.path().into_boxed_path());
        if role == Role::Matched || left.is_some() {
            catalog.files.set_log(id, left.as_deref().filter(|_| role != Role::Matched));
        }
        let is_single = catalog.files.get(id.with_member(1)).is_none();
        for id in if is_single { vec![id] } else { catalog.files.members(id) } {
            if moved {
                catalog.files.rename(id, &path, link.as_deref());
            }
            catalog.files.edit(id, |file| {
                (file.pass, file.role, file.watch) = (pass, role, watch);
                file.was_matched |= role == Role::Matched;
                if written {
                    (file.version, file.searched, file.cut_short) = (version, false, false);
                }
                if written || moved {
                    file.changed_at = now;
                    file.reconsider(now);
                }
                if std::mem::replace(&mut file.inode_time, changed as u32) != changed as u32
                    || written
                    || moved
                {
                    self.scan.changed.extend(matches!(file.state, State::Holds(_)).then_some(id));
                }
            });
        }
    }
}

/// The name at the end of a chain of symlinks, with its folder resolved.
fn missing_target(link: PathBuf) -> Option<PathBuf> {
    let next = |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?));
    let target = std::iter::successors(Some(link), next).take(MOST_LINKS).last()?;
    Some(or_current(target.parent()?).canonicalize().ok()?.join(target.file_name()?))
}

/// At a start, a watched generation whose file is not among the matched ones has lost it.
fn lose_unfound(catalog: &mut Catalog) {
    for key in catalog.generations.without_file().collect::<Vec<_>>() {
        let Some(generation) = catalog.generations.get(key) else { continue };
        let is_watched = catalog.watches.index_of(generation.watch).is_some();
        if generation.gone_at.is_none()
            && (is_watched || !generation.place.path.exists() || generation.destroyed)
        {
            catalog.lose(key);
        }
        // It may have been under a temporary name when the last run ended, and been copied since.
        let ended = catalog.watches.last_looked(&catalog.clock);
        let has_just_left =
            generation.gone_at.is_some_and(|time| time.abs_diff(ended) <= LINGER as u64);
        if is_watched && has_just_left && !generation.destroyed && generation.log.is_none() {
            catalog.search_again(key);
        }
    }
}
