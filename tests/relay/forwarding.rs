//! What passes through a relay, and what does not.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use dq_api::limits::MAX_REQUEST_BYTES;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::{TOKEN, relay_with};
use crate::support::app::Setup;
use crate::support::person::Person;
use crate::support::process::{eventually, soon};

const HOLD: &str = r#"{"sql": "hold"}"#;

#[tokio::test]
async fn the_data_routes_arrive_whole() {
    let (relay, proxy, _person) = relay_with("").await;
    let query = json!({"sql": "SELECT '\u{0}é\"', $1", "params": [null, ""], "source": "s", "role": "r",
        "max_rows": u64::MAX, "timeout_ms": 5, "reason": "why", "session": "one"});
    for route in ["/v1/query", "/v1/export", "/v1/explain", "/v1/values"] {
        assert_eq!(relay.post(route, &query.to_string()).await.status, 200);
        let request = proxy.take_requests().pop().unwrap();
        assert_eq!((request.line, request.body), (format!("POST {route}"), query.clone()));
    }
    for target in
        ["/v1/whoami", "/v1/schema", "/v1/schema?table=a%26b&table=%22C+d%22&search=x&samples=true"]
    {
        assert_eq!(relay.get(target).await.status, 200);
        assert_eq!(proxy.take_requests()[0].line, format!("GET {target}"));
    }
}

