//! The record of what a caller asked for.

use std::collections::BTreeSet;

use dq_api::TableName;
use dq_api::audit::{Hash, Original, Submission};
use dq_api::limits::{MAX_REASON_BYTES, MAX_SESSION_BYTES};
use dq_api::query::{Cell, Param};
use dq_api::text::prefix;

use crate::policy::Grant;
use crate::query::{QueryInput, Reads, list_numbers, value_size};

/// The log keeps this much of a refused query's SQL, of its parameters, and of its tables' names.
const KEPT_BYTES: usize = 4096;
const KEPT_NAME_BYTES: usize = 256;

/// Without a grant, the source and role are those that the caller named.
pub fn of(
    input: &QueryInput,
    grant: Option<&Grant>,
    tables: &BTreeSet<TableName>,
    reads: Reads,
) -> Submission {
    let request = input.request.clone();
    Submission {
        query_id: input.query_id,
        kind: input.kind(),
        actor: input.requester.actor.clone(),
        mapping: grant.map(|grant| grant.mapping().clone()),
        revision: grant.map(Grant::revision),
        source: grant.map(|grant| grant.source().clone()).or(request.source),
        role: grant.map(|grant| grant.role().clone()).or(request.role),
        sql: request.sql,
        list_params: list_numbers(&request.params).collect(),
        params: request.params.into_iter().map(as_cell).collect(),
        reason: request.reason,
        session: request.session,
        tables: tables.iter().cloned().collect(),
        reads: reads.tables,
        reads_complete: reads.is_complete,
        original_sql: None,
        original_params: None,
        trace_id: crate::telemetry::trace_id(),
    }
}

/// Release 0.1.0 reads each parameter in the log as a string or null.
fn as_cell(param: Param) -> Cell {
    match param {
        Param::Value(cell) => cell,
        Param::List(values) => Some(serde_json::Value::from(values).to_string()),
    }
}

/// Shortens every text that the caller of a refused query chose, so that refusals stay small.
pub fn truncate(query: &mut Submission) {
    let original =
        |text: &str| Original { bytes: text.len(), sha256: Hash::of(&[text.as_bytes()]) };
    let cut = |text: &mut String, max: usize| text.truncate(prefix(text, max).len());
    if query.sql.len() > KEPT_BYTES {
        query.original_sql = Some(original(&query.sql));
        cut(&mut query.sql, KEPT_BYTES);
    }
    let whole = fitting(query.params.iter().map(|cell| value_size(cell.as_deref())));
    if whole < query.params.len() {
        query.original_params = serde_json::to_string(&query.params).ok().as_deref().map(original);
        query.params.truncate(whole);
        query.list_params.retain(|number| *number <= whole);
    }
    query.tables.truncate(fitting(query.tables.iter().map(|table| table.to_string().len() + 1)));
    query.reason.iter_mut().for_each(|reason| cut(reason, MAX_REASON_BYTES));
    query.session.iter_mut().for_each(|session| cut(session, MAX_SESSION_BYTES));
    query.source = query.source.take().map(|name| prefix(name.as_str(), KEPT_NAME_BYTES).into());
    query.role = query.role.take().map(|name| prefix(name.as_str(), KEPT_NAME_BYTES).into());
}

/// How many of the first items fit in [`KEPT_BYTES`].
fn fitting(sizes: impl Iterator<Item = usize>) -> usize {
    let totals = sizes.scan(0, |total, size| {
        *total += size;
        Some(*total)
    });
    totals.take_while(|total| *total <= KEPT_BYTES).count()
}
