//! The short statements that a role has sent lately, so that one which is sent again with other
//! parameters is not parsed again. Its calls are still checked each time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{ParsedQuery, parse};
use crate::sql::Refusal;

/// These limit the SQL. What is kept of a statement can be some hundred times as large.
const MAX_STATEMENT_BYTES: usize = 1 << 10;
const MAX_TOTAL_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct RecentQueries(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_sql: HashMap<String, Arc<ParsedQuery>>,
    bytes: usize,
}

impl RecentQueries {
    /// Gives what [`parse`] gives.
    pub async fn parse(&self, sql: &str) -> Result<Arc<ParsedQuery>, Refusal> {
        if let Some(parsed) = self.entries().by_sql.get(sql) {
            return Ok(Arc::clone(parsed));
        }
        let parsed = Arc::new(parse(sql).await?);
        if sql.len() <= MAX_STATEMENT_BYTES {
            let mut entries = self.entries();
            if entries.bytes + sql.len() > MAX_TOTAL_BYTES {
                *entries = Entries::default();
            }
            entries.bytes += sql.len();
            entries.by_sql.insert(sql.into(), Arc::clone(&parsed));
        }
        Ok(parsed)
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_latest_short_statements_are_kept() {
        let recent = RecentQueries::default();
        let parse = async |sql: &str| recent.parse(sql).await.unwrap();
        let (first, long) = (parse("SELECT 0").await, format!("SELECT '{}'", "x".repeat(2000)));
        assert!(!Arc::ptr_eq(&parse(&long).await, &parse(&long).await));
        assert!(Arc::ptr_eq(&first, &parse("SELECT 0").await));
        for number in 1..1000 {
            parse(&format!("SELECT {number}")).await;
        }
        assert!(!Arc::ptr_eq(&first, &parse("SELECT 0").await));
    }
}
