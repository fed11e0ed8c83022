//! Recognises a log's text where it is appended to a rotated file, as `cat log >>log.old` does, or
//! where rotated files are joined, as by `cat log.2 log.1 >log.all`.

use crate::input::tail::catalog::Catalog;
use crate::input::tail::clock::{DELAY, MOMENT};
use crate::input::tail::context::Context;
use crate::input::tail::files::FileId;
use crate::input::tail::fingerprint::{Mark, head_hashes};
use crate::input::tail::generations::Tag;
use crate::input::tail::identify::evidence::Evidence;
use crate::input::tail::record::{Form, Generation};
use crate::input::tail::unpack::HEAD_BYTES;
use crate::text::Problem;

/// How many generations of one log, or with one beginning, are compared with what was appended.
const MOST_COMPARED: usize = 4;

pub enum Appended {
    New,
    /// The cursor has been moved past what was counted from the log. If that is gone, this
    /// file `has_rest` of its text.
    Skipped {
        has_rest: bool,
    },
    /// The log may yet be read further or be truncated, or more may be appended.
    Unsure,
}

/// Looks at `head`, the first of the `length` unread bytes of a rotated file.
pub fn skip(
    context: &mut Context,
    (id, key): (FileId, u64),
    generation: &mut Generation,
    head: &[u8],
    length: Option<u64>,
) -> Appended {
    let catalog = &mut context.catalog;
    let log = appended_log(catalog, key, generation, head);
    let is_log = log.is_some();
    let Some((later_key, mut later)) = log.or_else(|| joined_file(catalog, key, generation, head))
    else {
        return Appended::New;
    };
    let (counted, is_there) = (later.position(), catalog.holder(later_key).is_some());
    let evidence = Evidence::of(&head[..head.len().min(HEAD_BYTES).min(later.text.end as usize)]);
    let is_distinctive = evidence.is_distinctive();
    // Undated text that an earlier file has too may be the output of a job's next run.
    if !is_log && !evidence.dated {
        if is_distinctive {
            context.outbox.report_on(generation, Problem::Ambiguous);
        }
        return Appended::New;
    }
    // The usual next step is the truncation, after which it is certain what the log will not give.
    let is_settled = !is_there && length.is_none_or(|length| length >= counted);
    let changed_at = catalog.files.get(id).map_or(0, |file| file.changed_at);
    if !is_settled
        && !catalog.clock.has_passed(changed_at, if is_distinctive { DELAY } else { MOMENT })
    {
        return Appended::Unsure;
    } else if !(is_distinctive
        || !is_there && later.destroyed && length.is_none_or(|it| it >= counted))
        || counted == 0
    {
        return Appended::New;
    }
    context.finish(key, generation);
    let (index, last) = (generation.cursors.len() - 1, later.cursors.len() - 1);
    let cursor = &mut generation.cursors[index];
    (cursor.at, cursor.cut_line) = (cursor.at + counted.min(length.unwrap_or(counted)), false);
    let has_rest = !is_there && later.log.is_none();
    if has_rest {
        // The rest of the log's text is read from here, so this generation takes its place.
        let theirs = &mut later.cursors[last];
        (cursor.framer, cursor.held_stamp) =
            (std::mem::take(&mut theirs.framer), theirs.held_stamp);
        context.finish(later_key, &mut later);
        let (unfinished, mut feed) = context.feed(key, generation, index);
        unfinished.refresh(&mut feed);
        context.catalog.generations.remove(later_key);
        context.catalog.losses.remove(&later_key);
    }
    Appended::Skipped { has_rest }
}

/// The latest generation that begins with `head` and was last seen as the log, if the file has grown.
fn appended_log(
    catalog: &Catalog,
    key: u64,
    generation: &Generation,
    head: &[u8],
) -> Option<(u64, Generation)> {
    let has_grown = generation.place.form != Form::UnreadArchive;
    let others = catalog.generations.of_log(generation.log(), MOST_COMPARED);
    others
        .filter(|(other, it)| has_grown && *other > key && it.log.is_none() && !it.is_packed())
        .filter(|(_, it)| begins_with(it, head))
        .max_by_key(|(other, _)| *other)
}

/// Another generation of the same log that begins with `head`, and is no longer the log.
fn joined_file(
    catalog: &Catalog,
    key: u64,
    generation: &Generation,
    head: &[u8],
) -> Option<(u64, Generation)> {
    let generations = &catalog.generations;
    let alike = head_hashes(head).flat_map(|it| generations.latest(Tag::Head(it), MOST_COMPARED));
    let others = alike.filter(|&other| other != key && generation.position() > 0);
    others.filter_map(|other| Some((other, generations.get(other)?))).find(|(other, it)| {
        let has_left = it.log.is_some() || catalog.holder(*other).is_none();
        it.log() == generation.log() && has_left && begins_with(it, head)
    })
}

/// Whether a generation's text begins with `head`, as far as its samples go.
fn begins_with(generation: &Generation, head: &[u8]) -> bool {
    let has =
        |mark: Mark| Mark::of(mark.end, &head[mark.start() as usize..mark.end as usize]) == mark;
    let text = &generation.text;
    let mut samples = text.samples().filter(|mark| mark.end <= head.len() as u64).peekable();
    text.end > 0
        && head.len() as u64 >= text.end.min(64)
        && samples.peek().is_some()
        && samples.all(has)
}
