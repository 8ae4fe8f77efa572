//! Logs the start or the refusal of a query.

use std::collections::BTreeSet;
use std::time::Duration;

use dq_api::audit::Fact;
use dq_api::{ErrorCode, Revision, TableName};
use jiff::Timestamp;

use super::entry::Entry;
use super::{AppendError, Audit, Budget, Ticket, submission};
use crate::policy::Grant;
use crate::query::{Deadline, QueryInput, Reads};

/// The log's deadline is this much later than the query's, which leaves time to write the outcome.
const OUTCOME_GRACE: Duration = Duration::from_secs(2);

impl Audit {
    /// Makes the start of a query durable.
    pub async fn start_query(
        &self,
        input: &QueryInput,
        grant: &Grant,
        tables: &BTreeSet<TableName>,
        reads: Reads,
        deadline: Deadline,
    ) -> Result<Ticket, AppendError> {
        let query = Box::new(submission::of(input, Some(grant), tables, reads));
        let deadline = Timestamp::now().checked_add(deadline.remaining() + OUTCOME_GRACE);
        let deadline = deadline.unwrap_or(Timestamp::MAX);
        let entry = Entry::new(Fact::QueryStarted { query, deadline }).decided_on(grant.revision());
        let entry = match Budget::of_query(input, grant) {
            Some(budget) => entry.only_if(budget.is_not_used_up()),
            None => entry,
        };
        let seq = self.append_query(entry).await?;
        Ok(Ticket::new(self.writer.clone(), input.query_id, seq))
    }

    /// Logs a refused query. Returns true if it has a record of its own, and false if it was counted.
    pub async fn refuse_query(
        &self,
        input: &QueryInput,
        grant: Option<&Grant>,
        tables: &BTreeSet<TableName>,
        error_code: ErrorCode,
        decided_on: Revision,
    ) -> Result<bool, AppendError> {
        if error_code == ErrorCode::Busy && !self.refusals.allows_record(error_code) {
            return Ok(false);
        }
        let mut query = submission::of(input, grant, tables, Reads::NOTHING);
        submission::truncate(&mut query);
        query.revision = Some(decided_on);
        let fact = Fact::QueryRefused { query: Box::new(query), error_code };
        self.append_query(Entry::new(fact).decided_on(decided_on)).await.map(|_| true)
    }

    /// A query that fails here because the store is down is counted. The count is logged later.
    async fn append_query(&self, entry: Entry) -> Result<u64, AppendError> {
        let appended = self.append(entry).await;
        if appended == Err(AppendError::StoreFailed) {
            self.refusals.count(ErrorCode::Unavailable);
        }
        appended
    }
}
