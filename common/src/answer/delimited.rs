//! CSV, with commas, semicolons or tabs. Only the cells that get a value are written anew.

use super::Rewriter;
use super::scan::{has_pseudonym, is_pseudonym};
use crate::output::could_be_formula;

/// In a tie, the last one wins.
const DELIMITERS: [char; 3] = [';', '\t', ','];
/// The delimiter and the format are chosen from this many rows.
const SAMPLE_ROWS: usize = 200;

#[derive(Clone, Copy)]
struct Cell<'a> {
    /// As it is written, with its quotes.
    raw: &'a str,
    is_quoted: bool,
    /// The delimiter or line break that follows it.
    end: &'a str,
}

pub fn rewrite(rewriter: &mut Rewriter<'_, '_>, text: &str) -> String {
    let (delimiter, mut out) = (delimiter(text), String::with_capacity(text.len()));
    for cell in cells(text, delimiter) {
        let old = cell.content();
        let new = rewriter.replace(&old, |_, value| value.into());
        let is_formula = !rewriter.keep_formulas && could_be_formula(&new);
        // A spreadsheet may split at a semicolon, a comma or a tab, whichever the file uses.
        let splits = |it: char| it == '\t' || (delimiter != '\t' && DELIMITERS.contains(&it));
        let needs_quotes = new.is_empty() || new.contains(|it| splits(it) || "\"\r\n".contains(it));
        if new == old {
            out += cell.raw;
        } else if cell.is_quoted || is_formula || needs_quotes {
            out.extend(["\"", if is_formula { "'" } else { "" }, &new.replace('"', "\"\""), "\""]);
        } else {
            out += &new;
        }
        out += cell.end;
    }
    out
}

/// Whether the first line names columns, and every other line has that many cells.
pub fn has_header_and_rows(text: &str) -> bool {
    let rows = sample(text, delimiter(text));
    let Some((header, rows)) = rows.split_first() else { return false };
    let is_name = |cell: &Cell<'_>| {
        let is_markup = cell.raw.starts_with(['|', '`']) || cell.raw.starts_with("# ");
        !(has_pseudonym(cell.raw) || is_markup || cell.raw.ends_with(['.', ':', '!']))
    };
    let cells = || rows.iter().flatten();
    // Sentences have commas too, but a space follows those.
    let is_no_prose = match header.len() {
        1 => cells().all(|it| it.is_quoted || is_pseudonym(it.raw) || !has_pseudonym(it.raw)),
        _ => !header.iter().any(Cell::starts_with_space) || cells().any(Cell::is_pseudonym),
    };
    let is_even = rows.iter().all(|row| row.len() == header.len());
    let is_fenced = cells().any(Cell::is_fence);
    !rows.is_empty() && is_even && header.iter().all(is_name) && is_no_prose && !is_fenced
}

/// Whether each line with a pseudonym is a row, as in a file with a title or with no header.
pub fn has_rows(text: &str) -> bool {
    let mut rows = sample(text, delimiter(text));
    let is_fenced = rows.iter().flatten().any(Cell::is_fence);
    rows.retain(|row| row.iter().any(|cell| has_pseudonym(cell.raw)));
    let is_prose = |row: &[Cell<'_>]| {
        let is_item = |cell: &Cell<'_>| ["|", "- ", "* "].iter().any(|it| cell.raw.starts_with(it));
        row.first().is_some_and(is_item) || row.iter().skip(1).all(Cell::starts_with_space)
    };
    !is_fenced
        && rows.iter().flatten().any(Cell::is_pseudonym)
        && !rows.iter().any(|row| is_prose(row))
}

/// The one that leaves the most pseudonyms in cells of their own, or else makes the most columns.
fn delimiter(text: &str) -> char {
    let fit = |delimiter: &char| {
        let rows = sample(text, *delimiter);
        let alone = rows.iter().flatten().filter(|cell| cell.is_pseudonym()).count();
        (alone, rows.first().map(Vec::len))
    };
    DELIMITERS.into_iter().max_by_key(fit).unwrap_or(',')
}

/// The first rows that are not blank.
fn sample(text: &str, delimiter: char) -> Vec<Vec<Cell<'_>>> {
    const MAX_CELLS: usize = 100_000;
    let (mut rows, mut row) = (Vec::new(), Vec::new());
    for cell in cells(text, delimiter).take(MAX_CELLS) {
        let ends_row = !cell.end.starts_with(delimiter);
        if !(ends_row && row.is_empty() && cell.raw.trim().is_empty()) {
            row.push(cell);
            rows.extend(ends_row.then(|| std::mem::take(&mut row)));
        }
        if rows.len() == SAMPLE_ROWS {
            break;
        }
    }
    rows
}

/// A quote that does not enclose a whole cell is an ordinary character.
fn cells(text: &str, delimiter: char) -> impl Iterator<Item = Cell<'_>> {
    let (ends, mut remaining) = ([delimiter, '\r', '\n'], Some(text));
    std::iter::from_fn(move || {
        let rest = remaining?;
        let is_end = |at: &usize| *at == rest.len() || rest[*at..].starts_with(ends);
        let quoted = quoted_length(rest).filter(is_end);
        let (raw, rest) = rest.split_at(quoted.or_else(|| rest.find(ends)).unwrap_or(rest.len()));
        let (end, rest) =
            rest.split_at(if rest.starts_with("\r\n") { 2 } else { rest.len().min(1) });
        remaining = (!end.is_empty()).then_some(rest);
        Some(Cell { raw, is_quoted: quoted.is_some(), end })
    })
}

fn quoted_length(text: &str) -> Option<usize> {
    let mut rest = text.strip_prefix('"')?;
    loop {
        rest = rest.split_once('"')?.1;
        match rest.strip_prefix('"') {
            Some(after_pair) => rest = after_pair,
            None => return Some(text.len() - rest.len()),
        }
    }
}

impl Cell<'_> {
    fn content(&self) -> String {
        match self.is_quoted {
            true => self.raw[1..self.raw.len() - 1].replace("\"\"", "\""),
            false => self.raw.into(),
        }
    }

    fn is_pseudonym(&self) -> bool {
        is_pseudonym(self.raw.trim_matches([' ', '"']))
    }

    fn is_fence(&self) -> bool {
        self.raw.starts_with("```") || self.raw.starts_with("~~~")
    }

    fn starts_with_space(&self) -> bool {
        self.raw.starts_with(' ')
    }
}
