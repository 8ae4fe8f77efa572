//! The log as a chain of records.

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
            // Hashes and signatures would keep a thread from the queries that wait for it.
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

    /// A prune in the middle of a read must not look like tampering.
    async fn records(&mut self, after: u64) -> Result<Vec<Record>, Error> {
        let page = read(self.link.records(after, self.tip.head.seq)).await?;
        let next = after.saturating_add(1);
        let has_gap = page.first().map_or(after < self.tip.head.seq, |first| first.seq != next);
        let needed = page.iter().filter_map(start_not_found).chain(has_gap.then_some(next)).min();
        if let Some(needed) = needed {
            self.ensure_kept(needed).await?;
        }
        Ok(page)
    }
}

/// For an outcome whose query has no search columns, the record at which that query began.
fn start_not_found(record: &Record) -> Option<u64> {
    match record.index.is_none().then(|| serde_json::from_str(&record.event)) {
        Some(Ok(Event { fact: Fact::QueryFinished(finish), .. })) => Some(finish.start_seq),
        _ => None,
    }
}
