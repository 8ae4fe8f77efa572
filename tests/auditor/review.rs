//! `audit callers` and `mappings unused`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::shop;
use crate::support::manage::steady_snapshots;
use crate::support::past::PastQuery;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(a_mapping_is_unused_until_a_query_comes_through_it);

#[tokio::test]
async fn each_caller_is_compared_with_their_own_usual_day() {
    let (app, shell) = shop(Store::Sqlite).await;
    let start: Timestamp = "2021-03-01T12:00:00Z".parse().unwrap();
    let mut queries = Vec::new();
    for day in 0..10 {
        let time = start + SignedDuration::from_hours(24 * day);
        queries.push(PastQuery::by("robot", time, 50_000));
        queries.push(PastQuery::by(
            "kim",
            time,
            if day == 8 { 4000 } else { 10 + day.cast_unsigned() },
        ));
        queries.extend((day == 9).then(|| PastQuery::by("newcomer", time, 700)));
        queries.extend((day == 2).then(|| PastQuery::by("leaver", time, 900_000)));
    }
    app.append_to_log(queries).await;
    let transcript = shell
        .transcript(&[
            "dqctl audit callers --since 2021-03-08",
            "dqctl audit callers --since 2021-03-08 --sort unusual --limit 2",
            "dqctl audit callers --since 2021-02-01 --until 2021-03-04 --subject kim",
            "dqctl audit callers --sort name",
        ])
        .await;
    steady_snapshots().bind(|| insta::assert_snapshot!("callers", transcript));
    let report = app.auditor().get("/v1/audit/callers?since=2021-03-08&subject=kim").await.ok();
    assert_eq!(report["callers"][0]["busiest_day"], "2021-03-09");
    app.admin().get("/v1/audit/callers").await.error("forbidden");
}

async fn a_mapping_is_unused_until_a_query_comes_through_it(store: Store) {
    let (app, shell) = shop(store).await;
    app.on_store("UPDATE dq_mappings SET time = '2021-01-01T00:00:00Z'").await;
    let unused = async |options: &str| {
        let printed =
            shell.run(&format!("dqctl mappings unused --format json {options}")).await.ok();
        let found: Value = printed.parse().unwrap();
        let names = found["mappings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["group"], it["is_new"]]));
        (json!(Vec::from_iter(names)), found["log_begins"].is_string())
    };
    assert_eq!(
        unused("").await,
        (json!([["shop/analyst", false], ["shop/hr_reader", false]]), true)
    );
    shell.run("dqctl mappings unused").await.ends_with(0, "the log does not reach back that far");

    app.analyst().query("SELECT 1").await.ok();
    let grant = |group, role| json!({ "issuer": "test", "group": group, "source": "shop", "role": role, "note": "edited" });
    let mappings = json!([
        grant("shop/analyst", "analyst"),
        grant("shop/hr_reader", "hr_reader"),
        grant("staff", "analyst"),
        { "issuer": "test", "subject": "mal", "block": true },
    ]);
    app.admin().set_mappings(mappings).await.ok();
    let long_ago = Timestamp::now() - SignedDuration::from_hours(24 * 100);
    app.append_to_log([PastQuery::by("kim", long_ago, 1)]).await;
    assert_eq!(unused("").await, (json!([["shop/hr_reader", false], ["staff", true]]), false));
    assert_eq!(unused("--since 101d").await, (json!([["shop/hr_reader", false]]), true));
    shell.run("dqctl mappings unused --since 2999-01-01").await.ends_with(2, "in the future");
    app.admin().manage_shell().run("dqctl mappings unused").await.ends_with(4, "not an auditor");
}
