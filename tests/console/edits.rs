//! The rules for edits and the access check, as the console shows them.

use serde_json::{Value, json};

use super::mappings::{ANALYST, grant, stored};
use super::shop;
use super::visitor::Visitor;
use crate::support::app::TestApp;
use crate::support::signer::merged;

const HR_READER: (&str, &str) = ("role", r#"["shop","hr_reader"]"#);

async fn admin_with(mappings: Value) -> (TestApp, Visitor) {
    let app = shop().await;
    app.admin().set_mappings(mappings).await.ok();
    let admin = Visitor::signed_in(&app.admin()).await;
    (app, admin)
}

#[tokio::test]
async fn a_second_role_is_the_default_only_if_the_admin_says_so() {
    let (app, mut admin) = admin_with(json!([grant("sales")])).await;
    let ana = app.actor(json!({ "groups": ["sales"] }));
    for (default, said, role) in [
        ("false", "The default is shop/analyst for anyone who matches both", "analyst"),
        ("true", "The default is shop/hr_reader for anyone who matches both", "hr_reader"),
    ] {
        let form = admin.get("mapping?kind=subject&name=ana").await;
        let review = admin.submit(&form, "review", &[HR_READER, ("default", default)]).await;
        admin.submit(review.says(200, said), "save", &[]).await.location();
        assert_eq!(ana.query("SELECT 1").await.ok()["role"], role);
    }
}

#[tokio::test]
async fn the_same_role_again_gives_what_dqctl_gives() {
    let old = merged(grant("sales"), json!({ "priority": 4, "note": "for the audit" }));
    let expected = json!([merged(old.clone(), json!({ "expires_at": "2999-01-01T00:00:00Z" }))]);
    let (app, mut admin) = admin_with(json!([old])).await;
    let form = admin.get("mapping?name=sales").await;
    let review = admin.submit(&form, "review", &[ANALYST, ("expires", "2999-01-01")]).await;
    admin.submit(review.says(200, "replaces this one"), "save", &[]).await.location();
    assert_eq!(stored(&app).await, expected);

    app.admin().set_mappings(json!([old])).await.ok();
    let add =
        "dqctl mappings add --issuer test --group sales --source shop --role analyst --replace";
    let shell = app.admin().manage_shell();
    shell.run(&format!("{add} --expires 2999-01-01")).await.ends_with(0, "replaces this one");
    assert_eq!(stored(&app).await, expected);
    shell.run(&format!("{add} --expires never")).await.ok();
    assert_eq!(stored(&app).await, json!([old]));
}

#[tokio::test]
async fn a_mapping_that_is_changed_into_a_twin_replaces_it() {
    let expiring = merged(grant("sales"), json!({ "expires_at": "2999-01-01T00:00:00Z" }));
    let other_role = merged(expiring.clone(), json!({ "role": "hr_reader" }));
    let (app, mut admin) = admin_with(json!([other_role, grant("sales")])).await;
    let change = admin.get("mappings").await.link("Change");
    let form = admin.get(&change).await;
    let review = admin.submit(&form, "review", &[ANALYST]).await;
    admin.submit(review.says(200, "replaces this one"), "save", &[]).await.location();
    assert_eq!(stored(&app).await, json!([expiring]));
}

#[tokio::test]
async fn a_block_of_what_is_no_address_is_pointed_out() {
    let (_app, mut admin) = admin_with(json!([])).await;
    let form = admin.get("mapping?intent=block").await;
    for name in ["bob", "Bob Smith <bob@shop.test>"] {
        let review = admin.submit(&form, "review", &[("name", name)]).await;
        review.says(200, &format!("The email {name} is not one bare address"));
    }
}

#[tokio::test]
async fn lifting_one_block_shows_the_others_that_may_hold_the_person() {
    let block = |who| merged(json!({ "issuer": "test", "block": true }), who);
    let mut blocks = vec![block(json!({ "subject": "bob", "claims": { "tenant": "a" } }))];
    blocks.extend((0..9).map(|n| block(json!({ "email": format!("user{n}@shop.test") }))));
    let others = [
        json!({ "email": "bob@shop.test" }),
        json!({ "subject": "bob" }),
        json!({ "subject": "cy" }),
    ];
    blocks.extend(others.map(block));
    let (_app, mut admin) = admin_with(blocks.into()).await;
    let unblock = admin.get("mappings").await.link("Unblock");
    let review = admin.get(&unblock).await;
    review
        .says(200, "Another block still holds them: subject bob at test: blocked")
        .says(200, "still holds them if they match it: email bob@shop.test at test: blocked")
        .says(200, "More blocks may hold them (6)");
    assert!(!review.words().contains("subject cy"));
}

#[tokio::test]
async fn a_conflict_keeps_the_newer_value_of_each_field_that_was_not_touched() {
    let until = |year: &str| {
        merged(grant("sales"), json!({ "expires_at": format!("{year}-01-01T00:00:00Z") }))
    };
    let (app, mut admin) = admin_with(json!([until("2999")])).await;
    let change = admin.get("mappings").await.link("Change");
    let form = admin.get(&change).await;
    let theirs = merged(until("2900"), json!({ "priority": 2 }));
    app.admin().set_mappings(json!([theirs])).await.ok();
    let conflict = admin.submit(&form, "review", &[("note", "mine")]).await;
    let review = admin.submit(conflict.says(409, "have the newer values"), "review", &[]).await;
    admin.submit(&review, "save", &[]).await.location();
    assert_eq!(stored(&app).await, json!([merged(theirs, json!({ "note": "mine" }))]));
}

#[tokio::test]
async fn a_mapping_that_was_revoked_meanwhile_is_gone_although_another_took_its_place() {
    let (app, mut admin) = admin_with(json!([grant("sales")])).await;
    let change = admin.get("mappings").await.link("Change");
    let form = admin.get(&change).await;
    let other = json!([merged(grant("sales"), json!({ "role": "hr_reader" }))]);
    app.admin().set_mappings(other.clone()).await.ok();
    let gone = admin.submit(&form, "save", &[("note", "mine")]).await;
    assert!(!gone.says(409, "It is gone").fields().contains_key("form_token"));
    assert_eq!(stored(&app).await, other);
}

#[tokio::test]
async fn the_access_check_gives_what_the_real_token_gets() {
    let claiming = |group, claims| merged(grant(group), json!({ "claims": claims }));
    let (app, mut admin) = admin_with(json!([
        grant("/eng/data"),
        claiming("verified", json!({ "email_verified": true })),
        claiming("both", json!({ "groups": "second", "sub": "ana" })),
        merged(grant("hr"), json!({ "role": "hr_reader" })),
    ]))
    .await;
    let mut check = async |typed: &[(&str, &str)]| {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs(typed).finish();
        admin.get(&format!("check?issuer=test&subject=%22ana%22&email=a@x&{query}")).await
    };
    for (typed, groups, verified, code) in [
        (("groups", r#"["/eng/data", "analysts"]"#), json!(["/eng/data", "analysts"]), true, "ok"),
        (("groups", "verified"), json!(["verified"]), true, "ok"),
        (
            ("claims", "groups=verified\nemail_verified=false"),
            json!(["verified"]),
            false,
            "no_mapping",
        ),
        (("claims", "groups=/eng/data"), json!(["/eng/data"]), true, "ok"),
        (("groups", "both\nsecond"), json!(["both", "second"]), true, "ok"),
        (("groups", "both"), json!(["both"]), true, "no_mapping"),
        (("groups", "hr\n/eng/data"), json!(["hr", "/eng/data"]), true, "ambiguous"),
    ] {
        let real =
            app.actor(json!({ "email": "a@x", "email_verified": verified, "groups": groups }));
        assert_eq!(real.query("SELECT 1").await.code(), code, "{typed:?}");
        let said = match code {
            "ok" => "This login gets 1 role",
            "ambiguous" => "A query that names no source or role is refused",
            _ => "This login gets no role",
        };
        check(&[typed]).await.says(200, said);
    }
    check(&[("groups", "data\nHR\nverifeid")])
        .await
        .says(200, "Near misses")
        .says(200, "hr group at test shop / hr_reader other letter case than HR")
        .says(200, "/eng/data group at test shop / analyst another prefix than data")
        .says(200, "spelled like verifeid");
    check(&[("groups", r#"["a", "b"] and 3 more"#)]).await.says(400, "list of groups is not valid");
}
