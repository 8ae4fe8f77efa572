//! What one release stored opens in every later one, and an earlier one leaves it alone.
//!
//! The files in `release-0.1.0/` were written by that release's own programs. Never edit or
//! regenerate them. Between them, the stores hold every type of event that it has.

use std::fs;
use std::path::Path;

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::prelude::{BASE64_STANDARD, Engine};
use dq_api::audit::{Anchor, Event, Hash, Record};
use serde_json::json;

use super::forgery::public_key;
use super::{assert_refuses, dump, stop, verify_from};
use crate::release::extends;
use crate::support::app::Setup;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    a_store_of_release_0_1_0_reads_as_it_did_then_and_grows,
    a_pruned_store_of_release_0_1_0_opens_verifies_and_grows,
    only_a_store_that_names_a_later_release_is_refused,
);

/// The released migrations and their checksums, which stores record. To change the tables, add a migration.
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

/// A signing key of the fixtures. Its seed is one byte, repeated.
fn test_key(byte: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[byte; 32]).unwrap()
}

#[test]
fn a_released_migration_never_changes() {
    for (script, sha256) in [FIRST_ON_SQLITE, FIRST_ON_POSTGRES] {
        assert_eq!(Hash::of(&[script.as_bytes()]).to_string(), sha256);
    }
}

/// Every fixture's log began with key 1, and was changed to key 2.
fn write_current_key(setup: &Setup) {
    let key = BASE64_STANDARD.encode(test_key(2).to_pkcs8v1().unwrap());
    setup.write(
        "audit.key",
        format!("-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n"),
    );
}

/// Checks that today's types read each event, and write it again with all that it had.
fn assert_events_keep_their_fields(records: &[Record]) {
    for record in records {
        let written = json!(serde_json::from_str::<Event>(&record.event).unwrap());
        assert!(
            extends(&written, &record.event.parse().unwrap(), &[]),
            "{written}\n{}",
            record.event
        );
    }
}

async fn a_store_of_release_0_1_0_reads_as_it_did_then_and_grows(store: Store) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/store/release-0.1.0");
    let folder = folder.join(store.pick("sqlite", "postgres"));
    let recorded = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let setup = Setup::new().store(store).sqlite_shop();
    match setup.store {
        Store::Sqlite => drop(setup.write("dq.db", fs::read(folder.join("dq.db")).unwrap())),
        Store::Postgres(_) => drop(setup.on_store(&recorded("dump.sql")).await),
    }
    write_current_key(&setup);
    let app = setup.init().await.serve().await;
    let shell = app.auditor().manage_shell();

    for (command, file) in
        [("audit list --all", "queries.json"), ("mappings history", "history.json")]
    {
        let now = shell.run(&format!("dqctl {command} --format json")).await.ok();
        // A query that never finished counts as running on a clock that is before its deadline.
        let now = now.replace(r#""outcome":"running""#, r#""outcome":"unknown""#);
        assert!(extends(&now.parse().unwrap(), &recorded(file).parse().unwrap(), &[]), "{now}");
    }
    let exported = shell.run("dqctl mappings export").await.ok();
    assert_eq!(
        exported.parse::<toml::Table>().unwrap(),
        recorded("mappings.toml").parse().unwrap()
    );
    assert_eq!(app.auditor().logged("table=customers&session=S1").await.len(), 1);
    for (field, name) in [("role", "analyst"), ("source", "shop")] {
        let mut expected = app.auditor().logged("").await;
        expected.retain(|query| query[field] == name);
        assert!(!expected.is_empty());
        assert_eq!(app.auditor().logged(&format!("{field}={name}")).await, expected);
    }

    for (subject, code) in [("ana", "ok"), ("eve", "forbidden")] {
        let caller = app.actor(json!({ "sub": subject, "groups": ["analysts"] }));
        assert_eq!(caller.query("SELECT 1").await.code(), code);
    }
    app.admin().add_mapping(json!({ "issuer": "test", "subject": "mal", "block": true })).await;
    assert_events_keep_their_fields(&app.auditor().records().await);

    // The auditor's `dqctl` of 0.1.0 saved this file before the key was changed.
    let name = &Hash::of(&[app.url.as_bytes()]).to_string()[..32];
    fs::create_dir_all(shell.path(".local/state/dq")).unwrap();
    shell.write(&format!(".local/state/dq/{name}.verified.json"), recorded("verified.json"));
    shell.run("dqctl audit verify").await.ends_with(0, "It goes on from the head seen before");
}

async fn a_pruned_store_of_release_0_1_0_opens_verifies_and_grows(store: Store) {
    let (tables, sha256) = store.pick(FIRST_ON_SQLITE, FIRST_ON_POSTGRES);
    let file = store.pick("PRAGMA application_id = 0x64716C67; PRAGMA journal_mode = WAL;", "");
    let rows = include_str!("release-0.1.0/pruned.sql").replace("CHECKSUM", sha256);
    let setup = Setup::new().store(store).sqlite_shop().config(FIXTURES_ISSUER);
    setup.on_store(&format!("{file}{tables}{rows}")).await;
    write_current_key(&setup);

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
    assert_events_keep_their_fields(&auditor.records().await);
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
