//! Gathers whole messages, such as datagrams and the journal's entries, into few chunks.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::delivery::{CHUNK_BYTES, Chunk, Labels, OwnTime};
use super::labeller::Labeller;
use super::route::Destination;
use crate::model::{Origin, Severity, Stamp};
use crate::text::{EventCursor, Format, Frame, Framer, Problem, Problems};

/// What a group takes beside its text: its place in the table, and then its chunk.
const GROUP_BYTES: usize = 2 * size_of::<Chunk>() + 128;

/// Past this many, [`OpenEvents`] starts afresh.
const MOST_OPEN_EVENTS: usize = 512;

/// What is known of a message beside its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub stream: Arc<str>,
    /// Whether a syslog header names the stream instead.
    pub by_sender: bool,
    /// Whether all of its lines are one event, whatever they look like.
    pub is_one_event: bool,
    /// A Unix second.
    pub time: Option<i64>,
    pub severity: Option<Severity>,
    pub stamp: Stamp,
}

impl Envelope {
    /// Of a live message of which only the stream is known.
    pub fn of(stream: Arc<str>) -> Self {
        Self {
            stream,
            by_sender: false,
            is_one_event: true,
            time: None,
            severity: None,
            stamp: Stamp::Now,
        }
    }
}

/// The events that later messages may continue, as when a stack trace comes line by line. Each
/// stream has one for each severity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenEvents(BTreeMap<(String, Option<Severity>), EventCursor>);

impl OpenEvents {
    fn pass(&mut self, envelope: &Envelope, frame: &mut Frame, destination: &Destination) {
        let key = (envelope.stream.to_string(), envelope.severity);
        let mut cursor = self.0.remove(&key).unwrap_or_default();
        cursor.pass(frame, &destination.rules);
        if self.0.len() >= MOST_OPEN_EVENTS {
            self.0.clear();
        }
        self.0.extend((cursor != EventCursor::default()).then_some((key, cursor)));
    }
}

/// Some messages in a row of one stream and severity.
struct Group {
    envelope: Envelope,
    frame: Frame,
    /// The frame is a framer's, of all or a part of one message.
    stands_alone: bool,
    /// How many lines have been appended to the frame.
    lines: u64,
}

/// Messages with equal envelopes share a chunk. Each is framed by itself, so that its words do not
/// depend on its neighbours.
pub struct Gatherer {
    destination: Arc<Destination>,
    origin: Arc<Origin>,
    groups: Vec<Group>,
    /// The last group of each stream and severity.
    open: HashMap<(Arc<str>, Option<Severity>), usize>,
    problems: Problems,
    bytes: usize,
}

impl Gatherer {
    pub fn new(destination: Arc<Destination>, origin: Arc<Origin>) -> Self {
        let (groups, open, problems, bytes) = Default::default();
        Self { destination, origin, groups, open, problems, bytes }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.problems == Problems::default()
    }

    /// Counts a problem. It is logged once for the origin.
    pub fn note(&mut self, problem: Problem, times: u64) {
        self.problems.add(problem, times);
    }

    /// A time that would not be used is left out of `envelope`, so that more messages are joined.
    pub fn add(&mut self, mut envelope: Envelope, text: &[u8]) {
        let rules = &self.destination.rules;
        envelope.time.take_if(|_| envelope.stamp == Stamp::Now && !rules.event_time);
        let stands_alone = rules.format == Format::Csv || text.len() > CHUNK_BYTES;
        if !stands_alone && rules.encoding == encoding_rs::UTF_8 && is_one_plain_line(text) {
            return self.append(envelope, text, text.len() as u64);
        }
        let mut framer = Framer::new(rules.clone());
        let mut pieces = text.chunks(CHUNK_BYTES).peekable();
        while let Some(piece) = pieces.next() {
            framer.input().extend_from_slice(piece);
            let frame = if pieces.peek().is_some() { framer.cut() } else { framer.finish() };
            let Some(frame) = frame else { continue };
            if stands_alone {
                self.begin(Group { envelope: envelope.clone(), frame, stands_alone, lines: 0 });
            } else {
                self.problems.merge(&frame.problems);
                let lines = frame.bytes.strip_suffix(b"\n").unwrap_or(&frame.bytes);
                self.append(envelope.clone(), lines, frame.stream_bytes);
            }
        }
    }

