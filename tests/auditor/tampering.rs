//! `verify`, after someone has written to the store.

use dq_api::Revision;
use dq_api::audit::{Head, Record};
use dq_api::mapping::Mappings;
use serde_json::json;

use super::shop;
use crate::support::app::TestApp;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    each_kind_of_tampering_is_found_at_its_first_record,
    a_read_that_was_hidden_from_searches_is_found,
    a_damaged_record_is_marked_and_hides_no_other,
    a_cut_tail_shows_until_the_auditor_accepts_a_restore
);

const TABLES: [&str; 3] = ["dq_audit_events", "dq_audit_queries", "dq_audit_tables"];

/// Records 4 to 8 are a query, its outcome, a refusal, another query and its outcome.
async fn run_queries(app: &TestApp) {
    for sql in ["SELECT * FROM orders", "DROP TABLE orders", "SELECT * FROM customers"] {
        app.analyst().query(sql).await;
    }
}

/// An edit of record 4 by someone who also fixes every hash after it, but lacks the key.
fn rechained(records: &[Record]) -> String {
    let mut head: Head = records[2].head();
    let updates = records[3..8].iter().map(|record| {
        let (event, prev) = (record.event.replace("* FROM orders", "1"), head.hash);
        head = head.extended_by(&event);
        format!("UPDATE dq_audit_events SET event = '{event}', prev = '{prev}', hash = '{}' WHERE seq = {};", head.hash, head.seq)
    });
    updates.collect()
}

async fn each_kind_of_tampering_is_found_at_its_first_record(store: Store) {
    let (app, shell) = shop(store).await;
    run_queries(&app).await;
    let records = app.auditor().records().await;
    shell.run("dqctl audit verify").await.ok();
    let seen = records.len() as u64 + 1;
    let queries = |change: &str| format!("UPDATE dq_audit_queries SET {change} WHERE seq = 4");
    let copy_of_query = |seq: i64| {
        format!(
            "INSERT INTO dq_audit_queries (seq, query_id, time_us, subject, email, source, role, session, outcome, finish_seq) SELECT {seq}, query_id, time_us, subject, email, source, role, session, outcome, finish_seq FROM dq_audit_queries WHERE seq = 4"
        )
    };
    let prefix = |through: u64| {
        TABLES.map(|table| format!("DELETE FROM {table} WHERE seq <= {through}")).join(";")
    };
    let cases = [
        (4, "UPDATE dq_audit_events SET event = replace(event, 'orders', 'nothing') WHERE seq = 4".into()),
        (4, rechained(&records)),
        (6, "DELETE FROM dq_audit_events WHERE seq = 6; DELETE FROM dq_audit_queries WHERE seq = 6; DELETE FROM dq_audit_tables WHERE seq = 6".into()),
        (2, "UPDATE dq_audit_events SET seq = -seq WHERE seq IN (2, 3); UPDATE dq_audit_events SET seq = 5 + seq WHERE seq < 0".into()),
        (4, "UPDATE dq_audit_events SET signature = 'ff' WHERE seq = 4".into()),
        (1, prefix(3)),
        (1, prefix(seen)),
        (4, queries("subject = 'someone else'")),
        (4, queries("time_us = 1")),
        (4, queries("session = 'invented'")),
        (4, queries("outcome = 'refused'")),
        (4, queries("outcome = 'running', finish_seq = NULL")),
        (4, queries("finish_seq = 8")),
        (4, queries("error_code = 'timeout'")),
        (4, queries("profile = 'other'")),
        (4, queries("profile = (SELECT profile FROM dq_audit_queries WHERE seq = 7)")),
        (6, "UPDATE dq_audit_queries SET error_code = NULL WHERE seq = 6".into()),
        (4, "DELETE FROM dq_audit_queries WHERE seq = 4".into()),
        (4, "DELETE FROM dq_audit_tables WHERE seq = 4".into()),
        (4, "UPDATE dq_audit_tables SET name = 'other' WHERE seq = 4".into()),
        (4, "UPDATE dq_audit_tables SET name = 'orders·orders' WHERE seq = 4".into()),
        (4, "UPDATE dq_audit_tables SET time_us = 1 WHERE seq = 4".into()),
        (4, "INSERT INTO dq_audit_tables (seq, name, time_us) SELECT 4, 'salaries', time_us FROM dq_audit_queries WHERE seq = 4".into()),
        (4, "INSERT INTO dq_audit_tables (seq, name, time_us) VALUES (4, 'salaries', 1)".into()),
        (2, "INSERT INTO dq_audit_tables (seq, name, time_us) VALUES (2, 'salaries', 1)".into()),
        (3, copy_of_query(3)),
        (5, copy_of_query(5)),
        (1, format!("{}; INSERT INTO dq_audit_events (seq, prev, hash, event) SELECT -1, prev, hash, event FROM dq_audit_events WHERE seq = 4", copy_of_query(-1))),
    ];
    app.on_store(
        &TABLES
            .map(|table| format!("CREATE TABLE kept_{table} AS SELECT * FROM {table}"))
            .join(";"),
    )
    .await;
    let undo = TABLES.map(|table| format!("DELETE FROM {table} WHERE seq <= {seen}; INSERT INTO {table} SELECT * FROM kept_{table}"));
    for (first_bad, tampering) in cases {
        app.on_store(&tampering).await;
        let ran = shell.run("dqctl audit verify").await;
        let named = format!("the log is broken at record {first_bad}:");
        assert!(ran.status == 1 && ran.stderr.contains(&named), "{tampering}\n{ran}");
        assert_eq!(
            app.auditor().post("/v1/audit/verify", json!({})).await.ok()["seq"],
            first_bad,
            "{tampering}"
        );
        app.on_store(&undo.join(";")).await;
    }
    shell.run("dqctl audit verify").await.ok();

    app.on_store("INSERT INTO dq_mappings SELECT 2, time, actor, difference, replace(mappings, 'shop/analyst', 'mine') FROM dq_mappings").await;
    shell
        .run("dqctl audit verify")
        .await
        .ends_with(1, "record 3: the mappings in force, revision 2,");
    app.on_store(&format!("DELETE FROM dq_mappings WHERE revision = 2; {}", copy_of_query(99_999)))
        .await;
    shell.run("dqctl audit verify").await.ends_with(1, "search rows that belong to no query");
}

