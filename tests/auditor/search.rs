//! Searching by what a query read, and by the other filters that release 0.1.0 lacks.

use dq_api::ErrorCode;
use dq_api::audit::{Outcome, QueryKind};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{json_lines, shop};
use crate::support::manage::steady_snapshots;
use crate::support::past::{PastQuery, read};
use crate::support::process::eventually;
use crate::support::shell::Shell;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    each_new_filter_finds_its_queries_among_those_of_both_releases,
    rare_and_common_columns_are_paged_exactly_in_both_orders,
    pruning_keeps_the_search_rows_that_a_remaining_query_shares
);

fn minute(number: u64) -> Timestamp {
    let start: Timestamp = "2021-03-01T00:00:00Z".parse().unwrap();
    start + SignedDuration::from_mins(number.cast_signed())
}

/// Nine queries. Each has its position as its parameter.
fn examples() -> Vec<PastQuery> {
    let example = |number: u64, named: &str, reads| {
        let mut past = PastQuery::numbered(number, minute(number));
        (past.outcome, past.error_code) = (Outcome::Ok, None);
        past.query.sql = format!("SELECT * FROM {named}");
        (past.query.tables, past.query.reads, past.query.reads_complete) =
            (vec![named.into()], reads, true);
        past
    };
    let through_views = vec![
        read("shop.contacts", &["address"], &[]),
        read("shop.Customers", &["Email", "id"], &["shop.contacts"]),
    ];
    let mut all = vec![
        example(0, "customers", vec![read("shop.Customers", &["Email"], &[])]),
        example(1, "contacts", through_views),
        example(2, "staff", vec![read("hr.staff", &["email"], &[])]),
        example(3, "report", vec![read("shop.report", &["line"], &[])]),
        example(4, "customers", vec![]),
        example(5, "contacts", vec![]),
        example(6, "customers", vec![]),
        example(7, "customers", vec![]),
        example(8, "customers", vec![read("old.customers", &["名前"], &[])]),
    ];
    all[1].query.reads[1].masked = vec!["Email".into()];
    all[3].query.reads_complete = false;
    for at in [2, 5] {
        (all[at].query.kind, all[at].query.actor.issuer) = (QueryKind::Export, "ci".into());
        (all[at].outcome, all[at].error_code) =
            (Outcome::Failed, Some(ErrorCode::PermissionDenied));
    }
    for at in [6, 7] {
        all[at].query.reads_complete = false;
        (all[at].outcome, all[at].error_code) = (Outcome::Refused, Some(ErrorCode::NotReadOnly));
    }
    all[4..=6].iter_mut().for_each(|past| past.is_from_0_1_0 = true);
    all
}

async fn numbers(shell: &Shell, options: &str) -> Vec<u64> {
    let listed = shell.run(&format!("dqctl audit list --format jsonl --all {options}")).await.ok();
    let number = |query: &Value| query["params"][0].as_str().unwrap().parse().unwrap();
    json_lines(&listed).iter().map(number).collect()
}

async fn each_new_filter_finds_its_queries_among_those_of_both_releases(store: Store) {
    let (app, shell) = shop(store).await;
    app.append_to_log(examples()).await;
    let auditor = app.auditor();
    for (filter, expected, unjudged) in [
        ("column=customers.email", &[1, 0][..], json!(3)),
        ("column=SHOP.customers.EMAIL", &[1, 0], json!(3)),
        ("column=hr.customers.email", &[], json!(3)),
        ("column=customers.email&issuer=test", &[1, 0], json!(2)),
        ("column=customers.email&unjudged=true", &[5, 4, 3], json!(null)),
        ("column=customers.名前", &[8], json!(3)),
        ("column=customers.住所", &[], json!(3)),
        ("column=report.line", &[3], json!(2)),
        ("column=hr.report.line", &[], json!(3)),
        ("table=customers", &[8, 7, 6, 4, 1, 0], json!(2)),
        ("table=shop.customers", &[7, 6, 4, 1, 0], json!(2)),
        ("table=contacts", &[5, 1], json!(2)),
        ("table=customers&unjudged=true", &[5, 3], json!(null)),
        ("error=permission_denied", &[5, 2], json!(null)),
        ("error=not_read_only", &[7, 6], json!(null)),
        ("kind=export", &[5, 2], json!(null)),
        ("issuer=ci", &[5, 2], json!(null)),
        ("issuer=CI", &[], json!(null)),
        ("role=Analyst", &[], json!(null)),
    ] {
        let page = auditor.get(&format!("/v1/audit/queries?{filter}")).await.ok();
        let found = page["queries"].as_array().unwrap().iter().map(|it| it["params"][0].clone());
        assert_eq!(
            Vec::from_iter(found),
            Vec::from_iter(expected.iter().map(u8::to_string)),
            "{filter}"
        );
        assert_eq!(page["unjudged"]["queries"], unjudged, "{filter}");
        let summary = auditor.get(&format!("/v1/audit/summary?{filter}")).await.ok();
        assert_eq!(summary["unjudged"], page["unjudged"], "{filter}");
        let timeline = auditor.get(&format!("/v1/audit/timeline?{filter}")).await.ok();
        assert_eq!(timeline[0]["queries"].as_u64().unwrap_or(0), expected.len() as u64, "{filter}");
    }
    assert_eq!(auditor.get("/v1/audit/timeline").await.ok()[0]["denied"], 2);
    assert_eq!(
        numbers(&shell, "--issuer ci --kind export --error permission_denied --oldest-first").await,
        [2, 5]
    );
    shell.run("dqctl audit verify").await.ok();

    // The verifier of 0.1.0 refuses a new field inside `filter`.
    let logged = &auditor.events("log_read").await[0];
    assert_eq!(
        json!([logged["filter"], logged["extended_filter"]]),
        json!([{}, { "column": "customers.email" }])
    );
}

