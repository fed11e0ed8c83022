//! Knows when all that was in the watched files at one moment has been delivered.

use super::record::Form;
use super::tracked::State;
use super::{Millis, Tailer};
use crate::source::paths::Inode;

/// How often the goals are set afresh because files moved while they were being listed.
const MOST_REPEATS: u32 = 4;

/// What is still owed. Later writes add nothing to it, so a firehose cannot keep it open.
#[derive(Default)]
pub(super) struct CatchUp {
    /// Files that were not yet identified.
    files: Vec<Inode>,
    /// Generations, each with the offset to reach, once its file is known.
    generations: Vec<(u64, Option<u64>)>,
    /// The scan that the goals come from. If `None`, the next one.
    pass: Option<u64>,
    repeats: u32,
}

impl Tailer {
    /// Scans, and makes [`Self::is_catching_up`] true until a step has delivered all that is there
    /// now, unfinished text included. It may take further scans, which [`Self::scan_due`] asks for.
    pub fn start_catch_up(&mut self, now: Millis) {
        self.catch_up = Some(CatchUp::default());
        self.scan(now);
    }

    pub fn is_catching_up(&self) -> bool {
        self.catch_up.is_some()
    }

    pub(super) fn repeat_catch_up(&mut self) {
        if let Some(goals) = self.catch_up.as_mut().filter(|goals| goals.repeats < MOST_REPEATS) {
            goals.repeats += u32::from(goals.pass.take().is_some());
        }
    }

    /// For the end of a scan.
    pub(super) fn set_goals(&mut self) {
        let Some(goals) = self.catch_up.as_mut().filter(|goals| goals.pass.is_none()) else {
            return;
        };
        goals.pass = Some(self.pass);
        let undecided = self
            .files
            .iter()
            .filter(|(_, file)| matches!(file.state, State::New | State::Undecided));
        goals.files = undecided.map(|(&inode, _)| inode).collect();
        let streams =
            self.streams.iter().filter(|(_, stream)| !stream.dormant && !stream.record.muted);
        goals.generations = streams
            .filter_map(|(&key, stream)| match stream.file.map(|inode| &self.files[&inode]) {
                Some(file)
                    if stream.record.gone_at.is_none() && stream.missing_since.is_some()
                        || file.queued =>
                {
                    Some((key, Some(file.version.size)))
                }
                Some(_) => None,
                None => stream.is_missing().then_some((key, None)),
            })
            .collect();
    }

    pub(super) fn review_catch_up(&mut self) {
        let Some(mut goals) = self.catch_up.take() else { return };
        let state = |inode: &Inode| self.files.get(inode).map(|file| file.state);
        if !goals
            .files
            .iter()
            .any(|inode| matches!(state(inode), Some(State::New | State::Undecided)))
        {
            for inode in goals.files.drain(..) {
                if let Some(State::Carrying(key)) = state(&inode) {
                    goals.generations.push((key, None));
                }
            }
        }
        while goals.generations.pop_if(|(key, offset)| self.has_reached(*key, offset)).is_some() {}
        if goals.pass.is_none() {
            self.scan_after(0);
        } else if goals.files.is_empty() && goals.generations.is_empty() {
            return self.show_up_to(Millis::MAX);
        }
        self.catch_up = Some(goals);
    }

    fn has_reached(&self, key: u64, offset: &mut Option<u64>) -> bool {
        let Some(stream) = self.streams.get(&key) else { return true };
        let Some(file) = stream.file.map(|inode| &self.files[&inode]) else {
            return !stream.is_missing() || stream.locked_out;
        };
        let offset = *offset.get_or_insert(file.version.size);
        let far_enough =
            stream.record.place.form == Form::Plain && stream.record.read.end >= offset;
        let replaceable = stream.record.gone_at.is_none()
            && stream.missing_since.is_some_and(|(pass, _)| pass == self.pass);
        (far_enough || !file.queued && !file.displaced)
            && !(replaceable && self.scan_at.is_some_and(|time| time <= self.clock))
    }
}
