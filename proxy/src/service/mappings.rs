//! Reads the mappings and their history, for both the API and the console.

use dq_api::mapping::{History, Mappings};
use dq_api::{Error, ErrorCode, Revision};

use super::Service;
use crate::auth::Caller;
use crate::policy::{Manager, Permission, ReadsMappings};
use crate::store::{self, StoreConnection};

impl Service {
    /// Checks that `caller` holds the permission `P` under the current mappings. A refusal is
    /// logged with `action`.
    pub async fn manager<P: Permission>(
        &self,
        caller: &Caller,
        action: &str,
    ) -> Result<Manager<P>, Error> {
        match self.policies.current().await?.manager(caller) {
            Ok(manager) => Ok(manager),
            Err(error) => Err(self.log_refusal(caller, action, error).await),
        }
    }

    /// Lists up to `limit` changes before the revision `before`, newest first. Admins and auditors
    /// may read them.
    pub async fn mapping_history<P: ReadsMappings>(
        &self,
        _reader: &Manager<P>,
        before: Option<Revision>,
        limit: usize,
    ) -> Result<History, Error> {
        let before = before.unwrap_or(Revision(u32::MAX));
        let changes = store::with_timeout(async {
            self.connect_to_store().await?.changes(before, limit).await
        });
        let changes = changes.await.map_err(store::unavailable)?;
        let next = changes.last().map(|oldest| oldest.revision).filter(|oldest| oldest.0 > 1);
        Ok(History { changes, next })
    }

    /// The mappings as they were at `revision`. Admins and auditors may read them.
    pub async fn mappings_at<P: ReadsMappings>(
        &self,
        reader: &Manager<P>,
        revision: Revision,
    ) -> Result<Mappings, Error> {
        let found = store::with_timeout(async {
            self.connect_to_store().await?.mappings_at(revision).await
        });
        found.await.map_err(store::unavailable)?.ok_or_else(|| {
            ErrorCode::NotFound
                .because(format!("there is no revision {revision} of the mappings"))
                .with_hint(format!("the newest is {}", reader.policy().revision()))
        })
    }

    pub(super) async fn connect_to_store(&self) -> anyhow::Result<StoreConnection> {
        self.policies.store().connect().await
    }
}
