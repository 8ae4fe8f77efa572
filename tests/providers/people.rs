//! The providers at which people sign in.

use serde_json::json;

use super::{RSA, Site};
use crate::support::signer::{base64url, merged};

#[tokio::test]
async fn entra_has_two_issuer_forms_keys_without_alg_and_group_overage() {
    const OID: &str = "6e8b3c52-0f1d-4c7a-9b55-2d41a7e09c13";
    const GROUP: &str = "0b7d9a64-52c3-4e18-8f2a-c6e15d3b7f90";
    let key = merged(
        RSA.jwk(),
        json!({"alg": null, "x5t": "current", "x5c": ["MIIC"], "issuer": "{tenantid}"}),
    );
    let site = Site::documented(
        "Microsoft Entra ID",
        "https://login.microsoftonline.com/TENANT_ID/v2.0",
        "https://login.microsoftonline.com/TENANT_ID/discovery/v2.0/keys",
        json!({"keys": [key]}),
    )
    .await;
    site.map(&[("group", GROUP), ("group", "Analyst"), ("email", "ana@example.com")]).await;
    let v2 = json!({"aud": "QUERY_APP_ID", "azp": "QUERY_APP_ID", "oid": OID, "sub": "pairwise-2",
        "email": "ana@example.com", "scp": "access", "tid": "TENANT_ID", "ver": "2.0"});
    let v1 = json!({"iss": "https://sts.windows.net/TENANT_ID/", "aud": "api://QUERY_APP_ID",
        "appid": "QUERY_APP_ID", "oid": OID, "sub": "pairwise-1", "groups": [GROUP], "ver": "1.0"});
    for claims in [&v1, &merged(v2.clone(), json!({"roles": ["Analyst"]}))] {
        let logged = site.query(claims).await;
        assert_eq!(
            (&logged["subject"], &logged["client_id"]),
            (&json!(OID), &json!("QUERY_APP_ID"))
        );
    }
    site.ask(&v2).await.is_refused("no_mapping", "(not verified)");
    site.manages(&merged(
        v1.clone(),
        json!({"aud": "api://MANAGE_APP_ID", "appid": "MANAGE_APP_ID"}),
    ))
    .await;
    let other_tenant = merged(v1.clone(), json!({"iss": "https://sts.windows.net/ANOTHER/"}));
    site.ask(&other_tenant).await.is_refused("unauthenticated", "not one that dq trusts");

    let elsewhere = site.mock.on_loopback("https://graph.windows.net/getMemberObjects");
    let overage = json!({"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": elsewhere}}});
    site.ask(&merged(v2.clone(), overage)).await.is_refused("no_mapping", "use app roles");
    assert_eq!(site.mock.requests_for("getMemberObjects"), 0);
}

#[tokio::test]
async fn okta_is_used_by_its_id_tokens() {
    let (issuer, keys) = ("https://example.okta.com", "https://example.okta.com/oauth2/v1/keys");
    let site = Site::documented("Okta", issuer, keys, RSA.key_set()).await;
    site.map(&[("group", "Data Analysts")]).await;
    let claims = json!({"aud": "QUERY_CLIENT_ID", "sub": "00u1a2b3c4", "email": "ana@example.com",
        "ver": 1, "amr": ["pwd"], "groups": ["Everyone", "Data Analysts"]});
    assert_eq!(site.query(&claims).await["subject"], "00u1a2b3c4");
    site.manages(&merged(claims.clone(), json!({"aud": "MANAGE_CLIENT_ID"}))).await;
}

#[tokio::test]
async fn an_okta_access_token_is_known_by_its_uid() {
    let issuer = "https://example.okta.com/oauth2/SERVER_ID";
    let site =
        Site::documented("Okta access tokens", issuer, &format!("{issuer}/v1/keys"), RSA.key_set())
            .await;
    site.map(&[("subject", "00u1a2b3c4")]).await;
    let claims = json!({"aud": "api://dq", "sub": "ana@example.com", "uid": "00u1a2b3c4",
        "cid": "0oa9z8y7", "scp": ["openid"]});
    assert_eq!(site.query(&claims).await["client_id"], "0oa9z8y7");
    let successor = merged(claims.clone(), json!({"uid": "00u5d6e7f8"}));
    site.ask(&successor).await.is_refused("no_mapping", "00u5d6e7f8");
}

