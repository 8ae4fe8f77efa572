//! Where a relay listens: a Unix socket, or a loopback port with a key in its URL.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use dq_api::{Error, ErrorCode};
use dq_common::root_cause;
use tokio::net::{TcpListener, TcpSocket, UnixListener, UnixSocket};

use super::access::AccessGuard;
use crate::control::files;

const KEY_BYTES: usize = 16;
const BACKLOG: u32 = 1024;
/// A blocked write resumes only when much of the send buffer is free. The default buffer grows to
/// megabytes, so a client that reads slowly but steadily would hit the write timeout.
const SEND_BUFFER_BYTES: u32 = 128 * 1024;

pub enum Listener {
    Socket(UnixListener, SocketFile),
    Port(TcpListener, SocketAddr, String),
}

/// Removes the socket when the relay stops.
pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyLifetime {
    ThisRun,
    AcrossRestarts,
}

impl Listener {
    pub fn on_socket(path: &Path) -> Result<Self, Error> {
        let bind = || {
            let path = std::path::absolute(path)?;
            files::create_folder(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
            remove_if_abandoned(&path)?;
            let socket = UnixSocket::new_stream()?;
            socket.bind(&path)?;
            let file = SocketFile(path);
            // Nobody can connect before `listen`, so the socket is never usable with the umask's
            // permissions.
            fs::set_permissions(&file.0, Permissions::from_mode(0o600))?;
            Ok(Self::Socket(socket.listen(BACKLOG)?, file))
        };
        bind().map_err(|error| cannot_listen(path.display(), &error, "--socket"))
    }

    pub fn on_port(wanted: SocketAddr, lifetime: KeyLifetime) -> Result<Self, Error> {
        if !wanted.ip().is_loopback() {
            return Err(ErrorCode::BadRequest
                .because(format!("{wanted} is not a loopback address, and a relay acts as you"))
                .with_hint("use --listen 127.0.0.1:PORT, or --socket for a container"));
        }
        let failed = |error| cannot_listen(wanted, &error, "--listen");
        let bind = || {
            let socket = if wanted.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
            socket.bind(wanted)?;
            socket.listen(BACKLOG)
        };
        let listener = bind().map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let keep = lifetime == KeyLifetime::AcrossRestarts && wanted.port() != 0;
        let key = if keep { persistent_key(address)? } else { new_key()? };
        Ok(Self::Port(listener, address, key))
    }

    /// The value of `DQ_URL` for the relay's clients.
    pub fn url(&self) -> String {
        match self {
            Self::Socket(_, SocketFile(path)) => format!("unix:{}", path.display()),
            Self::Port(_, address, key) => format!("http://{address}/{key}"),
        }
    }

    pub fn guard(&self) -> AccessGuard {
        match self {
            Self::Socket(..) => AccessGuard::Socket,
            Self::Port(_, address, key) => {
                AccessGuard::Port { address: *address, key: key.clone() }
            }
        }
    }
}

/// Removes the socket of a relay that was killed. Any other file at `path` is an error.
fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let Ok(found) = fs::symlink_metadata(path) else {
        return Ok(());
    };
    if !found.file_type().is_socket() {
        return Err(io::Error::other("something that is not a socket has that name"));
    }
    match std::os::unix::net::UnixStream::connect(path) {
        Ok(_) => Err(io::Error::other("another program is listening there")),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) => Err(error),
    }
}

/// Reads or creates the saved key. Each port has its own, so that the URL of a restricted relay
/// does not work for a less restricted one.
fn persistent_key(address: SocketAddr) -> Result<String, Error> {
    let path = files::state_folder()?.join("relays").join(format!("{address}.key"));
    let kept = files::read(&path)?.and_then(|text| hex::decode(text.trim_ascii()).ok());
    if let Some(key) = kept.filter(|key| key.len() == KEY_BYTES) {
        return Ok(hex::encode(key));
    }
    let key = new_key()?;
    files::save(&path, key.as_bytes())?;
    Ok(key)
}

pub fn new_key() -> Result<String, Error> {
    let mut key = [0; KEY_BYTES];
    aws_lc_rs::rand::fill(&mut key)
        .map_err(|_| ErrorCode::Unavailable.because("the system gives no random numbers"))?;
    Ok(hex::encode(key))
}

fn cannot_listen(place: impl std::fmt::Display, error: &io::Error, option: &str) -> Error {
    ErrorCode::BadRequest
        .because(format!("cannot listen on {place}: {}", root_cause(error)))
        .with_hint(format!("name another place with {option}"))
}
