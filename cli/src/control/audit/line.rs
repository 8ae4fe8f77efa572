//! A logged query on one line, for a person.

use dq_api::audit::LoggedQuery;
use dq_api::text::shorten;

use crate::control::report::time;

pub const HEADER: [&str; 8] =
    ["time", "query_id", "caller", "role", "outcome", "rows", "sql", "reason"];

const SQL_SHOWN: usize = 60;
const TEXT_SHOWN: usize = 40;

pub fn cells(logged: &LoggedQuery) -> [String; 8] {
    let query = &logged.query;
    let role = match (&query.source, &query.role) {
        (Some(source), Some(role)) => format!("{source}/{role}"),
        (Some(source), None) => source.to_string(),
        (None, Some(role)) => format!("/{role}"),
        (None, None) => String::new(),
    };
    let outcome = match logged.error_code {
        Some(code) => format!("{} ({code})", logged.outcome),
        None => logged.outcome.to_string(),
    };
    let sql = match query.sql.as_str() {
        "" => format!("({})", query.kind.as_str()),
        sql => glimpse(sql, SQL_SHOWN),
    };
    [
        time(logged.time),
        query.query_id.to_string(),
        query.actor.name().to_owned(),
        glimpse(&role, TEXT_SHOWN),
        outcome,
        logged.rows.map(|rows| rows.to_string()).unwrap_or_default(),
        sql,
        glimpse(query.reason.as_deref().unwrap_or_default(), TEXT_SHOWN),
    ]
}

fn glimpse(text: &str, most_bytes: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(most_bytes).collect();
    shorten(&words.join(" "), most_bytes).into_owned()
}
