//! Works out what each unidentified file is, and acts on that.
//!
//! A round has two parts. First the files are offered to the generations that are known, oldest
//! first, so that a copy gets its log's position before the log's new text can take it. Those that
//! are left are then compared with each other too, logs before their copies, and the rest is new.

mod adopt;
mod compare;
mod decide;
pub(super) mod evidence;
mod follow;
mod order;
mod realign;
mod reworked;
mod rewrite;
mod sample;
mod subject;
mod survey;
mod waiting;

use std::collections::{BTreeSet, VecDeque};

use self::decide::{Verdict, decide};
use self::sample::Delay;
use self::subject::{Progress, Subject};
use self::survey::Surveys;
use self::waiting::{COMPARED_BYTES, Waiting, WaitsFor};
use super::clock::{DELAY, MOMENT, Millis};
use super::context::Context;
use super::files::{FileId, State, Tracked};
use super::names::Kinship;
use crate::input::SourceId;
use crate::text::Problem;

/// How many files one step looks at.
const MOST_AT_ONCE: usize = 256;
/// How soon a file that waits for another is looked at again.
const RETRY: Millis = MOMENT / 4;

#[derive(Default)]
pub struct Identifier {
    /// The files that are still to be offered to the known generations.
    first: VecDeque<FileId>,
    /// The files that are left over from that.
    second: VecDeque<FileId>,
    second_is_sorted: bool,
    waiting: Waiting,
    surveys: Surveys,
}

impl Identifier {
    /// Starts a round with every file that is unidentified.
    pub fn begin(&mut self, context: &mut Context) {
        let catalog = &mut context.catalog;
        let (now, touched) = (catalog.clock.now, std::mem::take(&mut catalog.touched));
        let is_doubted = |file: &Tracked| match file.state {
            State::Copies(key) => touched.contains(&key) || catalog.losses.contains_key(&key),
            state => state == State::Deferred,
        };
        for id in catalog.files.select(is_doubted) {
            catalog.files.edit(id, |file| file.reconsider(now));
        }
        let mut unknown = catalog.files.select(|file| matches!(file.state, State::Unknown(_)));
        catalog.fresh.clear();
        self.surveys.forget_identified(catalog);
        (self.waiting, self.second_is_sorted) = Default::default();
        if catalog.generations.is_empty() {
            (self.first, self.second) = (VecDeque::new(), unknown.into());
        } else {
            let key = |id: &FileId| catalog.files.get(*id).map(|file| order::age(catalog, file));
            unknown.sort_by_cached_key(key);
            (self.first, self.second) = (unknown.into(), VecDeque::new());
        }
    }

    /// Whether the round has files left.
    pub fn is_in_round(&self) -> bool {
        !self.first.is_empty() || !self.second.is_empty()
    }

    /// The generations that an unidentified file may continue.
    pub fn awaited(&self) -> &BTreeSet<u64> {
        &self.waiting.awaited
    }

