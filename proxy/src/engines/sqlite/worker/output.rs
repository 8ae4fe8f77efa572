//! The worker's standard output. Rows are sent in batches, and a timer sends a partial batch so
//! that a slow query's rows are not delayed.

use std::fs::File;
use std::io::{Write, stdout};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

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
                timed.flush();
            }
        })?;
        Ok(output)
    }

    pub fn reply(&self, reply: &WorkerReply) {
        protocol::put_reply(&mut self.pipe().batch, reply);
    }

    pub fn row(&self, cells: &[u8]) {
        let mut pipe = self.pipe();
        protocol::put_row(&mut pipe.batch, cells);
        if pipe.batch.len() >= BATCH_BYTES {
            pipe.flush();
        }
    }

    pub fn flush(&self) {
        self.pipe().flush();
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
