//! `count`: counts once and prints the listing.

use std::io::IsTerminal;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;

use super::output::{Cell, OutputOption};
use super::resources::{MemoryOption, WorkersOption};
use super::save::{Destination, SaveOptions};
use super::{Failure, log};
use crate::config::TimeOptions;
use crate::config::{ConfigError, TextOptions};
use crate::engine::clock;
use crate::model::window::rfc3339;
use crate::model::{Severity, StreamGlob, Window};
use crate::offline::{self, EventTime, FileCounts, Input, Job, Memory, StreamChoice, Subject};
use crate::query::{Filter, Kinds, QueryError};
use crate::text::Format;
use crate::text::time::{read_end, read_past};
use crate::token::{ByKind, Kind, Lexicon};

#[derive(Args, Debug)]
pub struct Count {
    /// Files, folders and globs, also hdfs://…; archives are unpacked. None, or -, is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print only the first N rows
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// What to list: a kind of token, or messages
    #[arg(long, default_value = "word", value_parser = crate::config::kinds())]
    kind: Kinds,
    /// List the messages of this severity and worse: fatal, error, warn, info, debug or none
    #[arg(long, value_name = "LEVEL")]
    severity: Option<Severity>,
    /// List each stream by itself
    #[arg(long, value_name = "WHAT", value_parser = ["stream"], conflicts_with = "window")]
    by: Option<String>,
    /// Only the streams whose names match, such as 'shop/*'; * also matches /
    #[arg(long, value_name = "GLOB")]
    stream: Option<String>,
    /// Only lines from this time on: a length ago such as 15m, a time of day, a date, or RFC 3339
    #[arg(long, value_name = "TIME", help_heading = "Event time")]
    since: Option<String>,
    /// Only lines before this time
    #[arg(long, value_name = "TIME", help_heading = "Event time")]
    until: Option<String>,
    #[command(flatten)]
    workers: WorkersOption,
    #[command(flatten)]
    memory: MemoryOption,
    #[command(flatten)]
    output: OutputOption,
    #[command(flatten)]
    text: TextOptions,
    /// Read each line's timestamp, and do not count it as text
    #[arg(long, help_heading = "Event time")]
    event_time: bool,
    /// List each window of event time by itself; without SLIDE, windows tumble
    #[arg(long, short, value_name = "LENGTH[/SLIDE]", value_parser = Window::parse_tumbling)]
    #[arg(help_heading = "Event time")]
    window: Option<Window>,
    #[command(flatten)]
    time: TimeOptions,
    #[command(flatten)]
    save: SaveOptions,
}

impl Count {
    pub fn saves(&self) -> bool {
        self.save.is_given()
    }

    pub fn run(self) -> Result<(), Failure> {
        let kind =
            self.kind.with_severity(self.severity).map_err(|it| Failure::Usage(it.to_string()))?;
        let (rules, filter) = (self.text.rules()?, filter(&self.text, kind)?);
        let subject = match kind {
            Kinds::Message => Subject::Messages(self.severity.unwrap_or_default()),
            _ => Subject::Words,
        };
        if rules.format == Format::Pairs
            && (kind == Kinds::Message || self.by.is_some() || self.stream.is_some())
        {
            return Err(Failure::Usage("--format pairs has neither messages nor streams".into()));
        }
        let memory = self.memory.share_out();
        let workers = self.workers.start(&memory)?;
        let is_dated = self.event_time || self.since.is_some() || self.until.is_some();
        if !is_dated && (self.window.is_some() || self.time.is_given()) {
            let advice = "--window, --time-format, --time-field and --timezone need --event-time";
            return Err(Failure::Usage(advice.into()));
        }
        let event_time = is_dated.then(|| {
            let rules = self.time.rules(&rules)?;
            let span = span(self.since.as_deref(), self.until.as_deref(), &rules.zone)?;
            Ok::<_, Failure>(EventTime { rules, window: self.window, span })
        });
        let event_time = event_time.transpose()?;
        let leaves_out = kind == Kinds::Word && filter.lexicon.tokenizer.has_kinds();
        let destination = self.save.destination(self.output)?;
        let streams =
            StreamChoice { only: stream_glob(self.stream.as_deref())?, apart: self.by.is_some() };
        let inputs = &offline::inputs_within(&self.paths, &memory)?;
        let progress = progress(inputs);
        let counts = match rules.format {
            Format::Pairs => {
                offline::sum_pairs((inputs, &rules), &filter, (workers, &memory), &progress)?
            }
            _ => Job {
                inputs,
                rules,
                subject,
                streams,
                filter,
                event_time,
                workers,
                memory: memory.clone(),
                progress,
            }
            .run()?,
        };
        if self.window.is_some() {
            write_windows(destination, &counts, self.top, &memory)?;
        } else if self.by.is_some() {
            destination.write(["stream", "word", "count"], &memory, |push| {
                counts.list_streams(self.top, |stream, word, count| {
                    push([stream.into(), word.into(), Cell::Count(count)])
                })
            })?;
        } else {
            destination.counts(&counts, self.top, &memory)?;
        }
        if leaves_out {
            say_what_is_left_out(counts.tokens());
        }
        // The process is about to end, and the system frees the tables sooner.
        std::mem::forget(counts);
        Ok(())
    }
}

