//! Lines a partly rewritten file up with the text that it held, to find what is new in it.

use std::fs::File;
use std::io;
use std::ops::Range;

use super::evidence::{self, Evidence, Variety};
use crate::input::CHUNK_BYTES;
use crate::input::tail::bytes;
use crate::input::tail::fingerprint::{Fingerprint, LAST_BYTES, Mark, WINDOW, hash};
use crate::input::tail::unpack::HEAD_BYTES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alignment {
    pub change: Change,
    /// New text among the old, which may be empty.
    pub inserted: Range<u64>,
    /// Where the old text ends. All that follows is new.
    pub resume: u64,
    /// What the text that stayed is like.
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Text was added before a closing bracket or tag, and no word was lost.
    Reclosed,
    /// The last words were replaced, or text was put in front.
    Replaced,
    /// The beginning was cut off. Unless that is `checked`, less than half of the rest was sampled.
    Trimmed { checked: bool },
    /// It begins with the last few lines, which are undated and so could have been written again.
    Shortened { lines: usize },
    /// It changed between samples, so what is new there is known only roughly.
    Edited,
    /// It begins as it did, but too little stayed to call it the same text.
    Restarted,
}

/// How the text of `file`, which ends at `end`, derives from `old`, if it does.
pub fn line_up(file: &File, end: u64, old: &Fingerprint) -> io::Result<Option<Alignment>> {
    let last_start = old.end - old.last.len() as u64;
    let (mut front, mut differs_at, mut has_time) = (old.start, None, false);
    for mark in old.marks.iter().filter(|mark| mark.end <= end) {
        let Some(bytes) = mark.read_from(file)? else {
            differs_at = Some(mark.end);
            break;
        };
        (front, has_time) = (mark.end, has_time || evidence::has_time(&bytes));
    }
    // Lines of two runs can be equal but for their times.
    if !has_time && evidence::has_time(&before(file, front)?) {
        front = old.start;
    }
    if differs_at.is_none_or(|at| at > last_start)
        && let Some(alignment) = at_the_end(file, end, old)?
    {
        return Ok(Some(alignment));
    }
    if differs_at.is_none_or(|at| at > old.tail().start())
        && let Some(inserted) = find_insertion(file, old.tail(), end.saturating_sub(old.end))?
    {
        let evidence = evidence_before(file, inserted.start)?;
        return Ok(Some(Alignment { change: Change::Reclosed, inserted, resume: end, evidence }));
    }
    if let Some(tail) = find_end(file, end, old)?
        && let Some(alignment) = around_the_end(file, old, front, tail)?
    {
        return Ok(Some(alignment));
    }
    // A file that is only the beginning of the old text has not been rewritten.
    if front - old.start < LAST_BYTES as u64
        || differs_at.is_none() && (end < old.end || old.tail().is_in(file)?)
    {
        return Ok(None);
    }
    let resume = line_start(file, front)?;
    let evidence = evidence_before(file, front)?;
    let change = if is_mostly_kept(evidence, front - old.start, old) {
        Change::Edited
    } else {
        Change::Restarted
    };
    Ok(Some(Alignment { change, inserted: resume..resume, resume, evidence }))
}

/// For a change among the last bytes, which are known as they were.
fn at_the_end(file: &File, end: u64, old: &Fingerprint) -> io::Result<Option<Alignment>> {
    let (last, last_start) = (&old.last[..], old.end - old.last.len() as u64);
    let now = bytes::read(file, last_start, last.len() + 1)?;
    let mut same = last.iter().zip(&now).take_while(|(old, new)| old == new).count();
    let is_anchored =
        old.before_last.map_or(Ok(last_start == old.start), |mark| mark.is_in(file))?;
    if same == last.len() || !is_anchored {
        return Ok(None);
    }
    let cut_short = last_start + same as u64 >= end;
    let in_word = |bytes: &[u8], at: usize| bytes.get(at).is_some_and(|&byte| is_word(byte));
    while same > 0 && in_word(last, same - 1) && (in_word(last, same) || in_word(&now, same)) {
        same -= 1;
    }
    let (from, lost) = (last_start + same as u64, &last[same..]);
    if from == old.start {
        return Ok(None);
    }
    let evidence = evidence_before(file, from)?;
    let aligned =
        |change, inserted, resume| Ok(Some(Alignment { change, inserted, resume, evidence }));
    if let Some(until) = end.checked_sub(lost.len() as u64).filter(|&until| until > from) {
        let ending = bytes::read(file, until - 1, lost.len() + 1)?;
        if ending.get(1..) == Some(lost) && !(in_word(&ending, 0) && in_word(lost, 0)) {
            return aligned(Change::Reclosed, from..until, end);
        }
    }
    if !lost.iter().copied().any(is_word) {
        return aligned(Change::Reclosed, from..from, from);
    }
    let line = line_start(file, from)?;
    if cut_short || line <= old.start {
        return Ok(None);
    }
    let kept = is_mostly_kept(evidence, line - old.start, old);
    aligned(if kept { Change::Replaced } else { Change::Restarted }, line..line, line)
}

