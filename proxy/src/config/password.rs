//! Where a password comes from. It is read again for each new connection, so it can be changed.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::{Checked, Problem};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Debug, Clone)]
pub enum Password {
    Env(String),
    File(PathBuf),
    Command {
        line: CommandLine,
        folder: PathBuf,
    },
    /// A password from the demo's command line. The configuration file cannot give this kind.
    Given(SecretString),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "a shell command, or a list of a program and its arguments")]
pub enum CommandLine {
    Shell(String),
    Words(Vec<String>),
}

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Env(a), Self::Env(b)) => a == b,
            (Self::File(a), Self::File(b)) => a == b,
            (Self::Command { line: a, folder: in_a }, Self::Command { line: b, folder: in_b }) => {
                (a, in_a) == (b, in_b)
            }
            (Self::Given(a), Self::Given(b)) => a.expose_secret() == b.expose_secret(),
            _ => false,
        }
    }
}

impl Password {
    pub(super) fn from_keys(
        env: Option<String>,
        file: Option<PathBuf>,
        command: Option<CommandLine>,
        folder: &Path,
    ) -> Checked<Option<Self>> {
        match (env, file, command) {
            (None, None, None) => Ok(None),
            (Some(name), None, None) => Ok(Some(Self::Env(name))),
            (None, Some(file), None) => Ok(Some(Self::File(folder.join(file)))),
            (None, None, Some(line)) => Ok(Some(Self::Command { line, folder: folder.to_owned() })),
            _ => Err(Problem::new(
                "give only one of `password_env`, `password_file` and `password_command`",
            )),
        }
    }

    /// The error names the key and the cause, and never holds the password.
    pub async fn read(&self) -> anyhow::Result<SecretString> {
        let (key, text) = match self {
            Self::Given(password) => return Ok(password.clone()),
            Self::Env(name) => {
                let unset = |_| anyhow!("the environment variable {name} is not set");
                ("password_env", std::env::var(name).map_err(unset))
            }
            Self::File(path) => ("password_file", super::read_text(path)),
            Self::Command { line, folder } => ("password_command", line.output(folder).await),
        };
        let text = text.context(key)?;
        let password = text.trim_end_matches(['\r', '\n']);
        ensure!(!password.is_empty(), "{key}: the password is empty");
        Ok(password.into())
    }
}

impl CommandLine {
    async fn output(&self, folder: &Path) -> anyhow::Result<String> {
        let words: Vec<&str> = match self {
            Self::Shell(line) => vec!["sh", "-c", line],
            Self::Words(words) => words.iter().map(String::as_str).collect(),
        };
        let (program, arguments) = words.split_first().context("it is empty")?;
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::time::timeout(COMMAND_TIMEOUT, command.output())
            .await
            .map_err(|_| anyhow!("it did not finish within {COMMAND_TIMEOUT:?}"))?
            .with_context(|| format!("cannot run {program}"))?;
        // The output of a failing command is not shown, because it may hold the password.
        ensure!(output.status.success(), "it failed ({})", output.status);
        Ok(dq_api::text::decode(&output.stdout)?)
    }
}
