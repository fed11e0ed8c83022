//! Files that take over a generation whose own file is lost or deleted.

use super::{Answer, Round, is_later};
use crate::source::paths::Inode;
use crate::source::tail::Tailer;
use crate::source::tail::fingerprint::Fingerprint;
use crate::source::tail::kin::{Kinship, Relative};
use crate::source::tail::record::{Form, Generation};
use crate::source::tail::sample::{Delay, Fit};
use crate::source::tail::tracked::{Role, Stream};
use crate::source::tail::unpack::Ending;
use crate::text::Problem;

/// A generation that needs a file, with all of its text that can be known.
pub(super) struct Vacancy {
    pub key: u64,
    pub text: Fingerprint,
}

impl Tailer {
    /// The file that a generation was in before a restart, or before it was out of sight.
    pub(super) fn resume_same_file(&mut self, inode: Inode, round: &mut Round) -> Answer {
        for key in self.former_generations(inode, round) {
            let (place, version) = (&self.streams[&key].record.place, self.files[&inode].version);
            let form = place.form;
            let same = match form {
                Form::Plain => self.holds(inode, key)?,
                _ if (place.size, place.modified) == (version.size, version.modified) => true,
                _ => continue,
            };
            if same {
                self.attach(inode, key, form);
                return Ok(true);
            }
            self.note_other_text(inode, key);
        }
        Ok(false)
    }

    /// The same for an archive that has changed. Reading it checks the rest.
    pub(super) fn resume_same_archive(&mut self, inode: Inode, round: &mut Round) -> Answer {
        for key in self.former_generations(inode, round) {
            let sample = self.sampled(inode);
            if sample.compression.is_some() && sample.print.agrees(&self.streams[&key].record.read)
            {
                self.attach(inode, key, Form::UnreadArchive);
                return Ok(true);
            }
            self.note_other_text(inode, key);
        }
        Ok(false)
    }

    /// Under another name, it is more likely a new file with a reused inode than the old one.
    fn note_other_text(&mut self, inode: Inode, key: u64) {
        if *self.streams[&key].record.place.path == self.files[&inode].path {
            self.edit(key).place.identity = None;
        }
    }

    fn former_generations(&self, inode: Inode, round: &Round) -> Vec<u64> {
        let identity = self.files[&inode].identity;
        let keys = round.index.by_identity.get(&identity).into_iter().flatten().copied();
        let is_free = |stream: &Stream| {
            stream.file.is_none() && stream.record.place.identity == Some(identity)
        };
        keys.rev().filter(|key| is_free(&self.streams[key])).collect()
    }

    /// A copy or an archive that has kept the time of its original. That is the surest sign, so
    /// it goes first: otherwise an equal file might take its generation, and leave it none.
    pub(super) fn succeed_same_age(&mut self, inode: Inode, round: &mut Round) -> Answer {
        let modified = self.files[&inode].version.modified;
        self.succeed_one_of(inode, round, |record| record.place.modified == modified)
    }

    /// The copy or archive of a file that has just gone. Those that went earlier are tried last.
    pub(super) fn succeed_missing(&mut self, inode: Inode, round: &mut Round) -> Answer {
        let modified = self.files[&inode].version.modified;
        self.succeed_one_of(inode, round, |record| {
            record.gone_at.is_none() && !is_later(record.place.modified, modified)
        })
    }

    fn succeed_one_of(
        &mut self,
        inode: Inode,
        round: &mut Round,
        is_wanted: impl Fn(&Generation) -> bool,
    ) -> Answer {
        if self.state_of_original(inode).is_some() {
            return Ok(false);
        }
        let mut relatives = self.relatives(inode, round);
        let packed = self.sampled(inode).compression.is_some();
        relatives.retain(|relative| {
            let record @ Generation { place, .. } = &self.streams[&relative.key].record;
            // It may be a copy of the log's new text, if that is older or came as a new file.
            let is_overtaken = |log: &Inode| {
                let written = self.files.get(log).map_or(i64::MAX, |log| log.version.modified);
                place.identity.is_some() || written < self.files[&inode].version.modified
            };
            is_wanted(record) && (packed || !self.named.get(&*place.path).is_some_and(is_overtaken))
        });
        relatives.sort_by_key(|it| (!it.near, self.streams[&it.key].record.place.modified));
        self.succeed(inode, &relatives, round)
    }

