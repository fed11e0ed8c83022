//! Passes open files from one tailer to the next, which could not open a deleted one by name.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use super::unmatched::{is_followed, unmatched_role};
use super::{Discovery, Sighting};
use crate::input::tail::catalog::Catalog;
use crate::input::tail::descriptors::latest_name;
use crate::input::tail::files::{FileId, Tracked};

/// The files that a tailer had open when it ended.
#[derive(Default)]
pub struct Handover(Vec<OpenFile>);

struct OpenFile {
    id: FileId,
    file: Arc<File>,
    known: Tracked,
    /// The key of the PATH through which it was found.
    watch: u64,
    /// The name under which a PATH matched it.
    name: PathBuf,
}

impl Handover {
    pub(in crate::input::tail) fn of(catalog: &Catalog) -> Self {
        let open = catalog.files.descriptors.iter().filter_map(|(id, file)| {
            let known = catalog.files.get(id).filter(|known| is_followed(catalog, id, known))?;
            let watch = catalog.watches.of(known).key;
            let held = catalog.held_by(id);
            let path = known.path();
            let log = held.as_ref().map_or(&*path, |(_, generation)| generation.log());
            let name = known.link().unwrap_or(log).into();
            Some(OpenFile { id, file: file.clone(), known: known.clone(), watch, name })
        });
        Self(open.collect())
    }
}

impl Discovery {
    /// Follows the files that were handed over and that this scan has not found, if their PATH is
    /// still watched or another one covers their name.
    pub(super) fn take_over(&mut self, catalog: &mut Catalog) {
        for OpenFile { id, file, known, watch, name } in std::mem::take(&mut self.handover).0 {
            let watch = catalog.watches.index_of(watch);
            let watch = watch.or_else(|| self.folders.watch_of(&name, &catalog.watches));
            let (Some(watch), Ok(metadata), None) = (watch, file.metadata(), catalog.files.get(id))
            else {
                continue;
            };
            let path = latest_name(&file).unwrap_or_else(|| known.path());
            let role = unmatched_role(known.role, &path, &metadata);
            self.note(catalog, Sighting { path, metadata: &metadata, linked: false, role, watch });
            if catalog.files.get(id).is_some() {
                catalog.files.descriptors.insert(id, file, catalog.clock.now);
                catalog.files.set_log(id, known.log.as_deref().map(|log| log.as_path()));
                catalog.files.edit(id, |it| {
                    (it.was_matched, it.stream) = (known.was_matched, known.stream);
                });
            }
        }
    }
}
