//! Names and ids. Each has its own type, so that one cannot be passed in place of another.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};
use uuid::Uuid;

use crate::{Error, ErrorCode};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, ToSchema)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.to_owned())
            }
        }

        impl From<String> for $name {
            fn from(name: String) -> Self {
                Self(name)
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name! {
    /// What the configuration, the mappings and the log call an identity provider.
    IssuerName
}
name! {
    /// A database that dq serves.
    SourceName
}
name! {
    /// A role of one source.
    RoleName
}

/// Declares an id. Ids sort by the time at which they were generated.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
        pub struct $name(Uuid);

        impl $name {
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

id! {
    /// A query's id in replies, in the audit log and in the database's own log.
    QueryId
}
id! {
    /// The id of a request for a role.
    RequestId
}

/// The version number of the mappings. A new store is at 0, and each change adds 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Revision(pub u32);

impl Revision {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// The error for a change that was based on the revision `decided_on`, when this one is
    /// current.
    pub fn conflict(self, decided_on: Self) -> Error {
        ErrorCode::Conflict
            .because(format!(
                "the mappings are at revision {self}, not {decided_on}, so nothing was changed"
            ))
            .with_hint("read them again, and decide on what is there now")
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A table as a statement names it, with quoting and escapes resolved.
///
/// As text it is `name` or `schema.name`. A part that holds a dot or a quote is in double quotes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// Whether the two names can refer to the same table. Letter case is ignored, and a name
    /// without a schema matches in any schema.
    pub fn may_be(&self, other: &Self) -> bool {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        let schemas = self.schema.as_deref().zip(other.schema.as_deref());
        same(&self.name, &other.name) && schemas.is_none_or(|(a, b)| same(a, b))
    }
}

impl PartialSchema for TableName {
    fn schema() -> RefOr<Schema> {
        String::schema()
    }
}

impl ToSchema for TableName {}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for part in self.schema.iter().chain([&self.name]) {
            if part.contains(['.', '"']) {
                write!(f, "{separator}\"{}\"", part.replace('"', "\"\""))?;
            } else {
                write!(f, "{separator}{part}")?;
            }
            separator = ".";
        }
        Ok(())
    }
}

impl From<&str> for TableName {
    fn from(text: &str) -> Self {
        let (mut schema, mut name, mut quoted) = (None, String::new(), false);
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '"' if quoted && characters.next_if_eq(&'"').is_some() => name.push('"'),
                '"' => quoted = !quoted,
                '.' if !quoted => schema = Some(std::mem::take(&mut name)),
                _ => name.push(character),
            }
        }
        Self { schema, name }
    }
}

impl From<String> for TableName {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<TableName> for String {
    fn from(table: TableName) -> Self {
        table.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_name_survives_being_text() {
        for (schema, name) in [(None, "a"), (Some("a.b"), "c\"d"), (Some("\""), "."), (None, "a.b")]
        {
            let table = TableName { schema: schema.map(String::from), name: name.into() };
            assert_eq!(TableName::from(table.to_string()), table);
        }
    }

    #[test]
    fn a_table_without_a_schema_may_be_in_any() {
        let may_be = |a: &str, b: &str| TableName::from(a).may_be(&b.into());
        assert!(may_be("Orders", "shop.orders"));
        assert!(may_be("SHOP.orders", "orders"));
        assert!(!may_be("hr.orders", "shop.orders"));
        assert!(!may_be("\"shop.orders\"", "orders"));
    }
}
