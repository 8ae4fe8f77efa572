//! Every check of a token, and the refusal that names it.

use reqwest::Method;
use serde_json::json;

use crate::support::actor::{HTTP, send};
use crate::support::app::{Setup, TestApp};
use crate::support::process::eventually;
use crate::support::signer::{Signer, base64url, merged, now};

const ANALYSTS: [&str; 1] = ["shop/analyst"];

async fn assert_refused(app: &TestApp, token: String, cause: &str) {
    let reply = app.with_token(&token).query("SELECT 1").await;
    let error = reply.error("unauthenticated");
    assert!(error.message.contains(cause), "{cause}: {error}");
    assert_eq!(reply.headers["www-authenticate"], "Bearer");
    assert!(!reply.text.contains(&token) && !app.daemon.output().contains(&token));
}

#[tokio::test]
async fn a_refusal_says_which_claim_failed() {
    let app = Setup::new().sqlite_shop().start().await;
    let cases = [
        (json!({ "exp": now() - 1 }), "expired"),
        (json!({ "exp": null }), "no expiry"),
        (json!({ "exp": "tomorrow" }), "`exp` is not a time"),
        (json!({ "exp": 1e300 }), "`exp` is not a time"),
        (json!({ "nbf": now() + 600 }), "not valid yet: its `nbf`"),
        (json!({ "iat": now() + 600 }), "not valid yet: its `iat`"),
        (json!({ "aud": "payroll" }), "audience \"payroll\""),
        (json!({ "aud": "DQ" }), "audience \"DQ\""),
        (json!({ "aud": null }), "no audience"),
        (json!({ "aud": [] }), "no audience"),
        (json!({ "aud": ["dq", "dq-manage"] }), "both a query audience and a manage audience"),
        (json!({ "iss": "https://other.test" }), "not one that dq trusts"),
        (json!({ "iss": null }), "no issuer"),
        (json!({ "iss": ["https://issuer.test"] }), "no issuer"),
        (json!({ "sub": null }), "missing or empty"),
        (json!({ "sub": " " }), "missing or empty"),
        (json!({ "act": (0..124).fold(json!("bot"), |it, _| json!({ "act": it })) }), "too deeply"),
        (json!({ "sub": "a".repeat(3000) }), "too long"),
        (json!({ "padding": "a".repeat(33_000) }), "larger than"),
    ];
    let refused = cases.len();
    for (changes, cause) in cases {
        let claims = app.claims(json!({ "groups": ANALYSTS }));
        assert_refused(&app, app.signer.sign(&merged(claims, changes)), cause).await;
    }
    assert_eq!(app.auditor().events("token_rejected").await.len(), refused);
    assert!(app.auditor().logged("").await.is_empty());
}

#[tokio::test]
async fn only_the_issuers_own_key_makes_a_token() {
    let app = Setup::new().sqlite_shop().start().await;
    let claims = app.claims(json!({ "groups": ANALYSTS }));
    let valid = app.signer.sign(&claims);
    let [header, body, signature] = valid.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let (impostor, stranger) = (Signer::es256(&app.signer.key_id), Signer::es256("other"));
    let with_header = |header| format!("{}.{body}", base64url(json!(header).to_string()));
    let public_key =
        jsonwebtoken::EncodingKey::from_secret(app.signer.jwk().to_string().as_bytes());
    let other_body = base64url(merged(claims.clone(), json!({ "sub": "ada" })).to_string());
    let cases = [
        (impostor.sign(&claims), "signature is wrong"),
        (stranger.sign(&claims), "signing key \"other\""),
        (format!("{header}.{other_body}.{signature}"), "signature is wrong"),
        (format!("{header}.{body}."), "signature is wrong"),
        (with_header(json!({ "alg": "none" })) + ".", "algorithm \"none\""),
        (
            jsonwebtoken::encode(&Default::default(), &claims, &public_key.unwrap()).unwrap(),
            "\"HS256\"",
        ),
        (app.signer.sign_with_header(json!({ "alg": "RS256" }), &claims), "signature is wrong"),
        (app.signer.sign_with_header(json!({ "crit": ["b64"] }), &claims), "`crit`"),
        (
            stranger.sign_with_header(json!({ "kid": null, "jwk": stranger.jwk() }), &claims),
            "signature is wrong",
        ),
        (format!("{header}.{}.{signature}", base64url("[1]")), "not a JSON object"),
        ("00aXyz-opaque".into(), "opaque"),
    ];
    // The valid token goes first, because dq remembers it, and the others borrow its parts.
    assert_eq!(app.with_token(&valid).query("SELECT 1").await.rows(), json!([["1"]]));
    for (token, cause) in cases {
        assert_refused(&app, token.clone(), cause).await;
        assert_refused(&app, token, cause).await;
    }
}

#[tokio::test]
async fn a_token_that_was_accepted_ends_with_its_lifetime_or_its_key() {
    let app = Setup::new().sqlite_shop().start().await;
    let accepted = async || {
        let brief = app.actor(json!({ "groups": ANALYSTS, "exp": now() + 2 }));
        (brief.get("/v1/whoami").await.status == 200).then_some(brief)
    };
    let brief = eventually("a brief token is accepted", accepted).await;
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert_refused(&app, brief.token, "expired").await;

    let analyst = app.analyst();
    analyst.get("/v1/whoami").await.ok();
    app.write("test.jwks", Signer::es256(&app.signer.key_id).key_set().to_string());
    // A token with an unknown key makes dq read the file again.
    assert_refused(&app, Signer::es256("other").sign(&app.claims(json!({}))), "signing key").await;
    assert_refused(&app, analyst.token, "signature is wrong").await;
}

