//! How `mappings`, `requests` and `audit` print an answer.

use std::io::{self, BufWriter, StdoutLock, Write};

use clap::{Args, ValueEnum};
use dq_api::text::escape_controls;
use dq_common::output::write_json_line;
use jiff::Timestamp;
use serde::Serialize;

use crate::output::{CommandError, write_table};

pub type Out = BufWriter<StdoutLock<'static>>;

#[derive(Args, Clone, Copy)]
pub struct Report {
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    #[value(alias = "text")]
    Table,
    Json,
}

impl Report {
    pub fn print(
        self,
        json: &impl Serialize,
        for_people: impl FnOnce(&mut Out) -> io::Result<()>,
    ) -> Result<(), CommandError> {
        let mut out = out();
        match self.format {
            Format::Table => for_people(&mut out)?,
            Format::Json => write_json_line(&mut out, json)?,
        }
        Ok(out.flush()?)
    }
}

/// Buffered standard output. The caller must flush it, or a failed write goes unnoticed.
pub fn out() -> Out {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// Prints `text` as one line, with control characters escaped.
pub fn write_line(out: &mut impl Write, text: impl AsRef<str>) -> io::Result<()> {
    writeln!(out, "{}", escape_controls(text.as_ref()))
}

/// Prints a table, without the columns that are empty in every row.
pub fn table<const N: usize>(
    out: &mut impl Write,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<_> = rows.into_iter().collect();
    let used: Vec<usize> =
        (0..N).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect();
    let cells =
        |mut row: [String; N]| used.iter().map(|at| Some(std::mem::take(&mut row[*at]))).collect();
    let rows: Vec<_> = rows.into_iter().map(cells).collect();
    if rows.is_empty() {
        return Ok(());
    }
    write_table(out, &used.iter().map(|at| header[*at]).collect::<Vec<_>>(), &rows)
}

/// Formats a count with its noun, such as `1 query` or `2 queries`.
pub fn count(number: impl ToString, one: &str, many: &str) -> String {
    let number = number.to_string();
    format!("{number} {}", if number == "1" { one } else { many })
}

/// Formats a time to the second, in a form that `--since` accepts.
pub fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}
