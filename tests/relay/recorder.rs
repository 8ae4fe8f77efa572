//! Stands where the proxy would, and keeps every request that reaches it.

use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::stream::poll_fn;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::support::process::soon;

pub struct Recorder {
    pub url: String,
    shared: Arc<Shared>,
    held: mpsc::UnboundedReceiver<oneshot::Sender<Response>>,
}

struct Shared {
    token: Mutex<String>,
    requests: Mutex<Vec<Request>>,
    held: mpsc::UnboundedSender<oneshot::Sender<Response>>,
}

#[derive(Debug)]
pub struct Request {
    /// The method and the target.
    pub line: String,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Recorder {
    pub async fn accepting(token: &str) -> Self {
        let (sender, held) = mpsc::unbounded_channel();
        let token = Mutex::new(token.to_owned());
        let shared = Arc::new(Shared { token, requests: Mutex::default(), held: sender });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().fallback(answer).with_state(Arc::clone(&shared));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, shared, held }
    }

    pub fn accept_only(&self, token: &str) {
        *self.shared.token.lock().unwrap() = token.to_owned();
    }

    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// The way to answer the next request whose SQL is `hold`. It closes if the relay hangs up.
    pub async fn held(&mut self) -> oneshot::Sender<Response> {
        soon(self.held.recv()).await.unwrap()
    }

    /// Answers the next held request with a body that the test writes piece by piece.
    pub async fn held_stream(&mut self) -> mpsc::Sender<std::io::Result<Bytes>> {
        let (pieces, mut body) = mpsc::channel(1);
        let body = Body::from_stream(poll_fn(move |context| body.poll_recv(context)));
        self.held().await.send(body.into_response()).unwrap();
        pieces
    }
}

async fn answer(State(shared): State<Arc<Shared>>, head: Parts, body: Bytes) -> Response {
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let hold = body["sql"] == "hold";
    let expected = format!("Bearer {}", shared.token.lock().unwrap());
    let known = head.headers.get("authorization").is_some_and(|given| *given == *expected);
    let line = format!("{} {}", head.method, head.uri);
    shared.requests.lock().unwrap().push(Request { line, headers: head.headers, body });
    if !known {
        let error = json!({"error": {"code": "unauthenticated", "message": "the token expired"}});
        return (StatusCode::UNAUTHORIZED, Json(error)).into_response();
    }
    if hold {
        let (sender, response) = oneshot::channel();
        shared.held.send(sender).unwrap();
        return response.await.unwrap();
    }
    let role = |source: &str, role: &str| {
        json!({"source": source, "role": role, "dialect": "sqlite", "default": role == "finance",
            "require_reason": false, "timeout_ms": 1, "max_rows": 1, "max_export_rows": 1})
    };
    Json(json!({
        "issuer": "corp", "subject": "alice", "email_verified": false, "groups": [],
        "expires_at": "2100-01-01T00:00:00Z",
        "roles": [role("shop", "analyst"), role("shop", "finance"), role("hr", "analyst")],
    }))
    .into_response()
}
