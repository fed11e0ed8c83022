//! The HTTP server: its connections and its routes.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::SockRef;
use tokio::net::TcpListener;

use super::Service;
use super::ingest::{self, Ingest};
use super::limits::{Place, REQUEST_TIME, TRANSFER_TIME};
use super::listen::accept_tcp;
use super::metrics::Metrics;

const MOST_BUFFERED_BYTES: usize = 64 << 10;

/// Serves until it is dropped.
pub async fn serve(listener: TcpListener, service: Arc<Service>) {
    let routes = routes(&service);
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIME)
        .max_buf_size(MOST_BUFFERED_BYTES)
        .half_close(true);
    loop {
        let stream = accept_tcp(&listener).await;
        let Some(place) = Place::take(&service, |service| &service.http_connections) else {
            let body = format!(
                "too many connections: the limit is {}\n",
                service.limits.client_connections
            );
            let refusal = format!(
                "HTTP/1.1 503 Service Unavailable\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
                body.len()
            );
            let _ = SockRef::from(&stream).send(refusal.as_bytes());
            continue;
        };
        // The kernel ends a connection whose client takes none of its answer for this long.
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(&stream).set_tcp_user_timeout(Some(TRANSFER_TIME));
        let connection = builder
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move {
            let _place = place;
            connection.await
        });
    }
}

fn routes(service: &Arc<Service>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready).with_state(service.clone()))
        .route("/metrics", get(metrics).with_state(Metrics::new(service)))
        .route("/api/v1/ingest", post(ingest::post).with_state(Ingest::new(service)))
}

async fn ready(State(service): State<Arc<Service>>) -> (StatusCode, String) {
    match &*service.health.borrow() {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
    }
}

async fn metrics(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    let text = metrics
        .scrape()
        .await
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
    text.map(|text| ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
