//! `list`, `show` and `summary`.

use dq_api::audit::Outcome;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{json_lines, shop};
use crate::support::manage::steady_snapshots;
use crate::support::past;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(each_filter_finds_exactly_its_queries, a_long_past_is_paged_and_counted_exactly);

async fn each_filter_finds_exactly_its_queries(store: Store) {
    let (app, shell) = shop(store).await;
    let long = "x".repeat(300);
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    let queries = [
        ("ana", "analyst", "SELECT * FROM main.ORDERS", "Ticket 7"),
        ("Ana", "analyst", "SELECT '50%_\"Ü' FROM customers JOIN orders", "other"),
        ("山田", "hr_reader", "SELECT * FROM salaries", "other"),
        ("佐藤", "analyst", "SELECT * FROM salaries", "other"),
        (&long_a, "analyst", "DELETE FROM main.customers", "other"),
        (&long_b, "analyst", "SELECT 1", "other"),
    ];
    for (at, (subject, role, sql, reason)) in queries.iter().enumerate() {
        let claims = json!({ "sub": subject, "email": format!("Émile{at}@Example.com"), "groups": [format!("shop/{role}")] });
        app.actor(claims)
            .post("/v1/query", json!({ "sql": sql, "reason": reason, "session": format!("s{at}") }))
            .await;
    }
    for (filter, expected) in [
        ("--source shop --since 1h", &[5, 4, 3, 2, 1, 0][..]),
        ("--subject ana", &[0]),
        ("--subject 山田", &[2]),
        (&format!("--subject {long_b}"), &[5]),
        ("--email éMILE1@example.COM", &[1]),
        ("--role hr_reader", &[2]),
        ("--table Orders", &[1, 0]),
        ("--table MAIN.orders", &[1, 0]),
        ("--table main.customers", &[4, 1]),
        ("--table other.customers", &[1]),
        ("--table salaries --outcome failed", &[3]),
        ("--outcome refused", &[4]),
        ("--session s3 --table salaries", &[3]),
        ("--search 'ticket 7'", &[0]),
        ("--search '%_\"ü'", &[1]),
        ("--search analyst", &[]),
        ("--until 1h", &[]),
        ("--since 2999-01-01", &[]),
    ] {
        let found = shell.run(&format!("dqctl audit list --format json {filter}")).await.ok();
        let found: Vec<Value> = serde_json::from_str(&found).unwrap();
        let sessions = Vec::from_iter(found.iter().map(|it| it["session"].as_str().unwrap()));
        assert_eq!(
            sessions,
            Vec::from_iter(expected.iter().map(|at| format!("s{at}"))),
            "{filter}"
        );
    }
    let summary = app.auditor().get("/v1/audit/summary").await.ok();
    assert_eq!(summary["callers"].as_array().unwrap().len(), queries.len());
}

async fn a_long_past_is_paged_and_counted_exactly(store: Store) {
    const COUNT: u64 = 1100;
    let (app, shell) = shop(store).await;
    let start: Timestamp = "2021-03-01T00:00:00Z".parse().unwrap();
    app.fill_log(0..COUNT, start, SignedDuration::from_mins(10)).await;
    let numbers = |text: &str| {
        Vec::from_iter(
            json_lines(text)
                .iter()
                .map(|it| it["params"][0].as_str().unwrap().parse::<u64>().unwrap()),
        )
    };
    let list = async |options: &str| {
        numbers(&shell.stdout(&format!("dqctl audit list --format jsonl --all {options}")).await)
    };
    assert_eq!(list("").await, Vec::from_iter((0..COUNT).rev()));
    assert_eq!(
        list("--since 2021-03-02 --until 2021-03-02T02:00:00+01:00").await,
        [149, 148, 147, 146, 145, 144]
    );
    assert_eq!(list("--outcome unknown").await, [7]);
    assert!(list("--outcome running").await.is_empty());
    shell.run("dqctl audit list").await.ends_with(0, "showing the newest 50 queries");

    let summary = shell.run("dqctl audit summary --format json --table customers").await.ok();
    let summary: Value = serde_json::from_str(&summary).unwrap();
    assert_eq!(json!([summary["total"]["queries"], summary["total"]["rows"]]), json!([275, 550]));
    assert_eq!(
        json!([summary["days"][0]["day"], summary["days"][0]["queries"]]),
        json!(["2021-03-01", 36])
    );

    let count = |outcome| (144..288).filter(|number| past::outcome(*number) == outcome).count();
    let day = json!([{ "start": "2021-03-02T00:00:00Z", "queries": 144, "refused": count(Outcome::Refused), "failed": count(Outcome::Failed) }]);
    let timeline = async |rest: &str| {
        app.auditor()
            .get(&format!("/v1/audit/timeline?since=2021-03-02&until=2021-03-03&{rest}"))
            .await
            .ok()
    };
    assert_eq!(timeline("step=day").await, day);
    assert_eq!(timeline("search=select").await, day);
    let whole = app.auditor().get("/v1/audit/timeline").await.ok();
    assert_eq!(whole, app.auditor().get("/v1/audit/timeline?search=select").await.ok());
    let by_columns = timeline("step=hour&table=salaries").await;
    assert_eq!(
        (&by_columns[0]["start"], &by_columns),
        (&json!("2021-03-02T09:00:00Z"), &timeline("step=hour&table=hr.salaries").await)
    );
}

