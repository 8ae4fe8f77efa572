//! Builds SQL statements at run time. Only `'static` text can be added to the SQL, so a run-time
//! value can only be a bound parameter.

use std::fmt::Write;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Arguments, AssertSqlSafe};

use super::StoreConnection;

pub enum Value {
    Text(Option<String>),
    Integer(Option<i64>),
    Bytes(Vec<u8>),
}

impl Value {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(Some(text.to_string()))
    }

    pub fn seq(seq: impl Into<Option<u64>>) -> Self {
        Self::Integer(seq.into().map(|seq| i64::try_from(seq).unwrap_or(i64::MAX)))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(Some(number))
    }
}

#[derive(Default)]
pub struct Statement {
    sql: String,
    values: Vec<Value>,
}

impl Statement {
    pub fn new(sql: &'static str) -> Self {
        Self { sql: sql.to_owned(), values: Vec::new() }
    }

    pub fn push(&mut self, sql: &'static str) -> &mut Self {
        self.sql.push_str(sql);
        self
    }

    /// Adds the value for a placeholder that is already in the SQL.
    pub fn add_value(&mut self, value: impl Into<Value>) -> &mut Self {
        self.values.push(value.into());
        self
    }

    /// Appends a placeholder to the SQL, and adds its value.
    pub fn bind(&mut self, value: impl Into<Value>) -> &mut Self {
        self.add_value(value);
        let _ = write!(self.sql, "${}", self.values.len());
        self
    }
}

impl StoreConnection {
    pub(super) async fn fetch(&mut self, statement: Statement) -> anyhow::Result<Vec<AnyRow>> {
        let mut arguments = AnyArguments::default();
        for value in statement.values {
            let added = match value {
                Value::Text(text) => arguments.add(text),
                Value::Integer(number) => arguments.add(number),
                Value::Bytes(bytes) => arguments.add(bytes),
            };
            added.map_err(sqlx::Error::Encode)?;
        }
        let query = sqlx::query_with(AssertSqlSafe(statement.sql), arguments);
        Ok(query.fetch_all(&mut self.driver).await?)
    }

    /// Inserts one row. `into` is the text of the `INSERT` before `VALUES`.
    pub(super) async fn insert(
        &mut self,
        into: &'static str,
        row: impl IntoIterator<Item = Value>,
    ) -> anyhow::Result<()> {
        let mut statement = Statement::new(into);
        for (column, value) in row.into_iter().enumerate() {
            statement.push(if column == 0 { " VALUES (" } else { ", " }).bind(value);
        }
        statement.push(")");
        self.fetch(statement).await.map(drop)
    }
}
