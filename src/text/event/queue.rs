//! Reads a frame's records as [`Events::read`] does, but a few at a time.
//!
//! Shaping a line, hashing the shape and looking that up is one long chain of steps that each wait
//! for the last. With each step done for several lines in a row, the processor overlaps the chains.

use fearless_simd::{Level, dispatch};

use super::{Event, Events, LineFacts};
use crate::text::extract::PLAIN_LINES_AT_ONCE;
use crate::text::message::{Namer, READ_BYTES, ShapeId, Shaper};
use crate::text::{Format, PlainLine, PlainLines, Record};

const LINES_AT_ONCE: usize = 64;
const MOST_LINES: usize = LINES_AT_ONCE + PLAIN_LINES_AT_ONCE;

/// A line in a queue.
pub struct Waiting<T> {
    pub tag: T,
    facts: LineFacts,
}

/// The lines of a queue. Each has the same index in all three.
#[derive(Clone, Copy)]
pub struct Lines<'a, T> {
    pub waiting: &'a [Waiting<T>],
    pub shaper: &'a Shaper,
    pub ids: &'a [Option<ShapeId>],
}

/// Takes what a queue has read.
pub trait Visitor<T> {
    fn event(&mut self, event: Event<'_, T>);

    /// Takes some of the events that are nothing but the line which came with their tag.
    #[inline(always)]
    fn lone_line(&mut self, event: Event<'_, T>) {
        self.event(event);
    }

    /// The lines that were queued, for a reader with some use for their shapes.
    fn lines(&mut self, _: Lines<T>) {}
}

impl<T, F: FnMut(Event<'_, T>)> Visitor<T> for F {
    #[inline(always)]
    fn event(&mut self, event: Event<'_, T>) {
        self(event);
    }
}

#[derive(Default)]
pub struct EventQueue<T> {
    waiting: Vec<Waiting<T>>,
    shaper: Shaper,
    /// That of their source.
    format: Option<Format>,
}

impl<T: Copy + Default> EventQueue<T> {
    /// Takes the frame's next record, and says whether it is queued, and not read at once. After the
    /// last one, call [`Self::flush`].
    #[inline(always)]
    pub fn push(
        &mut self,
        events: &mut Events<T>,
        record: &mut Record,
        tag: T,
        visitor: &mut impl Visitor<T>,
    ) -> bool {
        let is_whole = record.is_ended() && events.line_start.is_empty();
        if !is_whole || record.text.len() > READ_BYTES || !Namer::is_bare(record.text, record) {
            self.read_at_once(events, record, tag, visitor);
            return false;
        }
        self.shaper.push(record.text);
        self.waiting.push(Waiting { tag, facts: LineFacts::of(record) });
        self.format = Some(record.rules().format);
        self.flush_if_full(events, visitor);
        true
    }

    /// Queues the first `lines` for as long as they can be and `tag` gives each a tag, and says how
    /// many. Then call [`Self::flush_if_full`].
    #[inline(always)]
    pub fn push_plain(
        &mut self,
        events: &Events<T>,
        lines: PlainLines,
        mut tag: impl FnMut(PlainLine, &str) -> Option<T>,
    ) -> usize {
        let before = self.waiting.len();
        if !events.line_start.is_empty() {
            return 0;
        }
        for (number, &line) in (lines.number..).zip(lines.lines) {
            let text = &lines.text[line.span()];
            let can_wait = text.len() <= READ_BYTES && Namer::starts_bare(text);
            let Some(tag) = can_wait.then(|| tag(line, text)).flatten() else { break };
            let facts = LineFacts::new(line.container_stream(), number, true);
            self.waiting.push(Waiting { tag, facts });
        }
        let taken = &lines.lines[..self.waiting.len() - before];
        self.shaper.push_all(lines.text, taken.iter().map(|line| line.span()));
        self.format = Some(Format::Auto);
        taken.len()
    }

    #[inline(always)]
    pub fn flush_if_full(&mut self, events: &mut Events<T>, visitor: &mut impl Visitor<T>) {
        if self.waiting.len() >= LINES_AT_ONCE {
            self.flush(events, visitor);
        }
    }

    #[inline(never)]
    fn read_at_once(
        &mut self,
        events: &mut Events<T>,
        record: &mut Record,
        tag: T,
        visitor: &mut impl Visitor<T>,
    ) {
        if !self.waiting.is_empty() {
            self.flush(events, visitor);
        }
        events.read(record, tag, &mut events_of(visitor));
    }

    /// Reads the lines that wait.
    #[inline(never)]
    pub fn flush(&mut self, events: &mut Events<T>, visitor: &mut impl Visitor<T>) {
        let (Self { waiting, shaper, format }, mut ids) = (self, [None; MOST_LINES]);
        let ids = &mut ids[..waiting.len()];
        dispatch!(Level::new(), simd => shaper.scan(simd));
        dispatch!(Level::new(), _ => events.namer.look_up::<MOST_LINES>(shaper, ids));
        let (lines, mut at) = (Lines { waiting, shaper, ids }, 0);
        visitor.lines(lines);
        while at < waiting.len() {
            at = show_alone(events, lines, at, visitor);
            let (Waiting { facts, tag }, text) = (&waiting[at], shaper.line(at).text());
            events.read_line((text, *facts), *tag, &mut events_of(visitor), |namer| {
                Some(namer.name_shaped(text, ids[at], (*format)?))
            });
            at += 1;
        }
        waiting.clear();
        shaper.clear();
    }
}

#[inline(always)]
fn events_of<T>(visitor: &mut impl Visitor<T>) -> impl FnMut(Event<'_, T>) {
    #[inline(always)]
    |event| visitor.event(event)
}

/// Shows the lines from `at` on as they stand, for as long as the next proves each to be a whole
/// event. That spares copying their keys and texts. It gives the first line that is still to be read.
#[inline(always)]
fn show_alone<T: Copy + Default>(
    events: &mut Events<T>,
    Lines { waiting, shaper, ids }: Lines<T>,
    mut at: usize,
    visitor: &mut impl Visitor<T>,
) -> usize {
    let LineFacts { channel: own, admitted, .. } = waiting[at].facts;
    let index = usize::from(own);
    let is_usual = admitted
        && events.severity.is_none()
        && events.joined.is_empty()
        && (index == 0 || events.channels[0].is_closed())
        && events.channels[index].possible.is_empty();
    let Some(mut named) = events.namer.recall(ids[at]).filter(|_| is_usual) else { return at };
    let (channel, first) = (&mut events.channels[index], at);
    while let [Waiting { facts, tag }, next, ..] = &waiting[at..]
        && next.facts.admitted & (next.facts.channel == own)
        && let Some(next_named) = events.namer.recall(ids[at + 1])
        && let Some(state) = channel.state.after_whole_event(&named, &next_named)
    {
        if at == first {
            channel.tag.get_or_insert(*tag);
            channel.show(channel.state, None, &mut events_of(visitor));
        }
        channel.state = state;
        visitor.lone_line(Event {
            key: named.recalled_key(),
            key_id: Some(named.id(named.severity)),
            line: events.numbers.as_ref().map_or(facts.line, |numbers| numbers.of(facts.line)),
            text: if events.keeps_texts { shaper.line(at).text() } else { "" },
            tag: *tag,
            is_repeat: false,
            is_logged: named.is_logged,
        });
        (named, at) = (next_named, at + 1);
    }
    at
}
