//! The chain's records, from the service or from an exported file.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use dq_api::audit::{Anchor, Broken, Record, Verified, Verifier};
use dq_api::{Error, ErrorCode, text};

use crate::client::{Client, Lines, Method};
use crate::control::files;

pub async fn from_service(client: &Client, after: u64) -> Result<Lines, Error> {
    client.lines(client.request(Method::GET, "/v1/audit/events").query(&[("after", after)])).await
}

/// Verifies the records of a stream. The outer error means that the stream failed.
pub async fn verify_stream(
    mut lines: Lines,
    anchor: Anchor,
) -> Result<Result<Verified, Broken>, Error> {
    let mut verifier = Verifier::new(anchor);
    while let Some(record) = lines.next_json().await? {
        if let Err(broken) = verifier.push(&record) {
            return Ok(Err(broken));
        }
    }
    Ok(verifier.finish())
}

/// Passes each record of the file to `verifier`. The outer error means that the file is unreadable
/// or is not an export.
pub fn push_file(path: &Path, verifier: &mut Verifier) -> Result<Result<(), Broken>, Error> {
    let mut found_one = false;
    for (line, number) in open(path)?.split(b'\n').zip(1..) {
        let line = line.map_err(|cause| files::cannot_read(path, &cause))?;
        let line = line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&line).trim_ascii();
        if line.is_empty() {
            continue;
        }
        let checked = match serde_json::from_slice::<Record>(line) {
            Ok(record) => verifier.push(&record).map(drop),
            Err(_) if !found_one => {
                return Err(ErrorCode::BadRequest
                    .because(format!(
                        "{}: line {number} is not a record of the log",
                        path.display()
                    ))
                    .with_hint(
                        "only what `dqctl audit export --format jsonl` prints can be verified",
                    ));
            }
            Err(_) => {
                let problem =
                    format!("line {number} of the file, which should hold it, is damaged");
                Err(Broken { seq: verifier.head().seq.saturating_add(1), problem })
            }
        };
        if checked.is_err() {
            return Ok(checked);
        }
        found_one = true;
    }
    Ok(Ok(()))
}

/// Opens an export. PowerShell's `>` writes UTF-16, and such a file is decoded in memory.
fn open(path: &Path) -> Result<Box<dyn BufRead>, Error> {
    let unreadable = |cause| files::cannot_read(path, &cause);
    let mut input = BufReader::new(files::open_input(path)?);
    if !matches!(
        input.fill_buf().map_err(unreadable)?,
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, b'{', ..] | [b'{', 0, ..]
    ) {
        return Ok(Box::new(input));
    }
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(unreadable)?;
    let wrong = |cause| ErrorCode::BadRequest.because(format!("{}: {cause}", path.display()));
    Ok(Box::new(Cursor::new(text::decode(&bytes).map_err(wrong)?)))
}
