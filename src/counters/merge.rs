//! Moves runs into and out of the cache.

use std::sync::Arc;

use super::board::MOST_CHALLENGERS;
use super::{Counters, Pane, View};
use crate::rank::Word;
use crate::source::SourceId;
use crate::store::{Block, BlockReader, Store, StoreError};
use crate::tally::Example;

/// A record takes at least this many bytes of a block.
const LEAST_RECORD_BYTES: usize = 6;
/// How many blocks go in between two looks at the budget.
const ROUND_BLOCKS: usize = 24;
/// Less than this is not worth another thread.
const BLOCKS_PER_THREAD: usize = 4;

/// A block, and where its counts go.
struct Piece<'a> {
    block: Arc<Block>,
    source: SourceId,
    views: &'a [View],
    examples: &'a [Option<Arc<Example>>],
}

/// For each view, the words that may now be on its board.
type Challengers = Vec<Vec<Word>>;

impl Counters {
    /// Adds a pane to those of `views` that are live. `examples` is empty, or in the run's order.
    pub(super) fn add_to_cache(
        &mut self,
        store: &Store,
        pane: &Pane,
        views: &[View],
        mut examples: &[Option<Arc<Example>>],
    ) -> Result<(), StoreError> {
        let mut next = pane.run.block_after(store, None)?;
        while next.is_some() && views.iter().any(|&view| self.cache.is_live(view)) {
            let mut round = Vec::new();
            while let Some(block) = next.take_if(|_| round.len() < ROUND_BLOCKS) {
                next = pane.run.block_after(store, Some(&block))?;
                let own;
                (own, examples) = examples.split_at(block.records.min(examples.len()));
                round.push(Piece { block, source: pane.label.source, views, examples: own });
            }
            self.add_round(&round)?;
        }
        Ok(())
    }

    /// Returns whether the view's counts are still exact.
    pub(super) fn subtract_from_cache(
        &self,
        store: &Store,
        pane: &Pane,
        view: View,
    ) -> Result<bool, StoreError> {
        let mut previous = None;
        while let Some(block) = pane.run.block_after(store, previous.as_deref())? {
            let mut reader = BlockReader::default();
            while reader.advance(&block.data)? {
                if !self.cache.subtract(reader.text()?, pane.label.source, view, reader.count) {
                    return Ok(false);
                }
            }
            previous = Some(block);
        }
        Ok(true)
    }

    fn add_round(&mut self, round: &[Piece<'_>]) -> Result<(), StoreError> {
        self.cache
            .make_room(round.iter().map(|piece| piece.block.data.len() / LEAST_RECORD_BYTES).sum());
        let threads = (round.len() / BLOCKS_PER_THREAD).clamp(1, self.threads);
        let this = &*self;
        let found: Vec<_> = std::thread::scope(|scope| {
            let mut shares = round.chunks(round.len().div_ceil(threads));
            let own = shares.next().unwrap_or_default();
            let others: Vec<_> =
                shares.map(|share| scope.spawn(move || this.add_pieces(share))).collect();
            let own = this.add_pieces(own);
            let join = |other: std::thread::ScopedJoinHandle<'_, _>| {
                other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            others.into_iter().map(join).chain([own]).collect()
        });
        for challengers in found {
            for (all, more) in self.challengers.iter_mut().zip(challengers?) {
                all.extend(more.into_iter().take(MOST_CHALLENGERS.saturating_sub(all.len())));
            }
        }
        Ok(())
    }

    fn add_pieces(&self, pieces: &[Piece<'_>]) -> Result<Challengers, StoreError> {
        let mut challengers = vec![Vec::new(); self.boards.len()];
        for piece in pieces {
            let views: Vec<_> =
                piece.views.iter().copied().filter(|&view| self.cache.is_live(view)).collect();
            let (mut reader, mut examples) = (BlockReader::default(), piece.examples.iter());
            while reader.advance(&piece.block.data)? {
                let word = reader.text()?;
                self.cache.add(word, piece.source, &views, reader.count, |entry| {
                    if let Some(Some(example)) = examples.next() {
                        entry.example = Some(example.clone());
                    }
                    for &view in &views {
                        if self.boards[view.0].reaches(word, self.cache.sum(entry, view, None))
                            && challengers[view.0].len() < MOST_CHALLENGERS
                            && self.words.shows(word)
                        {
                            challengers[view.0].push(word.into());
                        }
                    }
                });
            }
        }
        Ok(challengers)
    }
}
