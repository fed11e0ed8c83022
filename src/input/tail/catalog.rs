//! Which file holds which generation. All ties between the two are made and broken here.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::bytes::{has_text_at, text_end};
use super::clock::{Clock, Millis};
use super::files::{Age, FileId, Files, Role, State, Tracked};
use super::fingerprint::{Fingerprint, WINDOW};
use super::generations::{Generations, Tag};
use super::names::{Kinship, file_name, kinship};
use super::record::{Form, Generation, Identity, Name, Replica, Version};
use super::watches::Watches;
use super::{migrate, naming};
use crate::input::paths::is_temporary;

/// A generation keeps the records of this many copies that are no longer there.
const MOST_ABSENT_COPIES: usize = 8;
/// Copies past this many are not recorded, and are identified again at each start.
const MOST_COPIES: usize = 64;
/// A late copy is looked for of this many generations that are named alike.
const MOST_GONE_ALIKE: usize = 4;

/// A generation has lost its file, and another may yet turn out to continue it.
#[derive(Clone, Copy)]
pub struct Loss {
    pub since: Millis,
    /// Its folder has been listed since, so a copy that was made before the loss has been seen.
    pub searched: bool,
    /// It happened before this run.
    pub in_downtime: bool,
}

pub struct Catalog {
    pub clock: Clock,
    pub watches: Watches,
    pub files: Files,
    pub generations: Generations,
    pub losses: BTreeMap<u64, Loss>,
    /// Generations whose file has gone to where no PATH matches it, since the last scan.
    pub strayed: Vec<u64>,
    /// Generations whose log was written without growing, so that a copy may be the earlier text.
    pub touched: BTreeSet<u64>,
    /// Files that can be identified without another scan.
    pub fresh: Vec<FileId>,
    /// Counts the events after which a file that the last scan missed may hold unread text.
    pub upsets: u64,
}

impl Catalog {
    pub fn new(watches: Watches) -> Self {
        let (clock, files, generations, losses, strayed, touched, fresh, upsets) =
            Default::default();
        Self { clock, watches, files, generations, losses, strayed, touched, fresh, upsets }
    }

    /// The generation that is read from a file.
    pub fn held_by(&self, id: FileId) -> Option<(u64, Generation)> {
        let State::Holds(key) = self.files.get(id)?.state else { return None };
        Some((key, self.generations.get(key)?))
    }

    /// The file that a generation is read from.
    pub fn holder(&self, key: u64) -> Option<(FileId, &Tracked)> {
        let id = self.generations.file(key)?;
        Some((id, self.files.get(id)?))
    }

    /// Makes a file the one that a generation is read from. `version` is that of its text.
    /// An earlier holder is then identified afresh, as a copy.
    pub fn attach(&mut self, id: FileId, key: u64, mut generation: Generation, version: Version) {
        let Some(file) = self.files.get(id).cloned() else { return };
        let identity = file.identity(id);
        generation.copies.retain(|copy| copy.identity != identity);
        if let Some((earlier, holder)) = self.holder(key).filter(|&(earlier, _)| earlier != id) {
            // The file that takes over has all that the last scan saw of the earlier one.
            let is_plain = self.generations.get(key).is_some_and(|it| !it.is_packed());
            let seen = self.files.descriptors.get(earlier).filter(|_| is_plain).and_then(|open| {
                Fingerprint::of_file(open, text_end(open, holder.version.size).ok()?).ok()
            });
            let text =
                seen.as_ref().filter(|it| it.end > generation.text.end).unwrap_or(&generation.text);
            let (identity, tail) = (holder.identity(earlier), text.tail());
            let version = Version::default();
            generation.copies.push(Replica { identity, version, tail, was_log: true });
            self.set_unknown(earlier, Some(key));
        }
        if let Some(age) = file.age.filter(|_| generation.is_behind(file.version)) {
            let end =
                if generation.is_packed() { u64::MAX } else { file.start_size.min(version.size) };
            let known = self.generations.get(key).map(|known| known.watch);
            generation.stamp_up_to(end, self.watches.stamp(age, known));
        }
        let resumed = file.role == Role::Matched && *generation.place.path == *file.path();
        let watch = self.watches.index_of(generation.watch).filter(|_| !resumed);
        let watch = &self.watches.list[watch.unwrap_or(file.watch) as usize];
        (generation.source, generation.watch) = (watch.source.0, watch.key);
        if generation.place.identity.replace(identity) != Some(identity) {
            // Only under the log's own name does a later time show that the text was written again.
            if generation.log() != &*file.path() {
                (generation.place.version, generation.place.written) = (version, None);
            }
            generation.place.folder = Identity::of_folder_of(&file.path());
        }
        self.files.edit(id, |file| (file.state, file.age) = (State::Holds(key), None));
        self.losses.remove(&key);
        self.follow(id, key, generation, version);
    }

