//! The guard for PostgreSQL: one SELECT, VALUES or TABLE, which calls nothing that may have effects.
//!
//! It works in two steps, so that the source is asked about functions only when that matters:
//! [`parse`] checks the text alone, and [`ParsedQuery::check_calls`] checks the called functions.

mod bounds;
mod calls;
mod functions;
mod kinds;
mod known_functions;
mod names;
mod outline;
mod recent;
mod shape;
mod tables;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;
use std::sync::Arc;

use dq_api::{Error, ErrorCode, TableName};
use squawk_lexer::TokenKind;

use self::bounds::ParseMode;
use self::calls::Call;
pub use self::functions::{Function, Functions};
pub use self::known_functions::why_always_refused;
pub use self::recent::RecentQueries;
use self::tree::Tree;
use crate::sql::outline::Outline;
use crate::sql::{ReadQuery, Refusal, odd_space_in, parse_on_thread};

/// A statement that is a read, unless one of its calls is unsafe.
#[derive(Debug)]
pub struct ParsedQuery {
    tables: BTreeSet<TableName>,
    calls: Vec<Call>,
    outline: Arc<Outline>,
}

pub async fn parse(sql: &str) -> Result<ParsedQuery, Refusal> {
    match bounds::measure(sql)? {
        // The parser can panic on input that it does not expect. Such input is refused.
        ParseMode::Inline => std::panic::catch_unwind(|| parse_now(sql)).unwrap_or_else(|_| {
            Err(ErrorCode::SyntaxError.because("dq cannot parse this statement").into())
        }),
        ParseMode::OnThread => parse_on_thread(sql, parse_now).await,
    }
}

fn parse_now(sql: &str) -> Result<ParsedQuery, Refusal> {
    let tree = Tree::parse(sql);
    let references = tables::references(&tree);
    let calls = shape::check(&tree)
        .and_then(|()| tables::check(sql, &references))
        .and_then(|()| check_spaces(sql))
        .and_then(|()| calls::find(&tree));
    let places: Vec<_> = references.into_iter().map(|it| (it.table, it.offset)).collect();
    let tables = places.iter().map(|(table, _)| table.clone()).collect();
    match calls {
        Ok(calls) => {
            Ok(ParsedQuery { tables, calls, outline: outline::read(&tree, &places).into() })
        }
        Err(error) => Err(Refusal { error, tables }),
    }
}

fn check_spaces(sql: &str) -> Result<(), Error> {
    if sql.is_ascii() {
        return Ok(());
    }
    let mut end = 0;
    for token in squawk_lexer::tokenize(sql) {
        let start = end;
        end += token.len as usize;
        let name = sql.get(start..end).filter(|_| token.kind == TokenKind::Ident);
        if let Some((error, offset)) = name.and_then(odd_space_in) {
            return Err(error.at(sql, start + offset));
        }
    }
    Ok(())
}

impl ParsedQuery {
    pub fn may_call_functions(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Whether the query calls a function that may have been created since `functions` was read.
    pub fn calls_unknown_function(&self, functions: &Functions) -> bool {
        self.calls.iter().any(|call| call.needs_a_function() && !functions.has(&call.name))
    }

    /// `sql` is the text that was parsed.
    pub fn check_calls(&self, sql: &str, functions: &Functions) -> Result<ReadQuery, Refusal> {
        let unsafe_call = |call: &Call| Some(functions.refusal(call)?.at(sql, call.offset));
        if let Some(error) = self.calls.iter().find_map(unsafe_call) {
            return Err(self.refuse(error));
        }
        let mut outline = Arc::clone(&self.outline);
        self.calls.iter().for_each(|call| functions.add_to_outline(call, &mut outline));
        Ok(ReadQuery { tables: self.tables.clone(), outline })
    }

    pub fn refuse(&self, error: Error) -> Refusal {
        Refusal { error, tables: self.tables.clone() }
    }
}
