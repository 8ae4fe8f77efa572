//! The columns of a result.

use dq_api::query::LogicalType;
use serde::Deserialize;

use crate::query::Column;

#[derive(Deserialize)]
pub struct ResultColumn {
    name: String,
    /// As it is declared, such as `timestamp(3) with time zone`.
    #[serde(rename = "type")]
    declared: String,
}

/// A type's name in lower case, and what stands in its parentheses.
pub fn split(declared: &str) -> (String, &str) {
    let inside =
        declared.split_once('(').and_then(|(name, rest)| Some((name, rest.rsplit_once(')')?)));
    let (name, (arguments, suffix)) = inside.unwrap_or((declared, ("", "")));
    (format!("{name}{suffix}").to_lowercase(), arguments)
}

impl From<&ResultColumn> for Column {
    fn from(ResultColumn { name, declared }: &ResultColumn) -> Self {
        let (type_name, arguments) = split(declared);
        Self { name: name.clone(), logical_type: logical_type(&type_name, arguments), type_name }
    }
}

fn logical_type(name: &str, arguments: &str) -> LogicalType {
    let integer = |bits| LogicalType::Integer { bits, signed: true };
    let (precision, time_zone) = (arguments.parse().ok(), name.ends_with(" with time zone"));
    match name.trim_end_matches(" with time zone") {
        "boolean" => LogicalType::Boolean,
        "tinyint" => integer(8),
        "smallint" => integer(16),
        "integer" => integer(32),
        "bigint" => integer(64),
        "real" => LogicalType::Float { bits: 32 },
        "double" => LogicalType::Float { bits: 64 },
        "decimal" => {
            let (precision, scale) = arguments.split_once(',').unwrap_or_default();
            LogicalType::Decimal {
                precision: precision.parse().ok(),
                scale: scale.trim().parse().ok(),
            }
        }
        "varchar" | "char" => LogicalType::Text,
        "varbinary" => LogicalType::Bytes,
        "date" => LogicalType::Date,
        "time" => LogicalType::Time { precision, time_zone },
        "timestamp" => LogicalType::Timestamp { precision, time_zone },
        "json" => LogicalType::Json,
        "uuid" => LogicalType::Uuid,
        _ => LogicalType::Other,
    }
}
