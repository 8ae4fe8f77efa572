//! What a role may read. It comes from `pg_catalog`, because `information_schema` hides foreign
//! keys from a role that can only read, and has no materialized views.

use dq_api::schema::Table;
use dq_api::{Error, TableName};

use super::Postgres;
use super::request::Purpose;
use crate::engines::catalog::Relations;
use crate::engines::shared::error::unavailable;
use crate::query::{Job, Row, Statement};

const RELATIONS: Statement = Statement { sql: include_str!("relations.sql"), params: &[] };

pub(super) async fn read(engine: &Postgres, job: Job<'_>) -> Result<Relations, Error> {
    let mut relations = Relations::default();
    let unreadable = || unavailable("dq cannot read the database's catalog");
    let keep = |row: &Row| relations.push(table(row).ok_or_else(unreadable)?);
    engine.for_each_row(job, Purpose::ReadCatalog, RELATIONS, keep).await?;
    Ok(relations.sorted_by_name())
}

fn table(row: &Row) -> Option<Table> {
    let mut cells = row.cells().flatten();
    let full_name = TableName { schema: Some(cells.next()?.into()), name: cells.next()?.into() };
    Some(Table { full_name, ..serde_json::from_str(cells.next()?).ok()? })
}
