//! Enforces `rows_per_day` and `bytes_per_day`.
//!
//! Data is charged before it is sent, in a commit of the log that succeeds only if the budget covers
//! it. The log's lock orders the charges of all replicas, and nothing is ever refunded. So a crash
//! or a disconnect can charge for data that never arrived, but no data arrives without a charge.

use dq_api::audit::{Actor, Fact, Hash};
use dq_api::whoami::BudgetLeft;
use dq_api::{Error, ErrorCode, QueryId, RoleName};
use jiff::Timestamp;

use super::entry::Entry;
use super::{AppendError, Audit};
use crate::policy::Grant;
use crate::query::{QueryInput, Work};
use crate::store::{self, Charge, Mutation, Precondition, Store, Usage};

const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

/// One caller's daily budget on one role.
pub struct Budget {
    account: String,
    role: RoleName,
    rows: Option<u64>,
    bytes: Option<u64>,
}

/// Charges one query to its caller's budget.
pub struct QueryBudget {
    budget: Budget,
    audit: Audit,
    query_id: QueryId,
}

impl Budget {
    /// `None` if the role has no budget.
    pub fn of(caller: &Actor, grant: &Grant) -> Option<Self> {
        let (rows, bytes) = (grant.limits().rows_per_day, grant.limits().bytes_per_day);
        rows.or(bytes)?;
        let names =
            serde_json::json!([caller.issuer, caller.subject, grant.source(), grant.role()]);
        let account = Hash::of(&[names.to_string().as_bytes()]).to_string();
        Some(Self { account, role: grant.role().clone(), rows, bytes })
    }

    /// `None` also for a listing of the schema, which holds no data.
    pub(super) fn of_query(input: &QueryInput, grant: &Grant) -> Option<Self> {
        let reads_data = !matches!(input.work, Work::Schema(_));
        reads_data.then(|| Self::of(&input.requester.actor, grant))?
    }

    pub async fn left(&self, store: &Store) -> Result<BudgetLeft, Error> {
        let day = today();
        let read = async { store.connect().await?.usage(&self.account, day).await };
        let used = store::with_timeout(read).await.map_err(store::unavailable)?;
        Ok(BudgetLeft {
            rows: self.rows.map(|limit| limit.saturating_sub(used.rows)),
            bytes: self.bytes.map(|limit| limit.saturating_sub(used.bytes)),
            resets_at: end_of(day),
        })
    }

    /// A query starts only while this holds.
    pub(super) fn is_not_used_up(&self) -> Precondition {
        self.covers(self.charge(Usage { rows: 1, bytes: 1 }))
    }

    pub fn used_up(&self) -> Error {
        self.error("is used up", "do not retry before then; tell your user")
    }

    fn charge(&self, amount: Usage) -> Charge {
        Charge { account: self.account.clone(), day: today(), amount }
    }

    fn covers(&self, charge: Charge) -> Precondition {
        let [rows, bytes] = [self.rows, self.bytes].map(|limit| limit.unwrap_or(u64::MAX));
        Precondition::WithinBudget { charge, limit: Usage { rows, bytes } }
    }

    fn error(&self, problem: &str, hint: &str) -> Error {
        let limits = [(self.rows, "rows"), (self.bytes, "bytes")].into_iter();
        let limits: Vec<_> =
            limits.filter_map(|(n, unit)| Some(format!("{} {unit}", n?))).collect();
        let (role, limits, reset) = (&self.role, limits.join(" and "), end_of(today()));
        let message = format!(
            "the daily budget of the role {role}, {limits}, {problem}; it resets at {reset}"
        );
        let error = ErrorCode::Forbidden.because(message).with_hint(hint);
        Error { cause: Some("over_budget".into()), ..error }
    }
}

impl Audit {
    /// `None` if the query has no budget, which then costs it nothing.
    pub fn budget_for(&self, input: &QueryInput, grant: &Grant) -> Option<QueryBudget> {
        let budget = Budget::of_query(input, grant)?;
        Some(QueryBudget { budget, audit: self.clone(), query_id: input.query_id })
    }
}

impl QueryBudget {
    /// Makes the charge durable. The data may be sent only if this succeeds.
    pub async fn charge(&self, rows: u64, bytes: u64) -> Result<(), Error> {
        let charge = self.budget.charge(Usage { rows, bytes });
        let entry = Entry::new(Fact::BudgetCharged { query_id: self.query_id, rows, bytes })
            .only_if(self.budget.covers(charge.clone()))
            .with(Mutation::Charge(charge));
        self.audit.append(entry).await.map(drop).map_err(|why| match why {
            AppendError::OverBudget => self.budget.error(
                "has too little left for this result",
                "aggregate or filter to get less; `dq whoami` shows what is left",
            ),
            _ => ErrorCode::Unavailable
                .because("dq cannot record this result against the daily budget")
                .with_hint("try again later"),
        })
    }

    /// Charges the text of an error that may come from the database, because it can quote rows.
    /// Returns the error to send: this one, or the reason why it could not be charged.
    pub async fn charge_error(&self, error: Error) -> Error {
        use ErrorCode::{Busy, Forbidden, Timeout, Unavailable};
        let is_dqs_own = matches!(error.code, Busy | Forbidden | Timeout)
            || (error.code == Unavailable && error.sqlstate.is_none());
        if is_dqs_own {
            return error;
        }
        let bytes = error.message.len() + error.hint.as_ref().map_or(0, String::len);
        self.charge(0, bytes as u64).await.err().unwrap_or(error)
    }
}

/// Days since 1970-01-01, in UTC.
pub(super) fn today() -> i64 {
    Timestamp::now().as_second().div_euclid(SECONDS_PER_DAY)
}

fn end_of(day: i64) -> Timestamp {
    Timestamp::from_second((day + 1) * SECONDS_PER_DAY).unwrap_or(Timestamp::MAX)
}
