//! Decides whether SQL is one read and nothing else, from the parsed statement.
//!
//! Each dialect's guard is a pure function of the SQL and of facts that its engine supplies.

pub mod mysql;
pub mod postgres;
pub mod sqlite;
pub mod syntax;

use std::collections::BTreeSet;

use dq_api::limits::MAX_SQL_BYTES;
use dq_api::{Error, ErrorCode, TableName};
use tokio::sync::Semaphore;

/// Parsers recurse. Each guard bounds the depth first, and this is far more than that needs.
const PARSER_STACK_BYTES: usize = 64 << 20;
const SHORT_SQL_BYTES: usize = 4 << 10;

/// A statement that a guard accepted. Only a guard can make one.
#[derive(Debug)]
pub struct ReadQuery {
    sql: String,
    tables: BTreeSet<TableName>,
}

impl ReadQuery {
    /// `sql` is the caller's own text, never a printed tree.
    fn accept(sql: &str, tables: BTreeSet<TableName>) -> Self {
        Self { sql: sql.to_owned(), tables }
    }

    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The tables and views that it names, without its own CTEs.
    pub fn tables(&self) -> &BTreeSet<TableName> {
        &self.tables
    }
}

#[derive(Debug)]
pub struct Refusal {
    pub error: Error,
    /// The tables that the statement names, as far as it was understood. Auditors search by them.
    pub tables: BTreeSet<TableName>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, tables: BTreeSet::new() }
    }
}

/// The rules that hold in every dialect, before anything is parsed.
pub fn check_text(sql: &str) -> Result<(), Refusal> {
    if sql.len() > MAX_SQL_BYTES {
        let message = format!("the SQL is {} bytes, and the limit is {MAX_SQL_BYTES}", sql.len());
        return Err(ErrorCode::TooLarge.because(message).with_hint("split the query").into());
    }
    match sql.find('\0') {
        // A database may stop reading there, and so run less than the guard saw.
        Some(at) => Err(ErrorCode::SyntaxError.because("the SQL holds a NUL").at(sql, at).into()),
        None => Ok(()),
    }
}

/// Every engine takes a no-break space, or its like, for a letter. Pasted with those, `GROUP BY a`
/// is an alias, and the query gives a wrong answer. The error comes with the space's offset.
fn odd_space_in(unquoted_name: &str) -> Option<(Error, usize)> {
    let offset = unquoted_name.find(char::is_whitespace)?;
    let message = "the database would take this space for a part of a name";
    Some((ErrorCode::SyntaxError.because(message), offset))
}

/// Runs a parse that may be slow or deep on a thread of its own, away from the async ones. Long
/// texts take turns, for the memory that they need. The tree must be dropped inside `parse`, since
/// dropping it recurses too.
pub async fn in_turn<T: Send + 'static>(
    sql: &str,
    parse: impl FnOnce(&str) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    static BYTES_BEING_READ: Semaphore = Semaphore::const_new(MAX_SQL_BYTES + MAX_SQL_BYTES / 4);
    let _turn = match sql.len() {
        ..=SHORT_SQL_BYTES => None,
        long => BYTES_BEING_READ.acquire_many(long.min(MAX_SQL_BYTES) as u32).await.ok(),
    };
    let sql = sql.to_owned();
    let (sender, verdict) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().name("guard".into()).stack_size(PARSER_STACK_BYTES);
    if thread.spawn(move || drop(sender.send(parse(&sql)))).is_err() {
        return Err(ErrorCode::Busy.because("dq has no thread free to read the SQL").into());
    }
    // The sender is dropped if the parser panics, and what was not understood is refused.
    let unread = || ErrorCode::SyntaxError.because("dq cannot parse this statement").into();
    verdict.await.unwrap_or_else(|_| Err(unread()))
}
