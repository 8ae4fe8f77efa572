//! One connection to the server. It records the phase of the current exchange, so that the pool can
//! drain or kill it wherever a future was dropped.

use async_trait::async_trait;
use bytes::{Buf, BytesMut};
use dq_api::ErrorCode;

use super::error::{ServerError, SessionError, in_statement};
use super::field::{Field, read_row};
use super::handshake::Authenticated;
use super::masks::Login;
use super::server::{self, Server};
use super::wire::{END, OK, Wire, malformed, take_number};
use crate::engines::shared::pool::{Begin, Session};
use crate::query::{Deadline, MemoryShare, Reservation, Row, RowMemory};

mod command {
    pub const QUIT: u8 = 0x01;
    pub const QUERY: u8 = 0x03;
    pub const PREPARE: u8 = 0x16;
    pub const CLOSE_PREPARED: u8 = 0x19;
    pub const RESET: u8 = 0x1F;
}

/// The limit on a result's column definitions, each of which counts as its name and a few bytes.
const MAX_DEFINITIONS_BYTES: usize = 2 << 20;
const BYTES_PER_DEFINITION: usize = 24;

pub struct Connection {
    wire: Wire,
    extended_types: bool,
    pub encrypted: bool,
    pub server: Server,
    /// It is read only for accounts that use masks.
    pub login: Login,
    phase: Phase,
    /// The columns of the last result.
    fields: Vec<Field>,
    warnings: u16,
    /// Whether a `KILL QUERY` may still arrive. It would then stop the next caller's statement.
    pub has_pending_kill: bool,
    /// The connection that killed this session, and that can see when the session has ended.
    pub killer: Option<Box<Connection>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The session was reset, and has run nothing since.
    Clean,
    /// No exchange is in progress, but the session may hold state.
    Used,
    InRows,
    /// An exchange is in progress outside its rows. If it is dropped there, it cannot be resumed.
    Busy,
    Lost,
}

pub struct Transaction<'a> {
    pub deadline: Deadline,
    pub row_memory: Option<&'a MemoryShare>,
    /// The server ends a statement after this many rows, unless the statement has its own LIMIT.
    pub row_limit: u64,
}

/// The server's description of a statement that it has prepared but not run.
pub struct Prepared {
    pub placeholders: Vec<Field>,
    pub returns_rows: bool,
}

impl Connection {
    pub fn new(Authenticated { wire, encrypted, extended_types }: Authenticated) -> Self {
        Self {
            wire,
            extended_types,
            encrypted,
            server: Server::default(),
            login: Login::default(),
            phase: Phase::Used,
            fields: Vec::new(),
            warnings: 0,
            has_pending_kill: false,
            killer: None,
        }
    }

