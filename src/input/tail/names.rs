//! What a file's name says about the log that it may come from.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const ARCHIVE_SUFFIXES: [&str; 8] = ["gz", "bz2", "xz", "zst", "zstd", "gzip", "zip", "deflate"];
/// As many digits as the shortest date has.
const DATE_DIGITS: usize = 6;
const LONGEST_ADDITION: usize = 40;

/// How a file's name relates to those of a generation, from the loosest to the closest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kinship {
    Unrelated,
    /// It differs by a number or by its folder, as `worker-2.log` does from `worker.log`.
    Sibling,
    /// It shares the stem, as `app-old.log` does with `app.log`.
    Stem,
    /// It is the whole name and a suffix, such as `app.log.bak`.
    Backup,
    /// It is a [rotated name](logs_of), such as `app.log.1`.
    Rotated,
    /// It is the name of the generation's present file, with or without a compression suffix.
    Twin,
    /// It is the log's own name.
    Same,
}

/// How `path` relates to `log` by name alone, wherever the two are. It is at most `Rotated`.
pub fn kinship(path: &Path, log: &Path) -> Kinship {
    let (is_rotated, name, log) = (is_rotated_from(path, log), file_name(path), file_name(log));
    let letters =
        |name: &[u8]| Vec::from_iter(name.iter().copied().filter(|&byte| is_letter(byte)));
    let suffix = name
        .strip_prefix(log)
        .filter(|it| it.first().is_some_and(|it| !it.is_ascii_alphanumeric()));
    if suffix.is_some_and(has_digit) || is_rotated {
        Kinship::Rotated
    } else if suffix.is_some() {
        Kinship::Backup
    } else if !has_word(name, stem(log)) && !has_word(log, stem(name)) {
        Kinship::Unrelated
    } else if letters(name) == letters(log) {
        Kinship::Sibling
    } else {
        Kinship::Stem
    }
}

/// The logs in the same folder that rotation makes such a name from, by adding a number, a date
/// or a compression suffix. `app-2.log` has none, as it could well be a log of its own.
pub fn logs_of(path: &Path) -> Vec<PathBuf> {
    let beside = |name: Vec<u8>| path.with_file_name(OsStr::from_bytes(&name));
    rotated_from(file_name(path)).into_iter().map(beside).collect()
}

pub fn is_rotated_from(path: &Path, log: &Path) -> bool {
    rotated_from(file_name(path)).iter().any(|name| name == file_name(log))
}

/// [`logs_of`] for a name without a folder. The shortest comes first.
pub fn rotated_from(name: &[u8]) -> Vec<Vec<u8>> {
    let unpacked = unpacked(name);
    let name = unpacked.unwrap_or(name);
    let mut logs = Vec::from_iter(unpacked.map(<[u8]>::to_vec));
    if is_time_label(name) || is_in_processing(name) {
        logs.insert(0, b"current".into());
        return logs;
    }
    for from in (1..name.len()).filter(|&from| may_start_addition(name, from)) {
        let run = (from..name.len()).take_while(|&at| is_added(name, at)).take(LONGEST_ADDITION);
        for to in run.map(|at| at + 1).filter(|&to| may_end_addition(name, to)) {
            let digits = name[from..to].iter().filter(|byte| byte.is_ascii_digit()).count();
            let suffixed = to == name.len() && is_separator(name[from]);
            if suffixed || name[from] == b'.' || digits >= DATE_DIGITS || unpacked.is_some() {
                logs.push([&name[..from], &name[to..]].concat());
            }
        }
    }
    // After a whole name, anything may follow a number, as in `app.log.1.old`.
    let extension = name.iter().position(|&byte| byte == b'.').unwrap_or(name.len());
    let is_suffix = |&at: &usize| is_separator(name[at]) && name[at + 1].is_ascii_digit();
    let whole = (extension + 2..name.len().saturating_sub(1)).find(is_suffix);
    logs.extend(whole.filter(|&end| is_letter(name[end - 1])).map(|end| name[..end].to_vec()));
    logs.sort_by_key(Vec::len);
    logs.dedup();
    logs
}

/// Sorts a log's rotated names from the oldest to the newest.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Each rotation gives the older files the next number.
    Shifted(Reverse<u64>),
    /// A date that begins with its year, and the numbers after it.
    Dated(Vec<u64>),
}

