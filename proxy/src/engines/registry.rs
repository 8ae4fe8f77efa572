//! The engines of one configuration, one for each role of each source.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Context;
use dq_api::{Error, ErrorCode, RoleName, SourceName};

use super::Engine;
use super::settings::Settings;
use crate::config::Config;
use crate::policy::Grant;

#[derive(Default)]
pub struct Engines(HashMap<SourceName, HashMap<RoleName, (Settings, Arc<Engine>)>>);

impl Engines {
    /// Checks every role's settings and reads its password. It connects to nothing.
    pub async fn open(config: &Config) -> anyhow::Result<Self> {
        Self::default().reopen(config).await
    }

    /// Like [`Self::open`], but shares with `self` the engines whose settings have not changed.
    pub async fn reopen(&self, config: &Config) -> anyhow::Result<Self> {
        let mut engines = Self::default();
        for named in config.roles() {
            if let Some(password) = &named.role.password {
                password.read().await.with_context(|| named.to_string())?;
            }
            let settings = Settings::of(config, named);
            let previous = self.0.get(named.source_name).and_then(|roles| roles.get(named.name));
            let engine = match previous.filter(|(old, _)| *old == settings) {
                Some((_, engine)) => Arc::clone(engine),
                None => Engine::new(named.source, named.role, &config.folder)
                    .with_context(|| named.to_string())?
                    .into(),
            };
            let roles = engines.0.entry(named.source_name.clone()).or_default();
            roles.insert(named.name.clone(), (settings, engine));
        }
        Ok(engines)
    }

    pub fn get(&self, grant: &Grant) -> Result<&Engine, Error> {
        let found = self.0.get(grant.source()).and_then(|roles| roles.get(grant.role()));
        let missing = || ErrorCode::Unavailable.because("the role is not configured");
        found.map(|(_, engine)| &**engine).ok_or_else(missing)
    }
}
