//! Joins lines into events: a line with those that continue it, such as a stack trace.
//!
//! An event is counted in the frame that holds the line which gives it its key. That is its first
//! line, but for a few crashes that name their error later. So no line waits for the next one. What
//! a frame must know of those before it is in its [`Seed`].

mod queue;
mod seed;
mod state;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

pub use queue::{EventQueue, Lines, Visitor};
pub use seed::OpenEvents;
pub(super) use seed::Seed;
use seed::Unfinished;
use state::{State, Step};

use super::frame::LineNumbers;
use super::message::{self, Form, KeyId, LONGEST_KEY, Named, Namer, READ_BYTES, Role};
use super::{Extractor, Frame, Record, TextRules};
use crate::model::Severity;
use crate::token::Tokenizer;

/// An event's text is cut off at this many bytes.
pub const LONGEST_TEXT: usize = 16 << 10;
/// A container's two streams are interleaved in its log, so each has events of its own. They follow
/// the channel of all other lines.
const CHANNELS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Event<'a, T> {
    /// Its severity and its pattern. See [`message`].
    pub key: &'a str,
    /// Most keys have one, by which they are quicker to look up.
    pub key_id: Option<KeyId>,
    /// The number of its first line. See [`Frame::line_number`].
    pub line: u64,
    /// Its lines without their envelopes, if texts are kept.
    pub text: &'a str,
    /// What came with its first line in this frame.
    pub tag: T,
    /// It was counted in an earlier frame, and is shown again because its text has grown.
    pub is_repeat: bool,
    /// A logger wrote it: it has a level, a status or a syslog header. Prose has none of those.
    pub is_logged: bool,
}

impl<T> Event<'_, T> {
    pub fn severity(&self) -> Severity {
        message::severity_of(self.key)
    }
}

/// The key of the first event in some text.
pub fn key_of_text(text: &str) -> Option<String> {
    let (frame, mut events, mut key) = (Frame::whole(text), Events::new(false), None);
    let mut visit = |event: Event<()>| _ = key.get_or_insert_with(|| event.key.to_owned());
    events.begin(&frame, None);
    let mut extractor = Extractor::new(TextRules::new(Tokenizer::Words).into());
    extractor.records(&frame, &mut |mut record| _ = events.read(&mut record, (), &mut visit));
    events.end(&mut visit);
    key
}

/// What matters of a line's record, beside its text.
#[derive(Clone, Copy, Default)]
struct LineFacts {
    channel: u8,
    line: u64,
    admitted: bool,
}

impl LineFacts {
    #[inline(always)]
    fn of(record: &Record) -> Self {
        Self::new(record.container_stream(), record.line, record.admitted)
    }

    #[inline(always)]
    fn new(container_stream: Option<usize>, line: u64, admitted: bool) -> Self {
        Self { channel: container_stream.map_or(0, |stream| stream as u8 + 1), line, admitted }
    }
}

/// Whether the open event is still to be shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Due {
    #[default]
    No,
    New,
    Repeat,
}

#[derive(Debug, Default)]
struct Channel<T> {
    state: State,
    /// If lines before these were skipped: the states that they may have left.
    possible: Vec<State>,
    due: Due,
    /// `None` before the event's first line in this frame.
    tag: Option<T>,
    /// The key is empty if the event's start is not known.
    event: Unfinished,
    key_id: Option<KeyId>,
    /// Which of the frame's joined messages the open event's last line is in.
    message: Option<usize>,
}

/// Reads the records of one frame after another. It keeps nothing of a frame but a cache.
#[derive(Default)]
pub struct Events<T> {
    namer: Namer,
    channels: [Channel<T>; CHANNELS],
    /// The start of a line that has not ended.
    line_start: String,
    keeps_texts: bool,
    severity: Option<Severity>,
    numbers: Option<Arc<LineNumbers>>,
    joined: Vec<Range<u64>>,
    is_last: bool,
}

impl<T: Copy + Default> Events<T> {
    pub fn new(keeps_texts: bool) -> Self {
        Self { keeps_texts, ..Self::default() }
    }

