//! A search of the logged queries: its conditions, and the rule for a match.

use serde::Serialize;
use serde_json::Map;

use super::{ExtendedFilter, LoggedQuery, Outcome, QueryFilter, QueryKind, parse_time};
use crate::{ColumnName, Error, ErrorCode};

/// A query must meet every condition that is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Search {
    #[serde(flatten)]
    pub filter: QueryFilter,
    #[serde(flatten)]
    pub extended: ExtendedFilter,
}

impl From<QueryFilter> for Search {
    fn from(filter: QueryFilter) -> Self {
        Self { filter, extended: ExtendedFilter::default() }
    }
}

impl Search {
    /// Reads the conditions of a query string. A time may also be a date, or an age such as `7d`.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let (mut fields, mut extended, mut seen) = (Map::new(), ExtendedFilter::default(), vec![]);
        for (key, value) in pairs {
            if seen.contains(&key) {
                return Err(format!("`{key}` is given twice"));
            }
            seen.push(key.clone());
            let named = |cause: String| format!("{key}: {cause}");
            let mut set = |text: String| drop(fields.insert(key.clone(), text.into()));
            match key.as_str() {
                "column" => extended.column = Some(value.parse::<ColumnName>().map_err(named)?),
                "error" => extended.error = Some(value.parse::<ErrorCode>()?),
                "kind" => extended.kind = Some(value.parse::<QueryKind>()?),
                "issuer" => extended.issuer = Some(value.into()),
                "unjudged" => {
                    extended.unjudged = value.parse().map_err(|it| named(format!("{it}")))?;
                }
                "since" | "until" => set(parse_time(&value).map_err(named)?.to_string()),
                "outcome" => set(value.parse::<Outcome>()?.to_string()),
                _ => set(value),
            }
        }
        let filter = serde_json::from_value(fields.into())
            .map_err(|cause| format!("{cause}, `column`, `error`, `kind`, `issuer`, `unjudged`"))?;
        Ok(Self { filter, extended })
    }

    /// Refuses conditions that no query can meet. They are a mistake, and "no queries" would be a
    /// misleading answer.
    pub fn check(&self) -> Result<(), Error> {
        if self.extended.unjudged && !self.asks_what_was_read() {
            return Err(ErrorCode::BadRequest.because("`unjudged` needs a `table` or a `column`"));
        }
        match self.filter.since.zip(self.filter.until) {
            Some((since, until)) if since >= until => Err(ErrorCode::BadRequest
                .because(format!("`since` ({since:.0}) is not before `until` ({until:.0})"))
                .with_hint(
                    "a date stands for the start of that day: for one day, `until` is the next",
                )),
            _ => Ok(()),
        }
    }

    pub fn asks_what_was_read(&self) -> bool {
        self.filter.table.is_some() || self.extended.column.is_some()
    }

    /// The search for the queries that this one cannot judge, if there can be any.
    pub fn unjudged(&self) -> Option<Self> {
        let extended = ExtendedFilter { unjudged: true, ..self.extended.clone() };
        let applies = self.asks_what_was_read() && !self.extended.unjudged;
        applies.then(|| Self { filter: self.filter.clone(), extended })
    }

    pub fn matches(&self, logged: &LoggedQuery) -> bool {
        fn equal<T: PartialEq>(wanted: Option<&T>, found: Option<&T>) -> bool {
            wanted.is_none() || wanted == found
        }
        let (Self { filter, extended }, query) = (self, &logged.query);
        let lower = |text: &Option<String>| text.as_deref().map(str::to_lowercase);
        let mentions = |word: String| {
            let texts = [&query.sql].into_iter().chain(query.params.iter().flatten());
            texts.chain(&query.reason).any(|text| text.to_lowercase().contains(&word))
        };
        equal(filter.query_id.as_ref(), Some(&query.query_id))
            && equal(filter.subject.as_ref(), Some(&query.actor.subject))
            && (filter.email.is_none() || lower(&filter.email) == lower(&query.actor.email))
            && equal(filter.source.as_ref(), query.source.as_ref())
            && equal(filter.role.as_ref(), query.role.as_ref())
            && equal(filter.outcome.as_ref(), Some(&logged.outcome))
            && equal(filter.session.as_ref(), query.session.as_ref())
            && filter.since.is_none_or(|since| since <= logged.time)
            && filter.until.is_none_or(|until| logged.time < until)
            && equal(extended.error.as_ref(), logged.error_code.as_ref())
            && equal(extended.kind.as_ref(), Some(&query.kind))
            && equal(extended.issuer.as_ref(), Some(&query.actor.issuer))
            && self.matches_reads(logged)
            && lower(&filter.search).is_none_or(mentions)
    }

    fn matches_reads(&self, logged: &LoggedQuery) -> bool {
        let query = &logged.query;
        let is_known = self.filter.table.iter().all(|table| query.involves(table))
            && self.extended.column.iter().all(|column| query.reads_column(column));
        match self.extended.unjudged {
            false => is_known,
            true => !is_known && !query.reads_complete && logged.outcome != Outcome::Refused,
        }
    }
}
