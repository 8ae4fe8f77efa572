//! A real `dq-proxy serve` in a folder of its own, which hands out actors.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use dq_proxy::past_the_guard::{Unguarded, use_worker_program};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::actor::Actor;
use super::postgres::{ANALYST, Database, HR_READER};
use super::process::{self, DQ_PROXY, Daemon};
use super::signer::{Signer, merged, now};
use super::store::{Store, execute_on_sqlite};

/// The `iss` of the issuer `test`, whose keys are in a file.
pub const ISSUER: &str = "https://issuer.test";

const BASE: &str = r#"
[[issuers]]
name = "test"
issuer = "https://issuer.test"
jwks_file = "test.jwks"
audiences = ["dq"]
manage_audiences = ["dq-manage"]
"#;

const ACCESS: &str = r#"
[access]
admins = [{ issuer = "test", group = "dq-admins" }]
auditors = [{ issuer = "test", group = "dq-auditors" }]
"#;

/// A folder and a configuration, before the proxy starts.
#[derive(Clone)]
pub struct Setup {
    folder: Arc<TempDir>,
    pub signer: Arc<Signer>,
    pub proxy_program: PathBuf,
    top: String,
    tables: String,
    pub store: Store,
    store_keys: String,
    environment: Vec<(String, String)>,
}

impl Setup {
    pub fn new() -> Self {
        let setup = Self {
            folder: Arc::new(TempDir::with_prefix("dq-test-").unwrap()),
            signer: Arc::new(Signer::es256("test-1")),
            proxy_program: DQ_PROXY.into(),
            top: String::new(),
            tables: String::new(),
            store: Store::Sqlite,
            store_keys: String::new(),
            environment: Vec::new(),
        };
        setup.write("test.jwks", setup.signer.key_set().to_string());
        setup
    }

    /// Appends to the configuration. Bare keys go to the table that came last, at first the issuer.
    /// The file gets the usual `[access]` and a `[limits]` with no rate, unless it has its own.
    pub fn config(mut self, toml: &str) -> Self {
        self.tables += &format!("{toml}\n");
        self
    }

