//! Reads the logged queries oldest first, for exports and followers, which resume where they
//! stopped.

use dq_api::Error;
use dq_api::audit::{FeedLine, LoggedQuery, Outcome, Search};
use futures_util::{Stream, stream};
use jiff::{SignedDuration, Timestamp};

use super::parse::may_match;
use super::{LogReader, read};
use crate::store::{Cursor, Order, Scan};

/// A running query that is younger than this is not reported yet. Most queries end sooner, so a
/// follower sees them only once, with their outcome.
const SHORT_QUERY: SignedDuration = SignedDuration::from_secs(1);

/// How far an export has got.
#[derive(Clone, Copy)]
enum ExportPosition {
    /// An export without `after`, which is ordered by time.
    Searching(Option<Cursor>),
    /// An export with `after`, which is ordered by record number.
    After(u64),
}

impl LogReader {
    /// Streams the queries that match `search`, in batches. The last line is a [`FeedLine::Next`].
    ///
    /// With `after`, the stream holds the queries that started after that record, and stops before
    /// the first that is still running. Successive exports therefore hold each query exactly once,
    /// with its outcome.
    pub fn into_queries(
        self,
        search: Search,
        after: Option<u64>,
    ) -> impl Stream<Item = Result<Vec<FeedLine>, Error>> {
        let start = after.map_or(ExportPosition::Searching(None), ExportPosition::After);
        stream::try_unfold((self, search, Some(start)), |(mut log, search, position)| async move {
            let Some(position) = position else { return Ok(None) };
            let (lines, next) = log.export(&search, position).await?;
            Ok(Some((lines, (log, search, next))))
        })
    }

    /// Moves this reader to the log's current head. Returns the next batch of queries that started,
    /// ended or were refused after record `after`, and the `after` for the next call.
    pub async fn poll_queries(
        &mut self,
        search: &Search,
        after: u64,
    ) -> Result<(Vec<LoggedQuery>, u64), Error> {
        self.now = Timestamp::now();
        self.tip = read(self.connection.tip()).await?;
        self.check_position(after)?;
        let Some(batch) = self.batch(&mut Scan::EventsAfter(after)).await? else {
            return Ok((Vec::new(), self.tip.head.seq));
        };
        let (mut queries, mut next) = (Vec::new(), after);
        for found in batch {
            let query = self.parse(&found);
            if query.outcome == Outcome::Running
                && query.time.duration_until(self.now).abs() < SHORT_QUERY
            {
                break;
            }
            let ends_later = found.matched_seq == query.seq && found.finish_event.is_some();
            queries.extend((!ends_later && may_match(search, &query)).then_some(query));
            next = found.matched_seq;
        }
        Ok((queries, next))
    }

    /// Reads one batch. Also returns the position of the next batch, unless this was the last.
    async fn export(
        &mut self,
        search: &Search,
        position: ExportPosition,
    ) -> Result<(Vec<FeedLine>, Option<ExportPosition>), Error> {
        let mut scan = match position {
            ExportPosition::Searching(cursor) => Scan::Matching(search, Order::OldestFirst, cursor),
            ExportPosition::After(seq) => Scan::StartedAfter(seq),
        };
        let batch = self.batch(&mut scan).await?;
        if let ExportPosition::After(seq) = position {
            self.ensure_not_pruned(seq.saturating_add(1)).await?;
        }
        let Some(batch) = batch else { return Ok((vec![FeedLine::Next(self.tip.head.seq)], None)) };
        let (mut lines, mut next) = (Vec::new(), position);
        for found in batch {
            let query = self.parse(&found);
            next = match position {
                ExportPosition::Searching(_) => ExportPosition::Searching(Some(found.cursor)),
                ExportPosition::After(_) if query.outcome == Outcome::Running => {
                    lines.push(FeedLine::Next(query.seq - 1));
                    return Ok((lines, None));
                }
                ExportPosition::After(_) => ExportPosition::After(found.matched_seq),
            };
            lines.extend(may_match(search, &query).then(|| FeedLine::Query(Box::new(query))));
        }
        Ok((lines, Some(next)))
    }
}
