//! `export`, and what becomes of the text that callers wrote.

use std::collections::BTreeSet;

use dq_api::text::is_control;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{json_lines, shop, start_endless_query, wait_for_outcome};
use crate::support::manage::steady_snapshots;
use crate::support::process::eventually;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    a_feed_has_each_query_once_and_with_its_outcome,
    large_queries_among_small_ones_are_all_found_whole,
    a_feed_is_told_what_was_pruned_before_it_came
);

async fn a_feed_has_each_query_once_and_with_its_outcome(store: Store) {
    let (app, shell) = shop(store).await;
    let feed = async || {
        shell.stdout("dqctl audit export --format ocsf --position-file queries.at >> queries && dqctl audit export --position-file events.at >> events").await;
        let events = json_lines(&shell.read("queries"));
        Vec::from_iter(events.iter().map(|it| it["status_detail"].as_str().unwrap().to_owned()))
    };
    let start: Timestamp = "2021-03-01T00:00:00Z".parse().unwrap();
    app.fill_log(0..300, start, SignedDuration::from_mins(1)).await;
    assert_eq!(feed().await.len(), 300);

    app.analyst().query("DROP TABLE orders").await;
    let endless = start_endless_query(&app).await;
    app.analyst().query("SELECT 1").await.ok();
    assert_eq!(feed().await[300..], ["refused"]);
    assert_eq!(feed().await[300..], ["refused"]);
    let snapshot = shell.run("dqctl audit export --format ocsf --since 1h").await.ok();
    assert_eq!(json_lines(&snapshot).len(), 3);
    endless.abort();
    wait_for_outcome(&app, "cancelled").await;
    assert_eq!(feed().await[300..], ["refused", "cancelled", "ok"]);

    let ids = BTreeSet::from_iter(
        json_lines(&shell.read("queries")).iter().map(|it| it["metadata"]["uid"].to_string()),
    );
    assert_eq!(ids.len(), 303);
    shell.run("dqctl audit verify events").await.ok();
    shell.run("dqctl audit export --after 99999").await.ends_with(1, "before record 99999");

    let position = shell.read("events.at");
    shell
        .run("dqctl audit export --position-file events.at > /dev/full")
        .await
        .ends_with(1, "cannot write");
    assert_eq!(shell.read("events.at"), position);
}

async fn a_feed_is_told_what_was_pruned_before_it_came(store: Store) {
    let (app, _) = shop(store).await;
    app.analyst().query("SELECT 1").await.ok();
    let shell = app.auditor().manage_shell();
    let note = shell.run("dqctl audit export --format csv --after 0").await.stderr;
    let after: u64 = note.trim().rsplit(' ').next().unwrap().parse().unwrap();
    shell.run("dqctl audit verify").await.ok();
    app.analyst().query("SELECT 2").await.ok();

    let pruning = app.setup.clone().store_config("retention = '1s'");
    pruning.write_config();
    let pruner = pruning.serve().await;
    let left = "SELECT seq FROM dq_audit_queries";
    eventually("it is pruned", async || app.on_store(left).await.is_empty().then_some(())).await;
    drop(pruner);
    for format in ["jsonl", "csv", "ocsf"] {
        let ran = shell.run(&format!("dqctl audit export --format {format} --after {after}")).await;
        ran.ends_with(1, &format!("records {} to ", after + 1));
        assert_eq!(ran.stdout, "");
        let resumed = ran.stderr.trim().rsplit(' ').next().unwrap();
        shell.run(&format!("dqctl audit export --format {format} --after {resumed}")).await.ok();
    }
    assert!(shell.stdout("dqctl audit verify").await.contains("has been pruned"));
}