    /// Notes that a file repeats a generation.
    pub fn attach_copy(&mut self, id: FileId, key: u64, mut generation: Generation, copy: Replica) {
        let is_absent = |other: &Replica| {
            let file = self.files.get(id.with_number(other.identity));
            file.is_none_or(|file| file.born != other.identity.born)
        };
        let mut absent = generation.copies.iter().filter(|copy| is_absent(copy)).count();
        generation.copies.retain(|other| {
            let dropped = absent > MOST_ABSENT_COPIES && is_absent(other);
            absent -= usize::from(dropped);
            !dropped
        });
        let has_room = generation.copies.len() < MOST_COPIES;
        match generation.copies.iter_mut().find(|other| other.identity == copy.identity) {
            Some(known) => *known = copy,
            None => generation.copies.extend(has_room.then_some(copy)),
        }
        self.generations.put(key, &generation);
        self.files.edit(id, |file| file.state = State::Copies(key));
    }

    /// Ties an unidentified file to the generations whose records name it.
    pub fn resume(&mut self, id: FileId) {
        let Some(born) = self.files.get(id).map(|file| file.born) else { return };
        let is_it = |it: &Identity| (it.number, it.born) == (id.number, born);
        for key in self.generations.latest(Tag::Inode(id.number), usize::MAX).collect::<Vec<_>>() {
            let Some(generation) = self.generations.get(key) else { continue };
            let copy = generation.copies.iter().copied().find(|copy| is_it(&copy.identity));
            let held = generation.place.identity.filter(is_it);
            let held = held.filter(|_| self.generations.file(key).is_none());
            let Some(identity) = held.or(copy.map(|copy| copy.identity)) else { continue };
            let id = id.with_member(identity.member);
            let may_have_more = held.is_none() || generation.place.form == Form::ReadMember;
            self.files.add_members(id.with_member(0), id.member + u32::from(may_have_more));
            if self.files.get(id).is_none_or(|file| file.state != State::Unknown(None)) {
                continue;
            }
            match copy.filter(|_| held.is_none()) {
                Some(copy) => self.files.edit(id, |file| {
                    let unchanged = file.version == copy.version;
                    file.state =
                        if unchanged { State::Copies(key) } else { State::Unknown(Some(key)) };
                }),
                None => self.resume_holder(id, key, generation),
            }
        }
    }

    /// A file that cannot be read now is checked when it can.
    fn resume_holder(&mut self, id: FileId, key: u64, mut generation: Generation) {
        match self.verify(id, &mut generation) {
            Ok(Some(version)) => self.attach(id, key, generation, version),
            Ok(None) => {
                (generation.place.identity, generation.destroyed) = (None, true);
                self.generations.put(key, &generation);
            }
            Err(_) => {
                let unchecked = generation.place.version;
                let found = self.files.get(id).map_or(unchecked, |file| file.version);
                self.attach(id, key, generation, found);
            }
        }
    }

    /// Makes sure that a file which has changed or moved still holds its generation.
    pub fn check(&mut self, id: FileId) -> io::Result<()> {
        let Some((key, mut generation)) = self.held_by(id) else { return Ok(()) };
        match self.verify(id, &mut generation) {
            Ok(Some(version)) => self.follow(id, key, generation, version),
            Ok(None) => self.release_overwritten(id),
            Err(error) => {
                self.files.edit(id, |file| file.behind = true);
                return Err(error);
            }
        }
        Ok(())
    }

