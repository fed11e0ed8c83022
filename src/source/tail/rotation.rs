//! Rotated names: a log's name with digits, separators and a compression suffix added.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const ARCHIVE_SUFFIXES: [&str; 6] = ["gz", "bz2", "xz", "zst", "zstd", "gzip"];
/// As many digits as the shortest date has.
const DATE_DIGITS: usize = 6;
const LONGEST_ADDITION: usize = 40;

/// A name of which another could be a rotation.
#[derive(Debug)]
pub(super) struct Base {
    pub path: PathBuf,
    /// False where the other could well be a log of its own, as `worker-2.log` is to `worker.log`.
    pub surely: bool,
    /// The other has letters after its number, which few rotations do.
    pub lettered: bool,
}

/// `path` without its compression suffix, if it has one.
pub(super) fn unpacked_name(path: &Path) -> Option<PathBuf> {
    let suffix = path.extension()?;
    ARCHIVE_SUFFIXES.iter().any(|known| suffix == *known).then(|| path.with_extension(""))
}

/// `path` with each compression suffix.
pub(super) fn packed_names(path: &Path) -> impl Iterator<Item = PathBuf> {
    ARCHIVE_SUFFIXES.iter().map(|suffix| path.with_added_extension(suffix))
}

/// Every name, in the same folder, from which rotation could have made `path`.
pub(super) fn bases(path: &Path) -> Vec<Base> {
    let unpacked = unpacked_name(path);
    let name = unpacked.as_deref().unwrap_or(path).file_name().unwrap_or_default().as_bytes();
    let mut bases = vec![];
    for from in (1..name.len()).filter(|&from| may_start_addition(name, from)) {
        let run = (from..name.len()).take_while(|&at| is_added(name, at)).take(LONGEST_ADDITION);
        for to in run.map(|at| at + 1).filter(|&to| may_end_addition(name, to)) {
            let digits = name[from..to].iter().filter(|byte| byte.is_ascii_digit()).count();
            let suffixed = to == name.len() && is_separator(name[from]);
            let base = [&name[..from], &name[to..]].concat();
            bases.push(Base {
                path: path.with_file_name(OsStr::from_bytes(&base)),
                surely: suffixed
                    || name[from] == b'.'
                    || digits >= DATE_DIGITS
                    || unpacked.is_some(),
                lettered: false,
            });
        }
    }
    // A whole name, a number, and then anything, as in `app.log.1.txt` or `app.log-01-Dec`.
    let extension = name.iter().position(|&byte| byte == b'.').unwrap_or(name.len());
    let numbered = |&at: &usize| is_separator(name[at]) && name[at + 1].is_ascii_digit();
    if let Some(end) = (extension + 2..name.len().saturating_sub(1)).find(numbered) {
        let path = path.with_file_name(OsStr::from_bytes(&name[..end]));
        if !bases.iter().any(|base| base.path == path) {
            bases.push(Base { path, surely: false, lettered: true });
        }
    }
    bases.extend(unpacked.map(|path| Base { path, surely: true, lettered: false }));
    bases
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b'.' | b'-' | b'_' | b':')
}

/// The `T` is that of an ISO 8601 time.
fn is_added(name: &[u8], at: usize) -> bool {
    let is_digit = |at: usize| name.get(at).is_some_and(u8::is_ascii_digit);
    is_digit(at)
        || is_separator(name[at])
        || name[at] == b'T' && is_digit(at - 1) && is_digit(at + 1)
}

/// An addition never splits a number: `f10.log` is no rotation of `f1.log`.
fn may_start_addition(name: &[u8], at: usize) -> bool {
    is_separator(name[at]) || name[at].is_ascii_digit() && name[at - 1].is_ascii_alphabetic()
}

fn may_end_addition(name: &[u8], at: usize) -> bool {
    name[at - 1].is_ascii_digit() && name.get(at).is_none_or(|&byte| byte == b'.')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relation(name: &str, log: &str) -> Option<bool> {
        let found = bases(Path::new(name)).into_iter().filter(|base| base.path == Path::new(log));
        found.map(|base| base.surely).max()
    }

    #[test]
    fn knows_the_names_that_rotators_make() {
        for name in [
            "app.log.1",
            "app.1.log",
            "app.log.gz",
            "app.log.2.zst",
            "app.log-20261231.gz",
            "app.log20261231",
            "app.log.2026-12-31_10",
            "app-2026-12-31.0.log.gz",
            "app-2026-12-31T10-15-00.000.log",
        ] {
            assert_eq!(relation(name, "app.log"), Some(true), "{name}");
        }
        assert_eq!(relation("0.log.20261231-101500.gz", "0.log"), Some(true));
    }

    #[test]
    fn tells_other_logs_from_rotations() {
        assert_eq!(relation("app-2.log", "app.log"), Some(false));
        assert_eq!(relation("app2.log", "app.log"), Some(false));
        assert_eq!(relation("app.log.1.txt", "app.log"), Some(false));
        assert_eq!(relation("app.log.01-Dec-2026.gz", "app.log"), Some(false));
        assert_eq!(relation("f10.log", "f1.log"), None);
        assert_eq!(relation("app.log.bak", "app.log"), None);
        assert_eq!(relation("app.log", "app.log"), None);
    }
}
