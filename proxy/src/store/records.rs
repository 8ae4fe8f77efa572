//! Reads the chain as it is stored. Damage is passed on for the verifier to name, not hidden here.

use std::collections::BTreeSet;

use dq_api::audit::{Hash, Head, PublicKey, QueryIndex, Record, Signature};
use futures_util::TryStreamExt;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::Link;

const PAGE_RECORDS: i64 = 500;
const PAGE_BYTES: usize = 4 << 20;

/// One statement, so that a record and its search columns are seen at one moment.
const READ_RECORDS: &str = "SELECT e.seq, e.prev, e.hash, e.public_key, e.signature, e.event, \
    q.query_id, q.time_us, q.subject, q.email, q.source, q.role, q.session, q.outcome, q.finish_seq, \
    (SELECT string_agg(t.name, $4) FROM dq_audit_tables t WHERE t.seq = q.seq AND t.time_us = q.time_us) AS tables \
    FROM dq_audit_events e LEFT JOIN dq_audit_queries q ON q.seq = coalesce(e.start_seq, e.seq) \
    WHERE e.seq > $1 AND e.seq <= $2 ORDER BY e.seq LIMIT $3";

/// No search key holds it, since those are ASCII.
const TABLE_SEPARATOR: &str = "·";

impl Link {
    /// The next page of the records after `after`, up to `through`. Empty when there are no more.
    pub async fn records(&mut self, after: u64, through: u64) -> anyhow::Result<Vec<Record>> {
        let bound = |seq: u64| i64::try_from(seq).unwrap_or(i64::MAX);
        let query = sqlx::query(READ_RECORDS).bind(bound(after)).bind(bound(through));
        let mut rows = query.bind(PAGE_RECORDS).bind(TABLE_SEPARATOR).fetch(&mut self.connection);
        let (mut page, mut bytes) = (Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(row) = rows.try_next().await?
        {
            let Head { seq, hash } = head_of(&row)?;
            let event: String = row.try_get("event")?;
            bytes += event.len();
            let (prev, signature, index) =
                (hash_in(&row, "prev")?, signature_of(&row)?, index_of(&row)?);
            page.push(Record { seq, prev, hash, event, signature, index });
        }
        Ok(page)
    }
}

pub(super) fn head_of(row: &AnyRow) -> anyhow::Result<Head> {
    Ok(Head { seq: row.try_get::<i64, _>("seq")?.try_into()?, hash: hash_in(row, "hash")? })
}

pub(super) fn signature_of(row: &AnyRow) -> anyhow::Result<Option<Signature>> {
    let public_key = PublicKey(hash_in(row, "public_key")?.0);
    let value: Option<String> = row.try_get("signature")?;
    Ok(value.map(|value| Signature { key_id: public_key.id(), public_key, value }))
}

/// What is not 32 bytes in hex reads as zeros, which verify as nothing.
fn hash_in(row: &AnyRow, column: &str) -> anyhow::Result<Hash> {
    let text: Option<String> = row.try_get(column)?;
    Ok(text.and_then(|text| text.parse().ok()).unwrap_or(Head::EMPTY.hash))
}

fn index_of(row: &AnyRow) -> anyhow::Result<Option<QueryIndex>> {
    let Some(query_id) = row.try_get("query_id")? else { return Ok(None) };
    let tables: Option<String> = row.try_get("tables")?;
    let tables: BTreeSet<String> =
        tables.iter().flat_map(|all| all.split(TABLE_SEPARATOR)).map(String::from).collect();
    Ok(Some(QueryIndex {
        query_id,
        time_us: row.try_get("time_us")?,
        subject: row.try_get("subject")?,
        email: row.try_get("email")?,
        source: row.try_get("source")?,
        role: row.try_get("role")?,
        session: row.try_get("session")?,
        tables,
        outcome: row.try_get("outcome")?,
        finish_seq: row.try_get::<Option<i64>, _>("finish_seq")?.map(i64::cast_unsigned),
    }))
}
