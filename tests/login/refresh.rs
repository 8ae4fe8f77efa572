//! A login outlasts its tokens. The provider ends it if it sees a refresh token twice.

use std::collections::BTreeSet;

use super::Company;
use crate::support::idp::Idp;
use crate::support::person::Person;
use crate::support::process::eventually;

#[tokio::test]
#[ignore = "needs Node.js"]
async fn ten_processes_at_once_share_one_refresh() {
    let company = Company::with_own_provider().await;
    let alice = company.signed_in("alice").await;
    let mut seen = BTreeSet::from([alice.run("dqctl token").await.ok()]);
    assert_eq!(company.idp.refreshes().await, 0);
    for round in 1..=3 {
        alice.let_token_expire();
        for process in [(); 10].map(|()| alice.start("dqctl token")) {
            seen.insert(process.finish().await.ok());
        }
        assert_eq!((company.idp.refreshes().await, seen.len()), (round, round + 1));
    }
    assert_eq!(alice.whoami().await, "alice");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_relay_refreshes_as_time_passes() {
    let company = Company::with(Idp::with_env(&[("IDP_TOKEN_TTL", "6")]).await, |it| it).await;
    let alice = company.signed_in("alice").await;
    let relay = alice.relay("").await;
    let agent = Person::new().with("DQ_URL", &relay.url);
    eventually("a query is answered after a refresh", async || {
        let answered = agent.run("dq whoami").await.status == 0;
        (answered && company.idp.refreshes().await > 0).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_running_relay_follows_logins_and_logouts() {
    let Company { idp, app } = Company::start().await;
    let person = Person::new().with("DQ_URL", &app.url);
    let relay = person.relay("").await;
    let agent = Person::new().with("DQ_URL", &relay.url);
    for name in ["alice", "bob"] {
        agent.run("dq whoami").await.ends_with(3, "a person must sign in");
        person.log_in(&idp, name, "").await.ok();
        assert!(agent.run("dq whoami").await.ok().contains(name));
        person.run("dqctl logout").await.ok();
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_login_that_cannot_refresh_says_when_it_ends_and_then_asks_for_a_person() {
    let without_offline_access =
        |block: String| block.replace("\"dq-cli\"", "\"dq-cli\", scopes = [\"openid\"]");
    let Company { idp, app } = Company::with(Idp::shared().await, without_offline_access).await;
    let alice = Person::new();
    assert!(alice.log_in(&idp, "alice", &app.url).await.ok().contains("this login ends at"));
    alice.let_pass(&["renew_at"]);
    assert_eq!(alice.whoami().await, "alice");
    alice.let_token_expire();
    let agent = alice.run("dqctl run -- dq query 'SELECT 1'").await;
    agent.ends_with(3, "has run out\nhint: a person must sign in");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_provider_that_is_down_does_not_end_the_login() {
    let company = Company::with_own_provider().await;
    let alice = company.signed_in("alice").await;
    let token = alice.run("dqctl token").await.ok();
    company.idp.stop().await;
    alice.let_pass(&["renew_at"]);
    assert_eq!(alice.run("dqctl token").await.ok(), token);
    alice.let_token_expire();
    for _ in 0..2 {
        alice
            .run("dqctl token")
            .await
            .ends_with(5, "cannot refresh the login: cannot reach the provider");
    }
    alice.run("dqctl logout").await.ends_with(0, "it was not revoked");
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_damaged_login_is_not_quoted_and_can_be_replaced() {
    let company = Company::start().await;
    let alice = company.signed_in("alice").await;
    std::fs::write(alice.query_login(), r#"{"bearer": "hunter2"}"#).unwrap();
    let refused = alice.run("dqctl token").await;
    refused.ends_with(3, "is damaged");
    assert!(!refused.stderr.contains("hunter2"));
    alice.log_in(&company.idp, "alice", "").await.ok();
    assert_eq!(alice.whoami().await, "alice");
}
