//! Queries, exports, summaries, plans and schema listings. All take one path: `admission` grants,
//! vets and logs the request, `admitted` runs it and logs its outcome, and `encode` writes the reply.

mod admission;
mod admitted;
mod body;
mod denials;
mod encode;
mod rows;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dq_api::limits::{MAX_REPLY_BYTES, MAX_REQUEST_BYTES, MAX_ROW_BYTES};
use dq_api::query::QueryRequest;
use dq_api::schema::SchemaRequest;
use dq_api::{Error, ErrorCode};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use self::body::Sink;
use super::Service;
use crate::auth::Caller;
use crate::query::{MemoryPool, QueryInput, Requester, Reservation, Work};

/// How many chunks of an export may wait for the caller to read them.
const CHUNKS_IN_FLIGHT: usize = 4;
const REQUEST_MEMORY_TIMEOUT: Duration = Duration::from_secs(3);

/// The memory that all queries share. It outlives a reload.
pub struct QueryMemory {
    /// For large requests, until their replies begin. It is small, because a parsed request can be
    /// ten times as large as its body.
    requests: MemoryPool,
    /// For large rows, from their arrival until they are encoded. For a moment each is there twice.
    pub(super) rows: MemoryPool,
    /// For encoded chunks, until they have been sent.
    replies: MemoryPool,
}

impl QueryMemory {
    /// One caller's share holds the largest row, and the largest reply with its last chunk.
    pub fn new() -> Self {
        Self {
            requests: MemoryPool::with_shares_of(2 * MAX_REQUEST_BYTES),
            rows: MemoryPool::with_shares_of(MAX_ROW_BYTES),
            replies: MemoryPool::with_shares_of(MAX_REPLY_BYTES + (1 << 20)),
        }
    }
}

impl Service {
    /// Reserves memory for a request's body. Callers' other limits apply only once that is read.
    pub async fn reserve_request(
        &self,
        caller: &Caller,
        bytes: usize,
    ) -> Result<Reservation, Error> {
        let share = self.memory.requests.share_of(caller.actor());
        tokio::time::timeout(REQUEST_MEMORY_TIMEOUT, share.reserve(bytes)).await.map_err(|_| {
            ErrorCode::Busy
                .because("dq is handling too many large requests at once")
                .with_hint("try again, or send less SQL and fewer parameters")
        })
    }

    /// The JSON of a `QueryReply`, in chunks.
    pub async fn query(
        self: Arc<Self>,
        caller: Caller,
        request: QueryRequest,
    ) -> Result<Vec<Bytes>, Error> {
        let input = QueryInput::new(requester(&caller), Work::Query, request);
        self.answer_whole(caller, input).await
    }

    /// The JSON of a `ValuesReply`, in chunks.
    pub async fn values(
        self: Arc<Self>,
        caller: Caller,
        request: QueryRequest,
    ) -> Result<Vec<Bytes>, Error> {
        let input = QueryInput::new(requester(&caller), Work::Values, request);
        self.answer_whole(caller, input).await
    }

    /// The JSON of an `ExplainReply`, in chunks.
    pub async fn explain(
        self: Arc<Self>,
        caller: Caller,
        request: QueryRequest,
    ) -> Result<Vec<Bytes>, Error> {
        let input = QueryInput::new(requester(&caller), Work::Explain, request);
        self.answer_whole(caller, input).await
    }

    /// The JSON of a `SchemaReply`, in chunks.
    pub async fn schema(
        self: Arc<Self>,
        caller: Caller,
        request: SchemaRequest,
    ) -> Result<Vec<Bytes>, Error> {
        let input = QueryInput::schema(requester(&caller), request);
        self.answer_whole(caller, input).await
    }

    /// The export's lines, in chunks. An error is the last item, and may be the first. Dropping the
    /// guard cancels the query.
    pub fn export(
        self: Arc<Self>,
        caller: Caller,
        request: QueryRequest,
    ) -> (mpsc::Receiver<Result<Bytes, Error>>, DropGuard) {
        let input = QueryInput::new(requester(&caller), Work::Export, request);
        let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let cancel = self.stop_queries.child_token();
        let cancel_on_drop = cancel.clone().drop_guard();
        let tasks = self.queries.clone();
        let task = async move {
            // The last item's slot is reserved first, so that a caller who stops reading cannot keep
            // this task from ending.
            let Ok(last_slot) = sender.clone().reserve_owned().await else { return };
            let rest = self.answer(&caller, input, Sink::Stream(sender), &cancel).await;
            last_slot.send(rest.map(|mut chunks| chunks.pop().unwrap_or_default()));
        };
        tasks.spawn(task.in_current_span());
        (chunks, cancel_on_drop)
    }

    /// Answers in a task of its own, which logs the outcome even if the caller has gone. Dropping
    /// this future cancels the query.
    async fn answer_whole(
        self: Arc<Self>,
        caller: Caller,
        input: QueryInput,
    ) -> Result<Vec<Bytes>, Error> {
        let cancel = self.stop_queries.child_token();
        let _cancel_on_drop = cancel.clone().drop_guard();
        let tasks = self.queries.clone();
        // The future is large, and each wrapper around it would copy it unless it is boxed.
        let task = Box::pin(async move { self.answer(&caller, input, Sink::Whole, &cancel).await });
        tasks.spawn(task.in_current_span()).await.unwrap_or_else(|_| {
            Err(ErrorCode::Unavailable.because("dq failed while it ran the query"))
        })
    }

    /// Returns the chunks of the reply that have not gone to `sink`.
    async fn answer(
        &self,
        caller: &Caller,
        input: QueryInput,
        sink: Sink,
        cancel: &CancellationToken,
    ) -> Result<Vec<Bytes>, Error> {
        let admitted = self.admit(caller, &Arc::new(input)).await?;
        self.run(caller, admitted, sink, cancel).await
    }
}

pub(super) fn requester(caller: &Caller) -> Requester {
    Requester { actor: caller.actor().clone(), groups: caller.groups().iter().cloned().collect() }
}
