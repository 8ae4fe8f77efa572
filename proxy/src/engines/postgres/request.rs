//! One statement inside its read-only transaction, as the bytes of a single write.

use std::borrow::Cow;
use std::io;
use std::time::Duration;

use bytes::{BufMut, BytesMut};
use dq_api::query::Param;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend::{self, BindError};
use tokio::time::Instant;

use crate::query::MemoryShare;

/// These hold in every transaction, whatever the role's defaults are and whichever session a pooler
/// lends. The guard's reading of the SQL is right only with the first two.
pub const FIXED_SETTINGS: [(&str, &str); 5] = [
    ("client_encoding", "UTF8"),
    ("standard_conforming_strings", "on"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
    ("DateStyle", "ISO"),
];
/// The session's own time limit is used if it ends the statement at most this long after its deadline.
const TIMEOUT_SLACK: Duration = Duration::from_millis(50);
/// These share one Sync, so that the server reports an idle session only at the very end. A pooler
/// may lend the session to another client as soon as it sees that report.
pub const CLEAN_UP: [&str; 2] = ["ROLLBACK", "DISCARD ALL"];

const SET_SEARCH_PATH: &str = "SELECT pg_catalog.set_config('search_path', $1, true)";
/// These also run before one of dq's own statements.
const CATALOG_SET_UP: [&str; 4] = [
    // Compiling a catalog query takes several times as long as running it.
    "SET LOCAL jit = off",
    "SELECT pg_catalog.set_config('dq.search_path', pg_catalog.current_setting('search_path'), true)",
    // No operator, function, type or table of another schema can then change what a name means.
    "SET LOCAL search_path = pg_catalog, pg_temp",
    // A SQL_ASCII database can hold bytes that are not UTF-8, which it sends only in this encoding.
    "SELECT set_config('client_encoding', 'SQL_ASCII', true) WHERE getdatabaseencoding() = 'SQL_ASCII'",
];
/// This runs after dq's statement is planned and before it is executed. So functions such as
/// `format_type` spell each name as the role's own queries must.
const RESTORE_SEARCH_PATH: &str =
    "SELECT set_config('search_path', current_setting('dq.search_path'), true)";
/// The most parameters that every version of the protocol can count.
pub const MAX_PARAMETERS: usize = i16::MAX as usize;
/// A row limit in the protocol would turn parallel plans off.
const ALL_ROWS: i32 = 0;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The query comment. It is ASCII, so its length in bytes is its length in characters.
    pub comment: &'a str,
    pub sql: &'a str,
    pub params: &'a [Param],
    /// When a caller's query was admitted. dq's own statements have none.
    pub admitted_at: Option<Instant>,
    pub deadline: Instant,
    pub purpose: Purpose,
    pub row_memory: Option<&'a MemoryShare>,
    /// The statements that make the transaction use the role's masks.
    pub masks: &'a [String],
}

/// What a request can leave out on one connection. `direct.rs` decides.
#[derive(Clone, Copy, Default)]
pub struct Shortcuts {
    /// No pooler is in between. The statement then shares its Sync with the clean-up, which saves the
    /// server a write. An error makes the server skip that clean-up, so it must be sent again.
    pub is_direct: bool,
    /// The session has [`FIXED_SETTINGS`] from its start-up message. Those outrank the role's
    /// defaults and a reloaded configuration, and the clean-up restores them.
    pub has_fixed_settings: bool,
    /// The `statement_timeout` that the session has in the same way.
    pub session_timeout: Option<Duration>,
}

/// How dq learns that a connection still works.
#[derive(Clone, Copy, PartialEq)]
pub enum Liveness {
    /// The server is asked to answer the set-up steps at once, so that dq can tell a slow query from
    /// a dead connection.
    Probe,
    /// It has run another query, from start to end, since this one was admitted. Under load that is
    /// the usual case, and it saves the server a write.
    Proven,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Run,
    Explain,
    EstimateCost,
    /// One of dq's own statements.
    ReadCatalog,
    /// One of dq's own statements that handles real values. Its errors are never logged.
    Reveal,
}

