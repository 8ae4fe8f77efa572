//! A query that nobody waits for any more stops in the database too.

use serde_json::json;

use super::{Fixture, Shop};
use crate::support::process::eventually;

/// Far beyond the timeout of `eventually`, so that no timeout can stand in for a cancellation.
const LIMITS: &str = "timeout = '10m'\npool_size = 1";

impl<F: Fixture> Shop<F> {
    async fn becomes_busy(&self, busy: bool) {
        let what = if busy { "the query starts" } else { "the database stops" };
        eventually(what, async || (self.database.is_busy().await == busy).then_some(())).await;
    }
}

pub async fn a_query_stops_at_its_time_limit<F: Fixture>() {
    let shop = Shop::<F>::with_limits(LIMITS).await;
    shop.analyst.query("SELECT 1").await.ok();
    let reply =
        shop.analyst.post("/v1/query", json!({ "sql": F::ENDLESS, "timeout_ms": 300 })).await;
    assert!(reply.error("timeout").message.contains("300ms"), "{}", reply.text);
    shop.becomes_busy(false).await;
    assert_eq!(shop.analyst.query("SELECT 2").await.rows(), json!([["2"]]));
    let logged = &shop.app.auditor().finished(3).await[1];
    assert_eq!((&logged["outcome"], &logged["error_code"]), (&json!("failed"), &json!("timeout")));
}

pub async fn a_query_stops_when_its_caller_leaves<F: Fixture>() {
    let shop = Shop::<F>::with_limits(LIMITS).await;
    for route in ["/v1/query", "/v1/export"] {
        tokio::select! {
            reply = shop.analyst.post(route, json!({ "sql": F::ENDLESS })) => panic!("{reply:?}"),
            () = shop.becomes_busy(true) => {}
        }
        shop.becomes_busy(false).await;
    }
    assert_eq!(shop.analyst.query("SELECT 1").await.rows(), json!([["1"]]));
    let log = shop.app.auditor().finished(3).await;
    let outcomes: Vec<_> = log.iter().map(|query| query["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["cancelled", "cancelled", "ok"]);
}
