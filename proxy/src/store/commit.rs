//! One transaction that extends the chain, under a lock that every replica takes.

use dq_api::Revision;
use dq_api::audit::{Finish, Hash, Head, QueryIndex, Signature};
use sqlx::Row;

use super::records::{head_of, signature_of};
use super::statement::{Statement, Value};
use super::{Link, setup};

const BEGIN_ON_SQLITE: &str = "BEGIN IMMEDIATE";
/// The server ends a replica that stalls while it holds the lock. A commit is durable even where
/// the server's default is not to wait for the disk.
const BEGIN_ON_POSTGRES: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '3s'; SET LOCAL lock_timeout = '4s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; \
    SELECT 1 FROM dq_store FOR UPDATE";

const READ_TIP: &str = "SELECT coalesce(e.seq, 0) AS seq, e.hash, e.public_key, e.signature, s.oldest_release, \
    (SELECT coalesce(max(revision), 0) FROM dq_mappings) AS revision \
    FROM dq_store s LEFT JOIN dq_audit_events e ON e.seq = (SELECT max(seq) FROM dq_audit_events)";

/// The state of the store while the lock is held.
#[derive(Debug)]
pub struct Tip {
    pub head: Head,
    pub signature: Option<Signature>,
    pub revision: Revision,
}

pub struct NewRecord {
    pub prev: Hash,
    pub head: Head,
    pub event: String,
    pub signature: Option<Signature>,
    /// If it is the first event of a query.
    pub index: Option<QueryIndex>,
    /// If it is the outcome of one.
    pub finish: Option<Finish>,
}

/// It owns its connection, so that if it is dropped midway the connection goes too.
pub struct Commit {
    pub(super) link: Link,
    tip: Tip,
}

impl Link {
    pub async fn begin(mut self) -> anyhow::Result<Commit> {
        self.run(if self.file.is_some() { BEGIN_ON_SQLITE } else { BEGIN_ON_POSTGRES }).await?;
        let tip = self.tip().await?;
        Ok(Commit { link: self, tip })
    }

    pub async fn tip(&mut self) -> anyhow::Result<Tip> {
        self.file.as_ref().map(|file| file.ensure_in_place()).transpose()?;
        let row = sqlx::query(READ_TIP).fetch_one(&mut self.connection).await?;
        setup::ensure_may_open(&row.try_get::<String, _>("oldest_release")?)?;
        let revision = Revision(row.try_get::<i64, _>("revision")?.try_into()?);
        Ok(Tip { head: head_of(&row)?, signature: signature_of(&row)?, revision })
    }
}

impl Commit {
    pub fn tip(&self) -> &Tip {
        &self.tip
    }

    /// Whether the chain passes through `head`.
    pub async fn holds(&mut self, head: Head) -> anyhow::Result<bool> {
        let mut find = Statement::new("SELECT seq FROM dq_audit_events WHERE seq = ");
        find.bind(Value::seq(head.seq)).push(" AND hash = ").bind(Value::text(head.hash));
        Ok(!self.link.fetch(find).await?.is_empty())
    }

    /// Adds `records` and commits. When this returns, they are on disk.
    pub async fn finish(mut self, records: Vec<NewRecord>) -> anyhow::Result<Link> {
        let (mut events, mut queries, mut tables, mut outcomes) = (vec![], vec![], vec![], vec![]);
        for NewRecord { prev, head, event, signature, index, finish } in records {
            let seq = || Value::seq(head.seq);
            events.push([
                seq(),
                Value::text(prev),
                Value::text(head.hash),
                Value::Text(signature.as_ref().map(|it| it.public_key.to_string())),
                Value::Text(signature.map(|it| it.value)),
                Value::seq(finish.as_ref().map(|finish| finish.start_seq)),
                Value::Text(Some(event)),
            ]);
            outcomes.extend(
                finish.map(|it| [Value::seq(it.start_seq), Value::text(it.outcome), seq()]),
            );
            let Some(index) = index else { continue };
            let time = || Value::from(index.time_us);
            tables.extend(index.tables.iter().map(|name| [seq(), Value::text(name), time()]));
            queries.push([
                seq(),
                time(),
                Value::text(index.query_id),
                Value::text(index.subject),
                Value::Text(index.email),
                Value::Text(index.source),
                Value::Text(index.role),
                Value::Text(index.session),
                Value::text(index.outcome),
            ]);
        }
        let link = &mut self.link;
        link.write_rows(INSERT_EVENTS, events).await?;
        link.write_rows(INSERT_QUERIES, queries).await?;
        link.write_rows(INSERT_TABLES, tables).await?;
        link.write_rows(SET_OUTCOMES, outcomes).await?;
        link.run("COMMIT").await?;
        Ok(self.link)
    }
}

const INSERT_EVENTS: (&str, &str) =
    ("INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, start_seq, event)", "");
const INSERT_QUERIES: (&str, &str) = (
    "INSERT INTO dq_audit_queries (seq, time_us, query_id, subject, email, source, role, session, outcome)",
    "",
);
const INSERT_TABLES: (&str, &str) = ("INSERT INTO dq_audit_tables (seq, name, time_us)", "");
const SET_OUTCOMES: (&str, &str) = (
    "UPDATE dq_audit_queries SET outcome = given.column2, finish_seq = given.column3 FROM (",
    ") AS given WHERE seq = given.column1",
);
