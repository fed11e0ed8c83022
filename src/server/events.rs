//! `GET /api/v1/events`: the answers that make up a view, pushed whenever they change.
//!
//! Each topic is worked out and encoded once, however many pages follow it. A page is only ever
//! offered the latest, so one that stalls holds up nothing and queues nothing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_stream::wrappers::{IntervalStream, WatchStream};
use tokio_stream::{StreamExt, StreamMap};

use super::Service;
use super::api::{ApiError, Parameters, to_json, trend_json};
use super::guard::Trusted;
use crate::query::{Answer, QueryError, Question, Request, Scope};
use crate::trend::{Trend, group};

const MOST_TOPICS: usize = 256;
const MOST_ROWS: usize = 100;
const TRENDING_WORDS: usize = 120;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// All topics together rest this many times as long as they work.
const REST: f64 = 20.0;
/// The span of the history from which a page works out the present rate.
const RECENT_SECONDS: i64 = 6;
const HEARTBEAT: Duration = Duration::from_secs(3);

#[derive(Clone, PartialEq)]
enum Topic {
    Ask(Request),
    History(Scope, Option<String>),
    Status { cluster: bool },
}

pub struct Events {
    service: Arc<Service>,
    feeds: Mutex<Vec<Feed>>,
}

struct Feed {
    topic: Topic,
    latest: watch::Sender<Bytes>,
    cost: Duration,
}

pub async fn follow(
    State(events): State<Arc<Events>>,
    Extension(Trusted(trusted)): Extension<Trusted>,
    parameters: Result<Query<Parameters>, QueryRejection>,
) -> Result<Response, ApiError> {
    let mut streams = StreamMap::new();
    for topic in topics(parameters?.0, trusted)? {
        streams.insert(topic.name(), WatchStream::new(events.subscribe(topic)?));
    }
    let beats = IntervalStream::new(tokio::time::interval(HEARTBEAT));
    let frames = streams.map(|(_, frame)| frame).filter(|frame| !frame.is_empty());
    let frames = frames.merge(beats.map(|_| Bytes::from_static(b":\n\n")));
    let headers = [("content-type", "text/event-stream"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response())
}

fn topics(parameters: Parameters, trusted: bool) -> Result<Vec<Topic>, QueryError> {
    let (scope, n) = (parameters.scope()?, parameters.rows()?.min(MOST_ROWS));
    let ask = |question| Topic::Ask(Request { question, scope: scope.clone(), trusted });
    let mut topics = vec![
        Topic::Status { cluster: scope.cluster },
        Topic::History(scope.clone(), None),
        ask(parameters.glob.map_or(Question::Top { n }, |glob| Question::Find { glob, n })),
        ask(Question::Trending { n: TRENDING_WORDS }),
    ];
    if let Some(word) = parameters.word {
        topics.push(Topic::History(scope.clone(), Some(word.clone())));
        topics.push(ask(Question::Word { word }));
    }
    Ok(topics)
}

impl Events {
    pub fn new(service: &Arc<Service>) -> Arc<Self> {
        Arc::new(Self { service: service.clone(), feeds: Mutex::default() })
    }

    fn subscribe(self: &Arc<Self>, topic: Topic) -> Result<watch::Receiver<Bytes>, ApiError> {
        let mut feeds = self.feeds.lock();
        if let Some(feed) = feeds.iter().find(|feed| feed.topic == topic) {
            return Ok(feed.latest.subscribe());
        } else if feeds.len() >= MOST_TOPICS {
            return Err(ApiError::Busy);
        }
        let (latest, receiver) = watch::channel(Bytes::new());
        feeds.push(Feed { topic: topic.clone(), latest: latest.clone(), cost: Duration::ZERO });
        tokio::spawn(self.clone().refresh(topic, latest));
        Ok(receiver)
    }

    /// Keeps a topic fresh for as long as anyone follows it.
    async fn refresh(self: Arc<Self>, topic: Topic, latest: watch::Sender<Bytes>) {
        let mut took = Duration::ZERO;
        loop {
            let started = Instant::now();
            let data = topic.answer(&self.service).await.unwrap_or_else(|error| {
                let warming = matches!(error, QueryError::NoBaseline(_));
                json!({ "error": error.to_string(), "warming_up": warming })
            });
            // A single slow answer has more likely waited for a batch than worked.
            let before = std::mem::replace(&mut took, started.elapsed());
            let pause = self.charge(&topic, took.min(before));
            let (name, seconds) = (topic.name(), pause.as_secs());
            let frame = Bytes::from(format!("event: {name}\ndata: {data}\npause: {seconds}\n\n"));
            latest.send_if_modified(|old| std::mem::replace(old, frame.clone()) != frame);
            tokio::time::sleep(SHORTEST_PAUSE).await;
            let _ = tokio::time::timeout(pause - SHORTEST_PAUSE, latest.closed()).await;
            let mut feeds = self.feeds.lock();
            if latest.receiver_count() == 0 {
                return feeds.retain(|feed| feed.topic != topic);
            }
        }
    }

    /// Notes what a topic costs, and says how long it is to rest.
    fn charge(&self, topic: &Topic, cost: Duration) -> Duration {
        let mut feeds = self.feeds.lock();
        feeds.iter_mut().filter(|feed| feed.topic == *topic).for_each(|feed| feed.cost = cost);
        pause(cost, feeds.iter().map(|feed| feed.cost))
    }
}

/// Shares the working time out by the square root of cost, so that cheap topics stay lively beside
/// a costly one, and take little from it.
fn pause(cost: Duration, all: impl Iterator<Item = Duration>) -> Duration {
    let weight = |cost: Duration| cost.as_secs_f64().sqrt();
    Duration::from_secs_f64(REST * weight(cost) * all.map(weight).sum::<f64>()).max(SHORTEST_PAUSE)
}

impl Topic {
    fn name(&self) -> &'static str {
        match self {
            Self::Ask(Request { question: Question::Trending { .. }, .. }) => "trending",
            Self::Ask(Request { question: Question::Word { .. }, .. }) => "word",
            Self::Ask(_) => "top",
            Self::History(_, Some(_)) => "history",
            Self::History(_, None) => "throughput",
            Self::Status { .. } => "status",
        }
    }

    async fn answer(&self, service: &Arc<Service>) -> Result<Value, QueryError> {
        match self.clone() {
            Self::Ask(request) => match service.ask(request).await? {
                Answer::Trends(trends) => Ok(service.blocking(|_| messages(trends)).await),
                answer => Ok(to_json(answer)),
            },
            Self::History(scope, word) => Ok(json!(service.history(scope, word).await?)),
            Self::Status { cluster } => {
                let mut status = service.blocking(status).await?;
                // If the fleet cannot answer, the other topics say why.
                if cluster
                    && let Ok(fleet) =
                        service.ask_fleet(|it| it.quick_stats(&Scope::default())).await
                {
                    let fleet = json!(fleet);
                    for name in
                        ["lines", "bytes", "tokens", "lag_bytes", "sources", "since", "nodes"]
                    {
                        status[name] = fleet[name].clone();
                    }
                }
                let shortest = service.ledger().coverage.windows[0].0;
                let window = Some(RECENT_SECONDS.max(2 * shortest.slide).min(shortest.length));
                let recent = service.history(Scope { window, cluster, ..Scope::default() }, None);
                status["recent"] = json!(recent.await.ok());
                Ok(status)
            }
        }
    }
}

