//! Opens a byte stream to one host.

use anyhow::{Context, bail};
use bytes::BytesMut;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use crate::net::{Host, Stream, TlsFailed, certificate};

/// A server, and whether TLS is used. A request to cancel must take the same route as the query.
#[derive(Clone)]
pub struct Route {
    pub host: Host,
    pub tls: Option<TlsConnector>,
}

pub struct Opened {
    pub stream: Box<dyn Stream>,
    /// The hash of the server's certificate, for SCRAM's channel binding.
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
    // Exactly one byte is read, so that plain text sent after it cannot be taken as encrypted.
    if tcp.read_u8().await? != b'S' {
        bail!("the server does not offer it");
    }
    let stream = connector.connect(name.to_owned().try_into()?, tcp).await?;
    let own_certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let end_point = own_certificate.and_then(|der| certificate::channel_binding(der));
    Ok(Opened { stream: Box::new(stream), end_point })
}
