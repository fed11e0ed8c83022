//! How one command shares out `--memory`, and where its runs go.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};
use rustix::process::{Resource, getrlimit};

use crate::input::archive::Archive;
use crate::model::Seen;
use crate::run::{Run, RunError, RunWriter, SpillFile};

/// What the program takes before it has counted anything, with the blocks that a merge holds.
const BASE_BYTES: usize = 20 << 20;
/// A worker's frames and buffers.
const WORKER_BYTES: usize = 3 << 20;
/// With less than this for each, more workers would mostly spill.
const LEAST_SHARE: usize = 12 << 20;
/// Records that are to be merged anyway sort no faster in larger pieces.
const LONGEST_SORT: usize = 32 << 20;

/// The memory of one command.
///
/// While inputs are read, an eighth may hold finished runs, and the workers share what the decoders
/// of archives leave of the rest. One archive may take two thirds. Each later stage may take a
/// quarter.
#[derive(Debug)]
pub struct Memory {
    bytes: usize,
    /// What is left for runs in memory.
    run_bytes: AtomicUsize,
    decoder_bytes: Mutex<usize>,
    decoder_freed: Condvar,
    /// Held by the one worker that is opening an archive.
    opening: Mutex<()>,
    file: Mutex<Option<Arc<SpillFile>>>,
}

/// The memory of an open archive's decoders, which is given back when this is dropped.
pub(super) struct DecoderClaim {
    memory: Arc<Memory>,
    bytes: usize,
}

impl Memory {
    /// The least limit that can be kept.
    pub const LEAST: usize = 32 << 20;

    /// Without a `limit`, it is half of what the machine, the cgroup and `ulimit` allow.
    pub fn new(limit: Option<usize>) -> Arc<Self> {
        avoid_temporary_files_in_memory();
        tune_allocator();
        Self::with_working_bytes(
            limit.unwrap_or_else(|| allowed_bytes() / 2).max(Self::LEAST) - BASE_BYTES,
        )
    }

    pub(super) fn with_working_bytes(bytes: usize) -> Arc<Self> {
        let (decoder_bytes, decoder_freed, opening, file) = Default::default();
        Arc::new(Self {
            bytes,
            run_bytes: (bytes / 8).into(),
            decoder_bytes,
            decoder_freed,
            opening,
            file,
        })
    }

    /// What one stage after the reading may hold, such as the rows of a listing.
    pub fn stage_bytes(&self) -> usize {
        self.bytes / 4
    }

    pub(super) fn sort_bytes(&self) -> usize {
        self.stage_bytes().min(LONGEST_SORT)
    }

    /// As many of the `wanted` workers as there is room for.
    pub fn workers(&self, wanted: usize) -> usize {
        wanted.min(self.bytes / LEAST_SHARE).max(1)
    }

    /// What each of `workers` may take for its counts just now.
    pub(super) fn share(&self, workers: usize) -> usize {
        let each = (self.bytes / 8 * 7).saturating_sub(*self.decoder_bytes.lock()) / workers;
        each.saturating_sub(WORKER_BYTES).max(each / 2)
    }

    /// Opens an archive once those that are open take little memory. Each is being read by the
    /// worker that opened it, so the wait ends.
    pub(super) fn open_archive(
        self: &Arc<Self>,
        open: impl FnOnce(usize) -> io::Result<Archive>,
    ) -> io::Result<(Archive, DecoderClaim)> {
        let _turn = self.opening.lock();
        self.decoder_freed
            .wait_while(&mut self.decoder_bytes.lock(), |taken| *taken > self.bytes / 8);
        let archive = open(self.bytes / 3 * 2)?;
        let mut claim = DecoderClaim { memory: self.clone(), bytes: 0 };
        claim.set(archive.memory_bytes());
        Ok((archive, claim))
    }

