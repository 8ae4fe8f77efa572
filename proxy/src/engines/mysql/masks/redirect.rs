//! Makes a query read a masked table's view where it names the table.
//!
//! Nothing depends on this for safety: the server denies the real table wherever it is still named.

use std::ops::Range;

use dq_api::{Error, ErrorCode, TableName};

use super::catalog::MaskedTable;
use super::names;
use super::session::InForce;
use crate::engines::catalog::Definition;
use crate::engines::mysql::MySql;
use crate::engines::mysql::guard::{self, lexemes};
use crate::engines::mysql::rows::Rows;
use crate::hints::MASKED;
use crate::query::{Job, Statement};
use crate::sql::{self, Lexeme, Reading};

impl InForce {
    /// What `name` means, if it is a masked table or the view of one.
    pub fn definition(&self, name: &TableName, home: Option<&str>) -> Option<Definition> {
        let is_it = |it: &TableName| {
            self.is_same(names::database(it), names::database(name))
                && self.is_same(&it.name, &name.name)
        };
        let by_view = || self.tables.iter().find(|it| is_it(&it.view));
        match self.listed_as(name, home).or_else(by_view) {
            Some(table) => Some(table.definition(true)),
            None => Some(self.tables.iter().find(|it| is_it(&it.name))?.definition(false)),
        }
    }

    fn view_database(&self, name: &TableName, home: Option<&str>) -> Option<&str> {
        self.listed_as(name, home).map(|it| names::database(&it.view))
    }

    /// The masked table that `dq schema` lists as `name`. One in the URL's database has no qualifier.
    fn listed_as(&self, name: &TableName, home: Option<&str>) -> Option<&MaskedTable> {
        self.tables.iter().find(|it| {
            let database = names::database(&it.name);
            let is_home = home.is_some_and(|home| self.is_same(home, database));
            self.is_same(&it.name.name, &name.name)
                && name.schema.as_ref().map_or(is_home, |it| !is_home && self.is_same(it, database))
        })
    }

    fn is_same(&self, one: &str, other: &str) -> bool {
        one == other || self.login.ignores_case && one.to_lowercase() == other.to_lowercase()
    }

    fn may_be_named_in(&self, sql: &str) -> bool {
        let sql = sql.to_lowercase().replace('`', "");
        self.tables.iter().any(|it| sql.contains(&it.name.name.to_lowercase().replace('`', "")))
    }

    fn redirect(&self, sql: &str, home: Option<&str>, reading: &Reading) -> String {
        let lexemes = lexemes(sql);
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        for (name, at) in &reading.tables {
            let Some(database) = self.view_database(name, home) else { continue };
            let index = lexemes.partition_point(|it| it.at < *at);
            match (&name.schema, lexemes.get(index)) {
                (Some(_), Some(real)) => edits.push((real.at..real.end(), format!("`{database}`"))),
                _ if may_be_cte(&name.name, &lexemes[..index], reading) => {}
                _ => edits.push((*at..*at, format!("`{database}`."))),
            }
        }
        // A column can be written `database.table.column`.
        for [real, dot, table, next_dot] in lexemes.array_windows() {
            if dot.is(".") && next_dot.is(".") {
                let name = names::table(&real.unquoted(), &table.unquoted());
                let database = self.view_database(&name, home);
                edits.extend(database.map(|it| (real.at..real.end(), format!("`{it}`"))));
            }
        }
        edits.sort_by_key(|(range, _)| range.start);
        let (mut text, mut done) = (String::new(), 0);
        for (range, replacement) in edits {
            let Some(between) = sql.get(done..range.start) else { continue };
            text.extend([between, &replacement]);
            done = range.end;
        }
        text + &sql[done..]
    }
}

/// The guard takes a name for a table where the servers differ in whether it means a CTE: in another
/// letter case, or under a second WITH. Such a name is left to the server.
fn may_be_cte(name: &str, before: &[Lexeme], reading: &Reading) -> bool {
    let is_with = |[word, next]: &&[Lexeme; 2]| word.is("WITH") && !next.is("ROLLUP");
    let mut aliases = before.iter().filter(|it| reading.aliases.contains(&it.at));
    aliases.any(|alias| {
        alias.unquoted().to_lowercase() == name.to_lowercase()
            && (alias.unquoted() != name || before.array_windows().filter(is_with).count() > 1)
    })
}

impl MySql {
    /// Starts the statement on the role's views. `prefix` gives the text that goes before it.
    pub async fn start(
        &self,
        job: Job<'_>,
        prefix: fn(bool) -> &'static str,
        statement: Statement<'_>,
    ) -> Result<Rows, Error> {
        let start = async |statement| {
            let lease = self.begin(job).await?;
            let prefix = prefix(lease.server.version.is_mariadb());
            Rows::start(&self.pool, lease, job, prefix, statement).await
        };
        let Some(sql) = self.redirected(statement.sql).await? else {
            return start(statement).await;
        };
        match start(Statement { sql: &sql, ..statement }).await {
            // The error must point into the text that the caller wrote.
            Err(error) if error.code == ErrorCode::SyntaxError => start(statement).await,
            Err(error) if is_plan_denied(&error) => Err(plan_denied(error)),
            Err(error) => Err(error),
            Ok(mut rows) => {
                // The server names a column without an alias after its text.
                for table in &self.masks.in_force().tables {
                    rows.remove_from_column_names(&format!("`{}`.", names::database(&table.view)));
                }
                Ok(rows)
            }
        }
    }

    /// `None` if the statement names no masked table.
    pub async fn redirected(&self, sql: &str) -> Result<Option<String>, Error> {
        let (in_force, home) = (self.masks.in_force(), self.database().map(String::from));
        if in_force.tables.is_empty() || !in_force.may_be_named_in(sql) {
            return Ok(None);
        }
        let redirect = move |sql: &str| {
            let home = home.as_deref();
            Ok(guard::inspect(sql, home, |reading| in_force.redirect(sql, home, reading)))
        };
        let redirected = sql::parse_on_thread(sql, redirect).await.map_err(|it| it.error)?;
        Ok(redirected.filter(|text| text != sql))
    }
}

/// Any other denial has a SQLSTATE of its own.
fn is_plan_denied(error: &Error) -> bool {
    error.code == ErrorCode::PermissionDenied && error.sqlstate.as_deref() == Some("HY000")
}

fn plan_denied(error: Error) -> Error {
    let hint = "the database shows no plan for a table with masked or hidden columns, because a \
                plan can hold their values. The query itself can run";
    Error { cause: Some(MASKED.into()), ..error.with_hint(hint) }
}
