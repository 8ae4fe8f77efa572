//! What both clients print: tables, CSV and errors, and how a command ends.

mod csv;
mod error;
mod failure;
mod json;
mod log;
mod table;

pub use self::csv::{SPREADSHEET_START, is_number, write_csv_row, write_spreadsheet_row};
pub use self::error::write_error;
pub use self::failure::{Failure, cannot_write, cause, finish, notice};
pub use self::json::{json_text, write_json_line};
pub use self::log::{QueryFormat, escape_controls_multiline, query_fields};
pub use self::table::write_table;
