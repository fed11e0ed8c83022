//! `trending PATH...`: what changed in finished files.

use std::ops::Range;
use std::path::PathBuf;

use jiff::tz::TimeZone;

use super::rows::{Report, Rows};
use super::{Trending, WORDS_PER_ROW};
use crate::cli::Failure;
use crate::cli::count::{filter, progress, stream_glob};
use crate::config::ConfigError;
use crate::engine::clock;
use crate::model::window::{gcd, label, rfc3339};
use crate::model::{MINUTE, Window};
use crate::offline::{
    self, Collection, EventSinks, EventTime, FileCounts, FileEvents, Input, Job, NoTrends,
    OfflineError, StreamChoice, Subject, WindowTrends,
};
use crate::query::{Asked, Baseline, Kinds, QueryError, find_changes};
use crate::text::Format;
use crate::text::time::{read_ago, read_past};

const DEFAULT_WINDOW: &str = "1m";

/// The options that say which time is meant. A time of day is read once the text's end is known.
struct Times<'a> {
    options: &'a Trending,
    zone: TimeZone,
    window: Window,
    ago: Option<i64>,
    now: i64,
}

impl<'a> Times<'a> {
    fn new(options: &'a Trending, zone: TimeZone) -> Result<Self, ConfigError> {
        let window =
            Window::parse_tumbling(options.asking.window.as_deref().unwrap_or(DEFAULT_WINDOW));
        let window = window.map_err(|error| ConfigError::new("--window", error))?;
        Ok(Self { options, zone, window, ago: options.ago()?, now: clock() })
    }

    /// `--at`, `--since` and `--until`, in a text whose last second is `last`.
    fn moments(&self, last: i64) -> Result<[Option<i64>; 3], ConfigError> {
        let Trending { at, asking, .. } = self.options;
        let read = |option, text: &Option<String>| {
            let read = |text| {
                read_past(text, &self.zone, if read_ago(text).is_some() { self.now } else { last })
            };
            text.as_deref().map(read).transpose().map_err(|error| ConfigError::new(option, error))
        };
        // A span may end at a time of day that is just after the text does.
        let since = read("--since", &asking.since)?;
        let until = read("--until", &asking.until)?.map(|until| {
            match since.is_some_and(|it| it >= until) {
                true => asking
                    .until
                    .as_deref()
                    .and_then(|it| read_past(it, &self.zone, last + 86_399).ok())
                    .unwrap_or(until),
                false => until,
            }
        });
        Ok([read("--at", at)?, since, until])
    }

    /// The longest stretch of time, up to a minute, that crosses no edge of what may be asked.
    fn pane(&self) -> Result<i64, ConfigError> {
        let [_, since, until] = self.moments(self.now)?;
        let edges = [since, until, self.ago].into_iter().flatten().map(i64::abs);
        Ok(edges.fold(gcd(self.window.pane(), MINUTE), gcd))
    }

    /// What `--ago` compares a window with.
    fn earlier(&self, window: &Range<i64>) -> Option<Range<i64>> {
        self.ago.map(|ago| window.start - ago..window.end - ago)
    }

    /// The window that was asked for, in a text of this span.
    fn chosen(&self, span: &Range<i64>) -> Result<Option<Range<i64>>, Failure> {
        let holding = |time| self.window.start(time)..self.window.start(time) + self.window.length;
        let window = match self.moments(holding(span.end - 1).end - 1)? {
            [Some(at), ..] => holding(at),
            [_, Some(since), until] => since..until.unwrap_or(span.end.max(since + 1)),
            [_, None, Some(until)] => until - self.window.length..until,
            _ if self.ago.is_some() => holding(span.end - 1),
            _ => return Ok(None),
        };
        if window.is_empty() {
            let error = QueryError::EmptySpan(rfc3339(window.start), rfc3339(window.end));
            return Err(Failure::Usage(error.to_string()));
        } else if window.end <= span.start || span.end <= window.start {
            return Err(Failure::failed(NoTrends::NoText {
                start: window.start,
                span: span.clone(),
            }));
        }
        Ok(Some(window))
    }
}

