//! What an approval gives, and when it is refused.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{SALARIES, personal_mappings, shop};
use crate::support::signer::merged;
use crate::support::store::{Store, on_both_stores};

on_both_stores!(an_approval_maps_one_subject_and_changes_no_default);

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

async fn an_approval_maps_one_subject_and_changes_no_default(store: Store) {
    let app = shop().store(store).start().await;
    let (ana, reason) = (app.ana(), "it's \"é\"\0\n'; --");
    let id = ana.asked(json!({ "reason": reason })).await;
    // The time must count from the approval, and not from the request.
    let asked_at = ana.get("/v1/requests/mine").await.ok()["requests"][0]["requested_at"].take();
    let asked_at = asked_at.as_str().unwrap();
    app.on_store(&format!(
        "UPDATE dq_requests SET request = replace(request, '{asked_at}', '2001-01-01T00:00:00Z')"
    ))
    .await;

    let (before, hour) = (Timestamp::now(), SignedDuration::from_hours(1));
    let after = app.hr_lead("hal").close("approve", &id).await.ok();
    let end = &after["access"]["expires_at"];
    assert!(
        before + hour <= time(end)
            && time(end) <= Timestamp::now() + hour + SignedDuration::from_secs(1)
    );
    assert_eq!([&after["state"], &after["reason"]], ["approved", reason]);
    let mapping = json!({ "issuer": "test", "subject": "ana", "source": "shop", "role": "hr_reader",
        "priority": -1, "expires_at": end, "note": format!("request {id}") });
    assert_eq!(personal_mappings(&app).await, std::slice::from_ref(&mapping));
    assert_eq!(ana.query("SELECT 1 FROM orders").await.ok()["role"], "analyst");
    ana.dq(&["query", SALARIES, "--role", "hr_reader"]).await.ok();
    app.analyst().dq(&["query", SALARIES, "--role", "hr_reader"]).await.ends_with(4, "no_mapping");

    let auditor = app.auditor();
    let opened = &auditor.events("request_opened").await[0];
    assert_eq!(
        [&opened["request_id"], &opened["actor"]["subject"], &opened["reason"]],
        [&id, "ana", reason]
    );
    let approved = &auditor.events("request_approved").await[0];
    assert_eq!(
        [&approved["request_id"], &approved["actor"]["subject"], &approved["requester"]["subject"]],
        [&id, "hal", "ana"]
    );
    let change = auditor.events("mappings_changed").await.pop().unwrap();
    assert_eq!([&change["revision"], &change["time"]], [&approved["revision"], &approved["time"]]);
    assert_eq!(change["difference"], json!({ "added": [mapping], "removed": [] }));
    assert_eq!(
        auditor.events("proxy_started").await[0]["requests"][0]["approvers"][0]["group"],
        "hr-leads"
    );
    auditor.dqctl(&["audit", "verify"]).await.ok();
}

#[tokio::test]
async fn an_approval_only_ever_lengthens_what_the_person_has() {
    let app = shop().start().await;
    let all = app.admin().get("/v1/mappings").await.ok()["mappings"].take();
    let soon = Timestamp::from_second(Timestamp::now().as_second() + 600).unwrap();
    let twin = json!({ "issuer": "test", "subject": "ana", "source": "shop", "role": "hr_reader",
        "priority": 5, "note": "year end" });
    for (expires_at, is_extended) in
        [(json!(null), false), (json!("2999-01-01T00:00:00Z"), false), (json!(soon), true)]
    {
        app.admin().set_mappings(all.clone()).await.ok();
        let id = app.ana().asked(json!({})).await;
        app.admin().add_mapping(merged(twin.clone(), json!({ "expires_at": expires_at }))).await;
        let mut expected = personal_mappings(&app).await;
        let after = app.hr_lead("hal").close("approve", &id).await.ok();
        if is_extended {
            expected[0]["expires_at"] = after["decision"]["expires_at"].clone();
        }
        assert_eq!(personal_mappings(&app).await, expected);
        assert_eq!(after["decision"]["revision"].is_number(), is_extended);
        assert_eq!(after["access"]["expires_at"], expected[0]["expires_at"]);
    }
}