async fn a_cut_tail_shows_until_the_auditor_accepts_a_restore(store: Store) {
    let listen = format!("listen = '127.0.0.1:{}'", crate::support::postgres::free_port());
    let app = crate::support::app::Setup::new()
        .top_level(&listen)
        .sqlite_shop()
        .store(store)
        .start()
        .await;
    let shell = app.auditor().manage_shell();
    run_queries(&app).await;
    shell.run("dqctl audit verify").await.ok();
    app.on_store(&TABLES.map(|table| format!("DELETE FROM {table} WHERE seq > 3")).join(";")).await;
    shell
        .run("dqctl audit verify")
        .await
        .ends_with(1, "record 4: it is missing: the log once reached record 9");

    let setup = app.setup.clone();
    drop(app);
    let app = setup.serve().await;
    shell.run("dqctl audit verify").await.ends_with(1, "the log once reached record 9");
    run_queries(&app).await;
    shell
        .run("dqctl audit verify")
        .await
        .ends_with(1, "record 9: the log up to here is not the one that was seen before");
    assert!(
        app.auditor().manage_shell().stdout("dqctl audit verify").await.contains("would not show")
    );

    shell.stdout("dqctl audit verify --reset").await;
    assert!(shell.stdout("dqctl audit verify").await.contains("goes on from the head seen before"));
}

#[tokio::test]
async fn an_outcome_that_was_invented_for_a_query_that_has_none_is_found() {
    let (app, shell) = shop(Store::Sqlite).await;
    app.fill_log(7..8, "2021-03-01T00:00:00Z".parse().unwrap(), jiff::SignedDuration::ZERO).await;
    shell.run("dqctl audit verify").await.ok();
    app.on_store("UPDATE dq_audit_queries SET outcome = 'ok', finish_seq = 99999").await;
    shell
        .run("dqctl audit verify")
        .await
        .ends_with(1, "record 4: its search columns name an outcome");
}

