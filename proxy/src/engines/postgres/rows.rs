//! A running query.

use async_trait::async_trait;
use dq_api::Error;

use super::{Lease, error};
use crate::query::{Column, Deadline, Row, RowSource};

pub struct Rows {
    lease: Lease,
    columns: Vec<Column>,
    deadline: Deadline,
    note: Option<String>,
}

impl Rows {
    pub fn new(lease: Lease, columns: Vec<Column>, deadline: Deadline) -> Self {
        Self { lease, columns, deadline, note: None }
    }

    pub fn with_note(self, note: Option<String>) -> Self {
        Self { note, ..self }
    }

    pub async fn for_each(
        mut self,
        mut take: impl FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut row = Row::default();
        while self.read(&mut row).await? {
            take(&row)?;
        }
        Ok(())
    }
}

#[async_trait]
impl RowSource for Rows {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    async fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        self.lease.next_row(row).await.map_err(|cause| error::for_caller(cause, self.deadline))
    }

    fn read_buffered(&mut self, row: &mut Row) -> bool {
        self.lease.next_buffered_row(row)
    }

    fn notes(&self) -> Vec<String> {
        self.note.iter().cloned().collect()
    }
}
