//! The command line.

mod ask;
mod blocks;
mod check;
mod client;
mod count;
mod demo;
mod failure;
mod find;
mod follow;
mod forget;
mod join;
mod lines;
mod link;
mod live;
mod log;
mod manual;
mod output;
mod pipe;
mod reset;
mod resources;
mod save;
mod serve;
mod tokenize;
mod trending;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use failure::Failure;

use crate::config::ServeOptions;
use crate::input::stdin;

/// Exact word counts over live logs and sockets: what is being said, and what just changed.
#[derive(Debug, Parser)]
#[command(version, max_term_width = 100)]
#[command(after_help = "`COMMAND | wordtide` is short for `COMMAND | wordtide live`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the daemon: tail files, accept text, and answer queries
    Serve(ServeOptions),
    /// Run the daemon over a made-up shop's logs, in which an incident has just begun
    Demo(demo::Demo),
    /// Watch files or a pipe in the terminal, with no daemon
    Live(live::Live),
    /// Count once, and print the listing
    Count(count::Count),
    /// Ask the daemon for its most frequent words
    Top(ask::Top),
    /// Ask the daemon about one word
    Get(ask::Get),
    /// Search the daemon's words, numbers, ids, messages and latest events
    Find(find::Find),
    /// Show the messages that are new, up, down or silent
    Trending(trending::Trending),
    /// List every word that the daemon has counted
    Export(ask::Export),
    /// List the daemon's streams, by their lines or by their uses of a word
    Streams(ask::Streams),
    /// Show the latest events that hold a word, or that are of a message
    Lines(lines::Lines),
    /// Ask the daemon for a word's count, or for lines and bytes, over time
    ///
    /// It shows the longest window, unless --window, --since or --until says otherwise.
    History(ask::History),
    /// Ask the daemon how much it has read
    Stats(ask::Common),
    /// Join two sets of counts by word
    Join(join::Join),
    /// Show how each line is decoded and split
    Tokenize(tokenize::Tokenize),
    /// Validate what `serve` would run with, and list the files matched
    Check(ServeOptions),
    /// Clear a stopped daemon's state
    Reset(reset::Reset),
    /// Take a node and its counts out of a fleet
    Forget(forget::Forget),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Print the manual page, or write all pages to a folder
    Man(manual::Man),
}

/// The status by which a shell knows that a command was interrupted.
const INTERRUPTED: u8 = 130;

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let run = |cli: Cli| {
        let outcome = cli.command.run();
        if !matches!(outcome, Err(Failure::Usage(_))) {
            pipe::check();
        }
        outcome
    };
    match Cli::try_parse_from(arguments()).map_err(usage).and_then(run) {
        Ok(()) if stdin::was_interrupted() => {
            log::note("interrupted; this is what standard input had given until then");
            ExitCode::from(INTERRUPTED)
        }
        Ok(()) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(failure) => {
            log::note(&failure);
            ExitCode::from(if matches!(failure, Failure::Usage(_)) { 2 } else { 1 })
        }
    }
}

/// The process's arguments. With a pipe, the command is `live` unless they name one.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let is_for_live = arguments.get(1).is_none_or(|first| {
        let is_general = ["-h", "--help", "-V", "--version"].iter().any(|flag| first == flag);
        first.as_encoded_bytes().starts_with(b"-") && !is_general
    });
    if is_for_live && stdin::is_redirected() && !arguments.is_empty() {
        arguments.insert(1, "live".into());
    }
    arguments
}

impl Command {
    fn run(self) -> Result<(), Failure> {
        if !matches!(self, Self::Serve(_) | Self::Demo(_)) {
            log::start(None);
        }
        if matches!(&self, Self::Trending(_)) || matches!(&self, Self::Count(it) if !it.saves()) {
            stdin::end_at_interrupt();
        }
        match self {
            Self::Serve(options) => serve::run(options),
            Self::Demo(command) => command.run(),
            Self::Live(command) => command.run(),
            Self::Count(command) => command.run(),
            Self::Top(command) => command.run(),
            Self::Get(command) => command.run(),
            Self::Find(command) => command.run(),
            Self::Trending(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Streams(command) => command.run(),
            Self::Lines(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Stats(command) => command.stats(),
            Self::Join(command) => command.run(),
            Self::Tokenize(command) => command.run(),
            Self::Check(options) => check::run(options),
            Self::Reset(command) => command.run(),
            Self::Forget(command) => command.run(),
            Self::Completions(command) => command.run(Cli::command()),
            Self::Man(command) => command.run(Cli::command()),
        }
    }
}

/// A wrong value takes one line, as it does in a file. For all else clap's own help is better.
fn usage(error: clap::Error) -> Failure {
    if !matches!(error.kind(), ErrorKind::InvalidValue | ErrorKind::ValueValidation) {
        error.exit();
    }
    let message = error.to_string();
    let cause = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    Failure::Usage(cause.split_whitespace().collect::<Vec<_>>().join(" "))
}
