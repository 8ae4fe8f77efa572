//! `list` and `test`.

use serde_json::{Value, json};

use super::unmapped;
use crate::support::app::Setup;
use crate::support::manage::steady_snapshots;
use crate::support::signer::merged;
use crate::support::store::Store;

fn mappings() -> Value {
    let grant =
        |changes| merged(json!({ "issuer": "test", "source": "shop", "role": "analyst" }), changes);
    json!([
        grant(json!({ "group": "staff" })),
        grant(json!({ "group": "hr", "role": "hr_reader" })),
        grant(json!({ "email": "Kim@example.com", "role": "hr_reader", "priority": 5, "note": "\u{1b}[2Jaudit\nFebruary" })),
        grant(json!({ "subject": "ci", "claims": { "ref": "main" } })),
        grant(json!({ "subject": "ana", "expires_at": "2001-01-01T00:00:00Z" })),
        { "issuer": "test", "group": "leavers", "block": true },
    ])
}

#[tokio::test]
async fn test_answers_as_a_real_token_is_answered() {
    let (app, shell) = unmapped(Store::Sqlite).await;
    app.admin().set_mappings(mappings()).await.ok();
    let kim = json!({ "email": "kim@example.com", "groups": ["staff"] });
    let mut transcript = String::new();
    for (options, claims) in [
        ("--subject ana", json!({})),
        ("--group staff --group hr", json!({ "groups": ["staff", "hr"] })),
        (
            "--email kim@example.com --group staff",
            merged(kim.clone(), json!({ "email_verified": true })),
        ),
        ("--email kim@example.com --group staff --unverified", kim),
        ("--subject ci --claim ref=dev", json!({ "sub": "ci", "ref": "dev" })),
        (
            "--subject ci --claim ref=dev --claim ref=main",
            json!({ "sub": "ci", "ref": ["dev", "main"] }),
        ),
        (
            "--group staff --group leavers --group dq-admins",
            json!({ "groups": ["staff", "leavers"] }),
        ),
        ("--group staff --groups-left-out", json!({ "groups": ["staff"], "hasgroups": true })),
        ("--group dq-admins --group dq-auditors", json!({})),
    ] {
        let script = format!("dqctl mappings test --issuer test {options}");
        let supposed: Value =
            serde_json::from_str(&shell.stdout(&format!("{script} --format json")).await).unwrap();
        let real: Value =
            serde_json::from_str(&app.actor(claims).get("/v1/whoami").await.text).unwrap();
        let roles = |answer: &Value| {
            let roles = answer["roles"].as_array().into_iter().flatten();
            Vec::from_iter(roles.map(|it| json!([it["source"], it["role"], it["default"]])))
        };
        assert_eq!(roles(&supposed), roles(&real), "{options}");
        assert_eq!(
            supposed["blocked_by"].is_object(),
            real["error"]["code"] == "forbidden",
            "{options}"
        );
        transcript += &shell.transcript(&[script]).await;
    }
    transcript += &shell.transcript(&["dqctl mappings test --issuer tset --subject ana"]).await;
    steady_snapshots().bind(|| insta::assert_snapshot!("test", transcript));
}

#[tokio::test]
async fn mappings_that_have_no_effect_are_marked() {
    let more = "[sources.old]\nurl = 'sqlite:shop.db'\nroles.reader.tables = ['*']\n\
        [[issuers]]\nname = 'former'\nissuer = 'https://former.test'\njwks_file = 'test.jwks'\naudiences = ['dq']";
    let setup = Setup::new()
        .config("required_claims = { hd = 'example.com' }")
        .sqlite_shop()
        .config(more)
        .init()
        .await;
    let admin =
        json!({ "sub": "ada", "aud": "dq-manage", "groups": ["dq-admins"], "hd": "example.com" });
    let app = setup.serve().await;
    let mut mappings = mappings();
    mappings
        .as_array_mut()
        .unwrap()
        .push(json!({ "issuer": "former", "group": "g", "source": "old", "role": "reader" }));
    app.actor(admin.clone()).set_mappings(mappings).await.ok();

    setup.write(
        "dq.toml",
        setup.config_text().replace(more, "").replace("roles.hr_reader", "roles.renamed"),
    );
    let app = setup.serve().await;
    let scripts = [
        "dqctl mappings list",
        "dqctl mappings list --format json",
        "dqctl mappings test --issuer test --group hr",
    ];
    let transcript = app.actor(admin).manage_shell().transcript(&scripts).await;
    steady_snapshots().bind(|| insta::assert_snapshot!("list", transcript));
}
