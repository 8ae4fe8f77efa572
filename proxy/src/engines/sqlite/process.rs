//! The proxy's handle on a worker process. Dropping the handle kills the process.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use bytes::BytesMut;
use dq_api::{Error, ErrorCode};
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::protocol::{self, Frame, WorkerError, WorkerReply, WorkerRequest};
use super::{WORKER, worker};
use crate::query::{Deadline, MemoryShare, RowMemory};

const READ_BYTES: usize = 64 << 10;

pub struct WorkerProcess {
    child: Child,
    /// The worker exits when its standard input closes, so it cannot outlive a killed proxy.
    _stdin: tokio::process::ChildStdin,
    output: ChildStdout,
    unread: BytesMut,
    row_memory: RowMemory,
    deadline: Deadline,
    _slot: OwnedSemaphorePermit,
}

impl WorkerProcess {
    pub async fn start(
        request: &WorkerRequest,
        slot: OwnedSemaphorePermit,
        deadline: Deadline,
        row_memory: Option<&MemoryShare>,
    ) -> Result<Self, Error> {
        let cannot_start = |error: std::io::Error| {
            tracing::error!(%error, "cannot start a SQLite worker");
            worker_failed()
        };
        let temporary_folder = worker::FOLDER_VARIABLES
            .iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut child = WORKER
            .command()
            .map_err(cannot_start)?
            .envs(temporary_folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(cannot_start)?;
        let (mut input, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(worker_failed)?;
        let mut line = serde_json::to_vec(request).map_err(|_| worker_failed())?;
        line.push(b'\n');
        let sent = timeout_at(deadline.at, input.write_all(&line)).await;
        sent.map_err(|_| deadline.exceeded())?.map_err(cannot_start)?;
        let unread = BytesMut::new();
        let row_memory = RowMemory::charged_to(row_memory);
        Ok(Self { child, _stdin: input, output, unread, row_memory, deadline, _slot: slot })
    }

    pub async fn reply(&mut self) -> Result<WorkerReply, Error> {
        match self.frame().await? {
            Frame::Reply(reply) => Ok(reply),
            Frame::Row(_) | Frame::Malformed => Err(worker_failed()),
        }
    }

    /// Reads the next frame, or the error that the worker reports. This method is cancel-safe.
    pub async fn frame(&mut self) -> Result<Frame, Error> {
        loop {
            match protocol::take_frame(&mut self.unread, &mut self.row_memory) {
                Some(Frame::Reply(WorkerReply::Failed(failure))) => {
                    return Err(for_the_caller(failure));
                }
                Some(frame) => return Ok(frame),
                None => {}
            }
            let coming = protocol::pending_size(&self.unread).unwrap_or_default();
            self.row_memory.reserve(&mut self.unread, coming).await?;
            if !self.row_memory.is_reserved() {
                self.unread.reserve(READ_BYTES);
            }
            let read = timeout_at(self.deadline.at, self.output.read_buf(&mut self.unread)).await;
            match read {
                Ok(Ok(1..)) if Instant::now() < self.deadline.at => {}
                Ok(Ok(0) | Err(_)) => return Err(self.exit_error().await),
                _ => return Err(self.deadline.exceeded()),
            }
        }
    }

    async fn exit_error(&mut self) -> Error {
        let Ok(Ok(status)) = timeout_at(self.deadline.at, self.child.wait()).await else {
            return worker_failed();
        };
        if status.signal() == Some(Signal::XFSZ.as_raw()) {
            return worker::out_of_temporary_space();
        }
        tracing::error!(%status, "a SQLite worker ended without an answer");
        worker_failed()
    }
}

pub fn worker_failed() -> Error {
    let error = ErrorCode::Unavailable.because("the process that runs SQLite for dq failed");
    error.with_hint("try again, with a simpler query if it fails twice")
}

fn for_the_caller(failure: WorkerError) -> Error {
    match failure {
        WorkerError::ForCaller(error) => error,
        WorkerError::ForOperator(finding) => {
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
