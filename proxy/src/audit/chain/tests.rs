//! The locked commit, against a real SQLite store. `tests/store` covers PostgreSQL and the
//! lock-free commit.

use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::pin;
use std::task::Poll;

use dq_api::audit::{Actor, Anchor, Fact, Hash, Verifier};
use dq_api::mapping::Difference;
use dq_api::{ErrorCode, QueryId, Revision};
use serde_json::{from_value, json};
use tempfile::TempDir;

use super::*;
use crate::store::{Mutation, NewRevision};
use crate::{config, files};

/// A new log, which holds only its first record.
struct Log {
    store: Store,
    folder: TempDir,
}

impl Log {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let store = Store::new(&config::Store::on_sqlite(folder.path().join("dq.db")));
        let log = Self { store, folder };
        log.store.create().await.unwrap();
        PrivateKey::create(&log.key_file()).unwrap();
        keys::begin_log(&log.store, &log.key()).await.unwrap();
        log
    }

    fn key_file(&self) -> PathBuf {
        self.folder.path().join("audit.key")
    }

    fn key(&self) -> PrivateKey {
        PrivateKey::load(&self.key_file()).unwrap()
    }

    fn chain(&self) -> Chain {
        Chain::new(self.store.clone(), self.key())
    }

    fn execute(&self, sql: &str) {
        let file = rusqlite::Connection::open(self.folder.path().join("dq.db")).unwrap();
        file.execute_batch(sql).unwrap();
    }

    async fn revision(&self) -> Revision {
        self.store.connect().await.unwrap().tip().await.unwrap().revision
    }

    /// Verifies the log, and returns the label of each event after the first.
    async fn labels(&self) -> Vec<String> {
        let mut connection = self.store.connect().await.unwrap();
        let head = connection.tip().await.unwrap().head;
        let records = connection.records(0, head.seq).await.unwrap();
        let mut verifier = Verifier::new(Anchor::default());
        let labels = records.iter().map(|record| label(&verifier.push(record).unwrap().fact));
        let labels = labels.skip(1).collect();
        assert_eq!(verifier.finish().unwrap().head, head);
        labels
    }
}

/// An entry with no preconditions, whose [`label`] is `name`.
pub fn event(name: &str) -> Entry {
    let error_code = ErrorCode::Unauthenticated;
    Entry::new(Fact::TokenRejected { client_ip: None, error_code, reason: name.into() })
}

pub fn label(fact: &Fact) -> String {
    match fact {
        Fact::TokenRejected { reason, .. } => reason.clone(),
        Fact::QueryFinished(finish) => format!("record {} {}", finish.start_seq, finish.outcome),
        other => json!(other)["type"].as_str().unwrap().into(),
    }
}

fn query_start() -> Entry {
    let query = json!({
        "query_id": QueryId::generate(), "kind": "query", "sql": "SELECT 1", "params": [], "tables": [],
        "issuer": "corp", "subject": "ada", "email_verified": false, "claims": {}, "revision": 1,
    });
    Entry::new(Fact::QueryStarted {
        query: from_value(query).unwrap(),
        deadline: jiff::Timestamp::MAX,
    })
}

fn actor() -> Actor {
    let actor =
        json!({ "issuer": "corp", "subject": "ada", "email_verified": false, "claims": {} });
    from_value(actor).unwrap()
}

/// The verifier accepts a query only after the mappings that allowed it were logged.
fn first_mappings() -> Entry {
    let (revision, sha256, difference) = (Revision(1), Hash::of(&[b"[]"]), Difference::default());
    Entry::new(Fact::MappingsChanged { actor: actor(), revision, sha256, difference })
        .with(add_revision(1))
}

fn add_revision(revision: u32) -> Mutation {
    Mutation::AddRevision(Box::new(NewRevision {
        revision: Revision(revision),
        actor: actor(),
        difference: Difference::default(),
        mappings: "[]".into(),
    }))
}

async fn extend(chain: &mut Chain, entries: &[Entry]) -> Vec<Result<u64, Precondition>> {
    let results = chain.extend(entries).await.unwrap().results;
    results.into_iter().map(|result| result.map(|receipt| receipt.seq)).collect()
}

async fn assert_refuses(chain: &mut Chain, cause: &str) {
    let error = chain.extend(&[event("refused")]).await.err().unwrap().to_string();
    assert!(error.contains(cause), "{error}");
}

/// Prepares a locked commit of `entry` that is never acknowledged, whether it `arrives` or not.
async fn send_unacknowledged(chain: &mut Chain, entry: Entry, arrives: bool) {
    let (transaction, _) = chain.lock().await.unwrap();
    let checks = vec![Ok(()); chain.backlog.deferred().len() + 1];
    let head = transaction.tip().head;
    let (draft, _) = chain.prepare(head, &[entry], checks, CommitMode::Locked).unwrap();
    if arrives {
        transaction.commit(&draft.records).await.unwrap();
    }
}

