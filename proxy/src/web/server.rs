//! Serves until it is told to stop, and then lets running queries end.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;

use super::console::Invitation;
use super::listener::Listener;
use super::tls;
use crate::service::Service;

/// With the time to write the outcomes, it stays within the 30 s that Kubernetes allows by default.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
/// For the replies of the queries that had to be cancelled.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Server {
    listener: Listener,
    service: Arc<Service>,
    routes: Router,
}

impl Server {
    /// Logs the start. Connections wait from here on, until [`Self::run`] takes them.
    pub async fn new(
        socket: TcpListener,
        service: Service,
        invitation: Option<Invitation>,
    ) -> anyhow::Result<Self> {
        let config = service.config();
        let tls = config.tls.as_ref().map(tls::acceptor).transpose()?;
        let listener = Listener::new(socket, tls, config.client_timeout);
        let service = Arc::new(service);
        let routes = super::router::build(Arc::clone(&service), invitation)?;
        service.announce().await?;
        Ok(Self { listener, service, routes })
    }

    pub async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let Self { listener, service, routes } = self;
        tokio::select! {
            () = listener.accept(&routes) => {}
            () = service.maintain() => {}
            () = stop => {}
        }
        service.begin_draining();
        let mut drained = tokio::spawn(listener.close());
        tracing::info!("stopping, once running queries have ended");
        let in_time = tokio::time::timeout(DRAIN_TIMEOUT, &mut drained).await.is_ok();
        let closed = service.close().await;
        if !in_time {
            let _ = tokio::time::timeout(FAREWELL_TIMEOUT, drained).await;
        }
        closed
    }
}
