//! The body of a reply. Every byte that a query sends passes through here, where it is counted and
//! charged to the caller's daily budget. It also counts against their share of memory until the
//! connection has sent it.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use dq_api::{Error, ErrorCode};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::audit::{Delivered, QueryBudget};
use crate::query::{MemoryShare, Reservation, Row};

const CHUNK_BYTES: usize = 64 << 10;
/// A value with more JSON than this is measured first, and written only once there is memory for it.
const LARGE_VALUE_BYTES: usize = 256 << 10;
/// Space for the syntax that follows a large value, so that adding it does not copy the value.
const MAX_SYNTAX_BYTES: usize = 16;
/// Each charge is a commit of the log, so an export under a budget is charged in steps of this size.
const CHARGE_BYTES: u64 = 512 << 10;
/// Half-built replies could wait for each other's memory for ever. After this time, one gives up.
const MEMORY_TIMEOUT: Duration = Duration::from_secs(2);

pub enum Sink {
    /// The chunks are kept until the reply is complete, so an error can still replace it.
    Whole,
    /// Each chunk is sent as soon as it is full.
    Stream(mpsc::Sender<Result<Bytes, Error>>),
}

pub struct Body<'a> {
    sink: Sink,
    memory: MemoryShare,
    budget: Option<&'a QueryBudget>,
    /// The full chunks that have not been sent, each with the totals up to its end.
    kept: Vec<(Bytes, Delivered)>,
    /// The chunk that is being filled, and its reservation if it holds a large value.
    buffer: Vec<u8>,
    reservation: Option<Reservation>,
    rows: u64,
    /// The rows and bytes in the full chunks.
    flushed: Delivered,
    /// The rows and bytes that have been charged to the budget, and those that have been sent.
    charged: Delivered,
    sent: Delivered,
}

impl<'a> Body<'a> {
    pub fn new(sink: Sink, memory: MemoryShare, budget: Option<&'a QueryBudget>) -> Self {
        let (kept, flushed, charged, sent) = Default::default();
        let buffer = Vec::with_capacity(1024);
        Self {
            sink,
            memory,
            budget,
            kept,
            buffer,
            reservation: None,
            rows: 0,
            flushed,
            charged,
            sent,
        }
    }

    pub fn bytes(&self) -> usize {
        self.flushed.bytes as usize + self.buffer.len()
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn count_row(&mut self) {
        self.rows += 1;
    }

    /// Adds a few bytes of dq's own syntax.
    pub fn push_raw(&mut self, text: &str) {
        self.buffer.extend_from_slice(text.as_bytes());
    }

    /// Removes the last byte that was added. It must not have been flushed.
    pub fn pop(&mut self) {
        self.buffer.pop();
    }

    /// A faster [`Self::push_json`] for a small row that needs no escapes. It adds no other row.
    pub fn push_plain_row(&mut self, row: &Row, max_bytes: usize) -> bool {
        let start = self.buffer.len();
        let fits = row.append_if_plain(&mut self.buffer)
            && self.buffer.len() - start <= max_bytes.min(LARGE_VALUE_BYTES);
        if !fits {
            self.buffer.truncate(start);
        }
        fits
    }

    /// Adds `value` as JSON. Returns false, and adds nothing, if that takes more than `max_bytes`.
    pub async fn push_json(
        &mut self,
        value: &(impl Serialize + Sync),
        max_bytes: usize,
    ) -> Result<bool, Error> {
        let start = self.buffer.len();
        if write_within(&mut self.buffer, value, max_bytes.min(LARGE_VALUE_BYTES)).is_some() {
            return Ok(true);
        }
        self.buffer.truncate(start);
        let Some(length) = write_within(io::sink(), value, max_bytes) else { return Ok(false) };
        self.reservation = Some(self.reserve(start + length).await?);
        self.buffer.reserve_exact(length + MAX_SYNTAX_BYTES);
        Ok(write_within(&mut self.buffer, value, length).is_some())
    }

    pub fn is_full(&self) -> bool {
        self.buffer.len() >= CHUNK_BYTES
    }

    pub async fn flush_if_full(&mut self) -> Result<(), Error> {
        if self.is_full() { self.flush().await } else { Ok(()) }
    }

    /// Passes the current chunk on. It must be called between two values.
    pub async fn flush(&mut self) -> Result<(), Error> {
        let flushed = self.total();
        let next = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8);
        let mut bytes = std::mem::replace(&mut self.buffer, next);
        bytes.shrink_to_fit();
        let reservation = match self.reservation.take() {
            Some(reservation) => reservation,
            None => self.reserve(bytes.len()).await?,
        };
        self.kept
            .push((Bytes::from_owner(ReservedChunk { bytes, _reservation: reservation }), flushed));
        self.flushed = flushed;
        let is_due = self.budget.is_none() || self.flushed.bytes - self.sent.bytes >= CHARGE_BYTES;
        if matches!(self.sink, Sink::Stream(_)) && is_due {
            self.charge_and_send(self.flushed).await?;
        }
        // Rows that are always ready would otherwise keep other callers from this thread.
        tokio::task::yield_now().await;
        Ok(())
    }

