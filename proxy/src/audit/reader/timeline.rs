//! Counts the logged queries over time, for a chart.

use std::collections::BTreeMap;

use dq_api::Error;
use dq_api::audit::{Bucket, LoggedQuery, Outcome, Search, Step};
use jiff::Timestamp;

use super::{LogReader, read};

/// The search columns keep only the start of a long name.
const MAX_EXACT_NAME_BYTES: usize = 200;

impl LogReader {
    /// Counts the matching queries in each step that has any, oldest first. It reads their events
    /// only if the search columns would not give the number that the list has.
    pub async fn timeline(&mut self, search: &Search, step: Step) -> Result<Vec<Bucket>, Error> {
        let mut buckets = BTreeMap::new();
        let mut add = |part: Bucket| {
            let more = |sum: &mut Bucket| {
                sum.queries += part.queries;
                sum.refused += part.refused;
                sum.failed += part.failed;
                sum.denied += part.denied;
            };
            buckets.entry(part.start).and_modify(more).or_insert(part);
        };
        if needs_events(search) || read(self.connection.count_misses_old_rows(search)).await? {
            self.for_each(search, |query| add(bucket_of(&query, step))).await?;
        } else {
            let (mut from_us, through) = (i64::MIN, self.tip.head.seq);
            while let Some(day) =
                read(self.connection.count_day(search, step, from_us, through)).await?
            {
                day.buckets.into_iter().for_each(&mut add);
                from_us = day.end_us;
            }
        }
        Ok(buckets.into_values().collect())
    }
}

fn bucket_of(query: &LoggedQuery, step: Step) -> Bucket {
    let time = query.time.as_microsecond();
    Bucket {
        start: Timestamp::from_microsecond(time - time % step.microseconds()).unwrap_or_default(),
        queries: 1,
        refused: (query.outcome == Outcome::Refused).into(),
        failed: (query.outcome == Outcome::Failed).into(),
        denied: query.was_denied().into(),
    }
}

/// Whether `search` has a condition that the search columns alone cannot decide. They hold no
/// schema, and they do not tell `Run-A` from `run-a`, or two characters outside ASCII apart.
fn needs_events(search: &Search) -> bool {
    has_inexact_condition(search) || has_inexact_name(search)
}

/// Whether the search columns cannot decide a condition other than the table and the column.
pub(super) fn has_inexact_condition(Search { filter, extended }: &Search) -> bool {
    [&filter.subject, &filter.email, &filter.session, &filter.search]
        .into_iter()
        .any(Option::is_some)
        || extended.unjudged
        || matches!(filter.outcome, Some(Outcome::Running | Outcome::Unknown))
}

/// Whether the search columns can take another table or column for the one that is searched for.
pub(super) fn has_inexact_name(Search { filter, extended }: &Search) -> bool {
    let column = extended.column.as_ref();
    let tables = || filter.table.iter().chain(column.map(|it| &it.table));
    let mut names = tables().map(|table| &table.name).chain(column.map(|it| &it.name));
    tables().any(|table| table.schema.is_some())
        || names.any(|name| !name.is_ascii() || name.len() > MAX_EXACT_NAME_BYTES)
}
