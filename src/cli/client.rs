//! Asks a running daemon over its query socket.

use std::path::PathBuf;

use clap::Args;
use redis::Value;
use serde::de::DeserializeOwned;

use super::failure::Failure;
use super::link::{Link, Target};
use super::log;
use crate::config::{ConfigError, DEFAULT_QUERY, Listener, QueryAddress, ServeOptions, Token, tls};
use crate::engine::clock;
use crate::model::Row;
use crate::model::Severity;
use crate::model::window::{label, parse_seconds, rfc3339};
use crate::query::{Kinds, Reach, Scope};
use crate::text::time::{TimeError, local_zone, read_ago, read_end, read_past};

/// Which daemon to ask, and about what.
#[derive(Args, Clone, Debug)]
pub struct Asking {
    /// The daemon's query socket: an address or a path [default: 127.0.0.1:7771]
    #[arg(long, env = "WORDTIDE_QUERY", value_name = "ADDR")]
    pub query: Option<String>,
    /// The daemon's TOML file, from which to take the query socket
    #[arg(long, env = "WORDTIDE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Only the last LENGTH, such as 5m [default: running totals]
    #[arg(long, short, value_name = "LENGTH")]
    pub window: Option<String>,
    /// Only from this time on: a length ago such as 15m, a time of day, a date, or RFC 3339
    #[arg(long, value_name = "TIME", conflicts_with = "window")]
    pub since: Option<String>,
    /// Only before this time; with --window, the LENGTH that ends there
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only the streams whose names match, such as 'shop/*'; * also matches /
    #[arg(long, value_name = "GLOB")]
    pub stream: Option<String>,
    /// Only this source [default: all]
    #[arg(long, short, value_name = "NAME")]
    pub source: Option<String>,
    /// What to ask about: a kind of token, or messages
    #[arg(long, default_value = "word", value_parser = crate::config::kinds())]
    pub kind: Kinds,
    /// Only the messages of this severity and worse: fatal, error, warn, info, debug or none
    #[arg(long, value_name = "LEVEL")]
    pub severity: Option<Severity>,
    /// The whole fleet, not this daemon alone
    #[arg(long)]
    pub cluster: bool,
    /// A file with the daemon's token
    #[arg(long, env = "WORDTIDE_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Connect with TLS, trusting what the system trusts
    #[arg(long, env = "WORDTIDE_TLS", value_parser = clap::builder::BoolishValueParser::new())]
    pub tls: bool,
    /// Connect with TLS, trusting this authority or the daemon's own certificate
    #[arg(long, env = "WORDTIDE_TLS_CA", value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
}

impl Asking {
    pub fn scope(&self) -> Result<Scope, ConfigError> {
        let window = self.window.as_deref().map(parse_seconds).transpose();
        let window = window.map_err(|error| ConfigError::new("--window", error))?;
        Ok(Scope {
            window,
            since: moment("--since", self.since.as_deref())?,
            until: moment_after("--until", self.until.as_deref(), self.since.as_deref())?,
            at: None,
            ago: None,
            source: self.source.clone(),
            stream: self.stream.clone(),
            kind: self.kind,
            severity: self.severity,
            cluster: self.cluster,
        })
    }

    pub fn connect(&self) -> Result<Client, Failure> {
        let (scope, target) = (self.scope()?, self.target()?);
        Client::open(&target, scope)
    }

    pub fn target(&self) -> Result<Target, ConfigError> {
        let options = ServeOptions {
            query: self.query.clone(),
            config: self.config.clone(),
            token_file: self.token_file.clone(),
            ..ServeOptions::default()
        }
        .completed()?;
        let text = options.query.as_deref().unwrap_or(DEFAULT_QUERY);
        let address = QueryAddress::parse(text)?
            .ok_or_else(|| ConfigError::new("--query", "it is off, so there is nothing to ask"))?;
        if let QueryAddress::Unix(_) = address {
            return Ok(Target { address, tls: None, token: None, inside: None });
        }
        let own = options.tls_cert.as_deref().filter(|_| options.has_tls(Listener::Query));
        let trusted = self.tls_ca.as_deref().or(own);
        let host = text.rsplit_once(':').unwrap_or_default().0.trim_matches(['[', ']']).to_owned();
        let tls = (self.tls || trusted.is_some()).then(|| {
            let name = host.try_into().map_err(|error| ConfigError::new("--query", error))?;
            Ok::<_, ConfigError>((tls::client(trusted)?, name))
        });
        let token = options.token_file.as_deref().map(Token::read).transpose()?;
        Ok(Target { address, tls: tls.transpose()?, token, inside: None })
    }
}

/// A time as the daemon is to read it. One that names no zone is in the user's, not the daemon's.
pub fn moment(option: &str, text: Option<&str>) -> Result<Option<String>, ConfigError> {
    moment_after(option, text, None)
}

