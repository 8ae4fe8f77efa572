//! One session of a role. It tracks how much of an exchange is left, so that it can be drained or
//! cancelled wherever a future that uses it is dropped.

use std::time::Duration;

use async_trait::async_trait;
use bytes::BytesMut;
use dq_api::limits::MAX_ROW_BYTES;
use postgres_protocol::Oid;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use super::decode::{self, Field};
use super::error::{ServerError, SessionError, in_statement};
use super::request::{CLEAN_UP, Liveness, Purpose, Request, Shortcuts, Step, with_clean_up};
use super::transport::Route;
use super::wire::{Message, Wire, malformed, tag};
use crate::engines::shared::pool::{Begin, Session};
use crate::query::{Row, RowMemory, Statement};

/// A result waits no longer than this for the session's clean-up, which the pool can finish.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_millis(500);
/// A server that sends this much after a cancel did not get it. Closing the connection stops it.
const MAX_BYTES_AFTER_CANCEL: usize = 64 << 20;

pub struct Connection {
    wire: Wire,
    route: Route,
    cancel_key: Option<(i32, i32)>,
    /// The URL's `search_path`.
    search_path: Option<String>,
    pub shortcuts: Shortcuts,
    /// When the last request was sent, if it was a caller's query.
    query_sent_at: Option<Instant>,
    /// The set-up steps of this exchange whose answers have not been read.
    unread_steps: Vec<Step>,
    /// How many ReadyForQuery messages are still to come in this exchange.
    pending_ready: usize,
    /// The first of those has not come, so the statement may still be running.
    is_running: bool,
    /// An error has made the server skip the clean-up, which has not been sent again yet.
    skipped_clean_up: bool,
    /// The server has answered since the query was admitted, so it is at work on this exchange.
    has_answered: bool,
    /// The session is out of step with the server, or not known to be clean. It is not used again.
    broken: bool,
    clean_up_error: Option<SessionError>,
    prefix_length: usize,
    /// The first line of the running statement, if that is one of dq's own.
    own_statement: Option<String>,
    /// The types that the server has inferred for the running statement's parameters.
    pub parameter_types: Vec<Oid>,
}

