//! Replays a session that was recorded with 0.1.0, and expects the same replies and output.
//!
//! It runs today's clients, or those in the folder `DQ_TEST_CLIENTS`. The script `old-clients`
//! points that variable at the clients of 0.1.0.

use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{extends, fixture};
use crate::support::actor::{Actor, send, verify};
use crate::support::app::Setup;
use crate::support::process::eventually;
use crate::support::shell::Shell;

/// The fields whose values differ between runs, or are prose that a release may improve.
const VARYING: &str = "query_id uid time last day expires_at duration duration_ms bytes \
    seq sequence head_seq next hash public_key key_id value version message hint";

#[tokio::test]
async fn commands_and_routes_answer_as_they_did_in_0_1_0() {
    let app = Setup::new().sqlite_shop().init().await.serve().await;
    let agent = app.actor(
        json!({ "email": "ana@example.com", "email_verified": true, "groups": ["analysts"] }),
    );
    let manager = app
        .actor(json!({ "sub": "ada", "aud": "dq-manage", "groups": ["dq-admins", "dq-auditors"] }));
    let shell = manager.manage_shell().with("DQ_TOKEN", &agent.token);

    // A reload puts a type of event into the log that the verifier of 0.1.0 does not know.
    app.daemon.signal(Signal::HUP);
    eventually("the reload is logged", async || manager.events("config_reloaded").await.pop())
        .await;

    let session = std::fs::read_to_string(fixture("session.txt")).unwrap();
    let (mut steps, mut differences) = (0, Vec::new());
    let mut lines = session.lines().skip_while(|line| line.starts_with('#'));
    while let Some(step) = lines.find(|line| !line.is_empty()) {
        let mut recorded = Vec::new();
        for line in lines.by_ref() {
            recorded.push(line);
            if line.starts_with("[exit ") || line.starts_with("[status ") {
                break;
            }
        }
        let output = match step.split_at(2) {
            ("$ ", command) => run(&shell, command).await,
            (_, request) => call(&agent, &manager, request).await,
        };
        let found: Vec<_> = output.lines().collect();
        if found.len() != recorded.len() || !found.iter().zip(&recorded).all(is_compatible) {
            differences.push(format!("{step}\n0.1.0:\n{}\nnow:\n{output}", recorded.join("\n")));
        }
        steps += 1;
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert_eq!(steps, 49);
    verify(&manager.records().await, Default::default()).unwrap();
}

fn is_compatible((new, old): (&&str, &&str)) -> bool {
    let varying: Vec<_> = VARYING.split_whitespace().collect();
    match (new.parse::<Value>(), old.parse::<Value>()) {
        (Ok(new), Ok(old)) => extends(&new, &old, &varying),
        _ => new == old,
    }
}

async fn run(shell: &Shell, command: &str) -> String {
    let mut script = command.to_owned();
    if let Ok(folder) = std::env::var("DQ_TEST_CLIENTS") {
        for program in ["dq", "dqctl"] {
            assert!(Path::new(&folder).join(program).is_file(), "{folder} has no {program}");
        }
        script = format!("PATH={}:$PATH; {script}", shlex::try_quote(&folder).unwrap());
    }
    let ran = shell.run(&script).await;
    let errors = ran.stderr.lines().filter(|line| line.starts_with("error["));
    let codes: String =
        errors.map(|line| format!("{}\n", line.split(':').next().unwrap())).collect();
    format!("{}{codes}[exit {}]", ran.stdout, ran.status)
}

/// `request` is a method, a route and perhaps a JSON body.
async fn call(agent: &Actor, manager: &Actor, request: &str) -> String {
    let mut parts = request.splitn(3, ' ');
    let (method, route) = (parts.next().unwrap(), parts.next().unwrap());
    let is_manage_route = route.starts_with("/v1/mappings") || route.starts_with("/v1/audit");
    let caller = if is_manage_route { manager } else { agent };
    let mut request = caller.request(method.parse().unwrap(), route);
    if let Some(body) = parts.next() {
        request = request.json(&body.parse::<Value>().unwrap());
    }
    let reply = send(request).await;
    format!("{}\n[status {}]", reply.text.trim_end(), reply.status)
}
