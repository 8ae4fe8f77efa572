//! What kind of server a session is on, and the settings that each statement runs under.

use std::time::Duration;

use dq_api::limits::MAX_ROW_BYTES;

use super::connection::Connection;
use super::error::SessionError;
use super::guard::quote_name;
use super::version::Version;
use super::wire::malformed;

const SERVER_FACTS: &str = "SELECT CONNECTION_ID(), @@version, @@sql_mode,
    IF(DATABASE() IS NULL, '', @@collation_database), @@server_id, @@hostname, @@port";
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
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Server {
    pub version: Version,
    pub session_id: u64,
    /// The server's ID, host name and port, which tell apart the servers behind one address.
    pub identity: [String; 3],
    /// The collation of the URL's database, if that database is in utf8mb4.
    collation: Option<String>,
    sql_mode: String,
}

impl Server {
    pub async fn of(connection: &mut Connection) -> Result<Self, SessionError> {
        let [id, version, modes, collation, identity @ ..] =
            connection.fetch::<7>(SERVER_FACTS).await?.pop().ok_or_else(malformed)?;
        let kept = modes.split(',').filter(|mode| HARMLESS_MODES.contains(mode));
        // The list is never empty, because the mode EMPTY_STRING_IS_NULL would read '' as NULL.
        let sql_mode = kept.chain(["NO_ENGINE_SUBSTITUTION"]).collect::<Vec<_>>().join(",");
        let session_id = id.parse().map_err(|_| malformed())?;
        let collation = Some(collation).filter(|name| name.starts_with("utf8mb4_"));
        Ok(Self { version: Version(version), session_id, identity, collation, sql_mode })
    }

    /// What follows `utf8mb4`, or a literal in it, to give it the database's collation.
    pub fn collate_clause(&self) -> String {
        self.collation.iter().map(|name| format!(" COLLATE {}", quote_name(name))).collect()
    }

    /// The SET statement that precedes each query. It lifts the server's limits that would cut a
    /// result without an error, because dq applies limits of its own.
    fn settings(&self, timeout: Duration, row_limit: u64) -> String {
        let timeout = timeout.clamp(Duration::from_millis(1), MAX_TIMEOUT);
        let (seconds, millis, depth) = (timeout.as_secs_f64(), timeout.as_millis(), u32::MAX);
        // MySQL lets only administrators set `max_error_count`. It keeps 1,024 warnings by default.
        let own_settings = if self.version.is_mariadb() {
            format!(
                "max_statement_time = {seconds:.3}, max_recursive_iterations = {depth}, \
                 max_error_count = 65535"
            )
        } else {
            format!("max_execution_time = {millis}, cte_max_recursion_depth = {depth}")
        };
        // Messages are in English, because dq reads names and types from them.
        format!(
            "SET NAMES utf8mb4{}, sql_mode = '{}', {own_settings}, net_write_timeout = {}, \
             sql_select_limit = {row_limit}, group_concat_max_len = {}, \
             sql_quote_show_create = ON, lc_messages = 'en_US'",
            self.collate_clause(),
            self.sql_mode,
            timeout.as_secs() + 1,
            2 * MAX_ROW_BYTES,
        )
    }
}

/// Opens the read-only transaction, which the next reset rolls back.
pub async fn begin(
    connection: &mut Connection,
    timeout: Duration,
    row_limit: u64,
) -> Result<(), SessionError> {
    connection.execute(&connection.server.settings(timeout, row_limit)).await?;
    for statement in READ_ONLY {
        connection.execute(statement).await?;
    }
    Ok(())
}

/// Returns once the server no longer lists the session, or `observer` cannot ask any more.
pub async fn wait_until_gone(observer: &mut Connection, session_id: u64) {
    let sql = format!("SELECT 1 FROM information_schema.processlist WHERE id = {session_id}");
    let mut pause = Duration::from_millis(2);
    while observer.fetch::<0>(&sql).await.is_ok_and(|rows| !rows.is_empty()) {
        tokio::time::sleep(pause).await;
        pause = MAX_POLL_INTERVAL.min(2 * pause);
    }
}
