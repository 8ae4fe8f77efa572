//! `[sources]`: the databases that dq serves, and their roles.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dq_api::RoleName;
use dq_api::query::Dialect;
use serde::Deserialize;

use super::limits::{Limits, Overrides};
use super::password::{CommandLine, Password};
use super::{Checked, Within, ensure};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    #[serde(rename = "url")]
    pub database: Database,
    pub description: Option<String>,
    #[serde(default)]
    pub row_security: bool,
    #[serde(default)]
    pub allow_functions: Vec<String>,
    #[serde(default)]
    pub roles: BTreeMap<RoleName, Role>,
}

/// A database's URL, which holds no password. Its engine reads the rest.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Database {
    MySql(String),
    Postgres(String),
    Sqlite(PathBuf),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    /// The database user. If the file names none, it is the role's name.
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
    /// SQLite only: the tables and views that the role may read, or `*`.
    #[serde(default)]
    pub tables: Vec<String>,
    /// SQLite only: each is `table.column`.
    #[serde(default)]
    pub hidden_columns: Vec<String>,
    #[serde(default, rename = "limits")]
    written_limits: Overrides,
    #[serde(skip)]
    pub limits: Limits,
}

impl TryFrom<String> for Database {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        match url.split_once(':') {
            Some(("sqlite", file)) => match file.strip_prefix("//").unwrap_or(file) {
                "" | ":memory:" => Err("a SQLite URL must name a file, as in `sqlite:shop.db`"),
                file => Ok(Self::Sqlite(file.into())),
            },
            Some((_, rest)) if holds_password(rest) => Err(
                "the URL holds a password: use `password_env`, `password_file` or `password_command`",
            ),
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url)),
            Some(("mysql" | "mariadb", _)) => Ok(Self::MySql(url)),
            _ => Err("the URL must start with `postgres://`, `mysql://` or `sqlite:`"),
        }
    }
}

fn holds_password(after_scheme: &str) -> bool {
    let (address, options) = after_scheme.split_once('?').unwrap_or((after_scheme, ""));
    address.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
        || url::form_urlencoded::parse(options.as_bytes()).any(|(key, _)| key == "password")
}

impl Database {
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::MySql(_) => Dialect::MySql,
            Self::Postgres(_) => Dialect::PostgreSql,
            Self::Sqlite(_) => Dialect::Sqlite,
        }
    }

    pub(super) fn resolve(&mut self, folder: &Path) {
        if let Self::Sqlite(file) = self {
            *file = folder.join(&file);
        }
    }
}

impl std::fmt::Display for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::MySql(url) | Self::Postgres(url) => url.fmt(f),
            Self::Sqlite(file) => file.display().fmt(f),
        }
    }
}

impl Source {
    pub(super) fn resolve(&mut self, folder: &Path, limits: Limits) -> Checked {
        self.database.resolve(folder);
        let dialect = self.database.dialect();
        let postgres = dialect == Dialect::PostgreSql;
        ensure(postgres || !self.row_security, "row_security", "only PostgreSQL has it")?;
        ensure(!self.roles.is_empty(), "roles", "a source needs at least one role")?;
        for (name, role) in &mut self.roles {
            role.resolve(name, dialect, folder, limits).within(name).within("roles")?;
        }
        Ok(())
    }
}

impl Role {
    fn resolve(
        &mut self,
        name: &RoleName,
        dialect: Dialect,
        folder: &Path,
        base: Limits,
    ) -> Checked {
        self.password = Password::from_keys(
            self.password_env.take(),
            self.password_file.take(),
            self.password_command.take(),
            folder,
        )?;
        self.limits = self.written_limits.over(base).within("limits")?;
        let priced = dialect == Dialect::PostgreSql || self.written_limits.max_cost.is_none();
        ensure(priced, "max_cost", "only PostgreSQL prices a query").within("limits")?;
        if dialect == Dialect::Sqlite {
            let no_login = self.password.is_none() && self.user.is_empty();
            ensure(no_login, "user", "SQLite has no users or passwords")?;
            ensure(!self.tables.is_empty(), "tables", "list what the role may read, or [\"*\"]")?;
            let qualified = self.hidden_columns.iter().all(|column| column.contains('.'));
            ensure(qualified, "hidden_columns", "write each as `table.column`")?;
        } else {
            // Ignoring these would show what the operator meant to hide.
            let remedy = format!("only for SQLite: on {dialect}, use the database's own grants");
            ensure(self.tables.is_empty(), "tables", &remedy)?;
            ensure(self.hidden_columns.is_empty(), "hidden_columns", remedy)?;
        }
        if self.user.is_empty() {
            self.user = name.to_string();
        }
        Ok(())
    }
}
