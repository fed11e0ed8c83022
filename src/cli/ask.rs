//! `top`, `get`, `export`, `streams`, `history` and `stats`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use super::client::{Asking, Client, VisitRow};
use super::failure::Failure;
use super::log;
use super::output::{Cell, Output, OutputOption};
use super::resources::MemoryOption;
use super::save::SaveOptions;
use crate::counters::LEADERS;
use crate::engine::{Ledger, clock};
use crate::input::Inputs;
use crate::model::Severity;
use crate::model::window::rfc3339;
use crate::printable::printable;
use crate::query::{
    self, Answer, DEFAULT_ROWS, Executor, Question, Request, Stats, WordReport, parse_rows,
};
use crate::server::flatten;
use crate::store::OpenError;

/// The options that all of these take.
#[derive(Args, Debug)]
pub struct Common {
    #[command(flatten)]
    asking: Asking,
    #[command(flatten)]
    output: OutputOption,
}

#[derive(Args, Debug)]
pub struct Top {
    /// How many words [default: 10, or with --follow as many as fit]
    #[arg(value_parser = parse_rows)]
    n: Option<usize>,
    /// Stay open as a live view of what changed, in which a row opens its events
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args, Debug)]
pub struct Get {
    word: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Args, Debug)]
pub struct Export {
    /// Read a stopped daemon's state instead of asking a running one
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    memory: MemoryOption,
    #[command(flatten)]
    save: SaveOptions,
}

#[derive(Args, Debug)]
pub struct Streams {
    /// List streams by their uses of this word [default: by their lines]
    word: Option<String>,
    /// How many streams [default: all]
    #[arg(long, short = 'n', value_name = "N", value_parser = parse_rows)]
    top: Option<usize>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args, Debug)]
pub struct History {
    /// Show this word's count [default: lines and bytes]
    word: Option<String>,
    #[command(flatten)]
    common: Common,
}

/// The arguments `WORD word`, if there is a word.
fn named(word: &Option<String>) -> impl Iterator<Item = &str> {
    word.iter().flat_map(|word| ["WORD", word])
}

impl Streams {
    pub fn run(self) -> Result<(), Failure> {
        let (mut client, n) = (self.common.asking.connect()?, self.top.map(|n| n.to_string()));
        let command = ["STREAMS"].into_iter().chain(n.as_deref()).chain(named(&self.word));
        let rows = client.listing(&command.collect::<Vec<_>>())?;
        let cells = rows
            .iter()
            .map(|(name, count)| [Cell::Text(name.as_str().into()), Cell::Count(*count)]);
        self.common.output.print(["stream", "count"], cells)?;
        if rows.is_empty() && self.common.output.form() == Output::Table {
            log::note("no streams");
        }
        client.add_notes()
    }
}

impl History {
    /// A row for each step of time, with the sum of the sources.
    pub fn run(self) -> Result<(), Failure> {
        let mut client = self.common.asking.connect()?;
        let command: Vec<_> = ["HISTORY"].into_iter().chain(named(&self.word)).collect();
        let history: query::History = client.ask(&command)?;
        let start = history.start.parse::<Timestamp>().map_err(Failure::failed)?.as_second();
        let time =
            |step: usize| Cell::Text(rfc3339(start + step as i64 * history.step_seconds).into());
        let [count, lines, bytes] = ["count", "lines", "bytes"].map(|name| history.sums(name));
        let (output, steps) = (self.common.output, 0..history.steps);
        if self.word.is_some() {
            output.print(["time", "count"], steps.map(|at| [time(at), Cell::Count(count[at])]))?;
            self.note_earlier_uses(&mut client, count.iter().sum());
        } else if client.scope.is_of_messages() {
            let row = |at: usize| {
                let [none, debug, info, warn, error, fatal] = Severity::ALL
                    .map(|it| Cell::Count(history.severities.get(&it).map_or(0, |own| own[at])));
                [time(at), Cell::Count(count[at]), fatal, error, warn, info, debug, none]
            };
            let header = ["time", "count", "fatal", "error", "warn", "info", "debug", "none"];
            output.print(header, steps.map(row))?;
        } else {
            let row = |at| [time(at), Cell::Count(lines[at]), Cell::Count(bytes[at])];
            output.print(["time", "lines", "bytes"], steps.map(row))?;
        }
        client.add_notes()
    }

    /// A table of zeros for the default window must not read as if the word had never come.
    fn note_earlier_uses(&self, client: &mut Client, shown: u64) {
        let scope = &client.scope;
        let is_default = scope.window.is_none() && scope.since.is_none() && scope.until.is_none();
        let is_table = self.common.output.form() == Output::Table;
        if let Some(word) = self.word.as_deref().filter(|_| shown == 0 && is_default && is_table)
            && let Ok(total @ 1..) = client.ask::<u64>(&["COUNT", word])
        {
            log::note(format!(
                "all {total} uses are outside this window; to look further back, add --since 30d"
            ));
        }
    }
}

