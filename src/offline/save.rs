//! Writes a folder of parts, on disk or in HDFS, as Spark's `saveAsTextFile` does.
//!
//! The parts go to a hidden folder beside the target, which is renamed once all are safe. So the
//! target is either whole or absent, whenever the process dies.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::sort::Sorter;
use super::{HdfsPath, Memory, OfflineError};
use crate::run::{Merge, Run, RunError, leb128};

/// Parts are numbered with five digits.
pub const MOST_PARTITIONS: u32 = 100_000;
/// Closing a file is mostly waiting, for a disk or for DataNodes. So even few cores have this
/// many writers, if there is room.
const LEAST_WRITERS: usize = 8;
/// What one writer holds: the blocks of its merge, and its output.
const WRITER_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("{0} already exists; remove it, or save to a new folder")]
    Exists(String),
    #[error("cannot save to {name}: {cause}")]
    Failed { name: String, cause: io::Error },
}

/// Rows that are shared out among parts by their word, and keep their order within a part.
pub struct PartRows {
    /// Each part's first rows, each after its length, and how much more memory they may take.
    held: Vec<Vec<u8>>,
    room: usize,
    /// The rows that came after those, and their number.
    sorter: Sorter,
    rows: u64,
}

/// The rows of one part, in order.
pub struct Part<'a> {
    merge: Merge,
    number: [u8; 5],
    held: &'a [u8],
}

impl PartRows {
    pub fn new(partitions: usize, memory: &Arc<Memory>) -> Self {
        let (sorter, held) =
            (Sorter::holding(memory, memory.sort_bytes() / 2), vec![Vec::new(); partitions]);
        // A part's list may just have doubled.
        Self { sorter, held, room: memory.stage_bytes() / 4, rows: 0 }
    }

    pub fn push(&mut self, word: &str, row: &[u8]) -> Result<(), OfflineError> {
        let part = part_of(word.as_bytes(), self.held.len());
        self.room = self.room.saturating_sub(row.len() + 2);
        if self.room > 0 {
            leb128::put(&mut self.held[part], row.len() as u64);
            self.held[part].extend_from_slice(row);
            return Ok(());
        }
        self.rows += 1;
        Ok(self.sorter.push(&[&digits(part), &self.rows.to_be_bytes(), row], 1, 0)?)
    }

    /// Gives what [`SaveTarget::save`] needs to write each part, as `render` writes its rows.
    pub fn rendered(
        self,
        render: impl Fn(Part, &mut dyn Write) -> io::Result<()> + Sync,
    ) -> Result<impl Fn(usize, &mut dyn Write) -> io::Result<()> + Sync, OfflineError> {
        let (held, runs) = (self.held, self.sorter.finish()?);
        Ok(move |part: usize, out: &mut dyn Write| {
            render(Part::open(&held[part], &runs, part).map_err(io::Error::other)?, out)
        })
    }
}

/// The part that holds a word depends on nothing else, so it is the same in every run.
#[inline]
pub(super) fn part_of(word: &[u8], parts: usize) -> usize {
    if parts == 1 { 0 } else { (xxhash_rust::xxh3::xxh3_64(word) % parts as u64) as usize }
}

impl<'a> Part<'a> {
    fn open(held: &'a [u8], runs: &[Arc<Run>], part: usize) -> Result<Self, RunError> {
        Ok(Self { merge: Merge::each(runs.into(), digits(part))?, number: digits(part), held })
    }

    pub fn next_row(&mut self) -> io::Result<Option<&[u8]>> {
        let mut start = 0;
        if let Ok(length) = leb128::get(self.held, &mut start) {
            return Ok(self.held.split_off(..start + length as usize).map(|row| &row[start..]));
        }
        let key = self.merge.next_key(|_| {}).map_err(io::Error::other)?;
        Ok(key.and_then(|key| key.strip_prefix(&self.number)?.get(8..)))
    }
}

fn digits(part: usize) -> [u8; 5] {
    [10_000, 1_000, 100, 10, 1].map(|place| b'0' + (part / place % 10) as u8)
}

/// A folder that does not exist yet.
pub struct SaveTarget {
    name: String,
    folder: Location,
    staging: Location,
}

impl SaveTarget {
    /// Checks that `path` is free and can be written, before any work goes into its contents.
    pub fn new(path: &Path) -> Result<Self, SaveError> {
        let name = path.display().to_string();
        let failed = |cause| SaveError::Failed { name: name.clone(), cause };
        let folder = match HdfsPath::connect(path) {
            Some(connected) => Location::Hdfs(connected.map_err(failed)?),
            None => {
                Location::Local(std::path::absolute(path).map_err(failed)?.components().collect())
            }
        };
        if folder.exists().map_err(failed)? {
            return Err(SaveError::Exists(name));
        }
        let unique = format!("{}-{}", std::process::id(), jiff::Timestamp::now().as_microsecond());
        let parent =
            folder.parent().ok_or_else(|| failed(io::ErrorKind::InvalidFilename.into()))?;
        let staging = parent.join(&format!(".wordtide-saving-{unique}"));
        staging.create_folders().and_then(|()| staging.remove_all()).map_err(failed)?;
        Ok(Self { name, folder, staging })
    }

