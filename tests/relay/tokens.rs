//! A relay keeps its token fresh.

use super::Recorder;
use crate::support::person::{Person, Relay};
use crate::support::process::eventually;
use crate::support::signer::{base64url, now};

/// Prints the file `token`, and adds a line to the file `runs`.
const COMMAND: &str = "echo >> runs; cat token";

async fn relay_reading(variable: &str, value: &str, token: &str) -> (Relay, Recorder, Person) {
    let proxy = Recorder::accepting(token).await;
    let person = Person::new().with("DQ_URL", &proxy.url).with(variable, value);
    person.write("token", format!("{token}\n"));
    (person.relay("").await, proxy, person)
}

fn runs(person: &Person) -> usize {
    person.read("runs").len()
}

fn expiring_at(end: i64) -> String {
    format!("e30.{}.c2ln", base64url(format!(r#"{{"exp": {end}}}"#)))
}

#[tokio::test]
async fn a_token_file_is_followed_when_its_link_is_swapped() {
    let (relay, proxy, person) = relay_reading("DQ_TOKEN_FILE", "token", "first").await;
    assert_eq!(relay.get("/v1/schema").await.status, 200);
    person.run("echo second > new && ln -sf new token").await.ok();
    proxy.accept_only("second");
    proxy.take_requests();
    assert_eq!(relay.get("/v1/schema").await.status, 200);
    assert_eq!(proxy.take_requests().len(), 1, "the old token is not tried first");
}

#[tokio::test]
async fn a_token_command_runs_once_for_many_requests_and_again_when_refused() {
    let lasting = expiring_at(now() + 3600);
    let (relay, proxy, person) = relay_reading("DQ_TOKEN_COMMAND", COMMAND, &lasting).await;
    let ten_requests = || futures_util::future::join_all((0..10).map(|_| relay.get("/v1/schema")));
    assert!(ten_requests().await.iter().all(|reply| reply.status == 200));
    assert_eq!(runs(&person), 1);

    person.write("token", "second");
    proxy.accept_only("second");
    assert!(ten_requests().await.iter().all(|reply| reply.status == 200));
    assert_eq!(runs(&person), 2);
}

#[tokio::test]
async fn a_token_command_is_run_again_without_waiting_for_a_refusal() {
    let brief = expiring_at(now() + 3);
    let (relay, _proxy, person) = relay_reading("DQ_TOKEN_COMMAND", COMMAND, &brief).await;
    eventually("the command has run twice", async || {
        assert_eq!(relay.get("/v1/schema").await.status, 200);
        (runs(&person) >= 2).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_failing_token_command_tells_the_sandbox_nothing_of_itself() {
    for command in
        ["echo hunter2; echo hunter2 >&2; exit 9", "printf 'hunter2\\nhunter2'", "yes hunter2"]
    {
        let (relay, _proxy, _person) = relay_reading("DQ_TOKEN_COMMAND", command, "t").await;
        let reply = relay.get("/v1/schema").await;
        let named = reply.text.contains("DQ_TOKEN_COMMAND");
        assert!(reply.status == 401 && named && !reply.text.contains("hunter2"), "{reply:?}");
    }
}

#[tokio::test]
async fn a_refused_or_missing_token_asks_for_a_person() {
    for (variable, value) in
        [("DQ_TOKEN", "old"), ("DQ_TOKEN_FILE", "gone"), ("DQ_MANAGE_TOKEN", "t")]
    {
        let (relay, _proxy, person) = relay_reading(variable, value, "t").await;
        let agent =
            person.run(&format!("env -i DQ_URL={} \"$(command -v dq)\" whoami", relay.url)).await;
        agent.ends_with(3, "hint: a person must sign in");
    }
}
