//! `[sources]`: the databases that dq serves, and their roles.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dq_api::RoleName;
use serde::Deserialize;

use super::limits::{Limits, Overrides};
use super::masks::{ColumnRule, Reveal};
use super::password::{CommandLine, Password};
use super::requests::Requests;
use super::{Checked, Notes, Within, ensure};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub url: DatabaseUrl,
    pub description: Option<String>,
    /// Whom to ask for access. Refusals show it.
    pub contact: Option<String>,
    #[serde(rename = "notes")]
    pub notes_file: Option<PathBuf>,
    #[serde(skip)]
    pub notes: Arc<Notes>,
    #[serde(default)]
    pub row_security: bool,
    #[serde(default)]
    pub allow_functions: Vec<String>,
    pub reveal: Option<Reveal>,
    #[serde(default)]
    pub roles: BTreeMap<RoleName, Role>,
}

/// A database's URL. It holds no password, so it can be shown. Its engine reads the rest.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct DatabaseUrl(String);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    /// The database user. It is empty if the file names none, and the role's name is then used.
    #[serde(default)]
    pub user: String,
    password_env: Option<String>,
    password_file: Option<PathBuf>,
    password_command: Option<CommandLine>,
    #[serde(skip)]
    pub password: Option<Password>,
    #[serde(default)]
    pub require_reason: bool,
    #[serde(default)]
    pub allow_superuser: bool,
    /// The tables and views that the role may read, or `*`, for an engine that has no grants.
    #[serde(default)]
    pub tables: Vec<String>,
    /// Each is written `table.column`.
    #[serde(default)]
    pub hidden_columns: Vec<String>,
    #[serde(default)]
    masks: BTreeMap<String, toml::Value>,
    /// `masks` and `hidden_columns` together.
    #[serde(skip)]
    pub column_rules: Vec<ColumnRule>,
    /// Without it, nobody can request the role.
    pub requests: Option<Requests>,
    #[serde(default, rename = "limits")]
    written_limits: Overrides,
    #[serde(skip)]
    pub limits: Limits,
}

impl TryFrom<String> for DatabaseUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let (_scheme, rest) = url.split_once(':').unwrap_or_default();
        let (address, options) = rest.split_once('?').unwrap_or((rest, ""));
        let names_a_server = address.starts_with("//") && !address.starts_with("///");
        let after_user = address.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
        let as_option =
            url::form_urlencoded::parse(options.as_bytes()).any(|it| it.0 == "password");
        if (names_a_server && after_user) || as_option {
            return Err(
                "the URL holds a password: use `password_env`, `password_file` or `password_command`",
            );
        }
        Ok(Self(url))
    }
}

impl DatabaseUrl {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The path in a URL that names a file: `SCHEME:PATH` or `SCHEME://PATH`.
    pub fn file(&self) -> Result<&Path, &'static str> {
        let (_scheme, rest) = self.0.split_once(':').unwrap_or_default();
        match rest.strip_prefix("//").unwrap_or(rest) {
            "" | ":memory:" => Err("the URL must name a file after its colon, such as shop.db"),
            file => Ok(Path::new(file)),
        }
    }
}

impl Source {
    pub(super) fn resolve(&mut self, folder: &Path, limits: Limits) -> Checked {
        ensure(!self.roles.is_empty(), "roles", "a source needs at least one role")?;
        for (name, role) in &mut self.roles {
            role.resolve(folder, limits).within(name).within("roles")?;
        }
        if let Some(reveal) = &mut self.reveal {
            reveal.resolve(folder).within("reveal")?;
        }
        self.check_shared_logins()
    }

    /// The database tells roles apart only by their logins.
    fn check_shared_logins(&self) -> Checked {
        let mut by_login = BTreeMap::new();
        for (name, role) in &self.roles {
            let login = role.login(name);
            let (first, rules) = *by_login.entry(login).or_insert((name, &role.column_rules));
            let message = format!(
                "the role {first} also logs in as {login}, and has other `masks` or \
                 `hidden_columns`: give each its own login"
            );
            ensure(*rules == role.column_rules, "user", message).within(name).within("roles")?;
        }
        let is_a_role = self.reveal.as_ref().is_some_and(|it| by_login.contains_key(&*it.user));
        let message = "a role has this login too, and could read the real values: use another";
        ensure(!is_a_role, "user", message).within("reveal")
    }
}

impl Role {
    /// The database user of the role called `name`.
    pub fn login<'a>(&'a self, name: &'a RoleName) -> &'a str {
        if self.user.is_empty() { name.as_str() } else { &self.user }
    }

    pub fn has_own_max_cost(&self) -> bool {
        self.written_limits.max_cost.is_some()
    }

    fn resolve(&mut self, folder: &Path, base: Limits) -> Checked {
        self.password = Password::from_keys(
            self.password_env.take(),
            self.password_file.take(),
            self.password_command.take(),
            folder,
        )?;
        self.limits = self.written_limits.over(base).within("limits")?;
        self.column_rules = ColumnRule::list(&self.masks, &self.hidden_columns)?;
        Ok(())
    }
}
