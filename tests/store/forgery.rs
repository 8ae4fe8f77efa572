//! Forgeries by someone who can write to the store but does not hold the signing key.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use dq_api::audit::{Head, PublicKey};

use super::{assert_refuses, number, until_served};
use crate::support::app::Setup;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(a_forged_head_or_a_cut_tail_is_never_extended);

/// Returns the row that appends `event` after `head`, and the new head.
pub fn row(
    head: Head,
    event: &str,
    signer: Option<(&Ed25519KeyPair, PublicKey)>,
) -> (String, Head) {
    let next = head.extended_by(event);
    let signature = signer.map_or("NULL, NULL".into(), |(key, named)| {
        let bytes = key.sign(&next.message());
        let value: String = bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        format!("'{named}', '{value}'")
    });
    (format!("({}, '{}', '{}', {signature}, '{event}')", next.seq, head.hash, next.hash), next)
}

pub const INSERT: &str =
    "INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, event) VALUES";

pub fn public_key(key: &Ed25519KeyPair) -> PublicKey {
    PublicKey(key.public_key().as_ref().try_into().unwrap())
}

async fn a_forged_head_or_a_cut_tail_is_never_extended(store: Store) {
    let app = Setup::new().store(store).sqlite_shop().start().await;
    let forger = Ed25519KeyPair::generate().unwrap();
    let event = r#"{"version":1,"time":"2026-01-01T00:00:00Z","instance":"x","type":"forged"}"#;
    let newest = "SELECT max(seq) FROM dq_audit_events";
    let genuine = app.auditor().verify_log().await.unwrap().public_key;
    for (signer, cause) in [
        (None, "tampered with"),
        (Some((&forger, genuine)), "tampered with"),
        (Some((&forger, public_key(&forger))), "the log is signed by the key"),
    ] {
        let (row, forged) = row(app.auditor().verify_log().await.unwrap().head, event, signer);
        app.on_store(&format!("{INSERT} {row}")).await;
        app.analyst().query("SELECT 1").await.error("unavailable");
        assert_refuses(&app, &["serve"], cause).await;
        assert_eq!(number(&app, newest).await, forged.seq);
        app.on_store(&format!("DELETE FROM dq_audit_events WHERE seq = {}", forged.seq)).await;
        until_served(&app).await;
    }

    app.on_store("DELETE FROM dq_audit_events WHERE seq > 3").await;
    app.analyst().query("SELECT 1").await.error("unavailable");
    app.daemon.wait_for("the log no longer holds record").await;
    assert_eq!(number(&app, newest).await, 3);
}
