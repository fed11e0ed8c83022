//! A scan, and the ties between files and generations that it makes and breaks.

use std::io;

use super::fingerprint::Fingerprint;
use super::record::{self, Form, Generation, Name, Place, WATCHES_KEY, WatchRecord};
use super::rotation::bases;
use super::tracked::{Role, State, Stream};
use super::{Millis, Tailer};
use crate::source::Stamp;
use crate::source::paths::{Inode, is_temporary};
use crate::text::{FramerState, Problem};

impl Tailer {
    /// Looks at every watched file, and queues those with something to read.
    pub fn scan(&mut self, now: Millis) {
        self.set_time(now);
        self.pass += 1;
        self.scan_at = None;
        if self.pass == 1 {
            self.record_watches();
        }
        for inode in self.list() {
            self.check_carrier(inode);
        }
        self.identify();
        self.retire();
        self.file_counts.clear();
        let mut behind = vec![];
        for (&inode, file) in &self.files {
            let source = match file.state {
                State::Carrying(key) if !self.streams[&key].record.muted => {
                    let stream = &self.streams[&key];
                    behind.extend(stream.is_behind(file.version).then_some((key, inode)));
                    stream.record.source
                }
                State::Empty if file.role == Role::Matched => self.watches[file.watch].source,
                _ => continue,
            };
            *self.file_counts.entry(source).or_default() += 1;
        }
        behind.sort_unstable();
        behind.into_iter().for_each(|(_, inode)| self.enqueue(inode));
        self.set_goals();
    }

    fn record_watches(&mut self) {
        for watch in self.watches.iter_mut().filter(|watch| watch.is_new) {
            watch.since = self.wall;
        }
        let watches = self.watches.iter();
        let records: Vec<_> =
            watches.map(|watch| WatchRecord { key: watch.key, since: watch.since }).collect();
        if records != self.earlier_watches {
            self.outbox.records.push((WATCHES_KEY, Some(record::encode(&records))));
        }
    }

    /// Makes sure that a file which has changed or moved still holds its generation.
    fn check_carrier(&mut self, inode: Inode) {
        let Some(State::Carrying(key)) = self.files.get(&inode).map(|file| file.state) else {
            return;
        };
        let (file, stream) = (&self.files[&inode], &self.streams[&key]);
        if stream.is_archive() {
            // Reading checks an archive. One with a new name and new content may be another file.
            let place = &stream.record.place;
            let rewritten =
                (file.version.size, file.version.modified) != (place.size, place.modified);
            if rewritten && *place.path != file.path && file.role != Role::Leaving {
                return self.release(inode);
            }
        } else {
            match self.holds(inode, key) {
                Ok(true) => self.note_growth(inode, key),
                Ok(false) => return self.release_overwritten(inode),
                Err(error) => return self.fail(inode, &error),
            }
        }
        self.record_place(inode, key);
    }

    /// Remembers how much there is to read, so that its loss would be noticed.
    fn note_growth(&mut self, inode: Inode, key: u64) {
        let version = self.files[&inode].version;
        let place = &mut self.stream(key).record.place;
        if version.size > place.size {
            (place.size, place.modified) = (version.size, version.modified);
        } else if version.size == place.size
            && version.modified != place.modified
            // A copy gets its time last. Only in a live log is a later one a sign of new text.
            && (version.modified < place.modified || !bases(&place.path).is_empty())
        {
            self.edit(key).place.modified = version.modified;
        }
    }

    /// Whether an uncompressed file has all that is known of a generation.
    pub(super) fn holds(&mut self, inode: Inode, key: u64) -> io::Result<bool> {
        let file = self.open(inode)?;
        self.streams[&key].record.read.is_held_by(&file)
    }

    /// Notes that a file could not be read. The next scan tries again.
    pub(super) fn fail(&mut self, inode: Inode, error: &io::Error) {
        if error.kind() == io::ErrorKind::NotFound {
            self.file(inode).displaced = true;
            self.scan_after(0);
        } else {
            self.descriptors.close(inode);
            self.complain(inode, Problem::Unreadable);
        }
    }

    /// Starts a generation with the text of a file.
    pub(super) fn start_generation(
        &mut self,
        inode: Inode,
        read: Fingerprint,
        form: Form,
        muted: bool,
    ) {
        let (file, key) = (&self.files[&inode], self.next_key);
        self.next_key += 1;
        let watch = &self.watches[file.watch];
        let path = Name(file.path.clone());
        let mut record = Generation {
            source: watch.source,
            watch: watch.key,
            read,
            framer: FramerState::default(),
            held_stamp: Stamp::Now,
            stamps: vec![],
            place: Place { identity: None, path, link: None, size: 0, modified: 0, form },
            names: vec![],
            muted,
            rotated: false,
            gone_at: None,
        };
        // Deleted before it was identified, it still passes its name on to what continues it.
        if file.role == Role::Leaving {
            record.remember_names(file.names());
        }
        // Found as `app.log.1`, it has been `app.log`, and its archive will be `app.log.2.gz`.
        let numbered = file
            .path
            .extension()
            .is_some_and(|suffix| suffix.as_encoded_bytes().iter().all(u8::is_ascii_digit));
        for base in bases(&file.path) {
            let by_number = numbered && base.path == file.path.with_extension("");
            if by_number || file.role != Role::Matched || self.named.contains_key(&base.path) {
                record.remember_names([base.path]);
            }
        }
        let mut stream = Stream::new(record, Some(file.watch), self.clock);
        stream.new_backlog = matches!(file.found_at_start, Some((_, Stamp::Backlog)));
        self.streams.insert(key, stream);
        self.attach(inode, key, form);
    }

