//! Reads and verifies the log as a chain of records.

use dq_api::audit::{Anchor, Broken, Event, Fact, Head, Record, Verdict, Verifier};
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

    /// One record's event as it is stored, or `None` if the log has no such record.
    pub async fn event_text(&mut self, seq: u64) -> Result<Option<String>, Error> {
        let bytes = read(self.connection.event(seq)).await?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// `last_written` is the newest head that this process wrote before the read began. A log that
    /// no longer holds it was cut, although what is left is a valid chain.
    pub(super) async fn verify(
        mut self,
        anchor: Anchor,
        last_written: Head,
    ) -> Result<Verdict, Error> {
        let mut verifier = Verifier::new(anchor);
        loop {
            let page = self.records(verifier.head().seq).await?;
            if page.is_empty() {
                let end = verifier.head().seq;
                let verified = verifier.finish().and_then(|verified| {
                    let problem = format!(
                        "it is missing: this proxy wrote the log up to record {}",
                        last_written.seq
                    );
                    if end < last_written.seq {
                        Err(Broken { seq: end + 1, problem })
                    } else {
                        Ok(verified)
                    }
                });
                return Ok(verified.into());
            }
            let is_replaced =
                page.iter().any(|it| it.seq == last_written.seq && it.head() != last_written);
            // Checking hashes and signatures is slow, and must not block a thread that serves
            // queries.
            let checked = tokio::task::spawn_blocking(move || {
                page.iter()
                    .try_for_each(|record| verifier.push(record).map(drop))
                    .map(|()| verifier)
            });
            match checked.await.map_err(|_| ErrorCode::Unavailable.because("dq is stopping"))? {
                Ok(_) if is_replaced => {
                    let problem = "the log up to here is not the one that this proxy wrote".into();
                    return Ok(Verdict::Broken(Broken { seq: last_written.seq, problem }));
                }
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
