//! Writes a folder of parts, on disk or in HDFS, as Spark's `saveAsTextFile` does.
//!
//! The parts go to a hidden folder beside the target, which is renamed once all are safe. So the
//! target is either whole or absent, whenever the process dies.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::hdfs::HdfsPath;

/// Parts are numbered with five digits.
pub const MOST_PARTITIONS: u32 = 100_000;
/// Closing a file is mostly waiting, for a disk or for DataNodes.
const WRITERS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("{0} already exists; remove it, or save to a new folder")]
    Exists(String),
    #[error("cannot save to {name}: {cause}")]
    Failed { name: String, cause: io::Error },
}

/// The part that holds `word`. It depends on nothing else, so it is the same in every run.
pub fn partition(word: &str, partitions: usize) -> usize {
    (xxhash_rust::xxh3::xxh3_64(word.as_bytes()) % partitions as u64) as usize
}

/// A folder that does not exist yet.
pub struct Target {
    name: String,
    folder: Place,
    staging: Place,
}

impl Target {
    /// Checks that `path` is free and can be written, before any work goes into its contents.
    pub fn new(path: &Path) -> Result<Self, SaveError> {
        let name = path.display().to_string();
        let failed = |cause| SaveError::Failed { name: name.clone(), cause };
        let folder = match HdfsPath::connect(path) {
            Some(connected) => Place::Hdfs(connected.map_err(failed)?),
            None => Place::Local(std::path::absolute(path).map_err(failed)?.components().collect()),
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

    /// Writes each part, empty ones too, with the bytes that `render` gives for it.
    pub fn save(
        self,
        partitions: usize,
        render: impl Fn(usize) -> io::Result<Vec<u8>> + Sync,
    ) -> Result<(), SaveError> {
        let Self { name, folder, staging } = self;
        let outcome = staging
            .create_folders()
            .and_then(|()| write_parts(&staging, partitions, render))
            .and_then(|()| staging.join("_SUCCESS").write(&[]))
            .and_then(|()| staging.rename(&folder));
        outcome.map_err(|cause| {
            // What cannot be removed stays hidden, and the first error is the one to tell.
            let _ = staging.remove_all();
            SaveError::Failed { name, cause }
        })
    }
}

fn write_parts(
    folder: &Place,
    partitions: usize,
    render: impl Fn(usize) -> io::Result<Vec<u8>> + Sync,
) -> io::Result<()> {
    let next = AtomicUsize::new(0);
    let work = || {
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&part| part < partitions)
            .try_for_each(|part| folder.join(&format!("part-{part:05}")).write(&render(part)?))
            .inspect_err(|_| next.store(partitions, Relaxed))
    };
    std::thread::scope(|scope| {
        let writers: Vec<_> = (0..WRITERS.min(partitions)).map(|_| scope.spawn(work)).collect();
        writers.into_iter().try_for_each(|writer| {
            writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

enum Place {
    /// Absolute.
    Local(PathBuf),
    Hdfs(HdfsPath),
}

impl Place {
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

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Local(path) => {
                let mut file = File::create_new(path)?;
                file.write_all(bytes)?;
                file.sync_all()
            }
            Self::Hdfs(path) => path.write(bytes),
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
        let target = Target::new(&folder.path().join("out")).unwrap();
        let render = |part| if part == 20 { Err(io::Error::other("full")) } else { Ok(vec![b'x']) };
        assert!(target.save(40, render).unwrap_err().to_string().ends_with("out: full"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[test]
    fn of_two_saves_to_one_folder_the_later_fails() {
        let folder = tempfile::tempdir().unwrap();
        let out = folder.path().join("out");
        let [first, second] = [(); 2].map(|()| Target::new(&out).unwrap());
        first.save(1, |_| Ok(b"first".into())).unwrap();
        second.save(1, |_| Ok(b"second".into())).unwrap_err();
        assert_eq!(fs::read(out.join("part-00000")).unwrap(), b"first");
    }
}