/// A row for each message, with the figures of its first word.
fn messages(trends: Vec<Trend>) -> Value {
    let groups = group(trends).into_iter().map(|group| {
        let mut row = trend_json(&group[0]);
        row["words"] = group.into_iter().map(|trend| trend.word).collect();
        row
    });
    groups.collect()
}

fn status(service: &Service) -> Result<Value, QueryError> {
    let stats = |window| service.executor.quick_stats(&Scope { window, ..Scope::default() });
    let mut windows = service.ledger().coverage.windows.iter().map(|known| known.0);
    let active = windows.find(|it| stats(Some(it.length)).is_ok_and(|it| it.amounts.bytes > 0));
    let mut status = json!(stats(None)?);
    status.as_object_mut().map(|status| status.shift_remove("distinct_words"));
    status["shortest_active_window"] = active.map(|window| window.label()).into();
    status["failing"] = service.health.borrow().clone().err().into();
    status["in_fleet"] = service.cluster.is_some().into();
    Ok(status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_topics_together_work_a_twentieth_of_the_time_and_cheap_ones_stay_lively() {
        let one_costly = [100, 100, 100, 1_000_000].map(Duration::from_micros);
        let all_costly = [Duration::from_millis(20); MOST_TOPICS];
        for costs in [&one_costly[..], &all_costly] {
            let share =
                |&cost: &Duration| cost.div_duration_f64(pause(cost, costs.iter().copied()));
            assert!(costs.iter().map(share).sum::<f64>() < 0.0501);
        }
        assert_eq!(pause(one_costly[0], one_costly.into_iter()), SHORTEST_PAUSE);
        assert!(pause(one_costly[3], one_costly.into_iter()) < Duration::from_secs(21));
    }
}
