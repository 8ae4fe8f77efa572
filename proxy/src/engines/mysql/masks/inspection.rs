//! Compares a role's masks with the database, as one session sees it.

use std::collections::{BTreeMap, BTreeSet};

use dq_api::TableName;
use dq_api::masks::Domain;

use super::catalog::MaskedTable;
use super::copies::{self, Place};
use super::facts::{Description, Facts, readable_columns, rows_of};
use super::resolve::{Resolved, resolve};
use super::view_text::ViewText;
use super::{names, ways};
use crate::config::ColumnRule;
use crate::engines::Finding;
use crate::engines::masks::{CopiedColumn, Inspection, RUN_SCRIPT};
use crate::engines::mysql::connection::Connection;
use crate::engines::mysql::error::SessionError;
use crate::engines::mysql::grants::AccountGrants;

struct Inspector<'a> {
    connection: &'a mut Connection,
    home: Option<&'a str>,
    facts: &'a Facts,
    resolved: &'a Inspection,
    /// The protected columns, and then the tables that the account must not read at all.
    secrets: Vec<Place>,
    tables: Vec<MaskedTable>,
    findings: Vec<Finding>,
    copies: Vec<CopiedColumn>,
}

pub async fn inspect(
    connection: &mut Connection,
    home: Option<&str>,
    rules: &[ColumnRule],
) -> Result<(Inspection, Vec<MaskedTable>), SessionError> {
    let Resolved { mut inspection, facts, unseen } = resolve(connection, home, rules).await?;
    let columns = inspection.columns.iter().map(|it| &it.column);
    let mut secrets: Vec<_> = columns.map(|it| Place::column(&it.table, &it.name)).collect();
    secrets.push(Place::whole(names::table(&names::store(home), "pseudonym_key")));
    secrets.extend(ways::SAMPLES.iter().map(|it| Place::whole(names::table(it.0, it.1))));

    let mut findings = std::mem::take(&mut inspection.findings);
    findings.extend(unseen.iter().map(|rule| {
        Finding::fault(
            format!("{} in `{}` is not a column that the account can see", rule.column, rule.key()),
            format!("correct the entry, or {RUN_SCRIPT}, which checks it"),
        )
    }));
    let (tables, copies, facts) = (Vec::new(), Vec::new(), &facts);
    let mut inspector = Inspector {
        connection,
        home,
        facts,
        resolved: &inspection,
        secrets,
        tables,
        findings,
        copies,
    };
    inspector.check_grants().await?;
    let is_in_force = facts.described.is_some() && is_applied(&inspection, facts);
    if !is_in_force && inspector.findings.is_empty() {
        let problem = "the masks in the database are missing, or are not the configured ones";
        inspector.findings.push(Finding::fault(problem, RUN_SCRIPT));
    }
    if let Some(described) = &facts.described {
        inspector.check_views(described).await?;
        inspector.check_copies(described).await?;
    }
    let Inspector { findings, copies, tables, .. } = inspector;
    Ok((Inspection { findings, copies, ..inspection }, tables))
}

fn is_applied(inspection: &Inspection, facts: &Facts) -> bool {
    let configured = inspection.columns.iter().map(|it| {
        let domain = it.domain.as_ref().map_or("", Domain::as_str);
        (Place::column(&it.column.table, &it.column.name), domain)
    });
    let applied =
        facts.applied.iter().map(|it| (Place::column(&it.table, &it.column), &*it.domain));
    BTreeSet::from_iter(configured) == BTreeSet::from_iter(applied)
}

