//! Disconnects a client that reads too slowly, because a reply that waits to be sent holds memory
//! that all callers share.
//!
//! A plain write timeout would not do: a client could read a few bytes just before each expiry.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

/// A client that reads at least this fast is never disconnected.
const MIN_BYTES_PER_SECOND: f64 = 16384.0;

/// Makes a socket report progress in small steps. Linux would otherwise buffer megabytes and report
/// room only after a third of them had been read, so a steady reader would look stalled.
pub fn limit_unsent_bytes(_socket: &TcpStream) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(_socket).set_tcp_notsent_lowat(128 << 10)?;
    Ok(())
}

/// A stream whose writes fail once the client is too far behind the minimum rate.
pub struct MinRateStream<S> {
    stream: S,
    /// How long writes may still block. Blocking reduces it, and each byte written adds to it, up to
    /// `timeout`.
    time_left: Duration,
    timeout: Duration,
    /// The timer of the write that is blocked now.
    waiting: Option<Pin<Box<Sleep>>>,
}

impl<S> MinRateStream<S> {
    pub fn new(stream: S, timeout: Duration) -> Self {
        Self { stream, time_left: timeout, timeout, waiting: None }
    }

    fn enforce_rate(
        &mut self,
        context: &mut Context<'_>,
        write: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let Poll::Ready(bytes) = write? else {
            let waiting = self.waiting.get_or_insert_with(|| Box::pin(sleep(self.time_left)));
            ready!(waiting.as_mut().poll(context));
            let too_slow = io::Error::new(io::ErrorKind::TimedOut, "the client reads too slowly");
            return Poll::Ready(Err(too_slow));
        };
        if let Some(waited) = self.waiting.take() {
            self.time_left = waited.deadline().saturating_duration_since(Instant::now());
        }
        let earned = Duration::from_secs_f64(bytes as f64 / MIN_BYTES_PER_SECOND);
        self.time_left = self.timeout.min(self.time_left + earned);
        Poll::Ready(Ok(bytes))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for MinRateStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for MinRateStream<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.enforce_rate(context, write)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
