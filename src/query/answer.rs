//! What is answered. Times are RFC 3339.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::changes::Change;
use super::history::History;
use super::lines::EventLine;
use super::request::{Kinds, Scope};
use super::search::Search;
use crate::model::window::{label, parse_seconds, rfc3339};
use crate::model::{Coverage, Row, Severity, Volume};
use crate::token::Kind;
use crate::trend::Trend;

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// The word as it is stored, and its count.
    Count(Row),
    Rows(Vec<Row>),
    Word(Box<WordReport>),
    Trends(Vec<Trend>),
    Changes(Vec<Change>),
    Stats(Box<Stats>),
    History(History),
    /// Streams and their counts, in the order of a listing.
    Streams(Vec<Row>),
    Lines(Vec<EventLine>),
    Search(Box<Search>),
    Coverage(Box<Reach>),
}

/// All that is known of one word.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WordReport {
    pub word: String,
    pub kind: String,
    /// Only a message has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    pub total: u64,
    /// By length, shortest first.
    pub windows: serde_json::Map<String, serde_json::Value>,
    pub sources: BTreeMap<String, u64>,
    /// Only those that have it. A fleet has none.
    #[serde(default)]
    pub streams: BTreeMap<String, u64>,
    /// `backlog` for undated text that was there before its source was watched.
    pub first_seen: Option<String>,
    pub last_seen: Option<String>,
    /// Set if it was not counted from the start.
    pub counted_since: Option<String>,
    pub example: Option<String>,
    pub origin: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub word: u64,
    pub number: u64,
    pub id: u64,
}

/// How much text there is in a scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amounts {
    pub lines: u64,
    pub bytes: u64,
    pub tokens: Tokens,
}

impl From<Volume> for Amounts {
    fn from(Volume { lines, bytes, tokens }: Volume) -> Self {
        let [word, number, id] = Kind::ALL.map(|kind| tokens[kind]);
        Self { lines, bytes, tokens: Tokens { word, number, id } }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceStats {
    #[serde(flatten)]
    pub amounts: Amounts,
    /// What its files hold that is not in answers yet.
    pub lag_bytes: u64,
    /// Whether some of that is known to be backlog or downtime, and not only the latest lines.
    #[serde(skip)]
    pub is_catching_up: bool,
    pub files: u64,
    /// False for a source that the state has counts of, but that is no longer read.
    pub active: bool,
    /// Since the process started, by reason.
    pub problems: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    #[serde(flatten)]
    pub amounts: Amounts,
    pub distinct_words: u64,
    /// By severity, if the question is about messages.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub events: BTreeMap<String, u64>,
    pub lag_bytes: u64,
    pub sources: BTreeMap<String, SourceStats>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub streams: BTreeMap<String, Amounts>,
    #[serde(flatten)]
    pub covered: Covered,
    /// Only for a fleet.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub nodes: BTreeMap<String, NodeStats>,
}

/// How fresh one node's share of a fleet's counts is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeStats {
    /// `running`, `stopped` with all its counts sent, or `silent`.
    pub state: String,
    pub last_seen: String,
    /// All that it committed longer ago than this is in the fleet's counts.
    pub lag_seconds: f64,
    pub lag_bytes: u64,
    /// Zero while it is within the tolerance.
    pub clock_skew_seconds: i64,
}

/// What the daemon counts, and since when.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Covered {
    pub tokenizer: String,
    /// When the state was made.
    pub since: String,
    /// Since when all ids are counted one by one, if they are.
    pub ids_since: Option<String>,
    /// By length, shortest first: its `slide`, and `since` when it is complete.
    pub windows: serde_json::Map<String, serde_json::Value>,
}

/// How far the answers about a scope reach.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    #[serde(flatten)]
    pub covered: Covered,
    /// The span that answers, if the scope has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<SpanEdges>,
    /// Sentences for the user, each about something that the answers lack.
    #[serde(default)]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpanEdges {
    pub since: String,
    pub until: String,
}

impl Covered {
    /// What a client should know if a scope takes in ids or a window that were added later.
    pub(super) fn caveats(&self, scope: &Scope, now: i64) -> Vec<String> {
        let with_ids = matches!(scope.kind, Kinds::Id | Kinds::All)
            && ["words", "social"].iter().any(|name| self.tokenizer.starts_with(name));
        let of_ids = match &self.ids_since {
            Some(since) => {
                (*since > self.since).then(|| format!("ids have been counted only since {since}"))
            }
            None => {
                Some("only watched ids are listed; for all, start the daemon with --ids".into())
            }
        };
        let of_window = scope.window.filter(|_| !scope.has_span()).and_then(|length| {
            let covers = |name: &str| parse_seconds(name).is_ok_and(|known| known >= length);
            let since = self.windows.iter().find(|(name, _)| covers(name))?.1["since"].as_str()?;
            let late = *since > *self.since && *since > *rfc3339(now - length);
            late.then(|| format!("this window was added later, and is complete only since {since}"))
        });
        of_ids.filter(|_| with_ids).into_iter().chain(of_window).collect()
    }
}

impl From<&Coverage> for Covered {
    fn from(coverage: &Coverage) -> Self {
        let windows = coverage.windows.iter().map(|&(window, since)| {
            (
                window.label(),
                serde_json::json!({ "slide": label(window.slide), "since": rfc3339(since) }),
            )
        });
        Self {
            tokenizer: coverage.tokenizer.name().into(),
            since: rfc3339(coverage.created),
            ids_since: coverage.ids_since.map(rfc3339),
            windows: windows.collect(),
        }
    }
}
