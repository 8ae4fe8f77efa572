//! The search rows that were added after release 0.1.0.
//!
//! A query can read hundreds of columns, and a search row for each would slow every commit. So the
//! *terms* by which a query is found form its *profile*, which is stored once for all the queries
//! that share it. A query's own row holds only the profile's id.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::index::MAX_KEY_BYTES;
use super::{Fact, Hash, QueryKind, search_key};
use crate::{IssuerName, RoleName, SourceName, TableName, text};

/// A fact about a query, by which a search can find it.
#[derive(Clone, Copy, PartialEq)]
pub enum Term<'a> {
    Column(&'a TableName, &'a str),
    Table(&'a TableName),
    /// The query ran, and may have read more than its `reads`.
    Incomplete,
    Kind(QueryKind),
    Role(&'a RoleName),
    Source(&'a SourceName),
    Issuer(&'a IssuerName),
}

impl<'a> Term<'a> {
    /// The terms of the query whose first event this is.
    pub fn all_of(fact: &'a Fact) -> Option<Vec<Self>> {
        let (query, has_run) = match fact {
            Fact::QueryStarted { query, .. } => (query, true),
            Fact::QueryRefused { query, .. } => (query, false),
            _ => return None,
        };
        let mut terms = vec![Term::Kind(query.kind), Term::Issuer(&query.actor.issuer)];
        terms.extend(query.source.iter().map(Term::Source));
        terms.extend(query.role.iter().map(Term::Role));
        terms.extend(query.tables.iter().map(Term::Table));
        terms.extend((has_run && !query.reads_complete).then_some(Term::Incomplete));
        for read in &query.reads {
            terms.extend(read.via.iter().chain([&read.table]).map(Term::Table));
            terms.extend(read.columns.iter().map(|column| Term::Column(&read.table, column)));
        }
        Some(terms)
    }

    /// The text that is stored. It is ASCII.
    pub fn key(self) -> String {
        let exact = |name: &str| hex::encode(text::prefix(name, MAX_KEY_BYTES));
        match self {
            Self::Column(table, column) => {
                ["column:", &search_key(&table.name), ".", &search_key(column)].concat()
            }
            Self::Table(table) => ["table:", &search_key(&table.name)].concat(),
            Self::Incomplete => "incomplete".into(),
            Self::Kind(kind) => ["kind:", &search_key(kind.as_str())].concat(),
            Self::Role(role) => ["role:", &exact(role.as_str())].concat(),
            Self::Source(source) => ["source:", &exact(source.as_str())].concat(),
            Self::Issuer(issuer) => ["issuer:", &exact(issuer.as_str())].concat(),
        }
    }
}

/// The keys of a query's terms.
pub struct Profile(pub BTreeSet<String>);

impl Profile {
    /// The profile of the query whose first event this is.
    pub fn of(fact: &Fact) -> Option<Self> {
        Term::all_of(fact).map(|terms| Self::new(&terms))
    }

    pub fn new(terms: &[Term]) -> Self {
        Self(terms.iter().copied().map(Term::key).collect())
    }

    /// Half of a SHA-256 hash, which is enough that a caller cannot make two profiles share an id.
    pub fn id(&self) -> String {
        let parts: Vec<&[u8]> = self.0.iter().flat_map(|key| [key.as_bytes(), b"\0"]).collect();
        hex::encode(&Hash::of(&[&parts.concat()]).0[..16])
    }
}

/// The later search columns of a query, as the store has them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ExtendedIndex {
    /// The id that the query's stored terms give. It is null if release 0.1.0 wrote the row.
    pub profile: Option<String>,
    pub error_code: Option<String>,
}
