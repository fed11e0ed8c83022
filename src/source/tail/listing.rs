//! The first part of a scan: finds every file that matters, and forgets those that are gone.

use super::record::Identity;
use super::surroundings::{Surroundings, missing_target};
use super::tracked::{Role, Sighting, State, Tracked, Version};
use super::{Millis, Tailer};
use crate::source::Stamp;
use crate::source::paths::{Found, Inode};
use crate::text::Problem;

/// File times come from a coarser clock than the one that is passed in.
pub(super) const FILE_CLOCK_LAG: Millis = 20;

impl Tailer {
    /// Brings `files` up to date. Returns those that carry a generation and have changed or moved.
    pub(super) fn list(&mut self) -> Vec<Inode> {
        self.surroundings.begin_scan();
        let mut changed = vec![];
        for find in [Self::find_matched, Self::find_siblings, Self::find_strays] {
            for sighting in find(self) {
                changed.extend(self.note(sighting));
            }
        }
        let unseen = self.files.iter().filter(|(_, file)| file.pass != self.pass);
        for inode in unseen.map(|(&inode, _)| inode).collect::<Vec<_>>() {
            self.drop_file(inode);
        }
        if std::mem::take(&mut self.renamed) {
            self.named.clear();
            for (&inode, file) in self.files.iter().filter(|(_, file)| file.role != Role::Leaving) {
                self.named.extend(file.names().map(|name| (name.into(), inode)));
            }
        }
        changed
    }

    fn find_matched(&mut self) -> Vec<Sighting> {
        let (mut sightings, mut passed_over) = (vec![], vec![]);
        let Surroundings { state_folder, own_output, folders, globbed, awaited_targets, .. } =
            &mut self.surroundings;
        for (watch, entry) in self.watches.iter().enumerate() {
            folders.extend(entry.spec.nearest_folder_above());
            entry.spec.walk(Some(state_folder), &mut |found| match found {
                Found::File { path, metadata, .. } if !metadata.is_file() => {
                    passed_over.push((path, entry.source, Some(Problem::Binary)));
                }
                Found::File { path, metadata, .. }
                    if own_output.contains(&Inode::of(&metadata)) =>
                {
                    passed_over.push((path, entry.source, None));
                }
                Found::File { path, metadata, linked } => {
                    sightings.push(Sighting { path, metadata, linked, role: Role::Matched, watch });
                }
                Found::Folder { path, last } => {
                    if let Some(folder) = last.then(|| path.canonicalize().ok()).flatten() {
                        globbed.entry(folder).or_default().push(watch);
                    }
                    folders.insert(path);
                }
                Found::Dangling(link) => {
                    awaited_targets.extend(missing_target(link).map(|target| (target, watch)))
                }
                Found::Unreadable(_, error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Found::Unreadable(path, _) => {
                    passed_over.push((path, entry.source, Some(Problem::Unreadable)));
                }
            });
        }
        let earlier = std::mem::take(&mut self.surroundings.passed_over);
        for (path, source, problem) in passed_over {
            if self.surroundings.passed_over.insert(path.clone()) && !earlier.contains(&path) {
                match problem {
                    Some(problem) => self.report(source, &path, problem),
                    None => tracing::info!("{}: skipped: wordtide's own output", path.display()),
                }
            }
        }
        sightings
    }

    /// Returns the file if it carries a generation and has changed or moved.
    fn note(&mut self, sighting: Sighting) -> Option<Inode> {
        let (inode, version) = (Inode::of(&sighting.metadata), Version::of(&sighting.metadata));
        let identity = Identity::of(&sighting.metadata);
        if self.files.get(&inode).is_some_and(|file| file.identity != identity) {
            self.drop_file(inode);
        }
        let stamp = self.stamp_at_start(sighting.watch, version);
        let Some(file) = self.files.get_mut(&inode) else {
            self.track(sighting, stamp);
            return None;
        };
        if file.pass == self.pass {
            // A later PATH matches it too, and may have done so before.
            if sighting.role == Role::Matched && stamp == Some(self.downtime) {
                file.found_at_start = Some((file.version.size, self.downtime));
            }
            return None;
        }
        let written = file.version != version;
        let mut moved = file.role != sighting.role;
        if moved
            || file.found.as_os_str() != sighting.path
            || written && sighting.linked
            || file.displaced
        {
            let (path, link) = self.surroundings.resolve(&sighting)?;
            // Only while it is on its way out does it matter what led to it.
            let link = link.or_else(|| {
                file.link.clone().filter(|_| sighting.role == Role::Leaving && path == file.path)
            });
            moved |= (&path, &link) != (&file.path, &file.link);
            (file.path, file.link, file.found) = (path, link, sighting.path);
        }
        (file.pass, file.role, file.watch, file.displaced) =
            (self.pass, sighting.role, sighting.watch, false);
        file.was_matched |= sighting.role == Role::Matched;
        if !written && !moved {
            return None;
        }
        self.renamed |= moved;
        (file.version, file.changed_at, file.cut_short) = (version, self.clock, false);
        match file.state {
            State::Carrying(_) => return Some(inode),
            State::Empty => (file.state, file.unknown_since) = (State::New, self.clock),
            _ => file.state = State::New,
        }
        None
    }

    fn track(&mut self, sighting: Sighting, stamp: Option<Stamp>) {
        let Some((path, link)) = self.surroundings.resolve(&sighting) else { return };
        let version = Version::of(&sighting.metadata);
        let file = Tracked {
            identity: Identity::of(&sighting.metadata),
            version,
            found: sighting.path,
            path,
            link,
            role: sighting.role,
            watch: sighting.watch,
            was_matched: sighting.role == Role::Matched,
            state: State::New,
            copy_of: None,
            found_at_start: stamp.filter(|_| version.size > 0).map(|stamp| (version.size, stamp)),
            pass: self.pass,
            changed_at: self.clock,
            unknown_since: self.clock,
            sample: None,
            queued: false,
            displaced: false,
            cut_short: false,
            rests_until: 0,
            complained: false,
        };
        self.files.insert(Inode::of(&sighting.metadata), file);
        self.renamed = true;
    }

    /// The stamp of what the first scan finds. A file that is older than its watch, and yet has
    /// no record, was backlog that the last run did not get to.
    fn stamp_at_start(&self, watch: usize, version: Version) -> Option<Stamp> {
        let watch = &self.watches[watch];
        let older = version.changed / 1_000_000 < watch.since.saturating_sub(FILE_CLOCK_LAG);
        (self.pass == 1).then_some(if watch.is_new || older {
            Stamp::Backlog
        } else {
            self.downtime
        })
    }
}
