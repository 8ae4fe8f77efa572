//! One statement inside its read-only transaction, as the bytes of a single write.

use std::io;

use bytes::{BufMut, BytesMut};
use dq_api::query::Cell;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend::{self, BindError};
use tokio::time::Instant;

use crate::query::MemoryShare;

/// These run in every transaction, whatever the role's defaults are and whichever session a pooler
/// lends. The guard's reading of the SQL is right only with the first two settings.
const SET_UP: [&str; 6] = [
    "BEGIN READ ONLY",
    "SET LOCAL client_encoding = 'UTF8'",
    "SET LOCAL standard_conforming_strings = on",
    "SET LOCAL DateStyle = ISO",
    "SET LOCAL bytea_output = hex",
    "SET LOCAL extra_float_digits = 3",
];
const CLEAN_UP: [&str; 2] = ["ROLLBACK", "DISCARD ALL"];
/// The server says that it is ready after the Sync, and after each statement that cleans up.
pub const READY_MESSAGES: usize = 1 + CLEAN_UP.len();
/// The most parameters that every version of the protocol can count.
pub const MAX_PARAMETERS: usize = i16::MAX as usize;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The query comment. It is ASCII, so its length in bytes is its length in characters.
    pub comment: &'a str,
    pub sql: &'a str,
    pub params: &'a [Cell],
    pub deadline: Instant,
    pub purpose: Purpose,
    pub row_memory: Option<&'a MemoryShare>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Run,
    Explain,
    EstimateCost,
    /// One of dq's own statements.
    ReadCatalog,
}

impl Purpose {
    /// What goes before the SQL. It is never ANALYZE, which would run the query and count the rows
    /// that row security hides.
    fn verb(self) -> &'static str {
        match self {
            Self::Run | Self::ReadCatalog => "",
            Self::Explain => "EXPLAIN (FORMAT TEXT) ",
            // In the text form, an alias could pose as the cost.
            Self::EstimateCost => "EXPLAIN (FORMAT JSON) ",
        }
    }
}

impl<'a> Request<'a> {
    pub fn fixed(sql: &'a str, deadline: Instant) -> Self {
        Self {
            comment: "",
            sql,
            params: &[],
            deadline,
            purpose: Purpose::ReadCatalog,
            row_memory: None,
        }
    }

    /// How many characters go before `sql`, and so shift the position of an error.
    pub fn prefix_length(&self) -> usize {
        self.comment.len() + self.purpose.verb().len()
    }

    /// The messages, and how many statements come before the request's own.
    pub fn encode(&self) -> io::Result<(BytesMut, usize)> {
        let mut out = BytesMut::with_capacity(1024 + self.prefix_length() + self.sql.len());
        let left = self.deadline.saturating_duration_since(Instant::now());
        // The timeout is never zero, which would turn it off.
        let timeout = format!("SET LOCAL statement_timeout = {}", left.as_millis() + 1);
        // Compiling a catalog query takes several times as long as running it.
        let no_jit = (self.purpose == Purpose::ReadCatalog).then_some("SET LOCAL jit = off");
        let steps = SET_UP.into_iter().chain([timeout.as_str()]).chain(no_jit);
        // With no Sync among these, the server skips the statement if any step before it fails.
        for step in steps.clone() {
            frontend::parse("", step, [], &mut out)?;
            execute(&[], &mut out)?;
        }
        // The server answers these steps at once, so dq can tell a slow query from a dead server.
        frontend::flush(&mut out);
        frontend::parse("", &[self.comment, self.purpose.verb(), self.sql].concat(), [], &mut out)?;
        frontend::describe(b'S', "", &mut out)?;
        execute(self.params, &mut out)?;
        frontend::sync(&mut out);
        CLEAN_UP.iter().try_for_each(|step| frontend::query(step, &mut out))?;
        Ok((out, steps.count()))
    }
}

/// Binds and executes, with parameters and results as text. It sets no row limit, because one would
/// turn parallel plans off.
fn execute(params: &[Cell], out: &mut BytesMut) -> io::Result<()> {
    let write = |param: &Cell, out: &mut BytesMut| {
        Ok(param.as_ref().map_or(IsNull::Yes, |text| {
            out.put_slice(text.as_bytes());
            IsNull::No
        }))
    };
    frontend::bind("", "", [], params, write, [], out).map_err(|error| match error {
        BindError::Conversion(error) => io::Error::other(error),
        BindError::Serialization(error) => error,
    })?;
    frontend::execute("", 0, out)
}
