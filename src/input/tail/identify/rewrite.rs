//! Finds where the new text starts in a log that was partly rewritten.

use std::collections::BTreeSet;
use std::fs::File;

use super::compare::{MOST_OF_ONE_LOG, holder};
use super::decide::{Holder, Unknown};
use super::evidence::Variety;
use super::realign::{Alignment, Change, line_up};
use super::sample::Delay;
use super::subject::Subject;
use crate::input::tail::bytes::text_end;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::clock::{MOMENT, Millis};
use crate::input::tail::context::Context;
use crate::input::tail::files::Tracked;
use crate::input::tail::fingerprint::{Fingerprint, LAST_BYTES, WINDOW};
use crate::input::tail::generations::Tag;
use crate::input::tail::names::{Kinship, kinship};
use crate::input::tail::record::{Cursor, Generation};
use crate::text::{FramerState, Problem};

pub enum Start {
    /// The cursors are set. The generation may take the place of an earlier one, with this key.
    Now(Option<u64>),
    /// The file may be in the middle of being rewritten.
    After(Millis),
}

/// Moves the cursors of a new generation past the text that the file's log has had before.
pub fn find_start(
    context: &mut Context,
    subject: &Subject,
    generation: &mut Generation,
    awaited: &mut BTreeSet<u64>,
) -> Result<Start, Delay> {
    let catalog = &mut context.catalog;
    let Some(file) = subject.sample.file().filter(|_| !generation.muted) else {
        return Ok(Start::Now(None));
    };
    if let Some((end, framer)) = end_as_former_log(catalog, subject, file)? {
        (generation.text, generation.joins_earlier) = (Fingerprint::of_file(file, end)?, false);
        generation.cursors = vec![Cursor::new(0, end, None, framer)];
        return Ok(Start::Now(None));
    }
    let own = predecessor(catalog, subject.file);
    let is_own = own.is_some();
    let left = MOMENT - subject.unknown.waited;
    if !is_own && !context.hurried && left > 0 && may_become_another(catalog, subject) {
        return Ok(Start::After(left));
    }
    let Some((key, mut earlier)) = own.or_else(|| original(catalog, subject)) else {
        return Ok(Start::Now(None));
    };
    let (holder, size) = (holder(catalog, key, &earlier), subject.version().size);
    let (old, unread) = known_text(catalog, key, &earlier);
    let alignment = line_up(file, size, &old)?
        .filter(|it| if is_own { is_credible(it, &earlier, holder) } else { is_new_version(it) });
    // What has been appended from the log to its rotated file is counted in the log.
    let is_appended = |it: &Alignment| {
        let unread_from = earlier.position();
        earlier.moved && unread_from >= earlier.text.end && old.end == unread_from + it.resume
    };
    let alignment = alignment.filter(|it| !is_appended(it));
    let may_have_copy =
        matches!(holder, Holder::Lost { searched: false, .. }) || awaited.contains(&key);
    if alignment.is_some() && may_have_copy {
        return Err(Delay::Later);
    }
    if may_be_unfinished(subject, (&earlier, holder), &old, alignment.as_ref())?
        && let left @ 1.. = subject.unknown.patience_left(MOMENT)
    {
        awaited.insert(key);
        return Ok(Start::After(left));
    }
    catalog.losses.entry(key).and_modify(|loss| loss.in_downtime &= alignment.is_none());
    if let Some(problem) = alignment.as_ref().and_then(problem_of) {
        context.outbox.report_on(generation, problem);
    }
    let is_new =
        |it: &Alignment| matches!(it.change, Change::Restarted | Change::Shortened { lines: 1 });
    let Some(alignment) = alignment.filter(|it| !is_new(it)) else {
        note_hole(catalog, key, earlier, if is_own { subject.sample.start } else { 0 });
        return Ok(Start::Now(None));
    };
    let is_orphan = catalog.holder(key).is_none();
    generation.text = Fingerprint::of_file(file, alignment.resume.max(generation.text.end))?;
    generation.cursors = cursors(&mut earlier, is_orphan, &alignment, unread);
    generation.joins_earlier = false;
    // The log goes on as one generation, unless the old text lives on elsewhere.
    let goes_on = is_orphan && earlier.copies.is_empty();
    if goes_on {
        generation.stamps = std::mem::take(&mut earlier.stamps);
        context.finish(key, &mut earlier);
    }
    context.catalog.generations.put(key, &earlier);
    Ok(Start::Now(goes_on.then_some(key)))
}