    fn begin(&mut self, group: Group) -> usize {
        let Envelope { stream, severity, .. } = &group.envelope;
        self.open.insert((stream.clone(), *severity), self.groups.len());
        self.bytes += GROUP_BYTES + group.frame.memory();
        self.groups.push(group);
        self.groups.len() - 1
    }

    fn append(&mut self, envelope: Envelope, lines: &[u8], stream_bytes: u64) {
        let last = self.open.get(&(envelope.stream.clone(), envelope.severity)).copied();
        let takes_it = |&at: &usize| {
            let Group { envelope: own, frame, stands_alone, .. } = &self.groups[at];
            *own == envelope && !stands_alone && frame.bytes.len() < CHUNK_BYTES / 2
        };
        let at = last.filter(takes_it).unwrap_or_else(|| {
            self.begin(Group { envelope, frame: Frame::whole([]), stands_alone: false, lines: 0 })
        });
        let Group { envelope, frame, lines: count, .. } = &mut self.groups[at];
        let (first, more) = (*count + 1, memchr::memchr_iter(b'\n', lines).count() as u64);
        *count = first + more;
        if more > 0 && envelope.is_one_event {
            frame.joined.push(first..*count + 1);
            self.bytes += size_of::<std::ops::Range<u64>>();
        }
        frame.bytes.reserve(lines.len() + 1);
        frame.bytes.extend_from_slice(lines);
        frame.bytes.push(b'\n');
        frame.stream_bytes += stream_bytes;
        self.bytes += lines.len() + 1;
    }

    /// With `events`, they go on from the chunks of an earlier gatherer. Otherwise each chunk's
    /// events end with it.
    pub fn into_chunks(mut self, events: Option<&mut OpenEvents>) -> Vec<Chunk> {
        if let Some(events) = events.filter(|_| self.destination.rules.messages) {
            for group in self.groups.iter_mut().filter(|group| !group.stands_alone) {
                events.pass(&group.envelope, &mut group.frame, &self.destination);
            }
        }
        if self.problems != Problems::default() {
            if self.groups.is_empty() {
                let envelope = Envelope::of(self.origin.name.as_str().into());
                self.begin(Group {
                    envelope,
                    frame: Frame::whole([]),
                    stands_alone: true,
                    lines: 0,
                });
            }
            self.groups[0].frame.problems.merge(&self.problems);
        }
        let chunk = |Group { envelope, frame, .. }| {
            let Envelope { stream, by_sender, time, severity, stamp, .. } = envelope;
            let time = time.map_or(OwnTime::Unknown, OwnTime::At);
            let labels = Labels { stream, by_sender, time, severity, unread: 0 };
            let mut labeller = Labeller::new(self.destination.clone(), self.origin.clone(), labels);
            Chunk { stamp, ..labeller.chunk(frame) }
        };
        self.groups.into_iter().map(chunk).collect()
    }
}

