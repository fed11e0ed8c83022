//! Sorts the lines of one chunk into cells, by their streams and their own times.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::messages::{MessageCounter, Spot};
use super::part::{LIVE, PendingPart};
use crate::history::Streams;
use crate::input::{Chunk, OwnTime, is_stream_name};
use crate::model::{BACKLOG, HOUR, Origin, Seen, Stamp, StreamId, Timeline};
use crate::tally::{Router, Tally};
use crate::text::time::Stamper;
use crate::text::{Format, PlainLines, Problem, Problems, Record, TextRules};

/// A timestamp that is no further ahead than this is put down to clocks that differ a little.
const CLOCK_SKEW_SECONDS: i64 = 60;

/// What routing keeps from chunk to chunk.
#[derive(Default)]
pub(super) struct RouteBuffers {
    /// The numbers of the streams in this batch. `None` is a stream past the limit.
    pub streams: HashMap<Box<str>, Option<StreamId>>,
    sender: String,
    text: String,
    joined: String,
    pieces: Vec<Piece>,
}

/// Lines in a row that go to one cell.
struct Piece {
    cell: u32,
    /// Where its text is, until that has been counted.
    text: Range<usize>,
    lines: u64,
    /// The length of its lines without their envelopes.
    bytes: u64,
}

pub(super) struct ChunkRouter<'a> {
    chunk: &'a Chunk,
    examples: Option<&'a Arc<Origin>>,
    part: &'a mut PendingPart,
    buffers: &'a mut RouteBuffers,
    /// `None` if the chunk's events are not counted.
    messages: Option<&'a mut MessageCounter>,
    /// Whether the words of a line are counted with its shape, once its message has needed that.
    counts_by_shape: bool,
    /// Whether that is all there is to counting a plain line: it has no sender, and keeps its stamp.
    takes_plain_lines: bool,
    /// Where the last line counts.
    spot: Spot,
    streams: &'a Streams,
    timeline: &'a Timeline,
    now: i64,
    stamper: Option<Stamper<'a>>,
    /// Under event time a line's stamp is not counted, as for finished files.
    drops_stamps: bool,
    /// The time of all the lines, if the input knows it.
    told: Option<i64>,
    /// The stream of the last line, and the seconds that share that line's cell.
    stream: StreamId,
    seconds: Range<i64>,
    /// Whether that is the chunk's own stream, and not a sender's.
    is_own_stream: bool,
    last_line: u64,
    /// How many pieces have been counted.
    drained: usize,
    problems: Problems,
}

