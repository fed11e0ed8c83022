//! Reads files in fair turns.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::buffer::spare_capacity;

use super::record::Form;
use super::tracked::{Role, State, Version};
use super::unpack::{Ending, Unpacker};
use super::{Millis, Tailer};
use crate::source::archive::Compression;
use crate::source::binary::{HEAD_BYTES, read_up_to};
use crate::source::paths::Inode;
use crate::source::{CHUNK_BYTES, Delivery, SourceId};
use crate::text::Problem;

/// A decompressor may need a window of many megabytes.
const MOST_UNPACKERS: usize = 2;
/// A step reads from this many files, or a chunk's worth of bytes, whichever comes first.
const MOST_TURNS: usize = 32;
/// An archive that grows is decompressed from its start each time, so it rests in between.
const ARCHIVE_REST: Millis = 200;
const RESTING_BYTES_PER_MS: u64 = 20_000;

/// Who reads next. Files that have just been written to alternate with those that are far behind.
#[derive(Default)]
pub(super) struct Turns {
    woken: VecDeque<Inode>,
    behind: VecDeque<Inode>,
    woken_first: bool,
    /// Archives that wait for a decompressor.
    parked: VecDeque<Inode>,
    /// Each with the version of the archive when it was opened.
    unpackers: HashMap<Inode, (Unpacker, Version)>,
}

enum Outcome {
    /// This many bytes were read, and there is more.
    More(usize),
    Done(usize),
    Parked,
    /// The file no longer holds its generation.
    Overwritten,
}

impl Turns {
    pub fn any_ready(&self) -> bool {
        !self.woken.is_empty() || !self.behind.is_empty() || self.can_unpark()
    }

    pub fn forget(&mut self, inode: Inode) {
        self.unpackers.remove(&inode);
    }

    fn can_unpark(&self) -> bool {
        !self.parked.is_empty() && self.unpackers.len() < MOST_UNPACKERS
    }

    fn next(&mut self) -> Option<Inode> {
        self.woken_first = !self.woken_first;
        if self.can_unpark() && !self.woken_first {
            return self.parked.pop_front();
        }
        let woken = self.behind.is_empty() || self.woken_first && !self.woken.is_empty();
        let next = if woken { self.woken.pop_front() } else { self.behind.pop_front() };
        next.or_else(|| self.can_unpark().then(|| self.parked.pop_front())?)
    }
}

impl Tailer {
    /// Reads one piece of a file that is deleted, and so could not be read after a restart.
    /// A writer that goes on is not waited for: only what the last scan saw is read.
    pub fn drain_deleted(&mut self) -> Option<Delivery> {
        let leaving =
            self.files.iter().filter(|(_, file)| file.role == Role::Leaving && file.queued);
        let behind = leaving.filter_map(|(&inode, file)| match file.state {
            State::Carrying(key) if self.streams[&key].is_behind(file.version) => Some(inode),
            _ => None,
        });
        for inode in behind.collect::<Vec<_>>() {
            if !self.turns.unpackers.contains_key(&inode) {
                self.turns.unpackers.clear();
            }
            while self.files[&inode].queued && self.dirty.is_empty() {
                self.take_turn(inode);
            }
            if !self.dirty.is_empty() {
                break;
            }
        }
        self.take_delivery()
    }

    pub(super) fn enqueue(&mut self, inode: Inode) {
        let file = &self.files[&inode];
        let State::Carrying(key) = file.state else { return };
        if file.queued {
            return;
        }
        let rest = file.rests_until - self.clock;
        if rest > 0 && self.catch_up.is_none() && file.role != Role::Leaving {
            return self.scan_after(rest);
        }
        // A crowd of files that were never read must not delay a line in one that is followed.
        let read = &self.streams[&key].record.read;
        let queue =
            if read.end == read.start { &mut self.turns.behind } else { &mut self.turns.woken };
        queue.push_back(inode);
        self.file(inode).queued = true;
    }

    pub(super) fn take_turns(&mut self) {
        let mut bytes = 0;
        for _ in 0..MOST_TURNS {
            let Some(inode) = self.turns.next() else { break };
            bytes += self.take_turn(inode);
            if bytes >= CHUNK_BYTES {
                break;
            }
        }
    }

    /// What each queued file still has on disk.
    pub(super) fn lags(&self) -> impl Iterator<Item = (SourceId, u64)> {
        let Turns { woken, behind, parked, unpackers, .. } = &self.turns;
        woken.iter().chain(behind).chain(parked).filter_map(|inode| {
            let file = self.files.get(inode)?;
            let State::Carrying(key) = file.state else { return None };
            let record = &self.streams[&key].record;
            let done = match record.place.form {
                Form::Plain => record.read.end,
                _ => unpackers.get(inode).map_or(0, |(unpacker, _)| unpacker.consumed()),
            };
            Some((record.source, file.version.size.max(record.place.size).saturating_sub(done)))
        })
    }

