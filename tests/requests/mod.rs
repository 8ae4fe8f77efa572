//! Requests for a role, and their approval.

mod asking;
mod commands;
mod deciding;
mod replicas;

use serde_json::{Value, json};

use crate::support::actor::{Actor, Reply};
use crate::support::app::{Setup, TestApp};

const RULES: &str = r#"[sources.shop.roles.hr_reader.requests]
from = [{ issuer = "test", group = "shop/analyst" }, { issuer = "test", group = "guests", claims = { amr = "mfa" } }]
approvers = [{ issuer = "test", group = "hr-leads" }]
max = "8h"

[sources.shop.roles.sales]
tables = ["orders"]
requests.from = [{ issuer = "test", group = "shop/analyst" }]"#;

const SALARIES: &str = "SELECT count(*) AS n FROM salaries";

/// Analysts may request `hr_reader`, which the group `hr-leads` approves, and `sales`, which the
/// admins approve.
pub fn shop() -> Setup {
    Setup::new().sqlite_shop().config(RULES)
}

impl TestApp {
    /// An analyst with a verified email.
    pub fn ana(&self) -> Actor {
        self.actor(json!({ "groups": ["shop/analyst", "temps"], "dept": "sales",
            "email": "ana@shop.test", "email_verified": true }))
    }

    pub fn hr_lead(&self, name: &str) -> Actor {
        self.actor(json!({ "sub": name, "aud": "dq-manage", "groups": ["hr-leads"] }))
    }
}

impl Actor {
    /// Requests `hr_reader` for an hour, except where `changes` say otherwise.
    pub async fn ask(&self, changes: Value) -> Reply {
        let usual = json!({ "source": "shop", "role": "hr_reader", "duration_seconds": 3600, "reason": "payroll" });
        self.post("/v1/requests", crate::support::signer::merged(usual, changes)).await
    }

    /// The id of a new request.
    pub async fn asked(&self, changes: Value) -> String {
        self.ask(changes).await.ok()["id"].as_str().unwrap().to_owned()
    }

    /// `verb` is `approve`, `deny` or `withdraw`.
    pub async fn close(&self, verb: &str, id: &str) -> Reply {
        self.post(&format!("/v1/requests/{id}/{verb}"), json!({})).await
    }
}

/// The mappings that name a subject.
async fn personal_mappings(app: &TestApp) -> Vec<Value> {
    let all = app.admin().get("/v1/mappings").await.ok()["mappings"].take();
    all.as_array().unwrap().iter().filter(|it| it["subject"].is_string()).cloned().collect()
}
