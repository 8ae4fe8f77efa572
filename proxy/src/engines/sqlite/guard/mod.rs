//! The guard for SQLite. It does not decide what a role may read: the worker does, which has the
//! schema.

mod lexer;
mod limit_scope;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::{BTreeSet, HashSet};

use dq_api::TableName;
use sqlparser::dialect::{Dialect, SQLiteDialect};
use sqlparser::tokenizer::TokenWithSpan;

use crate::sql::outline::NameRules;
use crate::sql::{
    self, CteScope, Cursor, Grammar, Kind, Lexeme, Objection, ReadQuery, Reading, Refusal,
};

/// These functions load code, or read or write memory or files by their address.
const UNSAFE_FUNCTIONS: &[&str] =
    &["load_extension", "fts3_tokenizer", "fts5", "optimize", "rtreecheck", "sqlite_log"];

/// The pragmas that a query may read as tables. The rest change something or show file names.
#[rustfmt::skip]
pub const READABLE_PRAGMAS: &[&str] = &[
    "table_info", "table_xinfo", "table_list", "foreign_key_list", "index_list", "index_info",
    "index_xinfo", "collation_list", "compile_options", "function_list", "module_list",
    "pragma_list", "application_id", "data_version", "encoding", "freelist_count", "page_count",
    "page_size", "schema_version", "user_version",
];
#[rustfmt::skip]
const OTHER_PRAGMAS: &[&str] = &[
    "analysis_limit", "auto_vacuum", "automatic_index", "busy_timeout", "cache_size", "cache_spill",
    "cell_size_check", "checkpoint_fullfsync", "count_changes", "database_list",
    "default_cache_size", "defer_foreign_keys", "empty_result_callbacks", "foreign_key_check",
    "foreign_keys", "full_column_names", "fullfsync", "hard_heap_limit", "ignore_check_constraints",
    "integrity_check", "journal_mode", "journal_size_limit", "legacy_alter_table", "locking_mode",
    "max_page_count", "optimize", "query_only", "quick_check", "read_uncommitted",
    "recursive_triggers", "reverse_unordered_selects", "secure_delete", "short_column_names",
    "soft_heap_limit", "synchronous", "temp_store", "threads", "trusted_schema", "wal_checkpoint",
    "writable_schema",
];

pub fn vet(sql: &str) -> Result<ReadQuery, Refusal> {
    sql::vet(&Sqlite, sql)
}

pub fn lexemes(sql: &str) -> Vec<Lexeme<'_>> {
    sql::split(sql, lexer::scan)
}

pub const JSON_TABLE_FUNCTIONS: [&str; 4] = ["json_each", "json_tree", "jsonb_each", "jsonb_tree"];

fn is_json_function(name: &str) -> bool {
    is_among(name, &JSON_TABLE_FUNCTIONS)
}

pub fn is_unsafe_function(name: &str) -> bool {
    is_among(name, UNSAFE_FUNCTIONS)
}

fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

struct Sqlite;

impl Grammar for Sqlite {
    const PARSER: &'static dyn Dialect = &SQLiteDialect {};
    const CTE_SCOPE: CteScope = CteScope::WholeQuery;
    const NAME_RULES: &'static NameRules = &NameRules {
        comma_is_join: true,
        ctes_are_macros: true,
        row_picking_aggregates: &["MIN", "MAX"],
        ..NameRules::STANDARD
    };

    fn scan(cursor: &mut Cursor, previous: Option<&Lexeme>) -> Option<Kind> {
        lexer::scan(cursor, previous)
    }

    fn tokens(lexemes: &[Lexeme]) -> Vec<TokenWithSpan> {
        tokens::of(lexemes)
    }

    fn has_unclear_cte(lexemes: &[Lexeme], reading: &Reading) -> bool {
        !limit_scope::tables(lexemes, reading).is_empty()
    }

    fn tables(lexemes: &[Lexeme], reading: &Reading) -> BTreeSet<TableName> {
        // Without arguments, such a name can be a real table's.
        let json_calls: HashSet<_> = lexemes
            .array_windows()
            .filter(|[name, next]| next.is("(") && is_json_function(&name.unquoted()))
            .map(|[name, _]| name.at)
            .collect();
        let named = reading.tables.iter().filter(|(_, at)| !json_calls.contains(at));
        named.map(|(table, _)| table.clone()).chain(limit_scope::tables(lexemes, reading)).collect()
    }

    fn check(&self, lexemes: &[Lexeme], reading: &Reading) -> Result<(), Objection> {
        for [name, next] in lexemes.array_windows() {
            let is_call = name.is_name() && next.is("(") && !reading.aliases.contains(&name.at);
            if is_call && is_unsafe_function(&name.unquoted()) {
                let message = format!("the function {} does more than read", name.unquoted());
                return Err(Objection::unsafe_at(name.at, message, "leave the call out"));
            }
        }
        for (table, at) in &reading.tables {
            let name = table.name.to_ascii_lowercase();
            if name.strip_prefix("pragma_").is_some_and(|pragma| OTHER_PRAGMAS.contains(&pragma)) {
                let message =
                    format!("{name} runs a PRAGMA that does more than describe the schema");
                let hint = "`dq schema` lists the tables and their columns";
                return Err(Objection::unsafe_at(*at, message, hint));
            }
        }
        Ok(())
    }
}
