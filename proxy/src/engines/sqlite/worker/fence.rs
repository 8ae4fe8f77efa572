//! Keeps a caller's expressions away from the rows that a view filters out.
//!
//! SQLite merges a view into the query that reads it, and may then test the caller's condition
//! before the view's own. An error in that condition could quote a filtered row. SQLite never merges
//! a subquery that has an OFFSET, and never pushes a condition into one that has a LIMIT. So each
//! view that filters gets a fence: a temporary view of the same name that adds both. A temporary
//! name takes precedence in the caller's SQL, and means nothing inside the file's own views.

use std::collections::BTreeMap;

use rusqlite::Connection;

use super::authorizer::Denial;
use super::masks;
use super::names::{Names, quoted};
use super::schema::{Relation, RelationKind, RoleSchema};
use crate::engines::Finding;
use crate::engines::sqlite::guard::lexemes;
use crate::sql::{Lexeme, begins};

/// The relations that one query names and must read through a temporary view: views that need a
/// fence, and tables with masks.
pub struct Fences<'a>(Vec<&'a Relation>);

impl<'a> Fences<'a> {
    pub fn for_query(schema: &'a RoleSchema, names: &'a Names) -> Self {
        let is_fenced = |it: &&Relation| {
            it.masks_any() || (it.kind == RelationKind::View && needs_fence(it, schema))
        };
        Self(schema.listed_among(names).filter(is_fenced).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|view| view.name.eq_ignore_ascii_case(name))
    }

    pub fn create(&self, database: &Connection, sql: &str) -> rusqlite::Result<()> {
        for view in &self.0 {
            if view.masks_any() {
                masks::create_view(database, view, sql)?;
                continue;
            }
            // The authorizer would deny the fence itself if it read a hidden column.
            let columns = view.columns(database)?.into_iter().map(|column| {
                let name = quoted(&column.name);
                if view.hides(&column.name) {
                    format!("NULL AS {name}")
                } else {
                    format!("v.{name}")
                }
            });
            let (name, columns) = (quoted(&view.name), columns.collect::<Vec<_>>().join(", "));
            let body = format!("SELECT {columns} FROM main.{name} AS v LIMIT -1 OFFSET 0");
            database.execute(&format!("CREATE TEMP VIEW {name} AS {body}"), [])?;
        }
        Ok(())
    }

    /// Rewrites `main.view` so that it names the fence. Every byte keeps its offset.
    ///
    /// A spelling that this misses is refused, because `main` has no such view in the empty copy.
    pub fn redirect(&self, sql: &str) -> String {
        let mut text = sql.to_owned();
        if self.0.is_empty() {
            return text;
        }
        let lexemes = lexemes(sql);
        let is_main = |lexeme: &Lexeme| lexeme.unquoted().eq_ignore_ascii_case("main");
        let main_may_be_alias =
            lexemes.array_windows().any(|[name, next]| is_main(name) && !next.is("."))
                || lexemes.last().is_some_and(is_main);
        let mut replace = |old: &Lexeme, new: &str| text.replace_range(old.at..old.end(), new);
        for (index, [before, schema, dot, name]) in lexemes.array_windows().enumerate() {
            if !(dot.is(".") && is_main(schema)) {
                continue;
            }
            let is_table = !main_may_be_alias || before.is_any(&["FROM", "JOIN", "IN"]);
            if begins(lexemes.get(index + 4..).unwrap_or_default(), &["."]) {
                // In `main.view.column`, the view's name or alias is enough.
                replace(schema, &" ".repeat(schema.text.len()));
                replace(dot, " ");
            } else if is_table && self.has(&name.unquoted()) {
                replace(schema, &schema.text.to_ascii_lowercase().replace("main", "temp"));
            }
        }
        text
    }
}

/// Refuses a view that may join on a masked column by name, which the authorizer does not see.
pub fn check_joins(view: &Relation, schema: &RoleSchema, database: &Connection) -> Option<Denial> {
    let (sources, words) = sources_of(view, schema);
    let may_join = |column: &str| words.has("NATURAL") || (words.has("USING") && words.has(column));
    sources.into_iter().filter(|table| table.masks_any()).find_map(|table| {
        let mut columns = table.columns(database).ok()?.into_iter().map(|column| column.name);
        let joined =
            columns.find(|column| table.domain_of(column).is_some() && may_join(column))?;
        Some(Denial::of_column(table, &joined))
    })
}

