//! Leaderboards: the head of each view's listing, kept from the words that each batch touches.

use super::{Cache, Filter, View};
use crate::rank::{Ranking, Row, Word, order};

/// The rows that a board always has, if there are that many words.
pub const BOARD_ROWS: usize = 100;
/// It keeps spare rows, so that words may drop out for a while before it needs a scan.
const ROWS_KEPT: usize = 4 * BOARD_ROWS;
/// Past this many challengers, a scan is as quick.
pub const MOST_CHALLENGERS: usize = 8192;

/// Exactly the first rows of the cache's listing of words from all sources.
#[derive(Clone, Debug, Default)]
pub struct Board {
    pub rows: Vec<Row>,
    /// Whether there are more words than these.
    pub cut: bool,
}

impl Board {
    pub fn scan(cache: &Cache, view: View, filter: &Filter) -> Self {
        let mut ranking = Ranking::new(Some(ROWS_KEPT + 1));
        cache.scan(|word, entry| {
            let count = cache.sum(entry, view, None);
            if ranking.wants(count) && filter.shows(word) {
                ranking.offer(word, count);
            }
        });
        Self::from_sorted(ranking.finish(), false)
    }

    /// Whether a word with this count is listed no later than the last row.
    #[inline]
    pub fn reaches(&self, word: &str, count: u64) -> bool {
        let last = self.rows.last().filter(|_| self.cut);
        last.is_none_or(|last| order((word, count), (&last.0, last.1)).is_le())
    }

    /// The board after a change. `challengers` has every word that rose and [`Self::reaches`] it.
    pub fn update(
        &self,
        mut challengers: Vec<Word>,
        cache: &Cache,
        view: View,
        filter: &Filter,
    ) -> Self {
        if challengers.len() >= MOST_CHALLENGERS {
            return Self::scan(cache, view, filter);
        }
        challengers.extend(self.rows.iter().map(|row| row.0.clone()));
        challengers.sort_unstable();
        challengers.dedup();
        let mut ranking = Ranking::new(None);
        for word in &challengers {
            let count = cache.count(word, view, None);
            // Below the old last row there may be untouched words that the board knows nothing of.
            if self.reaches(word, count) {
                ranking.offer(word, count);
            }
        }
        let board = Self::from_sorted(ranking.finish(), self.cut);
        if board.cut && board.rows.len() < BOARD_ROWS {
            Self::scan(cache, view, filter)
        } else {
            board
        }
    }

    /// The first `n` rows, if the board knows them.
    pub fn top(&self, n: usize) -> Option<&[Row]> {
        self.rows.get(..n).or((!self.cut).then_some(&self.rows))
    }

    fn from_sorted(mut rows: Vec<Row>, cut: bool) -> Self {
        let cut = cut || rows.len() > ROWS_KEPT;
        rows.truncate(ROWS_KEPT);
        Self { rows, cut }
    }
}
