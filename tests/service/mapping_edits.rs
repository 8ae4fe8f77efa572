//! `POST /v1/mappings/edit`, and the rules that `PUT /v1/mappings` shares with it.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::app::Setup;
use crate::support::signer::merged;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(an_edit_that_is_sent_many_times_is_saved_once);

const EDIT: &str = "/v1/mappings/edit";

fn grant() -> Value {
    json!({ "issuer": "test", "subject": "ana", "source": "shop", "role": "analyst" })
}

async fn an_edit_that_is_sent_many_times_is_saved_once(store: Store) {
    let app = Setup::new().sqlite_shop().store(store).init().await.serve().await;
    let (admin, who) = (app.admin(), json!({ "issuer": "test", "subject": "ana" }));
    let edits = [
        json!({ "add": { "who": who, "source": "shop", "role": "analyst" } }),
        json!({ "change": { "from": grant(), "to": merged(grant(), json!({ "note": "why" })) } }),
        json!({ "remove": { "who": who } }),
        json!({ "block": { "who": who } }),
        json!({ "unblock": { "who": who } }),
    ];
    for (revision, edit) in edits.iter().enumerate() {
        let request = json!({ "revision": revision, "edit": edit });
        app.auditor().post(EDIT, request.clone()).await.error("forbidden");
        let review = app.auditor().post("/v1/mappings/edit/review", request.clone()).await.ok();
        let replies = join_all((0..4).map(|_| admin.post(EDIT, request.clone()))).await;
        let mut repeats = 0;
        for reply in replies.iter().map(|reply| reply.ok()) {
            let outcome = json!({ "saved_as": revision + 1, "repeated": reply["repeated"] });
            assert_eq!(reply, merged(review.clone(), outcome));
            repeats += usize::from(reply["repeated"] == true);
        }
        assert_eq!(repeats, 3, "{edit}");
        let other = app.actor(json!({ "sub": "abe", "aud": "dq-manage", "groups": ["dq-admins"] }));
        other.post(EDIT, request).await.error("conflict");
    }
    assert_eq!(app.auditor().events("mappings_changed").await.len(), edits.len());
    // The first edit was undone since, so it must not be reported as saved.
    admin.post(EDIT, json!({ "revision": 0, "edit": edits[0] })).await.error("conflict");
}

#[tokio::test]
async fn an_edit_that_is_wrong_is_named_and_changes_nothing() {
    let app = Setup::new().sqlite_shop().start().await;
    let who = json!({ "issuer": "test", "subject": "ana" });
    let add = |fields| json!({ "add": merged(json!({ "who": who, "source": "shop", "role": "analyst" }), fields) });
    for (edit, cause) in [
        (json!({ "grant": {} }), "unknown variant `grant`"),
        (add(json!({ "expires": "8h" })), "unknown field `expires`"),
        (add(json!({ "who": { "issuer": "test" } })), "exactly one of"),
        (add(json!({ "priority": 1, "default": true })), "but not both"),
        (json!({ "remove": { "who": who, "rol": "analyst" } }), "unknown field `rol`"),
        (json!({ "block": { "who": { "issuer": "test", "subject": "ada" } } }), "would block you"),
    ] {
        let error = app.admin().post(EDIT, json!({ "edit": edit })).await.error("bad_request");
        assert!(error.message.contains(cause), "{cause}: {error}");
    }
    assert_eq!(app.admin().get("/v1/mappings").await.ok()["revision"], 1);
}

#[tokio::test]
async fn a_put_of_an_expiring_grant_replaces_its_permanent_twin_and_warns() {
    let app = Setup::new().sqlite_shop().start().await;
    let permanent = merged(grant(), json!({ "note": "é\n".repeat(200) }));
    app.admin().set_mappings(json!([permanent])).await.ok();
    let expiring = merged(grant(), json!({ "expires_at": "2001-01-01T00:00:00Z" }));
    let both = json!([permanent, expiring]);
    let review =
        app.admin().post("/v1/mappings/review", json!({ "revision": 2, "mappings": both })).await;
    assert_eq!(review.ok()["warnings"][0]["kind"], "replaces_twin");
    for _ in 0..2 {
        let reply = app.admin().set_mappings(both.clone()).await;
        assert_eq!(reply.ok(), json!({ "revision": 3, "mappings": [expiring] }));
        assert!(reply.headers["dq-warning"].to_str().unwrap().contains("replaces this one"));
    }
    app.actor(json!({})).query("SELECT 1").await.error("no_mapping");
}
