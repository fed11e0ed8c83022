//! Files that only repeat a file which is still being followed.

use std::fs::File;

use super::{Answer, is_later};
use crate::source::Stamp;
use crate::source::paths::Inode;
use crate::source::tail::fingerprint::Fingerprint;
use crate::source::tail::kin::{Kinship, Relative};
use crate::source::tail::rotation::{bases, packed_names, unpacked_name};
use crate::source::tail::sample::{Delay, Fit};
use crate::source::tail::tracked::{Role, State, Version};
use crate::source::tail::{Millis, Tailer};

/// A write sets a file's time before its size, so a log must be steady for its time to be believed.
const STEADY: Millis = 200;

impl Tailer {
    /// The state of the file that an archive is named after, unless that has been written since.
    pub(super) fn state_of_original(&self, inode: Inode) -> Option<State> {
        let file = &self.files[&inode];
        let original = self.file_named(&unpacked_name(&file.path)?)?;
        (!is_later(original.version.modified, file.version.modified)).then_some(original.state)
    }

    /// For a rotated file, whose archive may have been promised the generation before it could ask.
    fn state_of_waiting_archive(&self, inode: Inode) -> Option<State> {
        let path = Some(&self.files[&inode].path).filter(|path| !bases(path).is_empty())?;
        let archives = packed_names(path).filter_map(|name| self.file_named(&name));
        archives.map(|archive| archive.state).find(|state| matches!(state, State::Waiting(_)))
    }

    pub(super) fn wait_as_copy(&mut self, inode: Inode, relatives: &[Relative]) -> Answer {
        let logs = bases(&self.files[&inode].path);
        let mut logs = logs.iter().filter_map(|log| self.file_named(&log.path));
        if logs.any(|log| log.state == State::Undecided) {
            return Err(Delay::Doubt(STEADY));
        }
        match self.state_of_original(inode).or_else(|| self.state_of_waiting_archive(inode)) {
            // Beside its original, an archive need not be decompressed.
            Some(State::Carrying(key) | State::Waiting(key))
                if self.sampled(inode).print.agrees(&self.streams[&key].record.read) =>
            {
                self.wait_on(inode, key);
                return Ok(true);
            }
            _ => {}
        }
        for &relative in relatives {
            if self.is_copy(inode, relative)? && self.is_beyond_doubt(inode, relative)? {
                self.wait_on(inode, relative.key);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_copy(&mut self, inode: Inode, relative: Relative) -> Result<bool, Delay> {
        let stream = &self.streams[&relative.key];
        let Some(carrier) = stream.file.filter(|carrier| self.files[carrier].role != Role::Leaving)
        else {
            return Ok(false);
        };
        let agrees = self.sampled(inode).print.agrees(&stream.record.read);
        match relative.kinship {
            Kinship::Packed | Kinship::Rotated if !stream.is_archive() => {}
            Kinship::Unpacked => return Ok(agrees),
            // It may have been renamed, and then compressed, since it was listed.
            _ if agrees && !self.files[&carrier].is_in_place() => return Err(Delay::Stale),
            _ => return Ok(false),
        }
        let log = match self.open(carrier) {
            Ok(log) => log,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Err(Delay::Stale),
            Err(_) => return Ok(agrees),
        };
        let copy = agrees && self.repeats(inode, relative.key, &log)?;
        // Checked last: a truncation at any moment before this may be why the two differ.
        if !copy && !self.holds(carrier, relative.key)? {
            self.release_overwritten(carrier);
            return Err(Delay::Stale);
        }
        Ok(copy)
    }

    /// Whether a file has the text of `log`, and not merely the text that `log` had before it was
    /// truncated and given the same again. Only times can tell those apart.
    fn repeats(&mut self, inode: Inode, key: u64, log: &File) -> Result<bool, Delay> {
        let whole = Fingerprint::of(log)?;
        match self.fit(inode, &whole, &[])? {
            Fit::Other => return Ok(false),
            Fit::Shorter => {
                let print = &self.sampled(inode).print;
                return Ok(print.hash_in(log, print.end)? == print.tail);
            }
            Fit::Full => {}
        }
        let copy = Version::of(&self.open(inode)?.metadata()?);
        let (version, sample) = (Version::of(&log.metadata()?), self.sampled(inode));
        if version.size != whole.end || copy != sample.version {
            // One of the two has changed meanwhile, so their times say nothing yet.
            return Err(Delay::Doubt(STEADY));
        }
        let stream = &self.streams[&key];
        let place = &stream.record.place;
        let rewritten = version.size == place.size && version.modified != place.modified;
        let is_copy = if sample.print.end > whole.end || rewritten {
            version.modified < copy.modified
        } else {
            !is_later(version.modified, copy.modified)
        };
        let seen =
            stream.file.map(|carrier| &self.files[&carrier]).filter(|seen| seen.version == version);
        let steady_for = seen.map_or(0, |seen| self.clock - seen.changed_at);
        if is_copy || steady_for >= STEADY {
            Ok(is_copy)
        } else {
            Err(Delay::Doubt(STEADY - steady_for))
        }
    }

    /// A file in another folder, or one that was there with its log before either was watched, may
    /// have the same text by chance. It is a copy only if the log is truncated soon.
    fn is_beyond_doubt(&self, inode: Inode, relative: Relative) -> Result<bool, Delay> {
        let backlog = matches!(self.files[&inode].found_at_start, Some((_, Stamp::Backlog)));
        let by_chance = !relative.near || backlog && self.streams[&relative.key].new_backlog;
        if by_chance && relative.kinship == Kinship::Rotated {
            return self.be_patient(inode).map(|()| false);
        }
        Ok(true)
    }
}
