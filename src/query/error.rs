//! Why a question has no answer.

use crate::model::UnknownSeverity;
use crate::model::glob::BadGlob;
use crate::model::window::DurationError;
use crate::run::RunError;
use crate::text::time::TimeError;
use crate::token::NotOneToken;

/// The most rows of a listing. An export has no limit.
pub const MOST_ROWS: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Word(#[from] NotOneToken),
    #[error(transparent)]
    Duration(#[from] DurationError),
    #[error(
        "{0:?} is an id, and ids are not counted one by one; start the daemon with --watch {0} or --ids"
    )]
    UncountedId(String),
    #[error("ids are not counted one by one; start the daemon with --ids")]
    UncountedIds,
    #[error(
        "{0:?} is a stopword, so it is not counted; take it out of --stopwords, or add --watch {0}"
    )]
    Stopword(String),
    #[error("the whitespace and whole tokenizers have no kinds: every token is a word")]
    NoKinds,
    #[error("only messages have a severity; ask for the kind message")]
    SeverityOfTokens,
    #[error(transparent)]
    Severity(#[from] UnknownSeverity),
    #[error("messages are not counted; start the daemon without --no-messages")]
    UncountedMessages,
    #[error("no lines are kept; start the daemon without --no-examples")]
    NoExamples,
    #[error("there is no kind {0:?}; use word, number, id, all or message")]
    UnknownKind(String),
    #[error("there is no source {0:?}; the sources are {list}", list = .1.join(", "))]
    UnknownSource(String, Vec<String>),
    #[error(
        "the longest window is {longest}; for {asked}, give SINCE {asked} (--since), or start the daemon with --window {asked}"
    )]
    WindowTooLong { asked: String, longest: String },
    #[error(
        "{0:?} is not a number of rows from 0 to {MOST_ROWS}; `wordtide export` lists everything"
    )]
    BadRows(String),
    #[error(
        "that answer takes more memory than --memory leaves for one; ask for fewer rows, or use `wordtide export`"
    )]
    TooLarge,
    #[error(transparent)]
    BadGlob(#[from] BadGlob),
    #[error(transparent)]
    Time(#[from] TimeError),
    #[error("a window and a start each say where the span begins; give one of them")]
    WindowAndSince,
    #[error("the span from {0} to {1} is empty; its start must come before its end")]
    EmptySpan(String, String),
    /// Only a daemon's own counts have streams and history.
    #[error("a fleet keeps no {0}; for this, leave out CLUSTER (--cluster) and ask each node")]
    NoHistory(&'static str),
    #[error(
        "no baseline yet: nothing was said before the last {0}, so there is nothing to compare it with; choose a shorter window or span, or ask again later"
    )]
    NoBaseline(String),
    #[error("no baseline: there is no text in it to compare with")]
    EmptyBaseline,
    #[error("no messages: the text is no log, or they are not counted; ask for the kind word")]
    NoMessages,
    #[error(
        "those messages take more memory than --memory leaves for one answer; choose some streams or a shorter window"
    )]
    TooManyMessages,
    #[error(
        "a moment and a span each say what time is meant; give AT (--at) without SINCE and UNTIL"
    )]
    AtAndSpan,
    #[error("only TRENDING takes AT and AGO; give SINCE and UNTIL for a past time")]
    OnlyTrending,
    #[error("{0} is in the future; check the time and its zone")]
    NotYet(String),
    #[error("CLUSTER needs a running daemon that was started with --cluster URL")]
    NoCluster,
    /// The fleet can answer nothing, or nothing exact, until something is mended.
    #[error("{0}")]
    FleetUnavailable(String),
    /// The fleet cannot answer this question.
    #[error("{0}")]
    FleetRefuses(String),
    #[error("cannot read the counts: {0}")]
    Read(#[from] RunError),
}
