//! Cuts a stream into frames that can be counted in any order, on any thread.
//!
//! Whatever hangs on earlier bytes is settled here, in steps that each rewrite the held bytes:
//! syslog's framing goes ([`octets`]), the text becomes UTF-8 ([`decode`]), lone CRs become line
//! feeds ([`line_ends`]), and each JSON record or table row becomes one line ([`documents`],
//! [`rows`]). Ordinary UTF-8 lines pass all of them without being copied.

mod decode;
mod documents;
mod line_ends;
mod lines;
mod numbers;
mod octets;
mod records;
mod rows;
mod separator;
mod state;

use std::ops::Range;
use std::sync::Arc;

use decode::ByteOrderMark;
use lines::Lines;
pub(super) use numbers::LineNumbers;
use numbers::Numbering;
use rows::Rows;
pub use state::{FramerState, FramerStateV1};
use state::{Progress, Withheld};

use super::event::{OpenEvents, Seed};
use super::format::csv::Header;
use super::format::syslog;
use super::spool::{MOST_IN_MEMORY, Spool};
use super::whole::{self, LineStart, Need};
use super::{Format, LONGEST_WHOLE_LINE, Problem, Problems, TextRules, utf8};
use crate::token::LONGEST_TOKEN;

/// How much a framer holds to be sure of a line or a token, in bytes.
#[derive(Clone, Copy)]
struct Limits {
    /// A line that is longer is not read whole.
    line: usize,
    /// Text without a separator is shortened at this length.
    unbroken: usize,
    /// What that keeps of a token.
    token: usize,
    /// Of a longer line that waits for the filters, once compressed.
    withheld: usize,
    /// Of JSON that is not yet a line. It bounds itself at a line's length.
    waiting: usize,
}

/// No normalizing shortens a token to a sixth.
const AMPLE: Limits = Limits {
    line: LONGEST_WHOLE_LINE,
    unbroken: 64 << 10,
    token: 6 * LONGEST_TOKEN,
    withheld: MOST_IN_MEMORY,
    waiting: usize::MAX,
};
const THRIFTY: Limits =
    Limits { line: 2 << 10, unbroken: 6 << 10, token: 5 << 10, withheld: 0, waiting: 2 << 10 };
/// Held text up to this length is searched for a separator again after every read.
const ALWAYS_SEARCHED: usize = 256;
/// What [`Framer::keeping_short_lines_whole`] calls short.
const SHORT_LINE: usize = 64 << 10;

/// A self-contained piece of a stream.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Lines of UTF-8, which may be damaged. Each JSON record and each row of a table is one line.
    pub bytes: Vec<u8>,
    /// How many of the stream's bytes this frame accounts for.
    pub stream_bytes: u64,
    /// What the framer noticed while cutting.
    pub problems: Problems,
    pub start: LineStart,
    /// The stream ends here, so a last line without a line feed is whole.
    pub last: bool,
    /// The lines, numbered from 1, that came as one message and so are one event. They are in order.
    pub joined: Vec<std::ops::Range<u64>>,
    pub(super) header: Option<Header>,
    /// Whole lines that come before `bytes`, among them one that is too long for memory.
    pub(super) withheld: Option<Box<Spool>>,
    pub(super) seed: Seed,
    pub(super) numbers: Option<Arc<LineNumbers>>,
}

impl Frame {
    /// All of a UTF-8 text as one frame.
    pub fn whole(text: impl Into<Vec<u8>>) -> Self {
        let bytes = text.into();
        Self {
            stream_bytes: bytes.len() as u64,
            bytes,
            problems: Problems::default(),
            start: LineStart::Fresh,
            last: true,
            joined: Vec::new(),
            header: None,
            withheld: None,
            seed: Seed::default(),
            numbers: None,
        }
    }

    /// The number of a record's line: in its stream if the framer was
    /// [`numbering_lines`](Framer::numbering_lines), and otherwise in this frame.
    pub fn line_number(&self, record_line: u64) -> u64 {
        self.numbers.as_ref().map_or(record_line, |numbers| numbers.of(record_line))
    }

    /// A frame of some of this one's whole lines, which are read as they are here.
    pub fn with_bytes(&self, lines: Vec<u8>) -> Self {
        Self { header: self.header.clone(), ..Self::whole(lines) }
    }

    /// Where a text starts in the bytes, if it is a slice of them.
    #[inline(always)]
    pub fn start_of(&self, text: &str) -> Option<u32> {
        let start = text.as_ptr().addr().wrapping_sub(self.bytes.as_ptr().addr());
        u32::try_from(start).ok().filter(|_| start < self.bytes.len())
    }

