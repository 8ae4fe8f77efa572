//! Decodes the messages that make up a result: its columns and its rows.

use bytes::Buf;
use dq_api::limits::MAX_ROW_BYTES;
use postgres_protocol::Oid;

use super::error::SessionError;
use super::wire::{malformed, take_text};
use crate::query::Row;

pub struct Field {
    pub name: String,
    pub type_id: Oid,
    /// The length, or the precision and scale, in an encoding that depends on the type.
    pub type_modifier: i32,
}

/// Reads a ParameterDescription.
pub fn parameter_types(mut body: &[u8]) -> Result<Vec<Oid>, SessionError> {
    (0..body.try_get_u16()?).map(|_| Ok(body.try_get_u32()?)).collect()
}

/// Reads a RowDescription.
pub fn fields(mut body: &[u8]) -> Result<Vec<Field>, SessionError> {
    let field = |body: &mut &[u8]| -> Result<Field, SessionError> {
        let name = take_text(body);
        let (_table, _column) = (body.try_get_u32()?, body.try_get_u16()?);
        let type_id = body.try_get_u32()?;
        let (_size, type_modifier, _format) =
            (body.try_get_u16()?, body.try_get_i32()?, body.try_get_u16()?);
        Ok(Field { name, type_id, type_modifier })
    };
    (0..body.try_get_u16()?).map(|_| field(&mut body)).collect()
}

/// Reads a DataRow into `row`. A byte that is not UTF-8 is an error, or U+FFFD if `lossy` is set.
pub fn cells(mut body: &[u8], row: &mut Row, lossy: bool) -> Result<(), SessionError> {
    for _ in 0..body.try_get_u16()? {
        // NULL has the length -1.
        let Ok(length) = usize::try_from(body.try_get_i32()?) else {
            row.push(None);
            continue;
        };
        let cell = body.split_off(..length).ok_or_else(malformed)?;
        match str::from_utf8(cell) {
            Ok(text) => row.push(Some(text)),
            Err(_) if lossy => row.push(Some(&String::from_utf8_lossy(cell))),
            Err(_) => return Err(malformed().into()),
        }
    }
    if row.size() > MAX_ROW_BYTES { Err(SessionError::row_too_large()) } else { Ok(()) }
}
