//! What a client should know of the answers about a scope.

use bytesize::ByteSize;

use super::answer::{Covered, Reach, SpanEdges};
use super::counts::Counts;
use super::error::QueryError;
use super::request::Scope;
use super::scope;
use super::span::{self, Kept, Span};
use crate::history::{Amount, Class};
use crate::model::window::{label, rfc3339};
use crate::model::{BACKLOG, HOUR, MINUTE, Slice};

/// Less unread text than this is only the ordinary lag of a busy log.
const NOTABLE_LAG_BYTES: u64 = 4 << 20;

pub fn reach(counts: &dyn Counts, scope: &Scope) -> Result<Reach, QueryError> {
    let (catalog, now) = (counts.catalog(), counts.timeline().now);
    let (slice, covered) = (scope::slice(counts, scope)?, Covered::from(&catalog.coverage));
    let (kept, mut notes) = (counts.kept(&slice), covered.caveats(scope, now));
    let span = span::of(counts, scope, &kept)?;
    if let Some(span) = &span {
        notes.extend(of_span(span, &kept, counts));
    }
    if (span.is_some() || scope.window.is_some()) && !slice.times.is_empty() {
        let start = span.as_ref().map_or(Some(i64::MIN), |span| span.asked.0);
        let start = start.map(|start| start.max(slice.times.start));
        notes.extend(of_start(start, slice.times.end, &of_streams(kept, &slice, counts)?, counts));
        let is_open = span.as_ref().is_none_or(|span| span.asked.1 > now);
        notes.extend(of_leap(slice.times.start, counts).filter(|_| is_open && start.is_some()));
    } else if span.as_ref().is_some_and(|span| span.asked.0 > Some(now)) {
        notes.push("the span begins in the future".into());
    }
    if slice.stream.as_ref().is_some_and(|glob| !catalog.streams.any(|name| glob.matches(name))) {
        notes.push(match catalog.streams.is_full() {
            true => "no stream has such a name; past the limit on names, streams count as (other streams)",
            false => "no stream has such a name; `wordtide streams` lists them, and * matches any part of one",
        }.into());
    }
    if scope.is_of_messages() {
        notes.extend(of_messages(&slice, counts));
    }
    notes.extend(of_lag(&slice, counts));
    let edges =
        |span: Span| SpanEdges { since: rfc3339(span.times.start), until: rfc3339(span.times.end) };
    Ok(Reach { covered, span: span.map(edges), notes })
}

fn of_span(span: &Span, kept: &Kept, counts: &dyn Counts) -> Vec<String> {
    let (Span { asked: (start, end), times }, timeline) = (span, counts.timeline());
    let mut notes = Vec::new();
    if start.is_none_or(|start| start < kept.since) && kept.first_text < kept.since
        || *end <= kept.since
    {
        let reason = match timeline.keep() {
            0 => "a fleet keeps twice its longest window".into(),
            keep => format!("--keep is {}", length(keep)),
        };
        let since = rfc3339(kept.since);
        notes.push(format!(
            "history begins at {since} ({reason}); earlier text is only in the totals"
        ));
    }
    notes.extend(of_widening(span, kept, timeline.now));
    let upgraded = counts.catalog().coverage.history_since;
    notes.extend(upgraded.filter(|&since| times.start < since).map(|since| {
        format!(
            "history is complete only since {}, the last commit before the upgrade; most earlier text is only in the totals",
            rfc3339(since)
        )
    }));
    notes
}

/// Says so if an edge that was asked for had to move out to a whole step.
fn of_widening(
    Span { asked: (start, end), times }: &Span,
    kept: &Kept,
    now: i64,
) -> Option<String> {
    let moved_start = start.filter(|&start| start > times.start);
    let moved_end = Some(*end).filter(|&end| end <= now && end < times.end);
    let moved = moved_start.or(moved_end).filter(|_| !times.is_empty())?;
    let from = start.map(|_| format!(" from {}", rfc3339(times.start))).unwrap_or_default();
    Some(format!(
        "the span was widened to run{from} to {}, as history is kept by the {} there",
        if *end > now { "now".into() } else { rfc3339(times.end) },
        if kept.step(moved) == HOUR { "hour" } else { "minute" }
    ))
}

