//! Reads and writes the protocol's packets, in bounded memory.

use std::io;

use bytes::{Buf, BytesMut};
use dq_api::limits::MAX_ROW_BYTES;
use futures_util::FutureExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use super::error::{ServerError, SessionError};
use crate::net::Stream;
use crate::query::RowMemory;

const HEADER_BYTES: usize = 4;
/// A frame of this length is continued by the next.
const FULL_FRAME: usize = 0xFF_FFFF;
const READ_BYTES: usize = 64 * 1024;
/// A row's packet also holds the length of each of up to 4,096 cells.
const MAX_PACKET_BYTES: usize = MAX_ROW_BYTES + 16 * 1024;

/// The first byte of the packets that are not data.
pub const OK: u8 = 0x00;
pub const END: u8 = 0xFE;
const ERROR: u8 = 0xFF;

pub struct Wire {
    stream: Box<dyn Stream>,
    buffer: BytesMut,
    /// The number of the next frame in this exchange.
    sequence: u8,
    /// Holds the reservation for the large packet that is being read, or that was just returned.
    pub row_memory: RowMemory,
    /// The number of bytes read so far.
    pub received: usize,
}

impl Wire {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self {
            stream,
            buffer: BytesMut::new(),
            sequence: 0,
            row_memory: RowMemory::default(),
            received: 0,
        }
    }

    /// Starts TLS. Buffered input is dropped, so that bytes which arrived in plaintext are never
    /// treated as encrypted.
    pub async fn encrypt(self, tls: TlsConnector, name: ServerName<'static>) -> io::Result<Self> {
        let stream = Box::new(tls.connect(name, self.stream).await?);
        Ok(Self { sequence: self.sequence, ..Self::new(stream) })
    }

    /// Starts an exchange. Not cancel-safe.
    pub async fn command(&mut self, code: u8, argument: &[u8]) -> io::Result<()> {
        self.sequence = 0;
        self.send(&[&[code], argument].concat()).await
    }

    pub async fn send(&mut self, packet: &[u8]) -> io::Result<()> {
        if packet.len() >= FULL_FRAME {
            return Err(io::Error::other("the request is too large to send"));
        }
        let [low, middle, high, ..] = packet.len().to_le_bytes();
        let frame = [&[low, middle, high, self.sequence], packet].concat();
        self.sequence = self.sequence.wrapping_add(1);
        self.stream.write_all(&frame).await?;
        self.stream.flush().await
    }

    /// The next packet, or the error that the server sent in its place. Cancel-safe.
    pub async fn receive(&mut self) -> Result<BytesMut, SessionError> {
        loop {
            match self.take().await? {
                Some(packet) if packet.first() == Some(&ERROR) => {
                    return Err(ServerError::read(&packet[1..]));
                }
                Some(packet) => return Ok(packet),
                None => self.fill().await?,
            }
        }
    }

    /// Whether nothing has arrived. The server sends nothing on an idle connection until it closes
    /// it.
    pub fn is_quiet(&mut self) -> bool {
        self.receive().now_or_never().is_none()
    }

    /// The length and the number of the frame that starts at `at`.
    fn header(&self, at: usize) -> Option<(usize, u8)> {
        let &[low, middle, high, number] = self.buffer.get(at..)?.first_chunk()?;
        Some((u32::from_le_bytes([low, middle, high, 0]) as usize, number))
    }

    async fn take(&mut self) -> Result<Option<BytesMut>, SessionError> {
        let Some((first, number)) = self.header(0) else { return Ok(None) };
        let first_end = HEADER_BYTES + first;
        let (end, number) = match self.header(first_end) {
            _ if first < FULL_FRAME => (first_end, number),
            Some((more, _)) if first + more > MAX_PACKET_BYTES => {
                (self.buffer, self.row_memory) = Default::default();
                return Err(SessionError::row_too_large());
            }
            Some((more, number)) => (first_end + HEADER_BYTES + more, number),
            None => (first_end + READ_BYTES, number),
        };
        if self.buffer.len() < end {
            self.row_memory.reserve(&mut self.buffer, end).await?;
            self.buffer.reserve(end - self.buffer.len());
            return Ok(None);
        }
        self.sequence = number.wrapping_add(1);
        let mut packet = self.buffer.split_to(end);
        if end > first_end {
            packet.copy_within(first_end + HEADER_BYTES.., first_end);
            packet.truncate(end - HEADER_BYTES);
        }
        if end > READ_BYTES {
            // Otherwise the connection would keep the large allocation for as long as it lives.
            self.buffer = BytesMut::from(&*self.buffer);
        }
        packet.advance(HEADER_BYTES);
        Ok(Some(packet))
    }

    async fn fill(&mut self) -> io::Result<()> {
        if self.buffer.capacity() < READ_BYTES / 2 {
            self.buffer.reserve(READ_BYTES);
        }
        let count = self.stream.read_buf(&mut self.buffer).await?;
        self.received = self.received.wrapping_add(count);
        let closed = || io::Error::new(io::ErrorKind::UnexpectedEof, "the server hung up");
        if count == 0 { Err(closed()) } else { Ok(()) }
    }
}

pub fn malformed() -> SessionError {
    io::Error::new(io::ErrorKind::InvalidData, "the server does not speak MySQL's protocol").into()
}

pub fn take_number(packet: &mut &[u8]) -> Result<usize, SessionError> {
    let width = match packet.try_get_u8()? {
        0xFC => 2,
        0xFD => 3,
        0xFE => 8,
        small => return Ok(small.into()),
    };
    packet.try_get_uint_le(width)?.try_into().map_err(|_| malformed())
}

/// Takes a byte string that is prefixed with its length.
pub fn take_length_prefixed<'a>(packet: &mut &'a [u8]) -> Result<&'a [u8], SessionError> {
    let length = take_number(packet)?;
    packet.split_off(..length).ok_or_else(malformed)
}

/// Takes the bytes up to the next NUL, or all that are left.
pub fn take_terminated<'a>(packet: &mut &'a [u8]) -> &'a [u8] {
    let mut parts = packet.splitn(2, |byte| *byte == 0);
    let taken = parts.next().unwrap_or_default();
    *packet = parts.next().unwrap_or_default();
    taken
}
