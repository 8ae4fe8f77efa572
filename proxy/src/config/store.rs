//! `[store]`: where the mappings and the audit log are kept.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::password::{CommandLine, Password};
use super::{Checked, Database, ensure};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    #[serde(rename = "url")]
    pub database: Database,
    pub signing_key_file: PathBuf,
    password_env: Option<String>,
    password_file: Option<PathBuf>,
    password_command: Option<CommandLine>,
    #[serde(skip)]
    pub password: Option<Password>,
    /// Events older than this are pruned. Without it, none is.
    #[serde(with = "humantime_serde")]
    pub retention: Option<Duration>,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            database: Database::Sqlite("dq.db".into()),
            signing_key_file: "audit.key".into(),
            password_env: None,
            password_file: None,
            password_command: None,
            password: None,
            retention: None,
        }
    }
}

impl Store {
    pub(super) fn resolve(&mut self, folder: &Path) -> Checked {
        self.database.resolve(folder);
        self.signing_key_file = folder.join(&self.signing_key_file);
        self.password = Password::from_keys(
            self.password_env.take(),
            self.password_file.take(),
            self.password_command.take(),
            folder,
        )?;
        let keeps_something = self.retention != Some(Duration::ZERO);
        ensure(keeps_something, "retention", "must be above 0: to keep everything, leave it out")
    }

    /// The engines also know a store by its contents, whatever name it goes by.
    pub(super) fn refuse_as_source(&self, source: &Database) -> Checked {
        let identity = |file: &Path| file.metadata().map(|file| (file.dev(), file.ino())).ok();
        let same = match (&self.database, source) {
            (Database::Sqlite(store), Database::Sqlite(source)) if store.exists() => {
                identity(store) == identity(source)
            }
            (store, source) => store == source,
        };
        ensure(!same, "url", "this is dq's own store, which can never be a source")
    }
}
