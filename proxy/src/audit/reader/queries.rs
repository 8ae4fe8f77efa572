//! Reads the logged queries in pages, newest first.

use anyhow::{Context, ensure};
use dq_api::audit::{Event, Fact, LoggedQuery, QueryFilter, QueryPage};
use dq_api::{Error, ErrorCode, QueryId};
use jiff::Timestamp;

use super::{LogReader, damaged, read};
use crate::store::{Cursor, FoundQuery, Scan};

const PAGE_BYTES: usize = 16 << 20;

impl LogReader {
    /// Up to `limit` queries that match `filter` and are older than `cursor`.
    pub async fn queries(
        &mut self,
        filter: &QueryFilter,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<QueryPage, Error> {
        let before: Option<Cursor> = cursor.map(str::parse).transpose().map_err(|_| {
            ErrorCode::BadRequest.because("`cursor` must be the `next` of an earlier page")
        })?;
        let mut page = QueryPage { queries: Vec::new(), next: None, head_seq: self.tip.head.seq };
        let (mut scan, mut bytes, mut last) = (Scan::NewestFirst(filter, before), 0, None);
        while let Some(batch) = self.batch(&mut scan).await? {
            for found in batch {
                let Some(query) = self.parse_if_matching(filter, &found)? else { continue };
                if page.queries.len() >= limit || bytes >= PAGE_BYTES {
                    return Ok(QueryPage { next: last.as_ref().map(Cursor::to_string), ..page });
                }
                (bytes, last) = (bytes + found.first_event.len(), Some(found.cursor));
                page.queries.push(query);
            }
        }
        Ok(page)
    }

    pub async fn query(&mut self, id: QueryId) -> Result<LoggedQuery, Error> {
        let filter = QueryFilter { query_id: Some(id), ..QueryFilter::default() };
        self.queries(&filter, None, 1).await?.queries.pop().ok_or_else(|| {
            let error = ErrorCode::NotFound.because(format!("the log holds no query {id}"));
            if self.oldest_seq > 1 { error.with_hint("it may have been pruned") } else { error }
        })
    }

    /// Reads the next batch of `scan`, and advances `scan` past it. Returns `None` at the end.
    pub(super) async fn batch(
        &mut self,
        scan: &mut Scan<'_>,
    ) -> Result<Option<Vec<FoundQuery>>, Error> {
        let batch = read(self.connection.find_queries(*scan, self.tip.head.seq)).await?;
        let Some(last) = batch.last() else { return Ok(None) };
        *scan = scan.after(last);
        Ok(Some(batch))
    }

    pub(super) fn parse_if_matching(
        &self,
        filter: &QueryFilter,
        found: &FoundQuery,
    ) -> Result<Option<LoggedQuery>, Error> {
        if filter.search.as_deref().is_some_and(|word| cannot_contain(&found.first_event, word)) {
            return Ok(None);
        }
        Ok(Some(self.parse(found)?).filter(|query| filter.matches(query)))
    }

    /// Parses a query's events. A record that cannot be parsed is an error, because skipping it
    /// would hide a query from the auditor.
    pub(super) fn parse(&self, found: &FoundQuery) -> Result<LoggedQuery, Error> {
        let at = found.cursor;
        logged_query(found, self.now).map_err(|cause| {
            damaged(at.seq(), cause)
                .with_hint(format!("run `dqctl audit verify`; the cursor {at} reads on past it"))
        })
    }
}

/// Whether the JSON text `event` certainly does not contain `word`, which saves a search from
/// parsing most events. This can be decided only for words made of characters that JSON does not
/// escape.
fn cannot_contain(event: &str, word: &str) -> bool {
    word.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\'))
        && !event.to_lowercase().contains(&word.to_ascii_lowercase())
}

fn logged_query(found: &FoundQuery, now: Timestamp) -> anyhow::Result<LoggedQuery> {
    let finish = match found.finish_event.as_deref().map(serde_json::from_str).transpose()? {
        Some(Event { fact: Fact::QueryFinished(finish), .. }) => Some(finish),
        _ => None,
    };
    let seq = found.cursor.seq();
    ensure!(finish.as_ref().is_none_or(|it| it.start_seq == seq), "it has another query's outcome");
    let first = serde_json::from_str(&found.first_event)?;
    LoggedQuery::new(seq, first, finish, now).context("it is not a query")
}
