//! An auditor's pages in headless Chromium.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::browser::browser_of;
use super::shop_with;
use crate::support::browser::{Browser, ENTER};
use crate::support::idp::Idp;
use crate::support::past::PastQuery;
use crate::support::process::eventually;

async fn texts(browser: &Browser, selector: &str) -> Vec<String> {
    let all = format!("Array.from(document.querySelectorAll('{selector}'), it => it.textContent)");
    serde_json::from_value(browser.evaluate(&all).await).unwrap()
}

/// Does `action`, and waits for the page that it leads to.
async fn navigate(browser: &Browser, action: impl Future<Output = ()>) {
    let before = browser.url().await;
    action.await;
    eventually("the next page is open", async || (browser.url().await != before).then_some(()))
        .await;
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and Node.js"]
async fn an_auditor_pages_both_ways_while_queries_arrive_and_sees_each_once() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let sql = |number: usize| format!("DROP TABLE t{number}");
    let send = async |numbers: std::ops::Range<usize>| {
        for number in numbers {
            app.analyst()
                .post("/v1/query", json!({ "sql": sql(number), "session": "s" }))
                .await
                .error("not_read_only");
        }
    };
    let newest_first = |numbers: std::ops::Range<usize>| Vec::from_iter(numbers.rev().map(sql));
    send(0..60).await;
    let audrey = browser_of(&app, "audrey").await;
    audrey.open(&format!("{}/console/queries?session=s", app.url)).await;
    let turn = async |link| {
        navigate(&audrey, audrey.click(link)).await;
        texts(&audrey, "td.sql code").await
    };
    assert_eq!(turn("Older").await, newest_first(0..10));
    send(60..65).await;
    assert_eq!(turn("Newer").await, newest_first(10..60));
    assert_eq!(turn("Newer").await, newest_first(60..65));
    assert!(turn("Newer").await.is_empty());
    assert_eq!(turn("Older").await, newest_first(15..65));

    let mut seen = turn("Oldest first").await;
    seen.extend(turn("Newer").await);
    send(65..68).await;
    seen.extend(turn("Newer").await);
    assert_eq!(seen, Vec::from_iter((0..68).map(sql)));
    assert_eq!(turn("Older").await, seen[15..65]);
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and Node.js"]
async fn an_auditor_reviews_access_and_follows_a_burst_into_the_chart_by_keyboard() {
    let idp = Idp::start().await;
    let app = shop_with(&idp).start().await;
    let hour = Timestamp::from_second(Timestamp::now().as_second() / 3600 * 3600).unwrap();
    let days_ago = |days: i64| hour - SignedDuration::from_hours(24 * days);
    let usual = (2..9).flat_map(|day| {
        [PastQuery::by("robot", days_ago(day), 9000), PastQuery::by("kim", days_ago(day), 10)]
    });
    let burst = (0..10)
        .map(|at| PastQuery::by("kim", days_ago(1) + SignedDuration::from_secs(30 * at), 100));
    app.append_to_log(usual.chain(burst)).await;
    app.analyst().query("SELECT 1").await.ok();

    let audrey = browser_of(&app, "audrey").await;
    audrey.click("Access review").await;
    audrey.fill("name", &format!("salaries.salary{ENTER}")).await;
    let readers = audrey.sees("Role hr_reader in the clear").await;
    assert!(
        readers.contains("shop/hr_reader") && readers.contains("No access: analyst"),
        "{readers}"
    );

    audrey.click("Access review").await;
    let page = audrey.sees("1 of 2 grants had no query since").await;
    assert!(
        page.contains("shop/hr_reader") && page.contains("The log does not reach back that far"),
        "{page}"
    );
    assert_eq!(texts(&audrey, "td.caller a").await, ["robot", "kim", "analyst"]);
    navigate(&audrey, audrey.click("Times usual")).await;
    assert_eq!(texts(&audrey, "td.caller a").await, ["analyst", "kim", "robot"]);
    assert_eq!(texts(&audrey, ".callers .badge").await, ["100.0×", "1.0×"]);

    navigate(&audrey, audrey.click(&days_ago(1).strftime("%F").to_string())).await;
    audrey.sees("10 queries").await;
    for (said, next_page) in
        [("10 queries, 0 refused", "1 minute to a bar"), ("2 queries, 0 refused", "2 queries")]
    {
        audrey.tab_to("svg a").await;
        let name = audrey.evaluate("document.activeElement.textContent").await;
        assert!(name.as_str().unwrap().ends_with(said), "{name}");
        navigate(&audrey, audrey.press(ENTER)).await;
        audrey.sees(next_page).await;
    }
    assert_eq!(texts(&audrey, "td.sql code").await.len(), 2);
    assert_eq!(audrey.violations().await, [] as [serde_json::Value; 0]);
}
