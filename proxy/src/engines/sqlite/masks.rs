//! Masks on SQLite, as the proxy sees them. dq is the only access control here, so there is no
//! script: the worker applies the masks itself, with a key that dq keeps beside the store's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use async_trait::async_trait;
use aws_lc_rs::hmac;
use dq_api::masks::{Domain, HASH_DIGITS, Pseudonym};
use dq_api::{Error, SourceName};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::protocol::{OwnedStatement, Task};
use super::rows::Rows;
use super::worker::{PSEUDONYM_FUNCTION, quoted};
use super::{Sqlite, process};
use crate::engines::Finding;
use crate::engines::engine::Engine;
use crate::engines::masks::{Direction, MaskSupport, MaskedSource, Revealed};
use crate::engines::settings::Settings;
use crate::engines::shared::error::unavailable;
use crate::key_file::PrivateKey;
use crate::query::{Deadline, Row, RowSource};

const KEY_FILE: &str = "masks.key";
const NO_SCRIPT: &str =
    "-- SQLite needs no script: dq applies the masks, and never changes the file.\n";

pub struct Masks;

/// Where a source's key comes from. All SQLite sources share one file.
pub struct KeyFile {
    path: PathBuf,
    source: SourceName,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MaskKey(Vec<u8>);

impl KeyFile {
    pub fn of(settings: &Settings) -> Self {
        Self { path: settings.key_folder.join(KEY_FILE), source: settings.source.clone() }
    }

    /// Creates the file if there is none.
    pub fn load(&self) -> Result<MaskKey, Error> {
        let load = || {
            if !self.path.exists() && PrivateKey::create(&self.path)? {
                tracing::info!(file = %self.path.display(), "created the key of the pseudonyms");
            }
            PrivateKey::load(&self.path)?.derive_secret(&format!("masks of {}", self.source))
        };
        load().map(|secret| MaskKey(secret.as_ref().into())).map_err(|cause| {
            tracing::error!(cause = format!("{cause:#}"), "cannot load the key of the pseudonyms");
            unavailable("dq cannot load the key of the pseudonyms")
        })
    }

    /// A fault, if [`Self::load`] would fail. It creates nothing.
    pub fn finding(&self) -> Option<Finding> {
        let cause = match self.path.exists() {
            true => format!("{:#}", PrivateKey::load(&self.path).err()?),
            false => {
                let cause = tempfile::tempfile_in(self.path.parent()?).err()?.kind();
                format!("cannot create {}: {cause}", self.path.display())
            }
        };
        let remedy = "restore that key, or make one with `openssl genpkey -algorithm ed25519`";
        Some(Finding::fault(cause, remedy))
    }
}

impl MaskKey {
    pub fn hasher(&self) -> impl Fn(&str, &str) -> String + use<> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.0);
        move |domain, value| {
            let tag = hmac::sign(&key, format!("{domain}:{value}").as_bytes());
            format!("{domain}_{}", hex::encode(&tag.as_ref()[..HASH_DIGITS / 2]))
        }
    }
}

#[async_trait]
impl MaskSupport for Masks {
    async fn script(&self, source: &MaskedSource, _direction: Direction) -> anyhow::Result<String> {
        for role in &source.roles {
            let deadline = Deadline::after(super::CHECK_TIMEOUT);
            Sqlite::new(role)?.inspect_masks(deadline).await?.without_faults(&role.user)?;
        }
        Ok(NO_SCRIPT.into())
    }

    async fn reveal(
        &self,
        source: &MaskedSource,
        wanted: &BTreeSet<Pseudonym>,
        deadline: Deadline,
    ) -> Result<BTreeMap<Pseudonym, String>, Error> {
        let (mut revealed, mut scanned) = (Revealed::default(), BTreeSet::new());
        for role in &source.roles {
            let engine = Sqlite::new(role).map_err(|_| process::worker_failed())?;
            for protected in engine.inspect_masks(deadline).await?.columns {
                let (column, Some(domain)) = (protected.column, protected.domain) else { continue };
                let (table, column) = (quoted(&column.table.name), quoted(&column.name));
                let pseudonym = format!("{PSEUDONYM_FUNCTION}('{domain}', t.{column})");
                let sql = format!(
                    "SELECT DISTINCT {pseudonym}, t.{column} FROM {table} AS t
                     WHERE {pseudonym} IN (SELECT value FROM json_each(CAST(? AS TEXT)))"
                );
                if wanted.iter().any(|it| *it.domain() == domain) && scanned.insert(sql.clone()) {
                    let query =
                        OwnedStatement { sql, params: vec![json!(wanted).to_string().into()] };
                    let process = engine.start(Task::Reveal(query), deadline, None).await?;
                    let (mut rows, mut row) = (Rows::open(process, 1).await?, Row::default());
                    while rows.read(&mut row).await? {
                        revealed.add(&row)?;
                        row.clear();
                    }
                }
            }
        }
        Ok(revealed.values)
    }

    async fn pseudonym(
        &self,
        source: &MaskedSource,
        domain: &Domain,
        value: &str,
        _deadline: Deadline,
    ) -> Result<Pseudonym, Error> {
        let key = KeyFile::of(source.roles.first().ok_or_else(process::worker_failed)?).load()?;
        key.hasher()(domain.as_str(), value).parse().map_err(unavailable)
    }
}
