//! Reads and verifies the log as a chain of records.

use dq_api::audit::{Anchor, Event, Fact, Record, Verdict, Verifier};
use dq_api::{Error, ErrorCode};
use futures_util::{Stream, stream};

use super::{LogReader, read};

impl LogReader {
    /// The records after `after`, in pages, up to a signed head.
    pub fn into_records(self, after: u64) -> impl Stream<Item = Result<Vec<Record>, Error>> {
        stream::try_unfold((self, after), |(mut log, after)| async move {
            let page = log.records(after).await?;
            let last = page.last().map(|record| record.seq);
            Ok(last.map(|last| (page, (log, last))))
        })
    }

    pub(super) async fn verify(mut self, anchor: Anchor) -> Result<Verdict, Error> {
        let mut verifier = Verifier::new(anchor);
        loop {
            let page = self.records(verifier.head().seq).await?;
            if page.is_empty() {
                return Ok(verifier.finish().into());
            }
            // Checking hashes and signatures is slow, and must not block a thread that serves
            // queries.
            let checked = tokio::task::spawn_blocking(move || {
                page.iter()
                    .try_for_each(|record| verifier.push(record).map(drop))
                    .map(|()| verifier)
            });
            match checked.await.map_err(|_| ErrorCode::Unavailable.because("dq is stopping"))? {
                Ok(so_far) => verifier = so_far,
                Err(broken) => return Ok(Verdict::Broken(broken)),
            }
        }
    }

    /// Reads the next page. If a pruning during the read has removed records, this fails with an
    /// error that says so, because the gap would otherwise look like tampering.
    async fn records(&mut self, after: u64) -> Result<Vec<Record>, Error> {
        let page = read(self.connection.records(after, self.tip.head.seq)).await?;
        let next = after.saturating_add(1);
        let has_gap = page.first().map_or(after < self.tip.head.seq, |first| first.seq != next);
        let needed = page.iter().filter_map(missing_start_seq).chain(has_gap.then_some(next)).min();
        if let Some(needed) = needed {
            self.ensure_not_pruned(needed).await?;
        }
        Ok(page)
    }
}

/// If `record` is an outcome whose query has no search row, returns the record number of that
/// query's start, which may have been pruned.
fn missing_start_seq(record: &Record) -> Option<u64> {
    match record.index.is_none().then(|| serde_json::from_str(&record.event)) {
        Some(Ok(Event { fact: Fact::QueryFinished(finish), .. })) => Some(finish.start_seq),
        _ => None,
    }
}
