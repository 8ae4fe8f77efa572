//! Today's clients against a stand-in for a later proxy, whose replies and log hold values and
//! fields that they do not know. What the real proxy receives stays strict.

use std::sync::{Arc, Mutex};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use dq_api::audit::{Event, Hash, Head, PublicKey, QueryIndex, Record, Signature};
use serde_json::{Value, json};

use super::serve;
use crate::support::app::Setup;
use crate::support::shell::Shell;
use crate::support::signer::merged;

const ID: &str = "00000000-0000-0000-0000-000000000001";
const TIME: &str = "2030-01-01T00:00:00Z";
/// The unknown field is in the middle, so only this exact text has the hash that the log records.
const MAPPING: &str =
    r#"{"issuer":"corp","group":"bi","network":"10.0.0.0/8","source":"lake","role":"reader"}"#;

fn mapping() -> Value {
    MAPPING.parse().unwrap()
}

fn actor() -> Value {
    json!({ "issuer": "corp", "subject": "ana", "email_verified": false, "claims": {}, "new": 1 })
}

fn query() -> Value {
    let fields = json!({
        "query_id": ID, "kind": "sample", "mapping": mapping(), "revision": 1,
        "sql": "", "params": [], "tables": [],
    });
    merged(actor(), fields)
}

fn ending() -> Value {
    json!({ "outcome": "deferred", "error_code": "over_budget", "rows": 0, "bytes": 0, "duration_ms": 1 })
}

/// A log in which every record is correctly hashed, indexed and signed.
fn signed_log() -> String {
    let key = Ed25519KeyPair::generate().unwrap();
    let public_key = PublicKey(key.public_key().as_ref().try_into().unwrap());
    let facts = [
        json!({ "type": "log_created", "public_key": public_key }),
        json!({
            "type": "proxy_started", "release": "9.0.0", "issuers": [], "roles": {}, "auditors": [],
            "admins": [{ "issuer": "corp", "group": "it", "new": 1 }],
        }),
        json!({
            "type": "mappings_changed", "actor": actor(), "revision": 1,
            "sha256": Hash::of(&[format!("[{MAPPING}]").as_bytes()]),
            "difference": { "added": [mapping()], "removed": [] },
        }),
        json!({ "type": "query_started", "query": query(), "deadline": TIME }),
        merged(ending(), json!({ "type": "query_finished", "query_id": ID, "start_seq": 4 })),
        json!({
            "type": "log_read", "actor": actor(), "what": "queries",
            "filter": { "column": "orders.total", "outcome": "deferred" },
        }),
        json!({ "type": "value_revealed", "reason": "ticket 7" }),
    ];
    let (mut head, mut index, mut log) = (Head::EMPTY, None, String::new());
    for fact in facts {
        let event = merged(fact, json!({ "version": 1, "time": TIME, "instance": "i", "new": 1 }));
        let (event, prev) = (event.to_string(), head.hash);
        head = head.extended_by(&event);
        if head.seq == 4 {
            let row = QueryIndex::of(&serde_json::from_str::<Event>(&event).unwrap()).unwrap();
            index = Some(QueryIndex { outcome: "deferred".into(), finish_seq: Some(5), ..row });
        }
        let value = hex::encode(key.sign(&head.message()));
        let record = Record {
            seq: head.seq,
            prev,
            hash: head.hash,
            event,
            signature: Some(Signature { key_id: public_key.id(), public_key, value }),
            index: index.clone().filter(|_| head.seq <= 5),
            extended_index: None,
            stray_rows: false,
        };
        log += &format!("{}\n", merged(json!(record), json!({ "new": 1 })));
    }
    log
}

