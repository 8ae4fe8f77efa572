//! Tells a caller who they are to dq, and what they may use.

use dq_api::Error;
use dq_api::whoami::{UsableRole, Whoami};

use super::Service;
use crate::audit::Budget;
use crate::auth::Caller;
use crate::policy::Grant;

impl Service {
    pub async fn whoami(&self, caller: &Caller) -> Result<Whoami, Error> {
        self.caller_limits.charge_whoami(caller)?;
        let policy = self.policies.current().await?;
        let grants = match policy.grants(caller) {
            Ok(grants) => grants,
            Err(error) => {
                let error = policy.suggest_request(error, caller, None, None);
                return Err(self.log_refusal(caller, "whoami", error).await);
            }
        };
        let usable = |grant: &Grant, budget_left| {
            let (source, limits) = (self.config.sources.get(grant.source())?, grant.limits());
            let by_default = policy.grant(caller, Some(grant.source()), None);
            Some(UsableRole {
                source: grant.source().clone(),
                role: grant.role().clone(),
                dialect: self.engines.dialect(grant).ok()?,
                description: source.description.clone(),
                default: by_default.is_ok_and(|chosen| chosen.role() == grant.role()),
                require_reason: grant.requires_reason(),
                timeout_ms: u64::try_from(limits.timeout.as_millis()).ok()?,
                max_rows: limits.max_rows,
                max_export_rows: limits.max_export_rows,
                budget_left,
            })
        };
        let (actor, mut roles) = (caller.actor(), Vec::new());
        for grant in &grants {
            let left = match Budget::of(actor, grant) {
                Some(budget) => Some(budget.left(self.policies.store()).await?),
                None => None,
            };
            roles.extend(usable(grant, left));
        }
        Ok(Whoami {
            issuer: actor.issuer.clone(),
            subject: actor.subject.clone(),
            email: actor.email.clone(),
            email_verified: actor.email_verified,
            groups: caller.groups().iter().cloned().collect(),
            expires_at: caller.expires_at(),
            roles,
        })
    }
}
