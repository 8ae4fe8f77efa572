//! A real PgBouncer in front of a test's database.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use super::Database;
use super::cluster::{free_port, run_unprivileged};
use crate::support::process::Daemon;

pub struct PgBouncer {
    /// The database's URL through it.
    pub url: String,
    _daemon: Daemon,
    _folder: TempDir,
}

impl PgBouncer {
    /// It knows one login. `settings` are lines of its `[pgbouncer]` section.
    pub async fn start(
        database: &Database,
        (user, password): (&str, &str),
        settings: &str,
    ) -> Self {
        let (server, port, folder) =
            (&database.server, free_port(), TempDir::new_in("/tmp").unwrap());
        let config = format!(
            "[databases]\n* = host={} port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n{settings}\n",
            server.host, server.port
        );
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        for (name, text) in
            [("pgbouncer.ini", config), ("users", format!("{user:?} {password:?}\n"))]
        {
            fs::write(folder.path().join(name), text).unwrap();
            fs::set_permissions(folder.path().join(name), Permissions::from_mode(0o644)).unwrap();
        }
        let mut command = Command::new("pgbouncer");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        run_unprivileged(command.arg("pgbouncer.ini").current_dir(&folder));
        let daemon = Daemon::start(command, folder.path().join("log"));
        daemon.wait_for("process up").await;
        let url = format!("postgres://127.0.0.1:{port}/{}", database.name);
        Self { url, _daemon: daemon, _folder: folder }
    }
}
