//! Writes an engine's output as the JSON of `dq_api`'s replies. Rows and tables are written one at a
//! time, so that no reply is in memory twice.

use std::collections::BTreeSet;

use dq_api::limits::MAX_REPLY_BYTES;
use dq_api::query::{Dialect, ExportEnd, LogicalType};
use dq_api::schema::{Term, TypeAliases};
use dq_api::text::shorten;
use dq_api::values::Sample;
use dq_api::{Error, ErrorCode, QueryId, RoleName, SourceName};
use serde::Serialize;

use super::body::Body;
use super::rows::{Layout, write_rows};
use crate::audit::Ticket;
use crate::engines::{Listing, LoggedQuery, Output};
use crate::query::{Column, RowSource, Work};

/// Enough for the widest result of any engine, with names of ordinary length.
const MAX_HEAD_BYTES: usize = 2 << 20;
const MAX_NOTES: usize = 4;
const MAX_NOTE_BYTES: usize = 500;

/// The fields of a reply that come before its rows, its plan or its tables.
#[derive(Serialize)]
struct Head<'a> {
    query_id: QueryId,
    source: &'a SourceName,
    role: &'a RoleName,
    #[serde(skip_serializing_if = "Option::is_none")]
    columns: Option<&'a [Column]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    logical_types: Option<Vec<LogicalType>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dialect: Option<Dialect>,
    #[serde(flatten)]
    source_info: SourceInfo<'a>,
}

/// What a listing says about its source.
#[derive(Default, Serialize)]
pub struct SourceInfo<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub other_sources: BTreeSet<SourceName>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub terms: &'a [Term],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub terms_incomplete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tables_with_notes: Option<usize>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unlisted_catalogs: BTreeSet<String>,
    #[serde(skip_serializing_if = "TypeAliases::is_empty")]
    pub type_aliases: TypeAliases,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub samples: &'a [Sample],
}

/// Starts `query`, and writes its whole reply into `body`.
pub async fn write_reply(
    query: LoggedQuery,
    ticket: &Ticket,
    source_info: SourceInfo<'_>,
    body: &mut Body<'_>,
) -> Result<(), Error> {
    let (input, dialect, max_rows) = (query.input(), query.dialect(), query.limits().max_rows);
    let is_export = matches!(input.work, Work::Export);
    let is_callers_own_limit = input.request.max_rows == Some(max_rows);
    let (source, role) = (&query.grant().source().clone(), &query.grant().role().clone());
    let (columns, logical_types) = Default::default();
    let query_id = input.query_id;
    let head = Head { query_id, source, role, columns, logical_types, dialect: None, source_info };
    match query.start().await? {
        Output::Rows(mut rows) if is_export => {
            let logical_types = Some(rows.columns().iter().map(|it| it.logical_type).collect());
            write_head(&Head { columns: Some(rows.columns()), logical_types, ..head }, body)
                .await?;
            body.push_raw("\n");
            body.flush_if_full().await?;
            let truncated = write_rows(&mut *rows, max_rows, Layout::Lines, body).await?;
            if truncated && !is_callers_own_limit {
                return Err(over_export_limit(max_rows));
            }
            let duration_ms = ticket.elapsed_ms();
            let notes = notes(&*rows);
            let end = ExportEnd::Done { rows: body.rows(), truncated, duration_ms, notes };
            body.push_json(&end, MAX_HEAD_BYTES).await?;
            body.push_raw("\n");
        }
        Output::Rows(mut rows) => {
            open_array(&Head { columns: Some(rows.columns()), ..head }, "rows", body).await?;
            let truncated = write_rows(&mut *rows, max_rows, Layout::Array, body).await?;
            let duration_ms = ticket.elapsed_ms();
            body.push_raw(&format!(r#"],"truncated":{truncated},"duration_ms":{duration_ms}"#));
            let notes = notes(&*rows);
            if !notes.is_empty() {
                body.push_raw(r#","notes":"#);
                body.push_json(&notes, MAX_HEAD_BYTES).await?;
            }
            body.push_raw("}");
        }
        Output::Values(summary) => {
            write_head(&head, body).await?;
            body.pop();
            let (rows, truncated) = (summary.rows, summary.truncated);
            body.push_raw(&format!(r#","rows":{rows},"truncated":{truncated},"columns":["#));
            (0..summary.rows_shown()).for_each(|_| body.count_row());
            close_array(summary.columns.iter(), body).await?;
        }
        Output::Plan(lines) => {
            open_array(&head, "plan", body).await?;
            close_array(lines.iter(), body).await?;
        }
        Output::Tables(listing) => {
            let source_info = SourceInfo {
                terms: &listing.terms.visible,
                terms_incomplete: listing.terms.is_incomplete,
                tables_with_notes: listing.tables_with_notes,
                unlisted_catalogs: listing.unlisted_catalogs.clone(),
                samples: &listing.samples,
                ..head.source_info
            };
            open_array(&Head { dialect: Some(dialect), source_info, ..head }, "tables", body)
                .await?;
            close_array(Listing::iter(&listing), body).await?;
        }
    }
    body.charge_rest().await
}

fn notes(rows: &dyn RowSource) -> Vec<String> {
    rows.notes().iter().take(MAX_NOTES).map(|note| shorten(note, MAX_NOTE_BYTES).into()).collect()
}

async fn write_head(head: &Head<'_>, body: &mut Body<'_>) -> Result<(), Error> {
    if body.push_json(head, MAX_HEAD_BYTES).await? {
        return Ok(());
    }
    Err(ErrorCode::TooLarge
        .because(format!("the names of the columns are over {} MiB", MAX_HEAD_BYTES >> 20))
        .with_hint("select fewer columns, or give them short names with AS"))
}

/// Writes `head`, and continues its object with the start of an array called `key`.
async fn open_array(head: &Head<'_>, key: &str, body: &mut Body<'_>) -> Result<(), Error> {
    write_head(head, body).await?;
    body.pop();
    body.push_raw(&format!(r#","{key}":["#));
    body.flush_if_full().await
}

/// Writes the items of the array that is open, and closes it and its object.
async fn close_array<'a, T: Serialize + Sync + 'a>(
    items: impl Iterator<Item = &'a T>,
    body: &mut Body<'_>,
) -> Result<(), Error> {
    for (index, item) in items.enumerate() {
        body.push_raw(if index > 0 { "," } else { "" });
        if !body.push_json(item, MAX_REPLY_BYTES.saturating_sub(body.bytes())).await? {
            return Err(ErrorCode::TooLarge
                .because(format!("the reply is over {} MiB", MAX_REPLY_BYTES >> 20))
                .with_hint("ask for less: `dq schema TABLE`, or --search WORD"));
        }
        body.flush_if_full().await?;
    }
    body.push_raw("]}");
    Ok(())
}

fn over_export_limit(limit: u64) -> Error {
    ErrorCode::TooLarge
        .because(format!("the result has more rows than this role may export, {limit}"))
        .with_hint("filter or aggregate the query")
}
