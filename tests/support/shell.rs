//! A shell with a home folder of its own, a few variables, and dq's programs on the path.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};

use super::process::{self, DQ, Ran, soon};

pub struct Shell {
    home: TempDir,
    variables: Vec<(String, String)>,
}

/// A command that is still running, and is killed when dropped.
pub struct Running {
    pub child: Child,
    stdout: Option<BufReader<ChildStdout>>,
}

impl Shell {
    pub fn new() -> Self {
        // Not under TMPDIR: a socket's path has room for about a hundred bytes.
        Self { home: tempfile::tempdir_in("/tmp").unwrap(), variables: Vec::new() }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn path(&self, under_home: &str) -> PathBuf {
        self.home.path().join(under_home)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, script: &str) -> Command {
        let programs = Path::new(DQ).parent().unwrap().display();
        let mut shell = Command::from(process::command("/bin/sh", self.home.path()));
        shell.args(["-c", script]).envs(self.variables.clone()).kill_on_drop(true);
        shell.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        shell.stdout(Stdio::piped()).stderr(Stdio::piped());
        shell
    }

    /// The command takes the shell's place, so that it gets the signals.
    pub fn start(&self, command: &str) -> Running {
        Running::new(&mut self.command(&format!("exec {command}")))
    }

    pub async fn run(&self, script: &str) -> Ran {
        Running::new(&mut self.command(script)).finish().await
    }
}

impl Running {
    pub fn new(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { stdout: child.stdout.take().map(BufReader::new), child }
    }

    /// Empty at the end of the output.
    pub async fn line(&mut self) -> String {
        let mut line = String::new();
        soon(self.stdout.as_mut().unwrap().read_line(&mut line)).await.unwrap();
        line.trim_end().to_owned()
    }

    pub fn signal(&self, signal: Signal) {
        let id = Pid::from_raw(self.child.id().unwrap().cast_signed());
        kill_process(id.unwrap(), signal).unwrap();
    }

    /// Its standard output is what [`Self::line`] has not taken.
    pub async fn finish(self) -> Ran {
        let mut stdout = String::new();
        let read = async {
            if let Some(mut rest) = self.stdout {
                rest.read_to_string(&mut stdout).await.unwrap();
            }
        };
        let (output, ()) = soon(async { tokio::join!(self.child.wait_with_output(), read) }).await;
        let output = output.unwrap();
        let status = output.status.code().expect("it was not killed by a signal");
        Ran { status, stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }
}
