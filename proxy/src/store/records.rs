//! Reads the chain's records as they are stored. A damaged record is returned as it is, so that the
//! verifier can report it.

use std::collections::BTreeSet;

use dq_api::audit::{
    ExtendedIndex, Hash, Head, Outcome, Profile, PublicKey, QueryIndex, Record, Signature,
};
use futures_util::TryStreamExt;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::StoreConnection;

const PAGE_RECORDS: i64 = 500;
const PAGE_BYTES: usize = 4 << 20;

/// A single statement, so that a record and its search columns come from the same snapshot.
const READ_RECORDS: &str = "SELECT e.seq, e.prev, e.hash, e.public_key, e.signature, e.event, \
    q.query_id, q.time_us, q.subject, q.email, q.source, q.role, q.session, q.outcome, q.finish_seq, \
    q.profile, q.error_code, \
    (SELECT string_agg(replace(p.term, $4, 'X'), $4) FROM dq_audit_terms p WHERE p.profile = q.profile) AS terms, \
    (SELECT max(seq) FROM dq_audit_events) AS newest, \
    (SELECT string_agg(replace(t.name, $4, 'X'), $4) FROM dq_audit_tables t WHERE t.seq = q.seq AND t.time_us = q.time_us) AS tables \
    FROM dq_audit_events e LEFT JOIN dq_audit_queries q ON q.seq = coalesce(e.start_seq, e.seq) \
    WHERE e.seq > $1 AND e.seq <= $2 ORDER BY e.seq LIMIT $3";

/// Finds the first stray search row in a range of record numbers: a row that belongs to no record,
/// which [`READ_RECORDS`] would therefore never return. Each subquery is scalar, so that PostgreSQL
/// probes an index and never joins the whole log.
const FIND_STRAY: &str = "SELECT min(seq) FROM ( \
    SELECT q.seq FROM dq_audit_queries q WHERE q.seq >= $1 AND q.seq <= $2 AND (q.seq < 1 OR \
      (SELECT 1 FROM dq_audit_events e WHERE e.seq = q.seq AND e.start_seq IS NULL) IS NULL) \
    UNION ALL SELECT t.seq FROM dq_audit_tables t WHERE t.seq >= $1 AND t.seq <= $2 AND \
      t.time_us IS DISTINCT FROM (SELECT q.time_us FROM dq_audit_queries q WHERE q.seq = t.seq) \
    ) AS strays";

/// Joins a query's table names, and its terms, in [`READ_RECORDS`]. Search keys are lower-case ASCII, so no valid
/// name contains it. A name that was tampered with could, and would then split into valid names. To
/// prevent that, the statement first replaces the separator with `X`, which no valid name contains.
const KEY_SEPARATOR: &str = "·";

impl StoreConnection {
    /// Reads the next page of the records after `after`, as they were when the log ended at record
    /// `through`. The page is empty when there are no more.
    pub async fn records(&mut self, after: u64, through: u64) -> anyhow::Result<Vec<Record>> {
        let mut page = self.stored_records(after, through).await?;
        let Some(last) = page.last().map(|record| record.seq) else { return Ok(page) };
        // The first and last pages also report stray rows whose numbers lie outside the log.
        let from = if after == 0 { i64::MIN } else { to_sql_seq(after).saturating_add(1) };
        let to = if last == through { i64::MAX } else { to_sql_seq(last) };
        let find = sqlx::query_scalar(FIND_STRAY).bind(from).bind(to);
        let stray: Option<i64> = find.fetch_one(&mut self.driver).await?;
        let nearest = stray.map(|stray| stray.min(to_sql_seq(last)));
        if let Some(record) =
            nearest.and_then(|at| page.iter_mut().find(|it| to_sql_seq(it.seq) >= at))
        {
            record.stray_rows = true;
        }
        Ok(page)
    }

