//! Finds, by name alone, the generations that a file could continue.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::record::Identity;
use super::rotation::{bases, unpacked_name};
use super::tracked::{Stream, Tracked};

/// A name that more generations than this have had says nothing about a file in another folder.
const MOST_NAMESAKES: usize = 64;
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
    /// In the same folder. Others are found for logrotate's `olddir`.
    pub near: bool,
}

#[derive(Default)]
pub(super) struct Index {
    /// Generations by their present names and, if they need a file, by their earlier ones too.
    by_path: HashMap<PathBuf, Vec<u64>>,
    by_name: HashMap<OsString, Vec<u64>>,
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
            push(self.by_path.entry(path.into()).or_default());
            push(self.by_name.entry(path.file_name().unwrap_or_default().into()).or_default());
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

    pub fn relatives(&self, file: &Tracked, streams: &BTreeMap<u64, Stream>) -> Vec<Relative> {
        let bases: Vec<_> = file.names().flat_map(bases).map(|base| base.path).collect();
        let mut keys: Vec<_> = bases.iter().flat_map(|base| self.at(base)).copied().collect();
        if unpacked_name(&file.path).is_some() {
            keys.extend(bases.iter().flat_map(|base| latest(&self.moved_from, base)));
        }
        let near = !keys.is_empty();
        if !near {
            let namesakes = bases.iter().filter_map(|base| self.by_name.get(base.file_name()?));
            keys.extend(namesakes.filter(|keys| keys.len() <= MOST_NAMESAKES).flatten());
        }
        // Only a rotated name is taken for an unpacked archive: a log's own name is used again.
        if !bases.is_empty() {
            let is_unpacked = |key: &&u64| {
                unpacked_name(&streams[*key].record.place.path).as_ref() == Some(&file.path)
            };
            keys.extend(self.at(&file.path).iter().filter(is_unpacked));
        }
        keys.sort_unstable();
        keys.dedup();

        let own_stem = unpacked_name(&file.path);
        let is_base = |name: &OsStr| bases.iter().any(|base| base.file_name() == Some(name));
        let relative = |key| {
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
            Relative { key, kinship, near: near || kinship == Kinship::Unpacked }
        };
        let mut relatives: Vec<_> = keys.into_iter().map(relative).collect();
        relatives.sort_by_key(|relative| relative.kinship);
        relatives
    }

    fn at(&self, path: &Path) -> &[u64] {
        latest(&self.by_path, path)
    }
}

fn latest<'a>(keys: &'a HashMap<PathBuf, Vec<u64>>, path: &Path) -> &'a [u64] {
    keys.get(path).map_or(&[], |keys| &keys[keys.len().saturating_sub(MOST_RELATIVES)..])
}
