//! What the engines' guards share. A guard decides whether SQL is one read and nothing else. It is a
//! pure function of the SQL and of facts that its engine supplies.
//!
//! This file, `outline` and `json_text` serve any engine. The other files serve the guards that parse
//! with sqlparser: see `grammar.rs`.

mod depth;
mod grammar;
mod joins;
mod json_text;
mod lexeme;
mod lists;
mod mentions;
pub mod outline;
mod parse;
mod shape;
mod tree;

use std::collections::BTreeSet;
use std::sync::Arc;

use dq_api::limits::MAX_SQL_BYTES;
use dq_api::{Error, ErrorCode, TableName};
use tokio::sync::Semaphore;

pub use self::grammar::{Grammar, Objection, one_query, vet, vet_and_collect};
pub use self::json_text::JsonText;
pub use self::lexeme::{
    Cursor, Flaw, Kind, Lexeme, after_group, begins, is_name_byte, may_be_same, split,
};
pub use self::lists::{check_lists, expand_lists, misplaced_list};
pub use self::mentions::tables as mentioned_tables;
use self::outline::Outline;
pub use self::parse::token;
pub use self::tree::{CteScope, Reading};

/// The parsers recurse. Each guard limits the depth first, and this stack is ample for that limit.
const PARSER_STACK_BYTES: usize = 64 << 20;
const SHORT_SQL_BYTES: usize = 4 << 10;
/// The total length of the long texts that are parsed at one time.
const MAX_LONG_BYTES: usize = MAX_SQL_BYTES + MAX_SQL_BYTES / 4;

/// What a guard found in a statement that it accepted.
#[derive(Debug)]
pub struct ReadQuery {
    /// The tables and views that the statement names, without its own CTEs.
    pub tables: BTreeSet<TableName>,
    pub outline: Arc<Outline>,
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

/// Finds a no-break space, or a similar one, and returns an error with its offset. Databases read
/// such a space as a letter, so a pasted `GROUP BY a` would be an alias and give a wrong answer.
pub fn odd_space_in(unquoted_name: &str) -> Option<(Error, usize)> {
    let offset = unquoted_name.find(char::is_whitespace)?;
    let message = "the database would take this space for a part of a name";
    Some((ErrorCode::SyntaxError.because(message), offset))
}

/// Runs a parse that may be slow or deep on a thread of its own, away from the async threads.
///
/// At most two short and two long texts are parsed at a time, which bounds the memory for stacks and
/// trees. A short text never waits for a long one. The tree must be dropped inside `parse`, because
/// dropping it recurses too.
pub async fn parse_on_thread<T: Send + 'static>(
    sql: &str,
    parse: impl FnOnce(&str) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    static SHORT_TEXTS: Semaphore = Semaphore::const_new(2);
    static LONG_BYTES: Semaphore = Semaphore::const_new(MAX_LONG_BYTES);
    let permit = match sql.len() {
        ..=SHORT_SQL_BYTES => SHORT_TEXTS.acquire().await,
        long => LONG_BYTES.acquire_many(long.clamp(MAX_LONG_BYTES / 2, MAX_SQL_BYTES) as u32).await,
    };
    let sql = sql.to_owned();
    let (sender, verdict) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().name("guard".into()).stack_size(PARSER_STACK_BYTES);
    if thread.spawn(move || drop((sender.send(parse(&sql)), permit))).is_err() {
        return Err(ErrorCode::Busy.because("dq has no thread free to read the SQL").into());
    }
    // The sender is dropped if the parser panics, and what was not understood is refused.
    let unread = || ErrorCode::SyntaxError.because("dq cannot parse this statement").into();
    verdict.await.unwrap_or_else(|_| Err(unread()))
}
