//! Logs the start or the refusal of a query.

use std::time::Duration;

use dq_api::audit::{Fact, Submission};
use dq_api::{ErrorCode, Revision};
use jiff::Timestamp;

use super::entry::Entry;
use super::{AppendError, Audit, QueryInput, Subject, Ticket, submission};
use crate::policy::Grant;

/// Time for an outcome to be written after the query's own deadline.
const OUTCOME_GRACE: Duration = Duration::from_secs(2);

impl Audit {
    /// Makes the start of a query durable.
    pub async fn start_query<S: Subject>(
        &self,
        asked: &QueryInput,
        grant: &Grant,
        subject: S,
        timeout: Duration,
    ) -> Result<Ticket<S>, AppendError> {
        let query = Box::new(asked.submission(Some(grant), subject.tables()));
        let deadline =
            Timestamp::now().checked_add(timeout + OUTCOME_GRACE).unwrap_or(Timestamp::MAX);
        let entry = Entry::new(Fact::QueryStarted { query, deadline }).decided_on(grant.revision());
        let seq = self.append_query(entry).await?;
        Ok(Ticket::new(self.writer.clone(), seq, asked, subject, timeout))
    }

    /// Logs a refused query, and says whether it has a record of its own or was only counted.
    pub async fn refuse_query(
        &self,
        mut query: Submission,
        error_code: ErrorCode,
        decided_on: Revision,
    ) -> Result<bool, AppendError> {
        if error_code == ErrorCode::Busy && !self.refusals.allows_record(error_code) {
            return Ok(false);
        }
        submission::abridge(&mut query);
        query.revision = Some(decided_on);
        let fact = Fact::QueryRefused { query: Box::new(query), error_code };
        self.append_query(Entry::new(fact).decided_on(decided_on)).await.map(|_| true)
    }

    /// Queries that an outage of the store turned away are counted once it is back.
    async fn append_query(&self, entry: Entry) -> Result<u64, AppendError> {
        let appended = self.append(entry).await;
        if appended == Err(AppendError::StoreFailed) {
            self.refusals.count(ErrorCode::Unavailable);
        }
        appended
    }
}
