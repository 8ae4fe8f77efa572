//! What a query needs to know of a partitioned, versioned, remote or full-text table.

use dq_api::schema::Table;

use super::readable;
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::SessionError;
use crate::engines::mysql::guard::{lexemes, text_literal};
use crate::sql::Kind;

const KIND: &str = "SELECT table_type, engine FROM information_schema.tables";
const PARTITIONING: &str =
    "SELECT partition_method, partition_expression FROM information_schema.partitions";
const INDEXES: &str = "SELECT index_name, column_name FROM information_schema.statistics";
const REMOTE_ENGINES: &[&str] = &["FEDERATED", "SPIDER", "CONNECT", "S3"];

pub async fn add(connection: &mut Connection, table: &mut Table) -> Result<(), SessionError> {
    let database = text_literal(table.full_name.schema.as_deref().unwrap_or_default());
    let name = text_literal(&table.full_name.name);
    let only_it = format!("WHERE table_schema = {database} AND table_name = {name}");
    for [kind, engine] in connection.fetch(&format!("{KIND} {only_it}")).await? {
        if kind == "SYSTEM VERSIONED" {
            table
                .usage
                .push("versioned: add FOR SYSTEM_TIME ALL after its name for past rows".into());
        }
        if REMOTE_ENGINES.contains(&engine.to_uppercase().as_str()) {
            table.usage.push("its rows are fetched from elsewhere: filter, and use LIMIT".into());
        }
    }
    for [method, key] in connection.fetch(&format!("{PARTITIONING} {only_it} LIMIT 1")).await? {
        let parts = lexemes(&key);
        let is_call = |at: usize| parts.get(at + 1).is_some_and(|next| next.is("("));
        let names = parts.iter().enumerate();
        let names =
            names.filter(|(at, it)| it.kind == Kind::Name || (it.is_name() && !is_call(*at)));
        let names: Vec<_> = names.map(|(_, it)| it.unquoted().into_owned()).collect();
        if !names.is_empty() && readable(table, names.iter()).is_some() {
            table.usage.push(format!("partitioned by {method} ({key}): filter on it to read less"));
        }
    }
    let full_text =
        format!("{INDEXES} {only_it} AND index_type = 'FULLTEXT' ORDER BY 1, seq_in_index");
    let parts = connection.fetch::<2>(&full_text).await?;
    for index in parts.chunk_by(|[one, _], [other, _]| one == other) {
        if let Some(columns) = readable(table, index.iter().map(|[_, column]| column)) {
            let columns = columns.join(", ");
            table.usage.push(format!("full-text search: WHERE MATCH ({columns}) AGAINST ('word')"));
        }
    }
    Ok(())
}
