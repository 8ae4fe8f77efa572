//! Finds out whether a connection leads straight to one server process. Behind a pooler, each
//! transaction can get another session, so it must set everything up by itself.

use std::time::Duration;

use tokio::time::Instant;

use super::connection::Connection;
use super::error::SessionError;
use super::request::{FIXED_SETTINGS, Request, Shortcuts};

const PROCESS_AND_SETTINGS: &str = "SELECT pg_backend_pid(), name, setting,
    EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) AS item
            WHERE setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))
              AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
              AND lower(item COLLATE \"C\") LIKE 'datestyle=%')
    FROM pg_settings WHERE source = 'client'";

/// What lies between dq and a new session, and which settings have reached it.
#[derive(Default)]
pub struct SessionPath {
    is_direct: bool,
    /// The role or the database has a `DateStyle` of its own.
    has_own_date_style: bool,
    /// How many of [`FIXED_SETTINGS`] the session has from its login.
    fixed_settings: usize,
}

impl SessionPath {
    /// If the server cannot tell, the connection counts as one through a pooler.
    pub async fn of(connection: &mut Connection, timeout: Duration) -> Self {
        // This pretends that the settings are there, so that no SET LOCAL hides the session's own values.
        connection.shortcuts = Shortcuts { has_fixed_settings: true, ..Shortcuts::default() };
        let path = Self::read(connection, timeout).await;
        connection.shortcuts = Shortcuts::default();
        path.unwrap_or_default()
    }

    async fn read(connection: &mut Connection, timeout: Duration) -> Result<Self, SessionError> {
        let (mut path, process) =
            (Self::default(), connection.process_id().map(|id| id.to_string()));
        connection.send(Request::fixed(PROCESS_AND_SETTINGS, Instant::now() + timeout)).await?;
        let read = connection.for_each_row(|row| {
            let cells: Vec<_> = row.cells().flatten().collect();
            let [id, name, value, own_date_style] = cells[..] else { return };
            // A pooler makes up the process id that it sends at login, because it must route
            // requests to cancel.
            path.is_direct = process.as_deref() == Some(id);
            path.has_own_date_style = own_date_style != "f";
            // `DateStyle` is shown with the order after a comma.
            let value = value.split(',').next().unwrap_or_default();
            path.fixed_settings += usize::from(FIXED_SETTINGS.contains(&(name, value)));
        });
        read.await.map(|()| path)
    }

    /// The shortcuts that are safe here. `session_timeout` is the time limit that the login asked for.
    pub fn shortcuts(&self, session_timeout: Option<Duration>) -> Shortcuts {
        let has_fixed_settings = self.is_direct && self.fixed_settings == FIXED_SETTINGS.len();
        let session_timeout = session_timeout.filter(|_| has_fixed_settings);
        Shortcuts { is_direct: self.is_direct, has_fixed_settings, session_timeout }
    }

    /// Whether a login should ask for [`FIXED_SETTINGS`]. That would replace the role's own
    /// `DateStyle` whole, and so lose its order of day and month.
    pub fn suits_settings_at_login(&self) -> bool {
        self.is_direct && !self.has_own_date_style
    }
}
