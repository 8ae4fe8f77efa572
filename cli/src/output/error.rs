//! Prints an error: its code and message, a caret under the position in the SQL, and one hint.

use std::io::{self, Write};

use dq_api::text::{escape_controls, shorten};
use dq_api::{Error, ErrorCode};
use unicode_width::UnicodeWidthStr;

/// A database's message can quote a whole cell.
const MAX_MESSAGE_BYTES: usize = 2000;
/// The characters of SQL shown on each side of the caret.
const CARET_CONTEXT_CHARS: usize = 30;

/// Prints `error`. `sql` is the statement that the error's position refers to, if there is one.
pub fn write_error(out: &mut impl Write, error: &Error, sql: Option<&str>) -> io::Result<()> {
    write!(out, "error[{}]: {}", error.code, indented(&error.message))?;
    // Only the operator can see the cause of this error, and needs the query's id to find it.
    if let (ErrorCode::Unavailable, Some(id)) = (error.code, error.query_id) {
        write!(out, " (query {id})")?;
    }
    writeln!(out)?;
    if let Some((sql, position)) = sql.zip(error.position) {
        write_caret(out, sql, position)?;
    }
    match (&error.hint, error.retry_after) {
        (Some(hint), None) => writeln!(out, "hint: {}", indented(hint)),
        (Some(hint), Some(wait)) => writeln!(out, "hint: {} (retry in {wait}s)", indented(hint)),
        (None, Some(wait)) => writeln!(out, "hint: retry in {wait}s"),
        (None, None) => Ok(()),
    }
}

/// Indents every line after the first, so that text quoted from a row cannot imitate dq's own
/// output.
fn indented(text: &str) -> String {
    shorten(text, MAX_MESSAGE_BYTES).lines().map(escape_controls).collect::<Vec<_>>().join("\n  ")
}

fn write_caret(out: &mut impl Write, sql: &str, position: u32) -> io::Result<()> {
    let sql = sql.trim_end();
    let index = usize::try_from(position.saturating_sub(1)).unwrap_or(usize::MAX);
    let offset = sql.char_indices().nth(index).map_or(sql.len(), |(offset, _)| offset);
    let (before, after) = sql.split_at(offset);
    let label = if sql.contains('\n') {
        format!("line {}: ", before.matches('\n').count() + 1)
    } else {
        String::new()
    };
    let before = before.rsplit('\n').next().unwrap_or_default().trim_start();
    let before = match before.char_indices().nth_back(CARET_CONTEXT_CHARS) {
        Some((cut, _)) if cut > 0 => format!("…{}", &before[cut..]),
        _ => before.to_owned(),
    };
    let after = after.lines().next().unwrap_or_default();
    let after = after
        .char_indices()
        .nth(CARET_CONTEXT_CHARS)
        .map_or(after.into(), |(cut, _)| shorten(after, cut));
    let shown = |text: &str| escape_controls(&text.replace('\t', " ")).into_owned();
    let before = format!("  {label}{}", shown(&before));
    writeln!(out, "{before}{}\n{}^", shown(&after), " ".repeat(before.width()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(error: &Error, sql: &str) -> String {
        let mut out = Vec::new();
        write_error(&mut out, error, Some(sql)).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn the_caret_allows_for_lines_tabs_and_wide_characters() {
        let sql = "SELECT\r\n\t'日本',\tnme\r\nFROM t";
        let error = ErrorCode::QueryError.because("no").at(sql, sql.find("nme").unwrap());
        let expected = "error[query_error]: no\n  line 2: '日本', nme\n                  ^\n";
        assert_eq!(printed(&error, sql), expected);
    }

    #[test]
    fn a_position_past_the_end_points_at_the_end() {
        let error = Error { position: Some(u32::MAX), ..ErrorCode::SyntaxError.because("no") };
        assert_eq!(
            printed(&error, "SELECT (\n"),
            "error[syntax_error]: no\n  SELECT (\n          ^\n"
        );
    }

    #[test]
    fn quoted_data_cannot_flood_or_pose_as_a_hint() {
        let error = ErrorCode::QueryError.because(format!("\nhint: \x1b{}", "x".repeat(1 << 20)));
        let printed = printed(&error, "");
        assert!(printed.starts_with("error[query_error]: \n  hint: \\u{1b}x"));
        assert!(printed.len() < 2100);
    }
}
