//! Rows as JSON objects. A value is copied from the database's text, so no digit is lost.

use std::io;

use dq_api::query::{Cell, Column, ValueKind};
use dq_common::output::is_number;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::format::unique_names;

pub struct ObjectWriter {
    /// Each column's key, as JSON and with its colon.
    fields: Vec<(String, ValueKind)>,
}

impl ObjectWriter {
    pub fn new(columns: &[Column]) -> Self {
        let keys = unique_names(columns).into_iter().map(|key| format!("{}:", Value::String(key)));
        Self { fields: keys.zip(columns.iter().map(Column::kind)).collect() }
    }

    pub fn write(&self, out: &mut Vec<u8>, row: &[Cell]) -> io::Result<()> {
        out.push(b'{');
        for (index, ((key, kind), cell)) in self.fields.iter().zip(row).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            out.extend(key.as_bytes());
            match (kind, cell.as_deref()) {
                (_, None) => out.extend(b"null"),
                (ValueKind::Boolean, Some("t" | "true" | "1")) => out.extend(b"true"),
                (ValueKind::Boolean, Some("f" | "false" | "0")) => out.extend(b"false"),
                (ValueKind::Number, Some(text)) if is_number(text) => out.extend(text.as_bytes()),
                (ValueKind::Json, Some(text)) if is_json(text) => write_compact(out, text),
                (_, Some(text)) => serde_json::to_writer(&mut *out, text)?,
            }
        }
        out.push(b'}');
        Ok(())
    }
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Drops the white space between tokens, which may hold line breaks, and changes nothing else.
fn write_compact(out: &mut Vec<u8>, json: &str) {
    let (mut in_string, mut escaped) = (false, false);
    for byte in json.bytes() {
        if in_string || !byte.is_ascii_whitespace() {
            out.push(byte);
        }
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(cells: &[(&str, &str, &str)]) -> String {
        let column = |(name, kind, _): &(&str, &str, _)| Column {
            name: (*name).into(),
            type_name: (*kind).into(),
        };
        let columns: Vec<_> = cells.iter().map(column).collect();
        let row: Vec<_> = cells.iter().map(|(.., text)| Some((*text).into())).collect();
        let mut out = Vec::new();
        ObjectWriter::new(&columns).write(&mut out, &row).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_numbered_name_never_takes_a_real_one() {
        let cells = [("a", "int", "1"), ("a", "int", "2"), ("a_2", "int", "3"), ("a", "int", "4")];
        assert_eq!(object(&cells), r#"{"a":1,"a_3":2,"a_2":3,"a_4":4}"#);
    }

    #[test]
    fn nested_json_keeps_its_strings_and_digits() {
        let nested = "{ \"a \\\" b\\\\\" :\n [1.10, 1e999] }";
        assert_eq!(object(&[("j", "json", nested)]), r#"{"j":{"a \" b\\":[1.10,1e999]}}"#);
    }

    #[test]
    fn a_cell_that_is_not_what_its_column_says_is_a_string() {
        let cells = [("j", "json", "1},{"), ("n", "int", "1,\"x\":2"), ("b", "boolean", "2")];
        assert_eq!(object(&cells), r#"{"j":"1},{","n":"1,\"x\":2","b":"2"}"#);
    }
}
