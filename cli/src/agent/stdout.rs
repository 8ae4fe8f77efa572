//! Writes to standard output: exactly for a program, and with control characters escaped for a
//! terminal.

use std::io::{self, IsTerminal, Write};

use dq_api::text::escape_controls;

/// Prints `bytes`, which must not end in the middle of a character.
pub fn print(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if out.is_terminal() {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let lines: Vec<_> = text.split('\n').map(escape_controls).collect();
        out.write_all(lines.join("\n").as_bytes())?;
    } else {
        out.write_all(bytes)?;
    }
    out.flush()
}

pub fn json_line(value: &impl serde::Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)? + "\n")
}
