//! Finds out whether a connection leads straight to one server process. Behind a pooler, each
//! transaction can get another session, so it must set everything up by itself.

use std::time::Duration;

use tokio::time::Instant;

use super::connection::Connection;
use super::request::{FIXED_SETTINGS, Request, Shortcuts};

const PROCESS_AND_SETTINGS: &str = "SELECT pg_backend_pid(), name, setting,
    EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) AS item
            WHERE setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))
              AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
              AND lower(item COLLATE \"C\") LIKE 'datestyle=%')
    FROM pg_settings WHERE source = 'client'";

/// Gives a new connection the shortcuts that are safe on it. If the server cannot tell, it gets none.
///
/// `session_timeout` is the time limit that this connection's login asked for, if any.
///
/// Returns whether a login to this server should ask for [`FIXED_SETTINGS`]. It should not if the
/// role or the database has a `DateStyle` of its own, whose order of day and month would be lost.
///
/// A pooler makes up the process id that it sends at login, because it must route requests to cancel.
pub async fn find_shortcuts(
    connection: &mut Connection,
    session_timeout: Option<Duration>,
    timeout: Duration,
) -> bool {
    let process = connection.process_id().map(|id| id.to_string());
    let (mut is_direct, mut has_own_date_style, mut fixed) = (false, true, 0);
    // This pretends that the settings are there, so that no SET LOCAL hides the session's own values.
    connection.shortcuts = Shortcuts { has_fixed_settings: true, ..Shortcuts::default() };
    let read = async {
        connection.send(Request::fixed(PROCESS_AND_SETTINGS, Instant::now() + timeout)).await?;
        let read = connection.for_each_row(|row| {
            let cells: Vec<_> = row.cells().flatten().collect();
            let [id, name, value, own_date_style] = cells[..] else { return };
            (is_direct, has_own_date_style) =
                (process.as_deref() == Some(id), own_date_style != "f");
            // `DateStyle` is shown with the order after a comma.
            let value = value.split(',').next().unwrap_or_default();
            fixed += usize::from(FIXED_SETTINGS.contains(&(name, value)));
        });
        read.await
    };
    let is_direct = read.await.is_ok() && is_direct;
    let has_fixed_settings = is_direct && fixed == FIXED_SETTINGS.len();
    let session_timeout = session_timeout.filter(|_| has_fixed_settings);
    connection.shortcuts = Shortcuts { is_direct, has_fixed_settings, session_timeout };
    is_direct && !has_own_date_style
}
