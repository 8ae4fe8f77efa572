//! The two questions of an access review that the log answers: who received unusually much, and
//! which mappings nobody used.

use std::collections::{BTreeMap, HashSet};

use dq_api::audit::{
    BASELINE_DAYS, CallerOrder, CallerReport, CallerUsage, Coverage, Event, LoggedQuery,
    QueryFilter, Search, UnusedMapping, UnusedMappings, Volume,
};
use dq_api::mapping::{Mapping, MarkedMappings};
use dq_api::{Error, IssuerName};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{LogReader, read};

/// One caller's queries in the reviewed time and before it.
#[derive(Default)]
struct Usage {
    email: Option<String>,
    queries: u64,
    /// What they received on each day of the reviewed time.
    reviewed: BTreeMap<Date, Volume>,
    /// The same for whole days, with those before the reviewed time.
    days: BTreeMap<Date, Volume>,
}

impl LogReader {
    /// How much each caller received through the queries that match `search`, from `since` on.
    pub async fn callers(
        &mut self,
        search: &Search,
        since: Timestamp,
        order: CallerOrder,
    ) -> Result<CallerReport, Error> {
        let mut with_baseline = search.clone();
        with_baseline.filter.since = baseline_start(since);
        let mut coverage = self.coverage(since).await?;
        let mut usages: BTreeMap<(IssuerName, String), Usage> = BTreeMap::new();
        let add = |logged: LoggedQuery| {
            let actor = &logged.query.actor;
            match logged.damaged {
                Some(_) => coverage.damaged += 1,
                None => usages
                    .entry((actor.issuer.clone(), actor.subject.clone()))
                    .or_default()
                    .add(&logged, since),
            }
        };
        self.for_each(&with_baseline, add).await?;
        let callers =
            usages.into_iter().filter_map(|((issuer, subject), it)| it.report(issuer, subject));
        let mut callers: Vec<_> = callers.collect();
        order.sort(&mut callers);
        Ok(CallerReport { since, callers, coverage })
    }

    /// The grants among `current` through which no query has come since `since`. A mapping is still
    /// the same one after a change of its note, its priority or its expiry.
    pub async fn unused_mappings(
        &mut self,
        current: MarkedMappings,
        since: Timestamp,
    ) -> Result<UnusedMappings, Error> {
        let (mut coverage, mut used) = (self.coverage(since).await?, HashSet::new());
        let search = QueryFilter { since: Some(since), ..QueryFilter::default() }.into();
        let add = |logged: LoggedQuery| match logged.query.mapping {
            Some(mapping) => drop(used.insert(mapping)),
            None => coverage.damaged += u64::from(logged.damaged.is_some()),
        };
        self.for_each(&search, add).await?;
        let earlier = read(self.connection.mappings_as_of(since)).await?.mappings;
        let earlier: HashSet<_> = earlier.iter().map(Mapping::twin_key).collect();
        let used: HashSet<_> = used.iter().map(Mapping::twin_key).collect();

        let grants = || current.mappings.iter().filter(|it| it.mapping.effect.role().is_some());
        let unused = grants().filter(|it| !used.contains(&it.mapping.twin_key())).map(|marked| {
            let is_new = !earlier.contains(&marked.mapping.twin_key());
            UnusedMapping { marked: marked.clone(), is_new }
        });
        let (revision, grants, mappings) = (current.revision, grants().count(), unused.collect());
        Ok(UnusedMappings { since, revision, grants, mappings, coverage })
    }

    async fn coverage(&mut self, since: Timestamp) -> Result<Coverage, Error> {
        let oldest = read(self.connection.event(self.oldest_seq)).await?.unwrap_or_default();
        let first_record = serde_json::from_slice::<Event>(&oldest).map_or(self.now, |it| it.time);
        // Replicas' clocks differ, so the first record need not have the earliest time.
        let first_query =
            read(self.connection.first_query_time(&QueryFilter::default(), i64::MIN)).await?;
        let first_query = first_query.and_then(|us| Timestamp::from_microsecond(us).ok());
        let begins = first_query.map_or(first_record, |time| time.min(first_record));
        Ok(Coverage { log_begins: (begins > since).then_some(begins), damaged: 0 })
    }
}

/// The start of the first day of the baseline. A part of a day would lower the usual figure.
fn baseline_start(since: Timestamp) -> Option<Timestamp> {
    let earlier = since.checked_sub(SignedDuration::from_hours(24 * BASELINE_DAYS)).ok()?;
    TimeZone::UTC.to_timestamp(day_of(earlier).into()).ok()
}

fn day_of(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

fn sum(first: Volume, second: &Volume) -> Volume {
    Volume {
        rows: first.rows.saturating_add(second.rows),
        bytes: first.bytes.saturating_add(second.bytes),
    }
}

impl Usage {
    fn add(&mut self, logged: &LoggedQuery, since: Timestamp) {
        let sent = Volume { rows: logged.rows.unwrap_or(0), bytes: logged.bytes.unwrap_or(0) };
        let add_to = |days: &mut BTreeMap<Date, Volume>| {
            days.entry(day_of(logged.time)).and_modify(|it| *it = sum(*it, &sent)).or_insert(sent);
        };
        add_to(&mut self.days);
        if logged.time >= since {
            add_to(&mut self.reviewed);
            self.queries += 1;
        }
        if logged.query.actor.email_verified {
            self.email.clone_from(&logged.query.actor.email);
        }
    }

    /// Returns `None` if the caller sent no query in the reviewed time.
    fn report(mut self, issuer: IssuerName, subject: String) -> Option<CallerUsage> {
        let (&busiest_day, &busiest) =
            self.reviewed.iter().max_by_key(|(_, it)| (it.bytes, it.rows))?;
        self.days.retain(|day, volume| *day != busiest_day && volume.rows > 0);
        let median = |figure: fn(&Volume) -> u64| {
            let mut figures: Vec<u64> = self.days.values().map(figure).collect();
            figures.sort_unstable();
            figures.get(figures.len().saturating_sub(1) / 2).copied()
        };
        let usual = median(|it| it.rows).zip(median(|it| it.bytes));
        let ratio = |busiest: u64, usual: u64| busiest as f64 / usual.max(1) as f64;
        Some(CallerUsage {
            issuer,
            subject,
            email: self.email,
            queries: self.queries,
            total: self.reviewed.values().fold(Volume::default(), sum),
            busiest_day,
            busiest,
            usual: usual.map(|(rows, bytes)| Volume { rows, bytes }),
            times_usual: usual
                .map(|(rows, bytes)| ratio(busiest.rows, rows).max(ratio(busiest.bytes, bytes))),
        })
    }
}
