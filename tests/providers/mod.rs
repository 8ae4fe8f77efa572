//! Each provider's block in docs/identity.md, with a token and a key set of that provider's shape.

mod clients;
mod keys;
mod logins;
mod mock;
mod oauth;
mod ocsf;
mod people;
mod workloads;

use std::sync::LazyLock;

use serde_json::{Value, json};

use self::mock::Mock;
use crate::support::actor::{HTTP, Reply, send};
use crate::support::app::{Setup, TestApp};
use crate::support::manual::block_under;
use crate::support::signer::{Signer, merged, now};

const PAGE: &str = include_str!("../../docs/identity.md");

/// Generating an RSA key is slow, so the tests share one.
static RSA: LazyLock<Signer> = LazyLock::new(|| Signer::rs256("current"));

/// A proxy that trusts one mock provider.
struct Site {
    app: TestApp,
    mock: Mock,
    /// The issuer's name in the configuration.
    name: String,
}

impl Site {
    /// Uses the documented block as it is printed, except for the host of its `issuer` and
    /// `jwks_url`.
    async fn documented(heading: &str, issuer: &str, keys_url: &str, keys: Value) -> Self {
        Self::edited(heading, issuer, keys_url, keys, |block| block).await
    }

    async fn edited(
        heading: &str,
        issuer: &str,
        keys_url: &str,
        keys: Value,
        edit: fn(String) -> String,
    ) -> Self {
        let mock = Mock::start(issuer, keys_url).await;
        mock.publish(&keys);
        let moved = block_under(PAGE, heading).lines().map(|line| match line.split(' ').next() {
            Some("issuer" | "jwks_url") => mock.on_loopback(line),
            _ => line.to_owned(),
        });
        let block = edit(moved.collect::<Vec<_>>().join("\n"));
        let setup = Setup::new();
        setup.write("cluster-keys.json", keys.to_string());
        setup.write("google-query.secret", "one");
        setup.write("google-manage.secret", "another");
        Self::start(setup, mock, &block).await
    }

    async fn start(setup: Setup, mock: Mock, block: &str) -> Self {
        let parsed: toml::Table = block.parse().unwrap();
        let name = parsed["issuers"][0]["name"].as_str().unwrap().to_owned();
        let access = format!(
            r#"[access]
            admins = [{{ issuer = "test", group = "dq-admins" }}]
            auditors = [{{ issuer = "test", group = "dq-auditors" }}, {{ issuer = "{name}", subject = "auditor" }}]"#
        );
        let app = setup.config(block).config(&access).sqlite_shop().init().await.serve().await;
        Self { app, mock, name }
    }

    /// Gives the role to each `("group", "analysts")` and the like.
    async fn map(&self, identities: &[(&str, &str)]) {
        let mapping = |(kind, who): &(&str, &str)| json!({"issuer": self.name, *kind: who, "source": "shop", "role": "analyst"});
        self.app.admin().set_mappings(identities.iter().map(mapping).collect()).await.ok();
    }

    /// Adds the issuer and the times to `claims`, as a provider whose clock is a few seconds ahead
    /// would.
    fn issued_now(&self, claims: &Value) -> Value {
        let (start, end) = (now() + 5, now() + 3600);
        let usual = json!({"iss": self.mock.issuer, "iat": start, "nbf": start, "exp": end});
        merged(usual, claims.clone())
    }

    async fn send(&self, headers: &[(&str, &str)]) -> Reply {
        let request = HTTP.post(format!("{}/v1/query", self.app.url));
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        send(request.json(&json!({"sql": "SELECT 1"}))).await
    }

    async fn present(&self, token: &str) -> Reply {
        self.send(&[("authorization", &format!("bearer {token}"))]).await
    }

    async fn ask(&self, claims: &Value) -> Reply {
        self.present(&RSA.sign(&self.issued_now(claims))).await
    }

    /// Runs a query, and gives its entry in the log.
    async fn query(&self, claims: &Value) -> Value {
        self.ask(claims).await.ok();
        self.app.auditor().logged("").await.swap_remove(0)
    }

    /// Checks that a token of this shape can manage, and cannot query.
    async fn manages(&self, claims: &Value) {
        let claims = merged(claims.clone(), json!({"sub": "auditor", "oid": "auditor"}));
        let auditor = self.app.with_token(RSA.sign(&self.issued_now(&claims)));
        auditor.get("/v1/mappings").await.ok();
        auditor.query("SELECT 1").await.error("forbidden");
    }
}

impl Reply {
    #[track_caller]
    fn is_refused(&self, code: &str, words: &str) {
        let error = self.error(code);
        let said = format!("{}\n{}", error.message, error.hint.unwrap_or_default());
        assert!(said.contains(words), "expected {words:?} in: {said}");
    }
}
