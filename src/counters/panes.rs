//! A set of panes that is cheap to copy.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use crate::model::{KeySpace, SequenceId, Slice, SourceId};
use crate::run::Pane;

/// A key for each of some events.
pub type EventKeys = Vec<Box<str>>;

/// The truth: any count is the sum over the panes of its slice. Copies share each source's list
/// until one of them changes it.
#[derive(Clone, Debug, Default)]
pub struct Panes {
    counted: BTreeMap<(KeySpace, SourceId), Arc<Vec<Pane>>>,
    /// What each stream's unfinished last line would count as. Answers include these panes, but
    /// they are replaced when the line goes on.
    unfinished: Arc<BTreeMap<SequenceId, Pane>>,
    /// The keys of the events in those lines.
    unfinished_events: Arc<BTreeMap<SequenceId, EventKeys>>,
}

impl Panes {
    /// The panes of words that have a slice's time and source, unfinished lines included.
    pub fn of<'a>(&'a self, slice: &'a Slice) -> impl Iterator<Item = &'a Pane> {
        let panes = self.in_space(KeySpace::WORDS, slice).chain(self.unfinished());
        panes.filter(|pane| slice.holds(&pane.meta))
    }

    /// The counted panes of a slice's sources in one key space, whatever their time.
    pub fn in_space<'a>(
        &'a self,
        space: KeySpace,
        slice: &'a Slice,
    ) -> impl Iterator<Item = &'a Pane> {
        let lists =
            self.counted.iter().filter(move |(it, _)| it.0 == space && slice.has_source(it.1));
        lists.flat_map(|(_, panes)| panes.iter())
    }

    /// All panes but those of unfinished lines.
    pub fn counted(&self) -> impl Iterator<Item = &Pane> {
        self.counted.values().flat_map(|panes| panes.iter())
    }

    pub fn without_unfinished(&self) -> Self {
        Self { counted: self.counted.clone(), ..Self::default() }
    }

    pub fn unfinished(&self) -> impl ExactSizeIterator<Item = &Pane> {
        self.unfinished.values()
    }

    /// The key of each event in an unfinished line, with the pane of that line's words.
    pub fn unfinished_events(&self) -> impl Iterator<Item = (&str, &Pane)> {
        let lines = self.unfinished_events.iter();
        let lines = lines.filter_map(|(stream, keys)| Some((keys, self.unfinished.get(stream)?)));
        lines.flat_map(|(keys, pane)| keys.iter().map(move |key| (&**key, pane)))
    }

    pub(super) fn set_unfinished_events(&mut self, stream: SequenceId, keys: EventKeys) {
        if !keys.is_empty() {
            Arc::make_mut(&mut self.unfinished_events).insert(stream, keys);
        } else if self.unfinished_events.contains_key(&stream) {
            Arc::make_mut(&mut self.unfinished_events).remove(&stream);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.counted.values().map(|panes| panes.len()).sum::<usize>() + self.unfinished.len()
    }

    pub(super) fn push(&mut self, pane: Pane) {
        self.list_of(&pane).push(pane);
    }

    /// Puts a pane in the place of some that it is the sum of.
    pub(super) fn replace(&mut self, parts: &[Pane], sum: Pane) {
        let ids: HashSet<_> = parts.iter().map(|pane| pane.run.id).collect();
        let list = self.list_of(&sum);
        list.retain(|pane| !ids.contains(&pane.run.id));
        list.push(sum);
    }

    /// Returns the stream's earlier pane.
    pub(super) fn set_unfinished(
        &mut self,
        stream: SequenceId,
        pane: Option<Pane>,
    ) -> Option<Pane> {
        match pane {
            Some(pane) => Arc::make_mut(&mut self.unfinished).insert(stream, pane),
            None if !self.unfinished.contains_key(&stream) => None,
            None => Arc::make_mut(&mut self.unfinished).remove(&stream),
        }
    }

    pub(super) fn shift_back(&mut self, seconds: i64) {
        let counted = self.counted.values_mut().flat_map(|panes| Arc::make_mut(panes).iter_mut());
        let all = counted.chain(Arc::make_mut(&mut self.unfinished).values_mut());
        all.for_each(|pane| pane.meta.shift_back(seconds));
    }

    fn list_of(&mut self, pane: &Pane) -> &mut Vec<Pane> {
        Arc::make_mut(self.counted.entry((pane.meta.space, pane.meta.source)).or_default())
    }
}

impl FromIterator<Pane> for Panes {
    fn from_iter<I: IntoIterator<Item = Pane>>(panes: I) -> Self {
        let mut all = Self::default();
        panes.into_iter().for_each(|pane| all.push(pane));
        all
    }
}
