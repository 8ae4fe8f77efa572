//! Counts queries from the search columns, without reading their events. Each statement covers one
//! day, so that none runs for long.

use dq_api::audit::{QueryFilter, Step};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::StoreConnection;
use super::filter::TimeRange;
use super::statement::Statement;

pub struct CountedDay {
    /// For each time bucket and outcome: the bucket's start, the outcome and the number of queries.
    pub counts: Vec<(i64, String, u64)>,
    /// The end of the counted 24 hours, which is the `from_us` of the next call.
    pub end_us: i64,
}

impl StoreConnection {
    /// Counts the 24 hours that begin with the first query at or after `from_us`. Returns `None` if
    /// the filter's time range holds no such query.
    pub async fn count_day(
        &mut self,
        filter: &QueryFilter,
        step: Step,
        from_us: i64,
    ) -> anyhow::Result<Option<CountedDay>> {
        let rest = TimeRange::of(filter).remaining_from(from_us, false);
        let mut first = Statement::new("SELECT time_us FROM dq_audit_queries WHERE true");
        rest.push_to(&mut first, "time_us");
        first.push(" ORDER BY time_us LIMIT 1");
        let Some(first) = self.fetch(first).await?.pop() else { return Ok(None) };
        let end_us = first.try_get::<i64, _>(0)?.saturating_add(Step::Day.microseconds());

        let mut count = Statement::new("SELECT q.time_us - q.time_us % ");
        count.bind(step.microseconds()).push(", q.outcome, count(*)");
        self.plan_filter(filter, rest.remaining_from(end_us - 1, true)).await?.push_to(&mut count);
        count.push(" GROUP BY 1, 2");
        let counted = |row: &AnyRow| {
            anyhow::Ok((
                row.try_get(0)?,
                row.try_get(1)?,
                row.try_get::<i64, _>(2)?.cast_unsigned(),
            ))
        };
        let counts = self.fetch(count).await?.iter().map(counted).collect::<anyhow::Result<_>>()?;
        Ok(Some(CountedDay { counts, end_us }))
    }
}
