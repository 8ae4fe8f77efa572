//! One column: its type in Parquet, and its cells in the current row group.

use dq_api::query::LogicalType;
use dq_api::text::shorten;
use dq_api::{Error, ErrorCode};
use parquet::basic::{self, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
    Int64Type,
};
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::Type;

use super::decimal::Decimal;
use super::{parse, temporal};
use crate::agent::json::is_json;
use crate::output::CommandError;

const BATCH_ROWS: usize = 4096;
const MAX_QUOTED_BYTES: usize = 60;
const UUID_BYTES: i32 = 16;

pub struct Column {
    pub name: String,
    kind: Kind,
    /// The text of the cells, end to end.
    text: String,
    /// The length of each cell, or `None` for NULL.
    lengths: Vec<Option<usize>>,
    rows_written: usize,
}

#[derive(Clone, Copy)]
enum Kind {
    Boolean,
    Integer { bits: u8, signed: bool },
    Float,
    Double,
    Decimal { digits: Decimal, is_declared: bool },
    Date,
    Time,
    Timestamp { is_utc: bool },
    Text,
    Json,
    Bytes,
    Uuid,
}

impl Column {
    /// A type that Parquet does not have is written as the database's text.
    pub fn new(name: String, logical_type: LogicalType) -> Self {
        let kind = match logical_type {
            LogicalType::Boolean => Kind::Boolean,
            LogicalType::Integer { bits: bits @ (8 | 16 | 32 | 64), signed } => {
                Kind::Integer { bits, signed }
            }
            LogicalType::Float { bits: 32 } => Kind::Float,
            LogicalType::Float { bits: 64 } => Kind::Double,
            LogicalType::Decimal { precision, scale } => {
                let declared = precision.zip(scale).and_then(Decimal::declared);
                let digits = declared.unwrap_or_default();
                Kind::Decimal { digits, is_declared: declared.is_some() }
            }
            LogicalType::Date => Kind::Date,
            LogicalType::Time { time_zone: false, .. } => Kind::Time,
            LogicalType::Timestamp { time_zone, .. } => Kind::Timestamp { is_utc: time_zone },
            LogicalType::Json => Kind::Json,
            LogicalType::Bytes => Kind::Bytes,
            LogicalType::Uuid => Kind::Uuid,
            _ => Kind::Text,
        };
        Self { name, kind, text: String::new(), lengths: Vec::new(), rows_written: 0 }
    }

    /// Returns the memory that the cell takes.
    pub fn push(&mut self, cell: Option<&str>) -> usize {
        self.text.extend(cell);
        self.lengths.push(cell.map(str::len));
        cell.map_or(0, str::len) + size_of::<Option<usize>>()
    }

    /// Gives a decimal without declared digits those that its cells so far need.
    pub fn fix_scale(&mut self, more_follow: bool) {
        if let Kind::Decimal { digits, is_declared: false } = &mut self.kind {
            *digits = Decimal::fitting(cells(&self.text, &self.lengths).flatten(), more_follow);
        }
    }

    pub fn is_wide_decimal(&self) -> bool {
        matches!(self.kind, Kind::Decimal { digits, .. } if digits.is_wide())
    }

    pub fn field(&self) -> Result<Type, ParquetError> {
        use basic::LogicalType as Logical;
        let of = |physical, logical| {
            Type::primitive_type_builder(&self.name, physical).with_logical_type(logical)
        };
        let field = match self.kind {
            Kind::Boolean => of(Physical::BOOLEAN, None),
            Kind::Integer { bits, signed } => {
                let physical = if bits == 64 { Physical::INT64 } else { Physical::INT32 };
                of(physical, Some(Logical::integer(bits.cast_signed(), signed)))
            }
            Kind::Float => of(Physical::FLOAT, None),
            Kind::Double => of(Physical::DOUBLE, None),
            Kind::Decimal { digits, .. } => {
                let (precision, scale) = (digits.precision.into(), digits.scale.into());
                of(Physical::FIXED_LEN_BYTE_ARRAY, Some(Logical::decimal(scale, precision)))
                    .with_length(digits.bytes().into())
                    .with_precision(precision)
                    .with_scale(scale)
            }
            Kind::Date => of(Physical::INT32, Some(Logical::Date)),
            Kind::Time => of(Physical::INT64, Some(Logical::time(false, TimeUnit::MICROS))),
            Kind::Timestamp { is_utc } => {
                of(Physical::INT64, Some(Logical::timestamp(is_utc, TimeUnit::MICROS)))
            }
            Kind::Text => of(Physical::BYTE_ARRAY, Some(Logical::String)),
            Kind::Json => of(Physical::BYTE_ARRAY, Some(Logical::Json)),
            Kind::Bytes => of(Physical::BYTE_ARRAY, None),
            Kind::Uuid => {
                of(Physical::FIXED_LEN_BYTE_ARRAY, Some(Logical::Uuid)).with_length(UUID_BYTES)
            }
        };
        field.with_repetition(Repetition::OPTIONAL).build()
    }

