//! `dqctl login`, `logout` and `token`, against a real provider and the real proxy.

mod flows;
mod refresh;
mod sandbox;
mod set_up;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::app::{Setup, TestApp};
use crate::support::idp::Idp;
use crate::support::person::Person;

const ACCESS: &str = r#"[access]
admins = [{ issuer = "test", group = "dq-admins" }, { issuer = "sso", group = "dq-admins" }]
auditors = [{ issuer = "test", group = "dq-auditors" }]"#;

/// A provider, and a proxy that trusts it as `sso` and gives its analysts a role.
struct Company {
    idp: Idp,
    app: TestApp,
}

impl Company {
    async fn start() -> Self {
        Self::with(Idp::shared().await, |block| block).await
    }

    /// For a test that stops the provider or counts its refreshes.
    async fn with_own_provider() -> Self {
        Self::with(Idp::start().await, |block| block).await
    }

    /// `edit` changes the provider's block of the configuration.
    async fn with(idp: Idp, edit: impl FnOnce(String) -> String) -> Self {
        let app = Setup::new()
            .config(&edit(idp.issuer_block("sso")))
            .config(ACCESS)
            .sqlite_shop()
            .start()
            .await;
        let analysts =
            json!({"issuer": "sso", "group": "analysts", "source": "shop", "role": "analyst"});
        app.admin().add_mapping(analysts).await;
        Self { idp, app }
    }

    /// Someone who has run `dqctl login URL`.
    async fn signed_in(&self, name: &str) -> Person {
        let person = Person::new();
        person.log_in(&self.idp, name, &self.app.url).await.ok();
        person
    }
}

impl Person {
    fn saved_logins(&self) -> impl Iterator<Item = PathBuf> {
        let files = std::fs::read_dir(self.path(".local/state/dq/logins")).unwrap();
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "json")
    }

    pub fn query_login(&self) -> PathBuf {
        self.saved_logins().find(|path| path.to_str().unwrap().ends_with(".query.json")).unwrap()
    }

    /// Moves times of each saved token, `renew_at` or `expires_at`, into the past.
    fn let_pass(&self, times: &[&str]) {
        for path in Vec::from_iter(self.saved_logins()) {
            let mut login: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            for time in times {
                *login["bearer"].get_mut(time).unwrap() = "2000-01-01T00:00:00Z".into();
            }
            std::fs::write(path, login.to_string()).unwrap();
        }
    }

    pub fn let_token_expire(&self) {
        self.let_pass(&["renew_at", "expires_at"]);
    }

    async fn whoami(&self) -> String {
        let whoami = self.run("dqctl run -- dq whoami --format json").await.ok();
        serde_json::from_str::<Value>(&whoami).unwrap()["subject"].as_str().unwrap().to_owned()
    }
}
