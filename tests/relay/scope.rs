//! `--source`, `--role` and `--no-export` are enforced.

use serde_json::json;

use super::{person_with_a_token, relay_with};

const NARROW: &str = "--source shop --role analyst";

#[tokio::test]
async fn a_request_that_names_nothing_else_gets_the_source_and_role() {
    let (relay, proxy, _person) = relay_with(NARROW).await;
    for body in [
        r#"{"sql": "q"}"#,
        r#"{"sql": "q", "source": null, "role": null}"#,
        r#"{"sql": "q", "source": "shop", "role": "\u0061nalyst"}"#,
    ] {
        for route in ["/v1/query", "/v1/export", "/v1/explain", "/v1/values"] {
            assert_eq!(relay.post(route, body).await.status, 200);
            let expected = json!({"sql": "q", "source": "shop", "role": "analyst"});
            assert_eq!(proxy.take_requests()[0].body, expected);
        }
    }
    relay.get("/v1/schema?search=x%26role%3Dfinance").await;
    let expected = "GET /v1/schema?search=x%26role%3Dfinance&source=shop&role=analyst";
    assert_eq!(proxy.take_requests()[0].line, expected);
}

#[tokio::test]
async fn no_spelling_gets_another_source_or_role() {
    let (relay, proxy, _person) = relay_with(NARROW).await;
    for (status, body) in [
        (403, r#"{"sql": "q", "role": "finance"}"#),
        (403, r#"{"sql": "q", "source": "hr"}"#),
        (403, r#"{"sql": "q", "role": ""}"#),
        (403, r#"{"sql": "q", "role": "Analyst"}"#),
        (403, r#"{"sql": "q", "r\u006fle": "finance"}"#),
        (403, r#"["q", [], "shop", "finance", null, null, null, null]"#),
        (400, r#"{"sql": "q", "role": "analyst", "role": "finance"}"#),
        (400, r#"{"sql": "q", "role": "finance", "role": null}"#),
        (400, r#"{"sql": "q", "Role": "finance"}"#),
        (400, r#"{"sql": "q", "role": ["finance"]}"#),
        (400, r#"{"sql": "q"}{"sql": "q", "role": "finance"}"#),
        (400, "sql=q&role=finance"),
    ] {
        for route in ["/v1/query", "/v1/export", "/v1/explain", "/v1/values"] {
            assert_eq!(relay.post(route, body).await.status, status, "{route} {body}");
        }
    }
    for (status, query) in [
        (403, "role=finance"),
        (403, "source=hr"),
        (403, "%72ole=finance"),
        (403, "role=analyst;role=finance"),
        (403, "role"),
        (400, "role=analyst&role=finance"),
        (400, "role[]=finance"),
    ] {
        assert_eq!(relay.get(&format!("/v1/schema?{query}")).await.status, status, "{query}");
    }
    assert_eq!(relay.post("/v1/query?role=finance", r#"{"sql": "q"}"#).await.status, 400);
    let reached = proxy.take_requests();
    assert!(reached.is_empty(), "{reached:?}");
}

#[tokio::test]
async fn exports_can_be_forbidden_and_queries_still_pass() {
    let (relay, proxy, _person) = relay_with("--no-export").await;
    let reply = relay.post("/v1/export", r#"{"sql": "q"}"#).await;
    assert_eq!(reply.json()["error"]["message"], "this relay does not allow exports");
    assert!(proxy.take_requests().is_empty());
    assert_eq!(relay.post("/v1/query", r#"{"sql": "q"}"#).await.status, 200);
}

#[tokio::test]
async fn whoami_shows_only_what_the_relay_allows() {
    let (relay, _proxy, _person) = relay_with(&format!("{NARROW} --no-export")).await;
    let roles = relay.get("/v1/whoami").await.json()["roles"].take();
    let [role] = roles.as_array().unwrap().as_slice() else { panic!("{roles}") };
    let shown = ["source", "role", "default", "max_export_rows"].map(|field| &role[field]);
    assert_eq!(json!(shown), json!(["shop", "analyst", true, 0]));
}

#[tokio::test]
async fn a_misspelled_role_is_reported_at_the_start_and_an_empty_one_refused() {
    let (person, _proxy) = person_with_a_token().await;
    let run = person.run("dqctl run --role analist -- true").await;
    assert!(
        run.stderr.contains("allows only `analist`, which is not mapped to `alice`"),
        "{run:?}"
    );
    person.run("dqctl run --role \"$UNSET\" -- true").await.ends_with(2, "--role");
}
