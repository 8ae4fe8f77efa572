//! Rows in aligned columns, for a person at a terminal.

use std::borrow::Cow;
use std::io::{self, Write};

use dq_api::query::Cell;
use dq_api::text::escape_controls;
use dq_common::output::is_number;
use unicode_width::UnicodeWidthStr;

/// A wider cell overflows its column, so that the other rows are not padded to match it.
const MAX_COLUMN_WIDTH: usize = 200;
const GAP: usize = 2;

#[derive(Clone, Copy)]
struct Layout {
    width: usize,
    align_right: bool,
}

/// Prints a table. `None` is shown as `NULL`, control characters are escaped, and numbers are
/// aligned to the right.
pub fn write_table(
    out: &mut impl Write,
    header: &[impl AsRef<str>],
    rows: &[Vec<Cell>],
) -> io::Result<()> {
    let names = || header.iter().map(|name| escape_controls(name.as_ref()));
    let layout_of = |(index, name): (usize, Cow<'_, str>)| {
        let cells = || rows.iter().filter_map(|row| row.get(index));
        let widest = cells().map(|cell| shown(cell).width()).fold(name.width(), usize::max);
        let mut values = cells().flatten().filter(|text| !text.is_empty()).peekable();
        let align_right = values.peek().is_some() && values.all(|text| is_number(text));
        Layout { width: widest.min(MAX_COLUMN_WIDTH), align_right }
    };
    let layouts: Vec<Layout> = names().enumerate().map(layout_of).collect();
    write_line(out, &layouts, names())?;
    write_line(out, &layouts, layouts.iter().map(|layout| "-".repeat(layout.width).into()))?;
    rows.iter().try_for_each(|row| write_line(out, &layouts, row.iter().map(shown)))
}

fn shown(cell: &Cell) -> Cow<'_, str> {
    escape_controls(cell.as_deref().unwrap_or("NULL"))
}

fn write_line<'a>(
    out: &mut impl Write,
    layouts: &[Layout],
    cells: impl Iterator<Item = Cow<'a, str>>,
) -> io::Result<()> {
    // Spaces are written only when text follows them, so that no line ends in padding.
    let mut pending_spaces = 0;
    for (layout, text) in layouts.iter().zip(cells) {
        let padding = layout.width.saturating_sub(text.width());
        let (before, after) = if layout.align_right { (padding, 0) } else { (0, padding) };
        pending_spaces += before;
        if !text.is_empty() {
            write!(out, "{}{text}", " ".repeat(std::mem::take(&mut pending_spaces)))?;
        }
        pending_spaces += after + GAP;
    }
    writeln!(out)
}
