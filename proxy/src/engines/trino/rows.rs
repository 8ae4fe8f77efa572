//! Turns the JSON of a result's rows into text.

use std::borrow::Cow;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::BytesMut;
use dq_api::Error;
use dq_api::query::LogicalType;
use serde_json::value::RawValue;

use super::error::Failure;
use super::execution::Execution;
use crate::query::{Column, Row, RowSource};

pub struct Rows {
    execution: Execution,
    columns: Vec<Column>,
    first_row: Option<BytesMut>,
}

impl Rows {
    /// Waits for the first row, so that an error before it is not mistaken for a broken result.
    pub async fn start(mut execution: Execution) -> Result<Self, Failure> {
        let first_row = execution.next_row().await?;
        let columns = execution.columns.as_ref().ok_or_else(|| Failure::malformed("no columns"))?;
        Ok(Self { columns: columns.iter().map(Column::from).collect(), execution, first_row })
    }

    async fn read_into(&mut self, row: &mut Row) -> Result<bool, Failure> {
        let json = match self.first_row.take() {
            None => self.execution.next_row().await?,
            first => first,
        };
        let Some(json) = json else { return Ok(false) };
        row.hold(self.execution.memory.take());
        let cells: Vec<&RawValue> = serde_json::from_slice(&json)?;
        if cells.len() != self.columns.len() {
            return Err(Failure::malformed("a row of the wrong width"));
        }
        for (cell, column) in cells.iter().zip(&self.columns) {
            row.push(text(cell.get(), column.logical_type)?.as_deref());
        }
        Ok(true)
    }
}

#[async_trait]
impl RowSource for Rows {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    async fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        self.read_into(row).await.map_err(|failure| self.execution.session.error(failure))
    }
}

/// A number, an array, a map or a row keeps Trino's own JSON, so that no digit is lost.
fn text(json: &str, logical_type: LogicalType) -> Result<Option<Cow<'_, str>>, Failure> {
    let text: Cow<str> = match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        None => return Ok((json != "null").then_some(json.into())),
        Some(inside) if inside.contains('\\') => serde_json::from_str::<String>(json)?.into(),
        Some(inside) => inside.into(),
    };
    if logical_type != LogicalType::Bytes {
        return Ok(Some(text));
    }
    let bytes = BASE64_STANDARD.decode(&*text).map_err(|_| Failure::malformed("bad base64"))?;
    Ok(Some(format!("X'{}'", hex::encode_upper(bytes)).into()))
}
