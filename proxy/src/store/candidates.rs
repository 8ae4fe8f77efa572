//! Chooses the index by which to find the next rows that meet some conditions, and writes the SQL.
//!
//! SQLite has no statistics to choose by, and PostgreSQL's say nothing of where in time the matches
//! lie. So each condition is probed with a short statement of its own.

use sqlx::Row;

use super::filter::{Condition, push_term_checks};
use super::statement::{Statement, Value};
use super::time_range::TimeRange;
use super::{Cursor, Order, StoreConnection};

pub(super) const BATCH_LIMIT: &str = " LIMIT 128";

/// The part of the log in which a batch is looked for.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) range: TimeRange,
    pub(super) order: Order,
    pub(super) cursor: Option<Cursor>,
    /// The last record that the reader sees.
    pub(super) through: u64,
}

/// How soon a scan of the window meets a batch of matches. The most selective sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Density {
    /// The window holds less than a batch.
    Few,
    /// Terms that too few of the next rows have. They are found through their profiles.
    Sparse,
    /// The greater the number, the sooner the batch is full.
    Dense(i64),
}

pub(super) struct Plan {
    /// The condition whose index is scanned. Without one, it is the index of the time.
    indexed: Option<Condition>,
    checked: Vec<Condition>,
    window: Window,
    limit: &'static str,
}

impl StoreConnection {
    pub(super) async fn plan(
        &mut self,
        checked: Vec<Condition>,
        window: Window,
    ) -> anyhow::Result<Plan> {
        if matches!(checked[..], [] | [Condition::Column(..)]) {
            return Ok(Plan::new(checked, Some(0), window));
        }
        let mut probed = Vec::new();
        for (at, condition) in checked.iter().enumerate() {
            match (self.probe(condition, window).await?, condition) {
                (Density::Few, _) => return Ok(Plan::new(checked, Some(at), window)),
                // Common terms may have thousands of profiles, and are quicker to check on each row.
                (Density::Dense(_), Condition::Terms(_)) => {}
                (density, _) => probed.push((density, at)),
            }
        }
        Ok(Plan::new(checked, probed.into_iter().min().map(|(_, at)| at), window))
    }

    async fn probe(&mut self, condition: &Condition, window: Window) -> anyhow::Result<Density> {
        let Window { range, order, .. } = window;
        let mut probe = Statement::new("SELECT time_us FROM ");
        match condition {
            Condition::Column(column, key) => {
                probe.push("dq_audit_queries q WHERE ").push(column).push(" = ");
                probe.bind(Value::text(key))
            }
            Condition::NamedTable(key) => {
                probe.push("dq_audit_tables WHERE name = ").bind(Value::text(key))
            }
            Condition::Terms(_) => {
                probe.push("(SELECT time_us, profile FROM dq_audit_queries WHERE true")
            }
        };
        range.push_to(&mut probe, "time_us");
        probe.push(" ORDER BY time_us").push(order.keyword());
        let mut otherwise = Density::Few;
        if let Condition::Terms(_) = condition {
            condition.push_check(probe.push(" LIMIT 2048) q WHERE true"));
            otherwise = Density::Sparse;
        }
        probe.push(" LIMIT 1 OFFSET 127");
        let Some(row) = self.fetch(probe).await?.pop() else { return Ok(otherwise) };
        let time: i64 = row.try_get(0)?;
        Ok(Density::Dense(if order == Order::NewestFirst { time } else { time.saturating_neg() }))
    }

    /// Appends a `SELECT` of the `seq` and `time_us` of rows. The next batch is among them.
    pub(super) fn push_candidates(&self, statement: &mut Statement, plan: &Plan) {
        if let Some(Condition::Terms(terms)) = &plan.indexed
            && let Some((first, others)) = terms.split_first()
        {
            statement.push("SELECT q.seq, q.time_us FROM dq_audit_terms p CROSS JOIN ");
            // Only `LATERAL` makes PostgreSQL stop each profile's scan after a batch.
            statement.push(self.dialect(
                "dq_audit_queries q INDEXED BY dq_audit_queries_by_profile",
                "LATERAL (SELECT q.seq, q.time_us FROM dq_audit_queries q",
            ));
            statement.push(" WHERE q.profile = p.profile");
            let push_terms = |statement: &mut Statement| {
                statement.push(" AND p.term = ").bind(Value::text(first));
                push_term_checks(statement, "p.profile", others);
            };
            plan.push_checks(statement, "q.time_us", "q.seq");
            if self.file.is_some() {
                push_terms(statement);
                plan.push_order(statement, "q.time_us", "q.seq");
            } else {
                plan.push_order(statement, "q.time_us", "q.seq");
                push_terms(statement.push(") q WHERE true"));
            }
        } else {
            let (time, seq) = plan.push_source(statement.push("SELECT q.seq, q.time_us"));
            plan.push_order(statement, time, seq);
        }
    }
}

impl Plan {
    /// A plan for one batch that scans the index of the condition at `indexed`, if there is one.
    pub(super) fn new(mut checked: Vec<Condition>, indexed: Option<usize>, window: Window) -> Self {
        let indexed = indexed.filter(|at| *at < checked.len()).map(|at| checked.remove(at));
        Self { indexed, checked, window, limit: BATCH_LIMIT }
    }

    pub(super) fn with_limit(self, limit: &'static str) -> Self {
        Self { limit, ..self }
    }

    /// Appends `FROM` and `WHERE`. Returns the time and record number columns of the scanned index.
    pub(super) fn push_source(&self, statement: &mut Statement) -> (&'static str, &'static str) {
        let (mut time, mut seq) = ("q.time_us", "q.seq");
        match &self.indexed {
            Some(Condition::NamedTable(key)) => {
                statement.push(" FROM dq_audit_tables t CROSS JOIN dq_audit_queries q");
                statement.push(" WHERE q.seq = t.seq AND t.name = ").bind(Value::text(key));
                (time, seq) = ("t.time_us", "t.seq");
            }
            Some(Condition::Column(column, key)) => {
                statement.push(" FROM dq_audit_queries q WHERE ").push(column).push(" = ");
                statement.bind(Value::text(key));
            }
            other => {
                statement.push(" FROM dq_audit_queries q WHERE true");
                other.iter().for_each(|terms| terms.push_check(statement));
            }
        }
        self.push_checks(statement, time, seq);
        (time, seq)
    }

    fn push_checks(&self, statement: &mut Statement, time: &'static str, seq: &'static str) {
        let Window { range, order, cursor, through } = self.window;
        self.checked.iter().for_each(|condition| condition.push_check(statement));
        range.push_to(statement, time);
        // `+ 0` stops the planner from scanning the primary key instead of the chosen index.
        statement.push(" AND q.seq + 0 <= ").bind(Value::seq(through));
        if let Some(cursor) = cursor {
            let beyond = if order == Order::NewestFirst { ") < (" } else { ") > (" };
            statement.push(" AND (").push(time).push(", ").push(seq).push(beyond);
            statement.bind(cursor.time_us).push(", ").bind(cursor.seq).push(")");
        }
    }

    fn push_order(&self, statement: &mut Statement, time: &'static str, seq: &'static str) {
        let direction = self.window.order.keyword();
        statement.push(" ORDER BY ").push(time).push(direction).push(", ").push(seq);
        statement.push(direction).push(self.limit);
    }
}
