//! Network connections to database servers: addresses, sockets and TLS.

pub mod certificate;
mod tls;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};

pub use self::tls::{SslMode, Tls};

/// TCP keepalive keeps a firewall from forgetting an idle connection, and notices a host that has vanished.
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
    /// Opens a plain connection. Each protocol starts TLS on it in its own way.
    pub async fn open(&self) -> io::Result<Box<dyn Stream>> {
        let tcp = match self {
            Self::Socket(path) => return Ok(Box::new(UnixStream::connect(path).await?)),
            Self::Tcp(name, port) => TcpStream::connect((name.as_str(), *port)).await?,
        };
        tcp.set_nodelay(true)?;
        SockRef::from(&tcp).set_tcp_keepalive(&KEEPALIVE)?;
        Ok(Box::new(tcp))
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

/// The choice that an option's `value` names. The error lists the names.
pub fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> anyhow::Result<T> {
    let chosen = choices.iter().find(|(name, _)| *name == value).map(|(_, choice)| *choice);
    chosen.ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        anyhow::anyhow!("`{value}` is not one of {}", names.join(", "))
    })
}

/// Whether `key` is a URL option that only tunes another client's sockets or pool. Providers print
/// such options in their URLs, and dq ignores them because it has its own settings.
pub fn is_tuning_option(key: &str) -> bool {
    #[rustfmt::skip]
    const OPTIONS: &[&str] = &[
        "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcpKeepAlive",
        "tcp_user_timeout", "connection_limit", "pool_timeout", "pool_max_conns", "pool_min_conns",
    ];
    OPTIONS.contains(&key)
}
