//! Headers, forged forms, and who may see what.

use serde_json::json;

use super::shop;
use super::visitor::{Fields, Visitor};
use crate::support::actor::{HTTP, send};

#[tokio::test]
async fn every_response_has_a_strict_policy_and_every_page_keeps_to_it() {
    let app = shop().await;
    let id = app.analyst().query("SELECT 1").await.ok()["query_id"].take();
    let both = app.actor(json!({ "aud": "dq-manage", "groups": ["dq-admins", "dq-auditors"] }));
    let query = format!("query?id={}", id.as_str().unwrap());
    let pages = ["queries", &query, "mappings", "mapping", "history", "check", "integrity"];
    for mut visitor in [Visitor::new(&app.url), Visitor::signed_in(&both).await] {
        for page in pages.into_iter().chain(["sign-in", "callback", "no/such/page"]) {
            let reply = visitor.get(page).await;
            let header = |name| reply.headers[name].to_str().unwrap();
            let policy = header("content-security-policy");
            assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"));
            assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("script-src"));
            // The browser keeps a form for its Back button.
            let is_form = page == "mapping" && reply.status == 200;
            let caching = if is_form { "private, no-cache" } else { "no-store" };
            assert_eq!(
                ["cache-control", "content-type", "x-content-type-options"].map(header),
                [caching, "text/html; charset=utf-8", "nosniff"]
            );
            for forbidden in ["<script", "<style", " style=", "=\"/", "=\"http"] {
                assert!(!reply.text.contains(forbidden), "{page} holds {forbidden}");
            }
        }
    }
    let lost = Visitor::new(&app.url).get("no/such/page").await;
    assert!(lost.says(404, "no such page").text.contains("href=\"../../style.css?"));
}

#[tokio::test]
async fn a_form_from_another_site_or_made_for_another_person_changes_nothing() {
    let app = shop().await;
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let removal = admin.get("mappings").await.link("Remove");
    let review = admin.get(&format!("{removal}&step=save")).await;
    let foreign = [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "https://other.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ];
    for (name, value) in foreign {
        let mut forged = admin.clone().with_header(name, value);
        forged.submit(&review, "save", &[]).await.says(403, "sent from another site");
        forged.paste(&app.auditor().token).await.says(403, "sent from another site");
        forged.post("sign-out", &Fields::new()).await.says(403, "sent from another site");
        assert_eq!(forged.cookies, admin.cookies);
    }
    let colleague = app.actor(json!({ "sub": "abe", "aud": "dq-manage", "groups": ["dq-admins"] }));
    let theirs = Visitor::signed_in(&colleague).await.get("mapping").await.fields();
    let cookie = admin.cookies.values().next().unwrap().clone();
    for token in ["", &theirs["form_token"], &cookie] {
        admin.submit(&review, "save", &[("form_token", token)]).await.says(403, "not made for you");
    }
    assert_eq!(app.admin().get("/v1/mappings").await.ok()["revision"], 1);
    assert_eq!(app.auditor().events("access_refused").await.len(), 3);

    admin.with_header("origin", &app.url).submit(&review, "save", &[]).await.location();
    assert_eq!(app.admin().get("/v1/mappings").await.ok()["revision"], 2);
}

#[tokio::test]
async fn an_auditor_cannot_edit_and_an_admin_cannot_read_queries() {
    let app = shop().await;
    let id = app.analyst().query("SELECT 'private'").await.ok()["query_id"].take();
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let mut auditor = Visitor::signed_in(&app.auditor()).await;

    let list = admin.get("mappings").await;
    assert!(!list.text.contains("href=\"queries\"") && !list.text.contains("href=\"integrity\""));
    let query = format!("query?id={}", id.as_str().unwrap());
    for page in ["queries", &query, "export?format=csv", "integrity"] {
        assert!(!admin.get(page).await.says(403, "not an auditor").text.contains("private"));
    }
    let review = admin.get(&list.link("Remove")).await;
    admin.post("integrity", &review.fields()).await.says(403, "not an auditor");

    assert!(!auditor.get("mappings").await.says(200, "shop/analyst").text.contains("\"mapping?"));
    auditor.get("history").await.says(200, "Revision 1");
    auditor.get("mapping").await.says(403, "not an admin");
    let own = auditor.get("integrity").await.fields();
    let attempt = auditor.submit(&review, "save", &[("form_token", &own["form_token"])]).await;
    attempt.says(403, "not an admin");
    assert_eq!(app.admin().get("/v1/mappings").await.ok()["revision"], 1);

    let cookie =
        auditor.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect::<String>();
    let request = HTTP.get(format!("{}/v1/mappings", app.url));
    send(request.header("cookie", cookie)).await.error("unauthenticated");
}
