//! Puts the parts together: scans, steps and catch-ups.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::catalog::Catalog;
use super::catch_up::CatchUp;
use super::clock::{MOMENT, Millis};
use super::context::Context;
use super::discover::{Discovery, Handover};
use super::files::{Files, Role, State};
use super::identify::Identifier;
use super::outbox::Outbox;
use super::read::Reader;
use super::record::{self, BadRecord, WATCHES_KEY};
use super::retire::Retirement;
use super::unfinished::Unfinished;
use super::watches::{RelativePath, Watched, Watches};
use crate::input::{Delivery, SourceId};

/// The memory that a tailer may take, in bytes.
#[derive(Clone, Debug)]
pub struct TailLimits {
    /// For the unfinished lines of all files together.
    pub held_bytes: usize,
    /// For all that it knows of files, and for unpacking archives.
    pub bytes: usize,
    /// How much of `bytes` it takes now, so that the word cache can use the rest.
    pub in_use: Arc<AtomicUsize>,
}

/// Why tailing cannot start.
#[derive(Debug, thiserror::Error)]
pub enum TailError {
    #[error(transparent)]
    Relative(#[from] RelativePath),
    #[error("{0}; restore the state folder from a backup, or clear it with `wordtide reset`")]
    Record(#[from] BadRecord),
}

/// How far the tailer has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TailStatus {
    /// Bytes on disk that are still to be read. Every watched source is listed.
    pub lag_bytes: BTreeMap<SourceId, u64>,
    /// Files that are followed.
    pub files: BTreeMap<SourceId, u64>,
    pub open_files: u64,
}

/// The state of all watched files. Every [`Delivery`] that it returns must be committed, in order.
pub struct Tailer {
    context: Context,
    discovery: Discovery,
    identifier: Identifier,
    reader: Reader,
    retirement: Retirement,
    catch_up: Option<CatchUp>,
    /// The last scan has not come to its end yet.
    scanning: bool,
    file_counts: BTreeMap<SourceId, u64>,
    memory_in_use: Arc<AtomicUsize>,
}

impl Tailer {
    /// Resumes from the `records` of earlier deliveries. `last_commit` is in Unix seconds.
    pub fn new(
        sources: Vec<Watched>,
        state_folder: &Path,
        records: Vec<(u64, Vec<u8>)>,
        last_commit: Option<i64>,
        limits: TailLimits,
    ) -> Result<Self, TailError> {
        let earlier = records.iter().find(|(key, _)| *key == WATCHES_KEY);
        let earlier = earlier.map(|(key, bytes)| record::decode(*key, bytes)).transpose()?;
        let mut context = Context {
            catalog: Catalog::new(Watches::new(
                &sources,
                earlier.unwrap_or_default(),
                last_commit,
            )?),
            outbox: Outbox::new(sources.iter().map(|it| (it.id, it.rules.clone())).collect()),
            unfinished: Unfinished::new(limits.held_bytes),
            archives: Default::default(),
            most_bytes: limits.bytes,
            hurried: false,
        };
        for (key, record) in records.into_iter().filter(|(key, _)| *key != WATCHES_KEY) {
            let mut generation = context.catalog.generations.load(key, record)?;
            let watches = &context.catalog.watches;
            let watch = watches.index_of(generation.watch).map(|it| &watches.list[it as usize]);
            generation.source = watch.map_or(generation.source, |watch| watch.source.0);
            context.catalog.generations.put(key, &generation);
            for index in 0..generation.cursors.len() {
                let (unfinished, mut feed) = context.feed(key, &mut generation, index);
                unfinished.resume(&mut feed);
            }
        }
        context.catalog.clock.scan_after(0);
        Ok(Self {
            context,
            discovery: Discovery::new(state_folder),
            identifier: Identifier::default(),
            reader: Reader::default(),
            retirement: Retirement::default(),
            catch_up: None,
            scanning: false,
            file_counts: BTreeMap::new(),
            memory_in_use: limits.in_use,
        })
    }

