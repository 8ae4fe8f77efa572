//! What `dq-proxy check` reports about a source's notes. dq sees a database only through its roles,
//! so something exists if at least one of them can read it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dq_api::limits::MAX_ROW_BYTES;
use dq_api::schema::Table;
use dq_api::text::nearest;
use dq_api::{ErrorCode, QueryId, SourceName};

use super::catalog::{TableIndex, find_columns, try_example};
use super::registry::RoleEngine;
use super::{Finding, Severity};
use crate::config::{Config, NamedRole, Notes, Problem, TableNotes, Term};
use crate::hints::MissingKind;
use crate::query::{Deadline, Job, MemoryPool, MemoryShare, Requester};

const TIMEOUT: Duration = Duration::from_secs(30);

struct Checker<'a> {
    notes: &'a Notes,
    requester: Requester,
    row_memory: MemoryShare,
}

/// A role's engine, and the tables that it can read.
type Reader = (RoleEngine, Arc<Vec<Table>>);

pub async fn check_notes(config: &Config, source: &SourceName, notes: &Notes) -> Vec<Finding> {
    let requester = Requester::operator();
    let row_memory = MemoryPool::with_shares_of(MAX_ROW_BYTES).share_of(&requester.actor);
    let checker = Checker { notes, requester, row_memory };
    let mut readers = Vec::new();
    for named in config.roles().filter(|named| named.source_name == source) {
        let Some(reader) = checker.reader(config, named).await else {
            let problem = format!("not checked, because {named} cannot list its tables");
            return vec![Finding::warning(problem, "fix that role, and check again")];
        };
        readers.push(reader);
    }
    let catalogs: Vec<_> = readers.iter().map(|(_, all)| (&all[..], TableIndex::of(all))).collect();
    let mut findings: Vec<_> =
        notes.tables.iter().flat_map(|entry| checker.check_table(entry, &catalogs)).collect();
    for term in &notes.terms {
        findings.extend(checker.check_term(term, &readers).await);
    }
    findings
}

impl Checker<'_> {
    fn job(&self) -> Job<'_> {
        let Self { requester, row_memory, .. } = self;
        let (query_id, deadline) = (QueryId::generate(), Deadline::after(TIMEOUT));
        Job { query_id, requester, deadline, max_rows: u64::MAX, row_memory }
    }

    async fn reader(&self, config: &Config, named: NamedRole<'_>) -> Option<Reader> {
        let role = RoleEngine::open(config, named).ok()?;
        let tables = tokio::time::timeout(TIMEOUT, role.catalog.recent(&*role.engine, self.job()));
        let tables = tables.await.ok()?.ok()?;
        Some((role, tables))
    }

    fn check_table(&self, entry: &TableNotes, all: &[(&[Table], TableIndex)]) -> Vec<Finding> {
        let keys: Vec<_> =
            ["tables"].into_iter().chain(entry.keys.iter().map(|it| &**it)).collect();
        let found = all.iter().flat_map(|(tables, index)| {
            index.find(&entry.name()).into_iter().map(|position| &tables[position])
        });
        let found: Vec<_> = found.collect();
        let names: BTreeSet<_> = found.iter().map(|table| table.full_name.to_string()).collect();
        if names.is_empty() {
            let known = all.iter().flat_map(|(tables, _)| *tables).map(|table| &*table.name);
            let remedy = remedy_for_name(&entry.name(), known);
            return vec![self.warning(&keys, "no role can read a table of that name", remedy)];
        }
        if names.len() > 1 {
            // This alone is a fault, because a role could see a note on another role's table.
            let problem = format!("the name fits {}", Vec::from_iter(names).join(" and "));
            let warning =
                self.warning(&keys, problem, "write it with its schema, in its exact case");
            return vec![Finding { severity: Severity::Fault, ..warning }];
        }
        let is_read =
            |name: &str| found.iter().any(|it| find_columns(&it.columns, name).len() == 1);
        let missing = entry.columns.iter().filter(|(name, _)| !is_read(name)).map(|(name, _)| {
            let known = found.iter().flat_map(|table| &table.columns).map(|column| &*column.name);
            let keys = [&keys[..], &["columns", name]].concat();
            self.warning(
                &keys,
                "no role can read a column of that name",
                remedy_for_name(name, known),
            )
        });
        missing.collect()
    }

    async fn check_term(&self, term: &Term, readers: &[Reader]) -> Option<Finding> {
        let (sql, mut errors) = (term.sql.as_ref()?, Vec::new());
        for (role, _) in readers {
            let job = self.job();
            let tried = tokio::time::timeout(TIMEOUT, try_example(&*role.engine, job, sql)).await;
            let error = tried.unwrap_or_else(|_| Err(job.deadline.exceeded())).err()?;
            let is_denied = error.code == ErrorCode::PermissionDenied
                || role.engine_type.hints.missing_kind(&error) == Some(MissingKind::Table);
            errors.push((is_denied, error));
        }
        // A role that may read the tables gets further, and so gives the more useful error.
        let (_, error) = errors.into_iter().min_by_key(|(is_denied, _)| *is_denied)?;
        let problem = format!("no role can run the example: {}", error.message);
        let remedy =
            "correct it, as one SELECT without parameters. Until then nobody sees the term";
        Some(self.warning(&["terms", &term.name, "sql"], problem, remedy))
    }

    fn warning(
        &self,
        keys: &[&str],
        problem: impl Into<String>,
        fix: impl Into<String>,
    ) -> Finding {
        Finding::warning(self.notes.locate(Problem::at(keys, problem)).to_string(), fix)
    }
}

fn remedy_for_name<'a>(written: &str, known: impl Iterator<Item = &'a str>) -> String {
    match nearest(written, known).first() {
        Some(name) => format!("did you mean {name}? If not, remove the note"),
        None => "correct the name, or remove the note".into(),
    }
}
