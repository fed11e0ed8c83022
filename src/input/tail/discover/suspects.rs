//! Finds files that may have been a watched log, where no number in their names can settle it.
//!
//! They could as well be another program's, so they are not read, but reported.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Discovery;
use super::series::is_known;
use super::unmatched::files_in;
use crate::input::paths::is_temporary;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::descriptors::has_writer;
use crate::input::tail::files::{Files, Role, State};
use crate::input::tail::names::{
    Kinship, file_name, first_word, has_archive_suffix, kinship, logs_of, unpacked,
};
use crate::input::tail::record::Generation;

/// Endings of the files that programs keep about a log.
const SIDE_FILES: [&str; 10] =
    ["pos", "offset", "idx", "index", "lck", "lock", "pid", "md5", "sha256", "swp"];

/// The unwatched files of each folder, by their first words.
pub type Listings = HashMap<PathBuf, BTreeSet<(Vec<u8>, PathBuf)>>;

impl Discovery {
    /// `rotated` is the log's latest generation that is known under another name.
    pub(super) fn find_suspects(
        &mut self,
        catalog: &mut Catalog,
        (log, watch): (&Path, u32),
        rotated: Option<&Generation>,
        listings: &mut Listings,
    ) {
        let example = rotated.map(|it| &*it.place.path);
        let Some(folder) =
            log.parent().filter(|_| example.is_none_or(|it| kinship(it, log) < Kinship::Rotated))
        else {
            return;
        };
        let listing = listings.entry(folder.into()).or_insert_with(|| {
            let paths =
                files_in(catalog, folder, |file| file.role == Role::Neighbour).map(|it| it.path());
            paths.map(|path| (first_word(&path).into(), path)).collect()
        });
        let is_lost = catalog.generations.of_log(log, 1).any(|(key, it)| {
            let has_left = catalog.holder(key).is_none_or(|(_, file)| !file.is_at(log));
            has_left && it.log.is_none() && it.gone_at.is_none()
        });
        let word = first_word(log);
        let alike = listing.range((word.into(), PathBuf::new())..).take_while(|(it, _)| it == word);
        let (since, now) = (rotated.map(Generation::written), catalog.clock.now);
        for path in
            alike.map(|(_, path)| path).filter(|path| is_named_as_rotated(path, log, example))
        {
            let Some((id, version)) = Files::look_up(path) else { continue };
            let is_recent = since.is_none_or(|time| version.modified > time)
                && !catalog.watches.list[watch as usize].is_younger_than(version.modified);
            // The file that continues a lost text may yet show that such numbers are the log's.
            let may_be_in_series = is_lost && kinship(path, log) == Kinship::Rotated;
            let is_log = || File::open(path).is_ok_and(|file| has_writer(&file) == Some(true));
            if is_recent && !may_be_in_series && !is_known(catalog, path) && !is_log() {
                self.look_at(catalog, path.clone(), Role::Neighbour, watch);
                catalog.files.edit(id, |file| {
                    if file.role == Role::Neighbour
                        && matches!(file.state, State::Unknown(None) | State::Skipped)
                        && !file.complained
                    {
                        file.is_suspect = true;
                        file.reconsider(now);
                    }
                });
            }
        }
    }
}

/// Whether a name is made from the log's as the `example` is or, without one, as rotators make them.
fn is_named_as_rotated(path: &Path, log: &Path, example: Option<&Path>) -> bool {
    let is_side_file = path
        .extension()
        .is_some_and(|it| SIDE_FILES.iter().any(|side| it.as_bytes() == side.as_bytes()));
    let is_of_another_log = || logs_of(path).iter().any(|it| it == log || it.exists());
    let length = |path| unpacked(file_name(path)).unwrap_or(file_name(path)).len();
    let is_alike = match (kinship(path, log), example) {
        (Kinship::Backup | Kinship::Rotated, _) => true,
        (Kinship::Stem, Some(example)) => length(path) == length(example),
        (Kinship::Stem, None) => has_archive_suffix(path),
        _ => false,
    };
    is_alike && !is_side_file && !path.file_name().is_some_and(is_temporary) && !is_of_another_log()
}
