//! Files that take a generation's own name: saved by an editor, synced, or restored from a backup.

use super::successors::Vacancy;
use super::{Answer, PATIENCE, PATIENT_BYTES_PER_MS, Round, SECOND};
use crate::source::paths::Inode;
use crate::source::tail::listing::FILE_CLOCK_LAG;
use crate::source::tail::record::Generation;
use crate::source::tail::rotation::bases;
use crate::source::tail::sample::{Delay, Fit};
use crate::source::tail::tracked::{Role, Stream, Tracked, Version};
use crate::source::tail::{Millis, Tailer};

/// A program that copies a file does not pause for this long.
const COPYING_PAUSE: Millis = 500;

impl Tailer {
    /// The same file after a restore or a move, known by its name, its text and the time it kept.
    pub(super) fn resume_restored(&mut self, inode: Inode, round: &mut Round) -> Answer {
        let file = &self.files[&inode];
        let mut keys = round.index.namesakes(&file.path);
        keys.retain(|key| could_be_restored(file, &self.streams[key]));
        let abandoned = self.abandoned(keys, round);
        let found = self.first_with(Fit::Full, inode, abandoned)?;
        Ok(found.inspect(|vacancy| self.take_over(inode, vacancy.key)).is_some())
    }

    /// The old name with the old beginning, as editors, rsync and cp leave it.
    pub(super) fn replace_same_path(&mut self, inode: Inode, round: &mut Round) -> Answer {
        let mut keys = round.index.predecessors(&self.files[&inode], &self.streams);
        keys.retain(|key| {
            let stream = &self.streams[key];
            let Generation { place, read, gone_at, .. } = &stream.record;
            (place.identity.is_some() || read.is_distinctive())
                && gone_at.is_none()
                && !stream.awaited
        });
        let vacancies = self.vacancies(keys.clone(), round)?;
        if let Some(vacancy) = self.first_with(Fit::Full, inode, vacancies)? {
            self.take_over(inode, vacancy.key);
            return Ok(true);
        }
        let vacancies = self.vacancies(keys, round)?;
        if let Some(vacancy) = self.first_with(Fit::Shorter, inode, vacancies)? {
            let emptied = self.streams[&vacancy.key].record.place.identity.is_none();
            self.let_fill(inode, vacancy.key, if emptied { COPYING_PAUSE } else { PATIENCE })?;
        }
        Ok(false)
    }

    /// Holds back a file that may be being restored, as it gets its old time only at the end.
    pub(super) fn await_restoring(&mut self, inode: Inode, round: &mut Round) -> Answer {
        let path = &self.files[&inode].path;
        let mut keys = round.index.namesakes(path);
        // A rotated file that is moved to another file system is copied first, and deleted then.
        let is_original = |key: &&u64| {
            let Generation { place, read, .. } = &self.streams[*key].record;
            let elsewhere = *place.path != *path && place.path.file_name() == path.file_name();
            elsewhere && self.sampled(inode).print.agrees(read)
        };
        if let Some(key) = keys.iter().find(is_original).filter(|_| !bases(path).is_empty()) {
            self.let_fill(inode, *key, COPYING_PAUSE)?;
        }
        keys.retain(|key| {
            let stream = &self.streams[key];
            let strayed = stream.file.is_some_and(|file| self.files[&file].role == Role::Stray);
            match strayed {
                true => stream.all_names().any(|name| name == path),
                false => *stream.record.place.path == *path,
            }
        });
        for Vacancy { key, text } in self.abandoned(keys, round) {
            if self.fit(inode, &text, &[])? != Fit::Other {
                self.let_fill(inode, key, COPYING_PAUSE)?;
            }
        }
        Ok(false)
    }

    /// Those of `keys` whose file is gone, or is no longer where it would be looked for.
    fn abandoned(&self, keys: Vec<u64>, round: &Round) -> Vec<Vacancy> {
        let is_astray = |file: Inode| matches!(self.files[&file].role, Role::Leaving | Role::Stray);
        keys.into_iter()
            .filter(|key| {
                !round.promised.contains(key) && self.streams[key].file.is_none_or(is_astray)
            })
            .map(|key| Vacancy { key, text: self.streams[&key].record.read.clone() })
            .collect()
    }

    /// Fails while a file may still be being filled with a generation's text. A log of equal lines
    /// looks the same, and gives itself away by taking too long.
    fn let_fill(&self, inode: Inode, key: u64, pause: Millis) -> Result<(), Delay> {
        let (file, Generation { place, read, .. }) =
            (&self.files[&inode], &self.streams[&key].record);
        let bytes = place.size.max(read.end);
        let done_by = file.unknown_since + 2 * pause + (bytes / PATIENT_BYTES_PER_MS) as Millis;
        let may_grow = file.role != Role::Leaving && file.version.size <= bytes;
        match done_by.min(file.changed_at + pause) - self.clock {
            left @ 1.. if may_grow => Err(Delay::Doubt(left)),
            _ => Ok(()),
        }
    }
}

/// Taking new text for old would lose it unseen, so the weaker the sign, the more else must fit.
fn could_be_restored(file: &Tracked, stream: &Stream) -> bool {
    let Generation { place, read, gone_at, .. } = &stream.record;
    let Version { size, modified, .. } = file.version;
    let own_name = stream.all_names().any(|name| name == file.path);
    if size != place.size {
        // It grew unread, and has not been written since it was missed.
        let untouched = |gone_at| modified / 1_000_000 + FILE_CLOCK_LAG < gone_at;
        own_name && size > place.size && gone_at.is_some_and(untouched) && read.is_distinctive()
    } else if modified % SECOND == 0 {
        // tar and scp keep only the seconds.
        modified / SECOND == place.modified / SECOND && read.is_distinctive()
    } else {
        let moved = file.found_at_start.is_some() || !bases(&file.path).is_empty();
        modified == place.modified && (own_name || moved || read.is_distinctive())
    }
}
