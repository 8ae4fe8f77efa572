//! Which functions a query may call, decided from a snapshot of `pg_proc`.

use std::collections::HashMap;

use dq_api::text::prefix;
use dq_api::{Error, ErrorCode, TableName};

use super::calls::{Call, Form};
use super::names::MAX_NAME_BYTES;

/// These functions are volatile only because their answers change.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "random", "random_normal", "array_sample", "array_shuffle",
    "gen_random_uuid", "uuidv4", "uuidv7", "clock_timestamp", "timeofday",
    "pg_relation_size", "pg_table_size", "pg_indexes_size", "pg_total_relation_size",
    "pg_database_size", "pg_partition_tree", "pg_partition_ancestors",
    "pg_is_in_recovery", "pg_last_xact_replay_timestamp",
];

/// These functions are unsafe whatever their declared volatility. A `*` stands for any ending.
const ALWAYS_REFUSED: &[(&str, &[&str])] = &[
    (
        "reads tables or runs SQL that dq cannot see",
        &[
            "table_to_xml*",
            "schema_to_xml*",
            "database_to_xml*",
            "crosstab*",
            "connectby",
            "xpath_table",
        ],
    ),
    ("uses up a transaction id", &["txid_current", "pg_current_xact_id"]),
    (
        "shows other callers' SQL",
        &[
            "pg_stat_get_activity",
            "pg_stat_get_backend_activity",
            "pg_prepared_statement",
            "pg_cursor",
            "pg_stat_statements",
        ],
    ),
];

/// One entry of `pg_proc`.
pub struct Function<'a> {
    pub schema: &'a str,
    pub name: &'a str,
    /// False also for one that SQL cannot call, such as a sampling method.
    pub volatile: bool,
    /// In `pg_catalog` or written in C, so that only a superuser can have made it.
    pub built_in: bool,
    pub accepts_no_arguments: bool,
    pub accepts_one_argument: bool,
}

/// Every name that some function has, with what is unsafe about the functions of that name.
#[derive(Debug, Default)]
pub struct Functions(HashMap<String, Option<UnsafeOverloads>>);

#[derive(Debug)]
struct UnsafeOverloads {
    cause: Cause,
    accepts_no_arguments: bool,
    accepts_one_argument: bool,
}

#[derive(Debug, Clone, Copy)]
enum Cause {
    AlwaysRefused(&'static str),
    Volatile { built_in: bool },
}

impl Functions {
    /// `allow_functions` is the source's `allow_functions`.
    pub fn add(&mut self, function: &Function, allow_functions: &[TableName]) {
        let known = self.0.entry(prefix(function.name, MAX_NAME_BYTES).to_owned()).or_default();
        if let Some(cause) = function.unsafe_cause(allow_functions) {
            let overloads = known.get_or_insert(UnsafeOverloads {
                cause,
                accepts_no_arguments: false,
                accepts_one_argument: false,
            });
            overloads.accepts_no_arguments |= function.accepts_no_arguments;
            overloads.accepts_one_argument |= function.accepts_one_argument;
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn refusal(&self, call: &Call) -> Option<Error> {
        let name = call.name.as_str();
        let overloads = |name: &str| self.0.get(name)?.as_ref();
        // In a single-byte encoding the server folds the case of letters beyond ASCII too.
        let folded = || overloads(&(!name.is_ascii()).then(|| name.to_lowercase())?);
        let overloads = overloads(name).or_else(folded)?;
        let reachable = match call.form {
            Form::Field => overloads.accepts_one_argument,
            // Someone's own `random(low, high)` must not cost everyone `random()`.
            Form::NoArguments if HARMLESS.contains(&name) => overloads.accepts_no_arguments,
            Form::NoArguments | Form::WithArguments | Form::Keyword => true,
        };
        reachable.then(|| overloads.cause.explain(name, call.form))
    }
}

impl Function<'_> {
    fn unsafe_cause(&self, allow_functions: &[TableName]) -> Option<Cause> {
        let is_named = |pattern: &&str| match pattern.strip_suffix('*') {
            Some(start) => self.name.starts_with(start),
            None => self.name == *pattern,
        };
        if let Some((why, _)) = ALWAYS_REFUSED.iter().find(|(_, names)| names.iter().any(is_named))
        {
            return Some(Cause::AlwaysRefused(why));
        }
        if !self.volatile || self.built_in && HARMLESS.contains(&self.name) {
            return None;
        }
        let full_name = TableName { schema: Some(self.schema.into()), name: self.name.into() };
        let allowed = allow_functions.iter().any(|entry| entry.may_be(&full_name));
        (!allowed).then_some(Cause::Volatile { built_in: self.built_in })
    }
}

impl Cause {
    fn explain(self, name: &str, form: Form) -> Error {
        let why = match self {
            Self::AlwaysRefused(why) => why,
            Self::Volatile { .. } => "is volatile, so it may have side effects",
        };
        if form == Form::Field {
            let message = format!("`.{name}` can call the function {name}(), which {why}");
            let hint = "if it is a column, name it without its table";
            return ErrorCode::NotReadOnly.because(message).with_hint(hint);
        }
        let hint = match self {
            Self::Volatile { built_in: false } => {
                "if it only reads, its owner can declare it STABLE, or dq's operator can list it \
                 in `allow_functions`"
            }
            _ => "write the query without it",
        };
        ErrorCode::NotReadOnly.because(format!("the function {name}() {why}")).with_hint(hint)
    }
}
