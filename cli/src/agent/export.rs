//! `dq query --out`: the whole result, in constant memory.

use std::io::{self, ErrorKind, IsTerminal};
use std::path::Path;
use std::time::Duration;

use dq_api::query::{Cell, ExportHead, QueryRequest};
use dq_api::text::{escape_controls, shorten};
use dq_api::{Error, ErrorCode};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use super::destination::Destination;
use super::format::{Encoder, Format};
use super::parquet::ParquetEncoder;
use super::{client, counted, stdout};
use crate::client::Export;
use crate::output::{CommandError, cannot_write, notice};

const WRITE_BUFFER_BYTES: usize = 64 << 10;
const MAX_COLUMN_LIST_BYTES: usize = 2000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub async fn run(
    request: &QueryRequest,
    path: &Path,
    format: Option<Format>,
) -> Result<(), CommandError> {
    let format = format.map_or_else(|| Format::of_file(path), Ok)?;
    if format == Format::Table {
        let error = ErrorCode::BadRequest.because("--out cannot write a table");
        return Err(error
            .with_hint("use --format csv, json, jsonl, spreadsheet or parquet")
            .into());
    }
    // The destination is opened first, so that a wrong path fails before the query runs.
    let destination = Destination::open(path).map_err(|error| unwritable(path, &error))?;
    if format == Format::Parquet && destination.is_terminal() {
        return Err(parquet_is_not_text().into());
    }
    let has_temporary_file = matches!(destination, Destination::Temporary { .. });
    let work = write(request, format, path, destination);
    if has_temporary_file { until_interrupted(work).await } else { work.await }
}

pub fn parquet_is_not_text() -> Error {
    ErrorCode::BadRequest.because("Parquet cannot be printed").with_hint("use --out NAME.parquet")
}

async fn write(
    request: &QueryRequest,
    format: Format,
    path: &Path,
    mut destination: Destination,
) -> Result<(), CommandError> {
    let to_stdout = matches!(destination, Destination::Stdout);
    // Rows on standard output may reach the same terminal through a pipe, and the progress line
    // would be mixed into them.
    let progress = if to_stdout { ProgressBar::hidden() } else { progress_line() };
    let mut export = client()?.export(request).await?;
    let (mut buffer, mut bytes) = (Vec::new(), 0);
    let mut flush = |buffer: &mut Vec<u8>, rows: u64| {
        destination.write(buffer).map_err(|error| unwritable(path, &error))?;
        bytes += buffer.len() as u64;
        buffer.clear();
        progress.set_message(format!("{}, {}", counted(rows, "row"), HumanBytes(bytes)));
        Ok::<_, CommandError>(())
    };
    let mut encoder = FileEncoder::start(format, &export.head, &mut buffer)?;
    while let Some(row) = export.next().await? {
        encoder.row(row, &mut buffer)?;
        if buffer.len() >= WRITE_BUFFER_BYTES {
            flush(&mut buffer, export.rows())?;
        }
    }
    let note = encoder.end(&mut buffer)?;
    flush(&mut buffer, export.rows())?;
    destination.complete().map_err(|error| unwritable(path, &error))?;
    progress.finish_and_clear();
    if !to_stdout {
        stdout::print(summary_line(path, &export, bytes).as_bytes())?;
    }
    export.notes().iter().chain(&note).for_each(|note| notice(note));
    if export.truncated() {
        notice(&format!(
            "cut at {}, more exist; drop --limit for all",
            counted(export.rows(), "row")
        ));
    }
    Ok(())
}

enum FileEncoder {
    Text(Encoder),
    Parquet(Box<ParquetEncoder>),
}

impl FileEncoder {
    fn start(format: Format, head: &ExportHead, out: &mut Vec<u8>) -> Result<Self, CommandError> {
        Ok(match format.streamed() {
            Some(format) => Self::Text(Encoder::start(format, &head.columns, out)?),
            None => Self::Parquet(ParquetEncoder::start(head)?.into()),
        })
    }

    fn row(&mut self, row: &[Cell], out: &mut Vec<u8>) -> Result<(), CommandError> {
        match self {
            Self::Text(encoder) => Ok(encoder.row(row, out)?),
            Self::Parquet(encoder) => encoder.row(row, out),
        }
    }

    /// Returns a note for the caller, if the format has one.
    fn end(self, out: &mut Vec<u8>) -> Result<Option<String>, CommandError> {
        match self {
            Self::Text(encoder) => encoder.end(out),
            Self::Parquet(encoder) => return encoder.end(out),
        }
        Ok(None)
    }
}

fn summary_line(path: &Path, export: &Export, bytes: u64) -> String {
    let names: Vec<_> = export.head.columns.iter().map(|column| column.name.as_str()).collect();
    let line = format!(
        "wrote {}: {}, {}, {}: {}",
        path.display(),
        counted(export.rows(), "row"),
        counted(bytes, "byte"),
        counted(names.len(), "column"),
        shorten(&names.join(","), MAX_COLUMN_LIST_BYTES),
    );
    format!("{}\n", escape_controls(&line))
}

fn progress_line() -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let line = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    line.set_message("waiting for rows");
    line.enable_steady_tick(PROGRESS_INTERVAL);
    line
}

fn unwritable(path: &Path, error: &io::Error) -> CommandError {
    match error.kind() {
        ErrorKind::BrokenPipe => CommandError::ClosedPipe,
        _ => cannot_write(&path.display().to_string(), error).into(),
    }
}

/// Runs `work`. On a signal it drops `work` before exiting, which removes the temporary file.
async fn until_interrupted(
    work: impl Future<Output = Result<(), CommandError>>,
) -> Result<(), CommandError> {
    let listen = |which: Signal| signal(SignalKind::from_raw(which.as_raw()));
    let (mut interrupt, mut terminate) = (listen(Signal::INT)?, listen(Signal::TERM)?);
    // With a handler for this signal, a file size limit fails the write and does not kill the
    // process.
    let _too_large = listen(Signal::XFSZ)?;
    let received = tokio::select! {
        result = work => return result,
        _ = interrupt.recv() => Signal::INT,
        _ = terminate.recv() => Signal::TERM,
    };
    std::process::exit(128 + received.as_raw())
}
