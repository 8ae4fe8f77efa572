//! The result of a query: its columns, and its rows as text.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::BytesMut;
use dq_api::query::LogicalType;
use dq_api::{Error, ErrorCode};
use serde::Serialize;

use super::{MemoryShare, Reservation};

/// A row of up to this size needs no reservation: the number of running queries bounds those.
const LARGE_ROW_BYTES: usize = 256 << 10;
const MEMORY_TIMEOUT: Duration = Duration::from_secs(10);

/// It serializes as a `dq_api::query::Column`.
#[derive(Debug, Clone, Serialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(skip)]
    pub logical_type: LogicalType,
}

/// A running query. Dropping it stops the query in the database.
#[async_trait]
pub trait RowSource: Send {
    /// The same query on the same data gives the same columns, however fast its rows arrive.
    fn columns(&self) -> &[Column];

    /// Reads the next row into the empty `row`. Returns false once the statement has succeeded.
    /// It is not called again after that, or after an error.
    async fn read(&mut self, row: &mut Row) -> Result<bool, Error>;

    /// Reads the next row into the empty `row` if it has already arrived, and returns whether it did.
    /// This spares most rows of a large result the cost of a future.
    fn read_buffered(&mut self, _row: &mut Row) -> bool {
        false
    }

    /// What the caller should know about the result, such as a guess that dq had to make about a
    /// parameter. It is asked for after the last row that the caller receives.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Reserves memory for the large rows that one connection or process reads.
#[derive(Debug, Default)]
pub struct RowMemory {
    /// `None` while dq reads the answer to a statement of its own, which no caller pays for.
    share: Option<MemoryShare>,
    /// For the row that is being read.
    reservation: Option<Reservation>,
}

impl RowMemory {
    pub fn is_large(row_bytes: usize) -> bool {
        row_bytes > LARGE_ROW_BYTES
    }

    pub fn charged_to(share: Option<&MemoryShare>) -> Self {
        Self { share: share.cloned(), reservation: None }
    }

    /// If the row of `row_bytes` that is arriving in `buffer` is large, reserves memory for it and
    /// enlarges the buffer. It is cancel-safe, and does nothing the second time for one row.
    pub async fn reserve(&mut self, buffer: &mut BytesMut, row_bytes: usize) -> Result<(), Error> {
        let needs_memory = Self::is_large(row_bytes) && self.reservation.is_none();
        let Some(share) = self.share.as_ref().filter(|_| needs_memory) else { return Ok(()) };
        let reserved = tokio::time::timeout(MEMORY_TIMEOUT, share.reserve(row_bytes)).await;
        self.reservation = Some(reserved.map_err(|_| {
            ErrorCode::Busy
                .because("dq is reading too many large rows at once")
                .with_hint("try again, or select less of each row")
        })?);
        buffer.reserve(row_bytes);
        Ok(())
    }

    pub fn is_reserved(&self) -> bool {
        self.reservation.is_some()
    }

    /// The reservation for the row that has now arrived, if that row is large.
    pub fn take(&mut self) -> Option<Reservation> {
        self.reservation.take()
    }
}

/// One row. Its buffer is used again for the next row.
#[derive(Debug, Default)]
pub struct Row {
    text: String,
    cells: Vec<Option<Range<usize>>>,
    reservation: Option<Reservation>,
}

impl Row {
    /// Also frees the memory of a large row.
    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
        if let Some(_released_after_the_buffer) = self.reservation.take() {
            self.text = String::new();
        }
    }

    /// Keeps a large row's reservation until the row is cleared.
    pub fn hold(&mut self, reservation: Option<Reservation>) {
        let bytes = reservation.as_ref().map_or(0, Reservation::bytes);
        self.text.reserve_exact(bytes);
        self.reservation = reservation;
    }

    pub fn push(&mut self, cell: Option<&str>) {
        self.cells.push(cell.map(|cell| {
            let start = self.text.len();
            self.text.push_str(cell);
            start..self.text.len()
        }));
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.cells.iter().map(|cell| self.text.get(cell.clone()?))
    }

    /// The total length of its cells, in bytes.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    /// Appends the row as JSON if it is not large and needs no escapes, and returns whether it did.
    /// Most rows are like that, and copying them is cheaper than serializing them.
    pub fn append_if_plain(&self, json: &mut Vec<u8>) -> bool {
        // Without an early exit, the compiler can check many bytes at once.
        let needs_escape = |found, byte| found | matches!(byte, ..b' ' | b'"' | b'\\');
        if RowMemory::is_large(self.size()) || self.text.bytes().fold(false, needs_escape) {
            return false;
        }
        json.push(b'[');
        for (index, cell) in self.cells().enumerate() {
            json.extend((index > 0).then_some(b','));
            match cell {
                Some(text) => {
                    json.push(b'"');
                    json.extend_from_slice(text.as_bytes());
                    json.push(b'"');
                }
                None => json.extend_from_slice(b"null"),
            }
        }
        json.push(b']');
        true
    }
}

impl Serialize for Row {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.cells())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_row_is_written_as_it_would_be_serialized() {
        let mut plain_rows = 0;
        for character in ('\0'..='\u{FF}').chain(['\u{2028}', '😀']) {
            let (mut row, mut json) = (Row::default(), Vec::new());
            [Some(&*format!("a{character}")), None, Some("")]
                .into_iter()
                .for_each(|it| row.push(it));
            let is_plain = row.append_if_plain(&mut json);
            assert_eq!(json, if is_plain { serde_json::to_vec(&row).unwrap() } else { Vec::new() });
            plain_rows += usize::from(is_plain);
        }
        assert_eq!(plain_rows, 258 - 34);
    }
}
