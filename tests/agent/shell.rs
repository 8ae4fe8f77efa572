//! An agent's shell: an empty folder, a few variables, and `dq` on the path.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use dq_api::text::prefix;
use rustix::pty::{self, OpenptFlags};
use tempfile::TempDir;
use tokio::process::Command;

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
/// A transcript keeps the two ends of a longer output.
const SHOWN_BYTES: usize = 2400;
const END_BYTES: usize = 150;

pub struct Shell {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), variables: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.push((name, value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Hidden ones too.
    pub fn files(&self) -> Vec<String> {
        let entries = self.folder.path().read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, script: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_dq")).parent().unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(&self.folder).kill_on_drop(true);
        command.env_clear().envs(self.variables.clone());
        command.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, script: &str) -> Ran {
        finished(self.command(script).spawn().unwrap()).await
    }

    /// The standard output of a command that succeeds without a word on standard error.
    pub async fn stdout(&self, script: &str) -> String {
        let ran = self.run(script).await;
        assert_eq!((ran.status, ran.stderr.as_str()), (Some(0), ""), "{script}");
        ran.stdout
    }

    pub async fn transcript(&self, scripts: &[impl AsRef<str>]) -> String {
        let mut transcript = String::new();
        for script in scripts.iter().map(AsRef::as_ref) {
            let Ran { status, stdout, stderr } = self.run(script).await;
            let stderr: String = stderr.lines().map(|line| format!("! {line}\n")).collect();
            let (stdout, status) = (abridged(&stdout).replace('\r', "␍"), status.unwrap());
            transcript += &format!("$ {script}\n{stdout}{stderr}[exit {status}]\n\n");
        }
        transcript
    }

    /// All that a terminal receives from the command.
    pub async fn on_terminal(&self, script: &str) -> String {
        let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
        let device = pty::ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
        let terminal = || File::options().read(true).write(true).open(&device).unwrap();
        let mut command = self.command(script);
        command.env("TERM", "xterm").stdin(terminal()).stdout(terminal()).stderr(terminal());
        let child = command.spawn().unwrap();
        drop(command);
        let reader = tokio::task::spawn_blocking(|| {
            let mut shown = Vec::new();
            // Linux ends the read with an error once the last writer has gone.
            let _ = File::from(screen).read_to_end(&mut shown);
            String::from_utf8(shown).unwrap().replace("\r\n", "\n")
        });
        finished(child).await;
        reader.await.unwrap()
    }
}

pub async fn finished(child: tokio::process::Child) -> Ran {
    let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await;
    let output = output.expect("the command ends").unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code(), stdout, stderr }
}

fn abridged(output: &str) -> String {
    if output.len() <= SHOWN_BYTES {
        return output.into();
    }
    let end = &output[output.floor_char_boundary(output.len() - END_BYTES)..];
    let (lines, bytes) = (output.lines().count(), output.len());
    format!("{}\n<<{lines} lines and {bytes} bytes in all>>\n{end}", prefix(output, END_BYTES))
}

/// Compares a transcript with its snapshot, without what differs from run to run.
#[track_caller]
pub fn assert_transcript(name: &str, transcript: &str) {
    let mut settings = insta::Settings::new();
    settings.add_filter(r"127\.0\.0\.1:\d+", "127.0.0.1:PORT");
    settings.add_filter(r"localhost:\d+", "localhost:PORT");
    settings.add_filter(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "QUERY_ID");
    settings.add_filter(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, transcript));
}
