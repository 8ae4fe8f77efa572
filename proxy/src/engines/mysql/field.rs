//! A result's columns, and their values as text.

use bytes::Buf;
use dq_api::limits::MAX_ROW_BYTES;
use dq_api::query::LogicalType;

use super::error::SessionError;
use super::wire::take_length_prefixed;
use crate::query::{Column, Row};

const NULL: &[u8] = &[0xFB];
const BINARY_CHARSET: u16 = 63;

mod flag {
    pub const UNSIGNED: u16 = 1 << 5;
    pub const BINARY: u16 = 1 << 7;
    pub const ENUM: u16 = 1 << 8;
    pub const SET: u16 = 1 << 11;
}

pub struct Field {
    pub column: Column,
    encoding: Encoding,
}

/// How the server sends a value.
#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Text,
    Integer,
    Bytes,
    /// MariaDB sends a computed BIT value as a decimal number. dq prints it as this many bytes, to
    /// match a BIT column.
    BitsAsNumber(usize),
}

impl Field {
    pub fn read(mut packet: &[u8], extended_types: bool) -> Result<Self, SessionError> {
        let packet = &mut packet;
        for _catalog_database_table_and_its_alias in 0..4 {
            take_length_prefixed(packet)?;
        }
        let name = String::from_utf8_lossy(take_length_prefixed(packet)?).into_owned();
        let _name_in_the_table = take_length_prefixed(packet)?;
        let extension = if extended_types { take_length_prefixed(packet)? } else { &[] };
        let (_rest_length, charset) = (packet.try_get_u8()?, packet.try_get_u16_le()?);
        let (width, code) = (packet.try_get_u32_le()?, packet.try_get_u8()?);
        let (flags, decimals) = (packet.try_get_u16_le()?, packet.try_get_u8()?);
        let (mut type_name, encoding) = match type_of(code, charset == BINARY_CHARSET) {
            _ if flags & flag::ENUM != 0 => ("enum".to_owned(), Encoding::Text),
            _ if flags & flag::SET != 0 => ("set".to_owned(), Encoding::Text),
            ("bit", _) if flags & flag::BINARY != 0 && extended_types => {
                ("bit".to_owned(), Encoding::BitsAsNumber(width.min(64).div_ceil(8) as usize))
            }
            (name, Encoding::Integer) if flags & flag::UNSIGNED != 0 => {
                (format!("{name} unsigned"), Encoding::Integer)
            }
            (name, encoding) => (name.to_owned(), encoding),
        };
        // MariaDB adds its own name for the type, such as `uuid`, or for its format, such as
        // `json`.
        if let [_kind, named @ ..] = extension {
            type_name = String::from_utf8_lossy(take_length_prefixed(&mut &*named)?).into_owned();
        }
        let logical_type = logical_type(&type_name, flags & flag::UNSIGNED == 0, width, decimals);
        Ok(Self { column: Column { name, type_name, logical_type }, encoding })
    }

    pub fn is_integer(&self) -> bool {
        self.encoding == Encoding::Integer
    }

    pub fn is_bytes(&self) -> bool {
        self.encoding == Encoding::Bytes
    }
}

fn type_of(code: u8, is_binary: bool) -> (&'static str, Encoding) {
    let either =
        |text, bytes| if is_binary { (bytes, Encoding::Bytes) } else { (text, Encoding::Text) };
    match code {
        1 => ("tinyint", Encoding::Integer),
        2 => ("smallint", Encoding::Integer),
        9 => ("mediumint", Encoding::Integer),
        3 => ("int", Encoding::Integer),
        8 => ("bigint", Encoding::Integer),
        0 | 246 => ("decimal", Encoding::Text),
        4 => ("float", Encoding::Text),
        5 => ("double", Encoding::Text),
        6 => ("null", Encoding::Text),
        7 => ("timestamp", Encoding::Text),
        10 | 14 => ("date", Encoding::Text),
        11 => ("time", Encoding::Text),
        12 => ("datetime", Encoding::Text),
        13 => ("year", Encoding::Text),
        245 => ("json", Encoding::Text),
        16 => ("bit", Encoding::Bytes),
        242 => ("vector", Encoding::Bytes),
        255 => ("geometry", Encoding::Bytes),
        15 | 253 => either("varchar", "varbinary"),
        254 => either("char", "binary"),
        249..=252 => either("text", "blob"),
        _ => either("unknown", "unknown"),
    }
}

/// `width` is the longest text of a value. `decimals` is 31 or more if the column does not fix it.
fn logical_type(type_name: &str, signed: bool, width: u32, decimals: u8) -> LogicalType {
    let precision = Some(decimals).filter(|digits| *digits <= 6);
    match type_name.trim_end_matches(" unsigned") {
        "tinyint" => LogicalType::Integer { bits: 8, signed },
        "smallint" => LogicalType::Integer { bits: 16, signed },
        "year" => LogicalType::Integer { bits: 16, signed: false },
        "mediumint" | "int" => LogicalType::Integer { bits: 32, signed },
        "bigint" => LogicalType::Integer { bits: 64, signed },
        "float" => LogicalType::Float { bits: 32 },
        "double" => LogicalType::Float { bits: 64 },
        "decimal" => {
            // The width also counts the sign and the decimal point.
            let digits = width.saturating_sub(u32::from(signed) + u32::from(decimals > 0));
            LogicalType::Decimal { precision: digits.try_into().ok(), scale: Some(decimals.into()) }
        }
        "char" | "varchar" | "text" | "enum" | "set" => LogicalType::Text,
        "binary" | "varbinary" | "blob" | "bit" => LogicalType::Bytes,
        "date" => LogicalType::Date,
        // A TIMESTAMP is sent in the session's time zone, without an offset. A TIME is left out,
        // because it is a duration of up to 838 hours.
        "datetime" | "timestamp" => LogicalType::Timestamp { precision, time_zone: false },
        "json" => LogicalType::Json,
        "uuid" => LogicalType::Uuid,
        _ => LogicalType::Other,
    }
}

pub fn read_row(mut packet: &[u8], fields: &[Field], row: &mut Row) -> Result<(), SessionError> {
    for field in fields {
        if let Some(rest) = packet.strip_prefix(NULL) {
            packet = rest;
            row.push(None);
            continue;
        }
        let cell = take_length_prefixed(&mut packet)?;
        let text = if field.encoding == Encoding::Bytes { None } else { str::from_utf8(cell).ok() };
        let length = if text.is_some() { cell.len() } else { 2 * cell.len() };
        if row.size() + length > MAX_ROW_BYTES {
            return Err(SessionError::row_too_large());
        }
        let hex = || format!("0x{}", hex::encode_upper(cell));
        match (field.encoding, text) {
            (Encoding::BitsAsNumber(bytes), Some(text)) => {
                let padded = |number: u64| format!("0x{number:0digits$X}", digits = 2 * bytes);
                row.push(Some(&text.parse().map_or_else(|_| hex(), padded)));
            }
            (_, Some(text)) => row.push(Some(text)),
            (_, None) => row.push(Some(&hex())),
        }
    }
    Ok(())
}
