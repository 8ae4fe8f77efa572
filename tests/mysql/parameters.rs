//! A parameter finds the right rows, or the reply has a note that says why it may not.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{notes, reader_of};
use crate::support::actor::Actor;
use crate::support::mysql::Server;
use crate::support::round_trip::RoundTrip;

/// A column's type, and how to make the SQL for two values of it that lie close together.
type Generator = (&'static str, fn(&mut Rng) -> [String; 2]);

/// These never need a note.
const EXACT: &[Generator] = &[
    ("boolean", |_| pair(["0", "1"])),
    ("int", |random| neighbours(random.i32(..i32::MAX).into())),
    ("int(6) zerofill", |random| neighbours(random.u8(..).into())),
    ("bigint", |random| neighbours(random.i64(..i64::MAX).into())),
    ("bigint unsigned", |random| neighbours(random.u64(1 << 63..u64::MAX).into())),
    ("decimal(8,2)", |random| ending(format!("-{}.0", digits(random, 6)), "")),
    ("decimal(30,2)", |random| ending(format!("{}.1", digits(random, 28)), "")),
    ("decimal(65,30)", |random| {
        ending(format!("-{}.{}", digits(random, 35), digits(random, 29)), "")
    }),
    ("double", |random| {
        let value = (random.f64() - 0.5) * 10_f64.powi(random.i32(-30..30));
        [value, value.next_up()].map(|it| format!("{it:e}"))
    }),
    ("bit(1)", |_| pair(["0", "1"])),
    ("bit(8)", |random| neighbours(random.u8(b'0'..=b'9').into())),
    ("bit(64)", |random| neighbours(random.u64(..u64::MAX).into())),
    ("binary(16)", |random| ending(format!("X'{:031x}", random.u128(..) >> 4), "'")),
    ("varbinary(9)", |random| ["''".into(), format!("X'00{:04x}'", random.u16(..))]),
    ("blob", |random| ending(format!("X'ff{:x}", random.u8(..16)), "'")),
    ("varchar(40)", |random| ending(format!("'{}", digits(random, 25)), "'")),
    ("varchar(9)", |random| [format!("'0x{:02X}'", random.u8(..)), format!("'{}'", random.u8(..))]),
    ("char(9)", |random| ["0", ""].map(|zero| format!("'{zero}{}'", random.u8(..3)))),
    ("text COLLATE utf8mb4_bin", |random| {
        ending(format!(r"'😀\\''{}", random.char('a'..='ÿ')), "'")
    }),
    ("text CHARACTER SET latin1", |random| ending(format!("'é€{}", digits(random, 1)), "'")),
    ("enum('2', '1', 'it''s')", |random| neighbours(random.i128(1..3))),
    ("set('2', '1', 'a')", |random| neighbours(random.i128(0..7))),
    ("date", |random| ending(format!("'{}-02-2", random.u16(1000..9999)), "'")),
    ("datetime(6)", |random| {
        ending(format!("'{}-12-31 23:59:59.99999", random.u16(1000..9999)), "'")
    }),
    ("timestamp(3) NULL", |random| {
        ending(format!("'{}-06-01 12:00:00.00", random.u16(1971..2038)), "'")
    }),
    ("time(6)", |random| ending(format!("'{}:59:59.00000", random.i16(-837..837)), "'")),
    ("year", |random| ["0".into(), random.u16(1901..2155).to_string()]),
    ("geometry", |random| ending(format!("POINT({}, ", random.f64()), ")")),
];
const EXACT_ON_MARIADB: &[Generator] = &[
    ("uuid", |random| ending(format!("'{:08x}-0000-4000-8000-00000000000", random.u32(..)), "'")),
    ("inet6", |random| ending(format!("'2001:db8::{:x}:", random.u16(..)), "'")),
];
const IN_DOUBT: &[Generator] = &[
    ("float", |random| [random.f32().to_string(), format!("{}.1", random.u8(..))]),
    ("json", |random| {
        [format!("'{{\"a\": {}}}'", random.u8(..)), format!("'\"{}\"'", random.u8(..))]
    }),
];

fn pair(values: [&str; 2]) -> [String; 2] {
    values.map(String::from)
}

fn neighbours(number: i128) -> [String; 2] {
    [number, number + 1].map(|it| it.to_string())
}

/// Two values that differ only in the digit between `start` and `end`.
fn ending(start: String, end: &str) -> [String; 2] {
    [2, 3].map(|digit| format!("{start}{digit}{end}"))
}

fn digits(random: &mut Rng, count: usize) -> String {
    (0..count).map(|_| random.digit(10)).collect()
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_printed_value_of_any_type_finds_its_row_or_gets_a_note() {
    let server = Server::shared();
    let own = if server.is_mariadb().await { EXACT_ON_MARIADB } else { &[] };
    let types = [EXACT, own, IN_DOUBT].concat();
    let (mut random, mut script) = (Rng::with_seed(11), String::new());
    for (number, (type_name, generate)) in types.iter().enumerate() {
        let values = (0..2).flat_map(|_| generate(&mut random)).zip(1..);
        let rows: Vec<_> = values.map(|(it, id)| format!("({id}, {it}, {it})")).collect();
        // The server converts a value in another way to look it up in an index.
        let index = match type_name.split(' ').next() {
            Some("text" | "blob") => ", KEY (indexed(9))",
            Some("json" | "geometry") => "",
            _ => ", KEY (indexed)",
        };
        script += &format!(
            "CREATE TABLE t{number} (id int, plain {type_name}, indexed {type_name}{index});
             INSERT INTO t{number} VALUES {};",
            rows.join(", ")
        );
    }
    let app = reader_of(&server, &script).await.start().await;
    for (number, (type_name, _)) in types.iter().enumerate() {
        let table = &format!("t{number}");
        let round_trip = RoundTrip { actor: &app.analyst(), table, placeholders: ["?", "?"] };
        let notes = [round_trip.check("plain").await, round_trip.check("indexed").await].concat();
        let may_have_notes = IN_DOUBT.iter().any(|(name, _)| name == type_name);
        assert!(notes.is_empty() || may_have_notes, "{type_name}: {notes:?}");
    }
}

const LONG: &str = "12345678901234567890.12";
const TABLE: &str = r#"
    CREATE TABLE t (id int, b bit(1), d decimal(30,2), f float, bytes varbinary(9), s text, j json);
    INSERT INTO t VALUES (1, 1, 12345678901234567890.12, 0.1, 0xAB, '0xAB', '{"zip": "10115"}'),
        (2, 0, 12345678901234567890.13, 0.5, '0xab', '007', '{"zip": 7}')"#;

/// The IDs of the rows that meet `condition`, and the reply's notes.
async fn find(agent: &Actor, condition: &str, params: &[&str]) -> (Value, String) {
    let sql = format!("SELECT id FROM t WHERE {condition} ORDER BY id");
    let reply = agent.post("/v1/query", json!({ "sql": sql, "params": params })).await;
    let ids = reply.rows().as_array().unwrap().iter().map(|row| row[0].clone()).collect();
    (ids, notes(&reply))
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_parameter_keeps_its_meaning_wherever_it_stands() {
    let app = reader_of(&Server::shared(), TABLE).await.start().await;
    let mut wrong = Vec::new();
    for (condition, params) in [
        ("b = ?", &["0x01"][..]),
        ("? = b", &["1"]),
        ("b = ? AND id <> ?", &["true", "FALSE"]),
        ("b = coalesce(?, b)", &["0x01"]),
        ("d IN (?, ?)", &[LONG, "1"]),
        ("d IN (1, ?, 2, ?)", &["3", LONG]),
        ("d NOT IN (?, ?)", &["12345678901234567890.13", "1"]),
        ("d BETWEEN ? AND ?", &["0", LONG]),
        ("(b, d) IN ((?, ?), (?, ?))", &["0x01", LONG, "0x00", LONG]),
        ("CASE d WHEN ? THEN 0 WHEN ? THEN 1 END", &["1", LONG]),
        ("d - ? = 0", &[LONG]),
        ("d IN (CAST(? AS DECIMAL(65,30)), 1)", &[LONG]),
        ("id--? = 2", &["1"]),
        ("id IN (SELECT * FROM (SELECT id FROM t ORDER BY id LIMIT ?) first)", &["1"]),
        ("bytes = ?", &["0xAB"]),
        ("bytes IN (?, ?, ?, ?)", &["0x", "0x00", "0xAB", "0x01"]),
        ("bytes = UNHEX(SUBSTRING(?, 3))", &["0xAB"]),
        ("bytes <> CAST(? AS CHAR)", &["0xab"]),
        ("s = ?", &["0xAB"]),
        ("s BETWEEN ? AND ?", &["0xAB", "0xAC"]),
        ("s <> coalesce(?, 0)", &["007"]),
        ("s <> ?", &["007"]),
        ("CAST(json_value(j, '$.zip') AS DECIMAL(30,10)) > ?", &["100"]),
        ("2 * json_value(j, '$.zip') > ?", &["100"]),
        ("id = 1 OR s = ?", &["7"]),
        ("json_unquote(json_extract(j, '$.zip')) = ?", &["10115"]),
    ] {
        let found = find(&app.analyst(), condition, params).await;
        if found != (json!(["1"]), String::new()) {
            wrong.push(format!("{condition} with {params:?}: {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
#[ignore = "needs MariaDB or MySQL"]
async fn a_note_names_the_parameter_that_is_in_doubt() {
    let server = Server::shared();
    let app = reader_of(&server, TABLE).await.start().await;
    let both = [
        ("id > ? AND b + 0 = ?", "yes", "does not fit its type"),
        ("id > ? AND f = ?", "0.1", "CAST(column AS DOUBLE)"),
        ("id > ? AND bytes = ?", "0xab", "CAST(? AS CHAR)"),
        ("id > ? AND json_value(j, '$.zip') > ?", "100", "9 comes after 10"),
        ("id > ? AND (json_unquote(json_extract(j, '$.zip'))) BETWEEN 'a' AND ?", "9", "from JSON"),
    ];
    let own: &[_] = match server.is_mariadb().await {
        true => &[
            ("id > ? AND field(d, ?)", LONG, "CAST(? AS DECIMAL(65,30))"),
            ("id > ? AND d + ? > 0", "0.1", "floating-point"),
        ],
        false => &[("id > ? AND j->'$.zip' = ?", "7", "CAST(? AS JSON)")],
    };
    for (condition, param, advice) in [&both, own].concat() {
        let (_, note) = find(&app.analyst(), condition, &["0", param]).await;
        assert!(note.starts_with("parameter 2 ") && note.contains(advice), "{condition}: {note}");
    }
    let sql = "SELECT id FROM t WHERE f = ?";
    let ran = app.analyst().dq(&["query", sql, "--param", "0.5"]).await;
    assert!([ran.stdout, ran.stderr].concat().contains("parameter 1 may miss a FLOAT"));
}