/// For a file in which the old text's end is now at `tail`, and its beginning stays up to `front`.
fn around_the_end(
    file: &File,
    old: &Fingerprint,
    front: u64,
    tail: Mark,
) -> io::Result<Option<Alignment>> {
    let (resume, mut back, mut differing) = (tail.end, tail.start(), None);
    let compared = tail.read_from(file)?.unwrap_or_default();
    let mut has_time = evidence::has_time(&compared);
    let mut checked = resume <= 2 * u64::from(tail.length);
    let start = bytes::find_text(file, 0, resume)?.unwrap_or(0);
    for &mark in old.marks.iter().rev() {
        let Some(moved) = shifted(mark, old.end, resume).filter(|it| it.start() >= start) else {
            break;
        };
        let Some(bytes) = moved.read_from(file)? else {
            differing = Some(mark);
            break;
        };
        checked |= moved.start() * 2 <= resume;
        (back, has_time) = (back.min(moved.start()), has_time || evidence::has_time(&bytes));
    }
    // Two runs can end in the same stack trace, so where there are times, one must have been compared.
    let kept = before(file, resume)?;
    let has_words = back < tail.start() || compared.iter().copied().any(is_word);
    if !has_time && evidence::has_time(&kept) || !has_words {
        return Ok(None);
    }
    let evidence = Evidence::of(&kept);
    let aligned = |change, inserted| Ok(Some(Alignment { change, inserted, resume, evidence }));
    let Some(differing) = differing else {
        return match resume.checked_sub(old.length()) {
            // A hole has been punched where its head was.
            _ if resume == old.end && start > old.start => {
                aligned(Change::Trimmed { checked: true }, 0..0)
            }
            _ if resume == old.end => Ok(None),
            None if evidence.variety == Variety::Short
                && !evidence.dated
                && checked
                && front == old.start =>
            {
                let lines = memchr::memchr_iter(b'\n', kept.trim_ascii_end()).count() + 1;
                aligned(Change::Shortened { lines }, 0..0)
            }
            _ if !evidence.is_distinctive() => Ok(None),
            Some(start) if resume > old.end => aligned(Change::Replaced, 0..start),
            _ => aligned(Change::Trimmed { checked }, 0..0),
        };
    };
    if !is_mostly_kept(evidence, front - old.start + resume - back, old) {
        return Ok(None);
    }
    let grown = resume.saturating_sub(old.end);
    let is_only_change = differing.start() == old.start
        || !old.marks.iter().any(|mark| (front + 1..differing.end).contains(&mark.end));
    if is_only_change && let Some(inserted) = find_insertion(file, differing, grown)? {
        return aligned(Change::Replaced, inserted);
    }
    let from = line_start(file, front)?.min(resume);
    // A file that shrank between two neighbouring samples has lost lines, and is taken to have gained none.
    let between = old.marks.iter().filter(|mark| (front + 1..differing.end).contains(&mark.end));
    let only_shrank = resume < old.end && between.count() == 0;
    // Every sample of the head covers the first line, so a changed header is enough to explain them.
    let in_header = front == old.start && differing.start() == old.start;
    let until = match line_start(file, back)?.max(from) {
        _ if only_shrank => from,
        until if in_header => line_end(file, from + grown)?.min(until),
        until => until,
    };
    aligned(Change::Edited, from..until)
}

