//! Serves `/metrics` for Prometheus. The route needs no token, so it has a listener of its own.

use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::listener::{Listener, Site};

pub async fn serve_metrics(socket: TcpListener, registry: Registry, client_timeout: Duration) {
    let scrape = async move || {
        let text = TextEncoder::new().encode_to_string(&registry.gather());
        let failed = |_| StatusCode::INTERNAL_SERVER_ERROR;
        text.map(|text| ([(CONTENT_TYPE, TEXT_FORMAT)], text)).map_err(failed)
    };
    let routes = Router::new().route("/metrics", get(scrape));
    let (_, site) = watch::channel(Site { routes, tls: None });
    Listener::new(socket, site, client_timeout).accept().await;
}
