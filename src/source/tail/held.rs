//! Hands text to a generation's framer, and looks after what the framer holds back.

use std::cmp::Reverse;
use std::os::unix::fs::MetadataExt;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::tracked::Stream;
use super::{Millis, Tailer};
use crate::source::{Chunk, Origin, Stamp, StreamId};
use crate::text::{Frame, Framer, FramerState, Problem};

/// How long text stays unfinished before answers show it.
const SHOW_DELAY: Millis = 200;
/// While all files together hold too much, one with more than this reads on to its line's end.
const LONG_HELD_BYTES: usize = 16 << 10;
/// Held text up to this length is about a word, and giving it up frees next to nothing.
const SHORT_HELD_BYTES: usize = 64;
/// How many bytes are offered singly to finish held text. After that, lines are.
const SINGLE_BYTES: usize = 64;

impl Tailer {
    /// `None` if the generation's source is no longer configured.
    pub(super) fn framer(&self, key: u64) -> Option<Framer> {
        let record = &self.streams[&key].record;
        Some(Framer::resume(self.rules.get(&record.source)?.clone(), record.framer.clone()))
    }

    /// A framer that starts anywhere but at a file's first byte is told what it needs for UTF-16.
    pub(super) fn framer_for_reading(&self, key: u64) -> Option<Framer> {
        let (mut framer, record) = (self.framer(key)?, &self.streams[&key].record);
        let is_wide = |encoding| encoding == UTF_16LE || encoding == UTF_16BE;
        let read = &record.read;
        if record.framer == FramerState::default() {
            match Encoding::for_bom(&read.head) {
                Some((encoding, length)) if is_wide(encoding) && read.end > read.start => {
                    framer.input().extend_from_slice(&read.head[..length]);
                }
                // The first NUL that was skipped is half of a character.
                None if is_wide(self.rules[&record.source].encoding) && read.end % 2 == 1 => {
                    framer.input().push(0);
                }
                _ => {}
            }
        }
        Some(framer)
    }

    pub(super) fn keep_framer(&mut self, key: u64, mut framer: Framer) {
        let (held_bytes, stream) = (framer.input().len(), self.stream(key));
        stream.record.framer = framer.state().clone();
        let before = std::mem::replace(&mut stream.held_bytes, held_bytes);
        self.held_bytes = self.held_bytes + held_bytes - before;
    }

    /// Counts what was appended to the framer's input from `from` on. Text that was held keeps its
    /// own stamp. `more` says that the file has more to read.
    pub(super) fn feed(
        &mut self,
        key: u64,
        mut framer: Framer,
        from: usize,
        stamp: Stamp,
        more: bool,
    ) {
        self.report_if_continued(key, &framer.input()[from..]);
        let pinned =
            if stamp == Stamp::Now { Stamp::At(self.wall.div_euclid(1000)) } else { stamp };
        let stream = &self.streams[&key];
        let (held_stamp, was_holding) = (stream.record.held_stamp, stream.held_bytes > 0);
        let frames = if was_holding && held_stamp != pinned {
            let finished = finish_held(&mut framer, from).map(|frame| (frame, held_stamp));
            let rest = finished.as_ref().and_then(|_| framer.cut());
            [finished, rest.map(|frame| (frame, stamp))]
        } else {
            [framer.cut().map(|frame| (frame, stamp)), None]
        };
        let any_cut = frames[0].is_some();
        for (frame, stamp) in frames.into_iter().flatten() {
            let chunk = self.chunk(key, frame, stamp);
            self.outbox.chunks.push(chunk);
        }
        let record = self.edit(key);
        if any_cut || !was_holding {
            record.held_stamp = pinned;
        }
        self.keep_framer(key, framer);
        let (now, stream) = (self.clock, self.stream(key));
        stream.active_at = now;
        if stream.shown && !(more && any_cut) {
            self.show(key);
        } else {
            self.withdraw(key);
            self.show_after(key, SHOW_DELAY);
        }
    }

    /// Counts a generation's unfinished text for good.
    pub(super) fn finish(&mut self, key: u64) {
        let Some(mut framer) = self.framer(key) else { return };
        if let Some(frame) = framer.finish() {
            let stamp = self.edit(key).held_stamp;
            let chunk = self.chunk(key, frame, stamp);
            self.outbox.chunks.push(chunk);
            self.keep_framer(key, framer);
        }
        self.withdraw(key);
        self.stream(key).show_at = None;
    }

    pub(super) fn holds_too_much(&self, key: u64) -> bool {
        self.held_bytes > self.most_held_bytes && self.streams[&key].held_bytes > LONG_HELD_BYTES
    }

