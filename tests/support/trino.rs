//! A real Trino, as `tests/trino/server/serve` runs it.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use url::Url;

use super::app::Setup;
use super::postgres::{Watchdog, free_port};
use super::process::Daemon;

pub const PASSWORD: &str = "test-pw";
const SERVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/trino/server/serve");
/// A server takes this many ports in a row.
const PORTS: u16 = 5;

/// The server that the whole run shares. It starts when a test first needs it.
static SHARED: LazyLock<(Server, Option<Node>)> = LazyLock::new(|| Server::given_or_new(None));

#[derive(Clone)]
pub struct Server {
    pub port: u16,
    pub certificate: PathBuf,
}

/// One Java process, which is killed when this is dropped.
pub struct Node {
    daemon: Daemon,
    pub server: Server,
    _removes_folder: Watchdog,
}

impl Node {
    /// `part` is `all`, `coordinator` or `worker`.
    pub fn start(port: u16, part: &str, java_options: Option<&str>) -> Self {
        let folder = tempfile::Builder::new().prefix("dq-trino-").tempdir().unwrap().keep();
        let remove = r#"rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#;
        let _removes_folder = Watchdog::on_exit(remove, &[folder.as_os_str()]);
        let mut command = Command::new(SERVE);
        command.arg(&folder).args([&port.to_string(), part]);
        command.envs(java_options.map(|options| ("DQ_TEST_TRINO_JAVA", options)));
        let daemon = Daemon::start(command, folder.join("log"));
        Self {
            daemon,
            server: Server { port, certificate: folder.join("ca.pem") },
            _removes_folder,
        }
    }

    /// It blocks, because the shared server starts outside any runtime.
    pub fn wait_until_ready(&self) {
        let start = Instant::now();
        while !self.daemon.output().contains("SERVER STARTED") {
            let is_starting =
                self.daemon.status().is_none() && start.elapsed() < Duration::from_mins(5);
            assert!(is_starting, "Trino did not start; `tests/run` installs it");
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

pub fn free_ports() -> u16 {
    let are_free =
        |first: &u16| (0..PORTS).all(|n| TcpListener::bind(("127.0.0.1", first + n)).is_ok());
    std::iter::repeat_with(free_port).find(are_free).unwrap()
}

impl Server {
    pub fn shared() -> &'static Self {
        &SHARED.0
    }

    /// The server at DQ_TEST_TRINO_URL, or else a new one.
    pub fn given_or_new(java_options: Option<&str>) -> (Self, Option<Node>) {
        if let Some(url) = std::env::var("DQ_TEST_TRINO_URL").ok().filter(|url| !url.is_empty()) {
            let form = "DQ_TEST_TRINO_URL is trino://localhost:PORT?sslrootcert=FILE";
            let url = Url::parse(&url).expect(form);
            let (_, file) = url.query_pairs().find(|(key, _)| key == "sslrootcert").expect(form);
            return (Self { port: url.port().expect(form), certificate: (*file).into() }, None);
        }
        let node = Node::start(free_ports(), "all", java_options);
        node.wait_until_ready();
        (node.server.clone(), Some(node))
    }

    /// Loads `tests/cases/schema.trino.sql` once. Its names are fixed, so no test may change it.
    pub async fn with_shop(&self) -> &Self {
        let lock = File::open(&self.certificate).unwrap();
        let _lock = tokio::task::spawn_blocking(|| lock.lock().map(|()| lock)).await.unwrap();
        if self.run_as("admin", "SHOW CREATE VIEW lake.shop.customer_totals").await.is_err() {
            self.execute(include_str!("../cases/schema.trino.sql")).await;
        }
        self
    }

    /// Where the catalog `pg` looks for PostgreSQL.
    pub fn postgres_port(&self) -> u16 {
        self.port + 2
    }

    /// Where the catalog `broken` looks for PostgreSQL.
    pub fn broken_port(&self) -> u16 {
        self.port + 3
    }

    /// `home` is `CATALOG/SCHEMA`, or less.
    pub fn url(&self, home: &str) -> String {
        format!("trino://localhost:{}/{home}?sslrootcert={}", self.port, self.certificate.display())
    }

    /// The source `shop`, whose role `analyst` logs in as `user`.
    pub fn setup(&self, home: &str, user: &str) -> Setup {
        Setup::new().source("shop", &self.url(home)).trino_login("analyst", user)
    }

    /// Makes a schema in `lake` that no other test has, and runs `script` with `$schema` replaced.
    pub async fn create_schema(&self, script: &str) -> String {
        let name = format!("test{:016x}", fastrand::u64(..));
        let script = format!("CREATE SCHEMA $schema;\n{script}");
        self.execute(&script.replace("$schema", &format!("lake.{name}"))).await;
        name
    }

    /// Whether `user` has a statement that contains `text` and has not ended.
    pub async fn is_running(&self, user: &str, text: &str) -> bool {
        let queries = format!(
            "SELECT 1 FROM system.runtime.queries WHERE user = '{user}'
             AND strpos(query, '{text}') > 0 AND state NOT IN ('FINISHED', 'FAILED')"
        );
        !self.execute(&queries).await.is_empty()
    }

    /// Runs statements as the administrator, and gives the rows of the last. Each ends its line.
    pub async fn execute(&self, script: &str) -> Vec<Value> {
        let mut rows = Vec::new();
        for sql in script.trim_end().trim_end_matches(';').split(";\n") {
            rows = self.run_as("admin", sql).await.unwrap_or_else(|error| panic!("{error}\n{sql}"));
        }
        rows
    }

    /// Runs one statement without dq, and gives its rows or its error's message.
    pub async fn run_as(&self, user: &str, sql: &str) -> Result<Vec<Value>, String> {
        let root = reqwest::Certificate::from_pem(&fs::read(&self.certificate).unwrap()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
        let first = client.post(format!("https://localhost:{}/v1/statement", self.port));
        let (mut next, mut rows) = (Some(first.body(sql.to_owned())), Vec::new());
        while let Some(request) = next {
            let response = request.basic_auth(user, Some(PASSWORD)).send().await.unwrap();
            let page: Value = response.error_for_status().unwrap().json().await.unwrap();
            if let Some(message) = page["error"]["message"].as_str() {
                return Err(message.into());
            }
            rows.extend(page["data"].as_array().into_iter().flatten().cloned());
            next = page["nextUri"].as_str().map(|uri| client.get(uri));
        }
        Ok(rows)
    }
}

/// A user with the analyst's rights, whose queries no other running test is likely to mix with.
pub fn new_analyst() -> String {
    static NEXT: LazyLock<AtomicU8> = LazyLock::new(|| fastrand::u8(..).into());
    format!("analyst{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl Setup {
    /// Adds a role to the source `shop`.
    pub fn trino_login(self, role: &str, user: &str) -> Self {
        self.role("shop", (role, PASSWORD)).config(&format!("user = {user:?}"))
    }
}
