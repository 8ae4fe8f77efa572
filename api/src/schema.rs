//! `GET /v1/schema`. Every name here is spelled as a query must spell it, quotes included.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::masks::Domain;
use crate::open_enum::open_enum;
use crate::query::Dialect;
use crate::values::Sample;
use crate::{QueryId, RoleName, SourceName, TableName};

/// The query string. `table` may be repeated.
#[derive(Debug, Clone, Default)]
pub struct SchemaRequest {
    pub tables: Vec<String>,
    pub search: Option<String>,
    /// Asks for the `samples` of the named tables. A proxy before 0.2.0 refuses it.
    pub samples: bool,
    pub source: Option<SourceName>,
    pub role: Option<RoleName>,
    pub session: Option<String>,
}

impl SchemaRequest {
    pub fn to_pairs(&self) -> Vec<(&'static str, &str)> {
        let single = [
            ("search", self.search.as_deref()),
            ("samples", self.samples.then_some("true")),
            ("source", self.source.as_ref().map(SourceName::as_str)),
            ("role", self.role.as_ref().map(RoleName::as_str)),
            ("session", self.session.as_deref()),
        ];
        let tables = self.tables.iter().map(|table| ("table", table.as_str()));
        let given = single.into_iter().filter_map(|(key, value)| Some((key, value?)));
        tables.chain(given).collect()
    }

    pub fn from_pairs(pairs: Vec<(String, String)>) -> Result<Self, String> {
        let mut request = Self::default();
        for (key, value) in pairs {
            let repeated = match key.as_str() {
                "table" => {
                    request.tables.push(value);
                    false
                }
                "search" => request.search.replace(value).is_some(),
                "samples" => {
                    let wanted = value.parse().map_err(|_| "`samples` must be true or false")?;
                    std::mem::replace(&mut request.samples, wanted)
                }
                "source" => request.source.replace(value.into()).is_some(),
                "role" => request.role.replace(value.into()).is_some(),
                "session" => request.session.replace(value).is_some(),
                _ => return Err(format!("unknown parameter `{key}`")),
            };
            if repeated {
                return Err(format!("the parameter `{key}` is given twice"));
            }
        }
        Ok(request)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SchemaReply {
    pub query_id: QueryId,
    pub source: SourceName,
    pub role: RoleName,
    pub dialect: Dialect,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The caller's other sources, if the request named none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_sources: Vec<SourceName>,
    /// The business terms in the source's notes that the role may see, and that fit the request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<Term>,
    /// True if terms were left out because the database did not say in time who may see them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub terms_incomplete: bool,
    /// In a listing of all tables, how many have notes. A note is a part of its `comment`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tables_with_notes: Option<usize>,
    /// The source's catalogs whose tables are left out, because they did not answer in time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unlisted_catalogs: Vec<String>,
    #[serde(default, skip_serializing_if = "TypeAliases::is_empty")]
    pub type_aliases: TypeAliases,
    /// If the request asked for them, a query for each table to send to `/v1/values`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
    pub tables: Vec<Table>,
}

/// The dialect's shorter names for types. Each name is in lower case, without a length or precision.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct TypeAliases {
    /// Another name for the same type.
    pub exact: BTreeMap<String, String>,
    /// For a type's shortest name, a type that a query can treat it as.
    pub similar: BTreeMap<String, String>,
}

impl TypeAliases {
    pub fn new(exact: &[(&str, &str)], similar: &[(&str, &str)]) -> Self {
        let map = |pairs: &[(&str, &str)]| {
            pairs.iter().map(|&(name, alias)| (name.into(), alias.into())).collect()
        };
        Self { exact: map(exact), similar: map(similar) }
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.similar.is_empty()
    }
}

/// A term has its note and example only if the request searched for it, or gave its name as a `table`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Term {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
}

/// The part of one table that the role may read. Keys and indexes that involve an unreadable table
/// or column are left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Table {
    /// The table's name. It includes the schema only if a query must include it.
    pub name: String,
    /// The schema and name as the database keeps them.
    pub full_name: TableName,
    pub kind: TableKind,
    /// The estimated number of rows, if the database has an estimate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    pub columns: Vec<TableColumn>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub primary_key: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub foreign_keys: Vec<ForeignKey>,
    /// The foreign keys that point at this table. In each, `columns` are those of this table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub referenced_by: Vec<ForeignKey>,
    /// The table's indexes, except that of the primary key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Index>,
    /// What a query needs to know of a special kind of table, such as its partition key. It may be
    /// left out unless the request named the table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage: Vec<String>,
    /// A view's query, if the request named the view and the role could run that query itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

open_enum! {
    TableKind {
        Table = "table",
        PartitionedTable = "partitioned_table",
        ForeignTable = "foreign_table",
        View = "view",
        MaterializedView = "materialized_view",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TableColumn {
    pub name: String,
    /// The type as it was declared, such as `character varying(40)`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What a user-defined type consists of. It may be left out unless the request named the table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub type_detail: Option<String>,
    pub nullable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// The values of an enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// Present if the role reads the column as pseudonyms of this domain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<Domain>,
}

/// `columns` of this table join `other_columns` of `other_table`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub other_table: String,
    pub other_columns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Index {
    /// Column names or expressions.
    pub columns: Vec<String>,
    pub unique: bool,
}
