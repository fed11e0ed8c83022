//! `/metrics`. The daemon ranks and Prometheus only stores, so the number of series is bounded
//! whatever the input.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Registry, TextEncoder};
use tokio::sync::Mutex;

use super::pieces;
use crate::engine::Published;
use crate::model::Severity;
use crate::query::{Answer, Kinds, Question, Request, Scope, is_current};
use crate::server::limits::SMALL_ANSWER_BYTES;
use crate::server::service::Service;
use crate::server::transit::NoRoom;
use crate::text::Problem;
use crate::token::Kind;

const RANKED_WORDS: usize = 20;
const RANKED_CHANGES: usize = 20;
/// A scrape waits this many pauses of this length for the word cache just after a start, and as
/// long for memory that other clients hold.
const PAUSES: (usize, Duration) = (100, Duration::from_millis(30));
/// The series of this many watched words are encoded at a time.
const WATCHED_AT_ONCE: usize = 64;
/// A scrape with up to this many series of watched words is sent in one piece.
const FEW_WATCHED: usize = 256;

pub struct Metrics {
    service: Arc<Service>,
    registry: Registry,
    /// Series take several times the memory of their text, so one scrape at a time builds them.
    turn: Arc<Mutex<()>>,
    /// Whether a scrape has found the backlog read.
    has_caught_up: AtomicBool,
}

impl Metrics {
    pub fn new(service: &Arc<Service>) -> Arc<Self> {
        let (registry, timings) = (Registry::new(), service.timings.clone());
        let collectors: Vec<Box<dyn Collector>> = vec![
            Box::new(Live(service.clone())),
            Box::new(timings.batch),
            Box::new(timings.commit),
            Box::new(timings.failed_commits),
            Box::new(service.query_seconds.clone()),
            #[cfg(target_os = "linux")]
            Box::new(prometheus::process_collector::ProcessCollector::for_self()),
        ];
        collectors
            .into_iter()
            .try_for_each(|collector| registry.register(collector))
            .expect("the names differ");
        Arc::new(Self {
            service: service.clone(),
            registry,
            turn: Arc::default(),
            has_caught_up: false.into(),
        })
    }

    /// Without `ranked`, it leaves out the series that name a message, a stream, or a word which is
    /// not watched.
    pub async fn scrape(self: Arc<Self>, ranked: bool) -> Result<Body, NoRoom> {
        let (service, metrics) = (self.service.clone(), self.clone());
        let published = || self.service.ledger().published();
        for _ in (0..PAUSES.0).take_while(|_| ranked && !published().counts.is_loaded()) {
            tokio::time::sleep(PAUSES.1).await;
        }
        let (turn, registry) = (self.turn.clone().lock_owned().await, self.registry.clone());
        let encode = move |service: &Service| {
            let mut families = registry.gather();
            families.extend(ranked.then(|| rank(service)).into_iter().flatten());
            families.extend(ranked.then(|| metrics.changes()));
            (encode(families), turn)
        };
        let (text, _turn) = service.blocking(encode).await;
        let watched = watched(&published());
        let series = published().current.lexicon.watched.len() * published().activity.len();
        if text.len() <= 4 * SMALL_ANSWER_BYTES && series <= FEW_WATCHED {
            return Ok(watched.fold(text, |text, more| text + &more).into());
        }
        for _ in 0..PAUSES.0 {
            if let Ok(claim) = pieces::claim(&service, &text) {
                return Ok(pieces::body(claim, text, watched));
            }
            tokio::time::sleep(PAUSES.1).await;
        }
        Err(NoRoom)
    }

    /// Until the backlog is read, old errors would look new, and alerts would fire for them.
    fn changes(&self) -> MetricFamily {
        let mut family =
            Family::gauge("wordtide_change_score", "G2 of the messages and streams that changed.");
        self.has_caught_up.fetch_or(self.service.executor.with_counts(is_current), Relaxed);
        let scope = Scope { kind: Kinds::Message, ..Scope::default() };
        let request = Request::new(Question::Trending { n: RANKED_CHANGES }, scope);
        if self.has_caught_up.load(Relaxed)
            && let Ok(Answer::Changes(changes)) =
                self.service.executor.glance(&self.service.ledger().published(), &request)
        {
            for it in changes {
                let labels = [
                    ("change", it.change.name()),
                    ("message", &it.message),
                    ("severity", it.severity.name()),
                    ("stream", &it.streams[0]),
                ];
                family.add(&labels, it.score);
            }
        }
        family.0
    }
}

