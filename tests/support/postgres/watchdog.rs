//! Cleans up after a server, even when the test process is killed.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A shell that waits for a pipe to close, which it does when this value or this process ends.
pub struct Watchdog(Child);

impl Watchdog {
    /// `script` reads its `arguments` as `$1` and so on.
    pub fn on_exit(script: &str, arguments: &[&OsStr]) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read -r _; {script}"), "watchdog"]).args(arguments);
        // In a group of its own, it survives the Ctrl-C that ends the tests.
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().expect("sh can be run"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        let _ = self.0.wait();
    }
}
