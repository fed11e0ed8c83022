//! Decides what each unknown file is: a known generation, a copy that must wait, or new text.
//!
//! All files go through one question before any goes through the next, so that a copy gets the
//! position of the log that it was made from before the log's new text can take it.

mod copies;
mod replacements;
mod successors;

use std::collections::HashSet;
use std::path::PathBuf;

use super::fingerprint::Fingerprint;
use super::kin::{Index, Relative};
use super::listing::FILE_CLOCK_LAG;
use super::record::Form;
use super::rotation::{bases, unpacked_name};
use super::sample::Delay;
use super::tracked::{Role, State};
use super::unpack::Ending;
use super::{Millis, Tailer};
use crate::source::archive::Compression;
use crate::source::paths::{Inode, is_temporary};
use crate::source::{Stamp, looks_binary};
use crate::text::Problem;

/// How long a file that may still be being copied or written is given to show what it is.
const PATIENCE: Millis = 2000;
/// Larger files are given longer: logrotate syncs a copy before it truncates the log.
const PATIENT_BYTES_PER_MS: u64 = 10_000;
const SECOND: i64 = 1_000_000_000;

/// What one round of identification shares.
struct Round {
    index: Index,
    /// Generations that a file will continue once the deleted one has been let go.
    promised: HashSet<u64>,
}

/// `Ok(true)` settles the file; `Ok(false)` passes it on to the next question.
type Answer = Result<bool, Delay>;

impl Tailer {
    pub(super) fn identify(&mut self) {
        self.identify_with(None);
    }

    /// `fresh` has just been surveyed, which counts even if it has grown meanwhile.
    pub(super) fn identify_with(&mut self, fresh: Option<Inode>) {
        for stream in self.streams.values_mut() {
            (stream.awaited, stream.locked_out, stream.copied) = (false, false, false);
        }
        let mut candidates = self.candidates();
        if candidates.is_empty() {
            return;
        }
        candidates.iter().for_each(|&inode| self.file(inode).state = State::New);
        let mut round = Round { index: Index::new(&self.streams), promised: HashSet::new() };
        let before = candidates.len();
        self.ask(&mut candidates, &mut round, Self::resume_same_file);
        if candidates.len() < before && !candidates.is_empty() {
            round.index = Index::new(&self.streams);
        }
        self.ask(&mut candidates, &mut round, |tailer, inode, _| tailer.lacks_text(inode, fresh));
        self.ask(&mut candidates, &mut round, Self::resume_same_archive);
        // A deleted file gets its generation before its archive or its replacement asks for it.
        let (leaving, staying) =
            candidates.into_iter().partition(|inode| self.files[inode].role == Role::Leaving);
        for mut candidates in [leaving, staying] {
            self.ask_successors(&mut candidates, &mut round);
            self.ask(&mut candidates, &mut round, Self::resume_restored);
            self.ask(&mut candidates, &mut round, Self::replace_same_path);
            self.ask(&mut candidates, &mut round, Self::await_restoring);
            self.ask(&mut candidates, &mut round, Self::settle);
        }
    }

    /// Copies are made in the order of their generations, so the oldest chooses first. The newest
    /// may begin like an earlier generation and yet be a copy of the present one.
    /// Those that are left are in the order of their precedence.
    fn ask_successors(&mut self, candidates: &mut Vec<Inode>, round: &mut Round) {
        let age = |inode| (self.files[&inode].version.modified, self.precedence(inode));
        candidates.sort_by_cached_key(|&inode| age(inode));
        self.ask(candidates, round, Self::succeed_same_age);
        self.ask(candidates, round, Self::succeed_missing);
        candidates.sort_by_cached_key(|&inode| self.precedence(inode));
    }

    /// Logs go before their copies, and those before their archives.
    fn precedence(&self, inode: Inode) -> (bool, usize, PathBuf) {
        let path = &self.files[&inode].path;
        let name_length = path.file_name().map_or(0, |name| name.len());
        (self.sampled(inode).compression.is_some(), name_length, path.clone())
    }