    /// What each watched file that is still to be identified has on disk.
    pub fn lags<'a>(&'a self, context: &'a Context) -> impl Iterator<Item = (SourceId, u64)> {
        let Context { catalog, archives, .. } = context;
        let unknown = self.first.iter().chain(&self.second).chain(&self.waiting.files);
        unknown.chain(&catalog.fresh).filter_map(|&id| {
            let is_new = |it: &&Tracked| it.was_matched && it.state == State::Unknown(None);
            let file = catalog.files.get(id).filter(is_new)?;
            let done = if id.member > 0 { archives.consumed(id) } else { 0 };
            Some((catalog.watches.of(file).source, file.version.size.saturating_sub(done)))
        })
    }

    pub fn is_surveying(&self) -> bool {
        self.surveys.is_busy()
    }

    /// Does a bounded amount of work. Returns the files that generations are now read from.
    pub fn work(&mut self, context: &mut Context) -> Vec<FileId> {
        if self.surveys.advance(context) {
            self.begin(context);
        }
        let mut holders = vec![];
        for _ in 0..MOST_AT_ONCE {
            context.catalog.fresh.drain(..).for_each(|id| self.second.push_front(id));
            if self.first.is_empty() && !std::mem::replace(&mut self.second_is_sorted, true) {
                let files = &context.catalog.files;
                self.second
                    .make_contiguous()
                    .sort_by_cached_key(|&id| files.get(id).map(order::precedence));
            }
            let is_last_part = self.first.is_empty();
            let Some(id) = self.first.pop_front().or_else(|| self.second.pop_front()) else {
                break;
            };
            self.identify(context, id, is_last_part);
            holders.extend(context.catalog.files.get(id).filter(|file| file.behind).map(|_| id));
        }
        holders
    }

    fn identify(&mut self, context: &mut Context, id: FileId, is_last_part: bool) {
        let is_unknown = |file: &&Tracked| matches!(file.state, State::Unknown(_));
        let Some(file) = context.catalog.files.get(id).filter(is_unknown).cloned() else { return };
        let (mut head, mut surveyed) = (vec![], false);
        let (delay, reason) = loop {
            let progress = self.surveys.sample(context, id, &file).and_then(|sample| {
                head = sample.opening().iter().copied().take(COMPARED_BYTES).collect();
                let subject = Subject::new(&context.catalog, id, &file, &sample);
                subject
                    .screen(context)
                    .map_or_else(|| self.judge(context, &subject, is_last_part), Ok)
            });
            match progress {
                Ok(Progress::Identified) => return self.surveys.note_identified(context, id),
                Ok(Progress::PassedOver) => return self.second.push_back(id),
                Ok(Progress::Waits(left)) => {
                    self.surveys.note_used(id);
                    break (left, WaitsFor::Time);
                }
                Err(Delay::Failed(error)) => return context.fail(id, &error),
                Err(Delay::Survey(marks)) if !std::mem::replace(&mut surveyed, true) => {
                    match self.surveys.start(context, id, marks) {
                        Ok(true) => {}
                        Ok(false) => break (RETRY, WaitsFor::Work),
                        Err(error) => return context.fail(id, &error),
                    }
                }
                Err(Delay::Survey(_) | Delay::Later) => break (RETRY, WaitsFor::Work),
            }
        };
        context.catalog.clock.scan_after(delay);
        self.waiting.add(id, head, reason);
    }

    /// Compares a file with the generations, and acts on the decision.
    fn judge(
        &mut self,
        context: &mut Context,
        subject: &Subject,
        is_last_part: bool,
    ) -> Result<Progress, Delay> {
        let candidates =
            compare::candidates(&mut context.catalog, subject, &mut self.waiting.awaited)?;
        let decision = decide(&subject.unknown, &candidates);
        let chosen = match decision.verdict {
            Verdict::Copy(key) | Verdict::Continue(key) | Verdict::Displace(key) => {
                candidates.iter().find(|candidate| candidate.key == key)
            }
            _ => None,
        };
        let (path, closest) = (subject.file.path(), chosen.or(candidates.last()));
        tracing::debug!(
            "{}: {decision:?} from {:?} and {closest:?}",
            path.display(),
            subject.unknown
        );
        let held_up = self.waiting.holds_up(subject.sample.opening());
        let progress = match (decision.verdict, chosen) {
            (verdict, Some(chosen)) => {
                // A copy that is being surveyed has the better claim than the log's new text.
                let yields = chosen.kinship == Kinship::Same && chosen.was.is_none();
                if yields && held_up == Some(WaitsFor::Work)
                    || self.waiting.reserved.contains(&chosen.key)
                {
                    return Err(Delay::Later);
                }
                follow::follow(context, subject, chosen, verdict)?;
                Progress::Identified
            }
            (Verdict::Reserve(key, left), _) => {
                self.waiting.awaited.insert(key);
                self.waiting.reserved.insert(key);
                context.catalog.clock.scan_after(left);
                return Err(Delay::Later);
            }
            _ if !is_last_part => Progress::PassedOver,
            (Verdict::Wait(left), _) => {
                self.waiting.awaited.extend(candidates.iter().map(|candidate| candidate.key));
                Progress::Waits(left)
            }
            _ => self.take_as_new(context, subject, held_up)?,
        };
        if matches!(progress, Progress::Identified) {
            conclude(context, subject, decision.ambiguous);
        }
        Ok(progress)
    }

    fn take_as_new(
        &mut self,
        context: &mut Context,
        subject: &Subject,
        held_up: Option<WaitsFor>,
    ) -> Result<Progress, Delay> {
        let catalog = &mut context.catalog;
        if !subject.is_to_be_counted() {
            if subject.file.is_suspect || subject.is_packed_log(catalog) {
                let watches = &catalog.watches;
                context.outbox.report(
                    watches.of(subject.file).source,
                    watches.label(subject.file),
                    Problem::Unwatched,
                );
                catalog
                    .files
                    .edit(subject.id, |file| (file.is_suspect, file.complained) = (false, true));
            }
            Ok(subject.set_aside(catalog, State::Skipped))
        } else if held_up == Some(WaitsFor::Work) && !subject.unknown.packed {
            Err(Delay::Later)
        } else if held_up == Some(WaitsFor::Time)
            || held_up.is_some() && subject.unknown.waited < DELAY
            || subject.unknown.waited < MOMENT && subject.has_unseen_log(&catalog.files)
        {
            Ok(Progress::Waits(RETRY))
        } else if catalog.is_over(context.most_bytes) {
            Ok(subject.set_aside(catalog, State::Deferred))
        } else {
            adopt::adopt(context, subject, &mut self.waiting.awaited)
        }
    }
}

/// Unties an identified file from a generation that it no longer repeats, and reports a doubt.
fn conclude(context: &mut Context, subject: &Subject, ambiguous: bool) {
    let (catalog, file) = (&mut context.catalog, subject.file);
    let now = catalog.files.get(subject.id).and_then(|file| file.state.generation());
    if let Some(key) = subject.was_copy_of().filter(|&key| now != Some(key)) {
        let identity = file.identity(subject.id);
        catalog.generations.edit(key, |it| it.copies.retain(|copy| copy.identity != identity));
    }
    if now.is_some() {
        catalog.files.edit(subject.id, |file| file.is_suspect = false);
    }
    if ambiguous && file.was_matched && now.is_some() {
        let watches = &catalog.watches;
        context.outbox.report(watches.of(file).source, watches.label(file), Problem::Ambiguous);
    }
}
