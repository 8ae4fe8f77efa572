//! Signing in at a real OpenID provider, over plain HTTP.

use axum::{Json, Router};
use serde_json::json;
use tokio::net::TcpListener;
use url::Url;

use super::shop_with;
use super::visitor::Visitor;
use crate::support::actor::{HTTP, send};
use crate::support::app::Setup;
use crate::support::https::Certificate;
use crate::support::idp::Idp;
use crate::support::process::eventually;

/// Begins a sign-in, and gives the page that the provider sends `person` back to.
async fn answer(idp: &Idp, visitor: &mut Visitor, person: &str, next: &str) -> String {
    let started = visitor.get(&format!("start?issuer=corp&next={next}")).await;
    let back = idp.sign_in(started.location(), person).await.unwrap();
    back.as_str().split_once("/console/").unwrap().1.to_owned()
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_sign_in_ends_once_in_the_browser_that_began_it_at_any_replica() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let replica = app.serve().await;
    let mut visitor = Visitor::new(&app.url);
    let first_tab = answer(&idp, &mut visitor, "audrey", "history").await;
    let second_tab = answer(&idp, &mut visitor, "audrey", "https://other.test").await;

    Visitor::new(&app.url).get(&first_tab).await.says(401, "did not begin in this browser");
    visitor.get(&first_tab.replace("state=", "state=x")).await.says(401, "did not begin");
    visitor.url.clone_from(&replica.url);
    assert_eq!(visitor.get(&first_tab).await.location(), "history");
    assert_eq!(visitor.get(&second_tab).await.location(), "./");
    visitor.get(&first_tab).await.says(401, "did not begin");
    visitor.get("queries").await.says(200, "audrey@example.test");
    assert_eq!(visitor.cookies.len(), 1);

    let mut analyst = Visitor::new(&app.url);
    let back = answer(&idp, &mut analyst, "alice", "").await;
    analyst.get(&back).await.says(403, "not an admin or an auditor").says(403, "analysts");
    assert!(analyst.cookies.is_empty());
    for _ in 0..20 {
        analyst.get("start?issuer=corp").await.location();
        assert!(analyst.cookies.len() <= 5);
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn sign_ins_and_sessions_outlast_a_reload_unless_it_removes_the_person() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let mut visitor = Visitor::new(&app.url);
    let back = answer(&idp, &mut visitor, "audrey", "history").await;
    app.reload(&app.config_text()).await.unwrap();
    assert_eq!(visitor.get(&back).await.location(), "history");
    app.reload(&app.config_text()).await.unwrap();
    visitor.get("queries").await.says(200, "audrey@example.test");
    app.reload(&app.config_text().replace("dq-auditors", "others")).await.unwrap();
    visitor.get("queries").await.says(403, "not an admin or an auditor");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_sign_in_that_ran_out_goes_back_to_its_provider_by_itself() {
    let idp = Idp::with_env(&[("IDP_TOKEN_TTL", "2")]).await;
    let app = shop_with(&idp).start().await;
    let mut visitor = Visitor::new(&app.url);
    eventually("a short token arrives in time", async || {
        let back = answer(&idp, &mut visitor, "ada", "").await;
        (visitor.get(&back).await.status == 303).then_some(())
    })
    .await;
    let ended = async || Some(visitor.get("history").await).filter(|reply| reply.status != 200);
    let renewal = format!("0; url={}/console/start?issuer=corp&next=history", app.url);
    assert_eq!(eventually("the token expires", ended).await.headers["refresh"], renewal);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_consoles_own_client_is_used_under_a_prefix_and_never_published() {
    let idp = Idp::start().await;
    let client = r#"console_login = { client_id = "dq-console", client_secret_file = "secret" }"#;
    let setup = Setup::new().top_level(r#"public_url = "https://dq.example.test/tools/dq/""#);
    let setup = setup.config(&idp.issuer_block("corp")).config(client);
    setup.write("secret", "console-secret\n");
    let setup = setup.config("[access]\nadmins = [{ issuer = \"corp\", group = \"dq-admins\" }]");
    let app = setup.init().await.serve().await;
    let published = send(HTTP.get(format!("{}/v1/login", app.url))).await;
    assert!(published.text.contains("dq-manage") && !published.text.contains("console"));

    let mut visitor = Visitor::new(&app.url);
    let start = visitor.get("check").await.link("Continue with corp");
    let start = start.strip_prefix("https://dq.example.test/tools/dq/console/").unwrap();
    let asked: Url = visitor.get(start).await.location().parse().unwrap();
    let parameter = |name| asked.query_pairs().find(|(it, _)| it == name).unwrap().1;
    assert_eq!(parameter("redirect_uri"), "https://dq.example.test/tools/dq/console/callback");
    assert_eq!([parameter("code_challenge_method"), parameter("scope")], ["S256", "openid email"]);
    let back = answer(&idp, &mut visitor, "ada", "check").await;
    assert_eq!(visitor.get(&back).await.location(), "check");

    let back = answer(&idp, &mut visitor, "ada", "check").await;
    idp.stop().await;
    let failed = visitor.get(&back).await;
    assert!(failed.says(503, "Cannot reach the provider").link("Continue").ends_with("next=check"));
}

#[tokio::test]
async fn a_provider_behind_a_private_authority_needs_its_certificate() {
    let (own, stranger) = (Certificate::new(), Certificate::new());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer =
        format!("https://{}", own.in_front_of(listener.local_addr().unwrap().to_string()).await);
    let endpoint = format!("{issuer}/authorize");
    let document =
        json!({ "issuer": issuer, "authorization_endpoint": endpoint, "token_endpoint": endpoint });
    let provider = Router::new().fallback(async move || Json(document));
    tokio::spawn(axum::serve(listener, provider).into_future());

    let start_trusting = async |certificate: Certificate| {
        let setup = Setup::new().config(&format!(
            "[[issuers]]\nname = 'corp'\nissuer = '{issuer}'\nca_file = 'ca.pem'\n\
             manage_audiences = ['dq-manage']\nmanage_login = {{ client_id = 'dq' }}"
        ));
        setup.write("ca.pem", certificate.pem);
        let app = setup.init().await.serve().await;
        Visitor::new(&app.url).get("start?issuer=corp").await
    };
    assert!(start_trusting(own).await.location().starts_with(&endpoint));
    start_trusting(stranger).await.says(503, "Cannot reach the provider");
}
