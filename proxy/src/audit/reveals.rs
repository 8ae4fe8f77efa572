//! Logs who asks for the values behind pseudonyms, or for the pseudonym of a value.

use dq_api::audit::{Disclosure, Fact};

use super::entry::Entry;
use super::{AppendError, Audit};
use crate::policy::RevealGrant;

impl Audit {
    /// Makes the event durable, unless the mappings, and so the blocks, have changed since `grant`.
    pub async fn record_disclosure(
        &self,
        grant: &RevealGrant,
        event: impl FnOnce(Box<Disclosure>) -> Fact,
    ) -> Result<(), AppendError> {
        let entry = Entry::new(event(Box::new(grant.disclosure().clone())));
        self.append(entry.decided_on(grant.revision())).await.map(drop)
    }
}