    /// Adds keys of the top level.
    pub fn top_level(mut self, toml: &str) -> Self {
        self.top += &format!("\n{toml}\n");
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Runs `sql` on the SQLite file `name` in the folder.
    pub fn sqlite_file(self, name: &str, sql: &str) -> Self {
        rusqlite::Connection::open(self.path(name)).unwrap().execute_batch(sql).unwrap();
        self
    }

    /// The source `shop` on SQLite, with the roles `hr_reader` and, last, `analyst`.
    pub fn sqlite_shop(self) -> Self {
        self.sqlite_file("shop.db", include_str!("../cases/schema.sqlite.sql")).config(
            r#"[sources.shop]
            url = "sqlite:shop.db"
            [sources.shop.roles.hr_reader]
            tables = ["salaries"]
            [sources.shop.roles.analyst]
            tables = ["customers", "orders", "customer_totals"]"#,
        )
    }

    /// The source `shop` on a [`Database::shop`], with the roles `hr_reader` and, last, `analyst`.
    pub fn postgres_shop(self, database: &Database) -> Self {
        self.source("shop", &database.url()).role("shop", HR_READER).role("shop", ANALYST)
    }

    pub fn source(self, name: &str, url: &str) -> Self {
        self.config(&format!("[sources.{name}]\nurl = {url:?}"))
    }

    /// Adds a role, and writes its password to the file `ROLE.password`.
    pub fn role(self, source: &str, (role, password): (&str, &str)) -> Self {
        self.write(&format!("{role}.password"), password);
        self.config(&format!(
            "[sources.{source}.roles.{role}]\npassword_file = \"{role}.password\""
        ))
    }

    /// A role that logs in as `user`, from [`Database::create_role`].
    pub fn login(self, source: &str, role: &str, user: &str) -> Self {
        self.role(source, (role, user)).config(&format!("user = {user:?}"))
    }

    /// Opens one role's engine in this process, bypassing the guard and the audit log.
    pub fn past_the_guard(&self, source: &str, role: &str) -> Unguarded {
        use_worker_program(DQ_PROXY.as_ref());
        Unguarded::open(&self.write_config(), source, role).unwrap()
    }

    /// Chooses the kind of store, which is otherwise SQLite.
    pub fn store(self, store: Store) -> Self {
        let setup = match &store {
            Store::Sqlite => Self { store_keys: String::new(), ..self },
            Store::Postgres(database) => self.store_in(database, &database.url()),
        };
        Self { store, ..setup }
    }

    /// Keeps the store in `database`, reached at `url`, which has no user.
    pub fn store_in(self, database: &Database, url: &str) -> Self {
        let url = url.replacen("://", &format!("://{}@", database.server.admin_user), 1);
        self.write("store.password", &database.server.admin_password);
        Self { store_keys: format!("url = {url:?}\npassword_file = \"store.password\"\n"), ..self }
    }

    /// Adds keys to `[store]`, after its kind was chosen.
    pub fn store_config(mut self, toml: &str) -> Self {
        self.store_keys += &format!("{toml}\n");
        self
    }

    /// Runs statements on the store that [`Self::store`] chose, and gives their rows as text.
    pub async fn on_store(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        match &self.store {
            Store::Sqlite => {
                execute_on_sqlite(&rusqlite::Connection::open(self.path("dq.db")).unwrap(), sql)
            }
            Store::Postgres(database) => database.execute(sql).await,
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn config_text(&self) -> String {
        let unless = |has: &str, text| {
            if self.top.contains(has) || self.tables.contains(has) { "" } else { text }
        };
        let listen = unless("\nlisten =", "listen = \"127.0.0.1:0\"\n");
        let (access, limits) =
            (unless("[access]", ACCESS), unless("[limits]", "[limits]\nqueries_per_minute = 0\n"));
        let store = if self.store_keys.is_empty() { "" } else { "[store]\n" };
        let Self { top, tables, store_keys, .. } = self;
        format!("{listen}{top}{BASE}{tables}{access}{limits}{store}{store_keys}")
    }

    /// Writes `dq.toml`.
    pub fn write_config(&self) -> PathBuf {
        self.write("dq.toml", self.config_text())
    }

    pub fn proxy_command(&self, arguments: &[&str]) -> Command {
        let mut command = process::command(self.proxy_program.to_str().unwrap(), self.folder());
        command.args(arguments).envs(self.environment.iter().cloned());
        command
    }

    /// Runs `dq-proxy` to its end, on the `dq.toml` that is there.
    pub async fn proxy(&self, arguments: &[&str]) -> process::Ran {
        process::run(self.proxy_command(arguments)).await
    }

    /// Writes the configuration, and creates the store.
    pub async fn init(self) -> Self {
        self.write_config();
        self.proxy(&["init"]).await.ok();
        self
    }

    /// Serves the `dq.toml` and the store that are there. A second call gives a replica.
    pub async fn serve(&self) -> TestApp {
        let log = self.path(&format!("proxy-{}.log", fastrand::u64(..)));
        let daemon = Daemon::start(self.proxy_command(&["serve"]), log);
        let line = daemon.wait_for("listening on ").await;
        let url = line.split([' ', '"']).next().unwrap().to_owned();
        TestApp { daemon, url, setup: self.clone() }
    }

    /// Serves a new store, in which each role is mapped to the group `SOURCE/ROLE`.
    pub async fn start(self) -> TestApp {
        let app = self.init().await.serve().await;
        let config: toml::Table = app.config_text().parse().unwrap();
        let sources = config.get("sources").and_then(toml::Value::as_table).into_iter().flatten();
        let mappings = sources.flat_map(|(source, table)| {
            table["roles"].as_table().unwrap().keys().map(move |role| {
                json!({ "issuer": "test", "group": format!("{source}/{role}"), "source": source, "role": role })
            })
        });
        app.admin().set_mappings(mappings.collect()).await.ok();
        app
    }

    /// The claims of a valid query token of `ana`, who is in no group, with `changes` merged in.
    pub fn claims(&self, changes: Value) -> Value {
        merged(json!({ "iss": ISSUER, "aud": "dq", "sub": "ana", "exp": now() + 3600 }), changes)
    }
}

pub struct TestApp {
    pub daemon: Daemon,
    pub url: String,
    pub setup: Setup,
}

impl Deref for TestApp {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl TestApp {
    /// Writes `config` to `dq.toml`, sends SIGHUP, and gives what the proxy logged until the reload
    /// succeeded or failed.
    pub async fn reload(&self, config: &str) -> Result<String, String> {
        let before = self.daemon.output().len();
        self.write("dq.toml", config);
        self.daemon.signal(Signal::HUP);
        process::eventually("the proxy logs the reload", async || {
            let logged = self.daemon.output().split_off(before);
            if logged.contains("reloaded the configuration") {
                Some(Ok(logged))
            } else {
                (logged.contains("cannot reload") && logged.ends_with('\n')).then_some(Err(logged))
            }
        })
        .await
    }

    /// Gives the source `shop` a notes file, and reloads.
    pub async fn load_notes(&self, notes: impl AsRef<[u8]>) -> Result<String, String> {
        self.write("shop.notes.toml", notes);
        let with_notes = "[sources.shop]\nnotes = 'shop.notes.toml'";
        self.reload(&self.config_text().replace("[sources.shop]", with_notes)).await
    }

    pub fn with_token(&self, token: impl Into<String>) -> Actor {
        Actor { url: self.url.clone(), token: token.into(), folder: self.folder().to_owned() }
    }

    /// A caller whose token has the claims that [`Setup::claims`] gives for `changes`.
    pub fn actor(&self, changes: Value) -> Actor {
        self.with_token(self.signer.sign(&self.claims(changes)))
    }

    /// A caller with that one role, whose subject is the role's name.
    pub fn agent(&self, source: &str, role: &str) -> Actor {
        self.actor(json!({ "sub": role, "groups": [format!("{source}/{role}")] }))
    }

    pub fn analyst(&self) -> Actor {
        self.agent("shop", "analyst")
    }

    pub fn admin(&self) -> Actor {
        self.actor(json!({ "sub": "ada", "aud": "dq-manage", "groups": ["dq-admins"] }))
    }

    pub fn auditor(&self) -> Actor {
        self.actor(json!({ "sub": "audrey", "aud": "dq-manage", "groups": ["dq-auditors"] }))
    }
}
