//! The last part of a scan: lets go of what has been quiet, and reports what was lost.

use super::record::Form;
use super::tracked::{Role, State, Stream};
use super::{Millis, Tailer};
use crate::text::Problem;

/// How long an editor may take between removing a file and writing its new version.
const REPLACEMENT_GAP: Millis = 250;
/// The same for a program that empties a file to save it in place.
const REFILL_GAP: Millis = 50;
/// After this long without a change, a deleted file or an archive is taken to be complete.
const BRIEF_QUIET: Millis = 5000;
/// The same for a renamed file, whose writer may not have been told yet.
const LONG_QUIET: Millis = 60_000;
const IDLE_DESCRIPTOR: Millis = 300_000;
/// How long, and for how many generations, a position is kept for a file that may turn up again.
const KEPT_WHEN_GONE: Millis = 86_400_000;
const MOST_GONE: usize = 10_000;

impl Tailer {
    pub(super) fn retire(&mut self) {
        self.retire_files();
        let unsettled =
            self.streams.iter().filter(|(_, stream)| !stream.dormant && may_retire(stream));
        for key in unsettled.map(|(&key, _)| key).collect::<Vec<_>>() {
            self.give_up_if_gone(key);
            self.finish_if_quiet(key);
        }
        // An idle daemon commits nothing, so forgetting waits for other news.
        if !self.dirty.is_empty() {
            self.forget_gone();
        }
        self.descriptors.close_unused_since(self.clock - IDLE_DESCRIPTOR);
    }

    pub(super) fn report_on(&mut self, key: u64, problem: Problem) {
        let record = &self.streams[&key].record;
        if !record.muted && self.rules.contains_key(&record.source) {
            let (source, path) = (record.source, record.place.path.clone());
            self.report(source, &path, problem);
        }
    }

    fn retire_files(&mut self) {
        let watched = self
            .files
            .iter()
            .filter(|(_, file)| file.cut_short || matches!(file.role, Role::Stray | Role::Leaving));
        for inode in watched.map(|(&inode, _)| inode).collect::<Vec<_>>() {
            let file = &self.files[&inode];
            let busy = match file.state {
                State::Carrying(key) => {
                    self.streams[&key].is_behind(file.version) && (file.queued || !file.complained)
                }
                State::New | State::Undecided => true,
                _ => false,
            };
            let quiet = if file.role == Role::Stray { LONG_QUIET } else { BRIEF_QUIET };
            let (left, cut_short, role) =
                (file.changed_at + quiet - self.clock, file.cut_short, file.role);
            if left > 0 {
                self.scan_after(left);
            } else if !busy {
                if cut_short {
                    self.complain(inode, Problem::BadArchive);
                    self.file(inode).cut_short = false;
                }
                if matches!(role, Role::Stray | Role::Leaving) {
                    if let State::Carrying(key) = self.files[&inode].state {
                        self.mark_gone(key);
                        // A copy that waits takes over at the next scan, and may continue the line.
                        if self.streams[&key].copied {
                            self.stream(key).active_at = self.clock;
                        }
                    }
                    self.drop_file(inode);
                    self.scan_after(0);
                }
            }
        }
    }

    /// A file counts as gone once a second scan has not found it, or a successor, either.
    fn give_up_if_gone(&mut self, key: u64) {
        let (now, impatient) = ((self.pass, self.clock), self.catch_up.is_some());
        let is_deleted = |inode| !self.files[&inode].is_in_place();
        let stream = &self.streams[&key];
        if stream.awaited
            || stream.file.is_some_and(|inode| stream.missing_since.is_none() || !is_deleted(inode))
        {
            return;
        }
        if stream.record.gone_at.is_none() {
            let emptied = stream.record.place.identity.is_none();
            let gap = if emptied { REFILL_GAP } else { REPLACEMENT_GAP };
            let (pass, since) = *self.stream(key).missing_since.get_or_insert(now);
            let left = if impatient { 0 } else { since + gap - self.clock };
            if left > 0 || pass == self.pass {
                return self.scan_after(left);
            }
            self.mark_gone(key);
        }
        let Stream { record, file, watch, .. } = &self.streams[&key];
        let unread = match record.place.form {
            Form::Plain => record.place.size > record.read.end,
            form => form == Form::UnreadArchive,
        };
        if unread && file.is_none() && watch.is_some() {
            self.report_on(key, Problem::LostBytes);
            let record = self.edit(key);
            match record.place.form {
                Form::Plain => record.place.size = record.read.end,
                _ => record.place.form = Form::CutArchive,
            }
        }
    }

    fn mark_gone(&mut self, key: u64) {
        let (now, stream) = (self.wall, &self.streams[&key]);
        if stream.record.gone_at.is_none() {
            if stream.overwritten && !stream.copied {
                self.report_on(key, Problem::Rewritten);
            }
            self.edit(key).gone_at = Some(now);
        }
    }

    fn finish_if_quiet(&mut self, key: u64) {
        let stream = &self.streams[&key];
        let file = stream.file.map(|inode| &self.files[&inode]);
        let quiet = match (file, stream.record.place.form) {
            _ if stream.awaited
                || stream.is_missing()
                || !(stream.shown || stream.show_at.is_some()) =>
            {
                return;
            }
            (Some(file), _) if stream.is_behind(file.version) => return,
            (None, _) | (_, Form::ReadArchive) => BRIEF_QUIET,
            (Some(file), Form::Plain) if stream.record.rotated || file.role != Role::Matched => {
                LONG_QUIET
            }
            _ => return,
        };
        match stream.active_at + quiet - self.clock {
            left @ 1.. => self.scan_after(left),
            _ => self.finish(key),
        }
    }

    fn forget_gone(&mut self) {
        let gone = self.streams.iter().filter(|(_, stream)| {
            stream.file.is_none() && !(stream.dormant || stream.awaited || stream.copied)
        });
        let mut gone: Vec<_> =
            gone.filter_map(|(&key, stream)| Some((stream.record.gone_at?, key))).collect();
        gone.sort_unstable();
        let excess = gone.len().saturating_sub(MOST_GONE);
        for (rank, (gone_at, key)) in gone.into_iter().enumerate() {
            if rank < excess || self.wall.saturating_sub(gone_at) > KEPT_WHEN_GONE {
                self.finish(key);
                self.streams.remove(&key);
                self.dirty.insert(key);
            }
        }
    }
}

fn may_retire(stream: &Stream) -> bool {
    stream.file.is_none()
        || stream.missing_since.is_some()
        || stream.shown
        || stream.show_at.is_some()
}
