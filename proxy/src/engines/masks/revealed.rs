//! Collects revealed values, within a limit on their size.

use std::collections::BTreeMap;

use dq_api::limits::MAX_REPLY_BYTES;
use dq_api::masks::Pseudonym;
use dq_api::{Error, ErrorCode};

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
