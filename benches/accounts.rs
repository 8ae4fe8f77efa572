//! A million rows on a PostgreSQL of their own, which waits for the disk as a real one would.

use std::process::Command;

use crate::support::app::Setup;
use crate::support::postgres::{ANALYST, Cluster, Database, programs};
use crate::support::process;

pub const ROWS: u32 = 1_000_000;

pub struct Accounts {
    database: Database,
    cluster: Cluster,
}

impl Accounts {
    pub async fn create() -> Self {
        let cluster = Cluster::start();
        let settings = "fsync = on\nfull_page_writes = on\nshared_buffers = 512MB";
        cluster.configure(settings, "host all all 127.0.0.1/32 scram-sha-256");
        cluster.restart();
        let (database, (user, password)) = (cluster.server().empty_database().await, ANALYST);
        let table = format!(
            "CREATE TABLE accounts AS
             SELECT id, 'Customer ' || id AS name, md5(id::text) || '@example.com' AS email,
                    (id % 99991 / 100.0)::numeric(12, 2) AS balance, id % 3 = 0 AS active,
                    timestamptz '2024-01-01' + id * interval '1 minute' AS opened_at
             FROM generate_series(1, {ROWS}) AS id;
             ALTER TABLE accounts ADD PRIMARY KEY (id);
             CREATE ROLE {user} LOGIN PASSWORD '{password}';
             GRANT SELECT ON accounts TO {user}"
        );
        for sql in [&table, "VACUUM ANALYZE accounts", "CHECKPOINT"] {
            database.execute(sql).await;
        }
        Self { database, cluster }
    }

    /// Adds so many tables that `dq schema` cannot list them. The role may read each.
    pub async fn add_tables(&self, count: u32) {
        let columns: Vec<_> = (0..10).map(|at| format!("column_{at} int")).collect();
        let (columns, user) = (columns.join(", "), ANALYST.0);
        let script = format!(
            "DO $$ BEGIN FOR n IN 1..{count} LOOP
                EXECUTE format('CREATE TABLE t%1$s ({columns}); GRANT SELECT ON t%1$s TO {user}', n);
                IF n % 1000 = 0 THEN COMMIT; END IF;
             END LOOP; END $$"
        );
        for sql in [&script, "VACUUM ANALYZE", "CHECKPOINT"] {
            self.database.execute(sql).await;
        }
    }

    pub async fn another_database(&self) -> Database {
        self.cluster.server().empty_database().await
    }

    /// The table is the source `shop`.
    pub fn setup(&self) -> Setup {
        let setup = Setup::new().source("shop", &self.database.url()).role("shop", ANALYST);
        setup.config("limits.pool_size = 16")
    }

    /// One of PostgreSQL's own programs, not a wrapper of it, logged in as dq's role is.
    pub fn client(&self, name: &str) -> Command {
        let program =
            programs().unwrap().join("initdb").canonicalize().unwrap().with_file_name(name);
        let server = self.cluster.server();
        let mut command = process::command(program.to_str().unwrap(), self.cluster.folder());
        command.env("PGHOST", &server.host).env("PGPORT", server.port.to_string());
        command.env("PGDATABASE", &self.database.name);
        command.env("PGUSER", ANALYST.0).env("PGPASSWORD", ANALYST.1);
        command
    }
}
