//! Reads the logged queries that match a search, in pages or all at once.

use dq_api::audit::{LoggedQuery, Omissions, QueryFilter, QueryPage, Search};
use dq_api::{Error, ErrorCode, QueryId};

use super::{LogReader, read};
use crate::store::{Cursor, FoundQuery, Order, Scan};

const PAGE_BYTES: usize = 16 << 20;

impl LogReader {
    /// Up to `limit` queries that match `search` and lie beyond `cursor`.
    pub async fn queries(
        &mut self,
        search: &Search,
        order: Order,
        cursor: Option<Cursor>,
        limit: usize,
    ) -> Result<QueryPage, Error> {
        let (head_seq, omissions) = (self.tip.head.seq, Omissions::default());
        let mut page = QueryPage { queries: Vec::new(), next: None, head_seq, omissions };
        let (mut scan, mut bytes, mut last) = (Scan::Matching(search, order, cursor), 0, None);
        while let Some(batch) = self.batch(&mut scan).await? {
            for found in batch {
                let Some(query) = self.parse_if_matching(search, &found) else { continue };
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
        let search = QueryFilter { query_id: Some(id), ..QueryFilter::default() }.into();
        self.queries(&search, Order::NewestFirst, None, 1).await?.queries.pop().ok_or_else(|| {
            let error = ErrorCode::NotFound.because(format!("the log holds no query {id}"));
            if self.oldest_seq > 1 { error.with_hint("it may have been pruned") } else { error }
        })
    }

    /// Visits each query that matches `search`, oldest first.
    pub(super) async fn for_each(
        &mut self,
        search: &Search,
        mut visit: impl FnMut(LoggedQuery),
    ) -> Result<(), Error> {
        let mut scan = Scan::Matching(search, Order::OldestFirst, None);
        while let Some(batch) = self.batch(&mut scan).await? {
            batch
                .iter()
                .filter_map(|found| self.parse_if_matching(search, found))
                .for_each(&mut visit);
        }
        Ok(())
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
}
