//! Picks the business terms that a listing shows.
//!
//! A term's example can name any table or column, and only the database knows whether the role may
//! read them all. So a role sees a term only if the database accepts its example from that role.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dq_api::schema::Term;
use dq_api::{Error, ErrorCode, TableName};
use tokio::time::{Instant, timeout_at};

use super::listing::{Selection, TermDetail};
use crate::config;
use crate::engines::engine::Engine;
use crate::query::Job;
use crate::sql;

/// For this long after a revocation a listing can still name a term. Its text is never shown on an
/// old verdict.
const MAX_AGE: Duration = Duration::from_mins(1);
/// An example waits for a lock on its tables, and must not hold up the whole listing.
const EXAMPLE_TIMEOUT: Duration = Duration::from_secs(2);
const TOTAL_TIMEOUT: Duration = Duration::from_secs(5);

/// The tables that an example names, or `None` if the role cannot run it.
type Verdict = Option<Arc<BTreeSet<TableName>>>;

/// One role's recent verdicts, by the example's SQL.
#[derive(Default)]
pub struct ExampleVerdicts(Mutex<HashMap<String, (Instant, Verdict)>>);

#[derive(Default)]
pub struct Terms {
    pub visible: Vec<Term>,
    /// Whether a term was left out because the database gave no verdict in time.
    pub is_incomplete: bool,
}

impl ExampleVerdicts {
    pub async fn select(
        &self,
        engine: &dyn Engine,
        job: Job<'_>,
        all: &[config::Term],
        selection: &Selection,
    ) -> Terms {
        self.lock().retain(|_, (decided_at, _)| decided_at.elapsed() < MAX_AGE);
        let give_up = Instant::now() + TOTAL_TIMEOUT.min(job.deadline.remaining() / 2);
        let mut terms = Terms::default();
        for term in all {
            let Some(detail) = selection.term_detail(term) else { continue };
            let is_whole = detail == TermDetail::Whole;
            if let Some(sql) = &term.sql {
                let known = self.lock().get(sql).filter(|_| !is_whole).map(|it| it.1.clone());
                let verdict = match known {
                    None => self.decide(engine, job, sql, give_up).await,
                    known => known,
                };
                terms.is_incomplete |= verdict.is_none();
                if !verdict.flatten().is_some_and(|named| is_whole || selection.wants_any(&named)) {
                    continue;
                }
            }
            let shown = |text: &Option<String>| text.clone().filter(|_| is_whole);
            let (note, sql) = (shown(&term.note), shown(&term.sql));
            terms.visible.push(Term { name: term.name.clone(), note, sql });
        }
        terms
    }

    /// `None` if the database did not answer.
    async fn decide(
        &self,
        engine: &dyn Engine,
        job: Job<'_>,
        sql: &str,
        give_up: Instant,
    ) -> Option<Verdict> {
        let now = Some(Instant::now()).filter(|now| *now < give_up)?;
        let attempt = timeout_at(give_up.min(now + EXAMPLE_TIMEOUT), try_example(engine, job, sql));
        let verdict = match attempt.await.ok()? {
            Ok(tables) => Some(Arc::new(tables)),
            Err(error) if is_transient(&error) => return None,
            Err(_) => None,
        };
        self.lock().insert(sql.to_owned(), (now, verdict.clone()));
        Some(verdict)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, (Instant, Verdict)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Passes an example through the guard and has the database compile it, without running it.
/// Returns the tables that it names.
pub async fn try_example(
    engine: &dyn Engine,
    job: Job<'_>,
    sql: &str,
) -> Result<BTreeSet<TableName>, Error> {
    sql::check_text(sql).map_err(|refusal| refusal.error)?;
    let query = engine.vet(sql, job.deadline).await.map_err(|refusal| refusal.error)?;
    engine.compile(job, sql).await?;
    Ok(query.tables)
}

fn is_transient(error: &Error) -> bool {
    matches!(error.code, ErrorCode::Unavailable | ErrorCode::Busy | ErrorCode::Timeout)
}