impl<'a> ChunkRouter<'a> {
    pub fn new(
        (chunk, rules, examples): (&'a Chunk, &'a TextRules, Option<&'a Arc<Origin>>),
        (part, buffers): (&'a mut PendingPart, &'a mut RouteBuffers),
        messages: Option<&'a mut MessageCounter>,
        streams: &'a Streams,
        (timeline, now): (&'a Timeline, i64),
    ) -> Self {
        let (stamper, told) = match &chunk.labels.time {
            _ if chunk.stamp == Stamp::Now && !rules.event_time => (None, None),
            OwnTime::Unknown => (None, None),
            OwnTime::At(second) => (None, Some(*second)),
            OwnTime::Written(seed) => (Some(Stamper::new(&rules.time, rules, seed)), None),
        };
        buffers.pieces.clear();
        let counts_by_shape = part.words.gains_by_shapes();
        let takes_plain_lines = counts_by_shape
            && messages.is_some()
            && !(rules.event_time && stamper.is_some())
            && !(chunk.labels.by_sender && chunk.frame.may_have_syslog());
        let mut router = Self {
            chunk,
            examples,
            counts_by_shape,
            takes_plain_lines,
            part,
            buffers,
            messages,
            spot: Spot::default(),
            streams,
            timeline,
            now,
            stamper,
            drops_stamps: rules.event_time,
            told,
            stream: StreamId::OTHER,
            seconds: 0..0,
            is_own_stream: false,
            last_line: 0,
            drained: 0,
            problems: Problems::default(),
        };
        if !chunk.labels.by_sender {
            router.part.leave_cells();
            router.stream = router.stream_of(None);
        }
        router
    }

    /// Whether lines may go to different cells, or are read for their events.
    pub fn looks_at_lines(&self, format: Format) -> bool {
        let has_senders = || format == Format::Syslog || self.chunk.frame.may_have_syslog();
        format != Format::Pairs
            && (self.stamper.is_some()
                || self.messages.is_some()
                || self.chunk.labels.by_sender && has_senders())
    }

    /// The tally, ready for all of the chunk to count in one cell.
    pub fn one_cell(&mut self) -> &mut Tally {
        if self.chunk.labels.by_sender {
            self.stream = self.stream_of(None);
        }
        let second = self.second(self.told.or(self.stamper.as_ref().and_then(Stamper::last)));
        let cell = self.enter(self.stream, second, 0);
        self.part.words.enter(cell);
        &mut self.part.words
    }

    /// Shares out the chunk's lines and bytes, and gives the problems that routing met.
    pub fn finish(mut self, lines: u64) -> Problems {
        if self.buffers.pieces.is_empty() {
            self.one_cell();
        }
        if let Some(messages) = &mut self.messages {
            let words = (&mut self.part.words, self.examples);
            let rest = messages.finish(self.chunk, self.spot, words, &mut self.part.messages);
            self.problems.add(Problem::TooManyMessages, rest);
        }
        let (pieces, all_bytes) = (&self.buffers.pieces, self.chunk.frame.stream_bytes);
        // Bytes that are in no line's text, such as envelopes, are spread evenly over the lines.
        let own_bytes: u64 = pieces.iter().map(|piece| piece.bytes).sum();
        let per_line = all_bytes.saturating_sub(own_bytes) / self.last_line.max(1);
        let mut left = [lines, all_bytes];
        for (index, piece) in pieces.iter().enumerate() {
            let wanted = [piece.lines, piece.bytes + per_line * piece.lines];
            let share = |at: usize| {
                if index + 1 == pieces.len() { left[at] } else { wanted[at].min(left[at]) }
            };
            let [lines, bytes] = [0, 1].map(share);
            left = [left[0] - lines, left[1] - bytes];
            let volume = &mut self.part.cells[piece.cell as usize].volume;
            (volume.lines, volume.bytes) = (volume.lines + lines, volume.bytes + bytes);
        }
        let is_ambiguous = self.stamper.is_some_and(|it| it.finish().failure.is_some());
        self.problems.add(Problem::AmbiguousTime, is_ambiguous.into());
        self.problems
    }

    /// When a line counts, given what it says of itself.
    #[inline]
    fn second(&mut self, own: Option<i64>) -> i64 {
        match own {
            Some(second) if second <= self.now => return second,
            Some(second) if second <= self.now + CLOCK_SKEW_SECONDS => return LIVE,
            Some(_) => self.problems.add(Problem::FutureTime, 1),
            None => {}
        }
        match self.chunk.stamp {
            Stamp::At(second) if second <= self.now => second,
            Stamp::Now | Stamp::At(_) => LIVE,
            Stamp::Backlog => BACKLOG,
        }
    }

    fn stream_of(&mut self, sender: Option<(&str, &str)>) -> StreamId {
        let (RouteBuffers { streams, sender: name, .. }, own) =
            (&mut *self.buffers, &*self.chunk.labels.stream);
        self.is_own_stream = sender.is_none();
        let mut name = sender.map_or(own, |(host, program)| {
            name.clear();
            name.push_str(if host.is_empty() { own } else { host });
            if !program.is_empty() {
                name.push('/');
                name.push_str(program);
            }
            name
        });
        let id = streams.get(name).copied().unwrap_or_else(|| {
            name = if sender.is_none() || is_stream_name(name) { name } else { own };
            let new = || self.streams.id(name, self.timeline.confirmed());
            *streams.entry(name.into()).or_insert_with(new)
        });
        self.problems.add(Problem::TooManyStreams, id.is_none().into());
        if let Some(messages) = &mut self.messages {
            self.spot.stream = match id {
                Some(id) => messages.stream(id, name),
                None => messages.stream(StreamId::OTHER, &self.streams.name(StreamId::OTHER)),
            };
        }
        id.unwrap_or(StreamId::OTHER)
    }

    /// Makes the last piece one of the cell for a stream and a second, and gives that cell. A new
    /// piece's text begins at `start`.
    #[inline(always)]
    fn enter(&mut self, stream: StreamId, second: i64, start: usize) -> u32 {
        let is_near = stream == self.stream
            && (self.seconds.contains(&second) || second == LIVE && self.seconds.start == LIVE);
        if is_near && self.drained < self.buffers.pieces.len() {
            let seen = &mut self.part.cells[self.spot.cell as usize].seen;
            *seen = seen.union(Seen::at(second));
        } else {
            self.move_to(stream, second, start);
        }
        self.spot.second = second.min(self.now);
        self.spot.cell
    }

    fn move_to(&mut self, stream: StreamId, second: i64, start: usize) {
        (self.stream, self.seconds) = (stream, self.same_slot(second));
        let cell = self.part.cell(stream, second, self.timeline);
        if self.buffers.pieces[self.drained..].last().is_none_or(|piece| piece.cell != cell) {
            self.buffers.pieces.push(Piece { cell, text: start..start, lines: 0, bytes: 0 });
        }
        self.spot.cell = cell;
    }

    /// Adds the line with this number to the last piece.
    #[inline(always)]
    fn note_line(&mut self, number: u64, text: &str) {
        if let Some(piece) = self.buffers.pieces.last_mut() {
            piece.lines += number.saturating_sub(self.last_line);
            piece.bytes += text.len() as u64 + 1;
        }
        self.last_line = self.last_line.max(number);
    }

    /// Some seconds that are sure to share a slot with `second`.
    fn same_slot(&self, second: i64) -> Range<i64> {
        match second {
            LIVE => LIVE..LIVE,
            ..BACKLOG => 0..0,
            _ => {
                let step = self.timeline.step(second).min(HOUR);
                let end = second - second % step + step;
                let is_whole = second > BACKLOG && self.timeline.cell(end - 1).is_none();
                if is_whole { end - step..end } else { second..second + 1 }
            }
        }
    }
}

impl Router for ChunkRouter<'_> {
    fn route(&mut self, mut record: Record<'_>) {
        let stream = match self.chunk.labels.by_sender && (record.fresh || self.last_line == 0) {
            true => match record.sender() {
                None if self.is_own_stream => self.stream,
                sender => self.stream_of(sender),
            },
            false => self.stream,
        };
        let (start, text) = (self.buffers.text.len(), &mut self.buffers.text);
        let (own, mut is_unwritten) = match &mut self.stamper {
            Some(stamper) if self.drops_stamps => (stamper.stamp(&mut record, text), false),
            stamper => {
                let is_unwritten = record.admitted && record.write_unless_unchanged(text);
                (stamper.as_mut().map_or(self.told, |it| it.date(&mut record)), is_unwritten)
            }
        };
        let second = self.second(own);
        self.enter(stream, second, start);
        if let Some(messages) = &mut self.messages {
            // Senders take turns line by line, so their text is first sorted by cell.
            let is_uncounted = is_unwritten && self.counts_by_shape && self.is_own_stream;
            let spot =
                Spot { is_uncounted, start: self.chunk.frame.start_of(record.text), ..self.spot };
            let is_queued = messages.read(&mut record, spot, (&mut self.part.words, self.examples));
            if is_queued && is_uncounted {
                is_unwritten = false;
            }
        }
        let text = &mut self.buffers.text;
        if is_unwritten {
            text.push_str(record.text);
        }
        if text.len() > start {
            text.push('\n');
        }
        if let Some(piece) = self.buffers.pieces.last_mut() {
            piece.text.end = text.len();
        }
        self.note_line(record.line, record.text);
    }

    fn route_plain(&mut self, lines: PlainLines) -> usize {
        let is_ready = self.takes_plain_lines && self.is_own_stream;
        let Some(messages) = self.messages.take_if(|_| is_ready) else { return 0 };
        let (start, mut number) = (self.buffers.text.len(), lines.number);
        let taken = messages.queue_plain(
            lines,
            #[inline(always)]
            |line, text| {
                let own = match &mut self.stamper {
                    Some(stamper) => {
                        Some(stamper.date_on_same_day(text, lines.envelope_time(line))?)
                    }
                    None => self.told,
                };
                let second = self.second(own);
                self.enter(self.stream, second, start);
                self.note_line(number, text);
                number += 1;
                Some(Spot {
                    is_uncounted: true,
                    start: self.chunk.frame.start_of(text),
                    ..self.spot
                })
            },
        );
        messages.read_queued((&mut self.part.words, self.examples));
        self.messages = Some(messages);
        taken
    }

    fn drain(&mut self, count: &mut dyn FnMut(&mut Tally, &str)) {
        let RouteBuffers { text, pieces, joined, .. } = &mut *self.buffers;
        // Senders take turns line by line, and a tally is quickest with one cell's text in a row.
        let mut order =
            Vec::from_iter(pieces[self.drained..].iter().filter(|it| !it.text.is_empty()));
        order.sort_by_key(|piece| piece.cell);
        for same in order.chunk_by(|a, b| a.cell == b.cell) {
            self.part.words.enter(same[0].cell);
            let own = |piece: &&Piece| &text[piece.text.clone()];
            if let [only] = same {
                count(&mut self.part.words, own(only));
            } else {
                joined.clear();
                joined.extend(same.iter().map(own));
                count(&mut self.part.words, joined);
            }
        }
        self.drained = pieces.len();
        text.clear();
    }
}
