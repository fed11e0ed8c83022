//! What the query socket and HTTP both stand on.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use prometheus::Histogram;
use tokio::sync::{Semaphore, watch};

use super::Limits;
use super::room::Room;
use super::subscribe::Messages;
use crate::cluster::{self, Cluster};
use crate::config::Access;
use crate::engine::{Engine, Health, Ledger, Timings, duration_histogram};
use crate::query::{self, Answer, Executor, History, Lag, QueryError, Question, Request, Scope};
use crate::rank::Row;
use crate::source::socket::Sockets;
use crate::source::tail::{TailHandle, TailStatus};
use crate::source::{Closed, Inlet};

/// How many passes over all words may run at once. More would only take cores from counting.
const PASSES: usize = 2;
/// These have turns of their own, so that a slow cluster never holds up a local answer.
const FLEET_QUERIES: usize = 4;
pub(super) const MOST_EXPORTS: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error("{0}")]
    Failing(String),
    #[error(transparent)]
    Stopping(#[from] Closed),
}

/// A listing of everything, under way.
pub(super) enum Export {
    Own(query::Export),
    Fleet(cluster::Export),
}

impl Export {
    pub fn begin(service: &Service, scope: &Scope) -> Result<Self, QueryError> {
        match service.cluster.as_ref().filter(|_| scope.cluster) {
            Some(cluster) => cluster::Export::begin(cluster, scope).map(Self::Fleet),
            None => query::Export::begin(service.ledger(), scope).map(Self::Own),
        }
    }

    pub fn page(&mut self, ledger: &Ledger) -> Result<Vec<Row>, QueryError> {
        match self {
            Self::Own(export) => export.page(ledger),
            Self::Fleet(export) => export.page(),
        }
    }
}

pub struct Service {
    pub executor: Executor,
    pub cluster: Option<Arc<Cluster>>,
    pub limits: Limits,
    pub(super) access: Access,
    pub(super) inlet: Inlet,
    pub(super) health: watch::Receiver<Health>,
    pub(super) timings: Timings,
    pub(super) tail: TailHandle,
    pub(super) sockets: Arc<Sockets>,
    pub(super) query_seconds: Histogram,
    pub(super) query_connections: AtomicUsize,
    pub(super) http_connections: AtomicUsize,
    pub(super) exports: Arc<Semaphore>,
    pub(super) messages: Messages,
    pub(super) room: Arc<Room>,
    passes: Arc<Semaphore>,
    fleet_queries: Arc<Semaphore>,
}

impl Service {
    pub fn new(
        ledger: Arc<Ledger>,
        cluster: Option<Arc<Cluster>>,
        engine: &Engine,
        tail: TailHandle,
        sockets: Arc<Sockets>,
        limits: Limits,
        access: Access,
    ) -> Arc<Self> {
        let lagging = tail.clone();
        let lag = move || {
            let TailStatus { lag_bytes, files, .. } = lagging.status();
            let files = |id| files.get(&id).copied().unwrap_or(0);
            lag_bytes.into_iter().map(|(id, bytes)| (id, Lag { bytes, files: files(id) })).collect()
        };
        Arc::new(Self {
            executor: Executor::new(ledger, lag),
            cluster,
            limits,
            access,
            inlet: engine.inlet.clone(),
            health: engine.health.clone(),
            timings: engine.timings.clone(),
            tail,
            sockets,
            query_seconds: duration_histogram(
                "wordtide_query_duration_seconds",
                "How long a query takes to answer.",
            ),
            query_connections: 0.into(),
            http_connections: 0.into(),
            exports: Semaphore::new(MOST_EXPORTS).into(),
            messages: Messages::default(),
            room: Room::new(limits.transit_bytes),
            passes: Semaphore::new(PASSES).into(),
            fleet_queries: Semaphore::new(FLEET_QUERIES).into(),
        })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.executor.ledger
    }

    /// Answers without ever blocking the runtime.
    pub async fn ask(self: &Arc<Self>, request: Request) -> Result<Answer, QueryError> {
        let _timer = self.query_seconds.start_timer();
        if request.scope.cluster {
            return self.ask_fleet(move |cluster| cluster.answer(&request)).await;
        }
        if let Some(answer) = self.executor.answer_at_once(&request) {
            return Ok(answer);
        }
        let looks_up = matches!(request.question, Question::Count { .. } | Question::Word { .. });
        let answer = move |service: &Self| service.executor.answer(&request);
        if looks_up { self.blocking(answer).await } else { self.pass(answer).await }
    }

    /// Runs work that may read every word, when it is its turn.
    pub(super) async fn pass<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let turn = self.passes.clone().acquire_owned().await;
        self.blocking(move |service| {
            let _turn = turn;
            work(service)
        })
        .await
    }

    /// Counts over time, of a word or of all text.
    pub async fn history(
        self: &Arc<Self>,
        scope: Scope,
        word: Option<String>,
    ) -> Result<History, QueryError> {
        match scope.cluster {
            true => self.ask_fleet(move |cluster| cluster.history(&scope, word.as_deref())).await,
            false => self.blocking(move |it| it.executor.history(&scope, word.as_deref())).await,
        }
    }

    pub(super) async fn ask_fleet<T: Send + 'static>(
        self: &Arc<Self>,
        ask: impl FnOnce(&Arc<Cluster>) -> Result<T, QueryError> + Send + 'static,
    ) -> Result<T, QueryError> {
        let cluster = self.cluster.clone().ok_or(QueryError::NoCluster)?;
        let turn = self.fleet_queries.clone().acquire_owned().await;
        self.blocking(move |_| (ask(&cluster), turn).0).await
    }

    /// Waits until all that is in a watched file, or has been received, is visible and on disk.
    pub async fn commit(&self) -> Result<(), CommitError> {
        self.unless_failing(async {
            tokio::try_join!(self.tail.catch_up(), self.sockets.catch_up())?;
            self.inlet.commit().await
        })
        .await
    }

    /// Waits until a batch has been cut, merged and committed, without hurrying any reader.
    pub async fn round_trip(&self) -> Result<(), CommitError> {
        self.unless_failing(self.inlet.commit()).await
    }

    /// Waits for something that needs the engine, but not while the store fails and it is paused.
    pub async fn unless_failing(
        &self,
        work: impl Future<Output = Result<(), Closed>>,
    ) -> Result<(), CommitError> {
        let mut health = self.health.clone();
        tokio::select! {
            biased;
            Ok(health) = health.wait_for(Result::is_err) => health.clone().map_err(CommitError::Failing),
            done = work => Ok(done?),
        }
    }

    pub(super) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let service = self.clone();
        match tokio::task::spawn_blocking(move || work(&service))
            .await
            .map_err(|error| error.try_into_panic())
        {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}
