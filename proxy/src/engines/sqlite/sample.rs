//! The SQL for `dq schema --values`.

use dq_api::query::LogicalType;
use dq_api::schema::Table;
use dq_api::values::Sample;

use super::protocol::RoleAccess;
use crate::engines::values::{CELL_CHARS, KEYS_MARK, Key, SampleQuery, needs_escape, quoted};

/// The SQL for the keys of JSON is long, so a wider table does without it.
const MAX_COLUMNS_FOR_KEYS: usize = 200;
const ROWID: &str = "_rowid_";

pub fn of(table: &Table, access: &RoleAccess) -> Sample {
    let lists_keys = table.columns.len() <= MAX_COLUMNS_FOR_KEYS;
    let query = SampleQuery::of(table, |column, value| {
        let may_be_json = lists_keys && column.mask.is_none() && !column.type_name.contains("int");
        cell(value, may_be_json)
    });
    let has_masks = table.columns.iter().any(|column| column.mask.is_some());
    // A table without a primary key has a rowid, but the role may be denied that along with a column.
    let has_rowid = table.primary_key.is_empty()
        && table.rows.is_some()
        && (access.hidden_columns.is_empty() && !has_masks)
        && table.columns.iter().all(|column| column.name != ROWID);
    let rowid = has_rowid.then(|| Key { columns: vec![ROWID], is_integer: true });
    // The view of a masked table may be barred from every index, which leaves only the rowid.
    let is_rowid = |key: &Key<'_>| {
        table.columns.iter().any(|it| key.columns == [&it.name] && it.type_name == "integer")
    };
    let key = query.key().filter(|key| !has_masks || is_rowid(key)).or(rowid);
    // Only a table that was too large to count lacks an estimate.
    match key.filter(|_| table.rows.is_none() || query.rows_if_large().is_some()) {
        Some(key) => query.by_key(&key),
        None => query.first_rows(),
    }
}

/// Any column can hold any value, whatever its declared type.
fn cell(value: &str, may_be_json: bool) -> String {
    let keys = format!(
        " WHEN substr({value}, 1, 1) = '{{' AND json_valid({value}) THEN substr('{KEYS_MARK}' || \
         (SELECT json_group_array(j.key) FROM json_each({value}) j), 1, {CELL_CHARS})"
    );
    format!(
        "CASE WHEN octet_length({value}) <= {CELL_CHARS} THEN {value}{} \
         ELSE substr({value}, 1, {CELL_CHARS}) END",
        if may_be_json { &keys } else { "" }
    )
}

pub fn literal(cell: &str, logical_type: LogicalType) -> String {
    let hex = cell.strip_prefix("X'").map(|rest| rest.trim_end_matches('\''));
    match (logical_type, hex) {
        (LogicalType::Bytes, Some(hex)) if hex.bytes().all(|it| it.is_ascii_hexdigit()) => {
            format!("X'{hex}'")
        }
        // A column with blobs can hold numbers too.
        (LogicalType::Bytes, _) if cell.parse().is_ok_and(f64::is_finite) => cell.into(),
        (LogicalType::Float { .. }, _) if cell.ends_with("Inf") => cell.replace("Inf", "9e999"),
        _ => {
            let escape = |character: char| match needs_escape(character) {
                true => format!("'||char({})||'", u32::from(character)),
                false => character.into(),
            };
            quoted(cell).chars().map(escape).collect::<String>().replace(")||''||char(", ",")
        }
    }
}