    pub fn may_be_running(&self) -> bool {
        matches!(self.phase, Phase::Busy | Phase::InRows)
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Whether the last statement succeeded with warnings.
    pub fn has_warnings(&self) -> bool {
        self.warnings > 0
    }

    /// Sends one statement, and reads its reply up to the first row.
    pub async fn start(&mut self, sql: &str) -> Result<(), SessionError> {
        let reply = self.exchange(command::QUERY, sql).await?;
        let count = take_number(&mut &*reply)?;
        (self.fields, self.warnings) = (self.definitions(count).await?, 0);
        self.phase = if count == 0 { Phase::Used } else { Phase::InRows };
        Ok(())
    }

    /// Reads the next row into `row`. Returns false once the statement has succeeded.
    pub async fn next_row(&mut self, row: &mut Row) -> Result<bool, SessionError> {
        row.clear();
        let Some((packet, reservation)) = self.next_packet().await? else { return Ok(false) };
        row.hold(reservation);
        read_row(&packet, &self.fields, row).map(|()| true)
    }

    /// Discards rows until the statement has succeeded, or more than `max_bytes` have been read.
    pub async fn skip_rows(&mut self, max_bytes: usize) -> Result<(), SessionError> {
        let start = self.wire.received;
        while self.wire.received.wrapping_sub(start) <= max_bytes
            && self.next_packet().await?.is_some()
        {}
        Ok(())
    }

    /// Runs one of dq's own statements and passes each row to `visit`. NULL becomes an empty string.
    pub async fn for_each_row<const N: usize>(
        &mut self,
        sql: &str,
        mut visit: impl FnMut([String; N]) -> Result<(), SessionError>,
    ) -> Result<(), SessionError> {
        self.start(sql).await?;
        let mut row = Row::default();
        while self.next_row(&mut row).await? {
            let mut cells = row.cells();
            visit(std::array::from_fn(|_| cells.next().flatten().unwrap_or_default().into()))?;
        }
        Ok(())
    }

    /// Returns all rows of a fixed statement with a short result. An error names the statement.
    pub async fn fetch<const N: usize>(
        &mut self,
        sql: &str,
    ) -> Result<Vec<[String; N]>, SessionError> {
        let mut rows = Vec::new();
        let read = self.for_each_row(sql, |row| {
            rows.push(row);
            Ok(())
        });
        read.await.map_err(|cause| in_statement(cause, sql))?;
        Ok(rows)
    }

    /// Runs a fixed statement. An error names the statement.
    pub async fn execute(&mut self, sql: &str) -> Result<(), SessionError> {
        self.fetch::<0>(sql).await.map(drop)
    }

    /// Prepares a statement, and closes it again. All sessions share one limit on open statements.
    pub async fn prepare(&mut self, sql: &str) -> Result<Prepared, SessionError> {
        let mut reply = self.exchange(command::PREPARE, sql).await?;
        let (_ok, id) = (reply.try_get_u8()?, reply.try_get_u32_le()?);
        let (columns, placeholders) = (reply.try_get_u16_le()?, reply.try_get_u16_le()?);
        let placeholders = self.definitions(placeholders.into()).await?;
        let returns_rows = !self.definitions(columns.into()).await?.is_empty();
        // The server does not answer this command.
        self.wire.command(command::CLOSE_PREPARED, &id.to_le_bytes()).await?;
        self.phase = Phase::Used;
        Ok(Prepared { placeholders, returns_rows })
    }

    /// Rolls back, and drops every variable, lock, setting and prepared statement.
    pub async fn reset(&mut self) -> Result<(), SessionError> {
        let reply = self.exchange(command::RESET, "").await;
        if reply.map_err(|cause| in_statement(cause, "COM_RESET_CONNECTION"))?.first() != Some(&OK)
        {
            return Err(malformed());
        }
        self.phase = Phase::Clean;
        Ok(())
    }

    /// Ends the session, which the pool then does not keep.
    pub async fn quit(&mut self) {
        self.phase = Phase::Lost;
        let _ = self.wire.command(command::QUIT, &[]).await;
    }

    async fn exchange(&mut self, command: u8, argument: &str) -> Result<BytesMut, SessionError> {
        if !matches!(self.phase, Phase::Clean | Phase::Used) {
            return Err(std::io::Error::other("the session is out of step").into());
        }
        self.phase = Phase::Busy;
        self.wire
            .command(command, argument.as_bytes())
            .await
            .inspect_err(|_| self.phase = Phase::Lost)?;
        self.receive().await
    }

    /// Reads up to the packet that ends the list. `count` only says whether there is a list, because
    /// it overflows in the reply to a prepare.
    async fn definitions(&mut self, count: usize) -> Result<Vec<Field>, SessionError> {
        let (mut fields, mut bytes) = (Vec::new(), 0);
        if count == 0 {
            return Ok(fields);
        }
        while bytes <= MAX_DEFINITIONS_BYTES {
            let packet = self.receive().await?;
            if packet.first() == Some(&END) {
                return Ok(fields);
            }
            let field = Field::read(&packet, self.extended_types)?;
            bytes += BYTES_PER_DEFINITION + field.column.name.len();
            fields.push(field);
        }
        let error = ErrorCode::TooLarge.because("the result's list of columns is too long");
        Err(error.with_hint("select fewer columns, or give them shorter names").into())
    }

    async fn next_packet(
        &mut self,
    ) -> Result<Option<(BytesMut, Option<Reservation>)>, SessionError> {
        if self.phase != Phase::InRows {
            return Ok(None);
        }
        let packet = self.receive().await?;
        // A row can also start with the END byte, but such a row is at least 16 MiB long.
        if let [END, low, high, _, _] = *packet {
            (self.phase, self.warnings) = (Phase::Used, u16::from_le_bytes([low, high]));
            return Ok(None);
        }
        Ok(Some((packet, self.wire.row_memory.take())))
    }

    async fn receive(&mut self) -> Result<BytesMut, SessionError> {
        self.wire.receive().await.inspect_err(|error| {
            self.phase = match error {
                SessionError::Server(_) => Phase::Used,
                SessionError::Io(_) => Phase::Lost,
                _ => Phase::Busy,
            }
        })
    }
}

impl Transaction<'_> {
    /// For dq's own statements, which run for no particular caller.
    pub fn own(deadline: Deadline) -> Self {
        Self { deadline, row_memory: None, row_limit: u64::MAX }
    }
}

#[async_trait]
impl Begin<Connection> for Transaction<'_> {
    async fn begin(&self, connection: &mut Connection) -> Result<(), SessionError> {
        connection.wire.row_memory = RowMemory::charged_to(self.row_memory);
        server::begin(connection, self.deadline.remaining(), self.row_limit).await
    }
}

impl Session for Connection {
    type ServerError = ServerError;

    fn is_clean(&self) -> bool {
        self.phase == Phase::Clean && !self.has_pending_kill
    }

    fn seems_alive(&mut self) -> bool {
        self.wire.is_quiet()
    }

    async fn drain(&mut self, max_bytes: usize) {
        let _ = self.skip_rows(max_bytes).await;
        let _ = self.reset().await;
    }

    /// KILL closes the session's socket at once, even if its thread is still busy.
    async fn wait_until_stopped(&mut self) {
        let Some(mut killer) = self.killer.take() else { return };
        server::wait_until_gone(&mut killer, self.server.session_id).await;
        killer.close().await;
    }

    async fn close(mut self) {
        self.quit().await;
    }
}
