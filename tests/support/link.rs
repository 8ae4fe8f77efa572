//! A TCP proxy in front of a test's own server, whose link can be cut or stalled.

use tokio::io::copy_bidirectional;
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

pub struct Link {
    /// The database's URL through this link.
    pub url: String,
    state: watch::Sender<State>,
    task: JoinHandle<()>,
}

impl Link {
    pub async fn to(database: &Database) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("postgres://{}/{}", listener.local_addr().unwrap(), database.name);
        let target = format!("{}:{}", database.server.host, database.server.port);
        let state = watch::Sender::new(State::Up);
        let watched = state.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, target.clone(), watched.subscribe()));
            }
        });
        Self { url, state, task }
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

async fn carry(mut client: TcpStream, target: String, mut state: watch::Receiver<State>) {
    let Ok(mut server) = TcpStream::connect(target).await else { return };
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let fault = tokio::select! {
        biased;
        fault = state.wait_for(|state| *state != State::Up) => fault.map(|state| *state).ok(),
        _ = copy_bidirectional(&mut client, &mut server) => None,
    };
    if fault == Some(State::Stalled) {
        drop(state);
        std::future::pending::<()>().await;
    }
}
