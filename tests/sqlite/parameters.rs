//! A parameter takes the type of what it is compared with, or the reply has a note.

use fastrand::Rng;
use rusqlite::types::Value as Stored;
use serde_json::{Value, json};

use crate::support::actor::Actor;
use crate::support::app::{Setup, TestApp};
use crate::support::round_trip::RoundTrip;

const PLACES: &str = r#"
    CREATE TABLE places (id INTEGER PRIMARY KEY, zip TEXT, j TEXT, size REAL, loose, open BOOLEAN, end);
    CREATE INDEX by_zip ON places (zip);
    CREATE INDEX by_loose ON places (loose);
    CREATE INDEX by_json ON places (j ->> 'zip');
    INSERT INTO places VALUES
        (1, '10115', '{"zip": "10115", "n": 9}', 1.5, 5, 1, '2024-01-31'),
        (2, '01067', '{"zip": "01067", "n": 10}', 200.5, '5', 0, '2023-06-01'),
        (3, '0.1234567890123456', '{"n": 0.1234567890123456}', 0.25, x'00ff', 0, '2022-06-01'),
        (4, '1067', '{"zip": 80331, "n": 1.1}', 7, 40, 0, NULL);
    CREATE VIEW labels AS SELECT id, zip || '' AS zip, size * 2 AS twice FROM places WHERE id < 9;
    CREATE VIRTUAL TABLE memos USING fts5(body);
    INSERT INTO memos VALUES ('due in 2024')"#;

async fn start(setup: Setup) -> (TestApp, Actor) {
    let role = "[sources.map.roles.reader]\ntables = ['places', 'labels', 'memos', 'samples']";
    let app = setup.source("map", "sqlite:map.db").config(role).start().await;
    let agent = app.agent("map", "reader");
    (app, agent)
}

/// The first column's values, and the notes.
async fn ask(agent: &Actor, sql: &str, params: &[&str]) -> (String, String) {
    let reply = agent.post("/v1/query", json!({ "sql": sql, "params": params })).await;
    assert_eq!(reply.code(), "ok", "{sql}: {}", reply.text);
    let body = reply.ok();
    let join = |list: &Value, item: fn(&Value) -> &Value| {
        let items = list.as_array().into_iter().flatten().map(|it| item(it).as_str().unwrap());
        items.collect::<Vec<_>>().join(" ")
    };
    (join(&body["rows"], |row| &row[0]), join(&body["notes"], |note| note))
}

#[rustfmt::skip]
const CERTAIN: &[(&str, &[&str], &str)] = &[
    ("coalesce(zip, '') = ?", &["10115"], "1"),
    ("j->>'zip' = ?", &["10115"], "1"),
    ("j->>'zip'=?AND id>?", &["80331", "0"], "4"),
    ("? = p.j ->> 'zip'", &["10115"], "1"),
    ("j->>'zip' NOT IN (?, ?)", &["10115", "80331"], "2"),
    ("j->>'zip' <> ?", &["10115"], "2 4"),
    ("j->>'zip' IS NOT DISTINCT FROM ?", &["01067"], "2"),
    ("j->>'n' = ?", &["0.1234567890123456"], "3"),
    ("j->>'n' BETWEEN ? AND ?", &["9", "10"], "1 2"),
    ("zip = ?", &["0.1234567890123456"], "3"),
    ("zip LIKE ?", &["0.1234567890123456"], "3"),
    ("zip IN (?, ?)", &["01067", "10115.0"], "2"),
    ("size = ?", &["200.50"], "2"),
    ("size * 2 > ?", &["14.00"], "2"),
    ("? < size * 2 AND ? BETWEEN id AND 9", &["3", "03"], "2"),
    ("date(end) >= ?", &["2023"], "1 2"),
    ("strftime('%m', end) = ? COLLATE NOCASE", &["06"], "2 3"),
    ("CASE WHEN end > ? THEN zip ELSE end END = ?", &["2024", "10115"], "1"),
    ("(SELECT max(zip) FROM places WHERE id + 0 < ?) > ? AND id = 1", &["3", "10114"], "1"),
    ("loose = ?", &["5"], "1 2"),
    ("loose = ?", &["X'00FF'"], "3"),
    ("loose = CAST(? AS BLOB)", &["X'00FF'"], "3"),
    ("j->>'zip' = CAST(? AS TEXT)", &["01067"], "2"),
    ("open = ?", &["true"], "1"),
    ("open = ?", &["True"], "1"),
    ("open <> ?", &["FALSE"], "1"),
    ("(:zip IS NULL OR trim(zip) = :zip) AND id > :id AND size > :id", &["1067", "2"], "4"),
    ("substr(zip, ?, ?) = ?3 AND id = ?1 + 0", &["1", "2", "10"], "1"),
    ("id IN (SELECT id FROM labels WHERE zip = ? OR twice > ?)", &["10115", "99"], "1 2"),
    ("id IN (SELECT rowid FROM memos WHERE memos = ? LIMIT ?, ?)", &["2024", "0", "5"], "1"),
];

