//! A token that was issued to a query client never manages, whatever its audience.

use serde_json::{Value, json};

use super::mock::Mock;
use super::{RSA, Site};
use crate::support::actor::Reply;
use crate::support::app::Setup;
use crate::support::signer::merged;

async fn site_with(settings: &str) -> Site {
    let mock = Mock::start("https://sso.example.com", "https://sso.example.com/keys").await;
    mock.publish(RSA.key_set());
    let block = format!("[[issuers]]\nname = 'sso'\nissuer = '{}'\n{settings}", mock.issuer);
    Site::start(Setup::new(), mock, &block).await
}

impl Site {
    async fn read_mappings(&self, claims: Value) -> Reply {
        let claims = merged(json!({"sub": "auditor", "aud": "manage"}), claims);
        self.app.with_token(RSA.sign(&self.issued_now(&claims))).get("/v1/mappings").await
    }
}

#[tokio::test]
async fn every_claim_that_names_a_client_is_checked() {
    let site = site_with(
        "audiences = ['other-cli', 'console']
        manage_audiences = ['manage', 'cli']
        login = { client_id = 'cli' }
        manage_login = { client_id = 'manage-cli' }
        console_login = { client_id = 'console' }",
    )
    .await;
    let mut refused = vec![
        json!({"client_id": "manage-cli", "azp": "cli"}),
        // The query client's ID token.
        json!({"aud": "cli"}),
    ];
    for claim in ["azp", "client_id", "appid", "cid"] {
        refused.extend(["cli", "CLI", "other-cli"].map(|client| json!({claim: client})));
        for client in ["manage-cli", "console", "a-siem"] {
            site.read_mappings(json!({claim: client})).await.ok();
        }
    }
    for claims in refused {
        site.read_mappings(claims).await.is_refused("unauthenticated", "the query client");
    }
    site.read_mappings(json!({})).await.ok();
    site.read_mappings(json!({"aud": "cli", "azp": "manage-cli"})).await.ok();
}

#[tokio::test]
async fn one_client_for_both_logins_can_only_query_and_check_says_so() {
    for key in ["manage_login", "console_login"] {
        let site = site_with(&format!(
            "audiences = ['query']
            manage_audiences = ['manage']
            login = {{ client_id = 'cli' }}
            {key} = {{ client_id = 'cli', scopes = ['manage'] }}"
        ))
        .await;
        site.map(&[("subject", "auditor")]).await;
        site.ask(&json!({"sub": "auditor", "aud": "query", "azp": "cli"})).await.ok();
        let managing = site.read_mappings(json!({"azp": "cli"})).await;
        managing.is_refused("unauthenticated", "a client other than that of `login`");

        let check = site.app.proxy(&["check"]).await;
        let fault = format!("FAULT    issuer sso: `{key}` has the same client as `login`");
        assert!(check.status == 1 && check.stdout.contains(&fault), "{check}");
    }
}
