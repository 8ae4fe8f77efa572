//! The type of a result's column, in the same terms for every engine.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a column's values stand for. The values themselves are always sent as the database's text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LogicalType {
    Boolean,
    Integer {
        bits: u8,
        signed: bool,
    },
    Float {
        bits: u8,
    },
    /// `precision` and `scale` are null if the database does not fix them for the column.
    Decimal {
        precision: Option<u16>,
        scale: Option<i16>,
    },
    Text,
    Bytes,
    Date,
    /// `precision` is the number of digits after the seconds, or null if that is not fixed.
    Time {
        precision: Option<u8>,
        time_zone: bool,
    },
    /// With `time_zone`, each value carries its offset from UTC, or the name of its zone.
    Timestamp {
        precision: Option<u8>,
        time_zone: bool,
    },
    Json,
    Uuid,
    /// Any other type, such as an array. A client also reads an unknown `kind` as this.
    #[default]
    #[serde(other)]
    Other,
}
