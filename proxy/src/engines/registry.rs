//! The engines of one configuration: one for each role of each source.

use std::collections::HashMap;
use std::sync::Arc;

use dq_api::query::Dialect;
use dq_api::{Error, ErrorCode, RoleName, SourceName};

use super::catalog::Catalog;
use super::engine::{Engine, EngineType};
use super::masks;
use super::settings::{Setting, SettingError, Settings};
use super::{ENGINE_TYPES, Finding};
use crate::config::{Config, NamedRole, Notes, Problem};
use crate::policy::Grant;

#[derive(Default)]
pub struct Engines(HashMap<SourceName, SourceEngines>);

/// The notes are not a part of an engine, so that a change to them keeps its connections.
#[derive(Default)]
struct SourceEngines {
    roles: HashMap<RoleName, Arc<RoleEngine>>,
    notes: Arc<Notes>,
}

/// One role's engine, and what dq keeps beside it.
pub(super) struct RoleEngine {
    pub engine_type: &'static EngineType,
    pub engine: Box<dyn Engine>,
    pub catalog: Catalog,
    pub settings: Settings,
}

impl Engines {
    /// Checks every role's settings and reads its password. It connects to nothing.
    pub async fn open(config: &Config) -> anyhow::Result<Self> {
        Self::default().reopen(config).await
    }

    /// Like [`Self::open`], but shares with `self` the engines whose settings have not changed.
    pub async fn reopen(&self, config: &Config) -> anyhow::Result<Self> {
        let mut engines = Self::default();
        for named in config.roles() {
            // An unchanged role is checked too, because a file that it names may be gone.
            let opened = RoleEngine::open(config, named)?;
            check_password(config, named).await?;
            let previous = self.role(named.source_name, named.name);
            let unchanged =
                previous.filter(|previous| previous.settings.can_serve(&opened.settings));
            let SourceEngines { roles, notes } =
                engines.0.entry(named.source_name.clone()).or_default();
            *notes = Arc::clone(&named.source.notes);
            roles.insert(named.name.clone(), unchanged.map_or_else(|| opened.into(), Arc::clone));
        }
        Ok(engines)
    }

    pub fn dialect(&self, grant: &Grant) -> Result<Dialect, Error> {
        Ok(self.get(grant)?.engine_type.hints.dialect())
    }

    pub(super) fn get(&self, grant: &Grant) -> Result<&Arc<RoleEngine>, Error> {
        let found = self.role(grant.source(), grant.role());
        found.ok_or_else(|| ErrorCode::Unavailable.because("the role is not configured"))
    }

    pub(super) fn role(&self, source: &SourceName, role: &RoleName) -> Option<&Arc<RoleEngine>> {
        self.0.get(source)?.roles.get(role)
    }

    pub(super) fn notes(&self, source: &SourceName) -> Arc<Notes> {
        self.0.get(source).map(|it| Arc::clone(&it.notes)).unwrap_or_default()
    }
}

impl RoleEngine {
    pub fn open(config: &Config, named: NamedRole<'_>) -> anyhow::Result<Self> {
        let open = |settings: Settings| {
            let engine_type = engine_type(settings.url.as_str())?;
            for setting in Setting::written_for(named) {
                (engine_type.unsupported)(setting).map_or(Ok(()), |why| Err(setting.error(why)))?;
            }
            if let (Some(_), Some(why)) =
                (&named.source.reveal, (engine_type.unsupported)(Setting::Masks))
            {
                return Err(Setting::RevealLogin.error(why));
            }
            let lacks_login = named.source.reveal.as_ref().is_some_and(|it| it.user.is_empty());
            if lacks_login && (engine_type.unsupported)(Setting::RevealLogin).is_none() {
                return Err(Setting::RevealLogin.error("name the login that reveals, with `user`"));
            }
            let engine = masks::enforce(engine_type, &settings, (engine_type.open)(&settings)?);
            Ok(Self { engine_type, engine, catalog: Catalog::default(), settings })
        };
        open(Settings::of(config, named)).map_err(|it: SettingError| config.locate(it.at(named)))
    }

    pub fn url(&self) -> &str {
        self.settings.url.as_str()
    }
}

/// What `dq-proxy check` reports about one role.
pub async fn check_role(config: &Config, named: NamedRole<'_>) -> Vec<Finding> {
    let opened = match RoleEngine::open(config, named) {
        Ok(opened) => opened,
        Err(cause) => return vec![Finding::fault(cause.to_string(), "correct the configuration")],
    };
    if let Some(password) = &named.role.password
        && let Err(cause) = password.read().await
    {
        return vec![Finding::fault(format!("{cause:#}"), "give dq the role's password")];
    }
    opened.engine.check().await
}

async fn check_password(config: &Config, named: NamedRole<'_>) -> anyhow::Result<()> {
    let Some(password) = &named.role.password else { return Ok(()) };
    password.read().await.map(drop).map_err(|cause| {
        let keys = ["sources", named.source_name.as_str(), "roles", named.name.as_str()];
        config.locate(Problem::at(&keys, format!("{cause:#}")))
    })
}

fn engine_type(url: &str) -> Result<&'static EngineType, SettingError> {
    let scheme = url.split_once(':').map_or("", |(scheme, _)| scheme);
    ENGINE_TYPES.iter().copied().find(|it| it.schemes.contains(&scheme)).ok_or_else(|| {
        let starts: Vec<_> = ENGINE_TYPES.iter().map(|it| format!("`{}`", it.url_start)).collect();
        Setting::Url.error(format!("the URL must start with one of {}", starts.join(", ")))
    })
}
