//! Signing in with a token or through a gateway, and how long a session stays valid.

use serde_json::json;

use super::shop;
use super::visitor::{Fields, Visitor, fields};
use crate::support::actor::{HTTP, send};
use crate::support::app::Setup;
use crate::support::process::{Daemon, eventually};
use crate::support::signer::now;

#[tokio::test]
async fn only_the_manage_token_of_an_admin_or_auditor_signs_in() {
    let app = shop().await;
    let mut visitor = Visitor::new(&app.url);
    let refused = [
        (app.actor(json!({ "groups": ["dq-admins"] })).token, 403, "This is a query token"),
        (app.actor(json!({ "aud": "dq-manage" })).token, 403, "not an admin or an auditor"),
        (app.actor(json!({ "aud": "dq-manage", "exp": 1 })).token, 401, "The token expired"),
        ("not-a-token".into(), 401, "Sign in to dq"),
    ];
    for (token, status, words) in refused {
        let reply = visitor.paste(&token).await;
        assert!(!reply.says(status, words).text.contains(&token) && visitor.cookies.is_empty());
    }
    assert_eq!(visitor.paste(&format!(" {}\n", app.admin().token)).await.location(), "./");
    assert_eq!(visitor.get("").await.location(), "mappings");
    assert_eq!(send(HTTP.get(format!("{}/console", app.url))).await.location(), "console/");

    let signed_out = visitor.post("sign-out", &Fields::new()).await;
    visitor.get(signed_out.location()).await.says(200, "You have signed out");
    visitor.get("mappings").await.says(401, "Sign in to dq");
}

#[tokio::test]
async fn a_sign_in_leads_back_to_the_page_and_never_out_of_the_console() {
    let app = shop().await;
    let mut visitor = Visitor::new(&app.url);
    let mut form = visitor.get("queries?table=a%26b").await.fields();
    form.insert("token".into(), app.auditor().token);
    assert_eq!(visitor.post("sign-in", &form).await.location(), "queries?table=a%26b");
    let elsewhere = [
        "https://other.test",
        "//other.test",
        "/\\other.test",
        "\\\\other.test",
        "https:other.test",
        "javascript:1",
        "../v1/login",
        "/",
        " queries",
        "queries?\r\nx: y",
        "?",
        "",
    ];
    for next in elsewhere {
        form.insert("next".into(), next.into());
        assert_eq!(visitor.post("sign-in", &form).await.location(), "./", "{next}");
    }
}

#[tokio::test]
async fn a_large_token_signs_in_at_every_replica_and_at_no_other_proxy() {
    let app = shop().await;
    let groups: Vec<_> =
        (0..1500).map(|n| format!("group-{n}")).chain(["dq-admins".into()]).collect();
    let admin = app.actor(json!({ "aud": "dq-manage", "groups": groups }));
    let mut visitor = Visitor::signed_in(&admin).await;
    assert!(visitor.cookies.len() > 5);

    let (replica, other) = (app.serve().await, shop().await);
    drop(app);
    visitor.url.clone_from(&other.url);
    visitor.get("mappings").await.says(401, "Sign in to dq");
    visitor.url.clone_from(&replica.url);
    visitor.get("mappings").await.says(200, "2 mappings");

    visitor.paste(&replica.auditor().token).await.location();
    assert_eq!(visitor.cookies.len(), 1, "the parts of the larger token are gone");
    visitor.get("mappings").await.says(200, "audrey");
    visitor.cookies.values_mut().for_each(|value| value.insert(0, 'A'));
    visitor.get("mappings").await.says(401, "Sign in to dq");
}

#[tokio::test]
async fn a_new_signing_key_ends_sign_ins_and_replicas_agree_on_the_next() {
    let app = shop().await;
    let mut admin = Visitor::signed_in(&app.admin()).await;
    app.proxy(&["rotate-key", "--prepare"]).await.ok();
    admin.get("mappings").await.says(200, "2 mappings");
    app.proxy(&["rotate-key"]).await.ok();
    admin.get("mappings").await.says(401, "Sign in to dq");

    let started_later = app.serve().await;
    admin.paste(&app.admin().token).await.location();
    admin.url.clone_from(&started_later.url);
    admin.get("mappings").await.says(200, "2 mappings");
}

