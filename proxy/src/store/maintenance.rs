//! Finds the rare events that change the log itself: prunings and key changes.
//!
//! The `landmark` column indexes them, so they are found without reading the whole log. That column
//! is not signed, so a caller must check the signature of the record that it gets.

use dq_api::audit::{Fact, Record};

use super::StoreConnection;

#[derive(Clone, Copy)]
pub enum MaintenanceEvent {
    LogPruned,
    KeyConfirmed,
}

impl MaintenanceEvent {
    pub fn of(fact: &Fact) -> Option<Self> {
        match fact {
            Fact::LogPruned { .. } => Some(Self::LogPruned),
            Fact::KeyConfirmed { .. } => Some(Self::KeyConfirmed),
            _ => None,
        }
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::LogPruned => "log_pruned",
            Self::KeyConfirmed => "key_confirmed",
        }
    }
}

impl StoreConnection {
    /// The newest event of this kind whose record number is below `before`.
    pub async fn last_maintenance_event(
        &mut self,
        kind: MaintenanceEvent,
        before: u64,
    ) -> anyhow::Result<Option<Record>> {
        let find = "SELECT seq FROM dq_audit_events WHERE landmark = $1 AND seq < $2 \
            ORDER BY seq DESC LIMIT 1";
        let find = sqlx::query_scalar(find).bind(kind.as_str()).bind(before.cast_signed());
        let Some(seq) = find.fetch_optional(&mut self.driver).await? else { return Ok(None) };
        let seq = i64::cast_unsigned(seq);
        Ok(self.records(seq.saturating_sub(1), seq).await?.pop())
    }
}
