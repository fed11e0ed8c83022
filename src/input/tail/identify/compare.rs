//! Observes how a sampled file stands to the generations that it could be part of.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use super::decide::{Candidate, Fit, Holder, Was, is_apart};
use super::evidence::Evidence;
use super::sample::{Delay, Sample};
use super::subject::Subject;
use crate::input::streams::log_of;
use crate::input::tail::bytes::text_end;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::clock::DELAY;
use crate::input::tail::descriptors::has_writer;
use crate::input::tail::files::{FileId, Role, State, Tracked};
use crate::input::tail::fingerprint::{Fingerprint, LAST_BYTES, Mark, head_hashes};
use crate::input::tail::generations::Tag;
use crate::input::tail::names::{Kinship, are_twins, kinship, logs_of};
use crate::input::tail::record::{Form, Generation, Replica, Version};

/// Of the generations that begin alike, or are named alike, the latest this many are compared.
const MOST_ALIKE: usize = 8;
/// The same for the generations of the file's own log that have lost their files.
pub const MOST_OF_ONE_LOG: usize = 400;

/// The same for those of its log that still have one. The log itself may be the earliest.
const MOST_WITH_FILES: usize = 32;

/// How far two texts agree: the fit, and the offset up to which samples confirm it.
type Agreement = Option<(Fit, u64)>;

/// The generations whose text agrees with the file's. `waits_for` gets those that hold it up.
pub fn candidates(
    catalog: &mut Catalog,
    subject: &Subject,
    waits_for: &mut BTreeSet<u64>,
) -> Result<Vec<Candidate>, Delay> {
    let Subject { id, file, sample, ref unknown } = *subject;
    let (mut found, mut unchecked, mut later) = (Vec::<Candidate>::new(), None, false);
    for key in keys(catalog, file, sample) {
        let Some(generation) = catalog.generations.get(key) else { continue };
        // Most generations differ in what is at hand, which spares all other work.
        let at_hand = sample.start + sample.opening().len() as u64;
        let mut opening = generation.text.samples().take_while(|mark| mark.end <= at_hand);
        if opening.any(|mark| matches!(sample.has(mark), Ok(Some(false)))) {
            continue;
        }
        let (kinship, holder) =
            (kinship_of(id, file, sample, &generation), holder(catalog, key, &generation));
        let was_copy = file.state == State::Unknown(Some(key));
        let is_stranger = is_apart(unknown, kinship, holder, generation.moved)
            || kinship == Kinship::Unrelated
                && is_of_another_log(catalog, subject, &generation, holder);
        if generation.muted && file.was_matched || is_stranger && !was_copy {
            continue;
        }
        match agreement(catalog, key, &generation, sample) {
            Ok(None) => continue,
            Ok(Some(agreement)) => {
                // A copy that was checked against the log vouches for a file that ends as it does.
                let is_equal = |it: &&Replica| {
                    Some(it.tail.end) == sample.end()
                        && matches!(sample.has(it.tail), Ok(Some(true)))
                };
                let twin = generation.copies.iter().rev().find(is_equal);
                let vouched = twin.filter(|_| agreement.0 == Fit::Unchecked);
                let (fit, confirmed) =
                    vouched.map_or(agreement, |copy| (Fit::Shorter, copy.tail.end));
                // Without its file, nothing is known of what came before a generation's first sample.
                let from = if catalog.holder(key).is_some() {
                    sample.start
                } else {
                    sample.start.max(generation.text.start)
                };
                let shared = confirmed.saturating_sub(from);
                let evidence = evidence(
                    sample.head.get((from - sample.start) as usize..).unwrap_or_default(),
                    shared,
                    fit,
                );
                // So does it for its own archive, and for itself when it is back from a backup.
                let is_that_copy = |it: &Replica| {
                    it.version.modified == unknown.modified || unknown.packed && fit < Fit::Equal
                };
                let was = was(file, id, (key, &generation), sample, (fit, confirmed));
                let was =
                    was.or(twin.filter(|it| !it.was_log && is_that_copy(it)).map(|_| Was::Copy));
                found.push(Candidate {
                    key,
                    kinship,
                    fit,
                    shared,
                    evidence,
                    holder,
                    written: generation.written(),
                    modified: generation.place.version.modified,
                    packed: generation.is_packed(),
                    moved: generation.moved,
                    archived: generation.is_archived()
                        && !(kinship == Kinship::Same && *generation.place.path == *file.path()),
                    was,
                });
                continue;
            }
            Err(Delay::Survey(marks)) => unchecked.get_or_insert(vec![]).extend(marks),
            Err(Delay::Later) => later = true,
            Err(failure) => return Err(failure),
        }
        waits_for.insert(key);
    }
    match unchecked {
        Some(marks) => Err(Delay::Survey(marks)),
        None if later => Err(Delay::Later),
        None => Ok(found),
    }
}

