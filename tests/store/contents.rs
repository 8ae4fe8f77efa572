//! What the log keeps, and what it must not.

use serde_json::json;

use crate::support::app::Setup;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(a_query_and_a_refusal_are_found_by_each_search_column);

async fn a_query_and_a_refusal_are_found_by_each_search_column(store: Store) {
    let app = Setup::new().store(store).sqlite_shop().start().await;
    let ana = app.actor(json!({ "email": "ana@example.com", "groups": ["shop/analyst"] }));
    let asked = json!({ "sql": "SELECT count(*) FROM orders", "session": "s1" });
    let id = ana.post("/v1/query", asked).await.ok()["query_id"].take();
    app.agent("shop", "hr_reader").query("DELETE FROM salaries").await.error("not_read_only");

    let auditor = app.auditor();
    let filters =
        "subject=ana email=ana@example.com role=analyst session=s1 table=orders outcome=ok";
    for filter in filters.split(' ') {
        let found = auditor.logged(filter).await;
        assert_eq!((found.len(), &found[0]["query_id"]), (1, &id), "{filter}");
    }
    assert_eq!(auditor.logged("outcome=refused").await[0]["sql"], "DELETE FROM salaries");
    assert_eq!(app.on_store("SELECT seq FROM dq_audit_queries").await.len(), 2);
    auditor.verify_log().await.unwrap();
}