/// Whether a program may be in the middle of giving a log its new text.
fn may_be_unfinished(
    subject: &Subject,
    (earlier, holder): (&Generation, Holder),
    old: &Fingerprint,
    alignment: Option<&Alignment>,
) -> Result<bool, Delay> {
    let size = subject.version().size;
    let is_lost = matches!(holder, Holder::Lost { .. });
    // One that is written over from its start keeps the old end until the program cuts that off.
    if let (Holder::Lost { emptied: true, .. }, Some(file)) = (holder, subject.sample.file())
        && old.tail().is_in(file)?
    {
        return Ok(true);
    }
    // One that is written anew lacks the old end until the program has got there. After a
    // rotation, a log that starts with a line or two need not wait for that, nor need backlog.
    let is_rotated = earlier.place.identity.is_some() && earlier.is_archived();
    let is_long_news = size >= WINDOW as u64 && !subject.unknown.backlog;
    let may_refill = if is_rotated { is_long_news } else { earlier.moved || is_lost };
    let lacks_end = match alignment.map(|it| (it.change, it.resume)) {
        Some((Change::Edited | Change::Restarted, _)) => true,
        Some((Change::Trimmed { .. }, resume)) => size < old.end && resume < WINDOW as u64 / 2,
        Some(_) => false,
        None => size < old.end,
    };
    Ok(may_refill && lacks_end && old.length() >= WINDOW as u64 && !subject.unknown.leaving)
}

/// Whether a file that has just been written may show in a moment that it is no log of its own.
fn may_become_another(catalog: &Catalog, subject: &Subject) -> bool {
    let Unknown { modified, size, at_start, backlog, leaving, .. } = subject.unknown;
    let is_fresh = catalog.clock.wall - modified / 1_000_000 < MOMENT && !leaving;
    // A copy is found by its first bytes, once it has enough of them.
    let is_too_short =
        subject.sample.opening().len() < LAST_BYTES && !catalog.generations.is_empty();
    // One with much text may be about to take a log's place.
    let may_replace = || size >= WINDOW as u64 || original(catalog, subject).is_some();
    is_fresh && (is_too_short && !backlog || !at_start && may_replace())
}

/// How far a file that has been the log repeated its generation before the two went their own ways,
/// and the framer to go on with.
fn end_as_former_log(
    catalog: &Catalog,
    subject: &Subject,
    file: &File,
) -> Result<Option<(u64, FramerState)>, Delay> {
    let Some(generation) = subject.was_copy_of().and_then(|key| catalog.generations.get(key))
    else {
        return Ok(None);
    };
    match generation.copy(subject.file.identity(subject.id)).filter(|copy| copy.was_log) {
        Some(copy) if copy.tail.is_in(file)? => {
            Ok(Some((copy.tail.end, framer_after(&generation))))
        }
        _ => Ok(None),
    }
}

/// A framer for the start of a line in the middle of a generation's text.
fn framer_after(generation: &Generation) -> FramerState {
    generation.cursors.last().map(|cursor| cursor.framer.restarted()).unwrap_or_default()
}

/// The generation that had the file's name last.
fn predecessor(catalog: &Catalog, file: &Tracked) -> Option<(u64, Generation)> {
    let generations = &catalog.generations;
    let named = generations
        .latest(Tag::Path(&file.path()), MOST_OF_ONE_LOG)
        .filter_map(|key| Some((key, generations.get(key)?)));
    let had_it =
        |it: &Generation| it.log() == &*file.path() || *it.place.path == *file.path() && !it.moved;
    named
        .filter(|(_, it)| had_it(it) && !it.muted)
        .max_by_key(|(key, it)| (!it.is_archived(), it.written(), *key))
}

/// The latest generation of the log that the file's name is made from, as `app.log.new` is.
fn original(catalog: &Catalog, subject: &Subject) -> Option<(u64, Generation)> {
    let (path, generations) = (&*subject.file.path(), &catalog.generations);
    let named = generations.latest(Tag::Word(path), 16).filter(|_| !subject.unknown.backlog);
    let is_original = |it: &Generation| {
        it.log().parent() == path.parent()
            && kinship(path, it.log()) >= Kinship::Stem
            && !it.muted
            && !it.is_archived()
    };
    named
        .filter_map(|key| Some((key, generations.get(key)?)))
        .filter(|(_, it)| is_original(it))
        .max_by_key(|(key, it)| (it.written(), *key))
}

