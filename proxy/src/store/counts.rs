//! Counts queries by the search columns alone, a day at a time, so that no statement is long.

use dq_api::audit::{QueryFilter, Step};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::StoreConnection;
use super::narrow::Span;
use super::statement::Statement;

pub struct CountedDay {
    /// The start of a step, a stored outcome, and how many queries have both.
    pub counts: Vec<(i64, String, u64)>,
    /// Where the next day's count begins.
    pub end_us: i64,
}

impl StoreConnection {
    /// The 24 hours from the first query at or after `from_us`. `None` if the filter's span has none.
    pub async fn count_day(
        &mut self,
        filter: &QueryFilter,
        step: Step,
        from_us: i64,
    ) -> anyhow::Result<Option<CountedDay>> {
        let rest = Span::of(filter).left_at(from_us, false);
        let mut first = Statement::new("SELECT time_us FROM dq_audit_queries WHERE true");
        rest.push_to(&mut first, "time_us");
        first.push(" ORDER BY time_us LIMIT 1");
        let Some(first) = self.fetch(first).await?.pop() else { return Ok(None) };
        let end_us = first.try_get::<i64, _>(0)?.saturating_add(Step::Day.microseconds());

        let mut count = Statement::new("SELECT q.time_us - q.time_us % ");
        count.bind(step.microseconds()).push(", q.outcome, count(*)");
        self.narrowing(filter, rest.left_at(end_us - 1, true)).await?.push_to(&mut count);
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