#[tokio::test]
async fn a_query_under_forged_mappings_shows_after_they_are_gone_until_it_is_accepted() {
    let (app, shell) = shop(Store::Sqlite).await;
    let read = async || {
        serde_json::from_value::<Mappings>(app.admin().get("/v1/mappings").await.ok()).unwrap()
    };
    let (honest, verified) = (read().await, app.auditor().verify_log().await.unwrap());
    app.on_store("INSERT INTO dq_mappings SELECT 2, time, actor, difference, replace(mappings, 'shop/analyst', 'mine') FROM dq_mappings").await;
    let forged = read().await;
    let moved_on = Mappings { revision: Revision(3), ..forged.clone() };
    verified.clone().with_mappings(&forged, &moved_on).unwrap_err();
    verified.with_mappings(&honest, &moved_on).unwrap();

    app.actor(json!({ "groups": ["mine"] })).query("SELECT 1").await.ok();
    app.on_store("DELETE FROM dq_mappings WHERE revision = 2").await;
    let ran = shell.run("dqctl audit verify").await;
    assert!(ran.status == 1 && ran.stderr.contains("record 5: its query ran under"), "{ran}");
    shell.stdout(ran.stderr.split('`').nth(1).unwrap()).await;
    shell.stdout("dqctl audit verify").await;
}

/// A query without a profile passes for one of release 0.1.0, which no search by column finds.
async fn a_read_that_was_hidden_from_searches_is_found(store: Store) {
    let (app, shell) = shop(store).await;
    app.fill_log(8..9, "2021-03-01T00:00:00Z".parse().unwrap(), jiff::SignedDuration::ZERO).await;
    app.on_store("CREATE TABLE kept AS SELECT * FROM dq_audit_terms").await;
    let undo = "DELETE FROM dq_audit_terms; INSERT INTO dq_audit_terms SELECT * FROM kept; \
        UPDATE dq_audit_queries SET profile = (SELECT min(profile) FROM kept)";
    for tampering in [
        "UPDATE dq_audit_queries SET profile = ''",
        "DELETE FROM dq_audit_terms WHERE term = 'column:customers.email'",
        "UPDATE dq_audit_terms SET term = 'column:customers.email·column:customers.id' WHERE term = 'column:customers.email'",
    ] {
        assert_eq!(app.auditor().logged("column=customers.email").await.len(), 1);
        shell.run("dqctl audit verify").await.ok();
        app.on_store(tampering).await;
        assert!(app.auditor().logged("column=customers.email").await.is_empty());
        shell.run("dqctl audit verify").await.ends_with(1, "record 4: its search columns");
        app.on_store(undo).await;
    }
}

async fn a_damaged_record_is_marked_and_hides_no_other(store: Store) {
    let not_json = store.pick("CAST(x'7bff' AS TEXT)", "'{'");
    let (app, shell) = shop(store).await;
    run_queries(&app).await;
    app.auditor().finished(3).await;
    app.on_store(&format!("UPDATE dq_audit_events SET event = {not_json} WHERE seq IN (4, 8)"))
        .await;
    let listed = app.auditor().logged("").await;
    let told = listed.iter().map(|it| json!([it["sql"], it["outcome"], it["damaged"].is_string()]));
    let expected = json!([
        ["SELECT * FROM customers", "unknown", true],
        ["DROP TABLE orders", "refused", false],
        ["-- record 4 of the log is damaged", "unknown", true],
    ]);
    assert_eq!(json!(Vec::from_iter(told)), expected);
    for command in ["list", "export --format csv", "export --format ocsf --after 0"] {
        let ran = shell.run(&format!("dqctl audit {command}")).await;
        ran.ends_with(5, "record 4 is damaged");
        assert!(
            ran.stdout.contains("DROP TABLE orders") && ran.stdout.contains("is damaged"),
            "{ran}"
        );
    }
    shell.run("dqctl audit summary").await.ends_with(5, "2 queries have a damaged record");
    let show = format!("dqctl audit show {}", listed[0]["query_id"]);
    shell.run(&show).await.ends_with(5, "is damaged");
    // A feed fails once, and then goes on.
    let feed = "dqctl audit export --format ocsf --position-file position";
    shell.run(feed).await.ends_with(5, "record 4 is damaged");
    assert_eq!(shell.run(feed).await.ok(), "");
    shell.run("dqctl audit callers").await.ends_with(0, "damaged records are left out (2)");
}