/// Under another name, only a kept end shows a new version of the log, and not a copy gone its own way.
fn is_new_version(alignment: &Alignment) -> bool {
    match alignment.change {
        Change::Trimmed { checked } => checked || alignment.evidence.dated,
        Change::Reclosed => {
            alignment.evidence.variety == Variety::Varied && !alignment.inserted.is_empty()
        }
        _ => false,
    }
}

/// All of a generation that is counted or will be, and how much at its end will not be after all.
fn known_text(catalog: &mut Catalog, key: u64, generation: &Generation) -> (Fingerprint, u64) {
    let Some((id, size)) = catalog.holder(key).map(|(id, file)| (id, file.version.size)) else {
        return (
            generation.text.clone(),
            generation.text.end.saturating_sub(generation.position()),
        );
    };
    let mut whole = || {
        let file = catalog.files.open(id, catalog.clock.now).ok()?;
        Fingerprint::of_file(&file, text_end(&file, size).ok()?).ok()
    };
    let is_behind =
        !generation.is_packed() && !generation.place.is_stranger && size > generation.text.end;
    (is_behind.then(&mut whole).flatten().unwrap_or_else(|| generation.text.clone()), 0)
}

/// After a rotation a log starts afresh, so only dates or a kept end show that old text is back.
fn is_credible(alignment: &Alignment, earlier: &Generation, holder: Holder) -> bool {
    match alignment.change {
        Change::Restarted | Change::Shortened { .. } => {
            matches!(holder, Holder::Lost { .. })
                && earlier.copies.is_empty()
                && !earlier.is_archived()
        }
        Change::Trimmed { checked } if checked || !earlier.is_archived() => true,
        _ if alignment.evidence.dated
            && (alignment.evidence.variety == Variety::Varied || !earlier.is_archived()) =>
        {
            true
        }
        Change::Trimmed { .. } if alignment.evidence.dated => true,
        _ if earlier.is_archived() && earlier.log.is_some() => false,
        Change::Reclosed => {
            alignment.evidence.is_distinctive() || !matches!(holder, Holder::Gone { .. })
        }
        Change::Replaced | Change::Edited | Change::Trimmed { .. } => true,
    }
}

fn problem_of(alignment: &Alignment) -> Option<Problem> {
    match alignment.change {
        Change::Edited | Change::Restarted => Some(Problem::Rewritten),
        Change::Shortened { .. } => Some(Problem::Ambiguous),
        Change::Trimmed { checked: false } if !alignment.evidence.dated => Some(Problem::Ambiguous),
        _ => None,
    }
}

/// A writer that does not append leaves a hole as long as all that it wrote before a truncation.
fn note_hole(catalog: &mut Catalog, key: u64, mut earlier: Generation, hole: u64) {
    if earlier.place.identity.is_none() && hole > earlier.position() {
        earlier.place.version.size = hole.max(earlier.place.version.size);
        catalog.generations.put(key, &earlier);
        catalog.lose(key);
    }
}

/// The cursors for what is new, which includes the last `unread` bytes of the old text. Those of an
/// `orphan` that lie before the change are taken over.
fn cursors(
    earlier: &mut Generation,
    orphan: bool,
    alignment: &Alignment,
    unread: u64,
) -> Vec<Cursor> {
    let Alignment { inserted, resume, .. } = alignment;
    let from = if unread > 0 { inserted.start.min(earlier.position()) } else { inserted.start };
    let resume = if inserted.start == *resume { *resume } else { resume.saturating_sub(unread) };
    let is_kept = |cursor: &mut Cursor| orphan && cursor.until.is_some() && cursor.at < from;
    let mut cursors: Vec<_> = earlier.cursors.extract_if(.., is_kept).collect();
    cursors.iter_mut().for_each(|cursor| cursor.until = cursor.until.min(Some(from)));
    let cursor = |at, until| {
        Cursor::new(
            0,
            at,
            until,
            if at > 0 { framer_after(earlier) } else { FramerState::default() },
        )
    };
    let skips = from == inserted.start && inserted.end < resume;
    cursors.extend((skips && !inserted.is_empty()).then(|| cursor(from, Some(inserted.end))));
    cursors.push(cursor(if skips { resume } else { from }, None));
    cursors
}
