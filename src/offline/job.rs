//! Counts inputs on all cores, be they many files or one.
//!
//! Workers take turns to read a frame from a stream, so each counts what is already in its own
//! cache. Each begins with a stream of its own, and joins another's once none is left.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use indicatif::ProgressBar;
use parking_lot::{Mutex, MutexGuard};

use super::counts::{FileCounts, Words};
use super::groups::{Grouping, StreamGroups};
use super::messages::{self, KeyCounts};
use super::panes::{
    PaneRouter, PaneRuns, PaneTables, PaneTexts, PaneWriter, Routes, Sizes, merge_tables,
};
use super::sort::{Sorter, run_of_words};
use super::texts::{DatedText, EARLIEST_PANE, Outcomes};
use super::threads::on_threads;
use super::turns::{InputState, Turns};
use super::{Input, InputError, Memory, OfflineError, Opened, Text};
use crate::model::{Origin, Severity, StreamGlob, Window};
use crate::query::Filter;
use crate::run::Run;
use crate::tally::{Counts, Subtotal, Tally, Target, count_frame};
use crate::text::event::{Event, EventQueue, Events};
use crate::text::time::{Seed, Stamper, TimeRules};
use crate::text::{Extractor, FieldSurvey, Frame, Framer, Problem, Problems, TextRules};
use crate::token::ByKind;

/// A tally is emptied when it takes this part of its worker's share. It may just have doubled, and
/// emptying it can take as much again twice over: for words that are respelled, and for sorting.
const TALLIES_IN_A_SHARE: usize = 6;

/// What is to be counted, and how.
pub struct Job<'a> {
    pub inputs: &'a [Input],
    pub rules: Arc<TextRules>,
    pub subject: Subject<'a>,
    pub streams: StreamChoice,
    /// The words that will be asked about.
    pub filter: Filter,
    pub event_time: Option<EventTime>,
    pub workers: usize,
    pub memory: Arc<Memory>,
    pub progress: ProgressBar,
}

/// What a job does with streams. By default it sums all of them.
#[derive(Clone, Default)]
pub struct StreamChoice {
    /// Others are not read.
    pub only: Option<StreamGlob>,
    /// Each is counted by itself. That cannot go with a window.
    pub apart: bool,
}

/// What a job counts.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Words,
    /// Those of this severity and worse. They are listed as words are.
    Messages(Severity),
    /// What it takes to tell what changed.
    Changes {
        /// Each worker hands all its events, with their texts and numbers, to a sink of its own.
        sinks: Option<&'a dyn EventSinks>,
        /// Words count once for each event, and each keeps a line in each pane.
        counts_words: bool,
        /// So many of the first inputs count in the second before 0, and the others in that second.
        baseline: Option<usize>,
    },
}

pub trait EventSinks: Sync {
    fn new_sink(&self) -> Box<dyn EventSink + '_>;
}

pub trait EventSink {
    /// Takes an event of a text, in the input at this place. Its tag is its time, if that is read and known.
    fn event(
        &mut self,
        input: usize,
        text: &Text,
        event: Event<'_, Option<i64>>,
    ) -> Result<(), OfflineError>;

    fn finish(self: Box<Self>) -> Result<(), OfflineError>;
}

/// Lines are read by their own timestamps, which are not counted as text.
pub struct EventTime {
    pub rules: Arc<TimeRules>,
    /// Without one there are only totals.
    pub window: Option<Window>,
    /// Words and messages of other times are left out.
    pub span: Option<Range<i64>>,
}

#[derive(Default)]
enum Stream {
    #[default]
    Waiting,
    Open(Box<OpenStream>),
    Ended,
}

impl InputState for Stream {
    fn open(&mut self) -> Option<(&mut Opened, &mut Framer)> {
        let Self::Open(open) = self else { return None };
        Some((&mut open.opened, &mut open.framer))
    }
}

struct OpenStream {
    opened: Opened,
    framer: Framer,
    frames: u64,
    dated: Option<Arc<DatedText>>,
}

/// A frame, with all that is needed to count it on any core.
struct Piece {
    frame: Frame,
    text: Text,
    /// Its place among the frames of its input.
    number: u64,
    dated: Option<(Arc<DatedText>, Seed)>,
}

