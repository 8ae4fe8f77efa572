//! Who may reveal, what `dqctl reveal` reads and prints, and the limits on it.

use serde_json::json;

use super::postgres::Postgres;
use super::reveal::{WHY, asking};
use super::{Fixture, Shop, assert_no_fragment};
use crate::support::postgres::execute;
use crate::support::process::eventually;

const UNKNOWN: &str = "email_0123456789abcdef";

#[tokio::test]
async fn only_a_listed_person_with_a_manage_token_and_a_reason_reveals() {
    let other = "[sources.hr]\nurl = 'postgres://localhost/hr'\n[sources.hr.roles.a]\n\
                 [sources.hr.reveal]\nwho = [{ issuer = 'test', group = 'hr' }]\nuser = 'b'";
    let Shop { app, analyst, database: _database } =
        Shop::revealing(Postgres::create().await, other).await;
    let email = analyst.query("SELECT email FROM customers WHERE id = 1").await.rows()[0].take();
    let lookup = json!({ "source": "shop", "reason": "x", "domain": "email", "value": "zq7x" });
    let calls = [("/v1/reveal", asking(email)), ("/v1/pseudonym", lookup.clone())];
    let of_hr = app.actor(json!({ "aud": "dq-manage", "groups": ["hr"] }));
    let with_query_token = app.actor(json!({ "groups": ["support", "shop/analyst"] }));
    for (route, body) in &calls {
        for refused in [&app.admin(), &app.auditor(), &with_query_token, &of_hr] {
            refused.post(route, body.clone()).await.error("forbidden");
        }
        let mut body = body.clone();
        body["reason"] = json!(" \u{200b}");
        app.revealer().post(route, body).await.error("bad_request");
    }
    for (field, wrong) in
        [("domain", json!("zq7x")), ("value", json!(41112222)), ("zq7x", json!(1))]
    {
        let mut body = lookup.clone();
        body[field] = wrong;
        let reply = app.revealer().post("/v1/pseudonym", body).await;
        assert_no_fragment(&reply.error("bad_request").to_string(), field);
    }
    let too_many: Vec<_> = (0..=50_000).map(|it| format!("email_{it:016x}")).collect();
    app.revealer().post("/v1/reveal", asking(json!(too_many))).await.error("too_large");
    app.admin().add_mapping(json!({ "issuer": "test", "subject": "sam", "block": true })).await;
    for (route, body) in calls {
        assert!(
            app.revealer().post(route, body).await.error("forbidden").message.contains("blocked")
        );
    }

    let auditor = app.auditor();
    let refusals = auditor.events("access_refused").await;
    assert_eq!((refusals.len(), &refusals[3]["action"]), (16, &json!("reveal pseudonyms of shop")));
    assert!(auditor.events("reveal_requested").await.is_empty());
    assert!(auditor.events("pseudonym_requested").await.is_empty());
    assert_eq!(auditor.events("proxy_started").await[0]["revealers"]["hr"][0]["group"], "hr");
}