    /// The version of a file's text, unless that is another text. Reading checks an archive.
    fn verify(&mut self, id: FileId, generation: &mut Generation) -> io::Result<Option<Version>> {
        let version = self.files.get(id).ok_or(io::ErrorKind::NotFound)?.version;
        if generation.is_packed() {
            return Ok(Some(generation.place.version));
        }
        let file = self.files.open(id, self.clock.now)?;
        let version = Version { size: text_end(&file, version.size)?, ..version };
        migrate::complete(generation, &file, version)?;
        // Text that has filled a gap at the start is the beginning by which copies are found.
        let head_end = generation.text.end.min(generation.text.start + WINDOW as u64);
        let first = generation
            .cursors
            .first()
            .filter(|it| it.at < if it.until.is_some() { head_end } else { generation.text.start });
        let is_filled = first.map_or(Ok(false), |it| has_text_at(&file, it.at))?;
        let retaken =
            is_filled.then(|| Fingerprint::of_file(&file, generation.text.end)).transpose()?;
        if !generation.text.is_in(&file)? {
            return Ok(None);
        }
        retaken.into_iter().for_each(|text| generation.text = text);
        Ok(Some(version))
    }

    /// Brings a generation up to date with the name, the role and the version of its file.
    fn follow(&mut self, id: FileId, key: u64, mut generation: Generation, version: Version) {
        let Some(file) = self.files.get(id).cloned() else { return };
        if generation.muted && file.role == Role::Matched {
            self.generations.remove(key);
            self.set_unknown(id, None);
            return self
                .files
                .edit(id, |it| (it.age, it.start_size) = (Some(Age::Backlog), u64::MAX));
        }
        // An editor's backup keeps the claim to the name that it came from.
        let log = generation.log().to_path_buf();
        if !(file.role.is_leaving() && file.path().file_name().is_some_and(is_temporary)) {
            relocate(&mut generation, &file, &self.files);
        }
        let is_renamed =
            file.role == Role::Matched && file.link.is_none() && generation.log() != log;
        if generation.stream.is_empty() || is_renamed {
            generation.stream = naming::stream(self, &file, &generation, None);
        }
        let (packed, place) = (generation.is_packed(), &mut generation.place);
        let rewritten =
            version.size == place.version.size && version.modified > place.version.modified;
        if rewritten && !packed {
            place.written.get_or_insert(place.version.modified);
        } else if version != place.version {
            place.written = None;
        }
        self.touched.extend(place.written.map(|_| key));
        place.version = version;
        if file.role.is_leaving() {
            // A file under a temporary name may have been copied before it was deleted.
            let was_destroyed = generation.destroyed;
            generation.destroyed |= file.role == Role::Deleted;
            if generation.destroyed != was_destroyed
                && (generation.gone_at.is_some() || self.losses.contains_key(&key))
            {
                self.search_again(key);
            } else if generation.gone_at.is_none() {
                self.lose(key);
            }
        } else {
            (generation.gone_at, generation.destroyed, generation.lingers) = (None, false, false);
            self.losses.remove(&key);
        }
        if matches!(file.role, Role::Stray | Role::Neighbour) && !generation.muted {
            self.strayed.push(key);
            self.upset();
        }
        let behind = generation.is_behind(file.version);
        self.files.edit(id, |file| file.behind = behind);
        self.generations.put_with_file(key, &generation, Some(id));
    }

    /// Parts a file from its generation, because it holds other text now.
    pub fn release_overwritten(&mut self, id: FileId) {
        if let Some((key, mut generation)) = self.held_by(id) {
            (generation.place.identity, generation.destroyed) = (None, true);
            self.generations.put_with_file(key, &generation, None);
            self.lose(key);
            self.set_unknown(id, None);
            self.files.edit(id, |file| file.complained = false);
        }
    }

    /// Stops tracking a file.
    pub fn drop_file(&mut self, id: FileId) {
        if let Some((key, generation)) = self.held_by(id) {
            self.generations.put_with_file(key, &generation, None);
            self.lose(key);
        } else if self.files.get(id).is_some_and(|file| matches!(file.state, State::Unknown(_))) {
            // It may have turned up under another name.
            self.upset();
        } else if let Some(State::Copies(key)) = self.files.get(id).map(|file| file.state) {
            // A generation is remembered for as long after its last copy as after its file.
            let wall = self.clock.wall;
            self.generations.edit(key, |it| it.gone_at = it.gone_at.map(|_| wall));
        }
        self.files.remove(id);
    }

