//! What an unidentified file is: a pure function of what has been observed.
//!
//! `docs/tailing.md` has these rules as a table. Content settles it where the shared text could not
//! have been written twice. Names and times settle the rest, after a wait where one can help.

use std::cmp::Reverse;

use super::evidence::{Evidence, Variety};
use crate::input::tail::clock::{DELAY, MOMENT, Millis};
use crate::input::tail::fingerprint::LAST_BYTES;
use crate::input::tail::names::Kinship;

const SECOND: i64 = 1_000_000_000;
/// A file that grows more slowly than this is no copy in the making.
const COPYING_BYTES_PER_MS: u64 = 10_000;
/// A shorter file whose end cannot be checked is a copy if this much of it can.
const CONVINCING_BYTES: u64 = 4096;

/// The file to be identified.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unknown {
    pub packed: bool,
    /// It is an archive that stops in the middle, so it is still being written.
    pub cut_short: bool,
    /// It is short, and stops in the middle of a line.
    pub mid_line: bool,
    /// It has lost its name.
    pub leaving: bool,
    /// The first scan found it; and that as backlog.
    pub at_start: bool,
    pub backlog: bool,
    pub size: u64,
    /// Nanoseconds.
    pub modified: i64,
    /// For how long it has been unidentified, and for how long unchanged.
    pub waited: Millis,
    pub quiet: Millis,
}

/// A generation whose text agrees with the file's, as far as both go.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub key: u64,
    pub kinship: Kinship,
    pub fit: Fit,
    /// How many bytes are known to agree, and what they are like.
    pub shared: u64,
    pub evidence: Evidence,
    pub holder: Holder,
    /// When its text was last added to, and the last time that its file had. Nanoseconds.
    pub written: i64,
    pub modified: i64,
    pub packed: bool,
    /// It has been seen to leave its log.
    pub moved: bool,
    /// It has been packed, or given a rotated name.
    pub archived: bool,
    /// The file was a copy of it before it changed.
    pub was: Option<Was>,
}

/// How long the file is beside the generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// Shorter, and its end falls between the samples of a text that is no longer there to compare.
    Unchecked,
    Shorter,
    Equal,
    Longer,
}