    /// Makes a file the one that a generation is read from.
    pub(super) fn attach(&mut self, inode: Inode, key: u64, form: Form) {
        if let Some(earlier) = self.streams[&key].file {
            self.drop_file(earlier);
        }
        let (file, stream) = (&self.files[&inode], &self.streams[&key]);
        let resumed = file.found_at_start.is_some() && *stream.record.place.path == file.path;
        let watch =
            stream.watch.filter(|_| !(resumed && file.role == Role::Matched)).unwrap_or(file.watch);
        let was_watched = self.earlier_watches.iter().any(|watch| watch.key == stream.record.watch);
        let known = was_watched && !stream.new_backlog && !stream.record.muted;
        let (source, watch_key, downtime) =
            (self.watches[watch].source, self.watches[watch].key, self.downtime);

        let file = self.file(inode);
        let (version, identity, at_start) =
            (file.version, file.identity, file.found_at_start.take());
        (file.state, file.sample, file.copy_of) = (State::Carrying(key), None, None);
        let stream = self.stream(key);
        (stream.file, stream.watch, stream.dormant) = (Some(inode), Some(watch), false);
        (stream.missing_since, stream.overwritten) = (None, false);

        let before = record::encode(&stream.record);
        let record = &mut stream.record;
        (record.source, record.watch, record.gone_at) = (source, watch_key, None);
        let place = &mut record.place;
        let same_file = place.identity == Some(identity) && place.size == version.size;
        if !same_file || form != Form::Plain || version.modified < place.modified {
            (place.size, place.modified) = (version.size, version.modified);
        }
        (place.identity, place.form) = (Some(identity), form);
        if let Some((size, stamp)) =
            at_start.filter(|_| matches!(form, Form::Plain | Form::UnreadArchive))
        {
            let end = if form == Form::Plain { size } else { u64::MAX };
            record.stamp_up_to(end, if known { downtime } else { stamp });
        }
        // A restart that finds everything as it was has nothing to commit.
        if record::encode(record) != before {
            self.dirty.insert(key);
        }
        self.record_place(inode, key);
        if self.streams[&key].is_behind(version) {
            self.enqueue(inode);
        }
    }

    /// Brings a generation's record up to date with the name and role of its file.
    fn record_place(&mut self, inode: Inode, key: u64) {
        let file = &self.files[&inode];
        let Some(stream) = self.streams.get_mut(&key) else { return };
        let record = &mut stream.record;
        stream.active_at = self.clock;
        if file.role == Role::Leaving {
            stream.missing_since.get_or_insert((self.pass, self.clock));
        } else {
            stream.missing_since = None;
        }
        // An editor's backup keeps the claim to the name that it came from.
        if file.role == Role::Leaving && file.path.file_name().is_some_and(is_temporary) {
            return;
        }
        let nameable = matches!(file.role, Role::Matched | Role::Sibling { .. });
        let renamed = !record.place.names().eq(file.names());
        if renamed {
            let logs = record.logs_beside(&file.path);
            record.rotated |= *record.place.path != file.path && !logs.is_empty();
            if nameable {
                record.remember_names(logs);
            }
            (record.place.path, record.place.link) =
                (Name(file.path.clone()), file.link.clone().map(Name));
        }
        let newly_named = nameable && record.remember_names(file.names());
        let unmuted = record.muted && file.role == Role::Matched;
        if unmuted {
            record.read = Fingerprint::beginning(record.read.start, record.read.head.clone());
            let plain = record.place.form == Form::Plain;
            record.stamps =
                vec![(if plain { file.version.size } else { u64::MAX }, Stamp::Backlog)];
            record.place.form = if plain { Form::Plain } else { Form::UnreadArchive };
            record.muted = false;
        }
        if renamed || unmuted || newly_named {
            self.dirty.insert(key);
        }
    }

    /// Parts a file from its generation, if it has one. Both are then looked at afresh.
    pub(super) fn release(&mut self, inode: Inode) {
        self.turns.forget(inode);
        let (now, file) = (self.clock, self.file(inode));
        (file.sample, file.found_at_start, file.unknown_since) = (None, None, now);
        if let State::Carrying(key) = std::mem::replace(&mut file.state, State::New) {
            let since = (self.pass, self.clock);
            let stream = self.stream(key);
            stream.file = None;
            stream.missing_since.get_or_insert(since);
        }
    }

    /// [`Self::release`], for a file that is known to hold other text now.
    pub(super) fn release_overwritten(&mut self, inode: Inode) {
        if let State::Carrying(key) = self.files[&inode].state {
            self.edit(key).place.identity = None;
        }
        self.release(inode);
        self.file(inode).complained = false;
        self.scan_after(0);
    }

    pub(super) fn drop_file(&mut self, inode: Inode) {
        // One that went before it could be looked at may have turned up under another name.
        if self.files[&inode].displaced {
            self.repeat_catch_up();
        }
        self.release(inode);
        self.files.remove(&inode);
        self.descriptors.close(inode);
        self.survey.take_if(|survey| survey.inode == inode);
        self.renamed = true;
    }
}
