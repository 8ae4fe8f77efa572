//! A person at a terminal, with a home folder of their own.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};

use super::idp::Idp;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Person {
    home: TempDir,
    env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A command that is still running, and is killed when dropped.
pub struct Running {
    pub child: Child,
    stdout: BufReader<ChildStdout>,
}

pub struct Relay {
    pub url: String,
    pub process: Running,
}

impl Person {
    pub fn new() -> Self {
        // A socket's path has room for about a hundred bytes.
        Self { home: tempfile::tempdir_in("/tmp").unwrap(), env: Vec::new() }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn path(&self, under_home: &str) -> PathBuf {
        self.home.path().join(under_home)
    }

    /// `line` is run by the shell, with dq's programs on the PATH.
    pub fn shell(&self, line: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_dqctl")).parent().unwrap();
        let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", line]).current_dir(&self.home).kill_on_drop(true);
        shell.env_clear().env("PATH", path).env("HOME", self.home.path()).envs(self.env.clone());
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        shell
    }

    /// The command takes the shell's place, so that it gets the signals.
    pub fn start(&self, command: &str) -> Running {
        Running::new(self.shell(&format!("exec {command}")))
    }

    pub async fn run(&self, line: &str) -> Finished {
        Running::new(self.shell(line)).finish().await
    }

    pub async fn relay(&self, options: &str) -> Relay {
        let mut process = self.start(&format!("dqctl relay {options}"));
        match process.line().await.strip_prefix("DQ_URL=") {
            Some(url) => Relay { url: url.to_owned(), process },
            None => panic!("the relay did not start: {:?}", process.finish().await),
        }
    }

    /// Starts `dqctl login`, and gives the page that it asks the person to open.
    pub async fn start_login(&self, arguments: &str) -> (Running, String) {
        let mut login = self.start(&format!("dqctl login --no-browser {arguments} 2>&1"));
        let mut said = String::new();
        loop {
            let line = login.line().await;
            assert!(!line.is_empty(), "dqctl named no page: {said}");
            if let Some(page) = line.strip_prefix("  ") {
                return (login, page.to_owned());
            }
            said += &line;
        }
    }

    /// The whole of `dqctl login`. What it says after naming the page is in `stdout`.
    pub async fn log_in(&self, idp: &Idp, name: &str, arguments: &str) -> Finished {
        let (login, page) = self.start_login(arguments).await;
        if let Some(callback) = idp.sign_in(&page, name).await {
            idp.visit(callback).await;
        }
        login.finish().await
    }
}

impl Running {
    pub fn new(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// Empty at the end of the output.
    pub async fn line(&mut self) -> String {
        let mut line = String::new();
        soon(self.stdout.read_line(&mut line)).await.unwrap();
        line.trim_end().to_owned()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        let pid = rustix::process::Pid::from_raw(self.child.id().unwrap().cast_signed());
        rustix::process::kill_process(pid.unwrap(), signal).unwrap();
    }

    pub async fn finish(mut self) -> Finished {
        let mut stdout = String::new();
        let both = async {
            tokio::try_join!(self.stdout.read_to_string(&mut stdout), self.child.wait_with_output())
        };
        let (_, output) = soon(both).await.unwrap();
        let status = output.status.code().expect("it was not killed by a signal");
        Finished { status, stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }
}

impl Finished {
    /// The output of a command that succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:?}");
        self.stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn fails(&self, status: i32, words: &str) {
        let said = self.stderr.contains(words) || self.stdout.contains(words);
        assert!(self.status == status && said, "expected {status} and {words:?}, but got {self:?}");
    }
}

/// A port below those that the system hands out, so that no other test takes it once it is dropped.
pub fn quiet_port() -> std::net::TcpListener {
    let mut ports = fastrand::u16(20_000..30_000)..;
    ports.find_map(|port| std::net::TcpListener::bind(("127.0.0.1", port)).ok()).unwrap()
}

/// Turns a hang into a failure.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it ends in time")
}