#[tokio::test]
async fn a_callers_text_is_never_a_formula_or_a_control_code() {
    let (app, shell) = shop(Store::Sqlite).await;
    let codes = "\u{1b}]0;title\u{7}\u{9b}2J\r\u{7f}\u{202e}\0";
    let hostile = format!("=cmd|' /C calc'!A0{codes}");
    let claims = json!({ "sub": hostile, "email": "+1@x", "email_verified": true, "azp": "@x", "groups": ["shop/analyst"] });
    let request = json!({ "sql": hostile, "params": [codes], "reason": format!("-2+3{codes}"), "session": "\t=1", "role": hostile });
    let id = app
        .actor(claims.clone())
        .post("/v1/query", request)
        .await
        .error("no_mapping")
        .query_id
        .unwrap();
    app.actor(claims).query("SELECT * FROM \"=\u{1b}[2J\u{9b}\"").await;

    let show = format!("show {id}");
    for command in [
        "list",
        "list --format json",
        "list --format jsonl",
        "list --format csv",
        &show,
        &format!("{show} --format json"),
        "summary",
        "summary --format json",
        "export",
        "export --format csv",
        "export --format ocsf",
    ] {
        let printed = shell.run(&format!("dqctl audit {command}")).await.ok().replace("\r\n", "\n");
        assert!(printed.contains("calc"), "{command}");
        assert!(
            !printed.contains(|it| is_control(it) && it != '\n' && it != '\t'),
            "{command}: {printed:?}"
        );
    }
    let csv = shell.run("dqctl audit export --format csv").await.ok();
    for cell in [r#","'=cmd|"#, r#","'+1@x","#, r#","'@x","#, r#","'-2+3"#, ",\"'\t=1\","] {
        assert!(csv.contains(cell), "{cell}: {csv}");
    }
    assert!(!csv.contains(",=") && !csv.contains(",\"="), "{csv}");
    let exact = shell.stdout(&format!("dqctl audit {show} --format json")).await;
    assert_eq!(serde_json::from_str::<Value>(&exact).unwrap()["sql"], hostile);
    shell.run("dqctl audit export | dqctl audit verify -").await.ok();
}

#[tokio::test]
async fn csv_has_every_field_and_ocsf_has_the_schemas_names() {
    let (app, shell) = shop(Store::Sqlite).await;
    let ana = app.actor(json!({ "email": "ana@example.com", "email_verified": true, "azp": "cli", "groups": ["shop/analyst"] }));
    ana.post("/v1/query", json!({ "sql": "SELECT id\nFROM orders WHERE id = ?", "params": ["1"], "reason": "why, then", "session": "s" })).await.ok();
    ana.post(
        "/v1/query",
        json!({ "sql": format!("DROP {}", "x".repeat(5000)), "params": ["y".repeat(5000)] }),
    )
    .await;

    let csv = shell.run("dqctl audit export --format csv").await.ok();
    let header: Vec<&str> =
        csv.trim_start_matches('\u{FEFF}').lines().next().unwrap().split(',').collect();
    for logged in app.auditor().logged("").await {
        assert!(
            logged.as_object().unwrap().keys().all(|field| header.contains(&field.as_str())),
            "{logged}"
        );
    }
    let cells = r#",shop,analyst,"SELECT id
FROM orders WHERE id = ?","[""1""]","why, then",s,"[""orders""]",ok,,,1,"#;
    assert!(csv.contains(cells), "{csv}");

    let mut event =
        json_lines(&shell.run("dqctl audit export --format ocsf --outcome ok").await.ok())
            .remove(0);
    for varying in ["/time", "/duration", "/query_info/bytes", "/metadata/product/version"] {
        assert!(!event.pointer_mut(varying).unwrap().take().is_null());
    }
    steady_snapshots()
        .bind(|| insta::assert_snapshot!("ocsf", serde_json::to_string_pretty(&event).unwrap()));
    shell.run("dqctl audit export --table orders").await.ends_with(2, "a filter would break");
}

async fn large_queries_among_small_ones_are_all_found_whole(store: Store) {
    let (app, shell) = shop(store).await;
    let sizes = [1, 600_000, 2, 700_000, 800_000, 3];
    for size in sizes {
        let request = json!({ "sql": "SELECT length(?)", "params": ["x".repeat(size)] });
        app.analyst().post("/v1/query", request).await.ok();
    }
    let size_in = |query: &Value| query["params"][0].as_str().unwrap().len();
    assert_eq!(Vec::from_iter(app.auditor().logged("").await.iter().rev().map(size_in)), sizes);
    let fed = json_lines(&shell.run("dqctl audit export --format ocsf --after 0").await.ok());
    // OCSF limits a string's length, so the rest of a long one follows in pieces.
    let size_with_overflow = |event: &Value| {
        let pieces = event["unmapped"]["overflow"]["/unmapped/params/0"].as_array();
        let rest = pieces.into_iter().flatten().map(|piece| piece.as_str().unwrap().len());
        size_in(&event["unmapped"]) + rest.sum::<usize>()
    };
    assert_eq!(Vec::from_iter(fed.iter().map(size_with_overflow)), sizes);
}