    /// Whether some line starts as a syslog header does.
    pub fn may_have_syslog(&self) -> bool {
        self.withheld.is_some() || syslog::may_start_any_line(&self.bytes)
    }

    /// The memory that its text takes.
    pub fn memory(&self) -> usize {
        let withheld = self.withheld.as_ref().map_or(0, |spool| spool.memory());
        self.bytes.len() + withheld + size_of_val(&self.joined[..])
    }
}

/// Where a stream's events stand, for a reader that makes its frames of whole lines by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct EventCursor(Seed);

impl EventCursor {
    /// Makes `frame` go on from the frames that were passed before it.
    pub fn pass(&mut self, frame: &mut Frame, rules: &Arc<TextRules>) {
        (frame.seed, frame.last) = (std::mem::take(&mut self.0), false);
        self.0 = Seed::after(frame, rules);
    }
}

/// One stream's sequential cutter. The counts of its frames do not depend on how the bytes came.
#[derive(Clone, Debug)]
pub struct Framer {
    rules: Arc<TextRules>,
    state: FramerState,
    keeps_short_lines: bool,
    spills: bool,
    numbering: Option<Box<Numbering>>,
    // The rest only saves searching the held bytes again.
    lines: Lines,
    tail: Tail,
}

/// What is known of the unfinished line. Offsets count from its first held byte.
#[derive(Clone, Copy, Debug, Default)]
struct Tail {
    searched: usize,
    /// From here on it must be read whole.
    whole_from: Option<usize>,
}

impl Framer {
    pub fn new(rules: Arc<TextRules>) -> Self {
        Self::resume(rules, FramerState::default())
    }

    /// Goes on from a state, which may have been stored under other rules.
    pub fn resume(rules: Arc<TextRules>, mut state: FramerState) -> Self {
        state.rows.take_if(|_| rules.format != Format::Csv);
        let splits = state.withheld.as_ref().map(|withheld| withheld.splits);
        let (lines, tail) = (Lines::within(splits.unwrap_or_default()), Tail::default());
        Self {
            rules,
            state: state.checked(),
            keeps_short_lines: false,
            spills: false,
            numbering: None,
            lines,
            tail,
        }
    }

    /// For text that has been through a framer before, and was under `header`.
    pub(super) fn again(rules: Arc<TextRules>, header: Option<Header>) -> Self {
        let rows = header.map(Rows::under);
        Self::resume(rules, FramerState { mark: ByteOrderMark::Utf8, rows, ..Default::default() })
    }

    /// For readers that show or stamp lines: only a line over 64 KiB is ever cut.
    pub fn keeping_short_lines_whole(self) -> Self {
        Self { keeps_short_lines: true, ..self }
    }

    /// For readers that never store the state: a line of any length may wait for the filters, in
    /// a temporary file.
    pub fn spooling(self) -> Self {
        Self { spills: true, ..self }
    }

    /// For readers that start at a stream's beginning, and show where its lines are.
    pub fn numbering_lines(self) -> Self {
        Self { numbering: Some(Box::default()), ..self }
    }

    pub fn state(&self) -> &FramerState {
        &self.state
    }

    /// What a stored state leaves out. With it, an event that goes on is shown whole.
    pub fn open_events(&self) -> Option<OpenEvents> {
        self.state.seed.as_ref()?.events.clone()
    }

    /// Takes back the [`Self::open_events`] of the framer whose state this one resumed.
    pub fn recall(&mut self, events: OpenEvents) {
        self.state.seed.iter_mut().for_each(|seed| seed.events = Some(events.clone()));
    }

    /// Where the stream's next bytes go. Only append to it, then call [`Self::cut`].
    pub fn input(&mut self) -> &mut Vec<u8> {
        &mut self.state.held
    }

    /// How many of the stream's bytes no frame has accounted for.
    pub fn held_bytes(&self) -> usize {
        self.state.held.len().saturating_add_signed(self.state.removed as isize)
    }

    /// The memory that the text which it holds takes.
    pub fn memory(&self) -> usize {
        let spool = self.state.withheld.as_ref().and_then(|withheld| withheld.spool.as_ref());
        self.state.held.len() + spool.map_or(0, Spool::memory)
    }

    /// Whether it holds the first parts of a container's split line, and no line is half written.
    /// The next file of the same log may then finish it.
    pub fn awaits_rest_of_split(&self) -> bool {
        let (held, mut lines) = (&self.state.held, self.lines);
        lines.advance(held, self.state.start == LineStart::Fresh, &self.rules);
        let at_line_start = lines.ended() > 0 || self.state.start == LineStart::Fresh;
        at_line_start && lines.ended() == held.len() && !lines.splits().is_idle()
    }

