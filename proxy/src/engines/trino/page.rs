//! Splits one page of a result into its fields and its rows, as it arrives. Trino decides how large
//! a page is, so no page is ever held whole.

use bytes::{Buf, BytesMut};
use dq_api::limits::MAX_ROW_BYTES;
use reqwest::Response;

use super::error::Failure;
use crate::engines::shared::error::row_too_large;
use crate::query::RowMemory;

#[derive(Debug, PartialEq)]
pub enum Part {
    /// A member of the page's object, as `"key": value`.
    Field(BytesMut),
    /// An item of its `data`.
    Row(BytesMut),
    End,
}

pub struct Page {
    response: Response,
    splitter: Splitter,
}

impl Page {
    pub fn new(response: Response) -> Self {
        Self { response, splitter: Splitter::default() }
    }

    /// A large part leaves a reservation in `memory`.
    pub async fn next(&mut self, memory: &mut RowMemory) -> Result<Part, Failure> {
        loop {
            match self.splitter.next() {
                Some(Part::End) => {
                    // A connection is used again only if its response was read to the end.
                    let _ = self.response.chunk().await;
                    return Ok(Part::End);
                }
                Some(part) => {
                    if memory.is_reserved() {
                        // The rest moves out of the large buffer, which then goes with the part.
                        self.splitter.buffer = self.splitter.buffer[..].into();
                    }
                    return Ok(part);
                }
                None => self.receive(memory).await?,
            }
        }
    }

    async fn receive(&mut self, memory: &mut RowMemory) -> Result<(), Failure> {
        let buffer = &mut self.splitter.buffer;
        if buffer.len() > MAX_ROW_BYTES {
            return Err(row_too_large("substr(column, 1, 1000)").into());
        }
        // JSON does not say how long a row will be, so a large one counts as the largest.
        if RowMemory::is_large(buffer.len()) {
            memory.reserve(buffer, MAX_ROW_BYTES).await?;
        }
        let chunk = self.response.chunk().await?;
        buffer.extend_from_slice(&chunk.ok_or_else(|| Failure::malformed("a part of a page"))?);
        Ok(())
    }
}

/// Finds where each part ends. It leaves the parts' own syntax to the JSON parser.
#[derive(Default)]
struct Splitter {
    /// It starts with the part that is arriving.
    buffer: BytesMut,
    scanned: usize,
    depth: usize,
    is_in_string: bool,
    is_in_data: bool,
}

impl Splitter {
    /// `None` if more of the page must arrive first.
    fn next(&mut self) -> Option<Part> {
        while let Some(&byte) = self.buffer.get(self.scanned) {
            self.scanned += 1;
            let is_between_parts = self.depth == 1 + usize::from(self.is_in_data);
            match byte {
                b'"' => self.is_in_string = !self.is_in_string,
                b'\\' => self.scanned += 1,
                _ if self.is_in_string => {}
                b'{' if self.depth == 0 => self.enter(),
                b'[' if self.depth == 1 && self.is_at_data() => {
                    self.is_in_data = true;
                    self.enter();
                }
                b'{' | b'[' => self.depth += 1,
                b',' | b'}' | b']' if is_between_parts => {
                    let text = self.buffer.split_to(self.scanned - 1);
                    let is_row = self.is_in_data;
                    let is_empty = text.trim_ascii().is_empty();
                    self.scanned = 0;
                    match byte {
                        b'}' if is_empty => return Some(Part::End),
                        // The brace stays, and ends the page at the next call.
                        b'}' => {}
                        b']' if is_row => {
                            (self.depth, self.is_in_data) = (1, false);
                            self.buffer.advance(1);
                        }
                        _ => self.buffer.advance(1),
                    }
                    if !is_empty {
                        return Some(if is_row { Part::Row(text) } else { Part::Field(text) });
                    }
                }
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        None
    }

    /// Drops what has been scanned, which ends in the bracket of the page or of its rows.
    fn enter(&mut self) {
        self.buffer.advance(std::mem::take(&mut self.scanned));
        self.depth += 1;
    }

    fn is_at_data(&self) -> bool {
        self.buffer.trim_ascii_start().starts_with(br#""data""#)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_splits_alike_wherever_its_chunks_end() {
        let page =
            r#" {"a":"\\", "data" : [[1,"],\"["] ,[{"data":[2]}]],"b":[{}],"data":[],"c":1}"#;
        let expected = [
            Part::Field(r#""a":"\\""#.into()),
            Part::Row(r#"[1,"],\"["] "#.into()),
            Part::Row(r#"[{"data":[2]}]"#.into()),
            Part::Field(r#""b":[{}]"#.into()),
            Part::Field(r#""c":1"#.into()),
            Part::End,
        ];
        for size in 1..=page.len() {
            let (mut splitter, mut chunks) = (Splitter::default(), page.as_bytes().chunks(size));
            let mut parts = Vec::new();
            while parts.last() != Some(&Part::End) {
                match splitter.next() {
                    Some(part) => parts.push(part),
                    None => splitter.buffer.extend_from_slice(chunks.next().unwrap()),
                }
            }
            assert_eq!(parts, expected, "{size}");
        }
    }
}
