//! The guard for PostgreSQL: one SELECT, VALUES or TABLE, which calls nothing that may have effects.
//!
//! It works in two steps, so that the source is asked about functions only when that matters:
//! [`read`] judges what the text alone shows, and [`Reading::judge`] the functions that it calls.

mod bounds;
mod calls;
mod functions;
mod kinds;
mod names;
mod shape;
mod tables;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;

use dq_api::{Error, ErrorCode, TableName};
use squawk_lexer::TokenKind;

use self::bounds::Effort;
use self::calls::Call;
pub use self::functions::{Function, Functions};
use self::tree::Tree;
use crate::sql::{ReadQuery, Refusal, odd_space_in, parse_on_thread};

/// A statement that is a read, unless one of its calls is unsafe.
#[derive(Debug)]
pub struct Reading {
    tables: BTreeSet<TableName>,
    calls: Vec<Call>,
}

pub async fn read(sql: &str) -> Result<Reading, Refusal> {
    match bounds::measure(sql)? {
        // The parser asserts what it expects, and what it cannot read is refused.
        Effort::Slight => std::panic::catch_unwind(|| parse(sql)).unwrap_or_else(|_| {
            Err(ErrorCode::SyntaxError.because("dq cannot parse this statement").into())
        }),
        Effort::Great => parse_on_thread(sql, parse).await,
    }
}

fn parse(sql: &str) -> Result<Reading, Refusal> {
    let tree = Tree::parse(sql);
    let mentions = tables::mentions(&tree);
    let calls = shape::check(&tree)
        .and_then(|()| tables::check(sql, &mentions))
        .and_then(|()| check_spaces(sql))
        .and_then(|()| calls::find(&tree));
    let tables = mentions.into_iter().map(|mention| mention.table).collect();
    match calls {
        Ok(calls) => Ok(Reading { tables, calls }),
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

impl Reading {
    pub fn may_call_functions(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Whether it calls a function that may have been created since `functions` was read.
    pub fn calls_beyond(&self, functions: &Functions) -> bool {
        self.calls.iter().any(|call| call.needs_a_function() && !functions.has(&call.name))
    }

    /// `sql` is the text that was read.
    pub fn judge(self, sql: &str, functions: &Functions) -> Result<ReadQuery, Refusal> {
        let unsafe_call = |call: &Call| Some(functions.objection(call)?.at(sql, call.offset));
        match self.calls.iter().find_map(unsafe_call) {
            None => Ok(ReadQuery { tables: self.tables }),
            Some(error) => Err(self.refuse(error)),
        }
    }

    pub fn refuse(self, error: Error) -> Refusal {
        Refusal { error, tables: self.tables }
    }
}
