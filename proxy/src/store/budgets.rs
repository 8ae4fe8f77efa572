//! What each caller has received from each role today.

use sqlx::Row;

use super::statement::{Statement, Value};
use super::{StoreConnection, Transaction};

/// Adds to the row of an account, or starts it again if its day is over. A replica whose clock is
/// still on the day before adds to the newer day, so that it cannot undo a reset.
const ADD: &str = "INSERT INTO dq_budgets (account, day, row_count, byte_count) \
    VALUES ($1, $2, $3, $4) ON CONFLICT (account) DO UPDATE SET \
    row_count = excluded.row_count + CASE WHEN dq_budgets.day < excluded.day THEN 0 ELSE dq_budgets.row_count END, \
    byte_count = excluded.byte_count + CASE WHEN dq_budgets.day < excluded.day THEN 0 ELSE dq_budgets.byte_count END, \
    day = CASE WHEN dq_budgets.day < excluded.day THEN excluded.day ELSE dq_budgets.day END";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub rows: u64,
    pub bytes: u64,
}

/// An amount to add to what one caller has received from one role on one day.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Charge {
    /// Identifies the caller and the role.
    pub account: String,
    /// Days since 1970-01-01, in UTC.
    pub day: i64,
    pub amount: Usage,
}

impl StoreConnection {
    pub async fn usage(&mut self, account: &str, day: i64) -> anyhow::Result<Usage> {
        let mut read = Statement::new("SELECT row_count, byte_count FROM dq_budgets");
        read.push(" WHERE account = ").bind(Value::text(account)).push(" AND day >= ").bind(day);
        let Some(row) = self.fetch(read).await?.pop() else { return Ok(Usage::default()) };
        let (rows, bytes): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
        Ok(Usage { rows: rows.try_into()?, bytes: bytes.try_into()? })
    }
}

impl Transaction {
    pub(super) async fn has_room_for(
        &mut self,
        charge: &Charge,
        limit: Usage,
    ) -> anyhow::Result<bool> {
        let used = self.connection.usage(&charge.account, charge.day).await?;
        Ok(used.rows.saturating_add(charge.amount.rows) <= limit.rows
            && used.bytes.saturating_add(charge.amount.bytes) <= limit.bytes)
    }

    pub(super) async fn add_charge(&mut self, charge: &Charge) -> anyhow::Result<()> {
        let Charge { account, day, amount } = charge;
        let mut add = Statement::new(ADD);
        add.add_value(Value::text(account)).add_value(*day);
        add.add_value(i64::try_from(amount.rows)?).add_value(i64::try_from(amount.bytes)?);
        self.connection.fetch(add).await.map(drop)
    }

    /// Copies today's usage to a new store, so that a move refunds nothing.
    pub async fn copy_budgets_to(&mut self, target: &mut Self, today: i64) -> anyhow::Result<()> {
        let mut read = Statement::new("SELECT account, day, row_count, byte_count FROM dq_budgets");
        read.push(" WHERE day >= ").bind(today);
        for row in self.connection.fetch(read).await? {
            let (rows, bytes): (i64, i64) = (row.try_get(2)?, row.try_get(3)?);
            let amount = Usage { rows: rows.try_into()?, bytes: bytes.try_into()? };
            let charge = Charge { account: row.try_get(0)?, day: row.try_get(1)?, amount };
            target.add_charge(&charge).await?;
        }
        Ok(())
    }
}
