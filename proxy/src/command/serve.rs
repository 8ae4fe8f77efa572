//! `dq-proxy serve`.

use std::path::Path;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::logging;
use crate::config::Config;
use crate::http::Server;
use crate::pipeline::Service;

pub async fn run(config_file: &Path, logging: &logging::Arguments) -> anyhow::Result<()> {
    logging.start()?;
    let stop = stop_signal()?;
    let config = Config::load(config_file)?;
    let listen = config.listen;
    let service = Service::open(config).await?;
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let address = listener.local_addr()?;
    let server = Server::new(listener, service).await?;
    tracing::info!("listening on http://{address}");
    server.run(stop).await
}

/// Catches SIGTERM and SIGINT from now on, and resolves at the first of them.
pub fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
