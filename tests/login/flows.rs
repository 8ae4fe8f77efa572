//! Signing in and out.

use std::os::unix::fs::PermissionsExt;

use url::Url;

use super::Company;
use crate::support::person::Person;

fn parameter(url: &Url, name: &str) -> String {
    url.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned()
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_proxys_url_is_all_that_a_person_needs_and_the_login_is_theirs_alone() {
    let (Company { idp, app }, alice) = (Company::start().await, Person::new());
    let (login, page) = alice.start_login(&app.url).await;
    assert_eq!(parameter(&page.parse().unwrap(), "code_challenge_method"), "S256");
    let callback = idp.sign_in(&page, "alice").await.unwrap();
    assert!(idp.visit(callback).await.starts_with("Done."));
    let said = login.finish().await.ok();
    assert_eq!(said, "Signed in as alice@example.test, with the roles: analyst on shop.\n");

    assert_eq!(alice.whoami().await, "alice");
    let direct = format!("DQ_TOKEN=$(dqctl token) DQ_URL={} dq query 'SELECT 1 AS n'", app.url);
    assert_eq!(alice.run(&direct).await.ok(), "n\n1\n");
    let open_to_others = "find .local/state/dq -perm -g=r -o -perm -o=r";
    assert_eq!(alice.run(open_to_others).await.ok(), "");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_device_flow_gives_a_login_that_refreshes() {
    let (Company { idp, app }, bob) = (Company::with_own_provider().await, Person::new());
    bob.log_in(&idp, "bob", &format!("--device {}", app.url)).await.ok();
    bob.let_token_expire();
    assert_eq!((bob.whoami().await.as_str(), idp.refreshes().await), ("bob", 1));
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_page_is_opened_in_the_persons_browser() {
    let (Company { idp, app }, alice) = (Company::start().await, Person::new());
    let browser = alice.path("browser");
    alice.run("mkfifo opened; printf '#!/bin/sh\\necho \"$1\" > opened' > browser").await.ok();
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o700)).unwrap();
    let alice = alice.with("BROWSER", browser.display());
    let login = alice.start(&format!("dqctl login {}", app.url));
    let page = alice.run("cat opened").await.ok();
    idp.visit(idp.sign_in(page.trim(), "alice").await.unwrap()).await;
    login.finish().await.ok();
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_answer_to_another_sign_in_is_ignored_and_its_code_is_useless() {
    let (Company { idp, app }, alice) = (Company::start().await, Person::new());
    let (_other_login, other_page) = alice.start_login(&app.url).await;
    let others_code = parameter(&idp.sign_in(&other_page, "bob").await.unwrap(), "code");

    let (login, page) = alice.start_login(&app.url).await;
    let page = page.parse().unwrap();
    let callback = format!("{}?code={others_code}", parameter(&page, "redirect_uri"));
    for state in ["", "&state=", "&state=guessed"] {
        assert!(idp.visit(format!("{callback}{state}")).await.contains("another sign-in"));
    }
    idp.visit(format!("{callback}&state={}", parameter(&page, "state"))).await;
    login.finish().await.ends_with(3, "invalid_grant");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_refusal_or_an_answer_of_another_provider_ends_the_login() {
    let (Company { idp, app }, alice) = (Company::start().await, Person::new());
    for (answer, words) in [
        ("error=access_denied&error_description=No%1b[2J", r"access_denied (No\u{1b}[2J)"),
        ("code=c&iss=https://other.example", "comes from another provider"),
    ] {
        let (login, page) = alice.start_login(&app.url).await;
        let [redirect, state] =
            ["redirect_uri", "state"].map(|it| parameter(&page.parse().unwrap(), it));
        assert!(idp.visit(format!("{redirect}?state={state}&{answer}")).await.contains("failed"));
        login.finish().await.ends_with(3, words);
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_login_serves_only_the_proxy_that_it_was_made_for() {
    let company = Company::start().await;
    let (alice, url) = (company.signed_in("alice").await, &company.app.url);
    alice.run(&format!("DQ_URL={url}/ dqctl token")).await.ok();
    for other in [format!("{url}/other"), url.replace("127.0.0.1", "localhost")] {
        alice
            .run(&format!("DQ_URL={other} dqctl token"))
            .await
            .ends_with(3, "there is no query login");
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_manage_login_is_another_login_which_no_relay_uses() {
    let (Company { idp, app }, ada) = (Company::start().await, Person::new());
    let said = ada.log_in(&idp, "ada", &format!("--manage {}", app.url)).await.ok();
    assert_eq!(said, "Signed in to manage dq.\n");
    ada.run("dqctl token").await.ends_with(3, "dqctl login");
    ada.run("dqctl run -- dq whoami").await.ends_with(3, "a person must sign in");
    let misused = ada.run("DQ_TOKEN=$(dqctl token --manage) dqctl run -- echo started").await;
    assert_eq!((misused.status, misused.stdout.as_str()), (4, ""), "{misused:?}");

    assert!(ada.log_in(&idp, "ada", "").await.ok().starts_with("Signed in, but: no mapping"));
    ada.run("dqctl logout --manage && dqctl token").await.ok();
    ada.run("dqctl token --manage").await.ends_with(3, "dqctl login --manage");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn logout_deletes_both_logins_and_a_copy_is_then_useless() {
    let company = Company::start().await;
    let ada = company.signed_in("ada").await;
    ada.log_in(&company.idp, "ada", "--manage").await.ok();
    let logout = ada.run("cp -R .local copy && dqctl logout 2>&1").await.ok();
    assert_eq!(logout.matches("the provider revoked it").count(), 2, "{logout}");
    assert_eq!(ada.run("find .local -name '*.json'").await.ok(), "");
    ada.run("dqctl logout").await.ok();

    ada.run("rm -R .local && mv copy .local").await.ok();
    ada.let_token_expire();
    ada.run("dqctl token").await.ends_with(3, "has run out: the provider refused: invalid_grant");
}
