//! Finds the files that no PATH matches and that matter all the same.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirEntry, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::{Discovery, Sighting};
use crate::input::paths::is_temporary;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::descriptors::{has_writer, latest_name};
use crate::input::tail::files::{FileId, Role, State, Tracked};
use crate::input::tail::record::{Generation, Identity, Version};

/// How many of the files that were written after a lost log are compared with it.
const MOST_NEIGHBOURS: usize = 1000;
/// A copy's time may be rounded down to an even second, in nanoseconds.
const ROUNDING: i64 = 2_000_000_000;

/// What was lost in one folder.
#[derive(Default)]
struct Search {
    /// The inode numbers of the lost files, each with its PATH.
    inodes: HashMap<u64, u32>,
    /// The earliest time at which one of them was last written, and its PATH.
    earliest: Option<(i64, u32)>,
}

impl Discovery {
    pub(super) fn find_unmatched(&mut self, catalog: &mut Catalog) {
        self.add_unmatched_logs(catalog);
        self.find_rotated(catalog);
        self.find_moved(catalog);
        let unsearched = catalog.losses.iter_mut().filter_map(|(&key, loss)| {
            (!std::mem::replace(&mut loss.searched, true)).then_some(key)
        });
        let lost: Vec<_> = unsearched.collect();
        self.search_for_lost(catalog, &lost);
        self.find_series(catalog, lost);
    }

    /// Rotated names are also made from the logs of files that have moved or gone.
    fn add_unmatched_logs(&mut self, catalog: &Catalog) {
        let unseen = catalog.files.iter().filter(|(_, file)| file.pass != catalog.clock.pass);
        let keys = unseen
            .filter_map(|(_, file)| file.state.generation())
            .chain(catalog.losses.keys().copied());
        for generation in keys.filter_map(|key| catalog.generations.get(key)) {
            if let Some(watch) = catalog.watches.index_of(generation.watch) {
                self.folders.add_log(generation.log(), watch);
            }
        }
    }

    fn find_rotated(&mut self, catalog: &mut Catalog) {
        let mut rotated = vec![];
        for (folder, interest) in self.folders.iter().filter(|(_, interest)| interest.has_logs()) {
            rotated.extend(unseen_in(catalog, folder).filter_map(|entry| {
                let watch = interest.rotation_of(entry.file_name().as_bytes(), &catalog.watches)?;
                Some((entry.path(), watch))
            }));
        }
        rotated
            .into_iter()
            .for_each(|(path, watch)| self.look_at(catalog, path, Role::Rotated, watch));
    }

    /// Finds what has left the watched names, through its descriptor or by its last name.
    fn find_moved(&mut self, catalog: &mut Catalog) {
        let unseen = catalog.files.iter().filter(|(id, file)| {
            file.pass != catalog.clock.pass && is_followed(catalog, *id, file)
        });
        for id in unseen.map(|(id, _)| id).collect::<Vec<_>>() {
            let Some(file) = catalog.files.get(id) else { continue };
            let open = catalog.files.descriptors.get(id);
            let path = open.and_then(latest_name).unwrap_or_else(|| file.path());
            let metadata = open.map_or_else(|| path.symlink_metadata(), fs::File::metadata);
            let is_it = |it: &Metadata| {
                FileId::of(it) == id.with_member(0) && Identity::of(it).born == file.born
            };
            let Some(metadata) = metadata.ok().filter(is_it) else { continue };
            let (role, watch) = (unmatched_role(file.role, &path, &metadata), file.watch);
            self.note(catalog, Sighting { path, metadata: &metadata, linked: false, role, watch });
        }
    }

