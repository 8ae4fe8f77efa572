//! A source behind PgBouncer in transaction mode, where a session is lent for one transaction.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use futures_util::future::join_all;
use serde_json::json;
use tempfile::TempDir;

use super::values::{assert_exact_values, set_awkward_defaults};
use crate::support::app::Setup;
use crate::support::postgres::{ANALYST, Database, free_port, run_unprivileged};
use crate::support::process::{Daemon, eventually};

/// With one session for all of dq's connections. Gives the URL.
async fn pgbouncer(database: &Database, folder: &TempDir) -> (String, Daemon) {
    let (server, port) = (&database.server, free_port());
    let config = format!(
        "[databases]\n* = host={} port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n\
         pool_mode = transaction\ndefault_pool_size = 1\n",
        server.host, server.port
    );
    let users = format!("{:?} {:?}\n", ANALYST.0, ANALYST.1);
    fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
    for (name, text) in [("pgbouncer.ini", config), ("users", users)] {
        fs::write(folder.path().join(name), text).unwrap();
        fs::set_permissions(folder.path().join(name), Permissions::from_mode(0o644)).unwrap();
    }
    let mut command = Command::new("pgbouncer");
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
    run_unprivileged(command.arg("pgbouncer.ini").current_dir(folder));
    let daemon = Daemon::start(command, folder.path().join("log"));
    daemon.wait_for("process up").await;
    (format!("postgres://127.0.0.1:{port}/{}", database.name), daemon)
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn callers_share_a_poolers_session_and_nothing_else() {
    let (database, folder) = (Database::shop().await, TempDir::new_in("/tmp").unwrap());
    set_awkward_defaults(&database).await;
    let (url, _pgbouncer) = pgbouncer(&database, &folder).await;
    let setup = Setup::new().source("shop", &url).role("shop", ANALYST);
    let app = setup.config("limits = { timeout = '10m' }").start().await;
    let analyst = app.analyst();
    assert_exact_values(&analyst).await;
    analyst.get("/v1/schema").await.ok();

    let callers = (0..6).map(async |caller| {
        let agent = app.actor(json!({ "sub": format!("{caller}"), "groups": ["shop/analyst"] }));
        for turn in 0..8 {
            let own = format!("{caller}\\{turn}");
            let echo = json!({ "sql": "SELECT $1, current_setting('transaction_read_only')", "params": [own] });
            assert_eq!(agent.post("/v1/query", echo).await.rows(), json!([[own, "on"]]));
            agent.query("SELECT 1 / 0").await.error("query_error");
        }
    });
    join_all(callers).await;

    // The one session is free again only if each of these was really stopped.
    let capped = analyst.query("SELECT generate_series(1, 1e12)").await.ok();
    assert_eq!(capped["truncated"], true);
    let runs = async || database.is_running("AS endless").await.then_some(());
    tokio::select! {
        reply = analyst.query("SELECT count(*) AS endless FROM (SELECT generate_series(1, 1e12)) n") => panic!("{reply:?}"),
        () = eventually("it runs", runs) => {}
    }
    assert_eq!(analyst.query("SELECT 1").await.rows(), json!([["1"]]));

    let engine = app.past_the_guard("shop", "analyst");
    engine.run("SELECT pg_advisory_lock(7)").await.unwrap();
    let locks =
        "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
    assert_eq!(analyst.query(locks).await.rows(), json!([["0"]]));
}
