//! What kind of server a session is on, and the settings that each statement runs under.

use std::time::Duration;

use dq_api::limits::MAX_ROW_BYTES;

use super::connection::Connection;
use super::error::SessionError;
use super::wire::malformed;

const SERVER_FACTS: &str =
    "SELECT CONNECTION_ID(), @@version, @@sql_mode, @@server_id, @@hostname, @@port";
/// The only modes that dq keeps from the server's `sql_mode`. Others, such as ANSI_QUOTES, would
/// make the server parse a statement differently from the guard.
#[rustfmt::skip]
const HARMLESS_MODES: &[&str] = &[
    "ALLOW_INVALID_DATES", "ERROR_FOR_DIVISION_BY_ZERO", "NO_UNSIGNED_SUBTRACTION", "NO_ZERO_DATE",
    "NO_ZERO_IN_DATE", "ONLY_FULL_GROUP_BY", "PAD_CHAR_TO_FULL_LENGTH", "PIPES_AS_CONCAT",
    "REAL_AS_FLOAT", "STRICT_ALL_TABLES", "STRICT_TRANS_TABLES", "TIME_ROUND_FRACTIONAL",
    "TIME_TRUNCATE_FRACTIONAL",
];
/// The session is read-only as well as the transaction, because DDL ends a transaction and would
/// then run outside it. The isolation level is set because a plain read takes locks under
/// SERIALIZABLE.
const READ_ONLY: [&str; 2] = [
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "START TRANSACTION READ ONLY",
];
/// The longest statement timeout that both servers accept.
const MAX_TIMEOUT: Duration = Duration::from_hours(24 * 24);

#[derive(Debug, Default)]
pub struct Server {
    pub is_mariadb: bool,
    pub session_id: u64,
    /// The server's ID, host name and port, which tell apart the servers behind one address.
    pub identity: [String; 3],
    sql_mode: String,
}

impl Server {
    pub async fn of(connection: &mut Connection) -> Result<Self, SessionError> {
        let [id, version, modes, identity @ ..] =
            connection.fetch::<6>(SERVER_FACTS).await?.pop().ok_or_else(malformed)?;
        let kept = modes.split(',').filter(|mode| HARMLESS_MODES.contains(mode));
        // The list is never empty, because the mode EMPTY_STRING_IS_NULL would read '' as NULL.
        let sql_mode = kept.chain(["NO_ENGINE_SUBSTITUTION"]).collect::<Vec<_>>().join(",");
        let session_id = id.parse().map_err(|_| malformed())?;
        Ok(Self { is_mariadb: version.contains("MariaDB"), session_id, identity, sql_mode })
    }

    /// The SET statement that precedes each query. It lifts the server's limits that would cut a
    /// result without an error, because dq applies limits of its own.
    fn settings(&self, timeout: Duration) -> String {
        let timeout = timeout.clamp(Duration::from_millis(1), MAX_TIMEOUT);
        let (time_limit, depth) = if self.is_mariadb {
            (
                format!("max_statement_time = {:.3}", timeout.as_secs_f64()),
                "max_recursive_iterations",
            )
        } else {
            (format!("max_execution_time = {}", timeout.as_millis()), "cte_max_recursion_depth")
        };
        format!(
            "SET NAMES utf8mb4, sql_mode = '{}', {time_limit}, net_write_timeout = {}, \
             {depth} = {}, sql_select_limit = {}, group_concat_max_len = {}, \
             sql_quote_show_create = ON",
            self.sql_mode,
            timeout.as_secs() + 1,
            u32::MAX,
            u64::MAX,
            2 * MAX_ROW_BYTES,
        )
    }
}

/// Opens the read-only transaction, which the next reset rolls back.
pub async fn begin(connection: &mut Connection, timeout: Duration) -> Result<(), SessionError> {
    connection.execute(&connection.server.settings(timeout)).await?;
    for statement in READ_ONLY {
        connection.execute(statement).await?;
    }
    Ok(())
}
