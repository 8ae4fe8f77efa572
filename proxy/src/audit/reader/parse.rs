//! Turns a query's stored events into a [`LoggedQuery`].
//!
//! A query whose record cannot be read is returned with a mark. Skipping it would hide a query from
//! the auditor, and failing would hide all the others.

use anyhow::{Context, bail};
use dq_api::QueryId;
use dq_api::audit::{
    Actor, Event, Fact, Finish, LoggedQuery, Outcome, QueryKind, Search, Submission,
};

use super::LogReader;
use crate::store::FoundQuery;

impl LogReader {
    /// Returns `None` if the query does not match. One that is damaged may match, so it is returned.
    pub(super) fn parse_if_matching(
        &self,
        search: &Search,
        found: &FoundQuery,
    ) -> Option<LoggedQuery> {
        if search
            .filter
            .search
            .as_deref()
            .is_some_and(|word| cannot_contain(&found.first_event, word))
        {
            return None;
        }
        Some(self.parse(found)).filter(|query| may_match(search, query))
    }

    pub(super) fn parse(&self, found: &FoundQuery) -> LoggedQuery {
        let seq = found.cursor.seq();
        let finish = found.finish_event.as_deref().map(|event| finish_of(seq, event)).transpose();
        let (finish, damage) = finish.map_or_else(|cause| (None, Some(cause)), |it| (it, None));
        let logged =
            serde_json::from_slice(&found.first_event).map_err(Into::into).and_then(|first| {
                LoggedQuery::new(seq, first, finish, self.now).context("it is not a query")
            });
        match (logged, damage) {
            (Ok(logged), None) => logged,
            (Ok(logged), Some(cause)) => {
                let damaged = Some(format!("the outcome of record {seq} is damaged: {cause}"));
                LoggedQuery { outcome: Outcome::Unknown, damaged, ..logged }
            }
            (Err(cause), _) => remains_of(found, &cause),
        }
    }
}

pub(super) fn may_match(search: &Search, query: &LoggedQuery) -> bool {
    query.damaged.is_some() || search.matches(query)
}

/// Whether the JSON text `event` certainly does not contain `word`, which saves a search from
/// parsing most events. This can be decided only for words made of characters that JSON does not
/// escape.
fn cannot_contain(event: &[u8], word: &str) -> bool {
    word.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\'))
        && str::from_utf8(event)
            .is_ok_and(|text| !text.to_lowercase().contains(&word.to_ascii_lowercase()))
}

fn finish_of(start_seq: u64, event: &[u8]) -> anyhow::Result<Finish> {
    match serde_json::from_slice::<Event>(event)?.fact {
        Fact::QueryFinished(finish) if finish.start_seq == start_seq => Ok(finish),
        _ => bail!("it is not this query's outcome"),
    }
}

/// What the search columns say of a query whose first event cannot be read.
fn remains_of(found: &FoundQuery, cause: &anyhow::Error) -> LoggedQuery {
    let seq = found.cursor.seq();
    let actor = Actor {
        issuer: "".into(),
        subject: found.subject.clone(),
        email: None,
        email_verified: false,
        client_id: None,
        client_ip: None,
        claims: [].into(),
    };
    let query = Submission {
        query_id: found.query_id.parse().unwrap_or_else(|_| QueryId::generate()),
        kind: QueryKind::Query,
        actor,
        mapping: None,
        revision: None,
        source: None,
        role: None,
        // Clients of release 0.1.0 do not know the mark, but they show the SQL.
        sql: format!("-- record {seq} of the log is damaged"),
        params: Vec::new(),
        list_params: Vec::new(),
        reason: None,
        session: None,
        tables: Vec::new(),
        reads: Vec::new(),
        reads_complete: false,
        original_sql: None,
        original_params: None,
        trace_id: None,
    };
    LoggedQuery {
        seq,
        time: found.cursor.time(),
        query,
        outcome: Outcome::Unknown,
        error_code: None,
        sqlstate: None,
        rows: None,
        bytes: None,
        duration_ms: None,
        damaged: Some(format!("record {seq} is damaged: {cause}")),
    }
}