/// What the workers of a job share.
struct Shared<'a> {
    job: &'a Job<'a>,
    /// Those of the job, with events followed if they are read.
    rules: Arc<TextRules>,
    workers: usize,
    streams: Vec<Turns<Stream>>,
    next: AtomicUsize,
    has_failed: AtomicBool,
    runs: Mutex<Vec<Arc<Run>>>,
    pane_tables: Mutex<PaneTables>,
    /// The tokens of the totals that are in `runs`.
    spilled_tokens: Mutex<ByKind>,
    sizes: Mutex<Sizes>,
    outcomes: Mutex<Outcomes>,
    fields: Mutex<FieldSurvey>,
    groups: Mutex<StreamGroups>,
    /// Whether a stream has matched the job's glob, and one that has not.
    has_matched: AtomicBool,
    unmatched: Mutex<Option<Arc<str>>>,
    /// The texts with lines that lack `--field`. They are named only if some other line has it.
    lacking_field: Mutex<BTreeMap<String, Arc<Origin>>>,
}

impl Job<'_> {
    /// Reads all inputs, and logs what was wrong with them.
    pub fn run(&self) -> Result<FileCounts, OfflineError> {
        let (next, has_failed, runs, spilled_tokens, sizes, outcomes, fields, lacking_field) =
            Default::default();
        let streams = self.inputs.iter().map(|_| Turns::default()).collect();
        let (groups, has_matched, unmatched) = Default::default();
        let workers = self.memory.workers(self.workers);
        let shared = Shared {
            job: self,
            rules: Arc::new(TextRules {
                messages: !matches!(self.subject, Subject::Words),
                ..(*self.rules).clone()
            }),
            workers,
            streams,
            next,
            has_failed,
            runs,
            pane_tables: Mutex::default(),
            spilled_tokens,
            sizes,
            outcomes,
            fields,
            groups,
            has_matched,
            unmatched,
            lacking_field,
        };
        let counts = shared.run();
        self.progress.finish_and_clear();
        shared.finish(counts?)
    }

    fn window(&self) -> Option<Window> {
        self.event_time.as_ref()?.window
    }

    /// How the lines of a text are grouped.
    fn grouping(&self, own: i64, waiting: i64) -> Grouping {
        Grouping {
            width: self.window().map(Window::pane),
            own,
            span: self.event_time.as_ref().and_then(|time| time.span.clone()),
            waiting,
        }
    }

    fn baseline(&self) -> Option<usize> {
        if let Subject::Changes { baseline, .. } = self.subject { baseline } else { None }
    }

    fn finds_rising_words(&self) -> bool {
        matches!(self.subject, Subject::Changes { counts_words: true, .. })
    }

    /// Whether each group's words are only to be listed, with no sum over several.
    fn lists_groups(&self) -> bool {
        let are_apart = self.window().map_or(self.streams.apart, |it| it.length == it.slide);
        are_apart && matches!(self.subject, Subject::Words)
    }

    /// Whether counts are kept by group, and not just as totals.
    fn has_groups(&self) -> bool {
        self.streams.apart
            || self.baseline().is_some()
            || self.grouping(0, 0).needs_times()
            || matches!(self.subject, Subject::Messages(_))
    }
}