#[tokio::test]
async fn the_answer_keeps_its_format_and_its_unknown_pseudonyms() {
    let Shop { app, analyst, database } = Shop::revealing(Postgres::create().await, "").await;
    database.execute(r#"UPDATE customers SET email = E'=a|"b",\n\x1b*' WHERE id = 1"#).await;
    let rows = analyst.query("SELECT email FROM customers WHERE id = 1").await.rows();
    let (known, sam) = (rows[0][0].as_str().unwrap(), app.revealer().manage_shell());
    for (input, arguments, expected) in [
        ("§ and ¶.", "<a", "=a|\"b\",\\n\\u{1b}* and ¶."),
        ("| § | ¶ |", "- <a", "| =a\\|\"b\",<br>\\u{1b}\\* | ¶ |"),
        ("\u{FEFF}a,b\r\n§,¶\r\n", "a", "\u{FEFF}a,b\r\n\"'=a|\"\"b\"\",\n\x1b*\",¶\r\n"),
        ("§ ¶", "a.CSV --exact", "\"=a|\"\"b\"\",\n\x1b* ¶\""),
        ("[\"§\"]\n[\"¶\"]\n", "<a", "[\"=a|\\\"b\\\",\\n\\u001b*\"]\n[\"¶\"]\n"),
        ("[\"§ ¶\"]", "a.CSV --format text", "[\"=a|\"b\",\\n\\u{1b}* ¶\"]"),
    ] {
        for name in ["a", "a.CSV"] {
            sam.write(name, input.replace('§', known).replace('¶', UNKNOWN));
        }
        let ran = sam.run(&format!("dqctl reveal {arguments} {WHY}")).await;
        assert!(ran.stderr.starts_with("note: 1 unknown") && ran.stderr.contains(UNKNOWN), "{ran}");
        assert_eq!(ran.ok(), expected.replace('¶', UNKNOWN));
    }
    let ran = sam.run(&format!("printf 'caf\\351' | dqctl reveal {WHY}")).await;
    ran.ends_with(2, "standard input: line 1 is not valid UTF-8");
    let ran = sam.run(&format!("printf 'zq7x\\0' | dqctl pseudonym - --domain email {WHY}")).await;
    ran.ends_with(1, "withheld");
    assert!(!app.daemon.output().contains("0x00"));
    database.execute("DROP SCHEMA dq_reveal_shop CASCADE").await;
    sam.run(&format!("dqctl reveal a {WHY}")).await.ends_with(4, "`dq-proxy masks script`");
}

#[tokio::test]
async fn ten_thousand_pseudonyms_take_one_scan_of_each_column_whatever_the_roles_limits() {
    let database = Postgres::create().await;
    let more_rows =
        "INSERT INTO customers (id, email) SELECT n, n || '@x' FROM generate_series(5, 10001) n;
        ALTER TABLE customers ENABLE ROW LEVEL SECURITY;
        CREATE POLICY few ON customers TO ANALYST USING (id < 3)";
    database.execute(more_rows).await;
    let limits = "limits = { max_rows = 1, max_cost = 1, timeout = '1ms', rows_per_day = 1 }";
    let Shop { app, database, .. } = Shop::revealing(database, limits).await;
    let all = "SELECT DISTINCT pseudonym FROM dq_reveal_shop.pseudonyms WHERE domain = 'email' AND value <> ''";
    // A session reports its counts when it ends, so each has ended before they are read.
    let scans = async || {
        let others = "SELECT FROM pg_stat_activity WHERE datname = current_database() \
                      AND pid <> pg_backend_pid() AND backend_type = 'client backend'";
        eventually("the sessions end", async || {
            database.execute(others).await.is_empty().then_some(())
        })
        .await;
        let counts = "SELECT seq_scan + idx_scan FROM pg_stat_user_tables WHERE schemaname = 'public' ORDER BY relname";
        let counts = database.execute(counts).await.concat().into_iter().flatten();
        counts.map(|count| count.parse().unwrap()).collect::<Vec<u32>>()
    };
    let pseudonyms = json!(database.execute(all).await.concat());
    let before = scans().await;
    let reply = app.revealer().post("/v1/reveal", asking(pseudonyms)).await.ok();
    assert_eq!(
        (reply["values"].as_object().unwrap().len(), &reply["unknown"]),
        (10_000, &json!([]))
    );
    assert_eq!(scans().await, [before[0] + 1, before[1] + 1]);
}

#[tokio::test]
async fn a_reveal_is_logged_while_it_waits_and_only_a_few_run_at_once() {
    let Shop { app, database, .. } = Shop::revealing(Postgres::create().await, "").await;
    let mut locker = database.database.connect().await;
    execute(&mut locker, "BEGIN; LOCK customers").await;
    let reveal = |name: &str| {
        let person = app.actor(json!({ "sub": name, "aud": "dq-manage", "groups": ["support"] }));
        tokio::spawn(async move { person.post("/v1/reveal", asking(json!([UNKNOWN]))).await })
    };
    let running = ["sam", "sam", "sue", "sid"].map(reveal);
    let logged = async || app.auditor().events("reveal_requested").await.len();
    eventually("all are logged", async || (logged().await == 4).then_some(())).await;
    for (refused, limit) in
        ["sam", "sol"].map(reveal).into_iter().zip(["as it may, 2", "4 reveals"])
    {
        assert!(refused.await.unwrap().error("busy").message.contains(limit));
    }
    drop(locker);
    for reveal in running {
        reveal.await.unwrap().ok();
    }
}
