//! Checks the options of `serve`, and fills in the defaults.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use super::access::Access;
use super::address::{self, DEFAULT_HTTP, DEFAULT_QUERY, ListenAddress, QueryAddress};
use super::error::ConfigError;
use super::file;
use super::options::ServeOptions;
use super::sources::{Source, sources};
use super::values::{DEFAULT_STATE, workers};
use crate::model::window::{Window, label, parse_duration, parse_seconds};
use crate::plan::{Budget, Plan, Target};
use crate::token::{Lexicon, one_token};

const MOST_WINDOWS: usize = 8;
const MOST_PANES: i64 = 3600;
const MOST_WATCHED: usize = 1000;
const BATCHES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(3600);

/// All that a daemon runs with.
#[derive(Clone)]
pub struct Settings {
    pub plan: Plan,
    pub cluster: Option<Target>,
    /// A file that two of them match is counted under the first.
    pub sources: Vec<Source>,
    pub query: Option<QueryAddress>,
    pub http: Option<SocketAddr>,
    pub memory: usize,
    /// The options that it was made from.
    pub(super) options: Arc<ServeOptions>,
    pub access: Access,
    /// Without it the counts are kept in files that have no names, and end with the process.
    pub keeps_state: bool,
}

impl ServeOptions {
    /// Adds what the variables and the file say, where the flags are silent.
    pub fn completed(mut self) -> Result<Self, ConfigError> {
        // Flags are never split, as a token may hold a comma; the variable has to be.
        if let (true, Ok(words)) = (self.watch.is_empty(), std::env::var("WORDTIDE_WATCH")) {
            self.watch =
                words.split([',', ' ']).filter(|word| !word.is_empty()).map(Into::into).collect();
        }
        Ok(match self.config.as_deref().map(file::read).transpose()? {
            Some(file) => self.or(file),
            None => self,
        })
    }
}

impl Settings {
    pub fn resolve(options: ServeOptions) -> Result<Self, ConfigError> {
        let options = options.completed()?;
        let lexicon = Arc::new(lexicon(&options)?);
        let http = address::listener("--http", options.http.as_deref().unwrap_or(DEFAULT_HTTP))?;
        let sources = sources(&options, &lexicon, http.is_some())?;
        let memory = memory(options.memory.as_deref().unwrap_or("512MiB"))?;
        let access = Access::resolve(&options)?;
        let cluster = options.cluster()?;
        let windows = windows(&options.window)?;
        let (keep, lateness) = (keep(options.keep.as_deref())?, lateness(&options)?);
        let workers = workers(options.workers)?.min(Budget::most_workers(memory));
        let plan = Plan {
            state: options.state.clone().unwrap_or(DEFAULT_STATE.into()),
            lexicon,
            sources: sources.iter().map(|source| source.profile.clone()).collect(),
            batch: batch(options.batch.as_deref().unwrap_or("100ms"))?,
            workers,
            budget: budget(memory, sources.len(), &windows)?.with_workers(workers),
            windows,
            keep,
            lateness,
            messages: options.no_messages != Some(true),
            examples: options.no_examples != Some(true),
            guard: None,
        };
        let query = QueryAddress::parse(options.query.as_deref().unwrap_or(DEFAULT_QUERY))?;
        listeners_differ(&sources, query.as_ref(), http)?;
        let ingest = sources.iter().flat_map(|source| &source.listen).map(|it| it.socket());
        access.covers(ingest, query.as_ref(), http)?;
        Ok(Self {
            access,
            plan,
            cluster,
            sources,
            query,
            http,
            memory,
            options: options.into(),
            keeps_state: true,
        })
    }

    /// Refuses a PATH that is there, but cannot be tailed.
    pub fn check_paths(&self) -> Result<(), ConfigError> {
        self.sources.iter().flat_map(|source| &source.paths).try_for_each(|path| {
            path.check_access()
                .map_err(|cause| ConfigError::new(format!("cannot read {path}"), cause))
        })
    }
}

fn listeners_differ(
    sources: &[Source],
    query: Option<&QueryAddress>,
    http: Option<SocketAddr>,
) -> Result<(), ConfigError> {
    let query = if let Some(&QueryAddress::Tcp(address)) = query { Some(address) } else { None };
    let ingest = sources.iter().flat_map(|source| &source.listen).map(|&it| ("--listen", Some(it)));
    let [query, http] = [query, http].map(|address| address.map(ListenAddress::Tcp));
    let mut taken = std::collections::HashMap::new();
    for (option, address) in ingest.chain([("--query", query), ("--http", http)]) {
        if let Some(address) = address.filter(|address| address.socket().port() != 0)
            && let Some(other) = taken.insert(address, option)
        {
            return Err(ConfigError::new(
                option,
                format!("{other} has {address} too; give each its own address"),
            ));
        }
    }
    Ok(())
}