impl Inspector<'_> {
    /// Any privilege on a masked table counts, because with one MySQL shows the table's histograms.
    async fn check_grants(&mut self) -> Result<(), SessionError> {
        let grants = AccountGrants::read(self.connection).await?;
        let login = &self.connection.login;
        self.findings.extend(ways::powers(grants.global().chain(login.global.iter().cloned())));
        let mut reported = BTreeSet::new();
        for secret in self.secrets.iter().filter(|it| self.facts.visible.contains(&it.table)) {
            let finding =
                ways::through_grant(secret, &grants, &login.roles, secret.column.is_some());
            // A grant that also covers a masked table has been named already.
            let is_new = secret.column.is_some() || reported.is_empty();
            if is_new && reported.insert(&secret.table) {
                self.findings.push(finding);
            }
        }
        Ok(())
    }

    async fn check_views(&mut self, described: &Description) -> Result<(), SessionError> {
        let applied = self.facts.applied.iter().filter(|it| !it.checksum.is_empty());
        let checksums: BTreeMap<_, _> = applied.map(|it| (&it.table, &it.checksum)).collect();
        for (table, checksum) in checksums {
            let account = &self.connection.login.account;
            let database = names::views(self.home, account, names::database(table));
            let view = names::table(&database, &table.name);
            let problem = match described.view(&view) {
                None if !self.facts.visible.contains(&view) => None,
                _ if described.view(table).is_some_and(|it| it.is_invoker()) => {
                    Some("reads an INVOKER view with its definer's rights")
                }
                Some(found) if found.checksum == *checksum => {
                    let text = ViewText::new(view.clone(), &found.definition);
                    let gives_order = self.gives_order(table, &text, described);
                    gives_order.then_some("can follow an index that holds a protected column")
                }
                _ => Some("does not match the configured masks"),
            };
            let fault = |it| Finding::fault(format!("the view of {table} {it}"), RUN_SCRIPT);
            self.findings.extend(problem.map(fault));
            let masked = MaskedTable::read(self.connection, table.clone(), view, described).await?;
            if masked.columns.is_empty() && problem.is_none() {
                let problem = format!("the view of {table} is dropped, revoked or out of date");
                self.findings.push(Finding::warning(problem, RUN_SCRIPT));
            }
            self.tables.push(masked);
        }
        Ok(())
    }

    /// The script leaves such indexes out of the view, but a key can be redefined afterwards.
    fn gives_order(&self, table: &TableName, view: &ViewText, described: &Description) -> bool {
        let is_secret = |column: &str| self.secrets.contains(&Place::column(table, column));
        let mut columns = rows_of(&described.columns, table);
        let mut indexes = rows_of(&described.indexes, table);
        !view.has_limit()
            && (columns.any(|[_, _, name, .., key, _]| key == "PRI" && is_secret(name))
                || indexes
                    .any(|[_, _, index, name, _]| is_secret(name) && view.may_use_index(index)))
    }

    async fn check_copies(&mut self, described: &Description) -> Result<(), SessionError> {
        let views = described.views.iter().map(|it| ViewText::new(it.table(), &it.definition));
        let is_own = |text: &ViewText| self.tables.iter().any(|it| it.view == text.view);
        let views: Vec<_> = views.filter(|text| !is_own(text)).collect();
        for copy in copies::find(&self.secrets, &views, described) {
            if let Some((granted, column)) = self.way_to(&copy.place, described).await? {
                self.findings.push(ways::through_copy(&copy, &granted));
                self.copies.extend(self.copied_column(&copy, column));
            }
        }
        let opaque = views.iter().filter(|text| text.is_opaque());
        let mut opaque: Vec<_> = opaque.map(|text| Place::whole(text.view.clone())).collect();
        opaque.extend(copies::find(&opaque, &views, described).into_iter().map(|it| it.place));
        let is_readable = |table: &&TableName| {
            self.facts.visible.contains(table) || self.tables.iter().any(|it| it.name == **table)
        };
        let opaque = opaque.iter().map(|it| &it.table).filter(is_readable);
        let opaque: Vec<_> = opaque.map(ToString::to_string).collect();
        let kind = "views that call stored functions or whose definition is hidden";
        self.findings.extend(ways::opaque(kind, &opaque));
        Ok(())
    }

    /// `None` unless one column repeats one protected column.
    fn copied_column(&self, copy: &copies::Copy, column: String) -> Option<CopiedColumn> {
        let mut protected = self.resolved.columns.iter().map(|it| &it.column);
        let origin = protected.find(|it| Place::column(&it.table, &it.name) == copy.origin)?;
        let (origin, relation) = (origin.to_string(), copy.place.table.to_string());
        copy.place.column.is_some().then_some(CopiedColumn {
            origin,
            relation,
            column: Some(column),
        })
    }

    /// A table or view, and a column of it, through which the account can read `place`.
    async fn way_to(
        &mut self,
        place: &Place,
        described: &Description,
    ) -> Result<Option<(TableName, String)>, SessionError> {
        let table = &place.table;
        if let Some(masked) = self.tables.iter().find(|it| it.name == *table) {
            let column = masked.column_names().find(|it| place.includes(it));
            return Ok(column.map(|it| (masked.view.clone(), it.clone())));
        }
        let view = described.view(table);
        if !self.facts.visible.contains(table) || view.is_some_and(|it| it.is_invoker()) {
            return Ok(None);
        }
        let columns = readable_columns(self.connection, table).await?;
        let readable = columns.into_iter().find(|it| place.includes(it));
        // A grant on a table's other columns is enough. MariaDB checks no privilege on the columns
        // of a USING join, and MySQL shows the histograms of them all.
        let column = readable.or_else(|| place.column.clone().filter(|_| view.is_none()));
        Ok(column.map(|it| (table.clone(), it)))
    }
}
