//! The log as queries, oldest first, for readers that come back for more.

use dq_api::Error;
use dq_api::audit::{FeedLine, LoggedQuery, Outcome, QueryFilter};
use futures_util::{Stream, stream};
use jiff::{SignedDuration, Timestamp};

use super::{LogReader, read};
use crate::store::{Cursor, Scan};

/// Most queries end sooner, and a follower then hears of them once, with their outcome.
const BRIEF: SignedDuration = SignedDuration::from_secs(1);

/// Where an export stands.
#[derive(Clone, Copy)]
enum Place {
    Searching(Option<Cursor>),
    After(u64),
}

impl LogReader {
    /// The queries that meet `filter`, in batches. The last line is a [`FeedLine::Next`].
    ///
    /// With `after`, these are the queries that began after that record, up to the first that still
    /// runs. So a chain of exports has each query once, with its outcome.
    pub fn into_queries(
        self,
        filter: QueryFilter,
        after: Option<u64>,
    ) -> impl Stream<Item = Result<Vec<FeedLine>, Error>> {
        let start = after.map_or(Place::Searching(None), Place::After);
        stream::try_unfold((self, filter, Some(start)), |(mut log, filter, place)| async move {
            let Some(place) = place else { return Ok(None) };
            let (lines, next) = log.export(&filter, place).await?;
            Ok(Some((lines, (log, filter, next))))
        })
    }

    /// Catches up with the log. Gives the next few queries that were refused, ended or are still
    /// running after the record `after`, and the record to go on from.
    pub async fn poll_queries(
        &mut self,
        filter: &QueryFilter,
        after: u64,
    ) -> Result<(Vec<LoggedQuery>, u64), Error> {
        self.now = Timestamp::now();
        self.tip = read(self.link.tip()).await?;
        self.check_position(after)?;
        let Some(batch) = self.batch(&mut Scan::Touched(after)).await? else {
            return Ok((Vec::new(), self.tip.head.seq));
        };
        let (mut queries, mut next) = (Vec::new(), after);
        for found in batch {
            let query = self.parse(&found)?;
            if query.outcome == Outcome::Running
                && query.time.duration_until(self.now).abs() < BRIEF
            {
                break;
            }
            let ends_later = found.at == query.seq && found.finish_event.is_some();
            queries.extend((!ends_later && filter.matches(&query)).then_some(query));
            next = found.at;
        }
        Ok((queries, next))
    }

    /// One batch, and the place after it unless it is the last.
    async fn export(
        &mut self,
        filter: &QueryFilter,
        place: Place,
    ) -> Result<(Vec<FeedLine>, Option<Place>), Error> {
        let mut scan = match place {
            Place::Searching(cursor) => Scan::Forth(filter, cursor),
            Place::After(seq) => Scan::Begun(seq),
        };
        let batch = self.batch(&mut scan).await?;
        if let Place::After(seq) = place {
            self.ensure_kept(seq.saturating_add(1)).await?;
        }
        let Some(batch) = batch else { return Ok((vec![FeedLine::Next(self.tip.head.seq)], None)) };
        let (mut lines, mut next) = (Vec::new(), place);
        for found in batch {
            let query = self.parse(&found)?;
            next = match place {
                Place::Searching(_) => Place::Searching(Some(found.cursor)),
                Place::After(_) if query.outcome == Outcome::Running => {
                    lines.push(FeedLine::Next(query.seq - 1));
                    return Ok((lines, None));
                }
                Place::After(_) => Place::After(found.at),
            };
            lines.extend(filter.matches(&query).then(|| FeedLine::Query(Box::new(query))));
        }
        Ok((lines, Some(next)))
    }
}