    fn relatives(&self, inode: Inode, round: &Round) -> Vec<Relative> {
        round
            .index
            .relatives(&self.files[&inode], &self.streams, |log| self.named.contains_key(log))
    }

    fn ask(
        &mut self,
        candidates: &mut Vec<Inode>,
        round: &mut Round,
        question: impl Fn(&mut Self, Inode, &mut Round) -> Answer,
    ) {
        candidates.retain(|&inode| match question(self, inode, round) {
            Ok(settled) => !settled,
            Err(delay) => {
                self.postpone(inode, delay);
                self.hold_back_for(inode, round);
                false
            }
        });
    }

    /// A file that the listing saw empty stays so for this scan, unless a copy may have been made
    /// of it since. That way a log is always sampled later than its copies were listed.
    fn candidates(&mut self) -> Vec<Inode> {
        let candidates = self.files.iter().filter(|(_, file)| file.is_candidate());
        let (mut filled, empty): (Vec<_>, Vec<_>) = candidates
            .map(|(&inode, _)| inode)
            .partition(|inode| self.files[inode].version.size > 0);
        for inode in empty {
            // Held open, it is followed even if it is renamed or deleted before its first line.
            let unreadable =
                self.files[&inode].was_matched.then(|| self.open(inode).err()).flatten();
            self.file(inode).state = State::Empty;
            unreadable.inspect(|error| self.fail(inode, error));
        }
        let logs = filled.iter().flat_map(|inode| bases(&self.files[inode].path));
        for inode in logs.filter_map(|base| self.named.get(&base.path).copied()).collect::<Vec<_>>()
        {
            if let Some(file) = self.files.get_mut(&inode).filter(|file| file.state == State::Empty)
            {
                (file.state, file.sample) = (State::New, None);
                filled.push(inode);
            }
        }
        filled
    }

    pub(super) fn postpone(&mut self, inode: Inode, delay: Delay) {
        self.file(inode).state = State::Undecided;
        match delay {
            Delay::Surveying => {}
            Delay::Stale => self.scan_after(0),
            Delay::Doubt(wait) => self.scan_after(wait),
            Delay::Failed(error) => {
                self.fail(inode, &error);
                let file = self.file(inode);
                if !file.displaced {
                    file.state = State::Unreadable;
                }
            }
        }
    }

    /// Keeps the generations that an undecided file may continue from being given up.
    fn hold_back_for(&mut self, inode: Inode, round: &Round) {
        let file = &self.files[&inode];
        let mut keys = round.index.predecessors(file, &self.streams);
        keys.extend(round.index.by_identity.get(&file.identity).into_iter().flatten());
        keys.extend(self.relatives(inode, round).iter().map(|relative| relative.key));
        let unreadable = file.state == State::Unreadable;
        for key in keys {
            let stream = self.stream(key);
            (stream.awaited, stream.locked_out) = (true, unreadable);
        }
    }

    /// Samples a file, and settles it if it is empty or not text.
    fn lacks_text(&mut self, inode: Inode, fresh: Option<Inode>) -> Answer {
        self.sample_head(inode, fresh)?;
        let sample = self.sampled(inode);
        let (head, ending) = (&sample.print.head, sample.ending);
        let encoding = self.rules[&self.watches[self.files[&inode].watch].source].encoding;
        let undecidable = sample.compression.is_none() && Compression::may_follow(head);
        let is_short_word = head.len() <= 3 && head.iter().all(u8::is_ascii_graphic);
        let is_archive_start =
            undecidable && (!is_short_word || unpacked_name(&self.files[&inode].path).is_some());
        let state = if head.is_empty() || is_archive_start {
            State::Empty
        } else if looks_binary(head, encoding) {
            State::Skipped
        } else {
            if undecidable {
                self.be_patient(inode)?;
            }
            return Ok(false);
        };
        let file = self.file(inode);
        (file.state, file.sample, file.cut_short) = (state, None, ending == Some(Ending::CutShort));
        if state == State::Skipped {
            self.descriptors.close(inode);
            self.complain(inode, Problem::Binary);
        } else if ending == Some(Ending::Damaged) {
            self.complain(inode, Problem::BadArchive);
        }
        Ok(true)
    }

