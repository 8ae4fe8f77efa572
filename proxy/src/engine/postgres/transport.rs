//! Opens a byte stream to one host.

use std::time::Duration;

use anyhow::{Context, bail};
use bytes::BytesMut;
use postgres_protocol::message::frontend;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;

use super::address::Host;
use super::certificate;

/// Keeps a firewall from forgetting an idle connection, and notices a host that has vanished.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(5));

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// One way to reach one server. A request to cancel must take the same way as the query.
#[derive(Clone)]
pub struct Route {
    pub host: Host,
    pub tls: Option<TlsConnector>,
}

pub struct Opened {
    pub stream: Box<dyn Stream>,
    /// What SCRAM can bind the login to.
    pub end_point: Option<Vec<u8>>,
}

#[derive(Debug, thiserror::Error)]
#[error("TLS failed")]
pub struct TlsFailed;

impl Route {
    pub async fn open(&self) -> anyhow::Result<Opened> {
        let (name, port) = match &self.host {
            Host::Socket(path) => return Ok(Opened::plain(UnixStream::connect(path).await?)),
            Host::Tcp(name, port) => (name.as_str(), *port),
        };
        let tcp = TcpStream::connect((name, port)).await?;
        tcp.set_nodelay(true)?;
        SockRef::from(&tcp).set_tcp_keepalive(&KEEPALIVE)?;
        match &self.tls {
            Some(connector) => encrypt(tcp, name, connector).await.context(TlsFailed),
            None => Ok(Opened::plain(tcp)),
        }
    }
}

impl Opened {
    fn plain(stream: impl Stream + 'static) -> Self {
        Self { stream: Box::new(stream), end_point: None }
    }
}

async fn encrypt(
    mut tcp: TcpStream,
    name: &str,
    connector: &TlsConnector,
) -> anyhow::Result<Opened> {
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    tcp.write_all(&request).await?;
    // One byte, unbuffered: anything sent behind it must not pass for encrypted.
    if tcp.read_u8().await? != b'S' {
        bail!("the server does not offer it");
    }
    let stream = connector.connect(name.to_owned().try_into()?, tcp).await?;
    let own_certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let end_point = own_certificate.and_then(|der| certificate::end_point(der));
    Ok(Opened { stream: Box::new(stream), end_point })
}
