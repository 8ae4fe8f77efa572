//! A running query. In SQLite a value has a type and an expression has none, so the columns' types
//! are taken from the first rows. How many rows that is depends only on the result and on the
//! request's row limit, never on how fast the rows arrive.

use std::collections::VecDeque;

use async_trait::async_trait;
use dq_api::Error;
use dq_api::query::{self, LogicalType, ValueKind};

use super::process::{Process, broken};
use super::protocol::{Cells, Class, Frame, Reply};
use crate::query::{Column, Row, RowSource};

const SAMPLE_ROWS: u64 = 1_000;
const SAMPLE_BYTES: usize = 1 << 20;

pub struct Rows {
    process: Process,
    columns: Vec<Column>,
    /// Rows that have been read from the worker and not yet handed on.
    ahead: VecDeque<Cells>,
    /// How the statement ended, once it has.
    end: Option<Result<(), Error>>,
}

#[async_trait]
impl RowSource for Rows {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    async fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        if self.ahead.is_empty() && self.end.is_none() {
            self.read_one().await;
        }
        let Some(mut cells) = self.ahead.pop_front() else {
            return self.end.clone().transpose().map(|_| false);
        };
        row.hold(cells.reservation.take());
        for (class, text) in cells.iter() {
            row.push((class != Class::Null).then_some(text));
        }
        Ok(true)
    }
}

impl Rows {
    pub async fn open(mut process: Process, max_rows: u64) -> Result<Self, Error> {
        let Reply::Columns(declared) = process.reply().await? else { return Err(broken()) };
        let mut rows = Self { process, columns: Vec::new(), ahead: VecDeque::new(), end: None };
        rows.read_sample(max_rows.clamp(1, SAMPLE_ROWS) as usize).await;
        let mut widest = vec![Class::Null; declared.len()];
        for cells in &rows.ahead {
            for (widest, (class, _)) in widest.iter_mut().zip(cells.iter()) {
                *widest = class.max(*widest);
            }
        }
        rows.columns = declared.into_iter().zip(widest).map(typed_column).collect();
        Ok(rows)
    }

    async fn read_one(&mut self) {
        match self.process.frame().await {
            Ok(Frame::Row(cells)) => self.ahead.push_back(cells),
            Ok(Frame::Reply(Reply::Done)) => self.end = Some(Ok(())),
            Ok(_) => self.end = Some(Err(broken())),
            Err(error) => self.end = Some(Err(error)),
        }
    }

    /// It stops at a large row, whose memory must be freed before the next one can be read.
    async fn read_sample(&mut self, max_rows: usize) {
        let mut bytes = 0;
        while self.end.is_none() && self.ahead.len() < max_rows && bytes < SAMPLE_BYTES {
            self.read_one().await;
            let Some(last) = self.ahead.back().filter(|it| it.reservation.is_none()) else { break };
            bytes += last.size();
        }
    }
}

/// `class` is the widest class among the column's sampled values.
fn typed_column((declared, class): (query::Column, Class)) -> Column {
    let type_name = match class {
        _ if declared_type_fits(&declared, class) => declared.type_name,
        Class::Integer => "integer".into(),
        Class::Real => "real".into(),
        Class::Blob => "blob".into(),
        Class::Text | Class::Null => "text".into(),
    };
    // A declared type says little about the values, so only the classes and two conventions count.
    let logical_type = match (type_name.as_str(), class) {
        ("boolean", Class::Integer | Class::Null) => LogicalType::Boolean,
        ("json", _) => LogicalType::Json,
        (_, Class::Integer) => LogicalType::Integer { bits: 64, signed: true },
        (_, Class::Real) => LogicalType::Float { bits: 64 },
        (_, Class::Blob) => LogicalType::Bytes,
        (_, Class::Text) => LogicalType::Text,
        (_, Class::Null) => LogicalType::Other,
    };
    Column { name: declared.name, type_name, logical_type }
}

/// A declared type binds nothing, and a UNION takes that of only one of its arms.
fn declared_type_fits(column: &query::Column, class: Class) -> bool {
    !column.type_name.is_empty()
        && match class {
            Class::Null => true,
            Class::Integer | Class::Real => column.kind() != ValueKind::Text,
            Class::Blob => column.kind() == ValueKind::Text,
            Class::Text => column.kind() != ValueKind::Number,
        }
}
