//! Gathers the next delivery: text, problems and records.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::{UTF_16BE, UTF_16LE};

use super::catalog::Catalog;
use super::dating::Dating;
use super::files::{FileId, State};
use super::record::{Generation, WATCHES_KEY, WatchRecord, encode};
use crate::input::streams::stream_of;
use crate::input::{Chunk, Delivery, Labels, Origin, OwnTime, SequenceId, SourceId, Stamp};
use crate::text::time::Seed;
use crate::text::{Frame, Problem, TextRules};

/// An origin remembers which problems have been logged for it. Past this many, all start afresh.
const MOST_ORIGINS: usize = 4096;

pub struct Outbox {
    delivery: Delivery,
    pub rules: BTreeMap<SourceId, Arc<TextRules>>,
    pub dating: Dating,
    /// By generation, each with the path that it was made for.
    origins: HashMap<u64, (PathBuf, Arc<Origin>)>,
}

impl Outbox {
    pub fn new(rules: BTreeMap<SourceId, Arc<TextRules>>) -> Self {
        Self {
            delivery: Delivery::default(),
            rules,
            dating: Dating::default(),
            origins: HashMap::new(),
        }
    }

    /// Whether a generation is in UTF-16 or UTF-32, where NULs are parts of characters.
    pub fn is_wide(&self, generation: &Generation) -> bool {
        let encoding = self.rules.get(&generation.source()).map(|rules| rules.encoding);
        generation.wide_mark.is_some()
            || encoding.is_some_and(|it| it == UTF_16LE || it == UTF_16BE)
    }

    /// With the seed of the `next` frame, the chunk is dated, and that seed is moved on.
    pub fn chunk(
        &mut self,
        catalog: &Catalog,
        (key, generation): (u64, &Generation),
        frame: Frame,
        (stamp, next): (Stamp, Option<&mut Seed>),
    ) -> Chunk {
        let origin = self.origin(catalog, key, generation);
        let mut labels = match generation.stream.as_str() {
            "" => Labels::of(stream_of(&catalog.watches.spell(generation.log()))),
            stream => Labels::of(stream),
        };
        if !generation.is_packed() {
            labels.unread = generation.place.version.size.saturating_sub(generation.position());
        }
        if let Some((rules, next)) = self.rules.get(&generation.source()).zip(next) {
            let seed = self.dating.seed((generation.source(), rules), next, &frame);
            labels.time = seed.map_or(OwnTime::Unknown, |seed| OwnTime::Written(seed.into()));
        }
        Chunk { source: generation.source(), origin, stamp, frame, labels }
    }

    /// Counts text for good.
    pub fn count(&mut self, chunk: Chunk) {
        self.delivery.chunks.push(chunk);
    }

    /// Replaces, or withdraws, the unfinished text that answers show for a cursor.
    pub fn show(&mut self, cursor: u64, chunk: Option<Chunk>) {
        self.delivery.held.push((SequenceId::File(cursor), chunk));
    }

    pub fn store_watches(&mut self, watches: &[WatchRecord]) {
        self.delivery.records.push((WATCHES_KEY, Some(encode(&watches))));
    }

    pub fn report(&mut self, source: SourceId, name: impl Display, problem: Problem) {
        tracing::warn!("{name}: {}", problem.advice());
        self.delivery.problems.push((source, problem));
    }

    /// How many problems the next delivery has so far.
    pub fn problems(&self) -> usize {
        self.delivery.problems.len()
    }

    /// Reports a problem with a generation that is counted.
    pub fn report_on(&mut self, generation: &Generation, problem: Problem) {
        if !generation.muted && self.rules.contains_key(&generation.source()) {
            self.report(generation.source(), generation.place.path.display(), problem);
        }
    }

    /// Reports a problem with a file that is to be counted, unless one has been reported for it.
    pub fn complain(&mut self, catalog: &mut Catalog, id: FileId, problem: Problem) {
        let Some(file) = catalog.files.get(id).filter(|file| !file.complained) else { return };
        if file.was_matched || catalog.held_by(id).is_some_and(|(_, it)| !it.muted) {
            self.report(catalog.watches.of(file).source, catalog.watches.label(file), problem);
            catalog.files.edit(id, |file| file.complained = true);
        }
    }

    /// Notes that a file could not be read. The next scan tries again.
    pub fn fail(&mut self, catalog: &mut Catalog, id: FileId, error: &io::Error) {
        if error.kind() == io::ErrorKind::NotFound {
            return catalog.upset();
        }
        catalog.files.descriptors.close(id);
        self.complain(catalog, id, Problem::Unreadable);
        catalog.files.edit(id, |file| {
            if matches!(file.state, State::Unknown(_)) {
                file.state = State::Deferred;
            }
        });
    }

    /// All that there is to commit, if anything.
    pub fn take(&mut self, catalog: &mut Catalog) -> Option<Delivery> {
        self.delivery.records.extend(catalog.generations.take_changes());
        let Delivery { chunks, held, records, problems, .. } = &self.delivery;
        let empty =
            chunks.is_empty() && held.is_empty() && records.is_empty() && problems.is_empty();
        (!empty).then(|| std::mem::take(&mut self.delivery))
    }

    fn origin(&mut self, catalog: &Catalog, key: u64, generation: &Generation) -> Arc<Origin> {
        let path = &generation.place.path.0;
        if let Some((_, origin)) = self.origins.get(&key).filter(|(known, _)| known == path) {
            return origin.clone();
        }
        if self.origins.len() >= MOST_ORIGINS {
            self.origins.clear();
        }
        let name = match catalog.holder(key) {
            Some((_, file)) => catalog.watches.label(file).to_string(),
            None => path.display().to_string(),
        };
        let origin = Origin::new(name);
        self.origins.insert(key, (path.clone(), origin.clone()));
        origin
    }
}
