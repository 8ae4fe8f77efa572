//! Which functions a query may call: the built-in ones that only compute, and `allow_functions`.
//!
//! The server does not check what a stored function declares about itself, and does not even list a
//! loadable function to an account that may call it. So an unknown name is refused.

use std::collections::HashSet;

use dq_api::text::{nearest, shorten};
use dq_api::{Error, ErrorCode, TableName};

use super::words::{BUILT_IN, SYNTAX};
use crate::sql::{Lexeme, Objection, Reading, may_be_same};

/// Functions that are refused even if the operator lists them, each group with the reason.
#[rustfmt::skip]
const ALWAYS_REFUSED: &[(&str, &[&str])] = &[
    ("only waits or burns time", &[
        "sleep", "benchmark", "master_pos_wait", "source_pos_wait", "master_gtid_wait",
        "wait_for_executed_gtid_set", "wait_until_sql_thread_after_gtids", "wsrep_sync_wait_upto_gtid",
    ]),
    ("works on locks", &["get_lock", "release_lock", "release_all_locks", "is_free_lock", "is_used_lock"]),
    ("reads the server's files", &["load_file", "binlog_gtid_pos", "des_encrypt", "des_decrypt"]),
    ("uses a sequence", &["nextval", "lastval", "setval"]),
    ("passes a value from one statement to the next", &["last_insert_id", "found_rows"]),
];
const MAX_NAME_BYTES: usize = 200;

/// Anything that is written like a call. That includes `IN (…)`, because a stored function can have
/// any name.
#[derive(Debug)]
pub struct Call {
    database: Option<String>,
    /// The function's name, in lower case.
    name: String,
    pub at: usize,
}

/// What the configuration and the database say about a source's functions.
#[derive(Debug, Default)]
pub struct Functions {
    /// The URL's database, where a name without one is looked up.
    pub database: Option<String>,
    /// The source's `allow_functions`.
    pub allowed: Vec<TableName>,
    /// The names of the stored functions in `database` that the account may call.
    pub stored: Vec<String>,
}

/// What the function does, if that keeps it out even when it is in `allow_functions`.
pub fn why_always_refused(name: &str) -> Option<&'static str> {
    let is_listed = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
    ALWAYS_REFUSED.iter().find(|(_, names)| is_listed(names)).map(|(why, _)| *why)
}

/// Finds the first call of each distinct function.
pub fn find(lexemes: &[Lexeme], reading: &Reading) -> Result<Vec<Call>, Objection> {
    let (mut calls, mut seen) = (Vec::new(), HashSet::new());
    for (index, [name, next]) in lexemes.array_windows().enumerate() {
        if !name.is_name() || !next.is("(") || reading.aliases.contains(&name.at) {
            continue;
        }
        let database = match &lexemes[..index] {
            // A function in a package has a three-part name, which no `allow_functions` entry can
            // match.
            [.., dot, _, next_dot] if dot.is(".") && next_dot.is(".") => Some(String::new()),
            [.., database, dot] if dot.is(".") => Some(database.unquoted().into()),
            _ => None,
        };
        let call = Call { database, name: name.unquoted().to_lowercase(), at: name.at };
        if let Some(why) = why_always_refused(&call.name) {
            let message = format!("the function {}() {why}", call.name);
            return Err(Objection::unsafe_at(call.at, message, "write the query without it"));
        }
        if name.is_any(&["TOP", "FILTER", "QUALIFY", "EXCLUDE"]) && call.database.is_none() {
            return Err(Objection::syntax_at(call.at, format!("syntax error at `{}`", name.text)));
        }
        if seen.insert((call.database.clone(), call.name.clone())) {
            calls.push(call);
        }
    }
    Ok(calls)
}

impl Functions {
    /// Whether `allow_functions` lists the function, which is then not a built-in one.
    pub(super) fn allows(&self, call: &Call) -> bool {
        let home = |database: &'_ Option<String>| database.clone().or(self.database.clone());
        let is_it = |entry: &TableName| {
            entry.name.to_lowercase() == call.name && home(&entry.schema) == home(&call.database)
        };
        self.allowed.iter().any(is_it)
    }

    pub(super) fn refusal(&self, call: &Call) -> Option<Error> {
        if self.allows(call) {
            return None;
        }
        let name = shorten(&call.name, MAX_NAME_BYTES);
        // A stored function is refused even if it has a built-in's name, because `sum (x)`, with
        // the space, can call a stored `sum`.
        if call.database.is_some() || self.stored.iter().any(|it| may_be_same(it, &call.name)) {
            let message = format!("{name}() is a stored function, so it may have side effects");
            let hint = "if it only reads, dq's operator can list it in `allow_functions`";
            return Some(ErrorCode::NotReadOnly.because(message).with_hint(hint));
        }
        if BUILT_IN.contains(&*name) || SYNTAX.contains(&*name) {
            return None;
        }
        let known = BUILT_IN.iter().copied().chain(self.allowed.iter().map(|it| it.name.as_str()));
        let hint = match nearest(&name, known).first() {
            Some(near) => format!("did you mean {near}?"),
            None => "if it does exist, dq's operator can list it in `allow_functions`".into(),
        };
        let message = format!("function {name} does not exist, as far as dq knows");
        Some(ErrorCode::QueryError.because(message).with_hint(hint))
    }
}