async fn rare_and_common_columns_are_paged_exactly_in_both_orders(store: Store) {
    const COUNT: u64 = 2700;
    let (app, shell) = shop(store).await;
    let is_old = |number: u64| number.is_multiple_of(6) || number < 2100;
    // Three queries share each time, so that batches end in the middle of one.
    let past = |number| PastQuery {
        is_from_0_1_0: is_old(number),
        ..PastQuery::numbered(number, minute(number / 3))
    };
    app.append_to_log((0..COUNT).map(past)).await;
    let those = |wanted: &dyn Fn(u64) -> bool| Vec::from_iter((0..COUNT).filter(|it| wanted(*it)));
    for (options, mut expected) in [
        ("--column orders.total", those(&|it| !is_old(it) && it % 100 != 1)),
        ("--column orders.b7", those(&|it| !is_old(it) && it % 40 == 7)),
        ("--table customers", those(&|it| it % 4 == 0)),
    ] {
        assert_eq!(
            numbers(&shell, &format!("{options} --oldest-first")).await,
            expected,
            "{options}"
        );
        expected.reverse();
        assert_eq!(numbers(&shell, options).await, expected, "{options}");
    }
    let unjudged = those(&|it| is_old(it) && it % 20 != 3).len();
    let exact = format!("{unjudged} other queries could not be judged");
    // The search columns hold no schema, which matters only for the queries that they match.
    for (command, said) in [
        ("list --column orders.none", exact.as_str()),
        ("list --column shop.orders.none", &exact),
        ("list --table shop.customers", "or more other queries could not be judged"),
        ("summary --column shop.orders.none", &exact),
    ] {
        shell.run(&format!("dqctl audit {command}")).await.ends_with(0, said);
    }
}

async fn pruning_keeps_the_search_rows_that_a_remaining_query_shares(store: Store) {
    let (app, shell) = shop(store).await;
    let later = Timestamp::from_second(Timestamp::now().as_second() + 3600).unwrap();
    let salaries = PastQuery::numbered(1, minute(0));
    app.append_to_log([
        salaries,
        PastQuery::by("kim", minute(1), 1),
        PastQuery::by("kim", later, 1),
    ])
    .await;
    let pruning = app.setup.clone().store_config("retention = '1s'");
    pruning.write_config();
    let _pruner = pruning.serve().await;
    let left = async || app.on_store("SELECT seq FROM dq_audit_queries").await.len();
    eventually("the old queries are pruned", async || (left().await == 1).then_some(())).await;
    assert_eq!(app.auditor().logged("column=customers.name").await.len(), 1);
    assert!(
        app.on_store("SELECT term FROM dq_audit_terms WHERE term LIKE '%salar%'").await.is_empty()
    );
    shell.run("dqctl audit verify").await.ok();
}

#[tokio::test]
async fn what_a_query_read_is_shown_and_exported() {
    let (app, shell) = shop(Store::Sqlite).await;
    let examples = examples();
    let shell =
        shell.with("VIEW", examples[1].query.query_id).with("OLD", examples[4].query.query_id);
    app.append_to_log(examples).await;
    let transcript = shell
        .transcript(&[
            "dqctl audit list --column customers.email",
            "dqctl audit list --oldest-first --limit 1 >/dev/null",
            "dqctl audit show $VIEW | grep -E '^(tables|reads)'",
            "dqctl audit show $OLD | grep -E '^(tables|reads)'",
            r#"dqctl audit export --format csv --column contacts.address | tr -d '\r' | grep -oE '(trace_id|"\[\{).*'"#,
            "dqctl audit list --column email",
            "dqctl audit list --error denied",
            "dqctl audit list --unjudged",
        ])
        .await;
    steady_snapshots().bind(|| insta::assert_snapshot!("reads", transcript));
}

#[tokio::test]
async fn a_proxy_that_lacks_a_filter_is_called_too_old() {
    let message = "the request's query string is not valid: unknown field `column`, expected one of `query_id`";
    let refusal = json!({ "error": { "code": "bad_request", "message": message } });
    let old = axum::Router::new()
        .fallback(async move || (reqwest::StatusCode::BAD_REQUEST, axum::Json(refusal)));
    let shell = Shell::new()
        .with("DQ_URL", crate::release::serve(old).await)
        .with("DQ_MANAGE_TOKEN", "a.b.c");
    for command in ["list", "summary", "export --format csv"] {
        shell
            .run(&format!("dqctl audit {command} --column a.b"))
            .await
            .ends_with(2, "the proxy is too old");
    }
}
