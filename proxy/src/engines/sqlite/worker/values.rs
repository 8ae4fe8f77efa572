//! Prints values as text that stands for exactly the same value.

use std::borrow::Cow;

use dq_api::limits::MAX_ROW_BYTES;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

use super::errors;
use crate::engines::sqlite::protocol::{StorageClass, WorkerError};

pub struct Printer<'a>(Statement<'a>);

impl<'a> Printer<'a> {
    pub fn new(database: &'a Connection) -> rusqlite::Result<Self> {
        database.prepare("SELECT CAST(? AS TEXT)").map(Self)
    }

    /// SQLite's own text for a real.
    pub fn real(&mut self, number: f64) -> rusqlite::Result<String> {
        self.0.query_row([number], |row| row.get(0))
    }

    pub fn print<'v>(
        &mut self,
        value: ValueRef<'v>,
    ) -> Result<(StorageClass, Cow<'v, str>), WorkerError> {
        let in_hex = |bytes: &[u8]| match bytes.len() {
            ..MAX_ROW_BYTES => Ok((StorageClass::Blob, in_hex(bytes).into())),
            _ => Err(errors::row_too_large().into()),
        };
        match value {
            ValueRef::Null => Ok((StorageClass::Null, "".into())),
            ValueRef::Integer(number) => Ok((StorageClass::Integer, number.to_string().into())),
            ValueRef::Real(number) => {
                let printed = self.real(number)?;
                let exact = printed.parse() == Ok(number);
                Ok((StorageClass::Real, if exact { printed } else { format!("{number:?}") }.into()))
            }
            // SQLite does not check its text, and a replacement character would lose bytes.
            ValueRef::Text(bytes) => str::from_utf8(bytes)
                .map_or_else(|_| in_hex(bytes), |text| Ok((StorageClass::Text, text.into()))),
            ValueRef::Blob(bytes) => in_hex(bytes),
        }
    }
}

pub fn in_hex(bytes: &[u8]) -> String {
    format!("X'{}'", hex::encode_upper(bytes))
}

/// A name or a definition from the schema. SQLite does not check that these are UTF-8 either.
pub fn lossy_text(row: &rusqlite::Row, column: &str) -> rusqlite::Result<String> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes().unwrap_or_default()).into())
}
