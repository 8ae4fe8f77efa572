//! Learns from MySQL what a placeholder is compared with. It reports a type for each placeholder
//! when it prepares a statement.

use std::collections::BTreeSet;

use super::value::Target;
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::SessionError;
use crate::engines::mysql::field::Field;
use crate::engines::mysql::guard::{lexemes, text_literal};

pub async fn targets(
    connection: &mut Connection,
    sql: &str,
    fields: &[Field],
) -> Result<Vec<Target>, SessionError> {
    let is_double = |field: &Field| ["float", "double"].contains(&&*field.column.type_name);
    let may_be_float = fields.iter().any(is_double) && names_float_column(connection, sql).await?;
    let target = |field: &Field| match field.column.type_name.as_str() {
        "bit" | "decimal" => Target::Exact,
        "json" => Target::Json,
        _ if field.is_integer() => Target::Exact,
        _ if field.is_bytes() => Target::Bytes,
        _ if may_be_float && is_double(field) => Target::MaybeFloat,
        _ => Target::Text,
    };
    Ok(fields.iter().map(target).collect())
}

async fn names_float_column(connection: &mut Connection, sql: &str) -> Result<bool, SessionError> {
    let names = lexemes(sql).into_iter().filter(|lexeme| lexeme.is_name());
    let names: BTreeSet<_> = names.map(|name| text_literal(&name.unquoted())).collect();
    let names = Vec::from_iter(names).join(", ");
    let sql = format!(
        "SELECT 1 FROM information_schema.columns WHERE data_type = 'float'
         AND table_name IN ({names}) AND column_name IN ({names}) LIMIT 1"
    );
    // An error, such as for a name that the catalog cannot hold, leaves the doubt.
    match connection.fetch::<0>(&sql).await {
        Err(SessionError::Server(_)) => Ok(true),
        rows => Ok(!rows?.is_empty()),
    }
}
