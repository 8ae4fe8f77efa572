//! Accepts connections until it is told to stop, and then lets running queries end.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};

use super::extract::Peer;
use crate::pipeline::Service;

/// Also ends a connection that is idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// With the time to write the outcomes, it stays within the 30 s that Kubernetes allows by default.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
/// For the replies of the queries that had to be cancelled.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub struct Server {
    listener: TcpListener,
    service: Arc<Service>,
    routes: Router,
}

impl Server {
    /// Logs the start. Connections wait from here on, until [`Self::run`] takes them.
    pub async fn new(listener: TcpListener, service: Service) -> anyhow::Result<Self> {
        let service = Arc::new(service);
        let routes = super::routes(Arc::clone(&service))?;
        service.announce().await?;
        Ok(Self { listener, service, routes })
    }

    pub async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let Self { listener, service, routes } = self;
        let connections = GracefulShutdown::new();
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, peer)) => {
                        tokio::spawn(serve(stream, peer, routes.clone(), connections.watcher()));
                    }
                    Err(cause) => {
                        tracing::warn!(%cause, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_BACKOFF).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept => {}
            () = service.maintain() => {}
            () = stop => {}
        }
        drop(listener);
        tracing::info!("stopping, once running queries have ended");
        let mut drained = tokio::spawn(connections.shutdown());
        let in_time = tokio::time::timeout(DRAIN_TIMEOUT, &mut drained).await.is_ok();
        let closed = service.close().await;
        if !in_time {
            let _ = tokio::time::timeout(FAREWELL_TIMEOUT, drained).await;
        }
        closed
    }
}

async fn serve(stream: TcpStream, peer: SocketAddr, routes: Router, watcher: Watcher) {
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(routes);
    let requests = service_fn(move |mut request| {
        request.extensions_mut().insert(Peer(peer));
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    if let Err(cause) = watcher.watch(http.serve_connection(TokioIo::new(stream), requests)).await {
        tracing::debug!(%peer, %cause, "a connection ended early");
    }
}
