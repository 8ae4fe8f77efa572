//! Finds out whether a connection leads straight to one server process. Behind a pooler, each
//! transaction can get another session, so it must set everything up by itself.

use std::time::Duration;

use tokio::time::Instant;

use super::connection::Connection;
use super::request::{FIXED_SETTINGS, Request, Shortcuts};

const PROCESS_AND_SETTINGS: &str =
    "SELECT pg_backend_pid(), name, setting FROM pg_settings WHERE source = 'client'";

/// Gives a new connection the shortcuts that are safe on it. If the server cannot tell, it gets none.
///
/// A pooler makes up the process id that it sends at login, because it must route requests to cancel.
pub async fn find_shortcuts(connection: &mut Connection, timeout: Duration) {
    let process = connection.process_id().map(|id| id.to_string());
    let (mut is_direct, mut fixed) = (false, 0);
    // The usual set-up would hide the session's own values.
    connection.shortcuts = Shortcuts { is_direct: false, has_fixed_settings: true };
    let read = async {
        connection.send(Request::fixed(PROCESS_AND_SETTINGS, Instant::now() + timeout)).await?;
        let read = connection.for_each_row(|row| {
            let [id, name, value] = row.cells().flatten().collect::<Vec<_>>()[..] else { return };
            is_direct = process.as_deref() == Some(id);
            fixed += usize::from(FIXED_SETTINGS.contains(&(name, value)));
        });
        read.await
    };
    let is_direct = read.await.is_ok() && is_direct;
    let has_fixed_settings = is_direct && fixed == FIXED_SETTINGS.len();
    connection.shortcuts = Shortcuts { is_direct, has_fixed_settings };
}
