//! The cases of `tests/cases/reads.txt`, and the limits of a record.

use serde_json::json;

use super::Logged;
use super::source::{Source, log_of};
use crate::support::app::Setup;

/// The statements that prepare one engine's cases, and each query with its expected reads.
pub fn cases_of(engine: &str) -> (Vec<&'static str>, Vec<(&'static str, &'static str)>) {
    let lines = include_str!("../cases/reads.txt").lines();
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut statements, mut cases, mut applies) = (Vec::new(), Vec::new(), false);
    while let Some(line) = lines.next() {
        if let Some(engines) = line.strip_prefix('[') {
            applies = engines.split([' ', ']']).any(|name| name == engine);
        } else if let Some(statement) = line.strip_prefix("> ") {
            statements.extend(applies.then_some(statement));
        } else {
            cases.extend(applies.then_some((line, lines.next().unwrap().trim())));
        }
    }
    (statements, cases)
}

pub async fn a_read_is_logged_however_it_is_spelled(source: Source) {
    let (statements, cases) = cases_of(source.engine().await);
    source.execute(&statements.join(";\n")).await;
    let app = source.serve().await;
    let log = log_of(&app, &cases.iter().map(|(sql, _)| sql).collect::<Vec<_>>()).await;
    let mut wrong = Vec::new();
    for ((sql, expected), logged) in cases.iter().zip(&log) {
        let outcome = if sql.contains("no_such_table") { "failed" } else { "ok" };
        if (&*logged.summary(), &*logged.outcome) != (expected, outcome) {
            wrong.push(format!("{sql}\n    {} {}", logged.summary(), logged.outcome));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    let search = [
        "audit",
        "list",
        "--column",
        "customers.email",
        "--all",
        "--oldest-first",
        "--format",
        "jsonl",
    ];
    let found = app.auditor().dqctl(&search).await.ok();
    let found = found.lines().map(|line| Logged::of(serde_json::from_str(line).unwrap()).query_id);
    let reads_email = |expected: &str| {
        let mut lists =
            expected.split("customers(").skip(1).filter_map(|rest| rest.split_once(')'));
        lists.any(|(columns, _)| columns.split(' ').any(|column| column == "email"))
    };
    // The search ignores letter case, so it also finds "Customers"."Email".
    let wanted =
        log.iter().zip(&cases).filter(|(_, (_, expected))| reads_email(&expected.to_lowercase()));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(wanted.map(|(logged, _)| &*logged.query_id)));

    let body = json!({ "sql": "SELECT email FROM customers" });
    for route in ["/v1/explain", "/v1/export"] {
        assert_eq!(app.analyst().post(route, body.clone()).await.status, 200);
        let logged = Logged::of(app.auditor().logged("").await.remove(0));
        assert_eq!(logged.summary(), "customers(email)", "{route}");
    }
}

#[tokio::test]
async fn a_table_is_logged_under_the_schema_that_the_role_finds_it_in() {
    let source = Source::postgres().await;
    let Source::Postgres(database) = &source else { unreachable!() };
    let role = database.create_role("IN ROLE pg_read_all_data").await;
    let own = format!(
        "CREATE SCHEMA \"a.b\"; CREATE TABLE \"a.b\".customers (email text);
         ALTER ROLE {role} SET search_path = \"a.b\", public"
    );
    source.execute(&own).await;
    let app = Setup::new().source("shop", &database.url()).login("shop", "analyst", &role);
    let queries = [
        "SELECT email FROM customers",
        "SELECT address FROM contacts",
        "SELECT (SELECT public.customers.email FROM customers) FROM public.customers",
    ];
    let log = log_of(&app.start().await, &queries).await;
    let reads: Vec<_> = log.iter().map(|logged| json!(logged.reads)).collect();
    assert_eq!(reads[0], json!([{ "table": "\"a.b\".customers", "columns": ["email"] }]));
    let behind = json!({ "table": "public.customers", "columns": ["email", "region"], "via": ["public.contacts"] });
    assert_eq!(reads[1][1], behind);
    assert_eq!(reads[2][1], json!({ "table": "public.customers", "columns": ["email"] }));
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_view_that_the_account_cannot_see_into_is_incomplete() {
    let source = Source::mysql().await;
    let Source::MySql { server, database } = &source else { unreachable!() };
    let grants = [
        format!("SELECT ON {database}.mailing"),
        format!("SELECT, SHOW VIEW ON {database}.contacts"),
    ];
    let account = server.create_account(&[&grants[0], &grants[1]]).await;
    let app = Setup::new().source("shop", &server.url(database)).login("shop", "analyst", &account);
    let queries = ["SELECT target FROM mailing", "SELECT address FROM contacts"];
    let log = log_of(&app.start().await, &queries).await;
    assert!(log.iter().all(|logged| logged.outcome == "ok"));
    assert_eq!(log[0].summary(), "mailing(target) incomplete");
    // The account cannot tell whether `customers` is a table or another view.
    assert_eq!(log[1].summary(), "contacts(address) customers(email region)<contacts incomplete");
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_column_that_the_account_cannot_see_is_not_lost() {
    let source = Source::mysql().await;
    let Source::MySql { server, database } = &source else { unreachable!() };
    source.execute("ALTER TABLE customers ADD initial char AS (left(email, 1))").await;
    let grant = format!("SELECT (id, initial) ON {database}.customers");
    let account = server.create_account(&[&grant]).await;
    let app = Setup::new().source("shop", &server.url(database)).login("shop", "analyst", &account);
    let queries = [
        "SELECT initial FROM customers",
        "SELECT id FROM customers JOIN (SELECT 'c' AS id) guess USING (id)",
        "SELECT id FROM customers JOIN (SELECT 'c' AS email) guess USING (email)",
        "SELECT id FROM (SELECT 'c' AS email) guess NATURAL JOIN customers",
    ];
    let log = log_of(&app.start().await, &queries).await;
    assert_eq!(
        Vec::from_iter(log.iter().map(Logged::summary)),
        [
            "customers(email initial)",
            "customers(id)",
            "customers(email id) incomplete",
            "customers(id) incomplete"
        ]
    );
}

#[tokio::test]
async fn a_record_stays_small_and_an_odd_query_is_never_under_reported() {
    let source = Source::postgres().await;
    let columns: Vec<_> = (0..1500).map(|n| format!("column_{n}_with_a_long_name int")).collect();
    let partition = |n| format!("CREATE TABLE day_{n} PARTITION OF days FOR VALUES IN ({n});");
    let tables = format!(
        "CREATE TABLE wide ({}); CREATE TABLE wider (LIKE wide);
         CREATE TABLE days (day int) PARTITION BY LIST (day); {}",
        columns.join(", "),
        (0..33).map(partition).collect::<String>()
    );
    source.execute(&tables).await;
    let deep = format!("SELECT {}name{} FROM customers", "(SELECT ".repeat(70), ")".repeat(70));
    let queries =
        ["SELECT a IS NULL, b IS NULL FROM wide a, wider b", "TABLE days", "TABLE day_7", &deep];
    let log = log_of(&source.serve().await, &queries).await;
    assert!(log.iter().all(|logged| logged.outcome == "ok"));
    assert!(json!(log[0].reads).to_string().len() < 64 << 10);
    assert_eq!((log[0].reads[0].columns.len(), log[0].reads_complete), (1500, false));
    assert_eq!(log[1].summary(), "days(day) incomplete");
    assert_eq!(log[2].summary(), "day_7(day) days(day)<day_7");
    assert!(log[3].summary().contains("email id name region"));
}