pub fn rotation_rank(path: &Path, log: &Path) -> Option<Rank> {
    let added = str::from_utf8(file_name(path).strip_prefix(file_name(log))?).ok()?;
    let runs =
        Vec::from_iter(added.split(|it: char| !it.is_ascii_digit()).filter(|it| !it.is_empty()));
    match runs[..] {
        [first, ..] if first.len() >= 4 => {
            runs.iter().map(|run| run.parse().ok()).collect::<Option<_>>().map(Rank::Dated)
        }
        [number] => Some(Rank::Shifted(Reverse(number.parse().ok()?))),
        _ => None,
    }
}

/// Whether svlogd, multilog or s6-log has given this name to `current`: `@`, a TAI64N time, and a
/// letter for how far the file has been processed.
pub fn is_time_label(name: &[u8]) -> bool {
    matches!(name, [b'@', time @ .., b'.', b's' | b't' | b'u']
        if time.len() == 24 && time.iter().all(u8::is_ascii_hexdigit))
}

/// Whether multilog or s6-log has this name for `current` on its way through a processor.
pub fn is_in_processing(name: &[u8]) -> bool {
    matches!(name, b"previous" | b"processed")
}

/// Whether the two differ only in a compression suffix, or are a processor's input and output.
pub fn are_twins(one: &Path, other: &Path) -> bool {
    let bare = |path| unpacked(file_name(path)).unwrap_or(file_name(path));
    let are_processed = is_in_processing(bare(one)) && is_in_processing(bare(other));
    one != other && one.parent() == other.parent() && (bare(one) == bare(other) || are_processed)
}

/// The names that a file could be packed to.
pub fn archives_of(path: &Path) -> impl Iterator<Item = PathBuf> {
    ARCHIVE_SUFFIXES.iter().map(|suffix| path.with_added_extension(suffix))
}

pub fn has_archive_suffix(path: &Path) -> bool {
    unpacked(file_name(path)).is_some()
}

pub fn file_name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

/// The first run of letters and digits in a file's name. Most rotated names keep it.
pub fn first_word(path: &Path) -> &[u8] {
    let mut words = file_name(path).split(|&byte| !is_in_word(byte));
    words.find(|word| !word.is_empty()).unwrap_or_default()
}

/// The names that a rotator gives to one log's files before it packs them, such as `es-*-*-*.json`.
pub struct Series {
    /// Each run of letters and digits and each byte between them. `None` is a run that varies.
    parts: Vec<Option<Vec<u8>>>,
    /// A run that varies has a digit.
    is_numbered: bool,
}

impl Series {
    /// The names that differ from `example` only in the numbers that `log` lacks.
    pub fn of_rotated(example: &Path, log: &Path) -> Self {
        let own: Vec<_> = parts(file_name(log)).collect();
        let (whole, name) = (example.as_os_str().as_bytes(), file_name(example));
        let fixed = |part: &&[u8]| !has_digit(part) || own.contains(part);
        let folder = parts(&whole[..whole.len() - name.len()]).map(Some);
        let name = unpacked(name).unwrap_or(name);
        let parts = folder.chain(parts(name).map(|part| Some(part).filter(fixed)));
        Self { parts: parts.map(|part| part.map(<[u8]>::to_vec)).collect(), is_numbered: true }
    }

    /// The names that could come between two targets of a symlink.
    pub fn between(earlier: &Path, later: &Path) -> Option<Self> {
        let [earlier, later] =
            [earlier, later].map(|path| Vec::from_iter(parts(path.as_os_str().as_bytes())));
        let mut differed = false;
        let part = |(earlier, later): (&&[u8], &&[u8])| {
            differed |= earlier != later;
            let fixed = earlier == later && !(differed && has_digit(later));
            fixed.then(|| later.to_vec())
        };
        let parts = earlier.iter().zip(&later).map(part).collect();
        (earlier.len() == later.len()).then_some(Self { parts, is_numbered: false })
    }

    /// Whether `path` is in the series, or, if not `whole`, is a folder on the way to one that is.
    pub fn has(&self, path: &Path, whole: bool) -> bool {
        let path: Vec<_> = parts(path.as_os_str().as_bytes()).collect();
        let fits = |(part, wanted): (&&[u8], &Option<Vec<u8>>)| match wanted {
            Some(wanted) => part == wanted,
            None if self.is_numbered => has_digit(part),
            None => is_in_word(part[0]),
        };
        let left = self.parts.len().checked_sub(path.len());
        left.is_some_and(|left| (left == 0) == whole) && path.iter().zip(&self.parts).all(fits)
    }

