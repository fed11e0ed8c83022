//! The question "what changed?", by message.

mod fleet;
mod gather;
mod row;
mod stored;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gather::Names;
pub use row::{Change, WHOLE_STREAM};
pub use stored::{StoredMessages, is_current};

use super::QueryError;
use crate::model::window::{label, rfc3339};
use crate::model::{MINUTE, Severity};
use crate::text::message::{Messages, NO_TEXT, is_log, pattern_of};
use crate::trend::{self, Cell, Direction, Finding, Pair};

/// So many keys of a message are looked up in older history.
const KEYS_RECALLED: usize = 16;
/// So many changes are looked up there together.
const RECALLED_AT_ONCE: usize = 32;

/// It takes a message's stored key, a stream, and some of their cells.
pub type VisitCells<'a> = dyn FnMut(&str, &Arc<str>, &[Cell]) + 'a;

/// An event, and where it is in finished files.
pub struct Sample {
    pub text: String,
    pub place: Option<(String, u64)>,
}

/// Messages by stream and time: all that the question needs of a daemon, a fleet or finished files.
pub trait MessageCounts {
    /// The seconds by which counts are kept at a time.
    fn step(&self, time: i64) -> i64;

    /// No dated event is earlier than this.
    fn first_time(&self) -> i64;

    /// The most memory that the cells of one question may take.
    fn most_bytes(&self) -> usize;

    /// Visits the cells of some keys, or of all, in any order.
    fn visit(
        &self,
        times: Range<i64>,
        keys: Option<&[&str]>,
        visit: &mut VisitCells<'_>,
    ) -> Result<(), QueryError>;

    /// What joins keys into messages.
    fn messages(&self) -> &Messages;

    /// An event with one of some keys, if possible of this stream and these times.
    fn example(
        &self,
        keys: &[&str],
        stream: &str,
        times: Range<i64>,
    ) -> Result<Option<Sample>, QueryError>;

    /// False for a stream that is no log, such as prose.
    fn is_log(&self, stream: &str) -> bool;

    /// Narrows a cell to where its first and last events are likely to be, if those are not kept.
    fn refine(&self, _cell: &mut Cell) {}

    /// A second as precisely as it is known, rounded down for a rise and up for a fall.
    fn round(&self, second: i64, _direction: Direction) -> i64 {
        second
    }

    /// False while so much is still to be read that a silence means nothing.
    fn is_current(&self) -> bool {
        true
    }
}

/// What is asked about.
#[derive(Clone, Debug)]
pub struct Asked {
    pub window: Range<i64>,
    /// The window's length, which it falls short of if the text ends within it.
    pub length: i64,
    /// What it is compared with, if not with all that came before it.
    pub baseline: Option<Baseline>,
    pub severity: Option<Severity>,
    pub n: usize,
}

#[derive(Clone, Debug)]
pub enum Baseline {
    /// An earlier span of the same streams.
    Earlier(Range<i64>),
    /// Another text. Times are then only places in the two texts.
    Text(Range<i64>),
}

/// The first changes of a window, before they are made into rows.
pub struct Found {
    pub findings: Vec<Finding>,
    names: Names,
    asked: Asked,
}

pub fn find_changes(counts: &dyn MessageCounts, asked: &Asked) -> Result<Found, QueryError> {
    let is_wanted = |it: &Finding| {
        asked.severity.is_none_or(|least| it.severity >= least)
            && (it.direction.is_rise() || counts.is_current())
    };
    let (mut findings, names) = match &asked.baseline {
        Some(baseline) => against(counts, asked, baseline)?,
        None => {
            let (history, names) = gather::history(counts, &asked.window, asked.length)?;
            if history.slots.len() < 2 {
                return Err(QueryError::NoBaseline(label(asked.length)));
            }
            let mut findings = trend::changes(&history);
            findings.retain(is_wanted);
            (recall(counts, findings, &names, history.slots[0].start, asked)?, names)
        }
    };
    findings.retain(is_wanted);
    findings.truncate(asked.n);
    Ok(Found { findings, names, asked: asked.clone() })
}

/// Checks the rises against all history before `start`, until there are enough rows.
fn recall(
    counts: &dyn MessageCounts,
    findings: Vec<Finding>,
    names: &Names,
    start: i64,
    asked: &Asked,
) -> Result<Vec<Finding>, QueryError> {
    let mut kept = Vec::new();
    for batch in findings.chunks(RECALLED_AT_ONCE) {
        let rises = batch.iter().filter(|it| it.direction.is_rise());
        let mut keys: Vec<_> =
            rises.flat_map(|it| names.keys_of(it).into_iter().take(KEYS_RECALLED)).collect();
        keys.sort_unstable();
        keys.dedup();
        let mut older = vec![BTreeMap::<i64, Cell>::new(); batch.len()];
        counts.visit(i64::MIN..start, Some(&keys), &mut |key, stream, cells| {
            let (message, stream) =
                (names.message_of(key), names.streams.binary_search(stream).ok());
            for (it, older) in
                batch.iter().zip(&mut older).filter(|(it, _)| Some(it.message) == message)
            {
                // Pods come and go, so a stream that is not among the present ones may be any.
                if it.direction == Direction::New
                    || stream.is_none_or(|at| it.streams.contains(&at))
                {
                    for &cell in cells {
                        let minute = older.entry(cell.first.div_euclid(MINUTE));
                        minute.and_modify(|sum| sum.merge(cell)).or_insert(cell);
                    }
                }
            }
        })?;
        kept.extend(batch.iter().cloned().zip(older).filter_map(|(it, older)| {
            let older: Vec<_> = older.into_values().collect();
            if it.direction.is_rise() { trend::recall(it, &older, &asked.window) } else { Some(it) }
        }));
        if kept.len() >= asked.n {
            break;
        }
    }
    trend::rank(&mut kept);
    Ok(kept)
}

