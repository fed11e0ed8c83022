//! Recognises a text by samples of it, so that a position can be trusted without reading it all.

use std::fs::File;
use std::io;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::bytes::{self, NUL_RUN, after_last_run};

/// The most bytes that one mark covers.
pub const WINDOW: usize = 1024;
/// How many of a text's last bytes are kept as they are.
pub const LAST_BYTES: usize = 64;
/// A text has at most this many evenly spaced marks, and at least half as many if it is long.
const EVEN_MARKS: u64 = 16;
/// The lengths of beginnings by which texts are looked up.
const HEAD_LENGTHS: [usize; 8] = [1, 4, 8, 16, 32, 64, 256, 1024];

/// The hash of the `length` bytes before the offset `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub end: u64,
    pub length: u16,
    #[serde(with = "postcard::fixint::le")]
    pub hash: u32,
}

/// Describes a text from its first byte other than NUL to its last. No sample covers a run of NULs, which may become text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub start: u64,
    pub end: u64,
    /// In order: at 16, 64, 256… bytes after `start`, and evenly spaced.
    pub marks: Vec<Mark>,
    /// Of the last 128, 256, 512 and 1,024 bytes, as far as there are so many.
    pub tails: Vec<Mark>,
    /// Of what comes before `last`. It shows that a change lies among the last bytes alone.
    pub before_last: Option<Mark>,
    #[serde(serialize_with = "store_masked", deserialize_with = "load_masked")]
    pub last: Vec<u8>,
}

pub fn hash(bytes: &[u8]) -> u32 {
    xxh3_64(bytes) as u32
}

impl Mark {
    /// `bytes` are at most a window long.
    pub fn of(end: u64, bytes: &[u8]) -> Self {
        Self { end, length: bytes.len() as u16, hash: hash(bytes) }
    }

    pub fn start(self) -> u64 {
        self.end.saturating_sub(self.length.into())
    }

    /// The bytes that it stands for, if `file` has them.
    pub fn read_from(self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let bytes = bytes::read(file, self.start(), self.length.into())?;
        Ok((Self::of(self.end, &bytes) == self).then_some(bytes))
    }

    pub fn is_in(self, file: &File) -> io::Result<bool> {
        Ok(self.read_from(file)?.is_some())
    }
}

impl Fingerprint {
    /// Of a text that begins with `head`, at the offset `start`.
    pub fn of_head(start: u64, head: &[u8]) -> Self {
        let mut print = Self::default();
        print.extend(&mut vec![], start, head);
        print
    }

    /// Of the text of a plain file up to `end`.
    pub fn of_file(file: &File, end: u64) -> io::Result<Self> {
        let start = bytes::find_text(file, 0, end)?.unwrap_or(end);
        let window = |end: u64| {
            let from = end.saturating_sub(WINDOW as u64).max(start);
            bytes::read(file, from, (end - from) as usize)
        };
        let mut print = Self { start, end, ..Self::default() };
        for offset in print.grid(start) {
            print.add_mark(offset, &window(offset)?);
        }
        print.set_tail(&window(end)?);
        Ok(print)
    }

    pub fn length(&self) -> u64 {
        self.end - self.start
    }

    /// The longest sample at the end.
    pub fn tail(&self) -> Mark {
        self.tails.last().copied().unwrap_or_else(|| Mark::of(self.end, &self.last))
    }

    /// The marks, and then the tail.
    pub fn samples(&self) -> impl Iterator<Item = Mark> {
        self.marks.iter().copied().chain([self.tail()])
    }

