//! `store.retention`.

use aws_lc_rs::signature::Ed25519KeyPair;
use dq_api::audit::{Anchor, Head};
use serde_json::json;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use super::forgery::{INSERT, public_key, row};
use super::{anchor, assert_refuses, number, stop, verify_from};
use crate::support::actor::verify;
use crate::support::app::{Setup, TestApp};
use crate::support::process::eventually;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(
    replicas_prune_what_is_old_by_its_signed_time_and_nothing_else,
    what_was_tampered_with_is_not_pruned,
    the_log_verifies_from_an_anchor_whose_head_and_key_were_pruned,
);

const OLDEST: &str = "SELECT min(seq) FROM dq_audit_events";

/// Replaces a new log by one of `count` events from 2020, in commits of 50, signed by `key`.
async fn write_old_log(setup: &Setup, count: u64, key: &Ed25519KeyPair) {
    let event = json!({
        "version": 1, "time": "2020-01-01T00:00:00Z", "instance": "old",
        "type": "token_rejected", "error_code": "unauthenticated", "reason": "expired",
    });
    let (event, mut head, mut rows) = (event.to_string(), Head::EMPTY, Vec::new());
    for seq in 1..=count {
        let (text, next) = row(head, &event, (seq % 50 == 0).then(|| (key, public_key(key))));
        rows.push(text);
        head = next;
    }
    let clear = format!("DELETE FROM dq_audit_events WHERE seq <= {count}");
    setup.on_store(&format!("{clear}; {INSERT} {}", rows.join(", "))).await;
}

fn own_key(setup: &Setup) -> Ed25519KeyPair {
    let der = PrivatePkcs8KeyDer::from_pem_file(setup.path("audit.key")).unwrap();
    Ed25519KeyPair::from_pkcs8(der.secret_pkcs8_der()).unwrap()
}

async fn serve_keeping(setup: &Setup, retention: &str) -> TestApp {
    let setup = setup.clone().store_config(&format!("retention = {retention:?}"));
    setup.write_config();
    setup.serve().await
}

async fn until_pruned_through(setup: &Setup, seq: u64) {
    eventually("it is pruned", async || (number(setup, OLDEST).await > seq).then_some(())).await;
}

async fn replicas_prune_what_is_old_by_its_signed_time_and_nothing_else(store: Store) {
    let setup = Setup::new().store(store).sqlite_shop().init().await;
    write_old_log(&setup, 2500, &own_key(&setup)).await;
    let app = setup.start().await;
    app.analyst().query("SELECT 1").await.ok();
    let before = anchor(&app).await;
    assert_eq!(number(&app, OLDEST).await, 1);

    let backdate = |by: &str| format!("UPDATE dq_audit_queries SET time_us = time_us {by}");
    app.on_store(&backdate("- 1000000000000000")).await;
    let pruning = app.setup.clone().store_config("retention = '30days'");
    pruning.write_config();
    let replicas = tokio::join!(pruning.serve(), pruning.serve());
    until_pruned_through(&app, 2500).await;
    app.on_store(&backdate("+ 1000000000000000")).await;

    let prunings = app.auditor().events("log_pruned").await;
    let ends: Vec<_> = prunings.iter().map(|event| &event["through"]["seq"]).collect();
    assert_eq!(json!(ends), json!([1000, 2000, 2500]));
    assert_eq!(verify_from(&app, before).await.first_seq, 2501);
    assert_eq!(app.auditor().logged("").await.len(), 1);
    for replica in [replicas.0, replicas.1] {
        assert!(!replica.daemon.output().contains("ERROR"), "{}", replica.daemon.output());
    }
}

async fn what_was_tampered_with_is_not_pruned(store: Store) {
    let setup = Setup::new().store(store).init().await;
    let (key, forger) = (own_key(&setup), Ed25519KeyPair::generate().unwrap());
    let edit =
        "UPDATE dq_audit_events SET event = replace(event, 'expired', 'fine') WHERE seq = 70";
    for (signer, tampering, cause) in [
        (&key, edit, "record 70: its event does not match"),
        (&key, "DELETE FROM dq_audit_events WHERE seq = 70", "record 70: it is missing"),
        (&key, "DELETE FROM dq_audit_events WHERE seq <= 50", "record 1: it is missing"),
        (&forger, "SELECT 1", "record 50: it is not signed by a key of this log"),
    ] {
        setup.on_store("DELETE FROM dq_audit_events").await;
        write_old_log(&setup, 150, &key).await;
        write_old_log(&setup, 100, signer).await;
        setup.on_store(tampering).await;
        let oldest = number(&setup, OLDEST).await;
        let app = serve_keeping(&setup, "30days").await;
        assert!(
            app.daemon.wait_for("cannot prune").await.contains(cause),
            "{}",
            app.daemon.output()
        );
        assert_eq!(number(&stop(app).await, OLDEST).await, oldest);
    }
}

async fn the_log_verifies_from_an_anchor_whose_head_and_key_were_pruned(store: Store) {
    let app = Setup::new().store(store).sqlite_shop().start().await;
    app.admin().add_mapping(json!({ "issuer": "test", "subject": "eve", "block": true })).await;
    let mut anchors = vec![anchor(&app).await];
    for _ in 0..2 {
        app.analyst().query("SELECT 1 FROM orders").await.ok();
        app.proxy(&["rotate-key", "--prepare"]).await.ok();
        app.proxy(&["rotate-key"]).await.ok();
        let latest = anchor(&app).await;
        let pruner = serve_keeping(&app, "100ms").await;
        until_pruned_through(&app, latest.head.unwrap().seq).await;
        stop(pruner).await;
        anchors.push(latest);
        for anchor in &anchors {
            verify_from(&app, *anchor).await;
        }
    }

    let stranger = Some(public_key(&Ed25519KeyPair::generate().unwrap()));
    verify(&app.auditor().records().await, Anchor { public_key: stranger, head: None })
        .unwrap_err();
    let left = "SELECT (SELECT count(*) FROM dq_audit_queries) + (SELECT count(*) FROM dq_audit_tables) + (SELECT count(*) FROM dq_audit_terms)";
    assert_eq!(number(&app, left).await, 0);
    assert_eq!(number(&app, "SELECT count(*) FROM dq_mappings").await, 2);
    app.analyst().query("SELECT 1").await.ok();

    app.auditor().dqctl(&["audit", "verify"]).await.ok();
    app.on_store("UPDATE dq_mappings SET mappings = replace(mappings, 'eve', 'ava')").await;
    let verdict = app.serve().await.auditor().dqctl(&["audit", "verify"]).await;
    assert!(
        verdict.status != 0 && verdict.to_string().contains("the mappings in force"),
        "{verdict}"
    );
}

#[tokio::test]
async fn a_retention_that_could_be_misread_is_refused() {
    for (retention, cause) in [
        ("'6m'", "write `min` or `months`"),
        ("'0s'", "leave it out"),
        ("'90'", "such as \"90days\""),
        ("90", "expected a string"),
    ] {
        let setup = Setup::new().store_config(&format!("retention = {retention}"));
        setup.write_config();
        assert_refuses(&setup, &["init"], cause).await;
    }
}
