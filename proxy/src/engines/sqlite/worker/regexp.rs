//! The function behind `text REGEXP pattern`. SQLite has the operator, and leaves the function to
//! the program that embeds it.

use std::borrow::Cow;

use regex::bytes::Regex;
use rusqlite::Connection;
use rusqlite::functions::Context;
use rusqlite::types::ValueRef;

use super::file::PURE_FUNCTION;

pub fn add_to(database: &Connection) -> rusqlite::Result<()> {
    database.create_scalar_function("regexp", 2, PURE_FUNCTION, |call| regexp(call))
}

fn regexp(call: &Context) -> rusqlite::Result<Option<bool>> {
    let (Some(pattern), Some(text)) = (as_text(call.get_raw(0)), as_text(call.get_raw(1))) else {
        return Ok(None);
    };
    // SQLite keeps the compiled pattern for as long as the argument does not change.
    let regex = call.get_or_create_aux(0, |_| Regex::new(&String::from_utf8_lossy(&pattern)))?;
    Ok(Some(regex.is_match(&text)))
}

fn as_text(value: ValueRef<'_>) -> Option<Cow<'_, [u8]>> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(integer) => integer.to_string().into_bytes().into(),
        ValueRef::Real(real) => format!("{real:?}").into_bytes().into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
    })
}
