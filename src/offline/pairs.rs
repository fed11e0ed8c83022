//! Reads existing counts. Nothing is passed over: a row that cannot be read is an error.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;
use parking_lot::{Mutex, MutexGuard};

use super::sort::Sorter;
use super::turns::{Reading, Turns};
use super::{Input, OfflineError, Opened, PairsError};
use crate::model::Origin;
use crate::run::{BadBlock, RunError};
use crate::text::pairs::{self, Pair, PairRow};
use crate::text::{Extractor, Frame, Framer, TextRules};
use crate::token::search::line_feeds;

/// How much of a bad row its error shows, in bytes.
const SHOWN_BYTES: usize = 60;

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
pub(super) fn read_pairs_into<S: Send>(
    states: &mut [S],
    (inputs, rules, progress): (&[Input], &Arc<TextRules>, &ProgressBar),
    add: impl Fn(&mut S, Pair, Position) -> Result<(), OfflineError> + Sync,
) -> Result<(), OfflineError> {
    let Some(reader) = PairReader::new(inputs, rules, progress) else { return Ok(()) };
    let work = |state: &mut S| reader.work(&mut |pair, position| add(state, pair, position)).err();
    let failure = std::thread::scope(|scope| {
        let threads: Vec<_> = states.iter_mut().map(|state| scope.spawn(|| work(state))).collect();
        let ends = threads.into_iter().map(|thread| thread.join());
        ends.filter_map(|end| end.unwrap_or_else(|it| std::panic::resume_unwind(it)))
            .min_by_key(|it| it.0)
    });
    failure.map_or(Ok(()), |(_, error)| Err(error))?;
    reader.finish(&mut |pair, position| add(&mut states[0], pair, position))
}

/// Threads take turns to cut a frame, and read its rows side by side.
struct PairReader<'a> {
    inputs: &'a [Input],
    rules: &'a Arc<TextRules>,
    progress: &'a ProgressBar,
    cursor: Turns<Cursor>,
    undecided: Mutex<Sorter>,
    from_scala: Mutex<HashSet<&'a Path>>,
    has_warned: Mutex<bool>,
}

#[derive(Default)]
struct Cursor {
    input: usize,
    /// With the text that is being read, and its lines so far.
    open: Option<(Opened, Framer, Arc<Origin>, u64)>,
    order: u64,
}

impl Reading for Cursor {
    fn open(&mut self) -> Option<(&mut Opened, &mut Framer)> {
        self.open.as_mut().map(|(opened, framer, ..)| (opened, framer))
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
        let (cursor, from_scala, has_warned) = Default::default();
        Some(Self { inputs, rules, progress, cursor, undecided, from_scala, has_warned })
    }

    /// Reads frames until none is left. An error comes with its order, and stops all threads.
    fn work<E: From<OfflineError>>(
        &self,
        sink: &mut impl FnMut(Pair, Position) -> Result<(), E>,
    ) -> Result<(), (u64, E)> {
        let mut extractor = Extractor::new(self.rules.clone());
        loop {
            let mut cursor = self.cursor.lock();
            let (order, outcome) = match self.next_rows(&mut cursor) {
                Ok(None) => return Ok(()),
                Ok(Some(rows)) => {
                    drop(cursor);
                    let order = rows.before.order;
                    let Err(error) = self.read(rows, &mut extractor, sink) else { continue };
                    cursor = self.cursor.lock();
                    (order, error)
                }
                Err(error) => (cursor.order, OfflineError::from(error).into()),
            };
            (cursor.input, cursor.open) = (self.inputs.len(), None);
            self.cursor.wake();
            return Err((order, outcome));
        }
    }

    fn next_rows(&self, cursor: &mut MutexGuard<Cursor>) -> Result<Option<Rows<'a>>, PairsError> {
        while let Some(input) = self.inputs.get(cursor.input) {
            if cursor.open.is_none() {
                let opened = input.open_or_fail(self.rules.encoding, self.progress);
                let opened = opened.map_err(|cause| input.unreadable(cause))?;
                cursor.open =
                    opened.map(|it| (it, Framer::new(self.rules.clone()), input.origin.clone(), 0));
            }
            // Another thread may go on to the next input meanwhile.
            let (began, frame) = (cursor.input, self.cursor.next_frame(cursor));
            let Cursor { input: index, open, order } = &mut **cursor;
            let Some(input) = self.inputs.get(*index) else { break };
            if let Some(frame) = frame.map_err(|cause| input.unreadable(cause))?
                && let Some((opened, _, text, lines)) = open
            {
                if !Arc::ptr_eq(text, &opened.text().origin) {
                    (*text, *lines) = (opened.text().origin.clone(), 0);
                }
                let before = Position { input, line: *lines, order: *order };
                let rows = line_feeds(&frame.bytes);
                // A row that is too long, and a last one, have no line feed here.
                (*lines, *order) = (*lines + rows, *order + rows + 2);
                return Ok(Some(Rows { frame, input: *index, text: text.clone(), before }));
            }
            if *index == began {
                (*index, *open) = (began + 1, None);
            }
        }
        Ok(None)
    }

    fn read<E: From<OfflineError>>(
        &self,
        Rows { frame, input, text, before: mut position }: Rows<'a>,
        extractor: &mut Extractor,
        sink: &mut impl FnMut(Pair, Position) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut failure, mut has_scala) = (None, false);
        extractor.extract_pairs(&frame, |written, row| {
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
        });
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
