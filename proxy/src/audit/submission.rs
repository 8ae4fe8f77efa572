//! What a caller asked for, and how much of it the log keeps.

use std::collections::BTreeSet;

use dq_api::audit::{Hash, Original, QueryKind, Submission};
use dq_api::limits::{MAX_REASON_BYTES, MAX_SESSION_BYTES};
use dq_api::query::QueryRequest;
use dq_api::text::prefix;
use dq_api::{QueryId, TableName};

use crate::auth::Caller;
use crate::policy::Grant;

/// Of a refused query's SQL, of its parameters, and of the names of its tables.
const KEPT_BYTES: usize = 4096;
const KEPT_NAME_BYTES: usize = 256;

pub struct QueryInput {
    pub query_id: QueryId,
    pub kind: QueryKind,
    pub caller: Caller,
    pub request: QueryRequest,
}

impl QueryInput {
    pub fn new(kind: QueryKind, caller: Caller, request: QueryRequest) -> Self {
        Self { query_id: QueryId::generate(), kind, caller, request }
    }

    /// The bytes that it adds to the log if it runs, roughly.
    pub fn size(&self) -> usize {
        size(&self.request.sql, &self.request.params)
    }

    /// Without a grant, the source and role are those that the caller named.
    pub fn submission(&self, grant: Option<&Grant>, tables: BTreeSet<TableName>) -> Submission {
        let request = self.request.clone();
        Submission {
            query_id: self.query_id,
            kind: self.kind,
            actor: self.caller.actor().clone(),
            mapping: grant.map(|grant| grant.mapping().clone()),
            revision: grant.map(Grant::revision),
            source: grant.map(|grant| grant.source().clone()).or(request.source),
            role: grant.map(|grant| grant.role().clone()).or(request.role),
            sql: request.sql,
            params: request.params,
            reason: request.reason,
            session: request.session,
            tables: tables.into_iter().collect(),
            original_sql: None,
            original_params: None,
            trace_id: crate::telemetry::trace_id(),
        }
    }
}

pub fn size(sql: &str, params: &[Option<String>]) -> usize {
    sql.len() + params.iter().map(|param| param_size(param.as_deref())).sum::<usize>()
}

fn param_size(param: Option<&str>) -> usize {
    param.map_or(0, str::len) + "null,".len()
}

/// Cuts every text of a refused query that its caller chose.
pub fn abridge(query: &mut Submission) {
    let original =
        |text: &str| Original { bytes: text.len(), sha256: Hash::of(&[text.as_bytes()]) };
    let cut = |text: &mut String, most: usize| text.truncate(prefix(text, most).len());
    if query.sql.len() > KEPT_BYTES {
        query.original_sql = Some(original(&query.sql));
        cut(&mut query.sql, KEPT_BYTES);
    }
    let whole = fitting(query.params.iter().map(|param| param_size(param.as_deref())));
    if whole < query.params.len() {
        query.original_params = serde_json::to_string(&query.params).ok().as_deref().map(original);
        query.params.truncate(whole);
    }
    query.tables.truncate(fitting(query.tables.iter().map(|table| table.to_string().len() + 1)));
    query.reason.iter_mut().for_each(|reason| cut(reason, MAX_REASON_BYTES));
    query.session.iter_mut().for_each(|session| cut(session, MAX_SESSION_BYTES));
    query.source = query.source.take().map(|name| prefix(name.as_str(), KEPT_NAME_BYTES).into());
    query.role = query.role.take().map(|name| prefix(name.as_str(), KEPT_NAME_BYTES).into());
}

/// How many of the first items fit in what is kept.
fn fitting(sizes: impl Iterator<Item = usize>) -> usize {
    let totals = sizes.scan(0, |total, size| {
        *total += size;
        Some(*total)
    });
    totals.take_while(|total| *total <= KEPT_BYTES).count()
}
