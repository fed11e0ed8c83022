//! Every generation that is known, and the index that finds them.
//!
//! They are kept as compressed records, and are decoded for each use.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::compact::{Packed, Packer};
use super::files::FileId;
use super::names::first_word;
use super::record::{self, BadRecord, Generation};
use crate::store::CURSOR_BYTES;

/// What a slot and its allocation take beside the record, and what an entry of the index takes.
const SLOT_BYTES: usize = 88;
const ENTRY_BYTES: usize = 20;

/// Something by which generations are looked up.
#[derive(Clone, Copy)]
pub enum Tag<'a> {
    /// One of the hashes of its beginning.
    Head(u32),
    /// Its log, its last file or its symlink.
    Path(&'a Path),
    /// The first word of that name.
    Word(&'a Path),
    /// The inode number of a file that holds it. That of the file being read is left out.
    Inode(u64),
}

#[derive(Default)]
pub struct Generations {
    slots: BTreeMap<u64, Slot>,
    /// A hash of a tag, and the two halves of a key.
    index: BTreeSet<(u32, u32, u32)>,
    /// Those whose record is to be written, or deleted.
    dirty: BTreeSet<u64>,
    last_id: u64,
    packer: Packer,
    packed_bytes: usize,
    record_bytes: usize,
}

struct Slot {
    record: Packed,
    /// The file that it is read from.
    file: Option<FileId>,
}

impl Generations {
    /// Takes in a stored record, and returns it decoded.
    pub fn load(&mut self, key: u64, record: Vec<u8>) -> Result<Generation, BadRecord> {
        let generation = Generation::decode(key, &record)?;
        let ids = generation.cursors.iter().map(|cursor| cursor.id);
        self.last_id = ids.chain([key, self.last_id]).max().unwrap_or(key);
        let record = self.pack(&record, &generation);
        self.replace(key, Some((Slot { record, file: None }, &generation)));
        Ok(generation)
    }

    /// A number that no generation or cursor has.
    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn get(&self, key: u64) -> Option<Generation> {
        record::decode(key, &self.record(key)?).ok()
    }

    /// The file that a generation is read from.
    pub fn file(&self, key: u64) -> Option<FileId> {
        self.slots.get(&key)?.file
    }

    /// Adds or changes a generation. A change will be committed.
    pub fn put(&mut self, key: u64, generation: &Generation) {
        self.put_with_file(key, generation, self.file(key));
    }

    pub fn put_with_file(&mut self, key: u64, generation: &Generation, file: Option<FileId>) {
        let record = record::encode(generation);
        if self.record(key).is_none_or(|old| old != record) {
            self.dirty.insert(key);
        } else if self.file(key) == file {
            return;
        }
        let record = self.pack(&record, generation);
        self.replace(key, Some((Slot { record, file }, generation)));
    }

    pub fn edit(&mut self, key: u64, change: impl FnOnce(&mut Generation)) {
        if let Some(mut generation) = self.get(key) {
            change(&mut generation);
            self.put(key, &generation);
        }
    }

    pub fn remove(&mut self, key: u64) {
        self.replace(key, None);
        self.dirty.insert(key);
    }

    /// The keys with a tag, the latest first, of the generations that have a file or of the others.
    /// A few keys may lack the tag.
    pub fn tagged(&self, tag: Tag, with_file: bool) -> impl Iterator<Item = u64> + use<'_> {
        let hash = tag.hash(with_file);
        let entries = self.index.range((hash, 0, 0)..=(hash, u32::MAX, u32::MAX));
        entries.rev().map(|&(_, high, low)| u64::from(high) << 32 | u64::from(low))
    }

    /// [`Self::tagged`], with the latest `most` of either kind.
    pub fn latest(&self, tag: Tag, most: usize) -> impl Iterator<Item = u64> + use<'_> {
        self.tagged(tag, true).take(most).chain(self.tagged(tag, false).take(most))
    }

    /// The latest `most` generations of a log that have a file, and as many of the others.
    pub fn of_log(&self, log: &Path, most: usize) -> impl Iterator<Item = (u64, Generation)> {
        let all = self.latest(Tag::Path(log), most).filter_map(|key| Some((key, self.get(key)?)));
        all.filter(move |(_, it)| it.log() == log)
    }

    pub fn without_file(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().filter(|(_, slot)| slot.file.is_none()).map(|(&key, _)| key)
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn changes(&self) -> usize {
        self.dirty.len()
    }

    /// The records to write, or, with `None`, to delete.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (u64, Option<Vec<u8>>)> {
        let keys = std::mem::take(&mut self.dirty).into_iter();
        keys.map(|key| (key, self.record(key)))
    }

    pub fn memory_bytes(&self) -> usize {
        self.packed_bytes + self.slots.len() * SLOT_BYTES + self.index.len() * ENTRY_BYTES
    }

    /// What the records take while a start loads them.
    pub fn stored_bytes(&self) -> usize {
        self.record_bytes + self.slots.len() * CURSOR_BYTES
    }

    fn record(&self, key: u64) -> Option<Vec<u8>> {
        self.slots.get(&key).map(|slot| self.packer.unpack(&slot.record))
    }

    fn pack(&mut self, record: &[u8], generation: &Generation) -> Packed {
        self.packer.pack(record, generation.watch, generation.position() > 0)
    }

    fn replace(&mut self, key: u64, new: Option<(Slot, &Generation)>) {
        let before = self.get(key).map_or(vec![], |old| hashes(&old, self.file(key).is_some()));
        let after = new.as_ref().map_or(vec![], |(slot, new)| hashes(new, slot.file.is_some()));
        if before != after {
            let entry = |hash| (hash, (key >> 32) as u32, key as u32);
            before.into_iter().for_each(|hash| _ = self.index.remove(&entry(hash)));
            self.index.extend(after.into_iter().map(entry));
        }
        let old = match new {
            Some((slot, _)) => {
                self.packed_bytes += slot.record.memory_bytes();
                self.record_bytes += slot.record.record_bytes();
                self.slots.insert(key, slot)
            }
            None => self.slots.remove(&key),
        };
        if let Some(old) = old {
            self.packed_bytes -= old.record.memory_bytes();
            self.record_bytes -= old.record.record_bytes();
        }
    }
}

impl Tag<'_> {
    fn hash(self, with_file: bool) -> u32 {
        let hash =
            |kind: u64, bytes: &[u8]| xxh3_64_with_seed(bytes, 2 * kind + u64::from(with_file));
        (match self {
            Self::Head(head) => hash(0, &head.to_le_bytes()),
            Self::Path(path) => hash(1, path.as_os_str().as_bytes()),
            Self::Word(path) => hash(2, first_word(path)),
            Self::Inode(number) => hash(3, &number.to_le_bytes()),
        }) as u32
    }
}

fn hashes(generation: &Generation, with_file: bool) -> Vec<u32> {
    let Generation { text, place, copies, log, .. } = generation;
    let names = log.iter().chain([&place.path]);
    let paths = names.clone().chain(&place.link).map(|name| Tag::Path(name));
    let identities =
        copies.iter().map(|copy| copy.identity).chain(place.identity.filter(|_| !with_file));
    let tags = (text.head_hashes().into_iter().map(Tag::Head))
        .chain(paths)
        .chain(names.map(|name| Tag::Word(name)))
        .chain(identities.map(|identity| Tag::Inode(identity.number)));
    tags.map(|tag| tag.hash(with_file)).collect()
}
