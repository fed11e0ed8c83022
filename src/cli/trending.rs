//! `trending`: what just changed.

use std::io;

use clap::Args;

use super::client::{Asking, Client};
use super::output::{Cell, Output, OutputOption};
use super::{Failure, log};
use crate::query::{DEFAULT_ROWS, MOST_ROWS, parse_rows};
use crate::trend::{Trend, group};

/// A row stands for several words, so more words are fetched than rows are shown.
pub const WORDS_PER_ROW: usize = 20;
/// The words of a row that a table has room for.
const WORDS_SHOWN: usize = 5;

#[derive(Args, Debug)]
pub struct Trending {
    /// How many rows
    #[arg(default_value_t = DEFAULT_ROWS, value_parser = parse_rows)]
    n: usize,
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    output: OutputOption,
}

impl Trending {
    pub fn run(self) -> Result<(), Failure> {
        match fetch(&mut self.asking.connect()?, self.n) {
            // Warming up is an answer, not a failure.
            Err(Failure::Failed(message)) if message.starts_with("no baseline") => {
                log::note(message);
                Ok(print(self.output, Vec::new(), 0)?)
            }
            trends => Ok(print(self.output, trends?, self.n)?),
        }
    }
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

/// Prints up to `rows` rows, one for each message. A row's figures are those of its first word.
pub fn print(output: OutputOption, trends: Vec<Trend>, rows: usize) -> io::Result<()> {
    if trends.is_empty() && rows > 0 {
        log::note("nothing is trending");
    }
    let (groups, form) = (group(trends), output.form());
    let groups = &groups[..rows.min(groups.len())];
    if form == Output::Json {
        return print_json(groups);
    }
    let rows = groups.iter().map(|group| {
        let (first, shown) =
            (&group[0], if form == Output::Table { WORDS_SHOWN } else { group.len() });
        let mut words =
            group.iter().take(shown).map(|trend| trend.word.as_str()).collect::<Vec<_>>().join(" ");
        if group.len() > shown {
            words += &format!(" +{}", group.len() - shown);
        }
        [
            Cell::Text(words.into()),
            Cell::Count(first.count),
            Cell::Real(first.expected),
            Cell::Real(first.score),
            if first.is_new() { "new" } else { "up" }.into(),
            first.example.as_deref().unwrap_or_default().into(),
        ]
    });
    output.print(["words", "count", "expected", "score", "change", "example"], rows)
}

fn print_json(groups: &[Vec<Trend>]) -> io::Result<()> {
    let objects = groups.iter().map(|group| {
        let mut object = serde_json::json!(group[0]);
        object["new"] = group[0].is_new().into();
        object["words"] = group.iter().map(|trend| trend.word.as_str()).collect();
        object
    });
    io::Write::write_fmt(
        &mut io::stdout(),
        format_args!("{:#}\n", objects.collect::<serde_json::Value>()),
    )
}
