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

#[derive(Debug, Default)]
pub struct Held {
    streams: HashMap<StreamId, Unfinished>,
    words: BTreeMap<Word, BTreeMap<StreamId, u64>>,
}

impl Held {
    pub fn replace(&mut self, stream: StreamId, text: Option<Unfinished>) {
        for (word, _) in self.streams.remove(&stream).into_iter().flat_map(|old| old.words) {
            if let Some(streams) = self.words.get_mut(&word) {
                streams.remove(&stream);
                if streams.is_empty() {
                    self.words.remove(&word);
                }
            }
        }
        if let Some(text) = text {
            for (word, count) in &text.words {
                self.words.entry(word.clone()).or_default().insert(stream, *count);
            }
            self.streams.insert(stream, text);
        }
    }

    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.streams.values().map(|text| &text.label)
    }

    pub fn labels_mut(&mut self) -> impl Iterator<Item = &mut Label> {
        self.streams.values_mut().map(|text| &mut text.label)
    }

    pub fn count(&self, word: &str, slice: &Slice) -> u64 {
        let uses = self.uses(word).filter(|(label, _)| slice.holds(label));
        uses.fold(0, |sum, (_, count)| sum.saturating_add(count))
    }

    /// Each stream's label and count for a word.
    pub fn uses(&self, word: &str) -> impl Iterator<Item = (&Label, u64)> {
        let streams = self.words.get(word).into_iter().flatten();
        streams.map(|(stream, &count)| (&self.streams[stream].label, count))
    }

    /// In ascending order of words.
    pub fn rows<'a>(&'a self, slice: &'a Slice) -> impl Iterator<Item = (&'a str, u64)> {
        self.words
            .keys()
            .map(|word| (word.as_str(), self.count(word, slice)))
            .filter(|row| row.1 > 0)
    }

    pub fn run(&self, slice: &Slice) -> Arc<Run> {
        let mut writer = RunWriter::default();
        self.rows(slice)
            .for_each(|(word, count)| writer.push(word.as_bytes(), count, Seen::default()));
        writer.finish()
    }
}
