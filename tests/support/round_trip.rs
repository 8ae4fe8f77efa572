//! Checks that a value which dq printed, sent back as a parameter, finds exactly its row or gets a
//! note. It knows no engine: each engine's tests supply the table.

use serde_json::{Value, json};

use super::actor::Actor;

/// A table with a unique column `id`.
pub struct RoundTrip<'a> {
    pub actor: &'a Actor,
    pub table: &'a str,
    /// How the dialect writes its first and second placeholder.
    pub placeholders: [&'a str; 2],
}

impl RoundTrip<'_> {
    /// Sends each value of `column` back, with `=` and in an `IN` list beside the next row's value.
    /// The column may be an expression, and NULLs are skipped. Rows whose values print alike are
    /// expected together.
    ///
    /// Panics on an error, and on wrong rows that come without a note. Returns the notes of all
    /// replies, so that a test can also assert that ordinary calls get none.
    pub async fn check(&self, column: &str) -> Vec<String> {
        let Self { actor, table, placeholders: [first, second] } = self;
        let all = format!("SELECT id, {column} FROM {table} WHERE ({column}) IS NOT NULL");
        let printed = actor.query(&format!("{all} ORDER BY id")).await.rows();
        let printed: Vec<(String, String)> = serde_json::from_value(printed).unwrap();
        assert!(printed.len() > 1, "{table} needs at least two values of {column}");

        let (mut notes, mut wrong) = (Vec::new(), Vec::new());
        for ((_, value), (_, next)) in printed.iter().zip(printed.iter().cycle().skip(1)) {
            for (test, params) in [
                (format!("= {first}"), vec![value]),
                (format!("IN ({first}, {second})"), vec![value, next]),
            ] {
                let sql = format!("SELECT id FROM {table} WHERE {column} {test} ORDER BY id");
                let reply = actor.post("/v1/query", json!({ "sql": sql, "params": params })).await;
                let body: Value = serde_json::from_str(&reply.text).unwrap();
                let matching = printed.iter().filter(|(_, value)| params.contains(&value));
                let expected: Value = matching.map(|(id, _)| json!([id])).collect();
                let new_notes: Vec<String> =
                    serde_json::from_value(body["notes"].clone()).unwrap_or_default();
                if body["rows"] != expected && new_notes.is_empty() {
                    wrong.push(format!("{sql} with {params:?}\n    {expected} != {}", reply.text));
                }
                notes.extend(new_notes);
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        notes
    }
}
