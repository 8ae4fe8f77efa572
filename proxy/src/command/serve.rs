//! `dq-proxy serve`.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::Context;
use futures_util::{Stream, StreamExt, stream};
use prometheus::Registry;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::logging;
use crate::config::Config;
use crate::service::Service;
use crate::telemetry::Telemetry;
use crate::web::{Server, serve_metrics};

pub async fn run(config_file: &Path, logging: &logging::Arguments) -> anyhow::Result<()> {
    // The signals are caught first, so that one that arrives during the start is handled after it.
    let (stop, reloads) = (stop_signal()?, reloads(config_file)?);
    let config = Config::load(config_file)?;
    let prometheus = config.metrics_listen.map(|address| (address, Registry::new()));
    let telemetry = Telemetry::start(prometheus.as_ref().map(|(_, registry)| registry))?;
    logging.start(&telemetry)?;
    raise_open_file_limit();
    if let Some((address, registry)) = prometheus {
        let socket = bind(address).await?;
        tracing::info!("metrics are at http://{}/metrics", socket.local_addr()?);
        tokio::spawn(serve_metrics(socket, registry, config.client_timeout));
    }

    let (listen, scheme) = (config.listen, if config.tls.is_some() { "https" } else { "http" });
    let service = Service::open(config).await?;
    let socket = bind(listen).await?;
    let address = socket.local_addr()?;
    let server = Server::new(socket, service, None).await?;
    tracing::info!("listening on {scheme}://{address}");
    let served = server.run(reloads, stop).await;
    telemetry.stop();
    served
}

async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// Raises the limit on open files. Under the usual soft limit, a thousand idle clients would leave
/// no file descriptor for the store.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Catches SIGHUP from now on, and reads the configuration after each. Several signals that arrive
/// during a reload lead to one more reload.
fn reloads(config_file: &Path) -> anyhow::Result<impl Stream<Item = anyhow::Result<Config>>> {
    let mut hangups = signal(SignalKind::hangup())?;
    Ok(stream::poll_fn(move |context| hangups.poll_recv(context))
        .map(|()| Config::load(config_file)))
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
