//! The four kinds of work on a source. Each is admitted, supervised and concluded in the same way.

use std::sync::Arc;

use bytes::Bytes;
use dq_api::audit::QueryKind;
use dq_api::query::{ExplainReply, QueryRequest};
use dq_api::schema::{SchemaReply, SchemaRequest};
use dq_api::{Error, ErrorCode};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::{Service, reply};
use crate::advice;
use crate::audit::{Delivered, Listing, QueryInput};
use crate::auth::Caller;
use crate::guard::ReadQuery;

/// With the chunks' size, this is what an export holds in memory.
const CHUNKS_IN_FLIGHT: usize = 4;

/// Cancels its query when it is dropped, as it is when the caller's connection closes.
pub type Hangup = DropGuard;

impl Service {
    /// The reply's JSON, in pieces.
    pub async fn query(
        self: Arc<Self>,
        caller: Caller,
        request: QueryRequest,
    ) -> Result<Vec<Bytes>, Error> {
        let asked = QueryInput::new(QueryKind::Query, caller, request);
        self.tracked(|service, cancel| async move {
            let pass = service.admit::<ReadQuery>(&asked).await?;
            let work = reply::collect(&pass, asked.request.max_rows, &service.budget);
            let result = pass.supervise_query(&cancel, work).await;
            let delivered = result.as_ref().map(|(_, delivered)| *delivered).unwrap_or_default();
            pass.conclude(result, delivered).map(|(chunks, _)| chunks)
        })
        .await
    }

    /// The export's lines, in pieces. An error is the last item, and may be the first.
    pub fn export(
        self: Arc<Self>,
        caller: Caller,
        request: QueryRequest,
    ) -> (mpsc::Receiver<Result<Bytes, Error>>, Hangup) {
        let asked = QueryInput::new(QueryKind::Export, caller, request);
        let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let cancel = self.stop_queries.child_token();
        let hangup = cancel.clone().drop_guard();
        let queries = self.queries.clone();
        let task = async move {
            // Its place is kept from the start, so that a reader who stalls cannot hold this task.
            let Ok(last) = sender.clone().reserve_owned().await else { return };
            let export = async {
                let pass = self.admit::<ReadQuery>(&asked).await?;
                let mut delivered = Delivered::default();
                let work = reply::stream(
                    &pass,
                    asked.request.max_rows,
                    &self.budget,
                    &sender,
                    &mut delivered,
                );
                let result = pass.supervise_query(&cancel, work).await;
                pass.conclude(result, delivered)
            };
            last.send(export.await);
        };
        queries.spawn(task.in_current_span());
        (chunks, hangup)
    }

    pub async fn explain(
        self: Arc<Self>,
        caller: Caller,
        request: QueryRequest,
    ) -> Result<ExplainReply, Error> {
        let asked = QueryInput::new(QueryKind::Explain, caller, request);
        self.tracked(|service, cancel| async move {
            let pass = service.admit::<ReadQuery>(&asked).await?;
            let result = pass.supervise_query(&cancel, pass.engine.explain(&pass.ticket)).await;
            let (source, role) = (pass.grant.source().clone(), pass.grant.role().clone());
            let plan = pass.conclude(result, Delivered::default())?;
            Ok(ExplainReply { query_id: asked.query_id, source, role, plan })
        })
        .await
    }

    pub async fn schema(
        self: Arc<Self>,
        caller: Caller,
        request: SchemaRequest,
    ) -> Result<SchemaReply, Error> {
        let logged = QueryRequest {
            params: request.tables.iter().chain(&request.search).cloned().map(Some).collect(),
            source: request.source.clone(),
            role: request.role.clone(),
            session: request.session.clone(),
            ..QueryRequest::default()
        };
        let asked = QueryInput::new(QueryKind::Schema, caller, logged);
        self.tracked(|service, cancel| async move {
            let pass = service.admit::<Listing>(&asked).await?;
            let work =
                async { advice::select_tables(pass.engine.tables(&pass.ticket).await?, &request) };
            let result = pass.supervise(&cancel, work).await;
            let (source, role) = (pass.grant.source().clone(), pass.grant.role().clone());
            Ok(SchemaReply {
                query_id: asked.query_id,
                dialect: pass.engine.dialect(),
                description: service
                    .config
                    .sources
                    .get(&source)
                    .and_then(|it| it.description.clone()),
                tables: pass.conclude(result, Delivered::default())?,
                source,
                role,
            })
        })
        .await
    }

    /// Runs `work` in a task that outlives this future. Dropping the future only cancels the token.
    async fn tracked<T, F>(
        self: Arc<Self>,
        work: impl FnOnce(Arc<Self>, CancellationToken) -> F,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let cancel = self.stop_queries.child_token();
        let _hangup: Hangup = cancel.clone().drop_guard();
        let task = self.queries.spawn(work(Arc::clone(&self), cancel).in_current_span());
        task.await.unwrap_or_else(|_| {
            Err(ErrorCode::Unavailable.because("dq failed while it ran the query"))
        })
    }
}
