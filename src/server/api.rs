//! `GET /api/v1/…`: the socket's questions, with answers in JSON.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::Service;
use super::guard::Trusted;
use super::limits::SMALL_ANSWER_BYTES;
use super::room::NoRoom;
use crate::engine::clock;
use crate::query::{
    Answer, Covered, DEFAULT_ROWS, QueryError, Question, Request, Scope, parse_rows,
};
use crate::rank::Row;
use crate::token::one_token;
use crate::trend::Trend;
use crate::window::{parse_seconds, rfc3339};

/// A misspelt parameter is an error, since ignoring it would answer another question.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    pub word: Option<String>,
    pub glob: Option<String>,
    n: Option<String>,
    window: Option<String>,
    source: Option<String>,
    kind: Option<String>,
    cluster: Option<Switch>,
}

#[derive(Debug, Deserialize, PartialEq, Eq)]
enum Switch {
    #[serde(rename = "true", alias = "1", alias = "")]
    On,
    #[serde(rename = "false", alias = "0")]
    Off,
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error("{}", .0.body_text())]
    Parameters(#[from] QueryRejection),
    #[error("the parameter `{0}` is missing")]
    Missing(&'static str),
    #[error(
        "there is no such path; /api/v1/ has count, top, find, word, trending, stats, history, events and ingest"
    )]
    NotFound,
    #[error("too many different views are open; close one, and try again")]
    Busy,
    #[error(transparent)]
    NoRoom(#[from] NoRoom),
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Query(QueryError::Store(_)) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Busy | Self::NoRoom(_) | Self::Query(QueryError::FleetUnavailable(_)) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(json!({ "error": self.to_string() }))).into_response()
    }
}

impl Parameters {
    pub fn scope(&self) -> Result<Scope, QueryError> {
        Ok(Scope {
            window: self.window.as_deref().map(parse_seconds).transpose()?,
            source: self.source.clone(),
            kind: self.kind.as_deref().map(str::parse).transpose()?.unwrap_or_default(),
            cluster: self.cluster == Some(Switch::On),
        })
    }

    pub fn rows(&self) -> Result<usize, QueryError> {
        self.n.as_deref().map_or(Ok(DEFAULT_ROWS), parse_rows)
    }

    fn question(&self, name: &str) -> Result<Question, ApiError> {
        let word = || self.word.clone().ok_or(ApiError::Missing("word"));
        let glob = || self.glob.clone().ok_or(ApiError::Missing("glob"));
        Ok(match name {
            "count" => Question::Count { word: word()? },
            "word" => Question::Word { word: word()? },
            "top" => Question::Top { n: self.rows()? },
            "find" => Question::Find { glob: glob()?, n: self.rows()? },
            "trending" => Question::Trending { n: self.rows()? },
            "stats" => Question::Stats,
            _ => return Err(ApiError::NotFound),
        })
    }
}

pub async fn ask(
    State(service): State<Arc<Service>>,
    Path(name): Path<String>,
    Extension(Trusted(trusted)): Extension<Trusted>,
    parameters: Result<Query<Parameters>, QueryRejection>,
) -> Result<Response, ApiError> {
    let Query(parameters) = parameters?;
    let (question, scope) = (parameters.question(&name)?, parameters.scope()?);
    let coverage = &service.ledger().coverage;
    let mut notices = Covered::from(coverage).caveats(&scope, clock());
    let body = match (service.ask(Request { question, scope, trusted }).await, parameters.word) {
        (Ok(Answer::Count(count)), Some(word)) => {
            let word = one_token(coverage.tokenizer, &word).map_err(QueryError::from)?;
            let since = coverage.counted_since(&word).map(rfc3339);
            notices.extend(since.map(|since| format!("it has been counted only since {since}")));
            json!({ "word": word, "count": count }).to_string()
        }
        // Warming up is an answer, not a failure.
        (Err(notice @ QueryError::NoBaseline(_)), _) => {
            notices.push(notice.to_string());
            json!([]).to_string()
        }
        // A row at a time, since a long listing takes ten times the memory as one value.
        (Ok(Answer::Rows(rows)), _) => {
            let mut text = String::from("[");
            for (index, row) in rows.iter().enumerate() {
                text += if index > 0 { "," } else { "" };
                text += &row_json(row).to_string();
            }
            text + "]"
        }
        (answer, _) => to_json(answer?).to_string(),
    };
    let headers = AppendHeaders(notices.into_iter().map(|notice| ("wordtide-notice", notice)));
    Ok((headers, json_response(&service, body)?).into_response())
}

/// A large answer is handed over in pieces, so that one which is not being taken can be dropped.
fn json_response(service: &Service, text: String) -> Result<Response, NoRoom> {
    let headers =
        [(CONTENT_TYPE, "application/json".into()), (CONTENT_LENGTH, text.len().to_string())];
    if text.len() <= SMALL_ANSWER_BYTES {
        return Ok((headers, text).into_response());
    }
    let (claim, (pieces, body)) = (service.room.enter(), mpsc::channel(1));
    claim.grow(text.len())?;
    tokio::spawn(async move {
        for piece in text.as_bytes().chunks(SMALL_ANSWER_BYTES / 4) {
            let sending = pieces.send(Ok::<_, Infallible>(piece.to_vec()));
            let Ok(Ok(())) = claim.wait_for(sending).await else { break };
        }
    });
    Ok((headers, Body::from_stream(ReceiverStream::new(body))).into_response())
}

pub async fn history(
    State(service): State<Arc<Service>>,
    parameters: Result<Query<Parameters>, QueryRejection>,
) -> Result<Response, ApiError> {
    let Query(parameters) = parameters?;
    Ok(Json(service.history(parameters.scope()?, parameters.word).await?).into_response())
}

pub fn to_json(answer: Answer) -> Value {
    match answer {
        Answer::Count(count) => count.into(),
        Answer::Rows(rows) => rows.iter().map(row_json).collect(),
        Answer::Word(report) => json!(report),
        Answer::Stats(stats) => json!(stats),
        Answer::Trends(trends) => trends.iter().map(trend_json).collect(),
    }
}

fn row_json((word, count): &Row) -> Value {
    json!({ "word": **word, "count": count })
}

pub fn trend_json(trend: &Trend) -> Value {
    let mut object = json!(trend);
    object["new"] = trend.is_new().into();
    object
}
