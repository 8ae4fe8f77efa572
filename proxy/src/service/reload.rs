//! Builds the [`Service`] for a changed configuration, and hands over to it.

use std::sync::Arc;

use anyhow::ensure;
use dq_api::audit::Fact;
use tokio_util::sync::CancellationToken;

use super::Service;
use super::policies::Policies;
use crate::config::{Config, Password};

impl Service {
    /// Builds the service for `config`, and leaves this one as it is. The two share the audit log,
    /// the callers' limits, and the engines whose settings have not changed.
    pub async fn reconfigured(&self, mut config: Config) -> anyhow::Result<Self> {
        for setting in restore_fixed_settings(&mut config, &self.config) {
            tracing::warn!("the change to `{setting}` needs a restart, and is ignored until then");
        }
        check_password_variables(&config)?;
        let config = Arc::new(config);
        Ok(Self {
            authenticator: self.authenticator.reconfigured(Arc::clone(&config))?,
            engines: self.engines.reopen(&config).await?,
            policies: Policies::load(self.policies.store().clone(), Arc::clone(&config)).await?,
            config,
            readiness: Default::default(),
            retired: CancellationToken::new(),
            audit: self.audit.clone(),
            log_readers: Arc::clone(&self.log_readers),
            caller_limits: Arc::clone(&self.caller_limits),
            memory: Arc::clone(&self.memory),
            running_reveals: Arc::clone(&self.running_reveals),
            queries: self.queries.clone(),
            stop_queries: self.stop_queries.clone(),
        })
    }

    /// Logs the reload. This service may be given requests only if that has succeeded.
    pub async fn take_over_from(self: &Arc<Self>, previous: &Self) -> anyhow::Result<()> {
        self.activate(Fact::ConfigReloaded).await?;
        self.caller_limits.carry_over(&previous.config, &self.config);
        Ok(())
    }
}

/// Gives the settings that a running proxy cannot change their `running` values, and names those
/// that differed. The rest of the file still applies, so that a change which waits for a restart
/// does not hold up the removal of someone's access.
fn restore_fixed_settings(new: &mut Config, running: &Config) -> Vec<&'static str> {
    fn restore<T: Clone + PartialEq>(new: &mut T, running: &T) -> bool {
        std::mem::replace(new, running.clone()) != *running
    }
    // The certificate's files may change, but TLS cannot be turned on or off.
    let tls_toggled = new.tls.is_some() != running.tls.is_some();
    if tls_toggled {
        new.tls.clone_from(&running.tls);
    }
    let settings = [
        ("listen", restore(&mut new.listen, &running.listen)),
        ("tls", tls_toggled),
        ("client_timeout", restore(&mut new.client_timeout, &running.client_timeout)),
        ("metrics_listen", restore(&mut new.metrics_listen, &running.metrics_listen)),
        ("store", restore(&mut new.store, &running.store)),
    ];
    settings.into_iter().filter_map(|(name, differed)| differed.then_some(name)).collect()
}

/// The engines would refuse an unset variable too, but an operator who has just set it in their own
/// shell needs to be told why the proxy cannot see it.
fn check_password_variables(config: &Config) -> anyhow::Result<()> {
    for named in config.roles() {
        if let Some(Password::Env(variable)) = &named.role.password {
            ensure!(
                std::env::var_os(variable).is_some(),
                "{named}: password_env: {variable} was not set when the proxy started, and its \
                 environment cannot change while it runs: use `password_file`, or restart it"
            );
        }
    }
    Ok(())
}
