//! Real MariaDB and MySQL servers, and accounts and a database for each test.

mod throwaway;

use std::process::Command;
use std::sync::LazyLock;

use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row};
use url::Url;

pub use self::throwaway::Throwaway;
use super::process;

/// The server that the whole run shares.
static SHARED: LazyLock<(Server, Option<Throwaway>)> = LazyLock::new(|| {
    if let Ok(url) = std::env::var("DQ_TEST_MYSQL_URL") {
        return (Server(url.parse().expect("DQ_TEST_MYSQL_URL is a URL")), None);
    }
    let throwaway = Throwaway::start(&[]);
    (throwaway.server(), Some(throwaway))
});

/// The URL of a server, with its administrator's login.
#[derive(Clone)]
pub struct Server(pub Url);

impl Server {
    pub fn shared() -> Self {
        SHARED.0.clone()
    }

    /// Loads `tests/cases/schema.mysql.sql` once. Its names are fixed, so no test may change it.
    pub async fn with_shop(self) -> Self {
        let mut session = self.connect().await;
        execute(&mut session, "DO GET_LOCK('dq_test_shop', 600)").await;
        if execute(&mut session, "SHOW DATABASES LIKE 'shop'").await.is_empty() {
            // Only the command-line client knows DELIMITER, and the tests create their own
            // accounts.
            let lines = include_str!("../cases/schema.mysql.sql").lines();
            let kept = lines.filter(|line| !line.starts_with("DELIMITER") && !line.contains("'@'"));
            let script = kept.collect::<Vec<_>>().join("\n").replace("END//", "END;");
            for part in script.split_inclusive("*/;") {
                execute(&mut session, part).await;
            }
        }
        self
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.0.host_str().unwrap(), self.0.port().unwrap_or(3306))
    }

    /// The URL of `database`, without a user or password.
    pub fn url(&self, database: &str) -> String {
        format!("mysql://{}/{database}", self.address())
    }

    /// MariaDB's command-line client, logged in as the administrator.
    pub fn client(&self) -> Command {
        let (url, mut client) = (&self.0, process::command("mariadb", &std::env::temp_dir()));
        client.args(["--no-defaults", "-N", "-h", url.host_str().unwrap(), "-u", url.username()]);
        client.arg(format!("-P{}", url.port().unwrap_or(3306)));
        client.envs(url.password().map(|it| ("MYSQL_PWD", it)));
        client
    }

    pub async fn is_mariadb(&self) -> bool {
        self.value("SELECT @@version").await.contains("MariaDB")
    }

    /// Makes a database that no other test has, and runs `script` in it.
    pub async fn create_database(&self, script: &str) -> String {
        let name = format!("dqtest{:016x}", fastrand::u64(..));
        self.execute(&format!(
            "CREATE DATABASE {name} CHARACTER SET utf8mb4; USE {name}; {script}"
        ))
        .await;
        name
    }

    /// Makes an account that no other test has, with `grants` such as `SELECT ON shop.*`. Its
    /// password is its name.
    pub async fn create_account(&self, grants: &[&str]) -> String {
        let name = format!("dqtest{:016x}", fastrand::u64(..));
        let grants: String = grants.iter().map(|it| format!("; GRANT {it} TO {name}")).collect();
        self.execute(&format!("CREATE USER {name} IDENTIFIED BY '{name}'{grants}")).await;
        name
    }

    /// Whether `account` is running a statement that contains `text`.
    pub async fn is_running(&self, account: &str, text: &str) -> bool {
        let sessions = format!(
            "SELECT 1 FROM information_schema.processlist
             WHERE user = '{account}' AND info LIKE '/* dq query=%{text}%'"
        );
        !self.execute(&sessions).await.is_empty()
    }

    /// Runs statements as the administrator, and gives their rows as text.
    pub async fn execute(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        execute(&mut self.connect().await, sql).await
    }

    /// The one value that `sql` selects.
    pub async fn value(&self, sql: &str) -> String {
        let rows = self.execute(sql).await;
        rows.into_iter().flatten().next().flatten().unwrap_or_else(|| panic!("no value: {sql}"))
    }

    async fn connect(&self) -> MySqlConnection {
        let mut options: MySqlConnectOptions = self.0.as_str().parse().unwrap();
        if self.0.query().is_none() {
            options = options.ssl_mode(MySqlSslMode::Disabled);
        }
        let mut session = MySqlConnection::connect_with(&options).await.expect("the login works");
        execute(&mut session, "SET sql_mode = 'NO_ENGINE_SUBSTITUTION'").await;
        session
    }
}

async fn execute(session: &mut MySqlConnection, sql: &str) -> Vec<Vec<Option<String>>> {
    let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(session).await;
    let rows = rows.unwrap_or_else(|error| panic!("{error}\n{sql}"));
    rows.iter().map(|row| (0..row.len()).map(|at| row.get_unchecked(at)).collect()).collect()
}