/// Where `length` bytes have been put into the text that `mark` stands for, if that is all that
/// has happened to it, and no word was split.
fn find_insertion(file: &File, mark: Mark, length: u64) -> io::Result<Option<Range<u64>>> {
    let size = usize::from(mark.length);
    let front = bytes::read(file, mark.start(), size)?;
    let mut joined = bytes::read(file, mark.start() + length, size)?;
    if length == 0 || joined.len() < size || hash(&front) == mark.hash {
        return Ok(None);
    }
    let mut places = vec![];
    for at in 1..size {
        let is_between_words =
            |before: u8| !is_word(before) || !is_word(front[at]) && !is_word(joined[at]);
        let is_whole = is_between_words(front[at - 1]) && is_between_words(joined[at - 1]);
        joined[at - 1] = front[at - 1];
        if is_whole && hash(&joined) == mark.hash {
            places.push((front[at - 1] == b'\n', mark.start() + at as u64));
        }
    }
    Ok(places.into_iter().max().map(|(_, at)| at..at + length))
}

/// The longest sample of the old text's end that the file has, at the place where it has it.
fn find_end(file: &File, end: u64, old: &Fingerprint) -> io::Result<Option<Mark>> {
    let last = &old.last[..];
    let Some((_, all_but_last)) = last.split_last() else { return Ok(None) };
    // No more than the last line may have been kept.
    let head = bytes::read(file, 0, last.len())?;
    let mut lines = memchr::memchr_iter(b'\n', all_but_last).map(|at| &last[at + 1..]);
    let mut best =
        lines.find(|kept| head.starts_with(kept)).map(|it| Mark::of(it.len() as u64, it));
    let mut from = 0;
    while let Some(text) = bytes::find_text(file, from, end.min(old.end.saturating_mul(2)))? {
        let start = text.saturating_sub(WINDOW as u64);
        let block = bytes::read(file, start, WINDOW + CHUNK_BYTES)?;
        for found in memchr::memmem::find_iter(&block, last).map(|at| at + last.len()) {
            let resume = start + found as u64;
            let tail = old.tails.iter().rev().find_map(|&tail| shifted(tail, old.end, resume));
            let tail = tail.unwrap_or_else(|| Mark::of(resume, last));
            let bytes = found.checked_sub(tail.length.into()).map(|from| &block[from..found]);
            if bytes.is_some_and(|bytes| Mark::of(resume, bytes) == tail) {
                if tail.length == old.tail().length {
                    return Ok(Some(tail));
                }
                best = best.filter(|best| best.length >= tail.length).or(Some(tail));
            }
        }
        from = text + (CHUNK_BYTES - last.len()) as u64;
    }
    Ok(best)
}

/// Where a mark is if the offset `old_end` has moved to `new_end`, unless that is before the file.
fn shifted(mark: Mark, old_end: u64, new_end: u64) -> Option<Mark> {
    let end = new_end.checked_sub(old_end - mark.end).filter(|&end| end >= mark.length.into())?;
    Some(Mark { end, ..mark })
}

/// A program that starts again writes its banner again, but no dates and not most of its output.
fn is_mostly_kept(evidence: Evidence, kept: u64, old: &Fingerprint) -> bool {
    evidence.dated || evidence.is_distinctive() && kept * 2 >= old.length()
}

fn evidence_before(file: &File, end: u64) -> io::Result<Evidence> {
    before(file, end).map(|text| Evidence::of(&text))
}

/// Some of the text that leads up to `end`.
fn before(file: &File, end: u64) -> io::Result<Vec<u8>> {
    let from = end.saturating_sub(HEAD_BYTES as u64);
    Ok(bytes::after_last_run(&bytes::read(file, from, (end - from) as usize)?).to_vec())
}

/// The start of the line that holds `offset`, or `offset` itself in a very long line.
fn line_start(file: &File, offset: u64) -> io::Result<u64> {
    let from = offset.saturating_sub(HEAD_BYTES as u64);
    let before = bytes::read(file, from, (offset - from) as usize)?;
    let line = memchr::memrchr(b'\n', &before).map(|at| from + at as u64 + 1);
    Ok(line.unwrap_or(if from == 0 { 0 } else { offset }))
}

/// The start of the line after the one that holds `offset`, or `offset` itself in a very long line.
fn line_end(file: &File, offset: u64) -> io::Result<u64> {
    let after = bytes::read(file, offset, HEAD_BYTES)?;
    Ok(memchr::memchr(b'\n', &after).map_or(offset, |at| offset + at as u64 + 1))
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}
