//! Real PostgreSQL servers, and a fresh database for each test.

mod cluster;
mod container;
mod pgbouncer;
mod watchdog;

use std::path::Path;
use std::sync::LazyLock;
use std::thread;

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use url::Url;

pub use self::cluster::{Cluster, free_port, programs};
pub use self::pgbouncer::PgBouncer;
pub use self::watchdog::Watchdog;
use super::process::{self, Ran};

const SHOP: &str = include_str!("../cases/schema.postgres.sql");
/// The logins that the shop's schema makes, with their passwords.
pub const ANALYST: (&str, &str) = ("analyst", "analyst-pw");
pub const HR_READER: (&str, &str) = ("hr_reader", "hr_reader-pw");

/// A value that stops a server when the test run ends.
type ServerGuard = Box<dyn Send + Sync>;

/// The server that the whole run shares.
static SHARED: LazyLock<Result<(Server, Option<ServerGuard>), String>> = LazyLock::new(|| {
    if let Ok(url) = std::env::var("DQ_TEST_POSTGRES_URL") {
        return Ok((Server::at(&url)?, None));
    }
    if programs().is_some() {
        let cluster = Cluster::start();
        return Ok((cluster.server().clone(), Some(Box::new(cluster))));
    }
    let (server, watchdog) = container::start().map_err(|cause| {
        format!(
            "the tests need PostgreSQL. Install its server (`apt install postgresql`, `brew \
                 install postgresql`), or set DQ_TEST_POSTGRES_URL to a superuser's URL, or start \
                 Docker ({cause})"
        )
    })?;
    Ok((server, Some(Box::new(watchdog))))
});

/// Where a server listens, and its superuser.
#[derive(Debug, Clone)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub admin_user: String,
    pub admin_password: String,
}

impl Server {
    pub fn shared() -> &'static Self {
        &SHARED.as_ref().unwrap_or_else(|problem| panic!("{problem}")).0
    }

    fn at(url: &str) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| format!("DQ_TEST_POSTGRES_URL: {error}"))?;
        let decoded = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into();
        Ok(Self {
            host: url.host_str().ok_or("DQ_TEST_POSTGRES_URL names no host")?.into(),
            port: url.port().unwrap_or(5432),
            admin_user: decoded(url.username()),
            // dq takes no empty password, and a server that trusts its clients ignores this one.
            admin_password: decoded(url.password().unwrap_or("unused")),
        })
    }

    pub async fn empty_database(&self) -> Database {
        self.database_in("UTF8").await
    }

    pub async fn database_in(&self, encoding: &str) -> Database {
        let name = unique_name("dq_test");
        let mut admin = self.connect("postgres").await;
        let create =
            format!("TEMPLATE template0 ENCODING '{encoding}' LC_COLLATE 'C' LC_CTYPE 'C'");
        execute(&mut admin, &format!("CREATE DATABASE {name} {create}")).await;
        execute(&mut admin, &format!("ALTER DATABASE {name} SET TimeZone = 'UTC'")).await;
        Database { server: self.clone(), name }
    }

    pub async fn shop_database(&self) -> Database {
        let database = self.empty_database().await;
        // Roles belong to the whole server, so two tests must not both find them missing.
        let mut lock = self.connect("postgres").await;
        execute(&mut lock, "SELECT pg_advisory_lock(1)").await;
        database.execute(SHOP).await;
        database
    }

    pub async fn connect(&self, database: &str) -> PgConnection {
        self.try_connect(database).await.expect("the superuser can log in")
    }

    async fn try_connect(&self, database: &str) -> sqlx::Result<PgConnection> {
        let options = PgConnectOptions::new_without_pgpass().host(&self.host).port(self.port);
        let options = options.username(&self.admin_user).password(&self.admin_password);
        PgConnection::connect_with(&options.database(database)).await
    }
}

/// A database of one test, dropped with this value.
pub struct Database {
    pub server: Server,
    pub name: String,
}

impl Database {
    /// On the shared server.
    pub async fn empty() -> Self {
        Server::shared().empty_database().await
    }

    /// On the shared server, with `tests/cases/schema.postgres.sql`.
    pub async fn shop() -> Self {
        Server::shared().shop_database().await
    }

    /// Without a user or password.
    pub fn url(&self) -> String {
        format!("postgres://{}:{}/{}", self.server.host, self.server.port, self.name)
    }

    /// A session of the superuser, for a test that must hold a lock or a transaction.
    pub async fn connect(&self) -> PgConnection {
        self.server.connect(&self.name).await
    }

    /// Runs statements as the superuser, and gives their rows as text.
    pub async fn execute(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        execute(&mut self.connect().await, sql).await
    }

    /// The one value that `sql` selects.
    pub async fn value(&self, sql: &str) -> String {
        let rows = self.execute(sql).await;
        rows.into_iter().flatten().next().flatten().unwrap_or_else(|| panic!("no value: {sql}"))
    }

    /// Makes a login that no other test has. Its password is its name.
    pub async fn create_role(&self, attributes: &str) -> String {
        let name = unique_name("dq_role");
        self.execute(&format!("CREATE ROLE {name} LOGIN PASSWORD '{name}' {attributes}")).await;
        name
    }

    /// Makes such a login, which may change everything in the shop.
    pub async fn create_writer(&self) -> String {
        let role = self.create_role("").await;
        let grants = ["SCHEMA", "ALL TABLES IN SCHEMA", "ALL SEQUENCES IN SCHEMA"];
        self.execute(&grants.map(|on| format!("GRANT ALL ON {on} shop TO {role};")).concat()).await;
        role
    }

    /// Runs a script of `deploy/postgres` as the superuser.
    pub async fn psql(&self, script: &str, arguments: &[&str]) -> Ran {
        let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy/postgres");
        let mut psql = process::command("psql", &scripts);
        psql.args(["-d", &self.url(), "-U", &self.server.admin_user, "-f", script]).args(arguments);
        psql.env("PGPASSWORD", &self.server.admin_password);
        process::run(psql).await
    }

    /// Whether another session is at work on a statement that holds `text`.
    pub async fn is_running(&self, text: &str) -> bool {
        let sessions = format!(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state = 'active'
             AND pid <> pg_backend_pid() AND strpos(query, '{text}') > 0"
        );
        !self.execute(&sessions).await.is_empty()
    }
}

impl Drop for Database {
    /// The drop is not awaited: the server may first wait for a session that this test's runtime serves.
    fn drop(&mut self) {
        let (server, sql) = (self.server.clone(), format!("DROP DATABASE {} (FORCE)", self.name));
        thread::spawn(move || {
            block_on(async {
                let mut admin = server.try_connect("postgres").await?;
                sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut admin).await
            })
        });
    }
}

pub async fn execute(session: &mut PgConnection, sql: &str) -> Vec<Vec<Option<String>>> {
    let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(session).await;
    let rows = rows.unwrap_or_else(|error| panic!("{error}\n{sql}"));
    rows.iter().map(|row| (0..row.len()).map(|at| row.get_unchecked(at)).collect()).collect()
}

fn unique_name(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

/// For a thread that has no runtime.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