    /// Has the first scan go on with the open files of the tailer whose records it resumes from.
    pub fn take_over(&mut self, handover: Handover) {
        self.discovery.handover = handover;
    }

    pub(super) fn hand_over(&self) -> Handover {
        Handover::of(&self.context.catalog)
    }

    /// Looks at every watched file. Steps identify those that are left if there are many.
    pub fn scan(&mut self, now: Millis) {
        let catalog = &mut self.context.catalog;
        catalog.clock.begin_scan(now);
        if catalog.clock.pass == 1
            && let Some(watches) = catalog.watches.start(now)
        {
            self.context.outbox.store_watches(&watches);
        }
        let wants_goals = self.catch_up.as_mut().is_some_and(|it| it.wants_goals(catalog));
        self.discovery.scan(&mut self.context);
        self.identifier.begin(&mut self.context);
        let catalog = &self.context.catalog;
        if let Some(catch_up) = self.catch_up.as_mut().filter(|_| wants_goals) {
            catch_up.set_goals(catalog);
        }
        let behind = catalog
            .files
            .iter()
            .filter_map(|(id, file)| Some((file.state.generation()?, id)).filter(|_| file.behind));
        let mut behind: Vec<_> = behind.collect();
        behind.sort_unstable();
        behind.into_iter().for_each(|(_, id)| self.reader.enqueue(&mut self.context, id));
        self.scanning = true;
        self.identify();
    }

    /// Does a bounded amount of work, and returns all that there is to commit, if anything.
    pub fn step(&mut self, now: Millis) -> Option<Delivery> {
        self.context.catalog.clock.set(now);
        self.identify();
        self.reader.take_turns(&mut self.context, !self.scanning);
        let done = self.catch_up.take_if(|catch_up| catch_up.is_done(&self.context.catalog));
        self.context.hurried = self.catch_up.is_some();
        self.deliver(if done.is_some() { Millis::MAX } else { self.context.catalog.clock.now })
    }

    /// Scans, and makes [`Self::is_catching_up`] true until a step has delivered all that is there
    /// now, unfinished text included. It may take further scans, which [`Self::scan_due`] asks for.
    pub fn start_catch_up(&mut self, now: Millis) {
        (self.catch_up, self.context.hurried) = (Some(CatchUp::default()), true);
        self.scan(now);
    }

    pub fn is_catching_up(&self) -> bool {
        self.catch_up.is_some()
    }

    /// Whether [`Self::step`] has work to do.
    pub fn is_busy(&self) -> bool {
        self.scanning
            || self.reader.is_busy()
            || self.identifier.is_surveying()
            || !self.context.catalog.fresh.is_empty()
    }

    /// Whether the last scan still has files to identify.
    pub(super) fn is_scanning(&self) -> bool {
        self.scanning
    }

    /// The folders in which a change could matter.
    pub(super) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.discovery.folders.iter().map(|(folder, _)| folder)
    }

    /// When the tailer wants a [`Self::scan`], apart from the periodic ones.
    pub fn scan_due(&self) -> Option<Millis> {
        self.context.catalog.clock.scan_due()
    }

    /// When [`Self::step`] will have unfinished text to show.
    pub fn step_due(&self) -> Option<Millis> {
        self.context.unfinished.next_showing().map(|time| self.context.catalog.clock.to_wall(time))
    }

    /// Tells the tailer that a file was written to. `path` has no symlink in its folders.
    pub fn notice_write(&mut self, path: &Path) {
        let catalog = &mut self.context.catalog;
        let found =
            Files::look_up(path).map(|(id, _)| (id, catalog.files.get(id).map(|it| it.state)));
        match found {
            Some((id, Some(State::Holds(_))))
                if catalog.held_by(id).is_some_and(|(_, it)| !it.is_packed() && !it.moved) =>
            {
                self.reader.enqueue(&mut self.context, id);
            }
            Some((_, Some(State::Copies(_) | State::Holds(_)))) => catalog.clock.scan_after(MOMENT),
            Some((_, Some(State::Unknown(_) | State::Empty))) => catalog.clock.scan_after(0),
            Some(_) | None => {}
        }
    }

