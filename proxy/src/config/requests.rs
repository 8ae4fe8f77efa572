//! A role's `requests`: who may ask for the role, for how long, and who decides.

use std::time::Duration;

use dq_api::audit::Hash;
use dq_api::mapping::Selector;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Checked, Config, NamedRole, Within, ensure};

const MAX_ACCESS: Duration = Duration::from_hours(366 * 24);
/// The keys that do not change what a role gives. A password is also kept out of the log's hash.
const KEYS_WITHOUT_EFFECT: [&str; 7] = [
    "description",
    "contact",
    "notes",
    "reveal",
    "password_env",
    "password_file",
    "password_command",
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requests {
    pub from: Vec<Selector>,
    /// `None` stands for the admins.
    approvers: Option<Vec<Selector>>,
    #[serde(default = "default_max", with = "humantime_serde")]
    pub max: Duration,
    /// A hash of the settings that decide what the role gives.
    #[serde(skip, default = "no_hash")]
    pub role_sha256: Hash,
}

fn default_max() -> Duration {
    Duration::from_hours(8)
}

fn no_hash() -> Hash {
    Hash::of(&[])
}

/// A role that can be requested.
#[derive(Clone, Copy)]
pub struct RequestableRole<'a> {
    pub named: NamedRole<'a>,
    pub requests: &'a Requests,
    pub approvers: &'a [Selector],
}

impl Config {
    pub fn requestable_roles(&self) -> impl Iterator<Item = RequestableRole<'_>> {
        self.roles().filter_map(|named| {
            let requests = named.role.requests.as_ref()?;
            let approvers = requests.approvers.as_ref().unwrap_or(&self.access.admins);
            Some(RequestableRole { named, requests, approvers })
        })
    }

    pub(super) fn resolve_requests(&mut self) -> Checked {
        let file = json!(self.origin.1.parse::<toml::Table>().unwrap_or_default());
        for (source_name, source) in &mut self.sources {
            for (name, role) in &mut source.roles {
                if let Some(requests) = &mut role.requests {
                    requests.role_sha256 = role_sha256(&file, source_name.as_str(), name.as_str());
                }
            }
        }
        self.check_requests()
    }

    fn check_requests(&self) -> Checked {
        self.requestable_roles().try_for_each(|RequestableRole { named, requests, approvers }| {
            let check = || {
                ensure(!requests.from.is_empty(), "from", "list who may request the role")?;
                self.check_selectors(&requests.from).within("from")?;
                let advice = "list who decides, or leave this out and list `admins` under [access]";
                ensure(!approvers.is_empty(), "approvers", advice)?;
                self.check_selectors(approvers).within("approvers")?;
                let is_allowed = (Duration::from_secs(1)..=MAX_ACCESS).contains(&requests.max);
                ensure(is_allowed, "max", "must be between 1s and 366d")
            };
            let in_role = check().within("requests").within(named.name).within("roles");
            in_role.within(named.source_name).within("sources")
        })
    }
}

/// Hashes a role's own settings, its source's, and `[limits]`. It uses the file's values, so that it
/// covers every key, and is equal on replicas whose files differ only in layout or in their folder.
fn role_sha256(file: &Value, source: &str, role: &str) -> Hash {
    let with_effect = |table: &Value| {
        let mut table = table.as_object().cloned().unwrap_or_default();
        table.retain(|key, _| key != "roles" && !KEYS_WITHOUT_EFFECT.contains(&key.as_str()));
        table
    };
    let source = &file["sources"][source];
    let mut settings =
        json!([with_effect(source), with_effect(&source["roles"][role]), file["limits"]]);
    settings.sort_all_objects();
    Hash::of(&[settings.to_string().as_bytes()])
}
