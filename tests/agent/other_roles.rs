//! An agent that cannot read a table is told where it can.

use serde_json::json;

use crate::support::app::Setup;
use crate::support::postgres::Database;

const CRM: &str = r#"[sources.crm]
url = "sqlite:crm.db"
contact = "the CRM team"
roles.sales.tables = ["leads"]
roles.junior = { tables = ["leads"], hidden_columns = ["leads.phone"] }"#;

fn with_crm(setup: Setup) -> Setup {
    setup
        .sqlite_file("crm.db", "CREATE TABLE leads (name, phone); CREATE TABLE deals (id)")
        .config(CRM)
}

#[tokio::test]
async fn a_refusal_names_the_callers_role_that_can_read_the_table() {
    let database = Database::shop().await;
    let app = Setup::new().postgres_shop(&database).start().await;
    let both = app.actor(json!({ "groups": ["shop/analyst", "shop/hr_reader"] }));
    let hint = "hint: your role hr_reader can read it: add --role hr_reader";
    let sql = "SELECT * FROM hr.salaries";
    both.dq(&["query", sql, "--role", "analyst"]).await.ends_with(4, hint);
    both.dq(&["schema", "salaries", "--role", "analyst"]).await.ends_with(2, hint);
    both.dq(&["query", sql, "--role", "hr_reader"]).await.ok();

    let joined = "SELECT 1 FROM hr.salaries, shop.orders";
    for ran in [
        both.dq(&["query", joined, "--role", "analyst"]).await,
        app.analyst().dq(&["query", sql]).await,
    ] {
        assert!(ran.status == 4 && !ran.stderr.contains("hr_reader"), "{ran}");
    }
}

#[tokio::test]
async fn a_refusal_names_a_role_for_a_column_or_else_the_contact() {
    let app = with_crm(Setup::new()).start().await;
    let both = app.actor(json!({ "groups": ["crm/junior", "crm/sales"] }));
    for sql in ["SELECT phone FROM leads", "SELECT * FROM leads"] {
        both.dq(&["query", sql, "--role", "junior"]).await.ends_with(4, "add --role sales");
    }
    let contact = "; for more access, your user can ask the CRM team";
    both.dq(&["query", "SELECT * FROM deals", "--role", "junior"]).await.ends_with(4, contact);
    app.agent("crm", "junior")
        .dq(&["query", "SELECT phone FROM leads"])
        .await
        .ends_with(4, contact);
    let typo = both.dq(&["query", "SELECT * FROM laeds", "--role", "junior"]).await;
    typo.ends_with(1, "hint: did you mean leads?\n");
}

#[tokio::test]
async fn a_caller_with_two_sources_learns_which_one_is_shown_and_where_a_table_is() {
    let app = with_crm(Setup::new().sqlite_shop()).start().await;
    let first = json!({ "issuer": "test", "subject": "ana", "source": "shop", "role": "analyst", "priority": 1 });
    app.admin().add_mapping(first).await;
    let ana = app.actor(json!({ "groups": ["crm/sales"] }));
    let listing = ana.dq(&["schema", "--role", "analyst"]).await.ok();
    assert!(listing.starts_with("SQLite, source shop (others: --source crm)\n"), "{listing}");
    assert!(ana.dq(&["schema", "--source", "shop"]).await.ok().starts_with("SQLite\n"));
    let hint = "your source crm has a table of that name: add --source crm --role sales";
    ana.dq(&["query", "SELECT * FROM leads", "--source", "shop"]).await.ends_with(1, hint);
}
