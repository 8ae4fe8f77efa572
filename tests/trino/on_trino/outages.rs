use std::time::Duration;

use serde_json::json;

use crate::support::app::Setup;
use crate::support::link::Link;
use crate::support::process::soon;
use crate::support::trino::{Node, Server, free_ports, new_analyst};

#[tokio::test]
#[ignore = "needs Trino"]
async fn a_coordinator_that_is_gone_or_silent_is_unavailable_until_it_is_back() {
    let link = Link::to_url(&Server::shared().url("")).await;
    let setup = Setup::new().source("shop", &link.url.replacen("127.0.0.1", "localhost", 1));
    let app = setup.trino_login("analyst", &new_analyst()).start().await;
    let ask = async || {
        app.analyst().post("/v1/query", json!({ "sql": "SELECT 1", "timeout_ms": 2000 })).await
    };
    app.analyst().query("SELECT 1").await.ok();
    link.cut().await;
    ask().await.error("unavailable");
    link.stall().await;
    ask().await.error("unavailable");
    link.mend();
    app.analyst().query("SELECT 1").await.ok();
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn an_export_fails_if_its_worker_is_killed_and_a_query_if_its_coordinator_is() {
    let port = free_ports();
    let [coordinator, worker] = ["coordinator", "worker"].map(|part| Node::start(port, part, None));
    coordinator.wait_until_ready();
    worker.wait_until_ready();
    let limits = "limits = { timeout = '10m', max_export_rows = 1_000_000_000 }";
    let app = coordinator.server.setup("", "explorer").config(limits).start().await;
    let analyst = app.analyst();

    let export = analyst.request(reqwest::Method::POST, "/v1/export");
    let mut export = export
        .json(&json!({ "sql": "SELECT * FROM TABLE(sequence(1, 1000000000))" }))
        .send()
        .await
        .unwrap();
    assert!(export.status() == 200 && export.chunk().await.unwrap().is_some());
    drop(worker);
    let rest = soon(export.text()).await.unwrap();
    let end = rest.lines().last().unwrap();
    assert!(end.contains(r#""code":"unavailable""#) && !end.contains("127.0.0.1"), "{end}");

    // Without a worker, a query waits for as long as the coordinator is there.
    let mut waiting = std::pin::pin!(analyst.query("SELECT 1"));
    tokio::time::timeout(Duration::from_secs(2), &mut waiting).await.unwrap_err();
    drop(coordinator);
    soon(waiting).await.error("unavailable");
}
