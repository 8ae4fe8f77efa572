//! Summaries and timelines of the logged queries.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use dq_api::audit::{
    Bucket, CallerCounts, Counts, DayCounts, LoggedQuery, Outcome, OutcomeCounts, QueryFilter,
    Step, Summary, TableCounts,
};
use dq_api::{Error, IssuerName, SourceName};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{LogReader, read};
use crate::store::Scan;

impl LogReader {
    /// Counts the matching queries. It reads their events, because the search columns cannot tell
    /// all callers apart.
    pub async fn summary(&mut self, filter: &QueryFilter) -> Result<Summary, Error> {
        let mut totals = Totals::default();
        self.for_each(filter, |query| totals.add(query)).await?;
        Ok(totals.into())
    }

    /// Counts the matching queries in each hour or day that has any, oldest first.
    ///
    /// This feeds a chart and must be quick, so it uses only the search columns where the filter
    /// allows. Subjects or sessions that differ only in letter case are then counted as one.
    pub async fn timeline(
        &mut self,
        filter: &QueryFilter,
        step: Step,
    ) -> Result<Vec<Bucket>, Error> {
        let mut buckets = BTreeMap::new();
        let mut add = |start_us: i64, outcome: &str, count: u64| {
            let start = Timestamp::from_microsecond(start_us).unwrap_or_default();
            let empty = Bucket { start, queries: 0, refused: 0, failed: 0 };
            let bucket = buckets.entry(start).or_insert(empty);
            let if_it_is = |wanted: Outcome| if outcome == wanted.as_str() { count } else { 0 };
            bucket.queries += count;
            bucket.refused += if_it_is(Outcome::Refused);
            bucket.failed += if_it_is(Outcome::Failed);
        };
        if needs_events(filter) {
            let count = |query: LoggedQuery| {
                let time = query.time.as_microsecond();
                add(time - time % step.microseconds(), query.outcome.as_str(), 1);
            };
            self.for_each(filter, count).await?;
        } else {
            let mut from_us = i64::MIN;
            while let Some(day) = read(self.connection.count_day(filter, step, from_us)).await? {
                day.counts.iter().for_each(|(start, outcome, count)| add(*start, outcome, *count));
                from_us = day.end_us;
            }
        }
        Ok(buckets.into_values().collect())
    }

    /// Visits each query that matches `filter`, oldest first.
    async fn for_each(
        &mut self,
        filter: &QueryFilter,
        mut visit: impl FnMut(LoggedQuery),
    ) -> Result<(), Error> {
        let mut scan = Scan::OldestFirst(filter, None);
        while let Some(batch) = self.batch(&mut scan).await? {
            for found in batch {
                self.parse_if_matching(filter, &found)?.map(&mut visit);
            }
        }
        Ok(())
    }
}

/// Whether `filter` has a condition that the search columns alone cannot decide.
fn needs_events(filter: &QueryFilter) -> bool {
    let table = filter.table.as_ref();
    let names = [
        filter.subject.as_ref(),
        filter.email.as_ref(),
        filter.session.as_ref(),
        table.map(|it| &it.name),
    ];
    filter.search.is_some()
        || matches!(filter.outcome, Some(Outcome::Running | Outcome::Unknown))
        || table.is_some_and(|table| table.schema.is_some())
        || names.into_iter().flatten().any(|name| !name.is_ascii())
}

#[derive(Default)]
struct Totals {
    total: Counts,
    callers: BTreeMap<(IssuerName, String), (Option<String>, Counts)>,
    tables: BTreeMap<(Option<SourceName>, String), Counts>,
    outcomes: BTreeMap<Outcome, Counts>,
    days: BTreeMap<Date, Counts>,
}

impl Totals {
    fn add(&mut self, logged: LoggedQuery) {
        let (query, actor) = (&logged.query, &logged.query.actor);
        self.total.add(&logged);
        let (email, counts) =
            self.callers.entry((actor.issuer.clone(), actor.subject.clone())).or_default();
        counts.add(&logged);
        if actor.email_verified {
            email.clone_from(&actor.email);
        }
        for table in BTreeSet::from_iter(query.tables.iter().map(|it| it.name.to_lowercase())) {
            self.tables.entry((query.source.clone(), table)).or_default().add(&logged);
        }
        self.outcomes.entry(logged.outcome).or_default().add(&logged);
        self.days.entry(TimeZone::UTC.to_datetime(logged.time).date()).or_default().add(&logged);
    }
}

impl From<Totals> for Summary {
    fn from(Totals { total, callers, tables, outcomes, days }: Totals) -> Self {
        let callers = callers.into_iter().map(|((issuer, subject), (email, counts))| {
            CallerCounts { issuer, subject, email, counts }
        });
        let tables = tables.into_iter().map(|((source, table), counts)| TableCounts {
            source,
            table,
            counts,
        });
        let mut summary = Self {
            total,
            callers: callers.collect(),
            tables: tables.collect(),
            outcomes: outcomes
                .into_iter()
                .map(|(outcome, counts)| OutcomeCounts { outcome, counts })
                .collect(),
            days: days.into_iter().map(|(day, counts)| DayCounts { day, counts }).collect(),
        };
        summary.callers.sort_by_key(|it| Reverse(it.counts.queries));
        summary.tables.sort_by_key(|it| Reverse(it.counts.queries));
        summary.outcomes.sort_by_key(|it| Reverse(it.counts.queries));
        summary
    }
}
