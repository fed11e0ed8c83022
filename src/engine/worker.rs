//! Counts chunks into private tables, and turns those into sorted runs.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use arc_swap::ArcSwap;

use super::current::Current;
use super::matches::count_matches;
use super::messages::{MessageCounter, MessageState};
use super::part::{Part, PendingPart};
use super::route::{ChunkRouter, RouteBuffers};
use crate::history::Streams;
use crate::input::Chunk;
use crate::model::{SourceId, Stamp, Timeline};
use crate::plan::Profile;
use crate::tally::{Example, MOST_CELLS, Target, count_frame};
use crate::text::{Extractor, Problem, Problems};

/// It keeps a tally far below its limits on cells and on text, whatever `--memory` is.
const MOST_TALLY_BYTES: usize = 64 * MOST_CELLS;

/// What all workers of a ledger share.
#[derive(Clone)]
pub(super) struct Shared {
    pub current: Arc<ArcSwap<Current>>,
    pub streams: Arc<Streams>,
    pub messages: Arc<MessageState>,
    /// As of the last batch.
    pub timeline: Arc<ArcSwap<Timeline>>,
    /// The memory for one worker's tables, as of then too.
    pub tally_bytes: Arc<AtomicUsize>,
    /// Whether the limit on streams has been logged. Every further stream would log it again.
    pub told_of_streams: Arc<AtomicBool>,
}

pub struct Worker {
    shared: Shared,
    /// No example line is kept while all of them together take this much.
    example_bytes: usize,
    /// What `extractors` go by.
    current: Arc<Current>,
    extractors: HashMap<SourceId, Extractor>,
    /// It stands still from a batch's first chunk to its flush.
    timeline: Option<Timeline>,
    buffers: RouteBuffers,
    messages: MessageCounter,
    /// By source, and by whether the text is backlog.
    pending: HashMap<(SourceId, bool), PendingPart>,
}

impl Worker {
    pub(super) fn new(shared: Shared, example_bytes: usize) -> Self {
        let (current, extractors) = (shared.current.load_full(), HashMap::new());
        let (buffers, pending) = (RouteBuffers::default(), HashMap::new());
        let messages = MessageCounter::new(shared.messages.clone(), false);
        Self {
            shared,
            example_bytes,
            current,
            extractors,
            timeline: None,
            buffers,
            messages,
            pending,
        }
    }

    /// A worker for unfinished lines, which leaves no trace of them.
    pub(super) fn previewer(shared: Shared) -> Self {
        Self {
            messages: MessageCounter::new(shared.messages.clone(), true),
            ..Self::new(shared, 0)
        }
    }

    /// Counts a chunk while the clock shows `clock`, and logs what was wrong with it.
    pub fn count(&mut self, chunk: &Chunk, clock: i64) {
        for (problem, _) in self.count_quietly(chunk, clock).iter() {
            if problem != Problem::TooManyStreams
                || !self.shared.told_of_streams.swap(true, Relaxed)
            {
                chunk.origin.report(problem);
            }
        }
    }

    /// Counts a chunk, and returns what was wrong with it.
    pub fn count_quietly(&mut self, chunk: &Chunk, clock: i64) -> Problems {
        if !Arc::ptr_eq(&self.current, &self.shared.current.load()) {
            (self.current, self.extractors) = (self.shared.current.load_full(), HashMap::new());
        }
        let Self { shared, current, extractors, timeline, buffers, messages, pending, .. } = self;
        let Profile { rules, lexicon, .. } =
            current.profiles.get(&chunk.source).expect("only planned sources deliver");
        let extractor =
            extractors.entry(chunk.source).or_insert_with(|| Extractor::new(rules.clone()));
        let timeline = timeline.get_or_insert_with(|| {
            let mut timeline = Timeline::clone(&shared.timeline.load());
            timeline.step_back(clock);
            timeline
        });
        let part = pending.entry((chunk.source, chunk.stamp == Stamp::Backlog));
        let part = part.or_insert_with(|| PendingPart::new(lexicon.clone()));
        let origin = (Example::live_bytes() < self.example_bytes).then_some(&chunk.origin);

        let present = (&*timeline, timeline.now.max(clock));
        let messages = (rules.messages && messages.begin(chunk, extractor)).then_some(messages);
        let mut router = ChunkRouter::new(
            (chunk, rules, origin),
            (part, buffers),
            messages,
            &shared.streams,
            present,
        );
        let target = match router.looks_at_lines(rules.format) {
            true => Target::Many(&mut router),
            false => Target::One(router.one_cell()),
        };
        let mut extracted = count_frame(&chunk.frame, extractor, origin, target);
        extracted.problems.merge(&router.finish(extracted.lines));
        if !rules.matches.is_empty() && chunk.stamp != Stamp::Backlog {
            count_matches(&chunk.frame, extractor, &rules.matches, &mut part.matched);
        }
        part.problems.merge(&extracted.problems);
        extracted.problems
    }

    /// The memory that the tables take.
    pub fn bytes(&self) -> usize {
        const STREAM_BYTES: usize = 320;
        let tables: usize = self.pending.values().map(PendingPart::bytes).sum();
        tables + self.buffers.streams.len() * STREAM_BYTES
    }

    /// Whether the tables have reached their share of memory.
    pub(super) fn is_full(&self) -> bool {
        self.bytes() > self.shared.tally_bytes.load(Relaxed).min(MOST_TALLY_BYTES)
    }

    /// Hands over all that has been counted. Live words were seen at `now`.
    pub fn flush(&mut self, now: i64) -> Vec<Part> {
        let Some(timeline) = self.timeline.take() else { return Vec::new() };
        self.buffers.streams = Default::default();
        let finish = |(key, part): (_, PendingPart)| {
            part.finish(key, (&timeline, now), self.example_bytes > 0)
        };
        self.pending.drain().map(finish).collect()
    }
}
