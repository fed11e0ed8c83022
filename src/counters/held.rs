//! Unfinished last lines. Answers add them, but they are not counts: the writer may go on.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Slice;
use crate::rank::{Row, Word};
use crate::source::StreamId;
use crate::store::{Label, Run, RunWriter, Seen};

/// What one stream's unfinished text would count as.
#[derive(Debug)]
pub struct Unfinished {
    pub label: Label,
    pub words: Vec<Row>,
}

/// The least of all.
const FIRST_STREAM: StreamId = StreamId::File(0);

#[derive(Debug, Default)]
pub struct Held {
    streams: HashMap<StreamId, (Label, Box<[Word]>)>,
    counts: BTreeMap<(Word, StreamId), u64>,
}

impl Held {
    pub fn replace(&mut self, stream: StreamId, text: Option<Unfinished>) {
        for word in self.streams.remove(&stream).into_iter().flat_map(|(_, words)| words) {
            self.counts.remove(&(word, stream));
        }
        if let Some(Unfinished { label, words }) = text {
            self.streams.insert(stream, (label, words.iter().map(|row| row.0.clone()).collect()));
            self.counts.extend(words.into_iter().map(|(word, count)| ((word, stream), count)));
        }
    }

    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.streams.values().map(|(label, _)| label)
    }

    pub fn labels_mut(&mut self) -> impl Iterator<Item = &mut Label> {
        self.streams.values_mut().map(|(label, _)| label)
    }

    pub fn count(&self, word: &str, slice: &Slice) -> u64 {
        let uses = self.uses(word).filter(|(label, _)| slice.holds(label));
        uses.fold(0, |sum, (_, count)| sum.saturating_add(count))
    }

    /// Each stream's label and count for a word.
    pub fn uses(&self, word: &str) -> impl Iterator<Item = (&Label, u64)> {
        let from = self.counts.range((Word::from(word), FIRST_STREAM)..);
        from.take_while(move |((held, _), _)| held == word)
            .map(|((_, stream), &count)| (&self.streams[stream].0, count))
    }

    /// In ascending order of words.
    pub fn rows<'a>(&'a self, slice: &'a Slice) -> impl Iterator<Item = (&'a str, u64)> {
        let uses =
            self.counts.iter().filter(|((_, stream), _)| slice.holds(&self.streams[stream].0));
        let mut uses = uses.map(|((word, _), &count)| (word.as_str(), count)).peekable();
        std::iter::from_fn(move || {
            let (word, mut sum) = uses.next()?;
            while let Some((_, count)) = uses.next_if(|&(next, _)| next == word) {
                sum = sum.saturating_add(count);
            }
            Some((word, sum))
        })
    }

    pub fn run(&self, slice: &Slice) -> Arc<Run> {
        let mut writer = RunWriter::default();
        self.rows(slice)
            .for_each(|(word, count)| writer.push(word.as_bytes(), count, Seen::default()));
        writer.finish()
    }
}
