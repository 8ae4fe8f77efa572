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
/// As text it is `name`, `schema.name` or `catalog.schema.name`. A part that holds a dot or a quote
/// is in double quotes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct TableName {
    /// Only for an engine whose queries can span several catalogs.
    pub catalog: Option<String>,
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    pub fn bare(name: String) -> Self {
        Self { catalog: None, schema: None, name }
    }

    /// The name with `.name` after it. Only its last three parts are kept.
    #[must_use]
    pub fn followed_by(self, name: String) -> Self {
        Self { catalog: self.schema, schema: Some(self.name), name }
    }

    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.catalog.iter().chain(&self.schema).chain([&self.name]).map(String::as_str)
    }

    /// Whether the two names can refer to the same table. Letter case is ignored, and a name
    /// without a schema or a catalog matches in any.
    pub fn may_be(&self, other: &Self) -> bool {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        let may_be = |a: &Option<String>, b: &Option<String>| {
            a.as_deref().zip(b.as_deref()).is_none_or(|(a, b)| same(a, b))
        };
        same(&self.name, &other.name)
            && may_be(&self.schema, &other.schema)
            && may_be(&self.catalog, &other.catalog)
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
        for part in self.parts() {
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
        let (mut table, mut quoted) = (Self::bare(String::new()), false);
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '"' if quoted && characters.next_if_eq(&'"').is_some() => table.name.push('"'),
                '"' => quoted = !quoted,
                '.' if !quoted => table = table.followed_by(String::new()),
                _ => table.name.push(character),
            }
        }
        table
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
            let table =
                TableName { catalog: None, schema: schema.map(String::from), name: name.into() };
            assert_eq!(TableName::from(table.to_string()), table);
            let longer = table.followed_by(name.into());
            assert_eq!(TableName::from(longer.to_string()), longer);
        }
    }

    #[test]
    fn a_table_without_a_schema_may_be_in_any() {
        let may_be = |a: &str, b: &str| TableName::from(a).may_be(&b.into());
        assert!(may_be("Orders", "shop.orders"));
        assert!(may_be("SHOP.orders", "orders"));
        assert!(!may_be("hr.orders", "shop.orders"));
        assert!(may_be("shop.orders", "lake.shop.orders"));
        assert!(!may_be("pg.shop.orders", "lake.shop.orders"));
        assert!(!may_be("\"shop.orders\"", "orders"));
    }
}
