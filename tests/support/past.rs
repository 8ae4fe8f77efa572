//! Gives a store a past: any number of logged queries, chained and signed as the proxy would.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use dq_api::audit::{
    Actor, Event, FORMAT_VERSION, Fact, Finish, Head, Outcome, PublicKey, QueryIndex, QueryKind,
    Submission,
};
use dq_api::{ErrorCode, QueryId, Revision};
use jiff::{SignedDuration, Timestamp};

use super::app::Setup;

const QUERIES_PER_TRANSACTION: u64 = 2000;

/// What the query with this number was. Tests derive what they expect from these rules.
pub fn submission(number: u64) -> Submission {
    let (role, sql, tables): (_, _, &[&str]) = match number {
        _ if number % 100 == 1 => {
            ("hr_reader", "SELECT employee, salary FROM hr.salaries WHERE id = ?", &["hr.salaries"])
        }
        _ if number.is_multiple_of(4) => (
            "analyst",
            "SELECT name, sum(total) FROM orders JOIN customers c ON c.id = customer_id WHERE total > ? GROUP BY name",
            &["customers", "orders"],
        ),
        _ => ("analyst", "SELECT total, status FROM orders WHERE id = ?", &["orders"]),
    };
    let subject = format!("user-{}", number % 997);
    Submission {
        query_id: QueryId::generate(),
        kind: QueryKind::Query,
        actor: Actor {
            issuer: "test".into(),
            email: Some(format!("{subject}@example.com")),
            subject,
            email_verified: true,
            client_id: Some("dq-cli".into()),
            client_ip: Some([192, 0, 2, 1].into()),
            claims: [].into(),
        },
        mapping: serde_json::from_value(serde_json::json!({ "issuer": "test", "group": "staff", "source": "shop", "role": role })).unwrap(),
        revision: Some(Revision(1)),
        source: Some("shop".into()),
        role: Some(role.into()),
        sql: sql.into(),
        params: vec![Some(number.to_string())],
        reason: Some(format!("ticket {}", number / 10)),
        session: Some(format!("run-{}", number / 50)),
        tables: tables.iter().map(|table| (*table).into()).collect(),
        reads: Vec::new(),
        reads_complete: false,
        original_sql: None,
        original_params: None,
        trace_id: None,
    }
}

pub fn outcome(number: u64) -> Outcome {
    match number {
        _ if number % 10_000 == 7 => Outcome::Unknown,
        _ if number % 20 == 3 => Outcome::Refused,
        _ if number % 50 == 5 => Outcome::Failed,
        _ => Outcome::Ok,
    }
}

impl Setup {
    /// Appends the queries with these numbers to the log, query 0 at `start` and each later one a
    /// `step` on. Each is a signed commit of its own, as on a proxy that is never busy.
    pub async fn fill_log(
        &self,
        numbers: std::ops::Range<u64>,
        start: Timestamp,
        step: SignedDuration,
    ) {
        let pem = std::fs::read_to_string(self.path("audit.key")).unwrap();
        let der = BASE64_STANDARD
            .decode(String::from_iter(pem.lines().filter(|it| !it.starts_with('-'))));
        let key = Ed25519KeyPair::from_pkcs8(&der.unwrap()).unwrap();
        let tip = self.on_store("SELECT seq || ':' || hash FROM dq_tip").await;
        let mut head: Head = tip[0][0].as_ref().unwrap().parse().unwrap();
        for first in numbers.clone().step_by(QUERIES_PER_TRANSACTION as usize) {
            let mut rows =
                Rows { key: &key, head, events: vec![], queries: vec![], tables: vec![] };
            for number in first..numbers.end.min(first + QUERIES_PER_TRANSACTION) {
                rows.add(number, start + step * i32::try_from(number).unwrap());
            }
            head = rows.head;
            self.on_store(&rows.sql()).await;
        }
    }
}

struct Rows<'a> {
    key: &'a Ed25519KeyPair,
    head: Head,
    events: Vec<String>,
    queries: Vec<String>,
    tables: Vec<String>,
}

impl Rows<'_> {
    fn add(&mut self, number: u64, time: Timestamp) {
        let (query, outcome, seq) =
            (Box::new(submission(number)), outcome(number), self.head.seq + 1);
        let query_id = query.query_id;
        let event = |fact| Event { version: FORMAT_VERSION, time, instance: "0".repeat(36), fact };
        let first = event(match outcome {
            Outcome::Refused => Fact::QueryRefused { query, error_code: ErrorCode::NoMapping },
            _ => Fact::QueryStarted { query, deadline: time + SignedDuration::from_secs(32) },
        });
        let finishes = matches!(outcome, Outcome::Ok | Outcome::Failed);
        self.append(&first, None, !finishes);
        let mut index = QueryIndex::of(&first).unwrap();
        if finishes {
            let error_code = (outcome == Outcome::Failed).then_some(ErrorCode::Timeout);
            let finish = Finish {
                query_id,
                start_seq: seq,
                outcome,
                error_code,
                sqlstate: None,
                rows: 2,
                bytes: 200,
                duration_ms: 3,
            };
            self.append(&event(Fact::QueryFinished(finish)), Some(seq), true);
            (index.outcome, index.finish_seq) = (outcome.to_string(), Some(seq + 1));
        }
        let QueryIndex {
            query_id,
            time_us,
            subject,
            email,
            source,
            role,
            session,
            tables,
            outcome,
            finish_seq,
        } = index;
        let texts = [Some(query_id), Some(subject), email, source, role, session, Some(outcome)]
            .map(literal);
        self.queries.push(format!(
            "({seq}, {time_us}, {}, {})",
            texts.join(", "),
            literal(finish_seq)
        ));
        self.tables.extend(tables.iter().map(|name| format!("({seq}, {time_us}, '{name}')")));
    }

    fn append(&mut self, event: &Event, start_seq: Option<u64>, signed: bool) {
        let (text, prev) = (serde_json::to_string(event).unwrap(), self.head.hash);
        self.head = self.head.extended_by(&text);
        let public_key =
            signed.then(|| PublicKey(self.key.public_key().as_ref().try_into().unwrap()));
        let signature = signed.then(|| hex::encode(self.key.sign(&self.head.message())));
        let (Head { seq, hash }, rest) =
            (self.head, [literal(public_key), literal(signature), literal(start_seq)]);
        self.events.push(format!("({seq}, '{prev}', '{hash}', {}, '{text}')", rest.join(", ")));
    }

    fn sql(&self) -> String {
        let [events, queries, tables] =
            [&self.events, &self.queries, &self.tables].map(|rows| rows.join(", "));
        format!(
            "BEGIN;
            INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, start_seq, event) VALUES {events};
            INSERT INTO dq_audit_queries (seq, time_us, query_id, subject, email, source, role, session, outcome, finish_seq) VALUES {queries};
            INSERT INTO dq_audit_tables (seq, time_us, name) VALUES {tables};
            COMMIT"
        )
    }
}

/// No value here holds an apostrophe.
fn literal(value: Option<impl std::fmt::Display>) -> String {
    value.map_or("NULL".into(), |value| format!("'{value}'"))
}
