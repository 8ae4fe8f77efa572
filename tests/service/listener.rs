//! TLS, and clients that are silent or slow.

use rcgen::KeyPair;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::app::{Setup, TestApp};
use crate::support::authority;
use crate::support::process::{self, Ran, eventually};

const TLS: &str = "[tls]\ncert_file = 'cert.pem'\nkey_file = 'key.pem'";

/// Creates a certificate authority and writes its certificate to `ca_file`. It then issues the
/// proxy's certificate and key.
fn issue(setup: &Setup, ca_file: &str) {
    let root = authority::authority("ca");
    let (certificate, key) = authority::issue(&root, "127.0.0.1");
    setup.write(ca_file, root.pem());
    setup.write("cert.pem", certificate);
    setup.write("key.pem", key);
}

async fn query_trusting(app: &TestApp, ca_file: &str) -> Ran {
    let mut dq = app.analyst().dq_command(&["query", "SELECT 1 AS one"]);
    dq.env("SSL_CERT_FILE", ca_file);
    process::run(dq).await
}

pub async fn send_raw(app: &TestApp, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(app.url.split_once("://").unwrap().1).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// Reads until the proxy closes the connection.
async fn until_closed(mut stream: TcpStream) -> Vec<u8> {
    let mut received = Vec::new();
    let read = tokio::time::timeout(process::WAIT_TIMEOUT, stream.read_to_end(&mut received));
    let _ = read.await.expect("the proxy ends the connection");
    received
}

pub fn post(app: &TestApp, route: &str, length: usize) -> String {
    let token = app.analyst().token;
    format!(
        "POST {route} HTTP/1.1\r\nhost: dq\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n"
    )
}

#[tokio::test]
async fn the_listener_speaks_tls_and_follows_a_renewed_certificate() {
    let setup = Setup::new().sqlite_shop().start().await.setup.config(TLS);
    let setup = setup.top_level("client_timeout = '2s'");
    issue(&setup, "first.pem");
    setup.write_config();
    let app = setup.serve().await;
    assert!(app.url.starts_with("https://"));
    let silent = send_raw(&app, "").await;
    assert_eq!(query_trusting(&app, "first.pem").await.ok(), "one\n1\n");
    let plain = until_closed(send_raw(&app, "GET /healthz HTTP/1.1\r\n\r\n").await).await;
    assert!(!plain.starts_with(b"HTTP"));

    setup.write("key.pem", KeyPair::generate().unwrap().serialize_pem());
    eventually("the proxy finds the half-done renewal", async || {
        query_trusting(&app, "first.pem").await.ok();
        app.daemon.output().contains("keeping the last certificate").then_some(())
    })
    .await;
    for command in ["serve", "check"] {
        let ran = setup.proxy(&[command]).await;
        assert!(
            ran.status == 1 && ran.to_string().contains("tls.key_file does not go with"),
            "{ran}"
        );
    }

    issue(&setup, "second.pem");
    let renewed = async || (query_trusting(&app, "second.pem").await.status == 0).then_some(());
    eventually("the new certificate is served", renewed).await;
    assert_eq!(query_trusting(&app, "first.pem").await.status, 5);
    assert!(until_closed(silent).await.is_empty());

    let moved = setup.config_text().replace("cert.pem", "moved.pem");
    assert!(app.reload(&moved).await.unwrap_err().contains("tls.cert_file: cannot read"));
    issue(&setup, "third.pem");
    std::fs::rename(setup.path("cert.pem"), setup.path("moved.pem")).unwrap();
    app.reload(&moved).await.unwrap();
    query_trusting(&app, "third.pem").await.ok();
}

#[tokio::test]
async fn a_client_that_falls_silent_is_cut_off() {
    let app = Setup::new().top_level("client_timeout = '2s'").sqlite_shop().start().await;
    let nothing = send_raw(&app, "").await;
    let half_a_head = send_raw(&app, "GET /healthz HTTP/1.1\r\nhost").await;
    let half_a_body = send_raw(&app, &(post(&app, "/v1/query", 100) + "{")).await;
    let idle = send_raw(&app, "GET /healthz HTTP/1.1\r\nhost: dq\r\n\r\n").await;
    assert!(until_closed(nothing).await.is_empty());
    assert!(until_closed(half_a_head).await.is_empty());
    assert!(until_closed(half_a_body).await.ends_with(b"did not arrive whole\"}}"));
    assert!(until_closed(idle).await.ends_with(b"ok\n"));
}

#[tokio::test]
async fn a_client_that_stops_reading_is_cut_off_and_its_query_cancelled() {
    let app = Setup::new().top_level("client_timeout = '2s'").sqlite_shop().start().await;
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT printf('%.9000c', 'x') FROM n";
    let body = json!({ "sql": endless }).to_string();
    let stalled = send_raw(&app, &(post(&app, "/v1/export", body.len()) + &body)).await;
    let cancelled = async || app.auditor().logged("outcome=cancelled").await.pop();
    assert!(eventually("the export is cancelled", cancelled).await["rows"].as_u64() > Some(0));
    assert!(until_closed(stalled).await.starts_with(b"HTTP/1.1 200"));
}

/// The kernel's buffers hold more than this reader takes in one `client_timeout`.
#[tokio::test]
async fn a_client_that_reads_slowly_and_steadily_is_not_cut_off() {
    let app = Setup::new().top_level("client_timeout = '4s'").sqlite_shop().start().await;
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) SELECT printf('%.9000c', 'x') FROM n";
    let body = json!({ "sql": sql }).to_string();
    let request =
        post(&app, "/v1/export", body.len()).replace("host:", "connection: close\r\nhost:");
    let mut slow = send_raw(&app, &(request + &body)).await;
    for _ in 0..60 {
        slow.read_exact(&mut [0; 12 << 10]).await.unwrap();
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    let rest = String::from_utf8(until_closed(slow).await).unwrap();
    assert!(rest.contains(r#"{"done":{"rows":1000,"#), "{} bytes", rest.len());
}
