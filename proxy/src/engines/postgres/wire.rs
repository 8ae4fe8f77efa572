//! Reads the server's messages in bounded memory, whatever size they claim.

use std::io;

use bytes::{Buf, BytesMut};
use dq_api::limits::MAX_ROW_BYTES;
use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::error::SessionError;
use crate::net::Stream;
use crate::query::{Reservation, RowMemory};

const HEADER_BYTES: usize = 5;
const READ_BYTES: usize = 64 * 1024;
/// A message other than a row is cut to this size, which still fits the longest list of columns.
const MAX_KEPT_BYTES: usize = 256 * 1024;
/// A row's message also holds the length of each of up to 1,664 cells.
const MAX_ROW_MESSAGE_BYTES: usize = MAX_ROW_BYTES + 8 * 1024;

/// The first byte of the messages that dq reads.
pub mod tag {
    pub const AUTHENTICATION: u8 = b'R';
    pub const BACKEND_KEY: u8 = b'K';
    pub const BIND_COMPLETE: u8 = b'2';
    pub const COMMAND_COMPLETE: u8 = b'C';
    pub const DATA_ROW: u8 = b'D';
    pub const EMPTY_QUERY: u8 = b'I';
    pub const ERROR: u8 = b'E';
    pub const NO_DATA: u8 = b'n';
    pub const NOTICE: u8 = b'N';
    pub const NOTIFICATION: u8 = b'A';
    pub const PARAMETER_DESCRIPTION: u8 = b't';
    pub const PARAMETER_STATUS: u8 = b'S';
    pub const PARSE_COMPLETE: u8 = b'1';
    pub const READY: u8 = b'Z';
    pub const ROW_DESCRIPTION: u8 = b'T';
}

pub struct Message {
    pub tag: u8,
    pub body: BytesMut,
    pub reservation: Option<Reservation>,
}

pub struct Wire {
    stream: Box<dyn Stream>,
    buffer: BytesMut,
    /// What is still to come of a message that was cut short.
    bytes_to_skip: usize,
    /// Rows are returned without their contents.
    skips_rows: bool,
    pub row_memory: RowMemory,
    /// The number of bytes read so far.
    pub received: usize,
}

impl Wire {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self {
            stream,
            buffer: BytesMut::new(),
            bytes_to_skip: 0,
            skips_rows: false,
            row_memory: RowMemory::default(),
            received: 0,
        }
    }

    /// This is not cancel-safe.
    pub async fn send(&mut self, messages: &[u8]) -> io::Result<()> {
        self.stream.write_all(messages).await?;
        self.stream.flush().await
    }

    /// The next message, skipping notices and other asynchronous ones. This is cancel-safe.
    pub async fn receive(&mut self) -> Result<Message, SessionError> {
        loop {
            match self.take().await? {
                Some(Message {
                    tag: tag::NOTICE | tag::NOTIFICATION | tag::PARAMETER_STATUS,
                    ..
                }) => {}
                Some(message) => return Ok(message),
                None => self.fill().await?,
            }
        }
    }

    /// If the next message is a row that has arrived whole and is not large, gives its body to `read`.
    /// The row is consumed only if that succeeds.
    pub fn take_buffered_row(&mut self, read: impl FnOnce(&[u8]) -> Option<()>) -> Option<()> {
        let (tag, length) = self.header().ok()??;
        if tag != tag::DATA_ROW || self.bytes_to_skip > 0 || RowMemory::is_large(length) {
            return None;
        }
        read(self.buffer.get(HEADER_BYTES..HEADER_BYTES + length)?)?;
        self.buffer.advance(HEADER_BYTES + length);
        Some(())
    }

    /// Whether nothing has arrived. The server writes to an idle connection only to end it.
    pub fn is_quiet(&mut self) -> bool {
        self.receive().now_or_never().is_none()
    }

    /// From now on, rows of any size are read without being kept.
    pub fn skip_rows(&mut self) {
        self.skips_rows = true;
        self.row_memory = RowMemory::default();
    }

    /// The tag and the body's length of the message at the front of the buffer, once they have arrived.
    fn header(&self) -> io::Result<Option<(u8, usize)>> {
        let Some(&[tag, a, b, c, d]) = self.buffer.first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes([a, b, c, d]).checked_sub(4).ok_or_else(malformed)?;
        Ok(Some((tag, length as usize)))
    }

    async fn take(&mut self) -> Result<Option<Message>, SessionError> {
        if self.bytes_to_skip > 0 {
            let skipped = self.bytes_to_skip.min(self.buffer.len());
            self.buffer.advance(skipped);
            self.bytes_to_skip -= skipped;
        }
        let Some((tag, length)) = self.header()? else { return Ok(None) };
        let kept = match tag {
            tag::DATA_ROW if self.skips_rows => 0,
            tag::DATA_ROW if length > MAX_ROW_MESSAGE_BYTES => {
                return Err(SessionError::row_too_large());
            }
            tag::DATA_ROW => length,
            _ => length.min(MAX_KEPT_BYTES),
        };
        if self.buffer.len() < HEADER_BYTES + kept {
            self.row_memory.reserve(&mut self.buffer, kept).await?;
            self.buffer.reserve(HEADER_BYTES + kept - self.buffer.len());
            return Ok(None);
        }
        self.buffer.advance(HEADER_BYTES);
        let body = self.buffer.split_to(kept);
        self.bytes_to_skip = length - kept;
        if kept > MAX_KEPT_BYTES {
            // Otherwise the connection would keep the large allocation for as long as it lives.
            self.buffer = BytesMut::from(&*self.buffer);
        }
        Ok(Some(Message { tag, body, reservation: self.row_memory.take() }))
    }

    async fn fill(&mut self) -> io::Result<()> {
        if self.buffer.len() < READ_BYTES && self.buffer.capacity() < READ_BYTES / 2 {
            self.buffer.reserve(READ_BYTES);
        }
        match self.stream.read_buf(&mut self.buffer).await? {
            0 => Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the server closed the connection",
            )),
            count => {
                self.received = self.received.wrapping_add(count);
                Ok(())
            }
        }
    }
}

pub fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the server does not speak PostgreSQL's protocol")
}

/// Takes the text up to the next NUL, or all that is left of a message that was cut short.
pub fn take_text(body: &mut &[u8]) -> String {
    let mut parts = body.splitn(2, |byte| *byte == 0);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
    *body = parts.next().unwrap_or_default();
    text
}
