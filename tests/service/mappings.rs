//! Which role a login gets, and how the mappings change.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::app::{Setup, TestApp};
use crate::support::signer::merged;

fn grant(changes: Value) -> Value {
    merged(json!({ "issuer": "test", "source": "shop", "role": "analyst" }), changes)
}

fn block(changes: Value) -> Value {
    merged(json!({ "issuer": "test", "block": true }), changes)
}

/// The role that ran the query, or the error's code.
async fn role_of(app: &TestApp, claims: Value, request: Value) -> String {
    let request = merged(json!({ "sql": "SELECT 1" }), request);
    let reply = app.actor(claims).post("/v1/query", request).await;
    if reply.status == 200 { reply.ok()["role"].as_str().unwrap().into() } else { reply.code() }
}

#[tokio::test]
async fn a_grant_needs_a_sure_match() {
    let app = Setup::new().sqlite_shop().start().await;
    let mappings = json!([
        grant(json!({ "subject": "auth0|1" })),
        grant(json!({ "email": "Kim@Example.com" })),
        grant(json!({ "group": "ci", "claims": { "repository": "acme/app", "attempt": 1 } })),
        grant(json!({ "group": "former", "expires_at": "2020-01-01T00:00:00Z" })),
        grant(json!({ "group": "current", "expires_at": "2999-01-01T00:00:00Z" })),
    ]);
    app.admin().set_mappings(mappings).await.ok();
    for (claims, expected) in [
        (json!({ "sub": "auth0|1" }), "analyst"),
        (json!({ "sub": "AUTH0|1" }), "no_mapping"),
        (json!({ "groups": ["auth0|1"] }), "no_mapping"),
        (json!({ "email": "kim@example.COM", "email_verified": true }), "analyst"),
        (json!({ "email": "kim@example.com", "email_verified": "true" }), "analyst"),
        (json!({ "email": "kim@example.com", "email_verified": "false" }), "no_mapping"),
        (json!({ "email": "kim@example.com" }), "no_mapping"),
        (json!({ "email": "\u{212A}im@example.com", "email_verified": true }), "no_mapping"),
        (json!({ "groups": "ci", "repository": "acme/app", "attempt": "1" }), "analyst"),
        (json!({ "groups": "ci", "repository": "acme/app" }), "no_mapping"),
        (json!({ "groups": "ci", "repository": "acme/app2", "attempt": 1 }), "no_mapping"),
        (json!({ "groups": ["former"] }), "no_mapping"),
        (json!({ "groups": ["current"] }), "analyst"),
    ] {
        assert_eq!(role_of(&app, claims.clone(), json!({})).await, expected, "{claims}");
    }
    let stranger = app.actor(json!({ "sub": "zed", "groups": ["sales"] }));
    let message = stranger.query("SELECT 1").await.error("no_mapping").message;
    assert!(message.ends_with(r#"issuer test, subject "zed", groups ["sales"]"#), "{message}");
}

#[tokio::test]
async fn a_block_beats_every_grant_and_needs_only_doubt() {
    let app = Setup::new().sqlite_shop().start().await;
    let mappings = json!([
        grant(json!({ "subject": "ana", "priority": 99 })),
        block(json!({ "email": "gone@example.com" })),
        block(json!({ "group": "contractors" })),
        block(json!({ "subject": "audrey" })),
        block(json!({ "subject": "ana", "expires_at": "2020-01-01T00:00:00Z" })),
    ]);
    app.admin().set_mappings(mappings).await.ok();
    for (claims, expected) in [
        (json!({}), "analyst"),
        (json!({ "email": "GONE@example.com" }), "forbidden"),
        (json!({ "groups": ["contractors"] }), "forbidden"),
        (json!({ "sub": " audrey\n" }), "forbidden"),
        (json!({ "sub": "ana " }), "no_mapping"),
        (json!({ "_claim_names": { "groups": "src1" } }), "forbidden"),
    ] {
        assert_eq!(role_of(&app, claims.clone(), json!({})).await, expected, "{claims}");
    }
    app.auditor().get("/v1/audit/queries").await.error("forbidden");
    for own in [json!({ "subject": "ada" }), json!({ "group": "dq-admins" })] {
        let error = app.admin().set_mappings(json!([block(own)])).await.error("bad_request");
        assert!(error.message.contains("cannot block themselves"), "{error}");
    }
}

#[tokio::test]
async fn priority_chooses_a_source_and_a_role_and_nothing_guesses_at_a_tie() {
    let second = "[sources.copy]\nurl = 'sqlite:shop.db'\nroles.reader.tables = ['*']";
    let app = Setup::new().sqlite_shop().config(second).start().await;
    app.admin()
        .add_mapping(grant(json!({ "group": "hr", "role": "hr_reader", "priority": 5 })))
        .await;
    let [analyst, hr_reader, reader] = ["shop/analyst", "shop/hr_reader", "copy/reader"];
    for (groups, request, expected) in [
        (json!([analyst, "hr"]), json!({}), "hr_reader"),
        (json!([analyst, "hr"]), json!({ "role": "analyst" }), "analyst"),
        (json!([hr_reader, "hr"]), json!({}), "hr_reader"),
        (json!([analyst, hr_reader]), json!({}), "ambiguous"),
        (json!([analyst, reader]), json!({}), "ambiguous"),
        (json!(["hr", reader]), json!({}), "hr_reader"),
        (json!(["hr", reader]), json!({ "source": "copy" }), "reader"),
        (json!([analyst]), json!({ "role": "hr_reader" }), "no_mapping"),
        (json!([analyst]), json!({ "source": "copy" }), "no_mapping"),
        (json!([analyst]), json!({ "rol": "hr_reader" }), "bad_request"),
    ] {
        let found = role_of(&app, json!({ "groups": groups }), request.clone()).await;
        assert_eq!(found, expected, "{groups} {request}");
    }
}

#[tokio::test]
async fn a_change_holds_from_the_very_next_query() {
    let app = Setup::new().sqlite_shop().start().await;
    for _ in 0..5 {
        app.admin().set_mappings(json!([grant(json!({ "subject": "ana" }))])).await.ok();
        assert_eq!(role_of(&app, json!({}), json!({})).await, "analyst");
        app.admin().set_mappings(json!([])).await.ok();
        assert_eq!(role_of(&app, json!({}), json!({})).await, "no_mapping");
    }
}

#[tokio::test]
async fn of_changes_decided_on_one_revision_exactly_one_is_made() {
    let app = Setup::new().sqlite_shop().start().await;
    let admin = app.admin();
    let proposal = |at: usize| json!({ "revision": 1, "mappings": [grant(json!({ "subject": at.to_string() }))] });
    let replies = join_all((0..12).map(|at| admin.put("/v1/mappings", proposal(at)))).await;
    let winner = replies.iter().position(|reply| reply.status == 200).unwrap();
    assert_eq!(replies.iter().filter(|reply| reply.code() == "conflict").count(), 11);
    let expected = merged(proposal(winner), json!({ "revision": 2 }));
    assert_eq!(replies[winner].ok(), expected);
    assert_eq!(admin.get("/v1/mappings").await.ok(), expected);
    assert_eq!(app.auditor().events("mappings_changed").await.len(), 2);
}

#[tokio::test]
async fn a_mapping_that_is_wrong_is_named_and_changes_nothing() {
    let app = Setup::new().sqlite_shop().start().await;
    let before = app.admin().get("/v1/mappings").await.ok();
    let fine = grant(json!({ "group": "g" }));
    for (changes, cause) in [
        (json!({ "issuer": "tset" }), "did you mean `test`"),
        (json!({ "source": "shops" }), "did you mean `shop`"),
        (json!({ "role": "analist" }), "did you mean `analyst`"),
        (json!({ "subject": "also" }), "exactly one of"),
        (json!({ "group": null }), "exactly one of"),
        (json!({ "group": "" }), "`group` is empty"),
        (json!({ "group": "g " }), "white space"),
        (json!({ "claims": (0..124).fold(json!(1), |it, _| json!({ "a": it })) }), "nested over"),
        (json!({ "role": null }), "both `source` and `role`"),
        (json!({ "block": true }), "a block holds for every source"),
        (json!({ "expires": "2020-01-01T00:00:00Z" }), "unknown field `expires`"),
        (json!({}), "listed twice"),
    ] {
        let reply = app.admin().set_mappings(json!([fine, merged(fine.clone(), changes)])).await;
        reply.error("bad_request");
        assert!(reply.text.contains(cause), "{cause}: {}", reply.text);
    }
    app.admin().put("/v1/mappings", json!({ "revision": 1 })).await.error("bad_request");
    app.admin().put("/v1/mappings", json!({ "mappings": [] })).await.error("bad_request");
    assert_eq!(app.admin().get("/v1/mappings").await.ok(), before);
}

#[tokio::test]
async fn a_mapping_whose_role_has_gone_grants_nothing_and_blocks_no_edit() {
    let setup = Setup::new().sqlite_shop().start().await.setup;
    setup.write("dq.toml", setup.config_text().replace("roles.hr_reader", "roles.renamed"));
    let app = setup.serve().await;
    app.agent("shop", "hr_reader").query("SELECT 1").await.error("no_mapping");
    app.admin().add_mapping(grant(json!({ "subject": "ana" }))).await;
    assert_eq!(app.admin().get("/v1/mappings").await.ok()["mappings"].as_array().unwrap().len(), 3);
}
