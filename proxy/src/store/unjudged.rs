//! Counts the queries that a search by table or column cannot judge, from the search columns alone.

use dq_api::audit::{Search, Unjudged, search_key};
use sqlx::Row;

use super::candidates::{Plan, Window};
use super::filter::{Condition, Conditions, terms};
use super::statement::Statement;
use super::time_range::TimeRange;
use super::{Order, StoreConnection};

/// How many rows of each release are examined. The two must agree.
const MAX_ROWS: i64 = 10_000;
const LIMIT: &str = " LIMIT 10000";

pub struct UnjudgedCount {
    pub unjudged: Unjudged,
    /// The incomplete queries that were not counted, because their search columns match.
    pub taken_for_matches: u64,
}

impl StoreConnection {
    /// `unjudged` is [`Search::unjudged`] of `search`. The count covers the records up to `through`.
    pub async fn count_unjudged(
        &mut self,
        search: &Search,
        unjudged: &Search,
        through: u64,
    ) -> anyhow::Result<UnjudgedCount> {
        let range = TimeRange::of(&search.filter);
        let window = Window { range, order: Order::NewestFirst, cursor: None, through };
        let Conditions { main, for_old_rows } = Conditions::of(unjudged);
        // An old row is known to match only a search by a table that its SQL names.
        let named = search.filter.table.as_ref().filter(|_| search.extended.column.is_none());
        let named = named.map(|table| Condition::NamedTable(search_key(&table.name)));
        let parts = [
            (main, Some(Condition::Terms(terms(search)))),
            (for_old_rows.unwrap_or_default(), named),
        ];

        let mut total = Unjudged { queries: 0, is_exact: true };
        let mut taken_for_matches = 0;
        for (conditions, known_match) in parts {
            let mut count = Statement::new("SELECT count(*)");
            count.push(", count(*) FILTER (WHERE q.outcome <> 'refused')");
            count.push(", count(*) FILTER (WHERE q.outcome <> 'refused'");
            if let Some(known_match) = known_match {
                known_match.push_check(count.push(" AND NOT (true"));
                count.push(")");
            }
            let indexed = conditions.iter().position(Condition::is_on_profile);
            let plan = Plan::new(conditions, indexed, window).with_limit(LIMIT);
            self.push_candidates(count.push(") FROM (SELECT seq FROM ("), &plan);
            count.push(") AS found").push(LIMIT).push(") AS examined");
            count.push(" CROSS JOIN dq_audit_queries q WHERE q.seq = examined.seq");
            for row in self.fetch(count).await? {
                total.is_exact &= row.try_get::<i64, _>(0)? < MAX_ROWS;
                let (ran, unjudged): (i64, i64) = (row.try_get(1)?, row.try_get(2)?);
                total.queries += unjudged.cast_unsigned();
                taken_for_matches += ran.abs_diff(unjudged);
            }
        }
        Ok(UnjudgedCount { unjudged: total, taken_for_matches })
    }
}
