//! `add`, `remove` and `block`.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{access, state, unmapped};
use crate::support::manage::steady_snapshots;
use crate::support::shell::Shell;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(twenty_concurrent_adds_all_take_effect);

const ADD_ANA: &str = "dqctl mappings add --issuer test --subject ana --source shop --role analyst";

async fn twenty_concurrent_adds_all_take_effect(store: Store) {
    let (app, shell) = unmapped(store).await;
    let scripts = Vec::from_iter((0..20).map(|at| ADD_ANA.replace("ana ", &format!("user-{at} "))));
    for ran in join_all(scripts.iter().map(|script| shell.run(script))).await {
        ran.ok();
    }
    let found = state(&app).await;
    assert_eq!((&found["revision"], found["mappings"].as_array().unwrap().len()), (&json!(20), 20));

    let named =
        scripts.iter().map(|script| script.replace("analyst", "hr_reader --if-revision 20"));
    let named: Vec<String> = named.take(6).collect();
    let ran = join_all(named.iter().map(|script| shell.run(script))).await;
    assert_eq!(ran.iter().filter(|ran| ran.status == 0).count(), 1);
    assert_eq!(ran.iter().filter(|ran| ran.stderr.starts_with("error[conflict]")).count(), 5);
    assert_eq!(state(&app).await["mappings"].as_array().unwrap().len(), 21);
}

#[tokio::test]
async fn each_change_holds_from_the_next_query() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    for (script, expected) in [
        (&*format!("{ADD_ANA} --dry-run"), "no_mapping"),
        (&format!("{ADD_ANA} --claim team=red --expires 8h"), "ok"),
        ("dqctl mappings block --issuer test --subject ana", "forbidden"),
        ("dqctl mappings remove --issuer test --subject ana --unblock", "ok"),
        ("dqctl mappings remove --issuer test --subject ana", "no_mapping"),
    ] {
        shell.run(script).await.ok();
        assert_eq!(access(&app, json!({ "team": "red" })).await, expected, "{script}");
        assert_ne!(access(&app, json!({ "team": "blue" })).await, "ok", "{script}");
    }
    let printed = shell.stdout(&format!("{ADD_ANA} --expires 8h --format json")).await;
    let printed: Value = serde_json::from_str(&printed).unwrap();
    let end: jiff::Timestamp = printed["added"][0]["expires_at"].as_str().unwrap().parse().unwrap();
    assert!((470..=480).contains(&end.duration_since(jiff::Timestamp::now()).as_mins()), "{end}");
    assert_eq!(
        json!([printed["decided_on"], printed["saved"], printed["revision"]]),
        json!([4, true, 5])
    );
    assert_eq!(printed["mappings"], state(&app).await["mappings"]);
}

#[tokio::test]
async fn an_add_never_silently_changes_what_is_there() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    let kim =
        "dqctl mappings add --issuer test --email kim@example.com --source shop --role analyst";
    let expired = json!({ "issuer": "test", "subject": "ana", "source": "shop", "role": "analyst", "expires_at": "2001-01-01T00:00:00Z" });
    app.admin().add_mapping(expired).await;
    let transcript = shell
        .transcript(&[
            format!("{kim} --expires 2999-01-01 --note 'year-end close'"),
            format!("{} --expires 2999-01-01", kim.replace("kim@", "KIM@")),
            kim.into(),
            format!("{kim} --replace --if-revision 1"),
            format!("{kim} --replace --if-revision 2"),
            format!("{kim} --replace --if-revision 2"),
            ADD_ANA.into(),
            ADD_ANA.replace("analyst", "hr_reader"),
            format!("{ADD_ANA} --claim ref=main --priority -1"),
            ADD_ANA.replace("test", "tset"),
            ADD_ANA.replace("shop", "shops"),
            ADD_ANA.replace("analyst", "analist --dry-run"),
            ADD_ANA.replace("ana ", "'' "),
            format!("{ADD_ANA} --claim a=1 --claim a=2"),
            format!("{ADD_ANA} --claim a="),
            format!("{ADD_ANA} --expires 2001-01-01"),
            format!("{ADD_ANA} --expires 8"),
        ])
        .await;
    steady_snapshots().bind(|| insta::assert_snapshot!("add", transcript));
}

