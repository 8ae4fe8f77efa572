//! Editing the mappings.

use serde_json::{Value, json};

use super::visitor::Visitor;
use super::{MARKUP, shop};
use crate::support::app::TestApp;

pub const ANALYST: (&str, &str) = ("role", r#"["shop","analyst"]"#);

pub async fn stored(app: &TestApp) -> Value {
    app.admin().get("/v1/mappings").await.ok()["mappings"].take()
}

pub fn grant(group: &str) -> Value {
    json!({ "issuer": "test", "group": group, "source": "shop", "role": "analyst" })
}

#[tokio::test]
async fn what_is_saved_is_what_was_shown() {
    let app = shop().await;
    app.admin().set_mappings(json!([])).await.ok();
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let form = admin.get("mapping").await;
    let typed = [
        ("name", " sales "),
        ANALYST,
        ("expires", "8h"),
        ("claims", "hd=a.test\r\n"),
        ("note", MARKUP),
    ];
    let review = admin.submit(&form, "review", &typed).await;
    review
        .says(200, "+ Added sales group at test , with hd=a.test shop / analyst")
        .says(200, MARKUP);
    assert_eq!(stored(&app).await, json!([]));
    assert_eq!(admin.submit(&review, "edit", &[]).await.fields()["note"], MARKUP);

    let saved = admin.submit(&review, "save", &[]).await;
    admin.get(saved.location()).await.says(200, "Saved as revision 3");
    let mut expected = grant("sales");
    expected["expires_at"] = review.fields()["expires"].clone().into();
    (expected["claims"], expected["note"]) = (json!({ "hd": "a.test" }), MARKUP.into());
    assert_eq!(stored(&app).await, json!([expected]));
    admin.get("history").await.says(200, "Revision 3 by ada").says(200, "+ Added sales");

    let again = admin.submit(&review, "save", &[]).await;
    admin.get(again.location()).await.says(200, "revision 3. The form was sent twice");
    assert_eq!(stored(&app).await, json!([expected]), "a second click adds nothing");
}

#[tokio::test]
async fn a_change_touches_only_what_was_edited() {
    let app = shop().await;
    let mut odd = grant("a \"b\" <c>");
    odd["claims"] = json!({ "kubernetes.io": { "namespace": "ci" }, "id": 7 });
    odd["expires_at"] = "2999-01-01T00:00:00.123456789Z".into();
    odd["note"] = "two\nlines".into();
    app.admin().set_mappings(json!([odd, grant("other")])).await.ok();
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let change = admin.get("mappings").await.link("Change");
    let form = admin.get(&change).await;
    admin.submit(&form, "review", &[]).await.says(400, "would change nothing");
    let review = admin.submit(&form, "review", &[("priority", "-3")]).await;
    admin.submit(review.says(200, "− Before").says(200, "+ After"), "save", &[]).await.location();
    odd["priority"] = (-3).into();
    assert_eq!(stored(&app).await, json!([odd, grant("other")]));
    admin.get(&change).await.says(404, "changed or removed");
}

#[tokio::test]
async fn a_mistake_is_named_and_the_input_kept() {
    let app = shop().await;
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let form = admin.get("mapping").await;
    let mistakes = [
        ("name", " ", "group is empty"),
        ("role", "", "Choose a role"),
        ("role", r#"["shop","analist"]"#, "Did you mean analyst"),
        ("issuer", "tset", "unknown issuer"),
        ("priority", "1.5", "whole number"),
        ("expires", "soon", "expiry is not valid"),
        ("expires", "2001-01-01", "past"),
        ("claims", "a=1\na=2", "given twice"),
    ];
    for (name, value, words) in mistakes {
        for step in ["review", "save"] {
            let typed = [("name", "sales"), ANALYST, ("note", "kept"), (name, value)];
            let shown = admin.submit(&form, step, &typed).await.says(400, words).fields();
            assert_eq!([&shown[name], &shown["note"]], [value, "kept"]);
        }
    }
    assert_eq!(app.admin().get("/v1/mappings").await.ok()["revision"], 1);
}

#[tokio::test]
async fn a_block_holds_until_it_is_lifted_with_a_warning() {
    let app = shop().await;
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let form = admin.get("mapping?intent=block&kind=subject&name=analyst").await;
    admin.submit(&form, "save", &[("name", "ada")]).await.says(400, "cannot block themselves");
    admin.submit(&form, "save", &[]).await.location();
    app.analyst().query("SELECT 1").await.error("forbidden");
    admin.get("check?issuer=test&subject=analyst&groups=shop/analyst").await.says(200, "blocked");

    let list = admin.get("mappings?search=blocked").await;
    let form = admin.get(&list.link("Change")).await;
    let noted = admin.submit(&form, "review", &[("note", "left")]).await;
    assert!(!noted.says(200, "After").words().contains("lifts"));
    admin
        .submit(&form, "review", &[("expires", "1h")])
        .await
        .says(200, "lifts or shortens a block");
    let review = admin.get(&list.link("Unblock")).await;
    admin.submit(review.says(200, "lifts or shortens a block"), "save", &[]).await.location();
    app.analyst().query("SELECT 1").await.ok();
    let check = admin.get("check?issuer=test&subject=analyst&groups=other%0D%0Ashop/analyst").await;
    check.says(200, "shop/analyst group at test shop / analyst");
}

#[tokio::test]
async fn an_edit_of_a_mapping_that_moved_meanwhile_is_decided_again() {
    let app = shop().await;
    app.admin().set_mappings(json!([grant("sales")])).await.ok();
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let list = admin.get("mappings").await;
    let (form, removal) =
        (admin.get(&list.link("Change")).await, admin.get(&list.link("Remove")).await);
    let mut theirs = grant("sales");
    theirs["note"] = "theirs".into();
    app.admin().set_mappings(json!([theirs])).await.ok();

    admin.submit(&removal, "save", &[]).await.says(409, "theirs");
    let conflict = admin.submit(&form, "save", &[("expires", "2999-01-01")]).await;
    assert_eq!(conflict.says(409, "theirs").fields()["expires"], "2999-01-01");
    assert_eq!(stored(&app).await, json!([theirs]));
    // If it were added beside the other admin's mapping, this admin's expiry would not end the
    // access.
    let review = admin.submit(&conflict, "review", &[]).await;
    review.says(200, "− Before sales group at test shop / analyst never theirs + After");

    app.admin().set_mappings(json!([])).await.ok();
    let conflict = admin.submit(&review, "save", &[]).await;
    let form = admin.get(&conflict.says(409, "is gone").link("Use your input")).await;
    admin.submit(&form, "review", &[]).await.says(200, "+ Added sales");
}

#[tokio::test]
async fn of_many_saves_at_once_each_takes_effect_or_is_a_conflict() {
    let app = shop().await;
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let form = admin.get("mapping").await;
    let saves = (0..8).map(async |n| {
        admin.clone().submit(&form, "save", &[("name", &format!("team-{n}")), ANALYST]).await
    });
    let replies = futures_util::future::join_all(saves).await;
    let stored = stored(&app).await.to_string();
    for (n, reply) in replies.iter().enumerate() {
        let name = format!("team-{n}");
        assert_eq!(stored.contains(&name), reply.status == 303);
        assert!(
            reply.status == 303 || reply.says(409, "Your input is kept").fields()["name"] == name
        );
    }
    assert_eq!(replies.iter().filter(|reply| reply.status == 303).count(), 1);
}

#[tokio::test]
async fn a_form_that_is_too_old_leads_back_to_its_input() {
    let app = shop().await;
    let mut admin = Visitor::signed_in(&app.admin()).await;
    let form = admin.get("mapping").await;
    let refused = admin.submit(&form, "save", &[("form_token", "old"), ("note", MARKUP)]).await;
    assert_eq!(admin.get(&refused.link("Back to your input")).await.fields()["note"], MARKUP);
}

#[tokio::test]
async fn many_mappings_come_in_pages_and_those_that_do_nothing_are_marked() {
    let app = shop().await;
    let mut mappings: Vec<_> = (0..120).map(|n| grant(&format!("team-{n:03}"))).collect();
    mappings[60]["expires_at"] = "2001-01-01T00:00:00Z".into();
    mappings[61]["role"] = "hr_reader".into();
    app.admin().set_mappings(mappings.into()).await.ok();
    app.write("dq.toml", app.config_text().replace("hr_reader", "hr"));
    let app = app.serve().await;

    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    let next = auditor.get("mappings").await.says(200, "team-049").link("Next");
    let second = auditor.get(&next).await;
    second
        .says(200, "team-060 group at test shop / analyst expired")
        .says(200, "hr_reader role not configured");
    assert!(!second.says(200, "Page 2 of 3").text.contains("team-049"));
    auditor.get("mappings?page=99").await.says(200, "Page 3 of 3");
    let found = auditor.get("mappings?search=TEAM-06+hr_").await;
    assert_eq!(found.words().matches("team-").count(), 1);
    auditor.get("history").await.says(200, "And 100 more changes");
}
