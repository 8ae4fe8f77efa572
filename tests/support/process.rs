//! Runs the real programs.

use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::postgres::Watchdog;

pub const DQ: &str = env!("CARGO_BIN_EXE_dq");
pub const DQCTL: &str = env!("CARGO_BIN_EXE_dqctl");
pub const DQ_PROXY: &str = env!("CARGO_BIN_EXE_dq-proxy");

/// How long a test waits for anything. It is generous, because the machine may be busy, and a
/// passing test never waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Polls until `probe` gives something.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "gave up waiting until {what}");
        tokio::time::sleep((start.elapsed() / 10).max(Duration::from_millis(5))).await;
    }
}

/// Turns a hang into a failure.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(WAIT_TIMEOUT, work).await.expect("it ends in time")
}

/// A command that runs `program` in `folder`, which is also its `HOME`. It inherits no variable but
/// `PATH`.
pub fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("HOME", folder).stdin(Stdio::null());
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// The result of a program that has ended. Its `Display` form has all three fields, for a snapshot.
#[derive(Debug, Clone, PartialEq)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Its standard output, after checking that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self}");
        self.stdout
    }

    /// Checks its exit status, and that either stream holds `words`.
    #[track_caller]
    pub fn ends_with(&self, status: i32, words: &str) {
        let said = self.stderr.contains(words) || self.stdout.contains(words);
        assert!(self.status == status && said, "expected {status} and {words:?}, but got {self}");
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit: {}\n--- stdout\n{}--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}

pub async fn run(command: Command) -> Ran {
    run_with_input(command, []).await
}

/// The program is awaited on another thread, so that servers in the test's own runtime keep
/// running.
pub async fn run_with_input(mut command: Command, input: impl Into<Vec<u8>>) -> Ran {
    let input = input.into();
    let output = tokio::task::spawn_blocking(move || {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap()
    });
    let output = output.await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let status = output.status.code().expect("it was not killed by a signal");
    Ran { status, stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A program in the background, with both of its streams in one file. It is killed when this is
/// dropped, and also if the tests are.
pub struct Daemon {
    child: Child,
    watchdog: Option<Watchdog>,
    log: PathBuf,
}

impl Daemon {
    pub fn start(mut command: Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let watchdog = Watchdog::on_exit(r#"kill -9 "$1""#, &[child.id().to_string().as_ref()]);
        Self { child, watchdog: Some(watchdog), log }
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// The rest of the first whole line that holds `text`.
    pub async fn wait_for(&self, text: &str) -> String {
        eventually(&format!("the program prints {text:?}"), async || {
            let (ended, output) = (self.status().is_some(), self.output());
            let rest = output.split_once(text).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || !ended, "the program ended:\n{output}");
            rest.map(|(line, _)| line.to_owned())
        })
        .await
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    /// Its exit status once it has ended, or -1 if a signal ended it.
    pub async fn wait(&self) -> i32 {
        eventually("the program ends", async || self.status()).await
    }

    /// The exit status, if the program has ended. The process is not reaped, so its id cannot be
    /// reused before the watchdog has run.
    pub fn status(&self) -> Option<i32> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let ended = waitid(WaitId::Pid(self.id()), options).unwrap()?;
        Some(ended.exit_status().unwrap_or(-1))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "--- {}\n{}",
                self.log.display(),
                fs::read_to_string(&self.log).unwrap_or_default()
            );
        }
        drop(self.watchdog.take());
        let _ = self.child.wait();
    }
}
