//! The SQL for `dq schema --values`.

use dq_api::query::LogicalType;
use dq_api::schema::{Table, TableColumn, TableKind};
use dq_api::values::Sample;

use super::Postgres;
use crate::engines::values::{
    CELL_CHARS, KEYS_MARK, LARGE_MARK, SampleQuery, needs_escape, quoted,
};

#[rustfmt::skip]
const SHORT_TYPES: &[&str] = &[
    "smallint", "integer", "bigint", "numeric", "real", "double", "boolean", "date", "time",
    "timestamp", "interval", "uuid",
];
/// A value that takes more on disk is not unpacked, unless the server can unpack only its start.
const MAX_STORED_BYTES: usize = 200_000;
/// The SQL for a JSON column is long, so a wider table does without it.
const MAX_COLUMNS_FOR_KEYS: usize = 200;
const GUESSED_RANGES: u64 = 20;

impl Postgres {
    pub(super) fn sample_of(&self, table: &Table) -> Sample {
        let lists_keys = table.columns.len() <= MAX_COLUMNS_FOR_KEYS;
        let query = SampleQuery::of(table, |column, value| cell(column, value, lists_keys));
        // A table with row security has no estimate, because that would count the hidden rows.
        let rows = query.rows_if_large().filter(|_| table.kind != TableKind::ForeignTable);
        let Some(rows) = rows else { return query.first_rows() };
        let is_view = self.masks.may_replace(&table.full_name.name);
        // The planner prices a lookup for each row far above a scan.
        let key = query.key().filter(|_| self.max_cost.is_none());
        let avoids_indexes = self.masks.avoids_index_scans();
        match key {
            Some(key) if !avoids_indexes && is_view => query.by_key(&key),
            Some(key) if !avoids_indexes && key.is_integer && table.kind == TableKind::Table => {
                query.by_key(&key)
            }
            Some(key) if key.is_integer && is_view => by_guess(&query, table, key.columns[0], rows),
            _ if is_view => query.first_rows(),
            _ => by_pages(&query, table, rows),
        }
    }
}

/// Takes random pages. If those are empty, as when the estimate is stale, it takes the first rows.
fn by_pages(query: &SampleQuery<'_>, table: &Table, rows: u64) -> Sample {
    // It aims below the limit, which would otherwise cut off the table's last pages.
    let percent = 80.0 * query.max_rows as f64 / rows as f64;
    let pages = format!("TABLESAMPLE SYSTEM ({percent:.9}) REPEATABLE (0)");
    let otherwise = format!("WHERE NOT EXISTS (SELECT 1 FROM {} {pages})", table.name);
    one_then_other(query, table, &pages, &otherwise)
}

/// Each of the two clauses follows the table's name.
fn one_then_other(query: &SampleQuery<'_>, table: &Table, one: &str, other: &str) -> Sample {
    let names: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
    let rows = format!("SELECT {} FROM {}", names.join(", "), table.name);
    query.finish(&format!("{} FROM ({rows} {one} UNION ALL {rows} {other}) t", query.select()))
}

/// With only bitmap scans, the key's bounds cannot be found quickly. This guesses that the key
/// counts the rows, and fills the sample from the first rows as far as that is wrong.
fn by_guess(query: &SampleQuery<'_>, table: &Table, key: &str, rows: u64) -> Sample {
    let length = query.max_rows / GUESSED_RANGES;
    let range = |step: u64| {
        let end = rows / GUESSED_RANGES * step;
        format!("{key} BETWEEN {} AND {end}", (end + 1).saturating_sub(length))
    };
    let ranges = (1..=GUESSED_RANGES).map(range).collect::<Vec<_>>().join(" OR ");
    one_then_other(query, table, &format!("WHERE {ranges}"), &format!("WHERE NOT ({ranges})"))
}

fn cell(column: &TableColumn, value: &str, lists_keys: bool) -> String {
    let base = column.type_detail.as_deref().and_then(|it| it.strip_prefix("domain over "));
    let first_word = base.unwrap_or(&column.type_name).split([' ', '(']).next().unwrap_or_default();
    let is_array = column.type_name.ends_with("[]") || base.is_some_and(|it| it.contains("[]"));
    let start = format!("substr({value}::text, 1, {CELL_CHARS})");
    let keys = match first_word {
        _ if is_array => String::new(),
        name if SHORT_TYPES.contains(&name) => return value.into(),
        "text" | "character" => return start,
        "bytea" => return format!("substr({value}, 1, {CELL_CHARS})"),
        json @ ("json" | "jsonb") if lists_keys => {
            // `json` accepts escapes that its functions then refuse.
            let is_valid = format!(r" AND {value}::text !~* '\\u(0000|d[89a-f])'");
            // The padding makes the server send slow rows sooner, so that dq can stop in time.
            format!(
                " WHEN {json}_typeof({value}) = 'object' AND length({value}::text) > {CELL_CHARS}{} \
                 THEN rpad('{KEYS_MARK}' || to_json(ARRAY(SELECT {json}_object_keys({value}))), \
                 {CELL_CHARS})",
                if json == "json" { &is_valid } else { "" }
            )
        }
        _ => String::new(),
    };
    format!(
        "CASE WHEN pg_column_size({value}) > {MAX_STORED_BYTES} THEN '{LARGE_MARK}'{keys} \
         ELSE {start} END"
    )
}

/// The server gives a string the type of what it is compared with, which keeps a `real` exact.
pub fn literal(cell: &str, _: LogicalType) -> String {
    if !cell.contains(needs_escape) {
        return quoted(cell);
    }
    let escape = |character: char| match character {
        '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ if needs_escape(character) => format!(r"\u{:04X}", u32::from(character)),
        _ => character.into(),
    };
    format!("E{}", quoted(&cell.chars().map(escape).collect::<String>()))
}
