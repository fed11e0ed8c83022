//! What a frame must know of the events before it, and how a framer works that out.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::state::State;
use super::{CHANNELS, Due, Events, LONGEST_TEXT};
use crate::text::format::container::{STREAMS, names_streams};
use crate::text::{Extractor, Frame, LineStart, TextRules};

/// A framer reads this many of a frame's last lines, and more until an event is sure to begin.
const LINES_TRIED: [usize; 5] = [3, 12, 96, 768, usize::MAX];

/// An event that later lines may continue.
#[derive(Clone, Debug, Default)]
pub struct Unfinished {
    pub key: String,
    pub line: u64,
    pub text: String,
    pub is_logged: bool,
    /// Since its last line. They are part of its text only if it goes on.
    pub blank_lines: usize,
}

impl Unfinished {
    #[inline(always)]
    pub fn push_line(&mut self, line: &str) {
        if !self.text.is_empty() {
            let breaks = std::mem::take(&mut self.blank_lines) + 1;
            let room = LONGEST_TEXT.saturating_sub(self.text.len());
            self.text.extend(std::iter::repeat_n('\n', breaks.min(room)));
        }
        let room = LONGEST_TEXT.saturating_sub(self.text.len());
        self.text.push_str(&line[..line.floor_char_boundary(room)]);
    }
}

/// The text of a stream's events that later lines may continue.
#[derive(Clone, Debug)]
pub struct OpenEvents(Arc<[Unfinished; CHANNELS]>);

/// Where a stream's events stand before a frame.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seed {
    states: [State; CHANNELS],
    /// The start of the line that the frame continues.
    line_start: String,
    /// Only examples need these, so they are never stored.
    #[serde(skip)]
    pub events: Option<OpenEvents>,
}

impl PartialEq for Seed {
    fn eq(&self, other: &Self) -> bool {
        (self.states, &self.line_start) == (other.states, &other.line_start)
    }
}

impl Eq for Seed {}

impl Seed {
    /// Whether an event has begun that no frame has counted.
    pub fn has_uncounted(&self) -> bool {
        !self.line_start.is_empty() || self.states.iter().any(|state| state.unnamed().is_some())
    }

    /// The seed of the frame after `frame`. Of most frames this reads only the last lines.
    pub fn after(frame: &Frame, rules: &Arc<TextRules>) -> Self {
        thread_local! {
            static EVENTS: RefCell<Events<()>> = RefCell::new(Events::new(true));
        }
        EVENTS.with_borrow_mut(|events| {
            let mut follower = Follower { frame, events, extractor: Extractor::new(rules.clone()) };
            let (mut states, mut line_start) = (frame.seed.states, String::new());
            let mut unfinished =
                frame.seed.events.as_ref().map(|it| (*it.0).clone()).unwrap_or_default();
            let [stdout, stderr] = match rules.format.has_containers() {
                true if frame.withheld.is_none() => names_streams(&frame.bytes),
                may_have => [may_have; 2],
            };
            for index in (0..CHANNELS).filter(|&index| [true, stdout, stderr][index]) {
                follower.follow(index);
                let channel = &follower.events.channels[index];
                // A daemon has many streams, and few of their events are worth keeping whole.
                let is_kept = !channel.state.is_calm() || frame.numbers.is_some();
                unfinished[index] =
                    if is_kept { channel.event.clone() } else { Default::default() };
                states[index] = channel.state;
                if index == 0 {
                    line_start.clone_from(&follower.events.line_start);
                }
            }
            let has_any = unfinished.iter().any(|event| !event.text.is_empty());
            Self { states, line_start, events: has_any.then(|| OpenEvents(unfinished.into())) }
        })
    }
}

impl<T: Copy + Default> Events<T> {
    pub(super) fn resume(&mut self, seed: &Seed) {
        self.line_start.clone_from(&seed.line_start);
        for (index, channel) in self.channels.iter_mut().enumerate() {
            (channel.state, channel.due, channel.tag) = (seed.states[index], Due::No, None);
            channel.possible.clear();
            match &seed.events {
                Some(events) => channel.event.clone_from(&events.0[index]),
                None => {
                    channel.event.key.clear();
                    channel.event.text.clear();
                    (channel.event.line, channel.event.blank_lines) = (0, 0);
                }
            }
        }
    }
}

/// The state before some of a frame's lines.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Start {
    Seed,
    Unknown,
    Calm,
}