/// Narrows when the counts begin to the streams of a slice.
fn of_streams(kept: Kept, slice: &Slice, counts: &dyn Counts) -> Result<Kept, QueryError> {
    if slice.stream.is_none() {
        return Ok(kept);
    }
    let totals = Slice { times: Slice::TOTALS.times, is_span: true, ..slice.clone() };
    let (mut first_text, mut has_timeless) = (counts.catalog().coverage.created, false);
    counts.series(
        &totals,
        (Class::Amount, Some(Amount::LINES.name())),
        &mut |record| match record.counts.first() {
            Some(&(time, _)) if time > BACKLOG => first_text = first_text.min(time),
            _ => has_timeless = true,
        },
    )?;
    // Text without a time either had none, or is older than history.
    let is_older = has_timeless && kept.first_text < kept.since;
    let first_text = if is_older { kept.first_text } else { first_text };
    Ok(Kept { first_text, has_undated: kept.has_undated && has_timeless, ..kept })
}

/// What is missing from the beginning of a window or a span. One without a `start` begins with the
/// counts.
fn of_start(start: Option<i64>, end: i64, kept: &Kept, counts: &dyn Counts) -> Option<String> {
    let (created, now) = (counts.catalog().coverage.created, counts.timeline().now);
    let undated = "what files held at the first start is only in the totals where it has no timestamps, or future ones (see --timezone)";
    if kept.first_text > start.unwrap_or(end - 1) {
        let (first, age) = (rfc3339(kept.first_text), length((now - kept.first_text).max(1)));
        let rest = if kept.has_undated { format!("; {undated}") } else { String::new() };
        Some(format!(
            "this span is not fully covered: the counts begin at {first}, {age} ago{rest}"
        ))
    } else {
        (kept.has_undated && Some(created) > start)
            .then(|| format!("this span is not fully covered: {undated} ({})", rfc3339(created)))
    }
}

/// What a leap of the clock has taken from a window, or from a span up to now, that begins at `start`.
fn of_leap(start: i64, counts: &dyn Counts) -> Option<String> {
    let timeline = counts.timeline();
    let leap = timeline.last_leap.as_ref().filter(|leap| leap.end > start)?;
    Some(format!(
        "this span is not fully covered: {} ago the clock leapt ahead by {}, or the machine slept, so earlier text counts as that much older",
        length((timeline.now - leap.end).max(1)),
        length(leap.end - leap.start),
    ))
}

fn of_messages(slice: &Slice, counts: &dyn Counts) -> Vec<String> {
    let coverage = &counts.catalog().coverage;
    let since =
        coverage.messages_since.filter(|&it| it > coverage.created && it > slice.times.start);
    let mut notes = Vec::from_iter(
        since.map(|since| format!("messages have been counted only since {}", rfc3339(since))),
    );
    let mut streams = counts.no_logs();
    streams.retain(|(source, name)| {
        slice.has_source(*source) && slice.stream.as_ref().is_none_or(|glob| glob.matches(name))
    });
    if let Some(((_, first), others)) = streams.split_first() {
        let others =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        notes.push(format!(
            "nearly every line is unique in the stream {}{others}, so only lines with a level count as messages there",
            first.escape_default()
        ));
    }
    notes
}

fn of_lag(slice: &Slice, counts: &dyn Counts) -> Option<String> {
    let coverage = &counts.catalog().coverage;
    let is_chosen = |name: &str| coverage.source_id(name).is_some_and(|id| slice.has_source(id));
    let mut readers = counts.readers();
    readers.retain(|name, _| is_chosen(name));
    let bytes: u64 = readers.values().map(|reader| reader.lag_bytes).sum();
    (bytes >= NOTABLE_LAG_BYTES || readers.values().any(|reader| reader.is_catching_up))
        .then(|| format!("{} is still to be read, and is not in this answer yet", ByteSize(bytes)))
}

/// A length of time, rounded down to a unit that suits it.
fn length(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{seconds}s"),
        120..7200 => label(seconds / MINUTE * MINUTE),
        7200..172_800 => label(seconds / HOUR * HOUR),
        _ => format!("{}d", seconds / (24 * HOUR)),
    }
}