#[tokio::test]
async fn a_closed_or_lapsed_request_stays_as_it_is() {
    let app = shop().start().await;
    let (ana, hal) = (app.ana(), app.hr_lead("hal"));
    let lapsed = ana.asked(json!({})).await;
    let lapses_at = hal.get(&format!("/v1/requests/{lapsed}")).await.ok()["lapses_at"].take();
    app.on_store(&format!(
        "UPDATE dq_requests SET lapses_at = lapses_at - 86400, request = replace(request, '{lapses_at}', '\"2001-01-01T00:00:00Z\"')"
    ))
    .await;
    let (denied, withdrawn) = (ana.asked(json!({})).await, ana.asked(json!({})).await);
    hal.close("deny", &denied).await.ok();
    ana.close("withdraw", &withdrawn).await.ok();
    for (id, cause) in [
        (lapsed, "lapsed at"),
        (denied, "already denied by \"hal\""),
        (withdrawn, "already withdrawn"),
    ] {
        for (actor, verb) in [(&hal, "approve"), (&hal, "deny"), (&ana, "withdraw")] {
            let error = actor.close(verb, &id).await.error("conflict");
            assert!(error.message.contains(cause), "{verb}: {error}");
        }
    }
    assert_eq!(hal.get("/v1/requests").await.ok()["requests"], json!([]));
    assert!(personal_mappings(&app).await.is_empty());
    for (kind, count) in [("request_denied", 1), ("request_withdrawn", 1), ("access_refused", 9)] {
        assert_eq!(app.auditor().events(kind).await.len(), count, "{kind}");
    }
}

#[tokio::test]
async fn an_approval_is_refused_if_the_role_now_gives_something_else() {
    let app = shop().start().await;
    let (hal, config) = (app.hr_lead("hal"), app.config_text());
    let id = app.ana().asked(json!({})).await;
    let (tables, url) = (r#"tables = ["salaries"]"#, r#"url = "sqlite:shop.db""#);
    for (old, new) in [
        (tables, r#"tables = ["*"]"#),
        (url, r#"url = "sqlite:./shop.db""#),
        (r#"max = "8h""#, r#"max = "5m""#),
        ("queries_per_minute = 0", "queries_per_minute = 0\nmax_rows = 99999"),
    ] {
        app.reload(&config.replace(old, new)).await.unwrap();
        let error = hal.close("approve", &id).await.error("conflict");
        assert!(error.message.contains("configuration has changed"), "{new}: {error}");
        assert_eq!(hal.get("/v1/requests").await.ok()["requests"][0]["obstacle"], error.message);
    }
    let harmless = config
        .replace(tables, "tables = [ 'salaries', ] # pay")
        .replace(url, &format!("{url}\ncontact = '#data'"))
        .replace(r#"tables = ["orders"]"#, r#"tables = ["*"]"#);
    app.reload(&harmless).await.unwrap();
    hal.close("approve", &id).await.ok();
}

#[tokio::test]
async fn an_approval_is_refused_if_either_person_is_blocked_by_any_name() {
    let app = shop().start().await;
    let (hal, id) = (app.hr_lead("hal"), app.ana().asked(json!({})).await);
    let block = |who| json!([merged(json!({ "issuer": "test", "block": true }), who)]);
    for who in [
        json!({ "subject": "ana" }),
        json!({ "email": "ANA@shop.test" }),
        json!({ "group": "temps", "claims": { "dept": "sales" } }),
        json!({ "subject": "hal" }),
    ] {
        app.admin().set_mappings(block(who)).await.ok();
        assert!(hal.close("approve", &id).await.error("forbidden").message.contains("blocked"));
    }
    app.admin()
        .set_mappings(block(json!({ "group": "temps", "claims": { "dept": "it" } })))
        .await
        .ok();
    hal.close("approve", &id).await.ok();
}

#[tokio::test]
async fn only_another_person_who_approves_that_role_may_decide() {
    let app = shop().start().await;
    let (salaries, sales) =
        (app.ana().asked(json!({})).await, app.ana().asked(json!({ "role": "sales" })).await);
    let with_her_email = json!({ "sub": "pairwise", "aud": "dq-manage", "groups": ["hr-leads"], "email": "Ana@shop.test" });
    for herself in [app.hr_lead("ana"), app.actor(with_her_email)] {
        assert!(
            herself
                .close("approve", &salaries)
                .await
                .error("forbidden")
                .message
                .contains("their own")
        );
    }
    let hal = app.hr_lead("hal");
    for (approver, own, other) in [(&hal, &salaries, &sales), (&app.admin(), &sales, &salaries)] {
        let listed = approver.get("/v1/requests?all=true").await.ok()["requests"].take();
        assert_eq!(Vec::from_iter(listed.as_array().unwrap().iter().map(|it| &it["id"])), [own]);
        approver.get(&format!("/v1/requests/{other}")).await.error("not_found");
        for verb in ["approve", "deny"] {
            approver.close(verb, other).await.error("not_found");
        }
    }
    for outsider in [app.auditor(), app.actor(json!({ "sub": "hal", "groups": ["hr-leads"] }))] {
        outsider.get("/v1/requests").await.error("forbidden");
        outsider.close("approve", &salaries).await.error("forbidden");
    }
    for route in ["/v1/mappings", "/v1/mappings/revisions", "/v1/audit/queries"] {
        hal.get(route).await.error("forbidden");
    }
    assert_eq!(app.analyst().get("/v1/requests/mine?all=true").await.ok()["requests"], json!([]));
    assert!(personal_mappings(&app).await.is_empty());
    app.admin().close("approve", &sales).await.ok();
}
