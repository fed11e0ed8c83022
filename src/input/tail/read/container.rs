//! Rejoins a container's split line whose parts lie on both sides of a rotation.

use std::cmp::Ordering;
use std::path::PathBuf;

use crate::input::paths::is_temporary;
use crate::input::tail::bytes;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::clock::{DELAY, LINGER, MOMENT};
use crate::input::tail::context::Context;
use crate::input::tail::files::{FileId, Files, State};
use crate::input::tail::generations::{Generations, Tag};
use crate::input::tail::names::{Rank, is_rotated_from, rotation_rank};
use crate::input::tail::record::{Cursor, Generation, Version};
use crate::text::{Framer, LONGEST_WHOLE_LINE};

/// How many of a log's generations are searched for the one that came before.
const MOST_EARLIER: usize = 64;
/// How many files of its folder are searched for rotated ones that no scan has seen.
const MOST_NEIGHBOURS: usize = 1000;

/// A line that is open at a file's end has a part within this many bytes of it.
const END_BYTES: u64 = (LONGEST_WHOLE_LINE + LONGEST_WHOLE_LINE / 8) as u64;

pub enum Joining {
    Done,
    /// It waits for other files to be identified, or for this one to be read.
    After(Option<FileId>),
    /// It waits for a file that may continue the earlier generation.
    AfterScan,
}

/// Whether a text begins as the logs of Docker, containerd and CRI-O do.
pub fn is_container_log(head: &[u8]) -> bool {
    let stream = head.splitn(3, |&byte| byte == b' ').nth(1);
    head.starts_with(b"{\"log\":") || matches!(stream, Some(b"stdout" | b"stderr"))
}

/// Once the generation before it is read to its end, gives an unread one the line that was left open.
pub fn join_earlier(
    context: &mut Context,
    key: u64,
    generation: &mut Generation,
    identified: bool,
) -> Joining {
    if !identified {
        return Joining::After(None);
    }
    if has_unknown_rotation(&mut context.catalog, key, generation) {
        return Joining::AfterScan;
    }
    if let Some((earlier_key, mut earlier)) = earlier(context, key, generation) {
        match context.catalog.holder(earlier_key).map(|(id, file)| (id, file.complained)) {
            None if context.catalog.losses.contains_key(&earlier_key) => return Joining::AfterScan,
            Some((id, false)) if has_unread(context, id, &earlier) => {
                if ends_whole(context, id, &earlier) {
                    generation.joins_earlier = false;
                    return Joining::Done;
                }
                return match context.catalog.files.get(id).is_some_and(|it| it.behind && !it.queued)
                {
                    true => Joining::AfterScan,
                    false => Joining::After(Some(id)),
                };
            }
            _ => {}
        }
        let last = earlier.cursors.len() - 1;
        let (unfinished, mut feed) = context.feed(earlier_key, &mut earlier, last);
        if feed.framer().is_some_and(|framer| framer.awaits_rest_of_split()) {
            let Cursor { framer, held_stamp, seed, .. } = feed.cursor();
            let open = (std::mem::take(framer), *held_stamp, seed.clone());
            unfinished.refresh(&mut feed);
            context.catalog.generations.put(earlier_key, &earlier);
            let (unfinished, mut feed) = context.feed(key, generation, 0);
            let cursor = feed.cursor();
            (cursor.framer, cursor.held_stamp, cursor.seed) = open;
            unfinished.refresh(&mut feed);
        }
    }
    generation.joins_earlier = false;
    Joining::Done
}

