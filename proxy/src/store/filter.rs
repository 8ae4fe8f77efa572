//! Translates an auditor's search into SQL conditions on the search columns.

use dq_api::audit::{Outcome, Search, Term, search_key};

use super::statement::{Statement, Value};

/// Release 0.1.0 writes no profile and no error code, so a search by one of those takes its rows
/// apart from the others.
const WITHOUT_PROFILE: &str = "";
/// The role and the source of such a row, each after the condition of its partial index. With `=` in
/// that condition, a planner could scan the index of the profile instead.
const OLD_ROLE: &str = "q.profile <= '' AND q.role";
const OLD_SOURCE: &str = "q.profile <= '' AND q.source";

/// A condition on a row `q` of `dq_audit_queries`.
pub(super) enum Condition {
    /// An indexed column equals this key.
    Column(&'static str, String),
    /// The SQL names a table with this key.
    NamedTable(String),
    /// The profile has all of these terms. The first should be the rarest.
    Terms(Vec<String>),
}

impl Condition {
    pub(super) fn without_profile() -> Self {
        Self::Column("q.profile", WITHOUT_PROFILE.into())
    }

    pub(super) fn is_on_profile(&self) -> bool {
        matches!(self, Self::Terms(_) | Self::Column("q.profile", _))
    }

    /// Appends the condition inside `coalesce`. There it cannot use an index, and PostgreSQL
    /// estimates that it is often true. So the planner scans the index that was chosen for it, and
    /// never joins or sorts the whole log.
    pub(super) fn push_check(&self, statement: &mut Statement) {
        match self {
            Self::Column(column, key) => {
                statement.push(" AND coalesce(").push(column).push(" = ");
                statement.bind(Value::text(key)).push(", false)");
            }
            Self::NamedTable(key) => {
                statement.push(" AND coalesce((SELECT true FROM dq_audit_tables t");
                statement.push(" WHERE t.seq = q.seq AND t.name = ");
                statement.bind(Value::text(key)).push("), false)");
            }
            Self::Terms(terms) => push_term_checks(statement, "q.profile", terms),
        }
    }
}

pub(super) fn push_term_checks(statement: &mut Statement, profile: &'static str, terms: &[String]) {
    for term in terms {
        statement.push(" AND coalesce((SELECT true FROM dq_audit_terms x WHERE x.profile = ");
        statement.push(profile).push(" AND x.term = ").bind(Value::text(term)).push("), false)");
    }
}

/// The conditions that the row of every match meets.
pub(super) struct Conditions {
    pub(super) main: Vec<Condition>,
    /// The conditions for rows without a profile, if `main` leaves those out.
    pub(super) for_old_rows: Option<Vec<Condition>>,
}

impl Conditions {
    pub(super) fn of(search: &Search) -> Self {
        let Search { filter, extended } = search;
        let stored = |outcome| if outcome == Outcome::Unknown { Outcome::Running } else { outcome };
        let query_id = filter.query_id.map(|id| id.to_string());
        let shared = [
            ("q.query_id", query_id.as_deref()),
            ("q.session", filter.session.as_deref()),
            ("q.subject", filter.subject.as_deref()),
            ("q.email", filter.email.as_deref()),
            ("q.outcome", filter.outcome.map(stored).map(Outcome::as_str)),
        ];
        let mut main = columns(shared);
        let (count_of_shared, terms) = (main.len(), terms(search));
        main.extend(columns([("q.error_code", extended.error.map(|code| code.as_str()))]));
        main.extend((!terms.is_empty()).then_some(Condition::Terms(terms)));
        let for_old_rows = (main.len() > count_of_shared).then(|| {
            let mut old = columns(shared);
            old.push(Condition::without_profile());
            old.extend(columns([
                (OLD_ROLE, filter.role.as_ref().map(|role| role.as_str())),
                (OLD_SOURCE, filter.source.as_ref().map(|source| source.as_str())),
            ]));
            let table = filter.table.as_ref().filter(|_| !extended.unjudged);
            old.extend(table.map(|table| Condition::NamedTable(search_key(&table.name))));
            old
        });
        // A query without a profile has no `reads`, so it is never known to have read a column.
        let old_rows_can_match = extended.column.is_none() || extended.unjudged;
        Self { main, for_old_rows: for_old_rows.filter(|_| old_rows_can_match) }
    }
}

fn columns<const N: usize>(wanted: [(&'static str, Option<&str>); N]) -> Vec<Condition> {
    let condition =
        |(column, text): (_, Option<&str>)| Some(Condition::Column(column, search_key(text?)));
    wanted.into_iter().filter_map(condition).collect()
}

pub(super) fn terms(Search { filter, extended }: &Search) -> Vec<String> {
    let column = extended.column.as_ref().map(|it| Term::Column(&it.table, &it.name));
    let reads = match extended.unjudged {
        true => [Some(Term::Incomplete), None],
        false => [column, filter.table.as_ref().map(Term::Table)],
    };
    let others = [
        filter.role.as_ref().map(Term::Role),
        extended.kind.map(Term::Kind),
        filter.source.as_ref().map(Term::Source),
        extended.issuer.as_ref().map(Term::Issuer),
    ];
    reads.into_iter().chain(others).flatten().map(Term::key).collect()
}
