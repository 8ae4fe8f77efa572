//! Writes an export as a Parquet file, one row group at a time.
//!
//! Cells are kept as text until their row group is full. The file's schema is fixed only then,
//! because the first group supplies the scale of a decimal for which the database gives none.

mod column;
mod decimal;
mod parse;
mod temporal;

use std::io;
use std::sync::Arc;

use dq_api::query::{Cell, ExportHead};
use dq_api::{Error, ErrorCode};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use self::column::Column;
use super::format::unique_names;
use crate::output::CommandError;

/// The memory that the cells of one row group take.
const ROW_GROUP_BYTES: usize = 16 << 20;

type FileWriter = SerializedFileWriter<Vec<u8>>;

pub struct ParquetEncoder {
    columns: Vec<Column>,
    /// `None` until the first row group is written.
    file: Option<FileWriter>,
    pending_bytes: usize,
}

impl ParquetEncoder {
    pub fn start(head: &ExportHead) -> Result<Self, Error> {
        if head.columns.is_empty() {
            return Err(ErrorCode::QueryError.because("a Parquet file needs at least one column"));
        }
        if head.logical_types.len() != head.columns.len() {
            return Err(ErrorCode::BadRequest
                .because("the proxy is too old for Parquet")
                .with_hint("use .csv or .jsonl"));
        }
        let columns = unique_names(&head.columns).into_iter().zip(&head.logical_types);
        let columns = columns.map(|(name, logical_type)| Column::new(name, *logical_type));
        Ok(Self { columns: columns.collect(), file: None, pending_bytes: 0 })
    }

    pub fn row(&mut self, row: &[Cell], out: &mut Vec<u8>) -> Result<(), CommandError> {
        if self.pending_bytes >= ROW_GROUP_BYTES {
            let mut file = self.write_row_group(true)?;
            file.flush()?;
            out.append(file.inner_mut());
            self.file = Some(file);
        }
        for (column, cell) in self.columns.iter_mut().zip(row) {
            self.pending_bytes += column.push(cell.as_deref());
        }
        Ok(())
    }

    /// Writes the rest of the file. Returns what its reader should know.
    pub fn end(mut self, out: &mut Vec<u8>) -> Result<Option<String>, CommandError> {
        out.append(&mut self.write_row_group(false)?.into_inner()?);
        let wide = self.columns.iter().find(|column| column.is_wide_decimal());
        Ok(wide.map(|Column { name, .. }| {
            format!("column {name} has over 38 digits: PyArrow reads it exactly, DuckDB as a float")
        }))
    }

    fn write_row_group(&mut self, more_follow: bool) -> Result<FileWriter, CommandError> {
        let mut file = self.file.take().map_or_else(|| self.open(more_follow), Ok)?;
        if std::mem::take(&mut self.pending_bytes) > 0 {
            let mut group = file.next_row_group()?;
            for column in &mut self.columns {
                let Some(mut writer) = group.next_column()? else { break };
                column.drain_into(&mut writer)?;
                writer.close()?;
            }
            group.close()?;
        }
        Ok(file)
    }

    fn open(&mut self, more_follow: bool) -> Result<FileWriter, ParquetError> {
        self.columns.iter_mut().for_each(|column| column.fix_scale(more_follow));
        let fields = self.columns.iter().map(|column| column.field().map(Arc::new));
        let schema =
            Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?);
        // An index of the pages would stay in memory until the end of the file.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        FileWriter::new(Vec::new(), schema.build()?.into(), properties.build().into())
    }
}

impl From<ParquetError> for CommandError {
    fn from(error: ParquetError) -> Self {
        io::Error::from(error).into()
    }
}
