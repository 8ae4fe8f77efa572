//! The planner's view of a query, in few lines.

use dq_api::Error;
use dq_api::text::shorten;

use super::Rows;
use crate::engines::Row;

const MAX_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 400;

/// MariaDB gives a table, and MySQL a tree in one cell.
pub fn verb(is_mariadb: bool) -> &'static str {
    if is_mariadb { "EXPLAIN " } else { "EXPLAIN FORMAT=TREE " }
}

pub async fn read(mut rows: Rows) -> Result<Vec<String>, Error> {
    let names: Vec<_> = rows.columns().iter().map(|column| column.name.clone()).collect();
    let mut lines = Vec::new();
    while let Some(row) = rows.next().await? {
        match names.len() {
            1 => lines.extend(row.cells().flatten().flat_map(str::lines).map(branch)),
            _ => lines.push(step(&names, row)),
        }
    }
    let left_out = lines.len().saturating_sub(MAX_LINES);
    let kept = lines.iter().take(MAX_LINES).map(|line| shorten(line, MAX_LINE_BYTES).into_owned());
    Ok(kept.chain((left_out > 0).then(|| format!("… {left_out} more lines"))).collect())
}

/// With half the server's indent.
fn branch(line: &str) -> String {
    let text = line.trim_start();
    " ".repeat((line.len() - text.len()) / 2) + &text.replacen("  (cost=", " (cost=", 1)
}

/// Such as `1 SIMPLE orders: full scan (rows=5) Using where`.
fn step(names: &[String], row: &Row) -> String {
    let cell = |wanted: &str| {
        let found = names.iter().zip(row.cells()).find(|(name, _)| *name == wanted);
        found.and_then(|(_, cell)| cell).filter(|cell| !cell.is_empty())
    };
    let part = |before: &str, name, after: &str| {
        cell(name).map(|text| format!("{before}{text}{after}")).unwrap_or_default()
    };
    let access = match cell("type") {
        Some("ALL") => " full scan".into(),
        Some("index") => " full index scan".into(),
        _ => part(" ", "type", ""),
    };
    let parts = [
        part("", "id", " "),
        part("", "select_type", ""),
        part(" ", "table", ":"),
        access,
        part(" using ", "key", ""),
        part(" by ", "ref", ""),
        part(" (rows=", "rows", ")"),
        part(" ", "Extra", ""),
    ];
    parts.concat()
}
