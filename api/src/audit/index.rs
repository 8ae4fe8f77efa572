//! The search columns by which the store finds a query. The hash does not cover them, so the
//! verifier derives them again from the event, with the same code that the writer used.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Event, Fact, Outcome};
use crate::text;

/// PostgreSQL refuses long index entries, and one bad event must not fail a shared commit.
pub(super) const MAX_KEY_BYTES: usize = 256;

/// A query's search columns. Each is kept as plain text, so that the verifier sees any value that
/// was written over it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct QueryIndex {
    pub query_id: String,
    pub time_us: i64,
    pub subject: String,
    pub email: Option<String>,
    pub source: Option<String>,
    pub role: Option<String>,
    pub session: Option<String>,
    /// The names of the query's tables, without their schemas.
    pub tables: BTreeSet<String>,
    pub outcome: String,
    /// The `seq` of the query's `query_finished` record.
    pub finish_seq: Option<u64>,
}

impl QueryIndex {
    /// The row that `event` adds, if it is the first event of a query.
    pub fn of(event: &Event) -> Option<Self> {
        let (query, outcome) = match &event.fact {
            Fact::QueryStarted { query, .. } => (query, Outcome::Running),
            Fact::QueryRefused { query, .. } => (query, Outcome::Refused),
            _ => return None,
        };
        Some(Self {
            query_id: query.query_id.to_string(),
            time_us: event.time.as_microsecond(),
            subject: search_key(&query.actor.subject),
            email: query.actor.email.as_deref().map(search_key),
            source: query.source.as_ref().map(|source| search_key(source.as_str())),
            role: query.role.as_ref().map(|role| search_key(role.as_str())),
            session: query.session.as_deref().map(search_key),
            tables: query.tables.iter().map(|table| search_key(&table.name)).collect(),
            outcome: outcome.to_string(),
            finish_seq: None,
        })
    }
}

/// Converts `text` to the form that a search column holds: at most 256 bytes, with ASCII letters in
/// lower case.
///
/// NUL and characters outside ASCII become `_`, because Unicode's case rules change between
/// versions and a stored key must always be derived the same way. A key only narrows a search: the
/// event's own text decides whether a query matches.
pub fn search_key(text: &str) -> String {
    let is_replaced = |character: char| !matches!(character, '\x01'..='\x7F');
    let mut key = text::prefix(text, MAX_KEY_BYTES).replace(is_replaced, "_");
    key.make_ascii_lowercase();
    key
}
