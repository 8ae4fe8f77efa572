//! What a role may read. It comes from `pg_catalog`, because `information_schema` hides foreign
//! keys from a role that can only read, and has no materialized views.

use dq_api::schema::Table;
use dq_api::{Error, TableName};

use super::Engine;
use super::request::Purpose;
use crate::engines::net::unavailable;
use crate::engines::{Job, Row, Statement};

const TABLES: Statement = Statement { sql: include_str!("tables.sql"), params: &[] };

pub async fn read(engine: &Engine, job: &Job) -> Result<Vec<Table>, Error> {
    let mut tables = Vec::new();
    engine.for_each_row(job, Purpose::ReadCatalog, TABLES, |row| tables.push(table(row))).await?;
    let tables: Option<Vec<_>> = tables.into_iter().collect();
    let mut tables = tables.ok_or_else(|| unavailable("dq cannot read the database's catalog"))?;
    tables.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tables)
}

fn table(row: &Row) -> Option<Table> {
    let mut cells = row.cells().flatten();
    let full_name = TableName { schema: Some(cells.next()?.into()), name: cells.next()?.into() };
    Some(Table { full_name, ..serde_json::from_str(cells.next()?).ok()? })
}