/// Whether a large frame ends in plain sentences, as the one before it did. In indented prose no
/// line is sure to begin an event, and it is not worth reading all of it to know.
fn is_prose(frame: &Frame) -> bool {
    const LARGE_BYTES: usize = 32 << 10;
    const LINES: usize = 12;
    const LEAST_WORDS: usize = 6 * LINES;
    if frame.bytes.len() < LARGE_BYTES || !frame.seed.states[0].is_bare() {
        return false;
    }
    let mut words = 0;
    let is_sentence = |line: Range<usize>| {
        let line = frame.bytes[line].trim_ascii();
        words += memchr::memchr_iter(b' ', line).count();
        let is_place = |colon: usize| line.get(colon + 1).is_some_and(u8::is_ascii_digit);
        !line.starts_with(b"File \"")
            && memchr::memchr3(b'=', b'{', b'|', line).or(memchr::memchr(b'/', line)).is_none()
            && !memchr::memchr_iter(b':', line).any(is_place)
    };
    last_lines(&frame.bytes, None, LINES).into_iter().all(is_sentence) && words >= LEAST_WORDS
}

/// Brings one channel after another to the end of a frame.
struct Follower<'a> {
    frame: &'a Frame,
    events: &'a mut Events<()>,
    extractor: Extractor,
}

impl Follower<'_> {
    fn follow(&mut self, channel: usize) {
        let (frame, name) = (self.frame, channel.checked_sub(1).map(|stream| STREAMS[stream]));
        for count in LINES_TRIED {
            let lines = last_lines(&frame.bytes, name, count);
            let is_all = lines.len() < count || lines.last().is_some_and(|line| line.start == 0);
            let stands_alone = frame.start == LineStart::Fresh && frame.withheld.is_none();
            // Joined lines are known by their numbers in the whole frame.
            if is_all && (name.is_none() || !stands_alone) || !frame.joined.is_empty() {
                break;
            }
            let start = if is_all { Start::Seed } else { Start::Unknown };
            if self.read_lines(&lines, channel, start)
                || name.is_none()
                    && is_prose(frame)
                    && self.read_lines(&lines, channel, Start::Calm)
            {
                return;
            }
        }
        self.events.begin(frame, None);
        let events = &mut *self.events;
        self.extractor.records(frame, &mut |mut it| _ = events.read(&mut it, (), &mut |_| {}));
    }

    /// Reads some lines of the frame, which are given from the last to the first. Says whether the
    /// channel's state is then known.
    fn read_lines(&mut self, lines: &[Range<usize>], channel: usize, start: Start) -> bool {
        let (frame, events) = (self.frame, &mut *self.events);
        let bytes = lines.iter().rev().map(|line| &frame.bytes[line.clone()]).collect::<Vec<_>>();
        let part = Frame { last: false, ..frame.with_bytes(bytes.concat()) };
        events.begin(frame, None);
        events.line_start.clear();
        if start != Start::Seed {
            events.channels[channel].state = State::default();
            events.channels[channel].event = Unfinished::default();
        }
        if start == Start::Unknown {
            events.channels[channel].possible.extend(State::all());
        }
        // A container's first message here may have lost its first parts.
        let mut is_first = channel > 0 && start == Start::Unknown;
        let mut numbered = (0, 1);
        self.extractor.records(&part, &mut |mut record| {
            if record.container_stream().map(|stream| stream + 1) == Some(channel)
                && std::mem::take(&mut is_first)
            {
                return;
            }
            if frame.numbers.is_some() {
                let start = lines[lines.len() - record.line as usize].start;
                let passed = memchr::memchr_iter(b'\n', &frame.bytes[numbered.0..start]).count();
                numbered = (start, numbered.1 + passed as u64);
                record.line = numbered.1;
            }
            events.read(&mut record, (), &mut |_| {});
        });
        events.channels[channel].possible.is_empty()
    }
}

/// The last `count` lines that hold `name`, from the last to the first.
fn last_lines(bytes: &[u8], name: Option<&str>, count: usize) -> Vec<Range<usize>> {
    let (mut lines, mut before) = (Vec::new(), bytes.len());
    while lines.len() < count && before > 0 {
        let found =
            name.map_or(Some(before - 1), |it| memmem::rfind(&bytes[..before], it.as_bytes()));
        let Some(inside) = found else { break };
        let end = memchr::memchr(b'\n', &bytes[inside..]).map_or(bytes.len(), |at| inside + at + 1);
        before = memchr::memrchr(b'\n', &bytes[..inside]).map_or(0, |at| at + 1);
        lines.push(before..end);
    }
    lines
}