    /// Whether it has more names than one.
    pub fn varies(&self) -> bool {
        self.parts.contains(&None)
    }

    /// The deepest folder that holds the whole series.
    pub fn root(&self) -> PathBuf {
        let fixed: Vec<u8> = self.parts.iter().map_while(Option::clone).flatten().collect();
        let end = fixed.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        OsStr::from_bytes(&fixed[..end]).into()
    }
}

fn parts(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.chunk_by(|&one, &next| is_in_word(one) && is_in_word(next))
}

fn has_digit(part: &[u8]) -> bool {
    part.iter().any(u8::is_ascii_digit)
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

fn is_in_word(byte: u8) -> bool {
    is_letter(byte) || byte.is_ascii_digit()
}

/// A name up to its first dot.
fn stem(name: &[u8]) -> &[u8] {
    &name[..name.iter().skip(1).position(|&byte| byte == b'.').map_or(name.len(), |dot| dot + 1)]
}

/// Whether `word` is in `name` without splitting a word or a number there.
fn has_word(name: &[u8], word: &[u8]) -> bool {
    let splits = |at: usize| match (at.checked_sub(1).map(|before| name[before]), name.get(at)) {
        (Some(before), Some(&after)) => {
            is_letter(before) && is_letter(after)
                || before.is_ascii_digit() && after.is_ascii_digit()
        }
        _ => false,
    };
    let mut found = memchr::memmem::find_iter(name, word);
    !word.is_empty() && found.any(|at| !splits(at) && !splits(at + word.len()))
}

/// A name without its compression suffix, if it has one.
pub fn unpacked(name: &[u8]) -> Option<&[u8]> {
    let bare = |suffix: &&str| name.strip_suffix(suffix.as_bytes())?.strip_suffix(b".");
    ARCHIVE_SUFFIXES.iter().find_map(bare).filter(|bare| !bare.is_empty())
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b'.' | b'-' | b'_' | b':')
}

/// The `T` and the `W` are those of an ISO 8601 time and week.
fn is_added(name: &[u8], at: usize) -> bool {
    let is_digit = |at: usize| name.get(at).is_some_and(u8::is_ascii_digit);
    is_digit(at)
        || is_separator(name[at])
        || matches!(name[at], b'T' | b'W') && !is_letter(name[at - 1]) && is_digit(at + 1)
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

    #[test]
    fn names_have_their_kinship() {
        let rotated = "app.log.1 app.1.log app.log.gz app.log.2.zst app.log-20261231.gz \
            app.log20261231 app-2026-12-31.0.log.zip app-2026-12-31T10-15-00.000.log \
            app-2026-W09.log app.log.1.txt app.log.01-Dec-2026.gz";
        for (wanted, names) in [
            (Kinship::Rotated, rotated),
            (Kinship::Backup, "app.log.bak app.log~ app.log-old"),
            (Kinship::Stem, "app-Mon.log.gz app.bak old_app.log app-error.log"),
            (Kinship::Sibling, "app-2.log app2.log other/app.log"),
            (Kinship::Unrelated, "apple.log web.log snapp.log.1"),
        ] {
            for name in names.split_whitespace() {
                assert_eq!(kinship(name.as_ref(), "app.log".as_ref()), wanted, "{name}");
            }
        }
        assert_eq!(kinship("f10.log".as_ref(), "f1.log".as_ref()), Kinship::Unrelated);
    }

    #[test]
    fn a_series_varies_only_in_what_the_rotator_varies() {
        let rolled = Series::of_rotated("/l/es7-2026-03-01.gz".as_ref(), "/l/es7_a.json".as_ref());
        assert!(rolled.has("/l/es7-2026-03-02".as_ref(), true));
        assert!(!rolled.has("/l/es7-all-03-02".as_ref(), true));
        assert!(!rolled.has("/l/es8-2026-03-02".as_ref(), true));
        let days = Series::between("/h1/03/31/a.log".as_ref(), "/h1/04/31/a.log".as_ref()).unwrap();
        assert_eq!(days.root(), Path::new("/h1"));
        assert!(days.has("/h1/04".as_ref(), false) && days.has("/h1/04/02/a.log".as_ref(), true));
        assert!(!days.has("/h1/04/02/b.log".as_ref(), true));
    }
}