/// A shell whose `DQ_URL` is the later proxy, and the bodies of the edits that it receives.
async fn later_proxy() -> (Shell, Arc<Mutex<Vec<Value>>>) {
    let fixed = |body: String| get(async move || body);
    let reply = |body: Value| fixed(merged(body, json!({ "new": 1 })).to_string());
    let received = Arc::<Mutex<Vec<Value>>>::default();
    let bodies = Arc::clone(&received);
    let widened = json!({ "issuer": "corp", "group": "bi", "source": "lake", "role": "reader" });
    let review = json!({
        "decided_on": 1, "added": [widened], "removed": [mapping()], "defaults": [],
        "warnings": [{ "kind": "new", "message": "a new warning" }], "new": 1,
    });
    let saved = merged(review.clone(), json!({ "saved_as": 2, "repeated": false }));
    let save = async move |Json(body): Json<Value>| {
        bodies.lock().unwrap().push(body);
        Json(saved)
    };
    let role = json!({
        "source": "lake", "role": "reader", "dialect": "duckdb", "default": true,
        "require_reason": false, "timeout_ms": 1000, "max_rows": 5, "max_export_rows": 5,
    });
    let whoami = merged(actor(), json!({ "groups": [], "expires_at": TIME, "roles": [role] }));
    let table = json!({ "name": "t", "full_name": "t", "kind": "stream", "columns": [] });
    let schema = merged(role, json!({ "query_id": ID, "tables": [table] }));
    let logged = merged(merged(query(), ending()), json!({ "seq": 4, "time": TIME }));
    let marked = merged(mapping(), json!({ "marks": ["unused"] }));
    let error =
        json!({ "error": { "code": "over_budget", "message": "none left", "retry_after": 9 } });
    let mappings = format!(r#"{{"revision":1,"mappings":[{MAPPING}],"new":1}}"#);
    let routes = Router::new()
        .route("/v1/whoami", reply(whoami))
        .route("/v1/schema", reply(schema))
        .route("/v1/query", post(async move || (StatusCode::TOO_MANY_REQUESTS, Json(error))))
        .route("/v1/audit/queries", reply(json!({ "queries": [logged], "head_seq": 7 })))
        .route("/v1/audit/events", fixed(signed_log()))
        .route("/v1/mappings/status", reply(json!({ "revision": 1, "mappings": [marked] })))
        .route("/v1/mappings/edit/review", post(async move || Json(review)))
        .route("/v1/mappings/edit", post(save))
        .route("/v1/mappings", fixed(mappings));
    let shell = Shell::new().with("DQ_URL", serve(routes).await);
    (shell.with("DQ_TOKEN", "query-token").with("DQ_MANAGE_TOKEN", "manage-token"), received)
}

#[tokio::test]
async fn unknown_values_are_shown_as_their_text() {
    let (shell, _) = later_proxy().await;
    for (command, status, shown) in [
        ("dq whoami", 0, "role reader: duckdb;"),
        ("dqctl run -- dq whoami --format json", 0, r#""dialect":"duckdb""#),
        ("dq schema", 0, "duckdb\nt (stream):"),
        ("dq query 'SELECT 1'", 5, "error[busy]: none left (over_budget)\nhint: retry in 9s"),
        ("dqctl audit list", 0, "deferred (over_budget)"),
        ("dqctl audit list", 0, "(sample)"),
        ("dqctl audit list --format jsonl", 0, r#""network":"10.0.0.0/8""#),
        ("dqctl mappings list", 0, r#"network="10.0.0.0/8"  unused"#),
    ] {
        shell.run(command).await.ends_with(status, shown);
    }
}

#[tokio::test]
async fn a_signed_log_with_unknown_values_verifies_until_one_is_changed() {
    let (shell, _) = later_proxy().await;
    let whole = "The log is whole from record 1 to record 7";
    shell.run("dqctl audit verify").await.ends_with(0, whole);
    shell.run("dqctl audit export > log && dqctl audit verify log").await.ends_with(0, whole);
    let log = shell.read("log");
    shell.write("log", log.replace(r#""outcome":"deferred""#, r#""outcome":"delayed""#));
    shell.run("dqctl audit verify log").await.ends_with(1, "search columns do not match");
    shell.write("log", log.replace("ticket 7", "ticket 8"));
    shell.run("dqctl audit verify log").await.ends_with(1, "record 7: its event does not match");
}

#[tokio::test]
async fn dqctl_never_drops_a_field_of_a_mapping() {
    let (shell, received) = later_proxy().await;
    shell
        .write("new.toml", "[[mappings]]\nissuer='corp'\ngroup='bi'\nsource='lake'\nrole='reader'");
    for command in ["dqctl mappings export", "dqctl mappings apply new.toml"] {
        shell.run(command).await.ends_with(2, "this dqctl does not know every field of");
    }
    assert!(received.lock().unwrap().is_empty());

    // A single edit names no other mapping, so it cannot damage one.
    shell.run("dqctl mappings remove --issuer corp --group bi").await.ends_with(0, "a new warning");
    let sent = received.lock().unwrap()[0]["edit"]["remove"]["who"].take();
    assert_eq!(sent, json!({ "issuer": "corp", "group": "bi" }));
}

#[tokio::test]
async fn the_proxy_ignores_no_unknown_field_or_value() {
    let app = Setup::new().sqlite_shop().start().await;
    let narrowed = json!([{
        "issuer": "test", "group": "shop/analyst", "source": "shop", "role": "analyst",
        "network": "10.0.0.0/8",
    }]);
    let refusal = app.admin().set_mappings(narrowed.clone()).await.error("bad_request");
    assert!(refusal.message.contains("network"), "{refusal}");
    for filter in ["outcome=deferred", "colour=red"] {
        app.auditor().get(&format!("/v1/audit/queries?{filter}")).await.error("bad_request");
    }

    // A replica of a later release has stored the mapping. Without its condition it grants more.
    app.on_store(&format!(
        "INSERT INTO dq_mappings (revision, time, actor, difference, mappings)
         SELECT 2, time, actor, difference, '{narrowed}' FROM dq_mappings"
    ))
    .await;
    app.analyst().query("SELECT 1").await.error("unavailable");
}
