//! The types of a result's columns. The server sends only a number for each, so their names are
//! cached.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dq_api::Error;
use dq_api::query::LogicalType;
use postgres_protocol::Oid;
use tokio::time::timeout;

use super::Pool;
use super::connection::Connection;
use super::decode::Field;
use super::error::SessionError;
use super::request::Request;
use crate::engines::shared::cache::Cache;
use crate::engines::shared::pool::{Connect, Session};
use crate::query::{Column, Deadline};

const MAX_AGE: Duration = Duration::from_mins(1);
const READ_TIMEOUT: Duration = Duration::from_secs(10);
pub const TYPES: &str = "SELECT oid, pg_catalog.format_type(oid, NULL) FROM pg_catalog.pg_type";

type TypeNames = HashMap<Oid, String>;

#[derive(Default)]
pub struct TypeCache(Cache<TypeNames>);

impl TypeCache {
    /// This needs a connection, so it must be called before the query takes its own.
    pub async fn refresh_if_old(&self, pool: &Arc<Pool>, deadline: Deadline) -> Result<(), Error> {
        if self.0.get(MAX_AGE).is_some() {
            return Ok(());
        }
        let read = self.0.refresh_by(deadline, |deadline| async move {
            read_names(&mut *pool.begin(&Request::fixed(TYPES, deadline.at), deadline).await?).await
        });
        read.await.map(drop)
    }

    /// False for an array, and for a type that is newer than the cache.
    pub fn is_scalar(&self, type_id: Oid) -> bool {
        let names = self.0.get(Duration::MAX);
        names.is_some_and(|names| names.get(&type_id).is_some_and(|name| !name.ends_with("[]")))
    }

    pub async fn columns(&self, pool: &Pool, fields: Vec<Field>) -> Vec<Column> {
        let mut names = self.0.get(Duration::MAX).unwrap_or_default();
        if fields.iter().any(|field| !names.contains_key(&field.type_id)) {
            // The type is new. The query's connection is busy, and waiting for another one of the
            // pool could deadlock, so the names are read on a connection of their own.
            let mut spare = None;
            let read = self.0.refresh(async {
                let connection = spare.insert(pool.connector.connect().await?);
                connection.send(Request::fixed(TYPES, Deadline::after(READ_TIMEOUT).at)).await?;
                read_names(connection).await
            });
            if let Ok(Ok(fresh)) = timeout(READ_TIMEOUT, Box::pin(read)).await {
                names = fresh;
            }
            if let Some(connection) = spare {
                connection.close().await;
            }
        }
        let column = |Field { name, type_id, type_modifier }| Column {
            name,
            type_name: names.get(&type_id).map_or("unknown", String::as_str).to_owned(),
            logical_type: logical_type(type_id, type_modifier),
        };
        fields.into_iter().map(column).collect()
    }
}

async fn read_names(connection: &mut Connection) -> Result<TypeNames, SessionError> {
    let mut names = TypeNames::new();
    let read = connection.for_each_row(|row| {
        let mut cells = row.cells().flatten();
        let id = cells.next().and_then(|id| id.parse::<Oid>().ok());
        names.extend(id.zip(cells.next().map(String::from)));
    });
    read.await.map(|()| names)
}

/// The built-in types have the same numbers on every server. For a domain, the server sends the
/// number of its base type. `modifier` is negative if the column has no precision of its own.
fn logical_type(type_id: Oid, modifier: i32) -> LogicalType {
    let precision = u8::try_from(modifier).ok();
    match type_id {
        16 => LogicalType::Boolean,
        17 => LogicalType::Bytes,
        20 => LogicalType::Integer { bits: 64, signed: true },
        21 => LogicalType::Integer { bits: 16, signed: true },
        23 => LogicalType::Integer { bits: 32, signed: true },
        26 => LogicalType::Integer { bits: 32, signed: false },
        700 => LogicalType::Float { bits: 32 },
        701 => LogicalType::Float { bits: 64 },
        1700 => {
            // Less 4, the modifier holds the precision in its upper half and the scale, which can
            // be negative, in its lowest 11 bits.
            let packed = modifier.checked_sub(4).filter(|packed| *packed >= 0);
            let scale = packed.map(|packed| (((packed & 0x7FF) ^ 0x400) - 0x400) as i16);
            LogicalType::Decimal { precision: packed.map(|packed| (packed >> 16) as u16), scale }
        }
        // "char", name, text, character and character varying
        18 | 19 | 25 | 1042 | 1043 => LogicalType::Text,
        114 | 3802 => LogicalType::Json,
        1082 => LogicalType::Date,
        1083 | 1266 => LogicalType::Time { precision, time_zone: type_id == 1266 },
        1114 | 1184 => LogicalType::Timestamp { precision, time_zone: type_id == 1184 },
        2950 => LogicalType::Uuid,
        _ => LogicalType::Other,
    }
}