impl Trending {
    pub(super) fn read_logs(&self, n: usize, paths: &[PathBuf]) -> Result<Report, Failure> {
        if self.asking.source.is_some() || self.asking.cluster {
            return Err(Failure::Usage(
                "--source and --cluster are about a daemon, not a PATH".into(),
            ));
        }
        let (rules, memory, kind) = (self.text.rules()?, self.memory.share_out(), self.kind()?);
        let (workers, only) =
            (self.workers.start(&memory)?, stream_glob(self.asking.stream.as_deref())?);
        let is_dated = self.baseline.is_empty();
        if !is_dated && (self.time.is_given() || rules.format == Format::Pairs) {
            return Err(Failure::Usage(
                "--baseline compares lines, and reads neither times nor pairs".into(),
            ));
        }
        let time = is_dated.then(|| self.time.rules(&rules)).transpose()?;
        let times = time.as_ref().map(|time| Times::new(self, time.zone.clone())).transpose()?;
        let pane = times.as_ref().map(Times::pane).transpose()?;
        let filter = filter(&self.text, if kind == Kinds::Message { Kinds::Word } else { kind })?;

        let mut inputs =
            if is_dated { Vec::new() } else { offline::inputs_within(&self.baseline, &memory)? };
        let baseline = (!is_dated).then_some(inputs.len());
        inputs.extend(offline::inputs_within(paths, &memory)?);
        let count = |sinks: Option<&dyn EventSinks>, counts_words| {
            let event_time =
                time.clone().zip(times.as_ref().zip(pane)).map(|(rules, (times, pane))| {
                    let is_span = times.ago.is_some()
                        || self.asking.since.is_some()
                        || self.asking.until.is_some();
                    let window =
                        if is_span { Window { length: pane, slide: pane } } else { times.window };
                    EventTime { rules, window: Some(window), span: None }
                });
            Job {
                inputs: &inputs,
                rules: rules.clone(),
                subject: Subject::Changes { sinks, counts_words, baseline },
                streams: StreamChoice { only: only.clone(), apart: false },
                filter: filter.clone(),
                event_time,
                workers,
                memory: memory.clone(),
                progress: progress(&inputs),
            }
            .run()
        };

        let mut words = None;
        if kind == Kinds::Message {
            let collection = match pane {
                Some(pane) => Collection::by_time(&memory, workers, pane),
                None => Collection::against(&memory, workers, baseline.unwrap_or(0)),
            };
            // A pipe cannot be read again for its words, should it turn out to have no messages.
            let is_piped = !inputs.iter().all(Input::is_file);
            words = Some(count(Some(&collection), is_piped)?).filter(|_| is_piped);
            let events = collection.finish().map_err(OfflineError::from)?;
            if let Some(report) = self.changes(&events, times.as_ref(), n)? {
                return Ok(report);
            } else if self.asking.severity.is_some() {
                return Ok(Report::none("this text is no log, so it has no severities"));
            }
        }
        let words = words.map_or_else(|| count(None, true), Ok)?;
        rising_words(&words, times.as_ref(), n)
    }

    /// `None` for text that has no messages.
    fn changes(
        &self,
        events: &FileEvents,
        times: Option<&Times>,
        n: usize,
    ) -> Result<Option<Report>, Failure> {
        let Some(span) = events.span() else {
            return Ok(Some(Report::none("there is no text to compare")));
        };
        let baseline = Some(Baseline::Text(Collection::BASELINE));
        let mut asked = Asked {
            window: Collection::TEXT,
            length: 1,
            baseline,
            severity: self.asking.severity,
            n,
        };
        let mut bounds = None;
        let rows = |asked: &Asked| find_changes(events, asked)?.rows(events);
        let rows = match times {
            None => rows(&asked).map(Some),
            Some(times) => {
                (asked.length, asked.baseline) = (times.window.length, None);
                let chosen = match times.chosen(&span)? {
                    Some(window) => Ok(Some((window, "window"))),
                    None => (events.most_unusual(times.window, &asked)).map(|start| {
                        start.map(|start| (start..start + asked.length, "most unusual window"))
                    }),
                };
                chosen.and_then(|chosen| {
                    bounds = chosen;
                    let Some((window, _)) = &bounds else { return Ok(None) };
                    asked.length = window.end - window.start;
                    asked.baseline = times.earlier(window).map(Baseline::Earlier);
                    rows(&events.asking(window.start, &asked)).map(Some)
                })
            }
        };
        Ok(Some(match rows {
            Ok(Some(rows)) => Report::of(Rows::Changes(rows), bounds),
            Ok(None) => Report::none(format!(
                "nothing changed in any {} window; try a longer --window, or --kind word",
                label(asked.length)
            )),
            Err(QueryError::NoMessages) => return Ok(None),
            Err(QueryError::NoBaseline(_)) => {
                Report::none(NoTrends::NoBaseline { first: span.start, length: asked.length })
            }
            Err(error @ QueryError::EmptyBaseline) => Report::none(error),
            Err(error) => return Err(OfflineError::from(error).into()),
        }))
    }
}

fn rising_words(counts: &FileCounts, times: Option<&Times>, n: usize) -> Result<Report, Failure> {
    let (limit, Some(span)) = (n.saturating_mul(WORDS_PER_ROW), counts.span()) else {
        return Ok(Report::none(NoTrends::Empty));
    };
    let Some(times) = times else {
        let trends = counts.rising([0..1, -1..0], limit)?;
        return Ok(trends.map_or(Report::none(QueryError::EmptyBaseline), |it| {
            Report::of(Rows::Words(it), None)
        }));
    };
    let Some(window) = times.chosen(&span)? else {
        return Ok(match counts.trending(limit)? {
            Ok(Some(WindowTrends { bounds, trends })) => {
                Report::of(Rows::Words(trends), Some((bounds, "most unusual window")))
            }
            Ok(None) => Report::none(format!(
                "nothing trends in any {} window; try a longer --window",
                times.window.label()
            )),
            Err(reason) => Report::none(reason),
        });
    };
    let baseline = times.earlier(&window).unwrap_or(i64::MIN..window.start);
    Ok(match counts.rising([window.clone(), baseline], limit)? {
        Some(trends) => Report::of(Rows::Words(trends), Some((window, "window"))),
        None if times.ago.is_some() => Report::none(QueryError::EmptyBaseline),
        None => Report::none(NoTrends::NoBaseline {
            first: span.start,
            length: window.end - window.start,
        }),
    })
}
