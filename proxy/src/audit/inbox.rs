//! The requests that wait for the log's writer.

use std::collections::VecDeque;

use tokio::sync::{mpsc, oneshot};

use super::AppendError;
use super::entry::Entry;

/// Receives the number of the new record or, for a flush, of the log's last record.
pub type Reply = oneshot::Sender<Result<u64, AppendError>>;

pub enum WriteRequest {
    /// Writes an entry, and replies once it is durable.
    Append(Box<Entry>, Reply),
    /// Writes an entry with a later commit. Nobody waits for it, and it is retried after a failure.
    Defer(Box<Entry>),
    /// Asks for a commit, even if there is nothing to write.
    Flush(Reply),
    /// Asks for a commit with the refusal counts, and closes the connection.
    Close(Reply),
}

/// A channel's receiver that can also count its requests by kind.
pub struct Inbox {
    receiver: mpsc::UnboundedReceiver<WriteRequest>,
    /// These arrived before any that are still in `receiver`.
    counted: VecDeque<WriteRequest>,
}

impl Inbox {
    pub fn new(receiver: mpsc::UnboundedReceiver<WriteRequest>) -> Self {
        Self { receiver, counted: VecDeque::new() }
    }

    /// `None` once every sender is gone. This is cancel-safe.
    pub async fn recv(&mut self) -> Option<WriteRequest> {
        match self.counted.pop_front() {
            Some(request) => Some(request),
            None => self.receiver.recv().await,
        }
    }

    pub fn try_recv(&mut self) -> Option<WriteRequest> {
        self.counted.pop_front().or_else(|| self.receiver.try_recv().ok())
    }

    pub fn count_appends(&mut self) -> usize {
        self.counted.extend(std::iter::from_fn(|| self.receiver.try_recv().ok()));
        self.counted.iter().filter(|it| matches!(it, WriteRequest::Append(..))).count()
    }
}
