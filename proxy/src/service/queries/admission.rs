//! Takes a request to a logged start or to a logged refusal.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dq_api::limits::{DEFAULT_MAX_ROWS, MAX_LIST_VALUES, MAX_REASON_BYTES, MAX_SESSION_BYTES};
use dq_api::query::Param;
use dq_api::{Error, ErrorCode};
use tracing::Instrument;

use super::admitted::AdmittedQuery;
use crate::audit::{AppendError, Budget};
use crate::auth::Caller;
use crate::engines::{MAX_SAMPLE_ROWS, RunLimits, VettedQuery};
use crate::policy::{Grant, Policy};
use crate::query::{Deadline, QueryInput, Work, logged_size};
use crate::service::Service;
use crate::service::caller_limits::ConcurrencyPermit;
use crate::sql::Refusal;
use crate::telemetry::{count_refusal, stage_span};

/// How often a request is decided again because the mappings changed in the meantime.
const MAX_DECISIONS: usize = 32;

impl Service {
    /// Decides on the cached mappings. If they have changed, the commit that logs the decision
    /// fails and the request is decided again. So a change holds from the very next query.
    pub(super) async fn admit(
        &self,
        caller: &Caller,
        input: &Arc<QueryInput>,
    ) -> Result<AdmittedQuery, Error> {
        let mut policy = self.policies.cached();
        let rate_limit = OnceLock::new();
        for _ in 0..MAX_DECISIONS {
            match self.decide(caller, input, &policy, &rate_limit).await {
                Ok(decision) => return decision,
                Err(AppendError::Stale) => policy = self.policies.current().await?,
                Err(failure) => return Err(failure.into()),
            }
        }
        Err(AppendError::Stale.into())
    }

    /// The inner result is the decision, and the outer one says whether it is in the log.
    /// `rate_limit` keeps the first verdict of the rate limit, so that a request counts only once.
    async fn decide(
        &self,
        caller: &Caller,
        input: &Arc<QueryInput>,
        policy: &Policy,
        rate_limit: &OnceLock<Result<(), Error>>,
    ) -> Result<Result<AdmittedQuery, Error>, AppendError> {
        let request = &input.request;
        let granted = stage_span("policy")
            .in_scope(|| policy.grant(caller, request.source.as_ref(), request.role.as_ref()));
        let limits = granted.as_ref().map_or(&self.config.limits, Grant::limits);
        let size = logged_size(&request.sql, request.params.iter().flat_map(Param::values));
        let rate_limit = rate_limit.get_or_init(|| self.caller_limits.charge(caller, limits, size));

        let (grant, Refusal { mut error, tables }) = match (rate_limit.clone(), granted) {
            (Ok(()), Ok(grant)) => match self.vet(caller, input, &grant).await {
                Ok((vetted, permit)) => {
                    match vetted.log(&self.audit).instrument(stage_span("audit")).await {
                        Ok((query, ticket)) => {
                            return Ok(Ok(AdmittedQuery { query, ticket, permit }));
                        }
                        Err((AppendError::OverBudget, tables))
                            if let Some(budget) = Budget::of(caller.actor(), &grant) =>
                        {
                            (Some(grant), Refusal { error: budget.used_up(), tables })
                        }
                        Err((why, _)) => return Err(why),
                    }
                }
                Err(refusal) => (Some(grant), refusal),
            },
            (Err(error), granted) => (granted.ok(), error.into()),
            (Ok(()), Err(error)) => (None, error.into()),
        };
        let (grant, revision) = (grant.as_ref(), policy.revision());
        let refusal = self.audit.refuse_query(input, grant, &tables, error.code, revision);
        let has_own_record = refusal.instrument(stage_span("audit")).await?;
        count_refusal(input.kind(), grant, error.code);
        error.query_id = has_own_record.then_some(input.query_id);
        Ok(Err(error))
    }

    async fn vet(
        &self,
        caller: &Caller,
        input: &Arc<QueryInput>,
        grant: &Grant,
    ) -> Result<(VettedQuery, ConcurrencyPermit), Refusal> {
        check_request(input, grant)?;
        let permit = self.caller_limits.take(caller, grant.limits()).await?;
        let limits = RunLimits {
            // The guard and the log count towards the time limit, so the deadline in the log holds.
            deadline: Deadline::after(timeout(input, grant)),
            max_rows: max_rows(input, grant),
            row_memory: self.memory.rows.share_of(caller.actor()),
        };
        let vetted = self.engines.vet(Arc::clone(input), grant.clone(), limits);
        Ok((vetted.instrument(stage_span("guard")).await?, permit))
    }
}

fn check_request(
    QueryInput { work, request, .. }: &QueryInput,
    grant: &Grant,
) -> Result<(), Error> {
    let labels = [
        ("reason", &request.reason, MAX_REASON_BYTES),
        ("session", &request.session, MAX_SESSION_BYTES),
    ];
    for (name, text, max) in labels {
        if text.as_ref().is_some_and(|text| text.len() > max) {
            return Err(ErrorCode::BadRequest.because(format!("the {name} is over {max} bytes")));
        }
    }
    check_list_values(&request.params)?;
    if request.timeout_ms == Some(0) {
        return Err(ErrorCode::BadRequest.because("the timeout must be at least 1 ms"));
    }
    let role = grant.role();
    if matches!(work, Work::Export) && grant.limits().max_export_rows == 0 {
        return Err(ErrorCode::Forbidden
            .because(format!("the role {role} may not export"))
            .with_hint("run the query without --out, and aggregate in SQL"));
    }
    let reads_rows = matches!(work, Work::Query | Work::Export | Work::Values);
    let has_reason = request.reason.as_ref().is_some_and(|reason| !reason.trim().is_empty());
    if reads_rows && grant.requires_reason() && !has_reason {
        return Err(ErrorCode::BadRequest
            .because(format!("the role {role} needs a reason for each query"))
            .with_hint("add --reason \"why you need this\""));
    }
    Ok(())
}

/// Not every dialect can write an empty list, or a NUL in one.
fn check_list_values(params: &[Param]) -> Result<(), Error> {
    let mut lists = params.iter().filter_map(Param::as_list);
    if lists.clone().flatten().count() > MAX_LIST_VALUES {
        let message = format!("the lists have over {MAX_LIST_VALUES} values in all");
        return Err(ErrorCode::TooLarge.because(message).with_hint("split the query"));
    }
    if lists.any(|list| list.is_empty() || list.iter().any(|value| value.contains('\0'))) {
        return Err(ErrorCode::BadRequest.because("a list needs at least one value, and no NUL"));
    }
    Ok(())
}

/// A request can only lower its role's limit.
fn timeout(QueryInput { work, request, .. }: &QueryInput, grant: &Grant) -> Duration {
    let limits = grant.limits();
    let max = if matches!(work, Work::Export) { limits.export_timeout } else { limits.timeout };
    request.timeout_ms.map_or(max, |ms| max.min(Duration::from_millis(ms)))
}

/// A request can only lower its role's limit.
fn max_rows(QueryInput { work, request, .. }: &QueryInput, grant: &Grant) -> u64 {
    match work {
        Work::Export => request.max_rows.unwrap_or(u64::MAX).min(grant.limits().max_export_rows),
        Work::Values => MAX_SAMPLE_ROWS,
        _ => request.max_rows.unwrap_or(DEFAULT_MAX_ROWS).min(grant.limits().max_rows),
    }
}