    /// Takes all that no later byte can change, and holds the rest.
    pub fn cut(&mut self) -> Option<Frame> {
        self.cut_with(AMPLE)
    }

    /// [`Self::cut`] for when memory is short: gives up sooner on reading a line whole.
    pub fn cut_thriftily(&mut self) -> Option<Frame> {
        self.cut_with(THRIFTY)
    }

    /// Ends the stream, and takes what was held.
    pub fn finish(&mut self) -> Option<Frame> {
        let frame = self.finish_line();
        self.state = FramerState::default();
        frame
    }

    /// [`Self::finish`] for a stream that may yet go on, under the header that it has.
    pub fn finish_line(&mut self) -> Option<Frame> {
        let state = &self.state;
        let open = self.memory() + self.held_bytes() > 0 || state.start != LineStart::Fresh;
        let open = open || state.seed.as_ref().is_some_and(|seed| seed.has_uncounted());
        let mut problems = Problems::default();
        self.prepare(true, AMPLE, &mut problems);
        self.advance();
        let withheld = self.release(true, &mut problems);
        let open = open || problems != Problems::default();
        let frame = Frame { last: true, withheld, problems, ..self.take(self.state.held.len()) };
        let frame = self.label(frame);
        self.numbering.iter_mut().for_each(|numbering| **numbering = Numbering::default());
        (self.state, self.lines, self.tail) =
            (self.state.restarted(), Lines::default(), Tail::default());
        open.then_some(frame)
    }

    /// What [`Self::finish`] would give, without ending the stream. A line that is too long for
    /// the filters to have seen is not shown.
    pub fn peek(&self) -> Option<Frame> {
        (!self.state.is_withholding()).then(|| self.clone().finish())?
    }

    fn cut_with(&mut self, limits: Limits) -> Option<Frame> {
        let mut problems = Problems::default();
        self.prepare(false, limits, &mut problems);
        self.advance();
        let frame = match self.rules.has_filters() || self.state.is_withholding() {
            true => self.cut_whole_lines(limits, &mut problems),
            false => self.cut_lines(limits, &mut problems),
        };
        // Without an empty frame now and then, a reader's progress would stand still.
        let is_due =
            self.state.removed >= limits.unbroken as i64 || problems != Problems::default();
        let frame = frame.or_else(|| is_due.then(|| self.take(0)));
        trim_capacity(&mut self.state.held);
        self.numbering.iter_mut().for_each(|numbering| numbering.seen = self.state.held.len());
        frame.map(|frame| self.label(Frame { problems, ..frame }))
    }

    /// Gives a frame what it must know of those before it.
    fn label(&mut self, mut frame: Frame) -> Frame {
        frame.numbers = self.numbering.as_mut().map(|numbering| numbering.take(&frame).into());
        frame.seed = self.state.seed.take().map(|seed| *seed).unwrap_or_default();
        if self.rules.messages && !frame.last {
            self.state.seed = Some(Seed::after(&frame, &self.rules).into());
        }
        frame
    }

    /// Takes the new bytes through each step. What a step cannot finish yet is set aside, so that
    /// the next step sees only finished bytes, and is put back behind them at the end.
    fn rewrite(&mut self, last: bool, limits: Limits, problems: &mut Problems) {
        let FramerState { held, removed, mark, start, syslog, progress, documents, rows, .. } =
            &mut self.state;
        let (rules, length) = (&*self.rules, held.len());
        if *mark == ByteOrderMark::Unknown {
            let (found, length) = ByteOrderMark::read(held, last);
            if found == ByteOrderMark::Unknown {
                return;
            }
            (*mark, *progress) = (found, Progress::default());
            held.drain(..length);
        }
        let decoding = mark.decoding(rules.encoding);

        let unframed = match rules.format == Format::Syslog && decoding.is_ascii_compatible() {
            true => syslog.rewrite(held, progress.unframed, last),
            false => held.len(),
        };
        let count = held.split_off(unframed);
        let decoded = decoding.decode(held, progress.decoded, last);
        let character = held.split_off(decoded);
        let (cri, fresh) = (rules.format.has_containers(), *start == LineStart::Fresh);
        let mended = line_ends::mend(held, progress.line_ends_mended, cri, fresh, last);
        let line_end = held.split_off(mended);
        progress.ready = match rules.format {
            Format::Auto | Format::Json => {
                let ready = documents.rewrite(held, progress.ready, rules, last, problems);
                match held.len() - ready > limits.waiting {
                    true => documents.give_up(held, problems),
                    false => ready,
                }
            }
            Format::Csv => rows.get_or_insert_default().rewrite(
                held,
                progress.ready,
                &rules.fields,
                last,
                limits.line,
                problems,
            ),
            _ => held.len(),
        };

        let Progress { line_ends_mended, decoded, unframed, .. } = progress;
        for (end, waiting) in
            [(line_ends_mended, line_end), (decoded, character), (unframed, count)]
        {
            *end = held.len();
            held.extend(waiting);
        }
        *removed = removed.saturating_add(length as i64 - held.len() as i64);
    }

