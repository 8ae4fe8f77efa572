//! The part of the configuration that an engine is built from.

use std::path::PathBuf;
use std::time::Duration;

use dq_api::{SourceName, TableName};

use crate::config::{ColumnRule, Config, DatabaseUrl, NamedRole, Password, Problem};

/// One role's settings.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub source: SourceName,
    pub url: DatabaseUrl,
    /// Relative paths start from this folder.
    pub folder: PathBuf,
    /// The folder of the store's key, where an engine may keep a key of its own.
    pub key_folder: PathBuf,
    pub user: String,
    pub password: Option<Password>,
    pub allow_superuser: bool,
    pub pool_size: usize,
    /// The usual time limit of a query. Each query brings its own, so this only saves work.
    pub timeout: Duration,
    pub max_cost: Option<f64>,
    pub row_security: bool,
    pub allow_functions: Vec<TableName>,
    pub tables: Vec<String>,
    pub hidden_columns: Vec<String>,
    pub column_rules: Vec<ColumnRule>,
}

/// A key of the configuration that an engine can object to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Url,
    /// `user`, or any of the password keys.
    Login,
    /// The same keys in the source's `[reveal]`.
    RevealLogin,
    MaxCost,
    RowSecurity,
    AllowFunctions,
    Tables,
    HiddenColumns,
    Masks,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SettingError {
    setting: Setting,
    message: String,
}

impl Settings {
    pub fn of(config: &Config, named: NamedRole<'_>) -> Self {
        let NamedRole { source_name, source, name, role } = named;
        Self {
            source: source_name.clone(),
            url: source.url.clone(),
            folder: config.folder.clone(),
            key_folder: config.store.signing_key_file.with_file_name(""),
            user: role.login(name).into(),
            password: role.password.clone(),
            allow_superuser: role.allow_superuser,
            pool_size: role.limits.pool_size,
            timeout: role.limits.timeout,
            max_cost: role.limits.max_cost,
            row_security: source.row_security,
            allow_functions: source.allow_functions.iter().map(|it| it.as_str().into()).collect(),
            tables: role.tables.clone(),
            hidden_columns: role.hidden_columns.clone(),
            column_rules: role.column_rules.clone(),
        }
    }

    /// Whether a reload to `new` can keep the engine that was built from these, with its connections.
    pub fn can_serve(&self, new: &Self) -> bool {
        *self == Self { timeout: self.timeout, ..new.clone() }
    }
}

impl Setting {
    /// The optional settings that the file gives for this role or its source. A `max_cost` in the
    /// top-level `[limits]` does not count: it is meant for the engines that have it.
    pub fn written_for(
        NamedRole { source, role, .. }: NamedRole<'_>,
    ) -> impl Iterator<Item = Self> {
        let all = [
            (Self::RowSecurity, source.row_security),
            (Self::AllowFunctions, !source.allow_functions.is_empty()),
            (Self::MaxCost, role.has_own_max_cost()),
            (Self::Login, !role.user.is_empty() || role.password.is_some()),
            (Self::RevealLogin, source.reveal.as_ref().is_some_and(|it| it.has_login())),
            (Self::Tables, !role.tables.is_empty()),
            (Self::HiddenColumns, !role.hidden_columns.is_empty()),
            (Self::Masks, role.column_rules.iter().any(|rule| rule.domain.is_some())),
        ];
        all.into_iter().filter_map(|(setting, is_written)| is_written.then_some(setting))
    }

    pub fn error(self, message: impl std::fmt::Display) -> SettingError {
        SettingError { setting: self, message: format!("{message:#}") }
    }
}

impl SettingError {
    /// The error, with the path of its key in the file.
    pub fn at(self, named: NamedRole<'_>) -> Problem {
        let role = named.name.as_str();
        let keys: &[&str] = match self.setting {
            Setting::Url => &["url"],
            Setting::RowSecurity => &["row_security"],
            Setting::AllowFunctions => &["allow_functions"],
            Setting::Login => &["roles", role, "user"],
            Setting::RevealLogin => &["reveal", "user"],
            Setting::MaxCost => &["roles", role, "limits", "max_cost"],
            Setting::Tables => &["roles", role, "tables"],
            Setting::HiddenColumns => &["roles", role, "hidden_columns"],
            Setting::Masks => &["roles", role, "masks"],
        };
        Problem::at(&[&["sources", named.source_name.as_str()], keys].concat(), self.message)
    }
}
