//! Reads a frame's records as [`Events::read`] does, but a few at a time.
//!
//! Shaping a line, hashing the shape and looking that up is one long chain of steps that each wait
//! for the last. With each step done for several lines in a row, the processor overlaps the chains.

use std::borrow::Cow;

use super::{Event, Events, LineFacts};
use crate::text::message::{Namer, READ_BYTES, Shaped};
use crate::text::{Format, Record};

const LINES_AT_ONCE: usize = 8;

#[derive(Default)]
struct Waiting<T> {
    text: Cow<'static, str>,
    shaped: Shaped,
    facts: LineFacts,
    tag: T,
    /// That of its source. It is `None` only before the first line.
    format: Option<Format>,
}

#[derive(Default)]
pub struct EventQueue<T> {
    /// The first `waiting` of these have not been read.
    lines: [Waiting<T>; LINES_AT_ONCE],
    waiting: usize,
}

impl<T: Copy + Default> EventQueue<T> {
    /// Takes the frame's next record. After the last one, call [`Self::flush`].
    #[inline(always)]
    pub fn push(
        &mut self,
        events: &mut Events<T>,
        record: &mut Record,
        tag: T,
        visit: &mut impl FnMut(Event<'_, T>),
    ) {
        let is_whole = record.is_ended() && events.line_start.is_empty();
        if !is_whole || record.text.len() > READ_BYTES || !Namer::is_bare(record.text, record) {
            return self.read_at_once(events, record, tag, visit);
        }
        let line = &mut self.lines[self.waiting];
        line.shaped.read(record.text);
        record.text.clone_into(line.text.to_mut());
        (line.facts, line.tag) = (LineFacts::of(record), tag);
        (line.format, self.waiting) = (Some(record.rules().format), self.waiting + 1);
        if self.waiting == LINES_AT_ONCE {
            self.flush(events, visit);
        }
    }

    #[inline(never)]
    fn read_at_once(
        &mut self,
        events: &mut Events<T>,
        record: &mut Record,
        tag: T,
        visit: &mut impl FnMut(Event<'_, T>),
    ) {
        if self.waiting > 0 {
            self.flush(events, visit);
        }
        events.read(record, tag, visit);
    }

    /// Reads the lines that wait.
    #[inline(never)]
    pub fn flush(&mut self, events: &mut Events<T>, visit: &mut impl FnMut(Event<'_, T>)) {
        let lines = &mut self.lines[..std::mem::take(&mut self.waiting)];
        lines.iter_mut().for_each(|line| events.namer.hash(&mut line.shaped));
        for Waiting { text, shaped, facts, tag, format } in lines {
            events.read_line((text, *facts), *tag, visit, |namer, text| {
                Some(namer.name_shaped(text, shaped, (*format)?))
            });
        }
    }
}
