//! The way to the service, against stand-ins that answer as gateways and later releases do.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, UnixListener};

use super::transcript::assert_transcript;
use crate::support::https::Certificate;
use crate::support::shell::Shell;

const HEAD: &str = r#"{"query_id":"00000000-0000-0000-0000-000000000000","source":"s","role":"r","columns":[{"name":"n","type":"integer"}]"#;

/// Gives every request the same bytes, and keeps the requests' heads.
#[derive(Clone)]
struct StandIn {
    response: String,
    heard: Arc<Mutex<Vec<String>>>,
}

impl StandIn {
    /// The body ends with the connection, so a client cannot tell from HTTP whether it is whole.
    fn answering(status: &str, body: &str) -> Self {
        let response = format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}");
        Self { response, heard: Arc::default() }
    }

    fn answering_a_row() -> Self {
        let rest = r#""rows":[["1"]],"truncated":false,"duration_ms":1,"from_a_later_release":1}"#;
        Self::answering("200 OK", &format!("{HEAD},{rest}"))
    }

    /// Its host and port.
    async fn listen(&self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, stand_in) = (listener.local_addr().unwrap(), self.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stand_in.serve(stream).await;
            }
        });
        address.to_string()
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).await.unwrap();
        self.heard.lock().unwrap().push(head);
        stream.write_all(self.response.as_bytes()).await.unwrap();
        stream.shutdown().await.unwrap();
    }

    fn heard(&self) -> String {
        self.heard.lock().unwrap().concat()
    }
}

/// A port that is ours, and that refuses connections.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

#[tokio::test]
async fn an_unreachable_service_is_named_without_its_secrets() {
    let (_socket, closed) = closed_port();
    let shell =
        Shell::new().with("DQ_URL", format!("http://{closed}/s3cret")).with("CLOSED", closed);
    let transcript = shell
        .transcript(&[
            "dq query 'SELECT 1'",
            "DQ_URL=unix:missing.sock dq schema",
            "HTTP_PROXY=http://user:pw@$CLOSED dq whoami",
            "SANDBOX_RUNTIME=1 HTTP_PROXY=http://$CLOSED NO_PROXY=127.0.0.1 dq whoami",
            "SANDBOX_RUNTIME=1 DQ_URL=unix:missing.sock dq whoami",
            "DQ_PROXY=socks5://$CLOSED dq whoami",
            "DQ_URL=https://$CLOSED SSL_CERT_FILE=/dev/null dq whoami",
        ])
        .await;
    assert!(!transcript.contains("s3cret"));
    assert_transcript("unreachable", &transcript);
}

#[tokio::test]
async fn a_reply_that_is_not_dqs_gets_a_fitting_exit_status() {
    let later = r#"{"error":{"code":"over_quota","message":"no quota is left","hint":"wait"}}"#;
    let mut transcript = String::new();
    for (status, body) in [
        ("502 Bad Gateway", "<html>no upstream for /s3cret</html>"),
        ("403 Forbidden", "blocked by the allowlist"),
        ("404 Not Found", ""),
        ("200 OK", "<html>Welcome</html>"),
        ("429 Too Many Requests", later),
    ] {
        let address = StandIn::answering(status, body).listen().await;
        let shell = Shell::new().with("DQ_URL", format!("http://{address}/s3cret"));
        transcript += &shell.transcript(&[format!("dq query 'SELECT 1' # {status}")]).await;
    }
    assert_transcript("foreign_replies", &transcript);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = StandIn::answering_a_row();
    let status =
        format!("307 Temporary Redirect\r\nlocation: http://{}/", elsewhere.listen().await);
    let address = StandIn::answering(&status, "").listen().await;
    let shell = Shell::new().with("DQ_URL", format!("http://{address}")).with("DQ_TOKEN", "t");
    assert_transcript("redirect", &shell.transcript(&["dq query 'SELECT 1'"]).await);
    assert_eq!(elsewhere.heard(), "");
}

#[tokio::test]
async fn dq_proxy_is_used_whatever_no_proxy_says() {
    let (service, proxy) = (StandIn::answering_a_row(), StandIn::answering_a_row());
    let url = format!("http://{}/key", service.listen().await);
    let shell = Shell::new()
        .with("DQ_URL", &url)
        .with("HTTP_PROXY", format!("http://user:pw@{}", proxy.listen().await))
        .with("NO_PROXY", "127.0.0.1");

    shell.stdout("dq query 'SELECT 1'").await;
    assert!(service.heard().starts_with("POST /key/v1/query "));
    assert_eq!(proxy.heard(), "");

    shell.stdout("DQ_PROXY=$HTTP_PROXY dq query 'SELECT 1'").await;
    shell.stdout("NO_PROXY= dq query 'SELECT 1'").await;
    assert_eq!(proxy.heard().matches(&format!("POST {url}/v1/query ")).count(), 2);
    assert_eq!(proxy.heard().matches("proxy-authorization: Basic dXNlcjpwdw==").count(), 2);
}

#[tokio::test]
async fn a_socket_takes_no_http_proxy_and_the_token_is_sent_as_it_is() {
    let (_socket, closed) = closed_port();
    let shell = Shell::new().with("DQ_URL", "unix:dq.sock").with("DQ_PROXY", closed);
    let (listener, service) =
        (UnixListener::bind(shell.path("dq.sock")).unwrap(), StandIn::answering_a_row());
    shell.write("token", "\u{FEFF}not-a-jwt\r\n");
    let serve = async { service.serve(listener.accept().await.unwrap().0).await };
    let (rows, ()) =
        tokio::join!(shell.stdout("DQ_TOKEN= DQ_TOKEN_FILE=token dq query 'SELECT 1'"), serve);
    assert_eq!(rows, "n\n1\n");
    assert!(service.heard().contains("\r\nauthorization: Bearer not-a-jwt\r\n"));
}

#[tokio::test]
async fn an_export_that_breaks_off_leaves_the_old_file() {
    let mut transcript = String::new();
    for (fault, end) in [
        ("after a row", ""),
        ("inside a row", "[\"2"),
        ("with a row lost", "{\"done\":{\"rows\":2,\"truncated\":false,\"duration_ms\":1}}\n"),
        ("with a later release's error", "{\"error\":{\"code\":\"new\",\"message\":\"no\"}}\n"),
    ] {
        let service = StandIn::answering("200 OK", &format!("{HEAD}}}\n[\"1\"]\n{end}"));
        let shell = Shell::new().with("DQ_URL", format!("http://{}", service.listen().await));
        shell.write("n.csv", "old");
        transcript +=
            &shell.transcript(&[format!("dq query 'SELECT n' --out n.csv # {fault}")]).await;
        assert_eq!((shell.files(), shell.read("n.csv")), (vec!["n.csv".into()], "old".into()));
    }
    assert_transcript("export_broken_off", &transcript);
}

#[tokio::test]
async fn https_trusts_ssl_cert_file_and_no_stranger() {
    let own = Certificate::new();
    let address = own.in_front_of(StandIn::answering_a_row().listen().await).await;
    let shell = Shell::new().with("DQ_URL", format!("https://{address}"));
    shell.write("own.pem", own.pem);
    shell.write("stranger.pem", Certificate::new().pem);

    assert_eq!(shell.stdout("SSL_CERT_FILE=own.pem dq query 'SELECT 1'").await, "n\n1\n");
    let refused = shell.run("SSL_CERT_FILE=stranger.pem dq query 'SELECT 1'").await;
    assert_eq!(refused.status, 5);
    assert!(refused.stderr.contains("hint: for a private certificate authority"), "{refused:?}");
}
