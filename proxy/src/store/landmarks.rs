//! The rare events that later work builds on. The column only finds them: their signatures decide.

use dq_api::audit::{Fact, Record};

use super::StoreConnection;

#[derive(Clone, Copy)]
pub enum Landmark {
    LogPruned,
    KeyConfirmed,
}

impl Landmark {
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
    /// The newest of its kind that comes before the record `before`.
    pub async fn landmark(
        &mut self,
        kind: Landmark,
        before: u64,
    ) -> anyhow::Result<Option<Record>> {
        let find = "SELECT seq FROM dq_audit_events WHERE landmark = $1 AND seq < $2 \
            ORDER BY seq DESC LIMIT 1";
        let find = sqlx::query_scalar(find).bind(kind.as_str()).bind(before.cast_signed());
        let Some(seq) = find.fetch_optional(&mut self.connection).await? else { return Ok(None) };
        let seq = i64::cast_unsigned(seq);
        Ok(self.records(seq.saturating_sub(1), seq).await?.pop())
    }
}