/// Lines that are cut off share their dates with others, so a shorter file goes by its whole ones.
fn evidence(head: &[u8], shared: u64, fit: Fit) -> Evidence {
    let text = &head[..head.len().min(shared as usize)];
    let lines = memchr::memrchr(b'\n', text).map_or(0, |at| at + 1);
    // A long line counts too, but for a timestamp that is cut off: lines of one minute begin alike.
    let in_stamp =
        text.iter().rev().take_while(|it| matches!(it, b'0'..=b'9' | b':' | b'.' | b','));
    let length = match text.len() - lines {
        _ if fit >= Fit::Equal => text.len(),
        ..LAST_BYTES => lines,
        _ => text.len() - in_stamp.count(),
    };
    Evidence::of(&text[..length])
}

/// Whether a file belongs to a log that was written beside this generation's, as `messages` is
/// beside `syslog`: it has that log's name or a rotated one, or is unwatched and older than the text.
fn is_of_another_log(
    catalog: &Catalog,
    subject: &Subject,
    generation: &Generation,
    holder: Holder,
) -> bool {
    let (file, generations) = (subject.file, &catalog.generations);
    let is_log = |path: &Path| {
        let mut named =
            generations.latest(Tag::Path(path), 2).filter_map(|key| generations.get(key));
        // A name that was only worked out from an archive's may never have been a log's.
        let is_real = |it: &Generation| it.log.is_none() || it.moved || path.exists();
        named.any(|it| it.log() == path && it.log() != generation.log() && is_real(&it))
    };
    let was_born_before = |margin: i64| {
        (1..generation.written().saturating_sub(margin)).contains(&(file.born as i64))
    };
    let is_written = || subject.sample.file().is_some_and(|file| has_writer(file) == Some(true));
    let is_older = was_born_before(DELAY * 1_000_000) || was_born_before(0) && is_written();
    logs_of(&file.path()).iter().any(|log| is_log(log))
        || matches!(holder, Holder::Present { .. }) && is_log(&file.path())
        || file.role == Role::Neighbour && !subject.unknown.packed && is_older
}

fn keys(catalog: &Catalog, file: &Tracked, sample: &Sample) -> BTreeSet<u64> {
    let generations = &catalog.generations;
    let mut keys: BTreeSet<_> = catalog.losses.keys().rev().take(MOST_ALIKE).copied().collect();
    if let State::Unknown(Some(key)) = file.state {
        keys.insert(key);
    }
    let own = file.path();
    let names = [Some(&*own), sample.member.as_deref()].into_iter().flatten();
    let tags = head_hashes(sample.opening()).map(Tag::Head).chain(names.map(Tag::Word));
    keys.extend(tags.flat_map(|tag| generations.latest(tag, MOST_ALIKE)));
    for path in logs_of(&own).iter().chain([&own, &own.with_extension("")]) {
        keys.extend(generations.tagged(Tag::Path(path), true).take(if *path == own {
            MOST_OF_ONE_LOG
        } else {
            MOST_WITH_FILES
        }));
        keys.extend(generations.tagged(Tag::Path(path), false).take(MOST_OF_ONE_LOG));
    }
    keys
}

