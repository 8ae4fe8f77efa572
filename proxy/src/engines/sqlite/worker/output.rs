//! The worker's standard output. Rows are sent in batches, and a timer sends a partial batch so
//! that a slow query's rows are not delayed.

use std::fs::File;
use std::io::{Write, stdout};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dq_api::Error;

use super::errors;
use crate::engines::sqlite::protocol::{self, WorkerReply};

const BATCH_BYTES: usize = 32 << 10;
const MAX_DELAY: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct FrameWriter(Arc<Mutex<Pipe>>);

struct Pipe {
    file: File,
    batch: Vec<u8>,
}

impl FrameWriter {
    pub fn open() -> std::io::Result<Self> {
        // `Stdout` itself would write at every newline.
        let file = stdout().as_fd().try_clone_to_owned()?.into();
        let output = Self(Arc::new(Mutex::new(Pipe { file, batch: Vec::new() })));
        let timed = output.clone();
        std::thread::Builder::new().spawn(move || {
            loop {
                std::thread::sleep(MAX_DELAY);
                timed.pipe().flush();
            }
        })?;
        Ok(output)
    }

    pub fn reply(&self, reply: &WorkerReply) -> Result<(), Error> {
        protocol::put_reply(&mut self.pipe().batch, reply).ok_or_else(errors::names_too_large)
    }

    /// Sends the last frame and exits. No other thread can send a frame after it.
    pub fn finish(&self, reply: &WorkerReply) -> ! {
        let mut pipe = self.pipe();
        if protocol::put_reply(&mut pipe.batch, reply).is_none() {
            let too_large = WorkerReply::Failed(errors::names_too_large().into());
            protocol::put_reply(&mut pipe.batch, &too_large);
        }
        pipe.flush();
        std::process::exit(0)
    }

    pub fn row(&self, cells: &[u8]) {
        let mut pipe = self.pipe();
        protocol::put_row(&mut pipe.batch, cells);
        if pipe.batch.len() >= BATCH_BYTES {
            pipe.flush();
        }
    }

    fn pipe(&self) -> MutexGuard<'_, Pipe> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pipe {
    fn flush(&mut self) {
        if self.file.write_all(&self.batch).is_err() {
            // The proxy has closed the pipe, so the result is no longer wanted.
            std::process::exit(1);
        }
        self.batch.clear();
    }
}
