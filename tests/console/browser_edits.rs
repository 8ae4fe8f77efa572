//! What an admin's browser does on its own: double clicks, the Back button, and the provider's
//! session.

use std::time::Duration;

use axum::extract::Request;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::browser::{browser_of, review_new_mapping};
use super::mappings::{grant, stored};
use super::{shop, shop_with};
use crate::release::serve;
use crate::support::browser::{Browser, ENTER};
use crate::support::idp::Idp;

/// Serves the proxy at `url` through a gateway that holds back each reply to a form.
async fn behind_slow_gateway(url: &str) -> String {
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let (client, url) = (client.no_proxy().tls_certs_only([]).build().unwrap(), url.to_owned());
    let forward = async move |request: Request| {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let request = client.request(parts.method.clone(), format!("{url}{}", parts.uri));
        let reply = request.headers(parts.headers).body(body).send().await.unwrap();
        if !parts.method.is_safe() {
            tokio::time::sleep(Duration::from_millis(800)).await;
        }
        (reply.status(), reply.headers().clone(), reply.bytes().await.unwrap()).into_response()
    };
    serve(axum::Router::new().fallback(forward)).await
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_double_click_on_save_saves_once_and_says_so() {
    let app = shop().await;
    let browser = Browser::start().await;
    browser.open(&format!("{}/console/mappings", behind_slow_gateway(&app.url).await)).await;
    browser.fill("token", &format!("{}{ENTER}", app.admin().token)).await;
    review_new_mapping(&browser, "sales").await;
    // WebDriver's own click would wait for the next page.
    let click = "() => document.querySelector('[value=save]').click()";
    browser.evaluate(&format!("[0, 200].map(delay => setTimeout({click}, delay))")).await;
    assert!(browser.sees("Saved as revision 2").await.contains("sent twice, and saved once"));
    assert_eq!(app.admin().get("/v1/mappings").await.ok()["revision"], 2);
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and Node.js"]
async fn an_edit_among_thousands_keeps_its_input_its_search_and_its_page() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let mut mappings: Vec<Value> = (0..2000).map(|n| grant(&format!("team-{n:04}"))).collect();
    mappings[1000..1120].iter_mut().for_each(|it| it["expires_at"] = json!("2001-01-01T00:00:00Z"));
    app.admin().set_mappings(mappings.into()).await.ok();

    let ada = browser_of(&app, "ada").await;
    ada.fill("search", &format!("expired{ENTER}")).await;
    ada.sees("120 in all").await;
    ada.click("Next").await;
    ada.sees("Page 2 of 3").await;
    ada.click("Change").await;
    ada.fill("note", "renewed").await;
    // The second round goes back to a form that was itself the reply to a POST.
    for (expires, is_valid) in [("8h", true), ("soon", false), ("never", true)] {
        ada.fill("expires", expires).await;
        ada.click("Review the change").await;
        ada.sees(if is_valid { "Nothing is saved yet" } else { "expiry is not valid" }).await;
        if is_valid {
            ada.evaluate("history.back()").await;
            ada.sees("Change a mapping").await;
        }
        assert_eq!(
            [ada.value_of("note").await, ada.value_of("expires").await],
            ["renewed", expires]
        );
    }
    ada.click("Review the change").await;
    ada.click("Save").await;
    assert!(ada.sees("Saved as revision 3").await.contains("Page 2 of 3, 119 in all"));
    assert_eq!(ada.value_of("search").await, "expired");
    let mut renewed = grant("team-1050");
    renewed["note"] = json!("renewed");
    assert_eq!(stored(&app).await[1050], renewed);
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and Node.js"]
async fn someone_who_signed_in_as_the_wrong_person_can_choose_another_account() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let browser = Browser::start().await;
    browser.open(&format!("{}/console", app.url)).await;
    for (link, person, outcome) in [
        ("Continue with corp", "alice", "not an admin or an auditor"),
        ("Use another account", "ada", "ada@example.test"),
    ] {
        browser.click(link).await;
        browser.fill("login", person).await;
        browser.fill("password", &format!("any{ENTER}")).await;
        browser.sees("Authorize").await;
        browser.click("Continue").await;
        browser.sees(outcome).await;
    }
    browser.sees("Add a mapping").await;
}
