//! The one loop that moves rows from an engine into a reply or an export.

use dq_api::limits::MAX_REPLY_BYTES;
use dq_api::{Error, ErrorCode};

use super::body::Body;
use crate::query::{Row, RowSource};

/// Space that a reply keeps for the notes and totals that follow its last row.
const TAIL_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The items of a JSON array. The whole body is limited to [`MAX_REPLY_BYTES`].
    Array,
    /// One line for each row. Each line is limited to [`MAX_REPLY_BYTES`].
    Lines,
}

/// Writes up to `max_rows` rows. Returns true if the result has more than were written.
pub async fn write_rows(
    source: &mut dyn RowSource,
    max_rows: u64,
    layout: Layout,
    body: &mut Body<'_>,
) -> Result<bool, Error> {
    let mut row = Row::default();
    while source.read_buffered(&mut row) || source.read(&mut row).await? {
        if body.rows() == max_rows {
            return Ok(true);
        }
        let has_comma = layout == Layout::Array && body.rows() > 0;
        if has_comma {
            body.push_raw(",");
        }
        let max_bytes = match layout {
            Layout::Array => (MAX_REPLY_BYTES - TAIL_BYTES).saturating_sub(body.bytes()),
            Layout::Lines => MAX_REPLY_BYTES - 1,
        };
        match body.push_plain_row(&row, max_bytes) || body.push_json(&row, max_bytes).await? {
            true => body.count_row(),
            false if has_comma => {
                body.pop();
                return Ok(true);
            }
            false => return Err(row_too_large()),
        }
        if layout == Layout::Lines {
            body.push_raw("\n");
        }
        // The row's memory is freed first, because a caller who reads slowly makes the flush wait.
        row.clear();
        // Unlike `flush_if_full`, this makes no future for most rows.
        if body.is_full() {
            body.flush().await?;
        }
    }
    Ok(false)
}

fn row_too_large() -> Error {
    ErrorCode::TooLarge
        .because(format!("one row is over {} MiB as JSON", MAX_REPLY_BYTES >> 20))
        .with_hint("select fewer columns, or a substring of the long one")
}
