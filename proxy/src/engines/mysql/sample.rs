//! The SQL for `dq schema --values`.

use dq_api::query::LogicalType;
use dq_api::schema::{Table, TableColumn};
use dq_api::values::Sample;

use super::guard::text_literal;
use crate::engines::values::{CELL_CHARS, KEYS_MARK, SampleQuery, needs_escape, quoted};

#[rustfmt::skip]
const SHORT_TYPES: &[&str] = &[
    "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "float", "double", "bit", "date",
    "time", "datetime", "timestamp", "year", "char", "binary", "enum", "set", "uuid", "inet4", "inet6",
];
#[rustfmt::skip]
const SHAPES: &[&str] = &[
    "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
    "geometrycollection", "geomcollection",
];
/// The SQL for a JSON column is long, so a wider table does without it.
const MAX_COLUMNS_FOR_KEYS: usize = 200;

pub fn of(table: &Table) -> Sample {
    let lists_keys = table.columns.len() <= MAX_COLUMNS_FOR_KEYS;
    let query = SampleQuery::of(table, |column, value| cell(column, value, lists_keys));
    match query.rows_if_large().and(query.key()) {
        Some(key) => query.by_key(&key),
        None => query.first_rows(),
    }
}

fn cell(column: &TableColumn, value: &str, lists_keys: bool) -> String {
    let start = |value: &str| format!("LEFT({value}, {CELL_CHARS})");
    match column.type_name.split([' ', '(']).next().unwrap_or_default() {
        name if SHORT_TYPES.contains(&name) => value.into(),
        name if SHAPES.contains(&name) => start(&format!("ST_AsText({value})")),
        "vector" => start(&format!("CAST({value} AS BINARY)")),
        // MariaDB's JSON is a LONGTEXT. The padding makes the server send slow rows sooner, so that
        // dq can stop in time.
        "json" | "longtext" | "mediumtext" | "text" if lists_keys => format!(
            "COALESCE(CASE WHEN LENGTH({value}) > {CELL_CHARS} AND LEFT({value}, 1) = '{{' \
             AND JSON_VALID({value}) THEN RPAD(CONCAT('{KEYS_MARK}', \
             CONVERT(JSON_KEYS({value}) USING utf8mb4)), {CELL_CHARS}, ' ') END, \
             CONVERT({} USING utf8mb4))",
            start(value)
        ),
        _ => start(value),
    }
}

pub fn literal(cell: &str, logical_type: LogicalType) -> String {
    match logical_type {
        LogicalType::Bytes if cell == "0x" => "X''".into(),
        LogicalType::Bytes | LogicalType::Float { .. } => cell.into(),
        _ if cell.contains(|it| needs_escape(it) && !"\n\r\t".contains(it)) => text_literal(cell),
        _ => {
            let escapes = [('\\', r"\\"), ('\n', r"\n"), ('\r', r"\r"), ('\t', r"\t")];
            escapes
                .into_iter()
                .fold(quoted(cell), |text, (plain, escape)| text.replace(plain, escape))
        }
    }
}
