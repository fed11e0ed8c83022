//! The last part of a scan: lets go of what is finished, and reports what was lost.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use super::catalog::{Catalog, Loss};
use super::clock::{DELAY, LINGER, MOMENT, Millis};
use super::context::Context;
use super::descriptors::has_writer;
use super::files::{FileId, Files, Role, State, Tracked};
use super::generations::Tag;
use super::names::archives_of;
use super::record::{Form, Generation, Identity, Place, Version};
use crate::text::Problem;

/// How long an idle file is kept open, and how long one is followed that may have a writer.
const IDLE: Millis = 5 * LINGER;
/// How long, and for how many generations, a position is kept for a file that was deleted.
pub const KEPT_WHEN_GONE: Millis = 86_400_000;
const MOST_GONE: usize = 10_000;
/// How many records one scan changes. The next scan does more.
const MOST_CHANGES: usize = 4096;

#[derive(Default)]
pub struct Retirement {
    /// When generations were last looked through for some to forget, and how many have gone since.
    forgot_at: Option<Millis>,
    gone_since: usize,
    /// Folders that were seen to be deleted, and so are not merely away.
    removed_folders: HashSet<PathBuf>,
}

impl Retirement {
    pub fn note_removed_folder(&mut self, folder: PathBuf) {
        if self.removed_folders.len() < MOST_GONE {
            self.removed_folders.insert(folder);
        }
    }

    /// `awaited` has the generations that an unidentified file may continue.
    /// `crowded` says that the memory of positions is needed for files that are there.
    pub fn retire(&mut self, context: &mut Context, awaited: &BTreeSet<u64>, crowded: bool) {
        retire_files(context);
        self.settle_losses(context, awaited);
        finish_quiet_lines(context, awaited);
        let catalog = &context.catalog;
        let (now, has_news) = (catalog.clock.now, catalog.generations.changes() > 0);
        // An idle daemon commits nothing, so forgetting waits for other news.
        let is_due =
            self.forgot_at.is_none_or(|time| now - time >= LINGER) && (has_news || crowded);
        if is_due || self.gone_since >= MOST_CHANGES {
            self.forget(context, awaited, crowded);
        }
        context.catalog.files.descriptors.close_unused_since(now - IDLE, now);
    }

    /// A generation counts as gone once its folder has been searched, and a moment has passed.
    fn settle_losses(&mut self, context: &mut Context, awaited: &BTreeSet<u64>) {
        let catalog = &mut context.catalog;
        let patience = if context.hurried { 0 } else { MOMENT };
        let losses =
            catalog.losses.iter().filter(|(key, loss)| loss.searched && !awaited.contains(key));
        let clock = &mut catalog.clock;
        let due =
            losses.filter(|(_, loss)| clock.has_passed(loss.since, patience)).take(MOST_CHANGES);
        let due: Vec<_> = due.map(|(&key, &loss)| (key, loss)).collect();
        if due.len() == MOST_CHANGES {
            catalog.clock.scan_after(0);
        }
        for (key, loss) in due {
            let generation = catalog.generations.get(key);
            if generation
                .as_ref()
                .is_some_and(|it| it.log.is_none() && may_be_appended(catalog, it, loss))
            {
                continue;
            }
            catalog.losses.remove(&key);
            let Some(mut generation) = generation else { continue };
            self.gone_since += 1;
            generation.gone_at.get_or_insert(catalog.clock.wall);
            if generation.place.path.ancestors().any(|it| self.removed_folders.contains(it)) {
                (generation.destroyed, generation.copies) = (true, vec![]);
            }
            // A folder that has a log of the same name again is not just an empty mount point.
            let is_lost = !is_away(&generation) || generation.log().exists() && loss.in_downtime;
            if catalog.holder(key).is_none() && is_lost {
                let unread = match generation.place.form {
                    Form::Plain => generation.place.version.size > generation.position(),
                    form => form == Form::UnreadArchive,
                };
                let restarted =
                    loss.in_downtime && generation.log.is_none() && !generation.is_packed();
                if unread && catalog.watches.index_of(generation.watch).is_some() {
                    context.outbox.report_on(&generation, Problem::LostBytes);
                    generation.place.version.size = generation.position();
                    generation.place.form =
                        if generation.is_packed() { Form::CutArchive } else { Form::Plain };
                } else if restarted && generation.copies.is_empty() && generation.log().exists() {
                    context.outbox.report_on(&generation, Problem::MaybeLost);
                }
            }
            catalog.generations.put(key, &generation);
        }
        if !catalog.losses.is_empty() {
            catalog.clock.scan_after(MOMENT);
        }
    }

