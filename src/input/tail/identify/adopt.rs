//! Starts a generation for a file that continues none.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::reworked::repeats_in_another_form;
use super::rewrite::{Start, find_start};
use super::sample::{Delay, Sample};
use super::subject::{Progress, Subject};
use crate::input::tail::bytes::NUL_RUN;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::context::Context;
use crate::input::tail::files::{Age, Role, Tracked};
use crate::input::tail::fingerprint::{Fingerprint, WINDOW};
use crate::input::tail::generations::Tag;
use crate::input::tail::names::{has_archive_suffix, logs_of};
use crate::input::tail::naming;
use crate::input::tail::read::is_container_log;
use crate::input::tail::record::{Cursor, Form, Generation, Name, Place};
use crate::input::tail::unfinished::wide_mark;
use crate::text::time::Seed;
use crate::text::{FramerState, Problem};

/// `awaited` has the generations that other files may yet continue.
pub fn adopt(
    context: &mut Context,
    subject: &Subject,
    awaited: &mut BTreeSet<u64>,
) -> Result<Progress, Delay> {
    let mut generation = beginning(&context.catalog, subject.file, subject.sample)?;
    let problems = context.outbox.problems();
    let reused_key = match find_start(context, subject, &mut generation, awaited)? {
        Start::After(left) => return Ok(Progress::Waits(left)),
        Start::Now(key) => key,
    };
    let from = generation.position().max(generation.text.start);
    let is_mostly_new = from < generation.text.start + WINDOW as u64 / 2;
    let is_reported = context.outbox.problems() > problems;
    if is_mostly_new && !is_reported && repeats_in_another_form(&context.catalog, subject, from)? {
        // A copy that turns up shows that the log was rotated, and not reworked.
        let catalog = &context.catalog;
        let may_have_copy = |key| catalog.losses.get(&key).is_some_and(|loss| !loss.searched);
        if catalog.generations.latest(Tag::Path(&generation.place.path), 1).any(may_have_copy) {
            return Err(Delay::Later);
        }
        context.outbox.report_on(&generation, Problem::Ambiguous);
    }
    let catalog = &mut context.catalog;
    let key = reused_key.unwrap_or_else(|| catalog.generations.new_id());
    for cursor in generation.cursors.iter_mut().filter(|cursor| cursor.id == 0) {
        cursor.id = catalog.generations.new_id();
    }
    tracing::debug!(
        key,
        "{}: new text from {}",
        subject.file.path().display(),
        generation.position()
    );
    generation.place.version = subject.version();
    catalog.files.edit(subject.id, |file| file.is_backlog = subject.unknown.backlog);
    catalog.attach(subject.id, key, generation, subject.version());
    Ok(Progress::Identified)
}

/// A generation of which nothing has been read. Its cursor has no id yet.
fn beginning(catalog: &Catalog, file: &Tracked, sample: &Sample) -> Result<Generation, Delay> {
    let watch = catalog.watches.of(file);
    let is_old = file.age == Some(Age::Backlog) || watch.is_younger_than(sample.version.modified);
    let muted = is_old && !file.was_matched;
    let form = if sample.file().is_some() { Form::Plain } else { Form::UnreadArchive };
    let text = match muted && form == Form::Plain {
        true => sample.fingerprint()?,
        false => Fingerprint::of_head(sample.start, sample.opening()),
    };
    // NULs before the text may be its first page, which has not arrived yet.
    let at = if form == Form::Plain && sample.start >= NUL_RUN as u64 { 0 } else { sample.start };
    let mut generation = Generation {
        source: watch.source.0,
        watch: watch.key,
        cursors: vec![Cursor::new(
            0,
            if muted { text.end } else { at },
            None,
            FramerState::default(),
        )],
        text,
        place: Place { path: Name(file.path()), form, ..Place::default() },
        joins_earlier: !muted && is_container_log(&sample.head),
        wide_mark: wide_mark(&sample.head),
        muted,
        ..Generation::default()
    };
    let log = log_of(catalog, file);
    let earlier = catalog.generations.of_log(&log, 1).map(|(_, it)| it.remembered_since).max();
    generation.remembered_since =
        earlier.unwrap_or_else(|| catalog.watches.remembered_since(file, &catalog.clock));
    generation.moved =
        file.log.is_some() && !file.role.is_leaving() && log.file_name() != file.path().file_name();
    generation.set_log(log);
    generation.stream = naming::stream(catalog, file, &generation, sample.member.as_deref());
    // A member's own time dates stamps that have no year.
    if let (Some(time), Some(cursor)) = (sample.member_time, generation.cursors.first_mut()) {
        cursor.seed = Some(Seed::new(time).into());
    }
    Ok(generation)
}

/// The log that a file was written as. Found as `app.log.1`, it has been `app.log`.
fn log_of(catalog: &Catalog, file: &Tracked) -> PathBuf {
    let path = &file.log.as_deref().cloned().unwrap_or_else(|| file.path());
    let logs = logs_of(path);
    let is_known = |log: &&PathBuf| {
        catalog.generations.latest(Tag::Path(log), 1).next().is_some() || log.exists()
    };
    let numbered =
        path.extension().is_some_and(|it| it.as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let is_rotated =
        numbered || has_archive_suffix(path) || file.role == Role::Rotated && file.log.is_none();
    let log = logs.iter().find(is_known).or(logs.first().filter(|_| is_rotated));
    log.cloned().unwrap_or_else(|| path.to_path_buf())
}