    /// Fails until the file has stayed as it is for a while.
    fn be_patient(&self, inode: Inode) -> Result<(), Delay> {
        let file = &self.files[&inode];
        let patience = PATIENCE + (file.version.size / PATIENT_BYTES_PER_MS) as Millis;
        let age = (self.clock - file.changed_at).max(self.wall - file.version.changed / 1_000_000);
        if age < patience { Err(Delay::Doubt(patience - age)) } else { Ok(()) }
    }

    fn skip(&mut self, inode: Inode) {
        let file = self.file(inode);
        (file.state, file.sample) = (State::Skipped, None);
        self.descriptors.close(inode);
    }

    /// The last question, which every file that is left gets an answer to.
    fn settle(&mut self, inode: Inode, round: &mut Round) -> Answer {
        let file = &self.files[&inode];
        if file.role == Role::Leaving && file.path.file_name().is_some_and(is_temporary) {
            self.skip(inode);
            return Ok(true);
        }
        let relatives = self.relatives(inode, round);
        if self.wait_as_copy(inode, &relatives)?
            || self.succeed(inode, &relatives, round)?
            || self.wait_as_partial_successor(inode, &relatives, round)?
        {
            return Ok(true);
        }
        let file = &self.files[&inode];
        if file.was_matched || file.role == (Role::Sibling { surely: true }) {
            self.adopt(inode, round)?;
        } else {
            self.skip(inode);
        }
        Ok(true)
    }

    /// Takes a file for new text.
    fn adopt(&mut self, inode: Inode, round: &mut Round) -> Result<(), Delay> {
        let file = &self.files[&inode];
        let since = self.watches[file.watch].since.saturating_sub(FILE_CLOCK_LAG);
        let old = matches!(file.found_at_start, Some((_, Stamp::Backlog)))
            || file.version.modified / 1_000_000 < since;
        let (muted, size) = (old && !file.was_matched, file.version.size);
        for key in round.index.predecessors(file, &self.streams) {
            let hole = self.sampled(inode).print.start;
            let stream = self.stream(key);
            let place = &mut stream.record.place;
            if stream.file.is_none() && place.identity.is_none() && place.form == Form::Plain {
                // A writer that does not append leaves a hole as long as all that it wrote before.
                place.size = place.size.max(hole);
            }
            stream.overwritten = (stream.file.is_none() || stream.missing_since.is_some())
                && place.form == Form::Plain
                && size.saturating_sub(hole) >= (place.size / 2).max(1);
        }
        if muted && self.form_of(inode) == Form::Plain {
            let file = self.open(inode)?;
            self.sample_whole(inode, &file)?;
        }
        let print = &self.sampled(inode).print;
        let read = if muted {
            print.clone()
        } else {
            Fingerprint::beginning(print.start, print.head.clone())
        };
        let key = self.next_key;
        tracing::debug!(generation = key, muted, "{}: new text", self.files[&inode].path.display());
        self.start_generation(inode, read, self.form_of(inode), muted);
        round.index.add(key, &self.streams[&key]);
        Ok(())
    }

    fn form_of(&self, inode: Inode) -> Form {
        self.sampled(inode).compression.map_or(Form::Plain, |_| Form::UnreadArchive)
    }

    /// Leaves a file uncounted, as a copy of a generation.
    fn wait_on(&mut self, inode: Inode, key: u64) {
        let file = self.file(inode);
        tracing::debug!(generation = key, "{}: waits as a copy", file.path.display());
        (file.state, file.copy_of) = (State::Waiting(key), Some(key));
        let (path, changed_at) = (file.path.clone(), file.changed_at);
        let stream = self.stream(key);
        (stream.copied, stream.active_at) = (true, stream.active_at.max(changed_at));
        // After a restart, only these names lead from the copy to its generation.
        let logs = stream.record.logs_beside(&path);
        if stream.record.remember_names(logs) {
            self.dirty.insert(key);
        }
    }
}

/// Some programs keep only the seconds of a time that they copy.
fn is_later(time: i64, copied: i64) -> bool {
    if copied % SECOND == 0 { time / SECOND > copied / SECOND } else { time > copied }
}
