//! Connections to the store. The writer keeps one; each read opens its own, so none waits for another.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use sqlx::any::AnyConnectOptions;
use sqlx::{AnyConnection, ConnectOptions};
use url::Url;

use crate::config::{self, Database, Password};

/// `FULL` makes a commit outlast a power cut, not only a crash.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 4000; PRAGMA synchronous = FULL; \
    PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864";

#[derive(Debug, Clone)]
pub struct Store {
    pub(super) database: Database,
    password: Option<Password>,
}

/// An open connection. After an error it must be dropped, which rolls back what it began.
pub struct Link {
    pub(super) connection: AnyConnection,
    /// `None` on PostgreSQL.
    pub(super) file: Option<OpenFile>,
}

pub(super) struct OpenFile {
    path: PathBuf,
    identity: (u64, u64),
}

impl Store {
    pub fn new(settings: &config::Store) -> Self {
        sqlx::any::install_default_drivers();
        Self { database: settings.database.clone(), password: settings.password.clone() }
    }

    /// Never creates a store.
    pub async fn connect(&self) -> anyhow::Result<Link> {
        let (url, file) = match &self.database {
            Database::Sqlite(path) => (sqlite_url(path)?, Some(OpenFile::at(path)?)),
            Database::Postgres(url) => (self.postgres_url(url).await?, None),
        };
        let options = AnyConnectOptions::from_url(&url)?.disable_statement_logging();
        let mut link = Link { connection: options.connect().await?, file };
        if link.file.is_some() {
            link.run(SQLITE_SETTINGS).await?;
        }
        Ok(link)
    }

    async fn postgres_url(&self, url: &str) -> anyhow::Result<Url> {
        let mut url: Url = url.parse().context("store.url")?;
        if let Some(password) = &self.password {
            let password = password.read().await.context("store")?;
            url.query_pairs_mut().append_pair("password", password.expose_secret());
        }
        Ok(url)
    }
}

impl std::fmt::Display for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.database.fmt(f)
    }
}

fn sqlite_url(path: &Path) -> anyhow::Result<Url> {
    let path = path.to_str().context("the store's path is not UTF-8")?;
    Ok(format!("sqlite:{}?mode=rw", utf8_percent_encode(path, NON_ALPHANUMERIC)).parse()?)
}

impl Link {
    pub(super) async fn run(&mut self, fixed_sql: &'static str) -> anyhow::Result<()> {
        sqlx::raw_sql(fixed_sql).execute(&mut self.connection).await?;
        Ok(())
    }
}

impl OpenFile {
    fn at(path: &Path) -> anyhow::Result<Self> {
        let file = path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { path: path.to_owned(), identity: (file.dev(), file.ino()) })
    }

    /// Writes to a file that was deleted or replaced would succeed, and be lost.
    pub(super) fn ensure_in_place(&self) -> anyhow::Result<()> {
        let unmoved = Self::at(&self.path)?.identity == self.identity;
        ensure!(unmoved, "{} was replaced", self.path.display());
        Ok(())
    }
}
