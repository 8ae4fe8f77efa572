//! Finds the tables of a refused statement, for the log. The statement may be of any kind, or
//! invalid, so there is no tree and the names are taken from the lexemes. When in doubt, a name is
//! listed.

use std::collections::{BTreeSet, HashSet};

use dq_api::TableName;

use super::{Kind, Lexeme, begins};

const BEFORE_TABLES: &[&str] =
    &["FROM", "JOIN", "STRAIGHT_JOIN", "INTO", "TABLE", "TABLES", "VIEW"];
/// A table follows these words only when they are the statement's verb.
const VERBS: &[&str] =
    &["UPDATE", "INSERT", "REPLACE", "TRUNCATE", "DESCRIBE", "DESC", "HANDLER", "ANALYZE"];
#[rustfmt::skip]
const MODIFIERS: &[&str] = &[
    "IF", "NOT", "EXISTS", "OR", "ROLLBACK", "ABORT", "REPLACE", "FAIL", "IGNORE", "LOW_PRIORITY",
    "HIGH_PRIORITY", "DELAYED", "ONLY", "LATERAL",
];
#[rustfmt::skip]
const AFTER_TABLES: &[&str] = &[
    "SELECT", "WITH", "VALUES", "SET", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "WINDOW",
    "RETURNING", "OUTFILE", "DUMPFILE", "DUAL", "DUPLICATE", ";",
];

/// What is known of the text between one pair of parentheses.
#[derive(Default)]
struct Group {
    /// Whether a table follows a comma here.
    lists_tables: bool,
    /// Whether the group holds the arguments of a function such as EXTRACT, where a value follows
    /// FROM.
    has_own_from: bool,
    /// The last name that followed WITH or a comma. It names a CTE if `AS (…)` follows.
    candidate: Option<String>,
    defines_candidate: bool,
    ctes: HashSet<String>,
}

pub fn tables(lexemes: &[Lexeme]) -> BTreeSet<TableName> {
    let mut tables = BTreeSet::new();
    let (mut group, mut outer) = (Group::default(), Vec::<Group>::new());
    let (mut expects_table, mut is_written) = (false, false);
    for (index, lexeme) in lexemes.iter().enumerate() {
        let previous = index.checked_sub(1).and_then(|index| lexemes.get(index));
        let follows = |words| previous.is_some_and(|previous| previous.is_any(words));
        let rest = lexemes.get(index..).unwrap_or_default();
        let is_verb = (previous.is_none() || follows(&[";", ")", "("]))
            && lexeme.is_any(VERBS)
            && rest.get(1).is_some_and(|next| !next.is_any(&["(", ","]));
        let is_indexed = lexeme.is("ON") && begins(lexemes, &["CREATE"]) && tables.is_empty();
        if lexeme.is("(") {
            group.defines_candidate = follows(&["AS", "MATERIALIZED"]);
            let has_own_from = follows(&["EXTRACT", "SUBSTRING", "SUBSTR", "TRIM"]);
            let inner = Group { lists_tables: expects_table, has_own_from, ..Group::default() };
            outer.push(std::mem::replace(&mut group, inner));
        } else if lexeme.is(")") {
            group = outer.pop().unwrap_or_default();
            group.ctes.extend(group.candidate.take_if(|_| group.defines_candidate));
            expects_table = false;
        } else if lexeme.is("FROM") && (group.has_own_from || follows(&["DISTINCT"])) {
            expects_table = false;
        } else if is_verb
            || is_indexed
            || lexeme.is_any(BEFORE_TABLES)
            || (lexeme.is("USING") && is_written)
        {
            (expects_table, group.lists_tables) = (true, true);
            is_written = is_verb || lexeme.is("INTO") || follows(&["DELETE"]);
        } else if lexeme.is_any(AFTER_TABLES) {
            (expects_table, group.lists_tables) = (false, false);
        } else if lexeme.is(",") {
            expects_table = group.lists_tables;
        } else if expects_table && !lexeme.is_any(MODIFIERS) {
            expects_table = false;
            // Only the innermost and outermost groups are searched, so that deep nesting costs
            // nothing.
            let scopes = [&group, outer.first().unwrap_or(&group)];
            tables.extend(name_at(rest).filter(|table| {
                let is_cte = scopes.iter().any(|scope| scope.ctes.contains(&table.name));
                is_written || table.schema.is_some() || !is_cte
            }));
        } else if follows(&["WITH", "RECURSIVE", ","]) {
            group.candidate = Some(lexeme.unquoted().into());
        }
    }
    tables
}

fn name_at(lexemes: &[Lexeme]) -> Option<TableName> {
    let part = |lexeme: &Lexeme| {
        (lexeme.is_name() || lexeme.kind == Kind::String).then(|| lexeme.unquoted().into_owned())
    };
    let (first, rest) = lexemes.split_first()?;
    let later = rest
        .as_chunks()
        .0
        .iter()
        .take(2)
        .map_while(|[dot, name]| part(name).filter(|_| dot.is(".")));
    Some(later.fold(TableName::bare(part(first)?), TableName::followed_by))
}
