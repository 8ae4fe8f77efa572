//! The guard for Trino.
//!
//! It needs no syntax tree. A Trino statement that starts as a query cannot hold a write, so what is
//! left to check is the tables and table functions that it names. Other syntax is left to Trino.

mod lexer;
mod outline;
mod tables;
#[cfg(test)]
mod tests;
mod words;

use dq_api::TableName;

pub use self::lexer::lexemes;
use self::tables::Found;
pub use self::words::{quote_name, text_literal};
use super::address::Home;
use crate::engines::shared::error::SEE_SCHEMA;
use crate::sql::{self, Lexeme, Objection, ReadQuery, Refusal};

/// Other table functions, such as a connector's `system.query`, go past Trino's access rules.
const TABLE_FUNCTIONS: &[&str] = &["sequence", "exclude_columns"];

pub fn vet(sql: &str, home: &Home) -> Result<ReadQuery, Refusal> {
    let lexemes = lexemes(sql);
    let statement = check_preamble(&lexemes).and_then(|()| sql::one_query(&lexemes));
    let statement = statement.map_err(|objection| {
        let mentioned = sql::mentioned_tables(&lexemes).into_iter();
        objection.refuse(sql, mentioned.map(|it| it.to_string().to_lowercase().into()).collect())
    })?;
    let found = tables::find(statement);
    let tables = found.tables.iter().map(|(table, _)| table.clone()).collect();
    match check_names(&found, home) {
        Ok(()) => Ok(ReadQuery { tables, outline: outline::of(statement, &found.tables).into() }),
        Err(objection) => Err(objection.refuse(sql, tables)),
    }
}

/// Whether `sql` names the catalog and the schema of each of its tables.
pub fn names_tables_in_full(sql: &str) -> bool {
    tables::find(&lexemes(sql)).tables.iter().all(|(table, _)| table.catalog.is_some())
}

/// Refuses WITH FUNCTION and WITH SESSION. A CTE can have either name, but then AS or `(` follows.
fn check_preamble(lexemes: &[Lexeme]) -> Result<(), Objection> {
    for [with, word, next] in lexemes.array_windows() {
        let (message, hint) = match word {
            _ if !with.is("WITH") || next.is_any(&["AS", "("]) => continue,
            _ if word.is("FUNCTION") => {
                ("WITH FUNCTION defines a program", "write its expression in the query itself")
            }
            _ if word.is("SESSION") => ("WITH SESSION can lift dq's limits", "leave it out"),
            _ => continue,
        };
        return Err(Objection::unsafe_at(with.at, message, hint));
    }
    Ok(())
}

fn check_names(Found { tables, functions }: &Found, home: &Home) -> Result<(), Objection> {
    let is_allowed = |function: &TableName| {
        (function.schema.is_none() || is_in(function, "system", "builtin"))
            && TABLE_FUNCTIONS.contains(&&*function.name)
    };
    if let Some((function, at)) = functions.iter().find(|(function, _)| !is_allowed(function)) {
        let message = format!("dq does not run the table function {function}");
        let hint =
            format!("query the table itself; only {} are allowed", TABLE_FUNCTIONS.join(" and "));
        return Err(Objection::unsafe_at(*at, message, &hint));
    }
    match tables.iter().find(|(table, _)| is_in(&home.complete(table), "system", "runtime")) {
        Some((table, at)) => {
            let message = format!("{table} is among the views of other callers' statements");
            Err(Objection::unsafe_at(*at, message, SEE_SCHEMA))
        }
        None => Ok(()),
    }
}

fn is_in(name: &TableName, catalog: &str, schema: &str) -> bool {
    name.catalog.as_deref() == Some(catalog) && name.schema.as_deref() == Some(schema)
}
