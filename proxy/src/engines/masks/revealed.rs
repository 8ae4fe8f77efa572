//! The parts of a reveal that servers share: collecting the values within a limit, and the errors.

use std::collections::BTreeMap;

use dq_api::limits::MAX_REPLY_BYTES;
use dq_api::masks::Pseudonym;
use dq_api::{Error, ErrorCode};

use super::RUN_SCRIPT;
use crate::engines::shared::error::unavailable;
use crate::query::Row;

#[derive(Default)]
pub struct Revealed {
    pub values: BTreeMap<Pseudonym, String>,
    bytes: usize,
}

impl Revealed {
    /// Adds a row that holds a pseudonym and its value.
    pub fn add(&mut self, row: &Row) -> Result<(), Error> {
        self.bytes += row.size();
        if self.bytes > MAX_REPLY_BYTES {
            let message = format!("the values are over {} MiB", MAX_REPLY_BYTES >> 20);
            return Err(ErrorCode::TooLarge.because(message).with_hint("reveal fewer at a time"));
        }
        let mut cells = row.cells().flatten();
        let pseudonym = cells.next().and_then(|text| text.parse().ok());
        self.values.extend(pseudonym.zip(cells.next().map(String::from)));
        Ok(())
    }
}

pub fn no_reveal_login() -> Error {
    ErrorCode::Forbidden.because("the source has no [reveal]")
}

pub fn not_set_up() -> Error {
    ErrorCode::Forbidden
        .because("the database is not set up to reveal this source's pseudonyms")
        .with_hint(RUN_SCRIPT)
}

pub fn key_is_missing() -> Error {
    unavailable("the key of the pseudonyms is missing")
}
