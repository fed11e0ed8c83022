//! The file that is being identified, and what can be said of it before any comparison.

use std::fs::File;

use super::decide::Unknown;
use super::sample::Sample;
use crate::input::archive::Compression;
use crate::input::looks_binary;
use crate::input::paths::is_temporary;
use crate::input::streams::log_of;
use crate::input::tail::bytes;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::clock::{DELAY, Millis};
use crate::input::tail::context::Context;
use crate::input::tail::files::{Age, FileId, Files, Role, State, Tracked};
use crate::input::tail::names::{has_archive_suffix, logs_of};
use crate::input::tail::record::{Form, Version};
use crate::input::tail::unpack::{Ending, HEAD_BYTES};
use crate::text::Problem;

pub struct Subject<'a> {
    pub id: FileId,
    pub file: &'a Tracked,
    pub sample: &'a Sample,
    pub unknown: Unknown,
}

/// What came of looking at a file.
pub enum Progress {
    Identified,
    /// No known generation takes it.
    PassedOver,
    Waits(Millis),
}

impl<'a> Subject<'a> {
    pub fn new(catalog: &Catalog, id: FileId, file: &'a Tracked, sample: &'a Sample) -> Self {
        let (clock, modified) = (&catalog.clock, sample.version.modified);
        // What the first scan finds has been quiet for as long as its time says.
        let age = file.age.map_or(0, |_| clock.wall.saturating_sub(modified / 1_000_000));
        let quiet = age.max(clock.now - file.changed_at);
        let unknown = Unknown {
            packed: sample.file().is_none(),
            cut_short: sample.ending() == Some(Ending::CutShort),
            mid_line: sample.head.len() < HEAD_BYTES && sample.opening().last() != Some(&b'\n'),
            leaving: file.role.is_leaving(),
            at_start: file.age.is_some(),
            backlog: file.age == Some(Age::Backlog),
            size: sample.version.size,
            modified,
            waited: clock.now - file.unknown_since,
            quiet: if sample.version == file.version { quiet } else { 0 },
        };
        Self { id, file, sample, unknown }
    }

    /// Its version as a generation's place has it.
    pub fn version(&self) -> Version {
        let Sample { version, .. } = self.sample;
        Version {
            size: self.sample.file().and(self.sample.end()).unwrap_or(version.size),
            ..*version
        }
    }

    /// The generation that it was a copy of before it changed.
    pub fn was_copy_of(&self) -> Option<u64> {
        match self.file.state {
            State::Unknown(key) => key,
            _ => None,
        }
    }

    /// Gives it a state that ties it to no generation.
    pub fn set_aside(&self, catalog: &mut Catalog, state: State) -> Progress {
        catalog.files.edit(self.id, |file| file.state = state);
        Progress::Identified
    }

    /// Deals with it if it has no text to compare, or none yet.
    pub fn screen(&self, context: &mut Context) -> Option<Progress> {
        let Self { id, file, sample, unknown } = *self;
        let head = &sample.head[..];
        let may_be_archive = !unknown.packed && sample.start == 0 && Compression::may_follow(head);
        let is_short_word = head.len() <= 3 && head.iter().all(u8::is_ascii_graphic);
        let is_archive_start =
            may_be_archive && (!is_short_word || has_archive_suffix(&file.path()));
        let (state, problem) = match sample.ending() {
            Some(Ending::TooWide) => (State::Skipped, Some(Problem::WideArchive)),
            Some(Ending::Damaged) if head.is_empty() => (State::Empty, Some(Problem::BadArchive)),
            _ if head.is_empty() || is_archive_start => (State::Empty, None),
            _ if looks_binary(sample.telling_head(), context.encoding_of(id)) => {
                (State::Skipped, Some(Problem::Binary))
            }
            _ if self.is_being_packed(&context.catalog) => {
                return Some(self.set_aside(&mut context.catalog, State::Deferred));
            }
            _ if may_be_archive && unknown.patience_left(DELAY) > 0 => {
                return Some(Progress::Waits(unknown.patience_left(DELAY)));
            }
            _ => return None,
        };
        let catalog = &mut context.catalog;
        catalog.files.edit(id, |file| file.cut_short = unknown.cut_short);
        // Held open, an empty log is followed even if it is renamed or deleted before its first line.
        if state == State::Skipped && id.member == 0 {
            catalog.files.descriptors.close(id);
        }
        // A restart need not look for a member after the last.
        let earlier = id.member.checked_sub(1).filter(|_| sample.ending() == Some(Ending::Absent));
        if let Some((key, mut earlier)) = earlier.and_then(|it| catalog.held_by(id.with_member(it)))
            && earlier.place.form == Form::ReadMember
        {
            earlier.place.form = Form::ReadArchive;
            catalog.generations.put(key, &earlier);
        }
        problem.into_iter().for_each(|problem| context.complain(id, problem));
        Some(self.set_aside(&mut context.catalog, state))
    }

    /// Whether it counts if it continues no generation.
    pub fn is_to_be_counted(&self) -> bool {
        let file = self.file;
        let was_log = self.was_copy_of().is_some() && file.role != Role::Neighbour;
        let is_backup = file.role.is_leaving() && file.path().file_name().is_some_and(is_temporary);
        was_log || file.is_wanted() && !is_backup
    }

    /// Whether it is an unreported member of an archive, and is named like a log beside that.
    pub fn is_packed_log(&self, catalog: &Catalog) -> bool {
        let name = self.sample.member.as_deref().map(log_of).filter(|_| !self.file.complained);
        let log = name.and_then(|it| Some(self.file.path().with_file_name(it.file_name()?)));
        log.is_some_and(|log| catalog.generations.of_log(&log, 1).any(|(_, it)| !it.muted))
    }

    /// Whether the log that it may be a copy of has text that the last scan did not see.
    pub fn has_unseen_log(&self, files: &Files) -> bool {
        logs_of(&self.file.path()).iter().filter_map(|log| Files::look_up(log)).any(
            |(id, version)| {
                files.get(id).is_some_and(|log| log.state == State::Empty && log.version != version)
            },
        )
    }

    /// Whether it is the unfinished archive of a file that is still there.
    fn is_being_packed(&self, catalog: &Catalog) -> bool {
        let Self { file, sample, unknown, .. } = *self;
        let is_unfinished = unknown.cut_short || sample.ending().is_none() && unknown.quiet < DELAY;
        let original = file.path().with_extension("");
        let is_known =
            |(id, _)| catalog.files.get(id).is_some_and(|it| it.state.generation().is_some());
        let head =
            || bytes::read(&File::open(&original).ok()?, sample.start, sample.head.len()).ok();
        is_unfinished
            && has_archive_suffix(&file.path())
            && Files::look_up(&original).is_some_and(is_known)
            && head().is_some_and(|head| head == sample.head)
    }
}
