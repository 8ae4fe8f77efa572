//! `[store]`: where the mappings and the audit log are kept.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use url::Url;

use super::password::{CommandLine, Password};
use super::source::DatabaseUrl;
use super::{Checked, Problem, Within, ensure, store_url};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    #[serde(rename = "url")]
    pub database: Database,
    /// For a store on PostgreSQL: the checked URL, with absolute paths for its files.
    #[serde(skip)]
    pub driver_url: Option<Url>,
    pub signing_key_file: PathBuf,
    password_env: Option<String>,
    password_file: Option<PathBuf>,
    password_command: Option<CommandLine>,
    #[serde(skip)]
    pub password: Option<Password>,
    /// Events older than this are pruned. Without it, none is.
    #[serde(deserialize_with = "retention")]
    pub retention: Option<Duration>,
}

/// The store's two back ends.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "DatabaseUrl")]
pub enum Database {
    Postgres(String),
    Sqlite(PathBuf),
}

impl TryFrom<DatabaseUrl> for Database {
    type Error = &'static str;

    fn try_from(url: DatabaseUrl) -> Result<Self, Self::Error> {
        match url.as_str().split_once(':') {
            Some(("sqlite", _)) => url.file().map(|file| Self::Sqlite(file.into())),
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url.as_str().into())),
            _ => Err(
                "the store is SQLite or PostgreSQL: start its URL with `sqlite:` or `postgres://`",
            ),
        }
    }
}

impl std::fmt::Display for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Postgres(url) => url.fmt(f),
            Self::Sqlite(file) => file.display().fmt(f),
        }
    }
}

impl Database {
    fn resolve(&mut self, folder: &Path) {
        if let Self::Sqlite(file) = self {
            *file = folder.join(&file);
        }
    }
}

impl Default for Store {
    fn default() -> Self {
        Self {
            database: Database::Sqlite("dq.db".into()),
            driver_url: None,
            signing_key_file: "audit.key".into(),
            password_env: None,
            password_file: None,
            password_command: None,
            password: None,
            retention: None,
        }
    }
}

/// A mistake here would delete the log, so a value that could be misread is refused.
fn retention<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(deserializer)?;
    if text.split(|it: char| !it.is_alphabetic()).any(|unit| unit == "m") {
        return Err(de::Error::custom("`m` could be misread: write `min` or `months`"));
    }
    let hint = |cause| format!("{cause}: write a time such as \"90days\" or \"7years\"");
    match humantime::parse_duration(&text).map_err(hint).map_err(de::Error::custom)? {
        Duration::ZERO => Err(de::Error::custom("it must be above 0: to keep all, leave it out")),
        retention => Ok(Some(retention)),
    }
}

impl Store {
    pub fn on_sqlite(file: PathBuf) -> Self {
        Self { database: Database::Sqlite(file), ..Self::default() }
    }

    pub(super) fn resolve(&mut self, folder: &Path) -> Checked {
        self.database.resolve(folder);
        self.signing_key_file = folder.join(&self.signing_key_file);
        self.password = Password::from_keys(
            self.password_env.take(),
            self.password_file.take(),
            self.password_command.take(),
            folder,
        )?;
        let Database::Postgres(url) = &self.database else {
            return ensure(self.password.is_none(), "url", "SQLite takes no password");
        };
        let checked = store_url::for_driver(url, folder);
        self.driver_url =
            Some(checked.map_err(|cause| Problem::new(format!("{cause:#}"))).within("url")?);
        Ok(())
    }

    /// Refuses a source whose URL names the store. The engines also recognise a store by its
    /// contents, whatever URL leads to it.
    pub(super) fn refuse_as_source(&self, url: &DatabaseUrl, folder: &Path) -> Checked {
        let Ok(mut source) = Database::try_from(url.clone()) else { return Ok(()) };
        source.resolve(folder);
        let identity = |file: &Path| file.metadata().map(|file| (file.dev(), file.ino())).ok();
        let same = match (&self.database, &source) {
            (Database::Sqlite(store), Database::Sqlite(source)) if store.exists() => {
                identity(store) == identity(source)
            }
            (Database::Postgres(store), Database::Postgres(source)) => {
                store_url::name_one_database(store, source)
            }
            (store, source) => store == source,
        };
        ensure(!same, "url", "this is dq's own store, which can never be a source")
    }
}