/// Builds its series by hand: the crate's own vectors take the label values ("ab", "c") and
/// ("a", "bc") for one series.
struct Live(Arc<Service>);

impl Collector for Live {
    fn desc(&self) -> Vec<&Desc> {
        Vec::new()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        [by_source, of_process, of_cluster].into_iter().flat_map(|of| of(&self.0)).collect()
    }
}

fn encode(mut families: Vec<MetricFamily>) -> String {
    families.retain(|family| !family.get_metric().is_empty());
    TextEncoder::new().encode_to_string(&families).expect("every family has a name and a series")
}

/// The text of `wordtide_watched_total`, a few series at a time. With a series for each source and
/// each word, the whole of it may be larger than `--memory`.
fn watched(published: &Published) -> impl Iterator<Item = String> + use<> {
    let current = published.current.clone();
    let sources: Vec<_> =
        published.activity.iter().map(|(&id, it)| (id, it.watched.clone())).collect();
    let parts = sources.into_iter().flat_map(|(id, counts)| {
        (0..counts.len()).step_by(WATCHED_AT_ONCE).map(move |first| (id, counts.clone(), first))
    });
    parts.enumerate().map(move |(index, (id, counts, first))| {
        let help = "Uses of each watched word, backlog left out.";
        let mut family = Family::counter("wordtide_watched_total", help);
        let words = current.lexicon.watched.iter().zip(&*counts);
        for (word, &count) in words.skip(first).take(WATCHED_AT_ONCE) {
            family
                .add(&[("source", current.coverage.source_name(id)), ("word", word)], count as f64);
        }
        // The lines of help and of type belong before the first part alone.
        let text = encode(vec![family.0]);
        text.split_inclusive('\n').filter(|line| index == 0 || !line.starts_with('#')).collect()
    })
}

fn by_source(service: &Service) -> Vec<MetricFamily> {
    let mut bytes = Family::counter("wordtide_bytes_total", "Bytes of text counted.");
    let mut lines = Family::counter("wordtide_lines_total", "Lines counted.");
    let mut tokens = Family::counter("wordtide_tokens_total", "Tokens counted.");
    let mut events =
        Family::counter("wordtide_events_total", "Events counted; a stack trace is one.");
    let mut matched = Family::counter(
        "wordtide_matched_total",
        "Lines that each --match finds, backlog left out.",
    );
    let mut problems = Family::counter(
        "wordtide_input_problems_total",
        "Input that could not be counted as it should.",
    );
    let mut lag =
        Family::gauge("wordtide_lag_bytes", "Bytes in watched files that are not counted yet.");
    let (published, readers) = (service.ledger().published(), service.executor.readers());
    for (id, activity) in published.activity.iter() {
        let source = ("source", published.current.coverage.source_name(*id));
        bytes.add(&[source], activity.volume.bytes as f64);
        lines.add(&[source], activity.volume.lines as f64);
        lag.add(&[source], readers.get(source.1).map_or(0, |it| it.lag_bytes) as f64);
        for kind in Kind::ALL {
            tokens.add(&[("kind", kind.name()), source], activity.volume.tokens[kind] as f64);
        }
        for (severity, &count) in Severity::ALL.into_iter().zip(&activity.events) {
            events.add(&[("severity", severity.name()), source], count as f64);
        }
        let profile = published.current.sources.iter().filter(|it| it.name == source.1);
        for (name, _) in profile.flat_map(|it| &it.rules.matches) {
            matched.add(
                &[("name", name), source],
                activity.matched.get(name).map_or(0.0, |&it| it as f64),
            );
        }
        for problem in Problem::ALL {
            problems
                .add(&[("reason", problem.label()), source], activity.problems.get(problem) as f64);
        }
    }
    [bytes, lines, tokens, events, matched, problems, lag].map(|family| family.0).into()
}