#[tokio::test]
async fn a_remove_takes_only_what_was_meant() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    let grant = |role: &str, claims: Value| json!({ "issuer": "test", "group": "staff", "source": "shop", "role": role, "claims": claims });
    let mappings = [
        grant("analyst", json!({})),
        grant("analyst", json!({ "attempt": 1 })),
        grant("hr_reader", json!({})),
        grant("hr_reader", json!({ "ref": "main" })),
    ];
    app.admin().set_mappings(json!(mappings)).await.ok();
    let remove = |rest: &str| format!("dqctl mappings remove --issuer test --group {rest}");
    let scripts = [
        "staf",
        "sales",
        "staff",
        "staff --role auditor",
        "staff --source shop --role analyst",
        "staff --claim attempt=1",
        "staff --all",
    ];
    let transcript = shell.transcript(&scripts.map(remove)).await;
    steady_snapshots().bind(|| insta::assert_snapshot!("remove", transcript));
}

#[tokio::test]
async fn a_block_is_weakened_only_with_unblock() {
    let (_app, shell) = unmapped(Store::Sqlite).await;
    let block = "dqctl mappings block --issuer test --subject ana";
    let transcript = shell
        .transcript(&[
            &format!("{block} --expires 2999-01-01 --note 'lost laptop'"),
            block,
            &format!("{block} --expires 2999-01-01"),
            ADD_ANA,
            "dqctl mappings remove --issuer test --subject ana --all",
            "dqctl mappings remove --issuer test --subject ana",
            &format!("{block} --expires 2999-01-01 --unblock"),
            "dqctl mappings remove --issuer test --subject ana --unblock",
            "dqctl mappings block --issuer test --group dq-admins",
        ])
        .await;
    steady_snapshots().bind(|| insta::assert_snapshot!("block", transcript));
}

#[tokio::test]
async fn a_name_that_will_probably_match_nobody_is_pointed_out() {
    let (_app, shell) = unmapped(Store::Sqlite).await;
    let block = |who: &str| format!("dqctl mappings block --issuer test {who}");
    for (who, note) in [
        ("--subject 'ana\u{200B}'", "the invisible \\u{200b}"),
        ("--email '*@example.com'", "no wildcard"),
        ("--email 'Ana <ana@example.com>'", "not one bare address"),
    ] {
        shell.run(&block(who)).await.ends_with(0, note);
    }
    shell.stdout(&block("--group 'Équipe données'")).await;
}

#[tokio::test]
async fn an_auditor_may_look_and_rehearse_but_not_change() {
    let (app, _) = unmapped(Store::Sqlite).await;
    let auditor = app.auditor().manage_shell();
    for allowed in ["list", "export", "history", "test --issuer test --subject ana"] {
        auditor.run(&format!("dqctl mappings {allowed}")).await.ok();
        app.analyst()
            .manage_shell()
            .run(&format!("dqctl mappings {allowed}"))
            .await
            .ends_with(4, "query token");
    }
    auditor.run(&format!("{ADD_ANA} --dry-run")).await.ok();
    auditor.run(ADD_ANA).await.ends_with(4, "not an admin");
    assert_eq!(state(&app).await["revision"], 0);
}

#[tokio::test]
async fn a_proxy_without_the_route_for_edits_is_called_too_old() {
    let as_0_1_0 = async |uri: axum::http::Uri| {
        let error = json!({ "code": "not_found", "message": format!("there is no route {uri}") });
        (axum::http::StatusCode::NOT_FOUND, axum::Json(json!({ "error": error })))
    };
    let url = crate::release::serve(axum::Router::new().fallback(as_0_1_0)).await;
    let shell = Shell::new().with("DQ_URL", url).with("DQ_MANAGE_TOKEN", "manage-token");
    for script in [ADD_ANA, "echo 'mappings = []' | dqctl mappings apply -"] {
        shell.run(script).await.ends_with(2, "the proxy is too old");
    }
}