    fn forget(&mut self, context: &mut Context, awaited: &BTreeSet<u64>, crowded: bool) {
        let catalog = &context.catalog;
        let copied: HashSet<_> = catalog
            .files
            .iter()
            .filter_map(|(_, file)| match file.state {
                State::Copies(key) | State::Unknown(Some(key)) => Some(key),
                _ => None,
            })
            .collect();
        let is_wanted = |key: &u64| {
            awaited.contains(key) || copied.contains(key) || catalog.losses.contains_key(key)
        };
        let is_removed =
            |it: &Generation| it.place.path.ancestors().any(|it| self.removed_folders.contains(it));
        let wall = catalog.clock.wall;
        let is_expired = |gone_at: Millis| wall.saturating_sub(gone_at) > KEPT_WHEN_GONE;
        let (mut gone, mut changed) = (vec![], vec![]);
        for key in catalog.generations.without_file().filter(|key| !is_wanted(key)) {
            let Some(generation) = catalog.generations.get(key) else { continue };
            let Some(gone_at) = generation.gone_at else { continue };
            // A copy may have been there until this run began.
            let had_copy = generation.copies.iter().any(|it| !it.was_log);
            let gone_at = gone_at.max(if had_copy { catalog.watches.started } else { 0 });
            let is_given_up = crowded && is_expired(gone_at);
            let may_return = is_away(&generation)
                || !generation.copies.is_empty() && is_folder_away(&generation.place);
            let lingers = is_still_there(&generation)
                || may_return && !is_removed(&generation) && !is_given_up;
            if lingers != generation.lingers && (lingers || !crowded) {
                changed.push((key, lingers));
            } else if !lingers {
                gone.push((gone_at, key));
            }
        }
        // A position is kept for a day from when its file is found to be missing.
        for &(key, lingers) in changed.iter().take(MOST_CHANGES) {
            context.catalog.generations.edit(key, |it| {
                (it.lingers, it.gone_at) = (lingers, it.gone_at.filter(|_| lingers).or(Some(wall)));
            });
        }
        gone.sort_unstable();
        let excess = gone.len().saturating_sub(if crowded { 0 } else { MOST_GONE });
        let expired = gone.partition_point(|&(gone_at, _)| is_expired(gone_at));
        let count = excess.max(expired);
        (self.forgot_at, self.gone_since) =
            (Some(context.catalog.clock.now), count.saturating_sub(MOST_CHANGES));
        for &(_, key) in &gone[..count.min(MOST_CHANGES)] {
            if let Some(mut generation) = context.catalog.generations.get(key) {
                context.finish(key, &mut generation);
                let Catalog { generations, watches, clock, .. } = &mut context.catalog;
                generations.remove(key);
                // A copy of it that was never seen must not be taken for a rotation that was not.
                let since = watches.last_looked(clock).saturating_mul(1_000_000);
                for (key, mut other) in Vec::from_iter(generations.of_log(generation.log(), 1)) {
                    other.remembered_since = other.remembered_since.max(since);
                    generations.put(key, &other);
                }
            }
        }
        if context.catalog.losses.is_empty() {
            self.removed_folders.clear();
        }
        if count > MOST_CHANGES {
            self.gone_since = MOST_CHANGES;
            context.catalog.clock.scan_after(0);
        }
    }
}

/// Whether a generation's file may only be out of sight.
fn is_away(generation: &Generation) -> bool {
    let may_return = !generation.destroyed || generation.copies.iter().any(|copy| !copy.was_log);
    may_return && is_folder_away(&generation.place)
}

/// Whether a file's folder is missing, cannot be read, or is not the one that held the file, as
/// when nothing is mounted on it.
fn is_folder_away(place: &Place) -> bool {
    let is_readable = |folder: &Path| folder.read_dir().is_ok();
    let is_same = Identity::of_folder_of(&place.path)
        .is_some_and(|now| place.folder.is_none_or(|it| it == now));
    !(is_same && place.path.parent().is_some_and(is_readable))
}

/// Whether a rotated file of a lost generation's log has just grown, perhaps by that generation.
fn may_be_appended(catalog: &Catalog, lost: &Generation, loss: Loss) -> bool {
    let has_grown = |key| {
        catalog.holder(key).is_some_and(|(_, file)| file.behind && !file.searched)
            && catalog.generations.get(key).is_some_and(|it| it.moved)
    };
    let mut keys = catalog.generations.tagged(Tag::Path(lost.log()), true).take(4);
    catalog.clock.now - loss.since < DELAY && keys.any(has_grown)
}

/// Whether a file that is no longer followed, its archive or a copy is still in its folder to be
/// found again.
fn is_still_there(generation: &Generation) -> bool {
    let Generation { place, copies, .. } = generation;
    let copies: Vec<_> =
        copies.iter().filter(|copy| !copy.was_log).map(|copy| copy.identity).collect();
    let is_one = |path: &Path| {
        let now = path.metadata().ok().map(|metadata| Identity::of(&metadata));
        place.identity.iter().chain(&copies).any(|it| now == Some(Identity { member: 0, ..*it }))
    };
    let folder = place.path.parent().filter(|_| !copies.is_empty());
    let mut entries =
        folder.and_then(|it| it.read_dir().ok()).into_iter().flatten().map_while(Result::ok);
    is_one(&place.path)
        || generation.moved && archives_of(&place.path).any(|path| path.exists())
        || entries
            .any(|entry| copies.iter().any(|it| it.number == entry.ino()) && is_one(&entry.path()))
}

