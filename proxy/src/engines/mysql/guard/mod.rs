//! The guard for MySQL and MariaDB.

mod calls;
mod lexer;
mod nodes;
mod outline;
#[cfg(test)]
mod tests;
mod words;

use std::sync::Arc;

use dq_api::{Error, TableName};
use sqlparser::dialect::{Dialect, MySqlDialect};
use sqlparser::tokenizer::TokenWithSpan;

use self::calls::Call;
pub use self::calls::{Functions, why_always_refused};
pub use self::words::{quote_name, text_literal};
use crate::sql::outline::NameRules;
use crate::sql::{
    self, CteScope, Cursor, Grammar, Kind, Lexeme, Objection, ReadQuery, Refusal, may_be_same,
};

/// The tables that show other sessions' statements, variables and locked rows, by database. An
/// empty list means every table of the database.
#[rustfmt::skip]
const OTHER_SESSIONS: &[(&str, &[&str])] = &[
    ("information_schema", &["processlist", "innodb_trx", "innodb_locks", "query_cache_info"]),
    ("mysql", &["general_log", "slow_log"]),
    ("performance_schema", &[]),
    ("sys", &[]),
];

/// A statement that is one read, provided that its function calls turn out to be allowed.
pub struct ParsedQuery {
    query: ReadQuery,
    calls: Vec<Call>,
}

/// `database` is the one in which the statement will run.
pub fn parse(sql: &str, database: Option<&str>) -> Result<ParsedQuery, Refusal> {
    let (query, calls) = sql::vet_and_collect(&MySql { database }, sql, calls::find)?;
    Ok(ParsedQuery { query, calls })
}

/// What `look` makes of the statement's tables. `None` if the statement is not one read.
pub fn inspect<T>(
    sql: &str,
    database: Option<&str>,
    look: impl FnOnce(&sql::Reading) -> T,
) -> Option<T> {
    let read = sql::vet_and_collect(&MySql { database }, sql, |_, reading| Ok(look(reading)));
    read.ok().map(|(_, found)| found)
}

pub fn lexemes(sql: &str) -> Vec<Lexeme<'_>> {
    sql::split(sql, lexer::scan)
}

impl ParsedQuery {
    pub fn may_call_functions(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn check_calls(mut self, sql: &str, functions: &Functions) -> Result<ReadQuery, Refusal> {
        Arc::make_mut(&mut self.query.outline).calls_opaque_function =
            self.calls.iter().any(|it| functions.allows(it));
        let refusal = |call: &Call| Some(functions.refusal(call)?.at(sql, call.at));
        match self.calls.iter().find_map(refusal) {
            Some(error) => Err(self.refuse(error)),
            None => Ok(self.query),
        }
    }

    pub fn refuse(self, error: Error) -> Refusal {
        Refusal { error, tables: self.query.tables }
    }
}

struct MySql<'a> {
    database: Option<&'a str>,
}

impl MySql<'_> {
    fn shows_other_sessions(&self, table: &TableName) -> bool {
        let database = table.schema.as_deref().or(self.database).unwrap_or_default();
        OTHER_SESSIONS.iter().any(|(name, tables)| {
            may_be_same(name, database)
                && (tables.is_empty() || tables.iter().any(|name| may_be_same(name, &table.name)))
        })
    }
}

impl Grammar for MySql<'_> {
    const PARSER: &'static dyn Dialect = &MySqlDialect {};
    const CTE_SCOPE: CteScope = CteScope::Onward;
    #[rustfmt::skip]
    const NAME_RULES: &'static NameRules = &NameRules {
        having_skips_tables: true,
        select_options: &[
            "DISTINCTROW", "UNIQUE", "HIGH_PRIORITY", "STRAIGHT_JOIN", "SQL_SMALL_RESULT", "SQL_BIG_RESULT",
            "SQL_BUFFER_RESULT", "SQL_CACHE", "SQL_NO_CACHE", "SQL_CALC_FOUND_ROWS",
        ],
        ..NameRules::STANDARD
    };
    /// About 4,000 subqueries, or 10,000 tables.
    const MAX_TOKENS: usize = 20_000;

    fn scan(cursor: &mut Cursor, previous: Option<&Lexeme>) -> Option<Kind> {
        lexer::scan(cursor, previous)
    }

    fn tokens(lexemes: &[Lexeme]) -> Vec<TokenWithSpan> {
        outline::of(lexemes)
    }

    fn check(&self, _: &[Lexeme], reading: &sql::Reading) -> Result<(), Objection> {
        match reading.tables.iter().find(|(table, _)| self.shows_other_sessions(table)) {
            Some((table, at)) => {
                let message = format!("{table} is among the views of other callers' statements");
                Err(Objection::unsafe_at(*at, message, "`dq schema` lists what you may read"))
            }
            None => Ok(()),
        }
    }
}