impl Connection {
    pub fn new(
        wire: Wire,
        route: Route,
        cancel_key: Option<(i32, i32)>,
        search_path: Option<String>,
    ) -> Self {
        Self {
            wire,
            route,
            cancel_key,
            search_path,
            shortcuts: Shortcuts::default(),
            query_sent_at: None,
            unread_steps: Vec::new(),
            pending_ready: 0,
            is_running: false,
            skipped_clean_up: false,
            has_answered: false,
            broken: false,
            clean_up_error: None,
            prefix_length: 0,
            own_statement: None,
            parameter_types: Vec::new(),
        }
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    /// The server process that was named at login.
    pub fn process_id(&self) -> Option<i32> {
        self.cancel_key.map(|(process, _)| process)
    }

    /// Sends the request, and waits until the connection is known to work.
    pub async fn send(&mut self, request: Request<'_>) -> Result<(), SessionError> {
        // A new connection has not been through the pool, and may still be in its first clean-up.
        self.drain(MAX_ROW_BYTES).await;
        if !self.is_clean() {
            let unknown_cause = || std::io::Error::other("the session could not be reset").into();
            return Err(self.clean_up_error.take().unwrap_or_else(unknown_cause));
        }
        let steps = request.set_up_steps(self.search_path.as_deref(), self.shortcuts);
        let liveness = self.liveness(&request);
        let messages = request.encode(&steps, self.shortcuts, liveness)?;
        let first_line = request.sql.lines().next();
        self.own_statement =
            first_line.filter(|_| request.purpose == Purpose::ReadCatalog).map(String::from);
        self.prefix_length = request.prefix_length();
        self.wire.row_memory = RowMemory::charged_to(request.row_memory);
        (self.is_running, self.has_answered) = (true, liveness == Liveness::Proven);
        self.query_sent_at = (request.purpose == Purpose::Run).then(Instant::now);
        self.unread_steps = steps;
        self.write(&messages, if self.shortcuts.is_direct { 1 } else { 2 }).await?;
        match liveness {
            Liveness::Probe => self.read_set_up().await,
            Liveness::Proven => Ok(()),
        }
    }

    /// A pooler can lend another session to each request, so there an earlier answer proves nothing.
    fn liveness(&self, request: &Request<'_>) -> Liveness {
        match request.admitted_at.zip(self.query_sent_at) {
            Some((admitted, sent)) if admitted < sent && self.shortcuts.is_direct => {
                Liveness::Proven
            }
            _ => Liveness::Probe,
        }
    }

    /// Reads on to where the rows begin. `statement` is the one that was sent.
    pub async fn fields(&mut self, statement: Statement<'_>) -> Result<Vec<Field>, SessionError> {
        self.read_set_up().await?;
        let fields = loop {
            let message = self.receive().await?;
            match message.tag {
                tag::PARSE_COMPLETE => {}
                tag::PARAMETER_DESCRIPTION => {
                    let hint = "write placeholders as $1, $2, … and give one --param for each";
                    self.parameter_types = decode::parameter_types(&message.body)?;
                    statement.expect_params(self.parameter_types.len(), hint)?;
                }
                tag::ROW_DESCRIPTION => break decode::fields(&message.body)?,
                tag::NO_DATA => break Vec::new(),
                _ => return Err(self.fail(&message).await),
            }
        };
        if self.own_statement.is_some() {
            // The step that restores the search path.
            self.skip_step().await?;
        }
        Ok(fields)
    }

    /// Reads the next row into `row`. Returns false once the statement has succeeded.
    pub async fn next_row(&mut self, row: &mut Row) -> Result<bool, SessionError> {
        row.clear();
        loop {
            let message = self.receive().await?;
            match message.tag {
                tag::DATA_ROW => {
                    row.hold(message.reservation);
                    let lossy = self.own_statement.is_some();
                    return decode::cells(&message.body, row, lossy).map(|()| true);
                }
                tag::BIND_COMPLETE => {}
                tag::COMMAND_COMPLETE | tag::EMPTY_QUERY => {
                    self.await_clean_up().await;
                    return Ok(false);
                }
                _ => return Err(self.fail(&message).await),
            }
        }
    }

    /// Reads the next row if it has arrived. One that cannot be decoded is left to [`Self::next_row`].
    pub fn next_buffered_row(&mut self, row: &mut Row) -> bool {
        let decode =
            |body: &[u8]| decode::cells(body, row, false).inspect_err(|_| row.clear()).ok();
        self.wire.take_buffered_row(decode).is_some()
    }

    /// Reads the whole result of a request that was sent without parameters.
    pub async fn for_each_row(&mut self, mut take: impl FnMut(&Row)) -> Result<(), SessionError> {
        self.fields(Statement { sql: "", params: &[] }).await?;
        let mut row = Row::default();
        while self.next_row(&mut row).await? {
            take(&row);
        }
        Ok(())
    }

    /// Asks the server, on a second connection, to cancel whatever this session is running.
    pub async fn cancel(&mut self) -> anyhow::Result<()> {
        let Some((process, secret)) = self.cancel_key.filter(|_| self.pending_ready > 0) else {
            return Ok(());
        };
        let mut request = BytesMut::new();
        frontend::cancel_request(process, secret, &mut request);
        let mut stream = self.route.open().await?.stream;
        stream.write_all(&request).await?;
        stream.flush().await?;
        // A pooler forgets the key when the session closes, so first wait until it has read the request.
        let _ = stream.read_u8().await;
        Ok(())
    }

    /// Sends `messages`, among which are `syncs` Sync messages.
    async fn write(&mut self, messages: &[u8], syncs: usize) -> std::io::Result<()> {
        self.pending_ready += syncs;
        self.broken = true;
        self.wire.send(messages).await?;
        self.broken = false;
        Ok(())
    }

    async fn read_set_up(&mut self) -> Result<(), SessionError> {
        for step in std::mem::take(&mut self.unread_steps) {
            self.skip_step().await.map_err(|cause| in_statement(cause, &step.sql))?;
        }
        Ok(())
    }

    /// Reads the answers to a statement whose rows dq does not need.
    async fn skip_step(&mut self) -> Result<(), SessionError> {
        loop {
            let message = self.receive().await?;
            match message.tag {
                tag::PARSE_COMPLETE | tag::BIND_COMPLETE | tag::DATA_ROW => {}
                tag::COMMAND_COMPLETE => return Ok(()),
                _ => return Err(self.fail(&message).await),
            }
        }
    }

    async fn await_clean_up(&mut self) {
        let _ = timeout(CLEAN_UP_TIMEOUT, self.drain(MAX_ROW_BYTES)).await;
    }

    async fn receive(&mut self) -> Result<Message, SessionError> {
        let message = self.wire.receive().await.inspect_err(|_| self.broken = true)?;
        self.has_answered = true;
        match message.tag {
            tag::READY => {
                self.pending_ready = self.pending_ready.saturating_sub(1);
                self.is_running = false;
            }
            tag::ERROR => self.skipped_clean_up |= self.is_running && self.shortcuts.is_direct,
            _ => {}
        }
        Ok(message)
    }

    async fn fail(&mut self, message: &Message) -> SessionError {
        if message.tag != tag::ERROR {
            self.broken = true;
            return malformed().into();
        }
        self.await_clean_up().await;
        let error = ServerError::read(&message.body, self.prefix_length);
        match &self.own_statement {
            Some(sql) => in_statement(error, sql),
            None => error,
        }
    }
}

#[async_trait]
impl Begin<Connection> for Request<'_> {
    async fn begin(&self, connection: &mut Connection) -> Result<(), SessionError> {
        connection.send(*self).await
    }
}