fn against(
    counts: &dyn MessageCounts,
    Asked { window, .. }: &Asked,
    baseline: &Baseline,
) -> Result<(Vec<Finding>, Names), QueryError> {
    let (Baseline::Earlier(before) | Baseline::Text(before)) = baseline;
    let read = |times: &Range<i64>| {
        gather::read(counts, times.clone(), |_| times.clone(), counts.most_bytes())?
            .ok_or(QueryError::TooManyMessages)
    };
    // The spans may overlap, so the baseline's cells are moved out of the way.
    let mut found = read(before)?;
    let cells = found.iter_mut().flat_map(|it| &mut it.cells);
    cells.for_each(|cell| (cell.first, cell.last) = (i64::MIN, i64::MIN));
    if found.is_empty() {
        return Err(QueryError::EmptyBaseline);
    }
    found.extend(read(window)?);
    gather::keep_logs(&mut found, counts)?;
    let (names, series) = Names::of(found, counts.messages());
    let pair = |series: &trend::Series| {
        let (old, own) =
            series.cells.split_at(series.cells.partition_point(|it| it.first == i64::MIN));
        let [count, baseline] = [own, old].map(|cells| cells.iter().map(|cell| cell.count).sum());
        let first = own.first().map_or(window.start, |cell| cell.first);
        Pair { message: series.message, stream: series.stream, count, baseline, first }
    };
    let times = matches!(baseline, Baseline::Earlier(_))
        .then(|| (window.end - window.start) as f64 / (before.end - before.start) as f64);
    let pairs: Vec<_> = series.iter().map(pair).collect();
    // In prose, nearly every line is unique, and so new.
    let (events, all) =
        pairs.iter().fold((0, 0), |(own, all), it| (own + it.count, all + it.count + it.baseline));
    let messages = pairs.chunk_by(|a, b| a.message == b.message);
    let new = messages.filter(|own| own.iter().all(|pair| pair.baseline == 0)).count() as u64;
    let is_new_error =
        |it: &Pair| it.baseline == 0 && names.severities[it.message] >= Severity::Error;
    let may_be_a_build = is_log(events, new) && pairs.iter().any(is_new_error);
    if !is_log(all, names.messages.len() as u64) && 2 * new > events && !may_be_a_build {
        return Err(QueryError::NoMessages);
    }
    let mut findings = trend::compare(&pairs, &names.severities, times);
    // A line that is only a level or a rule, as build tools print between others, says nothing.
    let has_words = |pattern: &str| pattern != NO_TEXT && pattern.contains(char::is_alphabetic);
    let is_mute = |it: &Finding| !names.keys_of(it).iter().any(|key| has_words(pattern_of(key)));
    findings.sort_by_cached_key(|it| times.is_none() && is_mute(it));
    Ok((findings, names))
}

impl Found {
    pub fn rows(&self, counts: &dyn MessageCounts) -> Result<Vec<Change>, QueryError> {
        let Self { names, asked: Asked { window, baseline, .. }, .. } = self;
        let row = |it: &Finding| {
            let (since, times) = match baseline {
                None => (Some(it.since), it.since..window.end),
                Some(Baseline::Earlier(_)) if it.count > 0 => (Some(it.since), window.clone()),
                Some(Baseline::Earlier(before)) => (Some(window.start), before.clone()),
                Some(Baseline::Text(before)) => {
                    (None, if it.count > 0 { window } else { before }.clone())
                }
            };
            let sample =
                counts.example(&names.keys_of(it), &names.streams[it.streams[0]], times)?;
            let (example, place) = sample.map(|it| (it.text, it.place)).unzip();
            let (file, line) = place.flatten().unzip();
            Ok(Change {
                message: if it.is_whole_stream {
                    WHOLE_STREAM
                } else {
                    &names.messages[it.message]
                }
                .into(),
                change: it.direction,
                severity: it.severity,
                since: since.map(|since| rfc3339(counts.round(since, it.direction))),
                streams: it
                    .streams
                    .iter()
                    .map(|&stream| names.streams[stream].to_string())
                    .collect(),
                count: it.count,
                total: it.total,
                expected: it.expected,
                score: it.score,
                example,
                line,
                file,
            })
        };
        self.findings.iter().map(row).collect()
    }
}
