//! Who may request a role, and how they learn of it.

use futures_util::future::join_all;
use serde_json::json;

use super::{SALARIES, personal_mappings, shop};
use crate::support::app::Setup;
use crate::support::postgres::Database;

const COMMAND: &str = r#"`dqctl request --source shop --role hr_reader --for 1h --reason "WHY"`"#;

#[tokio::test]
async fn a_refusal_names_the_command_only_to_those_who_may_use_it() {
    let app = shop().start().await;
    let ana = app.ana();
    ana.dq(&["query", SALARIES]).await.ends_with(4, COMMAND);
    ana.dq(&["query", SALARIES, "--role", "hr_reader"]).await.ends_with(4, COMMAND);
    ana.dq(&["schema", "salaries"]).await.ends_with(2, COMMAND);
    let guest = app.actor(json!({ "groups": ["guests"], "amr": ["pwd", "mfa"] }));
    guest.dq(&["query", SALARIES]).await.ends_with(4, COMMAND);
    guest.dq(&["whoami"]).await.ends_with(4, COMMAND);

    for ran in [
        ana.dq(&["query", "SELECT * FROM ordrs"]).await,
        ana.dq(&["query", "SELECT 1 FROM salaries, customers"]).await,
        app.agent("shop", "sales").dq(&["query", SALARIES]).await,
        app.actor(json!({ "groups": ["guests"] })).dq(&["query", SALARIES]).await,
    ] {
        assert!(ran.status != 0 && !ran.stderr.contains("dqctl request"), "{ran}");
    }
}

#[tokio::test]
async fn a_table_that_postgresql_denies_leads_to_the_command() {
    let database = Database::shop().await;
    let rules = "[sources.shop.roles.hr_reader.requests]\nmax = '30m'\n\
                 from = [{ issuer = 'test', group = 'shop/analyst' }]";
    let app = Setup::new().postgres_shop(&database).config(rules).start().await;
    let refused = app.ana().dq(&["query", "SELECT * FROM hr.salaries"]).await;
    refused.ends_with(4, &COMMAND.replace("1h", "30m"));
}

#[tokio::test]
async fn a_request_outside_the_rules_is_refused_and_logged() {
    let app = shop().start().await;
    let analyst = |subject| app.actor(json!({ "sub": subject, "groups": ["shop/analyst"] }));
    let holder = app.actor(json!({ "groups": ["shop/analyst", "shop/hr_reader"] }));
    let manager = app.actor(json!({ "aud": "dq-manage", "groups": ["shop/analyst"] }));
    app.admin().add_mapping(json!({ "issuer": "test", "subject": "bob", "block": true })).await;
    let cases = [
        (app.ana(), json!({ "role": "analyst" }), "forbidden", "may not request"),
        (app.ana(), json!({ "source": "nowhere" }), "forbidden", "may not request"),
        (app.agent("shop", "sales"), json!({}), "forbidden", "may not request"),
        (app.ana(), json!({ "duration_seconds": 8 * 3600 + 1 }), "bad_request", "1s to 8h"),
        (app.ana(), json!({ "duration_seconds": u64::MAX }), "bad_request", "1s to 8h"),
        (app.ana(), json!({ "duration_seconds": 0 }), "bad_request", "1s to 8h"),
        (app.ana(), json!({ "reason": " \u{200B}\n" }), "bad_request", "empty"),
        (app.ana(), json!({ "reason": "a".repeat(2049) }), "bad_request", "2048"),
        (analyst("padded "), json!({}), "bad_request", "white space"),
        (analyst("bob"), json!({}), "forbidden", "blocked"),
        (holder, json!({}), "conflict", "already has"),
        (manager, json!({}), "forbidden", "manage token"),
    ];
    for (caller, changes, code, cause) in &cases {
        let error = caller.ask(changes.clone()).await.error(code);
        assert!(error.message.contains(cause), "{changes}: {error}");
    }
    assert_eq!(app.auditor().events("access_refused").await.len(), cases.len());
    app.ana().ask(json!({ "subject": "other" })).await.error("bad_request");
    assert!(app.auditor().events("request_opened").await.is_empty());
}

#[tokio::test]
async fn the_mapping_keeps_the_claims_that_let_its_subject_ask() {
    let app = shop().start().await;
    let guest = |amr| app.actor(json!({ "sub": "gus", "groups": ["guests"], "amr": amr }));
    let id = guest("mfa").asked(json!({})).await;
    app.hr_lead("hal").close("approve", &id).await.ok();
    assert_eq!(personal_mappings(&app).await[0]["claims"], json!({ "amr": "mfa" }));
    guest("mfa").query(SALARIES).await.ok();
    guest("pwd").query(SALARIES).await.error("no_mapping");
}

#[tokio::test]
async fn a_caller_has_five_open_requests_and_fifty_a_day() {
    let app = shop().start().await;
    let ana = app.ana();
    let replies = join_all((0..8).map(|_| ana.ask(json!({})))).await;
    let (opened, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|it| it.status == 200);
    assert_eq!(opened.len(), 5);
    assert_eq!(refused[0].error("forbidden").cause.unwrap(), "too_many_requests");
    let others = app.analyst().asked(json!({})).await;

    let mut id = opened[0].ok()["id"].as_str().unwrap().to_owned();
    for _ in 5..50 {
        ana.close("withdraw", &id).await.ok();
        id = ana.asked(json!({})).await;
    }
    ana.close("withdraw", &id).await.ok();
    ana.ask(json!({})).await.error("forbidden");
    ana.close("withdraw", &others).await.error("not_found");

    // That is more than one page.
    let listed = app.hr_lead("hal").dqctl(&["requests", "list", "--all"]).await.ok();
    assert_eq!(listed.matches("shop/hr_reader").count(), 51);

    app.on_store("UPDATE dq_requests SET lapses_at = lapses_at - 32 * 86400").await;
    ana.ask(json!({})).await.ok();
    assert_eq!(app.on_store("SELECT id FROM dq_requests").await.len(), 1);
}

#[tokio::test]
async fn a_mistake_in_the_rules_is_named() {
    let from = "from = [{ issuer = 'test', group = 'g' }]";
    for (rules, problem) in [
        ("from = []".into(), "requests.from: list who may"),
        (from.replace("test", "corp"), "requests.from.0: there is no issuer named `corp`"),
        (format!("{from}\napprovers = []"), "requests.approvers: list who decides"),
        (format!("{from}\nmax = '0s'"), "requests.max: must be between"),
        (format!("{from}\napprover = []"), "unknown key `approver`"),
    ] {
        let setup = Setup::new().sqlite_shop().config("[sources.shop.roles.analyst.requests]");
        let setup = setup.config(&rules);
        setup.write_config();
        setup.proxy(&["check"]).await.ends_with(1, problem);
    }
}
