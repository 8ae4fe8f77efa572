//! Collects the relations that an engine reads, within a limit on their size.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use dq_api::schema::{ForeignKey, Table, TableColumn};
use dq_api::{Error, ErrorCode};

/// About 30,000 tables of ten columns.
const MAX_BYTES: usize = 64 << 20;

/// The relations that an engine is asked for. It may return more.
#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    All,
    /// Those with one of these names, in any schema and any letter case, and those with a foreign
    /// key to one of them.
    Named(&'a [String]),
}

#[derive(Default)]
pub struct Relations {
    tables: Vec<Table>,
    bytes: usize,
    unlisted_catalogs: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Contents {
    pub tables: Arc<Vec<Table>>,
    /// The source's catalogs whose tables are missing, because they did not answer.
    pub unlisted_catalogs: BTreeSet<String>,
}

impl Relations {
    /// Adds a table. Its `referenced_by` is filled in later, from the other tables' foreign keys.
    pub fn push(&mut self, table: Table) -> Result<(), Error> {
        self.bytes += approximate_size(&table);
        Self::check_size(self.bytes)?;
        self.tables.push(table);
        Ok(())
    }

    /// Fails if relations of this many bytes are too large to keep.
    pub fn check_size(bytes: usize) -> Result<(), Error> {
        if bytes > MAX_BYTES {
            return Err(ErrorCode::TooLarge
                .because("this role can read too many tables and columns to list them all")
                .with_hint("name the tables: `dq schema TABLE`"));
        }
        Ok(())
    }

    pub fn collect(tables: impl IntoIterator<Item = Table>) -> Result<Self, Error> {
        let mut relations = Self::default();
        tables.into_iter().try_for_each(|table| relations.push(table))?;
        Ok(relations)
    }

    /// A listing shows the tables in the order in which they were added, unless this is called.
    pub fn sorted_by_name(mut self) -> Self {
        self.tables.sort_by(|a, b| a.name.cmp(&b.name));
        self
    }

    pub fn tables_mut(&mut self) -> impl Iterator<Item = &mut Table> {
        self.tables.iter_mut()
    }

    pub fn without_catalogs(self, unlisted_catalogs: BTreeSet<String>) -> Self {
        Self { unlisted_catalogs, ..self }
    }

    pub(super) fn finish(mut self) -> Contents {
        let unlisted_catalogs = std::mem::take(&mut self.unlisted_catalogs);
        Contents { tables: self.into_tables().into(), unlisted_catalogs }
    }

    pub fn into_tables(self) -> Vec<Table> {
        let mut tables = self.tables;
        let mut referrers: HashMap<String, Vec<ForeignKey>> = HashMap::new();
        for table in &tables {
            for key in &table.foreign_keys {
                referrers.entry(key.other_table.clone()).or_default().push(ForeignKey {
                    columns: key.other_columns.clone(),
                    other_table: table.name.clone(),
                    other_columns: key.columns.clone(),
                });
            }
        }
        for table in &mut tables {
            table.referenced_by = referrers.remove(&table.name).unwrap_or_default();
        }
        tables
    }
}

fn approximate_size(table: &Table) -> usize {
    const KEY_BYTES: usize = 256;
    let comment = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let column = |column: &TableColumn| {
        let values: usize = column.values.iter().map(|it| size_of::<String>() + it.len()).sum();
        let texts = column.name.len() + column.type_name.len() + comment(&column.comment);
        size_of::<TableColumn>() + texts + comment(&column.type_detail) + values
    };
    let columns: usize = table.columns.iter().map(column).sum();
    let keys = KEY_BYTES * (table.foreign_keys.len() + table.indexes.len());
    size_of::<Table>() + 2 * table.name.len() + comment(&table.comment) + columns + keys
}
