//! What one release stored opens in every later one, and an earlier one leaves it alone.

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::prelude::{BASE64_STANDARD, Engine};
use dq_api::audit::{Anchor, Event, Fact, Hash};
use serde_json::json;

use super::forgery::public_key;
use super::{assert_refuses, dump, stop, verify_from};
use crate::support::app::Setup;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    a_store_of_release_0_1_0_opens_verifies_and_grows,
    only_a_store_that_names_a_later_release_is_refused,
);

/// Stores remember these. To change the tables, add a migration.
const FIRST_ON_SQLITE: (&str, &str) = (
    include_str!("../../migrations/sqlite/0001_store.sql"),
    "75023b32a8f8876bf71dd0b9765996831490a78652068639ea64de573f3ec4f3",
);
const FIRST_ON_POSTGRES: (&str, &str) = (
    include_str!("../../migrations/postgres/0001_store.sql"),
    "f1c96caec3a11235e4954b19f5905f5bb2257f0b435ba065ac7cbd046389442c",
);

const FIXTURES_ISSUER: &str = r#"[[issuers]]
name = "local"
issuer = "dq:local"
jwks_file = "test.jwks"
audiences = ["dq"]"#;

/// The fixture's keys: each is 32 times one byte.
fn test_key(byte: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[byte; 32]).unwrap()
}

#[test]
fn a_released_migration_never_changes() {
    for (script, sha256) in [FIRST_ON_SQLITE, FIRST_ON_POSTGRES] {
        assert_eq!(Hash::of(&[script.as_bytes()]).to_string(), sha256);
    }
}

async fn a_store_of_release_0_1_0_opens_verifies_and_grows(store: Store) {
    let (tables, sha256) = store.pick(FIRST_ON_SQLITE, FIRST_ON_POSTGRES);
    let file = store.pick("PRAGMA application_id = 0x64716C67; PRAGMA journal_mode = WAL;", "");
    let rows = include_str!("release-0.1.0.sql").replace("CHECKSUM", sha256);
    let setup = Setup::new().store(store).sqlite_shop().config(FIXTURES_ISSUER);
    setup.on_store(&format!("{file}{tables}{rows}")).await;
    let key = BASE64_STANDARD.encode(test_key(2).to_pkcs8v1().unwrap());
    setup.write(
        "audit.key",
        format!("-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n"),
    );

    let app = setup.init().await.serve().await;
    let (auditor, first_key) = (app.auditor(), Some(public_key(&test_key(1))));
    let told: Vec<_> =
        auditor.logged("").await.iter().map(|it| json!([it["sql"], it["outcome"]])).collect();
    let expected = [
        ["DELETE FROM orders", "refused"],
        ["SELECT missing FROM orders", "failed"],
        ["SELECT name FROM customers WHERE id = ?", "ok"],
    ];
    assert_eq!(json!(told), json!(expected));
    assert_eq!(auditor.logged("table=customers&session=s1").await[0]["params"], json!(["3"]));
    for (subject, code) in [("ana", "ok"), ("eve", "forbidden")] {
        let caller =
            app.actor(json!({ "iss": "dq:local", "sub": subject, "groups": ["shop/analyst"] }));
        assert_eq!(caller.query("SELECT 1").await.code(), code);
    }
    for record in auditor.records().await {
        assert_ne!(serde_json::from_str::<Event>(&record.event).unwrap().fact, Fact::Unknown);
    }
    let verified = verify_from(&app, Anchor { public_key: first_key, head: None }).await;
    assert_eq!(verified.public_key, public_key(&test_key(2)));
    auditor.dqctl(&["audit", "verify"]).await.ok();
}

async fn only_a_store_that_names_a_later_release_is_refused(store: Store) {
    let app = Setup::new().store(store).sqlite_shop().start().await;
    app.on_store(
        "ALTER TABLE dq_audit_events ADD COLUMN added TEXT; INSERT INTO dq_migrations VALUES (1000, 'later')",
    )
    .await;
    app.analyst().query("SELECT 1").await.ok();
    stop(app.serve().await).await;
    app.auditor().finished(1).await;
    app.auditor().verify_log().await.unwrap();

    app.on_store("UPDATE dq_store SET oldest_release = '100.0.0'").await;
    let before = dump(&app).await;
    app.analyst().query("SELECT 1").await.error("unavailable");
    for command in ["init", "serve", "check", "rotate-key"] {
        assert_refuses(&app, &[command], "it needs dq 100.0.0 or later").await;
    }
    assert_eq!(dump(&app).await, before);
}
