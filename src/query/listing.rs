//! Counts and listings: from the cache where it is exact, and from the runs where it is not.

use std::ops::Range;
use std::sync::Arc;

use super::{QueryError, Scope, resolve};
use crate::counters::{Counters, Filter, Slice, View};
use crate::engine::{Ledger, Passage};
use crate::rank::{Ranking, Row, Word};
use crate::store::{Merge, Run, Store, StoreError};

/// Past this many words, one pass over the runs is quicker than looking each one up.
const MOST_LOOKUPS: usize = 256;

/// The view that has exactly this slice's counts, if the cache has one.
pub fn exact_view(counters: &Counters, slice: &Slice) -> Option<View> {
    slice.view.filter(|&view| counters.cache.is_exact(view))
}

pub fn cached_count(counters: &Counters, slice: &Slice, word: &str) -> Option<u64> {
    let settled = counters.cache.count(word, exact_view(counters, slice)?, slice.source);
    Some(settled.saturating_add(counters.held.count(word, slice)))
}

pub fn count(ledger: &Ledger, scope: &Scope, word: &str) -> Result<u64, QueryError> {
    let counters = ledger.counters.read();
    let slice = resolve::slice(ledger, &counters.timeline, scope)?;
    if let Some(count) = cached_count(&counters, &slice, word) {
        return Ok(count);
    }
    let runs = counters.runs(&slice);
    drop(counters);
    Ok(look_up(&ledger.store, &runs, word)?)
}

pub fn top(
    ledger: &Ledger,
    scope: &Scope,
    filter: &Filter,
    n: usize,
) -> Result<Vec<Row>, QueryError> {
    let counters = ledger.counters.read();
    let slice = resolve::slice(ledger, &counters.timeline, scope)?;
    if let Some(view) = exact_view(&counters, &slice) {
        return Ok(counters.top(&slice, view, filter, n));
    }
    let (contenders, runs) = (contenders(&counters, &slice, filter, n), counters.runs(&slice));
    drop(counters);
    let Some(words) = contenders else { return Ok(rank_runs(&ledger.store, &runs, filter, n)?) };
    let mut ranking = Ranking::new(Some(n));
    for word in &words {
        ranking.offer(word, look_up(&ledger.store, &runs, word)?);
    }
    Ok(ranking.finish())
}

/// The first `n` words of a window that has closed.
pub fn closed_window(
    ledger: &Ledger,
    passage: &Passage,
    times: Range<i64>,
    n: usize,
) -> Result<Vec<Row>, QueryError> {
    let panes = passage.panes.iter().filter(|pane| times.contains(&pane.label.from));
    let runs: Vec<_> = panes.map(|pane| pane.run.clone()).collect();
    Ok(rank_runs(&ledger.store, &runs, &Filter::words(ledger.plan.lexicon.clone()), n)?)
}

fn rank_runs(
    store: &Store,
    runs: &[Arc<Run>],
    filter: &Filter,
    n: usize,
) -> Result<Vec<Row>, StoreError> {
    let mut ranking = Ranking::new(Some(n));
    Merge::new(store, runs, &[])?.for_each(store, |sum| {
        if ranking.wants(sum.counts[0]) && filter.shows(sum.word) {
            ranking.offer(sum.word, sum.counts[0]);
        }
    })?;
    Ok(ranking.finish())
}

pub fn distinct(ledger: &Ledger, scope: &Scope, filter: &Filter) -> Result<u64, QueryError> {
    let counters = ledger.counters.read();
    let slice = resolve::slice(ledger, &counters.timeline, scope)?;
    let mut distinct = 0;
    if let Some(view) = exact_view(&counters, &slice) {
        let cache = &counters.cache;
        cache.scan(|word, entry| {
            distinct += u64::from(cache.sum(entry, view, slice.source) > 0 && filter.shows(word))
        });
        let only_held =
            |word: &str| cache.count(word, view, slice.source) == 0 && filter.shows(word);
        return Ok(distinct
            + counters.held.rows(&slice).filter(|(word, _)| only_held(word)).count() as u64);
    }
    let runs = counters.runs(&slice);
    drop(counters);
    Merge::new(&ledger.store, &runs, &[])?
        .for_each(&ledger.store, |sum| distinct += u64::from(filter.shows(sum.word)))?;
    Ok(distinct)
}

/// The only words that can be among the first `n` totals, if the cache's bounds leave just a few.
fn contenders(counters: &Counters, slice: &Slice, filter: &Filter, n: usize) -> Option<Vec<Word>> {
    let view = slice.view.filter(|&view| view == View::TOTALS && n < MOST_LOOKUPS)?;
    let bounds = counters.top(slice, view, filter, MOST_LOOKUPS);
    // The nth count is at least the nth lower bound, and no count exceeds its bound by more than
    // the slack. A word that is not cached has the bound zero.
    let least = bounds
        .get(n.checked_sub(1)?)?
        .1
        .checked_sub(counters.cache.slack())
        .filter(|&least| least > 0)?;
    let words: Vec<_> =
        bounds.into_iter().take_while(|row| row.1 >= least).map(|row| row.0).collect();
    (words.len() < MOST_LOOKUPS).then_some(words)
}

fn look_up(store: &Store, runs: &[Arc<Run>], word: &str) -> Result<u64, StoreError> {
    runs.iter().try_fold(0u64, |sum, run| {
        Ok(sum.saturating_add(run.get(store, word)?.map_or(0, |found| found.0)))
    })
}

/// Every word of a scope as of one moment, a page at a time, in the order of the words' bytes.
pub struct Export {
    merge: Merge,
    filter: Filter,
}

impl Export {
    const PAGE_BYTES: usize = 256 << 10;

    pub fn begin(ledger: &Ledger, scope: &Scope) -> Result<Self, QueryError> {
        let filter = resolve::filter(ledger, scope, None)?;
        let counters = ledger.counters.read();
        let runs = counters.runs(&resolve::slice(ledger, &counters.timeline, scope)?);
        drop(counters);
        Ok(Self { merge: Merge::new(&ledger.store, &runs, &[])?, filter })
    }

    /// An empty page is the end.
    pub fn page(&mut self, ledger: &Ledger) -> Result<Vec<Row>, QueryError> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while bytes < Self::PAGE_BYTES
            && let Some(sum) = self.merge.next(&ledger.store)?
        {
            if self.filter.shows(sum.word) {
                bytes += sum.word.len() + size_of::<Row>();
                rows.push((sum.word.into(), sum.counts[0]));
            }
        }
        Ok(rows)
    }
}