    /// Tells the tailer that a name appeared, went or changed its permissions.
    pub fn notice_change(&mut self, path: &Path) {
        let catalog = &mut self.context.catalog;
        let is_tracked =
            || Files::look_up(path).is_some_and(|(id, _)| catalog.files.get(id).is_some());
        if self.discovery.folders.matters(path, &catalog.watches) || is_tracked() {
            catalog.clock.scan_after(0);
        } else {
            catalog.search_for_copy_at(path);
        }
    }

    /// Tells the tailer that a folder was deleted, so that its files are not merely away.
    pub fn notice_removed_folder(&mut self, folder: PathBuf) {
        self.retirement.note_removed_folder(folder);
    }

    /// For a stop: reads one piece of a file that is deleted, and so could not be read after a
    /// restart. When none is left, it shows all unfinished text, and then gives `None`.
    pub fn drain(&mut self) -> Option<Delivery> {
        loop {
            self.identify();
            let more = self.reader.read_deleted(&mut self.context) || self.scanning;
            let delivery = self.deliver(if more { Millis::MIN } else { Millis::MAX });
            if delivery.is_some() || !more {
                return delivery;
            }
        }
    }

    pub fn status(&self) -> TailStatus {
        let zeros = || self.context.outbox.rules.keys().map(|&source| (source, 0));
        let mut lag_bytes: BTreeMap<_, _> = zeros().collect();
        for (source, lag) in
            self.reader.lags(&self.context).chain(self.identifier.lags(&self.context))
        {
            *lag_bytes.entry(source).or_default() += lag;
        }
        let files = zeros().chain(self.file_counts.clone()).collect();
        TailStatus {
            lag_bytes,
            files,
            open_files: self.context.catalog.files.descriptors.len() as u64,
        }
    }

    /// Gives the identification a turn, and ends the scan if that was the last.
    fn identify(&mut self) {
        let context = &mut self.context;
        self.identifier.work(context).into_iter().for_each(|id| self.reader.enqueue(context, id));
        if self.scanning && !self.identifier.is_in_round() {
            self.scanning = false;
            self.retirement.retire(context, self.identifier.awaited(), self.discovery.is_crowded());
            self.file_counts = count_files(&context.catalog);
        }
        self.scanning |= self.identifier.is_in_round();
    }

    /// Shows the unfinished text that is due by `time`, and takes all that there is to commit.
    fn deliver(&mut self, time: Millis) -> Option<Delivery> {
        let is_busy = self.is_busy();
        let Context { catalog, outbox, unfinished, archives, .. } = &mut self.context;
        unfinished.show_up_to(catalog, outbox, time);
        archives.tidy(is_busy, |id, generation| {
            catalog
                .files
                .get(id)
                .is_some_and(|file| generation.is_none_or(|key| file.state == State::Holds(key)))
        });
        let delivery = outbox.take(catalog);
        self.memory_in_use.store(self.context.memory_bytes(), Ordering::Relaxed);
        delivery
    }
}

/// How many files each source follows.
fn count_files(catalog: &Catalog) -> BTreeMap<SourceId, u64> {
    let mut counts = BTreeMap::new();
    for (id, file) in catalog.files.iter().filter(|(id, _)| id.member == 0) {
        let is_counted = match file.state {
            State::Holds(_) | State::Empty if file.role == Role::Matched => true,
            _ => catalog.held_by(id).is_some_and(|(_, generation)| !generation.muted),
        };
        *counts.entry(catalog.watches.of(file).source).or_default() += u64::from(is_counted);
    }
    counts
}