#[tokio::test]
async fn replicas_extend_one_chain_with_deferred_entries_first() {
    let log = Log::new().await;
    let (mut first, mut second) = (log.chain(), log.chain());
    first.defer([event("deferred")]);
    assert_eq!(extend(&mut first, &[event("a"), event("b")]).await, [Ok(3), Ok(4)]);
    assert_eq!(extend(&mut second, &[event("c")]).await, [Ok(5)]);
    assert_eq!(extend(&mut first, &[event("d")]).await, [Ok(6)]);
    assert_eq!(first.extend(&[]).await.unwrap().head.seq, 6);
    assert_eq!(log.labels().await, ["deferred", "a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_precondition_sees_the_mutations_of_earlier_entries_in_its_commit() {
    let log = Log::new().await;
    let entries = [
        event("before").decided_on(Revision(0)),
        event("change").decided_on(Revision(0)).with(add_revision(1)),
        event("rival change").decided_on(Revision(0)).with(add_revision(1)),
        event("after").decided_on(Revision(1)),
    ];
    let stale = Err(Precondition::MappingsAt(Revision(0)));
    assert_eq!(extend(&mut log.chain(), &entries).await, [Ok(2), Ok(3), stale, Ok(4)]);
    assert_eq!(log.labels().await, ["before", "change", "after"]);
}

#[tokio::test]
async fn one_failed_precondition_prevents_every_mutation_of_its_entry() {
    let log = Log::new().await;
    let entry = event("a").decided_on(Revision(0)).only_if(Precondition::RecordExists(9));
    let entry = entry.with(add_revision(1)).with(Mutation::DeleteRecords(1..=1));
    assert_eq!(extend(&mut log.chain(), &[entry]).await, [Err(Precondition::RecordExists(9))]);
    assert_eq!((log.revision().await, log.labels().await), (Revision(0), Vec::new()));
}

#[tokio::test]
async fn a_failed_commit_undoes_its_mutations_and_keeps_its_deferred_entries() {
    let log = Log::new().await;
    let mut chain = log.chain();
    chain.defer([event("deferred").with(add_revision(1)), event("stale").decided_on(Revision(7))]);
    log.execute(
        "CREATE TRIGGER fail BEFORE INSERT ON dq_audit_events BEGIN SELECT raise(ABORT, 'full'); END",
    );
    assert_refuses(&mut chain, "full").await;
    assert_eq!(log.revision().await, Revision(0));

    log.execute("DROP TRIGGER fail");
    extend(&mut chain, &[]).await;
    assert!(!chain.has_deferred());
    assert_eq!((log.revision().await, log.labels().await), (Revision(1), vec!["deferred".into()]));
}

#[tokio::test]
async fn an_unconfirmed_commit_that_arrived_is_not_repeated_and_its_query_is_marked_failed() {
    let log = Log::new().await;
    let mut chain = log.chain();
    chain.defer([first_mappings()]);
    send_unacknowledged(&mut chain, query_start(), true).await;
    extend(&mut log.chain(), &[event("other replica")]).await;
    chain.defer([event("not sent")]);
    extend(&mut chain, &[event("next")]).await;
    let expected = [
        "mappings_changed",
        "query_started",
        "other replica",
        "not sent",
        "record 3 failed",
        "next",
    ];
    assert_eq!(log.labels().await, expected);
}

#[tokio::test]
async fn of_an_unconfirmed_commit_that_was_lost_only_the_deferred_entries_are_repeated() {
    let log = Log::new().await;
    let mut chain = log.chain();
    chain.defer([event("deferred")]);
    send_unacknowledged(&mut chain, query_start(), false).await;
    // These take the record numbers that the lost commit would have had.
    extend(&mut log.chain(), &[event("x"), event("y")]).await;
    extend(&mut chain, &[]).await;
    assert_eq!(log.labels().await, ["x", "y", "deferred"]);
}

#[tokio::test]
async fn a_deferred_entry_is_written_once_wherever_the_future_is_dropped() {
    let log = Log::new().await;
    let (mut chain, mut expected) = (log.chain(), Vec::new());
    for polls in (1..=8).cycle().take(24) {
        expected.push(expected.len().to_string());
        chain.defer(expected.last().map(|name| event(name)));
        {
            let (mut commit, mut left) = (pin!(chain.extend(&[])), polls);
            poll_fn(|context| {
                left -= 1;
                let is_over = commit.as_mut().poll(context).is_ready() || left == 0;
                if is_over { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        }
        extend(&mut chain, &[]).await;
    }
    assert_eq!(log.labels().await, expected);
}

#[tokio::test]
async fn a_log_that_lost_records_is_not_extended_until_a_restart() {
    let log = Log::new().await;
    let mut chain = log.chain();
    extend(&mut chain, &[event("lost")]).await;
    log.execute("DELETE FROM dq_audit_events WHERE seq = 2");
    assert_refuses(&mut chain, "no longer holds record 2").await;

    extend(&mut log.chain(), &[event("a"), event("b")]).await;
    assert_refuses(&mut chain, "no longer holds record 2").await;
    assert_eq!(log.labels().await, ["a", "b"]);
}

#[tokio::test]
async fn a_head_without_a_valid_signature_is_not_extended() {
    let log = Log::new().await;
    log.execute("UPDATE dq_audit_events SET signature = '00'");
    assert_refuses(&mut log.chain(), "has no valid signature").await;
}

#[tokio::test]
async fn a_key_change_is_followed_once_the_key_file_holds_the_new_key() {
    let log = Log::new().await;
    let (mut chain, new) = (log.chain(), PrivateKey::generate(&log.key_file()).unwrap());
    keys::change_key(&log.store, &log.key(), &new).await.unwrap();
    assert_refuses(&mut chain, "the log is signed by the key").await;

    files::replace(&log.key_file(), &new.to_pem().unwrap()).unwrap();
    extend(&mut chain, &[event("a")]).await;
    assert_eq!(log.labels().await, ["key_changed", "key_confirmed", "a"]);
}
