//! Reads the log for an auditor. There is no way to a [`LogReader`] that is not itself logged.

use std::sync::Arc;

use anyhow::Context;
use dq_api::audit::{Event, Fact, LoggedQuery, QueryFilter, QueryPage, Record};
use dq_api::{Error, ErrorCode};
use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Audit;
use crate::policy::{Auditor, Manager};
use crate::store::{self, Cursor, FoundQuery, Link, Store};

/// Each holds a connection to the store, apart from those that queries need.
const MOST_READERS: usize = 8;
/// Each may be as large as a request, so few are read at a time.
const CANDIDATES_PER_READ: u64 = 128;
const PAGE_BYTES: usize = 16 << 20;

pub struct LogReaders {
    store: Store,
    audit: Audit,
    places: Arc<Semaphore>,
}

pub struct LogReader {
    link: Link,
    head_seq: u64,
    _place: OwnedSemaphorePermit,
}

impl LogReaders {
    pub fn new(store: Store, audit: Audit) -> Self {
        Self { store, audit, places: Arc::new(Semaphore::new(MOST_READERS)) }
    }

    /// Logs that `auditor` reads `what`. Outcomes that were waiting are written with it.
    pub async fn open(
        &self,
        auditor: &Manager<Auditor>,
        what: impl Into<String>,
        filter: Option<&QueryFilter>,
    ) -> Result<LogReader, Error> {
        let place = tokio::time::timeout(store::PATIENCE, Arc::clone(&self.places).acquire_owned());
        let Ok(Ok(_place)) = place.await else {
            return Err(ErrorCode::Busy.because("too many reads of the log are running"));
        };
        let (actor, filter) = (auditor.caller().actor().clone(), filter.cloned().map(Box::new));
        self.audit.record(Fact::LogRead { actor, what: what.into(), filter }).await?;
        let opened = store::bounded(async {
            let mut link = self.store.connect().await?;
            Ok(LogReader { head_seq: link.tip().await?.head.seq, link, _place })
        });
        opened.await.map_err(store::unavailable)
    }
}

impl LogReader {
    /// The next page of the records after `after`. The pages end at the head that the log had when
    /// the read began, which is signed.
    pub async fn records(&mut self, after: u64) -> Result<Vec<Record>, Error> {
        store::bounded(self.link.records(after, self.head_seq)).await.map_err(store::unavailable)
    }

    /// Up to `limit` queries that meet `filter`, newest first, from before `cursor`.
    pub async fn queries(
        &mut self,
        filter: &QueryFilter,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<QueryPage, Error> {
        let mut before: Option<Cursor> = cursor.map(str::parse).transpose().map_err(|_| {
            ErrorCode::BadRequest.because("`cursor` must be the `next` of an earlier page")
        })?;
        let (mut queries, mut bytes, mut last, now) = (Vec::new(), 0, None, Timestamp::now());
        loop {
            let read = self.link.find_queries(filter, before, CANDIDATES_PER_READ);
            let candidates = store::bounded(read).await.map_err(store::unavailable)?;
            if candidates.is_empty() {
                return Ok(QueryPage { queries, next: None });
            }
            for found in candidates {
                before = Some(found.cursor);
                let query =
                    logged_query(&found, now).map_err(|cause| damaged(found.cursor, &cause))?;
                if !filter.matches(&query) {
                    continue;
                }
                if queries.len() >= limit || bytes >= PAGE_BYTES {
                    return Ok(QueryPage { queries, next: last.as_ref().map(Cursor::to_string) });
                }
                (bytes, last) = (bytes + found.first_event.len(), before);
                queries.push(query);
            }
        }
    }
}

fn logged_query(found: &FoundQuery, now: Timestamp) -> anyhow::Result<LoggedQuery> {
    let finish = match found.finish_event.as_deref().map(serde_json::from_str).transpose()? {
        Some(Event { fact: Fact::QueryFinished(finish), .. }) => Some(finish),
        _ => None,
    };
    let first = serde_json::from_str(&found.first_event)?;
    LoggedQuery::new(found.cursor.seq(), first, finish, now).context("it is not a query")
}

/// Skipping such a record would hide a query from the auditor.
fn damaged(at: Cursor, cause: &anyhow::Error) -> Error {
    ErrorCode::Unavailable
        .because(format!("record {} of the log is damaged: {cause}", at.seq()))
        .with_hint(format!("run `dqctl audit verify`; the cursor {at} reads on past it"))
}
