//! The name of a column with its table, as an auditor types it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::TableName;

/// As text it is `table.column` or `schema.table.column`, with the quoting of [`TableName`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ColumnName {
    pub table: TableName,
    pub name: String,
}

impl ColumnName {
    /// Whether the column has this name, in any letter case.
    pub fn is_named(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.table, TableName::bare(self.name.clone()))
    }
}

impl FromStr for ColumnName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut is_quoted, mut last_dot) = (false, None);
        for (at, character) in text.char_indices() {
            is_quoted ^= character == '"';
            if character == '.' && !is_quoted {
                last_dot = Some(at);
            }
        }
        let parts = last_dot.map(|at| Self {
            table: text[..at].into(),
            name: TableName::from(&text[at + 1..]).name,
        });
        parts
            .filter(|it| !it.table.name.is_empty() && !it.name.is_empty())
            .ok_or_else(|| "write the column with its table, such as customers.email".into())
    }
}

impl TryFrom<String> for ColumnName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ColumnName> for String {
    fn from(column: ColumnName) -> Self {
        column.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A search's column is stored in a `log_read` event, which the verifier must read again.
    #[test]
    fn any_accepted_name_survives_being_text() {
        for text in ["a.b", "s.a.b", r#""a.b"."c.""d""#, "c.s.a.b", ".a.b", r#"a."b"#, r#"a""b.c"#]
        {
            let column: ColumnName = text.parse().unwrap();
            assert_eq!(column.to_string().parse(), Ok(column), "{text}");
        }
        for text in ["", "email", "a.", ".b", "a..b", r#""a.b""#, r#"a."""#] {
            assert!(text.parse::<ColumnName>().is_err(), "{text}");
        }
    }
}
