//! Clients that stall must not keep a relay's connections for good.

use axum::body::Bytes;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::relay_with;
use crate::support::process::soon;

/// The number of connections that a relay serves at once.
const MAX_CONNECTIONS: usize = 128;

/// Fills a relay with clients that send `start` and then nothing. Checks that another client is
/// answered and that the stalled ones are disconnected, and gives what they received.
async fn stall_with(start: &str) -> String {
    let (relay, _proxy, _person) = relay_with("").await;
    let mut stalled = Vec::new();
    for _ in 0..MAX_CONNECTIONS {
        let mut connection = relay.connect().await;
        connection.write_all(start.as_bytes()).await.unwrap();
        stalled.push(connection);
    }
    assert_eq!(relay.get("/v1/whoami").await.status, 200);
    let mut received = String::new();
    for mut connection in stalled {
        soon(connection.read_to_string(&mut received)).await.unwrap();
    }
    received
}

async fn leave_a_reply_unread(options: &str) {
    let (relay, mut proxy, _person) = relay_with(options).await;
    let _unread = relay.open(&relay.head("POST", "/v1/export"), r#"{"sql": "hold"}"#).await;
    let (rows, piece) = (proxy.held_stream().await, Bytes::from(vec![b'x'; 64 * 1024]));
    // Sending fails only once the relay has dropped the reply.
    soon(async { while rows.send(Ok(piece.clone())).await.is_ok() {} }).await;
}

/// The cases run together, because each waits for a real timeout.
#[tokio::test]
async fn unfinished_requests_idle_connections_and_unread_replies_time_out() {
    let starts = [
        "POST /v1/query HTTP/1.1\r\nContent-Length: 100\r\n\r\n{",
        "POST /v1/query HTTP/1.1\r\nContent-Le",
        "GET /v1/whoami HTTP/1.1\r\n\r\n",
        "",
    ];
    let unread = join_all(["", "--listen 127.0.0.1:0"].map(leave_a_reply_unread));
    let (received, _) = tokio::join!(join_all(starts.map(stall_with)), unread);
    assert_eq!(received[0].matches("did not arrive within 10 seconds").count(), MAX_CONNECTIONS);
}
