//! One turn of reading a member of an archive.

use std::io;

use super::Outcome;
use super::appended::{self, Appended};
use crate::input::tail::context::Context;
use crate::input::tail::files::{FileId, Role};
use crate::input::tail::record::{Form, Generation};
use crate::input::tail::unpack::{Ending, Unpacker};
use crate::text::Problem;

/// An archive cannot be entered in the middle, so what was counted is skipped, and checked on the way.
pub fn read(
    context: &mut Context,
    id: FileId,
    key: u64,
    generation: &mut Generation,
    most_archives: usize,
) -> io::Result<Outcome> {
    let mut unpacker = match context.archives.resume(Some(key), id) {
        Some(unpacker) => unpacker,
        None if context.archives.reading() >= most_archives => return Ok(Outcome::Parked),
        None => {
            let mut unpacker = context.open_archive(id)?;
            unpacker.expect(generation.text.samples());
            unpacker
        }
    };
    let (before, start) = (unpacker.text.offset, unpacker.text.print.start);
    let Some(cursor) = generation.cursors.first_mut() else { return Ok(Outcome::Done(0)) };
    cursor.at = cursor.at.max(start).min(cursor.until.unwrap_or(u64::MAX));
    let (at, until) = (cursor.at, cursor.until.unwrap_or(u64::MAX));
    let reads = unpacker.text.has_head() && at <= before;
    if !reads {
        unpacker.skip_towards(at)?;
    }
    let text = &unpacker.text;
    if text.ending == Some(Ending::TooWide) && context.archives.any_busy() {
        return Ok(Outcome::Parked);
    } else if text.ending != Some(Ending::TooWide)
        && generation.text.samples().any(|mark| text.has(mark) == Some(false))
    {
        return Ok(Outcome::Overwritten);
    }
    let mut bytes = (text.offset - before) as usize;
    if reads && at < until {
        let (stamp, span) = generation.stamp_at(at);
        let (_, feed) = context.feed(key, generation, 0);
        let Some(mut framer) = feed.framer_for_reading(stamp) else { return Ok(Outcome::Done(0)) };
        let held = framer.input().len();
        unpacker.read(at, span.min(until - at), framer.input())?;
        bytes = framer.input().len() - held;
        if generation.moved && bytes > 0 {
            match appended::skip(context, (id, key), generation, &framer.input()[held..], None) {
                Appended::New => {}
                Appended::Unsure => return Ok(Outcome::Done(0)),
                // It is unpacked again, up to the new position.
                Appended::Skipped { .. } => {
                    generation.place.form = Form::UnreadArchive;
                    return Ok(Outcome::More(bytes));
                }
            }
        }
        let (unfinished, mut feed) = context.feed(key, generation, 0);
        if bytes > 0 {
            if unpacker.text.print.end > feed.generation.text.end {
                feed.generation.text = unpacker.text.print.clone();
            }
            feed.generation.place.form = Form::UnreadArchive;
            let more = unpacker.text.ending.is_none();
            unfinished.feed(&mut feed, framer, held, stamp, more);
        }
    }
    let is_read = |cursor_at: u64| cursor_at >= unpacker.text.offset;
    match unpacker
        .text
        .ending
        .filter(|_| generation.cursors.first().is_none_or(|it| is_read(it.at)))
    {
        Some(ending) => {
            end(context, generation, &unpacker, ending);
            context.archives.put_down(unpacker);
            Ok(Outcome::Done(bytes))
        }
        None => {
            context.archives.pause(Some(key), unpacker);
            Ok(Outcome::More(bytes))
        }
    }
}

fn end(context: &mut Context, generation: &mut Generation, unpacker: &Unpacker, ending: Ending) {
    let (id, version, now) = (unpacker.id, unpacker.version, context.catalog.clock.now);
    let has_next = ending == Ending::Complete && unpacker.name.is_some();
    generation.place.version = version;
    if ending == Ending::Complete && unpacker.text.print.end >= generation.text.end {
        // Text that was skipped as a repeat may have been shorter than its original.
        generation.text = unpacker.text.print.clone();
        generation.cursors.iter_mut().for_each(|it| it.at = it.at.min(unpacker.text.offset));
    }
    generation.place.form = match ending {
        // It is tried again by a daemon that has more memory.
        Ending::TooWide => Form::UnreadArchive,
        Ending::CutShort => Form::CutArchive,
        _ if has_next => Form::ReadMember,
        _ => Form::ReadArchive,
    };
    if ending == Ending::Complete {
        generation.stamps.clear();
    }
    context.archives.rest(unpacker, now);
    let catalog = &mut context.catalog;
    let Some((seen, role)) = catalog.files.get(id).map(|file| (file.version, file.role)) else {
        return;
    };
    catalog.files.edit(id, |file| file.cut_short = ending == Ending::CutShort);
    // The listing may be older than what was read, or newer.
    if seen != version {
        catalog.files.edit(id, |file| (file.version, file.changed_at) = (version, now));
        catalog.clock.scan_after(0);
    }
    if has_next {
        catalog.add_next_member(id);
    } else if role != Role::Deleted {
        catalog.files.descriptors.close(id);
    }
    match ending {
        Ending::Damaged => context.complain(id, Problem::BadArchive),
        Ending::TooWide => context.complain(id, Problem::WideArchive),
        _ => {}
    }
}
