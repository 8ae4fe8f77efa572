//! `dqctl relay` and `dqctl run`. Most tests put a recorder in the proxy's place, to see exactly
//! what a relay sends.

mod forwarding;
mod listening;
mod recorder;
mod run;
mod scope;
mod stalling;
mod tokens;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};

use self::recorder::Recorder;
use crate::support::person::{Person, Relay};
use crate::support::process::soon;

const TOKEN: &str = "the-token-of-the-person";

async fn person_with_a_token() -> (Person, Recorder) {
    let proxy = Recorder::accepting(TOKEN).await;
    (Person::new().with("DQ_URL", &proxy.url).with("DQ_TOKEN", TOKEN), proxy)
}

/// A relay, and a recorder that has forgotten the relay's first call.
async fn relay_with(options: &str) -> (Relay, Recorder, Person) {
    let (person, proxy) = person_with_a_token().await;
    let relay = person.relay(options).await;
    proxy.take_requests();
    (relay, proxy, person)
}

trait Connection: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Connection for T {}

#[derive(Debug)]
struct Reply {
    status: u16,
    text: String,
}

impl Reply {
    fn json(&self) -> Value {
        serde_json::from_str(self.text.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

/// Requests are written byte by byte, because an HTTP client would tidy their paths.
impl Relay {
    fn host_and_key(&self) -> (&str, &str) {
        let Some(rest) = self.url.strip_prefix("http://") else {
            return ("localhost", "");
        };
        rest.split_at(rest.find('/').unwrap())
    }

    async fn connect(&self) -> Box<dyn Connection> {
        match self.url.strip_prefix("unix:") {
            Some(path) => Box::new(UnixStream::connect(path).await.unwrap()),
            None => Box::new(TcpStream::connect(self.host_and_key().0).await.unwrap()),
        }
    }

    async fn open(&self, head: &str, body: &str) -> Box<dyn Connection> {
        let mut connection = self.connect().await;
        let length = body.len();
        let request =
            format!("{head}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}");
        connection.write_all(request.as_bytes()).await.unwrap();
        connection
    }

    fn head(&self, method: &str, route: &str) -> String {
        let (host, key) = self.host_and_key();
        format!("{method} {key}{route} HTTP/1.1\r\nHost: {host}")
    }

    async fn send(&self, head: &str, body: &str) -> Reply {
        let mut text = String::new();
        soon(self.open(head, body).await.read_to_string(&mut text)).await.unwrap();
        Reply { status: text.split(' ').nth(1).unwrap().parse().unwrap(), text }
    }

    async fn get(&self, route: &str) -> Reply {
        self.send(&self.head("GET", route), "").await
    }

    async fn post(&self, route: &str, body: &str) -> Reply {
        self.send(&self.head("POST", route), body).await
    }
}
