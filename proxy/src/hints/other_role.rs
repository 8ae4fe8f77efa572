//! Decides whether it is worth telling a caller to try a query as another role.

use std::collections::{BTreeSet, HashSet};

use dq_api::TableName;
use dq_api::schema::Table;

use super::aliases::MAX_NAMES;
use super::{DialectHints, Tokens};

/// Whether a role that sees `other` can read all the `named` tables, and with them a table or a
/// column that `sql` needs and that a role which sees `own` cannot read.
pub fn reads_more(
    dialect: &dyn DialectHints,
    sql: &str,
    named: &BTreeSet<TableName>,
    own: &[Table],
    other: &[Table],
) -> bool {
    let tokens = Tokens::of(sql, dialect);
    let words: HashSet<_> = tokens.all().iter().map(|it| it.unquoted().to_lowercase()).collect();
    let has_star = ["select *", ", *", ". *", "distinct *"].iter().any(|star| tokens.has(star));
    let is_needed =
        |column: &str| has_star || words.contains(&column.trim_matches(['"', '`']).to_lowercase());
    let lacks_needed_column = |lesser: &Table, greater: &Table| {
        let has = |name: &str| lesser.columns.iter().any(|column| column.name == name);
        greater.columns.iter().any(|column| !has(&column.name) && is_needed(&column.name))
    };
    let mut gains = false;
    for name in named.iter().take(MAX_NAMES) {
        let [own, other] = [own, other].map(|all| all.iter().find(|it| name.may_be(&it.full_name)));
        match (own, other) {
            (_, None) => return false,
            (Some(own), Some(other)) if lacks_needed_column(other, own) => return false,
            (Some(own), Some(other)) => gains |= lacks_needed_column(own, other),
            (None, Some(_)) => gains = true,
        }
    }
    gains
}
