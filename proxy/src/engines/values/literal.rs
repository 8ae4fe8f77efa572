//! Writes a cell as SQL that stands for the same value.

use dq_api::query::LogicalType;
use dq_api::text::is_invisible;

/// An engine's way to write a cell of this type. Finite numbers and booleans need no engine, except
/// for 32-bit floats.
pub type Literal = fn(&str, LogicalType) -> String;

pub(super) fn write(cell: &str, logical_type: LogicalType, literal: Literal) -> String {
    use LogicalType::{Boolean, Decimal, Float, Integer};
    match (logical_type, cell) {
        (Boolean, "t") => "true".into(),
        (Boolean, "f") => "false".into(),
        (Boolean | Integer { .. } | Decimal { .. } | Float { bits: 64 }, _)
            if cell.parse().is_ok_and(f64::is_finite) =>
        {
            cell.into()
        }
        _ => literal(cell, logical_type),
    }
}

/// A standard string literal.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Whether a reader could not see this character in a literal, and so could not copy it.
pub fn needs_escape(character: char) -> bool {
    character != ' ' && is_invisible(character)
}
