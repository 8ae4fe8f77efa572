//! Turns parameters, which arrive as text, into SQL values.
//!
//! The server converts text correctly for most types. The exceptions are numbers, which MariaDB may
//! compare as doubles, and the `0x…` in which dq prints bits and bytes. So dq asks the server what
//! such a parameter is compared with, and sends it as that type. Where no value is sure to find the
//! right rows, the reply gets a note.

mod placeholder;
mod probe;
mod reported;
mod value;

use std::collections::HashSet;

use self::probe::Prober;
use self::value::{Target, Value};
use super::connection::Connection;
use super::error::SessionError;
use super::field::Field;
use super::guard::{lexemes, text_literal};
use crate::query::Statement;
use crate::sql::JsonText;

const JSON_TEXT: JsonText =
    JsonText { operators: &["->>"], functions: &["JSON_EXTRACT", "JSON_UNQUOTE", "JSON_VALUE"] };

#[derive(Default)]
pub struct Bound {
    /// One for each parameter, or for each value of a list.
    pub literals: Vec<String>,
    pub notes: Vec<String>,
}

/// `fields` are the server's descriptions of the placeholders. `collate` follows each text value.
pub async fn bind(
    connection: &mut Connection,
    Statement { sql, params }: Statement<'_>,
    fields: &[Field],
    collate: &str,
) -> Result<Bound, SessionError> {
    let placeholders = placeholder::find(sql);
    if placeholders.len() != fields.len() {
        return Err(std::io::Error::other("the server and dq count different placeholders").into());
    }
    let reported = match connection.server.version.is_mariadb() {
        true => Vec::new(),
        false => reported::targets(connection, sql, fields).await?,
    };
    let (mut prober, mut bound, mut doubts) = (Prober::new(sql), Bound::default(), HashSet::new());
    let values = params.iter().zip(placeholders).enumerate().flat_map(|(index, (param, place))| {
        param.values().into_iter().map(move |value| (index, place, value))
    });
    for (index, placeholder, value) in Vec::from_iter(values) {
        let Some(text) = value else {
            bound.literals.push("NULL".into());
            continue;
        };
        let value = Value::new(text);
        let target = match reported.get(index) {
            _ if placeholder.is_converted => Target::Text,
            Some(target) => *target,
            None => prober.target(connection, placeholder, value.shape).await?,
        };
        let typed = value.typed_literal(target);
        bound.literals.push(typed.unwrap_or_else(|| text_literal(text) + collate));
        if let Some(doubt) = value.doubt(target).filter(|doubt| doubts.insert(*doubt)) {
            bound.notes.push(format!("parameter {} {doubt}", index + 1));
        }
    }
    let mut numbers = 1..;
    bound.notes.extend(JSON_TEXT.note(&lexemes(sql), params, |_| numbers.next()));
    Ok(bound)
}
