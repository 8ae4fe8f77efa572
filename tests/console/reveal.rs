//! The page for revealing.

use serde_json::json;

use super::visitor::{Visitor, fields};
use crate::masks::shop_to_reveal;
use crate::support::browser::Browser;

const MARKUP: &str = "</pre></textarea><img id=planted src=x>\"'";

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn someone_who_may_only_reveal_pastes_an_answer_and_sees_markup_as_text() {
    let (app, pseudonym, _database) = shop_to_reveal(MARKUP).await;
    let sam = Browser::start().await;
    sam.open(&format!("{}/console", app.url)).await;
    sam.fill("token", &app.revealer().token).await;
    sam.click("Sign in").await;
    sam.sees("The agent’s answer").await;
    assert_eq!(sam.evaluate("document.querySelector('.top nav').textContent").await, "Reveal");
    let answer = format!("\nFirst {pseudonym},\nthen email_0123456789abcdef.");
    sam.fill("text", &answer).await;
    sam.fill("reason", "ticket 7").await;
    sam.click("Show the values").await;
    assert!(sam.sees("1 value revealed").await.contains("1 unknown pseudonym was left"));
    let shown = sam.evaluate("document.querySelector('pre').textContent").await;
    assert_eq!(
        (shown, sam.value_of("text").await),
        (json!(answer.replace(&pseudonym, MARKUP)), json!(answer))
    );
    assert_eq!(sam.evaluate("document.getElementById('planted')").await, json!(null));

    sam.fill("value", MARKUP).await;
    sam.fill("domain", "email").await;
    sam.click("Get the pseudonym").await;
    assert!(sam.sees("Its pseudonym").await.contains(&pseudonym));
    assert!(sam.url().await.ends_with("/console/reveal"));
    assert_eq!(sam.violations().await, [json!(null); 0]);
}

#[tokio::test]
async fn the_form_can_be_long_and_never_gets_into_a_link() {
    let (app, pseudonym, _database) = shop_to_reveal("mia@secret.test").await;
    let mut sam = Visitor::signed_in(&app.revealer()).await;
    for page in ["queries", "mappings", "history", "requests", "integrity"] {
        sam.get(page).await.says(403, "This login is not");
    }
    Visitor::signed_in(&app.admin()).await.get("reveal").await.says(403, "not allowed to reveal");
    let mut form = sam.get("reveal").await.fields();
    form.extend(fields(&[("text", &format!("{pseudonym}\n").repeat(10_000))]));
    sam.post("reveal", &form).await.says(400, "The reason is empty").says(400, &pseudonym);
    form.extend(fields(&[("reason", "ticket 7")]));
    assert_eq!(sam.post("reveal", &form).await.text.matches("mia@secret.test").count(), 10_000);

    let stale = fields(&[("form_token", "old"), ("value", "mia@secret.test"), ("domain", "email")]);
    assert!(!sam.post("reveal", &stale).await.says(403, "too old").text.contains("secret.test"));
    let signed_out = Visitor::new(&app.url).post("reveal", &stale).await;
    assert!(!signed_out.says(401, "fill in the form again").text.contains("secret.test"));
}
