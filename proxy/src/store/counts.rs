//! Counts queries from the search columns, without reading their events. Each statement covers one
//! day, so that none runs for long.

use dq_api::audit::{Bucket, QueryFilter, Search, Step};
use jiff::Timestamp;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::candidates::Window;
use super::filter::Conditions;
use super::statement::{Statement, Value};
use super::time_range::TimeRange;
use super::{Order, StoreConnection};

/// The columns of a [`Bucket`] after its start. A row without a profile has no error code, so its
/// outcome's event is searched instead. That event holds no text of a caller's.
const COUNTS: &str = r#", count(*),
    count(*) FILTER (WHERE q.outcome = 'refused'),
    count(*) FILTER (WHERE q.outcome = 'failed'),
    count(*) FILTER (WHERE CASE
      WHEN q.outcome <> 'failed' THEN false
      WHEN q.profile <> '' THEN q.error_code = 'permission_denied'
      ELSE (SELECT event LIKE '%"permission_denied"%' FROM dq_audit_events WHERE seq = q.finish_seq)
    END)"#;

pub struct CountedDay {
    pub buckets: Vec<Bucket>,
    /// The end of the counted 24 hours, which is the `from_us` of the next call.
    pub end_us: i64,
}

impl StoreConnection {
    /// Whether [`Self::count_day`] would miss queries that release 0.1.0 logged.
    pub async fn count_misses_old_rows(&mut self, search: &Search) -> anyhow::Result<bool> {
        Ok(Conditions::of(search).for_old_rows.is_some()
            && self.has_old_rows(&search.filter).await?)
    }

    /// Whether release 0.1.0 logged a query in the filter's time range.
    pub async fn has_old_rows(&mut self, filter: &QueryFilter) -> anyhow::Result<bool> {
        let mut find = Statement::new("SELECT time_us FROM dq_audit_queries WHERE profile = ''");
        TimeRange::of(filter).push_to(&mut find, "time_us");
        find.push(" ORDER BY time_us LIMIT 1");
        Ok(!self.fetch(find).await?.is_empty())
    }

    /// The time of the first query in the filter's time range that is not before `from_us`.
    pub async fn first_query_time(
        &mut self,
        filter: &QueryFilter,
        from_us: i64,
    ) -> anyhow::Result<Option<i64>> {
        let mut first = Statement::new("SELECT time_us FROM dq_audit_queries WHERE true");
        TimeRange::of(filter)
            .remaining_from(from_us, Order::OldestFirst)
            .push_to(&mut first, "time_us");
        first.push(" ORDER BY time_us LIMIT 1");
        Ok(self.fetch(first).await?.first().map(|row| row.try_get(0)).transpose()?)
    }

    /// Counts the 24 hours that begin with the first query at or after `from_us`, up to record
    /// `through`. Returns `None` if the search's time range holds no such query.
    pub async fn count_day(
        &mut self,
        search: &Search,
        step: Step,
        from_us: i64,
        through: u64,
    ) -> anyhow::Result<Option<CountedDay>> {
        let Some(first) = self.first_query_time(&search.filter, from_us).await? else {
            return Ok(None);
        };
        let end_us = first.saturating_add(Step::Day.microseconds());
        let range = TimeRange::of(&search.filter).remaining_from(first, Order::OldestFirst);
        let range = range.remaining_from(end_us - 1, Order::NewestFirst);
        let window = Window { range, order: Order::NewestFirst, cursor: None, through };

        let mut count = Statement::new("SELECT q.time_us - q.time_us % ");
        count.bind(step.microseconds()).push(COUNTS);
        self.plan(Conditions::of(search).main, window).await?.push_source(&mut count);
        count.push(" GROUP BY 1");
        let buckets = self.fetch(count).await?.iter().map(bucket).collect::<anyhow::Result<_>>()?;
        Ok(Some(CountedDay { buckets, end_us }))
    }

    /// The next `refusals_counted` events before record `before`, newest first, with their numbers.
    pub async fn counted_refusals(&mut self, before: u64) -> anyhow::Result<Vec<(u64, String)>> {
        // The condition repeats that of the index `dq_audit_events_counted`.
        let mut find = Statement::new("SELECT seq, event FROM dq_audit_events");
        find.push(
            self.dialect(" INDEXED BY dq_audit_events_counted WHERE length", " WHERE octet_length"),
        );
        find.push(
            r#"(event) < 300 AND start_seq IS NULL AND event LIKE '%"type":"refusals_counted"%'"#,
        );
        find.push(" AND seq < ").bind(Value::seq(before)).push(" ORDER BY seq DESC LIMIT 1000");
        let event = |row: &AnyRow| Ok((row.try_get::<i64, _>(0)?.cast_unsigned(), row.try_get(1)?));
        self.fetch(find).await?.iter().map(event).collect()
    }
}

fn bucket(row: &AnyRow) -> anyhow::Result<Bucket> {
    let count = |column: usize| row.try_get(column).map(i64::cast_unsigned);
    let start = Timestamp::from_microsecond(row.try_get(0)?).unwrap_or_default();
    Ok(Bucket {
        start,
        queries: count(1)?,
        refused: count(2)?,
        failed: count(3)?,
        denied: count(4)?,
    })
}
