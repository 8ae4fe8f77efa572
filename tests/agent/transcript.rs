//! What an agent sees in its shell.

use std::fs::File;
use std::io::Read;

use dq_api::text::prefix;
use rustix::pty::{self, OpenptFlags};

use crate::support::process::Ran;
use crate::support::shell::{Running, Shell};

/// A transcript keeps the two ends of a longer output.
const SHOWN_BYTES: usize = 2400;
const END_BYTES: usize = 150;

impl Shell {
    /// Hidden ones too.
    pub fn files(&self) -> Vec<String> {
        let entries = self.path("").read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The standard output of a command that succeeds without a word on standard error.
    pub async fn stdout(&self, script: &str) -> String {
        let ran = self.run(script).await;
        assert_eq!((ran.status, ran.stderr.as_str()), (0, ""), "{script}");
        ran.stdout
    }

    pub async fn transcript(&self, scripts: &[impl AsRef<str>]) -> String {
        let mut transcript = String::new();
        for script in scripts.iter().map(AsRef::as_ref) {
            transcript += &entry(script, &self.run(script).await);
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
        let running = Running::new(&mut command);
        drop(command);
        let reader = tokio::task::spawn_blocking(|| {
            let mut shown = Vec::new();
            // Linux ends the read with an error once the last writer has gone.
            let _ = File::from(screen).read_to_end(&mut shown);
            String::from_utf8(shown).unwrap().replace("\r\n", "\n")
        });
        running.finish().await;
        reader.await.unwrap()
    }
}

pub fn entry(script: &str, Ran { status, stdout, stderr }: &Ran) -> String {
    let stdout = abridged(stdout).replace('\r', "␍");
    let stderr: String = stderr.lines().map(|line| format!("! {line}\n")).collect();
    format!("$ {script}\n{stdout}{stderr}[exit {status}]\n\n")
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
