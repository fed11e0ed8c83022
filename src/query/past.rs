//! Counts of some streams or of a span, from the panes of history and the few that stand outside it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::counts::{Catalog, Use};
use super::span::Kept;
use crate::counters::Panes;
use crate::history::{Amount, Class, Reader, Record, Selection, Streams};
use crate::model::{
    BACKLOG, HOUR, KeySpace, PaneMeta, Seen, Slice, SourceId, TIMELESS, Timeline, Volume,
};
use crate::run::{Merge, Pane, RunError};
use crate::token::{Kind, Tokenizer};

/// Copying it is cheap.
#[derive(Clone)]
pub struct Past {
    panes: Panes,
    streams: Arc<Streams>,
    tokenizer: Tokenizer,
}

impl Past {
    pub fn new(catalog: &Catalog, panes: &Panes) -> Self {
        let (streams, tokenizer) = (catalog.streams.clone(), catalog.lexicon.tokenizer);
        Self { panes: panes.clone(), streams, tokenizer }
    }

    /// What a timeline promises, less what the panes have already lost.
    pub fn kept(&self, slice: &Slice, timeline: &Timeline, created: i64) -> Kept {
        let mut kept = Kept::of(timeline, created);
        for Pane { meta, .. } in self.panes.in_space(KeySpace::HISTORY, slice) {
            let after = meta.to - meta.to.rem_euclid(HOUR) + HOUR;
            match meta.step {
                TIMELESS if meta.to == BACKLOG => continue,
                TIMELESS => kept.since = kept.since.max(after),
                HOUR => kept.minutes_since = kept.minutes_since.max(after),
                _ => {}
            }
            kept.first_text = kept.first_text.min(meta.from);
        }
        let unfinished = self.panes.unfinished().map(|pane| pane.meta);
        let dated = unfinished.filter(|meta| slice.has_source(meta.source) && meta.from > BACKLOG);
        kept.first_text = dated.fold(kept.first_text, |first, meta| first.min(meta.from));
        kept.since = kept.ceil(kept.since).min(kept.floor(timeline.now));
        let mut words = self.panes.in_space(KeySpace::WORDS, slice);
        kept.has_undated = words.any(|pane| pane.meta.from == BACKLOG);
        kept
    }

    /// Visits the counts of a class, or of one text in it. Tokens are read one at a time.
    pub fn series(
        &self,
        slice: &Slice,
        (class, text): (Class, Option<&str>),
        visit: &mut dyn FnMut(Record<'_>),
    ) -> Result<(), RunError> {
        self.reader((slice, None), class, text)?.for_each(&mut *visit)?;
        for (Pane { meta, run }, stream) in self.outside(slice) {
            let mut visit = |text: &str, count| {
                if count > 0 {
                    let (source, stream, counts) = (meta.source, &stream, &[(meta.from, count)]);
                    visit(Record { text, source, stream, counts });
                }
            };
            match (class, text) {
                (Class::Token(_), Some(word)) => visit(word, run.get(word)?.map_or(0, |it| it.0)),
                (Class::Amount, _) => (Amount::all().map(Amount::name).zip(meta.volume.amounts()))
                    .filter(|(name, _)| text.is_none_or(|text| text == *name))
                    .for_each(|(name, count)| visit(name, count)),
                _ => {}
            }
        }
        let mut selection = Selection::new(&self.streams, slice);
        let events = self.panes.unfinished_events().take_while(|_| class == Class::Message);
        for (key, Pane { meta, .. }) in events.filter(|it| text.is_none_or(|text| text == it.0)) {
            let stream =
                meta.stream.filter(|_| slice.holds(meta)).and_then(|it| selection.name(it));
            if let Some(stream) = stream {
                visit(Record { text: key, source: meta.source, stream, counts: &[(meta.from, 1)] });
            }
        }
        Ok(())
    }

    pub fn uses(&self, slice: &Slice, step: Option<i64>, word: &str) -> Result<Vec<Use>, RunError> {
        let class = Class::Token(self.tokenizer.kind(word.as_bytes()));
        uses_of_series(slice, step, |visit| self.series(slice, (class, Some(word)), visit))
    }

    pub fn volumes(&self, slice: &Slice, step: Option<i64>) -> Result<Vec<PaneMeta>, RunError> {
        let mut volumes = BTreeMap::<(SourceId, i64), Volume>::new();
        self.series(
            slice,
            (Class::Amount, None),
            &mut |Record { text, source, counts, .. }| {
                let Some(amount) = Amount::named(text) else { return };
                for (from, count, _) in stretches(counts, slice, step) {
                    volumes.entry((source, from)).or_default().merge(&amount.volume(count));
                }
            },
        )?;
        Ok(volumes
            .into_iter()
            .map(|((source, from), it)| PaneMeta::words(source, from, it))
            .collect())
    }

    /// The words of one kind, or of all, with their sums in two slices.
    pub fn sums(self, (first, second): (&Slice, Option<&Slice>), kind: Option<Kind>) -> Sums {
        let kinds =
            Kind::ALL.into_iter().filter(|&it| kind.is_none_or(|kind| kind == it)).collect();
        let slices = (first.clone(), second.cloned());
        Sums { past: self, slices, kinds, open: None, heads: [None, None] }
    }

    fn reader(
        &self,
        slices: (&Slice, Option<&Slice>),
        class: Class,
        text: Option<&str>,
    ) -> Result<Reader, RunError> {
        let panes = self.panes.in_space(KeySpace::HISTORY, slices.0);
        Reader::new(panes, slices, (class, text), &self.streams)
    }

    /// A slice's panes of words that history lacks, each with its stream.
    fn outside<'a>(&'a self, slice: &'a Slice) -> impl Iterator<Item = (&'a Pane, Arc<str>)> {
        let mut selection = Selection::new(&self.streams, slice);
        let named = move |pane: &'a Pane| Some((pane, selection.name(pane.meta.stream?)?.clone()));
        self.panes.of(slice).filter_map(named)
    }
}