#[rustfmt::skip]
const DOUBTFUL: &[(&str, &[&str], &str, &str)] = &[
    ("j->>'zip' = ?", &["01067"], "2", "matches both that text and the number"),
    ("j->>'n' = ?", &["1.10"], "4", "write CAST(? AS TEXT)"),
    ("trim(zip) = coalesce(?, '')", &["10115"], "", "parameter 1 was read as a number"),
    ("size + 0 < coalesce(?, 0)", &["0.3234567890123456"], "3", "was read as a number"),
    ("id = ? AND size + 0 IN (SELECT ?)", &["2", "200.50"], "", "parameter 2 was read as text"),
    ("(id, zip) IN (VALUES (?, ?), (?, ?))", &["1", "10115", "2", "01067"], "1 2", "2 more"),
    ("instr(loose, ?)", &["X'FF'"], "", "CAST(? AS BLOB)"),
];

#[tokio::test]
async fn a_parameter_finds_its_rows_or_gets_a_note() {
    let (_app, agent) = start(Setup::new().sqlite_file("map.db", PLACES)).await;
    let select = |test| format!("SELECT id FROM places p WHERE {test} ORDER BY id");
    for (test, params, ids) in CERTAIN {
        let expected = (ids.to_string(), String::new());
        assert_eq!(ask(&agent, &select(test), params).await, expected, "{test}");
    }
    for (test, params, ids, note) in DOUBTFUL {
        let (found, notes) = ask(&agent, &select(test), params).await;
        assert!(found == *ids && notes.contains(note), "{test}: {found}: {notes}");
    }
    let counted = "SELECT count(*) AS n FROM places GROUP BY open HAVING n > ?";
    assert_eq!(ask(&agent, counted, &["2"]).await, ("3".into(), String::new()));
    let shadowed = "SELECT zip FROM (SELECT id * 5 AS zip FROM places) WHERE zip > ? ORDER BY 1";
    assert_eq!(ask(&agent, shadowed, &["9"]).await, ("10 15 20".into(), String::new()));

    let named = json!({ "sql": "SELECT size+0 > ? FROM places", "params": ["2"] });
    assert_eq!(agent.post("/v1/query", named).await.ok()["columns"][0]["name"], "size+0 > ?");
}

#[tokio::test]
async fn a_lookup_by_parameter_uses_its_index() {
    let (_app, agent) = start(Setup::new().sqlite_file("map.db", PLACES)).await;
    for test in ["id > ?", "? = id", "zip <= ?", "zip IN (?, 'a')", "loose = ?", "j ->> 'zip' = ?"]
    {
        let body = json!({ "sql": format!("SELECT * FROM places WHERE {test}"), "params": ["3"] });
        let plan = agent.post("/v1/explain", body).await.ok()["plan"].to_string();
        assert!(plan.contains("SEARCH places"), "{test}: {plan}");
    }
}

#[tokio::test]
async fn a_statement_that_is_too_deep_to_rewrite_runs_with_a_note() {
    let (_app, agent) = start(Setup::new().sqlite_file("map.db", PLACES)).await;
    let sql = format!("SELECT {}2{}", "(".repeat(40), " > ?1)".repeat(40));
    let (answer, notes) = ask(&agent, &sql, &["-1"]).await;
    assert!(answer == "1" && notes.contains("parameter 1 was read as a number"), "{notes}");
}

fn sample(rng: &mut Rng, kind: usize) -> Stored {
    match kind {
        0 => (rng.i64(..) >> rng.u32(..60)).into(),
        1 => (rng.f64() * 10_f64.powi(rng.i32(-30..30))).into(),
        2 => rng.u32(..).to_string().into(),
        3 => format!("0{}", rng.u16(..)).into(),
        4 => format!("{:.16}", rng.f64()).into(),
        5 => rng.u64(..).to_be_bytes().to_vec().into(),
        6 => format!("20{}-01-31 10:00:00", rng.u8(10..99)).into(),
        _ => f64::INFINITY.into(),
    }
}

#[tokio::test]
async fn a_value_that_dq_printed_finds_exactly_its_row() {
    const TYPES: [&str; 7] = ["INTEGER", "REAL", "DECIMAL(30, 2)", "TEXT", "BLOB", "DATETIME", ""];
    let (setup, mut rng) = (Setup::new(), Rng::with_seed(11));
    let file = rusqlite::Connection::open(setup.path("map.db")).unwrap();
    let columns = (0..).zip(TYPES).map(|(index, it)| format!(", c{index} {it}"));
    let columns: String = columns.collect();
    file.execute(&format!("CREATE TABLE samples (id INTEGER PRIMARY KEY{columns})"), []).unwrap();
    for kind in 0..8 {
        let row = rusqlite::params_from_iter(TYPES.map(|_| sample(&mut rng, kind)));
        file.execute("INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).unwrap();
    }
    file.execute("INSERT INTO samples (c3) VALUES (CAST(x'e9' AS TEXT))", []).unwrap();
    let (_app, actor) = start(setup).await;
    let trip = RoundTrip { actor: &actor, table: "samples", placeholders: ["?", "?"] };
    for column in ["c0", "c1", "c2", "c3", "c5", "+c1"] {
        assert_eq!(trip.check(column).await, [""; 0], "{column}");
    }
    // A column of no type gets a note for a code, which could also be a number.
    for column in ["c4", "c6", "coalesce(c3, '')"] {
        let notes = trip.check(column).await;
        assert!(
            notes.len() <= 6 && notes.iter().all(|it| it.contains("matches both")),
            "{notes:?}"
        );
    }
}
