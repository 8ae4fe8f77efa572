//! Reads and writes Trino's names and text literals.

use crate::sql::Lexeme;

#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "alter", "and", "as", "auto", "between", "by", "case", "cast", "constraint", "create", "cross",
    "cube", "current_catalog", "current_date", "current_path", "current_role", "current_schema",
    "current_time", "current_timestamp", "current_user", "deallocate", "delete", "describe",
    "distinct", "drop", "else", "end", "escape", "except", "execute", "exists", "extract", "false",
    "for", "from", "full", "group", "grouping", "having", "in", "inner", "insert", "intersect",
    "into", "is", "join", "json_array", "json_exists", "json_object", "json_query", "json_table",
    "json_value", "left", "like", "listagg", "localtime", "localtimestamp", "natural", "normalize",
    "not", "null", "on", "or", "order", "outer", "prepare", "recursive", "right", "rollup", "select",
    "skip", "table", "then", "trim", "true", "uescape", "union", "unnest", "using", "values", "when",
    "where", "with",
];

/// Trino puts every name in lower case, even one in quotes.
pub fn name_of(lexeme: &Lexeme) -> String {
    lexeme.unquoted().to_lowercase()
}

/// The name as a query must spell it.
pub fn quote_name(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !RESERVED.contains(&name);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub fn text_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
