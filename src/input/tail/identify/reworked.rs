//! Notices counted text that comes back sorted, converted, filtered, split or merged.
//!
//! No position can say which lines of such a file are new, so it counts in full, and is reported.

use std::collections::BTreeSet;
use std::io;

use super::evidence::{Evidence, Variety, has_time, last_time};
use super::subject::Subject;
use crate::input::CHUNK_BYTES;
use crate::input::tail::bytes;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::fingerprint::{Fingerprint, LAST_BYTES, Mark, WINDOW};
use crate::input::tail::generations::Tag;
use crate::input::tail::names::{Kinship, kinship};
use crate::input::tail::record::Generation;

/// How many generations that are named alike are looked for, and how many that were just lost.
const MOST_TEXTS: usize = 4;
/// How much of a file is searched.
const MOST_BYTES: u64 = 64 << 20;

/// Looks for the first and the last line of one counted text.
struct Search {
    text: Fingerprint,
    fate: Fate,
    first: Trace,
    last: Trace,
    /// The file has the last timestamp, or that is not known.
    has_last_time: bool,
}

/// What has become of the counted text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// Its log is there, under a related name.
    Kept,
    Lost,
    /// The new file has just taken its place, and no copy of it was found.
    Replaced,
}

/// What a file has of one line of the counted text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trace {
    Absent,
    Found,
    /// It has a timestamp, so no other run has written it.
    Dated,
}

/// Whether a file's new text, which begins at `from`, may be made from that of a related or lost log.
pub fn repeats_in_another_form(
    catalog: &Catalog,
    subject: &Subject,
    from: u64,
) -> io::Result<bool> {
    let (path, size) = (&subject.file.path(), subject.version().size);
    let is_wanted = size > LAST_BYTES as u64 && !subject.unknown.backlog;
    let Some(file) = subject.sample.file().filter(|_| is_wanted) else { return Ok(false) };
    let lost = catalog.losses.keys().rev().take(MOST_TEXTS).copied();
    let generations = &catalog.generations;
    let keys: BTreeSet<_> = generations.latest(Tag::Word(path), MOST_TEXTS).chain(lost).collect();
    let search = |key| {
        let it = generations.get(key).filter(|it| !it.muted && it.position() >= it.text.end)?;
        let fate = fate(catalog, subject, key, &it)?;
        // A file that begins with the whole text is a copy that has gone its own way.
        let is_copy = matches!(subject.sample.has(it.text.tail()), Ok(Some(true)));
        let least = if fate == Fate::Replaced { LAST_BYTES } else { WINDOW } as u64;
        let most = if fate == Fate::Kept { size.saturating_mul(2) } else { u64::MAX };
        let (first, last) = (Trace::Absent, Trace::Absent);
        let has_last_time = from > subject.sample.start;
        let fits = (least..=most).contains(&it.text.length());
        (fits && !is_copy).then_some(Search { text: it.text, fate, first, last, has_last_time })
    };
    let mut searches: Vec<_> = keys.into_iter().filter_map(search).collect();
    if searches.is_empty() {
        return Ok(false);
    }
    let (mut at, evidence) = (from, Evidence::of(subject.sample.opening()));
    while at < size.min(MOST_BYTES) {
        let block = bytes::read(file, at, CHUNK_BYTES + WINDOW)?;
        for search in &mut searches {
            search.look_in(&block, at == from);
            if search.may_be_source(size - from, evidence) {
                return Ok(true);
            }
        }
        at += CHUNK_BYTES as u64;
    }
    Ok(false)
}

fn fate(catalog: &Catalog, subject: &Subject, key: u64, it: &Generation) -> Option<Fate> {
    let path = subject.file.path();
    let is_there = catalog.holder(key).is_some_and(|(_, file)| !file.role.is_leaving());
    // A loss in the downtime has a report of its own.
    let just_lost = catalog.losses.get(&key).is_some_and(|loss| !loss.in_downtime);
    match is_there {
        true => {
            (kinship(&path, it.log()) >= Kinship::Stem || path == it.log()).then_some(Fate::Kept)
        }
        false if just_lost && *it.place.path == path && it.copies.is_empty() => {
            Some(Fate::Replaced)
        }
        false => Some(Fate::Lost),
    }
}

impl Search {
    fn look_in(&mut self, block: &[u8], starts_line: bool) {
        let trace = |is_dated| if is_dated { Trace::Dated } else { Trace::Found };
        let last = self.text.last.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
        if let Some(last) = last.filter(|it| memchr::memmem::find(block, it).is_some()) {
            self.last = trace(has_time(last));
        }
        let time = last_time(&self.text.last);
        self.has_last_time |= time.is_none_or(|it| memchr::memmem::find(block, it).is_some());
        let heads = self.text.marks.iter().filter(|it| it.start() == self.text.start).take(2);
        let starts =
            memchr::memchr_iter(b'\n', block).map(|at| at + 1).chain(starts_line.then_some(0));
        for line in starts.map(|at| &block[at..]) {
            let found = |mark: &Mark| {
                line.get(..mark.length.into()).filter(|it| Mark::of(mark.end, it) == *mark)
            };
            // The shorter sample may be no more than a minute that many lines have.
            for (index, head) in heads.clone().map_while(found).enumerate() {
                self.first = self.first.max(trace(index > 0 && has_time(head)));
            }
        }
    }

    /// Whether a text of `length` bytes, which is like `evidence`, could be made from this one.
    fn may_be_source(&self, length: u64, evidence: Evidence) -> bool {
        let (either, both) = (self.first.max(self.last), self.first.min(self.last));
        let (has_last, is_long) = (self.last > Trace::Absent, length * 2 >= self.text.length());
        let could_be_any_run = !evidence.dated && evidence.variety == Variety::Varied;
        let is_reordered = has_last && !evidence.dated && length == self.text.length();
        match self.fate {
            Fate::Kept => is_reordered || both > Trace::Absent && either == Trace::Dated,
            Fate::Lost => {
                is_reordered
                    || self.last == Trace::Dated
                    || has_last && (either == Trace::Dated || could_be_any_run && !is_long)
            }
            // An edit can change every line, so only its timestamps could show that the text is new.
            Fate::Replaced => {
                is_reordered
                    || either == Trace::Dated
                    || could_be_any_run && (is_long || has_last)
                    || evidence.dated && is_long && self.first == Trace::Found && self.has_last_time
            }
        }
    }
}
