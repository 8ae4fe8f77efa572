//! Whatever size the server sends, the caller gets a clear error or an announced cut.

use serde_json::json;

use crate::support::app::Setup;
use crate::support::postgres::Database;

#[tokio::test]
async fn a_huge_cell_error_or_result_is_bounded_and_the_connection_serves_on() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).config("limits = { pool_size = 1 }");
    let app = app.start().await;
    let analyst = app.analyst();
    let text = |mebibytes: u32| format!("repeat(repeat('x', 1024), 1024 * {mebibytes})");

    for sql in [format!("SELECT {}", text(17)), format!("SELECT {0}, {0}", text(9))] {
        let error = analyst.query(&sql).await.error("too_large");
        assert_eq!(error.message, "a row is larger than the limit of 16 MiB");
    }
    let reply = analyst.query(&format!("SELECT {}::int", text(2))).await;
    assert!(reply.error("query_error").message.starts_with("invalid input syntax"));
    assert!(reply.text.len() < 2_000, "{}", reply.text.len());

    let reply = analyst.query(&format!("SELECT {} FROM generate_series(1, 100)", text(4))).await;
    let (_, end) = reply.text.rsplit_once(']').unwrap();
    assert!(end.starts_with(",\"truncated\":true") && reply.text.len() >> 20 == 28, "{end}");
    assert_eq!(analyst.query("SELECT 1").await.rows(), json!([["1"]]));
}
