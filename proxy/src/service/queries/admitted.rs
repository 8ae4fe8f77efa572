//! Takes an admitted query from its logged start to its logged outcome.

use bytes::Bytes;
use dq_api::audit::Outcome;
use dq_api::{Error, ErrorCode};
use tokio_util::sync::CancellationToken;

use super::body::{Body, Sink};
use super::encode::{self, SourceInfo};
use crate::audit::Ticket;
use crate::auth::Caller;
use crate::engines::LoggedQuery;
use crate::query::Work;
use crate::service::Service;
use crate::service::caller_limits::ConcurrencyPermit;

pub struct AdmittedQuery {
    pub query: LoggedQuery,
    pub ticket: Ticket,
    pub permit: ConcurrencyPermit,
}

impl Service {
    /// Runs the query until it ends, its deadline passes or it is cancelled. Returns the chunks that
    /// have not gone to `sink`, once the outcome is queued for the log.
    pub(super) async fn run(
        &self,
        caller: &Caller,
        AdmittedQuery { query, ticket, permit: _held_until_the_end }: AdmittedQuery,
        sink: Sink,
        cancel: &CancellationToken,
    ) -> Result<Vec<Bytes>, Error> {
        let (query_id, deadline) = (query.input().query_id, query.limits().deadline);
        let (span, hints) = (query.begin_span(), query.error_hints());
        let budget = self.audit.budget_for(query.input(), query.grant());
        let memory = self.memory.replies.share_of(caller.actor());
        let mut body = Body::new(sink, memory, budget.as_ref());
        let source = self.source_info(caller, &query);
        // The branches that lose are dropped, which stops the query in the database.
        let result = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            () = tokio::time::sleep_until(deadline.at) => Some(Err(deadline.exceeded())),
            result = encode::write_reply(query, &ticket, source, &mut body) => Some(result),
        };
        let failure = match result {
            Some(Ok(())) => {
                let (chunks, delivered) = body.finish();
                ticket.finish(Outcome::Ok, None, delivered);
                span.end(Outcome::Ok, None, delivered.rows);
                return Ok(chunks);
            }
            Some(Err(error)) => Some(error),
            None => None,
        };
        let delivered = body.abandon();
        let failure = match failure {
            Some(error) => {
                let error = hints.improve(error).await;
                let error = self.point_elsewhere(caller, &hints, error).await;
                match &budget {
                    Some(budget) => Some(budget.charge_error(error).await),
                    None => Some(error),
                }
            }
            None => None,
        };
        let outcome = if failure.is_some() { Outcome::Failed } else { Outcome::Cancelled };
        ticket.finish(outcome, failure.as_ref(), delivered);
        span.end(outcome, failure.as_ref(), delivered.rows);
        // A caller who is still there after a cancellation did not disconnect, so dq is stopping.
        let error = failure.unwrap_or_else(|| {
            let message = "dq is shutting down, and stopped the query";
            ErrorCode::Unavailable.because(message).with_hint("try again")
        });
        Err(Error { query_id: Some(query_id), ..error })
    }

    /// Empty unless the query asks for the schema.
    fn source_info(&self, caller: &Caller, query: &LoggedQuery) -> SourceInfo<'_> {
        let Work::Schema(request) = &query.input().work else { return SourceInfo::default() };
        let source = query.grant().source();
        let grants = self.policies.cached().grants(caller).unwrap_or_default();
        // A caller who named the source knows which one it is, and may be behind a relay that allows
        // no other.
        let others = grants.iter().map(|grant| grant.source()).filter(|other| *other != source);
        SourceInfo {
            description: self.config.sources.get(source).and_then(|it| it.description.as_deref()),
            type_aliases: query.type_aliases(),
            other_sources: others.filter(|_| request.source.is_none()).cloned().collect(),
            ..SourceInfo::default()
        }
    }
}
