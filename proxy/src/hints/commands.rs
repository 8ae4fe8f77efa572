//! Hints for the commands of a database's own shell, such as `SHOW TABLES` or `\dt`.

use dq_api::text::nearest;
use dq_api::{Error, ErrorCode};

use super::tokens::Tokens;

const SCHEMA: &str = "use `dq schema` for the tables, and `dq schema TABLE` for one in detail";
const EXPLAIN: &str = "use `dq explain` with the SELECT alone";

/// A better error for a statement that does not even start as a query.
pub fn instead_of_select(error: &Error, tokens: &Tokens<'_>) -> Option<Error> {
    let first = tokens.all().first()?.text.to_uppercase();
    let refused = |hint: &str| {
        let refusal = ErrorCode::NotReadOnly.because(format!("dq runs only SELECT, not {first}"));
        Some(Error { query_id: error.query_id, ..refusal.with_hint(hint) })
    };
    match first.as_str() {
        "SHOW" | "DESCRIBE" | "DESC" | "PRAGMA" => refused(SCHEMA),
        "EXPLAIN" => refused(EXPLAIN),
        "USE" => refused("choose a database with --source; `dq whoami` lists yours"),
        "\\" | "." => Some(error.clone().with_hint(SCHEMA)),
        // An unquoted `\dt` loses its backslash to the shell.
        "D" | "DT" => Some(error.clone().with_hint(SCHEMA)),
        _ if error.code != ErrorCode::SyntaxError => None,
        "SELECT" | "WITH" | "VALUES" | "TABLE" | "(" => None,
        _ => {
            let hint = match nearest(&first, ["SELECT", "WITH"]).first() {
                Some(word) => format!("did you mean {word}?"),
                None => "send one SQL statement that starts with SELECT or WITH".into(),
            };
            Some(error.clone().with_hint(hint))
        }
    }
}
