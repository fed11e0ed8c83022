//! What can be wrong with input. Each problem is counted, and logged once per origin.

use crate::model::Reportable;

/// Something in the input that could not be counted as it should.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Undecodable,
    LongToken,
    LongLine,
    BadFormat,
    Unreadable,
    Binary,
    BadArchive,
    Rewritten,
    LostBytes,
    Refused,
    FutureTime,
    AmbiguousTime,
    TooManyStreams,
    TooManyMessages,
    BadRow,
    SplitLine,
    Ambiguous,
    WideArchive,
    TooManyFiles,
    MaybeLost,
    Unwatched,
    NoField,
    Unfilterable,
    OddHeader,
    Dropped,
    BadJournal,
}

impl Problem {
    pub const ALL: [Self; 26] = [
        Self::Undecodable,
        Self::LongToken,
        Self::LongLine,
        Self::BadFormat,
        Self::Unreadable,
        Self::Binary,
        Self::BadArchive,
        Self::Rewritten,
        Self::LostBytes,
        Self::Refused,
        Self::FutureTime,
        Self::AmbiguousTime,
        Self::TooManyStreams,
        Self::TooManyMessages,
        Self::BadRow,
        Self::SplitLine,
        Self::Ambiguous,
        Self::WideArchive,
        Self::TooManyFiles,
        Self::MaybeLost,
        Self::Unwatched,
        Self::NoField,
        Self::Unfilterable,
        Self::OddHeader,
        Self::Dropped,
        Self::BadJournal,
    ];

    /// The `reason` label of `wordtide_input_problems_total`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Undecodable => "undecodable",
            Self::LongToken => "long_token",
            Self::LongLine => "long_line",
            Self::BadFormat => "bad_format",
            Self::Unreadable => "unreadable",
            Self::Binary => "binary",
            Self::BadArchive => "bad_archive",
            Self::Rewritten => "rewritten",
            Self::LostBytes => "lost_bytes",
            Self::Refused => "refused",
            Self::FutureTime => "future_time",
            Self::AmbiguousTime => "ambiguous_time",
            Self::TooManyStreams => "too_many_streams",
            Self::TooManyMessages => "too_many_messages",
            Self::BadRow => "bad_row",
            Self::SplitLine => "split_line",
            Self::Ambiguous => "ambiguous",
            Self::WideArchive => "wide_archive",
            Self::TooManyFiles => "too_many_files",
            Self::MaybeLost => "maybe_lost",
            Self::Unwatched => "unwatched",
            Self::NoField => "no_field",
            Self::Unfilterable => "unfilterable",
            Self::OddHeader => "odd_header",
            Self::Dropped => "dropped",
            Self::BadJournal => "bad_journal",
        }
    }

    /// What happened and the way out, worded to follow `FILE: `.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Undecodable => {
                "some bytes do not decode; name the encoding with --encoding, such as windows-1252"
            }
            Self::LongToken => "tokens over 4,096 bytes are left out",
            Self::LongLine => {
                "a line is too long to be read whole; it counts as plain text, or under --field not at all"
            }
            Self::BadFormat => {
                "some lines are broken or not in --format, and count as far as they can be read"
            }
            Self::Unreadable => "cannot be read; check its permissions",
            Self::Binary => "skipped: not a text file",
            Self::BadArchive => {
                "the archive is damaged or incomplete, and counts as far as it goes"
            }
            Self::Rewritten => {
                "edited where it had been counted, so lines near the edit may count twice or not at all"
            }
            Self::LostBytes => "truncated or removed before all of it was read",
            Self::Refused => "refused: past a limit",
            Self::FutureTime => {
                "some lines are dated in the future, and count as if they had no timestamp; if the log is in another zone, name it with --timezone; what has been read is dated anew only after `wordtide reset`"
            }
            Self::AmbiguousTime => {
                "the day and the month are ambiguous, so some lines count as if they had no timestamp; name their order with --time-format"
            }
            Self::TooManyStreams => {
                "past the limit of 10,000 streams, so it is counted under the name (other streams)"
            }
            Self::TooManyMessages => {
                "past the limit on distinct messages, so new ones are summed as (other messages); a larger --memory raises the limit"
            }
            Self::BadRow => {
                "some rows are not a word and a count, and are left out; `wordtide tokenize --format pairs` shows why"
            }
            Self::SplitLine => {
                "a last line went on after it was taken to be whole, and counts as two"
            }
            Self::Ambiguous => {
                "cannot be told from a copy of counted text for sure, so its count may be off"
            }
            Self::WideArchive => {
                "not read: unpacking it takes more memory than --memory leaves; raise that, or unpack it"
            }
            Self::TooManyFiles => {
                "not read yet: --memory has no room to follow more files; raise that, or watch fewer"
            }
            Self::MaybeLost => {
                "truncated or replaced while wordtide was not running, and no copy was found; lines written before that may be missing"
            }
            Self::OddHeader => {
                "the header seems to be data, or to stand below titles, and none of that counts; if that is wrong, make the columns' names the first row"
            }
            Self::Dropped => {
                "the kernel dropped datagrams that came faster than they were counted; raise net.core.rmem_max, or send over TCP"
            }
            Self::BadJournal => {
                "some entries are damaged, and are left out; `journalctl --verify` names their files"
            }
            Self::Unwatched => {
                "not read: it may be a watched log that was rotated unseen; if so, watch its folder"
            }
            Self::NoField => "some lines lack --field, and are left out",
            Self::Unfilterable => {
                "a line is too long to wait for --include and --exclude, and is left out; `wordtide count` takes any length"
            }
        }
    }
}

impl Reportable for Problem {
    fn index(self) -> u32 {
        self as u32
    }

    fn advice(self) -> &'static str {
        Problem::advice(self)
    }
}

/// How often each problem occurred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Problems([u64; Problem::ALL.len()]);

impl Problems {
    pub fn add(&mut self, problem: Problem, times: u64) {
        self.0[problem as usize] += times;
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(problem, times)| self.add(problem, times));
    }

    pub fn get(&self, problem: Problem) -> u64 {
        self.0[problem as usize]
    }

    /// The problems that occurred at least once.
    pub fn iter(&self) -> impl Iterator<Item = (Problem, u64)> {
        Problem::ALL.into_iter().zip(self.0).filter(|&(_, times)| times > 0)
    }
}
