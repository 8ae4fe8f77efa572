//! The providers that vouch for programs, and the gateways that pass a token of their own.

use serde_json::json;

use super::{PAGE, RSA, Site};
use crate::support::signer::{Signer, merged};

#[tokio::test]
async fn a_github_workflow_must_belong_to_the_owner() {
    let issuer = "https://token.actions.githubusercontent.com";
    let keys = json!({"keys": [merged(RSA.jwk(), json!({"x5t": "ykNa", "x5c": ["MIID"]}))]});
    let site =
        Site::documented("GitHub Actions", issuer, &format!("{issuer}/.well-known/jwks"), keys)
            .await;
    site.map(&[("group", "example/reports")]).await;
    let for_the_log = json!({"run_id": "8812", "actor": "ana",
        "workflow_ref": "example/reports/.github/workflows/daily.yml@refs/heads/main"});
    let claims = json!({"aud": "https://dq.example.com", "repository": "example/reports",
        "sub": "repo:example/reports:ref:refs/heads/main", "repository_owner_id": "OWNER_ID"});
    let claims = merged(claims.clone(), for_the_log.clone());
    assert_eq!(site.query(&claims).await["claims"], for_the_log);

    for repository in ["example/reports", "example@123/reports@456"] {
        let subject = format!("repo:{repository}:ref:refs/heads/main");
        assert!(PAGE.contains(&format!("`{subject}`")));
        let claims = merged(claims.clone(), json!({"sub": subject}));
        for identity in [("subject", subject.as_str()), ("group", "example/reports")] {
            site.map(&[identity]).await;
            site.ask(&claims).await.ok();
        }
    }

    let took_over_the_name = merged(claims.clone(), json!({"repository_owner_id": "666"}));
    site.ask(&took_over_the_name).await.is_refused("unauthenticated", "repository_owner_id");
}

#[tokio::test]
async fn kubernetes_has_a_dotted_claim_and_keys_in_a_file() {
    let issuer = "https://kubernetes.default.svc.cluster.local";
    let keys = RSA.key_set();
    let site =
        Site::documented("Kubernetes", issuer, &format!("{issuer}/openid/v1/jwks"), keys).await;
    site.map(&[("group", "reports")]).await;
    let claims = json!({"aud": ["dq"], "sub": "system:serviceaccount:reports:reporter",
        "kubernetes.io": {"namespace": "reports", "pod": {"name": "agent-7d9", "uid": "1c"},
            "serviceaccount": {"name": "reporter", "uid": "9e"}}});
    assert_eq!(site.query(&claims).await["claims"], json!({"kubernetes.io.pod.name": "agent-7d9"}));
    let for_the_api_server = merged(claims.clone(), json!({"aud": [issuer]}));
    site.ask(&for_the_api_server).await.is_refused("unauthenticated", "audience");

    let next = Signer::es256("next");
    let stale = site.present(&next.sign(&site.issued_now(&claims))).await;
    stale.is_refused("unauthenticated", "must update `jwks_file`");
    site.app.write("cluster-keys.json", next.key_set().to_string());
    site.present(&next.sign(&site.issued_now(&claims))).await.ok();
    assert_eq!(site.mock.requests_for(""), 0);
}

#[tokio::test]
async fn eks_rotates_its_keys_and_dq_follows_by_discovery() {
    let issuer = "https://oidc.eks.eu-west-1.amazonaws.com/id/CLUSTER_ID";
    let site =
        Site::documented("Amazon EKS", issuer, &format!("{issuer}/keys"), RSA.key_set()).await;
    site.map(&[("group", "reports")]).await;
    let claims = json!({"aud": ["dq"], "sub": "system:serviceaccount:reports:reporter",
        "kubernetes.io": {"namespace": "reports"}});
    site.ask(&claims).await.ok();

    let next = Signer::es256("next week");
    site.mock.publish(json!({"keys": [next.jwk(), RSA.jwk()]}));
    site.present(&next.sign(&site.issued_now(&claims))).await.ok();
}

#[tokio::test]
async fn cloudflare_passes_its_own_header_and_service_tokens_are_refused() {
    let issuer = "https://example.cloudflareaccess.com";
    let certificate = json!({"kid": "current", "cert": "-----BEGIN CERTIFICATE-----"});
    let keys =
        json!({"keys": [RSA.jwk()], "public_cert": certificate, "public_certs": [certificate]});
    let site = Site::documented(
        "Cloudflare Access",
        issuer,
        &format!("{issuer}/cdn-cgi/access/certs"),
        keys,
    )
    .await;
    site.map(&[("email", "ana@example.com")]).await;
    let through_the_gateway = async |claims| {
        let token = RSA.sign(&site.issued_now(&claims));
        site.send(&[("cf-access-jwt-assertion", &token)]).await
    };
    let person = json!({"aud": ["APPLICATION_AUD_TAG"], "type": "app", "sub": "7335d417",
        "email": "ana@example.com", "identity_nonce": "6ei6"});
    through_the_gateway(person.clone()).await.ok();
    let service =
        merged(person.clone(), json!({"sub": "", "email": null, "common_name": "e367.access"}));
    through_the_gateway(service).await.is_refused("unauthenticated", "missing or empty");
}

#[tokio::test]
async fn google_iap_signs_its_own_header_with_es256() {
    let key = Signer::es256("current");
    let keys_url = "https://www.gstatic.com/iap/verify/public_key-jwk";
    let keys = json!({"keys": [Signer::es256("older").jwk(), key.jwk()]});
    let site = Site::documented("Google IAP", "https://cloud.google.com/iap", keys_url, keys).await;
    site.map(&[("email", "ana@example.com")]).await;
    let claims = json!({"aud": "/projects/PROJECT_NUMBER/global/backendServices/SERVICE_ID",
        "sub": "accounts.google.com:1101694", "email": "ana@example.com", "hd": "example.com"});
    let token = key.sign_with_header(json!({"typ": "JWT"}), &site.issued_now(&claims));
    let headers =
        [("x-goog-iap-jwt-assertion", &*token), ("authorization", "Bearer for-the-gateway")];
    site.send(&headers).await.ok();
    let unsigned = [("x-goog-authenticated-user-email", "accounts.google.com:ana@example.com")];
    site.send(&unsigned).await.is_refused("unauthenticated", "no token");
}
