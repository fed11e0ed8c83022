//! `trending`: what just changed.

mod files;
mod rows;

use std::path::PathBuf;

use clap::builder::ArgPredicate;
use clap::{Arg, Args};
use rows::Report;
pub use rows::Rows;

use super::client::{Asking, Client, moment};
use super::output::OutputOption;
use super::resources::{MemoryOption, WorkersOption};
use super::{Failure, log};
use crate::config::{ConfigError, TextOptions, TimeOptions};
use crate::model::window::{label, parse_seconds};
use crate::model::{Severity, Window};
use crate::query::{Change, DEFAULT_ROWS, Kinds, MOST_ROWS, Scope, parse_rows};
use crate::text::time::local_zone;
use crate::trend::{Direction, Trend};

/// A row stands for several words, so more words are fetched than rows are shown.
pub const WORDS_PER_ROW: usize = 20;
const WINDOW_HELP: &str = "The window to compare with what came before it; with PATH it may have a /SLIDE \
    [default: the daemon's shortest, or 1m with PATH]";
const KIND_HELP: &str =
    "Messages, or the rising tokens of some kind; text that has no messages gets words";
/// How a daemon's answers begin if it has nothing to compare.
const NO_BASELINE: &str = "no baseline";
const NO_MESSAGES: &str = "no messages";

#[derive(Args, Debug)]
#[command(mut_arg("window", |window| window.help(WINDOW_HELP)))]
#[command(mut_arg("kind", |kind| messages_by_default(kind)))]
pub struct Trending {
    /// How many rows [default: 10], and finished logs to read instead of asking the daemon
    #[arg(value_name = "N|PATH")]
    arguments: Vec<PathBuf>,
    #[command(flatten)]
    asking: Asking,
    /// The window that holds this time [default: now, or with PATH the most unusual window]
    #[arg(long, value_name = "TIME", conflicts_with_all = ["since", "until"])]
    at: Option<String>,
    /// Compare the window only with the same time so long before, such as 1d
    #[arg(long, value_name = "LENGTH")]
    ago: Option<String>,
    /// Compare PATH with this text, such as a passing build's; neither needs timestamps (repeatable)
    #[arg(long, value_name = "PATH", conflicts_with_all = ["at", "ago", "since", "until", "window"])]
    baseline: Vec<PathBuf>,
    #[command(flatten)]
    workers: WorkersOption,
    #[command(flatten)]
    memory: MemoryOption,
    #[command(flatten)]
    output: OutputOption,
    #[command(flatten)]
    text: TextOptions,
    #[command(flatten)]
    time: TimeOptions,
}

/// Whoever asks for hashtags, whole fields or runs of words wants to see those.
fn messages_by_default(kind: Arg) -> Arg {
    let of_words = [
        ("tokenizer", "social".into()),
        ("tokenizer", "whole".into()),
        ("ngram", ArgPredicate::IsPresent),
    ];
    let of_words = of_words.map(|(option, value)| (option, value, "word"));
    kind.default_value("message").default_value_ifs(of_words).help(KIND_HELP)
}

impl Trending {
    pub fn run(self) -> Result<(), Failure> {
        let (rows, paths) = self.rows_and_paths()?;
        let report =
            if paths.is_empty() { self.ask_daemon(rows) } else { self.read_logs(rows, &paths) }?;
        let zone = self.time.zone().map_or_else(local_zone, Ok).unwrap_or(jiff::tz::TimeZone::UTC);
        Ok(report.print(self.output, rows, &zone)?)
    }

    fn kind(&self) -> Result<Kinds, Failure> {
        let kind = self.asking.kind.with_severity(self.asking.severity);
        kind.map_err(|error| Failure::Usage(error.to_string()))
    }

    fn ago(&self) -> Result<Option<i64>, ConfigError> {
        let ago = self.ago.as_deref().map(parse_seconds).transpose();
        ago.map_err(|error| ConfigError::new("--ago", error))
    }

