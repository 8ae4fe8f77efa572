//! Runs the proxy: it serves requests, applies reloads, and shuts down gracefully.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::console::DemoLink;
use super::listener::{Listener, Site};
use super::{router, tls};
use crate::config::Config;
use crate::service::Service;
use crate::store;

/// How long running queries may take to end at shutdown. With the time needed to log their outcomes,
/// it stays within the 30 s that Kubernetes allows by default.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);
/// How long to wait for the error replies of the queries that had to be cancelled.
const CANCELLED_REPLY_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Server {
    listener: Listener,
    current: Current,
}

/// The service that new requests go to, and the routes that lead to it.
struct Current {
    service: Arc<Service>,
    site: watch::Sender<Site>,
}

impl Server {
    /// Logs the proxy's start. Connections wait in the socket's backlog until [`Self::run`].
    pub async fn new(
        socket: TcpListener,
        service: Service,
        demo_link: Option<DemoLink>,
    ) -> anyhow::Result<Self> {
        let service = Arc::new(service);
        let site = watch::Sender::new(build_site(&service, demo_link)?);
        let listener = Listener::new(socket, site.subscribe(), service.config().client_timeout);
        service.start().await?;
        Ok(Self { listener, current: Current { service, site } })
    }

    /// Serves until `stop` resolves. Each item of `reloads` is a configuration to change to, or the
    /// reason why it could not be read. They are applied one at a time.
    pub async fn run(
        self,
        reloads: impl Stream<Item = anyhow::Result<Config>>,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let Self { listener, mut current } = self;
        tokio::select! {
            _ = async { tokio::join!(listener.accept(), current.apply_reloads(reloads)) } => {}
            () = stop => {}
        }
        current.service.retire();
        let mut drained = tokio::spawn(listener.close());
        tracing::info!("stopping, once running queries have ended");
        let in_time = tokio::time::timeout(DRAIN_TIMEOUT, &mut drained).await.is_ok();
        let closed = current.service.close().await;
        if !in_time {
            let _ = tokio::time::timeout(CANCELLED_REPLY_TIMEOUT, drained).await;
        }
        closed
    }
}

impl Current {
    async fn apply_reloads(&mut self, reloads: impl Stream<Item = anyhow::Result<Config>>) {
        let mut reloads = pin!(reloads);
        while let Some(config) = reloads.next().await {
            match async { self.reload(config?).await }.await {
                Ok(()) => tracing::info!("reloaded the configuration"),
                Err(cause) => tracing::error!(
                    cause = store::describe(&cause),
                    "cannot reload the configuration, so the previous one stays in effect"
                ),
            }
        }
    }

    /// Everything that can fail is done before the swap, so a failed reload changes nothing.
    async fn reload(&mut self, config: Config) -> anyhow::Result<()> {
        let service = Arc::new(self.service.reconfigured(config).await?);
        let site = build_site(&service, None)?;
        service.take_over_from(&self.service).await?;
        self.site.send_replace(site);
        std::mem::replace(&mut self.service, service).retire();
        Ok(())
    }
}

fn build_site(service: &Arc<Service>, demo_link: Option<DemoLink>) -> anyhow::Result<Site> {
    Ok(Site {
        tls: service.config().tls.as_ref().map(tls::acceptor).transpose()?,
        routes: router::build(Arc::clone(service), demo_link)?,
    })
}
