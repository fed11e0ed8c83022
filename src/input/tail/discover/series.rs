//! Finds the files of a log that came and went unseen, under names that only an example can teach.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Discovery;
use super::suspects::Listings;
use super::unmatched::watched;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::files::{FileId, Files, Role};
use crate::input::tail::generations::Tag;
use crate::input::tail::names::{
    Kinship, Series, has_archive_suffix, is_rotated_from, kinship, logs_of,
};
use crate::input::tail::record::{Generation, Identity, Version};

/// How many of a log's latest generations are searched for an example of its rotated names.
const MOST_EXAMPLES: usize = 4;

impl Discovery {
    /// Looks around the generations that are `lost` or have strayed, and the logs that have begun anew.
    pub(super) fn find_series(&mut self, catalog: &mut Catalog, lost: Vec<u64>) {
        let mut logs = BTreeMap::from_iter(self.scan.begun.drain(..));
        for key in BTreeSet::from_iter(lost.into_iter().chain(catalog.strayed.drain(..))) {
            if let Some((generation, watch)) = watched(catalog, key).filter(|(it, _)| !it.muted) {
                self.find_targets(catalog, &generation, watch);
                logs.insert(generation.log().into(), watch);
            }
        }
        let mut listings = Listings::new();
        for (log, watch) in logs {
            let known = catalog.generations.latest(Tag::Path(&log), MOST_EXAMPLES);
            let mut known = Vec::from_iter(known.filter_map(|key| catalog.generations.get(key)));
            known.sort_by_key(|it| Reverse(it.written()));
            if let Some(last) = known.iter().find(|it| it.place.link.as_deref() == Some(&log)) {
                self.find_targets(catalog, last, watch);
            }
            known.retain(|it| it.log() == log);
            let rotated =
                known.iter().find(|it| it.log.is_some() && (it.moved || it.is_archived()));
            if let Some(example) = known.iter().find(|it| is_example(it)) {
                let since = known.iter().map(|it| it.remembered_since).fold(i64::MIN, i64::max);
                self.find_named_alike(catalog, example, since, watch);
            } else if log.parent().is_some_and(|it| !self.folders.is_whole(it)) {
                // The name that the log was last rotated to may have been used again.
                if let Some(last) =
                    rotated.filter(|it| kinship(&it.place.path, &log) == Kinship::Backup)
                    && !is_known(catalog, &last.place.path)
                    && let Some(id) =
                        self.take_in(catalog, last.place.path.0.clone(), last.written(), watch)
                {
                    catalog.files.set_log(id, Some(&log));
                }
                self.find_suspects(catalog, (&log, watch), rotated, &mut listings);
            }
        }
    }

    fn find_targets(&mut self, catalog: &mut Catalog, generation: &Generation, watch: u32) {
        let stream = Some(&generation.stream).filter(|it| !it.is_empty());
        for target in targets_after(generation) {
            if let Some(id) = self.take_in(catalog, target, generation.written(), watch) {
                catalog.files.edit(id, |file| file.stream = stream.map(|it| Box::new(it.into())));
            }
        }
    }

    /// Finds the files that are named like the one that a generation was rotated to.
    fn find_named_alike(
        &mut self,
        catalog: &mut Catalog,
        example: &Generation,
        since: i64,
        watch: u32,
    ) {
        let (series, mut found) = (Series::of_rotated(&example.place.path, example.log()), vec![]);
        find_in_series(&series.root(), &series, &mut found);
        // A file that was let go need not be looked at again.
        found.retain(|(path, _)| !is_known(catalog, path));
        for (path, _) in found {
            if let Some(id) = self.take_in(catalog, path, since, watch) {
                catalog.files.set_log(id, Some(example.log()));
            }
        }
    }

    /// Has a file counted if it was written `since`. Returns it if it is still to be identified.
    fn take_in(
        &mut self,
        catalog: &mut Catalog,
        path: PathBuf,
        since: i64,
        watch: u32,
    ) -> Option<FileId> {
        let is_later = |it: &Metadata| Version::of(it).modified >= since;
        let (id, now) = (FileId::of(&path.metadata().ok().filter(is_later)?), catalog.clock.now);
        // An archive that is still being written is known only beside its original.
        if has_archive_suffix(&path) {
            self.look_at(catalog, path.with_extension(""), Role::InSeries, watch);
        }
        self.look_at(catalog, path, Role::InSeries, watch);
        catalog.files.edit(id, |file| {
            if matches!(file.role, Role::Neighbour | Role::Stray)
                && file.state.generation().is_none()
            {
                file.role = Role::InSeries;
                file.reconsider(now);
            }
        });
        let file = catalog.files.get(id)?;
        (file.role == Role::InSeries && file.state.generation().is_none()).then_some(id)
    }
}

/// Whether a generation has been rotated to a name that would not be known for a rotated one.
fn is_example(generation: &Generation) -> bool {
    let (path, log) = (&generation.place.path, generation.log());
    let is_strange = match kinship(path, log) {
        Kinship::Rotated => path.parent() == log.parent() && !is_rotated_from(path, log),
        kinship => kinship < Kinship::Backup,
    };
    is_strange && Series::of_rotated(path, log).varies()
}

/// The targets that a generation's symlink had between its log and the present one, and their rotations.
fn targets_after(generation: &Generation) -> Vec<PathBuf> {
    let (log, link) = (generation.log(), generation.place.link.as_ref());
    let Some(target) = link.and_then(|link| link.canonicalize().ok()).filter(|it| it != log) else {
        return vec![];
    };
    let mut targets = vec![];
    if let Some(series) = Series::between(log, &target) {
        find_in_series(&series.root(), &series, &mut targets);
    }
    // Names with numbers of one width sort by their numbers, and so do shorter before longer.
    // Names of days do not sort, but are equally long, and were written before the last.
    let order = |path: &Path| (path.as_os_str().len(), path.to_path_buf());
    let digits = |path: &Path| {
        Vec::from_iter(path.as_os_str().as_bytes().iter().copied().filter(u8::is_ascii_digit))
    };
    let modified = |path: &Path| Files::look_up(path).map(|(_, version)| version.modified);
    let is_between = |it: &Path| match digits(log) != digits(&target) && order(log) < order(&target)
    {
        true => (order(log)..order(&target)).contains(&order(it)),
        false => order(it).0 == order(log).0 && modified(it) <= modified(&target),
    };
    targets.into_iter().filter(|(_, member)| is_between(member)).map(|(path, _)| path).collect()
}

/// Gives each file below `folder` that is in the series or is a rotation of one that is, with that one.
fn find_in_series(folder: &Path, series: &Series, found: &mut Vec<(PathBuf, PathBuf)>) {
    for path in
        fs::read_dir(folder).into_iter().flatten().map_while(Result::ok).map(|entry| entry.path())
    {
        if series.has(&path, false) && path.is_dir() {
            find_in_series(&path, series, found);
        } else if let Some(member) =
            [path.clone()].into_iter().chain(logs_of(&path)).find(|it| series.has(it, true))
        {
            found.push((path, member));
        }
    }
}

/// Whether a generation that is not followed has this very file, as it is now.
pub(super) fn is_known(catalog: &Catalog, path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else { return false };
    let (identity, modified) = (Identity::of(&metadata), Version::of(&metadata).modified);
    let generations = &catalog.generations;
    let known =
        generations.latest(Tag::Inode(identity.number), 2).filter_map(|key| generations.get(key));
    known.into_iter().any(|it| {
        it.place.identity == Some(identity)
            && it.place.version.modified == modified
            && !it.is_behind(it.place.version)
    })
}
