//! The SQL for `dq schema --values`. It takes the rows that arrive first, because `TABLESAMPLE`
//! needs a share of the table, and Trino's listing has no sizes to work that out from.

use dq_api::query::LogicalType;
use dq_api::schema::Table;
use dq_api::values::Sample;

use super::types;
use crate::engines::values::{CELL_CHARS, SampleQuery, needs_escape, quoted};

/// An array, a map or a row is selected whole, because not every one can be cast to text.
pub fn of(table: &Table) -> Sample {
    let query = SampleQuery::of(table, |column, value| match &*types::split(&column.type_name).0 {
        "varchar" | "varbinary" => format!("substr({value}, 1, {CELL_CHARS})"),
        "json" => format!("substr(json_format({value}), 1, {CELL_CHARS})"),
        _ => value.into(),
    });
    query.first_rows()
}

/// Trino converts text to no other type, so a literal names its type.
pub fn literal(cell: &str, logical_type: LogicalType) -> String {
    let type_name = match logical_type {
        LogicalType::Boolean => return cell.into(),
        LogicalType::Bytes => return format!("X'{}'", cell.trim_matches(['X', '\''])),
        LogicalType::Float { bits: 32 } => "real ",
        LogicalType::Float { .. } => "double ",
        LogicalType::Date => "date ",
        LogicalType::Time { .. } => "time ",
        LogicalType::Timestamp { .. } => "timestamp ",
        LogicalType::Uuid => "uuid ",
        _ if cell.contains(needs_escape) => {
            let escape = |character: char| match character == '\\' || needs_escape(character) {
                true => format!(r"\{:04X}", u32::from(character)),
                false => character.into(),
            };
            return format!("U&{}", quoted(&cell.chars().map(escape).collect::<String>()));
        }
        _ => "",
    };
    format!("{type_name}{}", quoted(cell))
}
