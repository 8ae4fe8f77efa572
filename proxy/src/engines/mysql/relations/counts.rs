//! Counts the rows of tables for which InnoDB says 0, which it also says when it has not counted yet.

use dq_api::schema::{Table, TableKind};

use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::SessionError;

const MAX_TABLES: usize = 1_000;
const TABLES_PER_STATEMENT: usize = 50;
/// A table with this many rows keeps no estimate.
const MAX_ROWS: u64 = 1_000;
/// A locked table must not hold up the listing. Each server reads only its own form of the limit.
const SELECT: &str =
    "/*M! SET STATEMENT max_statement_time = 0.5 FOR */ SELECT /*+ MAX_EXECUTION_TIME(500) */";

pub async fn add(connection: &mut Connection, tables: &mut [Table]) -> Result<(), SessionError> {
    let is_stored = |table: &Table| table.kind != TableKind::View;
    let uncounted = tables.iter_mut().filter(|table| table.rows.is_none() && is_stored(table));
    let mut uncounted: Vec<_> = uncounted.take(MAX_TABLES).collect();
    for batch in uncounted.chunks_mut(TABLES_PER_STATEMENT) {
        let count = |table: &&mut Table| {
            format!("(SELECT count(*) FROM (SELECT 1 FROM {} LIMIT {MAX_ROWS}) t)", table.name)
        };
        let counts = batch.iter().map(count).collect::<Vec<_>>().join(", ");
        let row = match connection.fetch::<1>(&format!("{SELECT} CONCAT_WS(',', {counts})")).await {
            Ok(row) => row.concat().concat(),
            Err(SessionError::Server(_)) => break,
            Err(other) => return Err(other),
        };
        for (table, count) in batch.iter_mut().zip(row.split(',')) {
            table.rows = count.parse().ok().filter(|rows| *rows < MAX_ROWS);
        }
    }
    Ok(())
}