    /// Looks beside lost generations for their files under other names, and for their copies.
    fn search_for_lost(&mut self, catalog: &mut Catalog, lost: &[u64]) {
        let mut searches = BTreeMap::<PathBuf, Search>::new();
        let mut renamed = HashMap::new();
        for &key in lost {
            let Some((generation, watch)) = watched(catalog, key) else { continue };
            let Generation { place, muted, .. } = &generation;
            let Some(folder) = place.path.parent() else { continue };
            let is_replaced =
                place.path.exists() && Identity::of_folder_of(&place.path) != place.folder;
            let former = place.folder.filter(|_| is_replaced).and_then(|identity| {
                let find = || renamed_folder(&place.path, identity);
                renamed.entry(identity).or_insert_with(find).clone()
            });
            let search = searches.entry(former.unwrap_or_else(|| folder.into())).or_default();
            search.inodes.extend(place.identity.map(|identity| (identity.number, watch)));
            let earliest = Some((generation.written(), watch)).filter(|_| !muted);
            search.earliest = search.earliest.into_iter().chain(earliest).min();
            // A container may have rotated its log, and then have ended and lost its symlink.
            let is_unlinked = place.link.is_some() && catalog.clock.pass == 1;
            let is_other = |it: Metadata| Some(it.ino()) != place.identity.map(|it| it.number);
            if is_unlinked && generation.log().metadata().is_ok_and(is_other) {
                self.look_at(catalog, generation.log().into(), Role::InSeries, watch);
            }
        }
        for (folder, search) in searches {
            let earliest = search.earliest.filter(|_| !self.folders.is_whole(&folder));
            let (mut found, mut neighbours) = (vec![], vec![]);
            for entry in unseen_in(catalog, &folder) {
                if let Some(&watch) = search.inodes.get(&entry.ino()) {
                    found.push((entry.path(), stray_role(&entry.path()), watch));
                } else if let Some((time, watch)) =
                    earliest.filter(|_| !is_temporary(&entry.file_name()))
                {
                    let modified =
                        entry.metadata().map_or(i64::MIN, |it| Version::of(&it).modified);
                    if modified >= time.saturating_sub(ROUNDING) {
                        neighbours.push((modified, entry.path(), watch));
                    }
                }
            }
            neighbours.sort_unstable();
            let neighbours = neighbours.into_iter().take(MOST_NEIGHBOURS);
            found.extend(neighbours.map(|(_, path, watch)| (path, Role::Neighbour, watch)));
            found
                .into_iter()
                .for_each(|(path, role, watch)| self.look_at(catalog, path, role, watch));
        }
    }

    pub(super) fn look_at(&mut self, catalog: &mut Catalog, path: PathBuf, role: Role, watch: u32) {
        let Some(metadata) = path.symlink_metadata().ok().filter(Metadata::is_file) else { return };
        if !self.own_output.contains(&FileId::of(&metadata)) {
            self.note(catalog, Sighting { path, metadata: &metadata, linked: false, role, watch });
        }
    }
}

/// The folder with this identity, if it lies beside the one that has taken its place at `file`.
fn renamed_folder(file: &Path, identity: u32) -> Option<PathBuf> {
    let (name, entries) = (file.file_name()?, file.parent()?.parent()?.read_dir().ok()?);
    let folders =
        entries.map_while(Result::ok).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
    folders.map(|it| it.path()).find(|it| Identity::of_folder_of(&it.join(name)) == Some(identity))
}

/// A generation and its PATH, if that is still watched.
pub(super) fn watched(catalog: &Catalog, key: u64) -> Option<(Generation, u32)> {
    let generation = catalog.generations.get(key)?;
    let watch = catalog.watches.index_of(generation.watch)?;
    Some((generation, watch))
}

/// The regular files in `folder` that this scan has not seen.
fn unseen_in<'a>(catalog: &'a Catalog, folder: &Path) -> impl Iterator<Item = DirEntry> + use<'a> {
    files_in(catalog, folder, |_| false)
}

/// [`unseen_in`], and those that it has seen if they are `wanted`.
pub(super) fn files_in<'a>(
    catalog: &'a Catalog,
    folder: &Path,
    wanted: fn(&Tracked) -> bool,
) -> impl Iterator<Item = DirEntry> + use<'a> {
    let listing = folder.metadata().ok().zip(fs::read_dir(folder).ok());
    listing.into_iter().flat_map(move |(folder, entries)| {
        entries.map_while(Result::ok).filter(move |entry| {
            let file = catalog.files.get(FileId::on(&folder, entry.ino()));
            file.is_none_or(|file| file.pass != catalog.clock.pass || wanted(file))
                && entry.file_type().is_ok_and(|kind| kind.is_file())
        })
    })
}

/// Whether a file holds, or may come to hold, text that no other file does.
pub(super) fn is_followed(catalog: &Catalog, id: FileId, file: &Tracked) -> bool {
    let was_log = |key| {
        catalog
            .generations
            .get(key)
            .and_then(|it| it.copy(file.identity(id)))
            .is_some_and(|it| it.was_log)
    };
    // A worker's log is a copy only until it writes something of its own.
    let is_written =
        || catalog.files.descriptors.get(id).is_some_and(|it| has_writer(it) != Some(false));
    match file.state {
        State::Holds(_) => true,
        State::Copies(key) | State::Unknown(Some(key)) => {
            file.role == Role::Neighbour || was_log(key) || file.was_matched && is_written()
        }
        State::Unknown(None) | State::Empty => file.was_matched || file.role != Role::Rotated,
        State::Skipped | State::Deferred => false,
    }
}

/// The role of a followed file that no watched name leads to any more.
pub(super) fn unmatched_role(before: Role, path: &Path, metadata: &Metadata) -> Role {
    match before {
        _ if metadata.nlink() == 0 => Role::Deleted,
        Role::Neighbour | Role::InSeries => before,
        _ => stray_role(path),
    }
}

fn stray_role(path: &Path) -> Role {
    if path.file_name().is_some_and(is_temporary) { Role::Temporary } else { Role::Stray }
}