#[tokio::test]
async fn the_token_is_added_and_no_header_of_the_client_is_sent() {
    let (relay, proxy, _person) = relay_with("").await;
    let mut head = relay.head("POST", "/v1/query");
    for name in [
        "Authorization",
        "Proxy-Authorization",
        "Cookie",
        "Cf-Access-Jwt-Assertion",
        "X-Forwarded-For",
        "X-HTTP-Method-Override",
        "X-Original-URL",
    ] {
        head += &format!("\r\n{name}: Bearer from-the-client");
    }
    assert_eq!(relay.send(&head, r#"{"sql": "SELECT 1"}"#).await.status, 200);
    let headers = proxy.take_requests().pop().unwrap().headers;
    assert_eq!(headers["authorization"], format!("Bearer {TOKEN}"));
    assert!(!format!("{headers:?}").contains("from-the-client"), "{headers:?}");
}

#[tokio::test]
async fn no_spelling_of_a_path_reaches_another_route() {
    let routes = [
        "/v1/mappings",
        "/v1/audit/queries",
        "/v1/audit/events?after=0",
        "/v1/reveal",
        "/v1/pseudonym",
        "/v1/login",
        "/console",
        "/",
        "//v1/mappings",
        "/v1/query/",
        "/v1/query/../mappings",
        "/v1/schema/../mappings",
        "/v1/schema/%2e%2e/mappings",
        "/v1/schema%2f..%2fmappings",
        "/v1/schema/..;/mappings",
        "/v1/schema;/../mappings",
        "/v1/schema\\..\\mappings",
        "/v1/schema%00/../mappings",
        "/v1/schema%3f/../mappings",
        "/v1/whoami?/../mappings",
        "/v1/mappings?/v1/schema",
        "/v1/mappings#/v1/schema",
        "/v1/mappings/../schema",
        "/v1/%73chema",
        "/v1/./schema",
        "/V1/SCHEMA",
        "/../v1/mappings",
        "@elsewhere/v1/schema",
    ];
    for options in ["", "--listen 127.0.0.1:0"] {
        let (relay, proxy, _person) = relay_with(options).await;
        let (host, key) = relay.host_and_key();
        let mut heads = vec![
            relay.head("PUT", "/v1/query"),
            relay.head("GET", "/v1/query"),
            relay.head("POST", "/v1/schema"),
            format!("CONNECT {host} HTTP/1.1\r\nHost: {host}"),
            format!("OPTIONS * HTTP/1.1\r\nHost: {host}"),
            format!("GET http://{host}{key}/v1/mappings HTTP/1.1\r\nHost: {host}"),
        ];
        for method in ["GET", "POST", "PUT"] {
            heads.extend(routes.map(|route| relay.head(method, route)));
        }
        for head in heads {
            let reply = relay.send(&head, r#"{"sql": "SELECT 1"}"#).await;
            assert!(matches!(reply.status, 400 | 403), "{head}: {reply:?}");
        }
        let reached = proxy.take_requests();
        assert!(reached.is_empty(), "{reached:?}");
        assert_eq!(relay.get("/v1/mappings").await.json()["error"]["code"], "forbidden");
    }
}

#[tokio::test]
async fn a_request_over_the_limit_is_too_large() {
    let (relay, _proxy, _person) = relay_with("").await;
    let reply = relay.post("/v1/query", &" ".repeat(MAX_REQUEST_BYTES + 1)).await;
    assert_eq!(reply.json()["error"]["code"], "too_large");
}

#[tokio::test]
async fn an_error_of_the_proxy_keeps_its_status_and_details() {
    let (relay, mut proxy, _person) = relay_with("").await;
    let error = json!({"error": {"code": "busy", "message": "m", "hint": "h", "retry_after": 7,
        "position": 3, "sqlstate": "53300", "query_id": "0190b5a2-0000-7000-8000-000000000000"}});
    let refuse = async {
        let response = (StatusCode::TOO_MANY_REQUESTS, error.to_string()).into_response();
        proxy.held().await.send(response).unwrap();
    };
    let (reply, ()) = tokio::join!(relay.post("/v1/query", HOLD), refuse);
    assert_eq!((reply.status, reply.json()), (429, error));
    assert!(reply.text.contains("retry-after: 7\r\n"), "{reply:?}");
}

#[tokio::test]
async fn a_gateway_cannot_hand_the_sandbox_a_credential() {
    let (relay, mut proxy, _person) = relay_with("").await;
    let headers = [("set-cookie", TOKEN.to_owned()), ("location", format!("/?token={TOKEN}"))];
    for (status, body) in [(200, "{}"), (307, TOKEN), (502, TOKEN)] {
        let response =
            (StatusCode::from_u16(status).unwrap(), headers.clone(), body).into_response();
        let answer = async { proxy.held().await.send(response).unwrap() };
        let (reply, ()) = tokio::join!(relay.post("/v1/query", HOLD), answer);
        assert!(!reply.text.contains(TOKEN), "{reply:?}");
        assert_eq!(proxy.take_requests().len(), 1, "a redirect is not followed");
    }
}

#[tokio::test]
async fn rows_arrive_before_the_export_ends_and_hanging_up_ends_it() {
    let (relay, mut proxy, _person) = relay_with("").await;
    let mut lines =
        BufReader::new(relay.open(&relay.head("POST", "/v1/export"), HOLD).await).lines();
    let rows = proxy.held_stream().await;
    rows.send(Ok("first row\n".into())).await.unwrap();
    while soon(lines.next_line()).await.unwrap().unwrap() != "first row" {}
    drop(lines);
    soon(rows.closed()).await;
}

#[tokio::test]
async fn hanging_up_before_the_reply_is_passed_on() {
    for options in ["", "--listen 127.0.0.1:0"] {
        let (relay, mut proxy, _person) = relay_with(options).await;
        let connection = relay.open(&relay.head("POST", "/v1/query"), HOLD).await;
        let mut running = proxy.held().await;
        drop(connection);
        soon(running.closed()).await;
    }
}

#[tokio::test]
async fn an_agent_that_is_killed_cancels_its_query_at_the_real_proxy() {
    let app = Setup::new().sqlite_shop().start().await;
    let person = Person::new().with("DQ_URL", &app.url).with("DQ_TOKEN", app.analyst().token);
    let relay = person.relay("").await;
    let endless =
        "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n FROM s) SELECT max(n) FROM s";
    let agent = person.start(&format!("env DQ_TOKEN= DQ_URL={} dq query '{endless}'", relay.url));
    let logged_as = async |outcome| app.auditor().logged(&format!("outcome={outcome}")).await.pop();
    eventually("the query runs", async || logged_as("running").await).await;
    drop(agent);
    eventually("the query is cancelled", async || logged_as("cancelled").await).await;
}

#[tokio::test]
async fn a_reply_that_fails_midway_does_not_look_complete() {
    let (relay, mut proxy, _person) = relay_with("").await;
    let mut reader = BufReader::new(relay.open(&relay.head("POST", "/v1/export"), HOLD).await);
    let rows = proxy.held_stream().await;
    rows.send(Ok("first row\n".into())).await.unwrap();
    let mut text = String::new();
    while !text.ends_with("first row\n") {
        assert_ne!(soon(reader.read_line(&mut text)).await.unwrap(), 0);
    }
    rows.send(Err(std::io::Error::other("the proxy died"))).await.unwrap();
    soon(reader.read_to_string(&mut text)).await.unwrap();
    assert!(text.contains("chunked") && !text.ends_with("0\r\n\r\n"), "{text:?}");
}
