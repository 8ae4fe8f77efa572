//! Requests with several proxies, a failing store, and a moved one.

use futures_util::future::join_all;
use serde_json::json;

use super::{personal_mappings, shop};
use crate::support::store::{Store, on_both_stores};

on_both_stores!(two_decisions_at_once_give_one);

async fn two_decisions_at_once_give_one(store: Store) {
    let first = shop().store(store).start().await;
    let second = first.serve().await;
    let (hal, hedy) = (first.hr_lead("hal"), second.hr_lead("hedy"));
    let verbs = ["approve", "deny", "withdraw"].repeat(4);
    // The races also run beside each other, so an approval may lose to an unrelated one and retry.
    let races = verbs.iter().enumerate().map(async |(n, verb)| {
        let requester = second.actor(json!({ "sub": format!("p{n}"), "groups": ["shop/analyst"] }));
        let id = requester.asked(json!({})).await;
        let rival = if *verb == "withdraw" { &requester } else { &hedy };
        let replies =
            <[_; 2]>::from(tokio::join!(hal.close("approve", &id), rival.close(verb, &id)));
        let mut codes = replies.each_ref().map(|reply| reply.code());
        codes.sort();
        assert_eq!(codes, ["conflict", "ok"]);
        let winner = replies.iter().find(|reply| reply.status == 200).unwrap().ok();
        let stored = hedy.get(&format!("/v1/requests/{id}")).await.ok();
        assert_eq!(stored["decision"], winner["decision"]);
        assert_eq!(stored["access"].is_object(), stored["state"] == "approved");
        stored["state"] == "approved"
    });
    let approved = join_all(races).await.into_iter().filter(|it| *it).count();

    let auditor = second.auditor();
    let count = async |kind| auditor.events(kind).await.len();
    assert_eq!(personal_mappings(&first).await.len(), approved);
    assert_eq!(
        [count("request_approved").await, count("mappings_changed").await],
        [approved, approved + 1]
    );
    assert_eq!(
        count("request_denied").await + count("request_withdrawn").await,
        verbs.len() - approved
    );
    auditor.dqctl(&["audit", "verify"]).await.ok();
}

#[tokio::test]
async fn an_approval_whose_mapping_cannot_be_saved_leaves_the_request_open() {
    let app = shop().start().await;
    let (hal, id) = (app.hr_lead("hal"), app.ana().asked(json!({})).await);
    app.on_store(
        "CREATE TRIGGER full BEFORE INSERT ON dq_mappings BEGIN SELECT RAISE(ABORT, 'full'); END",
    )
    .await;
    hal.close("approve", &id).await.error("unavailable");
    assert!(app.auditor().events("request_approved").await.is_empty());
    app.on_store("DROP TRIGGER full").await;
    hal.close("approve", &id).await.ok();
}

#[tokio::test]
async fn a_moved_store_keeps_its_requests() {
    let old = shop().start().await;
    let (open, denied) = (old.ana().asked(json!({})).await, old.ana().asked(json!({})).await);
    old.hr_lead("hal").close("deny", &denied).await.ok();
    let new = old.setup.clone().store(Store::postgres().await);
    new.write_config();
    new.proxy(&["move-store", "--from", "dq.db"]).await.ok();
    let rows = "SELECT * FROM dq_requests ORDER BY id";
    assert_eq!(new.on_store(rows).await, old.on_store(rows).await);

    let app = new.serve().await;
    app.hr_lead("hal").close("approve", &denied).await.error("conflict");
    app.hr_lead("hal").close("approve", &open).await.ok();
}
