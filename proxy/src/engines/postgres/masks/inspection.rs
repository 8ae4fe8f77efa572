//! Compares a role's masks with the database, and prepares its transactions to use them.

use std::sync::{Arc, PoisonError, RwLock};

use dq_api::{Error, TableName};
use serde_json::json;

use super::path::Path;
use crate::config::ColumnRule;
use crate::engines::Finding;
use crate::engines::masks::{FoundColumn, Inspection};
use crate::engines::postgres::Postgres;
use crate::query::{Deadline, Row, Statement};

const COLUMNS: &str = include_str!("columns.sql");
const PATHS: &str = include_str!("paths.sql");
pub const OPAQUE: &str = include_str!("opaque.sql");

/// The name of the script's `search_path` view follows. The transaction keeps a lock on that view,
/// so the masks cannot be undone while a query runs.
const USE_VIEWS: &str = "SELECT pg_catalog.set_config('search_path', path, true) FROM";
/// A bitmap scan still uses the index, and returns the rows in the order of the table.
const AVOID_INDEX_ORDER: &str = "SET LOCAL enable_indexscan = off";
const AVOID_INDEX_ONLY_ORDER: &str = "SET LOCAL enable_indexonlyscan = off";

pub struct MaskState {
    pub rules: Vec<ColumnRule>,
    /// The statements that each transaction needs, as of the last inspection.
    set_up: RwLock<Arc<[String]>>,
}

impl MaskState {
    pub fn new(rules: Vec<ColumnRule>) -> Self {
        Self { rules, set_up: RwLock::default() }
    }

    /// Whether the role may read a view in place of a table of this name.
    pub fn may_replace(&self, table: &str) -> bool {
        let mut names = self.rules.iter().flat_map(|rule| rule.column.table_names());
        names.any(|name| name.to_lowercase() == table.to_lowercase())
    }

    pub fn avoids_index_scans(&self) -> bool {
        self.set_up().iter().any(|step| step == AVOID_INDEX_ORDER)
    }

    pub fn set_up(&self) -> Arc<[String]> {
        Arc::clone(&self.set_up.read().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Whether `sql` is the statement that fails once the masks have been undone.
pub fn is_search_path_step(sql: &str) -> bool {
    sql.starts_with(USE_VIEWS)
}

/// The warning for a row of [`OPAQUE`].
pub fn opaque_warning(kind: &str, objects: &str) -> Finding {
    Finding::warning(
        format!("dq cannot see into {kind}, which could give masked or hidden values: {objects}"),
        "read their definitions, and REVOKE those that do, from PUBLIC too",
    )
}

impl Postgres {
    /// Matches the role's rules with the database's columns.
    pub(super) async fn resolve_masks(&self, deadline: Deadline) -> Result<Inspection, Error> {
        let names = self.masks.rules.iter().flat_map(|rule| rule.column.table_names());
        let names: Vec<_> = names.flat_map(|name| [name.to_lowercase(), name]).collect();
        let mut candidates = Vec::new();
        let statement = Statement { sql: COLUMNS, params: &[json!(names).to_string().into()] };
        let keep = |row: &Row| {
            let [schema, table, name, spelled, view] = cells(row).map(String::from);
            let table = TableName { catalog: None, schema: Some(schema), name: table };
            candidates.push(FoundColumn { table, name, spelled, view });
            Ok(())
        };
        self.read_own(statement, deadline, keep).await?;
        Ok(Inspection::resolve(&self.masks.rules, &candidates))
    }

    pub async fn find_paths(&self, deadline: Deadline) -> Result<Inspection, Error> {
        let mut inspection = self.resolve_masks(deadline).await?;
        let columns = inspection.columns.iter().map(|it| {
            let FoundColumn { table: TableName { schema, name: table, .. }, name, .. } = &it.column;
            json!({ "schema": schema, "table": table, "column": name, "domain": it.domain })
        });
        let columns = serde_json::Value::from_iter(columns).to_string();
        let mut set_up = Vec::new();
        let keep = |row: &Row| {
            let [kind, origin, object, column, holder] = cells(row);
            match kind {
                "search_path" => set_up.push(format!("{USE_VIEWS} {object}")),
                "index" => set_up.push(AVOID_INDEX_ORDER.into()),
                "index_only" => set_up.push(AVOID_INDEX_ONLY_ORDER.into()),
                _ => {
                    let path = Path { kind, origin, object, column, holder };
                    inspection.copies.extend(path.copy());
                    inspection.findings.push(path.into());
                }
            }
            Ok(())
        };
        self.read_own(Statement { sql: PATHS, params: &[columns.into()] }, deadline, keep).await?;
        // A query that passed an earlier inspection may still start, and needs that one's set-up.
        if inspection.faults().next().is_none() {
            *self.masks.set_up.write().unwrap_or_else(PoisonError::into_inner) = set_up.into();
        }
        Ok(inspection)
    }
}

fn cells<const N: usize>(row: &Row) -> [&str; N] {
    let mut cells = row.cells();
    std::array::from_fn(|_| cells.next().flatten().unwrap_or_default())
}
