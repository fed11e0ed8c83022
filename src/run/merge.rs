//! Sums runs word by word, holding at most one block of each.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use super::block::{BadBlock, Block, BlockReader};
use super::sorted::{Run, RunError, RunWriter};
use crate::model::Seen;

/// What all readers of a merge hold together. Among many runs, each has only a piece of its block.
const HELD_BYTES: usize = 2 << 20;
const LEAST_PIECE_BYTES: usize = 128;
/// Of more runs than this, the small ones are first summed in groups of this many.
const WIDEST: usize = 1024;
/// Its union with any times is those times.
const NEVER: Seen = Seen { first: i64::MAX, last: i64::MIN };

/// One word of a [`Merge`].
#[derive(Debug)]
pub struct Sum<'a> {
    pub word: &'a str,
    /// The sum over the first set of runs, and over the second.
    pub counts: [u64; 2],
    pub seen: Seen,
}

/// A word as bytes, its count, and when it was seen.
pub type Total<'a> = (&'a [u8], u64, Seen);

/// What one run of a [`Merge`] says of a word.
#[derive(Clone, Copy, Debug)]
pub struct Term<'a> {
    /// The set that the run is in, or its index if the merge keeps [each](Merge::each) apart.
    pub set: usize,
    pub count: u64,
    pub seen: Seen,
    /// It is empty unless the record has details.
    pub detail: &'a [u8],
}

impl Term<'_> {
    #[inline]
    fn add_to(self, count: &mut u64, seen: &mut Seen) {
        (*count, *seen) = (count.saturating_add(self.count), seen.union(self.seen));
    }
}

/// The words of some runs, in ascending order.
pub struct Merge {
    readers: BinaryHeap<Box<RunReader>>,
    word: Vec<u8>,
}

impl Merge {
    /// A merge that sums each of two sets of runs.
    pub fn new(first: &[Arc<Run>], second: &[Arc<Run>]) -> Result<Self, RunError> {
        let in_set = |set, runs: Vec<_>| runs.into_iter().map(move |run| (set, run));
        Self::open(in_set(0, narrow(first)?).chain(in_set(1, narrow(second)?)).collect(), b"")
    }

    /// A merge that sums all of some runs. It skips the words that come before `from`.
    pub fn all(runs: &[Arc<Run>], from: &[u8]) -> Result<Self, RunError> {
        Self::each(narrow(runs)?, from)
    }

    /// A merge for [`Self::next_terms`] in which each run is a set of its own. It skips the words
    /// that come before `from`.
    pub fn each(runs: Vec<Arc<Run>>, from: impl AsRef<[u8]>) -> Result<Self, RunError> {
        Self::open(runs.into_iter().enumerate().collect(), from.as_ref())
    }

    fn open(runs: Vec<(usize, Arc<Run>)>, from: &[u8]) -> Result<Self, RunError> {
        let piece_bytes = (HELD_BYTES / runs.len().max(1)).max(LEAST_PIECE_BYTES);
        let mut readers = BinaryHeap::new();
        for (set, run) in runs {
            readers.extend(RunReader::open(run, set, piece_bytes, from)?.map(Box::new));
        }
        Ok(Self { readers, word: Vec::new() })
    }

    /// The word that comes next.
    #[inline]
    pub fn peek_key(&self) -> Option<&[u8]> {
        self.readers.peek().map(|reader| &reader.record.word[..])
    }

    /// The next word. `visit` sees what each run that has it says.
    #[inline]
    pub fn next_key(&mut self, mut visit: impl FnMut(Term)) -> Result<Option<&[u8]>, RunError> {
        let Some(mut reader) = self.readers.peek_mut() else { return Ok(None) };
        let prefix = reader.prefix;
        self.word.clone_from(&reader.record.word);
        loop {
            let BlockReader { count, seen, ref detail, .. } = reader.record;
            visit(Term {
                set: reader.set,
                count,
                seen,
                detail: &reader.piece.data[detail.clone()],
            });
            match reader.advance()? {
                true => drop(reader),
                false => drop(PeekMut::pop(reader)),
            }
            match self.readers.peek_mut() {
                Some(next) if next.prefix == prefix && next.record.word == self.word => {
                    reader = next
                }
                _ => break,
            }
        }
        Ok(Some(&self.word))
    }

    /// [`Self::next_key`] for runs of text.
    #[inline]
    pub fn next_terms(&mut self, visit: impl FnMut(Term)) -> Result<Option<&str>, RunError> {
        Ok(self.next_key(visit)?.map(std::str::from_utf8).transpose().map_err(|_| BadBlock)?)
    }

