//! Adds up existing counts, as Spark's `reduceByKey(add)` does.

use std::sync::Arc;

use indicatif::ProgressBar;

use super::counts::Words;
use super::pairs::read_pairs_into;
use super::sort::run_of_words;
use super::{FileCounts, Input, Memory, OfflineError, PairsError};
use crate::query::Filter;
use crate::run::{Merge, Run, RunError};
use crate::tally::Sums;
use crate::text::{Problem, TextRules};
use crate::token::{ByKind, LONGEST_TOKEN};

/// A table is spilled when it takes this part of its worker's share. It may just have doubled, and
/// sorting it takes as much again.
const TABLES_IN_A_SHARE: usize = 4;

/// What one worker has added up.
#[derive(Default)]
struct Share {
    sums: Sums,
    /// The sum of all that is in `sums`. While that fits, so does each word's.
    total: u64,
    runs: Vec<Arc<Run>>,
    tokens: ByKind,
}

/// Labels play no part.
pub fn sum_pairs(
    (inputs, rules): (&[Input], &Arc<TextRules>),
    filter: &Filter,
    (workers, memory): (usize, &Arc<Memory>),
    progress: &ProgressBar,
) -> Result<FileCounts, OfflineError> {
    let (lexicon, workers) = (&filter.lexicon, memory.workers(workers));
    let most_bytes = memory.stage_bytes().min(memory.share(workers) / TABLES_IN_A_SHARE);
    let spill = |share: &mut Share| {
        let counts = share.sums.take(lexicon.clone()).sum([]);
        share.runs.push(run_of_words(memory, counts.iter().map(|it| (it.word, it.count)))?);
        share.total = 0;
        Ok::<_, RunError>(())
    };
    let shares = (0..workers).map(|_| Share::default()).collect();
    let outcome = read_pairs_into(shares, (inputs, rules, progress), |share, pair, position| {
        let (word, count) = (pair.word.as_bytes(), pair.count);
        if word.len() > LONGEST_TOKEN {
            position.input.origin.report(Problem::LongToken);
        } else if count > 0 && !lexicon.stops(word) {
            if share.total.checked_add(count).is_none() || share.sums.bytes() > most_bytes {
                spill(share)?;
            }
            let tokens = &mut share.tokens[lexicon.tokenizer.kind(word)];
            (*tokens, share.total) = (tokens.saturating_add(count), share.total + count);
            share.sums.add(&pair.word, count);
        }
        Ok(())
    });
    progress.finish_and_clear();
    let mut shares = outcome?;

    let mut tokens = ByKind::default();
    shares.iter().for_each(|share| tokens.merge(&share.tokens));
    let total = shares.iter().try_fold(0u64, |sum, share| sum.checked_add(share.total));
    let words = if total.is_some() && shares.iter().all(|share| share.runs.is_empty()) {
        let mut sums = shares.iter_mut().map(|share| share.sums.take(lexicon.clone()));
        sums.next().map_or(Words::Runs(Vec::new()), |first| Words::Sums(first.sum(sums)))
    } else {
        shares.iter_mut().try_for_each(spill)?;
        let runs: Vec<_> = shares.into_iter().flat_map(|share| share.runs).collect();
        // One word's sum can overflow only if that of all the words of its kind does.
        if crate::token::Kind::ALL.into_iter().any(|kind| tokens[kind] == u64::MAX) {
            check_sums(&runs)?;
        }
        Words::Runs(runs)
    };
    Ok(FileCounts::new(words, tokens, Default::default(), None, rules, filter, memory))
}

fn check_sums(runs: &[Arc<Run>]) -> Result<(), OfflineError> {
    let (mut merge, mut sum) = (Merge::each(runs.into(), "")?, 0);
    while let Some(word) = merge.next_terms(|term| sum += u128::from(term.count))? {
        if std::mem::take(&mut sum) > u64::MAX.into() {
            return Err(PairsError::Overflow(word.into()).into());
        }
    }
    Ok(())
}
