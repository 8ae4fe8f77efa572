//! Helps an agent find its way: hints for errors, and the part of the schema that it asked for.

use dq_api::Error;
use dq_api::query::Dialect;
use dq_api::schema::{SchemaRequest, Table};

/// Improves an error, from the guard or the database, by what its SQL alone shows.
pub fn from_text(error: Error, dialect: Dialect, sql: &str) -> Error {
    error
}

/// Whether the database's error is about a name, so that the schema is worth reading for a hint.
pub fn needs_schema(error: &Error, dialect: Dialect) -> bool {
    false
}

/// Suggests the nearest of the names in `visible`, which is all that the role may read.
pub fn from_schema(
    error: Error,
    dialect: Dialect,
    query: &crate::guard::ReadQuery,
    visible: &[Table],
) -> Error {
    error
}

/// The tables of `visible` that `request` asks for, with `referenced_by` filled in.
pub fn select_tables(visible: Vec<Table>, request: &SchemaRequest) -> Result<Vec<Table>, Error> {
    Ok(visible)
}
