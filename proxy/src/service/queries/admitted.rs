//! Takes an admitted query from its logged start to its logged outcome.

use bytes::Bytes;
use dq_api::audit::Outcome;
use dq_api::{Error, ErrorCode};
use tokio_util::sync::CancellationToken;

use super::body::Body;
use super::encode;
use crate::audit::Ticket;
use crate::config::Config;
use crate::engines::LoggedQuery;
use crate::service::caller_limits::ConcurrencyPermit;

pub struct AdmittedQuery {
    pub query: LoggedQuery,
    pub ticket: Ticket,
    pub permit: ConcurrencyPermit,
}

impl AdmittedQuery {
    /// Runs the query into `body` until it ends, its deadline passes or it is cancelled. Returns the
    /// chunks that `body` has not sent, once the outcome is queued for the log.
    pub async fn run(
        self,
        config: &Config,
        mut body: Body,
        cancel: &CancellationToken,
    ) -> Result<Vec<Bytes>, Error> {
        let Self { query, ticket, permit: _held_until_the_end } = self;
        let (query_id, deadline) = (query.input().query_id, query.limits().deadline);
        let (span, hints) = (query.begin_span(), query.error_hints());
        // The branches that lose are dropped, which stops the query in the database.
        let result = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            () = tokio::time::sleep_until(deadline.at) => Some(Err(deadline.exceeded())),
            result = encode::write_reply(query, &ticket, config, &mut body) => Some(result),
        };
        let (outcome, error) = match result {
            Some(Ok(())) => {
                let (chunks, delivered) = body.finish();
                ticket.finish(Outcome::Ok, None, delivered);
                span.end(Outcome::Ok, None, delivered.rows);
                return Ok(chunks);
            }
            Some(Err(error)) => (Outcome::Failed, Some(error)),
            None => (Outcome::Cancelled, None),
        };
        let delivered = body.abandon();
        ticket.finish(outcome, error.as_ref(), delivered);
        span.end(outcome, error.as_ref(), delivered.rows);
        let error = match error {
            Some(error) => hints.improve(error).await,
            // A caller who is still there to read this did not disconnect, so dq is stopping.
            None => ErrorCode::Unavailable
                .because("dq is shutting down, and stopped the query")
                .with_hint("try again"),
        };
        Err(Error { query_id: Some(query_id), ..error })
    }
}