#[tokio::test]
async fn google_has_two_spellings_and_needs_the_domain() {
    let (issuer, keys) =
        ("https://accounts.google.com", "https://www.googleapis.com/oauth2/v3/certs");
    let site = Site::documented("Google", issuer, keys, RSA.key_set()).await;
    site.map(&[("email", "ana@example.com")]).await;
    let claims = json!({"aud": "QUERY_CLIENT_ID.apps.googleusercontent.com", "hd": "example.com",
        "sub": "110169484474386276334", "email": "Ana@example.com", "email_verified": true});
    for spelling in [json!({}), json!({"iss": "accounts.google.com", "email_verified": "true"})] {
        assert_eq!(site.query(&merged(claims.clone(), spelling)).await["issuer"], "google");
    }
    site.manages(&merged(
        claims.clone(),
        json!({"aud": "MANAGE_CLIENT_ID.apps.googleusercontent.com"}),
    ))
    .await;
    for outsider in [json!({"hd": null}), json!({"hd": "example.com.evil.test"})] {
        site.ask(&merged(claims.clone(), outsider)).await.is_refused("unauthenticated", "`hd`");
    }
    let unverified = merged(claims.clone(), json!({"email_verified": "false"}));
    site.ask(&unverified).await.is_refused("no_mapping", "(not verified)");
    site.present("ya29.a0AfH6SMB.opaque").await.is_refused("unauthenticated", r#"token = "id""#);
}

#[tokio::test]
async fn auth0_has_a_slash_claims_named_by_urls_and_encrypted_tokens() {
    let issuer = "https://example.eu.auth0.com/";
    let site =
        Site::documented("Auth0", issuer, &format!("{issuer}.well-known/jwks.json"), RSA.key_set())
            .await;
    site.map(&[("group", "analyst"), ("subject", "google-oauth2|42")]).await;
    let plain = json!({"aud": ["https://dq.example.com/query", format!("{issuer}userinfo")],
        "sub": "google-oauth2|42", "azp": "QUERY_CLIENT_ID", "scope": "openid"});
    assert_eq!(site.query(&plain).await["subject"], "google-oauth2|42");
    let claims = merged(
        plain.clone(),
        json!({"sub": "auth0|7", "https://dq.example.com/roles": ["analyst"]}),
    );
    assert_eq!(site.query(&claims).await["subject"], "auth0|7");
    site.manages(&merged(
        claims.clone(),
        json!({"aud": "https://dq.example.com/manage", "azp": "MANAGE_CLIENT_ID"}),
    ))
    .await;

    let slashless = merged(claims.clone(), json!({"iss": site.mock.issuer.trim_end_matches('/')}));
    site.ask(&slashless).await.is_refused("unauthenticated", "trailing slash");
    let header = base64url(json!({"alg": "dir", "enc": "A256GCM", "iss": issuer}).to_string());
    let encrypted = site.present(&format!("{header}..aXY.Y2lwaGVy.dGFn")).await;
    encrypted.is_refused("unauthenticated", "params = { audience");
}

#[tokio::test]
async fn keycloak_has_nested_roles_an_encryption_key_and_the_account_audience() {
    let issuer = "https://keycloak.example.com/realms/REALM";
    let for_encryption = merged(RSA.jwk(), json!({"kid": "wrap", "use": "enc", "alg": "RSA-OAEP"}));
    let keys = json!({"keys": [for_encryption, RSA.jwk()]});
    let site = Site::documented(
        "Keycloak",
        issuer,
        &format!("{issuer}/protocol/openid-connect/certs"),
        keys,
    )
    .await;
    site.map(&[("group", "analyst"), ("group", "/eng/data")]).await;
    let claims = json!({"aud": ["dq", "account"], "sub": "f3a1", "azp": "dq-cli", "typ": "Bearer",
        "realm_access": {"roles": ["offline_access", "analyst"]}});
    site.query(&claims).await;
    let in_group =
        |path: &str| merged(claims.clone(), json!({"realm_access": null, "groups": [path]}));
    site.query(&in_group("/eng/data")).await;
    let alone = merged(in_group(""), json!({"groups": "/eng/data", "act": {"sub": "agent-7"}}));
    assert_eq!(site.query(&alone).await["claims"], json!({"act": {"sub": "agent-7"}}));
    let objects = merged(in_group(""), json!({"groups": [{"name": "analyst"}]}));
    site.ask(&objects).await.is_refused("no_mapping", "groups []");
    site.ask(&in_group("/eng")).await.is_refused("no_mapping", "/eng");
    site.manages(&merged(
        claims.clone(),
        json!({"aud": ["dq-manage", "account"], "azp": "dq-manage-cli"}),
    ))
    .await;

    let unmapped = site.ask(&merged(claims.clone(), json!({"aud": "account"}))).await;
    unmapped.is_refused("unauthenticated", "add an Audience mapper");
    let wrong_key = RSA.sign_with_header(json!({"kid": "wrap"}), &site.issued_now(&claims));
    site.present(&wrong_key).await.is_refused("unauthenticated", "signing key");
}

#[tokio::test]
async fn cognito_names_a_client_and_no_audience() {
    let issuer = "https://cognito-idp.eu-west-1.amazonaws.com/POOL_ID";
    let site = Site::documented(
        "AWS Cognito",
        issuer,
        &format!("{issuer}/.well-known/jwks.json"),
        RSA.key_set(),
    )
    .await;
    site.map(&[("group", "analysts")]).await;
    let claims = json!({"client_id": "QUERY_CLIENT_ID", "token_use": "access", "sub": "92b5",
        "username": "ana", "cognito:groups": ["analysts"]});
    assert_eq!(site.query(&claims).await["client_id"], "QUERY_CLIENT_ID");
    site.manages(&merged(claims.clone(), json!({"client_id": "MANAGE_CLIENT_ID"}))).await;

    let id_token = merged(claims.clone(), json!({"token_use": "id", "aud": "QUERY_CLIENT_ID"}));
    site.ask(&id_token).await.is_refused("unauthenticated", "token_use");
    let federated = merged(claims.clone(), json!({"cognito:groups": "[analysts, sales]"}));
    site.ask(&federated).await.is_refused("no_mapping", "is one name");
}
