//! The orders in which the two parts of a round take files.

use std::cmp::Reverse;

use super::compare::MOST_OF_ONE_LOG;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::files::Tracked;
use crate::input::tail::generations::Tag;
use crate::input::tail::names::has_archive_suffix;

/// A file that has replaced a log goes first, as the copies may be of it. The others go by their age.
pub fn age(catalog: &Catalog, file: &Tracked) -> (bool, i64, bool, usize) {
    let generations = &catalog.generations;
    let named = generations
        .latest(Tag::Path(&file.path()), MOST_OF_ONE_LOG)
        .filter_map(|key| generations.get(key));
    let own = Vec::from_iter(named.filter(|it| it.log.is_none() && *it.place.path == *file.path()));
    // A log that stayed empty with no copy has been refilled before any copy was made.
    let is_refilled = !own.is_empty() && own.iter().all(|it| it.gone_at.is_some());
    let has_replaced = is_refilled || own.iter().any(|it| it.place.identity.is_some());
    let (packed, length) = (has_archive_suffix(&file.path()), file.path().as_os_str().len());
    (!has_replaced, file.version.modified, packed, length)
}

/// A deleted file goes before its replacement. A log goes before its copies, which are no longer
/// than it is and have longer names, and those go before their archives.
pub fn precedence(file: &Tracked) -> (bool, bool, Reverse<u64>, usize, i64) {
    let (path, version) = (&file.path(), file.version);
    (
        !file.role.is_leaving(),
        has_archive_suffix(path),
        Reverse(version.size),
        path.as_os_str().len(),
        version.modified,
    )
}