/// A finding for each masked view whose source the role can read too. Only a column's name tells dq
/// that the source shows the same values, so any other case is a warning.
pub fn open_sources(database: &Connection, schema: &RoleSchema) -> Vec<Finding> {
    let mut findings = Vec::new();
    for view in schema.all().filter(|it| it.kind == RelationKind::View && it.masks_any()) {
        for source in sources_of(view, schema).0.into_iter().filter(|it| it.listed) {
            let mut columns = source.columns(database).unwrap_or_default().into_iter();
            let open =
                columns.find(|it| view.domain_of(&it.name).is_some() && !source.hides(&it.name));
            let (view, table) = (&view.name, &source.name);
            let remedy = format!("mask the column in {table}, or leave {table} out of `tables`");
            if let Some(column) = open {
                let problem = format!("the role can read {view}.{} through {table}", column.name);
                findings.push(Finding::fault(problem, remedy));
            } else if !source.hides_any() {
                let problem = format!("{table} may show the values that are masked in {view}");
                findings.push(Finding::warning(problem, remedy));
            }
        }
    }
    findings
}

/// A fence keeps the caller's conditions from using an index, so it is left out where it is certain
/// that the view withholds no row from the role.
fn needs_fence(view: &Relation, schema: &RoleSchema) -> bool {
    let (sources, words) = sources_of(view, schema);
    let hides_columns = sources.iter().any(|source| source.hides_any());
    // The authorizer does not see a hidden column in a join by name, or in a virtual table's index.
    let may_use_hidden = hides_columns && (words.has("USING") || words.has("NATURAL"));
    let reads_built_in = words
        .iter()
        .any(|word| word == "dbstat" || word.starts_with("sqlite_") || word.starts_with("pragma_"));
    let role_reads_sources = !sources.is_empty()
        && sources.iter().all(|source| source.listed)
        && !(may_use_hidden || reads_built_in);
    // In FTS3 and FTS4, a search in one column can name any other column.
    let shows_every_row = only_table_of(view, schema).is_some_and(|table| {
        table.kind == RelationKind::Table
            || (table.module().as_deref() == Some("fts5") && !may_use_hidden)
    });
    !(role_reads_sources || shows_every_row)
}

/// The relations that `view` may draw on at any depth, and the words of the definitions that lead
/// to them. Any word that is a relation's name counts.
fn sources_of<'a>(view: &'a Relation, schema: &'a RoleSchema) -> (Vec<&'a Relation>, Names) {
    let (mut sources, mut all_words) = (BTreeMap::new(), Names::default());
    let mut unread = vec![view];
    while let Some(relation) = unread.pop() {
        let words = Names::in_sql(&relation.definition);
        for source in words.iter().filter_map(|word| schema.get(word)) {
            let is_new = source.name != view.name && sources.insert(&source.name, source).is_none();
            if is_new && matches!(source.kind, RelationKind::View | RelationKind::Virtual) {
                unread.push(source);
            }
        }
        all_words.extend(words);
    }
    (sources.into_values().collect(), all_words)
}

/// The table of a view that is `SELECT columns FROM table` and nothing more.
fn only_table_of<'a>(view: &Relation, schema: &'a RoleSchema) -> Option<&'a Relation> {
    let lexemes = lexemes(&view.definition);
    let (head, from) = lexemes.split_at(lexemes.iter().position(|it| it.is("FROM"))?);
    let shaping = head.iter().filter(|it| it.is_any(&["SELECT", "VALUES", "DISTINCT"]));
    let (table, alias) = match from {
        [_, _, dot, table, alias @ ..] if dot.is(".") => (table, alias),
        [_, table, alias @ ..] => (table, alias),
        _ => return None,
    };
    let is_only_alias =
        alias.len() <= 1 + usize::from(begins(alias, &["AS"])) && alias.iter().all(Lexeme::is_name);
    schema.get(&table.unquoted()).filter(|_| shaping.count() == 1 && is_only_alias)
}
