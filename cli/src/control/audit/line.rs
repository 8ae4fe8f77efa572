//! A logged query on one line, for a person.

use dq_api::audit::{LoggedQuery, Search};
use dq_api::text::{shorten, sql_preview};

use crate::control::report::time;

pub const HEADER: [&str; 8] =
    ["time", "query_id", "caller", "role", "outcome", "rows", "sql", "reason"];

const MAX_SQL_PREVIEW_BYTES: usize = 60;
const MAX_TEXT_PREVIEW_BYTES: usize = 40;

pub fn cells(logged: &LoggedQuery, search: &Search) -> [String; 8] {
    let query = &logged.query;
    let role = match (&query.source, &query.role) {
        (Some(source), Some(role)) => format!("{source}/{role}"),
        (Some(source), None) => source.to_string(),
        (None, Some(role)) => format!("/{role}"),
        (None, None) => String::new(),
    };
    let outcome = match logged.error_code {
        _ if logged.damaged.is_some() => "DAMAGED".into(),
        Some(code) => format!("{} ({code})", logged.outcome),
        None => logged.outcome.to_string(),
    };
    let sql = match query.sql.as_str() {
        "" => format!("({})", query.kind.as_str()),
        sql => sql_preview(sql, MAX_SQL_PREVIEW_BYTES),
    };
    let name = query.actor.name();
    let only_claims_email = search.filter.email.is_some() && !query.actor.email_verified;
    [
        time(logged.time),
        query.query_id.to_string(),
        if only_claims_email { format!("{name} (email not verified)") } else { name.to_owned() },
        preview(&role, MAX_TEXT_PREVIEW_BYTES),
        outcome,
        logged.rows.map(|rows| rows.to_string()).unwrap_or_default(),
        sql,
        preview(query.reason.as_deref().unwrap_or_default(), MAX_TEXT_PREVIEW_BYTES),
    ]
}

fn preview(text: &str, max_bytes: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(max_bytes).collect();
    shorten(&words.join(" "), max_bytes).into_owned()
}
