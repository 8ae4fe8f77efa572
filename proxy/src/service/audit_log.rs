//! Reads and verifies the audit log, for both the API and the console.

use std::sync::Arc;
use std::time::Duration;

use dq_api::audit::{
    Anchor, CallerOrder, CallerReport, FeedLine, LoggedQuery, QueryFilter, Search, UnusedMappings,
    Verdict,
};
use dq_api::{Error, ErrorCode, QueryId};
use futures_util::{Stream, stream};
use jiff::{SignedDuration, Timestamp};

use super::Service;
use crate::audit::LogReader;
use crate::auth::Caller;
use crate::policy::{Auditor, Manager};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// After this many polls with no new query, a line is sent anyway, so that a gateway does not close
/// the stream as idle.
const MAX_QUIET_POLLS: usize = 40;
const DEFAULT_CALLERS_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
const DEFAULT_UNUSED_AGE: SignedDuration = SignedDuration::from_hours(90 * 24);

impl Service {
    /// Logs that `auditor` reads `what`, and opens the log.
    pub async fn read_log(
        &self,
        auditor: &Manager<Auditor>,
        what: impl Into<String>,
        search: Option<&Search>,
    ) -> Result<LogReader, Error> {
        self.log_readers.open(auditor, what, search).await
    }

    pub async fn logged_query(
        &self,
        auditor: &Manager<Auditor>,
        id: QueryId,
    ) -> Result<LoggedQuery, Error> {
        self.read_log(auditor, format!("query {id}"), None).await?.query(id).await
    }

    /// How much each caller received. Without `since`, it covers the week before `until` or now.
    pub async fn caller_report(
        &self,
        auditor: &Manager<Auditor>,
        mut search: Search,
        order: CallerOrder,
    ) -> Result<CallerReport, Error> {
        let end = search.filter.until.unwrap_or_else(Timestamp::now);
        let default = end.checked_sub(DEFAULT_CALLERS_AGE).unwrap_or(Timestamp::MIN);
        let since = *search.filter.since.get_or_insert(default);
        let mut log = self.read_log(auditor, "the callers' usage", Some(&search)).await?;
        log.callers(&search, since, order).await
    }

    pub async fn unused_mappings(
        &self,
        auditor: &Manager<Auditor>,
        since: Option<Timestamp>,
    ) -> Result<UnusedMappings, Error> {
        let now = Timestamp::now();
        let since = since.unwrap_or(now - DEFAULT_UNUSED_AGE);
        if since > now {
            let message = "`since` is in the future, so every mapping would count as unused";
            return Err(ErrorCode::BadRequest.because(message));
        }
        let search = QueryFilter { since: Some(since), ..QueryFilter::default() }.into();
        let mut log = self.read_log(auditor, "the unused mappings", Some(&search)).await?;
        log.unused_mappings(auditor.policy().marked(), since).await
    }

    /// Verifies the log on this proxy. That detects damage to the store, but the auditor has to
    /// trust the proxy's answer.
    pub async fn verify_log(
        &self,
        auditor: &Manager<Auditor>,
        anchor: Anchor,
    ) -> Result<Verdict, Error> {
        Ok(match self.log_readers.verify(auditor, anchor).await? {
            Verdict::Whole(verified) => {
                let after = self.policies.current().await?;
                verified.with_mappings(auditor.policy().mappings(), after.mappings()).into()
            }
            broken => broken,
        })
    }

    /// Streams the queries after the record `after`, or from now on, as they are logged. This is
    /// logged as one read.
    ///
    /// The stream ends when the auditor's token expires or they are blocked. It also ends at a reload,
    /// so that the client reconnects and its token is checked against the new configuration.
    pub async fn follow_log(
        self: Arc<Self>,
        auditor: &Manager<Auditor>,
        search: Search,
        after: Option<u64>,
    ) -> Result<impl Stream<Item = Result<Vec<FeedLine>, Error>> + use<>, Error> {
        let log = self.log_readers.open_to_follow(auditor, &search).await?;
        let after = after.unwrap_or(log.signed_head()?.head.seq);
        log.check_position(after)?;
        let caller = auditor.caller().clone();
        let follower = Follower { service: self, caller, log, search, after, has_ended: false };
        Ok(stream::try_unfold(follower, |mut follower| async move {
            Ok(follower.next().await?.map(|lines| (lines, follower)))
        }))
    }
}

struct Follower {
    service: Arc<Service>,
    caller: Caller,
    log: LogReader,
    search: Search,
    after: u64,
    has_ended: bool,
}

impl Follower {
    /// The next batch of lines. Every batch ends with the position to resume from, even the last.
    async fn next(&mut self) -> Result<Option<Vec<FeedLine>>, Error> {
        if self.has_ended {
            return Ok(None);
        }
        for _ in 0..MAX_QUIET_POLLS {
            self.service.manager::<Auditor>(&self.caller, "follow the log").await?;
            let (queries, next) = self.log.poll_queries(&self.search, self.after).await?;
            // This is checked after the read, so that nothing that was logged later is sent.
            self.has_ended =
                self.service.retired.is_cancelled() || self.caller.expires_at() <= Timestamp::now();
            if self.has_ended {
                break;
            }
            if std::mem::replace(&mut self.after, next) != next {
                let lines = queries.into_iter().map(Box::new).map(FeedLine::Query);
                return Ok(Some(lines.chain([FeedLine::Next(next)]).collect()));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(Some(vec![FeedLine::Next(self.after)]))
    }
}
