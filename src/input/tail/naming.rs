//! Gives each generation the stream that its log has had so far.

use std::path::{Path, PathBuf};

use super::catalog::Catalog;
use super::files::{Age, Files, Tracked};
use super::generations::Tag;
use super::names::{Series, file_name, has_archive_suffix, is_in_processing};
use super::record::Generation;
use crate::input::streams::{log_of, stream_of, stream_of_member};

/// How many generations that are named alike are searched for one of a file's series.
const MOST_ALIKE: usize = 8;

/// The stream of a generation that is read from `file`, or from its `member`.
pub fn stream(
    catalog: &Catalog,
    file: &Tracked,
    generation: &Generation,
    member: Option<&Path>,
) -> String {
    if let Some(stream) = &file.stream {
        return stream.to_string();
    }
    let (watches, generations) = (&catalog.watches, &catalog.generations);
    let path = file.path();
    let own = file.link().or(file.log.as_deref().map(PathBuf::as_path)).unwrap_or(&path);
    let goes_by_own_name = file.was_matched && !is_in_processing(file_name(own));
    let own = if goes_by_own_name { own } else { generation.log() };
    if let Some(member) = member.map(|it| stream_of_member(&watches.spell(own), it))
        && member != stream_of(&watches.spell(own))
        && file.was_matched
    {
        return member;
    }
    if let Some(stream) = stream_of_series(catalog, file) {
        return stream;
    }
    let moved_from = log_above(catalog, file);
    let own = moved_from.as_deref().unwrap_or(own);
    let log = if file.link().is_some() || !file.was_matched { own.into() } else { log_of(own) };
    // The name outlasts another spelling of the PATH.
    let known = generations.latest(Tag::Path(&log), 1).filter_map(|key| generations.get(key));
    let mut known = known.filter(|it| it.log() == log || it.place.link.as_deref() == Some(&log));
    let is_named_so = |it: &Generation| {
        !file.was_matched
            || file.link.is_some()
            || Path::new(&it.stream).file_name() == log.file_name()
    };
    known
        .find(|it| !it.stream.is_empty() && !it.muted && is_named_so(it))
        .map(|it| it.stream)
        .unwrap_or_else(|| {
            // The rotated files of a symlink's target go by the symlink.
            let live =
                Some(&log).filter(|it| **it != *file.path()).and_then(|it| Files::look_up(it));
            let link = live.and_then(|(id, _)| catalog.files.get(id)?.link());
            stream_of(&watches.spell(link.unwrap_or(own)))
        })
}

/// The stream of the log that was seen to be rotated to names like this file's, as `app.log` may be
/// to `app-1.log.gz`.
fn stream_of_series(catalog: &Catalog, file: &Tracked) -> Option<String> {
    if !may_be_rotated(file) {
        return None;
    }
    let (path, generations) = (&*file.path(), &catalog.generations);
    let plain = if has_archive_suffix(path) { path.with_extension("") } else { path.into() };
    let is_example = |it: &Generation| {
        // A file that has been given this stream is as good an example as the first.
        let log = Path::new(Path::new(&it.stream).file_name().unwrap_or_default());
        let series = Series::of_rotated(&it.place.path, log);
        let has_log = || match it.place.path.with_file_name(log).exists() {
            true => log_of(&it.place.path).file_name() != log.file_name(),
            // The log is in another folder, as with logrotate's `olddir`.
            false => it.log().parent() != it.place.path.parent() || Path::new(&it.stream).is_file(),
        };
        series.varies() && series.has(&plain, true) && it.place.link.is_none() && has_log()
    };
    let alike =
        generations.latest(Tag::Word(path), MOST_ALIKE).filter_map(|key| generations.get(key));
    alike.filter(|it| !it.stream.is_empty()).find(is_example).map(|it| it.stream)
}

/// The log that a file has a rotated name of, if that is in a folder above, and never was beside it.
fn log_above(catalog: &Catalog, file: &Tracked) -> Option<PathBuf> {
    let path = Some(file).filter(|it| may_be_rotated(it))?.path();
    let beside = Some(log_of(&path)).filter(|it| *it != path && !it.exists())?;
    let mut known = catalog.generations.of_log(&beside, MOST_ALIKE);
    if known.any(|(_, it)| it.log.is_none() || it.moved) {
        return None;
    }
    let name = beside.file_name()?;
    let is_followed =
        |log: &PathBuf| Files::look_up(log).is_some_and(|(id, _)| catalog.files.get(id).is_some());
    path.ancestors().skip(2).map(|folder| folder.join(name)).find(is_followed)
}

/// Backlog goes by its own name, as it does in `count`.
fn may_be_rotated(file: &Tracked) -> bool {
    file.was_matched && file.link.is_none() && file.age != Some(Age::Backlog)
}
