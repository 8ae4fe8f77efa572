//! What admins do. The API and the console both come through here.

use dq_api::mapping::{History, Mappings};
use dq_api::{Error, ErrorCode, Revision};

use super::Service;
use crate::audit::AppendError;
use crate::auth::Caller;
use crate::policy::{Admin, Manager, Permission};
use crate::store::{self, StoreConnection};

impl Service {
    /// Checks against the store that `caller` holds the duty `P`. A refusal is logged as of `action`.
    pub async fn manager<P: Permission>(
        &self,
        caller: &Caller,
        action: &str,
    ) -> Result<Manager<P>, Error> {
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
            (Err(AppendError::Stale), Ok(found)) => Err(found.conflict(proposed.revision)),
            _ => Err(ErrorCode::Unavailable
                .because(
                    "the store did not confirm the change, which may or may not have been saved",
                )
                .with_hint("read the mappings again before you repeat it")),
        }
    }

    /// Up to `limit` changes, newest first, from before the revision `before`. Any duty may read them.
    pub async fn mapping_history<P>(
        &self,
        _reader: &Manager<P>,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<History, Error> {
        let before = before.unwrap_or(Revision(u32::MAX));
        let changes =
            store::with_timeout(async { self.link().await?.changes(before, limit).await });
        let changes = changes.await.map_err(store::unavailable)?;
        let next = changes.last().map(|oldest| oldest.revision).filter(|oldest| oldest.0 > 1);
        Ok(History { changes, next })
    }

    /// The whole set as it was at `revision`. Any duty may read it.
    pub async fn mappings_at<P>(
        &self,
        reader: &Manager<P>,
        revision: Revision,
    ) -> Result<Mappings, Error> {
        let found = store::with_timeout(async { self.link().await?.mappings_at(revision).await });
        found.await.map_err(store::unavailable)?.ok_or_else(|| {
            ErrorCode::NotFound
                .because(format!("there is no revision {revision} of the mappings"))
                .with_hint(format!("the newest is {}", reader.policy().revision()))
        })
    }

    async fn link(&self) -> anyhow::Result<StoreConnection> {
        self.policies.store().connect().await
    }
}