    /// Has the next member of an archive identified.
    pub fn add_next_member(&mut self, id: FileId) {
        let next = id.with_member(id.member.saturating_add(1));
        if self.files.get(next).is_none() {
            self.files.add_members(id, next.member);
            let now = self.clock.now;
            self.files.edit(next, |file| file.unknown_since = now);
            self.fresh.push(next);
        }
    }

    pub fn lose(&mut self, key: u64) {
        let loss =
            Loss { since: self.clock.now, searched: false, in_downtime: self.clock.pass == 1 };
        if let Entry::Vacant(entry) = self.losses.entry(key) {
            entry.insert(loss);
            self.upset();
        }
    }

    /// Has the folder of a generation that was lost earlier searched for copies once more.
    pub fn search_again(&mut self, key: u64) {
        let loss = Loss { since: self.clock.now, searched: false, in_downtime: false };
        self.losses.entry(key).or_insert(loss).searched = false;
        self.upset();
    }

    /// Has an unwatched file looked at if it shares the stem of a log beside it that left no copy.
    pub fn search_for_copy_at(&mut self, path: &Path) {
        let could_be_of = |it: &Generation| {
            let is_beside =
                it.log().parent() == path.parent() && kinship(path, it.log()) >= Kinship::Stem;
            is_beside && it.destroyed && it.log.is_none() && it.copies.is_empty()
        };
        let mut gone = self.generations.tagged(Tag::Word(path), false).take(MOST_GONE_ALIKE);
        let found = gone.find(|&key| self.generations.get(key).is_some_and(|it| could_be_of(&it)));
        drop(gone);
        if let Some(key) = found.filter(|_| !path.file_name().is_some_and(is_temporary)) {
            self.search_again(key);
        }
    }

    /// Asks for a scan that a catch-up waits for.
    pub fn upset(&mut self) {
        self.upsets += 1;
        self.clock.scan_after(0);
    }

    pub fn memory_bytes(&self) -> usize {
        self.files.memory_bytes() + self.generations.memory_bytes() + self.losses.len() * 48
    }

    /// Whether it takes more than `bytes`, or its records would while a start loads them.
    pub fn is_over(&self, bytes: usize) -> bool {
        self.memory_bytes().max(self.generations.stored_bytes()) > bytes
    }

    /// Text that takes the place of NULs need change neither a file's size nor its time.
    pub fn notice_filled_gaps(&mut self) {
        for id in self.files.select(|file| file.searched) {
            let Some((_, generation)) = self.held_by(id) else { continue };
            let Some(file) = self.files.descriptors.get(id) else { continue };
            if generation.cursors.iter().any(|it| matches!(has_text_at(file, it.at), Ok(true))) {
                self.files.edit(id, |file| file.searched = false);
            }
        }
    }

    fn set_unknown(&mut self, id: FileId, copy_of: Option<u64>) {
        let now = self.clock.now;
        self.files.edit(id, |file| {
            (file.state, file.behind) = (State::Unknown(copy_of), false);
            (file.unknown_since, file.changed_at) = (now, now);
        });
        self.upset();
    }
}

/// Gives a generation the names of its file.
fn relocate(generation: &mut Generation, file: &Tracked, files: &Files) {
    let (mut log, place) = (generation.log().to_path_buf(), &mut generation.place);
    if *place.path != *file.path() {
        if place.path.file_name() != file.path().file_name() {
            // `app.log.new` has become `app.log`.
            if kinship(&log, &file.path()) >= Kinship::Stem
                && file_name(&file.path()).len() < file_name(&log).len()
            {
                log = file.path();
            }
            generation.moved = log.file_name() != file.path().file_name();
        } else if log != *file.path()
            && Files::look_up(&log).is_some_and(|(id, _)| files.get(id).is_some())
        {
            // Its log goes on without it.
            generation.moved |= file.role != Role::Stray;
        } else if file.role != Role::Stray {
            // Its folder was renamed, or it was moved to another: its log is looked for there.
            log = file.path().with_file_name(log.file_name().unwrap_or_default());
        }
        place.path = Name(file.path());
        place.folder = Identity::of_folder_of(&file.path());
    }
    // A file that its symlink no longer leads to is followed by those that it led to next.
    if file.role == Role::Matched {
        place.is_stranger = false;
        place.link = file.link().map(|link| Name(link.into()));
    }
    generation.set_log(log);
}
