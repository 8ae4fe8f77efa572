//! Opens the source's file: read-only, within limits, and never if it is dq's store.

use std::path::Path;
use std::time::Duration;

use dq_api::limits::MAX_ROW_BYTES;
use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::engines::Finding;
use crate::engines::sqlite::protocol::WorkerError;
use crate::store;

pub const MAX_HEAP_BYTES: usize = 256 << 20;
/// The flags of the functions that dq adds. A view or an index may use them.
pub const PURE_FUNCTION: FunctionFlags = FunctionFlags::SQLITE_UTF8
    .union(FunctionFlags::SQLITE_DETERMINISTIC)
    .union(FunctionFlags::SQLITE_INNOCUOUS);
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// The connection is in a transaction, so the schema that is checked is the one that is queried.
pub fn open(path: &Path) -> Result<Connection, WorkerError> {
    let fault = |problem: &str, remedy| {
        WorkerError::ForOperator(Finding::fault(format!("{}: {problem}", path.display()), remedy))
    };
    let readable = if path.to_string_lossy().contains('?') {
        "write the `url` as `sqlite:FILE`, with no options: dq always opens the file read-only"
    } else {
        "fix the source's `url`, or let dq's user read the file"
    };
    std::fs::File::open(path).map_err(|error| fault(&error.to_string(), readable))?;
    let (database, application) = connect(path).map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => error.into(),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) if path.is_file() => fault(
            "SQLite cannot make or recover the journal files that it keeps beside this one",
            "let dq's user write in the folder, or run `PRAGMA journal_mode = DELETE` on the file",
        ),
        _ => fault(&error.to_string(), "point the source's `url` at a whole SQLite database"),
    })?;
    if application == store::APPLICATION_ID {
        return Err(fault("this is a store of dq", "the mappings and the log are never a source"));
    }
    Ok(database)
}

fn connect(path: &Path) -> rusqlite::Result<(Connection, i32)> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags(path, flags)?;
    database.busy_timeout(BUSY_TIMEOUT)?;
    configure(&database)?;
    database.pragma_update(None, "hard_heap_limit", MAX_HEAP_BYTES as i64)?;
    database.execute_batch("BEGIN")?;
    let application = database.pragma_query_value(None, "application_id", |row| row.get(0))?;
    database.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
    Ok((database, application))
}

pub fn configure(database: &Connection) -> rusqlite::Result<()> {
    database.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    // No limit on the terms of a UNION: the guard bounds them, and
    // SQLite's own 500 is too few for generated SQL.
    database.set_limit(Limit::SQLITE_LIMIT_COMPOUND_SELECT, 0)?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, false)?;
    super::math::add_to(database)?;
    super::regexp::add_to(database)
}

/// A value may be larger than a row, so that a query can still take a part of a larger value.
const MAX_VALUE_BYTES: i32 = 4 * MAX_ROW_BYTES as i32;

/// Blocks the writes that a read-only connection still allows, such as to temporary tables.
pub fn forbid_writes(database: &Connection) -> rusqlite::Result<()> {
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    database.pragma_update(None, "query_only", true)
}
