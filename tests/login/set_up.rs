//! What the operator's configuration does to a login.

use super::Company;
use crate::support::idp::Idp;
use crate::support::person::Person;
use crate::support::postgres::free_port;

#[tokio::test]
#[ignore = "needs Node.js"]
async fn an_opaque_access_token_names_the_remedy_and_the_remedy_works() {
    let opaque = || Idp::with_env(&[("IDP_OPAQUE", "1")]);
    let (Company { idp, app }, alice) =
        (Company::with(opaque().await, |it| it).await, Person::new());
    alice.log_in(&idp, "alice", &app.url).await.ends_with(3, r#"token = "id""#);

    let with_id_tokens = |block: String| {
        let block = block.replace(r#"audiences = ["dq"]"#, r#"audiences = ["dq-cli"]"#);
        let login = r#"token = "id", scopes = ["openid", "groups", "offline_access"], client_id = "dq-cli""#;
        block.replace(r#"client_id = "dq-cli""#, login)
    };
    let company = Company::with(opaque().await, with_id_tokens).await;
    let alice = company.signed_in("alice").await;
    alice.let_token_expire();
    assert_eq!((alice.whoami().await.as_str(), company.idp.refreshes().await), ("alice", 1));
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_query_login_that_yields_a_manage_token_is_not_saved() {
    let swapped = |block: String| block.replace("\"dq-cli\"", "\"dq-manage\"");
    let Company { idp, app } = Company::with(Idp::shared().await, swapped).await;
    let ada = Person::new().with("DQ_URL", &app.url);
    ada.log_in(&idp, "ada", "")
        .await
        .ends_with(3, "but dq refuses: the token has a manage audience");
    ada.run("dqctl token").await.ends_with(3, "there is no query login");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn an_issuer_off_by_a_slash_stops_the_login_with_the_right_spelling() {
    let idp = Idp::shared().await;
    let issuer = idp.issuer.clone();
    let company = Company::with(idp, |block| block.replace(&issuer, &format!("{issuer}/"))).await;
    let login = Person::new().run(&format!("dqctl login --no-browser {}", company.app.url)).await;
    login.ends_with(2, &format!("`issuer = \"{issuer}\"`"));
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_fixed_redirect_port_is_used_or_reported_as_taken() {
    let port = free_port();
    let taken = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    let fixed =
        |block: String| block.replace("\"dq-cli\"", &format!("\"dq-cli\", redirect_port = {port}"));
    let Company { app, idp: _idp } = Company::with(Idp::shared().await, fixed).await;
    let alice = Person::new().with("DQ_URL", &app.url);
    alice.run("dqctl login --no-browser").await.ends_with(5, &format!("on port {port}"));
    drop(taken);
    let (_login, page) = alice.start_login("").await;
    assert!(page.contains(&format!("127.0.0.1%3A{port}%2Fcallback")), "{page}");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn with_several_issuers_the_person_chooses() {
    let partner = Idp::start().await;
    let both = |block: String| block + &partner.issuer_block("partner");
    let company = Company::with(Idp::shared().await, both).await;
    let alice = Person::new().with("DQ_URL", &company.app.url);
    alice.run("dqctl login --no-browser").await.ends_with(2, "--issuer with one of: sso, partner");
    alice.run("dqctl login --no-browser --issuer ssso").await.ends_with(2, "no issuer `ssso`");
    // Her namesake at the first provider has a role. She has none.
    let said = alice.log_in(&partner, "alice", "--issuer partner").await.ok();
    assert!(said.contains("no mapping") && said.contains("issuer partner"), "{said}");
}

#[tokio::test]
async fn without_a_url_dqctl_says_how_to_give_one() {
    for command in ["login", "logout", "token", "relay", "run -- true"] {
        Person::new().run(&format!("dqctl {command}")).await.ends_with(2, "dqctl login URL");
    }
}
