//! CSV as PostgreSQL's COPY writes it, and CSV that is safe to open in a spreadsheet.
//!
//! It is written here because no CSV crate distinguishes NULL from the empty string, as COPY does.

use std::io::{self, Write};

/// Without a byte order mark, Excel reads UTF-8 as the local code page.
pub const SPREADSHEET_START: &str = "\u{FEFF}";

/// Writes one row. NULL is an empty field, and the empty string is `""`.
pub fn write_csv_row<'a>(
    out: &mut impl Write,
    cells: impl IntoIterator<Item = Option<&'a str>, IntoIter: ExactSizeIterator>,
) -> io::Result<()> {
    let cells = cells.into_iter();
    let alone = cells.len() == 1;
    write_row(out, cells, "\n", |out, text| {
        // `\.` on a line of its own would end COPY's data.
        if needs_quotes(text) || (alone && text == "\\.") {
            write_quoted(out, "", text)
        } else {
            out.write_all(text.as_bytes())
        }
    })
}

/// Writes one row, with an apostrophe before any text that could be read as a formula. A file of
/// these rows must start with [`SPREADSHEET_START`].
pub fn write_spreadsheet_row<'a>(
    out: &mut impl Write,
    cells: impl IntoIterator<Item = Option<&'a str>>,
) -> io::Result<()> {
    write_row(out, cells.into_iter(), "\r\n", |out, text| {
        if could_be_formula(text) {
            write_quoted(out, "'", text)
        } else if needs_quotes(text) || text.contains([';', '\t']) {
            write_quoted(out, "", text)
        } else {
            out.write_all(text.as_bytes())
        }
    })
}

/// Whether `text` is a number as JSON spells one.
pub fn is_number(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    digits(whole)
        && (whole == "0" || !whole.starts_with('0'))
        && digits(fraction)
        && digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
}

fn write_row<'a, W: Write>(
    out: &mut W,
    cells: impl Iterator<Item = Option<&'a str>>,
    ending: &str,
    write_cell: impl Fn(&mut W, &str) -> io::Result<()>,
) -> io::Result<()> {
    for (index, cell) in cells.enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        if let Some(text) = cell {
            write_cell(out, text)?;
        }
    }
    out.write_all(ending.as_bytes())
}

fn needs_quotes(text: &str) -> bool {
    // Without an early exit, the compiler can check many bytes at once.
    let is_special = |found, byte| found | matches!(byte, b',' | b'"' | b'\n' | b'\r');
    text.bytes().fold(text.is_empty(), is_special)
}

pub(crate) fn could_be_formula(text: &str) -> bool {
    const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let visible = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    text.starts_with(['\t', '\r', '\n']) || (visible.starts_with(SIGNS) && !is_number(text))
}

fn write_quoted(out: &mut impl Write, prefix: &str, text: &str) -> io::Result<()> {
    out.write_all(b"\"")?;
    out.write_all(prefix.as_bytes())?;
    for part in text.split_inclusive('"') {
        out.write_all(part.as_bytes())?;
        if part.ends_with('"') {
            out.write_all(b"\"")?;
        }
    }
    out.write_all(b"\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_formulas_are_escaped() {
        let cells = ["=1+1", " @x", "-5", "-1.5e+10", "-2+3", "\tx", "＝a", "a=\"b\"", "a;=1"];
        let mut out = Vec::new();
        write_spreadsheet_row(&mut out, cells.map(Some)).unwrap();
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "\"'=1+1\",\"' @x\",-5,-1.5e+10,\"'-2+3\",\"'\tx\",\"'＝a\",\"a=\"\"b\"\"\",\"a;=1\"\r\n"
        );
    }

    #[test]
    fn numbers_are_what_json_takes_for_one() {
        for text in ["0", "-0.50", "1e5", "1.0E-7", "007", "1.", ".5", "+1", "-", "1e", "NaN", ""] {
            let parsed = serde_json::from_str::<serde_json::Number>(text);
            assert_eq!(is_number(text), parsed.is_ok(), "{text}");
        }
    }
}
