//! Finds the files that no PATH matches and that matter all the same: rotated ones and moved ones.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::descriptors::latest_name;
use super::record::Identity;
use super::rotation::{Base, bases};
use super::tracked::{Role, Sighting, State, Tracked};
use super::{Millis, Tailer};
use crate::source::paths::{Inode, is_temporary};

/// How long the folders of a generation that is gone are still searched for its copy.
const SEARCHED_FOR: Millis = 60_000;

impl Tailer {
    /// Looks beside every known name, for rotated names and for known files under new names.
    pub(super) fn find_siblings(&mut self) -> Vec<Sighting> {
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
        let globbed = self.surroundings.globbed.keys().map(PathBuf::as_path);
        let folders: HashSet<_> =
            logs().filter_map(|(path, _)| path.parent()).chain(globbed).collect();
        let strangers: Vec<_> =
            folders.iter().flat_map(|folder| self.strangers_in(folder)).collect();
        let mut sightings = vec![];
        if !strangers.is_empty() {
            let mut watch_of = HashMap::new();
            logs().for_each(|(path, watch)| _ = watch_of.entry(path).or_insert(watch));
            let sought = self.sought();
            for (path, number) in strangers {
                let known = bases(&path).into_iter().filter_map(|base| {
                    let watch = watch_of.get(&*base.path).copied();
                    Some((base.surely, watch.or_else(|| self.glob_for(&base))?))
                });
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

    /// The PATH that would match a log which was written and rotated away between two scans.
    fn glob_for(&self, log: &Base) -> Option<usize> {
        let name = log.path.file_name().filter(|_| log.surely)?;
        let watches = self.surroundings.globbed.get(log.path.parent()?)?;
        watches.iter().copied().find(|&watch| self.watches[watch].spec.ends_in_match_of(name))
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
        matched.chain(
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
    pub(super) fn find_strays(&mut self) -> Vec<Sighting> {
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
            let Some(mut seen) =
                stream.watch.and_then(|watch| self.sight(place.path.0.clone(), Role::Stray, watch))
            else {
                continue;
            };
            if Some(Identity::of(&seen.metadata)) == place.identity {
                sightings.push(seen);
            } else if self.pass == 1 && place.link.is_some() {
                // The log was rotated in the downtime, and then lost its link.
                seen.role = Role::Sibling { surely: true };
                sightings.push(seen);
            }
        }
        sightings
    }

    fn sight(&self, path: PathBuf, role: Role, watch: usize) -> Option<Sighting> {
        let metadata = path.symlink_metadata().ok().filter(Metadata::is_file)?;
        let foreign = !self.surroundings.own_output.contains(&Inode::of(&metadata));
        foreign.then_some(Sighting { path, metadata, linked: false, role, watch })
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

fn stray_role(path: &Path) -> Role {
    if path.file_name().is_some_and(is_temporary) { Role::Leaving } else { Role::Stray }
}
