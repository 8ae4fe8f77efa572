//! `dqctl request` and `dqctl requests`.

use serde_json::{Value, json};

use super::shop;
use crate::support::manage::steady_snapshots;
use crate::support::person::Person;

const REQUEST: &str = "dqctl request --source shop --role hr_reader";

#[tokio::test]
async fn the_commands_show_a_reason_as_text_and_the_state_afterwards() {
    let app = shop().top_level("public_url = 'https://dq.example.com/tools/'").start().await;
    let ana = Person::new().with("DQ_URL", &app.url).with("DQ_TOKEN", app.ana().token);
    let ana = ana.with("WHY", "payroll\nstate      approved\x1b[2J\u{202E}");
    let hal = app.hr_lead("hal").manage_shell();
    let mut session = String::new();
    for (shell, command) in [
        (&hal, "dqctl requests list"),
        (&*ana, "REQUEST --for 90m --reason \"$WHY\""),
        (&hal, "dqctl requests list"),
        (&hal, "dqctl requests deny NEWEST --reason 'ask for less'"),
        (&hal, "dqctl requests approve NEWEST"),
        (&*ana, "REQUEST --for 9h --reason payroll"),
        (&*ana, "REQUEST --for 2h --reason payroll >/dev/null"),
        (&*ana, "dqctl requests withdraw NEWEST"),
        (&*ana, "REQUEST --for 1h --reason payroll >/dev/null"),
        (&hal, "dqctl requests show NEWEST"),
        (&hal, "dqctl requests approve NEWEST"),
        (&*ana, "dqctl requests list --mine"),
        (&*ana, "dqctl request --source shop --role hr --for 1h --reason payroll"),
    ] {
        let newest =
            app.ana().get("/v1/requests/mine?all=true").await.ok()["requests"][0]["id"].clone();
        let command = command
            .replace("REQUEST", REQUEST)
            .replace("NEWEST", newest.as_str().unwrap_or_default());
        let ran = shell.run(&command).await;
        session += &format!("$ {command}\n{}{}[exit {}]\n\n", ran.stdout, ran.stderr, ran.status);
    }
    steady_snapshots().bind(|| insta::assert_snapshot!("commands", session));
}

#[tokio::test]
async fn a_relay_forwards_no_step_of_a_request() {
    let app = shop().start().await;
    let ana = Person::new().with("DQ_URL", &app.url).with("DQ_TOKEN", app.ana().token);
    let asked = ana.run(&format!("{REQUEST} --for 1h --reason payroll --format json")).await.ok();
    let asked: Value = serde_json::from_str(&asked).unwrap();
    let id = asked["id"].as_str().unwrap();
    assert_eq!(asked["url"], json!(format!("{}/console/request?id={id}", app.url)));

    let agent = "dqctl run -- env DQ_TOKEN=placeholder DQ_MANAGE_TOKEN=placeholder";
    for command in [
        format!("{REQUEST} --for 1h --reason payroll"),
        "dqctl requests list --mine".into(),
        "dqctl requests list".into(),
        format!("dqctl requests withdraw {id}"),
        format!("dqctl requests approve {id}"),
    ] {
        ana.run(&format!("{agent} {command}")).await.ends_with(4, "a relay does not forward this");
    }
}
