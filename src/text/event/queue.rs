//! Reads a frame's records as [`Events::read`] does, but a few at a time.
//!
//! Shaping a line, hashing the shape and looking that up is one long chain of steps that each wait
//! for the last. With each step done for several lines in a row, the processor overlaps the chains.

use fearless_simd::{Level, dispatch};

use super::{Event, Events, LineFacts};
use crate::text::message::{Namer, READ_BYTES, Shaped};
use crate::text::{Format, Record};

pub const LINES_AT_ONCE: usize = 32;

/// A line in a queue.
#[derive(Default)]
pub struct Waiting<T> {
    pub shaped: Shaped,
    pub tag: T,
    facts: LineFacts,
    /// That of its source. It is `None` only before the first line.
    format: Option<Format>,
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
    fn lines(&mut self, _: &[Waiting<T>]) {}
}

impl<T, F: FnMut(Event<'_, T>)> Visitor<T> for F {
    #[inline(always)]
    fn event(&mut self, event: Event<'_, T>) {
        self(event);
    }
}

#[derive(Default)]
pub struct EventQueue<T> {
    /// The first `waiting` of these have not been read.
    lines: Box<[Waiting<T>; LINES_AT_ONCE]>,
    waiting: usize,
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
        let line = &mut self.lines[self.waiting];
        line.shaped.set(record.text);
        (line.facts, line.tag) = (LineFacts::of(record), tag);
        (line.format, self.waiting) = (Some(record.rules().format), self.waiting + 1);
        if self.waiting == LINES_AT_ONCE {
            self.flush(events, visitor);
        }
        true
    }

    #[inline(never)]
    fn read_at_once(
        &mut self,
        events: &mut Events<T>,
        record: &mut Record,
        tag: T,
        visitor: &mut impl Visitor<T>,
    ) {
        if self.waiting > 0 {
            self.flush(events, visitor);
        }
        events.read(record, tag, &mut events_of(visitor));
    }

    /// Reads the lines that wait.
    #[inline(never)]
    pub fn flush(&mut self, events: &mut Events<T>, visitor: &mut impl Visitor<T>) {
        let lines = &mut self.lines[..std::mem::take(&mut self.waiting)];
        dispatch!(Level::new(), simd => for line in &mut *lines { line.shaped.scan(simd) });
        lines.iter_mut().for_each(|line| events.namer.hash(&mut line.shaped));
        lines.iter_mut().for_each(|line| events.namer.look_up(&mut line.shaped));
        visitor.lines(lines);
        for (at, line) in lines.iter().enumerate() {
            if lines.get(at + 1).and_then(|next| show_alone(events, line, next, visitor)).is_none()
            {
                let Waiting { shaped, facts, tag, format } = line;
                events.read_line((shaped.line(), *facts), *tag, &mut events_of(visitor), |namer| {
                    Some(namer.name_shaped(shaped, (*format)?))
                });
            }
        }
    }
}

#[inline(always)]
fn events_of<T>(visitor: &mut impl Visitor<T>) -> impl FnMut(Event<'_, T>) {
    #[inline(always)]
    |event| visitor.event(event)
}

/// Shows a line as it stands, if the `next` one proves that it is a whole event. That spares
/// copying its key and its text. `None` means that the line is still to be read.
#[inline(always)]
fn show_alone<T: Copy + Default>(
    events: &mut Events<T>,
    Waiting { shaped, facts, tag, .. }: &Waiting<T>,
    next: &Waiting<T>,
    visitor: &mut impl Visitor<T>,
) -> Option<()> {
    let (named, next_named) = (events.namer.recall(shaped)?, events.namer.recall(&next.shaped)?);
    let is_usual = events.severity.is_none()
        && events.joined.is_empty()
        && (facts.channel == 0 || events.channels[0].is_closed())
        && facts.channel == next.facts.channel
        && facts.admitted & next.facts.admitted;
    let channel = &mut events.channels[facts.channel];
    let state = channel.state.after_whole_event(&named, &next_named)?;
    (is_usual && channel.possible.is_empty()).then(|| {
        channel.tag.get_or_insert(*tag);
        channel.show(channel.state, None, &mut events_of(visitor));
        channel.state = state;
        visitor.lone_line(Event {
            key: named.recalled_key(),
            key_id: Some(named.id(named.severity)),
            line: events.numbers.as_ref().map_or(facts.line, |numbers| numbers.of(facts.line)),
            text: if events.keeps_texts { shaped.line() } else { "" },
            tag: *tag,
            is_repeat: false,
            is_logged: named.is_logged,
        });
    })
}
