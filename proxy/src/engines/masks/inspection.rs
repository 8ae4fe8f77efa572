//! What an engine finds when it compares a role's masks with the database.

use dq_api::TableName;
use dq_api::masks::Domain;
use dq_api::schema::Table;
use serde::{Deserialize, Serialize};

use crate::config::ColumnRule;
use crate::engines::catalog::Definition;
use crate::engines::{Finding, Severity};

pub const RUN_SCRIPT: &str = "have the database's owner run what `dq-proxy masks script` prints";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inspection {
    pub columns: Vec<ProtectedColumn>,
    /// A fault is a way to a value, or a rule that dq cannot apply. It stops the role's queries.
    pub findings: Vec<Finding>,
    /// Those of the faults that more rules would fix, for `masks suggest`.
    pub copies: Vec<CopiedColumn>,
}

/// A column that the role can read, and that shows a protected one. Names may be quoted, and have
/// their schema if the engine has schemas.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CopiedColumn {
    pub origin: String,
    pub relation: String,
    /// `None` if it could be any column of the relation.
    pub column: Option<String>,
}

/// A column of the database, which a rule may name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FoundColumn {
    pub table: TableName,
    pub name: String,
    /// The column as a query spells it, which is its `name` in the catalog.
    pub spelled: String,
    /// How a query spells the view that stands in for the table.
    pub view: String,
}

/// A column that a rule names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProtectedColumn {
    pub column: FoundColumn,
    /// `None` if the column is hidden.
    pub domain: Option<Domain>,
}

impl Inspection {
    /// Matches each rule with one of `candidates`. A rule that names none or several is a fault.
    pub fn resolve(rules: &[ColumnRule], candidates: &[FoundColumn]) -> Self {
        let mut inspection = Self::default();
        for rule in rules {
            if let Err(fault) = inspection.add(rule, candidates) {
                inspection.findings.push(fault);
            }
        }
        inspection
    }

    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Fault)
    }

    /// Shows the table's protected columns as the role reads them.
    pub(super) fn mark(&self, table: &mut Table) {
        for protected in self.columns.iter().filter(|it| it.column.table == table.full_name) {
            let name = &protected.column.spelled;
            // An index cannot find a pseudonym, but a unique one still tells that none repeats.
            table.indexes.retain(|index| index.unique || !index.columns.contains(name));
            for column in table.columns.iter_mut().filter(|column| column.name == *name) {
                column.mask.clone_from(&protected.domain);
                column.type_name = "text".into();
                column.type_detail = None;
                column.values.clear();
            }
        }
    }

    /// Lists the columns that the role reads as pseudonyms through `definition`.
    pub(super) fn mark_definition(&self, definition: &mut Definition) {
        let is_here =
            |it: &&ProtectedColumn| definition.is_stand_in && it.column.table == definition.name;
        let masked = self.columns.iter().filter(is_here).filter(|it| it.domain.is_some());
        definition.masked = masked.map(|it| it.column.name.clone()).collect();
    }

    fn add(&mut self, rule: &ColumnRule, candidates: &[FoundColumn]) -> Result<(), Finding> {
        let entry = format!("{} in `{}`", rule.column, rule.key());
        let named = |fold: fn(&str) -> String| -> Vec<_> {
            candidates.iter().filter(|it| rule.column.names(&it.table, &it.name, fold)).collect()
        };
        let mut found = named(str::to_lowercase);
        // Letter case decides only between columns of one schema.
        if found.len() > 1 && found.iter().all(|it| it.table.schema == found[0].table.schema) {
            found = Some(named(str::to_owned)).filter(|it| it.len() == 1).unwrap_or(found);
        }
        let column = match found[..] {
            [column] => column.clone(),
            [] => {
                let problem = format!("{entry} is not a column of this database");
                return Err(Finding::fault(problem, "correct the entry, or remove it"));
            }
            _ => {
                let names: Vec<_> = found.iter().take(5).map(ToString::to_string).collect();
                let problem = format!("{entry} is ambiguous: it can be {}", names.join(" or "));
                return Err(Finding::fault(problem, "write each column that you mean in full"));
            }
        };
        match self.columns.iter().find(|it| it.column == column) {
            None => self.columns.push(ProtectedColumn { column, domain: rule.domain.clone() }),
            Some(other) if other.domain == rule.domain => {}
            Some(_) => {
                let problem = format!("{entry} contradicts another entry for {column}");
                return Err(Finding::fault(problem, "keep one of the two"));
            }
        }
        Ok(())
    }
}

impl std::fmt::Display for FoundColumn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.table, self.name)
    }
}
