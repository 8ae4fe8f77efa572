//! Accepts connections, and ends those whose client is silent or too slow.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::response::Response;
use futures_util::{StreamExt, TryFutureExt, stream};
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;

use super::min_rate::{MinRateStream, limit_unsent_bytes};
use super::request::Peer;

const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// What a listener serves. A reload replaces it.
pub struct Site {
    pub routes: Router,
    pub tls: Option<TlsAcceptor>,
}

pub struct Listener {
    socket: TcpListener,
    site: watch::Receiver<Site>,
    client_timeout: Duration,
    connections: GracefulShutdown,
}

struct Connection {
    peer: SocketAddr,
    site: watch::Receiver<Site>,
    client_timeout: Duration,
    watcher: Watcher,
}

impl Listener {
    pub fn new(socket: TcpListener, site: watch::Receiver<Site>, client_timeout: Duration) -> Self {
        Self { socket, site, client_timeout, connections: GracefulShutdown::new() }
    }

    /// Accepts connections until the future is dropped.
    pub async fn accept(&self) {
        loop {
            match self.socket.accept().await {
                Ok((stream, peer)) => {
                    let connection = Connection {
                        peer,
                        site: self.site.clone(),
                        client_timeout: self.client_timeout,
                        watcher: self.connections.watcher(),
                    };
                    let served = connection.open(stream);
                    tokio::spawn(async move {
                        if let Err(cause) = served.await {
                            tracing::debug!(%peer, %cause, "a connection ended early");
                        }
                    });
                }
                Err(cause) => {
                    tracing::warn!(%cause, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
    }

    /// Refuses new connections at once. The future ends when every request has been answered.
    pub fn close(self) -> impl Future<Output = ()> {
        self.connections.shutdown()
    }
}

impl Connection {
    async fn open(self, stream: TcpStream) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        limit_unsent_bytes(&stream)?;
        let stream = MinRateStream::new(stream, self.client_timeout);
        let tls = self.site.borrow().tls.clone();
        let Some(tls) = tls else { return self.serve(stream).await };
        let stream = timeout(self.client_timeout, tls.accept(stream)).await??;
        self.serve(stream).await
    }

    async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> anyhow::Result<()> {
        let requests = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(Peer(self.peer));
            let deadline = Instant::now() + self.client_timeout;
            // Each request looks up the routes, so that a reload also reaches open connections.
            let routes = TowerToHyperService::new(self.site.borrow().routes.clone());
            routes.call(request.map(|body| with_deadline(deadline, body))).map_ok(add_headers)
        });
        let mut http = http1::Builder::new();
        // This timeout also closes a connection that is idle between requests.
        http.timer(TokioTimer::new()).header_read_timeout(self.client_timeout);
        Ok(self.watcher.watch(http.serve_connection(TokioIo::new(stream), requests)).await?)
    }
}

/// Wraps `body` so that reading it fails if it has not arrived by `deadline`.
fn with_deadline(deadline: Instant, body: Incoming) -> Body {
    let pieces = stream::unfold(Body::new(body).into_data_stream(), move |mut rest| async move {
        let next = timeout_at(deadline, rest.next()).await;
        Some((next.unwrap_or_else(|late| Some(Err(axum::Error::new(late))))?, rest))
    });
    Body::from_stream(pieces.fuse())
}

/// Forbids caching, unless the handler allowed it, and forbids guessing the content type.
fn add_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
