//! A number or a list for auditors is either complete, or says what it leaves out.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::shop;
use super::visitor::Visitor;
use crate::support::actor::Reply;
use crate::support::app::Setup;
use crate::support::past::{PastQuery, read};
use crate::support::store::{Store, on_both_stores};

on_both_stores!(refusals_that_were_only_counted_are_shown);

fn rows(page: &Reply) -> usize {
    page.text.matches("<td class=\"when\"").count()
}

#[tokio::test]
async fn the_chart_counts_what_the_list_shows() {
    let app = shop().await;
    let start: Timestamp = "2021-03-01T00:00:00Z".parse().unwrap();
    let past = |number: u64| {
        let mut past =
            PastQuery::by("kim", start + SignedDuration::from_mins(5 * number.cast_signed()), 1);
        past.query.session = Some(if number < 3 { "Run-A" } else { "run-a" }.into());
        past
    };
    app.append_to_log((0..40).map(past)).await;
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    let week = auditor.get("queries?since=2021-03-01T01:00:00Z&until=2021-03-08").await;
    week.says(200, "A date means its start, so that day is left out");
    let first_bar = auditor.get(&week.link("<title>2021-03-01 01:00: 24 queries")).await;
    assert_eq!(rows(first_bar.says(200, "24 queries 0 refused 5 minutes to a bar")), 24);
    assert_eq!(
        rows(auditor.get("queries?session=Run-A").await.says(200, "3 queries 0 refused")),
        3
    );
}

async fn refusals_that_were_only_counted_are_shown(store: Store) {
    let app = Setup::new()
        .store(store)
        .sqlite_shop()
        .config("[limits]\nqueries_per_minute = 1")
        .start()
        .await;
    for _ in 0..90 {
        app.analyst().query("DELETE FROM orders").await;
    }
    let listed = app.auditor().logged("").await.len();
    assert!(listed < 90);
    let counted = format!("only counted, with no record of their callers: {} as busy", 90 - listed);
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    auditor
        .get("queries?since=1h")
        .await
        .says(200, &format!("{listed} refused"))
        .says(200, &counted);
    for unaffected in ["until=1h", "outcome=ok", "error=not_read_only"] {
        assert!(!auditor.get(&format!("queries?{unaffected}")).await.text.contains("only counted"));
    }
    for command in ["summary", "list --outcome refused"] {
        app.auditor()
            .manage_shell()
            .run(&format!("dqctl audit {command}"))
            .await
            .ends_with(0, &counted);
    }
}

#[tokio::test]
async fn a_search_by_column_links_to_what_it_cannot_judge_and_a_query_shows_its_reads() {
    let app = shop().await;
    let (mut seen, mut old) =
        (PastQuery::by("kim", Timestamp::now(), 1), PastQuery::by("old", Timestamp::now(), 1));
    seen.query.reads = vec![read("shop.customers", &["<b>", "email"], &["shop.contacts"])];
    seen.query.reads[0].masked = vec!["email".into()];
    old.is_from_0_1_0 = true;
    app.append_to_log([seen, old]).await;
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    let found = auditor.get("queries?column=customers.email").await;
    assert_eq!(rows(found.says(200, "1 other query could not be judged").says(200, "kim")), 1);
    let detail = auditor.get(&found.link("<time")).await;
    detail.says(200, "What it read shop.customers <b> , email masked through shop.contacts");
    assert!(!detail.text.contains("<b>") && !detail.text.contains("incomplete"));
    let others = auditor.get(&found.link("Show those")).await;
    auditor
        .get(&others.link("<time"))
        .await
        .says(200, "By old")
        .says(200, "This list is incomplete");
}

#[tokio::test]
async fn a_row_shows_a_denial_the_end_of_a_comment_the_reason_and_an_unverified_email() {
    let app = shop().await;
    let caller = |sub, verified| {
        app.actor(json!({ "sub": sub, "email": "kim@example.com", "email_verified": verified, "groups": ["shop/analyst"] }))
    };
    let request = json!({ "sql": "SELECT 1 -- all\nFROM salaries", "reason": "ticket <7>" });
    caller("mal", false).post("/v1/query", request).await.error("permission_denied");
    caller("kim", true).query("SELECT typo FROM orders").await.error("query_error");
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    let page = auditor.get("queries?email=kim@example.com").await;
    page.says(200, "2 queries 0 refused 1 denied").says(200, "mal test email not verified");
    page.says(200, "SELECT 1 -- all ↵ FROM salaries ticket <7> denied permission_denied");
    assert_eq!(page.text.matches("email not verified").count(), 1);
    assert_eq!(rows(auditor.get("queries?error=permission_denied").await.says(200, "1 denied")), 1);
    let listed =
        app.auditor().manage_shell().stdout("dqctl audit list --email kim@example.com").await;
    assert!(
        listed.contains("mal (email not verified)") && listed.contains("-- all ↵ FROM"),
        "{listed}"
    );
}

#[tokio::test]
async fn a_damaged_record_is_marked_in_the_list_and_the_export_and_can_be_opened() {
    let app = shop().await;
    for sql in ["DROP TABLE first", "DROP TABLE second", "DROP TABLE third"] {
        app.analyst().query(sql).await.error("not_read_only");
    }
    app.on_store("UPDATE dq_audit_events SET event = '<b>torn' WHERE seq = 5").await;
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    let (page, csv) = (auditor.get("queries").await, auditor.get("export?format=csv").await);
    for words in ["DROP TABLE first", "record 5 is damaged", "DROP TABLE third"] {
        page.says(200, words);
        assert!(csv.text.contains(words), "{}", csv.text);
    }
    let form = auditor.get("integrity").await.fields();
    let verdict = auditor.post("integrity", &form).await;
    let record = auditor.get(&verdict.link("Show record 5")).await;
    assert!(!record.says(200, "<b>torn").text.contains("<b>"));
    Visitor::signed_in(&app.admin()).await.get("record?seq=5").await.says(403, "not an auditor");
}

#[tokio::test]
async fn a_log_that_was_cut_while_serving_is_called_broken() {
    let app = shop().await;
    app.analyst().query("DROP TABLE orders").await.error("not_read_only");
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    let form = auditor.get("integrity").await.fields();
    let cut = ["events", "queries", "tables"]
        .map(|it| format!("DELETE FROM dq_audit_{it} WHERE seq > 3"));
    app.on_store(&cut.join(";")).await;
    let page = auditor.post("integrity", &form).await;
    page.says(200, "The log is broken at record 4: it is missing");
    assert!(!page.words().to_lowercase().contains("again later"));
    app.auditor().manage_shell().run("dqctl audit verify").await.ends_with(1, "broken at record 4");
}
