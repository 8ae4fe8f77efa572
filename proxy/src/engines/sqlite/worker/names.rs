//! Names in SQL. SQLite matches them without regard to the case of ASCII letters.

use std::collections::BTreeSet;

use crate::engines::sqlite::guard::lexemes;

/// Every word of a statement that could be a name, in lower case.
#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn in_sql(sql: &str) -> Self {
        Self(lexemes(sql).iter().map(|lexeme| lexeme.unquoted().to_ascii_lowercase()).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(&name.to_ascii_lowercase())
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