    /// Whether `file` has every sample.
    pub fn is_in(&self, file: &File) -> io::Result<bool> {
        for mark in self.samples() {
            if !mark.is_in(file)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The bytes before `end`, if `file` still has this beginning and this end.
    pub fn check_ends(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let (tail, head) = (self.tail(), self.marks.iter().rfind(|it| it.start() == self.start));
        match head {
            Some(head) if tail.start() > self.start && !head.is_in(file)? => Ok(None),
            _ => tail.read_from(file),
        }
    }

    /// Takes in what is new in `bytes`, which lie at `offset`. `window` has the bytes before `end`,
    /// and is kept so. Whatever lies between `end` and `offset` is taken to be NULs.
    pub fn extend(&mut self, window: &mut Vec<u8>, offset: u64, bytes: &[u8]) {
        let known = self.end.saturating_sub(offset).min(bytes.len() as u64) as usize;
        let (mut offset, mut bytes) = (offset + known as u64, &bytes[known..]);
        bytes = &bytes[..bytes.len() - bytes::trailing_nuls(bytes)];
        if bytes.is_empty() {
            return;
        } else if self.length() == 0 {
            let leading = bytes::leading_nuls(bytes);
            (offset, bytes) = (offset + leading as u64, &bytes[leading..]);
            (self.start, self.end) = (offset, offset);
        }
        window.extend(&[0; NUL_RUN][..(offset - self.end).min(NUL_RUN as u64) as usize]);
        let before = std::mem::replace(&mut self.end, offset + bytes.len() as u64);
        let (start, step) = (self.start, self.step());
        self.marks.retain(|mark| is_on_grid(mark.end - start, step));
        let mut taken = 0;
        for end in self.grid(before.max(offset)) {
            slide(window, &bytes[taken..(end - offset) as usize]);
            taken = (end - offset) as usize;
            self.add_mark(end, window);
        }
        slide(window, &bytes[taken..]);
        self.set_tail(window);
    }

    /// The hashes of its beginnings, by which a text that begins alike finds it.
    pub fn head_hashes(&self) -> Vec<u32> {
        let heads = || self.marks.iter().filter(|it| it.start() == self.start);
        // A gap may leave no more than the shortest.
        let longest = heads().next_back().filter(|_| self.length() >= LAST_BYTES as u64);
        let heads =
            heads().filter(|&it| usize::from(it.length) >= LAST_BYTES || Some(it) == longest);
        let short = || head_hashes(&self.last).next().filter(|_| self.length() < LAST_BYTES as u64);
        heads.map(|mark| mark.hash).chain(short()).collect()
    }

    /// Whether the fields are consistent, as all the other methods assume.
    pub fn is_valid(&self) -> bool {
        let inside = |mark: &Mark| {
            mark.end <= self.end
                && usize::from(mark.length) <= WINDOW
                && mark.end.checked_sub(mark.length.into()).is_some_and(|at| at >= self.start)
        };
        self.start <= self.end
            && self.end < 1 << 62
            && self.last.len() as u64 <= self.length().min(LAST_BYTES as u64)
            && self.marks.iter().chain(&self.tails).chain(&self.before_last).all(inside)
    }

    fn step(&self) -> u64 {
        self.length().div_ceil(EVEN_MARKS).next_power_of_two().max(WINDOW as u64)
    }

    /// The offsets past `after` at which it has marks, in order.
    fn grid(&self, after: u64) -> Vec<u64> {
        let (step, length) = (self.step(), self.length());
        let early = (2..31).map(|power| 1 << (2 * power)).take_while(|&at| at < step);
        let grid = early.chain((1..).map(|index| index * step)).take_while(|&at| at <= length);
        grid.map(|at| self.start + at).filter(|&offset| offset > after).collect()
    }

    fn add_mark(&mut self, end: u64, window: &[u8]) {
        let text = after_last_run(window);
        // NULs at its end may be the start of a run.
        self.marks
            .extend((bytes::trailing_nuls(text) < text.len().min(4)).then(|| Mark::of(end, text)));
    }

    fn set_tail(&mut self, window: &[u8]) {
        let text = after_last_run(window);
        let last = |length: usize| &text[text.len().saturating_sub(length)..];
        let lengths = [128, 256, 512, WINDOW].into_iter().filter(|length| length / 2 < text.len());
        self.tails = lengths.map(|length| Mark::of(self.end, last(length))).collect();
        self.last = last(LAST_BYTES).to_vec();
        let before = &text[..text.len() - self.last.len()];
        self.before_last =
            (!before.is_empty()).then(|| Mark::of(self.end - self.last.len() as u64, before));
    }
}

/// The hashes under which a text that begins with `head` may be known, the longest first.
pub fn head_hashes(head: &[u8]) -> impl Iterator<Item = u32> {
    HEAD_LENGTHS.iter().rev().filter_map(|&length| head.get(..length)).map(hash)
}

fn is_on_grid(at: u64, step: u64) -> bool {
    at.is_multiple_of(step) || at.is_power_of_two() && at.ilog2().is_multiple_of(2)
}

/// Appends to a window, and keeps its last [`WINDOW`] bytes.
pub fn slide(window: &mut Vec<u8>, bytes: &[u8]) {
    window.extend_from_slice(&bytes[bytes.len().saturating_sub(WINDOW)..]);
    window.drain(..window.len().saturating_sub(WINDOW));
}

/// Keeps log lines from being read or searched for in the state and its backups. It is no
/// encryption. Masking twice gives the bytes back.
pub fn mask(bytes: &[u8]) -> Vec<u8> {
    let pad = (0u64..).flat_map(|block| xxh3_64(&block.to_le_bytes()).to_le_bytes());
    bytes.iter().zip(pad).map(|(byte, pad)| byte ^ pad).collect()
}

fn store_masked<S: Serializer>(bytes: &[u8], output: S) -> Result<S::Ok, S::Error> {
    output.serialize_bytes(&mask(bytes))
}

fn load_masked<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
    <&[u8]>::deserialize(input).map(mask)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_text_taken_in_any_pieces_is_found_in_its_file() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text = vec![];
            for _ in 0..random.usize(1..6) {
                text.resize(text.len() + random.choice([0, 0, 3, 20, 3000]).unwrap(), 0);
                let length = 1 << random.usize(..16);
                text.extend((0..random.usize(1..=length)).map(|_| random.u8(1..)));
            }
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&text).unwrap();
            let (mut print, mut window, mut at) = (Fingerprint::default(), vec![], 0);
            while at < text.len() {
                let end = text.len().min(at + random.usize(1..5000));
                print.extend(&mut window, at as u64, &text[at..end]);
                assert!(print.is_valid() && print.is_in(&file).unwrap(), "seed {seed}");
                at = end;
            }
            let whole = Fingerprint::of_file(&file, text.len() as u64).unwrap();
            assert_eq!((print.start, print.end), (whole.start, whole.end), "seed {seed}");
            assert!(text.contains(&0) || print == whole, "seed {seed}");
        }
    }
}
