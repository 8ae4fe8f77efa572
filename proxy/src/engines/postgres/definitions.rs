//! What a table or view consists of and draws on. `pg_catalog` shows that to every role.

use dq_api::query::Param;
use dq_api::{Error, TableName};

use super::Postgres;
use crate::engines::catalog::{Definition, MAX_DESCENDANTS};
use crate::query::{Deadline, Row, Statement};

pub const DEFINITIONS: &str = include_str!("definitions.sql");

pub fn params(names: &[TableName]) -> [Param; 2] {
    let pairs: Vec<_> = names.iter().map(|table| (&table.schema, &table.name)).collect();
    [serde_json::to_string(&pairs).ok(), Some((MAX_DESCENDANTS + 1).to_string())].map(Param::Value)
}

pub(super) async fn read(
    engine: &Postgres,
    names: &[TableName],
    deadline: Deadline,
) -> Result<Vec<Option<Definition>>, Error> {
    let mut definitions: Vec<_> = names.iter().map(|_| None).collect();
    let keep = |row: &Row| {
        let mut cells = row.cells().flatten();
        let slot = cells.next().and_then(|place| definitions.get_mut(place.parse::<usize>().ok()?));
        if let (Some(slot), Some(json)) = (slot, cells.next()) {
            *slot = serde_json::from_str(json).ok();
        }
        Ok(())
    };
    let statement = Statement { sql: DEFINITIONS, params: &params(names) };
    engine.read_own_with(&engine.masks.set_up(), statement, deadline, keep).await?;
    Ok(definitions)
}