    /// Charges what has not been charged yet. It must be called once the reply is complete.
    pub async fn charge_rest(&mut self) -> Result<(), Error> {
        self.charge_and_send(self.total()).await
    }

    /// Charges the budget up to `total`, and then sends the full chunks of a stream.
    async fn charge_and_send(&mut self, total: Delivered) -> Result<(), Error> {
        if let Some(budget) = self.budget {
            budget.charge(total.rows - self.charged.rows, total.bytes - self.charged.bytes).await?;
            self.charged = total;
        }
        let Sink::Stream(sender) = &self.sink else { return Ok(()) };
        for (chunk, through) in self.kept.drain(..) {
            if sender.send(Ok(chunk)).await.is_err() {
                // The caller has gone, so this future is about to be cancelled.
                std::future::pending::<()>().await;
            }
            self.sent = through;
        }
        Ok(())
    }

    fn total(&self) -> Delivered {
        Delivered { rows: self.rows, bytes: self.bytes() as u64 }
    }

    /// The chunks that have not been sent, and the totals of the whole reply. The last chunk is
    /// small and needs no reservation, so a short reply never waits for memory.
    pub fn finish(self) -> (Vec<Bytes>, Delivered) {
        let delivered = self.total();
        let full = self.kept.into_iter().map(|(chunk, _)| chunk);
        (full.chain([self.buffer.into()]).collect(), delivered)
    }

    /// Drops what has not been sent, and returns the totals of what has.
    pub fn abandon(self) -> Delivered {
        self.sent
    }

    async fn reserve(&self, bytes: usize) -> Result<Reservation, Error> {
        let reservation = self.memory.reserve(bytes);
        match self.sink {
            // A stream's earlier chunks are freed as the caller reads them, so it can wait.
            Sink::Stream(_) => Ok(reservation.await),
            Sink::Whole => tokio::time::timeout(MEMORY_TIMEOUT, reservation).await.map_err(|_| {
                ErrorCode::Busy
                    .because("dq is sending too many large replies at once")
                    .with_hint("try again, or ask for fewer rows")
            }),
        }
    }
}

struct ReservedChunk {
    bytes: Vec<u8>,
    _reservation: Reservation,
}

impl AsRef<[u8]> for ReservedChunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Writes `value` as JSON and returns its length, or stops as soon as that would exceed `max_bytes`.
fn write_within(out: impl io::Write, value: &impl Serialize, max_bytes: usize) -> Option<usize> {
    let mut limited = LimitedWriter { out, remaining: max_bytes };
    serde_json::to_writer(&mut limited, value).ok()?;
    Some(max_bytes - limited.remaining)
}

struct LimitedWriter<W> {
    out: W,
    remaining: usize,
}

impl<W: io::Write> io::Write for LimitedWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let remaining = self.remaining.checked_sub(bytes.len());
        self.remaining = remaining.ok_or(io::ErrorKind::QuotaExceeded)?;
        self.out.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