fn lexicon(options: &ServeOptions) -> Result<Lexicon, ConfigError> {
    let mut lexicon = Lexicon { ids: options.ids == Some(true), ..options.text.lexicon()? };
    if options.watch.len() > MOST_WATCHED {
        return Err(ConfigError::new(
            "--watch",
            format!("at most {MOST_WATCHED} words can be watched"),
        ));
    }
    let watched = options.watch.iter().map(|word| one_token(lexicon.tokenizer, word));
    lexicon.watched =
        watched.collect::<Result<_, _>>().map_err(|error| ConfigError::new("--watch", error))?;
    Ok(lexicon)
}

fn windows(given: &[String]) -> Result<Vec<Window>, ConfigError> {
    let refuse = |cause: String| ConfigError::new("--window", cause);
    let defaults = ["1m/1s", "5m/5s", "1h/1m"].map(String::from);
    let texts = if given.is_empty() { &defaults[..] } else { given };
    let windows = texts.iter().flat_map(|text| text.split(' ')).map(str::parse::<Window>);
    let mut windows =
        windows.collect::<Result<Vec<_>, _>>().map_err(|error| refuse(error.to_string()))?;
    windows.sort();
    windows.dedup();
    if let Some([first, second]) = windows.array_windows().find(|[a, b]| a.length == b.length) {
        return Err(refuse(format!("{first} and {second} have the same length; keep one")));
    }
    if let Some(window) = windows.iter().find(|window| window.length / window.pane() > MOST_PANES) {
        let slide = label((window.length + MOST_PANES - 1) / MOST_PANES);
        return Err(refuse(format!(
            "{window} needs over {MOST_PANES} panes; use a slide of {slide} or more that divides the length"
        )));
    }
    if windows.len() > MOST_WINDOWS {
        return Err(refuse(format!(
            "there can be at most {MOST_WINDOWS}; a query may ask for any length up to the longest"
        )));
    }
    Ok(windows)
}

fn keep(given: Option<&str>) -> Result<i64, ConfigError> {
    parse_seconds(given.unwrap_or("30d")).map_err(|error| ConfigError::new("--keep", error))
}

fn lateness(options: &ServeOptions) -> Result<i64, ConfigError> {
    let is_zero = |text: &str| text == "0" || text.parse().is_ok_and(|it: jiff::Span| it.is_zero());
    let seconds = match options.lateness.as_deref().unwrap_or("10s") {
        text if is_zero(text) => 0,
        text => parse_seconds(text).map_err(|error| ConfigError::new("--lateness", error))?,
    };
    Ok(if options.event_time == Some(true) { seconds } else { 0 })
}

fn batch(text: &str) -> Result<Duration, ConfigError> {
    let batch = parse_duration(text).map_err(|error| ConfigError::new("--batch", error))?;
    BATCHES
        .contains(&batch)
        .then_some(batch)
        .ok_or_else(|| ConfigError::new("--batch", format!("{text:?} is not from 1ms to 1h")))
}

fn budget(memory: usize, sources: usize, windows: &[Window]) -> Result<Budget, ConfigError> {
    Budget::of(memory).with_panes(sources, windows).map_err(|needed| {
        let needed = needed.div_ceil(1 << 20);
        ConfigError::new(
            "--memory",
            format!("the windows of {sources} sources need {needed}MiB; give that, or use fewer sources or a longer slide"),
        )
    })
}

fn memory(text: &str) -> Result<usize, ConfigError> {
    let refuse = |cause: String| ConfigError::new("--memory", cause);
    let size: bytesize::ByteSize = text
        .parse()
        .map_err(|_| refuse(format!("{text:?} is not a size, such as 512MiB or 2GB")))?;
    let bytes = usize::try_from(size.as_u64()).unwrap_or(usize::MAX);
    let least = Budget::LEAST_MEMORY;
    (bytes >= least)
        .then_some(bytes)
        .ok_or_else(|| refuse(format!("{text:?} is too little: give {}MiB or more", least >> 20)))
}
