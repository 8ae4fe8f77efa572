//! The console in headless Chromium, signed in through a real OpenID provider.

use serde_json::json;

use super::{MARKUP, shop_with};
use crate::support::app::TestApp;
use crate::support::browser::{Browser, ENTER, TAB};
use crate::support::idp::Idp;

/// Signs in: from dq's sign-in page, through the provider's pages and back.
pub async fn sign_in(browser: &Browser, person: &str) {
    browser.click("Continue with corp").await;
    browser.fill("login", person).await;
    browser.fill("password", &format!("any{ENTER}")).await;
    browser.sees("Authorize").await;
    browser.click("Continue").await;
    browser.sees("Sign out").await;
}

pub async fn browser_of(app: &TestApp, person: &str) -> Browser {
    let browser = Browser::start().await;
    browser.open(&format!("{}/console", app.url)).await;
    sign_in(&browser, person).await;
    browser
}

pub async fn review_new_mapping(browser: &Browser, group: &str) {
    browser.click("Add a mapping").await;
    browser.choose("issuer", "test").await;
    browser.fill("name", group).await;
    browser.choose("role", "shop / analyst").await;
    browser.click("Review the change").await;
    browser.sees("Nothing is saved yet").await;
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and Node.js"]
async fn an_admin_edits_a_mapping_and_the_next_query_obeys() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let salaries = async || app.analyst().dq(&["query", "SELECT count(*) FROM salaries"]).await;
    assert_eq!(salaries().await.status, 4);

    let ada = browser_of(&app, "ada").await;
    assert_eq!(ada.evaluate("document.cookie.includes('dq-')").await, false);
    ada.click("Change").await;
    assert_eq!(ada.value_of("name").await, "shop/analyst");
    ada.choose("role", "shop / hr_reader").await;
    // The session expires while the admin is typing.
    ada.forget_cookies().await;
    ada.fill("note", "for the audit").await;
    ada.click("Review the change").await;
    ada.sees("Your input is kept").await;
    sign_in(&ada, "ada").await;
    assert_eq!(ada.value_of("note").await, "for the audit");

    ada.click("Review the change").await;
    ada.sees("Before").await;
    assert_eq!(salaries().await.status, 4);
    ada.click("Save").await;
    ada.sees("Saved as revision 2").await;
    salaries().await.ok();

    ada.click("Sign out").await;
    ada.sees("You have signed out").await;
    ada.open(&format!("{}/console/mappings", app.url)).await;
    ada.sees("Sign in to dq").await;
    assert_eq!(ada.violations().await, [] as [serde_json::Value; 0]);
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and Node.js"]
async fn of_two_admins_the_later_sees_the_conflict_and_loses_nothing() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let (ada, abe) = tokio::join!(browser_of(&app, "ada"), browser_of(&app, "abe"));
    tokio::join!(review_new_mapping(&ada, "sales"), review_new_mapping(&abe, "support"));
    ada.click("Save").await;
    ada.sees("Saved as revision 2").await;

    abe.click("Save").await;
    let conflict = abe.sees("Your input is kept").await;
    assert!(conflict.contains("ada@example.test") && conflict.contains("sales"), "{conflict}");
    assert_eq!(abe.value_of("name").await, "support");
    abe.click("Review the change").await;
    abe.click("Save").await;
    abe.sees("Saved as revision 3").await;
    for group in ["sales", "support"] {
        app.actor(json!({ "groups": [group] })).dq(&["query", "SELECT 1"]).await.ok();
    }
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and Node.js"]
async fn an_auditor_finds_a_refused_query_by_keyboard_and_sees_its_markup_as_text() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let sql = format!("{MARKUP}; DELETE FROM orders -- {}", "w".repeat(300));
    assert_eq!(app.analyst().dq(&["query", &sql]).await.status, 4);
    app.analyst().dq(&["query", "SELECT 'harmless'"]).await.ok();

    let audrey = browser_of(&app, "audrey").await;
    audrey.sees("harmless").await;
    audrey.tab_to("[name=outcome]").await;
    audrey.press(&format!("ref{TAB}{ENTER}")).await;
    assert!(!audrey.sees("1 query").await.contains("harmless"));
    assert!(audrey.url().await.ends_with("/console/queries?outcome=refused&since=7d"));
    audrey.tab_to("td a").await;
    audrey.press(ENTER).await;
    assert!(audrey.sees("In the log").await.contains("not_read_only"));
    assert_eq!(audrey.evaluate("document.querySelector('pre').innerText").await, sql);
    assert_eq!(audrey.evaluate("document.querySelectorAll('#planted, script').length").await, 0);

    audrey.set_width(320).await;
    let pages = ["queries", "review", "mappings", "history", "check", "integrity"];
    let pages = pages.map(|page| format!("{}/console/{page}", app.url));
    for page in [audrey.url().await].iter().chain(&pages) {
        audrey.open(page).await;
        assert_eq!(
            audrey.evaluate("document.body.scrollWidth > innerWidth").await,
            false,
            "{page}"
        );
    }
    assert_eq!(audrey.violations().await, [] as [serde_json::Value; 0]);
}
