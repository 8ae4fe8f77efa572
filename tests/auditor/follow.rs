//! `list --follow`.

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{ENDLESS, shop, start_endless_query};
use crate::support::app::Setup;
use crate::support::postgres::free_port;
use crate::support::shell::Running;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(a_follower_sees_each_query_and_its_outcome_in_one_logged_read);

/// The SQL and the outcome of the next query that has one, or of the next at all.
async fn next(follower: &mut Running, even_if_running: bool) -> (String, String) {
    loop {
        let query: Value = serde_json::from_str(&follower.line().await).unwrap();
        let [sql, outcome] =
            ["sql", "outcome"].map(|field| query[field].as_str().unwrap().to_owned());
        if even_if_running || outcome != "running" {
            return (sql, outcome);
        }
    }
}

async fn a_follower_sees_each_query_and_its_outcome_in_one_logged_read(store: Store) {
    let (app, shell) = shop(store).await;
    let analyst = app.analyst();
    analyst.query("SELECT 'before'").await.ok();
    let mut follower = shell.start("dqctl audit list --follow --format json --subject analyst");
    assert_eq!(next(&mut follower, false).await, ("SELECT 'before'".into(), "ok".into()));

    let mut sent =
        Vec::from_iter((10..40).map(|at| format!("{} {at}", ["SELECT", "DROP"][at % 2])));
    for batch in sent.chunks(3) {
        join_all(batch.iter().map(|sql| analyst.query(sql))).await;
    }
    app.agent("shop", "hr_reader").query("SELECT 'another caller'").await.ok();
    let mut seen = Vec::new();
    for _ in &sent {
        seen.push(next(&mut follower, false).await.0);
    }
    sent.sort();
    seen.sort();
    assert_eq!(seen, sent);

    let endless = start_endless_query(&app).await;
    assert_eq!(next(&mut follower, true).await, (ENDLESS.into(), "running".into()));
    endless.abort();
    assert_eq!(next(&mut follower, true).await, (ENDLESS.into(), "cancelled".into()));
    let reads = app.auditor().events("log_read").await;
    let reads = Vec::from_iter(reads.iter().map(|read| &read["what"]));
    assert_eq!(reads, ["queries", "queries as they come", "events after 0"]);
}

#[tokio::test]
async fn a_follower_outlasts_a_restart_and_ends_with_the_auditors_right() {
    let setup = Setup::new().top_level(&format!("listen = '127.0.0.1:{}'", free_port()));
    let app = setup.sqlite_shop().start().await;
    let shell = app.auditor().manage_shell();
    let mut follower = shell.start("dqctl audit list --follow");
    assert!(follower.line().await.starts_with("time "));
    app.analyst().query("DROP TABLE first").await;
    assert!(follower.line().await.ends_with("DROP TABLE first"));

    app.daemon.signal(Signal::TERM);
    assert_eq!(app.daemon.wait().await, 0);
    let app = app.serve().await;
    app.analyst().query("DROP TABLE second").await;
    let line = follower.line().await;
    assert!(
        line.contains("refused (not_read_only)") && line.ends_with("DROP TABLE second"),
        "{line}"
    );

    app.admin().add_mapping(json!({ "issuer": "test", "subject": "audrey", "block": true })).await;
    let ran = follower.finish().await;
    ran.ends_with(4, "blocked");
    assert_eq!(ran.stdout, "");
}