impl Session for Connection {
    type ServerError = ServerError;

    fn is_clean(&self) -> bool {
        self.pending_ready == 0 && !self.skipped_clean_up && !self.broken
    }

    fn seems_alive(&mut self) -> bool {
        self.wire.is_quiet()
    }

    async fn drain(&mut self, max_bytes: usize) {
        let start = self.wire.received;
        while self.pending_ready > 0
            && !self.broken
            && self.wire.received.wrapping_sub(start) <= max_bytes
        {
            if self.skipped_clean_up {
                let Ok(clean_up) = with_clean_up(BytesMut::new()) else { return };
                let Ok(()) = self.write(&clean_up, 1).await else { return };
                self.skipped_clean_up = false;
            }
            let Ok(Message { tag, body, .. }) = self.receive().await else { return };
            if tag == tag::ERROR && !self.is_running {
                let error = ServerError::read(&body, 0);
                self.clean_up_error = Some(in_statement(error, &CLEAN_UP.join("; ")));
            }
            let still_in_transaction = self.pending_ready == 0 && *body != *b"I";
            self.broken = self.clean_up_error.is_some() || still_in_transaction;
        }
    }

    async fn wait_until_stopped(&mut self) {
        self.wire.skip_rows();
        let start = self.wire.received;
        while self.has_answered
            && self.is_running
            && self.wire.received.wrapping_sub(start) <= MAX_BYTES_AFTER_CANCEL
            && self.receive().await.is_ok()
        {}
    }

    async fn close(mut self) {
        let mut terminate = BytesMut::new();
        frontend::terminate(&mut terminate);
        let _ = self.wire.send(&terminate).await;
        // Once the server has hung up, the session no longer counts against a connection limit.
        let _ = timeout(CLEAN_UP_TIMEOUT, self.wire.receive()).await;
    }
}