fn of_process(service: &Service) -> Vec<MetricFamily> {
    let inputs = service.inputs.status();
    let mut connections = Family::gauge("wordtide_connections", "Open connections.");
    connections.add(&[("listener", "ingest")], inputs.connections as f64);
    connections.add(&[("listener", "query")], service.query_connections.open() as f64);
    connections.add(&[("listener", "http")], service.http_connections.open() as f64);
    let mut files = Family::gauge("wordtide_open_files", "Watched files that are held open.");
    files.add(&[], inputs.open_files as f64);
    let mut build =
        Family::gauge("wordtide_build_info", "Always 1; the labels say what is running.");
    build.add(
        &[
            ("tokenizer", service.ledger().plan.lexicon.tokenizer.name()),
            ("version", env!("CARGO_PKG_VERSION")),
        ],
        1.0,
    );
    let mut windows = Family::gauge("wordtide_window_info", "Always 1, for each ranked window.");
    let mut lengths = Family::gauge("wordtide_window_seconds", "The length of each ranked window.");
    for (label, length) in ranked_windows(service) {
        windows.add(&[("window", &label)], 1.0);
        lengths.add(&[("window", &label)], length.map_or(f64::INFINITY, |it| it as f64));
    }
    [connections, files, windows, lengths, build].map(|family| family.0).into()
}

fn of_cluster(service: &Service) -> Vec<MetricFamily> {
    let Some(status) = service.cluster.as_ref().map(|cluster| cluster.status()) else {
        return Vec::new();
    };
    let families = [
        Family::gauge("wordtide_cluster_up", "Whether the last round of publishing worked.")
            .with(status.problem.is_none().into()),
        Family::gauge(
            "wordtide_cluster_lag_seconds",
            "The cluster has all commits older than this.",
        )
        .with(status.current_as_of.elapsed().as_secs_f64()),
        Family::counter("wordtide_cluster_sent_total", "Counts sent, one for each word and table.")
            .with(status.counts_sent as f64),
        Family::counter("wordtide_cluster_resends_total", "Partitions sent in full.")
            .with(status.partitions_resent as f64),
        Family::counter("wordtide_cluster_failures_total", "Rounds of publishing that failed.")
            .with(status.failures as f64),
    ];
    families.into()
}

/// The label and the length of each window, and then of the totals.
fn ranked_windows(service: &Service) -> impl Iterator<Item = (String, Option<i64>)> {
    let windows = service.ledger().plan.windows.iter().map(|it| (it.label(), Some(it.length)));
    windows.chain([("total".into(), None)])
}

/// A ranking that cannot be had, for want of a baseline or of the disk, has no series.
fn rank(service: &Service) -> Vec<MetricFamily> {
    let published = service.ledger().published();
    let ask = |question, window| {
        let request = Request::new(question, Scope { window, ..Scope::default() });
        service.executor.glance(&published, &request)
    };
    let mut top = Family::gauge("wordtide_top_words", "The counts of the most frequent words.");
    for (label, length) in ranked_windows(service) {
        if let Ok(Answer::Rows(rows)) = ask(Question::Top { n: RANKED_WORDS }, length) {
            rows.iter().for_each(|(word, count)| {
                top.add(&[("window", &label), ("word", word)], *count as f64)
            });
        }
    }
    let mut trending = Family::gauge(
        "wordtide_trending_score",
        "G2 of the words whose share of the shortest window rose.",
    );
    if let Ok(Answer::Trends(trends)) = ask(Question::Trending { n: RANKED_WORDS }, None) {
        trends.iter().for_each(|trend| trending.add(&[("word", &trend.word)], trend.score));
    }
    vec![top.0, trending.0]
}

struct Family(MetricFamily);

impl Family {
    fn counter(name: &str, help: &str) -> Self {
        Self::new(name, help, MetricType::COUNTER)
    }

    fn gauge(name: &str, help: &str) -> Self {
        Self::new(name, help, MetricType::GAUGE)
    }

    fn new(name: &str, help: &str, kind: MetricType) -> Self {
        let mut family = MetricFamily::default();
        family.set_name(name.into());
        family.set_help(help.into());
        family.set_field_type(kind);
        Self(family)
    }

    /// The family of one series without labels.
    fn with(mut self, value: f64) -> MetricFamily {
        self.add(&[], value);
        self.0
    }

    fn add(&mut self, labels: &[(&str, &str)], value: f64) {
        let pair = |&(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        };
        let mut metric = Metric::from_label(labels.iter().map(pair).collect());
        if self.0.get_field_type() == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        self.0.mut_metric().push(metric);
    }
}
