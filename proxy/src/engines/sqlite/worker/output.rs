//! The worker's standard output. Rows go out in batches, but none waits long for the next.

use std::fs::File;
use std::io::{Write, stdout};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::engines::sqlite::protocol::{self, Reply};

const BATCH_BYTES: usize = 32 << 10;
const LONGEST_DELAY: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Output(Arc<Mutex<Pipe>>);

struct Pipe {
    file: File,
    batch: Vec<u8>,
}

impl Output {
    pub fn open() -> std::io::Result<Self> {
        // `Stdout` itself would write at every newline.
        let file = stdout().as_fd().try_clone_to_owned()?.into();
        let output = Self(Arc::new(Mutex::new(Pipe { file, batch: Vec::new() })));
        let timed = output.clone();
        std::thread::Builder::new().spawn(move || {
            loop {
                std::thread::sleep(LONGEST_DELAY);
                timed.flush();
            }
        })?;
        Ok(output)
    }

    pub fn reply(&self, reply: &Reply) {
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
            // Nobody is listening.
            std::process::exit(1);
        }
        self.batch.clear();
    }
}
