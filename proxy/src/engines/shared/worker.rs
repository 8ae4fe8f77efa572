//! Starts the child processes of an engine that runs queries in them. The child is `dq-proxy` itself.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tokio::process::Command;

pub struct Worker {
    /// The command-line argument that makes `dq-proxy` run as this worker.
    pub argument: &'static str,
    /// Runs before any runtime or logging is set up.
    pub main: fn() -> ExitCode,
}

impl Worker {
    /// The command that starts this worker. It does not inherit the proxy's environment.
    pub fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(program()?);
        // In a group of its own, it does not get the terminal's Ctrl-C. That signal is meant for the
        // proxy, which lets running queries finish.
        command.arg0("dq-proxy").arg(self.argument).env_clear().process_group(0).kill_on_drop(true);
        Ok(command)
    }
}

#[cfg(feature = "past-the-guard")]
static PROGRAM: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();

/// Gives the path of `dq-proxy`, for tests that run an engine inside another program.
#[cfg(feature = "past-the-guard")]
pub fn use_program(program: &Path) {
    PROGRAM.get_or_init(|| program.to_owned());
}

fn program() -> io::Result<PathBuf> {
    #[cfg(feature = "past-the-guard")]
    if let Some(program) = PROGRAM.get() {
        return Ok(program.clone());
    }
    // This path still leads to the running program after an upgrade has replaced its file.
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.to_owned()) } else { std::env::current_exe() }
}