/// Compares a file with all that can be known of a generation.
fn agreement(
    catalog: &mut Catalog,
    key: u64,
    generation: &Generation,
    sample: &Sample,
) -> Result<Agreement, Delay> {
    let by_samples = agreement_with_samples(&generation.text, sample);
    let holder = catalog.holder(key).map(|(id, file)| (id, file.version.size, file.complained));
    let Some((id, size, complained)) =
        holder.filter(|_| !matches!(by_samples, Ok(None) | Err(Delay::Failed(_))))
    else {
        return by_samples;
    };
    if generation.is_packed() {
        // Only the beginning of an archive is known until it has been read.
        let unread =
            generation.place.form == Form::UnreadArchive && !generation.muted && !complained;
        let short = sample.end().is_some_and(|end| end < generation.text.end);
        return if unread && !short { Err(Delay::Later) } else { by_samples };
    }
    // A few lines that were read to the end need no second look.
    if size == generation.text.end
        && size <= LAST_BYTES as u64
        && matches!(by_samples, Ok(Some((Fit::Shorter | Fit::Equal, _))))
    {
        return by_samples;
    }
    let log = match catalog.files.open(id, catalog.clock.now) {
        Ok(log) => log,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            catalog.upset();
            return Err(Delay::Later);
        }
        Err(_) => return by_samples,
    };
    let version = Version::of(&log.metadata()?);
    let by_file = agreement_with_file(&log, version.size, sample);
    // Checked last: a truncation at any moment before this may be why the two differ.
    if generation.text.check_ends(&log)?.is_none() {
        catalog.release_overwritten(id);
        return Err(Delay::Later);
    }
    match (by_samples, by_file) {
        (Err(Delay::Survey(mut marks)), Err(Delay::Survey(more))) => {
            marks.extend(more);
            Err(Delay::Survey(marks))
        }
        (_, by_file) => by_file,
    }
}

fn agreement_with_samples(text: &Fingerprint, sample: &Sample) -> Result<Agreement, Delay> {
    let end = sample.end().unwrap_or(u64::MAX);
    if sample.start > text.start {
        return Ok(None);
    }
    // The last bytes are kept as they are, so a file that ends among them can be checked too.
    let last_start = text.end - text.last.len() as u64;
    let overlap = (last_start + 1..text.end)
        .contains(&end)
        .then(|| &text.last[..(end - last_start) as usize]);
    let telling = |overlap: &[u8]| last_start == text.start || overlap.len() >= LAST_BYTES / 2;
    let marks = text.samples().filter(|mark| mark.end <= end).map(|mark| (mark, true));
    let (mut confirmed, mut unchecked) = (0, vec![]);
    for (mark, confirms) in marks.chain(overlap.map(|bytes| (Mark::of(end, bytes), telling(bytes))))
    {
        match sample.has(mark)? {
            // Until an archive's end is known, NULs in it may be what follows a shorter text.
            Some(false)
                if sample.end().is_none()
                    && sample.opening().len() < sample.head.len()
                    && mark.end > sample.start + sample.opening().len() as u64 => {}
            Some(false) => return Ok(None),
            Some(true) if confirms => confirmed = confirmed.max(mark.end),
            Some(true) => {}
            None => unchecked.push(mark),
        }
    }
    if !unchecked.is_empty() || sample.end().is_none() {
        return Err(Delay::Survey(unchecked));
    }
    Ok(Some((
        if confirmed < end.min(text.end) { Fit::Unchecked } else { fit(end, text.end) },
        confirmed,
    )))
}

fn agreement_with_file(log: &File, size: u64, sample: &Sample) -> Result<Agreement, Delay> {
    let log_end = text_end(log, size)?;
    match sample.end() {
        Some(end) if end <= log_end => {
            Ok(sample.fingerprint()?.is_in(log)?.then_some((fit(end, log_end), end)))
        }
        _ => agreement_with_samples(&Fingerprint::of_file(log, log_end)?, sample),
    }
}

