//! Who read a column and who can, on real databases.

use serde_json::{Value, json};

use crate::support::app::{Setup, TestApp};
use crate::support::manage::steady_snapshots;
use crate::support::{mysql, postgres};

const SCHEMA: &str = "CREATE TABLE customers (id int, name text, email text);
    CREATE TABLE staff (id int, email text);
    CREATE VIEW contacts AS SELECT id, email AS address FROM customers;
    CREATE VIEW mailing AS SELECT address AS target FROM contacts;";

/// Each role that may read `name`, with its access.
async fn who_can(app: &TestApp, name: &str) -> Value {
    let found =
        app.admin().get(&format!("/v1/mappings/who-can?source=shop&name={name}")).await.ok();
    let roles = found["roles"].as_array().unwrap().iter();
    Value::from_iter(roles.map(|it| (it["role"].as_str().unwrap(), it["access"].clone())))
}

/// `analyst` may read everything, `mailer` only `mailing`, and `namer` only `customers.name` and `staff`.
async fn a_column_is_found_however_it_is_spelled(app: &TestApp) {
    let reads = [
        "SELECT email FROM customers",
        "SELECT * FROM customers c",
        "SELECT id FROM customers WHERE EMAIL LIKE 'a%'",
        "SELECT 1 FROM customers NATURAL JOIN staff",
        "SELECT target FROM mailing",
    ];
    for sql in reads.into_iter().chain(["SELECT email FROM staff", "SELECT id FROM contacts"]) {
        app.analyst().query(sql).await.ok();
    }
    let shell = app.auditor().manage_shell();
    let found = shell
        .stdout("dqctl audit list --column customers.email --oldest-first --format jsonl")
        .await;
    assert_eq!(Vec::from_iter(super::json_lines(&found).iter().map(|it| &it["sql"])), reads);
    assert_eq!(app.auditor().logged("table=customers").await.len(), reads.len() + 1);
    shell.run("dqctl audit verify").await.ok();

    assert_eq!(who_can(app, "staff.EMAIL").await["namer"], "clear");
    assert_eq!(who_can(app, "customers.name").await["namer"], "clear");
    let email = who_can(app, "customers.email").await;
    assert_eq!(json!([email["analyst"], email["namer"]]), json!(["clear", null]));
}

#[tokio::test]
async fn on_sqlite() {
    let config = r#"[sources.shop]
        url = "sqlite:shop.db"
        [sources.shop.roles.analyst]
        tables = ["*"]
        [sources.shop.roles.mailer]
        tables = ["mailing"]
        requests = { from = [{ issuer = "test", group = "marketing" }] }
        [sources.shop.roles.namer]
        tables = ["customers", "staff"]
        hidden_columns = ["customers.email"]"#;
    let app = Setup::new().sqlite_file("shop.db", SCHEMA).config(config).start().await;
    a_column_is_found_however_it_is_spelled(&app).await;
    let grant = |who: &str, end: Option<&str>| json!({ "issuer": "test", "subject": who, "source": "shop", "role": "analyst", "expires_at": end });
    let block = json!({ "issuer": "test", "subject": "mal", "block": true });
    app.admin()
        .set_mappings(json!([
            grant("kim", None),
            grant("mal", None),
            grant("gone", Some("2001-01-01T00:00:00Z")),
            block
        ]))
        .await
        .ok();
    let shell = app.auditor().manage_shell();
    let transcript = shell
        .transcript(&[
            "dqctl mappings who-can customers.email --source shop",
            "dqctl mappings who-can customers.emial --source shop",
            "dqctl mappings who-can customers --source shp",
        ])
        .await;
    steady_snapshots().bind(|| insta::assert_snapshot!("who_can", transcript));
    app.analyst().get("/v1/mappings/who-can?source=shop&name=staff").await.error("forbidden");
}

#[tokio::test]
async fn those_who_may_reveal_a_masked_column_are_named() {
    let config = r#"[sources.shop]
        url = "sqlite:shop.db"
        reveal = { who = [{ issuer = "test", group = "support" }] }
        [sources.shop.roles.analyst]
        tables = ["customers"]
        masks = { "customers.email" = "email" }"#;
    let app = Setup::new().sqlite_file("shop.db", SCHEMA).config(config).start().await;
    let shell = app.auditor().manage_shell();
    for (name, is_named) in [("customers.email", true), ("customers.name", false)] {
        let said = shell.stdout(&format!("dqctl mappings who-can {name} --source shop")).await;
        assert_eq!(said.contains("can be revealed by") && said.contains("support"), is_named);
    }
}

#[tokio::test]
async fn on_postgres() {
    let database = postgres::Database::empty().await;
    let analyst = database.create_role("IN ROLE pg_read_all_data").await;
    let (mailer, namer) = (database.create_role("").await, database.create_role("").await);
    let partitions =
        (0..40).map(|n| format!("CREATE TABLE pay_{n} PARTITION OF pay FOR VALUES IN ({n});"));
    let rest = format!(
        "CREATE TABLE pay (month int, amount int) PARTITION BY LIST (month); {}
        GRANT SELECT ON mailing, pay TO {mailer}; GRANT SELECT ON staff TO {namer};
        GRANT SELECT (name) ON customers TO {namer}",
        String::from_iter(partitions)
    );
    database.execute(&format!("{SCHEMA} {rest}")).await;
    let setup = Setup::new().source("shop", &database.url()).login("shop", "analyst", &analyst);
    let setup = setup.login("shop", "mailer", &mailer).login("shop", "namer", &namer);
    let app = setup.login("shop", "locked_out", "no_such_login").start().await;
    a_column_is_found_however_it_is_spelled(&app).await;
    let expected = json!({ "analyst": "clear", "mailer": "clear", "locked_out": "perhaps" });
    for name in ["public.customers.email", "pay_7.amount", "public.pay"] {
        assert_eq!(who_can(&app, name).await, expected, "{name}");
    }
    // Its many partitions raise no doubt about another table.
    assert_eq!(who_can(&app, "customers.name").await["mailer"], Value::Null);
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn on_mysql() {
    let server = mysql::Server::shared();
    let database = server.create_database(SCHEMA).await;
    let mut setup = Setup::new().source("shop", &server.url(&database));
    for (role, grants) in [
        ("analyst", vec![format!("SELECT, SHOW VIEW ON {database}.*")]),
        ("mailer", vec![format!("SELECT ON {database}.mailing")]),
        (
            "namer",
            vec![
                format!("SELECT (name) ON {database}.customers"),
                format!("SELECT ON {database}.staff"),
            ],
        ),
    ] {
        let account =
            server.create_account(&Vec::from_iter(grants.iter().map(String::as_str))).await;
        setup = setup.login("shop", role, &account);
    }
    let app = setup.start().await;
    a_column_is_found_however_it_is_spelled(&app).await;
    // Without SHOW VIEW, the account cannot see what its view draws on.
    assert_eq!(who_can(&app, "customers.email").await["mailer"], "perhaps");
}
