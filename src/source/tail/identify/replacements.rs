//! Files that take a generation's own name: saved by an editor, synced, or restored from a backup.

use super::successors::Vacancy;
use super::{Answer, PATIENCE, PATIENT_BYTES_PER_MS, Round};
use crate::source::binary::HEAD_BYTES;
use crate::source::paths::Inode;
use crate::source::tail::listing::FILE_CLOCK_LAG;
use crate::source::tail::record::{Form, Generation};
use crate::source::tail::rotation::bases;
use crate::source::tail::sample::{Delay, Fit};
use crate::source::tail::tracked::Role;
use crate::source::tail::{Millis, Tailer};

/// A program that copies a file does not pause for this long.
const COPYING_PAUSE: Millis = 500;

impl Tailer {
    /// A file that has kept the time of a generation's last write, or of one before it was gone.
    pub(super) fn resume_restored(&mut self, inode: Inode, round: &mut Round) -> Answer {
        let file = &self.files[&inode];
        let modified = file.version.modified;
        let unwritten_since = |gone_at: Millis| modified / 1_000_000 + FILE_CLOCK_LAG < gone_at;
        let former = round.index.predecessors(file, &self.streams);
        let mut keys = round.index.namesakes(&file.path);
        keys.retain(|key| {
            let Generation { place, gone_at, .. } = &self.streams[key].record;
            place.modified == modified
                || former.contains(key) && gone_at.is_some_and(unwritten_since)
        });
        let abandoned = self.abandoned(keys, round);
        if let Some(vacancy) = self.first_with(Fit::Full, inode, abandoned)? {
            self.take_over(inode, vacancy.key);
            return Ok(true);
        }
        self.resume_older_version(inode, former, round)
    }

    /// All that an earlier version of a counted file holds has been counted.
    fn resume_older_version(
        &mut self,
        inode: Inode,
        mut keys: Vec<u64>,
        round: &mut Round,
    ) -> Answer {
        let modified = self.files[&inode].version.modified;
        keys.retain(|key| {
            let record = &self.streams[key].record;
            modified < record.place.modified && !record.muted && self.form_of(inode) == Form::Plain
        });
        let later = self.abandoned(keys, round);
        if self.first_with(Fit::Shorter, inode, later)?.is_none() {
            return Ok(false);
        }
        let read = self.sampled(inode).print.clone();
        self.start_generation_in(round, inode, read, false);
        Ok(true)
    }

    /// The old name with the old beginning, as editors, rsync and cp leave it.
    pub(super) fn replace_same_path(&mut self, inode: Inode, round: &mut Round) -> Answer {
        let mut keys = round.index.predecessors(&self.files[&inode], &self.streams);
        keys.retain(|key| {
            let stream = &self.streams[key];
            let Generation { place, read, gone_at, .. } = &stream.record;
            // After a truncation, a short text may well come again by chance.
            let telling = place.identity.is_some() || read.end - read.start >= HEAD_BYTES as u64;
            telling && gone_at.is_none() && !stream.awaited
        });
        let vacancies = self.vacancies(keys.clone(), round)?;
        if let Some(vacancy) = self.first_with(Fit::Full, inode, vacancies)? {
            self.take_over(inode, vacancy.key);
            return Ok(true);
        }
        let vacancies = self.vacancies(keys, round)?;
        if let Some(vacancy) = self.first_with(Fit::Shorter, inode, vacancies)? {
            self.let_fill(inode, vacancy.text.end, PATIENCE)?;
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
            self.let_fill(inode, self.streams[key].record.place.size, COPYING_PAUSE)?;
        }
        keys.retain(|key| {
            let stream = &self.streams[key];
            let strayed = stream.file.is_some_and(|file| self.files[&file].role == Role::Stray);
            match strayed {
                true => stream.all_names().any(|name| name == path),
                false => *stream.record.place.path == *path,
            }
        });
        for Vacancy { text, .. } in self.abandoned(keys, round) {
            if self.fit(inode, &text, &[])? != Fit::Other {
                self.let_fill(inode, text.end, COPYING_PAUSE)?;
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

    /// Fails while a file may still be being filled with `bytes` of old text. A log of equal lines
    /// looks the same, and gives itself away by taking too long.
    fn let_fill(&self, inode: Inode, bytes: u64, pause: Millis) -> Result<(), Delay> {
        let file = &self.files[&inode];
        let done_by = file.unknown_since + 2 * PATIENCE + (bytes / PATIENT_BYTES_PER_MS) as Millis;
        match done_by.min(file.changed_at + pause) - self.clock {
            left @ 1.. => Err(Delay::Doubt(left)),
            _ => Ok(()),
        }
    }
}