#[tokio::test]
async fn a_block_and_an_expiry_end_a_sign_in_at_once() {
    let app = shop().await;
    let mut auditor = Visitor::signed_in(&app.auditor()).await;
    auditor.get("queries").await.says(200, "Queries");
    app.admin().add_mapping(json!({ "issuer": "test", "subject": "audrey", "block": true })).await;
    for page in ["queries", "export?format=csv", "mappings", "history", "check", "integrity"] {
        auditor.get(page).await.says(403, "This login is blocked").says(403, "Sign out");
    }

    let mut admin = Visitor::new(&app.url);
    eventually("a short token arrives in time", async || {
        let claims = json!({ "aud": "dq-manage", "groups": ["dq-admins"], "exp": now() + 2 });
        (admin.paste(&app.actor(claims).token).await.status == 303).then_some(())
    })
    .await;
    let ended = async || Some(admin.get("mappings").await).filter(|reply| reply.status != 200);
    eventually("the token expires", ended).await.says(401, "Your sign-in ran out");
}

#[tokio::test]
async fn cookies_are_out_of_reach_of_scripts_other_sites_and_plain_http() {
    let setup = Setup::new().top_level(r#"public_url = "https://dq.example.test/tools/dq""#);
    let app = setup.start().await;
    let token = app.admin().token;
    let reply = Visitor::new(&app.url).paste(&token).await;
    let [cookie] = reply.cookies()[..] else { panic!("{reply:?}") };
    let (pair, attributes) = cookie.split_once("; ").unwrap();
    assert_eq!(attributes, "HttpOnly; SameSite=Lax; Secure; Path=/");
    assert!(pair.starts_with("__Host-") && token.split('.').all(|part| !pair.contains(part)));

    let mut planted = Visitor::new(&app.url);
    planted.cookies = fields(&[pair.trim_start_matches("__Host-").split_once('=').unwrap()]);
    planted.get("mappings").await.says(401, "Sign in to dq");
}

#[tokio::test]
async fn away_from_loopback_it_asks_for_public_url() {
    let app = Setup::new().start().await;
    let mut visitor = Visitor::new(&app.url).with_header("host", "dq.example.test");
    visitor.get("").await.says(503, "must set public_url");
    visitor.paste(&app.admin().token).await.says(503, "must set public_url");
    assert!(visitor.cookies.is_empty());
}

#[tokio::test]
async fn behind_a_gateway_there_is_nothing_to_sign_in_to() {
    let app =
        Setup::new().config(r#"token_header = "X-Gateway-Token""#).sqlite_shop().start().await;
    let through_gateway = |token: &str| {
        Visitor::new(&app.url)
            .with_header("host", "dq.example.test")
            .with_header("x-gateway-token", token)
    };
    let mut admin = through_gateway(&app.admin().token);
    let list = admin.get("mappings").await;
    assert!(!list.says(200, "ada").words().contains("Sign out"));
    let review = admin.get(&list.link("Remove")).await;
    admin.submit(&review, "save", &[("form_token", "")]).await.says(403, "nothing was changed");
    admin.submit(&review, "save", &[]).await.location();
    assert!(admin.cookies.is_empty());

    through_gateway(&app.analyst().token).get("").await.says(403, "This is a query token");
    through_gateway("spoiled").get("").await.says(401, "Not allowed");
    Visitor::new(&app.url).get("").await.says(401, "gateway");
}

#[tokio::test]
async fn with_only_the_local_issuer_the_page_gives_the_command_that_signs_in() {
    let setup = Setup::new();
    setup.write("dq.toml", "listen = \"127.0.0.1:0\"\n");
    setup.proxy(&["init", "--local"]).await.ok();
    let app = setup.serve().await;
    let mut visitor = Visitor::new(&app.url);
    let page = visitor.get("").await.text;
    let command = page.split_once(">dq-proxy ").unwrap().1.split('<').next().unwrap();
    visitor.paste(&setup.proxy(&Vec::from_iter(command.split(' '))).await.ok()).await.location();
    visitor.get("mappings").await.says(200, "Nobody can query yet");
    visitor.get("queries").await.says(200, "No queries yet");
}

#[tokio::test]
async fn the_demos_link_signs_in_and_means_nothing_to_serve() {
    let setup = Setup::new();
    let demo = Daemon::start(setup.proxy_command(&["demo", "--dir", "."]), setup.path("log"));
    demo.wait_for("Still serving").await;
    let output = demo.output();
    let (url, page) = output.lines().rev().find_map(|line| line.split_once("/console/")).unwrap();
    let mut visitor = Visitor::new(url);
    visitor.get(&format!("{page}0")).await.says(401, "a demo that has ended");
    assert_eq!(visitor.get(page).await.location(), "./");
    visitor.get("queries").await.says(200, "DELETE FROM orders");

    let config = std::fs::read_to_string(setup.path("dq.toml")).unwrap();
    setup.write("dq.toml", format!("listen = \"127.0.0.1:0\"\n{config}"));
    let app = setup.serve().await;
    for page in [page, "demo", "demo?"] {
        Visitor::new(&app.url).get(page).await.says(401, "a demo that has ended");
    }
}