impl Shared<'_> {
    fn run(&self) -> Result<Counts, OfflineError> {
        let work = || self.work().inspect_err(|_| self.has_failed.store(true, Relaxed));
        let mut subtotals =
            on_threads(0..self.workers, |_| work()).into_iter().collect::<Result<Vec<_>, _>>()?;
        Ok(subtotals.swap_remove(0).sum(subtotals))
    }

    /// Gives the totals that are not in a run.
    fn work(&self) -> Result<Subtotal, OfflineError> {
        let Job { inputs, rules, filter, memory, .. } = self.job;
        let share = (memory.share(self.workers), self.job.lists_groups());
        let writer = || PaneWriter::new(memory, share, filter, &self.sizes);
        let sink = match self.job.subject {
            Subject::Changes { sinks, .. } => sinks.map(EventSinks::new_sink),
            _ => None,
        };
        let mut worker = Worker {
            shared: self,
            extractor: Extractor::new(rules.clone()),
            tally: match self.job.finds_rising_words() {
                true => Tally::new(filter.lexicon.clone()).once_for_each_event(true),
                false => Tally::partitioned(filter.lexicon.clone()),
            },
            lines: Events::new(false),
            panes: self.job.has_groups().then(writer),
            texts: PaneTexts::default(),
            events: Events::new(sink.is_some()),
            queue: EventQueue::default(),
            keys: KeyCounts::default(),
            sink,
        };
        let own = std::iter::repeat_with(|| self.next.fetch_add(1, Relaxed))
            .take_while(|&index| index < inputs.len());
        for index in
            own.chain((0..inputs.len()).rev()).take_while(|_| !self.has_failed.load(Relaxed))
        {
            let outcome = worker.read(index);
            // After a failure this closes the stream, for whose memory another worker may be
            // waiting.
            self.close(index, &mut self.streams[index].lock());
            outcome?;
        }
        self.fields.lock().merge(worker.extractor.field_survey());
        worker.sink.map(|sink| sink.finish()).transpose()?;
        if let Some(mut panes) = worker.panes {
            worker.keys.drain_into(&mut panes)?;
            panes.close(&mut worker.tally)?;
            let (runs, tables) = panes.finish()?;
            self.pane_tables.lock().extend(tables);
            self.runs.lock().extend(runs);
        }
        Ok(worker.tally.take_subtotal())
    }

    fn next_piece(
        &self,
        index: usize,
        extractor: &mut Extractor,
    ) -> Result<Option<Piece>, InputError> {
        let (Job { inputs, event_time, progress, subject, .. }, rules) = (self.job, &self.rules);
        let (input, mut stream) = (&inputs[index], self.streams[index].lock());
        if let Stream::Waiting = *stream {
            *stream = Stream::Ended;
            if let Some(opened) = input.open(rules.encoding, progress)? {
                let framer = Framer::new(rules.clone()).spooling();
                let framer =
                    if event_time.is_some() { framer.keeping_short_lines_whole() } else { framer };
                let framer = match subject {
                    Subject::Changes { .. } => framer.keeping_short_lines_whole().numbering_lines(),
                    _ => framer,
                };
                *stream =
                    Stream::Open(OpenStream { opened, framer, frames: 0, dated: None }.into());
            }
        }
        let frame = match self.next_frame(index, &mut stream) {
            Ok(Some(frame)) => frame,
            ending => {
                self.close(index, &mut stream);
                return ending.map(|_| None).map_err(|cause| input.unreadable(cause));
            }
        };
        let Stream::Open(open) = &mut *stream else { return Ok(None) };
        open.frames += 1;
        let text = open.opened.text();
        let dated = event_time.as_ref().map(|time| {
            if let Some(ended) =
                open.dated.take_if(|dated| !Arc::ptr_eq(&dated.text.origin, &text.origin))
            {
                Outcomes::release(&self.outcomes, ended);
            }
            let begin = || {
                self.outcomes.lock().begin(
                    text.clone(),
                    (index, open.frames as usize),
                    &time.rules,
                    rules,
                )
            };
            let dated = open.dated.get_or_insert_with(begin);
            let seed = dated.dater.lock().seed(&frame, extractor);
            (dated.clone(), seed)
        });
        Ok(Some(Piece { frame, text: text.clone(), number: open.frames, dated }))
    }

    /// The next frame of a text that is chosen.
    fn next_frame(
        &self,
        index: usize,
        stream: &mut MutexGuard<Stream>,
    ) -> io::Result<Option<Frame>> {
        loop {
            let frame = self.streams[index].next_frame(stream)?;
            let Stream::Open(open) = &**stream else { return Ok(None) };
            if frame.is_none() || self.is_chosen(open.opened.text()) {
                return Ok(frame);
            } else if !open.opened.is_in_member() {
                return Ok(None);
            }
        }
    }

    fn is_chosen(&self, text: &Text) -> bool {
        let Some(glob) = &self.job.streams.only else { return true };
        let is_chosen = glob.matches(&text.stream);
        match is_chosen {
            true => self.has_matched.store(true, Relaxed),
            false => _ = self.unmatched.lock().get_or_insert_with(|| text.stream.clone()),
        }
        is_chosen
    }

    fn close(&self, index: usize, stream: &mut Stream) {
        self.streams[index].wake();
        if let Stream::Open(open) = std::mem::replace(stream, Stream::Ended) {
            open.dated.into_iter().for_each(|dated| Outcomes::release(&self.outcomes, dated));
        }
    }

    fn most_tally_bytes(&self) -> usize {
        self.job.memory.share(self.workers) / TALLIES_IN_A_SHARE
    }

    fn spill(&self, counts: &Counts) -> Result<(), OfflineError> {
        let (tokenizer, kind) = (self.job.filter.lexicon.tokenizer, self.job.filter.kind);
        let wanted = counts
            .iter()
            .filter(|entry| kind.is_none_or(|kind| tokenizer.kind(entry.word) == kind));
        let run = run_of_words(&self.job.memory, wanted.map(|entry| (entry.word, entry.count)))?;
        let tokens = counts.tokens();
        self.runs.lock().push(run);
        self.spilled_tokens.lock().merge(&tokens);
        Ok(())
    }

    fn finish(self, counts: Counts) -> Result<FileCounts, OfflineError> {
        let Job { rules, filter, memory, .. } = self.job;
        self.outcomes.lock().check()?;
        self.fields.lock().check(rules)?;
        self.lacking_field.lock().values().for_each(|origin| origin.report(Problem::NoField));
        if let Some(stream) =
            self.unmatched.lock().take().filter(|_| !self.has_matched.load(Relaxed))
        {
            tracing::warn!("no stream matches --stream; one of them is named {stream:?}");
        }
        let has_groups = self.job.has_groups();
        let has_spilled = !has_groups && !self.runs.lock().is_empty();
        if has_spilled {
            self.spill(&counts)?;
        }
        let (runs, outcomes) = (self.runs.into_inner(), self.outcomes.into_inner());
        let (mut tokens, mut sizes) = (self.spilled_tokens.into_inner(), self.sizes.into_inner());
        let (streams, waiting_streams) = self.groups.into_inner().into_sorted();
        let words = if has_groups {
            sizes.values().for_each(|size| tokens.merge(&size.tokens));
            let in_group = |(waiting, stream, first): &(i64, Arc<str>, i64)| {
                let own = streams.partition_point(|name| name < stream) as i64;
                Some((*waiting, self.job.grouping(own, *waiting).of(Some(*first))?))
            };
            let early = outcomes.firsts.iter().filter_map(in_group);
            let settled = early.chain(waiting_streams.into_iter().zip(0..)).collect();
            let mut runs = PaneRuns { runs, settled };
            let dated = sizes.split_off(&EARLIEST_PANE);
            for (waiting, size) in std::mem::replace(&mut sizes, dated) {
                runs.settled
                    .get(&waiting)
                    .inspect(|&&pane| sizes.entry(pane).or_default().add(&size));
            }
            sizes.retain(|_, size| size.listed > 0);
            let tables = self.pane_tables.into_inner();
            match self.job.subject {
                Subject::Messages(_) => Words::Panes(messages::name(&runs, memory)?),
                _ if runs.runs.is_empty() && self.job.lists_groups() => {
                    Words::PaneTables(merge_tables(tables, &runs.settled))
                }
                _ => {
                    let mut sorter = Sorter::holding(memory, memory.sort_bytes());
                    tables
                        .into_iter()
                        .try_for_each(|(pane, it)| sorter.push_pane(pane, &it, filter))?;
                    runs.runs.extend(sorter.finish()?);
                    Words::Panes(runs)
                }
            }
        } else if has_spilled {
            Words::Runs(runs)
        } else {
            Words::Tables(counts)
        };
        outcomes.tell(self.job.grouping(0, 0).needs_times())?;
        // Streams are listed, and texts are compared, as windows of one second are.
        let by_text = self.job.streams.apart || self.job.baseline().is_some();
        let window = self.job.window().or(by_text.then_some(Window { length: 1, slide: 1 }));
        let mut counts = FileCounts::new(words, tokens, sizes, window, rules, filter, memory);
        counts.streams = streams;
        Ok(counts)
    }
}