impl Top {
    pub fn run(self) -> Result<(), Failure> {
        if self.follow {
            return super::follow::run(&self.common.asking, self.n.unwrap_or(LEADERS));
        }
        let n = self.n.unwrap_or(DEFAULT_ROWS).to_string();
        let mut client = self.common.asking.connect()?;
        let rows = client.listing(&["TOP", &n])?;
        self.common.output.listing(client.scope.is_of_messages(), &rows)?;
        self.common.add_notes(&mut client, rows.is_empty())
    }
}

impl Export {
    pub fn run(self) -> Result<(), Failure> {
        let destination = self.save.destination(self.common.output)?;
        let mut client = self.state.is_none().then(|| self.common.asking.connect()).transpose()?;
        let mut is_empty = true;
        destination.sorted_listing(&self.memory.share_out(), |push| {
            self.each_row(client.as_mut(), &mut |word, count| {
                is_empty = false;
                push(word, count)
            })
        })?;
        client.map_or(Ok(()), |mut client| self.common.add_notes(&mut client, is_empty))
    }

    /// Visits every word in no useful order, holding one page of them at a time.
    fn each_row(
        &self,
        client: Option<&mut Client>,
        visit: &mut VisitRow<'_>,
    ) -> Result<(), Failure> {
        match (client, &self.state) {
            (Some(client), _) => client.export(visit),
            (None, state) => state.iter().try_for_each(|state| self.each_stored_row(state, visit)),
        }
    }

    fn each_stored_row(&self, state: &Path, visit: &mut VisitRow<'_>) -> Result<(), Failure> {
        let ledger = Ledger::inspect(state, clock()).map_err(|error| match error {
            OpenError::InUse(_) => Failure::failed(format!(
                "{} is in use by a running daemon; leave out --state to ask it at --query",
                state.display()
            )),
            error => error.into(),
        })?;
        let executor = Executor::new(ledger.into(), Inputs::default());
        let scope = self.common.asking.scope()?;
        let mut next_page = executor.export(&scope)?;
        if let Answer::Coverage(reach) =
            executor.answer(&Request::new(Question::Coverage, scope))?
        {
            reach.notes.into_iter().for_each(log::note);
        }
        while let page @ [_, ..] = &next_page()?[..] {
            page.iter().try_for_each(|(word, count)| visit(word, *count))?;
        }
        Ok(())
    }
}

impl Get {
    /// With a window or a span, the one count. Otherwise all that is known.
    pub fn run(self) -> Result<(), Failure> {
        let mut client = self.common.asking.connect()?;
        let report: WordReport = client.ask(&["WORD", &self.word])?;
        if let Some(since) = &report.counted_since {
            log::note(format!("{} has been counted only since {since}", report.word));
        }
        if client.scope.window.is_none() && !client.scope.has_span() {
            self.common.report(&report)?;
        } else {
            let count = client.ask(&["COUNT", &self.word])?;
            self.common
                .output
                .listing(client.scope.is_of_messages(), &[(report.word.into(), count)])?;
        }
        client.add_notes()
    }
}

impl Common {
    pub fn stats(self) -> Result<(), Failure> {
        let mut client = self.asking.connect()?;
        self.report(&client.ask::<Stats>(&["STATS"])?)?;
        client.add_notes()
    }

    /// Says what a reader of a listing should know of it.
    fn add_notes(&self, client: &mut Client, is_empty: bool) -> Result<(), Failure> {
        if is_empty && self.output.form() == Output::Table {
            let what = if client.scope.is_of_messages() { "messages" } else { "words" };
            log::note(match client.scope.window {
                Some(_) => format!("no {what} in this window"),
                None if client.scope.has_span() => format!("no {what} in this span"),
                None => format!("no {what}"),
            });
        }
        client.add_notes()
    }

    /// A map as JSON, or as a row for each value in it.
    fn report(&self, report: &impl Serialize) -> Result<(), Failure> {
        let value = serde_json::json!(report);
        if self.output.form() == Output::Json {
            return Ok(writeln!(io::stdout(), "{value:#}")?);
        }
        let rows = flatten(&value).into_iter().filter_map(|row| <[String; 2]>::try_from(row).ok());
        // An example event may have many lines.
        let rows = rows.map(|[name, value]| match name == "example" {
            true => [name, printable(&value).into()],
            false => [name, value],
        });
        Ok(self
            .output
            .print(["name", "value"], rows.map(|row| row.map(|text| Cell::Text(text.into()))))?)
    }
}