/// The times from `since` to `until`, if either is given. Times that name no zone are in `zone`.
pub fn span(
    since: Option<&str>,
    until: Option<&str>,
    zone: &TimeZone,
) -> Result<Option<Range<i64>>, Failure> {
    let now = clock();
    let start = since.map(|text| read_past(text, zone, now)).transpose();
    let start = start.map_err(|error| ConfigError::new("--since", error))?;
    let end = until.map_or(Ok(i64::MAX), |text| read_end(text, start, zone, now));
    let span =
        start.unwrap_or(i64::MIN)..end.map_err(|error| ConfigError::new("--until", error))?;
    if span.is_empty() {
        let error = QueryError::EmptySpan(rfc3339(span.start), rfc3339(span.end));
        return Err(Failure::Usage(error.to_string()));
    }
    Ok(since.or(until).map(|_| span))
}

pub fn stream_glob(glob: Option<&str>) -> Result<Option<StreamGlob>, ConfigError> {
    glob.map(StreamGlob::new).transpose().map_err(|error| ConfigError::new("--stream", error))
}

/// Writes each window's listing, cut to `limit` rows.
fn write_windows(
    destination: Destination,
    counts: &FileCounts,
    limit: Option<usize>,
    memory: &Arc<Memory>,
) -> Result<(), Failure> {
    let (mut present, mut written) = (0..0, [String::new(), String::new()]);
    destination.write(["start", "end", "word", "count"], memory, |push| {
        counts.list_windows(limit, |bounds, word, count| {
            if bounds != present {
                (written, present) = ([bounds.start, bounds.end].map(rfc3339), bounds);
            }
            push([
                written[0].as_str().into(),
                written[1].as_str().into(),
                word.into(),
                Cell::Count(count),
            ])
        })
    })
}

/// What to count so that `kind` can be listed, and the filter that lists it.
pub fn filter(text: &TextOptions, kind: Kinds) -> Result<Filter, Failure> {
    let lexicon = match (kind, text.lexicon()?) {
        (Kinds::Message, lexicon) => Lexicon { ids: true, ..Lexicon::new(lexicon.tokenizer) },
        (_, lexicon) => Lexicon { ids: matches!(kind, Kinds::Id | Kinds::All), ..lexicon },
    };
    Filter::new(lexicon.into(), kind.only(), None)
        .map_err(|error| Failure::Usage(format!("--kind: {error}")))
}

/// A bar on standard error, if that is a terminal and nobody is typing the input into it.
pub fn progress(inputs: &[Input]) -> ProgressBar {
    if inputs.iter().any(|input| input.is_standard_input()) && std::io::stdin().is_terminal() {
        log::note("reading standard input; end it with Ctrl-D");
        return ProgressBar::hidden();
    }
    let (bar, template) = match inputs.iter().map(|input| input.bytes).sum() {
        Some(bytes) => {
            (ProgressBar::new(bytes), "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")
        }
        None => (ProgressBar::no_length(), "{spinner} {bytes} {bytes_per_sec}"),
    };
    log::draw_around(&bar);
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
}

fn say_what_is_left_out(tokens: ByKind) {
    let amount = |kind: Kind| {
        format!("{} {}{}", tokens[kind], kind.name(), if tokens[kind] == 1 { "" } else { "s" })
    };
    if tokens[Kind::Number] > 0 || tokens[Kind::Id] > 0 {
        log::note(format!(
            "left out {} and {}; --kind all lists them",
            amount(Kind::Number),
            amount(Kind::Id)
        ));
    }
}
