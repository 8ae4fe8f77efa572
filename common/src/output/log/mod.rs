//! The export formats of logged queries. `dqctl audit` and the console both use them.

mod ocsf;

use std::borrow::Cow;
use std::io::{self, Write};

use dq_api::audit::LoggedQuery;
use dq_api::text::{escape_controls, is_control};
use serde_json::Value;

use super::{SPREADSHEET_START, json_text, write_json_line, write_spreadsheet_row};

/// Every field of a logged query. A new one goes at the end, for programs that read by position.
const COLUMNS: [&str; 32] = [
    "seq",
    "time",
    "query_id",
    "kind",
    "issuer",
    "subject",
    "email",
    "email_verified",
    "client_id",
    "client_ip",
    "claims",
    "mapping",
    "revision",
    "source",
    "role",
    "sql",
    "params",
    "reason",
    "session",
    "tables",
    "outcome",
    "error_code",
    "sqlstate",
    "rows",
    "bytes",
    "duration_ms",
    "original_sql",
    "original_params",
    "trace_id",
    "reads",
    "reads_complete",
    "damaged",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueryFormat {
    /// CSV for a spreadsheet: no cell is a formula, and control characters are escaped.
    Csv,
    /// One JSON object on each line, as the API returns it.
    Jsonl,
    /// An OCSF Datastore Activity event on each line.
    Ocsf,
}

impl QueryFormat {
    /// Writes the header, if the format has one.
    pub fn write_start(self, out: &mut impl Write) -> io::Result<()> {
        if self == Self::Csv {
            out.write_all(SPREADSHEET_START.as_bytes())?;
            write_spreadsheet_row(out, COLUMNS.map(Some))?;
        }
        Ok(())
    }

    pub fn write(self, out: &mut impl Write, logged: &LoggedQuery) -> io::Result<()> {
        match self {
            Self::Csv => write_csv(out, logged),
            Self::Jsonl => write_json_line(out, logged),
            Self::Ocsf => write_json_line(out, &ocsf::datastore_activity(logged)),
        }
    }
}

/// The name and value of each field, in the order of the CSV's columns. Lists and objects are JSON.
pub fn query_fields(
    logged: &LoggedQuery,
) -> io::Result<[(&'static str, Option<String>); COLUMNS.len()]> {
    let mut fields = serde_json::to_value(logged)?;
    Ok(COLUMNS.map(|name| {
        let text = match fields.get_mut(name).map(Value::take) {
            None | Some(Value::Null) => None,
            Some(Value::String(text)) => Some(text),
            Some(other) => json_text(&other).ok(),
        };
        (name, text)
    }))
}

fn write_csv(out: &mut impl Write, logged: &LoggedQuery) -> io::Result<()> {
    let fields = query_fields(logged)?;
    let cells = fields.each_ref().map(|(_, text)| text.as_deref().map(escape_controls_multiline));
    write_spreadsheet_row(out, cells.iter().map(Option::as_deref))
}

/// Escapes every control character in `text` except line breaks and tabs.
pub fn escape_controls_multiline(text: &str) -> Cow<'_, str> {
    if !text.contains(|character| is_control(character) && !matches!(character, '\n' | '\t')) {
        return text.into();
    }
    let line = |line: &str| line.split('\t').map(escape_controls).collect::<Vec<_>>().join("\t");
    text.replace("\r\n", "\n").split('\n').map(line).collect::<Vec<_>>().join("\n").into()
}
