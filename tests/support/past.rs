//! Gives a store a past: any number of logged queries, chained and signed as the proxy would.

use std::collections::BTreeSet;
use std::ops::Range;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use dq_api::audit::{
    Actor, Event, FORMAT_VERSION, Fact, Finish, Head, Outcome, Profile, PublicKey, QueryIndex,
    QueryKind, Submission, TableRead,
};
use dq_api::{ErrorCode, QueryId, Revision};
use jiff::{SignedDuration, Timestamp};

use super::app::Setup;

const QUERIES_PER_TRANSACTION: usize = 2000;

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
        kind: if number % 1000 == 12 { QueryKind::Export } else { QueryKind::Query },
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
        list_params: Vec::new(),
        reason: Some(format!("ticket {}", number / 10)),
        session: Some(format!("run-{}", number / 50)),
        tables: tables.iter().map(|table| (*table).into()).collect(),
        reads: reads(number, tables),
        reads_complete: number % 1000 != 2,
        original_sql: None,
        original_params: None,
        trace_id: None,
    }
}

/// A query of `orders` also reads one of 2,000 pairs of other columns, as agents' queries vary.
fn reads(number: u64, tables: &[&str]) -> Vec<TableRead> {
    let varying = [format!("a{}", number % 2000 / 40), format!("b{}", number % 40)];
    let of = |table: &&str| match *table {
        "hr.salaries" => read(table, &["employee", "id", "salary"], &[]),
        "customers" if number % 10_000 == 8 => read("shop.customers", &["email", "id"], &[]),
        "customers" => read("shop.customers", &["id", "name"], &[]),
        _ => read("shop.orders", &["id", "status", "total", &varying[0], &varying[1]], &[]),
    };
    tables.iter().map(of).collect()
}

pub fn read(table: &str, columns: &[&str], via: &[&str]) -> TableRead {
    TableRead {
        table: table.into(),
        columns: columns.iter().map(ToString::to_string).collect(),
        masked: Vec::new(),
        via: via.iter().map(|view| (*view).into()).collect(),
    }
}

/// One query of a made-up past.
pub struct PastQuery {
    pub query: Submission,
    pub time: Timestamp,
    pub outcome: Outcome,
    pub error_code: Option<ErrorCode>,
    /// Each row is 100 bytes.
    pub rows: u64,
    /// Whether it is stored as release 0.1.0 would, without `reads` and without a profile.
    pub is_from_0_1_0: bool,
}

impl PastQuery {
    pub fn numbered(number: u64, time: Timestamp) -> Self {
        let outcome = outcome(number);
        let error_code = match outcome {
            Outcome::Refused => Some(ErrorCode::NoMapping),
            Outcome::Failed => Some(ErrorCode::Timeout),
            _ => None,
        };
        Self { query: submission(number), time, outcome, error_code, rows: 2, is_from_0_1_0: false }
    }

    /// A successful query through the mapping of the group `staff` to `analyst`.
    pub fn by(subject: &str, time: Timestamp, rows: u64) -> Self {
        let mut past = Self { rows, ..Self::numbered(0, time) };
        (past.query.actor.subject, past.query.actor.email) = (subject.into(), None);
        past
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
    pub async fn fill_log(&self, numbers: Range<u64>, start: Timestamp, step: SignedDuration) {
        let time = |number| start + step * i32::try_from(number).unwrap();
        self.append_to_log(numbers.map(|number| PastQuery::numbered(number, time(number)))).await;
    }

    pub async fn append_to_log(&self, queries: impl IntoIterator<Item = PastQuery>) {
        let pem = std::fs::read_to_string(self.path("audit.key")).unwrap();
        let der = BASE64_STANDARD
            .decode(String::from_iter(pem.lines().filter(|it| !it.starts_with('-'))));
        let key = Ed25519KeyPair::from_pkcs8(&der.unwrap()).unwrap();
        let tip = self.on_store("SELECT seq || ':' || hash FROM dq_tip").await;
        let mut head: Head = tip[0][0].as_ref().unwrap().parse().unwrap();
        let mut queries = queries.into_iter().peekable();
        while queries.peek().is_some() {
            let mut rows = Rows {
                key: &key,
                head,
                events: vec![],
                queries: vec![],
                tables: vec![],
                terms: [].into(),
            };
            queries.by_ref().take(QUERIES_PER_TRANSACTION).for_each(|query| rows.add(query));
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
    terms: BTreeSet<String>,
}

impl Rows<'_> {
    fn add(&mut self, past: PastQuery) {
        let PastQuery { mut query, time, outcome, error_code, rows, is_from_0_1_0 } = past;
        if is_from_0_1_0 {
            (query.reads, query.reads_complete) = (Vec::new(), false);
        }
        let (query_id, query, seq) = (query.query_id, Box::new(query), self.head.seq + 1);
        let event = |fact| Event { version: FORMAT_VERSION, time, instance: "0".repeat(36), fact };
        let first = event(match outcome {
            Outcome::Refused => Fact::QueryRefused { query, error_code: error_code.unwrap() },
            _ => Fact::QueryStarted { query, deadline: time + SignedDuration::from_secs(32) },
        });
        let finishes = matches!(outcome, Outcome::Ok | Outcome::Failed);
        self.append(&first, None, !finishes);
        let mut index = QueryIndex::of(&first).unwrap();
        if finishes {
            let finish = Finish {
                query_id,
                start_seq: seq,
                outcome,
                error_code,
                sqlstate: None,
                rows,
                bytes: rows * 100,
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
        let profile = Profile::of(&first.fact).filter(|_| !is_from_0_1_0);
        let id = profile.as_ref().map(Profile::id).unwrap_or_default();
        self.terms
            .extend(profile.iter().flat_map(|it| &it.0).map(|term| format!("('{id}', '{term}')")));
        let error_code = error_code.filter(|_| !is_from_0_1_0).map(|code| code.to_string());
        let texts = [
            Some(query_id),
            Some(subject),
            email,
            source,
            role,
            session,
            Some(outcome),
            Some(id),
            error_code,
        ]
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
        let terms = Vec::from_iter(self.terms.iter().cloned());
        let inserts = [
            ("events (seq, prev, hash, public_key, signature, start_seq, event)", &self.events),
            (
                "queries (seq, time_us, query_id, subject, email, source, role, session, outcome, profile, error_code, finish_seq)",
                &self.queries,
            ),
            ("tables (seq, time_us, name)", &self.tables),
            ("terms (profile, term)", &terms),
        ];
        let insert = |(table, rows): (_, &Vec<String>)| {
            format!(
                "INSERT INTO dq_audit_{table} VALUES {} ON CONFLICT DO NOTHING;",
                rows.join(", ")
            )
        };
        let inserts: String =
            inserts.into_iter().filter(|(_, rows)| !rows.is_empty()).map(insert).collect();
        format!("BEGIN; {inserts} COMMIT")
    }
}

/// No value here holds an apostrophe.
fn literal(value: Option<impl std::fmt::Display>) -> String {
    value.map_or("NULL".into(), |value| format!("'{value}'"))
}