    /// Where files that are read to their ends hold too much, counts those lines for good that have
    /// been unfinished the longest. They are the likeliest to be whole, and only lack a line feed.
    pub(super) fn limit_held(&mut self) {
        if self.held_bytes <= self.most_held_bytes {
            return;
        }
        let is_read = |stream: &Stream| match stream.file {
            Some(inode) => !self.files[&inode].queued,
            None => !stream.is_missing() || stream.dormant,
        };
        let resting = self.streams.iter().filter(|(_, it)| it.held_bytes > 0 && is_read(it));
        let mut resting: Vec<_> = resting
            .map(|(&key, it)| {
                (it.held_bytes > SHORT_HELD_BYTES, Reverse(it.record.place.modified), key)
            })
            .collect();
        let mut bytes: usize = resting.iter().map(|(.., key)| self.streams[key].held_bytes).sum();
        if bytes > self.most_held_bytes {
            resting.sort_unstable();
            while let Some((.., key)) = resting.pop()
                && bytes > self.most_held_bytes / 4 * 3
                && bytes > self.streams[&key].held_bytes
            {
                bytes -= self.streams[&key].held_bytes;
                self.finish(key);
            }
        }
    }

    /// For `new` bytes of a generation whose last line may have been counted for good.
    fn report_if_continued(&mut self, key: u64, new: &[u8]) {
        let record = &self.streams[&key].record;
        let finished = record.framer == FramerState::default()
            && record.read.end - record.read.start > new.len() as u64;
        let first = new.iter().find(|&&byte| byte != 0);
        if finished && first.is_some_and(|byte| !b"\r\n".contains(byte)) {
            self.report_on(key, Problem::SplitLine);
        }
    }

    pub(super) fn show_after(&mut self, key: u64, delay: Millis) {
        let time = self.clock + delay;
        if self.stream(key).show_at.is_none() {
            self.stream(key).show_at = Some(time);
            self.showings.push_back((time, key));
        }
    }

    pub(super) fn show_due(&mut self) {
        self.show_up_to(self.clock);
    }

    /// Shows the unfinished text that is due by `time`, however recently its file was read.
    pub(super) fn show_up_to(&mut self, time: Millis) {
        if self.showings.front().is_some_and(|&(due, _)| due <= time) {
            self.limit_held();
        }
        while let Some((due, key)) = self.showings.pop_front_if(|&mut (due, _)| due <= time) {
            if self.streams.get(&key).is_some_and(|stream| stream.show_at == Some(due)) {
                self.stream(key).show_at = None;
                self.show(key);
            }
        }
    }

    /// `mode` is that of the generation's file, if it has just been read.
    pub(super) fn update_origin(&mut self, key: u64, mode: Option<u32>) {
        let stream = &self.streams[&key];
        let file = stream.file.map(|inode| &self.files[&inode]);
        let path = file.map_or(&*stream.record.place.path, |file| &file.path);
        let mode = mode.or_else(|| Some(file?.path.metadata().ok()?.mode()));
        let private = mode.is_none_or(|mode| mode & 0o004 == 0)
            || path.parent().is_none_or(|folder| self.surroundings.is_private(folder));
        let name = file.map_or(path, |file| &file.found).to_string_lossy();
        if !stream
            .origin
            .as_ref()
            .is_some_and(|origin| origin.private == private && origin.name == name)
        {
            self.stream(key).origin = Some(Origin::new(name, private));
        }
    }

    fn show(&mut self, key: u64) {
        let Some(frame) = self.framer(key).and_then(|framer| framer.peek()) else {
            return self.withdraw(key);
        };
        let chunk = self.chunk(key, frame, self.streams[&key].record.held_stamp);
        self.set_shown(key, Some(chunk));
    }

    fn withdraw(&mut self, key: u64) {
        if self.streams[&key].shown {
            self.set_shown(key, None);
        }
    }

    fn set_shown(&mut self, key: u64, chunk: Option<Chunk>) {
        self.stream(key).shown = chunk.is_some();
        self.outbox.held.push((StreamId::File(key), chunk));
    }

    fn chunk(&mut self, key: u64, frame: Frame, stamp: Stamp) -> Chunk {
        if self.streams[&key].origin.is_none() {
            self.update_origin(key, None);
        }
        let stream = &self.streams[&key];
        let origin = stream.origin.clone().expect("it has just been set");
        Chunk { source: stream.record.source, origin, stamp, frame }
    }
}

/// Gives the framer as little of its input past `from` as it takes to cut a frame, then the rest.
fn finish_held(framer: &mut Framer, from: usize) -> Option<Frame> {
    let new = framer.input().split_off(from);
    let (mut given, mut frame) = (0, None);
    while frame.is_none() && given < new.len() {
        let line = || memchr::memchr(b'\n', &new[given..]).map_or(new.len(), |at| given + at + 1);
        // In UTF-16, a line feed may need the byte after it.
        let end = if given < SINGLE_BYTES || new[given - 1] == b'\n' { given + 1 } else { line() };
        framer.input().extend_from_slice(&new[given..end]);
        (given, frame) = (end, framer.cut());
    }
    framer.input().extend_from_slice(&new[given..]);
    frame
}
