//! A TCP proxy in front of a test's own server, whose link can be cut or stalled.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use super::postgres::Database;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Up,
    Cut,
    Stalled,
}

#[derive(Default)]
struct Traffic {
    sent: String,
    lose_reply_to: Option<&'static str>,
}

pub struct Link {
    /// The database's URL through this link.
    pub url: String,
    state: watch::Sender<State>,
    traffic: Arc<Mutex<Traffic>>,
    task: JoinHandle<()>,
}

impl Link {
    pub async fn to(database: &Database) -> Self {
        Self::to_url(&database.url()).await
    }

    /// `url` has a host and a port, and no user.
    pub async fn to_url(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let target = url.split('/').nth(2).unwrap().to_owned();
        let url = url.replacen(&target, &listener.local_addr().unwrap().to_string(), 1);
        let state = watch::Sender::new(State::Up);
        let traffic = Arc::<Mutex<Traffic>>::default();
        let (watched, shared) = (state.clone(), traffic.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(
                    client,
                    target.clone(),
                    watched.subscribe(),
                    shared.clone(),
                ));
            }
        });
        Self { url, state, traffic, task }
    }

    /// All that was sent to the server so far, which is readable if it went without TLS.
    pub fn sent(&self) -> String {
        self.traffic.lock().unwrap().sent.clone()
    }

    /// Once, delivers a request that holds `text`, and closes its connection in place of the reply.
    pub fn lose_reply_to(&self, text: &'static str) {
        self.traffic.lock().unwrap().lose_reply_to = Some(text);
    }

    /// Closes every connection, and each new one at once.
    pub async fn cut(&self) {
        self.state.send_replace(State::Cut);
        self.state.closed().await;
    }

    /// Keeps every connection open and carries nothing more on it, ever, as a firewall would.
    pub async fn stall(&self) {
        self.state.send_replace(State::Stalled);
        self.state.closed().await;
    }

    /// New connections work again.
    pub fn mend(&self) {
        self.state.send_replace(State::Up);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn carry(
    mut client: TcpStream,
    target: String,
    mut state: watch::Receiver<State>,
    traffic: Arc<Mutex<Traffic>>,
) {
    let Ok(mut server) = TcpStream::connect(target).await else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let fault = tokio::select! {
        biased;
        fault = state.wait_for(|state| *state != State::Up) => fault.map(|state| *state).ok(),
        _ = copy(&mut client, &mut server, &traffic) => None,
    };
    if fault == Some(State::Stalled) {
        drop(state);
        std::future::pending::<()>().await;
    }
}

async fn copy(
    client: &mut TcpStream,
    server: &mut TcpStream,
    traffic: &Mutex<Traffic>,
) -> Option<()> {
    let (mut request, mut reply, mut loses_reply) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    loop {
        tokio::select! {
            read = client.read(&mut request) => {
                let bytes = &request[..read.ok().filter(|count| *count > 0)?];
                let text = String::from_utf8_lossy(bytes);
                loses_reply |= traffic.lock().unwrap().note(&text);
                server.write_all(bytes).await.ok()?;
            }
            read = server.read(&mut reply) => {
                let count = read.ok().filter(|count| *count > 0 && !loses_reply)?;
                client.write_all(&reply[..count]).await.ok()?;
            }
        }
    }
}

impl Traffic {
    /// Says whether the reply to `request` is to be lost.
    fn note(&mut self, request: &str) -> bool {
        self.sent += request;
        self.lose_reply_to.take_if(|text| request.contains(*text)).is_some()
    }
}
