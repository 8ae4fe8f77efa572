//! The routes that read data.

use std::fmt;
use std::time::Duration;

use dq_api::query::{Cell, ExplainReply, ExportEnd, ExportHead, QueryReply, QueryRequest};
use dq_api::schema::{SchemaReply, SchemaRequest};
use dq_api::values::ValuesReply;
use dq_api::whoami::Whoami;
use dq_api::{Error, ErrorCode};
use reqwest::RequestBuilder;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, SeqAccess, Visitor};

use super::{Client, Lines, Method, reply};

/// Added to a query's own timeout, to allow for its wait in the proxy's queue and for the audit
/// log's commit.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(20);
/// The buffers of a larger row are not reused. Otherwise each column would keep the memory of its
/// largest cell.
const REUSED_ROW_BYTES: usize = 64 << 10;

impl Client {
    pub async fn query(&self, request: &QueryRequest) -> Result<QueryReply, Error> {
        self.json(self.post_with_timeout("/v1/query", request)).await
    }

    pub async fn explain(&self, request: &QueryRequest) -> Result<ExplainReply, Error> {
        self.json(self.post_with_timeout("/v1/explain", request)).await
    }

    pub async fn export(&self, request: &QueryRequest) -> Result<Export, Error> {
        let mut lines = self.lines(self.request(Method::POST, "/v1/export").json(request)).await?;
        let head: ExportHead = lines.next_json().await?.ok_or_else(|| lines.incomplete_error())?;
        Ok(Export {
            head,
            lines,
            row: Vec::new(),
            row_bytes: 0,
            rows: 0,
            truncated: false,
            notes: Vec::new(),
        })
    }

    pub async fn schema(&self, request: &SchemaRequest) -> Result<SchemaReply, Error> {
        self.json(self.request(Method::GET, "/v1/schema").query(&request.to_pairs())).await
    }

    pub async fn values(&self, request: &QueryRequest) -> Result<ValuesReply, Error> {
        self.json(self.post_with_timeout("/v1/values", request)).await
    }

    pub async fn whoami(&self) -> Result<Whoami, Error> {
        self.json(self.request(Method::GET, "/v1/whoami")).await
    }

    fn post_with_timeout(&self, route: &str, request: &QueryRequest) -> RequestBuilder {
        let post = self.request(Method::POST, route).json(request);
        match request.timeout_ms {
            Some(limit) => post.timeout(Duration::from_millis(limit) + TIMEOUT_MARGIN),
            None => post,
        }
    }
}

/// A result that arrives a row at a time.
pub struct Export {
    pub head: ExportHead,
    lines: Lines,
    row: Vec<Cell>,
    row_bytes: usize,
    rows: u64,
    truncated: bool,
    notes: Vec<String>,
}

impl Export {
    /// The next row, or `None` once the proxy has confirmed that every row arrived.
    pub async fn next(&mut self) -> Result<Option<&[Cell]>, Error> {
        if self.row_bytes > REUSED_ROW_BYTES {
            self.row.clear();
        }
        self.row.resize(self.head.columns.len(), None);
        let Some(line) = self.lines.next().await? else {
            return Err(self.lines.incomplete_error());
        };
        if line.starts_with(b"[") {
            self.row_bytes = line.len();
            read_row(line, &mut self.row).map_err(|error| self.lines.malformed(&error))?;
            self.rows += 1;
            return Ok(Some(&self.row));
        }
        match serde_json::from_slice(line) {
            Ok(ExportEnd::Done { rows, truncated, notes, .. }) if rows == self.rows => {
                (self.truncated, self.notes) = (truncated, notes);
                Ok(None)
            }
            Ok(ExportEnd::Done { .. }) => Err(self.lines.incomplete_error()),
            Ok(ExportEnd::Error(error)) => {
                Err(reply::with_known_code(error, ErrorCode::QueryError))
            }
            Err(error) => Err(self.lines.malformed(&error)),
        }
    }

    /// The number of rows that have arrived.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Whether the request's `max_rows` cut the result short. It is known only after the last row.
    pub fn truncated(&self) -> bool {
        self.truncated
    }

    /// The proxy's notes on the result. They are known only after the last row.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// Parses a JSON array of cells into the strings that `row` already owns.
fn read_row(line: &[u8], row: &mut [Cell]) -> serde_json::Result<()> {
    // Checking the whole line is faster than letting the parser check each cell.
    let line = str::from_utf8(line).map_err(de::Error::custom)?;
    let mut json = serde_json::Deserializer::from_str(line);
    json.deserialize_seq(IntoRow(row))?;
    json.end()
}

struct IntoRow<'a>(&'a mut [Cell]);

impl<'de> Visitor<'de> for IntoRow<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a cell for each column")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut cells: A) -> Result<(), A::Error> {
        for cell in self.0 {
            cells.next_element_seed(IntoCell(cell))?.ok_or_else(|| de::Error::custom("too few"))?;
        }
        match cells.next_element::<IgnoredAny>()? {
            None => Ok(()),
            Some(_) => Err(de::Error::custom("too many")),
        }
    }
}

struct IntoCell<'a>(&'a mut Cell);

impl<'de> DeserializeSeed<'de> for IntoCell<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl Visitor<'_> for IntoCell<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or null")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        *self.0 = None;
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        text.clone_into(self.0.get_or_insert_default());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_keeps_nothing_of_the_one_before() {
        let mut row = vec![None; 2];
        read_row(br#"["a long one","b"]"#, &mut row).unwrap();
        read_row(br#"["\n",null]"#, &mut row).unwrap();
        assert_eq!(row, [Some("\n".into()), None]);
    }

    #[test]
    fn a_row_of_another_width_is_refused() {
        for line in [r#"["a"]"#, r#"["a","b","c"]"#, r#"["a","b"] x"#, r#"["a",1]"#] {
            assert!(read_row(line.as_bytes(), &mut [None, None]).is_err(), "{line}");
        }
    }
}
