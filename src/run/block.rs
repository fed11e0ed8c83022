//! The stored form of sorted words and their counts.
//!
//! A block is a sequence of records. Each is five LEB128 numbers and some bytes: how much of the
//! word before it is shared, the length of the rest, the rest, the count, the first time seen (XOR
//! that of the record before), and the last time seen (XOR the first).
//!
//! A count of zero marks a record that has details in the place of those times. The real count, the
//! length of the details and their bytes follow it.

use std::cmp::Ordering;
use std::ops::Range;

use super::leb128::{get, put};
use crate::model::Seen;

/// A block is closed at this size, so that with one more record it usually fills a 16 KiB page.
pub const FULL_BYTES: usize = 16_000;
/// It is also closed at this much text, which bounds what reading one block can allocate.
const FULL_TEXT_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
#[error("a block of counts does not decode")]
pub struct BadBlock;

/// Encoded records, and the last word among them.
#[derive(Debug, Default)]
pub struct Block {
    pub last_word: Vec<u8>,
    pub data: Vec<u8>,
    /// How many records were written to it. A block that was read from a file says zero.
    pub records: usize,
    /// How it is compressed on disk, if it repeats itself enough for that.
    pub zstd_level: Option<i32>,
}

impl Block {
    /// A block as a file gave it back.
    pub fn read(last_word: Vec<u8>, data: Vec<u8>) -> Self {
        Self { last_word, data, ..Self::default() }
    }
}

#[derive(Debug, Default)]
pub struct BlockWriter {
    block: Block,
    first_seen: i64,
    text_bytes: usize,
}

impl BlockWriter {
    /// Words come in ascending order, and counts are above zero.
    #[inline]
    pub fn push(&mut self, word: &[u8], count: u64, seen: Seen) {
        let first_seen = std::mem::replace(&mut self.first_seen, seen.first);
        let data = self.begin(word);
        put(data, count);
        put(data, (seen.first ^ first_seen) as u64);
        put(data, (seen.last ^ seen.first) as u64);
    }

    #[inline]
    pub fn push_with_detail(&mut self, word: &[u8], count: u64, detail: &[u8]) {
        let data = self.begin(word);
        [0, count, detail.len() as u64].into_iter().for_each(|number| put(data, number));
        data.extend_from_slice(detail);
    }

    #[inline]
    fn begin(&mut self, word: &[u8]) -> &mut Vec<u8> {
        let Block { last_word, data, records, .. } = &mut self.block;
        *records += 1;
        let shared = shared_bytes(last_word, word);
        put(data, shared as u64);
        put(data, (word.len() - shared) as u64);
        data.extend_from_slice(&word[shared..]);
        last_word.truncate(shared);
        last_word.extend_from_slice(&word[shared..]);
        self.text_bytes += word.len();
        data
    }

    pub fn data(&self) -> &[u8] {
        &self.block.data
    }

    pub fn is_full(&self) -> bool {
        self.block.data.len() >= FULL_BYTES || self.text_bytes >= FULL_TEXT_BYTES
    }

    /// The block so far, unless it is empty.
    pub fn take(&mut self) -> Option<Block> {
        let mut block = std::mem::take(self).block;
        block.data.shrink_to_fit();
        (!block.data.is_empty()).then_some(block)
    }
}

/// A position in a block, and the record just read.
#[derive(Clone, Debug, Default)]
pub struct BlockReader {
    at: usize,
    pub word: Vec<u8>,
    pub count: u64,
    pub seen: Seen,
    /// Where the record's details are in the data. Most records have none.
    pub detail: Range<usize>,
}

impl BlockReader {
    /// Reads the next record of `data`, or says that there is none.
    #[inline]
    pub fn advance(&mut self, data: &[u8]) -> Result<bool, BadBlock> {
        if self.at >= data.len() {
            return Ok(false);
        }
        let (shared, length) = (self.get(data)?, self.get(data)?);
        if shared > self.word.len() as u64 || length > data.len() as u64 {
            return Err(BadBlock);
        }
        self.word.truncate(shared as usize);
        self.word.extend_from_slice(data.get(self.at..self.at + length as usize).ok_or(BadBlock)?);
        self.at += length as usize;
        self.count = self.get(data)?;
        if self.count == 0 {
            self.count = self.get(data)?;
            let length = self.get(data)? as usize;
            self.detail = self.at..self.at + data[self.at..].get(..length).ok_or(BadBlock)?.len();
            self.at = self.detail.end;
            return Ok(true);
        }
        self.detail = 0..0;
        self.seen.first ^= self.get(data)? as i64;
        self.seen.last = self.seen.first ^ self.get(data)? as i64;
        Ok(true)
    }

    /// Goes on with data that starts at the next record.
    pub(super) fn rewind(&mut self) {
        self.at = 0;
    }

    /// The end of the first record of `data` that ends at or after `offset`.
    pub(super) fn whole_records(&self, data: &[u8], offset: usize) -> Result<usize, BadBlock> {
        let mut ahead = self.clone();
        while ahead.at < offset && ahead.advance(data)? {}
        Ok(ahead.at)
    }

    pub fn text(&self) -> Result<&str, BadBlock> {
        std::str::from_utf8(&self.word).map_err(|_| BadBlock)
    }

    #[inline(always)]
    fn get(&mut self, data: &[u8]) -> Result<u64, BadBlock> {
        get(data, &mut self.at)
    }
}

/// Finds words in a block that has no details, in ascending order, without spelling out the words
/// that it passes.
#[derive(Debug, Default)]
pub struct BlockSearch {
    /// The end of the last record that is before `sought`, and that record's first time.
    at: usize,
    first_seen: i64,
    /// How many bytes that record's word shares with `sought`.
    matched: usize,
    sought: Vec<u8>,
}

impl BlockSearch {
    pub fn find(&mut self, data: &[u8], word: &[u8]) -> Result<Option<(u64, Seen)>, BadBlock> {
        self.matched = self.matched.min(shared_bytes(&self.sought, word));
        word.clone_into(&mut self.sought);
        while self.at < data.len() {
            let mut at = self.at;
            let (shared, length) = (get(data, &mut at)? as usize, get(data, &mut at)? as usize);
            let rest = data[at..].get(..length).ok_or(BadBlock)?;
            at += length;
            let count = get(data, &mut at)?;
            let first = self.first_seen ^ get(data, &mut at)? as i64;
            let last = first ^ get(data, &mut at)? as i64;
            // A word that shares more than `matched` with the one before is also before `word`.
            if shared <= self.matched {
                match rest.cmp(&word[shared..]) {
                    Ordering::Less => self.matched = shared + shared_bytes(rest, &word[shared..]),
                    Ordering::Equal => return Ok(Some((count, Seen { first, last }))),
                    Ordering::Greater => break,
                }
            }
            (self.at, self.first_seen) = (at, first);
        }
        Ok(None)
    }
}

#[inline]
fn shared_bytes(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let whole = 8 * words.take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}
