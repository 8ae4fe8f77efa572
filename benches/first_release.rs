//! Release 0.1.0, which today's programs are measured against.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::support::actor::Actor;
use crate::support::app::{Setup, TestApp};

/// The folder that `DQ_BENCH_FIRST_RELEASE` names, or else a release build that is made here.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(folder) = std::env::var_os("DQ_BENCH_FIRST_RELEASE") {
        return std::fs::canonicalize(folder).expect("DQ_BENCH_FIRST_RELEASE names a folder");
    }
    let mut build = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release/build"));
    let built = build.arg("--release").stderr(Stdio::inherit()).output().unwrap();
    assert!(built.status.success(), "cannot build release 0.1.0");
    PathBuf::from(str::from_utf8(&built.stdout).unwrap().trim_end()).join("release")
});

pub async fn start(mut setup: Setup) -> TestApp {
    setup.proxy_program = PROGRAMS.join("dq-proxy");
    assert_eq!(setup.proxy(&["--version"]).await.ok(), "dq-proxy 0.1.0\n");
    setup.start().await
}

/// That release's `dq`.
pub fn dq(caller: &Actor, arguments: &[&str]) -> Command {
    caller.command(PROGRAMS.join("dq").to_str().unwrap(), "DQ_TOKEN", arguments)
}
