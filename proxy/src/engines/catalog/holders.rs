//! Finds which of a query's tables has a column, without asking the database.

use std::collections::BTreeSet;

use dq_api::TableName;

use super::Catalog;

/// `dq schema` does not list the database's own catalog.
const CATALOG_PREFIXES: &[&str] = &["information_schema.", "pg_catalog.", "sqlite_"];

impl Catalog {
    /// Those of `tables` that have one of `columns` in the clear. If none has such a column at all,
    /// the query has renamed it, and any of them may be its source.
    ///
    /// It relies on the definitions that were read to log the query.
    pub fn holders_of<'a>(
        &self,
        columns: &[&str],
        tables: &'a BTreeSet<TableName>,
    ) -> Vec<&'a TableName> {
        let cache = self.definitions.cache();
        let mut known: Vec<_> =
            tables.iter().filter_map(|it| Some((it, cache.last(it).0?))).collect();
        drop(cache);
        known.retain(|(_, relation)| {
            let name = relation.definition.name.to_string().to_lowercase();
            !columns.is_empty() && !CATALOG_PREFIXES.iter().any(|it| name.starts_with(it))
        });
        let is_wanted = |name: &String| columns.iter().any(|it| it.eq_ignore_ascii_case(name));
        let mut all_columns = known.iter().flat_map(|(_, it)| &it.definition.columns);
        if all_columns.any(|column| is_wanted(&column.name)) {
            known.retain(|(_, relation)| {
                let mut names = relation.definition.columns.iter().map(|column| &column.name);
                names.any(|name| is_wanted(name) && !relation.definition.masked.contains(name))
            });
        }
        known.into_iter().map(|(name, _)| name).collect()
    }
}