/// Sums the records that `series` visits by source, and by the steps from a slice's start.
pub(super) fn uses_of_series<E>(
    slice: &Slice,
    step: Option<i64>,
    series: impl FnOnce(&mut dyn FnMut(Record<'_>)) -> Result<(), E>,
) -> Result<Vec<Use>, E> {
    let mut uses = BTreeMap::new();
    series(&mut |Record { source, counts, .. }| {
        for (from, count, seen) in stretches(counts, slice, step) {
            let sum = uses.entry((source, from)).or_insert((0u64, seen));
            *sum = (sum.0.saturating_add(count), sum.1.union(seen));
        }
    })?;
    let used = |((source, from), (count, seen))| Use { source, from, count, seen: Some(seen) };
    Ok(uses.into_iter().map(used).collect())
}

/// Sums counts by the steps from a slice's start. It gives each step's start, sum and times.
fn stretches<'a>(
    mut counts: &'a [(i64, u64)],
    slice: &'a Slice,
    step: Option<i64>,
) -> impl Iterator<Item = (i64, u64, Seen)> {
    std::iter::from_fn(move || {
        let (first, start) = (counts.first()?.0, slice.times.start);
        let from = step.map_or(start, |step| first - (first - start) % step);
        let is_within = |it: &&(i64, u64)| step.is_none_or(|step| it.0 < from + step);
        let own = counts.split_off(..counts.iter().take_while(is_within).count())?;
        let sum = own.iter().fold(0u64, |sum, it| sum.saturating_add(it.1));
        Some((from, sum, Seen { first, last: own.last()?.0 }))
    })
}

/// A word and its sums.
type Head = Option<(String, [u64; 2])>;

/// Words with their sums, a kind at a time.
pub struct Sums {
    past: Past,
    slices: (Slice, Option<Slice>),
    kinds: Vec<Kind>,
    open: Option<(Kind, Reader, Merge)>,
    /// The next word of history, and of the panes outside it.
    heads: [Head; 2],
}

impl Sums {
    /// Visits words that have a count until `visit` returns false, or there are no more.
    pub fn visit(&mut self, mut visit: impl FnMut(&str, [u64; 2]) -> bool) -> Result<(), RunError> {
        loop {
            let takes = match &self.heads {
                [Some(a), Some(b)] => [a.0 <= b.0, b.0 <= a.0],
                [None, None] => match self.open_next()? {
                    true => continue,
                    false => return Ok(()),
                },
                [a, b] => [a.is_some(), b.is_some()],
            };
            let (mut word, mut sums) = ("", [0u64; 2]);
            for (head, _) in self.heads.iter().zip(takes).filter(|it| it.1) {
                let Some((own, counts)) = head else { continue };
                (word, sums) = (own, [0, 1].map(|at| sums[at].saturating_add(counts[at])));
            }
            let goes_on = sums == [0, 0] || visit(word, sums);
            self.advance(takes)?;
            if !goes_on {
                return Ok(());
            }
        }
    }

    fn open_next(&mut self) -> Result<bool, RunError> {
        let Some(kind) = self.kinds.pop() else { return Ok(false) };
        let (first, second) = (&self.slices.0, self.slices.1.as_ref());
        let runs = |slice| Pane::runs(self.past.outside(slice).map(|(pane, _)| pane));
        let outside = Merge::new(&runs(first), &second.map(runs).unwrap_or_default())?;
        let reader = self.past.reader((first, second), Class::Token(kind), None)?;
        self.open = Some((kind, reader, outside));
        self.advance([true; 2]).map(|()| true)
    }

    fn advance(&mut self, takes: [bool; 2]) -> Result<(), RunError> {
        let Some((kind, reader, outside)) = &mut self.open else { return Ok(()) };
        let set = |head: &mut Head, next: Option<(&str, [u64; 2])>| {
            let mut text = head.take().map(|(text, _)| text).unwrap_or_default();
            *head = next.map(|(word, sums)| {
                word.clone_into(&mut text);
                (text, sums)
            });
        };
        if takes[0] {
            set(&mut self.heads[0], reader.next_sum()?);
        }
        if !takes[1] {
            return Ok(());
        }
        loop {
            let next = outside.next_sum()?;
            if next.as_ref().is_none_or(|it| self.past.tokenizer.kind(it.word.as_bytes()) == *kind)
            {
                set(&mut self.heads[1], next.map(|sum| (sum.word, sum.counts)));
                return Ok(());
            }
        }
    }
}