    fn advance(&mut self) {
        let ready = &self.state.held[..self.state.progress.ready];
        if self.lines.advance(ready, self.state.start == LineStart::Fresh, &self.rules) {
            self.tail = Tail::default();
        }
    }

    /// Under filters, no part of a line leaves before its end. A long one is compressed meanwhile.
    fn cut_whole_lines(&mut self, limits: Limits, problems: &mut Problems) -> Option<Frame> {
        let mut frame = None;
        if self.lines.settled() > 0 {
            let withheld = self.release(false, problems);
            frame = Some(Frame { withheld, ..self.take(self.lines.settled()) });
            self.state.start = LineStart::Fresh;
        }
        let (ended, ready) = (self.lines.ended(), self.state.progress.ready);
        let is_in_long_line = self.state.is_withholding() && self.state.start != LineStart::Fresh;
        if is_in_long_line || is_longer(ready - ended, limits.line) {
            self.withhold(ready, limits);
            self.state.start = LineStart::Overlong;
        } else if ended > limits.line {
            self.withhold(ended, limits);
        }
        frame
    }

    /// Moves the first `length` held bytes to the spool.
    fn withhold(&mut self, length: usize, limits: Limits) {
        let (splits, new) = (self.lines.splits(), Some(Spool::default()));
        let withheld = self.state.withheld.get_or_insert(Withheld { spool: new, splits }.into());
        match &mut withheld.spool {
            Some(spool) if self.spills => spool.push_or_spill(&self.state.held[..length]),
            Some(spool) => spool.push(&self.state.held[..length]),
            None => {}
        }
        withheld.spool.take_if(|spool| spool.memory() > limits.withheld);
        withheld.splits = splits;
        self.discard(length);
        self.lines = Lines::within(splits);
    }

    /// Completes what was withheld with the held bytes that belong to it, and hands it over.
    fn release(&mut self, last: bool, problems: &mut Problems) -> Option<Box<Spool>> {
        let Withheld { mut spool, .. } = *self.state.withheld.take()?;
        let length = match self.lines.first_settled() {
            0 if last => self.state.held.len(),
            length => length,
        };
        spool.iter_mut().for_each(|spool| spool.push(&self.state.held[..length]));
        problems.add(Problem::Unfilterable, spool.is_none().into());
        self.discard(length);
        self.state.start = LineStart::Fresh;
        spool.map(Box::new)
    }

    fn cut_lines(&mut self, limits: Limits, problems: &mut Problems) -> Option<Frame> {
        let (tail_start, end) = (self.lines.ended(), self.state.progress.ready);
        let mut start = if tail_start > 0 { LineStart::Fresh } else { self.state.start };
        let part = self.tail.whole_from.map(|from| &self.state.held[tail_start + from..end]);
        let overlong = part.filter(|part| is_longer(part.len(), limits.line));
        problems.add(
            Problem::LongLine,
            overlong.is_some_and(|part| whole::is_a_loss(&self.rules, part)).into(),
        );
        let overlong = overlong.is_some();
        if overlong {
            (start, self.tail) = (LineStart::Overlong, Tail::default());
        }
        let safe = self.search_tail(tail_start..end, start, limits);
        // A line that is known to be no container's ends any split before it.
        let plain = safe > 0 || overlong || self.tail.is_long_and_unbroken(limits);
        let cut = if plain { tail_start + safe } else { self.lines.settled() };
        if safe > 0 && start == LineStart::Fresh {
            start = LineStart::Continued;
        }

        let frame = (cut > 0 || overlong).then(|| self.take(cut));
        if let Some(frame) = &frame {
            self.state.start = start;
            self.state.last_tokens = match start {
                LineStart::Overlong => separator::last_tokens(&frame.bytes, self.rules.tokenizer),
                _ => String::new(),
            };
        }
        self.shorten_unbroken(limits);
        frame
    }