    /// Has `write` fill each of so many parts, empty ones too.
    pub fn save(
        self,
        partitions: usize,
        memory: &Memory,
        write: impl Fn(usize, &mut dyn Write) -> io::Result<()> + Sync,
    ) -> Result<(), SaveError> {
        let most_writers = LEAST_WRITERS.max(rayon::current_num_threads());
        let writers = (memory.stage_bytes() / WRITER_BYTES).clamp(1, most_writers).min(partitions);
        let Self { name, folder, staging } = self;
        let outcome = staging
            .create_folders()
            .and_then(|()| write_parts(&staging, partitions, writers, write))
            .and_then(|()| staging.join("_SUCCESS").write(|_| Ok(())))
            .and_then(|()| staging.rename(&folder));
        outcome.map_err(|cause| {
            // What cannot be removed stays hidden, and the first error is the one to tell.
            let _ = staging.remove_all();
            SaveError::Failed { name, cause }
        })
    }
}

fn write_parts(
    folder: &Location,
    partitions: usize,
    writers: usize,
    fill: impl Fn(usize, &mut dyn Write) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let write = |part: usize| folder.join(&format!("part-{part:05}")).write(|out| fill(part, out));
    let next = AtomicUsize::new(0);
    let work = || {
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&part| part < partitions)
            .try_for_each(write)
            .inspect_err(|_| next.store(partitions, Relaxed))
    };
    super::on_threads(0..writers, |_| work()).into_iter().collect()
}

enum Location {
    /// Absolute.
    Local(PathBuf),
    Hdfs(HdfsPath),
}

impl Location {
    fn join(&self, name: &str) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.join(name)),
            Self::Hdfs(path) => Self::Hdfs(path.join(name)),
        }
    }

    fn parent(&self) -> Option<Self> {
        match self {
            Self::Local(path) => path.parent().map(|parent| Self::Local(parent.into())),
            Self::Hdfs(path) => path.parent().map(Self::Hdfs),
        }
    }

    fn exists(&self) -> io::Result<bool> {
        match self {
            Self::Local(path) => Ok(path.symlink_metadata().is_ok()),
            Self::Hdfs(path) => path.exists(),
        }
    }

    fn create_folders(&self) -> io::Result<()> {
        match self {
            Self::Local(path) => fs::create_dir_all(path),
            Self::Hdfs(path) => path.create_folders(),
        }
    }

    fn write(&self, fill: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::Local(path) => {
                let mut out = BufWriter::with_capacity(64 << 10, File::create_new(path)?);
                fill(&mut out)?;
                out.into_inner()?.sync_all()
            }
            Self::Hdfs(path) => path.write(fill),
        }
    }

    /// Renames a folder to a sibling. It fails if anything has been put there in the meantime.
    fn rename(&self, target: &Self) -> io::Result<()> {
        match (self, target) {
            (Self::Local(path), Self::Local(target)) => {
                File::open(path)?.sync_all()?;
                fs::rename(path, target)
            }
            (Self::Hdfs(path), Self::Hdfs(target)) => path.rename(target),
            _ => Err(io::ErrorKind::CrossesDevices.into()),
        }
    }

    fn remove_all(&self) -> io::Result<()> {
        match self {
            Self::Local(path) => fs::remove_dir_all(path),
            Self::Hdfs(path) => path.remove_all(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_in_the_middle_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let target = SaveTarget::new(&folder.path().join("out")).unwrap();
        let render = |part, out: &mut dyn Write| match part == 20 {
            true => Err(io::Error::other("full")),
            false => out.write_all(b"x"),
        };
        assert!(
            target
                .save(40, &Memory::new(None), render)
                .unwrap_err()
                .to_string()
                .ends_with("out: full")
        );
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn of_two_saves_to_one_folder_the_later_fails() {
        let folder = tempfile::tempdir().unwrap();
        let out = folder.path().join("out");
        let [first, second] = [(); 2].map(|()| SaveTarget::new(&out).unwrap());
        first.save(1, &Memory::new(None), |_, out| out.write_all(b"first")).unwrap();
        second.save(1, &Memory::new(None), |_, out| out.write_all(b"second")).unwrap_err();
        assert_eq!(fs::read(out.join("part-00000")).unwrap(), b"first");
    }
}