fn fit(end: u64, known_end: u64) -> Fit {
    match end.cmp(&known_end) {
        std::cmp::Ordering::Less => Fit::Shorter,
        std::cmp::Ordering::Equal => Fit::Equal,
        std::cmp::Ordering::Greater => Fit::Longer,
    }
}

/// What the file was to the generation.
fn was(
    file: &Tracked,
    id: FileId,
    (key, generation): (u64, &Generation),
    sample: &Sample,
    (fit, confirmed): (Fit, u64),
) -> Option<Was> {
    let own = generation.copy(file.identity(id));
    if let Some(copy) = own.filter(|copy| copy.was_log) {
        let grown = fit == Fit::Unchecked
            && confirmed <= copy.tail.end
            && sample.end() > Some(copy.tail.end);
        return Some(Was::Log { grown });
    }
    // What a copy has gained since it was checked may be another text's.
    let has_grown =
        fit == Fit::Unchecked && own.is_some_and(|copy| sample.end() > Some(copy.tail.end));
    (file.state == State::Unknown(Some(key)) && !has_grown).then_some(Was::Copy)
}

pub fn holder(catalog: &Catalog, key: u64, generation: &Generation) -> Holder {
    let file = catalog.holder(key).map(|(_, file)| file);
    // An archive that is cut short holds no more than a beginning.
    let is_whole =
        |file: &&Tracked| !file.role.is_leaving() && generation.place.form != Form::CutArchive;
    let readable = file.is_some();
    match (file.filter(is_whole), catalog.losses.get(&key).filter(|_| generation.gone_at.is_none()))
    {
        (Some(file), _) => {
            Holder::Present { quiet: catalog.clock.now - file.changed_at, backlog: file.is_backlog }
        }
        (None, Some(loss)) => Holder::Lost {
            emptied: generation.place.identity.is_none(),
            searched: loss.searched,
            readable,
        },
        (None, None) => Holder::Gone { readable },
    }
}

fn kinship_of(id: FileId, file: &Tracked, sample: &Sample, generation: &Generation) -> Kinship {
    let (path, log, place) = (&*file.path(), generation.log(), &*generation.place.path);
    let same_member = generation.place.identity.map_or(0, |it| it.member) == id.member;
    // A deleted file that was replaced has no claim to the name any more.
    let replaced = file.role == Role::Deleted && matches!(file.state, State::Unknown(Some(_)));
    if (path == log || path == place && !generation.moved) && same_member && !replaced {
        return Kinship::Same;
    } else if are_twins(path, place) {
        return Kinship::Twin;
    } else if path == place {
        return Kinship::Rotated;
    }
    let by_name = |name: &Path| match kinship(name, log) {
        closest if closest == Kinship::Rotated || log == place => closest,
        by_log => by_log.max(kinship(name, place)),
    };
    // An archive that holds a file of the log's own name was made from it.
    let by_member =
        sample.member.as_deref().map(|name| match name.file_name() == log.file_name() {
            true => Kinship::Rotated,
            false => by_name(name),
        });
    let closest = match by_name(path).max(by_member.unwrap_or(Kinship::Unrelated)) {
        Kinship::Stem if !could_be_a_worker(path, log) => Kinship::Backup,
        closest => closest,
    };
    // In another folder, it belongs to the log of that name that is there.
    let elsewhere = path.parent() != log.parent() && path.parent() != place.parent();
    let has_own_log = || log.file_name().is_some_and(|name| path.with_file_name(name).exists());
    if closest >= Kinship::Backup && elsewhere && has_own_log() {
        Kinship::Sibling
    } else {
        closest
    }
}

/// Whether a name that shares a log's stem could be that of a second log of the same program, or of
/// a file that was rotated from one. Such a log has the same extension, and no date.
fn could_be_a_worker(path: &Path, log: &Path) -> bool {
    let own = log_of(path);
    let is_rotated = own.file_name() != path.file_name();
    if is_rotated { own.exists() } else { path.extension() == log.extension() }
}
