//! A worker, seen from the proxy. Dropping it kills the process.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use bytes::BytesMut;
use dq_api::{Error, ErrorCode};
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::protocol::{self, Failure, Frame, Reply, Request};
use super::worker;
use crate::engines::RowMemory;

const READ_BYTES: usize = 64 << 10;

#[cfg(feature = "past-the-guard")]
static PROGRAM: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();

/// Names `dq-proxy`, for tests that run an engine inside another program.
#[cfg(feature = "past-the-guard")]
pub fn use_program(program: &Path) {
    PROGRAM.get_or_init(|| program.to_owned());
}

fn program() -> std::io::Result<PathBuf> {
    #[cfg(feature = "past-the-guard")]
    if let Some(program) = PROGRAM.get() {
        return Ok(program.clone());
    }
    // This stays the running program even after an upgrade has replaced its file.
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.to_owned()) } else { std::env::current_exe() }
}

pub struct Process {
    child: Child,
    /// The worker exits when this closes, so it cannot outlive a proxy that was killed.
    _lifeline: tokio::process::ChildStdin,
    output: ChildStdout,
    unread: BytesMut,
    /// For the large row that is being read.
    room: Option<RowMemory>,
    deadline: Instant,
    late: Error,
    _turn: OwnedSemaphorePermit,
}

impl Process {
    pub async fn start(
        request: &Request,
        turn: OwnedSemaphorePermit,
        deadline: Instant,
        late: Error,
    ) -> Result<Self, Error> {
        let cannot_start = |error: std::io::Error| {
            tracing::error!(%error, "cannot start a SQLite worker");
            broken()
        };
        let mut child = Command::new(program().map_err(cannot_start)?)
            .arg0("dq-proxy")
            .arg("sqlite-worker")
            .env_clear()
            // Ctrl-C is for the proxy, which lets running queries finish.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(cannot_start)?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(broken)?;
        let mut line = serde_json::to_vec(request).map_err(|_| broken())?;
        line.push(b'\n');
        let sent = timeout_at(deadline, input.write_all(&line)).await;
        sent.map_err(|_| late.clone())?.map_err(cannot_start)?;
        let unread = BytesMut::new();
        Ok(Self {
            child,
            _lifeline: input,
            output,
            unread,
            room: None,
            deadline,
            late,
            _turn: turn,
        })
    }

    pub async fn reply(&mut self) -> Result<Reply, Error> {
        match self.frame().await? {
            Frame::Reply(reply) => Ok(reply),
            Frame::Row(_) | Frame::Garbled => Err(broken()),
        }
    }

    /// The next frame that is not a failure. It is cancel-safe.
    pub async fn frame(&mut self) -> Result<Frame, Error> {
        loop {
            match protocol::take_frame(&mut self.unread, &mut self.room) {
                Some(Frame::Reply(Reply::Failed(failure))) => return Err(for_the_caller(failure)),
                Some(frame) => return Ok(frame),
                None => {}
            }
            let coming = protocol::coming_row(&self.unread).unwrap_or_default();
            RowMemory::make(&mut self.room, &mut self.unread, coming).await?;
            if self.room.is_none() {
                self.unread.reserve(READ_BYTES);
            }
            let read = timeout_at(self.deadline, self.output.read_buf(&mut self.unread)).await;
            match read {
                Ok(Ok(1..)) if Instant::now() < self.deadline => {}
                Ok(Ok(0) | Err(_)) => return Err(self.cause_of_death().await),
                _ => return Err(self.late.clone()),
            }
        }
    }

    async fn cause_of_death(&mut self) -> Error {
        let Ok(Ok(status)) = timeout_at(self.deadline, self.child.wait()).await else {
            return broken();
        };
        if status.signal() == Some(Signal::XFSZ.as_raw()) {
            return worker::out_of_temporary_space();
        }
        tracing::error!(%status, "a SQLite worker ended without an answer");
        broken()
    }
}

pub fn broken() -> Error {
    let error = ErrorCode::Unavailable.because("the process that runs SQLite for dq failed");
    error.with_hint("try again, with a simpler query if it fails twice")
}

fn for_the_caller(failure: Failure) -> Error {
    match failure {
        Failure::Query(error) => error,
        Failure::Source(finding) => {
            tracing::error!(
                problem = finding.problem,
                remedy = finding.remedy,
                "cannot serve a source"
            );
            let error =
                ErrorCode::Unavailable.because("dq cannot serve this source as it is set up");
            error.with_hint("the operator finds the cause in dq's log, or with `dq-proxy check`")
        }
    }
}
