//! Finds the ways in which a role's grants lead to one table or column.

use std::collections::BTreeSet;

use dq_api::audit::TableRead;
use dq_api::text::nearest;
use dq_api::{ColumnName, Error, ErrorCode, RoleName, SourceName, TableName};

use super::Engines;
use super::catalog::Reach;
use crate::query::Job;

#[derive(Default)]
pub struct Exposure {
    /// If a column was asked for, each has only that column.
    pub reads: Vec<TableRead>,
    /// What the role can select from, and dq cannot tell whether that leads to the name.
    pub perhaps_via: Vec<TableName>,
    /// The names that the role can read and that are most like the one asked for.
    pub similar: Vec<String>,
}

/// One reading of a name. `a.b` has two: a table in a schema, and a column of a table.
struct Target {
    table: TableName,
    column: Option<ColumnName>,
    /// The tables that hold this one's rows too, because it is their partition or child.
    ancestors: Vec<TableName>,
}

impl Engines {
    /// Reads the role's grants from its database. `name` reaches the database only as a value.
    pub async fn exposure(
        &self,
        source: &SourceName,
        role: &RoleName,
        name: &str,
        job: Job<'_>,
    ) -> Result<Exposure, Error> {
        let role = self.role(source, role);
        let role =
            role.ok_or_else(|| ErrorCode::Unavailable.because("the role is not configured"))?;
        let reaches = role.catalog.reachable(&*role.engine, job).await?;
        let as_column = name.parse::<ColumnName>().ok().map(|it| (it.table.clone(), Some(it)));
        let mut targets = Vec::new();
        for (table, column) in [(name.into(), None)].into_iter().chain(as_column) {
            let ancestors = role.catalog.ancestors(&*role.engine, &table, job.deadline).await;
            targets.push(Target { table, column, ancestors });
        }
        let mut exposure = Exposure { similar: similar(name, &reaches), ..Exposure::default() };
        reaches.iter().for_each(|reach| exposure.add(reach, &targets));
        exposure.reads.sort_by_key(|read| read.via.len());
        Ok(exposure)
    }
}

impl Exposure {
    fn add(&mut self, Reach { relation, reads }: &Reach, targets: &[Target]) {
        let (known, mut is_doubtful) = (self.reads.len(), !reads.is_complete);
        for (read, target) in
            reads.tables.iter().flat_map(|read| targets.iter().map(move |it| (read, it)))
        {
            // A table with many partitions is traced without them, so it stands for each.
            let is_ancestor = target.ancestors.contains(&read.table);
            if read.table.may_be(&target.table) || (is_ancestor && read.via.is_empty()) {
                self.reads.extend(target.part_of(read));
            } else {
                is_doubtful |= is_ancestor && target.part_of(read).is_some();
            }
        }
        if is_doubtful && self.reads.len() == known {
            self.perhaps_via.push(relation.clone());
        }
    }
}

impl Target {
    fn part_of(&self, read: &TableRead) -> Option<TableRead> {
        let mut part = read.clone();
        let Some(wanted) = &self.column else { return Some(part) };
        part.columns.retain(|name| wanted.is_named(name));
        part.masked.retain(|name| wanted.is_named(name));
        (!part.columns.is_empty()).then_some(part)
    }
}

fn similar(name: &str, reaches: &[Reach]) -> Vec<String> {
    let mut names = BTreeSet::new();
    for read in reaches.iter().flat_map(|reach| &reach.reads.tables) {
        names.insert(read.table.name.clone());
        if name.contains('.') {
            names.extend(read.columns.iter().map(|column| format!("{}.{column}", read.table.name)));
        }
    }
    nearest(name, names.iter().map(String::as_str)).into_iter().map(String::from).collect()
}
