//! A running query. In SQLite a value has a type and an expression has none, so the columns' types
//! are taken from the first rows. How many rows that is depends only on the result and on the
//! request's row limit, never on how fast the rows arrive.

use std::collections::VecDeque;

use async_trait::async_trait;
use dq_api::Error;
use dq_api::query::{self, LogicalType, ValueKind};

use super::process::{WorkerProcess, worker_failed};
use super::protocol::{Cells, Frame, StorageClass, WorkerReply};
use crate::query::{Column, Row, RowSource};

const SAMPLE_ROWS: u64 = 1_000;
const SAMPLE_BYTES: usize = 1 << 20;

pub struct Rows {
    process: WorkerProcess,
    columns: Vec<Column>,
    notes: Vec<String>,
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
            row.push((class != StorageClass::Null).then_some(text));
        }
        Ok(true)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}

impl Rows {
    pub async fn open(mut process: WorkerProcess, max_rows: u64) -> Result<Self, Error> {
        let WorkerReply::Columns { columns: declared, notes } = process.reply().await? else {
            return Err(worker_failed());
        };
        let mut rows =
            Self { process, columns: Vec::new(), notes, ahead: VecDeque::new(), end: None };
        rows.read_sample(max_rows.clamp(1, SAMPLE_ROWS) as usize).await;
        let mut widest = vec![StorageClass::Null; declared.len()];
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
            Ok(Frame::Reply(WorkerReply::Done)) => self.end = Some(Ok(())),
            Ok(_) => self.end = Some(Err(worker_failed())),
            Err(error) => self.end = Some(Err(error)),
        }
    }

    /// Reading stops at a large row, because its memory must be freed before the next one can be read.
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
fn typed_column((declared, class): (query::Column, StorageClass)) -> Column {
    let type_name = match class {
        _ if declared_type_fits(&declared, class) => declared.type_name,
        StorageClass::Integer => "integer".into(),
        StorageClass::Real => "real".into(),
        StorageClass::Blob => "blob".into(),
        StorageClass::Text | StorageClass::Null => "text".into(),
    };
    // A declared type says little about the values, so only the classes and two conventions count.
    let logical_type = match (type_name.as_str(), class) {
        ("boolean", StorageClass::Integer | StorageClass::Null) => LogicalType::Boolean,
        ("json", _) => LogicalType::Json,
        (_, StorageClass::Integer) => LogicalType::Integer { bits: 64, signed: true },
        (_, StorageClass::Real) => LogicalType::Float { bits: 64 },
        (_, StorageClass::Blob) => LogicalType::Bytes,
        (_, StorageClass::Text) => LogicalType::Text,
        (declared, StorageClass::Null) => type_by_affinity(declared),
    };
    Column { name: declared.name, type_name, logical_type }
}

/// The type of a column whose sample has no value.
fn type_by_affinity(declared: &str) -> LogicalType {
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match () {
        () if has(&["int"]) => LogicalType::Integer { bits: 64, signed: true },
        () if has(&["blob"]) => LogicalType::Bytes,
        () if has(&["real", "floa", "doub", "numeric", "decimal"]) => {
            LogicalType::Float { bits: 64 }
        }
        () => LogicalType::Other,
    }
}

/// SQLite does not enforce a declared type, and a UNION reports the type of only one of its arms.
fn declared_type_fits(column: &query::Column, class: StorageClass) -> bool {
    !column.type_name.is_empty()
        && match class {
            StorageClass::Null => true,
            StorageClass::Integer | StorageClass::Real => column.kind() != ValueKind::Text,
            StorageClass::Blob => column.kind() == ValueKind::Text,
            StorageClass::Text => column.kind() != ValueKind::Number,
        }
}