#[tokio::test]
async fn who_read_this_table_and_why_is_answered_at_a_glance() {
    let (app, shell) = shop(Store::Sqlite).await;
    let kim = app.actor(json!({ "sub": "u1", "email": "kim@example.com", "email_verified": true, "groups": ["shop/hr_reader"] }));
    let sql = "SELECT employee, salary\nFROM salaries\nWHERE salary > ? /* \u{1b}[2J\noutcome         refused */";
    let reply = kim
        .post("/v1/query", json!({ "sql": sql, "params": ["65000"], "reason": "pay review" }))
        .await;
    let poser =
        app.actor(json!({ "sub": "mal", "email": "kim@example.com", "groups": ["shop/analyst"] }));
    poser.query("SELECT * FROM salaries").await;
    poser.query("DROP TABLE orders").await;
    poser.get("/v1/schema").await;
    let shell = shell.with("ID", reply.ok()["query_id"].as_str().unwrap());
    let transcript = shell
        .transcript(&[
            "dqctl audit list",
            "dqctl audit list --table salaries --since 7d --limit 1",
            "dqctl audit show $ID",
            "dqctl audit summary --limit 2 | sed '/^day/,$d'",
            "dqctl audit summary --subject nobody",
            "dqctl audit list --subject nobody",
            "dqctl audit show 00000000-0000-0000-0000-000000000000",
            "dqctl audit list --since 2001-03-01 --until 2001-03-01",
            "dqctl audit list --since yesterday",
            "dqctl audit list --outcome denied",
        ])
        .await;
    steady_snapshots().bind(|| insta::assert_snapshot!("questions", transcript));
}

#[tokio::test]
async fn every_read_is_logged_and_only_an_auditor_may_read() {
    let (app, shell) = shop(Store::Sqlite).await;
    let id = app.analyst().query("SELECT 1").await.ok()["query_id"].take();
    let id = id.as_str().unwrap();
    let admin = app.admin().manage_shell();
    let commands = [
        "list --table t",
        &format!("show {id}"),
        "summary",
        "export",
        "export --format csv",
        "verify",
    ];
    for command in commands.map(|command| format!("dqctl audit {command}")) {
        shell.run(&command).await.ok();
        admin.run(&command).await.ends_with(4, "not an auditor");
    }
    for route in ["timeline", "head"].map(|route| format!("/v1/audit/{route}")) {
        app.auditor().get(&route).await.ok();
        app.admin().get(&route).await.error("forbidden");
    }
    app.admin().get("/v1/audit/follow").await.error("forbidden");
    app.admin().post("/v1/audit/verify", json!({})).await.error("forbidden");
    assert_eq!(app.auditor().post("/v1/audit/verify", json!({})).await.ok()["result"], "whole");

    let reads = app.auditor().events("log_read").await;
    assert_eq!(reads.len(), commands.len() + 4);
    assert!(reads.iter().all(|read| read["actor"]["subject"] == "audrey"));
    assert_eq!(reads[0]["filter"], json!({ "table": "t" }));
}