    /// How much of the unfinished line at `span` is safe to count. [`Tail`] then describes the rest.
    fn search_tail(&mut self, span: Range<usize>, start: LineStart, limits: Limits) -> usize {
        let bytes = &self.state.held[span];
        if self.tail.whole_from.is_some() || bytes.is_empty() {
            return 0;
        }
        let need = whole::need(&self.rules, bytes, start);
        if need == Need::All {
            self.tail.whole_from = Some(0);
            return 0;
        }
        let is_short = bytes.len() < SHORT_LINE.min(limits.line);
        let short = self.keeps_short_lines && start == LineStart::Fresh && is_short;
        if short || need == Need::TooShortToTell || !self.tail.is_worth_searching(bytes) {
            return 0;
        }
        let opener = if need == Need::FromOpener { whole::opener(bytes) } else { None };
        let text = utf8::finished_in_place(&bytes[..opener.unwrap_or(bytes.len())]);
        let mut safe = separator::last_cut(&text, self.rules.tokenizer);
        // A line's event counts when the line ends, and readers end only a line that is held.
        if self.rules.messages && safe == bytes.len() {
            safe = separator::cut_before_end(&text, self.rules.tokenizer);
        }
        self.tail = Tail { searched: bytes.len() - safe, whole_from: opener.map(|at| at - safe) };
        safe
    }

    /// Keeps memory bounded while a plain line goes on without a separator.
    fn shorten_unbroken(&mut self, limits: Limits) {
        let state = &mut self.state;
        let bytes = &state.held[..state.progress.ready];
        if !self.tail.is_long_and_unbroken(limits) || self.tail.searched != bytes.len() {
            return;
        }
        let text = utf8::finished_in_place(bytes);
        let mut kept = Vec::new();
        for part in separator::shortened(&text, self.rules.tokenizer, limits.token) {
            kept.extend_from_slice(&bytes[part]);
        }
        kept.extend_from_slice(&bytes[text.len()..]);

        let dropped = bytes.len() - kept.len();
        replace(&mut state.held, 0..state.progress.ready, &kept);
        state.progress.change(|at| at - dropped);
        state.removed = state.removed.saturating_add(dropped as i64);
        if state.start == LineStart::Fresh {
            state.start = LineStart::Continued;
        }
        (self.lines, self.tail) = Default::default();
    }

    /// Drops the first `length` held bytes, for a later frame to account for.
    fn discard(&mut self, length: usize) {
        self.numbering.iter_mut().for_each(|it| it.withhold(&self.state.held[..length]));
        self.state.held.drain(..length);
        self.state.progress.change(|at| at.saturating_sub(length));
        self.state.removed = self.state.removed.saturating_add(length as i64);
        self.lines.forget(length);
    }

    fn take(&mut self, length: usize) -> Frame {
        let state = &mut self.state;
        let rest = state.held[length..].to_vec();
        let mut bytes = std::mem::replace(&mut state.held, rest);
        bytes.truncate(length);
        trim_capacity(&mut bytes);
        if !state.last_tokens.is_empty() {
            replace(&mut bytes, 0..0, state.last_tokens.as_bytes());
        }
        state.progress.change(|at| at.saturating_sub(length));
        self.lines.forget(length);
        // Text may grow as it is rewritten, so the first frames may account for none of it.
        let balance = state.removed.saturating_add(length as i64);
        state.removed = balance.min(0);
        Frame {
            stream_bytes: balance.max(0) as u64,
            start: state.start,
            last: false,
            header: state.rows.as_ref().and_then(|rows| rows.header.clone()),
            ..Frame::whole(bytes)
        }
    }
}

impl Tail {
    fn is_long_and_unbroken(self, limits: Limits) -> bool {
        self.whole_from.is_none() && self.searched >= limits.unbroken
    }

    /// A long token that comes byte by byte is searched only as it grows by an eighth, or ends.
    fn is_worth_searching(self, bytes: &[u8]) -> bool {
        let new = &bytes[self.searched..];
        self.searched <= ALWAYS_SEARCHED || new.len() >= self.searched / 8 || new.contains(&b' ')
    }
}

/// Whether an unfinished line is past `limit` for sure. The margin covers its CR.
fn is_longer(length: usize, limit: usize) -> bool {
    length > limit + 1
}

/// Puts `new` in the place of `bytes[range]`.
fn replace(bytes: &mut Vec<u8>, range: Range<usize>, new: &[u8]) {
    let rest = bytes.split_off(range.end);
    bytes.truncate(range.start);
    bytes.extend_from_slice(new);
    bytes.extend(rest);
}

fn trim_capacity(bytes: &mut Vec<u8>) {
    if bytes.capacity() > 4 * bytes.len() + ALWAYS_SEARCHED {
        bytes.shrink_to_fit();
    }
}
