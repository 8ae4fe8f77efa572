//! From a caller's request to a logged start, or to a logged refusal.

use std::sync::OnceLock;
use std::time::Duration;

use dq_api::audit::QueryKind;
use dq_api::limits::{MAX_REASON_BYTES, MAX_SESSION_BYTES};
use dq_api::{Error, ErrorCode};
use tracing::Instrument;

use super::Service;
use super::caller_limits::ConcurrencyPermit;
use super::pass::AdmittedQuery;
use crate::advice;
use crate::audit::{AppendError, Listing, QueryInput, Subject};
use crate::engines::Engine;
use crate::guard::{ReadQuery, Refusal};
use crate::policy::{Grant, Policy};
use crate::telemetry::{RunningQuery, count_refusal, stage};

/// How often a request is decided again because the mappings changed under it.
const MOST_DECISIONS: usize = 32;

/// A kind of work, and the check that it must pass before it is logged as started.
pub trait Vetted: Subject + Sized {
    fn vet(engine: &Engine, sql: &str) -> impl Future<Output = Result<Self, Refusal>> + Send;
}

impl Vetted for ReadQuery {
    async fn vet(engine: &Engine, sql: &str) -> Result<Self, Refusal> {
        engine.vet(sql).await.map_err(|Refusal { error, tables }| Refusal {
            error: advice::from_text(error, engine.dialect(), sql),
            tables,
        })
    }
}

impl Vetted for Listing {
    async fn vet(_: &Engine, _: &str) -> Result<Self, Refusal> {
        Ok(Self)
    }
}

impl Service {
    /// Decides on the cached mappings. The commit that logs the decision fails if they have moved,
    /// and it is then made again, so that a change holds from the very next query.
    pub(super) async fn admit<S: Vetted>(
        &self,
        asked: &QueryInput,
    ) -> Result<AdmittedQuery<'_, S>, Error> {
        let mut policy = self.policies.cached();
        let charged = OnceLock::new();
        for _ in 0..MOST_DECISIONS {
            match self.decide(asked, &policy, &charged).await {
                Ok(decision) => return decision,
                Err(AppendError::Stale) => policy = self.policies.current().await?,
                Err(failure) => return Err(failure.into()),
            }
        }
        Err(AppendError::Stale.into())
    }

    /// The outer result says whether the decision, the inner one, is in the log.
    async fn decide<S: Vetted>(
        &self,
        asked: &QueryInput,
        policy: &Policy,
        charged: &OnceLock<Result<(), Error>>,
    ) -> Result<Result<AdmittedQuery<'_, S>, Error>, AppendError> {
        let QueryInput { caller, request, .. } = asked;
        let granted = stage("policy")
            .in_scope(|| policy.grant(caller, request.source.as_ref(), request.role.as_ref()));
        let limits = granted.as_ref().map_or(&self.config.limits, Grant::limits);
        let charge =
            charged.get_or_init(|| self.caller_limits.charge(caller, limits, asked.size()));

        let (grant, Refusal { mut error, tables }) = match (charge.clone(), granted) {
            (Ok(()), Ok(grant)) => match self.clear(asked, &grant).await {
                Ok((turn, engine, subject)) => {
                    let timeout = time_allowed(asked, &grant);
                    let start = self.audit.start_query(asked, &grant, subject, timeout);
                    let ticket = start.instrument(stage("audit")).await?;
                    let running = RunningQuery::begin(asked, &grant, &self.config);
                    return Ok(Ok(AdmittedQuery::new(turn, grant, engine, ticket, running)));
                }
                Err(refusal) => (Some(grant), refusal),
            },
            (Err(error), granted) => (granted.ok(), error.into()),
            (Ok(()), Err(error)) => (None, error.into()),
        };
        let query = asked.submission(grant.as_ref(), tables);
        let refusal = self.audit.refuse_query(query, error.code, policy.revision());
        let logged_singly = refusal.instrument(stage("audit")).await?;
        count_refusal(asked.kind, grant.as_ref(), error.code);
        error.query_id = logged_singly.then_some(asked.query_id);
        Ok(Err(error))
    }

    async fn clear<S: Vetted>(
        &self,
        asked: &QueryInput,
        grant: &Grant,
    ) -> Result<(ConcurrencyPermit, &Engine, S), Refusal> {
        check_request(asked, grant)?;
        let turn = self.caller_limits.take(&asked.caller, grant.limits()).await?;
        let engine = self.engines.get(grant)?;
        Ok((turn, engine, S::vet(engine, &asked.request.sql).instrument(stage("guard")).await?))
    }
}

fn check_request(
    QueryInput { kind, request, .. }: &QueryInput,
    grant: &Grant,
) -> Result<(), Error> {
    let labels = [
        ("reason", &request.reason, MAX_REASON_BYTES),
        ("session", &request.session, MAX_SESSION_BYTES),
    ];
    for (name, text, most) in labels {
        if text.as_ref().is_some_and(|text| text.len() > most) {
            return Err(ErrorCode::BadRequest.because(format!("the {name} is over {most} bytes")));
        }
    }
    if request.timeout_ms == Some(0) {
        return Err(ErrorCode::BadRequest.because("the timeout must be at least 1 ms"));
    }
    let role = grant.role();
    if *kind == QueryKind::Export && grant.limits().max_export_rows == 0 {
        return Err(ErrorCode::Forbidden
            .because(format!("the role {role} may not export"))
            .with_hint("run the query without --out, and aggregate in SQL"));
    }
    let reads_rows = matches!(kind, QueryKind::Query | QueryKind::Export);
    let has_reason = request.reason.as_ref().is_some_and(|reason| !reason.trim().is_empty());
    if reads_rows && grant.requires_reason() && !has_reason {
        return Err(ErrorCode::BadRequest
            .because(format!("the role {role} needs a reason for each query"))
            .with_hint("add --reason \"why you need this\""));
    }
    Ok(())
}

fn time_allowed(asked: &QueryInput, grant: &Grant) -> Duration {
    let limits = grant.limits();
    let most = if asked.kind == QueryKind::Export { limits.export_timeout } else { limits.timeout };
    asked.request.timeout_ms.map_or(most, |ms| most.min(Duration::from_millis(ms)))
}
