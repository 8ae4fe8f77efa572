//! Accepts a relay's connections. Their number is limited, so every wait for a client has a timeout.
//! Without one, stalled clients would block the relay for good.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::task::JoinSet;
use tokio_io_timeout::TimeoutWriter;

use super::call::REQUEST_TIMEOUT;
use super::forward::Forwarder;

/// Further connections wait to be accepted, which limits the memory that a sandbox can make the
/// relay use.
const MAX_CONNECTIONS: usize = 128;
/// How long a client may leave a reply unread. The relay needs no minimum rate, because the proxy
/// ends a reply that is read too slowly.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn accept(
    mut listener: impl axum::serve::Listener,
    forwarder: &Arc<Forwarder>,
) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        while connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let (stream, _) = listener.accept().await;
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(WRITE_TIMEOUT));
        let forwarder = Arc::clone(forwarder);
        connections.spawn(async move {
            let service = service_fn(|request: hyper::Request<_>| async {
                Ok::<_, Infallible>(forwarder.answer(request.map(Body::new)).await)
            });
            let mut http = http1::Builder::new();
            // This timeout also closes a connection that is idle between requests.
            http.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT);
            // The client reports a failed connection, so the relay ignores it.
            let _ = http.serve_connection(TokioIo::new(Box::pin(stream)), service).await;
        });
    }
}