/// Stops following the files that no PATH leads to, once nobody writes to them.
fn retire_files(context: &mut Context) {
    let is_transient = |file: &Tracked| !matches!(file.role, Role::Matched | Role::Rotated);
    for id in context.catalog.files.select(|file| file.cut_short || is_transient(file)) {
        let catalog = &mut context.catalog;
        let Some(file) = catalog.files.get(id).cloned() else { continue };
        if file.cut_short && !file.queued && catalog.clock.has_passed(file.changed_at, 2 * DELAY) {
            context.complain(id, Problem::BadArchive);
            context.catalog.files.edit(id, |file| file.cut_short = false);
        }
        let catalog = &mut context.catalog;
        if id.member == 0 && is_transient(&file) && is_finished(catalog, id, &file) {
            for member in catalog.files.members(id) {
                let key = catalog
                    .held_by(member)
                    .map(|(key, _)| key)
                    .filter(|_| file.role != Role::Deleted);
                catalog.drop_file(member);
                // It is still there, so there is no copy to look for.
                if let Some(key) = key {
                    let loss = catalog.losses.entry(key);
                    loss.and_modify(|it| (it.searched, it.in_downtime) = (true, false));
                    catalog.generations.edit(key, |it| it.lingers = true);
                }
            }
        }
    }
}

fn is_finished(catalog: &mut Catalog, id: FileId, file: &Tracked) -> bool {
    let is_busy = |id: &FileId| {
        catalog.files.get(*id).is_some_and(|it| {
            matches!(it.state, State::Unknown(_))
                || (it.queued || it.behind && !it.complained) && !it.searched
        })
    };
    if catalog.files.members(id).iter().any(is_busy) {
        return false;
    }
    let quiet = if file.role == Role::Deleted { 0 } else { LINGER };
    catalog.clock.has_passed(file.changed_at, quiet) && is_abandoned(catalog, id, file) && {
        // The last writer may have added something since the scan.
        let now = catalog.files.descriptors.get(id).and_then(|open| open.metadata().ok());
        let unchanged = now.is_none_or(|now| Version::of(&now) == file.version);
        if !unchanged {
            catalog.upset();
        }
        unchanged
    }
}

/// Whether no writer has a file open. Where the system does not say, a long quiet stands for that.
fn is_abandoned(catalog: &mut Catalog, id: FileId, file: &Tracked) -> bool {
    match writer(&catalog.files, id) {
        Some(has_writer) => !has_writer,
        None => catalog.clock.has_passed(file.changed_at, IDLE),
    }
}

/// Files that have a writer are the last to be closed, so one that is closed is taken to have none.
fn writer(files: &Files, id: FileId) -> Option<bool> {
    files.descriptors.get(id).map_or(Some(false), has_writer)
}

/// Counts a last line for good when no more of it can come.
fn finish_quiet_lines(context: &mut Context, awaited: &BTreeSet<u64>) {
    for (cursor, held) in context.unfinished.resting() {
        let (catalog, key) = (&mut context.catalog, held.generation);
        let holder = catalog.holder(key).map(|(id, file)| (id, file.clone()));
        let is_plain_log = |file: &Tracked| {
            file.role == Role::Matched && !file.behind && catalog.clock.now - held.active_at < DELAY
        };
        if awaited.contains(&key)
            || catalog.losses.contains_key(&key)
            || holder.as_ref().is_some_and(|(_, it)| it.queued && !it.searched || is_plain_log(it))
        {
            continue;
        }
        let Some(generation) = catalog.generations.get(key) else { continue };
        let is_gap = generation.cursors.last().is_some_and(|last| last.id != cursor);
        // The log that a copy was made of may still be open, and be written to.
        let original = holder.as_ref().zip(generation.copies.iter().find(|copy| copy.was_log));
        let original = original.map(|((id, _), copy)| id.with_number(copy.identity));
        let quiet = match &holder {
            _ if original.is_some_and(|id| writer(&catalog.files, id) != Some(false)) => continue,
            Some(_) if is_gap => LINGER,
            None if generation.gone_at.is_none() || is_away(&generation) => continue,
            None => DELAY,
            Some(_) if matches!(generation.place.form, Form::ReadArchive | Form::ReadMember) => {
                DELAY
            }
            Some((id, file))
                if !generation.is_packed() && (generation.moved || file.role != Role::Matched) =>
            {
                if writer(&catalog.files, *id) == Some(true) || file.behind && !file.searched {
                    continue;
                }
                LINGER
            }
            Some(_) => continue,
        };
        // However old the line is, a log that has only just gone may be in the middle of being saved.
        let gone_for = generation.gone_at.map(|time| catalog.clock.wall.saturating_sub(time));
        if let Some(gone_for @ 0..DELAY) = gone_for {
            catalog.clock.scan_after(DELAY - gone_for);
        } else if catalog.clock.has_passed(held.active_at, quiet) {
            context.unfinished.finish_cursor(catalog, &mut context.outbox, cursor);
        }
    }
}
