//! Turns the output of EXPLAIN into a few short lines.

use dq_api::Error;

use super::rows::Rows;
use crate::engines::shared::plan::Plan;
use crate::query::{Row, RowSource};

/// The text that goes before the query. MariaDB replies with a table, and MySQL with a tree in one
/// cell.
pub fn prefix(is_mariadb: bool) -> &'static str {
    if is_mariadb { "EXPLAIN " } else { "EXPLAIN FORMAT=TREE " }
}

pub async fn read(mut rows: Rows) -> Result<Plan, Error> {
    let names: Vec<_> = rows.columns().iter().map(|column| column.name.clone()).collect();
    let (mut plan, mut row) = (Plan::default(), Row::default());
    while rows.read(&mut row).await? {
        match names.len() {
            1 => row
                .cells()
                .flatten()
                .flat_map(str::lines)
                .for_each(|it| push_tree_line(it, &mut plan)),
            _ => plan.push(0, &format_table_row(&names, &row), ""),
        }
        row.clear();
    }
    Ok(plan)
}

/// Adds a line of MySQL's tree, with half of the server's indent.
fn push_tree_line(line: &str, plan: &mut Plan) {
    let text = line.trim_start();
    plan.push((line.len() - text.len()) / 2, &text.replacen("  (cost=", " (cost=", 1), "");
}

/// Formats a row of MariaDB's table, as in `1 SIMPLE orders: full scan (rows=5) Using where`.
fn format_table_row(names: &[String], row: &Row) -> String {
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