    /// Writes the cells, and frees their memory.
    pub fn drain_into(&mut self, to: &mut SerializedColumnWriter<'_>) -> Result<(), CommandError> {
        match self.kind {
            Kind::Boolean => self.write::<BoolType>(to, parse::boolean),
            // Parquet keeps an unsigned integer in the bits of a signed one.
            Kind::Integer { bits: 64, signed } => {
                self.write::<Int64Type>(to, |text| Some(parse::integer(text, 64, signed)? as i64))
            }
            Kind::Integer { bits, signed } => {
                self.write::<Int32Type>(to, |text| Some(parse::integer(text, bits, signed)? as i32))
            }
            Kind::Float => self.write::<FloatType>(to, |text| text.parse().ok()),
            Kind::Double => self.write::<DoubleType>(to, parse::double),
            Kind::Decimal { digits, .. } => {
                self.write::<FixedLenByteArrayType>(to, |text| Some(digits.encode(text)?.into()))
            }
            Kind::Date => self.write::<Int32Type>(to, temporal::date),
            Kind::Time => self.write::<Int64Type>(to, temporal::time),
            Kind::Timestamp { .. } => self.write::<Int64Type>(to, temporal::timestamp),
            Kind::Text => self.write::<ByteArrayType>(to, |text| Some(text.into())),
            Kind::Json => {
                self.write::<ByteArrayType>(to, |text| is_json(text).then(|| text.into()))
            }
            Kind::Bytes => self.write::<ByteArrayType>(to, |text| Some(parse::bytes(text)?.into())),
            Kind::Uuid => {
                self.write::<FixedLenByteArrayType>(to, |text| Some(parse::uuid(text)?.into()))
            }
        }
    }

    fn write<T: DataType>(
        &mut self,
        to: &mut SerializedColumnWriter<'_>,
        convert: impl Fn(&str) -> Option<T::T>,
    ) -> Result<(), CommandError> {
        let (text, lengths) = (std::mem::take(&mut self.text), std::mem::take(&mut self.lengths));
        let mut cells = cells(&text, &lengths).peekable();
        while cells.peek().is_some() {
            let (mut values, mut is_present) = (Vec::new(), Vec::new());
            for cell in cells.by_ref().take(BATCH_ROWS) {
                self.rows_written += 1;
                is_present.push(i16::from(cell.is_some()));
                if let Some(text) = cell {
                    values.push(convert(text).ok_or_else(|| self.cannot_hold(text))?);
                }
            }
            to.typed::<T>().write_batch(&values, Some(&is_present), None)?;
        }
        Ok(())
    }

    fn cannot_hold(&self, text: &str) -> Error {
        let is_number = text.parse().is_ok_and(f64::is_finite) && parse::double(text).is_some();
        let (type_name, other_cast) = match self.kind {
            Kind::Boolean => ("a boolean".into(), ""),
            Kind::Integer { .. } if is_number => ("an integer".into(), "AS real"),
            Kind::Integer { .. } => ("an integer".into(), ""),
            Kind::Float | Kind::Double => ("a float".into(), ""),
            Kind::Decimal { digits: Decimal { precision, scale }, .. } => {
                let cast = if is_number { "AS decimal(38,N), which rounds" } else { "AS float" };
                (format!("a decimal({precision},{scale})"), cast)
            }
            Kind::Date => ("a date".into(), ""),
            Kind::Time => ("a time of day".into(), ""),
            Kind::Timestamp { .. } => ("a timestamp".into(), ""),
            Kind::Text | Kind::Json => ("JSON".into(), ""),
            Kind::Bytes => ("bytes".into(), ""),
            Kind::Uuid => ("a UUID".into(), ""),
        };
        let (name, row, text) = (&self.name, self.rows_written, shorten(text, MAX_QUOTED_BYTES));
        let or = if other_cast.is_empty() { "" } else { ", or " };
        ErrorCode::QueryError
            .because(format!(
                "column {name}, row {row}: Parquet cannot hold '{text}' as {type_name}"
            ))
            .with_hint(format!("select CAST(… AS varchar) (in MySQL, AS char){or}{other_cast}"))
    }
}

fn cells<'a>(
    mut text: &'a str,
    lengths: &'a [Option<usize>],
) -> impl Iterator<Item = Option<&'a str>> {
    lengths.iter().map(move |length| {
        let cell;
        (cell, text) = text.split_at_checked((*length)?)?;
        Some(cell)
    })
}
