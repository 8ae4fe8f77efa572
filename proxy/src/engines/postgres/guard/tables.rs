//! Finds the tables that a statement names, and distinguishes them from its CTEs.

use std::collections::HashMap;
use std::ops::Range;

use dq_api::{Error, ErrorCode, TableName};
use squawk_parser::SyntaxKind::*;
use squawk_parser::is_reserved_keyword;

use super::names;
use super::tree::{Node, Tree};

/// Callers who share a role would read each other's SQL in these.
const OTHER_SESSIONS: [&str; 4] =
    ["pg_stat_activity", "pg_prepared_statements", "pg_cursors", "pg_stat_statements"];

pub struct TableReference {
    pub table: TableName,
    pub offset: usize,
}

pub fn references(tree: &Tree) -> Vec<TableReference> {
    let mut ctes: Vec<_> = tree.nodes.iter().filter_map(|node| cte(tree, node)).collect();
    ctes.sort_by_key(|(_, scope)| scope.start);
    let mut ctes = ctes.into_iter().peekable();
    let mut visible_until = HashMap::<CteKey, usize>::new();
    let mut found = Vec::new();
    for node in &tree.nodes {
        let Some(table) = table(tree, node) else { continue };
        let here = node.tokens.start;
        while let Some((name, scope)) = ctes.next_if(|(_, scope)| scope.start <= here) {
            let end = visible_until.entry(name).or_default();
            *end = scope.end.max(*end);
        }
        let is_cte = table.schema.is_none()
            && is_read(tree, node)
            && cte_key(tree, here)
                .and_then(|key| visible_until.get(&key))
                .is_some_and(|end| here < *end);
        if !is_cte {
            found.push(TableReference { table, offset: tree.offset_at(here) });
        }
    }
    found
}

pub fn check(sql: &str, references: &[TableReference]) -> Result<(), Error> {
    let refused = references.iter().find(|it| OTHER_SESSIONS.contains(&it.table.name.as_str()));
    refused.map_or(Ok(()), |TableReference { table, offset }| {
        let error = ErrorCode::NotReadOnly.because(format!("{table} shows other callers' SQL"));
        Err(error.with_hint("ask the database's administrator for it").at(sql, *offset))
    })
}

fn table(tree: &Tree, node: &Node) -> Option<TableName> {
    if !matches!(node.kind, RELATION_NAME_REF | TABLE_NAME_REF | TABLE_NAME | VIEW_REF | VIEW) {
        return None;
    }
    // `FROM current_date` names a function.
    if node.tokens.is_empty() || is_reserved_keyword(tree.kind_at(node.tokens.start)) {
        return None;
    }
    let starts_a_part =
        |index: &usize| *index == node.tokens.start || tree.kind_at(index - 1) == DOT;
    // A name with a malformed escape is kept as written. The server will refuse it.
    let resolve = |index| names::resolve(tree, index).unwrap_or_else(|| tree.text_at(index).into());
    let mut parts = node.tokens.clone().rev().filter(starts_a_part).map(resolve);
    Some(TableName { catalog: None, name: parts.next()?, schema: parts.next() })
}

/// The target of a write is a real table, whatever the CTEs are called.
fn is_read(tree: &Tree, name: &Node) -> bool {
    tree.is_child_of(name, RELATION_FROM_ITEM)
        || tree.parent(name).is_some_and(|parent| tree.is_child_of(parent, TABLE))
}

/// In a single-byte encoding the server folds `É` to `é` and leaves `"É"` as it is. So those two
/// must not be taken for one name, or a CTE could hide a table from the log.
#[derive(PartialEq, Eq, Hash)]
struct CteKey {
    name: String,
    may_be_folded: bool,
}

fn cte_key(tree: &Tree, index: usize) -> Option<CteKey> {
    let name = names::resolve(tree, index)?;
    let may_be_folded = !tree.text_at(index).ends_with('"') && name != name.to_lowercase();
    Some(CteKey { name, may_be_folded })
}

/// A CTE's name, and the tokens in which that name refers to the CTE.
fn cte(tree: &Tree, node: &Node) -> Option<(CteKey, Range<usize>)> {
    if node.kind != WITH_TABLE {
        return None;
    }
    let with = tree.parent(node)?;
    let recursive = tree.kind_at(with.tokens.start + 1) == RECURSIVE_KW;
    let start = if recursive { with.tokens.start } else { node.tokens.end };
    // The parser attaches WITH to the first arm of a UNION, but it applies to every arm. So its
    // scope is the outermost node that starts at the same token, which is the first such node.
    let first = tree.nodes.partition_point(|other| other.tokens.start < with.tokens.start);
    let query = tree.nodes.get(first..)?.iter().find(|other| other.kind != SOURCE_FILE)?;
    Some((cte_key(tree, node.tokens.start)?, start..query.tokens.end))
}