    /// The next word of a merge of two sets.
    pub fn next_sum(&mut self) -> Result<Option<Sum<'_>>, RunError> {
        let (mut counts, mut seen) = ([0; 2], NEVER);
        let word = self.next_terms(|term| term.add_to(&mut counts[term.set], &mut seen))?;
        Ok(word.map(|word| Sum { word, counts, seen }))
    }

    pub fn for_each(mut self, mut visit: impl FnMut(Sum<'_>)) -> Result<(), RunError> {
        while let Some(sum) = self.next_sum()? {
            visit(sum);
        }
        Ok(())
    }

    /// The next word as bytes, with its sum over all the runs.
    pub fn next_total(&mut self) -> Result<Option<Total<'_>>, RunError> {
        let (mut count, mut seen) = (0, NEVER);
        let word = self.next_key(|term| term.add_to(&mut count, &mut seen))?;
        Ok(word.map(|word| (word, count, seen)))
    }

    /// The sum of all the runs, as a run in memory.
    pub fn into_run(mut self) -> Result<Arc<Run>, RunError> {
        let mut writer = RunWriter::default();
        while let Some((word, count, seen)) = self.next_total()? {
            writer.push(word, count, seen);
        }
        Ok(writer.finish())
    }
}

/// Fewer runs with the same sum. Hundreds of sources have many thousands of small runs with much
/// the same words, and a reader for each would take far more memory than their sum does.
fn narrow(runs: &[Arc<Run>]) -> Result<Vec<Arc<Run>>, RunError> {
    let mut runs = runs.to_vec();
    if runs.len() <= WIDEST {
        return Ok(runs);
    }
    runs.sort_unstable_by_key(|run| run.bytes);
    let (mut narrowed, mut room) = (Vec::new(), HELD_BYTES as u64);
    for group in runs.chunks(WIDEST) {
        if group.iter().map(|run| run.bytes).sum::<u64>() <= room {
            let sum = Merge::new(group, &[])?.into_run()?;
            room = room.saturating_sub(sum.bytes);
            narrowed.push(sum);
        } else {
            narrowed.extend_from_slice(group);
        }
    }
    Ok(narrowed)
}

/// The first eight bytes of a word as a number. It settles most comparisons of words.
#[inline]
pub fn sort_prefix(word: &[u8]) -> u64 {
    match word.first_chunk() {
        Some(&bytes) => u64::from_be_bytes(bytes),
        None => {
            word.iter().zip((0..8).rev()).map(|(&byte, place)| u64::from(byte) << (8 * place)).sum()
        }
    }
}

/// A position in one run.
struct RunReader {
    run: Arc<Run>,
    set: usize,
    /// A block, or some of its records under its last word.
    piece: Arc<Block>,
    piece_bytes: usize,
    /// Where the piece ends in its block, if that has more.
    rest_from: Option<usize>,
    record: BlockReader,
    prefix: u64,
}

impl RunReader {
    /// A reader at the first word that is not before `from`, if there is one.
    fn open(
        run: Arc<Run>,
        set: usize,
        piece_bytes: usize,
        from: &[u8],
    ) -> Result<Option<Self>, RunError> {
        let Some(piece) = run.block_from(from)? else { return Ok(None) };
        let record = BlockReader::default();
        let mut reader = Self { run, set, piece, piece_bytes, rest_from: None, record, prefix: 0 };
        reader.cut_piece(0)?;
        while reader.advance()? {
            if reader.record.word.as_slice() >= from {
                return Ok(Some(reader));
            }
        }
        Ok(None)
    }

    #[inline]
    fn advance(&mut self) -> Result<bool, RunError> {
        while !self.record.advance(&self.piece.data)? {
            let (block, start) = match self.rest_from.take() {
                Some(start) => (self.run.block_from(&self.piece.last_word)?, start),
                None => {
                    self.record = BlockReader::default();
                    (self.run.block_after(Some(&self.piece))?, 0)
                }
            };
            let Some(block) = block else { return Ok(false) };
            self.piece = block;
            self.cut_piece(start)?;
        }
        self.prefix = sort_prefix(&self.record.word);
        Ok(true)
    }

    /// Keeps only this reader's share of the whole block in `piece`, from `start` on.
    fn cut_piece(&mut self, start: usize) -> Result<(), BadBlock> {
        self.record.rewind();
        // A block that is in memory anyway costs nothing to hold.
        if start == 0 && (self.piece.data.len() <= self.piece_bytes || self.run.is_resident()) {
            return Ok(());
        }
        let rest = self.piece.data.get(start..).ok_or(BadBlock)?;
        let length = self.record.whole_records(rest, self.piece_bytes)?;
        self.rest_from = (length < rest.len()).then_some(start + length);
        self.piece = Arc::new(Block::read(self.piece.last_word.clone(), rest[..length].to_vec()));
        Ok(())
    }
}

/// The order is reversed, so that the heap yields the least word.
impl Ord for RunReader {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.prefix, &other.record.word).cmp(&(self.prefix, &self.record.word))
    }
}

impl PartialOrd for RunReader {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RunReader {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for RunReader {}
