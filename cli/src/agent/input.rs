//! Reads the text of a file or of standard input.

use std::io::{self, Read};

use dq_api::{Error, ErrorCode, text};
use dq_common::root_cause;

/// `None` if the input is too long to be `max_bytes` of text in any encoding. The rest is not read.
pub fn read_text(
    name: &str,
    input: io::Result<impl Read>,
    max_bytes: usize,
) -> Result<Option<String>, Error> {
    let unreadable = |why| ErrorCode::BadRequest.because(format!("cannot read {name}: {why}"));
    // UTF-16 takes at most twice the bytes of UTF-8.
    let (mut bytes, too_many) = (Vec::new(), 3 * max_bytes);
    input
        .and_then(|input| input.take(too_many as u64).read_to_end(&mut bytes))
        .map_err(|error| unreadable(root_cause(&error)))?;
    let text = (bytes.len() < too_many).then(|| text::decode(&bytes));
    text.transpose().map_err(|error| unreadable(error.to_string()))
}
