//! Reads existing counts. Nothing is passed over: a row that cannot be read is an error.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use indicatif::ProgressBar;
use parking_lot::Mutex;

use super::sort::Sorter;
use super::threads::on_threads;
use super::turns::{InputState, Turns};
use super::{Input, OfflineError, Opened, PairsError};
use crate::model::Origin;
use crate::run::{BadBlock, RunError};
use crate::text::pairs::{self, Pair, PairRow};
use crate::text::{Extractor, Frame, Framer, TextRules};
use crate::token::search::line_feeds;

/// How much of a bad row its error shows, in bytes.
const SHOWN_BYTES: usize = 60;
/// An order has the row in so many bits, and the input in those above.
const ROW_BITS: u32 = 40;

/// Where a pair stands.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub input: &'a Input,
    pub line: u64,
    /// It rises from row to row over all inputs.
    pub order: u64,
}

/// Gives `sink` every pair in order, except that rows like `('word',3)` come last. Their quotes
/// belong to the word if Scala wrote them, which the other rows of their folder show.
pub fn read_pairs<E: From<OfflineError>>(
    inputs: &[Input],
    rules: &Arc<TextRules>,
    progress: &ProgressBar,
    mut sink: impl FnMut(Pair, Position) -> Result<(), E>,
) -> Result<(), E> {
    let Some(reader) = PairReader::new(inputs, rules, progress) else { return Ok(()) };
    reader.work(&mut sink).map_err(|(_, error)| error)?;
    reader.finish(&mut sink)
}

/// [`read_pairs`] with a thread for each of `states`, of which there is at least one. Each sees
/// some of the pairs. The error is that of the first bad row.
///
/// A state moves to its thread, since neighbours in a list would contend for a cache line.
pub(super) fn read_pairs_into<S: Send>(
    states: Vec<S>,
    (inputs, rules, progress): (&[Input], &Arc<TextRules>, &ProgressBar),
    add: impl Fn(&mut S, Pair, Position) -> Result<(), OfflineError> + Sync,
) -> Result<Vec<S>, OfflineError> {
    let Some(reader) = PairReader::new(inputs, rules, progress) else { return Ok(states) };
    let work = |mut state: S| {
        let failure = reader.work(&mut |pair, position| add(&mut state, pair, position)).err();
        (state, failure)
    };
    let (mut states, failures): (Vec<_>, Vec<_>) = on_threads(states, work).into_iter().unzip();
    if let Some((_, error)) = failures.into_iter().flatten().min_by_key(|it| it.0) {
        return Err(error);
    }
    reader.finish(&mut |pair, position| add(&mut states[0], pair, position))?;
    Ok(states)
}

/// Each thread begins with an input of its own, and joins another's once none is left.
struct PairReader<'a> {
    inputs: &'a [Input],
    rules: &'a Arc<TextRules>,
    progress: &'a ProgressBar,
    cursors: Vec<Turns<Cursor>>,
    next: AtomicUsize,
    /// The first input that has failed. Those before it are read on, as they may fail too.
    failed: AtomicUsize,
    undecided: Mutex<Sorter>,
    from_scala: Mutex<HashSet<&'a Path>>,
    has_warned: Mutex<bool>,
}

#[derive(Default)]
struct Cursor {
    has_begun: bool,
    open: Option<Box<OpenInput>>,
    /// The rows so far, of all its texts.
    rows: u64,
}

struct OpenInput {
    opened: Opened,
    framer: Framer,
    /// The text that is being read, and its lines so far.
    text: Arc<Origin>,
    lines: u64,
}

impl InputState for Cursor {
    fn open(&mut self) -> Option<(&mut Opened, &mut Framer)> {
        self.open.as_deref_mut().map(|open| (&mut open.opened, &mut open.framer))
    }
}

/// A frame, with the position before its first row.
struct Rows<'a> {
    frame: Frame,
    input: usize,
    text: Arc<Origin>,
    before: Position<'a>,
}

impl<'a> PairReader<'a> {
    fn new(
        inputs: &'a [Input],
        rules: &'a Arc<TextRules>,
        progress: &'a ProgressBar,
    ) -> Option<Self> {
        let memory = &inputs.first()?.memory;
        let undecided = Sorter::holding(memory, memory.sort_bytes()).into();
        let (next, from_scala, has_warned) = Default::default();
        let (cursors, failed) =
            (inputs.iter().map(|_| Turns::default()).collect(), usize::MAX.into());
        Some(Self {
            inputs,
            rules,
            progress,
            cursors,
            next,
            failed,
            undecided,
            from_scala,
            has_warned,
        })
    }

    /// Reads frames until none is left. An error comes with its order, and ends all later reading.
    fn work<E: From<OfflineError>>(
        &self,
        sink: &mut impl FnMut(Pair, Position) -> Result<(), E>,
    ) -> Result<(), (u64, E)> {
        let (mut extractor, inputs) = (Extractor::new(self.rules.clone()), self.inputs.len());
        let own = std::iter::repeat_with(|| self.next.fetch_add(1, Relaxed));
        own.take_while(|&index| index < inputs).chain((0..inputs).rev()).try_for_each(|index| {
            let mut read = || {
                while index < self.failed.load(Relaxed)
                    && let Some(rows) = self
                        .next_rows(index)
                        .map_err(|(at, it)| (at, OfflineError::from(it).into()))?
                {
                    let order = rows.before.order;
                    self.read(rows, &mut extractor, sink).map_err(|error| (order, error))?;
                }
                Ok(())
            };
            let outcome = read().inspect_err(|_| _ = self.failed.fetch_min(index, Relaxed));
            // Another thread may be waiting for this input's turn, or for its decoder's memory.
            let mut cursor = self.cursors[index].lock();
            (cursor.has_begun, cursor.open) = (true, None);
            self.cursors[index].wake();
            outcome
        })
    }