    /// The number of the oldest record that has not been pruned.
    pub async fn oldest_seq(&mut self) -> anyhow::Result<u64> {
        let read =
            sqlx::query_scalar("SELECT coalesce(min(seq), 1) FROM dq_audit_events WHERE seq > 0");
        Ok(i64::cast_unsigned(read.fetch_one(&mut self.driver).await?))
    }

    async fn stored_records(&mut self, after: u64, through: u64) -> anyhow::Result<Vec<Record>> {
        let query = sqlx::query(READ_RECORDS).bind(to_sql_seq(after)).bind(to_sql_seq(through));
        let mut rows = query.bind(PAGE_RECORDS).bind(KEY_SEPARATOR).fetch(&mut self.driver);
        let (mut page, mut bytes) = (Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(row) = rows.try_next().await?
        {
            let Head { seq, hash } = head_of(&row)?;
            let event: String = row.try_get("event")?;
            bytes += event.len();
            let (prev, signature) = (hash_in(&row, "prev")?, signature_of(&row)?);
            let (index, extended_index) = indexes_of(&row, through)?.unzip();
            let stray_rows = false;
            page.push(Record {
                seq,
                prev,
                hash,
                event,
                signature,
                index,
                extended_index,
                stray_rows,
            });
        }
        Ok(page)
    }
}

fn to_sql_seq(seq: u64) -> i64 {
    i64::try_from(seq).unwrap_or(i64::MAX)
}

pub(super) fn head_of(row: &AnyRow) -> anyhow::Result<Head> {
    Ok(Head { seq: row.try_get::<i64, _>("seq")?.try_into()?, hash: hash_in(row, "hash")? })
}

pub(super) fn signature_of(row: &AnyRow) -> anyhow::Result<Option<Signature>> {
    let public_key = PublicKey(hash_in(row, "public_key")?.0);
    let value: Option<String> = row.try_get("signature")?;
    Ok(value.map(|value| Signature { key_id: public_key.id(), public_key, value }))
}

/// A value that is not 32 bytes in hex is read as zeros, which then fail verification.
fn hash_in(row: &AnyRow, column: &str) -> anyhow::Result<Hash> {
    let text: Option<String> = row.try_get(column)?;
    Ok(text.and_then(|text| text.parse().ok()).unwrap_or(Head::EMPTY.hash))
}

/// Reads a record's search columns. An outcome that was written after record `through` is reported
/// as still running, because the reader will not see that outcome's record.
fn indexes_of(row: &AnyRow, through: u64) -> anyhow::Result<Option<(QueryIndex, ExtendedIndex)>> {
    let Some(query_id) = row.try_get("query_id")? else { return Ok(None) };
    let (tables, terms) = (keys_in(row, "tables")?, keys_in(row, "terms")?);
    let has_profile = !terms.is_empty() || !row.try_get::<String, _>("profile")?.is_empty();
    let newest = row.try_get::<i64, _>("newest")?.cast_unsigned();
    let (outcome, finish_seq, error_code) =
        match row.try_get::<Option<i64>, _>("finish_seq")?.map(i64::cast_unsigned) {
            Some(later) if through < later && later <= newest => {
                (Outcome::Running.to_string(), None, None)
            }
            finish_seq => (row.try_get("outcome")?, finish_seq, row.try_get("error_code")?),
        };
    let index = QueryIndex {
        query_id,
        time_us: row.try_get("time_us")?,
        subject: row.try_get("subject")?,
        email: row.try_get("email")?,
        source: row.try_get("source")?,
        role: row.try_get("role")?,
        session: row.try_get("session")?,
        tables,
        outcome,
        finish_seq,
    };
    Ok(Some((
        index,
        ExtendedIndex { profile: has_profile.then(|| Profile(terms).id()), error_code },
    )))
}

fn keys_in(row: &AnyRow, column: &str) -> anyhow::Result<BTreeSet<String>> {
    let joined: Option<String> = row.try_get(column)?;
    Ok(joined.iter().flat_map(|all| all.split(KEY_SEPARATOR)).map(String::from).collect())
}
