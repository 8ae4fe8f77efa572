//! What is done for a whole source: its script, and revealing its pseudonyms.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, bail};
use async_trait::async_trait;
use dq_api::masks::{Domain, Pseudonym};
use dq_api::text::escape_controls;
use dq_api::{Error, ErrorCode, SourceName};

use super::Inspection;
use crate::config::Config;
use crate::engines::Finding;
use crate::engines::engine::EngineType;
use crate::engines::registry::RoleEngine;
use crate::engines::settings::Settings;
use crate::query::Deadline;

const CHECK_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    Apply,
    Undo,
}

pub struct MaskedSource {
    pub(in crate::engines) name: SourceName,
    /// Every role of the source, also those without masks.
    pub(in crate::engines) roles: Vec<Settings>,
    /// The settings of `[reveal]`'s login. No role's rules or limits apply to it.
    pub(in crate::engines) reveal: Option<Settings>,
    pub(super) engine_type: &'static EngineType,
}

/// What an engine provides for masks, beside [`Engine::inspect_masks`].
///
/// A pseudonym's digits are the start of the HMAC-SHA-256 of its domain, a colon and the value's text.
///
/// [`Engine::inspect_masks`]: crate::engines::engine::Engine::inspect_masks
#[async_trait]
pub trait MaskSupport: Sync {
    /// The SQL that the database's owner runs. It holds no secret.
    async fn script(&self, source: &MaskedSource, direction: Direction) -> anyhow::Result<String>;

    /// The value of each of `wanted` that occurs in a masked column. Each column is scanned once.
    async fn reveal(
        &self,
        source: &MaskedSource,
        wanted: &BTreeSet<Pseudonym>,
        deadline: Deadline,
    ) -> Result<BTreeMap<Pseudonym, String>, Error>;

    /// The pseudonym of `value`, whether or not a row holds it.
    async fn pseudonym(
        &self,
        source: &MaskedSource,
        domain: &Domain,
        value: &str,
        deadline: Deadline,
    ) -> Result<Pseudonym, Error>;
}

impl MaskedSource {
    /// Checks the settings of the source's roles. It connects to nothing.
    pub fn of(config: &Config, name: &SourceName) -> anyhow::Result<Self> {
        let roles = config.roles().filter(|named| named.source_name == name);
        let roles: Vec<_> =
            roles.map(|named| RoleEngine::open(config, named)).collect::<Result<_, _>>()?;
        let (Some(source), Some(first)) = (config.sources.get(name), roles.first()) else {
            let known: Vec<_> = config.sources.keys().map(SourceName::as_str).collect();
            bail!("there is no source named {name}; the configuration has {}", known.join(", "));
        };
        let reveal = source.reveal.as_ref().map(|reveal| Settings {
            user: reveal.user.clone(),
            password: reveal.password.clone(),
            allow_superuser: false,
            max_cost: None,
            row_security: false,
            column_rules: Vec::new(),
            ..first.settings.clone()
        });
        let engine_type = first.engine_type;
        let roles = roles.into_iter().map(|role| role.settings).collect();
        Ok(Self { name: name.clone(), roles, reveal, engine_type })
    }

    pub async fn script(&self, direction: Direction) -> anyhow::Result<String> {
        self.support()?.script(self, direction).await
    }

    pub(super) fn support(&self) -> anyhow::Result<&'static dyn MaskSupport> {
        self.engine_type.masks.context("this kind of database has no masks")
    }

    pub(super) fn domains(&self) -> BTreeSet<&Domain> {
        self.roles.iter().flat_map(|role| &role.column_rules).flat_map(|it| &it.domain).collect()
    }

    /// What `dq-proxy check` reports about `[reveal]`. It reads no value.
    pub async fn check_reveal(&self) -> Vec<Finding> {
        let domain = self.domains().pop_first();
        let (Some(support), Some(domain)) = (self.engine_type.masks, domain) else {
            return vec![Finding::warning("no role has `masks`", "add some, or remove [reveal]")];
        };
        let deadline = Deadline::after(CHECK_TIMEOUT);
        let probe = async {
            support.pseudonym(self, domain, "", deadline).await?;
            support.reveal(self, &BTreeSet::new(), deadline).await
        };
        let fault = |error: Error| {
            let hint = error.hint.filter(|_| error.code == ErrorCode::Forbidden);
            Finding::fault(error.message, hint.unwrap_or("check `user` and its password".into()))
        };
        Vec::from_iter(probe.await.err().map(fault))
    }
}

impl Inspection {
    /// Fails if there is a fault, so that no script is written for a rule that was not understood.
    pub fn without_faults(self, user: &str) -> anyhow::Result<Self> {
        let faults: Vec<_> =
            self.faults().map(|it| format!("{}: {}", it.problem, it.remedy)).collect();
        anyhow::ensure!(faults.is_empty(), "{user}: {}", escape_controls(&faults.join("; ")));
        Ok(self)
    }
}