impl Purpose {
    /// What goes before the SQL. It is never ANALYZE, which would run the query and count the rows
    /// that row security hides.
    fn verb(self) -> &'static str {
        match self {
            Self::Run | Self::ReadCatalog | Self::Reveal => "",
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
            admitted_at: None,
            deadline,
            purpose: Purpose::ReadCatalog,
            row_memory: None,
            masks: &[],
        }
    }

    /// How many characters go before `sql`, and so shift the position of an error.
    pub fn prefix_length(&self) -> usize {
        self.comment.len() + self.purpose.verb().len()
    }

    /// The statements that go before the request's own. `search_path` is the one from the URL.
    pub fn set_up_steps(&self, search_path: Option<&str>, shortcuts: Shortcuts) -> Vec<Step> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        let mut steps = vec![Step::new("BEGIN READ ONLY")];
        if !shortcuts.has_fixed_settings {
            let set = |(name, value)| Step::new(format!("SET LOCAL {name} = '{value}'"));
            steps.extend(FIXED_SETTINGS.map(set));
        }
        if shortcuts.session_timeout.is_none_or(|it| it < left || it > left + TIMEOUT_SLACK) {
            steps.push(Step::new(format!("SET LOCAL statement_timeout = {}", timeout_value(left))));
        }
        if let Some(path) = search_path {
            steps.push(Step { sql: SET_SEARCH_PATH.into(), params: vec![path.to_owned().into()] });
        }
        steps.extend(self.masks.iter().cloned().map(Step::new));
        if matches!(self.purpose, Purpose::ReadCatalog | Purpose::Reveal) {
            steps.extend(CATALOG_SET_UP.map(Step::new));
        }
        steps
    }

    /// The messages of the whole exchange.
    pub fn encode(
        &self,
        set_up_steps: &[Step],
        shortcuts: Shortcuts,
        liveness: Liveness,
    ) -> io::Result<BytesMut> {
        let mut out = BytesMut::with_capacity(1024 + self.prefix_length() + self.sql.len());
        // With no Sync among these, the server skips the statement if any step before it fails.
        set_up_steps.iter().try_for_each(|step| step.encode("", &mut out))?;
        if liveness == Liveness::Probe {
            frontend::flush(&mut out);
        }
        frontend::parse("", &[self.comment, self.purpose.verb(), self.sql].concat(), [], &mut out)?;
        frontend::describe(b'S', "", &mut out)?;
        bind("", self.params, &mut out)?;
        if self.purpose == Purpose::ReadCatalog {
            // It needs a portal of its own, because the unnamed one holds the planned statement.
            Step::new(RESTORE_SEARCH_PATH).encode("dq_restore", &mut out)?;
        }
        frontend::execute("", ALL_ROWS, &mut out)?;
        if !shortcuts.is_direct {
            frontend::sync(&mut out);
        }
        with_clean_up(out)
    }
}

/// A value for `statement_timeout`. It is never zero, which would turn the limit off.
pub fn timeout_value(limit: Duration) -> String {
    (limit.as_millis() + 1).to_string()
}

/// Appends the clean-up to `out`.
pub fn with_clean_up(mut out: BytesMut) -> io::Result<BytesMut> {
    CLEAN_UP.into_iter().try_for_each(|sql| Step::new(sql).encode("", &mut out))?;
    frontend::sync(&mut out);
    Ok(out)
}

/// A statement that prepares or cleans up the session. Its rows are ignored.
pub struct Step {
    pub sql: Cow<'static, str>,
    params: Vec<Param>,
}

impl Step {
    fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self { sql: sql.into(), params: Vec::new() }
    }

    fn encode(&self, portal: &str, out: &mut BytesMut) -> io::Result<()> {
        frontend::parse("", &self.sql, [], out)?;
        bind(portal, &self.params, out)?;
        frontend::execute(portal, ALL_ROWS, out)
    }
}

/// Binds the unnamed statement, with parameters and results as text.
fn bind(portal: &str, params: &[Param], out: &mut BytesMut) -> io::Result<()> {
    let write = |param: &Param, out: &mut BytesMut| {
        match param {
            Param::Value(None) => return Ok(IsNull::Yes),
            Param::Value(Some(text)) => out.put_slice(text.as_bytes()),
            Param::List(values) => out.put_slice(array_text(values).as_bytes()),
        }
        Ok(IsNull::No)
    };
    frontend::bind(portal, "", [], params, write, [], out).map_err(|error| match error {
        BindError::Conversion(error) => io::Error::other(error),
        BindError::Serialization(error) => error,
    })
}

/// Each element is quoted, so that `NULL`, commas, braces and spaces are only text.
fn array_text(values: &[String]) -> String {
    let quoted =
        |value: &String| format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""));
    format!("{{{}}}", values.iter().map(quoted).collect::<Vec<_>>().join(","))
}
