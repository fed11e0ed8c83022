//! Recognises a text by samples of it, so that a position can be trusted without reading it all.

use std::fs::File;
use std::io;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use crate::source::binary::{HEAD_BYTES, read_head, read_up_to};

/// How many bytes before an offset are hashed.
const WINDOW_BYTES: u64 = 1024;

/// Describes the bytes of a text up to `end`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    /// The offset of the first byte other than NUL.
    pub start: u64,
    /// The first bytes from `start`, as they are, so that a text of any length can be compared.
    /// They may reach past `end`.
    #[serde(serialize_with = "store_masked", deserialize_with = "load_masked")]
    pub head: Vec<u8>,
    /// Hashes of the windows that end 1 KiB, 2 KiB, 4 KiB… after `start`.
    marks: Vec<u64>,
    pub end: u64,
    /// The hash of the window before `end`.
    pub tail: u64,
}

impl Fingerprint {
    /// A text of which the beginning has been seen, and nothing has been read.
    pub fn beginning(start: u64, head: Vec<u8>) -> Self {
        Self { start, head, marks: vec![], end: start, tail: xxh3_64(&[]) }
    }

    /// All that an uncompressed file holds now.
    pub fn of(file: &File) -> io::Result<Self> {
        let (start, head) = read_head(file)?;
        let mut print = Self::beginning(start, head);
        print.end = file.metadata()?.len().max(start);
        while let Some(offset) = print.next_mark(print.end) {
            print.marks.push(print.hash_in(file, offset)?);
        }
        print.tail = print.hash_in(file, print.end)?;
        Ok(print)
    }

    /// Whether one of the two could be the beginning of the other, as far as both have samples.
    pub fn agrees(&self, other: &Self) -> bool {
        self.start == other.start
            && (self.head.starts_with(&other.head) || other.head.starts_with(&self.head))
            && self.marks.iter().zip(&other.marks).all(|(ours, theirs)| ours == theirs)
    }

    /// Whether the text is too long and varied to be written again by chance, as equal lines are.
    pub fn is_distinctive(&self) -> bool {
        let (opening, _) = self.head.split_at(self.head.len() / 4);
        self.end - self.start >= HEAD_BYTES as u64
            && memchr::memmem::find_iter(&self.head, opening).nth(1).is_none()
    }

    /// The hash that `tail` would be if this text were read from `file` up to `offset`.
    pub fn hash_in(&self, file: &File, offset: u64) -> io::Result<u64> {
        Ok(xxh3_64(&self.window_in(file, offset)?))
    }

    /// The window before `end`, if `file` still has this head and this tail.
    pub fn verify(&self, file: &File) -> io::Result<Option<Vec<u8>>> {
        let window = self.window_in(file, self.end)?;
        let intact = xxh3_64(&window) == self.tail
            && read_up_to(file, self.start, self.head.len())? == self.head;
        Ok(intact.then_some(window))
    }

    /// [`Self::verify`], and the marks too.
    pub fn is_held_by(&self, file: &File) -> io::Result<bool> {
        for (index, &mark) in self.marks.iter().enumerate() {
            if self.hash_in(file, self.start + (WINDOW_BYTES << index))? != mark {
                return Ok(false);
            }
        }
        Ok(self.verify(file)?.is_some())
    }

    /// Takes in the bytes that follow `end`. `window` holds those before it, and is kept so.
    pub fn extend(&mut self, window: &mut Vec<u8>, mut bytes: &[u8]) {
        if self.head.is_empty() {
            let nuls = bytes.iter().take_while(|&&byte| byte == 0).count();
            self.start += nuls as u64;
            self.end = self.start;
            bytes = &bytes[nuls..];
        }
        if let Some(known) = (self.head.len() as u64).checked_sub(self.end - self.start) {
            let room = HEAD_BYTES.saturating_sub(self.head.len());
            self.head.extend(bytes.iter().skip(known as usize).take(room));
        }
        while let Some(offset) = self.next_mark(self.end + bytes.len() as u64) {
            let (before, after) = bytes.split_at((offset - self.end) as usize);
            self.slide(window, before);
            self.marks.push(self.tail);
            bytes = after;
        }
        self.slide(window, bytes);
    }

    /// Whether the fields are consistent, as all the other methods assume.
    pub fn is_valid(&self) -> bool {
        let marks_in =
            |length: u64| (length / WINDOW_BYTES).checked_ilog2().map_or(0, |log| log + 1);
        (1..=HEAD_BYTES).contains(&self.head.len())
            && self.end < 1 << 62
            && self.start <= self.end
            && self.marks.len() == marks_in(self.end - self.start) as usize
    }

    fn next_mark(&self, limit: u64) -> Option<u64> {
        let offset = self.start.checked_add(WINDOW_BYTES.checked_mul(1 << self.marks.len())?)?;
        (offset <= limit).then_some(offset)
    }

    fn slide(&mut self, window: &mut Vec<u8>, bytes: &[u8]) {
        window.extend_from_slice(&bytes[bytes.len().saturating_sub(WINDOW_BYTES as usize)..]);
        window.drain(..window.len().saturating_sub(WINDOW_BYTES as usize));
        self.end += bytes.len() as u64;
        self.tail = xxh3_64(window);
    }

    fn window_in(&self, file: &File, offset: u64) -> io::Result<Vec<u8>> {
        let length = offset.saturating_sub(self.start).min(WINDOW_BYTES);
        read_up_to(file, offset - length, length as usize)
    }
}

/// Keeps log lines from being read or searched for in the state and its backups. It is no
/// encryption, and hashes cannot stand in: whatever can confirm every prefix gives the text away.
fn mask(bytes: &[u8]) -> Vec<u8> {
    let pad = (0u64..).flat_map(|block| xxh3_64(&block.to_le_bytes()).to_le_bytes());
    bytes.iter().zip(pad).map(|(byte, pad)| byte ^ pad).collect()
}

fn store_masked<S: Serializer>(head: &[u8], output: S) -> Result<S::Ok, S::Error> {
    output.serialize_bytes(&mask(head))
}

fn load_masked<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
    <&[u8]>::deserialize(input).map(mask)
}
