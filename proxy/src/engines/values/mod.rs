//! `dq schema --values`: what each column of a table holds, from a bounded sample.
//!
//! A listing gives the caller the SQL of each table's sample, which its engine writes with
//! [`SampleQuery`]. The caller sends that back as a query, so it is vetted, logged and limited as any
//! other is. Only the reply differs: [`summarize`] turns the rows into a few values for each column.

mod column;
mod json_keys;
mod literal;
mod sample;

use std::time::Duration;

use dq_api::Error;
use dq_api::values::ColumnValues;
use tokio::time::{Instant, timeout_at};

use self::column::Tally;
pub(super) use self::literal::{Literal, needs_escape, quoted};
pub(super) use self::sample::{
    CELL_CHARS, KEYS_MARK, Key, LARGE_MARK, SAMPLE_COMMENT, SampleQuery,
};
use crate::query::{Row, RowMemory, RowSource};

/// A summary reads no more than this, whatever the SQL asks for.
pub const MAX_SAMPLE_ROWS: u64 = 10_000;
const MAX_CELLS: u64 = 200_000;
const MAX_BYTES: usize = 16 << 20;
/// Counted from the first row. Rows with huge values are slow to produce, however little is sent.
const MAX_READ_TIME: Duration = Duration::from_millis(800);

pub struct Summary {
    pub rows: u64,
    pub truncated: bool,
    pub columns: Vec<ColumnValues>,
}

impl Summary {
    /// The number of rows that would hold these values, which is what the caller is charged.
    pub fn rows_shown(&self) -> usize {
        let shown = |it: &ColumnValues| it.common.len() + it.range.as_ref().map_or(0, Vec::len);
        self.columns.iter().map(shown).max().unwrap_or_default().min(self.rows as usize)
    }
}

fn max_rows_of(columns: usize) -> u64 {
    (MAX_CELLS / columns.max(1) as u64).clamp(1, MAX_SAMPLE_ROWS)
}

/// Lists at most `max_values` common values of each column.
pub(super) async fn summarize(
    mut source: Box<dyn RowSource>,
    literal: Literal,
    max_values: usize,
) -> Result<Summary, Error> {
    let mut tallies: Vec<_> = source.columns().iter().map(Tally::new).collect();
    let (mut row, mut rows, mut bytes) = (Row::default(), 0, 0);
    let mut has_row = source.read(&mut row).await?;
    let stop_at = Instant::now() + MAX_READ_TIME;
    while has_row && rows < max_rows_of(tallies.len()) && bytes < MAX_BYTES {
        let mut add = || tallies.iter_mut().zip(row.cells()).for_each(|(it, cell)| it.add(cell));
        // Finding the keys of a large JSON value takes long enough to hold up other callers.
        if RowMemory::is_large(row.size()) {
            tokio::task::block_in_place(add);
        } else {
            add();
        }
        (rows, bytes) = (rows + 1, bytes + row.size());
        row.clear();
        let Ok(read) = timeout_at(stop_at, source.read(&mut row)).await else { break };
        has_row = read?;
    }
    let columns = tallies.into_iter().map(|it| it.finish(rows, literal, max_values)).collect();
    Ok(Summary { rows, truncated: has_row, columns })
}