/// The same for the end of a span that begins at `since`.
fn moment_after(
    option: &str,
    text: Option<&str>,
    since: Option<&str>,
) -> Result<Option<String>, ConfigError> {
    let absolute = |text| {
        let (zone, now) = (local_zone()?, clock());
        let since = since.map(|since| read_past(since, &zone, now)).transpose()?;
        Ok(rfc3339(read_end(text, since, &zone, now)?))
    };
    let read = |text| if read_ago(text).is_some() { Ok(text.into()) } else { absolute(text) };
    text.map(read).transpose().map_err(|error: TimeError| ConfigError::new(option, error))
}

/// It takes a word and its count.
pub type VisitRow<'a> = dyn FnMut(&str, u64) -> Result<(), Failure> + 'a;

pub struct Client {
    link: Link,
    pub scope: Scope,
    address: QueryAddress,
    /// The first question's scope, and what that lacked just before. A backlog may end meanwhile.
    notes: Option<(Scope, Vec<String>)>,
}

impl Client {
    pub fn open(target: &Target, scope: Scope) -> Result<Self, Failure> {
        Ok(Self { link: target.open()?, scope, address: target.address.clone(), notes: None })
    }

    /// Sends a command with the scope after it, and reads the answer as JSON would be read.
    pub fn ask<T: DeserializeOwned>(&mut self, words: &[&str]) -> Result<T, Failure> {
        if self.notes.is_none() {
            // The question itself meets any error again.
            let reach = self.ask_in_scope::<Reach>(&["COVERAGE"]);
            self.notes = Some((self.scope.clone(), reach.map(|it| it.notes).unwrap_or_default()));
        }
        self.ask_in_scope(words)
    }

    fn ask_in_scope<T: DeserializeOwned>(&mut self, words: &[&str]) -> Result<T, Failure> {
        let Scope { window, since, until, at, ago, source, stream, kind, severity, cluster } =
            self.scope.clone();
        let scope = [
            ("WINDOW", window.map(label)),
            ("SINCE", since),
            ("UNTIL", until),
            ("AT", at),
            ("AGO", ago.map(label)),
            ("SOURCE", source),
            ("STREAM", stream),
            ("KIND", Some(kind.to_string())),
            ("SEVERITY", severity.map(|it| it.to_string())),
        ];
        let scope: Vec<_> = scope
            .iter()
            .filter_map(|(keyword, value)| Some([*keyword, value.as_deref()?]))
            .flatten()
            .chain(cluster.then_some("CLUSTER"))
            .collect();
        self.call(&[words, &scope].concat())
    }

    /// Sends a command as it stands.
    pub fn call<T: DeserializeOwned>(&mut self, words: &[&str]) -> Result<T, Failure> {
        let value = self.link.call(words).map_err(|error| match error.detail() {
            Some(message) if error.code().is_some() => Failure::failed(message),
            _ => Failure::Failed(format!("lost the daemon at {}: {error}", self.address)),
        })?;
        serde_json::from_value(json(value)).map_err(|error| self.stranger(error))
    }

    /// Tells the user what the answers about the scope lack.
    pub fn add_notes(&mut self) -> Result<(), Failure> {
        let notes = match self.notes.take() {
            Some((scope, notes)) if scope == self.scope => notes,
            _ => self.ask_in_scope::<Reach>(&["COVERAGE"])?.notes,
        };
        notes.into_iter().for_each(log::note);
        Ok(())
    }

    pub fn listing(&mut self, words: &[&str]) -> Result<Vec<Row>, Failure> {
        Ok(self
            .ask::<Vec<(String, u64)>>(words)?
            .into_iter()
            .map(|(word, count)| (word.into(), count))
            .collect())
    }

    /// Visits every word of the scope as of one moment, in no useful order.
    pub fn export(&mut self, visit: &mut VisitRow<'_>) -> Result<(), Failure> {
        let mut page = self.ask::<String>(&["EXPORT"])?;
        while !page.is_empty() {
            for line in page.split_terminator('\n') {
                let row =
                    line.rsplit_once('\t').and_then(|(word, n)| Some((word, n.parse().ok()?)));
                let (word, count) = row.ok_or_else(|| self.stranger("a row has no count"))?;
                visit(word, count)?;
            }
            page = self.call(&["EXPORT", "NEXT"])?;
        }
        Ok(())
    }

    fn stranger(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::Failed(format!(
            "what listens at {} does not answer as this wordtide does: {cause}",
            self.address
        ))
    }
}

fn json(value: Value) -> serde_json::Value {
    match value {
        Value::Int(number) => number.into(),
        Value::Double(number) => number.into(),
        Value::Boolean(flag) => flag.into(),
        Value::BulkString(bytes) => String::from_utf8_lossy(&bytes).into(),
        Value::Array(items) => items.into_iter().map(json).collect(),
        Value::Map(pairs) => pairs
            .into_iter()
            .map(|(key, value)| (json(key).as_str().unwrap_or_default().to_owned(), json(value)))
            .collect(),
        _ => serde_json::Value::Null,
    }
}