/// Whether a log that was written just now has a rotated file which is still to be identified, and
/// may lie between this generation and those that are known. If so, it asks for a scan.
fn has_unknown_rotation(catalog: &mut Catalog, key: u64, generation: &Generation) -> bool {
    let (log, now) = (generation.log(), catalog.clock.now);
    let is_recent = catalog.clock.wall - generation.written() / 1_000_000 < LINGER;
    let may_wait = catalog.holder(key).is_some_and(|(_, it)| now - it.unknown_since < DELAY);
    let Some(entries) =
        log.parent().filter(|_| is_recent && may_wait).and_then(|it| it.read_dir().ok())
    else {
        return false;
    };
    let is_unknown =
        |path: PathBuf| match Files::look_up(&path).map(|(id, _)| catalog.files.get(id)) {
            Some(Some(file)) => matches!(file.state, State::Unknown(_)) || !file.is_at(&path),
            Some(None) => path.is_file(),
            None => !path.is_symlink(),
        };
    let paths = entries.map_while(Result::ok).take(MOST_NEIGHBOURS).map(|entry| entry.path());
    let is_rotated = |it: &PathBuf| {
        !is_temporary(it.file_name().unwrap_or_default()) && is_rotated_from(it, log)
    };
    let found = paths.filter(is_rotated).any(is_unknown);
    if found {
        catalog.clock.scan_after(MOMENT / 4);
    }
    found
}

/// The generation of the same log that was written last before this one.
fn earlier(context: &Context, key: u64, generation: &Generation) -> Option<(u64, Generation)> {
    let generations = &context.catalog.generations;
    let all = generations.latest(Tag::Path(generation.log()), MOST_EARLIER);
    let order = |one: (u64, &Generation), other: (u64, &Generation)| order(generations, one, other);
    all.filter_map(|other| Some((other, generations.get(other)?)))
        .filter(|(other, it)| {
            it.log() == generation.log() && order((*other, it), (key, generation)).is_lt()
        })
        .max_by(|one, other| order((one.0, &one.1), (other.0, &other.1)))
        .filter(|(_, it)| !it.muted)
}

/// Which of two generations of one log was written first. Names say it best, as an archive has the
/// time at which it was packed, and a clock's tick can cover several rotations.
fn order(
    generations: &Generations,
    one: (u64, &Generation),
    other: (u64, &Generation),
) -> Ordering {
    let rank = |(key, it): (u64, &Generation)| {
        // The number of a file that is gone has passed to another.
        let is_current =
            |rank: &Rank| matches!(rank, Rank::Dated(_)) || generations.file(key).is_some();
        rotation_rank(&it.place.path, it.log()).filter(is_current)
    };
    let age = |(key, it): (u64, &Generation)| {
        (it.log.is_none() && it.gone_at.is_none(), it.written(), key)
    };
    let by_name =
        rank(one).zip(rank(other)).map_or(Ordering::Equal, |(one, other)| one.cmp(&other));
    by_name.then_with(|| age(one).cmp(&age(other)))
}

fn has_unread(context: &mut Context, id: FileId, generation: &Generation) -> bool {
    let catalog = &mut context.catalog;
    let Some(seen) = catalog.files.get(id).map(|file| file.version) else { return false };
    let now = catalog.files.descriptors.get(id).and_then(|file| file.metadata().ok());
    let version = now.filter(|_| !generation.is_packed()).map_or(seen, |now| Version::of(&now));
    // A run of NULs stays unread for good.
    let is_stalled = catalog.files.get(id).is_some_and(|file| file.searched && !file.queued);
    generation.is_behind(version) && !is_stalled
}

/// Whether the end of a plain file shows that it leaves no line open, so that a later file need not
/// wait for all of it.
fn ends_whole(context: &mut Context, id: FileId, generation: &Generation) -> bool {
    let (catalog, rules) = (&mut context.catalog, context.outbox.rules.get(&generation.source()));
    let mut look = || {
        let file = catalog.files.open(id, catalog.clock.now).ok()?;
        let from = file.metadata().ok()?.len().saturating_sub(END_BYTES);
        let end = bytes::read(&file, from, END_BYTES as usize).ok()?;
        let start = if from > 0 { memchr::memchr(b'\n', &end)? + 1 } else { 0 };
        let mut framer = Framer::new(rules?.clone());
        framer.input().extend_from_slice(&end[start..]);
        framer.cut();
        // A short file may only be the middle of a line that began before it.
        Some(
            framer.memory() == 0
                && (from > 0 || !generation.joins_earlier)
                && generation.text.check_ends(&file).ok()?.is_some(),
        )
    };
    !generation.is_packed() && generation.is_in_the_past() && look() == Some(true)
}