    fn next_rows(&self, index: usize) -> Result<Option<Rows<'a>>, (u64, PairsError)> {
        let (input, mut cursor) = (&self.inputs[index], self.cursors[index].lock());
        let order = |cursor: &Cursor| ((index as u64) << ROW_BITS) + cursor.rows;
        let unreadable = |cursor: &mut Cursor, cause| {
            cursor.open = None;
            (order(cursor), input.unreadable(cause).into())
        };
        if !std::mem::replace(&mut cursor.has_begun, true) {
            let opened = input.open_or_fail(self.rules.encoding, self.progress);
            let (framer, text) = (Framer::new(self.rules.clone()), input.origin.clone());
            let begin = |opened| OpenInput { opened, framer, text, lines: 0 }.into();
            cursor.open = opened.map_err(|cause| unreadable(&mut cursor, cause))?.map(begin);
        }
        let frame = self.cursors[index].next_frame(&mut cursor);
        let (frame, order) =
            (frame.map_err(|cause| unreadable(&mut cursor, cause))?, order(&cursor));
        let Some((frame, OpenInput { opened, text, lines, .. })) =
            frame.zip(cursor.open.as_deref_mut())
        else {
            return Ok(None);
        };
        if !Arc::ptr_eq(text, &opened.text().origin) {
            (*text, *lines) = (opened.text().origin.clone(), 0);
        }
        let (before, rows) = (Position { input, line: *lines, order }, line_feeds(&frame.bytes));
        let text = text.clone();
        *lines += rows;
        // A row that is too long, and a last one, have no line feed here.
        cursor.rows += rows + 2;
        Ok(Some(Rows { frame, input: index, text, before }))
    }

    fn read<E: From<OfflineError>>(
        &self,
        Rows { frame, input, text, before: mut position }: Rows<'a>,
        extractor: &mut Extractor,
        sink: &mut impl FnMut(Pair, Position) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut failure, mut has_scala) = (None, false);
        extractor.extract_pairs(
            &frame,
            #[inline(always)]
            |written, row| {
                (position.line, position.order) = (position.line + 1, position.order + 1);
                has_scala |= matches!(row, Ok(PairRow::Scala(_)));
                let outcome = match row {
                    _ if failure.is_some() => return,
                    Ok(PairRow::Pair(pair) | PairRow::Scala(pair)) => sink(pair, position),
                    Ok(PairRow::Either { .. }) => {
                        let key = [&position.order.to_be_bytes(), written.as_bytes()];
                        let pushed = self.undecided.lock().push(&key, position.line, input as i64);
                        pushed.map_err(|error| OfflineError::from(error).into())
                    }
                    Ok(PairRow::EmptyWord) => return self.warn_of_empty_word(position.input),
                    Ok(PairRow::Nothing) => return,
                    Err(cause) => {
                        let row = written[..written.floor_char_boundary(SHOWN_BYTES)].into();
                        let error = PairsError::Row {
                            name: text.name.clone(),
                            line: position.line,
                            row,
                            cause,
                        };
                        Err(OfflineError::from(error).into())
                    }
                };
                if let Err(error) = outcome {
                    failure = Some(error);
                }
            },
        );
        self.from_scala.lock().extend(has_scala.then(|| saved_result(position.input)));
        failure.map_or(Ok(()), Err)
    }

    fn warn_of_empty_word(&self, input: &Input) {
        if !std::mem::replace(&mut *self.has_warned.lock(), true) {
            let name = &input.origin.name;
            tracing::warn!("{name}: left out the count of the empty string, which is no word");
        }
    }

    /// Gives `sink` the rows that had to wait for all others.
    fn finish<E: From<OfflineError>>(
        self,
        sink: &mut impl FnMut(Pair, Position) -> Result<(), E>,
    ) -> Result<(), E> {
        let from_scala = self.from_scala.into_inner();
        self.undecided.into_inner().drain(|key, line, input| {
            let parts = key.split_first_chunk().zip(self.inputs.get(input as usize));
            let ((&order, row), input) =
                parts.ok_or(OfflineError::from(RunError::from(BadBlock)))?;
            let Some(Ok(PairRow::Either { scala, unquoted })) =
                str::from_utf8(row).ok().map(pairs::parse)
            else {
                return Err(OfflineError::from(RunError::from(BadBlock)).into());
            };
            let pair = if from_scala.contains(saved_result(input)) { scala } else { unquoted };
            sink(pair, Position { input, line, order: u64::from_be_bytes(order) })
        })
    }
}

/// The folder of a part, or else the file itself.
fn saved_result(input: &Input) -> &Path {
    let path = Path::new(&input.origin.name);
    let is_part =
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"part-"));
    path.parent().filter(|_| is_part).unwrap_or(path)
}
