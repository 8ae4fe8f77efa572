//! The policy's decisions, for callers whose tokens were signed and checked for real.

mod edits;
mod grants;
mod management;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, from_value, json};
use tempfile::TempDir;

use super::*;
use crate::auth::Authenticator;
use crate::key_file::PrivateKey;

const CONFIG: &str = r#"
[[issuers]]
name = "local"
issuer = "dq-local"
signing_key_file = "issuer.key"
audiences = ["query"]
manage_audiences = ["manage"]

[access]
admins = [{ issuer = "local", group = "admins" }]
auditors = [{ issuer = "local", email = "eve@corp.example" }]

[sources.shop]
url = "sqlite:shop.db"
roles.analyst.tables = ["*"]
roles.finance.tables = ["*"]

[sources.hr]
url = "sqlite:hr.db"
roles.analyst.tables = ["*"]
"#;
const REVISION: Revision = Revision(7);
const PAST: &str = "2000-01-01T00:00:00Z";
const FUTURE: &str = "2999-01-01T00:00:00Z";

struct Fixture {
    policy: Arc<Policy>,
    authenticator: Authenticator,
    key: PrivateKey,
    _folder: TempDir,
}

impl Fixture {
    fn new(mappings: impl IntoIterator<Item = Mapping>) -> Self {
        let folder = TempDir::new().unwrap();
        let key_file = folder.path().join("issuer.key");
        PrivateKey::create(&key_file).unwrap();
        let config = Arc::new(Config::parse(CONFIG, &folder.path().join("dq.toml")).unwrap());
        let mappings = Mappings { revision: REVISION, mappings: mappings.into_iter().collect() };
        Self {
            authenticator: Authenticator::new(Arc::clone(&config)).unwrap(),
            policy: Arc::new(Policy::new(config, mappings)),
            key: PrivateKey::load(&key_file).unwrap(),
            _folder: folder,
        }
    }

    /// The subject `ada` with a query token, except where `claims` say otherwise.
    async fn caller(&self, claims: Value) -> Caller {
        let defaults = json!({ "iss": "dq-local", "aud": "query", "sub": "ada", "exp": 32e9 });
        let header = json!({ "alg": "EdDSA", "kid": self.key.public_key().id() });
        let parts = [header, merge(defaults, claims)];
        let body = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = BASE64_URL_SAFE_NO_PAD.encode(self.key.sign(body.as_bytes()));
        self.authenticator.check(&format!("{body}.{signature}"), None).await.unwrap()
    }
}

fn merge(mut defaults: Value, fields: Value) -> Value {
    defaults.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    defaults
}

/// A mapping to the role `analyst` of `shop`, except where `fields` say otherwise.
fn allow(fields: Value) -> Mapping {
    let defaults = json!({ "issuer": "local", "source": "shop", "role": "analyst" });
    from_value(merge(defaults, fields)).unwrap()
}

fn block(fields: Value) -> Mapping {
    from_value(merge(json!({ "issuer": "local", "block": true }), fields)).unwrap()
}