/// Whether a framer would leave `text` as it is: it starts with no byte-order mark, count of
/// octets or JSON array, and holds no line end or JSON object.
fn is_one_plain_line(text: &[u8]) -> bool {
    text.first().is_none_or(|&first| first.is_ascii_alphabetic() || first == b'<')
        && memchr::memchr3(b'\n', b'\r', b'{', text).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SourceId;
    use crate::text::event::{Event, Events};
    use crate::text::message::pattern_of;
    use crate::text::{Extractor, TextRules};
    use crate::token::Splitter;

    fn gathered(messages: &[(Envelope, &str)]) -> Vec<(String, String)> {
        let rules = Arc::new(TextRules::new(Splitter::Words.into()));
        let destination = Destination { source: SourceId(0), rules: rules.clone() };
        let mut gatherer = Gatherer::new(destination.into(), Origin::new("test"));
        messages
            .iter()
            .for_each(|(envelope, text)| gatherer.add(envelope.clone(), text.as_bytes()));
        let read = |chunk: Chunk| {
            let mut text = String::new();
            Extractor::new(rules.clone()).extract(&chunk.frame, |piece| text += piece);
            (chunk.labels.stream.to_string(), text)
        };
        gatherer.into_chunks(None).into_iter().map(read).collect()
    }

    #[test]
    fn messages_share_a_chunk_unless_a_label_that_is_used_differs() {
        let at =
            |stream: &str, time, stamp| Envelope { time, stamp, ..Envelope::of(stream.into()) };
        let chunks = gathered(&[
            (at("a", Some(1), Stamp::Now), "one"),
            (at("b", Some(1), Stamp::Backlog), "two\n"),
            (at("a", Some(2), Stamp::Now), "three\r\nfour"),
            (at("b", Some(2), Stamp::Backlog), "five"),
        ]);
        let expected = [("a", "one\nthree\r\nfour\n"), ("b", "two\n"), ("b", "five\n")];
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let found: Vec<_> =
            chunks.iter().map(|(name, text)| (name.as_str(), words(text))).collect();
        assert_eq!(found, expected.map(|(name, text)| (name, words(text))));
    }

    /// The pattern and the last line of each event.
    fn events(texts: &[&str], messages_per_chunk: usize) -> Vec<(String, String)> {
        let rules =
            Arc::new(TextRules { messages: true, ..TextRules::new(Splitter::Words.into()) });
        let destination = Arc::new(Destination { source: SourceId(0), rules: rules.clone() });
        let (mut open, mut found) = (OpenEvents::default(), Vec::new());
        for texts in texts.chunks(messages_per_chunk) {
            let mut gatherer = Gatherer::new(destination.clone(), Origin::new("test"));
            texts.iter().for_each(|text| gatherer.add(Envelope::of("s".into()), text.as_bytes()));
            let frame = gatherer.into_chunks(Some(&mut open)).remove(0).frame;
            let mut visit = |event: Event<()>| {
                let last = event.text.lines().last().unwrap_or_default();
                found.push((pattern_of(event.key).to_owned(), last.to_owned()));
            };
            let mut events = Events::new(true);
            events.begin(&frame, None);
            Extractor::new(rules.clone())
                .records(&frame, &mut |mut record| _ = events.read(&mut record, (), &mut visit));
            events.end(&mut visit);
        }
        found
    }

    #[test]
    fn the_lines_of_one_message_are_one_event() {
        let trace = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f";
        let (thrown, cut) = (format!("{trace}\nKeyError: cart\nnote"), format!("cut\n{trace}"));
        let texts =
            ["failed\nsecond\nthird", "alone", "\nlate\r\n\r\nERROR end\n", &thrown, &cut, "next"];
        let expected = [
            ("failed", "third"),
            ("alone", "alone"),
            ("late", "ERROR end"),
            ("KeyError: cart", "note"),
            ("cut", "  File \"a.py\", line 1, in f"),
            ("next", "next"),
        ];
        for messages_per_chunk in 1..=texts.len() {
            let expected = expected.map(|(key, last)| (key.into(), last.into()));
            assert_eq!(events(&texts, messages_per_chunk), expected, "{messages_per_chunk}");
        }
    }

    #[test]
    fn a_message_counts_the_same_whatever_its_neighbours() {
        let texts = ["{", "\"key\": \"value\"", "}", "[", "\u{feff}marked", "{\n \"a\": \"b\"\n}"];
        let messages = texts.map(|text| (Envelope::of("s".into()), text));
        let alone = messages.iter().flat_map(|it| gathered(std::slice::from_ref(it)));
        let words = |text: String| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let (mut alone, mut together): (Vec<_>, _) =
            (alone.flat_map(|it| words(it.1)).collect(), words(gathered(&messages).remove(0).1));
        alone.sort();
        together.sort();
        assert_eq!(alone, together);
    }
}
