//! Which functions a query may call, decided from a snapshot of `pg_proc`.
//!
//! The guard does not know the types of arguments. So a call is refused if it could resolve to an
//! unsafe function, going by its name, its schema and its number of arguments.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use dq_api::text::prefix;
use dq_api::{Error, ErrorCode, TableName};

use super::calls::{Call, Form};
use super::known_functions::{HARMLESS, HARMLESS_IN_EXTENSIONS, why_always_refused};
use super::names::MAX_NAME_BYTES;
use crate::sql::outline::Outline;

const SYSTEM_SCHEMA: &str = "pg_catalog";

/// One entry of `pg_proc`.
pub struct Function<'a> {
    pub schema: &'a str,
    pub name: &'a str,
    /// This is false for a function that SQL cannot call, such as a sampling method.
    pub is_volatile: bool,
    /// It is written in C, so only a superuser can have created it.
    pub is_compiled: bool,
    pub extension: Option<&'a str>,
    /// The role has USAGE on the schema.
    pub is_usable: bool,
    /// The schema is usable and on the role's search path.
    pub is_on_path: bool,
    pub argument_counts: RangeInclusive<usize>,
}

/// The overloads of each name.
#[derive(Debug, Default)]
pub struct Functions(HashMap<String, Vec<Overload>>);

#[derive(Debug, PartialEq)]
struct Overload {
    schema: String,
    is_usable: bool,
    is_on_path: bool,
    argument_counts: RangeInclusive<usize>,
    unsafe_cause: Option<Cause>,
    is_opaque: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Cause {
    AlwaysRefused(&'static str),
    Volatile(Origin),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Origin {
    System,
    Extension,
    User,
}

impl Functions {
    pub fn add(&mut self, function: &Function, allow_functions: &[TableName]) {
        let overload = Overload {
            schema: function.schema.into(),
            is_usable: function.is_usable,
            is_on_path: function.is_on_path,
            argument_counts: function.argument_counts.clone(),
            unsafe_cause: function.unsafe_cause(allow_functions),
            is_opaque: function.is_opaque(),
        };
        let overloads = self.0.entry(prefix(function.name, MAX_NAME_BYTES).into()).or_default();
        // Overloads that differ only in their types look the same here, and often come together.
        if overloads.last() != Some(&overload) {
            overloads.push(overload);
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn overloads(&self, name: &str) -> impl Iterator<Item = &Overload> + Clone {
        // In a single-byte encoding the server folds the case of letters beyond ASCII too.
        let folded = (!name.is_ascii()).then(|| name.to_lowercase());
        [self.0.get(name), folded.and_then(|name| self.0.get(&name))]
            .into_iter()
            .flatten()
            .flatten()
    }

    /// Notes what the call may read besides its arguments.
    pub(super) fn add_to_outline(&self, call: &Call, outline: &mut Arc<Outline>) {
        for overload in self.overloads(&call.name).filter(|it| it.may_receive(call)) {
            if overload.is_opaque {
                Arc::make_mut(outline).calls_opaque_function = true;
            }
            if call.form == Form::Field {
                Arc::make_mut(outline).row_functions.insert(call.name.clone());
            }
        }
    }

    pub(super) fn refusal(&self, call: &Call) -> Option<Error> {
        let name = call.name.as_str();
        let overloads = self.overloads(name);
        let mut candidates = overloads.clone().filter(|it| it.may_receive(call)).peekable();
        let cause = if candidates.peek().is_none() && call.needs_a_function() {
            // The call can succeed only if the snapshot is out of date, so every overload counts.
            overloads.clone().find_map(|overload| overload.unsafe_cause)
        } else {
            candidates.find_map(|overload| overload.unsafe_cause)
        };
        Some(cause?.explain(name, call.form))
    }
}

impl Overload {
    fn may_receive(&self, call: &Call) -> bool {
        let is_in_scope = match &call.schema {
            None => self.is_on_path,
            // How the server folds and shortens a name beyond ASCII depends on its encoding.
            Some(schema) => self.is_usable && (*schema == self.schema || !schema.is_ascii()),
        };
        is_in_scope
            && match call.form {
                Form::Plain { arguments } => self.argument_counts.contains(&arguments),
                Form::Field => self.argument_counts.contains(&1),
                Form::Keyword => true,
            }
    }
}

impl Function<'_> {
    fn unsafe_cause(&self, allow_functions: &[TableName]) -> Option<Cause> {
        if let Some(why) = why_always_refused(self.name) {
            return Some(Cause::AlwaysRefused(why));
        }
        if !self.is_volatile || self.is_known_to_be_harmless() {
            return None;
        }
        let full_name =
            TableName { catalog: None, schema: Some(self.schema.into()), name: self.name.into() };
        let is_allowed = allow_functions.iter().any(|entry| entry.may_be(&full_name));
        (!is_allowed).then(|| Cause::Volatile(self.origin()))
    }

    /// Whether it may read tables. The server's and the extensions' functions that do are volatile.
    fn is_opaque(&self) -> bool {
        let is_users = self.schema != SYSTEM_SCHEMA && self.extension.is_none();
        is_users || self.is_volatile && !self.is_known_to_be_harmless()
    }

    /// A user's own function is not harmless for having the name of one that is.
    fn is_known_to_be_harmless(&self) -> bool {
        let is_listed = |(extension, names): &(&str, &[&str])| {
            names.contains(&self.name) && (self.is_compiled || self.extension == Some(extension))
        };
        HARMLESS.contains(&self.name) && self.origin() != Origin::User
            || HARMLESS_IN_EXTENSIONS.iter().any(is_listed)
    }

    fn origin(&self) -> Origin {
        if self.schema == SYSTEM_SCHEMA {
            Origin::System
        } else if self.is_compiled || self.extension.is_some() {
            Origin::Extension
        } else {
            Origin::User
        }
    }
}

impl Cause {
    fn explain(self, name: &str, form: Form) -> Error {
        let why = match self {
            Self::AlwaysRefused(why) => why,
            Self::Volatile(_) => "is volatile, so it may have side effects",
        };
        if form == Form::Field {
            let message = format!("`.{name}` can call the function {name}(), which {why}");
            let hint = "if it is a column, name it without its table";
            return ErrorCode::NotReadOnly.because(message).with_hint(hint);
        }
        let hint = match self {
            Self::Volatile(Origin::User) => {
                "if it only reads, its owner can declare it STABLE, or dq's operator can list it \
                 in `allow_functions`"
            }
            Self::Volatile(Origin::Extension) => {
                "write the query without it; if it only reads, dq's operator can list it in \
                 `allow_functions`"
            }
            _ => "write the query without it",
        };
        ErrorCode::NotReadOnly.because(format!("the function {name}() {why}")).with_hint(hint)
    }
}
