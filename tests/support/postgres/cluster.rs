//! A throwaway cluster, made with the machine's own PostgreSQL programs.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Server, Watchdog};
use crate::support::authority::{Authority, issue};

const ADMIN: (&str, &str) = ("postgres", "admin-pw");
/// Below the ports that the system hands out, so that none is taken during a restart.
const PORTS: std::ops::Range<u16> = 10_000..32_000;
/// An unoptimised client takes long over SCRAM, so the tests' own logins go without it.
const ADMIN_RULE: &str = "host all postgres 127.0.0.1/32 password";
const DEFAULT_RULES: &str = "host all all 127.0.0.1/32 scram-sha-256\nlocal all all scram-sha-256";

/// A server of one test, which may stop or reconfigure it. Such a test is
/// `#[ignore = "needs PostgreSQL's server programs"]`.
pub struct Cluster {
    server: Server,
    folder: PathBuf,
    programs: PathBuf,
    _watchdog: Watchdog,
}

impl Cluster {
    pub fn start() -> Self {
        let programs = programs().expect("this test needs initdb: `apt install postgresql`");
        // Not under TMPDIR, which may be closed to other users or too long for a socket's path.
        let folder = tempfile::Builder::new().prefix("dq-pg-").tempdir_in("/tmp").unwrap().keep();
        hand_over(&folder);
        let stop = r#"pid=$(head -1 "$1/data/postmaster.pid") && kill -QUIT "$pid" &&
            for _ in $(seq 100); do [ -e "$1/data/postmaster.pid" ] && sleep 0.05; done; rm -rf "$1""#;
        let cluster = Self {
            _watchdog: Watchdog::on_exit(stop, &[folder.as_os_str()]),
            server: Server {
                host: "127.0.0.1".into(),
                port: free_port(),
                admin_user: ADMIN.0.into(),
                admin_password: ADMIN.1.into(),
            },
            folder,
            programs,
        };
        cluster.write("password", ADMIN.1);
        let options = "-D data --pwfile=password -E UTF8 --no-locale --no-sync -A scram-sha-256";
        cluster.run("initdb", &format!("{options} -U {}", ADMIN.0));
        cluster.configure("", DEFAULT_RULES);
        cluster.resume();
        cluster
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// It holds the server's Unix socket, and its log as `log`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes a file, relative to the folder, that only the server's user can read.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        hand_over(&path);
        path
    }

    /// Sets lines of `postgresql.conf` and of `pg_hba.conf`, which hold from the next start.
    pub fn configure(&self, settings: &str, login_rules: &str) {
        let (port, folder) = (self.server.port, self.folder.display());
        let base = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{folder}'\n\
             timezone = 'UTC'\nfsync = off\nfull_page_writes = off\nmax_connections = 400\n\
             shared_buffers = 64MB"
        );
        self.write("data/postgresql.conf", &format!("{base}\n{settings}\n"));
        self.write("data/pg_hba.conf", &format!("{ADMIN_RULE}\n{login_rules}\n"));
    }

    /// Restarts it with a certificate for `localhost` from `ca`, whose clients it also trusts.
    pub fn serve_tls(&self, ca: &Authority, login_rules: &str) {
        let (certificate, key) = issue(ca, "localhost");
        self.write("data/server.crt", &certificate);
        self.write("data/server.key", &key);
        self.write("data/ca.pem", &ca.pem());
        self.configure("ssl = on\nssl_ca_file = 'ca.pem'", login_rules);
        self.restart();
    }

    pub fn stop(&self) {
        self.run("pg_ctl", "-D data -w -m fast stop");
    }

    pub fn resume(&self) {
        self.run("pg_ctl", "-D data -w -l log start");
    }

    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    fn run(&self, program: &str, arguments: &str) {
        let mut command = Command::new(self.programs.join(program));
        command.args(arguments.split(' ')).current_dir(&self.folder).env_clear();
        let output = run_unprivileged(command.env("LC_ALL", "C")).output().unwrap();
        let log = || fs::read_to_string(self.folder.join("log")).unwrap_or_default();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{program} {arguments}: {complaint}\n{}", log());
    }
}

/// The folder of `initdb`: on the path, or the newest where packages put it.
pub fn programs() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let homes = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt", "/usr"];
    let installed = homes.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut installed: Vec<PathBuf> = installed.map(|entry| entry.path().join("bin")).collect();
    installed.sort();
    let mut folders = std::env::split_paths(&path).chain(installed.into_iter().rev());
    folders.find(|folder| ["initdb", "postgres"].iter().all(|name| folder.join(name).is_file()))
}

pub fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| fastrand::u16(PORTS));
    ports.take(1000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// PostgreSQL and PgBouncer refuse to run as root, so root runs them as `nobody`.
static NOBODY: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
    let id = |flag| {
        let output = Command::new("id").args([flag, "nobody"]).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim().parse().expect("the user `nobody` exists")
    };
    rustix::process::geteuid().is_root().then(|| (id("-u"), id("-g")))
});

pub fn run_unprivileged(command: &mut Command) -> &mut Command {
    match *NOBODY {
        Some((user, group)) => command.uid(user).gid(group),
        None => command,
    }
}

fn hand_over(path: &Path) {
    if let Some((user, group)) = *NOBODY {
        chown(path, Some(user), Some(group)).unwrap();
    }
}