    /// Makes a run of `records`, which come in ascending order. Their keys are about `bytes` long
    /// together, and they are at most `most`. It stays in memory if there is room, and goes to a temporary file if not.
    pub(super) fn write_run<'a>(
        &self,
        (bytes, most): (usize, usize),
        mut records: impl Iterator<Item = (&'a [u8], u64, Seen)>,
    ) -> Result<Arc<Run>, RunError> {
        const BYTES_BESIDE_A_KEY: usize = 8;
        let bytes = bytes + most * BYTES_BESIDE_A_KEY;
        if self.run_bytes.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok() {
            let mut writer = RunWriter::default();
            records.for_each(|(key, count, seen)| writer.push(key, count, seen));
            let run = writer.finish();
            self.run_bytes.fetch_add(bytes.saturating_sub(run.bytes as usize), Relaxed);
            return Ok(run);
        }
        let mut writer = match &mut *self.file.lock() {
            Some(file) => file.writer(),
            none => none.insert(SpillFile::new()?).writer(),
        };
        records.try_for_each(|(key, count, seen)| writer.push(key, count, seen))?;
        Ok(writer.finish()?)
    }

    #[cfg(test)]
    pub(super) fn has_spilled(&self) -> bool {
        self.file.lock().is_some()
    }
}

impl DecoderClaim {
    /// A later member of an archive can need more than its first, or less.
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            let mut taken = self.memory.decoder_bytes.lock();
            *taken = *taken - std::mem::replace(&mut self.bytes, bytes) + bytes;
            self.memory.decoder_freed.notify_all();
        }
    }
}

impl Drop for DecoderClaim {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// The least of the machine's memory and the limits on this process.
fn allowed_bytes() -> usize {
    // SAFETY: `sysconf` takes a plain number and touches no memory of ours.
    let sizes =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let machine = sizes.into_iter().map(|size| u64::try_from(size).ok()).product();
    let own = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits =
        own.into_iter().chain([machine, cgroup_limit(Path::new("/sys/fs/cgroup"), &groups)]);
    limits.flatten().min().and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX)
}

/// The lowest limit on the cgroups that `groups` lists or on those above them, in version 1 or 2.
fn cgroup_limit(root: &Path, groups: &str) -> Option<u64> {
    let files = groups.lines().flat_map(|line| {
        let (controllers, group) =
            line.split_once(':').and_then(|(_, rest)| rest.split_once(':')).unwrap_or(("none", ""));
        let (hierarchy, names): (_, &[_]) = match controllers {
            "" => ("", &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("memory", &["memory.limit_in_bytes"])
            }
            _ => ("", &[]),
        };
        let folders = Path::new(group.trim_start_matches('/')).ancestors();
        folders.flat_map(move |folder| {
            names.iter().map(move |name| root.join(hierarchy).join(folder).join(name))
        })
    });
    files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// glibc would give a frame's memory back to the system, and fault it in again for the next. It also
/// sets aside 64 MiB of address space for each thread, which `ulimit -v` would count.
fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` only sets the allocator's policy, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
        if getrlimit(Resource::As).current.is_some() {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

/// Where `/tmp` is a tmpfs, a spill there would still be memory, and count against a cgroup.
fn avoid_temporary_files_in_memory() {
    #[cfg(target_os = "linux")]
    if std::env::var_os("TMPDIR").is_none()
        && rustix::fs::statfs("/tmp")
            .is_ok_and(|system| system.f_type == libc::TMPFS_MAGIC as rustix::fs::FsWord)
        && rustix::fs::access("/var/tmp", rustix::fs::Access::WRITE_OK).is_ok()
    {
        // It fails only if it has been done before.
        let _ = tempfile::env::override_temp_dir(Path::new("/var/tmp"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroup_is_limited_by_the_lowest_limit_above_it() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("memory.max", "max\n"),
            ("pod/memory.max", "500\n"),
            ("pod/app/memory.max", "900\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        let limit = |groups| cgroup_limit(root.path(), groups);
        assert_eq!(limit("0::/pod/app\n"), Some(500));
        assert_eq!(limit("0::/\n"), None);
        // In a container, the group that is listed is mounted as the root.
        assert_eq!(limit("5:cpu:/pod\n4:memory:/docker/1\n"), Some(700));
    }
}
