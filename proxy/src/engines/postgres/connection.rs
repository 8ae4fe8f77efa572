//! One session of a role. It tracks how much of an exchange is left, so that it can be drained or
//! cancelled wherever a future that uses it is dropped.

use async_trait::async_trait;
use bytes::{Buf, BytesMut};
use dq_api::limits::MAX_ROW_BYTES;
use postgres_protocol::Oid;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::error::{ServerError, SessionError};
use super::request::{READY_MESSAGES, Request};
use super::transport::Route;
use super::wire::{Message, Wire, malformed, tag, take_text};
use crate::engines::shared::pool::{Begin, Session};
use crate::query::{Row, RowMemory, Statement};

pub struct Connection {
    wire: Wire,
    route: Route,
    cancel_key: Option<(i32, i32)>,
    /// How many ReadyForQuery messages are still to come in this exchange.
    pending_ready: usize,
    /// The session is out of step with the server, or not known to be clean. It is not used again.
    broken: bool,
    prefix_length: usize,
}

pub struct Field {
    pub name: String,
    pub type_id: Oid,
    /// The length, or the precision and scale, in an encoding that depends on the type.
    pub type_modifier: i32,
}

impl Connection {
    pub fn new(wire: Wire, route: Route, cancel_key: Option<(i32, i32)>) -> Self {
        Self { wire, route, cancel_key, pending_ready: 0, broken: false, prefix_length: 0 }
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    /// Sends the request, and waits until the server has begun its transaction.
    pub async fn send(&mut self, request: Request<'_>) -> Result<(), SessionError> {
        if !self.is_clean() {
            return Err(std::io::Error::other("the session could not be reset").into());
        }
        let (messages, mut steps) = request.encode()?;
        (self.pending_ready, self.broken, self.prefix_length) =
            (READY_MESSAGES, true, request.prefix_length());
        self.wire.row_memory = RowMemory::charged_to(request.row_memory);
        self.wire.send(&messages).await?;
        self.broken = false;
        while steps > 0 {
            let message = self.receive().await?;
            match message.tag {
                tag::PARSE_COMPLETE | tag::BIND_COMPLETE => {}
                tag::COMMAND_COMPLETE => steps -= 1,
                _ => return Err(self.fail(&message).await),
            }
        }
        Ok(())
    }

    /// Reads on to where the rows begin. `statement` is the one that was sent.
    pub async fn fields(&mut self, statement: Statement<'_>) -> Result<Vec<Field>, SessionError> {
        loop {
            let mut message = self.receive().await?;
            match message.tag {
                tag::PARSE_COMPLETE => {}
                tag::PARAMETER_DESCRIPTION => {
                    let hint = "write placeholders as $1, $2, … and give one --param for each";
                    statement.expect_params(message.body.try_get_u16()?.into(), hint)?;
                }
                tag::ROW_DESCRIPTION => return fields(&message.body),
                tag::NO_DATA => return Ok(Vec::new()),
                _ => return Err(self.fail(&message).await),
            }
        }
    }

    /// Reads the next row into `row`. Returns false once the statement has succeeded.
    pub async fn next_row(&mut self, row: &mut Row) -> Result<bool, SessionError> {
        row.clear();
        loop {
            let message = self.receive().await?;
            match message.tag {
                tag::DATA_ROW => {
                    row.hold(message.reservation);
                    return cells(&message.body, row).map(|()| true);
                }
                tag::BIND_COMPLETE => {}
                tag::COMMAND_COMPLETE | tag::EMPTY_QUERY => {
                    self.drain(usize::MAX).await;
                    return Ok(false);
                }
                _ => return Err(self.fail(&message).await),
            }
        }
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

    /// Stops whatever is running, and closes. The session is not kept, because a request to cancel
    /// can arrive late and hit the next caller's query.
    pub async fn abandon(self) -> anyhow::Result<()> {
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

    async fn receive(&mut self) -> Result<Message, SessionError> {
        self.wire.receive().await.inspect_err(|_| self.broken = true)
    }

    async fn fail(&mut self, message: &Message) -> SessionError {
        if message.tag != tag::ERROR {
            self.broken = true;
            return malformed().into();
        }
        self.drain(MAX_ROW_BYTES).await;
        ServerError::read(&message.body, self.prefix_length)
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
        self.pending_ready == 0 && !self.broken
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
            let Ok(Message { tag, body, .. }) = self.receive().await else { return };
            let cleaning_up = self.pending_ready < READY_MESSAGES;
            self.pending_ready -= usize::from(tag == tag::READY);
            let still_in_transaction = self.pending_ready == 0 && *body != *b"I";
            self.broken = tag == tag::ERROR && cleaning_up || still_in_transaction;
        }
    }

    async fn close(mut self) {
        let mut terminate = BytesMut::new();
        frontend::terminate(&mut terminate);
        let _ = self.wire.send(&terminate).await;
    }
}

fn fields(mut body: &[u8]) -> Result<Vec<Field>, SessionError> {
    let field = |body: &mut &[u8]| -> Result<Field, SessionError> {
        let name = take_text(body);
        let (_table, _column) = (body.try_get_u32()?, body.try_get_u16()?);
        let type_id = body.try_get_u32()?;
        let (_size, type_modifier, _format) =
            (body.try_get_u16()?, body.try_get_i32()?, body.try_get_u16()?);
        Ok(Field { name, type_id, type_modifier })
    };
    (0..body.try_get_u16()?).map(|_| field(&mut body)).collect()
}

fn cells(mut body: &[u8], row: &mut Row) -> Result<(), SessionError> {
    for _ in 0..body.try_get_u16()? {
        // NULL has the length -1.
        let Ok(length) = usize::try_from(body.try_get_i32()?) else {
            row.push(None);
            continue;
        };
        let cell = body.split_off(..length).ok_or_else(malformed)?;
        row.push(Some(str::from_utf8(cell).map_err(|_| malformed())?));
    }
    if row.size() > MAX_ROW_BYTES { Err(SessionError::row_too_large()) } else { Ok(()) }
}
