//! Summaries of the logged queries.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use dq_api::audit::{
    CallerCounts, Counts, DayCounts, LoggedQuery, Omissions, Outcome, OutcomeCounts, Search,
    Summary, TableCounts,
};
use dq_api::{Error, IssuerName, SourceName};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::LogReader;

impl LogReader {
    /// Counts the matching queries. It reads their events, because the search columns cannot tell
    /// all callers apart.
    pub async fn summary(&mut self, search: &Search) -> Result<Summary, Error> {
        let mut totals = Totals::default();
        self.for_each(search, |query| totals.add(query)).await?;
        let unjudged = self.unjudged(search, usize::MAX).await?;
        let omissions = Omissions { unjudged, only_counted: self.only_counted(search).await? };
        Ok(Summary { omissions, ..totals.into() })
    }
}

#[derive(Default)]
struct Totals {
    total: Counts,
    damaged: u64,
    callers: BTreeMap<(IssuerName, String), (Option<String>, Counts)>,
    tables: BTreeMap<(Option<SourceName>, String), Counts>,
    outcomes: BTreeMap<Outcome, Counts>,
    days: BTreeMap<Date, Counts>,
}

impl Totals {
    fn add(&mut self, logged: LoggedQuery) {
        let (query, actor) = (&logged.query, &logged.query.actor);
        self.total.add(&logged);
        self.damaged += u64::from(logged.damaged.is_some());
        let (email, counts) =
            self.callers.entry((actor.issuer.clone(), actor.subject.clone())).or_default();
        counts.add(&logged);
        if actor.email_verified {
            email.clone_from(&actor.email);
        }
        for table in BTreeSet::from_iter(query.involved_tables().map(|it| it.name.to_lowercase())) {
            self.tables.entry((query.source.clone(), table)).or_default().add(&logged);
        }
        self.outcomes.entry(logged.outcome).or_default().add(&logged);
        self.days.entry(TimeZone::UTC.to_datetime(logged.time).date()).or_default().add(&logged);
    }
}

impl From<Totals> for Summary {
    fn from(Totals { total, damaged, callers, tables, outcomes, days }: Totals) -> Self {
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
            damaged,
            omissions: Omissions::default(),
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
