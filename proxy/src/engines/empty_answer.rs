//! Points to `dq schema --values` when a query that compares a column with text finds nothing. An
//! agent that guessed a value's spelling would otherwise take "none" for the answer.

use std::sync::Arc;

use async_trait::async_trait;
use dq_api::Error;
use dq_api::query::Param;
use dq_api::text::escape_controls;

use super::stages::Query;
use crate::hints::{self, Tokens};
use crate::query::{Column, Row, RowSource};

const MAX_TABLES: usize = 3;

pub(super) struct WatchedRows {
    rows: Box<dyn RowSource>,
    query: Arc<Query>,
    seen: Seen,
}

#[derive(Clone, Copy, PartialEq)]
enum Seen {
    Nothing,
    LoneZero,
    Data,
}

impl WatchedRows {
    pub fn new(rows: Box<dyn RowSource>, query: Arc<Query>) -> Self {
        Self { rows, query, seen: Seen::Nothing }
    }

    fn note(&self) -> Option<String> {
        let Query { input, role, tables, .. } = &*self.query;
        let request = &input.request;
        let tokens = Tokens::of(&request.sql, role.engine_type.hints);
        if self.seen == Seen::LoneZero && !tokens.has("count (") {
            return None;
        }
        let mut values = request.params.iter().flat_map(Param::values).flatten();
        let has_text_param = values.any(|value| value.parse::<f64>().is_err());
        let columns = hints::compared_with_text(&tokens, has_text_param);
        let holders = role.catalog.holders_of(&columns, tables);
        let names = holders.iter().take(MAX_TABLES).map(ToString::to_string);
        let mut words: Vec<_> = names.collect();
        words.first()?;
        words.push("--values".into());
        words.extend(request.source.iter().flat_map(|it| ["--source".into(), it.to_string()]));
        words.extend(request.role.iter().flat_map(|it| ["--role".into(), it.to_string()]));
        let words: Vec<_> = words.iter().map(|word| escape_controls(word)).collect();
        let arguments = shlex::try_join(words.iter().map(AsRef::as_ref)).ok()?;
        Some(format!("nothing matched; check how the data spells it: `dq schema {arguments}`"))
    }
}

#[async_trait]
impl RowSource for WatchedRows {
    fn columns(&self) -> &[Column] {
        self.rows.columns()
    }

    async fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        let has_row = self.rows.read(row).await?;
        if has_row {
            let is_lone_zero = self.seen == Seen::Nothing && row.cells().eq([Some("0")]);
            self.seen = if is_lone_zero { Seen::LoneZero } else { Seen::Data };
        }
        Ok(has_row)
    }

    /// A row that decides on the note must go through [`Self::read`].
    fn read_buffered(&mut self, row: &mut Row) -> bool {
        self.seen == Seen::Data && self.rows.read_buffered(row)
    }

    /// Any other note, such as the one on a masked column, is the more likely explanation.
    fn notes(&self) -> Vec<String> {
        let notes = self.rows.notes();
        if notes.is_empty() && self.seen != Seen::Data {
            self.note().into_iter().collect()
        } else {
            notes
        }
    }
}
