//! A throwaway server: the machine's MariaDB, or the MySQL whose `mysqld` is DQ_TEST_MYSQLD.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::Server;
use crate::support::postgres::{Watchdog, free_port};
use crate::support::process::Daemon;

#[rustfmt::skip]
const SMALL_AND_QUICK: &[&str] = &[
    "--innodb-buffer-pool-size=32M", "--skip-log-bin",
    "--loose-innodb-log-file-size=8M", "--loose-debug-no-sync", "--loose-mysqlx=0",
    "--skip-name-resolve", "--max-connections=400", "--max-allowed-packet=256M",
];
/// Creates an administrator who can log in over TCP. MySQL's own can use only the socket.
const ADMINISTRATOR: &str = "CREATE USER IF NOT EXISTS admin;
GRANT ALL ON *.* TO admin WITH GRANT OPTION;
";

pub struct Throwaway {
    daemon: Option<Daemon>,
    port: u16,
    folder: PathBuf,
    _watchdog: Watchdog,
}

impl Throwaway {
    pub fn start(options: &[&str]) -> Self {
        // The folder is not under TMPDIR, which may be too long for a socket's path.
        let folder = tempfile::Builder::new().prefix("dq-my-").tempdir_in("/tmp").unwrap().keep();
        // The second try is for files that the server wrote as it was killed.
        let remove = r#"rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#;
        let _watchdog = Watchdog::on_exit(remove, &[folder.as_os_str()]);
        let mut server = Self { daemon: None, port: free_port(), folder, _watchdog };
        std::fs::write(server.folder.join("init.sql"), ADMINISTRATOR).unwrap();
        let mut install = match mysqld() {
            Some(mysqld) => server.command(&mysqld, &["--initialize-insecure"]),
            None => server.command(&program("mariadb-install-db"), &["--skip-test-db"]),
        };
        let output = install.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        server.restart(options);
        server
    }

    pub fn server(&self) -> Server {
        Server(format!("mysql://admin@127.0.0.1:{}", self.port).parse().unwrap())
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.join("socket")
    }

    /// Kills the server, as a crash would.
    pub fn stop(&mut self) {
        self.daemon = None;
    }

    pub fn restart(&mut self, options: &[&str]) {
        self.stop();
        let mut command = self.command(&mysqld().unwrap_or_else(|| program("mariadbd")), options);
        command.args(["--bind-address=127.0.0.1", &format!("--port={}", self.port)]);
        command.arg(format!("--socket={}", self.socket().display()));
        command.arg(format!("--init-file={}/init.sql", self.folder.display()));
        let daemon = self.daemon.insert(Daemon::start(command, self.folder.join("log")));
        // `eventually` cannot be used, because the shared server starts outside any runtime.
        let start = Instant::now();
        while !daemon.output().contains("ready for connections") {
            assert!(start.elapsed() < Duration::from_mins(3), "{}", daemon.output());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn command(&self, program: &Path, options: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(["--no-defaults", &format!("--datadir={}/data", self.folder.display())]);
        // Two servers that share a folder remove each other's temporary tables.
        command.arg(format!("--tmpdir={}", self.folder.display()));
        command.args(rustix::process::geteuid().is_root().then_some("--user=root"));
        command.args(SMALL_AND_QUICK).args(options);
        command
    }
}

fn mysqld() -> Option<PathBuf> {
    std::env::var_os("DQ_TEST_MYSQLD").map(PathBuf::from)
}

fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("this test needs {name}: `apt install mariadb-server`"))
}
