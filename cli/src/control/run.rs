//! `dqctl run`: a command with a relay of its own.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use clap::Args;
use dq_api::text::prefix;
use dq_api::{Error, ErrorCode};
use dq_common::root_cause;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;
use tokio::process::Command;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::relay::{self, KeyLifetime, Relay, new_key};
use crate::client::{Token, env_var};
use crate::output::{cannot_write, finish};

/// Variables whose names start with one of these hold a token, or the means to get one. `DQ_CONFIG`
/// leads to the key of a `local` issuer.
const SECRET_VARIABLE_PREFIXES: [&str; 4] =
    ["DQ_TOKEN", "DQ_MANAGE_TOKEN", "DQ_CONFIG", "ACTIONS_ID_TOKEN_REQUEST_"];
// The exit statuses that a shell uses for these cases.
const CANNOT_RUN: u8 = 126;
const NO_SUCH_COMMAND: u8 = 127;
const KILLED_BY_SIGNAL: i32 = 128;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    relay: relay::Options,
    /// The command, usually the one that starts the agent's sandbox
    #[arg(value_name = "COMMAND")]
    program: OsString,
    /// Passed to it as they are
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Run {
    pub async fn run(self) -> Result<ExitCode, Error> {
        let session = env_var("DQ_SESSION").map_or_else(|| new_session(&self.program), Ok)?;
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).env("DQ_SESSION", &session);
        command.envs(self.relay.scope.source.iter().map(|source| ("DQ_SOURCE", source.as_str())));
        command.envs(self.relay.scope.role.iter().map(|role| ("DQ_ROLE", role.as_str())));

        let mut folder = None;
        let socket = || {
            let made = tempfile::Builder::new().prefix("dq-").tempdir();
            let made = made.map_err(|error| cannot_write("a temporary folder", &error))?;
            Ok(folder.insert(made).path().join("relay.sock"))
        };
        let relay = Relay::bind(self.relay, socket, KeyLifetime::ThisRun, Some(session))?;
        relay.try_token().await?;
        withhold_secrets(&mut command, relay.token().await);
        // `DQ_PROXY` is for reaching the proxy, which only the relay does now.
        command.env("DQ_URL", relay.url()).env_remove("DQ_PROXY");

        let status = relay.serve_until(supervise(command));
        Ok(match status.await {
            Ok(status) => exit_code(status),
            Err(error) => {
                let message =
                    format!("cannot run {}: {}", self.program.display(), root_cause(&error));
                finish(Err(ErrorCode::BadRequest.because(message).into()));
                if error.kind() == ErrorKind::NotFound { NO_SUCH_COMMAND } else { CANNOT_RUN }
                    .into()
            }
        })
    }
}

/// Creates a session label from the program's name, such as `claude-3f9a1c07`.
fn new_session(program: &OsStr) -> Result<String, Error> {
    let name = Path::new(program).file_name().unwrap_or(program).to_string_lossy();
    Ok(format!("{}-{}", prefix(&name, 32), prefix(&new_key()?, 8)))
}

/// Removes the variables that are known to hold secrets, and any other that holds a copy of a token.
fn withhold_secrets(command: &mut Command, relayed: Option<Token>) {
    let given = ["DQ_TOKEN", "DQ_MANAGE_TOKEN"].into_iter().filter_map(env_var);
    let tokens: Vec<_> = given.filter_map(|token| Token::new(&token).ok()).chain(relayed).collect();
    for (name, value) in std::env::vars_os() {
        let known = SECRET_VARIABLE_PREFIXES
            .iter()
            .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()));
        if known || tokens.iter().any(|token| token.occurs_in(value.as_encoded_bytes())) {
            command.env_remove(name);
        }
    }
}

async fn supervise(mut command: Command) -> io::Result<ExitStatus> {
    let signals = SignalsInfo::<WithOrigin>::new([SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    let mut child = command.spawn()?;
    // SIGHUP is handled only after the spawn, so that under `nohup` the command inherits the
    // ignored signal.
    signals.add_signal(SIGHUP)?;
    let mut signals = signals_to_forward(signals)?;
    loop {
        tokio::select! {
            status = child.wait() => return status,
            Some(signal) = signals.recv() => {
                // A child keeps its process id until it is waited for, so this cannot signal
                // another process.
                if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                    let _ = kill_process(pid, signal);
                }
            }
        }
    }
}

/// The signals to pass on to the command. Those from the terminal are left out: the terminal sends
/// Ctrl-C to the command too, and many agents quit on a second one.
fn signals_to_forward(
    mut caught: SignalsInfo<WithOrigin>,
) -> io::Result<UnboundedReceiver<Signal>> {
    // On Linux, a signal from a key press has no sending process. Elsewhere that is not known, so
    // any such signal may come from the terminal.
    let sender_is_unknown = !cfg!(target_os = "linux") && std::fs::File::open("/dev/tty").is_ok();
    let from_terminal = move |it: &Origin| {
        matches!(it.signal, SIGINT | SIGQUIT) && (sender_is_unknown || it.process.is_none())
    };
    let (sender, receiver) = unbounded_channel();
    std::thread::Builder::new().spawn(move || {
        let wanted = caught.forever().filter(move |origin| !from_terminal(origin));
        let mut wanted = wanted.filter_map(|origin| Signal::from_named_raw(origin.signal));
        wanted.try_for_each(|signal| sender.send(signal))
    })?;
    Ok(receiver)
}

fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or_else(|| status.signal().map(|signal| KILLED_BY_SIGNAL + signal));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
