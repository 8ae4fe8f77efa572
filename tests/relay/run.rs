//! `dqctl run`.

use std::collections::BTreeMap;
use std::path::Path;

use rustix::process::Signal;

use super::{TOKEN, person_with_a_token};

/// Once the relay answers, dqctl is catching signals.
const READY: &str = "dq whoami > /dev/null && echo ready";
/// Lets a shell run its traps, and ends by itself should the test fail.
const IDLE: &str = "for _ in $(seq 600); do sleep 0.1; done";

#[tokio::test]
async fn the_command_has_a_relay_and_a_session_and_nothing_that_gives_a_token() {
    let (mut person, _proxy) = person_with_a_token().await;
    for (name, value) in [
        ("DQ_TOKEN_FILE", "/run/token"),
        ("DQ_TOKEN_COMMAND", "mint"),
        ("DQ_MANAGE_TOKEN", "the-token-that-manages"),
        ("DQ_CONFIG", "dq.toml"),
        ("ACTIONS_ID_TOKEN_REQUEST_URL", "http://127.0.0.1:1"),
        ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "minting"),
        ("A_COPY", &format!("Authorization: Bearer {TOKEN}")),
        ("ANOTHER_COPY", "the-token-that-manages"),
        ("DQ_ROLE", "finance"),
        ("EDITOR", "vi"),
    ] {
        person = person.with(name, value);
    }
    let printed = person.run("dqctl run --role analyst -- env").await.ok();
    let mut env: BTreeMap<_, _> = printed.lines().filter_map(|line| line.split_once('=')).collect();
    env.retain(|name, _| !["HOME", "PATH", "PWD", "OLDPWD", "SHLVL", "_"].contains(name));
    assert_eq!(Vec::from_iter(env.keys().copied()), ["DQ_ROLE", "DQ_SESSION", "DQ_URL", "EDITOR"]);
    assert_eq!(env["DQ_ROLE"], "analyst");
    assert!(env["DQ_SESSION"].starts_with("env-"));
    let socket = Path::new(env["DQ_URL"].strip_prefix("unix:").unwrap());
    assert!(!socket.parent().unwrap().exists(), "the relay goes with the command");
}

#[tokio::test]
async fn the_session_reaches_the_proxy_even_from_an_empty_environment() {
    let (person, proxy) = person_with_a_token().await;
    for options in ["", "--listen 127.0.0.1:0"] {
        let agent = r#"sh -c 'env -i DQ_URL="$DQ_URL" "$(command -v dq)" schema'"#;
        person.run(&format!("DQ_SESSION=mine dqctl run {options} -- {agent}")).await;
        assert_eq!(proxy.take_requests().pop().unwrap().line, "GET /v1/schema?session=mine");
    }
}

#[tokio::test]
async fn arguments_input_and_exit_status_pass_through() {
    let (person, _proxy) = person_with_a_token().await;
    let echoed = person.run("dqctl run -- printf '[%s]' --role '' 'a b' -- --help").await;
    assert_eq!(
        (echoed.stdout.as_str(), echoed.stderr.as_str()),
        ("[--role][][a b][--][--help]", "")
    );
    assert_eq!(person.run("echo typed | dqctl run -- cat").await.ok(), "typed\n");
    assert_eq!(person.run("dqctl run -- sh -c 'exit 42'").await.status, 42);
    assert_eq!(person.run("dqctl run -- sh -c 'kill -KILL $$'").await.status, 128 + 9);
    person.run("dqctl run -- no-such-program").await.ends_with(127, "cannot run no-such-program");
}

#[tokio::test]
async fn signals_reach_the_command_and_the_relay_serves_until_it_has_ended() {
    let (person, _proxy) = person_with_a_token().await;
    for (name, signal) in [("TERM", Signal::TERM), ("INT", Signal::INT), ("HUP", Signal::HUP)] {
        let agent = format!("trap \"dq whoami && exit 7\" {name}; {READY}; {IDLE}");
        let mut run = person.start(&format!("dqctl run -- sh -c '{agent}'"));
        assert_eq!(run.line().await, "ready");
        run.signal(signal);
        run.finish().await.ends_with(7, "alice");
    }
}

#[tokio::test]
async fn under_nohup_the_command_survives_a_hangup() {
    let (person, _proxy) = person_with_a_token().await;
    let agent = format!("trap \"exit 7\" TERM; {READY}; {IDLE}");
    let mut run = person.start(&format!("nohup dqctl run -- sh -c '{agent}'"));
    assert_eq!(run.line().await, "ready");
    run.signal(Signal::HUP);
    run.signal(Signal::TERM);
    assert_eq!(run.finish().await.status, 7);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_terminals_ctrl_c_is_not_sent_a_second_time() {
    use std::io::{Read, Write};

    use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

    let (person, _proxy) = person_with_a_token().await;
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&keyboard).unwrap();
    let terminal = ptsname(&keyboard, []).unwrap().into_string().unwrap();
    // In a session of its own the command misses the terminal's signal, so any INT is from dqctl.
    let agent = format!("trap \"exit 2\" INT; trap \"exit 7\" TERM; {READY}; {IDLE}");
    let mut run =
        person.start(&format!("setsid --ctty dqctl run -- setsid sh -c '{agent}' < {terminal}"));
    assert_eq!(run.line().await, "ready");
    let mut keyboard = std::fs::File::from(keyboard);
    keyboard.write_all(b"\x03").unwrap();
    // The terminal echoes ^C once it has sent the signal.
    keyboard.read_exact(&mut [0; 2]).unwrap();
    run.signal(Signal::TERM);
    assert_eq!(run.finish().await.status, 7);
}
