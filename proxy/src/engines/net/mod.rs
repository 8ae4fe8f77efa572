//! The way to a database server, for the engines that have one.

pub mod certificate;
mod tls;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use dq_api::{Error, ErrorCode};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};

pub use self::tls::{SslMode, Tls};
use super::Finding;

/// Keeps a firewall from forgetting an idle connection, and notices a host that has vanished.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(5));

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

#[derive(Debug, Clone, PartialEq)]
pub enum Host {
    Tcp(String, u16),
    Socket(PathBuf),
}

#[derive(Debug, thiserror::Error)]
#[error("TLS failed")]
pub struct TlsFailed;

impl Host {
    /// Without TLS, which each protocol starts in its own way.
    pub async fn open(&self) -> io::Result<Box<dyn Stream>> {
        let tcp = match self {
            Self::Socket(path) => return Ok(Box::new(UnixStream::connect(path).await?)),
            Self::Tcp(name, port) => TcpStream::connect((name.as_str(), *port)).await?,
        };
        tcp.set_nodelay(true)?;
        SockRef::from(&tcp).set_tcp_keepalive(&KEEPALIVE)?;
        Ok(Box::new(tcp))
    }

    /// A warning, if others could read the connection or pose as the server.
    pub fn exposure(&self, encrypted: bool, tls: &Tls) -> Option<Finding> {
        let problem = match encrypted {
            _ if self.is_this_machine() => return None,
            false => format!("the connection to {self} has no TLS"),
            true if tls.verifies() => return None,
            true => format!("the TLS certificate of {self} is not verified"),
        };
        let remedy = "add `sslmode=verify-full` to the URL, and `sslrootcert` for a private CA";
        Some(Finding::warning(problem, remedy))
    }

    pub fn is_this_machine(&self) -> bool {
        match self {
            Self::Socket(_) => true,
            Self::Tcp(name, _) => {
                name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
            }
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(name, port) if name.contains(':') => write!(f, "[{name}]:{port}"),
            Self::Tcp(name, port) => write!(f, "{name}:{port}"),
            Self::Socket(path) => path.display().fmt(f),
        }
    }
}

pub const TRY_AGAIN: &str =
    "the query is not at fault: try again shortly, and tell dq's operator if it lasts";

pub fn silent() -> Error {
    unavailable("the database does not answer")
}

pub fn unavailable(message: &str) -> Error {
    ErrorCode::Unavailable.because(message).with_hint(TRY_AGAIN)
}