/// What has become of the generation's own file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// It is there, and has been unchanged for `quiet`. It may be `backlog` of this run.
    Present { quiet: Millis, backlog: bool },
    /// It has only just been deleted, or `emptied`. Its folder may not be `searched` for copies yet.
    Lost { emptied: bool, searched: bool, readable: bool },
    /// That was a while ago. If it is `readable`, a deleted file is still open.
    Gone { readable: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Was {
    Copy,
    /// It has been the log. It has `grown` since then by bytes that no sample confirms.
    Log {
        grown: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is text of its own.
    New,
    /// Ask again after this long.
    Wait(Millis),
    /// The same, and no other file may be given this generation meanwhile.
    Reserve(u64, Millis),
    /// It repeats this generation, and adds nothing.
    Copy(u64),
    /// This generation is read from it, from its position on.
    Continue(u64),
    /// The same, and the generation's log holds new text that equals the old.
    Displace(u64),
}

/// A verdict, and whether the same signs could have another cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    pub ambiguous: bool,
}

pub fn decide(file: &Unknown, candidates: &[Candidate]) -> Decision {
    let rank = |(it, decision): &(&Candidate, Decision)| {
        let weight = match decision.verdict {
            Verdict::New => (0, i64::from(decision.ambiguous)),
            Verdict::Wait(left) => (1, left),
            _ => (2, 0),
        };
        let close = it.was.is_some() || it.kinship == Kinship::Twin || it.modified == file.modified;
        // A copy is of the text that its log held when it was made.
        let made_from =
            (file.is_not_before(it.written), Reverse(it.written.abs_diff(file.modified)));
        (
            weight,
            it.kinship >= Kinship::Stem,
            it.fit >= Fit::Equal,
            it.shared,
            close,
            made_from,
            it.kinship,
        )
    };
    let decisions = candidates.iter().map(|candidate| (candidate, judge(file, candidate)));
    decisions.max_by_key(rank).map_or(sure(Verdict::New), |(_, decision)| decision)
}

/// Whether a file is text of its own whatever it shares with a generation, so that no comparison is needed.
pub fn is_apart(file: &Unknown, kinship: Kinship, holder: Holder, moved: bool) -> bool {
    let lives_on = matches!(holder, Holder::Present { .. }) && !moved;
    lives_on && kinship == Kinship::Unrelated && file.patience_left(DELAY) <= 0
}

fn judge(file: &Unknown, it: &Candidate) -> Decision {
    if it.fit == Fit::Unchecked && !could_be_cut_from(file, it) {
        // It may be on its way back from a backup, or be coming in over a network.
        let patience = match it.holder {
            Holder::Present { .. } => 0,
            _ if it.kinship == Kinship::Same && it.shared > 0 && !it.archived && file.mid_line => {
                DELAY
            }
            _ if it.kinship >= Kinship::Backup || it.shared > 0 => MOMENT,
            _ => 0,
        };
        return file.wait(patience, sure(Verdict::New));
    }
    match it.holder {
        _ if it.was == Some(Was::Log { grown: true }) => file.wait(DELAY, sure(Verdict::New)),
        _ if it.kinship == Kinship::Same => under_own_name(file, it),
        Holder::Present { quiet, backlog } => beside_holder(file, it, quiet, backlog),
        Holder::Lost { .. } | Holder::Gone { .. } => after_loss(file, it),
    }
}

/// The file has the log's own name: the log was saved, synced or restored, or it repeats itself.
fn under_own_name(file: &Unknown, it: &Candidate) -> Decision {
    let Evidence { dated, variety } = it.evidence;
    let restored = it.modified == file.modified && it.fit == Fit::Equal;
    let saved = match it.holder {
        Holder::Lost { searched: false, .. } => return sure(Verdict::Reserve(it.key, 0)),
        Holder::Lost { emptied, .. } => {
            it.fit >= Fit::Equal && !(emptied && variety == Variety::Repeating)
        }
        _ => false,
    };
    // After a rotation, a job's next run writes the same text. A long text may also be copied back.
    let just_rotated =
        matches!(it.holder, Holder::Present { quiet, .. } if quiet < MOMENT && !file.at_start);
    let copied_back = !it.archived || just_rotated || !is_long_after(file.modified, it.modified);
    let varied = variety == Variety::Varied;
    let is_sure = restored || dated || it.was.is_some() || saved && !it.archived;
    if !(is_sure || varied && copied_back) {
        let may_be_filling = (varied || !it.archived) && it.fit <= Fit::Equal;
        return file.wait(
            if may_be_filling { MOMENT } else { 0 },
            doubtful(Verdict::New, varied && it.fit >= Fit::Equal),
        );
    }
    match it.fit {
        Fit::Unchecked => file
            .wait(MOMENT, doubtful(Verdict::Copy(it.key), !is_sure || file.modified > it.written)),
        Fit::Shorter => sure(Verdict::Copy(it.key)),
        Fit::Equal if it.was.is_some() && matches!(it.holder, Holder::Present { .. }) => {
            sure(Verdict::Copy(it.key))
        }
        Fit::Equal => doubtful(Verdict::Continue(it.key), !is_sure),
        Fit::Longer => doubtful(Verdict::Continue(it.key), !is_sure && it.archived),
    }
}

/// The generation's own file is deleted or overwritten.
fn after_loss(file: &Unknown, it: &Candidate) -> Decision {
    let just_lost = matches!(it.holder, Holder::Lost { .. });
    if !follows(file, it, just_lost) {
        // A copy may still be in the making, and one that is restored gets its old time last.
        let may_change =
            it.fit < Fit::Equal || it.fit <= Fit::Equal && it.kinship >= Kinship::Backup;
        return file.wait(if may_change { MOMENT } else { 0 }, sure(Verdict::New));
    }
    let readable =
        matches!(it.holder, Holder::Lost { readable: true, .. } | Holder::Gone { readable: true });
    let adds_nothing = it.fit < Fit::Equal || it.fit == Fit::Equal && readable && file.leaving;
    let emptied = matches!(it.holder, Holder::Lost { emptied: true, .. });
    let is_named_so = it.kinship >= if emptied { Kinship::Sibling } else { Kinship::Stem };
    let by_chance = !(it.evidence.is_distinctive() || is_named_so || file.packed);
    let verdict = if adds_nothing { Verdict::Copy(it.key) } else { Verdict::Continue(it.key) };
    doubtful(verdict, by_chance && it.was.is_none() && it.modified != file.modified)
}

/// The generation's own file is still there.
fn beside_holder(file: &Unknown, it: &Candidate, quiet: Millis, backlog: bool) -> Decision {
    if shows_rerun(file, it) {
        // A write sets a file's time before its size, so the time is believed only after a moment.
        let left = MOMENT - quiet;
        return sure(if left > 0 {
            Verdict::Reserve(it.key, left)
        } else {
            Verdict::Displace(it.key)
        });
    }
    let (by_content, by_name) = (is_copy_by_content(file, it), is_copy_by_name(file, it, backlog));
    match it.fit {
        Fit::Longer if matches!(it.was, Some(Was::Log { .. })) || it.moved && by_content => {
            return sure(Verdict::Continue(it.key));
        }
        Fit::Longer if file.cut_short && it.kinship >= Kinship::Backup => {
            return sure(Verdict::Copy(it.key));
        }
        Fit::Longer => {}
        _ if by_name || it.was.is_some() => return sure(Verdict::Copy(it.key)),
        _ if by_content => {
            // One undated text could also be two workers', or two runs'.
            let could_be_two = it.kinship == Kinship::Sibling
                || it.archived
                || is_long_after(file.modified, it.modified);
            let is_backup = it.kinship == Kinship::Backup || it.modified == file.modified;
            let ambiguous =
                !it.evidence.dated && it.fit == Fit::Equal && could_be_two && !is_backup;
            return doubtful(Verdict::Copy(it.key), ambiguous);
        }
        _ => {}
    }
    // It is a copy only if the generation's file goes soon.
    let is_named_so = it.kinship >= Kinship::Stem
        || it.kinship == Kinship::Sibling && it.modified == file.modified && !file.backlog;
    let new = doubtful(
        Verdict::New,
        is_named_so && it.fit == Fit::Equal && it.is_live() && file.is_not_before(it.written),
    );
    let likely = it.evidence.is_distinctive() || file.packed || it.kinship >= Kinship::Stem;
    match follows(file, it, true) || it.fit < Fit::Equal && it.is_live() {
        true => file.wait(if likely { DELAY } else { MOMENT }, new),
        false => new,
    }
}

/// A whole copy is never older than its text, so a log that is newer has been given the text again.
fn shows_rerun(file: &Unknown, it: &Candidate) -> bool {
    let outdated = file.is_not_before(it.written) && !file.is_not_before(it.modified);
    let could_repeat = !it.evidence.is_distinctive()
        || !it.evidence.dated && is_long_after(it.modified, file.modified);
    let is_copy = it.kinship >= Kinship::Rotated && !matches!(it.was, Some(Was::Log { .. }));
    is_copy && it.fit >= Fit::Equal && outdated && could_repeat
}

fn is_copy_by_content(file: &Unknown, it: &Candidate) -> bool {
    let related = it.kinship >= Kinship::Sibling;
    match it.evidence.variety {
        Variety::Varied => related || it.moved,
        // Numbered workers can write the same few lines in the same second.
        _ => {
            it.evidence.dated && (it.kinship >= Kinship::Stem || it.moved || related && file.packed)
        }
    }
}

/// Files that were there before the first start, as the log's `backlog` was, may be any runs'.
fn is_copy_by_name(file: &Unknown, it: &Candidate, backlog: bool) -> bool {
    let derived = it.kinship >= Kinship::Backup;
    let in_time = file.is_not_before(it.written) || it.fit < Fit::Equal && it.is_live();
    let of_log =
        it.is_live() && in_time && (derived || it.kinship >= Kinship::Sibling && file.packed);
    in_time && it.kinship == Kinship::Twin
        || !(file.backlog && backlog) && (of_log || derived && it.modified == file.modified)
}

/// Whether the file holds the text of a generation that has no other.
fn follows(file: &Unknown, it: &Candidate, just_lost: bool) -> bool {
    let derived = it.kinship >= Kinship::Backup;
    if it.evidence.is_distinctive() || it.was.is_some() {
        true
    } else if it.fit < Fit::Equal {
        derived || just_lost && file.packed
    } else if it.modified == file.modified {
        derived || just_lost || it.kinship == Kinship::Sibling && file.at_start
    } else {
        // A log is followed by one copy, and then by an archive. More are another day's text.
        let next_in_line = !it.archived || file.packed && !it.packed;
        (derived || just_lost) && next_in_line && file.is_not_before(it.written)
    }
}

/// Whether a shorter file is the generation's beginning, though its end cannot be checked.
fn could_be_cut_from(file: &Unknown, it: &Candidate) -> bool {
    let varied = it.evidence.variety == Variety::Varied;
    let convincing = varied && it.shared >= CONVINCING_BYTES;
    // A copy that lacks the last lines was made just before they were written.
    let just_before = it.kinship == Kinship::Same
        || varied && it.kinship >= Kinship::Stem && !is_long_after(it.written, file.modified);
    let in_time = file.modified < it.written && just_before && it.shared >= LAST_BYTES as u64;
    it.shared > 0 && (it.evidence.dated || convincing || in_time || it.was.is_some())
}

impl Candidate {
    fn is_live(&self) -> bool {
        !self.moved && !self.archived
    }
}

impl Unknown {
    /// How much longer it may take to show what it is. A copy in the making gets as long as it grows fast.
    pub fn patience_left(&self, patience: Millis) -> Millis {
        let copying = (self.size / COPYING_BYTES_PER_MS).min(1 << 40) as Millis;
        (patience + copying - self.waited).min(patience - self.quiet)
    }

    fn wait(&self, patience: Millis, then: Decision) -> Decision {
        match self.patience_left(patience) {
            left @ 1.. if !self.leaving => sure(Verdict::Wait(left)),
            _ => then,
        }
    }

    /// Some programs keep only the seconds of a time that they copy.
    fn is_not_before(&self, time: i64) -> bool {
        self.modified >= time
            || self.modified % SECOND == 0 && self.modified / SECOND >= time / SECOND
    }
}

fn is_long_after(time: i64, earlier: i64) -> bool {
    time.saturating_sub(earlier) > DELAY * 1_000_000
}

fn sure(verdict: Verdict) -> Decision {
    doubtful(verdict, false)
}

fn doubtful(verdict: Verdict, ambiguous: bool) -> Decision {
    Decision { verdict, ambiguous }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXTS: [Evidence; 3] = [
        Evidence { dated: true, variety: Variety::Short },
        Evidence { dated: false, variety: Variety::Varied },
        Evidence { dated: false, variety: Variety::Short },
    ];

    /// The table of docs/tailing.md, for an equal file that was written an hour after the log.
    #[test]
    fn the_documented_table_holds() {
        use Kinship::{Backup, Same, Sibling, Stem, Twin, Unrelated};
        use Verdict::{Continue, Copy, New};
        let there = Holder::Present { quiet: 60_000, backlog: false };
        let lost = Holder::Lost { emptied: true, searched: true, readable: false };
        let gone = Holder::Gone { readable: false };
        for (holder, rotated, kinship, verdicts) in [
            (lost, false, Same, [Continue(1); 3]),
            (gone, false, Same, [Continue(1), Continue(1), New]),
            (there, true, Same, [Continue(1), New, New]),
            (lost, false, Unrelated, [Continue(1); 3]),
            (gone, false, Unrelated, [Continue(1), Continue(1), New]),
            (gone, false, Backup, [Continue(1); 3]),
            (there, true, Unrelated, [Copy(1), Copy(1), New]),
            (there, true, Twin, [Copy(1); 3]),
            (there, false, Backup, [Copy(1); 3]),
            (there, false, Stem, [Copy(1), Copy(1), New]),
            (there, false, Sibling, [New, Copy(1), New]),
            (there, false, Unrelated, [New; 3]),
        ] {
            let file = Unknown {
                modified: 3600 * SECOND + 1,
                waited: DELAY,
                quiet: DELAY,
                ..Unknown::default()
            };
            let verdict = |evidence| {
                let (fit, moved, archived) = (Fit::Equal, rotated, rotated);
                let (shared, written, modified, packed, was) = (100, 1, 1, false, None);
                let candidate = Candidate {
                    key: 1,
                    kinship,
                    fit,
                    shared,
                    evidence,
                    holder,
                    written,
                    modified,
                    packed,
                    moved,
                    archived,
                    was,
                };
                decide(&file, &[candidate]).verdict
            };
            assert_eq!(TEXTS.map(verdict), verdicts, "{holder:?}, {kinship:?}");
        }
    }
}