    fn take_turn(&mut self, inode: Inode) -> usize {
        let Some(file) = self.files.get(&inode).filter(|file| file.queued) else { return 0 };
        let key = match file.state {
            State::Carrying(key) if !self.streams[&key].record.muted => key,
            _ => {
                self.file(inode).queued = false;
                return 0;
            }
        };
        let outcome = if self.streams[&key].is_archive() {
            self.unpack(inode, key)
        } else {
            self.read(inode, key)
        };
        self.file(inode).queued = matches!(outcome, Ok(Outcome::More(_) | Outcome::Parked));
        match outcome {
            Ok(Outcome::More(bytes)) if self.holds_too_much(key) => {
                self.turns.behind.push_front(inode);
                return bytes;
            }
            Ok(Outcome::More(bytes)) => {
                self.turns.behind.push_back(inode);
                return bytes;
            }
            Ok(Outcome::Done(bytes)) => {
                self.limit_held();
                return bytes;
            }
            Ok(Outcome::Parked) => self.turns.parked.push_back(inode),
            Ok(Outcome::Overwritten) => self.release_overwritten(inode),
            Err(error) => {
                self.turns.forget(inode);
                self.fail(inode, &error);
            }
        }
        0
    }

    fn read(&mut self, inode: Inode, key: u64) -> io::Result<Outcome> {
        let file = self.open(inode)?;
        let metadata = file.metadata()?;
        let version = Version::of(&metadata);
        let Some(mut framer) = self.framer_for_reading(key) else { return Ok(Outcome::Done(0)) };
        let record = &mut self.stream(key).record;
        let (stamp, span) = record.next_stamp();
        let wanted = version.size.saturating_sub(record.read.end).min(span).min(CHUNK_BYTES as u64);
        let before = framer.input().len();
        append_from(&file, record.read.end, wanted as usize, framer.input())?;
        // Checked after the read, so that bytes from behind a truncation are never taken.
        let Some(mut window) = record.read.verify(&file)? else { return Ok(Outcome::Overwritten) };
        let bytes = framer.input().len() - before;
        if bytes == 0 {
            // Written to, and no longer: it may have been rotated and given the same text again.
            if version.modified != record.place.modified && version != self.files[&inode].version {
                self.scan_after(0);
            }
            return Ok(Outcome::Done(0));
        }
        record.read.extend(&mut window, &framer.input()[before..]);
        (record.place.size, record.place.modified) = (version.size, version.modified);
        let more = record.read.end < version.size;
        self.update_origin(key, Some(metadata.mode()));
        self.feed(key, framer, before, stamp, more);
        Ok(if more { Outcome::More(bytes) } else { Outcome::Done(bytes) })
    }

    fn unpack(&mut self, inode: Inode, key: u64) -> io::Result<Outcome> {
        let (mut unpacker, version) = match self.turns.unpackers.remove(&inode) {
            Some(open) => open,
            None if self.turns.unpackers.len() >= MOST_UNPACKERS => return Ok(Outcome::Parked),
            None => {
                let file = self.open(inode)?;
                let metadata = file.metadata()?;
                let Some(compression) = Compression::sniff(&read_up_to(&file, 0, HEAD_BYTES)?)
                else {
                    return Ok(Outcome::Overwritten);
                };
                self.update_origin(key, Some(metadata.mode()));
                (Unpacker::new(file, compression)?, Version::of(&metadata))
            }
        };
        let read = &self.streams[&key].record.read;
        let before = unpacker.print.end;
        let ending = if before < read.end {
            let ending = unpacker.skip_towards(read.end)?;
            let print = &unpacker.print;
            let other = print.end == read.end && !(print.agrees(read) && print.tail == read.tail);
            if other || ending.is_some() && print.end < read.end {
                return Ok(Outcome::Overwritten);
            }
            ending
        } else {
            let Some(mut framer) = self.framer_for_reading(key) else {
                return Ok(Outcome::Done(0));
            };
            let record = &mut self.stream(key).record;
            let ((stamp, span), held) = (record.next_stamp(), framer.input().len());
            let ending = unpacker.read(framer.input(), span)?;
            if !unpacker.print.agrees(&record.read) || unpacker.print.head.is_empty() {
                return Ok(Outcome::Overwritten);
            }
            (record.read, record.place.form) = (unpacker.print.clone(), Form::UnreadArchive);
            self.feed(key, framer, held, stamp, ending.is_none());
            ending
        };
        let bytes = (unpacker.print.end - before) as usize;
        let Some(ending) = ending else {
            self.turns.unpackers.insert(inode, (unpacker, version));
            return Ok(Outcome::More(bytes));
        };
        self.end_archive(inode, key, version, ending);
        Ok(Outcome::Done(bytes))
    }

    fn end_archive(&mut self, inode: Inode, key: u64, version: Version, ending: Ending) {
        let record = self.edit(key);
        (record.place.size, record.place.modified) = (version.size, version.modified);
        record.place.form =
            if ending == Ending::CutShort { Form::CutArchive } else { Form::ReadArchive };
        if ending == Ending::Complete {
            record.stamps.clear();
        }
        let rest = ARCHIVE_REST + (record.read.end / RESTING_BYTES_PER_MS) as Millis;
        let now = self.clock;
        let file = self.file(inode);
        (file.cut_short, file.rests_until) = (ending == Ending::CutShort, now + rest);
        // The listing may be older than what was read, or newer.
        if file.version != version {
            (file.version, file.changed_at) = (version, now);
            self.scan_after(0);
        }
        if ending == Ending::Damaged {
            self.complain(inode, Problem::BadArchive);
        }
        if self.files[&inode].role != Role::Leaving {
            self.descriptors.close(inode);
        }
    }
}

/// Reads into the spare capacity of `buffer`, which is not zeroed first.
fn append_from(file: &File, offset: u64, length: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
    if length > 0 {
        let end = buffer.len() + length;
        buffer.reserve_exact(length);
        rustix::io::retry_on_intr(|| rustix::io::pread(file, spare_capacity(buffer), offset))?;
        buffer.truncate(end);
    }
    Ok(())
}