    /// Gives a file the longest generation that it holds in full.
    pub(super) fn succeed(
        &mut self,
        inode: Inode,
        relatives: &[Relative],
        round: &mut Round,
    ) -> Answer {
        let vacancies = self.vacancies(self.eligible(inode, relatives), round)?;
        let Some(Vacancy { key, text }) = self.first_with(Fit::Full, inode, vacancies)? else {
            return Ok(false);
        };
        // A deleted file that is open may still be written to, so it is kept if it lacks nothing.
        if self.streams[&key].file.is_some() && self.sampled(inode).print.end == text.end {
            // A copy that is deleted too leaves it to its archive.
            round.promised.extend((self.files[&inode].role != Role::Leaving).then_some(key));
            self.wait_on(inode, key);
        } else {
            self.take_over(inode, key);
        }
        Ok(true)
    }

    /// A copy that is still growing, or that ends before text which was read from the log itself.
    pub(super) fn wait_as_partial_successor(
        &mut self,
        inode: Inode,
        relatives: &[Relative],
        round: &Round,
    ) -> Answer {
        let mut relatives = relatives.to_vec();
        relatives.retain(|it| it.near || self.streams[&it.key].record.gone_at.is_none());
        let vacancies = self.vacancies(self.eligible(inode, &relatives), round)?;
        let found = self.first_with(Fit::Shorter, inode, vacancies)?;
        Ok(found.inspect(|vacancy| self.wait_on(inode, vacancy.key)).is_some())
    }

    /// A generation is continued by one copy and then by an archive. Beyond that, equal text under
    /// a rotated name is another day's, unless it is as old to the nanosecond.
    fn eligible(&self, inode: Inode, relatives: &[Relative]) -> Vec<u64> {
        let packed = self.sampled(inode).compression.is_some();
        let eligible = relatives.iter().filter(|relative| {
            let stream = &self.streams[&relative.key];
            let next_in_line = packed || relative.kinship == Kinship::Rotated;
            let as_old = stream.record.place.modified == self.files[&inode].version.modified;
            as_old || next_in_line && !stream.is_archive()
        });
        eligible.map(|relative| relative.key).collect()
    }

    /// Those of `keys` that are free to be taken over, the longest first.
    pub(super) fn vacancies(
        &mut self,
        keys: Vec<u64>,
        round: &Round,
    ) -> Result<Vec<Vacancy>, Delay> {
        let mut vacancies = vec![];
        for key in keys.into_iter().filter(|key| !round.promised.contains(key)) {
            let stream = &self.streams[&key];
            let text = match stream.file {
                Some(carrier) if self.files[&carrier].role != Role::Leaving => continue,
                Some(carrier) if !stream.is_archive() => {
                    let whole = self.open(carrier).and_then(|file| Fingerprint::of(&file));
                    let read = &self.streams[&key].record.read;
                    let intact = |whole: &Fingerprint| {
                        whole.is_valid() && whole.end >= read.end && whole.agrees(read)
                    };
                    whole.ok().filter(intact).unwrap_or_else(|| read.clone())
                }
                _ => stream.record.read.clone(),
            };
            vacancies.push(Vacancy { key, text });
        }
        vacancies.sort_by_key(|vacancy| std::cmp::Reverse(vacancy.text.end));
        Ok(vacancies)
    }

    pub(super) fn first_with(
        &mut self,
        wanted: Fit,
        inode: Inode,
        vacancies: Vec<Vacancy>,
    ) -> Result<Option<Vacancy>, Delay> {
        let offsets: Vec<_> = vacancies.iter().map(|vacancy| vacancy.text.end).collect();
        for vacancy in vacancies {
            if self.fit(inode, &vacancy.text, &offsets)? == wanted {
                return Ok(Some(vacancy));
            }
        }
        Ok(None)
    }

    pub(super) fn take_over(&mut self, inode: Inode, key: u64) {
        let (sample, stream) = (self.sampled(inode), &self.streams[&key]);
        let (record, print) = (&stream.record, &sample.print);
        let complete = sample.compression.is_none() || sample.ending == Some(Ending::Complete);
        let current = sample.version == self.files[&inode].version;
        let form = match self.form_of(inode) {
            Form::UnreadArchive if complete && current && print.end == record.read.end => {
                Form::ReadArchive
            }
            form => form,
        };
        let short = complete
            && stream.is_missing()
            && !stream.is_archive()
            && print.end < record.place.size;
        let head_length = print.head.len();
        let (to, from) = (self.files[&inode].path.display(), record.place.path.display());
        tracing::debug!(generation = key, "{to}: continues {from}");
        if short {
            self.report_on(key, Problem::LostBytes);
        }
        self.edit(key).read.head.truncate(head_length);
        self.attach(inode, key, form);
    }
}
