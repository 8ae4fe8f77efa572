//! Opens a byte stream to one host.

use anyhow::{Context, bail};
use bytes::BytesMut;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use crate::net::{Host, Stream, TlsFailed, certificate};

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

impl Route {
    pub async fn open(&self) -> anyhow::Result<Opened> {
        let stream = self.host.open().await?;
        match (&self.host, &self.tls) {
            (Host::Tcp(name, _), Some(tls)) => encrypt(stream, name, tls).await.context(TlsFailed),
            _ => Ok(Opened { stream, end_point: None }),
        }
    }
}

async fn encrypt(
    mut tcp: Box<dyn Stream>,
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
    let end_point = own_certificate.and_then(|der| certificate::channel_binding(der));
    Ok(Opened { stream: Box::new(stream), end_point })
}
