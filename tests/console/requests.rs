//! Approvers in the console.

use serde_json::json;

use super::browser::sign_in;
use super::visitor::{Visitor, fields};
use super::{MARKUP, shop_with};
use crate::requests::shop;
use crate::support::browser::{Browser, ENTER};
use crate::support::idp::Idp;
use crate::support::person::Person;
use crate::support::process::{Ran, eventually};

/// The part of an error's hint between `start` and `end`.
fn in_hint<'a>(refused: &'a Ran, start: &str, end: char) -> &'a str {
    let after = refused.stderr.split_once("hint: ").and_then(|(_, hint)| hint.split_once(start));
    after.unwrap_or_else(|| panic!("{refused}")).1.split(end).next().unwrap()
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and Node.js"]
async fn an_agent_follows_hints_from_a_refusal_to_the_rows_until_the_access_runs_out() {
    let idp = Idp::shared().await;
    let rules = r#"[sources.shop.roles.hr_reader.requests]
        from = [{ issuer = "corp", group = "analysts" }]
        approvers = [{ issuer = "corp", group = "hr-leads" }]
        max = "8s""#;
    let app = shop_with(&idp).config(rules).start().await;
    let analysts =
        json!({ "issuer": "corp", "group": "analysts", "source": "shop", "role": "analyst" });
    app.admin().add_mapping(analysts).await;
    let alice = Person::new();
    alice.log_in(&idp, "alice", &app.url).await.ok();
    let relay = alice.relay("").await;
    let agent = Person::new().with("DQ_URL", &relay.url);
    let query = "dq query 'SELECT count(*) AS n FROM salaries'";

    let refused = agent.run(query).await;
    let command = in_hint(&refused, "`", '`');
    let alice_says =
        alice.command(&command.replace("WHY", "$WHY")).env("WHY", MARKUP).output().await;
    let printed = String::from_utf8(alice_says.unwrap().stdout).unwrap();
    let link = printed.split_whitespace().find(|word| word.starts_with("http://")).expect(&printed);

    let hal = Browser::start().await;
    hal.open(link).await;
    sign_in(&hal, "hal").await;
    let shown = hal.sees("Request for a role").await;
    for fact in ["alice@example.test", "shop / hr_reader", "8s, counted from the approval", MARKUP]
    {
        assert!(shown.contains(fact), "{fact}: {shown}");
    }
    assert_eq!(hal.evaluate("document.querySelector('.top nav').textContent").await, "Requests");
    assert_eq!(hal.evaluate("document.getElementById('planted')").await, json!(null));
    hal.click("Approve for 8s").await;
    hal.sees("They have the role until").await;

    let redirected = agent.run(query).await;
    let as_hinted = format!("{query} {}", in_hint(&redirected, "add ", '\n'));
    assert_eq!(agent.run(&as_hinted).await.ok(), "n\n2\n");
    agent.run("dq query 'SELECT 1 FROM orders'").await.ok();

    let is_refused = async || Some(agent.run(&as_hinted).await).filter(|ran| ran.status != 0);
    eventually("the access runs out", is_refused).await.ends_with(4, command);
    hal.open(link).await;
    hal.sees("They do not have the role").await;

    // Enter in the reason for a denial must not press Approve.
    alice.run(command).await.ok();
    hal.click("Requests").await;
    hal.click("View").await;
    hal.fill("reason", &format!("once was enough{ENTER}")).await;
    hal.sees("Denied because").await;
    alice.run("dqctl requests list --mine").await.ends_with(0, "once was enough");
    assert_eq!(hal.violations().await, [json!(null); 0]);
    app.auditor().dqctl(&["audit", "verify"]).await.ok();
}

#[tokio::test]
async fn an_approver_gets_the_requests_of_their_roles_and_no_other_page() {
    let app = shop().start().await;
    let theirs = app.ana().asked(json!({ "reason": MARKUP })).await;
    let other = app.ana().asked(json!({ "role": "sales", "reason": "private" })).await;
    let mut hal = Visitor::signed_in(&app.hr_lead("hal")).await;
    assert_eq!(hal.get("").await.location(), "requests");
    let list = hal.get("requests?all=true").await;
    assert!(
        !list.says(200, MARKUP).text.contains("<img id=planted") && !list.text.contains("private")
    );
    assert_eq!(list.link("View"), format!("request?id={theirs}"));
    hal.get(&format!("request?id={other}")).await.says(404, "no request");
    for page in
        ["queries", "query", "export", "mappings", "mapping", "history", "check", "integrity"]
    {
        hal.get(page).await.says(403, "This login is not");
    }
    let mut form = hal.get(&list.link("View")).await.fields();
    form.extend(fields(&[("id", &other), ("step", "approve")]));
    hal.post("request", &form).await.says(404, "no request");
    Visitor::signed_in(&app.auditor()).await.get("requests").await.says(403, "not an approver");
}

#[tokio::test]
async fn a_decision_needs_its_form_and_a_late_one_is_shown_the_first() {
    let app = shop().start().await;
    let page = format!("request?id={}", app.ana().asked(json!({})).await);
    let mut herself = Visitor::signed_in(&app.hr_lead("ana")).await;
    assert!(!herself.get(&page).await.says(200, "approve their own").text.contains("\"approve\""));

    let open = async |name, step| {
        let mut visitor = Visitor::signed_in(&app.hr_lead(name)).await;
        let mut form = visitor.get(&page).await.fields();
        form.extend(fields(&[("step", step)]));
        (visitor, form)
    };
    let ((mut hal, approval), (mut hedy, denial)) =
        (open("hal", "approve").await, open("hedy", "deny").await);
    hedy.post("request", &approval).await.says(403, "not made for you");
    for _double_click in 0..2 {
        assert_eq!(hal.post("request", &approval).await.location(), page);
    }
    hedy.post("request", &denial)
        .await
        .says(409, "already approved by \"hal\"")
        .says(409, "have the role until");
    assert_eq!(app.admin().get("/v1/mappings").await.ok()["revision"], 2);
}
