//! The formats of a result.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use clap::ValueEnum;
use dq_api::query::{Cell, Column};
use dq_api::{Error, ErrorCode};
use dq_common::output::{SPREADSHEET_START, write_csv_row, write_spreadsheet_row};

use super::json::ObjectWriter;
use crate::output::write_table;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Csv,
    Table,
    Json,
    #[value(alias = "ndjson")]
    Jsonl,
    Spreadsheet,
    Parquet,
}

/// A text format that can be written a row at a time. A table cannot: it needs its widths first.
#[derive(Clone, Copy)]
pub enum StreamFormat {
    Csv,
    Json,
    Jsonl,
    Spreadsheet,
}

impl Format {
    /// Chooses the format by the file's extension. The default is CSV, but the extension of a
    /// format that dq cannot write is refused.
    pub fn of_file(path: &Path) -> Result<Self, Error> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let hint = match extension.as_str() {
            "json" => return Ok(Self::Json),
            "jsonl" | "ndjson" => return Ok(Self::Jsonl),
            "parquet" | "pq" => return Ok(Self::Parquet),
            "xlsx" | "xls" | "ods" => "for Excel, use --out NAME.csv --format spreadsheet",
            "tsv" | "arrow" | "xml" | "gz" | "zst" | "zip" | "db" | "sqlite" => {
                "use .csv, .json, .jsonl or .parquet, or pipe `--out -` to a converter"
            }
            _ => return Ok(Self::Csv),
        };
        Err(ErrorCode::BadRequest
            .because(format!("dq writes no .{extension} files"))
            .with_hint(hint))
    }

    pub fn streamed(self) -> Option<StreamFormat> {
        match self {
            Self::Csv => Some(StreamFormat::Csv),
            Self::Json => Some(StreamFormat::Json),
            Self::Jsonl => Some(StreamFormat::Jsonl),
            Self::Spreadsheet => Some(StreamFormat::Spreadsheet),
            Self::Table | Self::Parquet => None,
        }
    }

    pub fn render(self, columns: &[Column], rows: &[Vec<Cell>]) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        if let Some(format) = self.streamed() {
            let mut encoder = Encoder::start(format, columns, &mut out)?;
            rows.iter().try_for_each(|row| encoder.row(row, &mut out))?;
            encoder.end(&mut out);
        } else {
            let header: Vec<_> = columns.iter().map(|column| &column.name).collect();
            write_table(&mut out, &header, rows)?;
        }
        Ok(out)
    }
}

/// The columns' names. A repeated one gets a numeric suffix, since most readers keep only one value
/// for a name.
pub fn unique_names(columns: &[Column]) -> Vec<String> {
    let given: HashSet<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    let mut used = HashSet::new();
    let unique = |column: &Column| {
        let (mut name, mut number) = (column.name.clone(), 1);
        while (number > 1 && given.contains(name.as_str())) || !used.insert(name.clone()) {
            number += 1;
            name = format!("{}_{number}", column.name);
        }
        name
    };
    columns.iter().map(unique).collect()
}

pub struct Encoder {
    format: StreamFormat,
    objects: ObjectWriter,
    has_rows: bool,
}

impl Encoder {
    pub fn start(format: StreamFormat, columns: &[Column], out: &mut Vec<u8>) -> io::Result<Self> {
        let header = columns.iter().map(|column| Some(column.name.as_str()));
        match format {
            StreamFormat::Csv => write_csv_row(out, header)?,
            StreamFormat::Json => out.push(b'['),
            StreamFormat::Jsonl => {}
            StreamFormat::Spreadsheet => {
                out.extend(SPREADSHEET_START.as_bytes());
                write_spreadsheet_row(out, header)?;
            }
        }
        Ok(Self { format, objects: ObjectWriter::new(columns), has_rows: false })
    }

    pub fn row(&mut self, row: &[Cell], out: &mut Vec<u8>) -> io::Result<()> {
        let cells = row.iter().map(Option::as_deref);
        match self.format {
            StreamFormat::Csv => write_csv_row(out, cells),
            StreamFormat::Spreadsheet => write_spreadsheet_row(out, cells),
            StreamFormat::Jsonl => self.objects.write(out, row).map(|()| out.push(b'\n')),
            StreamFormat::Json => {
                if std::mem::replace(&mut self.has_rows, true) {
                    out.extend(b",\n");
                }
                self.objects.write(out, row)
            }
        }
    }

    pub fn end(self, out: &mut Vec<u8>) {
        if let StreamFormat::Json = self.format {
            out.extend(b"]\n");
        }
    }
}
