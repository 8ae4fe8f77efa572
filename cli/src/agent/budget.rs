//! Shortens output so that it fits a model's context window.

use std::{fmt, io};

use dq_api::query::{Cell, Column};
use dq_api::text::prefix;

use super::format::Format;

pub const DEFAULT_ROWS: u64 = 100;
const DEFAULT_BYTES: usize = 16 << 10;
/// The part of the budget that is reserved for notices when output is cut.
const NOTICE_BYTES: usize = 300;
/// Rows are dropped before a cell gets shorter than this.
const USEFUL_CELL_BYTES: usize = 100;
/// The shortest that a cell gets, if not even one row would fit otherwise. Numbers and dates stay
/// whole at this length.
const MIN_CELL_BYTES: usize = 24;

/// The bytes that a command may print.
#[derive(Clone, Copy)]
pub struct Budget(usize);

/// As much of a result as fits.
pub struct Fitted {
    pub output: Vec<u8>,
    pub rows: usize,
    pub shortened_cells: usize,
}

impl Budget {
    pub fn new(full: bool) -> Self {
        Self(if full { usize::MAX } else { DEFAULT_BYTES })
    }

    /// Scales the budget up when the caller asks for more rows than the default.
    pub fn for_rows(self, rows: u64) -> Self {
        let rows = usize::try_from(rows.max(DEFAULT_ROWS)).unwrap_or(usize::MAX);
        Self(self.0.saturating_mul(rows) / DEFAULT_ROWS as usize)
    }

    pub fn fits(self, output: impl AsRef<[u8]>) -> bool {
        output.as_ref().len() <= self.0
    }

    /// The budget that remains after reserving room for a notice.
    pub fn minus_notice(self) -> Self {
        Self(self.0.saturating_sub(NOTICE_BYTES))
    }

    /// A quarter of the budget, in bytes.
    pub fn quarter(self) -> usize {
        self.0 / 4
    }

    /// Cuts `text` to fit. It keeps whole lines, unless that would waste most of the budget.
    pub fn truncate(self, text: String) -> String {
        if self.fits(&text) {
            return text;
        }
        let start = prefix(&text, self.minus_notice().0);
        match start.rfind('\n').filter(|end| *end > start.len() / 2) {
            Some(end) => start[..=end].to_owned(),
            None => format!("{start}…\n"),
        }
    }

    /// Shortens the longest cells, and then drops rows. Returns `None` if not even one row fits.
    pub fn fit(
        self,
        format: Format,
        columns: &[Column],
        rows: &[Vec<Cell>],
    ) -> io::Result<Option<Fitted>> {
        let room = self.minus_notice();
        let attempt = |count: usize, cell_bytes: usize| {
            let (rows, shortened_cells) = shorten(rows.iter().take(count), cell_bytes);
            let output = format.render(columns, &rows)?;
            Ok(room.fits(&output).then_some(Fitted { output, rows: rows.len(), shortened_cells }))
        };
        let Some(most) = largest(1, rows.len(), |count| attempt(count, USEFUL_CELL_BYTES))? else {
            return largest(MIN_CELL_BYTES, USEFUL_CELL_BYTES, |bytes| attempt(1, bytes));
        };
        largest(USEFUL_CELL_BYTES, room.0, |bytes| attempt(most.rows, bytes))
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} KiB", self.0 >> 10)
    }
}

/// Finds, by binary search, the largest number from `low` (at least 1) to `high` for which
/// `attempt` succeeds, and returns its result.
fn largest(
    mut low: usize,
    mut high: usize,
    attempt: impl Fn(usize) -> io::Result<Option<Fitted>>,
) -> io::Result<Option<Fitted>> {
    let mut best = None;
    while low <= high {
        let middle = low.midpoint(high);
        match attempt(middle)? {
            Some(fitted) => (best, low) = (Some(fitted), middle + 1),
            None => high = middle - 1,
        }
    }
    Ok(best)
}

/// Shortens each cell to about `cell_bytes`. Returns the rows and the number of cells that were
/// shortened.
fn shorten<'a>(
    rows: impl Iterator<Item = &'a Vec<Cell>>,
    cell_bytes: usize,
) -> (Vec<Vec<Cell>>, usize) {
    let mut changed = 0;
    let mut shorten = |text: &str| {
        let start = prefix(text, cell_bytes);
        let left = text.len() - start.len();
        let mark = if left == 0 { String::new() } else { format!("…[+{left} bytes]") };
        if left <= mark.len() {
            return text.to_owned();
        }
        changed += 1;
        format!("{start}{mark}")
    };
    let rows = rows.map(|row| row.iter().map(|cell| cell.as_deref().map(&mut shorten)).collect());
    (rows.collect(), changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(format: Format, width: usize, rows: usize, cell: &str) -> Option<Fitted> {
        let column = |index| Column { name: format!("c{index}"), type_name: "text".into() };
        let columns: Vec<_> = (0..width).map(column).collect();
        let rows = vec![vec![Some(cell.to_owned()); width]; rows];
        Budget::new(false).fit(format, &columns, &rows).unwrap()
    }

    #[test]
    fn every_shape_of_result_fits_and_fills_the_budget() {
        for format in [Format::Csv, Format::Table, Format::Spreadsheet] {
            for (width, rows, cell) in [(1, 1, "é"), (1, 100, "\""), (9, 20, "\x1b"), (100, 2, "x")]
            {
                let fitted = fit(format, width, rows, &cell.repeat(20_000)).unwrap();
                let size = String::from_utf8(fitted.output).unwrap().len();
                assert!(
                    (DEFAULT_BYTES / 2..=DEFAULT_BYTES).contains(&size),
                    "{width}x{rows}: {size}"
                );
                assert_eq!(fitted.shortened_cells, width * fitted.rows);
            }
        }
    }

    #[test]
    fn short_cells_stay_whole_and_rows_are_dropped() {
        let fitted = fit(Format::Csv, 10, 100, &"x".repeat(99)).unwrap();
        assert_eq!((fitted.rows, fitted.shortened_cells), (16, 0));
    }

    #[test]
    fn a_row_that_cannot_fit_gives_nothing() {
        assert!(fit(Format::Csv, 1600, 1, "1234567890").is_none());
    }
}
