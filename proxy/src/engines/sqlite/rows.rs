//! A running query. In SQLite a value has a type and an expression has none, so the first rows are
//! read ahead to name the columns' types.

use std::collections::VecDeque;
use std::time::Duration;

use dq_api::Error;
use dq_api::query::{Column, ValueKind};
use tokio::time::{Instant, timeout_at};

use super::process::{Process, broken};
use super::protocol::{Cells, Class, Frame, Reply};
use crate::engines::Row;

const SAMPLE_ROWS: usize = 1_000;
const SAMPLE_BYTES: usize = 1 << 20;
/// Counted from the first row. The caller may want no more than the rows that came quickly.
const SAMPLE_TIME: Duration = Duration::from_millis(250);

pub struct Rows {
    process: Process,
    columns: Vec<Column>,
    ahead: VecDeque<Cells>,
    /// How the statement ended, once it has.
    end: Option<Result<(), Error>>,
    row: Row,
}

impl Rows {
    pub(super) async fn open(mut process: Process) -> Result<Self, Error> {
        let Reply::Columns(columns) = process.reply().await? else { return Err(broken()) };
        let mut rows =
            Self { process, columns, ahead: VecDeque::new(), end: None, row: Row::default() };
        rows.read_one().await;
        if let Some(Err(error)) = rows.end {
            return Err(error);
        }
        let _ = timeout_at(Instant::now() + SAMPLE_TIME, rows.read_sample()).await;
        rows.name_types();
        Ok(rows)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub async fn next(&mut self) -> Result<Option<&Row>, Error> {
        self.row.clear();
        if self.ahead.is_empty() && self.end.is_none() {
            self.read_one().await;
        }
        let Some(mut cells) = self.ahead.pop_front() else {
            return self.end.clone().transpose().map(|_| None);
        };
        self.row.occupy(cells.room.take());
        for (class, text) in cells.iter() {
            self.row.push((class != Class::Null).then_some(text));
        }
        Ok(Some(&self.row))
    }

    async fn read_one(&mut self) {
        match self.process.frame().await {
            Ok(Frame::Row(cells)) => self.ahead.push_back(cells),
            Ok(Frame::Reply(Reply::Done)) => self.end = Some(Ok(())),
            Ok(_) => self.end = Some(Err(broken())),
            Err(error) => self.end = Some(Err(error)),
        }
    }

    async fn read_sample(&mut self) {
        let mut bytes = 0;
        while self.end.is_none() && self.ahead.len() < SAMPLE_ROWS {
            bytes += self.ahead.back().map_or(0, Cells::size);
            if bytes >= SAMPLE_BYTES {
                break;
            }
            self.read_one().await;
        }
    }

    fn name_types(&mut self) {
        let mut widest = vec![Class::Null; self.columns.len()];
        for cells in &self.ahead {
            for (widest, (class, _)) in widest.iter_mut().zip(cells.iter()) {
                *widest = class.max(*widest);
            }
        }
        for (column, class) in self.columns.iter_mut().zip(widest) {
            if !declared_type_fits(column, class) {
                column.type_name = match class {
                    Class::Integer => "integer",
                    Class::Real => "real",
                    Class::Blob => "blob",
                    Class::Text | Class::Null => "text",
                }
                .into();
            }
        }
    }
}

/// A declared type binds nothing, and a UNION takes that of only one of its arms.
fn declared_type_fits(column: &Column, class: Class) -> bool {
    !column.type_name.is_empty()
        && match class {
            Class::Null => true,
            Class::Integer | Class::Real => column.kind() != ValueKind::Text,
            Class::Blob => column.kind() == ValueKind::Text,
            Class::Text => column.kind() != ValueKind::Number,
        }
}
