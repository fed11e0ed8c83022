//! Finds, by name alone, the generations that a file could continue.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::record::Identity;
use super::rotation::{Base, bases, unpacked_name};
use super::tracked::{Stream, Tracked};

/// A name that is used in more folders than this says nothing about a file in any but the next.
const MOST_NAMESAKES: usize = 64;
/// Of the generations that have had such a name in one other folder, the latest this many count.
const MOST_DISTANT: usize = 16;
/// Of the generations that have had one name, a file is compared with this many, the latest.
const MOST_RELATIVES: usize = 400;

/// How a file's name derives from those of a generation, the closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kinship {
    /// Its present name, with a compression suffix added.
    Packed,
    /// A rotation of its present name.
    Rotated,
    /// The name of its archive, with the compression suffix removed or changed.
    Unpacked,
    /// A rotation of a name that it had before.
    Earlier,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Relative {
    pub key: u64,
    pub kinship: Kinship,
    /// In the same folder, under a usual name. Others are for logrotate's `olddir` and `addextension`.
    pub near: bool,
}

#[derive(Default)]
pub(super) struct Index {
    /// Generations by their present names and, if they need a file, by their earlier ones too.
    by_path: HashMap<PathBuf, Vec<u64>>,
    /// The keys of `by_path`, by their last part.
    by_name: HashMap<OsString, Vec<PathBuf>>,
    /// The others by their earlier names: one may be being compressed under a name not yet seen.
    moved_from: HashMap<PathBuf, Vec<u64>>,
    /// Generations without a file, by the one that they last had.
    pub by_identity: HashMap<Identity, Vec<u64>>,
}

impl Index {
    pub fn new(streams: &BTreeMap<u64, Stream>) -> Self {
        let mut index = Self::default();
        streams.iter().for_each(|(&key, stream)| index.add(key, stream));
        index
    }

    pub fn add(&mut self, key: u64, stream: &Stream) {
        let push = |keys: &mut Vec<u64>| keys.extend((keys.last() != Some(&key)).then_some(key));
        let place = &stream.record.place;
        let unpacked = unpacked_name(&place.path);
        let vacant = stream.file.is_none() || stream.missing_since.is_some();
        let earlier = stream.record.names.iter().map(|name| &**name);
        for path in
            place.names().chain(unpacked.as_deref()).chain(earlier.clone().filter(|_| vacant))
        {
            push(self.by_path.entry(path.into()).or_insert_with(|| {
                let name = path.file_name().unwrap_or_default();
                self.by_name.entry(name.into()).or_default().push(path.into());
                Vec::new()
            }));
        }
        for path in earlier.filter(|_| !vacant && !stream.is_archive()) {
            push(self.moved_from.entry(path.into()).or_default());
        }
        if let (None, Some(identity)) = (stream.file, place.identity) {
            self.by_identity.entry(identity).or_default().push(key);
        }
    }

    /// The generations whose last name `file` now has.
    pub fn predecessors(&self, file: &Tracked, streams: &BTreeMap<u64, Stream>) -> Vec<u64> {
        let last_had = |key: u64, name| streams[&key].record.place.names().any(|last| last == name);
        let keys = file
            .names()
            .flat_map(|name| self.at(name).iter().filter(move |&&key| last_had(key, name)));
        keys.copied().collect()
    }

    /// The generations that have had this name, here or in another folder.
    pub fn namesakes(&self, path: &Path) -> Vec<u64> {
        let here = self.at(path).iter().chain(latest(&self.moved_from, path));
        here.copied().chain(self.distant(path).map(|(_, key)| key)).collect()
    }

    pub fn relatives(
        &self,
        file: &Tracked,
        streams: &BTreeMap<u64, Stream>,
        exists: impl Fn(&Path) -> bool,
    ) -> Vec<Relative> {
        let own_stem = unpacked_name(&file.path);
        let (lettered, usual): (Vec<_>, Vec<_>) =
            file.names().flat_map(bases).partition(|base| base.lettered);
        let beside = |base: &Base| {
            let moved = latest(&self.moved_from, &base.path).iter().filter(|_| own_stem.is_some());
            self.at(&base.path).iter().chain(moved).copied()
        };
        let mut keys: Vec<_> = usual.iter().flat_map(beside).collect();
        let mut far: BTreeSet<_> = lettered.iter().flat_map(beside).collect();
        let bases: Vec<_> = usual.into_iter().chain(lettered).map(|base| base.path).collect();
        // Only a rotated name is taken for an unpacked archive: a log's own name is used again.
        if !bases.is_empty() {
            let is_unpacked = |key: &&u64| {
                unpacked_name(&streams[*key].record.place.path).as_ref() == Some(&file.path)
            };
            keys.extend(self.at(&file.path).iter().filter(is_unpacked));
        }
        keys.extend(file.copy_of.filter(|key| streams.contains_key(key)));
        keys.sort_unstable();
        keys.dedup();
        let near = keys.len();
        // Beside a log of its own, it belongs to another folder's only if that has just been moved.
        let has_log = bases.iter().any(|base| Some(base) != own_stem.as_ref() && exists(base));
        let distant = bases.iter().flat_map(|base| self.distant(base));
        let distant =
            distant.filter(|(other, key)| !has_log || streams[key].is_missing() && !exists(other));
        far.extend(distant.map(|(_, key)| key));
        far.retain(|key| keys.binary_search(key).is_err());
        keys.extend(far);

        let is_base = |name: &OsStr| bases.iter().any(|base| base.file_name() == Some(name));
        let relative = |(index, key)| {
            let place = &streams[&key].record.place;
            let kinship = if own_stem.as_deref() == Some(&place.path) {
                Kinship::Packed
            } else if place.names().filter_map(Path::file_name).any(is_base) {
                Kinship::Rotated
            } else if unpacked_name(&place.path).as_ref()
                == Some(own_stem.as_ref().unwrap_or(&file.path))
            {
                Kinship::Unpacked
            } else {
                Kinship::Earlier
            };
            Relative { key, kinship, near: index < near }
        };
        let mut relatives: Vec<_> = keys.into_iter().enumerate().map(relative).collect();
        relatives.sort_by_key(|relative| (!relative.near, relative.kinship));
        relatives
    }

    /// The generations that have had this name in another folder, each with its path there.
    fn distant(&self, path: &Path) -> impl Iterator<Item = (&Path, u64)> {
        let paths = self.by_name.get(path.file_name().unwrap_or_default());
        let others: Vec<_> = match paths {
            Some(paths) if paths.len() <= MOST_NAMESAKES => paths.iter().collect(),
            _ => {
                let above = path.ancestors().nth(2).zip(path.file_name());
                let found = above.and_then(|(it, name)| self.by_path.get_key_value(&it.join(name)));
                found.map(|(other, _)| other).into_iter().collect()
            }
        };
        others.into_iter().filter(move |other| *other != path).flat_map(|other| {
            self.at(other).iter().rev().take(MOST_DISTANT).map(|&key| (other.as_path(), key))
        })
    }

    fn at(&self, path: &Path) -> &[u64] {
        latest(&self.by_path, path)
    }
}

fn latest<'a>(keys: &'a HashMap<PathBuf, Vec<u64>>, path: &Path) -> &'a [u64] {
    keys.get(path).map_or(&[], |keys| &keys[keys.len().saturating_sub(MOST_RELATIVES)..])
}
