//! The output formats that both the clients and the proxy write: CSV, JSON lines and OCSF.

mod csv;
mod json;
mod log;

pub(crate) use self::csv::could_be_formula;
pub use self::csv::{SPREADSHEET_START, is_number, write_csv_row, write_spreadsheet_row};
pub use self::json::{json_text, write_json_line};
pub use self::log::{QueryFormat, escape_controls_multiline, query_fields};