#[tokio::test]
async fn each_kind_of_asymmetric_key_works_with_or_without_an_id() {
    let setup = Setup::new().sqlite_shop();
    let signers = [Signer::rs256("rsa"), Signer::ed25519("ed")];
    let keys = [setup.signer.jwk(), signers[0].jwk(), signers[1].jwk(), json!({ "kty": "oct" })];
    setup.write("test.jwks", json!({ "keys": keys }).to_string());
    let app = setup.start().await;
    let claims = app.claims(json!({ "groups": ANALYSTS, "aud": ["dq", "x"], "nbf": now() + 20 }));
    for signer in signers.iter().chain([&*app.signer]) {
        for header in [json!({}), json!({ "kid": null })] {
            app.with_token(signer.sign_with_header(header, &claims)).query("SELECT 1").await.ok();
        }
    }
}

#[tokio::test]
async fn the_token_is_one_bearer_header() {
    let app = Setup::new().sqlite_shop().start().await;
    let token = app.analyst().token;
    let ask = async |values: &[String]| {
        let request = HTTP.request(Method::GET, format!("{}/v1/whoami", app.url));
        send(values.iter().fold(request, |it, value| it.header("authorization", value))).await
    };
    ask(&[format!("bearer {token}")]).await.ok();
    let bearer = format!("Bearer {token}");
    for (values, cause) in [
        (vec![], "no token"),
        (vec![token.clone()], "Authorization: Bearer"),
        (vec![format!("Basic {token}")], "Authorization: Bearer"),
        (vec![bearer.clone(), bearer], "two tokens"),
    ] {
        assert!(ask(&values).await.error("unauthenticated").message.contains(cause), "{cause}");
    }
}

#[tokio::test]
async fn an_issuers_settings_say_where_its_claims_are() {
    let other = Signer::es256("other-1");
    let setup = Setup::new().sqlite_shop().config(
        r#"[[issuers]]
        name = "other"
        issuer = "https://other.test/v2"
        aliases = ["other.test"]
        jwks_file = "other.jwks"
        audiences = ["app-1"]
        audience_claim = "client_id"
        subject_claim = "oid"
        email_claim = "upn"
        trust_email = true
        groups_claims = ["a.b", ["realm", "roles"]]
        required_claims = { tenant = "acme" }
        log_claims = ["run_id"]"#,
    );
    setup.write("other.jwks", other.key_set().to_string());
    let app = setup.start().await;
    let mapping =
        json!({ "issuer": "other", "group": "nested", "source": "shop", "role": "analyst" });
    app.admin().add_mapping(mapping).await;
    let claims = json!({
        "iss": "other.test", "client_id": "app-1", "oid": "42", "sub": "ignored", "upn": "u@acme.test",
        "a.b": "lone", "realm": { "roles": ["nested", { "id": 1 }] }, "groups": ["ignored"],
        "tenant": "acme", "run_id": 7, "secret": "kept out", "act": { "sub": "bot" }, "exp": now() + 600,
    });

    let caller = app.with_token(other.sign(&claims));
    let seen = caller.get("/v1/whoami").await.ok();
    assert_eq!([&seen["issuer"], &seen["subject"], &seen["email"]], ["other", "42", "u@acme.test"]);
    assert_eq!(
        (&seen["groups"], &seen["email_verified"]),
        (&json!(["lone", "nested"]), &json!(true))
    );
    caller.query("SELECT 1").await.ok();
    let logged = &app.auditor().logged("").await[0];
    assert_eq!(logged["claims"], json!({ "run_id": 7, "act": { "sub": "bot" } }));
    assert_eq!(logged["client_id"], "app-1");

    for tenant in [json!("other"), json!(null)] {
        let token = other.sign(&merged(claims.clone(), json!({ "tenant": tenant })));
        assert_refused(&app, token, "`tenant`").await;
    }
    assert_refused(&app, app.signer.sign(&claims), "signing key").await;
    let namesake = app.actor(json!({ "sub": "42", "groups": ["nested"] }));
    namesake.query("SELECT 1").await.error("no_mapping");
}

#[tokio::test]
async fn no_token_both_queries_and_manages() {
    let app = Setup::new().sqlite_shop().start().await;
    let groups = ["shop/analyst", "dq-admins", "dq-auditors"];
    let querying = app.actor(json!({ "groups": groups }));
    let managing = app.actor(json!({ "groups": groups, "aud": "dq-manage" }));
    for route in ["/v1/mappings", "/v1/audit/queries", "/v1/audit/events"] {
        querying.get(route).await.error("forbidden");
        assert_eq!(managing.get(route).await.status, 200);
    }
    querying.put("/v1/mappings", json!({ "revision": 1, "mappings": [] })).await.error("forbidden");
    for route in ["/v1/query", "/v1/export", "/v1/explain", "/v1/values"] {
        managing.post(route, json!({ "sql": "SELECT 1" })).await.error("forbidden");
    }
    for route in ["/v1/schema", "/v1/whoami"] {
        managing.get(route).await.error("forbidden");
    }
    app.admin().get("/v1/audit/queries").await.error("forbidden");
    app.auditor().set_mappings(json!([])).await.error("forbidden");
    querying.query("SELECT 1").await.ok();
}
