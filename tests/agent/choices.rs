//! Sources, roles and their limits: what the agent is told about them, and how it chooses.

use serde_json::json;

use super::shop::{Shop, numbers};
use super::transcript::assert_transcript;
use crate::support::app::Setup;
use crate::support::shell::Shell;

const LEDGER: &str = r#"
    [sources.ledger]
    url = "sqlite:shop.db"
    description = "What was paid"
    [sources.ledger.roles.finance]
    tables = ["orders"]
    require_reason = true
    limits = { max_export_rows = 0, timeout = "2m" }"#;

#[tokio::test]
async fn an_agent_with_several_roles_is_shown_the_choices() {
    let app = Setup::new().sqlite_shop().config(LEDGER).start().await;
    let groups = ["shop/analyst", "shop/hr_reader", "ledger/finance"];
    let shell = Shell::new()
        .with("DQ_URL", &app.url)
        .with("DQ_TOKEN", app.actor(json!({ "groups": groups, "email": "ana@example.com" })).token)
        .with("UNMAPPED", app.actor(json!({ "groups": ["sales"] })).token)
        .with("EXPIRED", app.actor(json!({ "exp": 1 })).token)
        .with("MANAGING", app.admin().token);
    let scripts = [
        "dq whoami",
        "dq whoami --source ledger --format json",
        "dq schema",
        "dq schema --source shop",
        "dq schema --role hr_reader",
        "dq schema --source ledger",
        "dq schema --source shp",
        "DQ_ROLE=analyst dq query 'SELECT count(*) FROM salaries'",
        "dq query 'SELECT 1 AS n' --source ledger",
        "dq query 'SELECT 1 AS n' --source ledger --reason audit",
        "dq query 'SELECT 1 AS n' --source ledger --reason audit --out n.csv",
        "DQ_TOKEN=$UNMAPPED dq whoami",
        "DQ_TOKEN=$EXPIRED dq whoami",
        "DQ_TOKEN=$MANAGING dq whoami",
        "DQ_TOKEN= dq whoami",
    ];
    assert_transcript("choices", &shell.transcript(&scripts).await);
}

#[tokio::test]
async fn a_plan_is_compact_guarded_and_logged_and_a_slow_query_points_to_it() {
    for shop in Shop::on_each_engine("", "").await {
        let scripts = [
            "dq explain 'SELECT * FROM orders WHERE id = $1' --param 1 | sed 's/cost[ =].*/cost…/'",
            "dq explain 'SELECT nme FROM customers'",
            "dq explain 'DELETE FROM orders'",
            "dq explain 'EXPLAIN ANALYZE SELECT 1'",
            &format!("dq query '{}' --timeout 100ms", numbers(2_000_000_000, "count(*)")),
        ];
        assert_transcript(&shop.own("explain"), &shop.shell.transcript(&scripts).await);
        let logged = shop.app.auditor().logged("").await;
        assert_eq!(logged.iter().filter(|query| query["kind"] == "explain").count(), 4);
    }
}

#[tokio::test]
async fn a_query_priced_over_the_roles_limit_is_refused_but_can_be_explained() {
    let shop = Shop::on_postgres("", "limits = { max_cost = 1000 }").await;
    shop.shell.write("q.sql", "SELECT count(*) FROM orders a, orders b, orders c");
    shop.shell.run("dq query -f q.sql").await.ends_with(1, "error[too_costly]");
    shop.shell.run("dq query -f q.sql --out q.csv").await.ends_with(1, "dq explain");
    shop.shell.run("dq explain -f q.sql").await.ends_with(0, "Nested Loop");
    assert_eq!(shop.shell.stdout("dq query 'SELECT count(*) FROM orders'").await, "count\n5\n");
}