    /// A number is N, unless it is too large for that and names a file.
    fn rows_and_paths(&self) -> Result<(usize, Vec<PathBuf>), Failure> {
        let (mut rows, mut paths) = (DEFAULT_ROWS, Vec::new());
        for argument in &self.arguments {
            let number = argument.to_str().filter(|text| text.bytes().all(|b| b.is_ascii_digit()));
            match number.map(parse_rows) {
                Some(Ok(number)) => rows = number,
                Some(Err(error)) if !argument.exists() => {
                    return Err(ConfigError::new("N", error).into());
                }
                _ => paths.push(argument.clone()),
            }
        }
        Ok((rows, paths))
    }

    fn ask_daemon(&self, rows: usize) -> Result<Report, Failure> {
        if !self.baseline.is_empty() || self.time.is_given() {
            return Err(Failure::Usage(
                "--baseline, --time-format, --time-field and --timezone need a PATH".into(),
            ));
        }
        if self.text != TextOptions::default() {
            log::note("text options apply to a PATH; the daemon reads by its own");
        }
        // A daemon's windows have their own slides.
        let length = |text: &String| {
            Window::parse_tumbling(text).map_or(text.clone(), |it| label(it.length))
        };
        let asking =
            Asking { window: self.asking.window.as_ref().map(length), ..self.asking.clone() };
        let (at, ago, kind) = (moment("--at", self.at.as_deref())?, self.ago()?, self.kind()?);
        let scope = Scope { at, ago, kind, ..asking.scope()? };
        let mut client = Client::open(&asking.target()?, scope)?;
        let found = fetch_rows(&mut client, rows);
        let report = match found {
            Err(Failure::Failed(reason)) if lacks_text(&reason) => Report::none(reason),
            found => Report::of(found?, None),
        };
        client.add_notes()?;
        Ok(report)
    }
}

/// Whether an error only says that there is nothing to compare yet.
pub fn lacks_text(error: &str) -> bool {
    [NO_BASELINE, NO_MESSAGES].iter().any(|start| error.starts_with(start))
}

/// The changes of the client's scope or, if it has no messages or another kind, its rising words.
pub fn fetch_rows(client: &mut Client, rows: usize) -> Result<Rows, Failure> {
    if client.scope.kind != Kinds::Message {
        return fetch(client, rows).map(Rows::Words);
    }
    match fetch_changes(client, rows) {
        Err(Failure::Failed(reason)) if lacks_text(&reason) && client.scope.severity.is_none() => {
            client.scope.kind = Kinds::Word;
            let words = fetch(client, rows);
            client.scope.kind = Kinds::Message;
            words.map(Rows::Words)
        }
        changes => changes.map(Rows::Changes),
    }
}

fn fetch_changes(client: &mut Client, rows: usize) -> Result<Vec<Change>, Failure> {
    type Fields = (String, u64, f64, f64, String, Direction, Severity, String, u64, Vec<String>);
    let found: Vec<Fields> = client.ask(&["TRENDING", &rows.to_string()])?;
    let change = |(
        message,
        count,
        expected,
        score,
        example,
        change,
        severity,
        since,
        total,
        streams,
    ): Fields| {
        let (since, example) = (Some(since), Some(example).filter(|it| !it.is_empty()));
        Change {
            message,
            change,
            severity,
            since,
            streams,
            count,
            total,
            expected,
            score,
            example,
            line: None,
            file: None,
        }
    };
    Ok(found.into_iter().map(change).collect())
}

/// Enough trending words for `rows` rows.
pub fn fetch(client: &mut Client, rows: usize) -> Result<Vec<Trend>, Failure> {
    let words = (rows * WORDS_PER_ROW).min(MOST_ROWS).to_string();
    let found: Vec<(String, u64, f64, f64, String)> = client.ask(&["TRENDING", &words])?;
    let trend = |(word, count, expected, score, line): (_, _, _, _, String)| Trend {
        word,
        count,
        expected,
        score,
        example: Some(line).filter(|line| !line.is_empty()),
    };
    Ok(found.into_iter().map(trend).collect())
}
