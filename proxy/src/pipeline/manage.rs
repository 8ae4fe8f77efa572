//! What admins and auditors do. The API and the console both come through here.

use dq_api::audit::QueryFilter;
use dq_api::mapping::Mappings;
use dq_api::{Error, ErrorCode};

use super::Service;
use crate::audit::{LogReader, Unlogged};
use crate::auth::Caller;
use crate::policy::{Admin, Auditor, Duty, Manager};

impl Service {
    /// Checks against the store that `caller` holds the duty `D`. A refusal is logged as of `action`.
    pub async fn manager<D: Duty>(
        &self,
        caller: &Caller,
        action: &str,
    ) -> Result<Manager<D>, Error> {
        match self.policies.current().await?.manager(caller) {
            Ok(manager) => Ok(manager),
            Err(error) => Err(self.refused(caller, action, error).await),
        }
    }

    /// Replaces the mappings if they are still at `proposed.revision`, and gives the state found afterwards.
    pub async fn change_mappings(
        &self,
        admin: &Manager<Admin>,
        proposed: &Mappings,
    ) -> Result<Mappings, Error> {
        let difference = admin.review(proposed)?;
        let written = if difference.is_empty() {
            Ok(())
        } else {
            self.audit.change_mappings(admin, proposed, difference).await
        };
        match (written, self.policies.current().await) {
            (Ok(()), Ok(found)) => Ok(found.mappings().clone()),
            (Err(Unlogged::Stale), Ok(found)) => Err(found.conflict(proposed.revision)),
            _ => Err(ErrorCode::Unavailable
                .because(
                    "the store did not confirm the change, which may or may not have been saved",
                )
                .with_hint("read the mappings again before you repeat it")),
        }
    }

    /// Logs that `auditor` reads `what`, and opens the log.
    pub async fn read_log(
        &self,
        auditor: &Manager<Auditor>,
        what: impl Into<String>,
        filter: Option<&QueryFilter>,
    ) -> Result<LogReader, Error> {
        self.log_readers.open(auditor, what, filter).await
    }
}