struct Worker<'a> {
    shared: &'a Shared<'a>,
    extractor: Extractor,
    tally: Tally,
    panes: Option<PaneWriter<'a>>,
    texts: PaneTexts,
    events: Events<Option<i64>>,
    queue: EventQueue<Option<i64>>,
    /// Tells which lines continue an event, while words are counted.
    lines: Events<u64>,
    keys: KeyCounts,
    sink: Option<Box<dyn EventSink + 'a>>,
}

impl Worker<'_> {
    /// Counts frames of an input until it has ended, or some worker has failed.
    fn read(&mut self, index: usize) -> Result<(), OfflineError> {
        let shared = self.shared;
        while !shared.has_failed.load(Relaxed)
            && let Some(piece) = shared.next_piece(index, &mut self.extractor)?
        {
            self.count(index, piece)?;
            let keeps_examples = shared.job.finds_rising_words();
            let is_full = self.tally.bytes() + self.keys.bytes > shared.most_tally_bytes();
            match &mut self.panes {
                // A word's example is its first line whichever worker read it, so frames are kept
                // apart.
                Some(panes) if is_full || keeps_examples => {
                    self.keys.drain_into(panes)?;
                    panes.close(&mut self.tally)?;
                }
                None if is_full => shared.spill(&self.tally.take())?,
                _ => {}
            }
        }
        Ok(())
    }

    fn count(&mut self, index: usize, piece: Piece) -> Result<(), OfflineError> {
        let (shared, job) = (self.shared, self.shared.job);
        let own = if job.streams.apart { shared.groups.lock().of(&piece.text.stream) } else { 0 };
        let own = job.baseline().map_or(own, |inputs| -i64::from(index < inputs));
        let grouping = job.grouping(own, piece.dated.as_ref().map_or(0, |it| it.0.waiting_pane));
        let new_stamper = || {
            let ((_, seed), time) = piece.dated.as_ref().zip(job.event_time.as_ref())?;
            Some(Stamper::new(&time.rules, &job.rules, seed))
        };
        let (mut stamper, mut problems) = (new_stamper(), Problems::default());
        if self.sink.is_some() || matches!(job.subject, Subject::Messages(_)) {
            problems = self.read_events(index, &piece, stamper.as_mut(), &grouping)?;
        }
        if job.finds_rising_words() || matches!(job.subject, Subject::Words) {
            (stamper, problems) = self.count_words(index, &piece, new_stamper(), &grouping)?;
        }
        for (problem, _) in problems.iter() {
            match (problem, &piece.text.origin) {
                (Problem::NoField, origin) => {
                    _ = shared.lacking_field.lock().insert(origin.name.clone(), origin.clone())
                }
                (_, origin) => origin.report(problem),
            }
        }
        if let Some((dating, (dated, _))) = stamper.map(Stamper::finish).zip(piece.dated) {
            if dating.failure.is_some() {
                shared.has_failed.store(true, Relaxed);
            }
            dated.dating.lock().merge(dating);
            Outcomes::release(&shared.outcomes, dated);
        }
        Ok(())
    }

    /// Gives the stamper back.
    fn count_words<'s>(
        &mut self,
        index: usize,
        piece: &Piece,
        stamper: Option<Stamper<'s>>,
        grouping: &Grouping,
    ) -> Result<(Option<Stamper<'s>>, Problems), OfflineError> {
        let (shared, job) = (self.shared, self.shared.job);
        let Self { extractor, tally, panes, texts, lines, .. } = self;
        let mut events = job.finds_rising_words().then_some(lines);
        if stamper.is_none() && events.is_none() {
            let mut outcome = panes.as_mut().map_or(Ok(()), |it| it.open(grouping.own, tally));
            let mut empty = |tally: &mut Tally| {
                if outcome.is_ok() && tally.bytes() > shared.most_tally_bytes() {
                    outcome = match panes {
                        Some(it) => it.close(tally).and_then(|()| it.open(grouping.own, tally)),
                        None => shared.spill(&tally.take()),
                    };
                }
            };
            let counted =
                count_frame(&piece.frame, extractor, None, Target::Emptied(tally, &mut empty));
            return outcome.map(|()| (None, counted.problems));
        }
        events.iter_mut().for_each(|events| events.begin(&piece.frame, None));
        let panes = panes.as_mut().map(|writer| {
            writer.begin_frame((index, job.inputs.len()), piece.number);
            Routes { writer, grouping }
        });
        let examples = events.is_some().then_some(&piece.text.origin);
        let mut router = PaneRouter { stamper, events, tally, panes, texts, outcome: Ok(()) };
        let extracted = count_frame(&piece.frame, extractor, examples, Target::Many(&mut router));
        router.events.into_iter().for_each(|events| events.end(&mut |_| {}));
        router.outcome.map(|()| (router.stamper, extracted.problems))
    }

    /// Hands a frame's events to the sink or, if there is none, counts their keys.
    fn read_events(
        &mut self,
        index: usize,
        Piece { frame, text, .. }: &Piece,
        mut stamper: Option<&mut Stamper>,
        grouping: &Grouping,
    ) -> Result<Problems, OfflineError> {
        let Self { shared, extractor, events, queue, keys, sink, .. } = self;
        let (mut outcome, mut second) = (Ok(()), None);
        let mut visit = |event: Event<Option<i64>>| match (shared.job.subject, &mut *sink) {
            (Subject::Messages(least), _) if event.severity() >= least => {
                grouping.of(event.tag).inspect(|&group| keys.add(group, event.key));
            }
            (_, Some(sink)) if outcome.is_ok() => outcome = sink.event(index, text, event),
            _ => {}
        };
        events.begin(frame, None);
        let extracted = extractor.records(frame, &mut |mut record| {
            second = stamper.as_mut().and_then(|stamper| stamper.date(&mut record));
            record.check_fields();
            queue.push(events, &mut record, second, &mut visit);
        });
        queue.flush(events, &mut visit);
        events.tag_open_events(second.or(stamper.and_then(|stamper| stamper.last())));
        events.end(&mut visit);
        outcome.map(|()| extracted.problems)
    }
}