    /// Starts on a frame. `severity` overrides what its events say of themselves.
    pub fn begin(&mut self, frame: &Frame, severity: Option<Severity>) {
        self.resume(&frame.seed);
        self.severity = severity;
        self.go_on(frame);
    }

    /// Starts on the frame after the last one, for a reader that sees all in order. That needs no
    /// seeds, and calls [`Self::finish`] in the place of [`Self::end`].
    pub fn go_on(&mut self, frame: &Frame) {
        (self.numbers, self.is_last) = (frame.numbers.clone(), frame.last);
        self.joined.clone_from(&frame.joined);
        self.channels.iter_mut().for_each(|channel| channel.message = None);
    }

    /// Takes the frame's next record, and shows `visit` the event that this ends. Returns the tag
    /// of the record's own event, if it is part of one.
    #[inline(always)]
    pub fn read(
        &mut self,
        record: &mut Record,
        tag: T,
        visit: &mut impl FnMut(Event<'_, T>),
    ) -> Option<T> {
        match record.is_ended() && self.line_start.is_empty() {
            true => self.read_whole(record.text, record, tag, visit),
            false => self.read_part(record, tag, visit),
        }
    }

    #[cold]
    fn read_part(
        &mut self,
        record: &mut Record,
        tag: T,
        visit: &mut impl FnMut(Event<'_, T>),
    ) -> Option<T> {
        let mut line = std::mem::take(&mut self.line_start);
        if line.len() < READ_BYTES {
            let room = if record.is_ended() { usize::MAX } else { READ_BYTES - line.len() };
            line.push_str(&record.text[..record.text.ceil_char_boundary(room)]);
        }
        if !record.is_ended() {
            self.line_start = line;
            return None;
        }
        self.read_whole(&line, record, tag, visit)
    }

    #[inline(always)]
    fn read_whole(
        &mut self,
        text: &str,
        record: &mut Record,
        tag: T,
        visit: &mut impl FnMut(Event<'_, T>),
    ) -> Option<T> {
        self.read_line((text, LineFacts::of(record)), tag, visit, |namer| namer.name(text, record))
    }

    #[inline(always)]
    fn read_line(
        &mut self,
        (text, LineFacts { channel, line: number, admitted }): (&str, LineFacts),
        tag: T,
        visit: &mut impl FnMut(Event<'_, T>),
        name: impl FnOnce(&mut Namer) -> Option<Named<'_>>,
    ) -> Option<T> {
        let index = usize::from(channel);
        if index > 0 && !self.channels[0].is_closed() {
            self.channels[0].close(tag, self.severity, visit);
        }
        let channel = &mut self.channels[index];
        let named @ Named { form, severity, .. } = name(&mut self.namer)?;
        if !admitted {
            // A trace does not continue an event across the first line of another.
            if form.is_headed && form.role == Role::Other {
                channel.close(tag, self.severity, visit);
            }
            return None;
        }
        if form.role == Role::Blank {
            channel.event.blank_lines += 1;
            return None;
        }
        if !channel.possible.is_empty() && !channel.is_sure_to_begin(form, severity) {
            return None;
        }

        let before = channel.state;
        let message = self.joined.partition_point(|lines| lines.end <= number);
        let message = self.joined.get(message).filter(|it| it.contains(&number)).and(Some(message));
        let is_joined =
            std::mem::replace(&mut channel.message, message) == message && message.is_some();
        let step = if is_joined {
            channel.state.step_within(form)
        } else {
            channel.state.step(form, severity)
        };
        if step == Step::Begins {
            channel.tag.get_or_insert(tag);
            channel.show(before, self.severity, visit);
            channel.tag = None;
            let Unfinished { key, line, text, is_logged, blank_lines } = &mut channel.event;
            *is_logged = named.is_logged || self.severity.is_some();
            *line = self.numbers.as_ref().map_or(number, |numbers| numbers.of(number));
            *blank_lines = 0;
            text.clear();
            key.clear();
            message::push_severity(self.severity.unwrap_or(severity), key);
            named.push_pattern(key);
            channel.key_id = Some(named.id(self.severity.unwrap_or(severity)));
            channel.due = if channel.state.unnamed().is_none() { Due::New } else { Due::No };
        } else if step == Step::Names {
            channel.name(before, Some(named), self.severity);
        } else if channel.due == Due::No && self.keeps_texts && !channel.event.key.is_empty() {
            channel.due = if channel.state.unnamed().is_none() { Due::Repeat } else { Due::No };
        }
        if self.keeps_texts {
            channel.event.push_line(text);
        }
        let is_known = !channel.event.key.is_empty() || channel.state.unnamed().is_some();
        Some(*channel.tag.get_or_insert(tag)).filter(|_| is_known)
    }

    /// Gives a tag to the open events that have no line in this frame.
    pub fn tag_open_events(&mut self, tag: T) {
        self.channels.iter_mut().for_each(|channel| _ = channel.tag.get_or_insert(tag));
    }

    /// Ends a text that was read with [`Self::go_on`].
    pub fn finish(&mut self, visit: &mut impl FnMut(Event<'_, T>)) {
        self.channels.iter_mut().for_each(|channel| channel.close(T::default(), None, visit));
    }

    /// Shows `visit` the events that are open at the frame's end.
    pub fn end(&mut self, visit: &mut impl FnMut(Event<'_, T>)) {
        for channel in &mut self.channels {
            match channel.state.unnamed() {
                Some(_) if !self.is_last => {}
                _ => channel.show(channel.state, self.severity, visit),
            }
        }
    }
}

impl<T: Copy + Default> Channel<T> {
    /// Shows the open event, which has left this `state`, if that is due.
    #[inline(always)]
    fn show(
        &mut self,
        state: State,
        forced: Option<Severity>,
        visit: &mut impl FnMut(Event<'_, T>),
    ) {
        if state.unnamed().is_some() {
            self.name(state, None, forced);
        }
        let due = std::mem::take(&mut self.due);
        if due != Due::No {
            let Unfinished { key, line, text, is_logged, .. } = &mut self.event;
            // A framer does not know of the severity that an input gives.
            if let (Due::Repeat, Some(severity)) = (due, forced) {
                *key = message::key_of(severity, message::pattern_of(key));
            }
            let (tag, is_repeat) = (self.tag.unwrap_or_default(), due == Due::Repeat);
            let key_id = self.key_id.filter(|_| !is_repeat);
            visit(Event { key, key_id, line: *line, text, tag, is_repeat, is_logged: *is_logged });
        }
    }

    /// Gives an event that has no key that of a later line, or else one that says what it is.
    #[cold]
    fn name(&mut self, state: State, named: Option<Named>, forced: Option<Severity>) {
        let (severity, pattern) = state.unnamed().unwrap_or_default();
        let key = &mut self.event.key;
        key.clear();
        message::push_severity(forced.unwrap_or(severity), key);
        let named = named.filter(|named| named.form.role != Role::Frame);
        if named.is_none() || state.keeps_pattern() {
            key.extend([pattern, if named.is_some() { " " } else { "" }]);
        }
        named.inspect(|named| named.push_pattern(key));
        key.truncate(key.floor_char_boundary(LONGEST_KEY));
        (self.due, self.event.is_logged, self.key_id) = (Due::New, true, None);
    }

    #[inline]
    fn is_closed(&self) -> bool {
        self.event.key.is_empty() && self.state == State::default() && self.possible.is_empty()
    }

    /// Ends the open event at a line with this tag, so that no later line continues it.
    #[inline(never)]
    fn close(&mut self, tag: T, forced: Option<Severity>, visit: &mut impl FnMut(Event<'_, T>)) {
        let state = std::mem::take(&mut self.state);
        self.tag.get_or_insert(tag);
        self.show(state, forced, visit);
        self.message = None;
        self.possible.clear();
        self.event.key.clear();
    }

    /// Whether a line begins an event whatever was skipped before it.
    #[cold]
    fn is_sure_to_begin(&mut self, form: Form, severity: Severity) -> bool {
        let mut begins = true;
        for state in &mut self.possible {
            begins &= state.step(form, severity) == Step::Begins;
        }
        self.possible.dedup();
        // Only the state in which the line would begin an event matters from here on.
        if begins {
            self.possible.clear();
        }
        begins
    }
}
