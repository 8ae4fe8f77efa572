//! Who can reach a relay, and how its URL outlasts it.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::{person_with_a_token, relay_with};
use crate::support::person::Relay;
use crate::support::postgres::free_port;

async fn kill(mut relay: Relay) -> String {
    relay.process.child.kill().await.unwrap();
    relay.url
}

#[tokio::test]
async fn a_socket_is_its_owners_alone_whatever_the_umask_and_goes_with_the_relay() {
    let (person, _proxy) = person_with_a_token().await;
    let mut relay = person.start("sh -c 'umask 0; exec dqctl relay'");
    let socket = person.path(".cache/dq/relay.sock");
    assert_eq!(relay.line().await, format!("DQ_URL=unix:{}", socket.display()));
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    relay.signal(Signal::TERM);
    relay.finish().await.ok();
    assert!(!socket.exists());
}

#[tokio::test]
async fn the_socket_of_a_killed_relay_is_replaced_and_nothing_else_is() {
    let (person, _proxy) = person_with_a_token().await;
    let first = person.relay("--socket dq.sock").await;
    person.run("dqctl relay --socket dq.sock").await.ends_with(2, "another program is listening");
    assert_eq!(first.get("/v1/whoami").await.status, 200);

    let url = kill(first).await;
    let second = person.relay("--socket dq.sock").await;
    assert_eq!((&second.url, second.get("/v1/whoami").await.status), (&url, 200));

    person.run("echo mine > notes; dqctl relay --socket notes").await.ends_with(2, "not a socket");
    assert_eq!(person.run("cat notes").await.ok(), "mine\n");
}

#[tokio::test]
async fn each_port_keeps_a_key_of_its_own_across_restarts() {
    let (person, _proxy) = person_with_a_token().await;
    let on_a_free_port = || format!("--listen 127.0.0.1:{}", free_port());
    let one = on_a_free_port();
    let url = kill(person.relay(&one).await).await;
    let (again, other) = (person.relay(&one).await, person.relay(&on_a_free_port()).await);
    assert_eq!((&again.url, again.get("/v1/whoami").await.status), (&url, 200));
    assert_ne!(again.host_and_key().1, other.host_and_key().1);
    assert_eq!(person.run("find .local/state/dq -perm -g=r -o -perm -o=r").await.ok(), "");
}

#[tokio::test]
async fn a_port_admits_only_its_key_and_host_and_no_web_page() {
    let (relay, proxy, _person) = relay_with("--listen 127.0.0.1:0").await;
    let (host, key) = relay.host_and_key();
    let by_name = host.replace("127.0.0.1", "localhost");
    let get = |target: String, headers: String| format!("GET {target}/v1/whoami HTTP/1.1{headers}");
    let own = format!("\r\nHost: {host}");
    for refused in [
        get(String::new(), own.clone()),
        get(format!("/{}", "0".repeat(32)), own.clone()),
        get(key[..key.len() - 1].to_owned(), own.clone()),
        get(format!("{key}0"), own.clone()),
        get(key.into(), String::new()),
        get(key.into(), "\r\nHost: rebound.example".into()),
        get(key.into(), format!("{own}.rebound.example")),
        get(key.into(), format!("{own}\r\nHost: rebound.example")),
        get(format!("http://rebound.example{key}"), own.clone()),
        get(key.into(), format!("{own}\r\nOrigin: null")),
        get(key.into(), format!("{own}\r\nOrigin: http://{host}")),
    ] {
        let reply = relay.send(&refused, "").await;
        assert!(reply.status == 403 && !reply.text.contains(key), "{refused}: {reply:?}");
    }
    assert!(proxy.take_requests().is_empty());
    for admitted in [
        get(key.into(), own.clone()),
        get(key.into(), format!("\r\nHost: {by_name}")),
        get(relay.url.clone(), own.clone()),
    ] {
        assert_eq!(relay.send(&admitted, "").await.status, 200, "{admitted}");
    }
}

#[tokio::test]
async fn a_relay_listens_on_loopback_only_and_never_to_itself() {
    let (person, _proxy) = person_with_a_token().await;
    for short in ["0", "localhost:0"] {
        let relay = person.relay(&format!("--listen {short}")).await;
        assert!(relay.url.starts_with("http://127.0.0.1:"), "{}", relay.url);
    }
    person.run("dqctl relay --listen 0.0.0.0:0").await.ends_with(2, "not a loopback address");
    let looped = person.run("DQ_URL=unix:$(pwd -P)/dq.sock dqctl relay --socket dq.sock").await;
    looped.ends_with(2, "names this relay itself");
}
