//! Counts what a search cannot list: the queries that it cannot judge, and the refusals that have no
//! record.

use std::collections::BTreeMap;

use dq_api::audit::{Event, Fact, Outcome, Search, Unjudged};
use dq_api::{Error, ErrorCode};

use super::timeline::{has_inexact_condition, has_inexact_name};
use super::{LogReader, read};
use crate::store::{Order, Scan};

/// The codes with which a query can be refused without a record of its own.
const COUNTED_CODES: [ErrorCode; 2] = [ErrorCode::Busy, ErrorCode::Unavailable];
/// A page must come quickly, even if a million queries have to be read to count them all.
const MAX_EXAMINED_FOR_A_PAGE: usize = 2000;

impl LogReader {
    /// Counts the newest of the queries that `search` cannot judge.
    pub async fn unjudged_for_page(&mut self, search: &Search) -> Result<Option<Unjudged>, Error> {
        let Some(unjudged) = search.unjudged() else { return Ok(None) };
        let Search { filter, extended } = search;
        let is_by_profile = filter.source.is_some()
            || filter.role.is_some()
            || extended.kind.is_some()
            || extended.issuer.is_some()
            || extended.error.is_some();
        if has_inexact_condition(search)
            || (is_by_profile && read(self.connection.has_old_rows(filter)).await?)
        {
            return self.unjudged(search, MAX_EXAMINED_FOR_A_PAGE).await;
        }
        let count =
            read(self.connection.count_unjudged(search, &unjudged, self.tip.head.seq)).await?;
        let Unjudged { queries, is_exact } = count.unjudged;
        if !has_inexact_name(search) || count.taken_for_matches == 0 {
            return Ok(Some(count.unjudged));
        }
        // The count is a lower bound, and the events can improve on it only if they are few.
        let are_few = queries + count.taken_for_matches <= MAX_EXAMINED_FOR_A_PAGE as u64;
        if queries == 0 || is_exact && are_few {
            return self.unjudged(search, MAX_EXAMINED_FOR_A_PAGE).await;
        }
        Ok(Some(Unjudged { queries, is_exact: false }))
    }

    pub(super) async fn unjudged(
        &mut self,
        search: &Search,
        max_examined: usize,
    ) -> Result<Option<Unjudged>, Error> {
        let Some(search) = search.unjudged() else { return Ok(None) };
        let mut scan = Scan::Matching(&search, Order::NewestFirst, None);
        let (mut queries, mut examined) = (0, 0);
        while let Some(batch) = self.batch(&mut scan).await? {
            if examined >= max_examined {
                return Ok(Some(Unjudged { queries, is_exact: false }));
            }
            examined += batch.len();
            queries +=
                batch.iter().filter_map(|it| self.parse_if_matching(&search, it)).count() as u64;
        }
        Ok(Some(Unjudged { queries, is_exact: true }))
    }

    /// The refusals that were only counted, and that may have matched `search`. A count covers up to
    /// ten seconds, and is included if any of them lies in the searched time.
    pub async fn only_counted(
        &mut self,
        search: &Search,
    ) -> Result<BTreeMap<ErrorCode, u64>, Error> {
        let (Search { filter, extended }, mut counts) = (search, BTreeMap::new());
        let is_wanted =
            |code| COUNTED_CODES.contains(&code) && extended.error.is_none_or(|it| it == code);
        let has_refusals = filter.outcome.is_none_or(|it| it == Outcome::Refused)
            && (filter.query_id.is_none() && extended.column.is_none() && !extended.unjudged);
        let mut before = self.tip.head.seq.saturating_add(1);
        while has_refusals
            && let batch = read(self.connection.counted_refusals(before)).await?
            && let Some((last, _)) = batch.last()
        {
            before = *last;
            for Event { time, fact, .. } in
                batch.iter().flat_map(|(_, text)| serde_json::from_str(text))
            {
                if filter.since.is_some_and(|since| time < since) {
                    return Ok(counts);
                }
                if let Fact::RefusalsCounted { error_code, count, since } = fact
                    && is_wanted(error_code)
                    && filter.until.is_none_or(|until| since < until)
                {
                    let total: &mut u64 = counts.entry(error_code).or_default();
                    *total = total.saturating_add(count);
                }
            }
        }
        Ok(counts)
    }
}
