//! What a gateway or a broken server can do to the protocol, played by a mock.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::response::IntoResponse;
use dq_api::ErrorCode;
use dq_api::query::Cell;
use tokio::net::TcpListener;

use crate::support::app::Setup;
use crate::support::process::eventually;

const COLUMNS: &str = r#""columns":[{"name":"n","type":"bigint"}]"#;

#[derive(Default)]
struct Script {
    replies: VecDeque<(u16, String)>,
    requests: Vec<String>,
}

/// Runs `SELECT n` against a server that gives `replies` in turn. Returns the result, and the
/// requests between the transaction's start and its rollback.
async fn play(replies: &[(u16, &str)]) -> (Result<Vec<Vec<Cell>>, ErrorCode>, Vec<String>) {
    let all = [&[(200, "{}")], replies].concat();
    let replies = all.into_iter().map(|(status, body)| (status, body.into())).collect();
    let script = Arc::new(Mutex::new(Script { replies, ..Script::default() }));
    let answer =
        async |State(script): State<Arc<Mutex<Script>>>, method: Method, uri: Uri, body: String| {
            let mut script = script.lock().unwrap();
            script.requests.push(format!("{method} {uri} {body}").trim_end().into());
            let (status, body) = script.replies.pop_front().unwrap_or((200, "{}".into()));
            let headers = [("x-trino-started-transaction-id", "t")];
            let is_first = script.requests.len() == 1;
            // No client follows a redirect that names no target.
            let target = [("location", "/moved")];
            (StatusCode::from_u16(status).unwrap(), is_first.then_some(headers), target, body)
                .into_response()
        };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("trino://{}?sslmode=disable", listener.local_addr().unwrap());
    let router = axum::Router::new().fallback(answer).with_state(Arc::clone(&script));
    tokio::spawn(axum::serve(listener, router).into_future());

    let setup = Setup::new().source("shop", &url).trino_login("analyst", "ana");
    let result = setup.past_the_guard("shop", "analyst").run("SELECT n").await;
    let requests = eventually("the transaction is rolled back", async || {
        let requests = script.lock().unwrap().requests.clone();
        let [first, between @ .., last] = &requests[..] else { return None };
        assert!(first.ends_with("START TRANSACTION READ ONLY"));
        last.ends_with("ROLLBACK").then(|| between.to_vec())
    });
    (result.map_err(|error| error.code), requests.await)
}

const POST: &str = "POST /v1/statement SELECT n";
/// Its host is not the configured one.
const LINK: (u16, &str) = (200, r#"{"nextUri":"https://127.0.0.1:1/v1/statement/1?a=b"}"#);
const GET: &str = "GET /v1/statement/1?a=b";
const DELETE: &str = "DELETE /v1/statement/1?a=b";

#[tokio::test]
async fn a_page_is_asked_of_the_configured_host_until_the_gateway_recovers() {
    let page = format!(r#"{{{COLUMNS},"data":[[9007199254740993]]}}"#);
    let (rows, requests) = play(&[LINK, (503, ""), (429, ""), (200, &page)]).await;
    assert_eq!(rows, Ok(vec![vec![Some("9007199254740993".into())]]));
    assert_eq!(requests, [POST, GET, GET, GET]);
}

#[tokio::test]
async fn a_statement_is_never_sent_twice_or_elsewhere() {
    let elsewhere = r#"{"nextUri":"http://127.0.0.1:1/v1/query"}"#;
    for reply in [(503, ""), (307, ""), (200, "<html>"), (200, "{}"), (200, elsewhere)] {
        assert_eq!(
            play(&[reply]).await,
            (Err(ErrorCode::Unavailable), vec![POST.into()]),
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn a_coordinator_that_has_lost_the_transaction_is_unavailable() {
    let lost = r#"{"error":{"errorName":"UNKNOWN_TRANSACTION","errorType":"USER_ERROR"}}"#;
    assert_eq!(play(&[(200, lost)]).await, (Err(ErrorCode::Unavailable), vec![POST.into()]));
}

#[tokio::test]
async fn a_result_that_is_not_whole_is_an_error_and_is_cancelled() {
    let cut = format!(r#"{{{COLUMNS},"data":[[1],[2]"#);
    let too_wide = format!(r#"{{{COLUMNS},"data":[[1,2]]}}"#);
    for reply in [(404, "Query not found"), (200, &cut), (200, &too_wide)] {
        let (rows, requests) = play(&[LINK, reply]).await;
        assert_eq!(
            (rows, requests),
            (Err(ErrorCode::Unavailable), [POST, GET, DELETE].map(String::from).into())
        );
    }
}
